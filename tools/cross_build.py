"""Compile and link the loops for other platforms with Zig, against conda-forge's Python for each.

    python tools/cross_build.py x86_64-windows-gnu aarch64-macos

Run it at the root. Each target's modules go to build/cross/TARGET/rowmill. Nothing is run.
"""

import os
import re
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

build = SimpleNamespace(**runpy.run_path("setup.py"))
WORK = Path("build/cross").resolve()
ZIG = [sys.executable, "-m", "ziglang"]
VERSION = "{}.{}".format(*sys.version_info)
# Python has one set of headers for all of Windows.
PLATFORMS = {
    "x86_64-linux-gnu": "linux-64",
    "x86_64-macos": "osx-64",
    "aarch64-macos": "osx-arm64",
    "x86_64-windows-gnu": "win-64",
    "aarch64-windows-gnu": "win-64",
}


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


def python_for(target: str) -> Path:
    prefix = WORK / PLATFORMS[target]
    if not any(prefix.glob("include/**/Python.h")):
        # Solving for Linux from another processor needs to be told of a C library.
        os.environ["CONDA_OVERRIDE_GLIBC"] = "2.28"
        options = ["--platform", PLATFORMS[target], "--override-channels", "-c", "conda-forge"]
        run("micromamba", "create", "-qy", "-p", prefix, *options, f"python={VERSION}")
    return prefix


def import_library(target: str, python: Path) -> Path:
    """Python's library of exported names, made again for the target's processor."""
    name = "python" + VERSION.replace(".", "")
    exports = set(re.findall(rb"__imp_(\w+)", (python / f"libs/{name}.lib").read_bytes()))
    listing, library = WORK / target / f"{name}.def", WORK / target / f"{name}.lib"
    listing.write_bytes(b"\n".join([b"EXPORTS", *sorted(exports), b""]))
    machine = "arm64" if target.startswith("aarch64") else "i386:x86-64"
    run(*ZIG, "dlltool", "-m", machine, "-D", f"{name}.dll", "-d", listing, "-l", library)
    return library


def build_for(target: str, sources: list[Path]) -> None:
    python = python_for(target)
    (WORK / target).mkdir(exist_ok=True)
    flags = ["-target", target, "-mcpu=baseline", "-shared", "-DNDEBUG", "-fwrapv", *build.GCC_FLAGS]
    flags += ["-I", next(python.glob("include/**/Python.h")).parent, "-Werror=implicit-function-declaration"]
    if "linux" not in target:
        # These cannot be run here, so the time to optimize them would be wasted.
        flags += ["-O0", "-fno-sanitize=undefined"]
    if "windows" in target:
        flags += ["-DMS_WIN64", "-DROWMILL_AS_MSVC", "-fms-extensions", import_library(target, python)]
    elif "macos" in target:
        flags += ["-undefined", "dynamic_lookup"]

    def link(source: Path) -> None:
        module = WORK / target / source.relative_to(WORK / "c").with_suffix(".pyd" if "windows" in target else ".so")
        module.parent.mkdir(parents=True, exist_ok=True)
        run(*ZIG, "cc", source, *flags, "-o", module)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        print(f"{target}: built {len(list(threads.map(link, sources)))} modules", flush=True)


if __name__ == "__main__":
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(PLATFORMS):
        sys.exit(f"Name one or more of: {' '.join(PLATFORMS)}")
    translated = build.translate(list(build.SOURCES), WORK / "c")
    for each in sys.argv[1:]:
        build_for(each, translated)

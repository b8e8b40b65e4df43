"""Put the folders at the root inside the package, and compile the loops over bytes. The rest is in pyproject.toml.

ROWMILL_CHECKED=1 builds the loops with every array index checked, for tests.
"""

import contextlib
import os
import runpy
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

ROOT = Path()
compiled = SimpleNamespace(**runpy.run_path("rowmill/compiled.py"))
SOURCES = {compiled.module_name(ROOT, source): source for source in compiled.compiled_sources(ROOT)}
FOLDERS = {"rowmill": "rowmill", **compiled.FOLDERS}
PACKAGES = {*FOLDERS, *(f"{name}.{inner}" for name, folder in FOLDERS.items() for inner in find_packages(folder))}
CHECKED = os.environ.get("ROWMILL_CHECKED") == "1"
DIRECTIVES = {
    "language_level": 3,
    # Annotations are for mypy. The C types are in the .pxd files.
    "annotation_typing": False,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": False,
}
# A fused multiply-add rounds differently, and numbers must read the same on every machine.
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-strict-aliasing"]
# MSVC has no flag against fusing, so words.pxd has a pragma.
MSVC_FLAGS = ["/O2", "/fp:precise", "/utf-8"]
# A loop that is not inlined cannot use its constant arguments, and copies each of its arrays' descriptions.
GCC_FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]
MSVC_FLAGS += ["/DCYTHON_INLINE=__forceinline"]
COMPILER = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
# On Windows, setuptools finds MSVC or says how to get it.
NEEDS_ZIG = sys.platform != "win32" and shutil.which(COMPILER) is None


def translate(names: list[str], folder: Path) -> list[Path]:
    """Write each module as C. Cython finds a `cimport` by its path, so it works on copies laid out as installed."""
    from Cython.Build import cythonize
    from Cython.Compiler import Errors

    # Cython warns of `inline` in a .pxd file, which is the only place where a Python module can say it.
    Errors.LEVEL = 2
    for source in [*SOURCES.values(), *compiled.declarations(ROOT)]:
        (folder / "rowmill" / source).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / "rowmill" / source)
    modules = [Extension(name, [f"rowmill/{SOURCES[name].as_posix()}"]) for name in names]
    with contextlib.chdir(folder):
        cythonize(modules, compiler_directives=DIRECTIVES, force=True, quiet=True)
    return [folder / "rowmill" / SOURCES[name].with_suffix(".c") for name in names]


class BuildLoops(build_ext):
    def run(self) -> None:
        if self.inplace:
            self.extensions = [each for each in self.extensions if not compiled.is_built(ROOT, SOURCES[each.name])]
        # File times say nothing of the directives that an earlier build used.
        self.force = True
        fingerprints = {each.name: compiled.fingerprint(ROOT, SOURCES[each.name]) for each in self.extensions}
        if NEEDS_ZIG:
            # Left alone, Zig builds for this very processor, and the result may be run on another.
            zig = shlex.join([sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"])
            shared = "-shared -undefined dynamic_lookup" if sys.platform == "darwin" else "-shared"
            os.environ.update(CC=zig, LDSHARED=f"{zig} {shared}", CFLAGS="-DNDEBUG -fwrapv")
        super().run()
        if self.inplace:
            for name, fingerprint in fingerprints.items():
                compiled.stamp_of(SOURCES[name]).write_text(fingerprint)

    def build_extensions(self) -> None:
        # An object file's path repeats its source's, and Windows allows 260 characters, so the folder's name is short.
        translated = translate([each.name for each in self.extensions], Path("build/checks" if CHECKED else "build/c"))
        for extension, source in zip(self.extensions, translated, strict=True):
            extension.sources = [str(source)]
            extension.extra_compile_args = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else GCC_FLAGS
        self.parallel = True
        super().build_extensions()


if __name__ == "__main__":
    setup(
        packages=sorted(PACKAGES),
        package_dir=FOLDERS,
        ext_modules=[Extension(name, [source.as_posix()]) for name, source in SOURCES.items()],
        cmdclass={"build_ext": BuildLoops},
        # Zig is a C compiler that pip can install. It unpacks to 400 MB, so it is fetched only for want of another.
        setup_requires=["ziglang>=0.13"] if NEEDS_ZIG else [],
    )

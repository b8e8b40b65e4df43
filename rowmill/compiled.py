"""Find the modules that Cython compiles, and tell whether their builds match their source.

setup.py runs this file before rowmill is installed, so it imports only the standard library.
"""

import os
import re
import zlib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def compiled_sources(package: Path) -> list[Path]:
    """Each Python module that has a .pxd file beside it."""
    found = []
    for folder, folders, names in os.walk(package, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        found += [Path(folder, name).with_suffix(".py") for name in names if name.endswith(".pxd")]
    return sorted(source for source in found if source.exists())


def library_of(source: Path) -> Path:
    return source.with_suffix(EXTENSION_SUFFIXES[0])


def stamp_of(source: Path) -> Path:
    """The file that holds the fingerprint which the library was built from."""
    return source.with_suffix(EXTENSION_SUFFIXES[0] + ".built")


def fingerprint(package: Path, source: Path) -> str:
    """A checksum of the module, its declarations, and those that it takes from other modules."""
    declarations = source.with_suffix(".pxd").read_bytes()
    checksum = zlib.crc32(source.read_bytes() + declarations)
    for module in re.findall(rb"from rowmill\.(\S+) cimport", declarations):
        checksum = zlib.crc32((package / f"{module.decode().replace('.', '/')}.pxd").read_bytes(), checksum)
    return f"{checksum:08x}"


def is_built(package: Path, source: Path) -> bool:
    stamp = stamp_of(source)
    return library_of(source).exists() and stamp.exists() and stamp.read_text("ascii") == fingerprint(package, source)


def check_build(package: Path) -> None:
    """Refuse a source tree whose loops would run a hundred times too slowly, or run as they were before an edit."""
    root = package.resolve().parent
    if not (root / "setup.py").exists():
        return  # Installed from a wheel, which was built whole.
    stale = [source for source in compiled_sources(package) if not is_built(package, source)]
    if stale:
        names = ", ".join(source.relative_to(package).as_posix() for source in stale)
        raise ImportError(
            f"rowmill's compiled modules are missing or older than their source: {names}. "
            f"In {root}, run: make build (or, in your own environment: pip install -e .)"
        )

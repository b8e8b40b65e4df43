"""Run rowmill from a checkout: find its folders and its compiled modules, and tell whether their builds are fresh.

setup.py runs this file before rowmill is installed, so it imports only the standard library.
"""

import os
import re
import sys
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path

# These lie beside rowmill/ in a checkout, and inside it once installed.
FOLDERS = {f"rowmill.{name}": name for name in ("schema", "readers", "writers", "stores", "pipeline")}


class FolderFinder:
    """Import the folders at the root as parts of rowmill, with no need of symbolic links."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self.root)]) if name in FOLDERS else None


def declarations(root: Path) -> list[Path]:
    """Every .pxd file."""
    found = []
    for top in FOLDERS.values():
        for folder, folders, names in os.walk(root / top):
            folders[:] = [name for name in folders if name != "__pycache__"]
            found += [Path(folder, name) for name in names if name.endswith(".pxd")]
    return sorted(found)


def compiled_sources(root: Path) -> list[Path]:
    """Each Python module that has a .pxd file beside it."""
    return [source for each in declarations(root) if (source := each.with_suffix(".py")).exists()]


def module_name(root: Path, source: Path) -> str:
    return ".".join(["rowmill", *source.relative_to(root).with_suffix("").parts])


def library_of(source: Path) -> Path:
    return source.with_suffix(EXTENSION_SUFFIXES[0])


def stamp_of(source: Path) -> Path:
    """The file that holds the fingerprint which the library was built from."""
    return source.with_suffix(EXTENSION_SUFFIXES[0] + ".built")


def fingerprint(root: Path, source: Path) -> str:
    """A checksum of the module, its declarations, and those that it takes from other modules."""
    declared = source.with_suffix(".pxd").read_bytes()
    checksum = zlib.crc32(source.read_bytes() + declared)
    for module in re.findall(rb"from rowmill\.(\S+) cimport", declared):
        checksum = zlib.crc32((root / f"{module.decode().replace('.', '/')}.pxd").read_bytes(), checksum)
    return f"{checksum:08x}"


def is_built(root: Path, source: Path) -> bool:
    stamp = stamp_of(source)
    return library_of(source).exists() and stamp.exists() and stamp.read_text("ascii") == fingerprint(root, source)


def check_build(root: Path) -> None:
    """Refuse a checkout whose loops would run a hundred times too slowly, or run as they were before an edit."""
    stale = [source for source in compiled_sources(root) if not is_built(root, source)]
    if stale:
        names = ", ".join(source.relative_to(root).as_posix() for source in stale)
        raise ImportError(
            f"rowmill's compiled modules are missing or older than their source: {names}. "
            f"In {root}, run: make build (or, in your own environment: pip install -e .)"
        )


def use_checkout(root: Path) -> None:
    check_build(root)
    # It goes first, so that an editable install of another checkout cannot lend its folders to this one.
    sys.meta_path.insert(0, FolderFinder(root))

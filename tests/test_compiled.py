import importlib
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from rowmill.compiled import FOLDERS, check_build, compiled_sources, fingerprint, library_of, module_name, stamp_of

ROOT = Path(__file__).parent.parent


@pytest.fixture
def built(tmp_path):
    folder = tmp_path / "schema"
    folder.mkdir()
    (folder / "loop.py").write_text("x = 1")
    (folder / "loop.pxd").write_text("from rowmill.schema.shared cimport word")
    (folder / "shared.pxd").write_text("ctypedef int word")
    library_of(folder / "loop.py").touch()
    stamp_of(folder / "loop.py").write_text(fingerprint(tmp_path, folder / "loop.py"))
    check_build(tmp_path)
    return folder


@pytest.mark.parametrize("edited", ["loop.py", "loop.pxd", "shared.pxd"])
def test_a_build_older_than_its_source_is_refused(built, edited):
    with (built / edited).open("a") as file:
        file.write("\n# changed")
    with pytest.raises(ImportError, match=r"loop\.py.*make build"):
        check_build(built.parent)


def test_a_missing_build_is_refused(built):
    library_of(built / "loop.py").unlink()
    with pytest.raises(ImportError, match=r"loop\.py.*make build"):
        check_build(built.parent)


def test_every_module_with_declarations_runs_compiled():
    sources = compiled_sources(ROOT)
    assert len(sources) > 10
    for source in sources:
        assert importlib.import_module(module_name(ROOT, source)).__file__.endswith(tuple(EXTENSION_SUFFIXES))


@pytest.fixture(scope="module")
def clone_without_links(tmp_path_factory):
    """Git writes each link as a small file where it may not make links."""
    clone = tmp_path_factory.mktemp("clone")
    for folder in FOLDERS.values():
        shutil.copytree(ROOT / folder, clone / folder)
    shutil.copytree(ROOT / "rowmill", clone / "rowmill", ignore=shutil.ignore_patterns(*FOLDERS.values()))
    for folder in FOLDERS.values():
        (clone / "rowmill" / folder).write_text(f"../{folder}")
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    return clone


def test_a_clone_without_links_imports_its_own_folders(clone_without_links):
    code = "import rowmill.readers.csv.record_loops as loops; print(loops.__file__)"
    environment = {**os.environ, "PYTHONPATH": str(clone_without_links)}
    found = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert Path(found.strip()) == library_of(clone_without_links / "readers/csv/record_loops.py")


def test_a_clone_without_links_packages_every_file(clone_without_links, tmp_path):
    command = [sys.executable, "setup.py", "-q", "build_py", "--build-lib", tmp_path]
    subprocess.run(command, cwd=clone_without_links, check=True)

    def files(top):
        wanted = (".py", ".pyi", ".pxd", ".css", ".js", ".typed")
        return {path.relative_to(top) for path in top.rglob("*") if path.suffix in wanted}

    beside = {folder / path for folder in FOLDERS.values() for path in files(clone_without_links / folder)}
    assert files(tmp_path / "rowmill") == beside | files(clone_without_links / "rowmill")

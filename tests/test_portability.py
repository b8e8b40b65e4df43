"""Windows and macOS, as far as they can be played on Linux."""

import errno
import ntpath
import os
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import attrs
import pytest

import rowmill
from rowmill.cli.program import _Pipe
from rowmill.readers.files.listing import find_files
from rowmill.readers.files.systems import FileAccess
from rowmill.schema import disk
from rowmill.schema.options import declaring
from rowmill.stores import place
from rowmill.stores.duckdb.database import DuckDBDatabase
from rowmill.stores.sql.connection.database import Trouble
from rowmill.stores.sqlite.database import uri_of
from rowmill.writers.formats import writer_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="plays other systems on Linux")


def test_everyday_jobs_on_a_system_like_windows():
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    strict = ["-X", "warn_default_encoding", "-W", "error::EncodingWarning"]
    done = subprocess.run(
        [sys.executable, *strict, "-c", "import like_windows, common_jobs; common_jobs.main()"],
        env=os.environ | {"PYTHONPATH": paths, "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode("cp1252")
    assert "Ż" in done.stdout.decode()


@pytest.mark.parametrize(
    ("given", "path"),
    [
        (r"C:\in\day=1\*.csv", "C:/in/day=1/*.csv"),
        (r"C:\\in\a.csv", "C:/in/a.csv"),
        ("C://in/a.csv", "C:/in/a.csv"),
        ("out\\", "out/"),
        (PureWindowsPath(r"\\server\share\a.csv"), "//server/share/a.csv"),
        ("file://server/share/a%20b.csv", "//server/share/a b.csv"),
        ("file://C:/in/a.csv", "C:/in/a.csv"),
        (r"s3://bucket/a\b.csv", r"s3://bucket/a\b.csv"),
        (r"dbname=shop password=a\b", r"dbname=shop password=a\b"),
    ],
)
def test_a_windows_path_gets_forward_slashes(monkeypatch, given, path):
    monkeypatch.setattr(declaring, "os", SimpleNamespace(sep="\\", path=ntpath, PathLike=os.PathLike))
    assert declaring.as_path(given) == path


def test_sqlite_opens_the_uri_of_a_share(tmp_path):
    import sqlite3

    assert uri_of(PureWindowsPath(r"C:\a b\#1.db")) == "file:///C:/a%20b/%231.db"
    # Linux takes //tmp/x for /tmp/x, so the first folder can play the server.
    with closing(sqlite3.connect(uri_of(PureWindowsPath(f"/{tmp_path}/a.db")), uri=True)) as connection:
        connection.execute("CREATE TABLE t (n)")
    assert (tmp_path / "a.db").exists()


@pytest.mark.parametrize(("name", "to"), [("a:b", "csv"), ("why?", "csv"), ("Con", "csv"), ("Inc.", "parquet-folder")])
def test_a_table_is_not_given_a_name_that_windows_would_change(monkeypatch, name, to):
    folder = place.Place.inside(writer_for("out/", {"format": to}))
    assert folder.writer_for(name).path.startswith(f"out/{name}")
    monkeypatch.setattr(place, "sys", SimpleNamespace(platform="win32"))
    assert folder.writer_for("control.2").path.startswith("out/control.2")
    with pytest.raises(rowmill.OptionError, match="cannot be the name of a file"):
        folder.writer_for(name)


def test_partitions_that_the_disk_cannot_tell_apart_are_refused(monkeypatch):
    rowmill.load([{"id": 1, "town": "Ulm"}], "out/", partition_by="town")
    mkdir = os.mkdir

    def ignoring_case(path, *mode):
        if path.name.lower() in (each.name.lower() for each in path.parent.iterdir()):
            raise FileExistsError
        mkdir(path, *mode)

    monkeypatch.setattr(os, "mkdir", ignoring_case)
    with pytest.raises(rowmill.WriteError, match="'town=ulm' from another that differs only in case"):
        rowmill.load([{"id": 2, "town": "ulm"}], "out/", mode="append")
    assert rowmill.read("out").to_pylist() == [{"id": 1, "town": "Ulm"}]


@pytest.mark.parametrize("name", ["a.csv", "a.zip"])
@pytest.mark.parametrize("changed", [0, 2 * 10**9])
def test_without_a_change_time_the_content_tells_the_version(name, changed):
    def version(text):
        Path("a.csv").write_text(text)
        with zipfile.ZipFile("a.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo("a.csv"), text)
        os.utime(name, (2, 2))
        (file,) = find_files([name], FileAccess(), [".csv"])
        archive = file.archive and attrs.evolve(file.archive, changed=changed)
        return attrs.evolve(file, changed=changed, archive=archive).version()

    assert version("n\n1\n") == version("n\n1\n") != version("n\n2\n")


@pytest.mark.parametrize("path", ["out/", "out.tiledb"])
def test_what_a_system_leaves_in_a_store_does_not_stop_a_replace(write, path):
    rowmill.load([{"n": 1}], path)
    write(f"{path}/desktop.ini"), write(f"{path}/Thumbs.db"), write(f"{path}/._part")
    rowmill.load([{"n": 2}], path, mode="replace")
    assert rowmill.read(path).to_pylist() == [{"n": 2}]


@pytest.mark.parametrize("source", ["stick", "stick/*", "stick/**/*.csv"])
def test_deleted_files_on_a_stick_are_not_read(write, source):
    write("stick/a.csv", "n", "1"), write("stick/$RECYCLE.BIN/$R1.csv", "n", "2"), write("stick/desktop.ini", "[x]")
    assert rowmill.read(source).to_pylist() == [{"n": 1}]


def test_duckdb_waits_for_a_lock_in_the_words_of_windows():
    error = OSError('IO Error: Cannot open file "C:\\a.duckdb": Zugriff verweigert. File is already open in x.exe')
    assert DuckDBDatabase("a.duckdb", 0, rowmill.WriteError).trouble_in(error) is Trouble.LOCKED


def test_an_invalid_write_to_standard_output_is_a_broken_pipe():
    # An event counter refuses a short write with the error that Windows gives for a closed pipe.
    with _Pipe(os.eventfd(0), "w") as pipe, pytest.raises(BrokenPipeError):
        pipe.write(b"x")


def test_a_file_is_written_on_a_share_that_has_no_locks(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(disk, "lock", refuse)
    rowmill.load([{"n": 1}], "o.csv")
    assert Path("o.csv").read_text() == "n\n1\n"

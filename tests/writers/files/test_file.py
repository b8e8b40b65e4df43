import os
import stat
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from typed_files import files_here

import rowmill
from rowmill import Apply, CsvWriter, Pipeline
from rowmill.writers.writer import Job

SUFFIXES = ["parquet", "arrow", "csv", "jsonl", "xlsx"]
TABLE = pa.table({"n": [1, 2]})


def staged(path, **options):
    with CsvWriter(path, **options).open(Job(table_name="data")) as destination:
        stage = destination.stage(rowmill.Entity.of(TABLE.schema))
    stage.write(stage.encode(TABLE))
    stage.finish(rowmill.Entity.of(TABLE.schema))
    return stage


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_create_refuses_what_exists_and_replace_overwrites_it(suffix):
    rowmill.load(TABLE, f"new/folder/o.{suffix}")
    with pytest.raises(rowmill.WriteError, match=r"already exists.*replace"):
        rowmill.load(pa.table({"n": [3]}), f"new/folder/o.{suffix}")
    assert rowmill.read(f"new/folder/o.{suffix}")["n"].to_pylist() == [1, 2]
    rowmill.load(pa.table({"n": [3]}), f"new/folder/o.{suffix}", mode="replace")
    assert rowmill.read(f"new/folder/o.{suffix}")["n"].to_pylist() == [3]
    assert files_here() == ["new", "new/folder", f"new/folder/o.{suffix}"]


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_adding_is_refused_with_the_way_out(mode):
    with pytest.raises(rowmill.OptionError, match=r"replace.*\.duckdb"):
        rowmill.load(TABLE, "o.parquet", mode=mode)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_dry_run_makes_nothing(suffix):
    assert rowmill.load(TABLE, f"new/o.{suffix}", dry_run=True).rows_read == 2
    assert files_here() == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupt_leaves_the_old_file_and_nothing_else(write, suffix):
    def interrupt_late(table):
        if 2999 in table["n"].to_pylist():
            raise KeyboardInterrupt
        return table

    source = rowmill.CsvReader(write("a.csv", "n", *map(str, range(3000))), partition_bytes=1000)
    Path(f"o.{suffix}").write_text("old")
    pipeline = Pipeline(source).step(Apply(interrupt_late))
    with pytest.raises(KeyboardInterrupt):
        pipeline.write(f"o.{suffix}", mode="replace").write(f"new/folder/o.{suffix}").run()
    assert files_here() == ["a.csv", f"o.{suffix}"]
    assert Path(f"o.{suffix}").read_text() == "old"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_running_out_of_room_is_a_message_and_leaves_nothing(write, suffix):
    write("a.csv", "n", *(str(n * 7919) for n in range(20_000)))
    done = python(
        "import resource, sys; from rowmill.cli.program import run;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000));"
        f"sys.exit(run(['load', 'a.csv', 'out/o.{suffix}']))"
    )
    assert done.returncode == 1
    assert f"out/o.{suffix}: cannot write" in done.stderr
    assert "Traceback" not in done.stderr
    assert files_here() == ["a.csv"]


@pytest.mark.parametrize("has_links", [True, False])
def test_create_spares_a_file_that_appeared_meanwhile(monkeypatch, has_links):
    def refuse(*_, **__):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    staged("first.csv").commit()
    stage = staged("o.csv")
    Path("o.csv").write_text("theirs")
    with pytest.raises(rowmill.WriteError, match="already exists"):
        stage.commit()
    stage.abort()
    assert {name: Path(name).read_text() for name in files_here()} == {"first.csv": "n\n1\n2\n", "o.csv": "theirs"}


def test_the_next_run_clears_what_a_killed_one_left_but_not_what_a_living_one_holds():
    living = staged("o.csv", mode="replace")
    python(
        "import os; from rowmill.writers.atomic.staging import staged_file; file = staged_file('o.csv', False);"
        "file.begin(); os.kill(os.getpid(), 9)"
    )
    assert len(files_here()) == 2
    rowmill.load(pa.table({"n": [3]}), "o.csv")
    living.commit()
    assert files_here() == ["o.csv"]
    assert Path("o.csv").read_text() == "n\n1\n2\n"


def test_replace_follows_a_link_and_keeps_permissions():
    Path("real.csv").write_text("old")
    Path("real.csv").chmod(0o640)
    Path("link.csv").symlink_to("real.csv")
    rowmill.load(TABLE, "link.csv", mode="replace")
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text() == "n\n1\n2\n"
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o640


@pytest.mark.parametrize(("make", "reason"), [(os.mkdir, "a folder"), (os.mkfifo, "not an ordinary file")])
def test_replace_removes_only_ordinary_files(make, reason):
    make("o.csv")
    with pytest.raises(rowmill.WriteError, match=reason):
        rowmill.load(TABLE, "o.csv", mode="replace")
    assert not Path("o.csv").is_file()


def test_a_file_in_the_way_of_a_folder_is_a_message(write):
    with pytest.raises(rowmill.WriteError, match=r"a\.csv/o\.csv: cannot write"):
        rowmill.load(write("a.csv", "n", "1"), "a.csv/o.csv")


def test_a_file_can_replace_its_own_source_and_have_the_longest_name(write):
    name = write("n" * 251 + ".csv", "a;b", "1;x")
    rowmill.load(name, name, mode="replace")
    assert Path(name).read_text() == "a,b\n1,x\n"


# The destination's disk has room for 100 bytes, and the one for temporary files has plenty.
FULL_DISK = """
import errno, io, pathlib, sys
from rowmill.cli import main

class Small(io.FileIO):
    def write(self, data):
        if self.tell() + len(data) > 100:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)

real = pathlib.Path.open
pathlib.Path.open = lambda p, mode="r", **more: Small(p, mode) if mode == "x+b" else real(p, mode, **more)
sys.exit(main())
"""


@pytest.mark.parametrize("suffix", [*SUFFIXES, "npz", "csv.xz"])
def test_a_full_disk_is_one_line_of_error(write, suffix):
    command = [sys.executable, "-c", FULL_DISK, "load", write("in.csv", "n", *map(str, range(5000))), f"out.{suffix}"]
    finished = subprocess.run(command, capture_output=True, text=True)
    (line,) = finished.stderr.splitlines()
    assert (finished.returncode, "No space left" in line, os.listdir()) == (1, True, ["in.csv"])  # noqa: PTH208

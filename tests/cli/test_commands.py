import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import rowmill

ROWMILL = [sys.executable, "-m", "rowmill"]


def test_infer_prints_an_entity_that_load_takes(write, cli):
    write("a.csv", "id,price", "1,2.50")
    Path("a.entity.yaml").write_text(cli("infer", "a.csv").out.replace("DOUBLE", "DECIMAL(5,2)"))
    done = cli("load", "a.csv", "o.parquet", "--entity", "a.entity.yaml")
    assert (done.code, done.out) == (0, "")
    assert "Wrote 1 row to o.parquet" in done.err
    assert str(pq.read_schema("o.parquet").field("price").type) == "decimal128(5, 2)"


def test_flags_reach_the_reader_the_writer_and_the_run(write, cli):
    write("a.txt", "x|007|-", "y|008|2")
    words = ["--names", "k,code,n", "--no-header", "--type", "code=INT", "--nulls", "-", "--table", "t", "--threads", 1]
    assert cli("load", "a.txt", "o.duckdb", *words).code == 0
    assert cli("load", "o.duckdb", "p.sqlite", "--from-table", "t", "--table", "u").code == 0
    assert rowmill.read("p.sqlite", table="u").to_pydict() == {"k": ["x", "y"], "code": [7, 8], "n": [None, 2]}


def test_show_filters_and_limits_but_types_from_every_row(write, cli):
    write("a.csv", "n,v", *(f"{i},1" for i in range(200)), "200,1.5")
    out = cli("show", "a.csv", "--where", "n >= 7", "--columns", "v", "--limit", 2, "--partition-bytes", 50).out
    assert out.count("0:[v]:DOUBLE=[1.0]") == 2
    assert out.endswith("2 records\n")


def test_explain_names_the_value_its_line_and_the_option(write, cli):
    write("a.csv", "amount,qty,code", *["1,1,1"] * 98, "n.r.,2.5,01", "3,1,2")
    _, amount, qty, code = cli("infer", "a.csv", "--explain").out.splitlines()
    assert amount.startswith("amount is text: 99% of values are numbers; line 100 has 'n.r.'.")
    assert "line 100 has '2.5'" in qty
    assert "--type qty=TYPE" in qty
    assert "line 100 has '01'" in code


@pytest.mark.parametrize("against", ["old.entity.yaml", "db.duckdb"])
def test_drift_lists_each_change_with_an_example(write, cli, against):
    write("old.csv", "id,tolls,day,gone", "1,0,2024-01-01,x")
    write("new.csv", "id,tolls,day,fee", "2,0,2024-01-02,", "3,6.12,soon,0.5")
    rowmill.infer("old.csv").save("old.entity.yaml")
    rowmill.load("old.csv", "db.duckdb")
    assert cli("infer", "old.csv", "--against", against).code == 0
    done = cli("infer", "new.csv", "--against", against)
    added, missing, tolls, day, _ = done.out.splitlines()
    assert done.code == 1
    assert added == "added: fee: DOUBLE; in new.csv, line 3 has '0.5'"
    assert missing.startswith("missing: gone")
    assert tolls.startswith("retyped: tolls: INT to DOUBLE; 1 row, such as new.csv, line 3: '6.12'")
    assert "'soon'" in day


def test_history_lists_loads(write, cli):
    for name in ("a.csv", "b.csv"):
        cli("load", write(name, "n", "1", "2"), "db.duckdb", "--table", "t", "--mode", "append")
    lines = cli("history", "db.duckdb").out.splitlines()
    entries = [(*line.split()[:5], Path(line.split()[5]).name) for line in lines[2::2]]
    assert entries == [("1", "2", "0", "0", "no", "a.csv"), ("2", "2", "0", "0", "no", "b.csv")]
    assert duckdb.connect("db.duckdb").sql("select count(*) from t").fetchall() == [(4,)]


def test_profile_as_text_json_and_html(write, cli):
    write("a.csv", "n", "1", "3")
    assert "n" in cli("profile", "a.csv").out
    assert json.loads(cli("profile", "a.csv", "--json", "--html", "p.html").out)["rows"] == 2
    assert "<html" in Path("p.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["show", "missing.csv"], "missing.csv: no such file"),
        (["show", "*.nothing"], "no file matches"),
        (["load", "empty.csv", "o.parquet"], "empty.csv is empty"),
        (["load", "a.csv", "o.unknown"], "cannot tell what to write"),
        (["load", "a.csv", "o.parquet", "--mode", "append"], "single file"),
        (["load", "a.csv", "o.parquet", "--sheet", "1"], "no option 'sheet'"),
        (["load", "a.csv", "o.parquet", "--type", "n=INTT"], "Did you mean 'INT'"),
        (["show", "a.csv", "--encoding", "nope"], "unknown encoding"),
        (["show", "a.csv", "--where", "m > 1"], "no column 'm'"),
        (["history", "a.csv"], "store"),
        (["show", "\x1b[31m.csv"], r"\x1b[31m.csv"),
    ],
)
def test_a_failure_is_one_line_and_exit_1(write, cli, words, message):
    write("a.csv", "n", "1")
    write("empty.csv")
    done = cli(*words)
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert message in done.err


@pytest.mark.parametrize("command", ["show", "profile", "infer", "load", "run", "replay", "history", "schema"])
def test_every_command_has_help_and_is_in_the_manual(cli, command):
    assert command in cli("--help").out
    assert cli(command, "--help").out.startswith(f"Usage: rowmill {command}")
    assert f"rowmill {command}" in (Path(__file__).parents[2] / "docs/command-line.md").read_text()


def test_a_closed_pipe_is_no_error(write):
    write("a.csv", "n", *map(str, range(50_000)))
    with subprocess.Popen([*ROWMILL, "show", "a.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_load_leaves_nothing_and_a_terminal_shows_progress(stop):
    Path("a.csv").write_text("n,v\n" + "1,2.5\n" * 400_000)
    terminal, theirs = pty.openpty()
    process = subprocess.Popen([*ROWMILL, "load", "a.csv", "o.parquet", "--partition-bytes", "60"], stderr=theirs)
    os.close(theirs)
    shown, deadline = b"", time.monotonic() + 60
    while b"Reading" not in shown and time.monotonic() < deadline:
        shown += os.read(terminal, 4096)
    process.send_signal(stop)
    while b"Stopped" not in shown:
        shown += os.read(terminal, 4096)
    assert process.wait() == 130
    os.close(terminal)
    assert b"Traceback" not in shown
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


@pytest.mark.parametrize("words", [["show", "a.csv"], ["load", "a.csv", "o.parquet"], ["profile", "a.csv"]])
def test_common_commands_import_nothing_heavy(write, words):
    write("a.csv", "n,x,at,ok,t", "1,2.5,2024-01-02 03:04:05Z,yes,a", "2,NA,,no,")
    heavy = {"pandas", "rich.progress", "duckdb", "tiledb", "dask", "deltalake", "yaml", "cattrs"}
    script = (
        f"import sys; from rowmill.cli.program import run; run({words}); print('heavy:', *{heavy} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("heavy:\n")


@pytest.mark.parametrize("job", ["import rowmill; rowmill.read('a.csv')", "from rowmill.cli import main; main()"])
def test_reading_or_showing_a_plain_file_imports_only_what_it_needs(write, job):
    write("a.csv", "n,x,at,t", "1,2.5,2024-01-02 03:04:05,a", "2,,,bc")
    needless = [
        *("pandas", "pyarrow.compute", "pyarrow.fs", "pyarrow.parquet", "numpy.ma"),
        *("cattrs", "dateutil", "filelock", "hashlib", "isal", "rich", "tempfile", "yaml", "zipfile"),
        *("rowmill.pipeline.expressions", "rowmill.pipeline.tables", "rowmill.readers.json", "rowmill.reports"),
        *("rowmill.schema.statistics", "rowmill.stores.sql", "rowmill.writers.files"),
    ]
    script = f"import atexit, sys; atexit.register(lambda: print('needless:', *sys.modules.keys() & {needless})); {job}"
    done = subprocess.run([sys.executable, "-c", script, "show", "a.csv"], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("needless:\n")


def test_a_load_and_its_reading_import_no_other_store(write):
    write("a.csv", "n,x", "1,2.5", "2,3.5")
    script = (
        "import sys, rowmill; from rowmill.cli.program import run;"
        "assert run(['load', 'a.csv', 'a.tiledb', '--dimensions', 'n']) == 0; rowmill.read('a.tiledb');"
        "print(*sys.modules.keys() & {'cattrs', 'rowmill.stores.delta', 'rowmill.stores.postgresql'})"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(("source", "code", "end"), [("a.csv", 0, "2 records\nleft\n"), ("none.csv", 1, "left\n")])
def test_the_program_prints_everything_and_runs_exit_handlers(write, monkeypatch, source, code, end):
    write("a.csv", "n", "1", "2")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    script = "import atexit; atexit.register(print, 'left'); from rowmill.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "show", source], capture_output=True, text=True)
    assert (done.returncode, done.stdout.endswith(end)) == (code, True)


def test_every_public_name_can_be_imported():
    assert all(getattr(rowmill, name).__name__ == name for name in rowmill.__all__)


def test_a_load_needs_no_standard_output(write):
    command = ["sh", "-c", '"$0" -m rowmill load "$1" o.csv >&-', sys.executable, write("a.csv", "n", "1")]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr[:11]) == (0, "Wrote 1 row")


def test_a_profile_page_never_replaces_another_kind_of_file(write, cli):
    refused = cli("profile", "--html", write("a.csv", "n", "1"), write("b.csv", "n", "2"))
    assert (refused.code, Path("a.csv").read_text()) == (1, "n\n1\n")
    assert [cli("profile", "a.csv", "--html", "a.html").code for _ in range(2)] == [0, 0]


def test_limits_on_rejects_are_read_as_people_mean_them(write, cli):
    load = "load", write("a.csv", "n", "1", "x"), "a.parquet", "--rejects", "r.jsonl"
    assert "tolerance cannot be '1'" in cli(*load, "--tolerance", "1").err
    assert cli(*load, "--type", "n=INT", "--max-rejects", "1,000").code == 0


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--table", "a", "--table=b"], "--table takes one value"),
        (["--from-limit", "1", "--from-limit", "2"], "--from-limit takes one value"),
        (["--entity", "a.yaml", "--entity", "b.yaml"], "--entity takes one value"),
        (["--header", "--no-header"], "--header/--no-header takes one value"),
        (["--type", "id=INT", "--type", "id=STRING"], "'id' is given two different values"),
    ],
)
def test_an_option_with_two_values_is_refused(write, cli, words, said):
    finished = cli("load", write("a.csv", "id", "1"), "o.sqlite", *words)
    assert (finished.code, said in finished.err, Path("o.sqlite").exists()) == (2, True, False)


def test_an_option_may_repeat_its_value(write, cli):
    assert cli("load", write("a.csv", "id", "1"), "o.sqlite", "--table", "t", "-qq", "--table", "t").code == 0
    assert rowmill.read("o.sqlite", table="t").to_pylist() == [{"id": 1}]

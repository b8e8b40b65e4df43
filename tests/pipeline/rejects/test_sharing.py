import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import rowmill


def texts(path):
    return [json.loads(line)["text"] for line in Path(path).read_text().splitlines()]


def test_a_failed_transaction_leaves_rejects_files_as_they_were(write):
    options = {"table": "t", "mode": "append", "types": {"n": "INT"}}
    rowmill.load(write("a.csv", "n", "1", "one"), "db.sqlite", rejects="old.jsonl", **options)
    with pytest.raises(KeyError), rowmill.transaction("db.sqlite") as store:
        for name, rejects in (("b", "old.jsonl"), ("c", "old.jsonl"), ("d", "new.jsonl")):
            store.load(write(f"{name}.csv", "n", "2", name), rejects=rejects, **options)
        assert texts("old.jsonl") == ["one", "b", "c"]
        raise KeyError
    assert texts("old.jsonl") == ["one"]
    assert not Path("new.jsonl").exists()


def test_the_loads_of_a_transaction_can_share_a_rejects_file(write):
    with rowmill.transaction("db.sqlite") as store:
        for name in ("a", "b"):
            store.load(write(f"{name}.csv", "n", "1", name), types={"n": "INT"}, rejects="r.jsonl")
    assert texts("r.jsonl") == ["a", "b"]


def load(source, destination="db.sqlite", **options):
    return rowmill.load(source, destination, types={"n": "INT"}, rejects="r.jsonl", **options)


def mend(old, new, path="r.jsonl"):
    Path(path).write_text(Path(path).read_text().replace(f'"text": "{old}"', f'"text": "{new}"'))


def test_a_replace_whose_commit_fails_leaves_the_file_as_it_was(write):
    load(write("a.csv", "n", "1", "one"), table="t")
    before = Path("r.jsonl").read_bytes()
    with closing(sqlite3.connect("db.sqlite", isolation_level=None)) as reader:
        reader.execute("begin")
        reader.execute("select * from t").fetchall()
        with pytest.raises(rowmill.RowmillError, match="locked"):
            load(write("b.csv", "n", "2", "two"), table="t", mode="replace", wait=0)
    assert Path("r.jsonl").read_bytes() == before


@pytest.mark.parametrize("other", [{"table": "u"}, {"destination": "o.parquet"}, {"destination": "o/"}])
def test_a_replace_removes_only_the_lines_of_its_own_table(write, other):
    load(write("a.csv", "n", "1", "a"), table="t")
    load("a.csv", **other)
    assert texts("r.jsonl") == ["a", "a"]
    load(write("b.csv", "n", "1", "b"), mode="replace", **other)
    load(write("c.csv", "n", "1", "c"), mode="replace", **other)
    assert texts("r.jsonl") == ["a", "c"]
    mend("a", "5")
    assert rowmill.replay("r.jsonl", "db.sqlite", table="t").rows_written == 1
    assert texts("r.jsonl") == ["c"]


def test_a_row_that_one_table_rejected_is_not_replayed_into_another_that_has_it(write):
    load(write("a.csv", "n", "1", "a"), table="t")
    rowmill.load("a.csv", "db.sqlite", table="u", rejects="r.jsonl")
    with pytest.raises(rowmill.OptionError, match="not rejected from a load"):
        rowmill.replay("r.jsonl", "db.sqlite", table="u")


def test_a_line_stays_until_its_row_is_in_every_output(write):
    source = rowmill.CsvReader(write("a.csv", "n", "1", "a"), types={"n": "INT"})
    rowmill.Pipeline(source).write("x.sqlite").write("y.sqlite").run(rejects="r.jsonl")
    mend("a", "2")
    for store, written, left in (("x.sqlite", 1, ["2"]), ("x.sqlite", 0, ["2"]), ("y.sqlite", 1, [])):
        assert (rowmill.replay("r.jsonl", store).rows_written, texts("r.jsonl")) == (written, left)


def test_rejects_follow_a_table_that_has_moved(write):
    load(write("a.csv", "n", "1", "a"))
    shutil.move("db.sqlite", "moved.sqlite")
    mend("a", "2")
    assert (rowmill.replay("r.jsonl", "moved.sqlite").rows_written, texts("r.jsonl")) == (1, [])


def test_loads_at_once_lose_no_line(write):
    names = [write(f"{name}.csv", "n", "1", name) for name in "abcdeg"]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: load(name, f"{name}.sqlite"), names))
    assert sorted(texts("r.jsonl")) == list("abcdeg")
    assert not list(Path().glob(".rowmill*"))


def test_a_line_of_version_1_stays_through_other_loads_and_replays(write):
    load(write("a.csv", "n", "1", "a"))
    reject = json.loads(Path("r.jsonl").read_text())
    old = {"version": 1, "content": reject["replay"]["content"], "options": reject["replay"]["options"]}
    write("r.jsonl", json.dumps(reject | {"replay": old, "text": "2"}))
    load(write("b.csv", "n", "1", "b"))
    assert (rowmill.replay("r.jsonl", "db.sqlite", table="a").rows_written, texts("r.jsonl")) == (1, ["b"])


def test_a_replay_clears_lines_that_had_landed_before_a_crash(write):
    load(write("a.csv", "n", "1", "a"))
    mend("a", "2")
    shutil.copy("r.jsonl", "copy.jsonl")
    rowmill.replay("copy.jsonl", "db.sqlite")
    assert (rowmill.replay("r.jsonl", "db.sqlite").rows_written, texts("r.jsonl")) == (0, [])


def test_a_replace_that_keeps_the_table_still_clears_its_lines(write):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        connection.execute("create table t (n integer check (n > 0))")
    for name in "ab":
        load(write(f"{name}.csv", "n", "1", name), table="t", mode="replace")
    assert texts("r.jsonl") == ["b"]


def test_a_replay_finds_the_only_table_whatever_it_is_called(write):
    rowmill.load(write("a.csv", "n", "1", "two"), "db.sqlite", table="t", types={"n": "INT"}, rejects="r.jsonl")
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace('"two"', '"2"'))
    rowmill.replay("r.jsonl", "db.sqlite")
    assert rowmill.read("db.sqlite").to_pydict() == {"n": [1, 2]}

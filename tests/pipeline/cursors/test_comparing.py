import datetime as dt
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import rowmill
from rowmill import RowmillError


def run(script):
    with closing(sqlite3.connect("app.sqlite")) as app:
        app.executescript(f"CREATE TABLE IF NOT EXISTS s (id INTEGER PRIMARY KEY, v TEXT, at TIMESTAMP); {script}")


def merge(source="app.sqlite", **options):
    return rowmill.load(source, "db.sqlite", table="t", **{"mode": "merge", "cursor": "at"} | options)


def stored(name="id"):
    return rowmill.read("db.sqlite", table="t").sort_by("id")[name].to_pylist()


def ago(**span):
    return f"'{dt.datetime.now(dt.UTC) - dt.timedelta(**span):%Y-%m-%d %H:%M:%S}Z'"


def test_a_row_that_changes_back_within_one_value_is_followed():
    run("INSERT INTO s VALUES (1, 'open', '2024-01-01')")
    for state in "open", "closed", "open":
        run(f"UPDATE s SET v = '{state}'")
        merge()
        assert stored("v") == [state]


def test_a_lookback_leaves_a_pruned_copy_pruned():
    run(f"INSERT INTO s VALUES (1, 'a', {ago(days=9)}), (2, 'b', {ago(days=1)})")
    merge()
    with closing(sqlite3.connect("db.sqlite")) as copy, copy:
        copy.execute("DELETE FROM t WHERE id = 1")
    run(f"INSERT INTO s VALUES (3, 'c', {ago(days=2)}), (4, 'd', NULL)")
    merge(lookback="7d")
    assert stored() == [2, 3, 4]
    merge()
    assert stored() == [1, 2, 3, 4]


def test_a_position_in_the_future_counts_as_now():
    run(f"INSERT INTO s VALUES (1, 'a', {ago(days=-9000)})")
    merge(lookback="1h")
    run(f"INSERT INTO s VALUES (2, 'b', {ago(minutes=30)}), (3, 'c', {ago(hours=2)})")
    merge(lookback="1h")
    assert stored() == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lookback": "soon"}, "cannot be 'soon'"),
        ({"lookback": "-1h"}, "cannot be"),
        ({"lookback": 5}, "span of time"),
        ({"lookback": "1h", "cursor": "id"}, "plain number"),
        ({"lookback": "1h", "cursor": None}, "needs `cursor"),
        ({"lookback": "1h", "delete_missing": True}, "choose one"),
        ({"cursor": "when"}, "no column 'when'"),
    ],
)
def test_a_bad_option_is_refused_on_the_first_run(options, message):
    run("INSERT INTO s VALUES (1, 'a', '2024-01-01')")
    with pytest.raises(RowmillError, match=message):
        merge(**options)
    assert not Path("db.sqlite").exists()


def test_all_is_read_where_the_rows_cannot_be_compared():
    run("INSERT INTO s VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-01-02')")
    shifted = rowmill.Pipeline("app.sqlite").derive({"id": "id + 1"})
    merge(shifted, key="id")
    run("UPDATE s SET v = 'A' WHERE id = 1")
    assert "steps change or drop its key" in merge(shifted).notices[0]
    assert (stored(), stored("v")) == ([2, 3], ["A", "b"])


def test_a_renamed_key_and_cursor_are_still_compared():
    run("INSERT INTO s VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-01-02')")
    renamed = rowmill.Pipeline("app.sqlite").rename({"id": "number", "at": "changed"})
    assert [merge(renamed).rows_read for _ in range(2)] == [2, 1]


def test_deletes_are_refused_where_they_might_take_other_rows(write):
    run("INSERT INTO s VALUES (1, 'a', '2024-01-01')")
    merge(cursor=None)
    merge(delete_missing=True)
    merge(write("more.csv", "id,v", "9,z"), cursor=None)
    with pytest.raises(RowmillError, match=r"also has rows from .*more\.csv"):
        merge(delete_missing=True)
    assert merge(cursor=None, delete_missing=True).rows_deleted == 1
    run("DELETE FROM s")
    with pytest.raises(RowmillError, match="would empty"):
        merge(delete_missing=True)
    assert stored() == [1]
    assert merge(delete_missing=True, again=True).rows_deleted == 1


def test_a_reject_that_is_read_again_has_one_line():
    run("INSERT INTO s VALUES (1, 'x', '2024-01-01'), (2, '2', '2024-01-02')")
    options = {"types": {"v": "INT"}, "rejects": "r.jsonl"}
    assert [merge(**options).rows_rejected for _ in range(3)] == [1, 1, 1]
    assert [json.loads(line)["column"] for line in Path("r.jsonl").read_text().splitlines()] == ["v"]
    run("UPDATE s SET v = '1' WHERE id = 1")
    merge(**options)
    assert stored("v") == [1, 2]
    assert not Path("r.jsonl").exists() or not Path("r.jsonl").read_text()


def test_a_reject_is_read_again_from_behind_the_lookback():
    run("INSERT INTO s VALUES (1, 'x', '2024-01-01'), (2, '2', '2024-02-02')")
    options = {"types": {"v": "INT"}, "rejects": "r.jsonl", "lookback": "1d"}
    merge(**options)
    run("UPDATE s SET v = '1' WHERE id = 1")
    assert merge(**options).rows_inserted == 1


@pytest.mark.parametrize("change", ["ALTER TABLE s DROP extra; UPDATE s SET v = '1'", "UPDATE s SET extra = 'gone'"])
def test_a_reject_goes_once_its_row_loads_with_fewer_columns_or_is_filtered(change):
    run("INSERT INTO s VALUES (1, 'x', '2024-01-01'), (2, '2', '2024-01-02'); ALTER TABLE s ADD extra TEXT DEFAULT 'e'")
    source = rowmill.SQLiteReader("app.sqlite", types={"v": "INT"})
    job = rowmill.Pipeline(source).filter("extra != 'gone'") if "gone" in change else rowmill.Pipeline(source)
    assert merge(job, rejects="r.jsonl").rows_rejected == 1
    run(change)
    merge(job, rejects="r.jsonl")
    assert not Path("r.jsonl").exists() or not Path("r.jsonl").read_text()


def test_a_cursor_of_durations_is_refused():
    rowmill.load(pa.table({"id": [1], "at": [dt.timedelta(hours=1)]}), "app.delta", key="id")
    with pytest.raises(RowmillError, match="do not rise"):
        merge("app.delta", mode="append")
    assert merge("app.delta").entity.key == ("id",)


def test_more_keys_than_memory_holds_are_compared_on_disk():
    ids = np.arange(600_000)
    rowmill.load(pa.table({"id": ids, "at": ids}), "app.duckdb", table="s", key="id")
    options = {"table": "t", "mode": "merge", "cursor": "at", "delete_missing": True, "memory": "64MB"}
    rowmill.load("app.duckdb", "db.duckdb", **options)
    rowmill.load(
        pa.table({"id": ids[5:], "at": ids[5:] - (ids[5:] % 1000 == 0)}), "app.duckdb", table="s", mode="replace"
    )
    receipt = rowmill.load("app.duckdb", "db.duckdb", **options)
    assert (receipt.rows_read, receipt.rows_updated, receipt.rows_deleted) == (600, 599, 5)


def test_a_whole_database_is_mirrored_with_its_empty_tables_and_without_those_left_out():
    run("CREATE TABLE unused (id INTEGER PRIMARY KEY, at INTEGER); CREATE TABLE Logs (at INTEGER)")
    run("INSERT INTO s VALUES (1, 'a', '2024-01-01'); PRAGMA writable_schema = ON; INSERT INTO sqlite_master "
        "VALUES ('table', 'near', 'near', 0, 'CREATE VIRTUAL TABLE near USING shapes()')")  # fmt: skip
    options = {"each": True, "mode": "merge", "cursor": "at", "delete_missing": True}
    with pytest.raises(RowmillError, match=r'exclude="Logs".*`key`'):
        rowmill.load("app.sqlite", "db.sqlite", **options)
    for _ in range(2):
        assert set(rowmill.load("app.sqlite", "db.sqlite", exclude="log*", **options).tables) == {"s", "unused"}
    assert set(rowmill.load("app.sqlite", "db.sqlite", include=["s", "u*"], exclude="unused", **options).tables) == {
        "s"
    }
    with pytest.raises(RowmillError, match="no table matches 'sales'"):
        rowmill.load("app.sqlite", "db.sqlite", include="sales", **options)
    with pytest.raises(RowmillError, match="need `each"):
        rowmill.load("app.sqlite", "db.sqlite", from_table="s", include="s")

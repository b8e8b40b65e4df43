"""A copy that follows its source, on every store. tests/simulation has random histories of the same."""

import datetime as dt
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from every_store import all_stores, store_fixture

import rowmill
from rowmill import RowmillError

store = store_fixture([kind for kind in all_stores() if not kind.name.endswith("s3")])


def at_source(script):
    with closing(sqlite3.connect("app.sqlite")) as app:
        app.executescript(f"CREATE TABLE IF NOT EXISTS s (id INTEGER PRIMARY KEY, v TEXT, at INTEGER); {script}")
    return "app.sqlite"


def counts(receipt):
    return receipt.rows_inserted, receipt.rows_updated, receipt.rows_unchanged, receipt.rows_deleted


def test_a_merge_reads_just_what_differs_and_deletes_what_is_gone(store):
    options = {"mode": "merge", "cursor": "at", "delete_missing": True}
    store.load(at_source("INSERT INTO s VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3), (4, 'd', 9)"), **options)
    at_source(
        "DELETE FROM s WHERE id = 1; UPDATE s SET v = 'B', at = 4 WHERE id = 2; INSERT INTO s VALUES (5, 'e', NULL)"
    )
    receipt = store.load("app.sqlite", **options)
    assert (receipt.rows_read, counts(receipt)) == (3, (1, 1, 1, 1))
    assert sorted(zip(store.column("id"), store.column("v"), strict=True)) == [(2, "B"), (3, "c"), (4, "d"), (5, "e")]
    files = sorted(Path().rglob("*.parquet"))
    assert counts(store.load("app.sqlite", **options)) == (0, 0, 2, 0)
    assert (len(store.history()), sorted(Path().rglob("*.parquet"))) == (2, files)


def test_a_table_begins_to_keep_history_and_remembers_it(store, write):
    store.load(write("1.csv", "id,v,w", "1,a,x", "2,b,y", "3,c,z"), key="id")
    write("2.csv", "id,v", "1,a", "2,B")
    assert counts(store.load("2.csv", mode="merge", keep_history=True, delete_missing=True)) == (0, 1, 1, 1)
    store.load(write("3.csv", "id,v", "3,C"), mode="merge")
    rows = store.read().sort_by([("id", "ascending"), ("_valid_from", "ascending")]).to_pylist()
    shown = [(row["id"], row["v"], row["w"], row["_valid_to"] is None) for row in rows]
    assert shown == [
        (1, "a", "x", True),
        (2, "b", "y", False),
        (2, "B", "y", True),
        (3, "c", "z", False),
        (3, "C", None, True),
    ]
    assert rows[1]["_valid_from"] < rows[1]["_valid_to"] == rows[2]["_valid_from"] < rows[4]["_valid_from"]
    with pytest.raises(RowmillError, match="keeps history"):
        store.load(write("4.csv", "id,v", "4,d"), mode="append")
    with pytest.raises(RowmillError, match="keeps history"):
        rowmill.undo(store.address, **store.options)


def test_a_time_in_nanoseconds_is_a_timestamp_unless_it_needs_them(store):
    def times(id, ticks):
        return pa.table({"id": [id], "t": pa.array([ticks], pa.timestamp("ns"))})

    store.load(times(1, 60 * 10**9))
    store.load(times(2, 120 * 10**9), mode="append", evolve=store.evolves)
    if store.name in ("postgresql", "mysql", "duckdb", "delta"):
        assert sorted(store.column("t")) == [dt.datetime(1970, 1, 1, 0, minute) for minute in (1, 2)]
    if store.evolves:
        store.load(times(3, 1), mode="append", evolve=True)
        assert sorted(store.read()["t"].cast("int64").to_pylist()) == [1, 60 * 10**9, 120 * 10**9]


@pytest.mark.parametrize(
    ("first", "fitting", "wider", "expected"),
    [
        ([True], pa.array([0], pa.int8()), pa.array([2], pa.int8()), [1, 0, 2]),
        ([dt.time(1)], [dt.timedelta(hours=2)], [dt.timedelta(hours=30)], [dt.timedelta(hours=n) for n in (1, 2, 30)]),
    ],
    ids=["boolean", "time"],
)
def test_a_type_that_the_values_chose_stays_until_one_needs_more(store, first, fitting, wider, expected):
    if not store.evolves:
        pytest.skip("the store cannot evolve")
    entity = store.load(pa.table({"id": [1], "v": first})).entity
    assert store.load(pa.table({"id": [2], "v": fitting}), mode="append", evolve=True).entity["v"] == entity["v"]
    with pytest.raises(RowmillError, match="column 'v'"):
        store.load(pa.table({"id": [3], "v": wider}), mode="append")
    store.load(pa.table({"id": [3], "v": wider}), mode="append", evolve=True)
    assert store.read().sort_by("id")["v"].to_pylist() == expected

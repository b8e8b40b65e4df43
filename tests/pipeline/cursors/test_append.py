import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import rowmill
from rowmill import RowmillError


def run(*statements):
    with closing(sqlite3.connect("app.sqlite")) as app, app:
        for statement in statements:
            app.execute(statement)


def pull(source="app.sqlite", **options):
    return rowmill.load(source, "db.sqlite", table="t", **{"mode": "append", "cursor": "seen"} | options).rows_written


@pytest.mark.parametrize("source", ["app.duckdb", "app.sqlite", "app.delta", "app/"])
@pytest.mark.parametrize(
    "values",
    [
        [dt.datetime(2026, 1, 1, tzinfo=dt.UTC) + dt.timedelta(microseconds=n) for n in range(3)],
        [Decimal("9.50"), Decimal("10.25"), Decimal("100.00")],
        ["2026-01-01T12:00:00+02:00", "2026-01-01T11:00:00Z", "2026-01-01T11:30:00Z"],
    ],
    ids=["times", "decimals", "zoned-text"],
)
def test_equal_rows_at_the_last_value_are_neither_lost_nor_doubled(source, values):
    written = []
    for night in ([1, 0], [1], [1, 2, 1]):
        table = pa.table({"seen": pa.array(values).take(night), "note": ["same"] * len(night)})
        rowmill.load(table, source, mode="append")
        written += [pull(source), pull(source)]
    assert written == [2, 0, 1, 0, 3, 0]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE s ADD more TEXT DEFAULT 'x'",
        "ALTER TABLE s DROP n",
        "ALTER TABLE s RENAME n TO m",
        "UPDATE s SET n = 2.5 WHERE id = 1",
    ],
)
def test_a_change_to_the_columns_doubles_no_row(key, change):
    run(
        f"CREATE TABLE s(id INTEGER {key}, seen INTEGER, n NUMERIC)",
        "INSERT INTO s VALUES (1, 1, 7), (2, 2, 7), (3, 2, 8)",
    )
    pull()
    run(change, "INSERT INTO s (id, seen) VALUES (4, 3)")
    receipt = rowmill.load("app.sqlite", "db.sqlite", table="t", mode="append", cursor="seen", evolve=True)
    assert (receipt.status, rowmill.read("db.sqlite")["id"].to_pylist()) == ("ok", [1, 2, 3, 4])


def test_a_row_that_may_be_new_or_changed_is_reported_and_not_loaded():
    run("CREATE TABLE s(seen INTEGER, n INTEGER)", "INSERT INTO s VALUES (1, 0)")
    pull()
    run("UPDATE s SET n = 1")
    receipt = rowmill.load("app.sqlite", "db.sqlite", table="t", mode="append", cursor="seen")
    assert (receipt.status, receipt.rows_written) == ("partial", 0)
    assert "may be new or changed" in receipt.missed[0]


def test_an_append_goes_on_after_the_merge_that_found_its_late_rows():
    run("CREATE TABLE s(id INTEGER PRIMARY KEY, seen INTEGER)", "INSERT INTO s VALUES (1, 5)")
    pull()
    run("INSERT INTO s VALUES (2, 4)")
    assert (pull(), pull(mode="merge")) == (0, 2)
    run("INSERT INTO s VALUES (3, 5)")
    receipt = rowmill.load("app.sqlite", "db.sqlite", table="t", mode="append", cursor="seen")
    assert (receipt.status, rowmill.read("db.sqlite")["id"].to_pylist()) == ("ok", [1, 2, 3])


def test_a_source_that_ends_before_its_position_is_refused_but_an_empty_one_is_not():
    run("CREATE TABLE s(seen INTEGER)", "INSERT INTO s VALUES (1), (2)")
    pull()
    run("DELETE FROM s")
    assert pull() == 0
    run("INSERT INTO s VALUES (1)")
    with pytest.raises(RowmillError, match="ends before"):
        pull()


@pytest.mark.parametrize(
    "value",
    [
        "d41c7a02-5be3-4f6a-9c10-2e8b7f35a6d4",
        "30/01/2025",
        "01-Feb-2025",
        "Jan 30, 2025",
        "2025-01-30 01:00 PM",
        "ab" * 16,
    ],
)
def test_a_column_with_no_order_is_refused_and_a_merge_reads_it_all(value):
    run("CREATE TABLE s(id INTEGER PRIMARY KEY, seen TEXT, n INTEGER)", f"INSERT INTO s VALUES (1, '{value}', 0)")
    with pytest.raises(RowmillError, match="do not rise with time"):
        pull()
    pull(mode="merge")
    run("UPDATE s SET n = 1")
    pull(mode="merge")
    assert rowmill.read("db.sqlite")["n"].to_pylist() == [1]


def test_each_source_has_its_own_position(monkeypatch):
    run("CREATE TABLE s(seen INTEGER)", "INSERT INTO s VALUES (1), (2)")
    queries = [f"SELECT * FROM s WHERE seen = {n}" for n in (2, 1, 1)]
    assert [pull(query=query) for query in queries] == [1, 1, 0]
    with pytest.raises(RowmillError, match="would double them"):
        pull()
    assert [pull(again=True), pull("./app.sqlite")] == [2, 0]


def test_a_source_is_known_again_under_another_name_or_query():
    run("CREATE TABLE s(seen TEXT, v TEXT)", "INSERT INTO s VALUES ('8', 'a'), ('9', 'b')")
    pull()
    run("INSERT INTO s VALUES ('10', 'c')")
    query = "SELECT CAST(seen AS INTEGER) AS seen, v FROM s"
    assert pull(query=query) == 1
    with pytest.raises(RowmillError, match="would double them"):
        pull(query=query.lower())
    Path("app.sqlite").rename("moved.sqlite")
    assert [pull("moved.sqlite", query=query) for _ in range(2)] == [0, 0]


def test_an_edited_job_goes_on_from_its_position_and_says_so():
    run("CREATE TABLE s(seen INTEGER, n INTEGER)", "INSERT INTO s VALUES (1, 0), (2, 0)")
    pull()
    run("INSERT INTO s VALUES (3, 0)")
    edited = rowmill.Pipeline("app.sqlite").filter("n = 0")
    receipt = rowmill.load(edited, "db.sqlite", table="t", mode="append", cursor="seen")
    assert receipt.rows_written == 1
    assert any("up to '2'" in notice for notice in receipt.notices)


def test_what_could_lose_or_double_rows_is_refused(write):
    run("CREATE TABLE s(seen INTEGER, text TEXT)", "INSERT INTO s VALUES (9, '9'), (10, '10')")
    with pytest.raises(RowmillError, match="order of the texts '9' and '10'"):
        pull(cursor="text")
    with pytest.raises(RowmillError, match="no store"):
        pull(write("a.csv", "seen", "1"))
    pull(cursor=None)
    with pytest.raises(RowmillError, match="without this cursor"):
        pull()

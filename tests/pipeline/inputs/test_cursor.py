import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal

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


def test_a_merge_takes_rows_that_changed_and_a_new_column_doubles_nothing():
    run("CREATE TABLE s(id INTEGER, seen INTEGER, n INTEGER)", "INSERT INTO s VALUES (1, 1, 0), (2, 2, 0), (3, 2, 0)")
    pull(mode="merge", key="id")
    run("UPDATE s SET n = 5 WHERE id = 2", "ALTER TABLE s ADD COLUMN more TEXT DEFAULT 'x'")
    assert pull(mode="merge", evolve=True) == 1
    assert rowmill.read("db.sqlite").sort_by("id")["n"].to_pylist() == [0, 5, 0]


def test_each_source_has_its_own_position(monkeypatch):
    run("CREATE TABLE s(seen INTEGER)", "INSERT INTO s VALUES (1), (2)")
    queries = [f"SELECT * FROM s WHERE seen = {n}" for n in (2, 1, 1)]
    assert [pull(query=query) for query in queries] == [1, 1, 0]
    assert [pull(), pull("./app.sqlite")] == [2, 0]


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

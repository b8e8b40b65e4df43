import json
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from checking import run_check
from hypothesis import given
from hypothesis import strategies as st

from rowmill import CheckError, Entity, OptionError, Pipeline, RowCount, RowmillError, Unique, WriteError
from rowmill.pipeline.checks.catalog import check_from
from rowmill.pipeline.checks.check import RowsAtFault, Surroundings

# Texts this long that differ only in the middle have one hash.
COLLIDING = ["x" * 200 + middle + "x" * 200 for middle in "abc"]
ROWS = st.lists(
    st.tuples(st.integers(0, 30), st.none() | st.integers(-2, 2), st.sampled_from([None, "", "a", "é", *COLLIDING])),
    max_size=60,
)


def table_of(rows):
    schema = pa.schema({"id": pa.int64(), "number": pa.int32(), "text": pa.string()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def repeats(check, table, **how):
    try:
        run_check(check, table, **how)
    except RowsAtFault as fault:
        return fault.places.tolist()
    return []


@given(new=ROWS, stored=ROWS, merging=st.booleans(), rows=st.integers(3, 40), memory=st.sampled_from([0, 9000, 2**20]))
def test_every_later_repeat_is_found(new, stored, merging, rows, memory):
    replaced = {row[0] for row in new} if merging else set()
    seen, expected = {row[1:] for row in stored if row[0] not in replaced}, []
    for place, row in enumerate(new):
        if row[1:] in seen and None not in row:
            expected.append(place)
        seen.add(row[1:])
    how = {"rows": rows, "memory": memory, "stored": table_of(stored), "merge_key": ["id"] * merging}
    assert repeats(Unique(["text", "number"]), table_of(new), **how) == expected


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([0.0, float("nan"), -0.0, -float("nan"), 1.0]), [2, 3]),
        (pa.array([2**53, 2**53 + 1, None, None]), []),
        (pa.array([2**64 - 1, 2**63 - 1, 2**64 - 1], pa.uint64()), [2]),
        (pa.array([True, False, True]), [2]),
        (pa.array([Decimal("1.0"), Decimal("1.00"), Decimal("1.01")]), [1]),
        (pa.array([b"\xff", b"\xff\x00", b"\xff"]), [2]),
        (pa.array([["a", "b"], ["a,b"], ["a", "b"]]), [2]),
        (pa.array(["a", "A", "a ", "a\0"]), []),
        (pa.nulls(3), []),
    ],
)
def test_values_of_any_type_are_compared_exactly(column, expected):
    assert repeats(Unique("a"), pa.table({"a": column}), rows=2) == expected


@pytest.mark.parametrize("as_text", [False, True])
def test_more_runs_than_one_merge_takes(as_text):
    values = np.random.default_rng(1).integers(0, 400_000, 40_000)
    expected = np.setdiff1d(np.arange(len(values)), np.unique(values, return_index=True)[1]).tolist()
    table = pa.table({"a": pa.array(values).cast(pa.string()) if as_text else values})
    assert repeats(Unique("a"), table, rows=500, memory=20_000) == expected


def test_memory_stays_flat():
    rng = np.random.default_rng(2)
    tracemalloc.start()
    with closing(Unique("a").start(Entity.of(pa.schema({"a": pa.int64()})), Surroundings(2**20))) as running:
        for start in range(0, 500_000, 10_000):
            places = np.arange(start, start + 10_000)
            running.add(running.summarize(pa.table({"a": rng.permutation(places)}), places))
        running.finish()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < peak < 2 * 2**20  # The keys and their places are 8 MB.


def test_no_room_for_temporary_files_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(WriteError, match="TMPDIR"):
        run_check(Unique("a"), pa.table({"a": [1, 2]}), memory=0)


def test_stored_rows_are_not_read_for_the_merge_key():
    def scan(columns):
        raise AssertionError(columns)

    table = table_of([(1, 1, "a")])
    Unique(["text", "id"]).start(Entity.of(table.schema), Surroundings(2**20, scan, ("id", "text"))).finish()


def test_a_repeat_names_its_line_or_is_set_aside(write):
    pipeline = Pipeline(write("a.csv", "site,day", "x,1", "y,1", "x,1", "x,", "x,")).check(Unique(["site", "day"]))
    with pytest.raises(RowmillError, match=r"a\.csv, line 4.*repeats an earlier row"):
        pipeline.to_table()
    assert pipeline.to_table(rejects="bad.jsonl")["day"].to_pylist() == [1, 1, None, None]
    assert json.loads(Path("bad.jsonl").read_text())["line"] == 4


def test_appends_and_merges_count_the_stored_rows(write):
    def load(name, *lines, **options):
        Pipeline(write(name, "id,mail", *lines)).check(Unique("mail")).write("o.sqlite", table="t", **options).run()

    load("a.csv", "1,ann", "2,bob")
    for options in ({"mode": "append"}, {"mode": "merge", "key": "id"}):
        with pytest.raises(RowmillError, match=r"b\.csv, line 3.*repeats a stored row"):
            load("b.csv", "3,cy", "4,ann", **options)
    load("c.csv", "1,bob", "2,ann", mode="merge", key="id")
    with closing(sqlite3.connect("o.sqlite")) as database:
        assert sorted(database.execute("select * from t")) == [(1, "bob"), (2, "ann")]


@pytest.mark.parametrize(
    ("bounds", "message"),
    [({"min": 3}, "at least 3"), ({"max": 1}, "at most 1"), ({"exactly": 3}, "has 2 rows, but must have exactly 3")],
)
def test_row_count_counts_what_is_written(write, bounds, message):
    pipeline = Pipeline(write("a.csv", "a", "1", "2", "3")).filter("a > 1").write("o.parquet")
    with pytest.raises(CheckError, match=message):
        pipeline.check(RowCount(**bounds)).run()
    assert not Path("o.parquet").exists()
    assert pipeline.check(RowCount(min=2, max=2), RowCount(exactly=2)).run().rows_written == 2


def test_checks_are_built_from_text():
    assert check_from("unique", "id") == Unique(["id"])
    assert check_from("row_count", {"min": "1"}) == RowCount(min=1)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("uniq", "a", "Did you mean 'unique'"),
        ("unique", [], "at least one"),
        ("row_count", {}, "either `exactly`"),
        ("row_count", {"min": "2", "max": "1"}, "above max"),
        ("time_series", {"time": "t", "strat": "2020"}, "Did you mean 'start'"),
        ("time_series", {"time": "t", "resolution": "5m"}, "15min"),
        ("time_series", {"time": "t", "resolution": "0h"}, "whole number"),
        ("time_series", {"time": "t", "timezone": "Mars"}, "unknown time zone"),
        ("time_series", {"time": "t", "ids": "t"}, "twice"),
    ],
)
def test_mistakes_in_a_check_are_explained(key, value, message):
    with pytest.raises(OptionError, match=message):
        check_from(key, value)

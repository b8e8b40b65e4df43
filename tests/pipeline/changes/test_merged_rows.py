"""What a merge makes of rows that are unchanged, that mark a delete, or that lack members."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rowmill
from rowmill import RowmillError
from rowmill.pipeline.changes.unchanged import equal_values


def merge(source, **options):
    return rowmill.load(source, "o.sqlite", table="t", mode="merge", key="id", **options)


def sql(script):
    with closing(sqlite3.connect("o.sqlite")) as database, database:
        return [database.execute(statement).fetchall() for statement in script.split("\n")][-1]


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (pa.float64(), st.sampled_from([0.0, -0.0, float("nan"), 1.5])),
        (pa.string(), st.sampled_from(["", "a", "a "])),
        (pa.list_(pa.int64()), st.lists(st.none() | st.integers(0, 1), max_size=2)),
    ],
)
@given(data=st.data())
def test_values_are_equal_just_where_python_spells_them_alike(dtype, values, data):
    pairs = data.draw(st.lists(st.tuples(st.none() | values, st.none() | values)))
    first, second = (pa.array([pair[side] for pair in pairs], dtype) for side in (0, 1))
    assert equal_values(first, second).tolist() == [repr(one) == repr(other) for one, other in pairs]


def test_an_equal_row_fires_no_trigger_and_a_stray_value_is_overwritten(write):
    merge(write("1.csv", "id,n", "1,1", "2,2", "3,3"))
    sql("UPDATE t SET n = 'oops' WHERE id = 3\nCREATE TABLE log (id)")
    sql("CREATE TRIGGER g AFTER UPDATE ON t BEGIN INSERT INTO log VALUES (new.id); END")
    receipt = merge(write("2.csv", "id,n", "1,1", "2,5", "3,3"))
    assert (receipt.rows_unchanged, sql("SELECT id FROM log ORDER BY id")) == (1, [(2,), (3,)])


def test_an_equal_row_outlasts_the_undo_of_its_first_file(write):
    merge(write("1.csv", "id,n", "1,1", "2,2"), track=True)
    merge(write("2.csv", "id,n", "1,1"))
    with pytest.raises(RowmillError, match="earlier load gave too"):
        rowmill.undo("o.sqlite")
    rowmill.undo("o.sqlite", load=1)
    assert sql("SELECT * FROM t") == [(1, 1, 2)]


def test_a_marker_needs_only_its_key_and_its_column_need_not_be_stored(write):
    sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT NOT NULL, w TEXT)")
    sql("INSERT INTO t VALUES (1, 'a', 'x'), (2, 'b', 'y')")
    write("in/1.csv", "id,v,op", "1,,D", "2,,D", "3,c,I"), write("in/2.csv", "id,v,op", "2,B,I")
    merge("in", delete_when="op == 'D'")
    assert sql("SELECT * FROM t") == [(2, "B", None), (3, "c", None)]
    with pytest.raises(RowmillError, match="line 3"):
        merge(write("3.csv", "id,v,op", "3,,D", "4,,I"), delete_when="op == 'D'")
    with pytest.raises(RowmillError, match="'kind'"):
        merge("3.csv", delete_when="kind == 'D'")


@pytest.mark.parametrize("steps", [lambda pipeline: pipeline, lambda pipeline: pipeline.rename("snake_case")])
@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ('"o": null', (None, None)),
        ('"o": {}', (None, None)),
        ('"o": {"x": 2}', (2, None)),
        ('"o": {"in": {"y": 2}}', (None, 2)),
        ('"n": 2', (1, 1)),
        ('"o.x": 2', (2, 1)),
    ],
)
def test_an_object_comes_whole(write, steps, member, expected):
    for number, members in enumerate(['"n": 1, "o": null', '"o": {"x": 1, "in": {"y": 1}}', member]):
        merge(steps(rowmill.Pipeline(write(f"{number}.jsonl", f'{{"id": 1, {members}}}'))), evolve=True)
    (row,) = rowmill.read("o.sqlite").to_pylist()
    assert list(row.values())[2:] == [None, *expected]


def test_history_refuses_what_it_cannot_keep(write):
    sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    with pytest.raises(RowmillError, match="holds 'id' unique"):
        merge(write("1.csv", "id,v", "1,a"), keep_history=True)
    sql("DROP TABLE t")
    merge("1.csv", keep_history=True)
    with pytest.raises(RowmillError, match="new_only"):
        merge("1.csv", nulls=["a"])
    with pytest.raises(RowmillError, match="replace would erase"):
        rowmill.load("1.csv", "o.sqlite", table="t", mode="replace")
    with pytest.raises(RowmillError, match="child tables"):
        merge(write("2.jsonl", '{"id": 1, "items": [{"q": 1}]}'), children=True)
    entity = rowmill.Entity([rowmill.Field("parent", "INT", references="t.id")])
    with pytest.raises(RowmillError, match="a row for each version"):
        rowmill.load([{"parent": 1}], "o.sqlite", table="u", entity=entity)


def test_an_orphan_after_a_marker_is_named_by_its_own_line(write):
    rowmill.load([{"id": 1}], "o.sqlite", table="shops", key="id")
    fields = [rowmill.Field("id", "INT"), rowmill.Field("shop", "INT", references="shops.id"), rowmill.Field("op")]
    source = write("1.csv", "id,shop,op", "1,7,D", "2,1,I", "3,7,I")
    merge(source, entity=rowmill.Entity(fields), delete_when="op == 'D'", rejects="r.jsonl")
    assert sql("SELECT id FROM t") == [(2,)]


def test_mended_rows_that_are_out_of_date_do_not_repeat_each_other(write):
    merge(write("1.csv", "id,n", "1,1", "x,2", "y,3"), types={"id": "INT"}, rejects="r.jsonl", track=True)
    merge(write("2.csv", "id,n", "2,9"))
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace("x,2", "2,2").replace("y,3", "2,3"))
    rowmill.replay("r.jsonl", "o.sqlite", mode="merge")
    assert sql("SELECT n FROM t ORDER BY id") == [(1,), (9,)]
    assert not Path("r.jsonl").exists() or not Path("r.jsonl").read_text()


def test_an_idle_run_clears_a_child_reject_that_a_killed_one_left(write):
    options = {"children": True, "rejects": "r.jsonl"}
    merge(write("in/1.jsonl", '{"id": 1, "items": [{"q": 1}]}'), **options)
    write("in/2.jsonl", '{"id": 2, "items": [{"q": 1.5}]}')
    merge("in", **options)
    before = Path("r.jsonl").read_text()
    write("in/3.jsonl", '{"id": 2, "items": [{"q": 2}]}')
    merge("in", **options)
    Path("r.jsonl").write_text(before)
    merge("in", **options)
    assert before and (not Path("r.jsonl").exists() or not Path("r.jsonl").read_text())

"""Which row wins a merge. That is settled above the stores, so one store is enough here."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rowmill
from rowmill import Pipeline, RowmillError, Unique

COLUMNS = ["id", "seen", "x", "y"]


def merge(source, to="db.sqlite", **options):
    return rowmill.load(source, to, table="t", **{"mode": "merge", "key": "id"} | options)


def rows(store="db.sqlite"):
    return sorted((tuple(row.values()) for row in rowmill.read(store).to_pylist()), key=repr)


@st.composite
def files(draw, repeats):
    names = ["id", "seen", *draw(st.sampled_from([["x", "y"], ["x"], ["y"], []]))]
    ids = draw(st.lists(st.integers(0, 5), min_size=1, max_size=6, unique=not repeats))
    return [{name: id if name == "id" else draw(st.none() | st.integers(0, 3)) for name in names} for id in ids]


@pytest.mark.parametrize("rule", [{}, {"keep_stored": True}, {"latest_by": "seen"}], ids=str)
@settings(max_examples=20)
@given(data=st.data())
def test_files_merged_together_or_one_by_one_match_a_dict(write, rule, data):
    def rank(row):
        return -1 if row["seen"] is None else row["seen"]

    shutil.rmtree("job", ignore_errors=True)
    first, model, names = {"id": 0, "seen": 1, "x": 7, "y": 7}, {}, []
    for number, file in enumerate([[first], *data.draw(st.lists(files("latest_by" in rule), min_size=2, max_size=4))]):
        lines = [",".join("" if value is None else str(value) for value in row.values()) for row in file]
        names.append(write(f"job/{number}.csv", ",".join(file[0]), *lines))
        for row in file:
            old = model.get(row["id"])
            if not old or not (rule.get("keep_stored") or ("latest_by" in rule and rank(row) < rank(old))):
                model[row["id"]] = (old or dict.fromkeys(COLUMNS)) | row
    split = data.draw(st.integers(1, 2))
    for store, runs in {"job/a.sqlite": [names[:split], names], "job/b.sqlite": [[name] for name in names]}.items():
        receipts = [merge(run, store, **rule) for run in runs]
        assert rows(store) == sorted((tuple(row.values()) for row in model.values()), key=repr)
        assert sum(receipt.rows_inserted for receipt in receipts) == len(model)
    together, apart = (
        [(e.inserted, e.updated + e.unchanged) for e in rowmill.history(f"job/{name}.sqlite")] for name in "ab"
    )
    assert together == apart


def test_keys_that_do_not_fit_in_memory(write):
    size = 40_000
    merge(write("old.csv", "id,x,y", *(f"k{n},0,0" for n in range(size))))
    write("in/1.csv", "id,x", *(f"k{n},1" for n in range(0, 2 * size, 2)))
    write("in/2.csv", "id,y", *(f"k{n},2" for n in range(0, 2 * size, 3)))
    receipt = merge("in", delete_missing=True, memory="64MB", partition_bytes=50_000)
    kept = [n for n in range(2 * size) if not (n % 2 and n % 3)]
    old = {n: 0 if n < size else None for n in kept}
    assert rows() == sorted(((f"k{n}", old[n] if n % 2 else 1, old[n] if n % 3 else 2) for n in kept), key=repr)
    assert receipt.rows_deleted == size - receipt.rows_updated == size - sum(n < size for n in kept)


def test_a_repeat_inside_one_file_is_named_or_rejected(write):
    write("in/1.csv", "id,n", "1,1"), write("in/2.csv", "id,n", "1,2", "2,2", "1,3")
    with pytest.raises(RowmillError, match=r"2\.csv, line 4.*repeats.*latest_by"):
        merge("in")
    assert merge("in", rejects="r.jsonl").rows_rejected == 1
    assert rows() == [(1, 2), (2, 2)]


def test_a_member_that_one_part_of_a_json_file_lacks_is_null_not_kept(write):
    merge(pa.table({"id": [0, 999], "n": [1, 1]}))
    merge(write("a.jsonl", '{"id": 0, "n": 2}', *(json.dumps({"id": n}) for n in range(1, 1000))), partition_bytes=500)
    assert {row for row in rows() if row[0] in (0, 999)} == {(0, 2), (999, None)}


def test_a_required_column_may_be_lacking_only_where_it_is_stored(write):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        connection.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT NOT NULL, n INT NOT NULL DEFAULT 9)")
    write("in/1.csv", "id,name", "1,a", "2,b"), write("in/2.csv", "id,n", "2,5", "3,6")
    with pytest.raises(RowmillError, match=r"2\.csv, line 3.*required column 'name'"):
        merge("in")
    merge("in", rejects="r.jsonl")
    assert rows() == [(1, "a", 9), (2, "b", 5)]


def test_a_step_erases_nothing_for_want_of_a_column_but_may_fill_it(write):
    for lines in (["id,price,state,n", "1,2,old,0"], ["id,n", "1,5", "2,6"]):
        source = Pipeline(write("a.csv", *lines))
        merge(source.derive({"price": "price * 2", "dear": "price > 3"}).fill_null({"state": "new"}))
    assert rows() == [(1, 4, "new", 5, True), (2, None, "new", 6, None)]


def test_checks_see_only_the_rows_that_win(write):
    write("in/1.csv", "id,mail", "1,a"), write("in/2.csv", "id,mail", "1,b", "2,a")
    merge(Pipeline("in").check(Unique("mail")))
    write("in/3.csv", "id,mail", "3,b")
    with pytest.raises(RowmillError, match=r"3\.csv, line 2.*stored"):
        merge(Pipeline("in").check(Unique("mail")))


def test_a_dry_run_counts(write, cli):
    merge(write("a.csv", "id,n", "1,1", "2,2", "3,3"))
    words = "load", write("b.csv", "id,n", "3,0", "4,0"), "db.sqlite", "--table", "t", "--mode", "merge"
    assert "1 inserted, 1 updated, 2 deleted" in cli(*words, "--delete-missing", "--dry-run").err
    assert len(rows()) == 3


def test_a_snapshot_is_read_whole_if_anything_has_changed(write):
    write("in/1.csv", "id", "1"), write("in/2.csv", "id", "2")
    assert [merge("in", delete_missing=True).rows_read for _ in range(2)] == [2, 0]
    merge(write("other.csv", "id", "3"))
    assert merge("in", delete_missing=True).rows_deleted == 1
    Path("in/2.csv").unlink()
    merge("in", delete_missing=True)
    assert rows() == [(1,)]


def test_a_rejected_row_is_not_missing(write):
    merge(write("a.csv", "id,n", "1,1", "2,2", "3,3"))
    source = Pipeline(write("b.csv", "code,n", "1,10", "2,two")).rename({"code": "id"}).filter("n > 0")
    merge(source, delete_missing=True, rejects="r.jsonl")
    assert rows() == [(1, 10), (2, 2)]


def test_mended_rows_are_no_snapshot(write):
    output = "output: {path: db.sqlite, table: t, mode: merge, key: id, delete_missing: true}"
    write("job.yaml", "input: {path: a.csv, types: {n: INT}}", "rejects: r.jsonl", output)
    write("a.csv", "id,n", "1,1", "2,two")
    rowmill.run("job.yaml")
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace("two", "2"))
    rowmill.replay("r.jsonl", "job.yaml")
    assert rows() == [(1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("files", "options", "reason"),
    [
        ([["id,n"]], {}, "no rows"),
        ([["id,n", "1,1"], []], {}, "is empty"),
        ([["id,n", "1,1", "two,2"]], {"rejects": "r.jsonl"}, "key of a rejected row"),
        ([["id,n", *(f"{n},1" for n in range(3, 20)), "2,2,2", "1,1"]], {"rejects": "r.jsonl"}, "key of a rej"),
        ([["id,n", "1,1", "2,2"]], {"limit": 1}, "limit"),
    ],
)
def test_nothing_is_deleted_for_an_empty_or_partial_input(write, files, options, reason):
    merge(write("a.csv", "id,n", "1,1", "2,2"))
    with pytest.raises(RowmillError, match=reason):
        merge([write(f"{n}.csv", *lines) for n, lines in enumerate(files)], delete_missing=True, **options)
    assert rows() == [(1, 1), (2, 2)]


@pytest.mark.parametrize(
    "options",
    [
        {"latest_by": "n", "keep_stored": True},
        {"delete_missing": True, "cursor": "n"},
        {"replace_by": "n"},
        {"mode": "append", "delete_missing": True},
        {"mode": "replace", "keep_stored": True},
        {"mode": "append", "limit": 1, "replace_changed": True},
        {"mode": "append", "replace_changed": True, "reused_names": True},
    ],
    ids=str,
)
def test_options_that_contradict_each_other_are_refused(write, options):
    with pytest.raises(rowmill.OptionError, match=list(options)[-1]):
        merge(write("a.csv", "id", "1"), **options)
    assert not Path("db.sqlite").exists()

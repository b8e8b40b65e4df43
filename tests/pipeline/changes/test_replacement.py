"""Slices, corrections and undo. They are settled above the stores, so one store is enough here."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import rowmill
from rowmill import RowmillError


def load(source="in", **options):
    return rowmill.load(source, "db.sqlite", table="t", mode="append", **options)


def ids():
    return sorted(rowmill.read("db.sqlite")["id"].to_pylist())


@pytest.mark.parametrize("at_first", [{"replace_by": "day"}, {}], ids=["slices-known", "slices-unknown"])
def test_a_skipped_file_keeps_its_share_of_a_slice(write, at_first):
    write("in/a.csv", "id,day", "1,1", "2,2"), write("in/b.csv", "id,day", "3,3")
    load(**at_first)
    write("in/a (1).csv", "id,day", "1,1", "2,2"), write("in/c.csv", "id,day", "4,2")
    receipt = load(replace_by="day")
    assert (ids(), receipt.rows_written, receipt.rows_deleted) == ([1, 2, 3, 4], 2, 1)
    write("in/d.csv", "id,day", "5,2")
    assert "in/b.csv" in load(replace_by="day").skipped
    assert ids() == [1, 2, 3, 4, 5]


def test_a_file_that_is_read_again_leaves_its_other_slices_alone(write):
    load(write("in/a.csv", "id,day", "1,1", "2,2"), replace_by="day")
    load(write("fix.csv", "id,day", "10,1"), replace_by="day")
    write("in/b.csv", "id,day", "3,2")
    load(replace_by="day")
    assert ids() == [2, 3, 10]


def test_a_copy_of_a_slice_as_it_was_does_not_come_back(write):
    load(write("in/a.csv", "id,day", "1,1"), replace_by="day")
    write("in/a (1).csv", "id,day", "1,1"), write("in/a.csv", "id,day", "2,1")
    load(replace_by="day")
    write("in/b.csv", "id,day", "3,1")
    load(replace_by="day")
    assert ids() == [2, 3]


def test_a_slice_may_come_again_under_its_name_and_its_keys(write):
    for lines in (["1,1"], ["1,1", "2,1"], ["2,1"]):
        load(write("in/a.csv", "id,day", *lines), replace_by="day", key="id")
    assert ids() == [2]
    with pytest.raises(RowmillError, match="repeats a stored row"):
        load(write("in/b.csv", "id,day", "2,2"), replace_by="day")


def test_a_correction_and_a_slice_count_a_row_once(write):
    load(write("in/a.csv", "id,day", "1,1", "2,2"), track=True)
    load(write("b.csv", "id,day", "3,1"))
    write("in/a.csv", "id,day", "4,1")
    assert (load(replace_by="day", replace_changed=True).rows_deleted, ids()) == (3, [4])


@pytest.mark.parametrize("lines", [[], ["id"]])
def test_a_file_that_has_been_emptied_corrects_nothing(write, lines):
    write("in/a.csv", "id", "1"), write("in/b.csv", "id", "2")
    load(replace_changed=True)
    write("in/a.csv", *lines)
    with pytest.raises(RowmillError, match="no rows"):
        load(replace_changed=True)
    assert ids() == [1, 2]


def test_a_correction_takes_replayed_rows_and_old_rejects_with_it(write):
    options = {"types": {"id": "INT"}, "rejects": "r.jsonl", "replace_changed": True}
    load(write("in/a.csv", "id,n", "1,1", "two,2", "three,3"), **options)
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace("two", "2"))
    rowmill.replay("r.jsonl", "db.sqlite", table="t")
    load(write("in/a.csv", "id,n", "1,1", "2,2", "3,3"), **options)
    assert ids() == [1, 2, 3]
    assert not Path("r.jsonl").exists() or not Path("r.jsonl").read_text()


def test_undo_by_number_by_file_and_from_the_command_line(write, cli):
    load(write("in/a.csv", "id", "1"), track=True)
    write("in/a.csv", "id", "1", "2"), write("in/b.csv", "id", "3"), write("in/more/b.csv", "id", "4")
    load()
    assert "entry 2 goes on from it" in cli("undo", "db.sqlite", "--load", 1).err
    assert "more of its path" in cli("undo", "db.sqlite", "--file", "b.csv").err
    assert "Deleted 2 rows" in cli("undo", "db.sqlite", "--file", "a.csv").err
    assert (cli("undo", "db.sqlite", "--load", 4).code, ids()) == (0, [3])
    load()
    assert (ids(), [entry.number for entry in rowmill.history("db.sqlite")]) == ([1, 2, 3, 4], [3, 5, 6])


def test_each_file_of_an_append_gets_the_defaults_that_it_would_alone(write):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        connection.execute("CREATE TABLE t(id INTEGER, state TEXT NOT NULL DEFAULT 'new', n INTEGER)")
    write("in/a.csv", "id,state", "1,old"), write("in/b.csv", "id,n", "2,5")
    load()
    assert rowmill.read("db.sqlite").to_pydict() == {"id": [1, 2], "state": ["old", "new"], "n": [None, 5]}


def test_a_table_that_is_kept_through_a_replace_stays_tracked(write):
    load(write("a.csv", "id", "1"), track=True)
    with closing(sqlite3.connect("db.sqlite")) as connection:
        connection.execute("CREATE INDEX mine ON t(id)")
    rowmill.load(write("b.csv", "id", "2"), "db.sqlite", table="t", mode="replace")
    load(write("c.csv", "id", "3"))
    assert (rowmill.undo("db.sqlite").rows_deleted, ids()) == (1, [2])


def test_undo_creates_nothing(cli):
    assert cli("undo", "db.sqlite", "--table", "t").code == 1
    assert not list(Path().iterdir())


def test_the_numbers_of_another_table_are_never_taken_for_its_own(write):
    rowmill.load(write("a.csv", "id", "1"), "other.sqlite", track=True)
    with pytest.raises(RowmillError, match="_load_id"):
        load("other.sqlite", track=True)
    load("other.sqlite")
    with pytest.raises(RowmillError, match="not from its own ledger"):
        load("a.csv", track=True)

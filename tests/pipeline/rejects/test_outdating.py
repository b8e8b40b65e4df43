"""A reject leaves the file when its row would have left the table. The simulation mixes this with all else."""

import json
import shutil
from pathlib import Path

import pytest

import rowmill
from rowmill import RowmillError


def load(source, **options):
    options = {"mode": "append", "rejects": "r.jsonl", "types": {"id": "INT", "n": "INT"}} | options
    return rowmill.load(source, "db.sqlite", table="t", **options)


def merge(source, **options):
    return load(source, mode="merge", key="id", **options)


def texts(path="r.jsonl"):
    return [json.loads(line)["text"] for line in Path(path).read_text().splitlines()]


def replay(old, new, path="r.jsonl", **options):
    Path(path).write_text(Path(path).read_text().replace(old, new))
    return rowmill.replay(path, "db.sqlite", **{"table": "t"} | options)


def rows(table="t"):
    return sorted(tuple(row.values())[:2] for row in rowmill.read("db.sqlite", table=table).to_pylist())


@pytest.mark.parametrize("later_rejects", ["r.jsonl", "tuesday.jsonl", None])
def test_a_merged_row_takes_the_place_of_an_older_reject_in_any_copy_of_the_file(write, later_rejects):
    merge(write("a.csv", "id,n", "1,1", "2,oops"))
    shutil.copy("r.jsonl", "copy.jsonl")
    merge(write("b.csv", "id,n", "2,20"), rejects=later_rejects)
    assert "out of date" in replay("oops", "2", "copy.jsonl", mode="merge").notices[0]
    assert (rows(), texts(), texts("copy.jsonl")) == ([(1, 1), (2, 20)], [], [])


def test_a_row_whose_key_was_unreadable_gives_way_once_it_is_mended(write):
    merge(write("a.csv", "id,n", "1,1", "two,2"), track=True)
    merge(write("b.csv", "id,n", "2,20"))
    replay("two", "2", mode="merge")
    assert (rows(), texts()) == ([(1, 1), (2, 20)], [])


def test_without_tracking_such_a_row_stays_until_it_is_insisted_on(write):
    merge(write("a.csv", "id,n", "1,1", "two,2"))
    merge(write("b.csv", "id,n", "2,20"))
    replay("two", "2", mode="merge")
    assert (rows(), "again=True" in Path("r.jsonl").read_text()) == ([(1, 1), (2, 20)], True)
    rowmill.replay("r.jsonl", "db.sqlite", mode="merge", again=True)
    assert (rows(), texts()) == ([(1, 1), (2, 2)], [])


def test_a_replay_keeps_to_the_latest_by_of_its_load(write):
    merge(write("a.csv", "id,n,at", "1,1,9", "1,oops,5"), latest_by="at")
    replay("oops", "2", mode="merge")
    assert (rows(), texts()) == ([(1, 1)], [])


@pytest.mark.parametrize("fault", ["2,oops,mon", "2,oops,mon,9"])
def test_a_reject_goes_with_its_slice(write, fault):
    load(write("a.csv", "id,n,day", "1,1,mon", "3,3,tue", fault), replace_by="day")
    load(write("b.csv", "id,n,day", "4,4,mon"), replace_by="day")
    assert texts() == [fault] * fault.endswith("9")
    replay(fault, "2,2,mon")
    assert (rows(), texts()) == ([(3, 3), (4, 4)], [])


def test_a_replay_is_undone_only_with_its_file(write):
    load(write("a.csv", "id,n", "1,1", "2,oops", "3,never"), track=True)
    replay("oops", "2")
    with pytest.raises(RowmillError, match=r"in neither place.*file="):
        rowmill.undo("db.sqlite")
    rowmill.undo("db.sqlite", file="a.csv")
    assert (rows(), texts()) == ([], [])


def test_an_item_of_mixed_kinds_is_rejected_as_it_was_written(write):
    options = {"types": {}, "key": "id", "children": True}
    load(write("a.jsonl", '{"id": 1, "parts": [{"n": 1, "code": "nut"}]}'), **options)
    load(write("b.jsonl", '{"id": 2, "parts": [{"n": 2.5, "code": "bolt"}, {"n": 3, "code": 7}]}'), **options)
    replay("2.5", "2", table=None, each=True)
    assert sorted(rowmill.read("db.sqlite", table="t_parts")["code"].to_pylist()) == ["7", "bolt", "nut"]


def test_quiet_still_reports_rejects(write, cli):
    done = cli("load", write("a.csv", "n", "1", "x"), "db.sqlite", "--type", "n=INT", "--rejects", "r.jsonl", "--quiet")
    assert (done.code, done.err) == (0, "1 row of 2 set aside in r.jsonl.\n")


def test_a_merge_of_some_columns_leaves_the_reject_that_has_the_others(write):
    merge(write("a.csv", "id,n,note", "1,1,x", "2,oops,kept"))
    rowmill.load(write("b.csv", "id,n", "2,20"), "db.sqlite", table="t", mode="merge", rejects="r.jsonl")
    assert texts() == ["2,oops,kept"]

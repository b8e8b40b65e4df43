import json
import random
from pathlib import Path

import pytest

import rowmill
from rowmill import CheckError, Entity, Field, OptionError, RowError, Schema
from rowmill.pipeline.settings import Settings

SCHEMA = Schema(
    {
        "frames": Entity([Field("frame", "INT"), Field("hive", "INT", references="hives.hive")], "frame"),
        "hives": Entity([Field("hive", "INT"), Field("yard", references="yards.yard")], "hive"),
        "yards": Entity([Field("yard"), Field("size", "INT")], "yard"),
    }
)


@pytest.fixture(params=[False, True], ids=["in-memory", "on-disk"])
def any_memory(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(Settings, "holding_memory", 256)


@pytest.fixture(autouse=True)
def apiary(write):
    write("in/yards.csv", "yard,size", "north,3", "south,4")
    write("in/hives.csv", "hive,yard", "1,north", "2,south", "3,")
    write("in/frames.csv", "frame,hive", "10,1", "11,2", "12,2")


def load(source="in", to="o.sqlite", **options):
    return rowmill.load(source, to, each=True, **{"entity": SCHEMA} | options)


def column(table, name):
    return sorted(rowmill.read("o.sqlite", table=table)[name].to_pylist())


def test_an_orphan_is_named_by_its_line(write, any_memory):
    write("in/frames.csv", "frame,hive", "10,1", "11,7")
    with pytest.raises(RowError, match=r"frames\.csv, line 3, column 'hive': '7' is not in hives\.hive"):
        load()
    assert not Path("o.sqlite").exists()


def test_a_rejected_parent_takes_its_descendants_along_and_replays_bring_them_back(write, any_memory):
    write("in/yards.csv", "yard,size", "north,3", "south,big")
    receipt = load(rejects="r.jsonl")
    assert [(name, each.rows_rejected) for name, each in receipt.tables.items()] == [
        ("yards", 1),
        ("hives", 1),
        ("frames", 2),
    ]
    assert column("frames", "frame") == [10]
    assert rowmill.replay("r.jsonl", "o.sqlite", table="frames").rows_written == 0
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace("south,big", "south,4"))
    assert rowmill.replay("r.jsonl", "o.sqlite", each=True).rows_written == 4
    assert not Path("r.jsonl").exists() or not Path("r.jsonl").read_text()
    assert column("frames", "frame") == [10, 11, 12]


@pytest.mark.parametrize("to", ["o.sqlite", "lake/"])
def test_later_loads_are_held_to_new_and_stored_parents(write, to):
    load(to=to)
    write("next/hives.csv", "hive,yard", "4,north")
    write("next/frames.csv", "frame,hive", "13,4", "14,1")
    assert load("next", to, entity=None, mode="append").rows_written == 3
    alone = ("lake/frames/", {}) if to == "lake/" else (to, {"table": "frames"})
    with pytest.raises(RowError, match="line 3, column 'hive': '5'"):
        rowmill.load(write("more.csv", "frame,hive", "15,4", "16,5"), alone[0], mode="append", **alone[1])


@pytest.mark.parametrize("options", [{"mode": "replace"}, {"mode": "merge", "delete_missing": True}])
def test_a_parent_with_stored_children_cannot_go(write, options):
    load()
    write("in/hives.csv", "hive,yard", "1,north")
    with pytest.raises(CheckError, match=r"2 stored rows of table 'frames' without a parent: 'hive' is '2'"):
        rowmill.load("in/hives.csv", "o.sqlite", **options)
    assert column("hives", "hive") == [1, 2, 3]
    write("in/frames.csv", "frame,hive", "10,1")
    load(**options)
    assert column("hives", "hive") == [1]


def test_children_that_stay_are_checked_while_others_are_merged(write):
    load()
    write("in/hives.csv", "hive,yard", "1,north")
    both = rowmill.Pipeline().table("hives", "in/hives.csv", delete_missing=True).write("o.sqlite", mode="merge")
    with pytest.raises(CheckError, match="1 stored row of table 'frames'"):
        both.table("frames", [{"frame": 11, "hive": 1}]).run()
    both.table("frames", [{"frame": 11, "hive": 1}, {"frame": 12, "hive": 1}]).run()
    assert column("frames", "hive") == [1, 1, 1]


def test_a_missing_parent_table_is_refused():
    with pytest.raises(OptionError, match="refers to table 'hives', which is neither"):
        rowmill.load("in/frames.csv", "o.sqlite", entity=SCHEMA["frames"])


def test_a_key_of_two_columns_is_compared_whole(write):
    write("two/cells.csv", "x,y", "1,a", "2,b")
    write("two/eggs.csv", "x,y", "1,a", "1,", "1,b")
    cells = Entity([Field("x", "INT"), Field("y")], ["x", "y"])
    eggs = Entity([Field("x", "LONG", references="cells.x"), Field("y", references="cells.y")])
    with pytest.raises(RowError, match="line 4, column 'x, y': '1, b'"):
        load("two", entity=Schema({"cells": cells, "eggs": eggs}))


def test_in_a_table_that_refers_to_itself_whole_lines_of_descent_go(write, any_memory):
    shuffle = random.Random(4)
    mothers = {queen: shuffle.choice([None, 999, *range(60)]) for queen in range(60)}
    write("queens.csv", "queen,mother", *(f"{q},{'' if m is None else m}" for q, m in mothers.items()))
    entity = Entity([Field("queen", "INT"), Field("mother", "INT", references="queens.queen")], "queen")
    rowmill.load("queens.csv", "o.sqlite", entity=entity, rejects="r.jsonl")
    kept = set(mothers)
    while lost := {queen for queen in kept if mothers[queen] not in {None, *kept}}:
        kept -= lost
    assert 0 < len(kept) < 58
    assert column("queens", "queen") == sorted(kept)
    assert {json.loads(line)["line"] - 2 for line in Path("r.jsonl").read_text().splitlines()} == set(mothers) - kept


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_parent_file_that_is_left_out_gives_no_keys(write, is_stored):
    if is_stored:
        load()
    write("next/hives.csv", "hive,yard", *(f"{hive}," for hive in range(4, 30)), "x,")
    write("next/frames.csv", "frame,hive", "13,4")
    write("next/yards.csv", "yard,size", "west,1")
    receipt = load("next", mode="append", skip_bad_files=True, partition_bytes=8, threads=1)
    assert {name: each.rows_written for name, each in receipt.tables.items()} == {"yards": 1, "hives": 0, "frames": 0}

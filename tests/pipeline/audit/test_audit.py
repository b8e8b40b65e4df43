import datetime as dt
import json
import random
from collections import Counter
from pathlib import Path

import pytest

import rowmill
from rowmill import Entity, Field, Rule

TRIPS = Entity(
    [
        Field("trip", "INT"),
        Field("gate", pattern="[A-C][0-9]", required=True),
        Field("left", "INT", min=0),
        Field("back", "INT"),
    ],
    key="trip",
    rules=["back >= `left`"],
)
HEADER = "trip,gate,left,back"


def found(result):
    return [(fault.line, fault.column, fault.value, fault.rule) for fault in result.faults]


def test_every_fault_of_every_row_with_its_value_as_written(write):
    write("a.csv", HEADER, "1,A1,1,2", "2,zz,-3.0,late", "1,,9,4", "4,B2,1,2,7,7", ",C3,1,2", "6,C3,1,2")
    result = rowmill.check("a.csv", entity=TRIPS)
    assert [(line, column, value or None, rule) for line, column, value, rule in found(result)] == [
        (3, "gate", "zz", "pattern"),
        (3, "left", "-3.0", "min"),
        (3, "back", "late", "type"),
        (4, "trip", "1", "key"),
        (4, "gate", None, "required"),
        (4, "back, left", "4, 9", "back >= `left`"),
        (5, None, "4,B2,1,2,7,7", "malformed"),
        (6, "trip", None, "key"),
    ]
    assert (bool(result), result.rows, result.faulty_rows, result.errors) == (False, 6, 4, 8)
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_cell_that_cannot_be_read_has_only_that_fault(write):
    entity = Entity([Field("n", "INT", required=True), Field("m", "INT")], rules=["n is not null"])
    assert found(rowmill.check(write("a.csv", "n,m", "1,1", "x,1"), entity=entity)) == [(3, "n", "x", "type")]


def test_columns_are_faults_once_and_the_rest_is_still_checked(write):
    result = rowmill.check(write("a.csv", "Trip,gates,left", "1,A1,-1", "2,A1,1"), entity=TRIPS)
    assert found(result) == [
        (None, "gates", None, "extra_column"),
        (None, "gate", None, "missing_column"),
        (None, "back", None, "missing_column"),
        (2, "left", "-1", "min"),
    ]
    assert result.faults[0].message.endswith("may be meant as 'gate'")


def test_a_key_is_compared_across_files(write):
    files = [write(name, HEADER, f"{n},A1,1,2", "7,A1,1,2") for n, name in enumerate(["a.csv", "b.csv"])]
    assert [fault[:2] for fault in rowmill.check(files, entity=TRIPS).faults] == [("b.csv", 3)]


def test_warnings_are_listed_and_pass(write, cli):
    Entity([Field("n", "INT", unique=True, severity="warn")], rules=[Rule("n < 5", "warn")]).save("e.yaml")
    done = cli("check", write("a.csv", "n", "1", "1", "9"), "--entity", "e.yaml", "--json")
    printed = json.loads(done.out)
    assert (done.code, printed["warnings"], printed["faulty_rows"]) == (0, 2, 0)
    assert [(f["line"], f["rule"], f["severity"]) for f in printed["faults"]] == [
        (3, "unique", "warn"),
        (4, "n < 5", "warn"),
    ]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("DOUBLE", ["1,5", "2,25", "3.5", "4,75"]), ("DATE", ["25/01/2030", "26/01/2030", "01/27/2030", "02/03/2030"])],
)
def test_the_rarer_of_two_conventions_is_the_fault(write, kind, cells):
    write("a.csv", "n;v", *(f"{n};{cell}" for n, cell in enumerate(cells)))
    assert found(rowmill.check("a.csv", entity=Entity([Field("n", "INT"), Field("v", kind)]))) == [
        (4, "v", cells[2], "type")
    ]


def test_a_column_that_cannot_be_settled_hides_no_other_fault(write):
    entity = Entity([Field("n", "INT"), Field("day", "DATE", min="2030-01-01")])
    result = rowmill.check(write("a.csv", "n,day", "1,01/02/2030", "x,03/04/2030"), entity=entity)
    assert found(result) == [(None, "day", None, "type"), (3, "n", "x", "type")]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.xlsx"])
def test_other_formats(write, name):
    rowmill.load(write("a.csv", HEADER, "1,A1,1,2", "1,zz,1,2.5"), name)
    assert [fault[1:] for fault in found(rowmill.check(name, entity=TRIPS))] == [
        ("trip", "1", "key"), ("gate", "zz", "pattern"), ("back", "2.5", "type"),
    ]  # fmt: skip


@pytest.mark.parametrize("partition_bytes", [700, 10**6])
def test_counts_are_exact_where_the_list_is_cut_and_a_load_rejects_the_same_rows(write, partition_bytes):
    chance, lines, wanted, seen = random.Random(3), [], [], set()
    for line in range(2, 600):
        trip, gate = chance.randrange(3000), chance.choice(["A1"] * 8 + ["", "no"])
        left, back = chance.randrange(-1, 9), chance.choice([9] * 8 + [3, "x"])
        lines.append(f"{trip},{gate},{left},{back}")
        broken = {"key": trip in seen, "required": not gate, "pattern": gate == "no", "min": left < 0}
        broken |= {"type": back == "x", "back >= `left`": back != "x" and back < left}
        wanted += [(line, rule) for rule, is_broken in broken.items() if is_broken]
        seen.add(trip)
    how = {"entity": TRIPS, "partition_bytes": partition_bytes, "threads": 2}
    result = rowmill.check(write("a.csv", HEADER, *lines), max_faults=7, **how)
    totals = Counter(rule for _, rule in wanted)
    assert {count.rule: count.faults for count in result.counts} == totals
    firsts = [pair for rule in totals for pair in [each for each in wanted if each[1] == rule][:7]]
    assert sorted((fault.line, fault.rule) for fault in result.faults) == sorted(firsts)
    assert (result.faulty_rows, result.unlisted) == (len(dict(wanted)), len(wanted) - len(firsts))
    how["entity"] = Entity(TRIPS.fields, rules=TRIPS.rules)
    rejected = rowmill.load("a.csv", "o.parquet", rejects="r.jsonl", **how).rows_rejected
    assert rejected == rowmill.check("a.csv", **how).faulty_rows


def test_a_night_with_no_file_may_pass():
    result = rowmill.check("*.csv", entity=TRIPS, allow_empty=True, report="r.html")
    assert (result.ok, result.rows) == (True, 0)


def test_what_check_cannot_do_is_refused(write):
    write("a.csv", HEADER, "1,A1,1,2")
    for source, options in [
        ("a.csv", {}),
        ("a.csv", {"entity": TRIPS, "rejects": "r.jsonl"}),
        ("a.csv", {"entity": TRIPS, "skip_bad_files": True}),
        (rowmill.Pipeline("a.csv").drop("back"), {"entity": TRIPS}),
    ]:
        with pytest.raises(rowmill.OptionError):
            rowmill.check(source, **options)


def test_several_tables_and_their_references(write):
    write("shop/staff.csv", "id,boss", "1,", "2,9", "3,2")
    write("shop/sales.csv", "id,seller,price", '1,1,"1,5"', "2,7,2.5", "2,2,3.5")
    staff = Entity([Field("id", "INT"), Field("boss", "INT", references="staff.id")], key="id")
    sales = Entity(
        [Field("id", "INT"), Field("seller", "INT", references="staff.id"), Field("price", "DOUBLE")], key="id"
    )
    schema = rowmill.Schema({"sales": sales, "staff": staff})
    result = rowmill.check("shop", each=True, entity=schema, report="r.html")
    assert [(fault.table, fault.line, fault.value, fault.rule) for fault in result.faults] == [
        ("sales", 2, "1,5", "type"),
        ("sales", 3, "7", "references"),
        ("sales", 4, "2", "key"),
        ("staff", 3, "9", "references"),
    ]
    assert "Must be found in staff.id." in Path("r.html").read_text() and "staff.id" in schema._repr_html_()
    assert any("not checked" in notice for notice in rowmill.check("shop/sales.csv", entity=sales).notices)


def test_a_stray_in_a_sheet_does_not_make_faults_of_the_true_values_beside_it():
    import openpyxl

    book, day = openpyxl.Workbook(), dt.datetime(2030, 1, 2)
    rows = [[n, day, day, True] for n in range(4)]
    for row in [["n", "day", "at", "ok"], *rows, [4, "13/01/2030", "soon", "ja"], [5, "never", day, "yes"], *rows]:
        book.active.append(row)
    book.save("a.xlsx")
    day_first, moment = Field("day", "DATE", format="%d/%m/%Y"), Field("at", "DATETIME", strict=True)
    entity = Entity([Field("n", "INT"), day_first, moment, Field("ok", "BOOLEAN", true_values="ja", strict=True)])
    assert [fault.value for fault in rowmill.check("a.xlsx", entity=entity).faults] == ["soon", "never", "yes"]
    assert set(rowmill.read("a.xlsx", entity=entity, rejects="r.jsonl")["day"].to_pylist()) == {day.date()}


def test_a_column_may_come_under_an_alias(write):
    entity = Entity([Field("n", "INT"), Field("km", "INT", aliases=["distance"], min=0)])
    assert found(rowmill.check(write("a.csv", "n,distance", "1,5", "2,-5"), entity=entity)) == [(3, "km", "-5", "min")]


def test_a_column_that_one_of_several_files_lacks_is_one_fault(write):
    entity = rowmill.Entity([rowmill.Field("id", "INT"), rowmill.Field("n", "INT")])
    faults = rowmill.check([write("a.csv", "id,n", "1,5"), write("b.csv", "id", "2")], entity=entity).faults
    assert [(fault.source, fault.column) for fault in faults] == [("b.csv", "n")]

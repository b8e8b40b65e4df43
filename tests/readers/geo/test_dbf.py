import datetime as dt
import struct
from decimal import Decimal
from pathlib import Path

import pytest
import shapefile

import rowmill

ROWS = [
    {"code": "007", "mass": 1.25, "day": dt.date(2024, 2, 29), "wet": True},
    {"code": "Zoë", "mass": None, "day": None, "wet": False},
]


def written(name, encoding="utf-8"):
    with Path(name).open("wb") as stream, shapefile.Writer(dbf=stream, encoding=encoding) as writer:
        for field in [("code", "C", 8), ("mass", "N", 8, 2), ("day", "D"), ("wet", "L")]:
            writer.field(*field)
        for row in ROWS:
            writer.record(**row)
    return name


def foxpro(fields, *records):
    width = 1 + sum(size for _, _, size, _ in fields)
    data = struct.pack("<4BIHH20x", 0x30, 24, 1, 1, len(records), 296 + 32 * len(fields), width)
    data += b"".join(struct.pack("<11sc4xBxB13x", *field) for field in fields)
    Path("a.dbf").write_bytes(data + b"\r" + bytes(263) + b"".join(records))
    return "a.dbf"


@pytest.mark.parametrize("name", ["a.dbf", "A.DBF", "a.bak"])
def test_what_pyshp_writes_comes_back(name):
    assert rowmill.read(written(name), partition_bytes=1).to_pylist() == ROWS


def test_the_encoding_is_declared_or_given():
    with pytest.raises(rowmill.ReadError, match="encoding="):
        rowmill.read(written("a.dbf", "cp1252"))
    assert rowmill.read("a.dbf", encoding="cp1252").to_pylist() == ROWS
    Path("a.cpg").write_text("1252")
    assert rowmill.read("a.dbf").to_pylist() == ROWS


def test_a_folder_gives_a_shapefile_once_and_a_lone_table_too():
    with shapefile.Writer("in/map") as writer:
        writer.field("code", "C", 8)
        writer.point(1, 2)
        writer.record("map")
    written("in/table.dbf")
    assert rowmill.read("in")["code"].to_pylist() == ["map", "007", "Zoë"]


def test_foxpro_numbers_timestamps_nulls_and_deleted_records():
    fields = [(b"n", b"I", 4, 2), (b"x", b"B", 8, 2), (b"cost", b"Y", 8, 0), (b"at", b"T", 8, 0)]
    row = struct.Struct("<cidqiiB").pack
    records = row(b" ", 0, 0.1, -12345, 2451545, 1500, 1), row(b"*", *[0] * 6), row(b" ", -7, 0, 0, 0, 0, 2)
    assert rowmill.read(foxpro([*fields, (b"_NullFlags", b"0", 1, 5)], *records)).to_pydict() == {
        "n": [None, -7],
        "x": [0.1, None],
        "cost": [Decimal("-1.2345"), 0],
        "at": [dt.datetime(2000, 1, 1, 0, 0, 1, 500000), None],
    }


def test_an_unknown_field_is_refused_unless_it_is_left_out():
    foxpro([(b"a", b"C", 1, 0), (b"b", b"Q", 1, 0)], b" xy")
    with pytest.raises(rowmill.ReadError, match="column 'b'.*type 'Q'"):
        rowmill.read("a.dbf")
    assert rowmill.read("a.dbf", columns="a").to_pydict() == {"a": ["x"]}


@pytest.mark.parametrize("kept", [10, 40, -5])
def test_a_file_that_is_cut_short_is_refused(kept):
    Path("a.dbf").write_bytes(Path(written("a.dbf")).read_bytes()[:kept])
    with pytest.raises(rowmill.ReadError, match="cut short"):
        rowmill.read("a.dbf")

import datetime as dt
import json
import math
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rowmill
from rowmill import ArrayWriter, Pipeline, RowmillError

NOON = dt.datetime(2024, 1, 31, 12, 0, 0, 1)
TABLE = pa.table(
    {
        "flag": [True, None, False],
        "byte": pa.array([-128, None, 1], pa.int8()),
        "ulong": pa.array([2**64 - 1, 0, 1], pa.uint64()),
        "half": pa.array(np.array([0.5, 1, 2], np.float16)),
        "double": [math.nan, None, -0.0],
        "decimal": pa.array([Decimal("-12345678901234567890.10"), None, 0], pa.decimal128(30, 2)),
        "date": [dt.date(1, 1, 1), None, NOON.date()],
        "time": pa.array([dt.time(1, 2, 3), None, dt.time()], pa.time32("s")),
        "zoned": pa.array([NOON, None, NOON], pa.timestamp("ns", "Europe/Paris")),
        "duration": [dt.timedelta(-1), None, dt.timedelta(0)],
        "text": ["é😀\0", None, ""],
        "bytes": [b"\0\xff\0", None, b""],
        "fixed": pa.array([b"a\0", None, b"\0\0"], pa.binary(2)),
        "list": [[1.5, None, math.inf], None, []],
        "struct": [{"at": NOON, "raw": [b"\0"], "text": ""}, None, {"at": None, "raw": None, "text": "NA"}],
        "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    }
)


def in_memory(source):
    writer = ArrayWriter()
    Pipeline(source).write(writer).run()
    return writer.arrays


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize("size", [1, 10_000])
def test_every_type_comes_back(rows, size):
    rowmill.load(TABLE[:rows], "a.npz")
    table = rowmill.read("a.npz", partition_bytes=size)
    assert table.schema == TABLE.schema
    assert repr(table.to_pylist()) == repr(TABLE[:rows].to_pylist())


def test_numpy_alone_opens_the_file():
    rowmill.load(TABLE, "a.npz")
    with np.load("a.npz", allow_pickle=False) as file:
        stored = dict(file)
    assert np.ma.MaskedArray(stored["byte"], stored["byte.mask"]).tolist() == [-128, None, 1]
    assert stored["date"].tolist() == TABLE["date"].to_pylist()
    assert stored["decimal"][0] == "-12345678901234567890.10"
    assert (stored["text"][0], stored["text.lengths"][0]) == ("é😀", 3)
    assert "ulong.mask" not in stored
    assert json.loads(stored["__rowmill__"][0])["version"] == 1


def test_the_entity_is_stored(write):
    name = write("a.csv", "price,at,empty", "$1.50,Fri Dec 26 02:41:57 PST 2014,")
    rowmill.load(name, "a.npz")
    assert rowmill.infer("a.npz") == rowmill.infer(name)


def test_names_never_collide_or_leave_the_archive():
    table = pa.table({name: [1, None] for name in ["a", "a.mask", "a.npy", "__rowmill__", "../b", "c\0d", "km/h"]})
    rowmill.load(table, "a.npz")
    assert rowmill.read("a.npz") == table
    with np.load("a.npz") as file:
        assert len(set(file.files)) == 15
        assert not any("../" in name for name in file.files)


def test_one_long_value_does_not_pad_the_others():
    table = pa.table({"text": ["é" * 100_000, None, *["a"] * 5000]})
    receipt = rowmill.load(table, "a.npz")
    assert Path("a.npz").stat().st_size < 300_000
    assert "text.bytes" in receipt.notices[0]
    assert rowmill.read("a.npz", partition_bytes=50_000) == table


@given(st.lists(st.tuples(st.none() | st.text(), st.none() | st.binary()), min_size=1))
def test_any_text_and_bytes_come_back(rows):
    table = pa.table(list(zip(*rows, strict=True)), schema=pa.schema({"text": pa.string(), "bytes": pa.binary()}))
    rowmill.load(table, "a.npz", mode="replace")
    assert rowmill.read("a.npz") == table


def test_many_partitions_and_a_late_change_of_type(write):
    name = write("a.csv", "n,text", *(f"{n},{'x' * (n // 100)}" for n in range(2000)), "0.5,y")
    rowmill.load(name, "a.npz", partition_bytes=2000)
    assert rowmill.read("a.npz") == rowmill.read(name)


def test_arrays_in_memory_are_masked_where_there_are_nulls():
    arrays = in_memory(TABLE)
    assert type(arrays["ulong"]) is np.ndarray
    assert arrays["double"].mask.tolist() == [False, True, False]
    assert arrays["zoned"][0] == np.datetime64(NOON)
    for name in ("flag", "byte", "decimal", "date", "duration", "text", "bytes", "list"):
        assert arrays[name].tolist() == TABLE[name].to_pylist()


def test_a_failed_run_gives_no_arrays(write):
    writer = ArrayWriter()
    with pytest.raises(RowmillError):
        Pipeline(write("a.jsonl", '{"a": 1}', "{")).write(writer).run()
    assert writer.arrays == {}

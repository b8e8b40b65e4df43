import datetime as dt
import enum
import json
import pickle
import sqlite3
import uuid
from collections import namedtuple
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rowmill
from rowmill import RowmillError
from rowmill.readers.objects.reader import ObjectReader

COLUMNS = {"n": [1, None], "code": ["007", "x"]}
TABLE = pa.table(COLUMNS)


class Row(pydantic.BaseModel):
    n: int | None
    code: str


def models():
    return [Row(**row) for row in TABLE.to_pylist()]


class OwnReader:
    def batches(self):
        yield from TABLE.to_batches(1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE,
        lambda: TABLE.to_batches()[0],
        lambda: TABLE.to_reader(1),
        lambda: TABLE.to_batches(1),
        lambda: TABLE.to_struct_array(),
        lambda: pl.DataFrame(COLUMNS),
        lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
        lambda: COLUMNS,
        lambda: {"n": np.ma.MaskedArray([1, 0], [False, True]), "code": pl.Series(["007", "x"])},
        lambda: np.ma.array(np.array([(1, "007"), (0, "x")], [("n", ">i4"), ("code", "U5")]), mask=[(0, 0), (1, 0)]),
        lambda: TABLE.to_pylist(),
        lambda: iter(TABLE.to_pylist()),
        lambda: [namedtuple("Row", COLUMNS)(**row) for row in TABLE.to_pylist()],
        OwnReader,
        lambda: pl.LazyFrame(COLUMNS),
        lambda: [[], *([row] for row in TABLE.to_pylist()), []],
        lambda: iter([(), tuple(TABLE.to_pylist())]),
        lambda: [iter(TABLE.to_pylist())],
        models,
        lambda: iter([[], models()]),
        lambda: pydantic.RootModel[list[Row]](models()),
    ],
)
def test_every_kind_of_object(make):
    assert rowmill.read(make()).to_pydict() == COLUMNS
    assert rowmill.read(make(), columns=["code"], limit=1).to_pydict() == {"code": ["007"]}


def test_rows_of_sqlite3_are_records():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        assert rowmill.read(connection.execute("select 1 as n, '007' as code")).to_pylist() == [{"n": 1, "code": "007"}]


def test_typed_columns_keep_their_types():
    table = pa.table({"small": pa.array([1], pa.int8()), "text": ["2024-01-31"], "f": pa.array([0.1], pa.float32())})
    assert rowmill.read(table) == table
    assert rowmill.read(table.slice(0, 0).to_reader()).schema == table.schema


def test_a_pandas_index_is_kept_unless_it_only_numbers_the_rows():
    frame = pd.DataFrame({"a": [1, 2], 5: pd.Categorical(["x", None])})
    assert rowmill.read(frame[1:]).to_pydict() == {"a": [2], "5": [None]}
    assert rowmill.read(frame.rename_axis("row")).column_names == ["row", "a", "5"]
    assert rowmill.read(frame.set_axis(["p", "q"])["a"]).to_pydict() == {"index": ["p", "q"], "a": [1, 2]}


def test_pandas_object_columns_lose_nothing():
    frame = pd.DataFrame(
        {"big": [2**70, None], "mixed": [1, "a"], "month": pd.period_range("2024-01", periods=2, freq="M")}
    )
    assert rowmill.read(frame).to_pydict() == {
        "big": [2**70, None],
        "mixed": ["1", "a"],
        "month": ["2024-01", "2024-02"],
    }


@pytest.mark.parametrize(
    ("array", "columns"),
    [
        (np.array([1.5, 2]), {"value": [1.5, 2]}),
        (np.arange(4).reshape(2, 2), {"column_1": [0, 2], "column_2": [1, 3]}),
        (np.arange(4).reshape(2, 1, 2), {"value": [[[0, 1]], [[2, 3]]]}),
        (np.array(["a\0b", "é😀", ""]), {"value": ["a\0b", "é😀", ""]}),
        (np.array(["a\0"], np.dtypes.StringDType()), {"value": ["a\0"]}),
        (np.array([b"a\0b"]), {"value": [b"a\0b"]}),
        (np.array(["2024-02", "NaT"], "M8[M]"), {"value": [dt.date(2024, 2, 1), None]}),
        (np.array([3], "m8[h]"), {"value": [dt.timedelta(hours=3)]}),
        (np.array([1 + 2j]), {"value": [{"real": 1, "imag": 2}]}),
        (np.array([2**70, None]), {"value": [2**70, None]}),
    ],
)
def test_numpy_arrays(array, columns):
    assert rowmill.read(array).to_pydict() == columns


NOON = dt.datetime(2024, 1, 31, 12)
NOON_UTC = NOON.replace(tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1, np.int64(2), pd.NA], "INT", [1, 2, None]),
        ([1, 10**30], "DECIMAL(38,0)", None),
        ([10**5000], "STRING", ["1" + "0" * 5000]),
        ([0.1 + 0.2, 1], "DOUBLE", None),
        ([Decimal("1.20"), 3], "DECIMAL(38,2)", None),
        ([b"a\0", None], "BINARY", None),
        ([NOON, None], "DATETIME", None),
        ([NOON.date(), NOON], "DATETIME", [NOON.replace(hour=0), NOON]),
        ([NOON_UTC, NOON_UTC.astimezone(dt.timezone(dt.timedelta(hours=2)))], "DATETIME(us, UTC)", None),
        ([pd.Timestamp(1), NOON], "DATETIME(ns)", None),
        ([NOON, NOON_UTC], "STRING", ['"2024-01-31 12:00:00"', '"2024-01-31 12:00:00Z"']),
        ([dt.timedelta(1)], "DURATION", None),
        (["2024-01-31"], "DATE", [NOON.date()]),
        ([uuid.UUID(int=1)], "STRING", [str(uuid.UUID(int=1))]),
        ([[NOON], []], "LIST<DATETIME>", None),
        ([Decimal("1.10"), "a", {"k": b"\1"}], "STRING", ["1.10", '"a"', '{"k":"\\\\x01"}']),
    ],
)
def test_python_values_are_kept(values, kind, expected):
    records = [{"v": value} for value in values]
    assert rowmill.infer(records)["v"].type == kind
    assert rowmill.read(iter(records))["v"].to_pylist() == (expected or values)


leaves = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.sampled_from([0.5, "a", "2024-01-31"])
nested = st.recursive(
    leaves, lambda v: st.lists(v, max_size=2) | st.dictionaries(st.sampled_from("ab"), v), max_leaves=4
)


@given(st.lists(st.dictionaries(st.sampled_from("ab"), nested, min_size=1), min_size=1, max_size=4))
def test_dicts_are_typed_as_json_is(records):
    Path("data.json").write_text(json.dumps(records))
    assert rowmill.read(records).to_pylist() == rowmill.read("data.json").to_pylist()


def test_a_generator_is_read_once_though_its_last_record_changes_a_type():
    def records():
        record = {"pad": "x" * 200}
        for n in range(12_000):
            record["v"] = {"a": n}
            yield record
        yield {"v": 0}

    assert rowmill.read(records())["v"].to_pylist() == [f'{{"a":{n}}}' for n in range(12_000)] + ["0"]


def test_a_reader_of_a_generator_can_be_run_twice():
    pipeline = rowmill.Pipeline(ObjectReader(iter(TABLE.to_pylist())))
    assert [pipeline.write(name).run().rows_written for name in ("a.csv", "b.csv")] == [2, 2]


def test_a_partition_of_a_large_table_pickles_its_own_rows_only():
    table = pa.table({"n": np.arange(4_000_000)})
    partitions = list(ObjectReader(table).inputs()[0].partitions())
    assert len(pickle.dumps(partitions[0])) < table.nbytes / 3
    assert rowmill.read(table) == table


def holding_itself():
    record = {}
    record["a"] = record
    return [record]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (5, "object of type int"),
        ([{"a": 1}, 2], "row 2: a record must be a dict"),
        ([[{"a": 1}], [{"a": 2}, 3]], "row 3: a record must be a dict"),
        ([(1, 2)], "row 1: a record must be a dict, and this is of type tuple"),
        (pl.LazyFrame({"a": ["x"]}).cast(pl.Int64), "LazyFrame: polars cannot run it: conversion"),
        ([pydantic.create_model("Login", word=pydantic.SecretStr)(word="x")], "column 'word': .* type SecretStr"),
        ([{"a": 1}, {"a": object()}], "row 2, column 'a': holds a value of type object"),
        (holding_itself(), "row 1, column 'a': is nested deeper"),
        ({"a": [1], "b": [1, 2]}, "'a' has 1 value and 'b' has 2 values"),
        ({"a": 1}, "put it in a list"),
        (np.array([1], "m8[M]"), "column 'value': no column type holds"),
    ],
)
def test_what_cannot_be_read_is_explained(data, message):
    with pytest.raises(RowmillError, match=message):
        rowmill.read(data)


@pytest.mark.parametrize("orient", ["records", "list"])
def test_nan_for_a_missing_value_of_pandas_is_null(orient):
    frame = pd.DataFrame({"s": [np.nan, "x"], "b": [True, np.nan], "l": [np.nan, [1]]})
    assert rowmill.read(frame.to_dict(orient)).to_pydict() == {"s": [None, "x"], "b": [True, None], "l": [None, [1]]}


def test_a_decimal_with_a_negative_scale_is_a_whole_one():
    table = rowmill.read(pa.table({"n": pa.array([Decimal(1200)], pa.decimal128(5, -2))}))
    assert table.equals(pa.table({"n": pa.array([Decimal(1200)], pa.decimal128(7, 0))}))


@pytest.mark.parametrize("size", [1, 2, 9])
def test_the_chunks_of_pandas_give_one_table(size):
    Path("a.csv").write_text("n,flag,name\n1,,\n2,,\n3,True,x\n4,,y\n5,False,\n")
    with pd.read_csv("a.csv", chunksize=size) as chunks:
        assert rowmill.read(chunks).to_pydict() == {
            "n": [1, 2, 3, 4, 5],
            "flag": [None, None, True, None, False],
            "name": [None, None, "x", "y", None],
        }


def test_each_of_several_frames_is_read_as_one_is():
    frames = [pd.DataFrame({"n": values}, labels) for values, labels in [([1, 2], [0, 7]), ([2**70], [9]), ([3], [4])]]
    assert rowmill.read(frames).to_pydict() == {"n": [1, 2, 2**70, 3]}


def test_pages_are_asked_for_only_as_they_are_needed():
    asked, page = [], []

    def pages():
        for number in range(100):
            asked.append(number)
            page[:] = [{"n": 2 * number}, {"n": 2 * number + 1}]
            yield page

    assert rowmill.read(pages(), limit=3)["n"].to_pylist() == [0, 1, 2]
    assert asked == [0, 1]


def test_a_lazy_frame_is_run_anew_for_each_load_and_has_columns_without_rows(write):
    pipeline = rowmill.Pipeline(pl.scan_csv(write("a.csv", "n", "1")).filter(pl.col("n") > 1))
    assert pipeline.to_table().equals(pa.table({"n": pa.array([], pa.int64())}))
    write("a.csv", "n", "1", "2")
    assert pipeline.to_table().to_pydict() == {"n": [2]}


def test_a_model_keeps_its_values():
    class Size(enum.Enum):
        SMALL = "s"

    class Part(pydantic.BaseModel):
        size: Size

    class Order(pydantic.BaseModel):
        keys: set[int] = pydantic.Field(alias="Keys")
        price: Decimal
        at: dt.datetime
        label: str
        id: uuid.UUID
        link: pydantic.HttpUrl
        main: Part
        parts: list[Part]
        hidden: str = pydantic.Field("x", exclude=True)

        @pydantic.computed_field
        def day(self) -> dt.date:
            return self.at.date()

    texts = {"label": "2024-01-01", "id": str(uuid.UUID(int=1)), "link": "https://example.org/a"}
    part = {"size": "s"}
    order = Order(Keys=[16, 9], price="1.10", at="2024-01-02T10:00+02:00", main=part, parts=[part], **texts)
    (row,) = rowmill.read(iter([order])).to_pylist()
    typed = {"keys": [9, 16], "price": Decimal("1.10"), "at": order.at, "day": dt.date(2024, 1, 2)}
    assert row == texts | typed | {"main.size": "s", "parts": [part]}
    assert (str(row["price"]), row["at"].isoformat()) == ("1.10", "2024-01-02T10:00:00+02:00")
    assert rowmill.read([order], types={"label": "DATE"})["label"].to_pylist() == [dt.date(2024, 1, 1)]
    assert rowmill.read([{"part": order.main}]).to_pylist() == [{"part.size": "s"}]


@pytest.mark.parametrize(
    "page",
    [lambda n: iter([{"n": n}]), lambda n: pa.table({"n": [n]}).to_reader(), lambda n: pl.LazyFrame({"n": [n]})],
    ids=["iterator", "stream", "lazy"],
)
def test_a_list_of_pages_that_can_be_read_once_gives_every_row_to_every_run(page):
    pipeline = rowmill.Pipeline([page(1), page(2)])
    assert [pipeline.to_table()["n"].to_pylist() for _ in range(2)] == [[1, 2], [1, 2]]

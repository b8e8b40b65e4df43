import json
import sqlite3
from contextlib import closing
from pathlib import Path

import attrs
import pyarrow as pa
import pytest

import rowmill
from rowmill import CsvReader, Entity, Field, Pipeline
from rowmill.pipeline.execution import transform
from rowmill.pipeline.loading.load import load
from rowmill.pipeline.settings import Settings
from rowmill.pipeline.steps.computed import Filter
from rowmill.pipeline.steps.step import Step
from rowmill.readers.reader import Reader


def load_together(*pipelines, **settings):
    return load([pipeline.spec() for pipeline in pipelines], Settings(**settings))


@pytest.mark.parametrize("store", ["db.sqlite", "db.duckdb"])
def test_several_tables_land_together_though_a_later_one_changes_its_types(write, store):
    late = CsvReader(write("b.csv", "n", *["1"] * 50, "1.5"), partition_bytes=16)
    receipts = load_together(Pipeline(write("a.csv", "n", "7")).write(store), Pipeline(late).write(store), threads=2)
    assert [(receipt.table_name, receipt.rows_written) for receipt in receipts.tables.values()] == [("a", 1), ("b", 51)]
    assert rowmill.read(store, table="a")["n"].to_pylist() == [7]
    assert rowmill.read(store, table="b")["n"].to_pylist() == [1] * 50 + [1.5]


def test_a_failure_in_the_last_table_leaves_none(write):
    rowmill.load(write("old.csv", "n", "1"), "db.sqlite")
    bad = CsvReader(write("b.csv", "n", "x"), types={"n": "INT"})
    with pytest.raises(rowmill.RowError):
        load_together(Pipeline(write("a.csv", "n", "7")).write("db.sqlite"), Pipeline(bad).write("db.sqlite"))
    with closing(sqlite3.connect("db.sqlite")) as connection:
        assert not connection.execute("select 1 from sqlite_master where name in ('a', 'b')").fetchall()


@attrs.frozen
class KnownCodes(Step):
    source: Reader
    calls: list

    def prepare(self, read):
        self.calls.append(self.source)
        return Filter(f"code in {read(self.source)['code'].to_pylist()}")


def test_a_step_prepares_once_from_a_source_of_its_own(write):
    step = KnownCodes(CsvReader(write("codes.csv", "code", "2", "3")), [])
    table = Pipeline(CsvReader(write("a.csv", "code", *"123412"), partition_bytes=4)).step(step).to_table()
    assert (table["code"].to_pylist(), len(step.calls)) == ([2, 3, 2], 1)


@pytest.mark.parametrize("partition_bytes", [150, 2**20])
def test_rows_that_a_step_multiplies_go_in_pieces_to_the_same_end(write, monkeypatch, partition_bytes):
    rows = [f"{i % 37},{i},{'x' if i % 9 == 4 else -1 if i % 11 == 5 else 1}" + ",9" * (i % 13 == 6) for i in range(46)]
    entity = Entity([Field("t", "INT"), Field("name"), Field("value", "INT", min=0)], ["t", "name"])
    reader, sizes = CsvReader(write("a.csv", "t,a,b", *rows), partition_bytes=partition_bytes), []
    pipeline = Pipeline(reader).filter("t != 3").unpivot("t").convert(entity)

    def outcome():
        receipt = pipeline.write("o.arrow", mode="replace").run(rejects="r.jsonl", threads=2)
        rejects = [json.loads(line) | {"replay": None} for line in Path("r.jsonl").read_text().splitlines()]
        sizes.append(pa.ipc.open_file("o.arrow").num_record_batches)
        return rowmill.read("o.arrow"), rejects, receipt.rows_read, receipt.rows_filtered, receipt.rows_rejected

    whole = outcome()
    monkeypatch.setattr(transform, "BATCH_BYTES", 100)
    assert outcome() == whole
    assert sizes[1] > sizes[0]
    assert len(whole[1]) > 10

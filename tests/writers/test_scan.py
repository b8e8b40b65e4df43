import gc
import os
import threading
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import rowmill
from rowmill.schema import mapped
from rowmill.writers import scan


@pytest.fixture
def late_fraction(write, monkeypatch):
    monkeypatch.setattr(scan, "_IN_MEMORY", 2000)
    return write("a.csv", "n,zip,day", *(f"{n},0{n % 90},01/02/2024" for n in range(3000)), "2.5,,28/02/2024")


def test_a_scan_has_the_confirmed_types_and_the_rows_of_a_read(late_fraction):
    reader = rowmill.scan(late_fraction, partition_bytes=4000)
    assert isinstance(reader, pa.RecordBatchReader)
    assert reader.schema.types == [pa.float64(), pa.string(), pa.date32()]
    batches = list(reader)
    assert len(batches) > 5
    assert pa.Table.from_batches(batches).equals(rowmill.read(late_fraction), check_metadata=True)


def test_rows_that_fill_several_files_come_back_and_are_written_once(late_fraction, monkeypatch):
    monkeypatch.setattr(mapped, "_FIRST_BYTES", 500)
    names, written = [], mapped.MappedTables._written
    monkeypatch.setattr(mapped.MappedTables, "_written", lambda own, t: names.extend(t.schema.names) or written(own, t))
    batches = list(rowmill.scan(late_fraction, partition_bytes=4000))
    assert pa.Table.from_batches(batches).equals(rowmill.read(late_fraction))
    assert names.count("zip") <= len(batches) < names.count("n")


def test_nested_and_typed_columns_come_back(monkeypatch):
    monkeypatch.setattr(scan, "_IN_MEMORY", 0)
    table = pa.table({"l": [[1], None, []], "s": [{"a": "x"}, None, {"a": None}], "b": [True, None, False]})
    assert rowmill.scan(table).read_all().equals(rowmill.read(table))


def test_a_pipeline_is_scanned_through_its_steps_and_not_to_its_outputs(late_fraction):
    reader = rowmill.Pipeline(late_fraction).filter("n < 4").write("o.parquet").scan(threads=1)
    assert duckdb.from_arrow(reader).sum("n").fetchall() == [(8.5,)]
    assert not Path("o.parquet").exists()


def test_a_fault_in_the_last_row_comes_before_any_batch(late_fraction):
    with pytest.raises(rowmill.RowError, match="line 3002, column 'n'"):
        rowmill.scan(late_fraction, types={"n": "INT"}, partition_bytes=4000)


def test_notices_arrive_as_warnings(late_fraction):
    with pytest.warns(rowmill.RowmillWarning, match="leading zero"):
        rowmill.scan(late_fraction)


@pytest.mark.parametrize("lines", [["a,b"], []])
def test_a_source_without_rows_scans_as_it_reads(write, lines):
    source = write("a.csv", *lines)
    assert rowmill.scan(source).read_all().equals(rowmill.read(source))


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it counts open files in /proc")
@pytest.mark.parametrize("end", ["drop", "close", "finish"])
def test_a_scan_leaves_no_thread_or_file_behind(late_fraction, end):
    def held():
        return threading.active_count(), len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    rowmill.read(late_fraction)
    gc.collect()
    before = held()
    gc.disable()
    try:
        reader = rowmill.scan(late_fraction, partition_bytes=4000)
        reader.read_next_batch()
        assert held() == (before[0], before[1] + 1)
        match end:
            case "drop":
                del reader
            case "close":
                reader.close()
            case "finish":
                reader.read_all()
        assert held() == before
    finally:
        gc.enable()


def test_a_table_can_be_replaced_while_it_is_scanned():
    rowmill.load([{"n": 1}, {"n": 2}], "a.duckdb", table="t")
    reader = rowmill.scan("a.duckdb", table="t")
    rowmill.load([{"n": 3}], "a.duckdb", table="t", mode="replace")
    assert reader.read_all()["n"].to_pylist() == [1, 2]


def test_a_dry_run_is_refused_and_not_taken_for_no_rows(late_fraction):
    with pytest.raises(rowmill.OptionError, match="leave out `dry_run`"):
        rowmill.scan(late_fraction, dry_run=True)

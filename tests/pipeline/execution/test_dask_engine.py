import gzip
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import rowmill
from rowmill.pipeline.execution.dask_engine import DaskEngine
from rowmill.pipeline.loading import hashing
from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File
from rowmill.stores.digests import hashing_reads

ROWS = 3000


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def source(write):
    rows = [f'{i},"line {i}\nand more",{i % 28 + 1:02}/02/2024,{i % 5}' for i in range(ROWS - 1)]
    return write("a.csv", "id,note,day,qty", *rows, f"{ROWS - 1},x,01/02/2024,2.5")


@pytest.mark.parametrize("destination", ["o.parquet", "o/", "o.delta", "o.tiledb", "o.duckdb"])
def test_dask_gives_the_same_table_in_the_same_order(client, source, destination):
    rowmill.load(source, destination, engine=client, partition_bytes=20_000)
    assert rowmill.read(destination).equals(rowmill.read(source))


def test_compressed_input_keeps_its_lines(client, source):
    Path("a.csv.gz").write_bytes(gzip.compress(Path(source).read_bytes()))
    with pytest.raises(rowmill.RowError, match=f"a.csv.gz, line {2 * ROWS}, column 'qty'") as raised:
        rowmill.load("a.csv.gz", "o/", engine=client, partition_bytes=20_000, types={"qty": "INT"})
    assert (raised.value.line, raised.value.column, raised.value.value) == (2 * ROWS, "qty", "2.5")
    assert not Path("o").exists()


def parts(folder):
    return len(list(Path(folder).rglob("*.parquet")))


def write_packed(count, rows, odd={}):  # noqa: B006
    Path("in").mkdir()
    for number in range(count):
        lines = [odd.get((number, row), f"{number * rows + row},x{row}") for row in range(rows)]
        Path(f"in/{number:02}.csv.gz").write_bytes(gzip.compress("\n".join(["id,note", *lines, ""]).encode()))


@pytest.mark.parametrize("partition_bytes", [500, 2**20])
def test_workers_unpack_files_themselves_and_make_few_parts(client, monkeypatch, partition_bytes):
    write_packed(40, 200)
    with monkeypatch.context() as here:
        here.setattr(Content, "__init__", None)  # The client can open no file.
        rowmill.load("in", "o.delta", mode="append", engine=client, partition_bytes=partition_bytes, track=True)
    table = rowmill.read("o.delta")
    assert table["id"].to_pylist() == list(range(8000))
    assert table["_load_id"].to_pylist() == [n // 200 + 1 for n in range(8000)]
    assert parts("o.delta") <= 6
    assert len(rowmill.load("in", "o.delta", mode="append").skipped) == 40


def test_a_worker_cuts_a_file_that_several_share(client, source, monkeypatch):
    with monkeypatch.context() as here:
        here.setattr(Content, "__init__", None)
        rowmill.load(source, "o/", engine=client, partition_bytes=20_000)
    assert rowmill.read("o/").equals(rowmill.read(source))


def test_workers_hash_whole_files_as_they_read_them(client, monkeypatch):
    write_packed(20, 200)
    Path("in/20.csv").write_text("id,note\n4000,plain\n")
    apart, batches = [], hashing._batches
    monkeypatch.setattr(hashing, "_batches", lambda files, size: apart.extend(files) or batches(files, size))
    rowmill.load("in", "o.delta", mode="append", engine=client)
    contents = [pa.input_stream(path).read() for path in sorted(Path("in").iterdir())]
    recorded = [(entry.digest, entry.size) for entry in rowmill.history("o.delta")]
    assert recorded == [(hashlib.sha256(each).hexdigest(), len(each)) for each in contents]
    assert apart == []


def test_a_packed_file_is_opened_once_for_its_rows_and_its_hash(monkeypatch):
    write_packed(1, 200)
    (input,), opened, open_stored = rowmill.CsvReader("in").inputs(), [], File.open_stored
    monkeypatch.setattr(File, "open_stored", lambda file: opened.append(file) or open_stored(file))
    with hashing_reads([input.file]) as checksums:
        assert sum(partition.read().rows for partition in input.partitions()) == 200
    assert checksums[input.file].digest == hashlib.sha256(pa.input_stream("in/00.csv.gz").read()).hexdigest()
    assert len(opened) == 1


def test_the_rows_of_a_small_file_come_back_without_those_of_its_pool(client, write, monkeypatch):
    for number in range(60):
        write(f"in/{number:02}.csv", "id,n", *(f"{number},{row}" for row in range(1000)))
    sizes, result = [], DaskEngine._result
    monkeypatch.setattr(
        DaskEngine, "_result", lambda *given: (r := result(*given), sizes.append(len(pickle.dumps(r))))[0]
    )
    rowmill.load("in", "o.parquet", engine=client)
    assert 60 * 8000 < sum(sizes) < 60 * 12_000


def test_a_cut_inside_a_cell_doubles_no_row_of_a_shared_part(client, write):
    like_rows = "\n".join(f"{n},x" for n in range(60))
    notes = [like_rows if n % 97 == 50 else "x" for n in range(3000)]
    write("a.csv", "id,note", *(f'{n},"{note}"' if len(note) > 1 else f"{n},x" for n, note in enumerate(notes)))
    rowmill.load("a.csv", "o/", engine=client, partition_bytes=700)
    assert rowmill.read("o/").to_pydict() == {"id": list(range(3000)), "note": notes}


def test_rows_and_files_that_workers_unpack_are_blamed_by_their_own_lines(client):
    write_packed(8, 300, {(3, 250): "oops,x", (6, 120): "5,x"})
    options = {"engine": client, "partition_bytes": 500, "types": {"id": "INT"}, "key": "id"}
    receipt = rowmill.load("in", "o/", rejects="bad.jsonl", **options)
    rejects = [json.loads(line) for line in Path("bad.jsonl").read_text().splitlines()]
    assert sorted((each["source"], each["line"]) for each in rejects) == [("in/03.csv.gz", 252), ("in/06.csv.gz", 122)]
    assert receipt.rows_written == 2398
    receipt = rowmill.load("in", "p/", skip_bad_files=True, **options)
    assert [each.source for each in receipt.bad_files] == ["in/03.csv.gz", "in/06.csv.gz"]
    assert rowmill.read("p/")["id"].to_pylist() == [n for n in range(2400) if n // 300 not in (3, 6)]


def test_each_output_gets_only_the_files_that_it_lacks(client):
    write_packed(8, 50)
    rowmill.load("in/0[25].csv.gz", "a/", mode="append")
    rowmill.Pipeline("in").write("a/", mode="append").write("b/", mode="append").run(engine=client)
    for folder in "a/", "b/":
        assert sorted(rowmill.read(folder)["id"].to_pylist()) == list(range(400))


def test_a_killed_worker_costs_a_retry_and_doubles_no_row(client, source, tmp_path):
    marker = tmp_path / "killed"

    def die_once(table):
        if 1500 in table["id"].to_pylist() and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return table

    reader = rowmill.CsvReader(source, partition_bytes=10_000, types={"qty": "DOUBLE"})
    rowmill.Pipeline(reader).apply(die_once).write("o/").run(engine=client)
    assert marker.exists()
    assert [id for (id,) in duckdb.sql("select id from 'o/*.parquet' order by id").fetchall()] == list(range(ROWS))


def test_a_path_that_workers_cannot_see_is_reported_before_any_work(client, source):
    # Each process has its own open files, as each machine has its own disk.
    reader = rowmill.CsvReader(source)
    (file,) = reader.files()
    with Path(source).open() as opened:
        os.dup2(opened.fileno(), 987)
    try:
        private = rowmill.CsvReader(type(file)(name="a.csv", location="/dev/fd/987", size=file.size))
        with pytest.raises(rowmill.ReadError, match="cannot see '/dev/fd/987'"):
            rowmill.Pipeline(private).write("o.parquet").run(engine=client)
    finally:
        os.close(987)


def test_a_scheduler_is_reached_by_its_address(client, source, cli):
    assert cli("load", source, "o.parquet", "--engine", client.scheduler.address).code == 0
    assert pq.read_table("o.parquet").num_rows == ROWS


def test_ctrl_c_stops_a_local_cluster_without_a_traceback(write):
    write("a.csv", "n", *["1"] * 20_000)
    words = ["load", "a.csv", "lake/", "--engine", "dask", "--threads", "1", "--partition-bytes", "4"]
    with subprocess.Popen(
        [sys.executable, "-m", "rowmill", *words], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        while process.poll() is None and not any(name.endswith(".parquet") for *_, own in os.walk(".") for name in own):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1] == "Stopped. Whatever had not been committed was discarded.\n"
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_failed_map_waits_for_the_tasks_that_are_running(client, tmp_path):
    started, finished = tmp_path / "started", tmp_path / "finished"

    def work(fails):
        if fails:
            while not started.exists():
                time.sleep(0.01)
            raise rowmill.RowmillError("failed")
        started.touch()
        time.sleep(0.3)
        finished.touch()

    with pytest.raises(rowmill.RowmillError, match="failed"):
        list(DaskEngine(client, 2).map(work, [True, False]))
    assert finished.exists()


def test_a_file_grows_and_is_merged_on_the_workers(client, write):
    options = {"engine": client, "partition_bytes": 200, "track": True, "key": "id"}
    for rows in (60, 90):
        rowmill.load(write("log.csv", "id,n", *(f"{n},0" for n in range(rows))), "o.delta", mode="append", **options)
    receipt = rowmill.load(write("b.csv", "id,n", "89,1", "90,1"), "o.delta", mode="merge", **options)
    assert (receipt.rows_inserted, receipt.rows_updated) == (1, 1)
    assert rowmill.read("o.delta").sort_by("id")["_load_id"].to_pylist() == [1] * 60 + [2] * 29 + [3] * 2

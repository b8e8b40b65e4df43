import gzip
import io
import lzma
import os
import sys
import threading
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typed_files import assert_damage_is_reported, files_here

import rowmill
from rowmill import Apply, Pipeline

CODECS = [("gz", "gzip"), ("bz2", "bz2"), ("zst", "zstd")]
TEXT = "".join(f"{n}\n" for n in ["n", *range(2000)]).encode()


def packed(data, codec):
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write(data)
    return sink.getvalue().to_pybytes()


def pipe_in(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize(("suffix", "codec"), CODECS)
def test_every_member_of_a_compressed_file_is_read(suffix, codec):
    Path(f"a.csv.{suffix}").write_bytes(packed(TEXT[:1001], codec) + packed(TEXT[1001:], codec))
    assert rowmill.read(f"a.csv.{suffix}", partition_bytes=2000)["n"].to_pylist() == list(range(2000))


@pytest.mark.parametrize(("suffix", "codec"), CODECS)
@pytest.mark.parametrize("spoil", [lambda data: data[:-2], lambda data: data[:300], lambda data: TEXT])
def test_a_compressed_file_that_is_cut_short_or_plain_is_refused(suffix, codec, spoil):
    Path(f"a.csv.{suffix}").write_bytes(spoil(packed(TEXT, codec)))
    with pytest.raises(rowmill.ReadError, match=rf"a\.csv\.{suffix}: cannot read as {codec}"):
        rowmill.read(f"a.csv.{suffix}")


def test_a_damaged_archive_is_refused():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), TEXT[:20], zipfile.ZIP_DEFLATED)
    assert_damage_is_reported("a.zip", flips=80)


def test_formats_that_seek_can_be_packed_or_piped(monkeypatch):
    table = pa.table({"n": [1, 2]})
    pq.write_table(table, "a.parquet")
    data = Path("a.parquet").read_bytes()
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.parquet.gz", gzip.compress(data))
    pipe_in(monkeypatch, data)
    assert rowmill.read("a.zip").equals(table)
    assert rowmill.read("-", format="parquet").equals(table)


def test_standard_input_serves_a_second_pass(monkeypatch):
    pipe_in(monkeypatch, b"n\n" + b"1234567\n" * 200_000 + b"late\n")
    rowmill.load("-", "o.parquet", partition_bytes=300_000)
    assert pq.read_table("o.parquet")["n"].to_pylist() == ["1234567"] * 200_000 + ["late"]


def test_closed_standard_input_is_a_message(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(rowmill.ReadError, match="standard input is closed"):
        rowmill.read("-")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links or pipes")
def test_a_named_pipe():
    os.mkfifo("a.csv")
    threading.Thread(target=Path("a.csv").write_bytes, args=[TEXT], daemon=True).start()
    assert rowmill.read("a.csv").num_rows == 2000


@pytest.mark.parametrize(
    "changed", [TEXT + b"1\n", TEXT[:100], TEXT.replace(b"1", b"2")], ids=["grown", "cut", "edited"]
)
def test_a_file_that_changes_while_it_is_read_fails_the_load(changed):
    def change(table):
        if table.num_rows and Path("a.csv").stat().st_mtime == 0:
            Path("a.csv").write_bytes(changed)
        return table

    Path("a.csv").write_bytes(TEXT)
    os.utime("a.csv", (0, 0))
    pipeline = Pipeline(rowmill.CsvReader("a.csv", partition_bytes=500)).step(Apply(change)).write("o.parquet")
    with pytest.raises(rowmill.ReadError, match=r"a\.csv: the file changed"):
        pipeline.run(threads=1)
    assert files_here() == ["a.csv"]


@pytest.mark.parametrize("padding", [0, 4, 200_000])
def test_xz_streams_are_read_past_their_padding(padding):
    Path("a.csv.xz").write_bytes(b"".join(lzma.compress(part) + bytes(padding) for part in (TEXT[:1001], TEXT[1001:])))
    assert rowmill.read("a.csv.xz")["n"].to_pylist() == list(range(2000))


@pytest.mark.parametrize("spoil", [lambda data: b"?" + data[1:], lambda data: data[:-2], lambda data: data[:3]])
def test_a_damaged_later_xz_stream_is_refused(spoil):
    Path("a.csv.xz").write_bytes(lzma.compress(b"n\n1\n") + spoil(lzma.compress(b"2\n")))
    with pytest.raises(rowmill.ReadError, match="cannot read as xz"):
        rowmill.read("a.csv.xz")

from pathlib import Path

import pyarrow as pa
import pytest

import rowmill


@pytest.mark.parametrize(("made", "renamed"), [("t.delta", "t"), ("t.delta", "t/"), ("t.tiledb", "t")])
def test_a_store_that_exists_is_known_whatever_its_name(write, made, renamed):
    rowmill.load(write("a.csv", "id", "1"), made)
    Path(made).rename(renamed)
    rowmill.load(write("more/a.csv", "id", "2"), renamed, mode="append")
    assert rowmill.read(renamed)["id"].to_pylist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "text"),
    [("o.csv.gz", b"a,b\n1,x\n"), ("o.tsv.bz2", b"a\tb\n1\tx\n"), ("o.jsonl.zst", b'{"a":1,"b":"x"}\n')],
)
def test_text_is_compressed_as_its_name_says(name, text):
    rowmill.load([{"a": 1, "b": "x"}], name)
    with pa.input_stream(name) as stream:
        assert stream.read() == text


def test_a_format_with_compression_of_its_own_takes_no_other():
    with pytest.raises(rowmill.RowmillError, match="cannot tell what to write"):
        rowmill.load([{"a": 1}], "o.parquet.gz")

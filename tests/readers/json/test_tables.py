import datetime as dt
import json
from pathlib import Path

import pandas as pd
import pytest

import rowmill
from rowmill import RowmillWarning

COLUMNS = {"n": [1, 2**40, 3], "name": ["é\n", None, "007"], "tags": [["a"], [], None]}


def read(text, **options):
    """The columns, which must be the same however the file is cut."""
    Path("a.json").write_text(text + "\n")
    table = rowmill.read("a.json", **options)
    for size in (1, 40):
        assert rowmill.read("a.json", partition_bytes=size, **options).equals(table)
    return table.to_pydict()


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_what_pandas_writes_is_a_table(orient, indent):
    with pytest.warns(RowmillWarning, match="read as a table"):
        assert read(pd.DataFrame(COLUMNS).to_json(orient=orient, indent=indent)) == COLUMNS


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("labels", [[5, 2, 9], [dt.datetime(2024, 1, day, 6) for day in (1, 2, 3)]])
def test_labels_that_do_more_than_count_are_kept(orient, labels):
    text = pd.DataFrame(COLUMNS, labels).to_json(orient=orient, date_format="iso")
    assert read(text) == {"index": labels} | COLUMNS


def test_arrays_of_one_length_are_columns():
    assert read(json.dumps(COLUMNS)) == COLUMNS
    assert read(json.dumps(COLUMNS), columns=["name"]) == {"name": COLUMNS["name"]}
    assert read('{"a": [1, 2], "b": [3, 4]}', root=".") == {"a": [[1, 2]], "b": [[3, 4]]}
    assert read('{"a": [1, 2], "b": [3]}') == {"a": [[1, 2]], "b": [[3]]}


def test_keys_that_could_be_rows_or_columns_are_not_guessed_at():
    with pytest.warns(RowmillWarning, match="orient='records'"):
        assert read('{"a": {"x": 1}, "b": {"x": 2}}') == {"a.x": [1], "b.x": [2]}


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ('[["name", "2020"],\n["a", "01"],\n["b", null]]', {}, {"name": ["a", "b"], "2020": ["01", None]}),
        ('["name", "n"]\n["a", 1]\n["b", 2.5]', {}, {"name": ["a", "b"], "n": [1, 2.5]}),
        ('{"range": "A:B", "values": [["a", "b"], [1, 2]]}', {"root": "values"}, {"a": [1], "b": [2]}),
        ('{"keys": ["a", "b"], "rows": [["x", "y"], ["z", "w"]]}', {"root": "rows"},
         {"a": ["x", "z"], "b": ["y", "w"]}),
        ('[[1, "a"], [2, "b"]]', {}, {"column_1": [1, 2], "column_2": ["a", "b"]}),
        ('[["1", "a"], ["2", "b"]]', {}, {"column_1": ["1", "2"], "column_2": ["a", "b"]}),
        ("[[1, 2], [3, 4]]", {"flatten": False}, {"value": [[1, 2], [3, 4]]}),
        ('[["a", "b"], ["c", "d"], ["e"]]', {}, {"value": [["a", "b"], ["c", "d"], ["e"]]}),
        ('[[{"a": 1}, {"a": 2}]]', {}, {"value": [[{"a": 1}, {"a": 2}]]}),
        ("[[1, 2], null]", {}, {"value": [[1, 2], None]}),
    ],
)  # fmt: skip
def test_arrays_of_one_length_are_rows(text, options, columns):
    assert read(text, **options) == columns


def test_a_rejected_array_keeps_its_line_and_its_names():
    Path("a.json").write_text('[["name", "n"],\n["a", 1],\n["b", 2.5]]')
    assert rowmill.read("a.json", types={"n": "INT"}, rejects="bad.jsonl")["name"].to_pylist() == ["a"]
    reject = json.loads(Path("bad.jsonl").read_text())
    assert (reject["line"], json.loads(reject["text"])["name"]) == (3, "b")

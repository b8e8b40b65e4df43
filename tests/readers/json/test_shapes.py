import json
from pathlib import Path

import pytest

import rowmill
from rowmill import RowmillWarning


def read(document, **options):
    """The columns, which must be the same however the file is cut."""
    Path("a.json").write_text(document if isinstance(document, str) else json.dumps(document, indent=1))
    table = rowmill.read("a.json", **options)
    for size in (1, 40):
        assert rowmill.read("a.json", partition_bytes=size, **options).equals(table)
    return table.to_pydict()


ROWS = [["ash", 3], ["elm", 4], ["oak", 5]]
NAMED = {"tree": ["ash", "elm", "oak"], "age": [3, 4, 5]}


@pytest.mark.parametrize(
    ("document", "root"),
    [
        ({"columns": ["tree", "age"], "types": ["text", "int"], "rows": ROWS}, None),
        ({"meta": {"fields": [{"id": 1, "name": "tree"}, {"id": 2, "name": "age"}]}, "data": ROWS}, None),
        ({"meta": [{"name": "tree"}, {"name": "age"}], "data": ROWS}, "data"),
        ({"set": {"column_names": ["tree", "age"], "data": [["tree", "age"], *ROWS]}}, None),
        ({"legend": ["tree", "age"], "days": ["2024-01-01", "2024-01-02"], "rows": ROWS}, "rows"),
    ],
)
def test_rows_take_the_names_that_are_listed_elsewhere(document, root):
    with pytest.warns(RowmillWarning, match="with the names under"):
        assert read(document, root=root) == NAMED


def test_two_lists_of_names_are_not_chosen_between():
    assert list(read({"a": ["p", "q"], "b": ["r", "s"], "rows": ROWS}, root="rows")) == ["column_1", "column_2"]


def test_a_list_under_any_key_names_rows_that_are_most_of_the_document():
    assert list(read({"legend": ["tree", "age"], "rows": ROWS * 2})) == ["tree", "age"]
    assert read({"tree": ["ash", "elm"], "at": [[1, 2], [3, 4]]})["tree"] == ["ash", "elm"]
    assert read({"protocols": ["a", "b"], "about": "x" * 200, "rows": ROWS})["protocols"] == [["a", "b"]]


def test_an_inner_object_of_columns():
    columns = {name: cells * 9 for name, cells in NAMED.items()}
    with pytest.warns(RowmillWarning, match="under 'wood.trees'"):
        assert read({"notes": [{"by": "me"}], "wood": {"trees": columns, "n": 27}}) == columns
    assert read({"trees": columns | {"age": dict(enumerate(columns["age"]))}}) == columns
    assert read({"units": {"tree": "", "age": "years"}, "trees": columns}) == columns
    small = {"about": "x" * 200, "trees": NAMED}
    assert read(small)["trees.age"] == [[3, 4, 5]]
    assert read({"trees": NAMED | {"age": [3]}})["trees.age"] == [[3]]

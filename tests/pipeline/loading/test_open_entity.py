"""An entity together with `evolve`."""

import pytest

import rowmill
from rowmill import Entity, Field

ENTITY = Entity([Field("id", "INT"), Field("qty", "INT", aliases=["count"])])


@pytest.fixture(params=["o.sqlite", "o.duckdb", "o.delta", "o/"])
def load(request, write):
    def load(name, *lines, **options):
        options = {"entity": ENTITY, "evolve": True, "mode": "append", **options}
        options |= {"table": "t"} if request.param in ("o.sqlite", "o.duckdb") else {}
        rowmill.load(write(name, *lines), request.param, **options)
        return rowmill.read(request.param).to_pydict()

    return load


def test_other_columns_are_added_and_then_evolve(load):
    assert load("a.csv", "code,id,qty,size", "007,1,2,3") == {"id": [1], "qty": [2], "code": ["007"], "size": [3]}
    assert load("b.csv", "id,count,code,size,new", "2,4,1.50,3.5,x") == {
        "id": [1, 2],
        "qty": [2, 4],
        "code": ["007", "1.50"],
        "size": [3, 3.5],
        "new": [None, "x"],
    }


def test_the_columns_of_the_entity_do_not_widen_and_may_not_be_missing(load):
    load("a.csv", "id,qty,size", "1,2,3")
    with pytest.raises(rowmill.RowError, match="b.csv, line 2, column 'qty'"):
        load("b.csv", "id,qty,size", "2,2.5,3")
    with pytest.raises(rowmill.RowError, match="lacks the entity's column 'qty'"):
        load("b.csv", "id,size", "2,3")
    assert load("b.csv", "id,qty,size", "2,2.5,9.5", "3,1,4", rejects="r.jsonl")["size"] == [3, 4]


def test_without_evolve_another_column_is_refused(load):
    with pytest.raises(rowmill.RowError, match="'size', which the entity lacks"):
        load("a.csv", "id,qty,size", "1,2,3", evolve=False)


def test_two_tables_may_keep_a_column_of_the_entity_in_different_types(write):
    pipeline = rowmill.Pipeline(write("a.csv", "id,qty,size", "1,2,3")).convert(ENTITY)
    for name, kind in ("a.delta", "FLOAT"), ("b.delta", "INT"):
        rowmill.load(write("old.csv", "id,qty", "0,1"), name, types={"qty": kind})
        pipeline = pipeline.write(name, mode="append", evolve=True)
    pipeline.run()
    assert rowmill.read("b.delta").to_pydict() == {"id": [0, 1], "qty": [1, 2], "size": [None, 3]}

"""What one attempt finds out must leave no trace in the next but what is known."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import rowmill


def query(sql):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        return connection.execute(sql).fetchall()


def order(id, total, *quantities):
    return json.dumps({"id": id, "total": total, "items": [{"quantity": each} for each in quantities]})


def test_the_worked_load_of_the_architecture(write):
    options = {"table": "orders", "mode": "merge", "key": "id", "children": True, "evolve": True}
    rowmill.load(write("first.jsonl", order(1, 5, 1, 1), order(2, 6, 2)), "db.sqlite", **options)
    write("in/a.jsonl", *(order(id, 7, 3) for id in (1, *range(10, 30))))
    write("in/b.jsonl", order(2, 8, 4), order(3, 8, "some"))
    write("in/c.jsonl", order(4, 9, 5), order(5, 9.5, 6))
    receipt = rowmill.load("in", "db.sqlite", skip_bad_files=True, partition_bytes=64, **options)
    assert [Path(each.source).name for each in receipt.bad_files] == ["b.jsonl"]
    assert query("SELECT id, total FROM orders WHERE id < 10 ORDER BY id") == [(1, 7), (2, 6), (4, 9), (5, 9.5)]
    items = query("SELECT orders_id, quantity FROM orders_items WHERE orders_id < 10 ORDER BY 1")
    assert items == [(1, 3), (2, 2), (4, 5), (5, 6)]


@pytest.mark.parametrize("bad", ["a", "c"])
def test_a_file_that_is_left_out_adds_and_widens_no_column(write, bad):
    rowmill.load(write("first.csv", "id,n", "1,1"), "db.sqlite", table="t", key="id")
    write(f"in/{bad}.csv", "id,n,extra", "2,2.5,x", "2,3.5,y")
    write("in/b.csv", "id,n", "3,3")
    rowmill.load("in", "db.sqlite", table="t", mode="merge", evolve=True, skip_bad_files=True)
    assert query("SELECT *, typeof(n) FROM t ORDER BY id") == [(1, 1, "integer"), (3, 3, "integer")]


def test_stray_text_is_rejected_while_the_rest_of_its_column_widens(write):
    rowmill.load(write("first.csv", "id,n", "1,1"), "db.sqlite", table="t")
    write("a.csv", "id,n", "2,2.5", "3,oops")
    receipt = rowmill.load("a.csv", "db.sqlite", table="t", mode="append", evolve=True, rejects="r.jsonl")
    assert (query("SELECT n FROM t ORDER BY id"), receipt.rows_rejected) == ([(1,), (2.5,)], 1)


MERGE = {"table": "orders", "mode": "merge", "key": "id", "children": True}


@pytest.mark.parametrize("options", [{}, {"latest_by": "total"}, {"keep_stored": True}])
@pytest.mark.parametrize("step", ["apply", "explode"])
def test_only_the_winners_lists_land_when_a_step_has_made_the_rows(write, step, options):
    files = {"in/a.jsonl": [order(1, 9, 1), order(2, 5, 2)], "in/b.jsonl": [order(1, 5, 10), order(3, 5, 30)]}
    for name, orders in files.items():
        write(name, *(orders if step == "apply" else [f'{{"o": [{", ".join(orders)}]}}']))
    source = rowmill.Pipeline("in")
    if step == "apply":
        source = source.apply(lambda rows: rows)
    else:
        source = source.explode("o").rename({f"o.{name}": name for name in ("id", "total", "items")})
    rowmill.load(source, "db.sqlite", **MERGE, **options)
    first = 1 if options else 10
    assert query("SELECT orders_id, quantity FROM orders_items ORDER BY 1") == [(1, first), (2, 2), (3, 30)]


def test_a_child_forgets_its_rows_when_its_parent_leaves_a_file_out(write):
    """One child is staged, the other calls for a further attempt, and the winning file changes during that."""

    def line(id, weight, quantity=1):
        return json.dumps({"id": id, "boxes": [{"weight": weight}], "items": [{"quantity": quantity}]})

    def change_in_third_attempt(rows):
        firsts.extend(id for id in rows["id"].to_pylist() if id == 2)
        if len(firsts) == 3:
            write("in/b.jsonl", line(1, 20), line(3, 30))
        return rows

    firsts = []
    write("in/a.jsonl", line(1, 0.5, "some"), *(line(id, 1) for id in range(10, 30)))
    write("in/b.jsonl", line(1, 10)), write("in/c.jsonl", line(2, 2, 2.5))
    source = rowmill.Pipeline(rowmill.JsonReader("in", partition_bytes=64)).apply(change_in_third_attempt)
    receipt = rowmill.load(source, "db.sqlite", skip_bad_files=True, **MERGE)
    assert [Path(each.source).name for each in receipt.bad_files] == ["b.jsonl"]
    assert query("SELECT orders_id, weight FROM orders_boxes WHERE orders_id < 10") == [(1, 0.5), (2, 2)]

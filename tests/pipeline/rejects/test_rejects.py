import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rowmill


def rejects(name="r.jsonl"):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def mend(old, new, name="r.jsonl"):
    mended = [reject | {"text": reject["text"].replace(old, new)} for reject in rejects(name)]
    Path(name).write_text("".join(json.dumps(reject) + "\n" for reject in mended), encoding="utf-8")


def stored(query):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        return connection.execute(query).fetchall()


def test_each_reject_has_its_place_reason_and_text(write):
    write("a.csv", "Title", "", "id;qty;note", '1;2;"two', 'lines"', "2;many;x", "3;4;y;z", "4;5;w", end="\r\n")
    receipt = rowmill.load("a.csv", "out.parquet", types={"qty": "INT"}, rejects="r.jsonl")
    assert [(r["source"], r["line"], r["column"], r["text"]) for r in rejects()] == [
        ("a.csv", 6, "qty", "2;many;x"),
        ("a.csv", 7, None, "3;4;y;z"),
    ]
    assert "'many' is not a number" in rejects()[0]["reason"]
    assert pq.read_table("out.parquet")["id"].to_pylist() == [1, 4]
    assert "4 read = 2 written + 2 rejected (in r.jsonl) + 0 filtered" in repr(receipt)


@given(st.lists(st.sampled_from(["1,1", "2,-1", "x,1", "1,1,1", '"3,1', "4,9"]), max_size=30), st.integers(1, 80))
def test_rows_read_equal_rows_written_rejected_and_filtered(rows, partition_bytes):
    rows = ["0,0", "0,0", *(row for position, row in enumerate(rows) if row[0] != '"' or row not in rows[:position])]
    Path("a.csv").write_text("a,b\n" + "".join(row + "\n" for row in rows))
    entity = rowmill.Entity([rowmill.Field("a", "INT"), rowmill.Field("b", "INT", min=0)])
    reader = rowmill.CsvReader("a.csv", partition_bytes=partition_bytes, skip_rows=0)
    receipt = (
        rowmill.Pipeline(reader).filter("b < 5").convert(entity).write("o.arrow", mode="replace").run(rejects="r.jsonl")
    )
    bad = [(line, row) for line, row in enumerate(rows, 2) if row not in ("0,0", "1,1", "4,9")]
    assert [(r["line"], r["text"]) for r in rejects()] == bad
    assert (receipt.rows_read, receipt.rows_filtered, receipt.rows_added) == (len(rows), rows.count("4,9"), 0)
    assert (
        pa.ipc.open_file("o.arrow").read_all().num_rows
        == receipt.rows_written
        == len(rows) - len(bad) - rows.count("4,9")
    )


@pytest.mark.parametrize(("limit", "passes"), [(2, True), (1, False), ("20%", True), ("19%", False)])
def test_max_rejects(write, limit, passes):
    write("a.csv", "n", *"12345678xy")
    if passes:
        assert (
            rowmill.load("a.csv", "o.csv", types={"n": "INT"}, rejects="r.jsonl", max_rejects=limit).rows_rejected == 2
        )
    else:
        with pytest.raises(rowmill.CheckError, match="max_rejects.*line 10"):
            rowmill.load("a.csv", "o.csv", types={"n": "INT"}, rejects="r.jsonl", max_rejects=limit)
    assert Path("o.csv").exists() == Path("r.jsonl").exists() == passes


def test_tolerance_picks_the_type_that_nearly_all_fit(write):
    write("a.csv", "n,word", *(f"{i},{i if i % 2 else 'x'}" for i in range(1000)), "n.r.,1", "007,1")
    table = rowmill.read("a.csv", tolerance="0.2%", rejects="r.jsonl", partition_bytes=500)
    assert (table.schema.types, [r["line"] for r in rejects()]) == ([pa.int32(), pa.string()], [1002, 1003])
    assert rowmill.read("a.csv", tolerance="0.1%", rejects="r.jsonl")["n"].type == pa.string()
    with pytest.raises(rowmill.OptionError, match="needs `rejects"):
        rowmill.read("a.csv", tolerance="1%")


def test_later_repeats_of_a_unique_value_are_rejected(write):
    entity = rowmill.Entity([rowmill.Field("id", "INT", unique=True)])
    table = rowmill.read(write("a.csv", "id", *"121332"), entity=entity, rejects="r.jsonl", partition_bytes=3)
    assert (table["id"].to_pylist(), [r["line"] for r in rejects()]) == ([1, 2, 3], [4, 6, 7])


def test_a_row_is_rejected_with_all_that_unpivot_made_of_it(write):
    entity = rowmill.Entity([rowmill.Field("t", "INT"), rowmill.Field("name"), rowmill.Field("value", "INT", min=0)])
    pipeline = rowmill.Pipeline(write("a.csv", "t,a,b", "1,1,2", "2,3,-4")).unpivot("t").convert(entity)
    assert pipeline.to_table(rejects="r.jsonl")["value"].to_pylist() == [1, 2]
    assert [r["text"] for r in rejects()] == ["2,3,-4"]


def test_another_kind_of_file_is_never_overwritten_with_rejects(write):
    with pytest.raises(rowmill.RowmillError, match="not a line of a rejects file"):
        rowmill.read(write("a.csv", "n", "1"), rejects="a.csv")
    assert Path("a.csv").read_text() == "n\n1\n"


def test_an_append_keeps_the_rejects_of_earlier_loads(write):
    for name in ("a.csv", "b.csv"):
        rowmill.load(
            write(name, "n", "1", "x"), "db.sqlite", table="t", mode="append", types={"n": "INT"}, rejects="r.jsonl"
        )
    assert [r["source"] for r in rejects()] == ["a.csv", "b.csv"]


def test_mended_rows_land_once_and_the_rest_stay(write):
    write("t.csv", "id;price", "1;2,5", "2;oops", "3;4,5;9", "4;never")
    rowmill.load("t.csv", "db.sqlite", types={"price": "DOUBLE"}, rejects="r.jsonl")
    mend("oops", "1,250")
    mend(";9", "")
    shutil.copy("r.jsonl", "copy.jsonl")
    assert rowmill.replay("r.jsonl", "db.sqlite").rows_written == 2
    assert [(r["source"], r["line"]) for r in rejects()] == [("t.csv", 5)]
    for again in ("r.jsonl", "copy.jsonl"):
        assert rowmill.replay(again, "db.sqlite").rows_written == 0
    assert stored("select id, price from t") == [(1, 2.5), (2, 1.25), (3, 4.5)]
    mend("never", "7")
    rowmill.replay("r.jsonl", "db.sqlite")
    assert (rejects(), stored("select count(*) from t")) == ([], [(4,)])


def test_rejects_of_a_definition_replay_through_its_steps(write, cli):
    write("t.jsonl", '{"a": 1}', '{"a": 2,,}')
    write("p.yaml", "input: t.jsonl", "steps:", "  - derive: {b: a * 10}", "rejects: r.jsonl", "output: db.sqlite")
    assert cli("run", "p.yaml").code == 0
    mend(",,", "")
    Path("t.jsonl").unlink()
    assert "same definition" in cli("replay", "r.jsonl", "db.sqlite").err
    assert cli("replay", "r.jsonl", "p.yaml").code == 0
    assert stored("select a, b from t") == [(1, 10), (2, 20)]


def test_rejects_that_share_a_line_each_land_once(write):
    write("t.json", '[{"i":1,"n":1},{"i":2,"n":"x"},{"i":3,"n":"y"},{"i":4,"n":"z"}]')
    rowmill.load("t.json", "db.sqlite", types={"n": "INT"}, rejects="r.jsonl")
    mend('"y"', "3")
    shutil.copy("r.jsonl", "copy.jsonl")
    rowmill.replay("r.jsonl", "db.sqlite")
    mend('"z"', "4")
    mend('"z"', "4", "copy.jsonl")
    assert [rowmill.replay(name, "db.sqlite").rows_written for name in ("r.jsonl", "copy.jsonl")] == [1, 0]
    assert stored("select i, n from t") == [(1, 1), (3, 3), (4, 4)]


@pytest.mark.parametrize("partition_bytes", [20, 1000])
def test_a_mended_row_is_read_by_the_conventions_of_its_own_file(write, partition_bytes):
    rowmill.load(write("t.csv", "i;day;price", "1;31/01/2020;1,5"), "db.sqlite")
    write("b.csv", "i;day;price", "x;03/04/2020;1.250", *["2;01/22/2020;1.5"] * 9)
    rowmill.load("b.csv", "db.sqlite", table="t", mode="append", rejects="r.jsonl", partition_bytes=partition_bytes)
    rowmill.replay("r.jsonl", "db.sqlite", table="t")
    mend("x;", "3;")
    rowmill.replay("r.jsonl", "db.sqlite", table="t")
    assert stored("select day, price from t where i = 3") == [("2020-03-04", 1.25)]


def test_each_column_of_a_mended_row_is_read_by_its_own_convention(write):
    rowmill.load(write("t.csv", "i;us;eu;x;y", "1;25/12/2019;25.12.2019;2,5;2.5"), "db.sqlite")
    rows = ["2;12/25/2019;25.12.2019;7,000.5;7.000,5", "p;05/06/2021;05.06.2021;3,125;3.125", "q;;;;"]
    rowmill.load(write("b.csv", "i;us;eu;x;y", *rows), "db.sqlite", table="t", mode="append", rejects="r.jsonl")
    mend("p;", "3;")
    mend("q;;", "4;30/01/2021;")
    rowmill.replay("r.jsonl", "db.sqlite", table="t")
    assert stored("select us, eu, x, y from t where i > 2") == [("2021-05-06", "2021-06-05", 3125, 3125)]
    assert [(r["line"], r["column"]) for r in rejects()] == [(4, "us")]


def test_a_replay_cannot_skip_the_rules_that_rejected_a_row(write, cli):
    rowmill.load(write("t.csv", "n", "1"), "db.sqlite")
    rowmill.Entity([rowmill.Field("n", "INT", min=0)]).save("e.yaml")
    append = "db.sqlite", "--table", "t", "--mode", "append"
    cli("load", write("b.csv", "n", "-1", "-2"), *append, "--entity", "e.yaml", "--rejects", "r.jsonl")
    mend("-2", "2")
    assert "Give the same `--entity FILE`" in cli("replay", "r.jsonl", *append).err
    assert cli("replay", "r.jsonl", *append, "--entity", "e.yaml").code == 0
    assert stored("select n from t") == [(1,), (2,)]

    write("p.yaml", "input: u.csv", "checks: [{unique: n}]", "rejects: u.jsonl", "output: db.sqlite")
    write("u.csv", "n", "1", "1")
    cli("run", "p.yaml")
    assert "same definition" in cli("replay", "u.jsonl", "db.sqlite").err
    assert (cli("replay", "u.jsonl", "p.yaml").code, stored("select n from u")) == (0, [(1,)])


def test_rejects_land_only_in_the_table_that_they_came_from(write):
    for name, bad in (("a", "x"), ("b", "xx")):
        source = write(f"{name}.csv", "n", "1", bad)
        rowmill.load(source, "db.sqlite", table=name, mode="append", types={"n": "INT"}, rejects="r.jsonl")
    mend("x", "7")
    assert "left 1 row that came from other loads" in rowmill.replay("r.jsonl", "db.sqlite", table="b").notices[0]
    assert (stored("select n from b"), [r["source"] for r in rejects()]) == ([(1,), (77,)], ["a.csv"])
    rowmill.load(write("a.csv", "n", "1", "7"), "db.sqlite", mode="replace")
    with pytest.raises(rowmill.OptionError, match="out of date"):
        rowmill.replay("r.jsonl", "db.sqlite")


def test_a_replay_gives_each_output_what_it_lacks(write):
    pipeline = rowmill.Pipeline(rowmill.CsvReader(write("t.csv", "n", "1", "x", "y"), types={"n": "INT"}))
    pipeline = pipeline.write("first.sqlite").write("db.sqlite")
    pipeline.run(rejects="r.jsonl")
    mend("x", "2")
    shutil.copy("r.jsonl", "copy.jsonl")
    rowmill.replay("copy.jsonl", "first.sqlite")
    mend("y", "3")
    pipeline.replay("r.jsonl")
    for name in ("first.sqlite", "db.sqlite"):
        assert rowmill.read(name)["n"].to_pylist() == [1, 2, 3]


def test_a_blanked_reject_is_given_up_with_a_notice(write):
    rowmill.load(write("t.csv", "n", "1", "x", "y"), "db.sqlite", types={"n": "INT"}, rejects="r.jsonl")
    mend("x", "")
    mend("y", "3")
    assert rowmill.replay("r.jsonl", "db.sqlite").notices == ("r.jsonl: gave up 1 row with no text.",)
    assert (rejects(), stored("select n from t")) == ([], [(1,), (3,)])


@pytest.mark.parametrize("change", [{"group": 7}, {"group": "a"}, {"options": 3}, {"options": {"format": []}}])
def test_a_damaged_replay_key_is_refused(write, change):
    rowmill.load(write("t.csv", "n", "1", "x"), "db.sqlite", types={"n": "INT"}, rejects="r.jsonl")
    (reject,) = rejects()
    write("r.jsonl", json.dumps(reject | {"replay": reject["replay"] | change}))
    with pytest.raises(rowmill.RowmillError, match=r"r\.jsonl"):
        rowmill.replay("r.jsonl", "db.sqlite")


def test_a_replay_of_json_that_is_all_still_malformed_says_so(write):
    rowmill.load(write("t.jsonl", '{"id": 1}', '{"id": 2,}', '{"id": 3}'), "db.sqlite", rejects="r.jsonl")
    with pytest.raises(rowmill.ReadError, match=r"r\.jsonl: none of these rows can be read yet"):
        rowmill.replay("r.jsonl", "db.sqlite")
    mend("2,}", "2}")
    rowmill.replay("r.jsonl", "db.sqlite")
    assert stored("select id from t") == [(1,), (3,), (2,)]

import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest

import rowmill


def column(source, name):
    return rowmill.read(source)[name].to_pylist()


def test_a_type_option_is_lenient_for_its_own_load_only(write):
    rowmill.load(write("a.csv", "n", "007"), "db.sqlite", types={"n": "INT"})
    with pytest.raises(rowmill.RowError, match="line 2, column 'n'"):
        rowmill.load(write("b.csv", "n", "+044"), "db.sqlite", table="a", mode="append")
    rowmill.load("b.csv", "db.sqlite", table="a", mode="append", types={"n": "INT"})
    assert column("db.sqlite", "n") == [7, 44]


@pytest.mark.parametrize("order", [1, -1])
def test_outputs_that_store_a_column_differently_never_change_a_value(write, order):
    write("t.csv", "n", "1")
    for dtype in ("INT", "DOUBLE", "STRING"):
        rowmill.load("t.csv", f"{dtype}.sqlite", types={"n": dtype})

    def append(*dtypes):
        pipeline = rowmill.Pipeline(write("b.csv", "n", "2.0"))
        for dtype in dtypes[::order]:
            pipeline = pipeline.write(f"{dtype}.sqlite", table="t", mode="append")
        pipeline.run()

    with pytest.raises(rowmill.OptionError, match="separate runs"):
        append("DOUBLE", "STRING")
    append("INT", "DOUBLE")
    assert [column(f"{dtype}.sqlite", "n") for dtype in ("INT", "DOUBLE", "STRING")] == [[1, 2], [1.0, 2.0], ["1"]]


def test_a_computed_number_on_its_way_to_a_string_gets_a_notice(write):
    rowmill.load(write("a.csv", "code", "007"), "db.sqlite", table="t")
    pipeline = rowmill.Pipeline(write("b.csv", "code", "1.50")).derive({"code": "code * 2"})
    receipt = pipeline.write("db.sqlite", table="t", mode="append").run()
    assert column("db.sqlite", "code") == ["007", "3.0"]
    assert "column 'code' is DOUBLE on its way to a STRING" in receipt.notices[0]


def test_typed_booleans_join_a_table_that_keeps_them_as_whole_numbers():
    with closing(sqlite3.connect("db.sqlite")) as connection:
        connection.execute("CREATE TABLE t (paid INTEGER)")
        rowmill.load(pa.table({"paid": [True, False, None]}), "db.sqlite", table="t", mode="append")
        assert connection.execute("SELECT paid FROM t").fetchall() == [(1,), (0,), (None,)]


def test_a_dash_is_not_taken_for_a_rejects_file(write):
    with pytest.raises(rowmill.OptionError, match="local file"):
        rowmill.load(write("a.csv", "n", "1"), "o.csv", rejects="-")


def test_the_receipt_names_only_the_outputs_that_got_rows(write):
    pipeline = rowmill.Pipeline(write("a.csv", "n", "1")).write("db.sqlite", mode="append")
    pipeline.run()
    assert pipeline.write("o.csv").run().outputs == ("o.csv",)


@pytest.mark.parametrize(("second", "rejects"), [("./o.jsonl", None), ("p.csv", "o.jsonl")])
def test_a_path_is_never_written_twice(write, second, rejects):
    pipeline = rowmill.Pipeline(write("a.csv", "n", "1")).write("o.jsonl").write(second)
    with pytest.raises(rowmill.OptionError, match="would be written twice"):
        pipeline.run(rejects=rejects)
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


@pytest.mark.parametrize(("source", "output"), [("in/*.csv", "in/all.csv"), ("in", "in/lake/")])
def test_a_glob_or_folder_does_not_read_the_output_back(write, source, output):
    write("in/a.csv", "n", "1")
    rowmill.load(source, output, mode="replace")
    with pytest.raises(rowmill.OptionError, match="among the inputs"):
        rowmill.load(source, output, mode="replace")
    rowmill.load([output, "in/a.csv"], output, mode="replace")
    assert column(output, "n") == [1, 1]


def test_a_glob_does_not_read_the_rejects_back(write):
    write("a.jsonl", '{"n": 1}', '{"n": 2,,}')
    for _ in range(2):
        receipt = rowmill.load("*.jsonl", "o.csv", mode="replace", rejects="r.jsonl")
    assert (receipt.inputs, Path("o.csv").read_text()) == (("a.jsonl",), "n\n1\n")


def test_many_skipped_files_share_one_notice(write):
    for number in range(40):
        write(f"in/{number}.csv", "n", "1")
    for _ in range(2):
        receipt = rowmill.load("in", "db.sqlite", table="t", mode="append")
    assert receipt.notices == ("in/0.csv and 39 other files: skipped, as they are already in db.sqlite, table t.",)


@pytest.mark.parametrize("name", ["\ud800", "a\0"])
def test_an_impossible_path_is_refused(write, name):
    with pytest.raises(rowmill.OptionError, match="no path can have"):
        rowmill.read(write("a.csv", "n", "1"), rejects=name)

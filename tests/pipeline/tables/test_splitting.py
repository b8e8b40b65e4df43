import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

import rowmill
from rowmill import OptionError, Pipeline, ReadError


def sizes(source, **options):
    return {name: table.num_rows for name, table in rowmill.read_each(source, **options).items()}


@pytest.fixture
def farm(write):
    write("farm/plots.csv", "plot,area", "1,2.5")
    write("farm/rain/may.csv", "day,mm", "2031-05-01,4")
    write("farm/rain/2031/june.jsonl", '{"day": "2031-06-01", "mm": 0}')
    write("farm/yields/year=2030/a.csv", "crop,tons", "rye,3")
    write("farm/yields/year=2031/a.csv", "crop,tons", "oats,4")
    return {"plots": 1, "rain": 2, "yields": 2}


def test_a_file_or_a_subfolder_is_a_table(farm):
    assert sizes("farm") == farm
    assert sizes("farm/yields") == {"yields": 2}
    assert sizes(["farm/plots.csv", "farm/rain/may.csv"]) == {"plots": 1, "may": 1}


@pytest.mark.parametrize("inside", [".", "farm"])
def test_an_archive_may_wrap_its_members_in_a_folder(farm, inside):
    with zipfile.ZipFile("farm.zip", "w") as archive:
        for path in Path("farm").rglob("*"):
            archive.write(path, path.relative_to(inside))
    assert sizes("farm.zip") == farm


def test_sheets_are_tables_and_a_lone_one_keeps_the_name_of_its_file(write):
    for name, titles in ("books/two.xlsx", ["hives", "empty", "queens"]), ("books/honey.xlsx", ["Sheet1"]):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for sheet in map(book.create_sheet, titles):
            for row in [] if sheet.title == "empty" else [["n", "kg"], [1, 2.5], [2, 3.5]]:
                sheet.append(row)
        Path("books").mkdir(exist_ok=True)
        book.save(name)
    assert sizes("books") == {"honey": 2, "hives": 2, "queens": 2}
    assert sizes("books/honey.xlsx") == {"Sheet1": 2}


def test_two_inputs_of_one_name_are_refused(write):
    write("in/bees.csv", "a", "1")
    write("in/Bees.jsonl", '{"a": 1}')
    with pytest.raises(OptionError, match=r"Bees\.jsonl and in/bees\.csv would both be the table"):
        rowmill.load("in", "o.sqlite", each=True)


@pytest.mark.parametrize(("format", "made"), [(None, "plots"), ("csv", "plots.csv"), ("delta", "plots.delta")])
def test_a_folder_gets_a_file_or_table_for_each(farm, format, made):
    receipt = rowmill.load("farm", "out/", each=True, to_format=format)
    assert {name: table.rows_written for name, table in receipt.tables.items()} == farm
    assert rowmill.read(f"out/{made}").to_pylist() == [{"plot": 1, "area": 2.5}]
    assert sizes("out") == farm


def test_a_failure_in_the_last_table_leaves_a_folder_as_it_was(farm, write):
    write("farm/zones.csv", "a,b", "1,2", "3,4", "5,6,7", "8,9")
    with pytest.raises(rowmill.RowError, match="line 4"):
        rowmill.load("farm", "out/", each=True, to_format="parquet")
    assert not Path("out").exists()


def test_a_name_cannot_lead_out_of_the_folder():
    with closing(sqlite3.connect("in.sqlite")) as connection:
        connection.execute('CREATE TABLE "../up" (a)')
    with pytest.raises(OptionError, match="cannot be the name of a file"):
        rowmill.load("in.sqlite", "out/", each=True)


def test_a_single_file_cannot_take_several_tables(farm):
    with pytest.raises(OptionError, match="holds one table"):
        rowmill.load("farm", "o.parquet", each=True)


def test_an_option_may_name_a_column_of_only_some_tables(farm):
    assert rowmill.read_each("farm", types={"plot": "STRING"})["plots"]["plot"].to_pylist() == ["1"]
    with pytest.raises(OptionError, match="'plto'"):
        rowmill.read_each("farm", types={"plto": "STRING"})


def test_unrelated_inputs_need_union_and_steps_count(write):
    files = [write("a.csv", "x,y", "1,2"), write("b.csv", "p,q", "3,4")]
    with pytest.raises(ReadError, match=r"a\.csv and b\.csv share no column.*each=True.*union=True"):
        rowmill.read(files)
    assert Pipeline(files).to_table(union=True).shape == (2, 4)
    assert Pipeline(files).unpivot([]).to_table().shape == (4, 2)
    renamed = rowmill.Source(rowmill.CsvReader("b.csv"), [rowmill.Rename({"p": "x"})])
    assert Pipeline([rowmill.CsvReader("a.csv"), renamed]).to_table().shape == (2, 3)


def test_each_table_of_a_definition_has_its_own_mode_and_ledger(write):
    write("hives.csv", "hive,kg", "1,20")
    write("visits.csv", "day", "2031-05-01")
    tables = ["tables:", "  hives: {input: hives.csv, mode: merge, key: hive}", "  log: visits.csv"]
    rowmill.run(write("p.yaml", *tables, "output: {path: o.sqlite, mode: append}"))
    write("hives.csv", "hive,kg", "1,125")
    receipt = rowmill.run("p.yaml")
    assert (receipt.tables["hives"].rows_updated, receipt.tables["log"].skipped) == (1, ("visits.csv",))
    with pytest.raises(OptionError, match=r"p\.yaml, line 2: unknown key 'mod'"):
        rowmill.run(write("p.yaml", "tables:", "  a: {input: hives.csv, mod: merge}", "output: o.sqlite"))


def test_a_definition_of_tables_replays_through_each_ones_steps(write):
    write("hives.csv", "hive,kg", "1,20", "2,lots")
    table = "  hives: {input: {path: hives.csv, types: {kg: INT}}, steps: [derive: {g: kg * 1000}]}"
    write("p.yaml", "tables:", table, "  copy: hives.csv", "rejects: r.jsonl", "output: o.sqlite")
    rowmill.run("p.yaml")
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace("2,lots", "2,3"))
    assert rowmill.replay("r.jsonl", "p.yaml").rows_written == 1
    assert rowmill.read("o.sqlite", table="hives")["g"].to_pylist() == [20_000, 3_000]


def test_a_block_takes_several_tables_in_one_load(farm):
    with rowmill.transaction("o.duckdb") as store:
        store.load("farm", each=True)
        assert not Path("o.duckdb").exists()
    assert sizes("o.duckdb") == farm


def test_the_loads_own_rejects_and_output_are_no_tables(write):
    write("in/a.csv", "n", "1", "x")
    for _ in range(2):
        receipt = rowmill.load("in", "in/out/", each=True, mode="replace", types={"n": "INT"}, rejects="in/r.jsonl")
        assert list(receipt.tables) == ["a"]


def test_an_error_says_which_table_it_is_about(farm):
    with pytest.raises(OptionError, match="table 'rain': there is no column 'plot'"):
        rowmill.load("farm", "o.sqlite", each=True, key="plot")


def test_a_file_that_is_sent_again_makes_no_table_of_its_own(write):
    def tables():
        rowmill.load("feed", "o.sqlite", each=True, mode="append")
        return {name: table["id"].to_pylist() for name, table in rowmill.read_each("o.sqlite").items()}

    write("feed/stops.csv", "id", "1"), write("feed/stops (1).csv", "id", "1"), write("feed/stops (2).csv", "id", "7")
    assert tables() == {"stops": [1], "stops (2)": [7]}
    Path("feed/stops.csv").unlink(), write("feed/stops (3).csv", "id", "1", "2")
    assert tables() == {"stops": [1, 2], "stops (2)": [7]}

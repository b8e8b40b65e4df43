import datetime as dt
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import rowmill
from rowmill import RowmillError, RowmillWarning

COLUMNS = {
    "sex": [1, 2, None, 1],
    "weight": [61.5, 80, None, 0.1],
    "town": ["Malmo", "007", "Lima", "NA"],
    "born": [dt.date(1955, 3, 1), None, dt.date(2024, 2, 29), dt.date(1960, 1, 1)],
}
WRITERS = {
    "a.sav": pyreadstat.write_sav,
    "a.zsav": lambda *given, **options: pyreadstat.write_sav(*given, compress=True, **options),
    "a.por": pyreadstat.write_por,
    "a.dta": pyreadstat.write_dta,
    "a.xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("size", [1, 32, 10**6])
@pytest.mark.parametrize("name", WRITERS)
def test_values_and_labels(name, size):
    WRITERS[name](pd.DataFrame(COLUMNS), name, column_labels=["Sex of the person", None, "Town", None])
    assert [column.to_pylist() for column in rowmill.read(name, partition_bytes=size)] == list(COLUMNS.values())
    fields = [(field.type, field.description) for field in rowmill.infer(name, partition_bytes=size)]
    assert fields == [("INT", "Sex of the person"), ("DOUBLE", None), ("STRING", "Town"), ("DATE", None)]


def test_what_pandas_writes_for_stata():
    moments = [dt.datetime(2024, 1, 2, 3, 4, 5, 678_000), dt.datetime(1950, 1, 1)]
    frame = pd.DataFrame({"at": moments, "x": pd.array([0.1, 2], "float32"), "text": ["é", ""], "n": [1, 2]})
    frame.to_stata("a.dta", write_index=False, version=118)
    Path("packed.gz").write_bytes(gzip.compress(Path("a.dta").read_bytes()))
    assert [field.type for field in rowmill.infer("packed.gz")] == ["DATETIME", "FLOAT", "STRING", "INT"]
    assert rowmill.read("a.dta", columns=["text", "at"]).to_pydict() == {"text": ["é", None], "at": moments}


def test_times_keep_their_fractions_and_their_hours_past_a_day():
    seconds = (dt.datetime(2024, 1, 2, 3, 4, 5, 120_000) - dt.datetime(1582, 10, 14)).total_seconds()
    frame = pd.DataFrame({"at": [seconds], "took": [90_000.5]})
    pyreadstat.write_sav(frame, "a.sav", variable_format={"at": "DATETIME23.2", "took": "TIME11.1"})
    assert rowmill.read("a.sav").to_pylist() == [
        {"at": dt.datetime(2024, 1, 2, 3, 4, 5, 120_000), "took": dt.timedelta(hours=25, milliseconds=500)}
    ]


def test_codes_keep_their_values():
    frame = pd.DataFrame({"vote": [1, 2, 99]})
    pyreadstat.write_sav(frame, "a.sav", variable_value_labels={"vote": {1: "yes"}}, missing_ranges={"vote": [99]})
    with pytest.warns(RowmillWarning, match="declare as missing"):
        assert rowmill.read("a.sav")["vote"].to_pylist() == [1, 2, 99]
    assert rowmill.read("a.sav", nulls=["99"])["vote"].to_pylist() == [1, 2, None]


def test_missing_values_with_letters_are_counted():
    pyreadstat.write_dta(pd.DataFrame({"n": [1.0, "a", "b"]}), "a.dta", missing_user_values={"n": ["a", "b"]})
    with pytest.warns(RowmillWarning, match=r"null \(2 in n\)"):
        assert rowmill.read("a.dta")["n"].to_pylist() == [1, None, None]


@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
@pytest.mark.parametrize("end", [20, -300])
def test_a_file_that_was_cut_short_is_refused(name, end):
    WRITERS[name](pd.DataFrame({"n": range(200)}), name)
    Path(name).write_bytes(Path(name).read_bytes()[:end])
    with pytest.raises(RowmillError, match=f"{name}: .*cut short"):
        rowmill.read(name)


def transport(name, columns, version):
    pyreadstat.write_xport(pd.DataFrame(columns), "one.xpt", table_name=name, file_format_version=version)
    return Path("one.xpt").read_bytes()


@pytest.mark.parametrize(
    ("version", "lost"), [(5, 3), (5, 48), (5, 80), (5, 160), (5, 4800 + 80), (8, 3), (8, 240), (8, 4800)]
)
def test_a_transport_file_that_was_cut_short_is_refused(version, lost):
    whole = transport("A", dict.fromkeys("abc", np.arange(200.0)), version)
    Path("a.xpt").write_bytes(whole[:-lost])
    with pytest.raises(RowmillError, match=r"a.xpt: .*cut short"):
        rowmill.read("a.xpt")


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("dropped", [pytest.param(240, id="one-library"), pytest.param(0, id="joined-libraries")])
def test_each_member_of_a_transport_file_is_a_table(version, dropped):
    tables = {"KILNS": {"n": [1, 2, 3], "heat": [9.5, 8, 7]}, "POTS": {"kind": ["jug"]}, "SALES": {"n": [4, 5]}}
    first, *others = (transport(name, columns, version) for name, columns in tables.items())
    Path("a.xpt").write_bytes(first + b"".join(each[dropped:] for each in others))
    assert {name: table.to_pydict() for name, table in rowmill.read_each("a.xpt").items()} == tables
    assert rowmill.read("a.xpt", member="pots", partition_bytes=1).to_pydict() == tables["POTS"]
    with pytest.warns(RowmillWarning, match="'KILNS', and not 'POTS', 'SALES'"):
        assert rowmill.read("a.xpt").to_pydict() == tables["KILNS"]
    with pytest.raises(RowmillError, match="Did you mean 'SALES'"):
        rowmill.read("a.xpt", member="SALE")
    loads = [rowmill.load("a.xpt", "a.sqlite", mode="append", member=name) for name in (None, "kilns")]
    assert [receipt.rows_written for receipt in loads] == [3, 0]
    assert list(rowmill.read_each("one.xpt")) == ["one"]


@pytest.mark.parametrize(
    ("formats", "number", "expected"),
    [
        ("EURDFDD10. DEUDFWKX. NLDATEYM. WEEKV11. YYWEEKU. QTRR. MINGUO10. YYQRS.", 366, dt.date(1961, 1, 1)),
        ("E8601DZ20. B8601DX25. E8601LX. NLDATMAP32. FRADFDT. DTYYQC.", 86_401, dt.datetime(1960, 1, 2, 0, 0, 1)),
        ("E8601TZ. B8601LZ. NLTIME. NLTIMAP10.", 61, dt.timedelta(seconds=61)),
        ("BEST12. COMMA9.2 NLNUM. DOLLAR8.", 61, 61),
    ],
)
def test_the_families_of_sas_formats(formats, number, expected):
    shown = {f"c{at}": each for at, each in enumerate(formats.split())}
    pyreadstat.write_xport(pd.DataFrame({name: [float(number)] for name in shown}), "a.xpt", variable_format=shown)
    assert rowmill.read("a.xpt").to_pylist() == [dict.fromkeys(shown, expected)]


def test_the_periods_of_stata_are_their_first_days():
    days = pd.to_datetime(["2024-12-31", "1955-08-20", None])
    frame = pd.DataFrame(dict.fromkeys(["tw", "tm", "tq", "th"], days))
    frame.to_stata("a.dta", write_index=False, convert_dates={name: name for name in frame})
    assert rowmill.read("a.dta").to_pydict() == {
        name: [*column.dt.date[:2], None] for name, column in pd.read_stata("a.dta").items()
    }


def test_the_leap_seconds_of_stata_are_taken_out():
    moments = {dt.datetime(1972, 6, 30, 23, 59, 59): 0, dt.datetime(1972, 7, 1): 1, dt.datetime(2024, 1, 2): 27}
    counts = [((at - dt.datetime(1960, 1, 1)).total_seconds() + leaps) * 1000 for at, leaps in moments.items()]
    pyreadstat.write_dta(pd.DataFrame({"at": counts}), "a.dta", variable_format={"at": "%tC"})
    assert rowmill.read("a.dta")["at"].to_pylist() == list(moments)


@pytest.mark.parametrize("size", [1, 10**6])
def test_a_whole_number_as_text_has_one_spelling(size):
    pyreadstat.write_sav(pd.DataFrame({"n": [12e12, 0.5, None]}), "a.sav")
    found = rowmill.read("a.sav", types={"n": "STRING"}, partition_bytes=size)
    assert found["n"].to_pylist() == ["12000000000000", "0.5", None]

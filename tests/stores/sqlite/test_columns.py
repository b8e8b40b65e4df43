import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rowmill
from rowmill.stores.sqlite.columns import partitions

KINDS = [st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.text(), st.text("ab"), st.binary()]
NUMBERS = st.integers(-(2**53), 2**53) | st.floats(allow_nan=False)


@given(st.lists(st.tuples(*(st.none() | kind for kind in [*KINDS, NUMBERS])), max_size=40))
def test_the_columns_hold_what_the_driver_gave(rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (a, b, c, d, e, f)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", rows)
        found = list(partitions(connection.execute("SELECT * FROM t")))
    assert [row for part in found for row in zip(*(column.to_pylist() for column in part), strict=True)] == rows


def save(declared, values):
    with closing(sqlite3.connect("a.sqlite")) as connection, connection:
        connection.execute(f"CREATE TABLE t (v {declared})")
        connection.executemany("INSERT INTO t VALUES (?)", [(value,) for value in values])


SPELLED = {7: "7", 10**15: "1000000000000000", 2.5: "2.5", 1e-7: "1e-7", 1.5e300: "1.5e+300", None: None}


@pytest.mark.parametrize("declared", ["NUMERIC", "INTEGER", ""])
@pytest.mark.parametrize("last", ["none", 2**53 + 1])
@pytest.mark.parametrize("options", [{}, {"query": "SELECT v FROM t"}, {"types": {"v": "STRING"}}])
def test_a_number_in_a_column_of_text_has_one_spelling(declared, last, options):
    values = [7] * 16 + [*SPELLED] * 900
    save(declared, [*values, last])
    assert rowmill.read("a.sqlite", **options)["v"].to_pylist() == [*map(SPELLED.get, values), str(last)]


@pytest.mark.parametrize("declared", ["NUMERIC", "INTEGER", ""])
@pytest.mark.parametrize("values", [[7, 0.1 + 0.2], [7] * 16 + [7, 2.5] * 900, [2.5] * 16 + [7, 1e300, float("inf")]])
def test_integers_beside_reals_are_doubles(declared, values):
    save(declared, values)
    column = rowmill.read("a.sqlite")["v"]
    assert (column.type, column.to_pylist()) == ("double", values)

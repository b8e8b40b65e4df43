"""A table that the user renames never has its files loaded twice."""

import os
import re

import pytest
from every_store import SQL_STORES, MariaDB, store_fixture

import rowmill

store = store_fixture([*SQL_STORES, MariaDB])


@pytest.fixture
def append(store, write):
    write("a.csv", "id,note", "1,x", "2,y"), write("b.csv", "id,note", "3,z")
    return lambda source, table, **more: rowmill.load(source, store.address, table=table, mode="append", **more)


def ways_out(append, table):
    """The statements that give the table the ledger, and the rest of the message."""
    with pytest.raises(rowmill.WriteError, match="seems to have been renamed") as caught:
        append("a.csv", table)
    return re.findall("UPDATE .*?;", str(caught.value)), str(caught.value).partition("If it is another table")[2]


@pytest.mark.parametrize(
    "then",
    [
        pytest.param([], id="as-it-was"),
        pytest.param(["ALTER TABLE sales ADD more INT", "UPDATE sales SET note = 'w' WHERE id = 1"], id="edited"),
        pytest.param(["DELETE FROM _rowmill WHERE kind = 'sample'"], id="from-an-earlier-version"),
        pytest.param(["CREATE VIEW t AS SELECT * FROM sales"], id="behind-a-view"),
    ],
)
def test_a_renamed_table_is_refused_until_it_has_its_ledger(store, append, then):
    append("a.csv", "t")
    store.run("ALTER TABLE t RENAME TO sales", *then)
    store.run(*ways_out(append, "sales")[0])
    append(["a.csv", "b.csv"], "sales")
    assert sorted(store.column("id", "sales")) == [1, 2, 3]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_new_table_under_the_old_name_leaves_the_renamed_one_its_ledger(store, append, by_hand):
    append("a.csv", "t")
    store.run("ALTER TABLE t RENAME TO sales", *["CREATE TABLE t AS SELECT * FROM sales WHERE id < 0"] * by_hand)
    notices = append(["a.csv", "b.csv"], "t").notices
    assert any("now in table 'sales'" in notice for notice in notices) == by_hand
    assert sorted(store.column("id")) == ([3] if by_hand else [1, 2, 3])
    store.run(*ways_out(append, "sales")[0])
    append(["a.csv", "b.csv"], "sales")
    assert sorted(store.column("id", "sales")) == [1, 2, 3]


def test_tables_that_swap_names_do_not_swap_ledgers(store, append):
    append("a.csv", "t"), append("b.csv", "u")
    store.run("ALTER TABLE t RENAME TO x", "ALTER TABLE u RENAME TO t", "ALTER TABLE x RENAME TO u")
    for table in ("u", "t"):
        store.run(*ways_out(append, table)[0])
        append(["a.csv", "b.csv"], table)
        assert sorted(store.column("id", table)) == [1, 2, 3]


def test_a_table_that_only_has_the_same_rows_can_go_on(store, append):
    append("a.csv", "t"), append("b.csv", "u")
    store.run("CREATE TABLE mine AS SELECT * FROM t", "DELETE FROM u", "INSERT INTO u SELECT * FROM t", "DROP TABLE t")
    assert "again=True" in ways_out(append, "mine")[1]
    append("b.csv", "mine", again=True), append("a.csv", "mine")
    store.run(re.search("DELETE .*;", ways_out(append, "u")[1])[0])
    append("a.csv", "u")
    assert (sorted(store.column("id", "mine")), sorted(store.column("id", "u"))) == ([1, 1, 2, 2, 3], [1, 1, 2, 2])


def test_ordinary_jobs_are_not_refused(store, append):
    append("a.csv", "t")
    store.run("CREATE TABLE copied AS SELECT * FROM t")
    assert append("b.csv", "copied").rows_written == 1
    store.run("DROP TABLE t", "CREATE TABLE mine (id BIGINT, note TEXT)", "INSERT INTO mine VALUES (1, 'own')")
    assert append("a.csv", "mine").rows_written == append("a.csv", "t").rows_written == 2


def test_long_values_in_duckdb_do_not_stop_a_small_append():
    rowmill.load([{"text": os.urandom(20_000).hex()} for _ in range(2100)], "a.duckdb", table="t")
    rowmill.load([{"text": "x"}], "a.duckdb", table="t", mode="append")
    assert rowmill.read("a.duckdb", query="SELECT count(*) AS n FROM t")["n"].to_pylist() == [2101]

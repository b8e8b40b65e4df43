"""None of the server's lenient defaults changes a value, or loses a row."""

import datetime as dt

import pyarrow as pa
import pytest
from every_store import MariaDB, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.stores.mysql.session import MySQLSession

store = store_fixture([MariaDB])

CHANGED = [
    ("VARCHAR(3)", "abcd"),
    ("VARCHAR(3)", "abc "),
    ("CHAR(3)", "a "),
    ("TINYTEXT CHARACTER SET utf8mb4", "é" * 128),
    ("TEXT CHARACTER SET latin1", "ł"),
    ("TEXT CHARACTER SET utf8mb3", "\U0001f600"),
    ("DECIMAL(4,1)", 1.26),
    ("DOUBLE(5,2)", 1.005),
    ("FLOAT", 16777217),
    ("MEDIUMINT", 2**23),
    ("INT UNSIGNED", -1),
    ("BIT(3)", 8),
    ("YEAR", 5),
    ("ENUM('a', 'b')", "A"),
    ("ENUM('a', 'b')", "1"),
    ("SET('a', 'b')", "b,a"),
    ("BINARY(3)", b"ab"),
    ("DATETIME", dt.datetime(2031, 1, 1, 0, 0, 0, 500_000)),
]


def test_a_value_that_would_change_is_refused_with_its_place(store):
    store.run(f"CREATE TABLE t ({', '.join(f'c{n} {declared}' for n, (declared, _) in enumerate(CHANGED))})")
    for n, (_, value) in enumerate(CHANGED):
        with pytest.raises(rowmill.RowError, match=f"column 'c{n}'"):
            store.load(pa.table({f"c{n}": [value]}), mode="append")
    assert store.rows("SELECT * FROM t") == []


@pytest.mark.parametrize(
    ("declared", "values", "said"),
    [
        ("VARCHAR(9) PRIMARY KEY", ["a", "A"], "Duplicate entry .* differ in case"),
        ("INT CHECK (x > 0)", [1, 0], "(?i)constraint"),
        ("TEXT CHARACTER SET greek", ["a", "ł"], "Incorrect string value"),
        ("TIMESTAMP NULL", [dt.datetime(1950, 1, 1, tzinfo=dt.UTC)], "(?i)out of range|incorrect"),
    ],
)
def test_what_load_data_only_warns_of_fails_the_load(store, declared, values, said):
    store.run(f"CREATE TABLE t (x {declared})")
    with pytest.raises(RowmillError, match=said):
        store.load(pa.table({"x": values}), mode="append")
    assert store.column("x") == []


@pytest.mark.parametrize("loads_locally", [True, False], ids=["load-data", "insert"])
def test_text_and_bytes_arrive_as_they_are(store, monkeypatch, loads_locally):
    if loads_locally:
        store.require_local_infile()
    monkeypatch.setattr(MySQLSession, "_loads_locally", loads_locally)
    texts = ["", "\\N", "NULL", None, "a\tb\nc\r\0\x1a", "'); -- %s", '"\\', "\U0001f600 ", "x" * 600_000, ""]
    store.load(pa.table({"s": texts}))
    assert store.column("s") == texts
    data = [None if text is None else text.encode() + b"\xff" * bool(text) for text in texts]
    store.load(pa.table({"b": data}), mode="replace")
    assert store.column("b") == data


@pytest.mark.parametrize("declared", [None, "VARCHAR(9) CHARACTER SET latin1"], ids=["own", "ignores-case"])
def test_keys_differ_by_case_accent_and_trailing_space(store, declared):
    if declared:
        store.run(f"CREATE TABLE t (k {declared}, n INT)")
    store.load(pa.table({"k": ["a", "A", "a "], "n": [1, 2, 3]}), mode="append")
    store.load(pa.table({"k": ["A", "a", "ä"], "n": [20, 10, 4]}), mode="merge", key="k")
    store.load(pa.table({"k": ["a "], "n": [30]}), mode="append", replace_by="k")
    assert sorted(store.rows("SELECT * FROM t")) == [("A", 20), ("a", 10), ("a ", 30), ("ä", 4)]


def test_a_merge_may_lack_a_column_that_only_new_rows_need(store):
    store.run("CREATE TABLE t (id INT PRIMARY KEY, s TEXT NOT NULL, n INT)", "INSERT INTO t VALUES (1, 'a', 1)")
    store.load(pa.table({"id": [1], "n": [2]}), mode="merge")
    assert store.rows("SELECT * FROM t") == [(1, "a", 2)]


def test_an_indexed_key_and_a_boolean_become_text(store, write):
    store.load(write("a.csv", "id,ok", "1,true"), key="id")
    store.load(write("b.csv", "id,ok", "x,half"), mode="merge", evolve=True, types={"id": "STRING", "ok": "STRING"})
    assert store.rows("SELECT * FROM t") == [("1", "true"), ("x", "half")]
    assert [row[4] for row in store.rows("SHOW INDEX FROM t WHERE Key_name <> 'PRIMARY'")] == ["id"]


def test_a_zero_is_no_request_for_the_next_number(store):
    store.run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT)")
    store.load(pa.table({"id": [0, 40]}), mode="append")
    store.load(pa.table({"n": [1]}), mode="append")
    assert store.column("id") == [0, 40, 41]


def test_an_engine_that_cannot_undo_is_refused_or_replaced(store):
    store.run("CREATE TABLE t (id INT) ENGINE=MyISAM")
    for mode in ("append", "replace"):
        with pytest.raises(RowmillError, match="MyISAM.*ENGINE=InnoDB"):
            store.load(pa.table({"id": [1]}), mode=mode)
    store.load(pa.table({"id": [1]}), mode="replace", recreate=True)
    assert "ENGINE=InnoDB" in store.rows("SHOW CREATE TABLE t")[0][1]


def test_tables_that_differ_in_case_are_two(store):
    if store.rows("SELECT @@lower_case_table_names") != [(0,)]:
        pytest.skip("this server takes them for one")
    for n, table in enumerate("tT"):
        rowmill.load(pa.table({"id": [n]}), store.address, table=table, mode="replace")
    assert (store.column("id", "t"), store.column("id", "T")) == ([0], [1])


def test_evolve_keeps_all_that_the_table_had(store, write):
    store.run(
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL DEFAULT 5 COMMENT 'count', f FLOAT, "
        "s VARCHAR(2) COLLATE latin1_bin DEFAULT 'x', twice INT AS (LENGTH(s) * 2), KEY by_s (s)) AUTO_INCREMENT=90",
        "INSERT INTO t (id, f) VALUES (1, 16777215), (2, 16777214)",
    )
    write("a.csv", "id,n,f,s,more", "3,0.5,many,long,\U0001f600")
    store.load("a.csv", mode="append", evolve=True, types={"f": "STRING"})
    store.run("INSERT INTO t () VALUES ()")
    assert store.rows("SELECT * FROM t ORDER BY id") == [
        (1, 5, "16777215.0", "x", 2, None),
        (2, 5, "16777214.0", "x", 2, None),
        (3, 0.5, "many", "long", 8, "\U0001f600"),
        (90, 5, None, "x", 2, None),
    ]
    creation = store.rows("SHOW CREATE TABLE t")[0][1]
    assert all(part in creation for part in ("by_s", "'count'", "latin1_bin"))
    assert (store.tables(), len(store.history())) == (["_rowmill", "t"], 1)


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET @seen = 1",
        "CREATE TABLE x (id INT, FOREIGN KEY (id) REFERENCES t (id))",
    ],
)
def test_evolve_refuses_a_table_that_a_copy_could_not_stand_in_for(store, statement):
    store.run("CREATE TABLE t (id INT PRIMARY KEY)", statement)
    with pytest.raises(RowmillError, match="would lack 'the (trigger|foreign key from) x.*Alter it yourself"):
        store.load(pa.table({"id": [1], "more": [2]}), mode="append", evolve=True)


def test_a_replace_keeps_a_parent_and_never_cascades(store):
    store.run(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT 9)",
        "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))",
        "INSERT INTO t VALUES (1, 1), (2, 2)",
        "INSERT INTO child VALUES (2)",
    )
    store.load(pa.table({"id": [2, 3]}), mode="replace")
    store.run("ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE")
    with pytest.raises(RowmillError, match="ON DELETE rule would change"):
        store.load(pa.table({"id": [3]}), mode="replace")
    assert (store.rows("SELECT * FROM t"), store.column("id", "child")) == ([(2, 9), (3, 9)], [2])


def test_rows_that_refer_to_each_other_come_in_any_order(store, write):
    store.run("CREATE TABLE t (id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES t (id))")
    write("a.csv", "id,boss", "3,2", "2,1", "1,", "4,99", "5,4")
    with pytest.raises(RowmillError, match="line 5.*refers to no row"):
        store.load("a.csv", mode="append")
    for mode in ("append", "replace"):
        store.load("a.csv", mode=mode, rejects="bad.jsonl")
        assert sorted(store.column("id")) == [1, 2, 3]


def test_its_own_index_does_not_keep_a_table_but_a_view_does(store):
    for n in (1, 2):
        store.load(pa.table({"code": ["a"], "n": [n]}), mode="merge", key="code")
    assert [row[4] for row in store.rows("SHOW INDEX FROM t WHERE Key_name <> 'PRIMARY'")] == ["code"]
    store.load(pa.table({"other": [1]}), mode="replace")
    store.run("CREATE VIEW v AS SELECT other FROM t")
    with pytest.raises(RowmillError, match="the view v"):
        store.load(pa.table({"third": [1]}), mode="replace")


def test_the_printed_table_is_one_that_a_load_would_make(store, write):
    write("a.csv", "id,`a` b,at", "1,x,2031-01-01T10:00:00Z")
    store.run("SET sql_mode = DEFAULT", rowmill.create_table(rowmill.infer("a.csv"), "printed", "mysql"))
    store.load("a.csv")
    made = store.rows("SHOW FULL COLUMNS FROM t WHERE Field <> '_rowmill_row'")
    assert store.rows("SHOW FULL COLUMNS FROM printed") == made


def test_a_connection_is_refused(store):
    with store.connect() as connection, pytest.raises(RowmillError, match="takes an address and no `connection`"):
        store.load(pa.table({"id": [1]}), connection=connection)

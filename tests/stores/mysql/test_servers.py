"""What MySQL does otherwise than MariaDB, and what the settings of a managed server ask for."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
from every_store import MariaDB, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.stores.mysql import copies, database

store = store_fixture([MariaDB])
UP, DOWN = "\U0001f44d", "\U0001f44e"


@pytest.fixture
def mysql(store):
    if "MariaDB" in store.rows("SELECT VERSION()")[0][0]:
        pytest.skip("MariaDB lacks this feature of MySQL: run the tests under .ci/with-mysql")
    return store


def start_sessions_with(monkeypatch, setting):
    """For rowmill's connections alone, as other tests share the server."""
    settings = database.driver_settings
    monkeypatch.setattr(database, "driver_settings", lambda address: settings(address) | {"init_command": setting})


@pytest.fixture(params=["sql_require_primary_key", "sql_generate_invisible_primary_key"])
def keyed(request, mysql, monkeypatch):
    start_sessions_with(monkeypatch, f"SET {request.param} = ON")
    return mysql


def creation(store):
    return store.rows("SHOW CREATE TABLE t")[0][1]


def test_a_table_with_no_key_takes_every_mode_on_a_server_that_wants_one(keyed, write):
    keyed.load(write("a.csv", "id,my_row_id", "1,7", "1,7"), track=True)
    keyed.load(write("b.csv", "id,more", "2,x"), mode="append", evolve=True)
    keyed.load(write("c.csv", "id,more", "2,y", "3,z"), mode="merge", key="id")
    rows = keyed.read(columns=["id", "my_row_id", "more"]).to_pydict()
    assert rows == {"id": [1, 1, 2, 3], "my_row_id": [7, 7, None, None], "more": [None, None, "y", "z"]}
    keyed.load(pa.table({"other": ["a"]}), mode="replace")
    assert keyed.read().column_names == keyed.names() == ["other", "_load_id"]
    assert "PRIMARY KEY" in creation(keyed)


def test_a_table_that_is_older_than_the_rule_can_evolve(keyed):
    keyed.run(
        f"CREATE TABLE t (v ENUM('{UP}', '{DOWN}') DEFAULT '{DOWN}', KEY by_v (v)) CHARSET utf8mb4",
        "INSERT INTO t VALUES (1)",
    )
    keyed.load(pa.table({"n": [1]}), mode="append", evolve=True)
    assert keyed.read().to_pydict() == {"v": [UP, DOWN], "n": [None, 1]}
    assert "by_v" in creation(keyed)


def test_the_servers_own_row_numbers_are_no_column_but_are_kept(mysql):
    mysql.run("SET sql_generate_invisible_primary_key = ON", "CREATE TABLE t (id INT)")
    mysql.run("INSERT INTO t (my_row_id, id) VALUES (40, 1)")
    mysql.load(pa.table({"id": [2], "more": ["x"]}), mode="append", evolve=True)
    assert mysql.read().to_pydict() == {"id": [1, 2], "more": [None, "x"]}
    assert mysql.column("my_row_id") == [40, 41]
    mysql.load(pa.table({"other": [1]}), mode="replace")
    assert mysql.names() == ["other"]


def test_an_invisible_column_holds_data_and_may_be_referred_to(store):
    store.run(
        "CREATE TABLE t (id INT PRIMARY KEY, code INT INVISIBLE UNIQUE)",
        "CREATE TABLE child (n INT, code INT INVISIBLE, FOREIGN KEY (code) REFERENCES t (code) ON UPDATE CASCADE)",
    )
    store.load(pa.table({"id": [1, 2], "code": [10, 20]}), mode="append")
    store.run("INSERT INTO child (code) VALUES (10)")
    with pytest.raises(RowmillError, match="would change 'code' from '10'"):
        store.load(pa.table({"id": [1], "code": [11]}), mode="merge")
    with pytest.raises(RowmillError, match="would remove the row in which 'code' is '10'"):
        store.load(pa.table({"id": [2]}), mode="merge", delete_missing=True)
    assert store.read().to_pydict() == {"id": [1, 2], "code": [10, 20]}


def test_labels_past_the_first_plane_are_known(store):
    labels = f"('{UP}', '?', '{DOWN}', 'it''s \\\\') COLLATE utf8mb4_bin"
    store.run(f"CREATE TABLE t (id INT PRIMARY KEY, one ENUM{labels}, many SET{labels})")
    rows = {"id": [1, 2, 3], "one": [DOWN, "?", "it's \\"], "many": [f"{UP},{DOWN}", "?", "it's \\"]}
    store.load(pa.table(rows), mode="merge")
    for name, value in ("one", "\U0001f600"), ("one", "1"), ("many", f"{DOWN},{UP}"):
        with pytest.raises(rowmill.RowError, match=f"column '{name}'"):
            store.load(pa.table({"id": [4], name: [value]}), mode="append")
    rowmill.load(store.address, "copy.sqlite", from_table="t", table="t")
    assert rowmill.read("copy.sqlite").to_pydict() == rows


def test_a_default_past_the_first_plane_outlasts_a_widening(store):
    store.run(f"CREATE TABLE t (s VARCHAR(3) NOT NULL DEFAULT '{UP}''?') CHARSET utf8mb4")
    store.load(pa.table({"s": ["longer"]}), mode="append", evolve=True)
    store.run("INSERT INTO t () VALUES ()")
    assert store.column("s") == ["longer", f"{UP}'?"]


CHECKED = (
    f"CREATE TABLE t (id INT, s VARCHAR(9), CONSTRAINT {'n' * 64} CHECK (s <> '{DOWN}é'), CHECK (id < 9), "
    'CONSTRAINT "is ""positive""" CHECK (id > 0), CONSTRAINT once UNIQUE (id)) CHARSET utf8mb4 COLLATE utf8mb4_bin'
)


def constraints(store):
    return sorted(line.rstrip(",") for line in creation(store).splitlines() if "CHECK" in line or "UNIQUE" in line)


def test_constraints_keep_their_names(store):
    store.run(CHECKED)
    before = constraints(store)
    with rowmill.transaction(store.address) as block:
        block.load(pa.table({"id": [1], "a": [1]}), table="t", mode="append", evolve=True)
        block.load(pa.table({"id": [2], "b": [1]}), table="t", mode="replace", evolve=True)
    assert (constraints(store), store.names()) == (before, ["id", "s", "a", "b"])
    with pytest.raises(RowmillError, match="n" * 64):
        store.load(pa.table({"id": [3], "s": [f"{DOWN}é"]}), mode="append")


def test_the_next_load_restores_the_names_of_checks_if_one_could_not(mysql, monkeypatch):
    mysql.run(CHECKED)
    before = constraints(mysql)
    with monkeypatch.context() as patch:
        patch.setattr(copies, "restore_names", lambda *_: None)
        mysql.load(pa.table({"id": [1], "a": [1]}), mode="append", evolve=True)
    assert constraints(mysql) != before
    mysql.load(pa.table({"id": [2]}), mode="append")
    assert constraints(mysql) == before


def test_json_that_would_change_is_set_aside(mysql):
    mysql.run("CREATE TABLE t (id INT, j JSON)")
    kept = ['{"b": 1.10, "a": [1e2, 18446744073709551615, 0.30000000000000004], "s": "1.23456789012345678901\\n"}']
    lost = ["[12345678901234567890123]", "0.1234567890123456789", "[1e-400]", '[{"a": 1, "\\u0061": 2}]']
    rows = pa.table({"id": range(6), "j": [*kept, None, *lost]})
    with pytest.raises(rowmill.RowError, match="column 'j'.*MySQL's JSON would round"):
        mysql.load(rows, mode="append")
    mysql.load(rows, mode="append", rejects="bad.jsonl")
    assert [text and json.loads(text) for text in mysql.column("j")] == [json.loads(kept[0]), None]


def test_a_double_that_the_server_would_misread_fails_the_load(mysql):
    if mysql.rows("SELECT CAST('0.9284999999999999' AS JSON)") != [("0.9285",)]:
        pytest.skip("this server finds the nearest double")
    mysql.run("CREATE TABLE t (j JSON)")
    with pytest.raises(RowmillError, match=r"turn the number 0\.9284999999999999 into 0\.9285"):
        mysql.load(pa.table({"j": ['{"it\'s\\t":\n0.9284999999999999}']}), mode="append")
    assert mysql.column("j") == []


def test_rows_are_removed_from_a_table_that_refers_to_itself(store):
    store.run("CREATE TABLE t (id INT PRIMARY KEY, boss INT, team INT, FOREIGN KEY (boss) REFERENCES t (id))")
    store.load(pa.table({"id": [1, 2, 3, 4], "boss": [None, 1, None, 3], "team": [1, 2, None, None]}), mode="append")
    with pytest.raises(RowmillError, match="would remove the row in which 'id' is '1'"):
        store.load(pa.table({"id": [5, 6], "team": [1, None]}), mode="append", replace_by="team")
    store.load(pa.table({"id": [5, 6], "team": [2, None]}), mode="append", replace_by="team")
    assert store.column("id") == [1, 5, 6]


def test_pipes_join_text_on_a_server_that_has_them_so(store, monkeypatch):
    start_sessions_with(monkeypatch, "SET sql_mode = 'ANSI'")
    assert rowmill.read(store.address, query="SELECT '1' || '2' AS s")["s"].to_pylist() == ["12"]


def test_evolve_keeps_a_default_time_on_a_server_in_another_zone(store, monkeypatch):
    start_sessions_with(monkeypatch, "SET time_zone = '+09:30'")
    store.run("CREATE TABLE t (id INT CHECK (id > 0), seen TIMESTAMP NULL DEFAULT '2031-01-01 10:00:00')")
    default = next(line for line in creation(store).splitlines() if "seen" in line)
    store.load(pa.table({"id": [1], "more": [2]}), mode="append", evolve=True)
    assert default.rstrip(",") in creation(store)


def test_a_role_needs_only_ordinary_rights_on_one_database(store):
    role, rights = store.database[-20:], "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, LOCK TABLES"
    store.run(f"CREATE USER '{role}' IDENTIFIED BY '{store.database}'")
    try:
        store.run(f"GRANT {rights}, CREATE TEMPORARY TABLES ON {store.database}.* TO '{role}'")
        address = store.server._replace(path=f"/{store.database}", query=f"user={role}&password={store.database}")
        for row in {"id": 1}, {"id": 1, "more": "x"}:
            rowmill.load([row], address.geturl(), table="t", mode="merge", key="id", evolve=True)
        assert rowmill.read(address.geturl()).to_pylist() == [{"id": 1, "more": "x"}]
    finally:
        store.run(f"DROP USER '{role}'")


def test_a_login_that_needs_a_missing_package_says_so(mysql):
    # The server asks for the whole password whenever it cannot vouch for it, as with a wrong one.
    address = f"mysql://{mysql.server.username}:wrong@{mysql.server.netloc.rpartition('@')[2]}/x?ssl_mode=DISABLED"
    program = "import sys; sys.modules['cryptography'] = None; from rowmill.cli.program import run; run(sys.argv[1:])"
    done = subprocess.run([sys.executable, "-c", program, "infer", address], capture_output=True, text=True)
    assert "this needs the 'mysql' extra" in done.stderr and "Traceback" not in done.stderr

"""A table, its columns and its ledger change in one step, though each CREATE, ALTER and RENAME commits."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from every_store import MariaDB, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.stores.mysql import stand_ins

store = store_fixture([MariaDB])

# Forks a load for each number that it is sent, and kills it after that many of the steps that outlast a connection.
KILLER = """
import os, re, sys
import pymysql, pyarrow.compute, rowmill, rowmill.api, rowmill.pipeline.loading.load, rowmill.readers.csv.reader
import rowmill.pipeline.changes.merge, rowmill.stores.mysql.writer
from rowmill.stores.mysql.wire import MySQLConnection

def counted(self, sql, query=MySQLConnection.query):
    global left
    result = query(self, sql)
    if re.match("CREATE (TABLE|INDEX)|ALTER|DROP TABLE|RENAME|LOCK|COMMIT", sql) and not (left := left - 1):
        os.kill(os.getpid(), 9)
    return result

MySQLConnection.query = counted
for line in sys.stdin:
    left = int(line)
    if not (child := os.fork()):
        rowmill.load("b.csv", sys.argv[1], table="t", **eval(sys.argv[2]))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def state(store):
    if "t" not in store.tables():
        return None
    return store.names(), sorted(store.rows("SELECT * FROM t")), [Path(entry.path).name for entry in store.history()]


@pytest.mark.parametrize(
    ("options", "rows", "files"),
    [
        pytest.param({}, [(2, 6.5, "x")], ["b.csv"], id="create"),
        pytest.param({"mode": "replace"}, [(2, 6.5, "x")], ["b.csv"], id="replace"),
        pytest.param(
            {"mode": "merge", "key": "id", "evolve": True},
            [(1, 5, None), (2, 6.5, "x")],
            ["a.csv", "b.csv"],
            id="evolve",
        ),
    ],
)
def test_a_kill_after_any_step_leaves_the_old_state_or_the_new(store, write, options, rows, files):
    write("a.csv", "id,toll", "1,5", "2,0"), write("b.csv", "id,toll,more", "2,6.5,x")
    after, outcomes = (["id", "toll", "more"], rows, files), []
    command = [sys.executable, "-c", KILLER, store.address, repr(options)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        while True:
            store.run("DROP TABLE IF EXISTS t, _rowmill")
            if options:
                store.load("a.csv")
            before = state(store)
            print(len(outcomes) + 1, file=killer.stdin, flush=True)
            if not (code := int(killer.stdout.readline())):
                break
            assert code == -signal.SIGKILL
            found = state(store)
            assert found in (before, after)
            outcomes.append(landed := found == after)
            # The next load tidies, and knows whether the file has landed.
            again = store.load("b.csv", **{"mode": "append"} if landed else options)
            assert (again.rows_written, state(store), store.tables()) == (1 - landed, after, ["_rowmill", "t"])
            assert store.rows("SELECT DISTINCT table_name FROM _rowmill") == [("t",)]
    assert set(outcomes) == {False, True}


@pytest.fixture
def loaded(store, write):
    store.load(write("a.csv", "id", "1"))
    write("b.csv", "id,more", "2,x")
    return store


@pytest.mark.parametrize("options", [{"mode": "replace"}, {"mode": "append", "evolve": True}], ids=str)
def test_a_reader_that_holds_up_the_rename_changes_nothing(loaded, options):
    before = state(loaded)
    with loaded.cursor() as cursor:
        cursor.execute("BEGIN"), cursor.execute("SELECT * FROM t")
        with pytest.raises(RowmillError, match="Another program is using it"):
            loaded.load("b.csv", wait=0, **options)
    assert (state(loaded), loaded.tables()) == (before, ["_rowmill", "t"])


def test_a_row_that_is_written_during_the_copy_is_not_lost(loaded):
    with pytest.raises(RowmillError, match="another program changed"), rowmill.transaction(loaded.address) as block:
        block.load("b.csv", table="t", mode="append", evolve=True)
        loaded.run("INSERT INTO t VALUES (7)")
    assert state(loaded) == (["id"], [(1,), (7,)], ["a.csv"])


def test_a_writer_that_waits_during_the_swap_reaches_the_new_table(loaded, monkeypatch):
    writer, real = threading.Thread(target=loaded.run, args=["INSERT INTO t (id) VALUES (7)"]), stand_ins.fingerprint
    waiting = "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE LIKE 'Waiting for table%'"

    def fingerprint(database, table):
        if loaded.rows("SHOW OPEN TABLES WHERE `Table` = 't' AND `Database` = DATABASE() AND In_use"):
            writer.start()
            while writer.is_alive() and not loaded.rows(waiting):
                time.sleep(0.01)
        return real(database, table)

    monkeypatch.setattr(stand_ins, "fingerprint", fingerprint)
    loaded.load("b.csv", mode="append", evolve=True)
    writer.join()
    assert state(loaded)[1] == [(1, None), (2, "x"), (7, None)]


def test_an_open_block_holds_up_no_load_to_another_table(loaded):
    with rowmill.transaction(loaded.address) as block, ThreadPoolExecutor(1) as pool:
        block.load("a.csv", table="other")
        pool.submit(loaded.load, "b.csv", mode="append", evolve=True, wait=0).result()
    assert loaded.tables() == ["_rowmill", "other", "t"]


def test_a_parent_and_its_child_are_rebuilt_together(store, write):
    write("in/a.csv", "id", "1"), write("in/b.csv", "n", "2")
    store.run("CREATE TABLE a (id INT PRIMARY KEY)", "CREATE TABLE b (n INT, FOREIGN KEY (n) REFERENCES a (id))")
    rowmill.load("in", store.address, each=True, mode="replace", recreate=True)
    assert {name: table.to_pylist() for name, table in rowmill.read_each(store.address).items()} == {
        "a": [{"id": 1}],
        "b": [{"n": 2}],
    }
    assert store.tables() == ["_rowmill", "a", "b"]


def test_a_block_creates_evolves_and_replaces_unseen(loaded):
    with rowmill.transaction(loaded.address) as block:
        block.load("a.csv", table="new")
        block.load("b.csv", table="new", mode="append", evolve=True)
        block.load("b.csv", table="t", mode="replace")
        with pytest.raises(RowmillError):
            block.load(pa.table({"id": [float("nan")]}), table="t", mode="replace")
        assert "new" not in loaded.tables() and loaded.rows("SELECT * FROM t") == [(1,)]
    assert loaded.rows("SELECT * FROM new") == [(1, None), (2, "x")]
    assert len(rowmill.history(loaded.address, table="new")) == 2
    assert (state(loaded), loaded.tables()) == ((["id", "more"], [(2, "x")], ["b.csv"]), ["_rowmill", "new", "t"])

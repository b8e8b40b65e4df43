"""A signal stops a load that waits for a lock or for its driver, and the load leaves nothing behind."""

import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
from every_folder_store import Delta, ParquetFolder, TileDB
from every_store import SQL_STORES, DuckDB, MariaDB, PostgreSQL, SQLite, store_fixture

import rowmill
from rowmill.schema.errors import require

store = store_fixture([*SQL_STORES, MariaDB, Delta, ParquetFolder, TileDB])
computing = store_fixture([DuckDB, PostgreSQL])

# The line is printed once all that is slow to import has been imported.
PROGRAM = """
import sys, rowmill
from rowmill.cli import main
rowmill.load([{"id": 1}], "warm.duckdb", mode="replace")
print(flush=True)
sys.exit(main())
"""


def stop(*words):
    """The lock is held for as long as the test runs, so a load that ignores the signal never ends."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PROGRAM, *words], text=True, **pipes) as load:
        try:
            load.stdout.readline()
            time.sleep(1.5)
            load.send_signal(signal.SIGTERM)
            assert (load.wait(20), load.stderr.read()[:8]) == (130, "Stopped.")
        finally:
            load.kill()


def test_a_load_that_waits_for_another_stops(store, write):
    store.load([{"id": 1}])
    with rowmill.transaction(store.address) as block:
        block.load([{"id": 2}], mode="append", **store.options)
        stop("load", write("b.csv", "id", "3"), *store.words, "--mode", "append", "--wait", "3600")
    assert sorted(store.column("id")) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "statements", "mode"),
    [
        pytest.param(SQLite, ["BEGIN EXCLUSIVE"], "append", id="sqlite-writer"),
        pytest.param(PostgreSQL, ["BEGIN", "LOCK TABLE t"], "append", id="postgresql-table"),
        pytest.param(PostgreSQL, ["BEGIN", "INSERT INTO t VALUES (3, 0)"], "append", id="postgresql-key"),
        pytest.param(MariaDB, ["LOCK TABLES t WRITE"], "append", id="mysql-table"),
        pytest.param(MariaDB, ["BEGIN", "INSERT INTO t VALUES (3, 0)"], "append", id="mysql-key"),
        pytest.param(MariaDB, ["BEGIN", "INSERT INTO t VALUES (3, 0)"], "replace", id="mysql-rows"),
    ],
)
def test_a_load_that_waits_for_another_program_stops(write, kind, statements, mode):
    with closing(kind()) as store:
        store.run("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0)")
        with store.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            stop("load", write("b.csv", "id,n", "3,5"), *store.words, "--mode", mode, "--wait", "3600")
        assert store.column("id") == [1]


def test_a_mysql_load_that_has_a_hidden_table_stops_too(write):
    write("in/new.csv", "id", "1"), write("in/t.csv", "id", "3")
    with closing(MariaDB()) as store:
        store.run("CREATE TABLE t (id INT PRIMARY KEY)")
        with store.cursor() as cursor:
            cursor.execute("BEGIN"), cursor.execute("INSERT INTO t VALUES (3)")
            stop("load", "in", store.address, "--each", "--mode", "append", "--wait", "3600")
        assert "new" not in store.tables()


def test_a_load_stops_while_the_driver_computes(computing):
    computing.load([{"id": 1}])
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) AS n FROM r"
    stop("load", computing.address, "out.csv", "--query", endless)


def test_an_interrupted_import_is_no_missing_extra(write, monkeypatch):
    write("interrupted.py", "raise ImportError('initialization failed') from KeyboardInterrupt()")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(KeyboardInterrupt):
        require("interrupted", "duckdb")

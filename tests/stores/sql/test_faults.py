"""Kills, locks and lost servers."""

import os
import select
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from every_store import SQL_STORES, DuckDB, PostgreSQL, SQLite, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.writers.formats import writer_for

store = store_fixture(SQL_STORES)
in_a_file = store_fixture([DuckDB, SQLite])

# Forks a load for each number that it is sent, and kills it after that many of its steps that change anything.
KILLER = """
import os, re, signal, sys
import rowmill
from rowmill.writers.formats import writer_for

address, options = sys.argv[1], eval(sys.argv[2])
session = writer_for(address, {}).session
left, STEPS = 0, "BEGIN|CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|COMMIT|CHECKPOINT"

def count(owner, name, matters=lambda *arguments: True):
    real = getattr(owner, name)

    def counted(*arguments, **keywords):
        global left
        result = real(*arguments, **keywords)
        if matters(*arguments):
            left -= 1
            if not left:
                os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, counted)

count(session.store, "run", lambda _, sql: re.match(STEPS, sql))
count(session, "insert", lambda *_: "duckdb" not in address)
count(os, "link")
import rowmill.api, rowmill.pipeline.loading.load, rowmill.pipeline.checks.catalog, rowmill.readers.csv.reader
for line in sys.stdin:
    left = int(line)
    if not (child := os.fork()):
        rowmill.load("b.csv", address, table="t", **options)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def state(store):
    if store.is_untouched():
        return None
    return sorted(store.rows("SELECT * FROM t")), [Path(entry.path).name for entry in store.history()], store.tables()


@pytest.mark.parametrize(
    ("options", "rows", "files"),
    [
        pytest.param({}, [(2, 6.12), (3, 7.0)], ["b.csv"], id="first-load"),
        pytest.param({"mode": "append"}, [(1, 5), (2, 0), (2, 6.12), (3, 7)], ["a.csv", "b.csv"], id="append"),
        pytest.param({"mode": "replace"}, [(2, 6.12), (3, 7.0)], ["b.csv"], id="replace"),
        pytest.param(
            {"mode": "merge", "key": "id", "evolve": True},
            [(1, 5.0), (2, 6.12), (3, 7.0)],
            ["a.csv", "b.csv"],
            id="merge-and-evolve",
        ),
    ],
)
def test_a_kill_between_any_two_steps_leaves_the_old_state_or_the_new(store, write, options, rows, files):
    write("b.csv", "id,toll", "2,6.12", "3,7")
    if options:
        store.load(write("a.csv", "id,toll", "1,5", "2,0"), types={} if "evolve" in options else {"toll": "DOUBLE"})
    before, after = state(store), (rows, files, ["_rowmill", "t"])
    command = [sys.executable, "-c", KILLER, store.address, repr(options)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        steps = 0
        while (found := state(store)) == before:
            steps += 1
            print(steps, file=killer.stdin, flush=True)
            assert int(killer.stdout.readline()) == -signal.SIGKILL
    assert found == after
    assert steps > 3
    assert store.load("b.csv", mode="append").rows_written == 0
    assert not [path for path in Path().iterdir() if path.name.startswith(".")]


@contextmanager
def locked(store):
    if store.name == "duckdb":
        program = f"import duckdb; held = duckdb.connect({store.address!r}); print(flush=True); input()"
        with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            holder.stdout.readline()
            try:
                yield
            finally:
                holder.communicate(b"\n")
    else:
        with store.cursor() as cursor:
            for statement in ["BEGIN IMMEDIATE"] if store.name == "sqlite" else ["BEGIN", "LOCK TABLE t"]:
                cursor.execute(statement)
            yield


def test_a_locked_database_is_reported(store, write):
    store.load(write("a.csv", "id", "1"))
    with locked(store), pytest.raises(RowmillError, match="Another program is using it"):
        store.load(write("b.csv", "id", "2"), mode="append", wait=0)
    store.load("b.csv", mode="append")
    assert store.column("id") == [1, 2]


def test_a_sqlite_reader_that_blocks_the_commit_changes_nothing(write):
    store = SQLite()
    store.load(write("a.csv", "id", "1"))
    with store.cursor() as cursor:
        cursor.execute("BEGIN").execute("SELECT * FROM t").fetchall()
        with pytest.raises(RowmillError, match="locked"):
            store.load(write("b.csv", "id", "2"), mode="append", wait=0)
    assert store.column("id") == [1]


def test_first_loads_from_several_threads_all_land_once(store, write):
    names = [write(f"{n}.csv", "id", str(n)) for n in range(3)]
    with ThreadPoolExecutor(6) as pool:
        loads = [pool.submit(store.load, name, mode="append", wait=60) for name in names * 2]
        assert sum(load.result().rows_written for load in loads) == 3
    assert sorted(store.column("id")) == [0, 1, 2]


def test_first_loads_of_different_tables_share_one_new_schema():
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with closing(PostgreSQL()) as store, ThreadPoolExecutor(1) as pool:
        with rowmill.transaction(store.address) as block:
            block.load([{"id": 1}], table="fresh.a")
            second = pool.submit(rowmill.load, [{"id": 2}], store.address, table="fresh.b", wait=60)
            while not (second.done() or store.rows(waiting)):
                time.sleep(0.01)
        second.result()
        assert (store.column("id", "fresh.a"), store.column("id", "fresh.b")) == ([1], [2])


def test_the_log_of_a_deleted_database_is_not_played_into_a_new_one(in_a_file, write):
    stale = Path(in_a_file.address + (".wal" if in_a_file.name == "duckdb" else "-journal"))
    stale.write_bytes(b"\1" * 600)
    in_a_file.load(write("a.csv", "id", "1"))
    assert not stale.exists()


def test_folders_are_made_for_a_new_database_and_removed_if_it_fails(in_a_file, write):
    path = f"new/deep/o.{in_a_file.name}"
    with pytest.raises(RowmillError):
        rowmill.load(write("a.csv", "id", "x"), path, types={"id": "INT"})
    assert not Path("new").exists()
    rowmill.load("a.csv", path)
    assert [each.name for each in Path("new/deep").iterdir()] == [f"o.{in_a_file.name}"]


@contextmanager
def relay(address, cut_at):
    """The test server, behind a loopback relay that drops a connection when the client sends `cut_at`."""
    parts = urlsplit(address)

    class Passing(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            with suppress(OSError), socket.create_connection((parts.hostname, parts.port or 5432)) as server:
                while True:
                    for side in select.select([client, server], [], [])[0]:
                        data = side.recv(65536)
                        if not data or (side is client and cut_at in data):
                            return
                        (server if side is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Passing) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        place = f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{listener.server_address[1]}"
        try:
            yield parts._replace(netloc=place, query="sslmode=disable&gssencmode=disable").geturl()
        finally:
            listener.shutdown()


@pytest.mark.parametrize(
    ("cut_at", "said"), [(b"the last row", "(?i)closed|reset|pipe"), (b"COMMIT\0", "whole or not at all")]
)
def test_a_server_that_goes_away_changes_nothing(write, cut_at, said):
    with closing(PostgreSQL()) as store:
        store.load(write("a.csv", "note", "first"))
        write("b.csv", "note", *["more"] * 3000, "the last row")
        with relay(store.address, cut_at) as address, pytest.raises(RowmillError, match=said):
            rowmill.load("b.csv", address, table="t", mode="append", partition_bytes=4000)
        assert store.column("note") == ["first"]
        assert store.load("b.csv", mode="append").rows_written == 3001


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "vertica"])
@pytest.mark.parametrize("password", ["hunter2", "hun%zzter2", "hunter2%40x"])
def test_a_password_appears_nowhere(cli, write, scheme, password):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"{scheme}://me:{password}@127.0.0.1:{unanswered.getsockname()[1]}/db"
        for words in (["load", write("a.csv", "id", "1"), address], ["show", address], ["history", address]):
            finished = cli(*words)
            assert finished.code == 1 and "127.0.0.1" in finished.err and "ter2" not in finished.err
    assert "ter2" not in repr(writer_for(address, {}))


def test_no_password_reaches_a_receipt_or_a_ledger(write):
    with closing(PostgreSQL()) as store:
        password = urlsplit(store.address).password or pytest.skip("the test server has no password")
        receipts = [store.load(write("a.csv", "id", "1")), rowmill.load(store.address, "copy.sqlite")]
        assert f":{password}@" not in repr([*receipts, rowmill.history("copy.sqlite"), store.history()])


def test_a_first_load_survives_the_hidden_folder_vanishing_as_it_is_made(write, monkeypatch):
    make, clashes = os.mkdir, []

    def clash_once(path, *arguments):
        if str(path).endswith(".new") and not clashes:
            clashes.append(path)
            raise FileExistsError
        make(path, *arguments)

    monkeypatch.setattr(os, "mkdir", clash_once)
    rowmill.load(write("a.csv", "n", "1"), "db.sqlite")
    assert clashes
    assert rowmill.read("db.sqlite")["n"].to_pylist() == [1]

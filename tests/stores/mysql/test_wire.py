"""A server that asks for a local file never gets one, and one that goes away changes nothing."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from every_store import MariaDB, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.stores.mysql import wire
from rowmill.stores.mysql.database import MySQLDatabase

store = store_fixture([MariaDB])


@pytest.mark.parametrize("how", ["query", "stream", "load"])
def test_a_request_for_a_file_gets_only_what_is_being_sent(store, write, how):
    store.require_local_infile()
    store.run("CREATE TABLE t (s TEXT)")
    request = f"LOAD DATA LOCAL INFILE '{Path(write('private.txt', 'private')).absolute()}' INTO TABLE t"
    database = MySQLDatabase(store.address, 1)
    with database.connected(store.address, read_only=False):
        if how == "load":
            database.connection.load(request, [memoryview(b"ours\n")])
            database.run("COMMIT")
        else:
            with pytest.raises(RowmillError, match="asked for a local file"):
                database.run(request) if how == "query" else list(database.stream(request))
            assert not database.connection.is_open
    assert store.column("s") == ["ours"] * (how == "load")


def test_a_result_that_was_left_half_read_does_not_spoil_the_next(store, monkeypatch):
    monkeypatch.setattr(wire, "PARTITION_BYTES", 1)
    database = MySQLDatabase(store.address, 1)
    with database.connected(store.address, read_only=False):
        stream = database.stream("SELECT 1 UNION SELECT 2")
        assert next(stream)[0].to_pylist() == [1]
        with pytest.raises(RowmillError, match="still giving a result"):
            database.run("SELECT 3")
        stream.close()
        assert database.rows("SELECT 3") == [(3,)]


@contextmanager
def relay(store, cut_at):
    """The test server, behind a loopback relay that drops a connection when the client sends `cut_at`."""

    class Passing(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            with suppress(OSError), socket.create_connection((store.server.hostname, store.server.port)) as server:
                while True:
                    for side in select.select([client, server], [], [])[0]:
                        if not (data := side.recv(2**20)) or (side is client and cut_at in data):
                            return
                        (server if side is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Passing) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        login = store.server.netloc.rpartition("@")[0]
        try:
            yield f"mysql://{login}@127.0.0.1:{listener.server_address[1]}/{store.database}?ssl-mode=DISABLED"
        finally:
            listener.shutdown()


@pytest.mark.parametrize(
    ("mode", "cut_at", "said"),
    [("append", b"the last row", "Lost|gone away"), ("replace", b"RENAME", "whole or not at all")],
)
def test_a_server_that_goes_away_changes_nothing(store, write, mode, cut_at, said):
    store.load(write("a.csv", "note", "first"))
    write("b.csv", "note", *["more"] * 3000, "the last row")
    with relay(store, cut_at) as address, pytest.raises(RowmillError, match=said) as failure:
        rowmill.load("b.csv", address, table="t", mode=mode, partition_bytes=4000)
    assert store.server.password not in str(failure.value)
    assert (store.column("note"), store.tables()) == (["first"], ["_rowmill", "t"])
    assert store.load("b.csv", mode="append").rows_written == 3001

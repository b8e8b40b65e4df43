"""Files on an SFTP server, which runs on loopback and serves the test's own folder."""

import asyncio
import threading
from pathlib import Path

import asyncssh
import pyarrow as pa
import pytest

import rowmill


class Login(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, user, password):
        return password == "hunter2"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of the folder `served`. A file with `drop` in its name cuts the connection when it is used."""

    class Files(asyncssh.SFTPServer):
        def open(self, path, *how):
            if b"drop" in path:
                self.connection.abort()
            return super().open(path, *how)

    async def listen():
        keys, files = [asyncssh.generate_private_key("ssh-ed25519")], lambda channel: Files(channel, chroot=b"served")
        return await asyncssh.listen("127.0.0.1", 0, server_factory=Login, server_host_keys=keys, sftp_factory=files)

    # The client would otherwise offer the keys of whoever runs the tests.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    Path("served").mkdir()
    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"sftp://me:hunter2@127.0.0.1:{listener.get_port()}"
    loop.call_soon_threadsafe(listener.close)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_a_file_is_written_replaced_and_read(server, name):
    table = pa.table({"n": pa.array(range(50_000), pa.int32())})
    rowmill.load([{"old": 1}], f"{server}/new/deep/{name}")
    rowmill.load(table, f"{server}/new/deep/{name}", mode="replace")
    assert [each.name for each in Path("served/new/deep").iterdir()] == [name]
    assert rowmill.read(f"served/new/deep/{name}") == rowmill.read(f"{server}/new/") == table


def test_a_wrong_password_is_our_error(server):
    address = server.replace("hunter2", "hunter3") + "/a.csv"
    with pytest.raises(rowmill.ReadError, match="Authentication failed") as reading:
        rowmill.read(address)
    with pytest.raises(rowmill.WriteError, match="Authentication failed") as writing:
        rowmill.load([{"n": 1}], address)
    assert "hunter" not in f"{reading.value} {writing.value}"


def test_a_connection_that_drops_is_our_error(server, write):
    write("served/drop.csv", "n", "1")
    with pytest.raises(rowmill.ReadError):
        rowmill.read(f"{server}/drop.csv")
    with pytest.raises(rowmill.WriteError):
        rowmill.load([{"n": 1}], f"{server.replace('me:', 'you:')}/drop/a.csv")

"""A PyMySQL connection that sends rows from memory, and receives them as Arrow columns.

For both it uses the driver's packet layer. The driver's own LOAD DATA LOCAL opens whichever file the server names,
and its cursors make a Python object of every value.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from rowmill.readers.reader import PARTITION_BYTES
from rowmill.schema import arrays
from rowmill.schema.errors import require
from rowmill.stores.mysql.results import columns_of
from rowmill.stores.sql.syntax.names import TableName

_QUERY, _PREPARE, _CLOSE_PREPARED = 3, 22, 25
_LOCAL_FILES = 128
_PACKET_BYTES = 2**16
_UNASKED = "the server asked for a local file, which rowmill never sends"


class MySQLConnection:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._driver = require("pymysql", "mysql")
        # The server is told that it may ask for data. The driver is not, so it refuses to open any file.
        settings = settings | {"charset": "utf8mb4", "client_flag": _LOCAL_FILES, "local_infile": False}
        try:
            self._link = self._driver.connect(**settings)
        except RuntimeError:
            # Without TLS, MySQL's default login encrypts the password, and the driver fails so if it cannot.
            require("cryptography", "mysql")
            raise
        self._is_streaming = False
        self._unread: Iterator[bytes] = iter(())
        """The rest of a result that was abandoned. A server cannot be told to stop, short of hanging up."""
        self.stand_ins: dict[TableName, TableName] = {}
        """The hidden tables that take these names at the commit, and that this connection already knows by them."""

    @property
    def is_open(self) -> bool:
        return bool(self._link.open)

    def close(self) -> None:
        self._link._force_close()

    def quit(self) -> None:
        if self.is_open:
            self._link.close()

    @contextmanager
    def _exchange(self) -> Iterator[Any]:
        """Only the server's own error ends an exchange in good order. After any other, the two are out of step."""
        if self._is_streaming or not self.is_open:
            state = "is still giving a result" if self.is_open else "is closed"
            raise self._driver.InterfaceError(0, f"the connection {state}")
        try:
            for _ in self._unread:
                pass
            yield self._link
        except self._driver.MySQLError:
            raise
        except BaseException as error:
            self.close()
            if isinstance(error, RuntimeError) and "LOAD_LOCAL" in str(error):
                raise self._driver.InterfaceError(0, _UNASKED) from None
            raise

    def query(self, sql: str) -> tuple[list[tuple[Any, ...]], int]:
        """The rows, and the number of warnings."""
        with self._exchange() as link, link.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()), cursor.warning_count

    def load(self, sql: str, pieces: Iterable[memoryview]) -> tuple[int, int]:
        """Run a LOAD DATA LOCAL, which gets `pieces` whatever file it asks for. Counts the new rows and warnings."""
        with self._exchange() as link:
            link._execute_command(_QUERY, sql)
            if (answer := link._read_packet()).is_load_local_packet():
                for piece in pieces:
                    for start in range(0, len(piece), _PACKET_BYTES):
                        link.write_packet(bytes(piece[start : start + _PACKET_BYTES]))
                link.write_packet(b"")
                answer = link._read_packet()
            if not answer.is_ok_packet():
                raise ConnectionError(_UNASKED if answer.is_load_local_packet() else "the server's answer is garbled")
            done = self._driver.protocol.OKPacketWrapper(answer)
            return done.affected_rows, done.warning_count

    def _ask(self, command: int, sql: str) -> Any:
        self._link._execute_command(command, sql)
        if (answer := self._link._read_packet()).is_load_local_packet():
            raise ConnectionError(_UNASKED)
        return answer

    def _descriptions(self, count: int) -> list[Any]:
        fields = [self._link._read_packet(self._driver.protocol.FieldDescriptorPacket) for _ in range(count)]
        if fields:
            self._link._read_packet()
        return fields

    def fields(self, sql: str) -> list[Any]:
        """The driver's descriptions of the columns that a statement would give. It is prepared, and never run."""
        with self._exchange() as link:
            _, statement, columns, parameters = self._ask(_PREPARE, sql).read_struct("<B4sHH")
            self._descriptions(parameters)
            fields = self._descriptions(columns)
            link._execute_command(_CLOSE_PREPARED, statement)
            return fields

    def _row_packets(self) -> Iterator[bytes]:
        while not (packet := self._link._read_packet()).is_eof_packet():
            yield packet.get_all_data()

    def stream(self, sql: str) -> Generator[list[pa.Array], None, None]:
        with self._exchange():
            fields = self._descriptions(self._ask(_QUERY, sql).read_length_encoded_integer())
            packets = self._row_packets()
            self._is_streaming = True
            try:
                while rows := _some(packets):
                    yield _decoded(rows, fields)
            except GeneratorExit:
                self._unread = packets
            finally:
                self._is_streaming = False


def _some(packets: Iterator[bytes]) -> list[bytes]:
    rows, size = [], 0
    for row in packets:
        rows.append(row)
        if (size := size + len(row) + 32) >= PARTITION_BYTES:
            break
    return rows


def _decoded(rows: Sequence[bytes], fields: Sequence[Any]) -> list[pa.Array]:
    starts = arrays.offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))[:-1]
    return columns_of(b"".join(rows), starts, fields)

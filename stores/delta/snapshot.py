"""One version of a Delta table: its columns, its files, and what rowmill keeps with it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

import attrs
import pyarrow as pa

from rowmill.readers.files.file import detail_of
from rowmill.readers.files.systems import is_remote
from rowmill.schema import arrays
from rowmill.schema.entity import Entity, Field
from rowmill.schema.errors import ReadError, require
from rowmill.schema.options.declaring import as_path
from rowmill.schema.passwords import without_passwords
from rowmill.schema.types import MAX_DIGITS, is_bytes
from rowmill.stores.delta.table_files import TableFiles, log_name
from rowmill.stores.folder.record import StoredRecord
from rowmill.stores.folder.table_parts import Part
from rowmill.stores.storage import reconcile

APPLICATION = "rowmill"
"""Its version in the log names the record. Delta carries that through checkpoints and log cleanup."""
RECORDS = "_rowmill"
"""The folder of the records. Vacuum passes over names that start with an underscore."""


def native(dtype: pa.DataType) -> pa.DataType | None:
    """The Delta type that holds every value of this one."""
    kinds = pa.types
    if kinds.is_integer(dtype):
        return pa.decimal128(20, 0) if dtype == pa.uint64() else pa.int64()
    if kinds.is_timestamp(dtype):
        return None if dtype.unit == "ns" else pa.timestamp("us", dtype.tz and "UTC")
    if kinds.is_decimal(dtype):
        return dtype if dtype.precision <= MAX_DIGITS else None
    if kinds.is_nested(dtype):
        return _nested(dtype)
    if kinds.is_time(dtype) or kinds.is_duration(dtype) or kinds.is_null(dtype):
        return None
    return pa.binary() if is_bytes(dtype) else pa.float32() if dtype == pa.float16() else dtype


def _nested(dtype: pa.DataType) -> pa.DataType | None:
    is_map = pa.types.is_map(dtype)
    fields = [dtype.key_field, dtype.item_field] if is_map else [dtype.field(at) for at in range(dtype.num_fields)]
    names, members = [field.name for field in fields], [native(field.type) for field in fields]
    if not members or any(member is None for member in members) or len(set(map(str.lower, names))) < len(names):
        return None
    if pa.types.is_struct(dtype):
        return pa.struct(zip(names, members, strict=True))
    return (pa.map_ if is_map else pa.list_)(*members)


@contextmanager
def delta_errors(name: str) -> Iterator[Any]:
    """Gives the library, and turns its failures into a ReadError."""
    deltalake = require("deltalake", "delta")
    try:
        yield deltalake
    except (deltalake.exceptions.DeltaError, OSError, pa.ArrowException) as error:
        raise ReadError(
            f"{name}: cannot read as a Delta table: {without_passwords(detail_of(error), name)}."
        ) from error


class Snapshot:
    def __init__(self, files: TableFiles) -> None:
        self.name, self.files = files.name, files
        with delta_errors(self.name) as deltalake:
            self.table = deltalake.DeltaTable(files.uri, storage_options=files.storage_options())
            self.metadata, self.protocol = self.table.metadata(), self.table.protocol()
            self.record_number: int = self.table.transaction_version(APPLICATION) or 0
            self.fields: list[dict[str, Any]] = json.loads(self.table.schema().to_json())["fields"]
            self.real = Entity(map(_column, pa.schema(self.table.schema().to_arrow()), self.fields))

    @cached_property
    def record(self) -> StoredRecord:
        if not self.record_number:
            return StoredRecord()
        path = f"{RECORDS}/{self.record_number}.json"
        try:
            return StoredRecord.load(self.files.read(path), self.name)
        except OSError as error:
            raise ReadError(
                f"{self.name}: cannot read {path}, its entity and ledger: {detail_of(error)}. "
                'Restore that file, or load afresh with `mode="replace", recreate=True`.'
            ) from error

    @cached_property
    def entity(self) -> Entity:
        return reconcile(self.record.entity, self.real, native)

    @property
    def is_plain(self) -> bool:
        """Whether its files hold just its rows, under its columns' names."""
        harmless = {"timestampNtz", "vacuumProtocolCheck", "v2Checkpoint", "columnMapping"}
        return harmless.issuperset(self.protocol.reader_features or ()) and self.setting("columnMapping.mode") in (
            "",
            "none",
        )

    def setting(self, name: str) -> str:
        return str(self.metadata.configuration.get(f"delta.{name}", "")).lower()

    @cached_property
    def _files(self) -> pa.Table:
        with delta_errors(self.name):
            return pa.table(self.table.get_add_actions())

    @property
    def has_files(self) -> bool:
        """A latest commit that adds a file answers this without the statistics of all the others."""
        with suppress(OSError, ValueError):
            if any("add" in json.loads(line) for line in self.files.read(log_name(self.table.version())).splitlines()):
                return True
        return len(self._files) > 0

    @cached_property
    def addresses(self) -> dict[str, str]:
        """How the log spells each part's name."""
        return {unquote(each): each for each in self._files["path"].to_pylist()} if len(self._files) else {}

    @cached_property
    def parts(self) -> list[Part]:
        """In the order in which they were written."""
        files, names = self._files, self.metadata.partition_columns
        if not len(files):
            return []
        values = {name: arrays.whole(files["partition"]).field(name) for name in names}
        facts = (files[name].to_pylist() for name in ("path", "size_bytes", "num_records", "modification_time"))
        parts = [
            Part(
                name=unquote(address),
                location=self._location(address),
                access=self.files.access,
                values={name: pa.concat_arrays([values[name].slice(row, 1)]) for name in names},
                size=size,
                num_rows=rows,
                place=modified,
            )
            for row, (address, size, rows, modified) in enumerate(zip(*facts, strict=True))
        ]
        return sorted(parts, key=lambda part: (part.place, part.name.rpartition("/")[2]))

    def _location(self, address: str) -> str:
        """The log gives a URI, which may be absolute, and which Hadoop may spell file:/a or s3a://a."""
        if re.match(r"file:/", address, re.IGNORECASE):
            return as_path(f"file://{urlsplit(address).path}")
        if is_remote(address):
            return unquote(re.sub("^s3[an]:", "s3:", address))
        return unquote(address) if address.startswith("/") else f"{self.files.place}/{unquote(address)}"


def _column(column: pa.Field, declared: dict[str, Any]) -> Field:
    field = Field(column.name, column.type, required=not column.nullable)
    length = re.search(r"^(?:var)?char\((\d+)\)", str(declared["metadata"].get("__CHAR_VARCHAR_TYPE_STRING", "")))
    return attrs.evolve(field, max_length=int(length[1])) if length else field

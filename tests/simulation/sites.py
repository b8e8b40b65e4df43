"""A place for several tables in each kind of store, which the store's own client reads."""

from collections import Counter
from copy import copy
from pathlib import Path

import numpy as np
import pyarrow as pa
from every_store import SqlStore

SCHEMA = "stage"
tally = Counter()
"""What a long run has tried."""


def in_order(rows):
    """A number may be read back as 7 or as 7.0."""
    return sorted(rows, key=lambda row: repr([float(v) if isinstance(v, int) else v for _, v in sorted(row.items())]))


def without_stamps(row):
    """Of a version's times, only whether it has ended is kept."""
    ended = {"is_closed": row["_valid_to"] is not None} if "_valid_to" in row else {}
    return {name: value for name, value in row.items() if not name.startswith("_")} | ended


class Database:
    def __init__(self, store):
        self._store = store

    def place(self, table, schema=False):
        """The options that name a table to a writer. With no table, those for `each`."""
        if table and schema and table == "sales":
            return {"path": self._store.address, "table": f"{SCHEMA}.{table}"}
        named = {"table": table, "schema": SCHEMA if schema else None}
        return {"path": self._store.address} | {name: value for name, value in named.items() if value}

    def rows(self, table, schema=False):
        """None if there is no such table."""
        with self._store.cursor() as cursor:
            try:
                cursor.execute(f"SELECT * FROM {f'{SCHEMA}.' * schema}{table}")
            except Exception as error:
                if not any(words in str(error) for words in ("no such table", "not exist", "n't exist")):
                    raise
                return None
            return [dict(zip((c[0] for c in cursor.description), row, strict=True)) for row in cursor.fetchall()]


class Folder:
    def __init__(self, store):
        self._store, self._format = store, store.name.removesuffix("-s3").removesuffix("-sparse")
        self._start, _, self._suffix = store.address.rpartition("out")
        self._layout = {"dimensions": "id"} if store.name.endswith("sparse") else {}

    def _address(self, table):
        return f"{self._start}lake/{table}{self._suffix}"

    def place(self, table, schema=False):
        if table:
            return {"path": self._address(table)} | (self._layout if table in ("sales", "shops") else {})
        return {"path": f"{self._start}lake/", "format": self._format} | self._layout

    def rows(self, table, schema=False):
        store = copy(self._store)
        store.address = self._address(table)
        if not self._exists(store):
            return None
        if not store.name.startswith("tiledb"):
            return store.table().to_pylist()
        import tiledb

        with tiledb.open(store.uri, ctx=store.context) as array:
            if not (domain := array.nonempty_domain()):
                return []
            found = array[:] if array.schema.sparse else array[int(domain[0][0]) : int(domain[0][1]) + 1]
        return pa.table({name: np.ma.asarray(values).tolist() for name, values in found.items()}).to_pylist()

    @staticmethod
    def _exists(store):
        if not store.address.startswith("s3://"):
            return Path(store.address).exists()
        start = store.address.split("/", 3)[3] + "/"
        return any(key.startswith((start + "_delta_log/0", start + "__schema/_")) for key in list(store.bucket.keys()))


def site_in(store):
    site = Database(store) if isinstance(store, SqlStore) else Folder(store)
    site.evolves, site.needs_key = store.evolves, store.name.endswith("sparse")
    site.has_schemas = store.name in ("duckdb", "postgresql")
    site.commits_together = isinstance(store, SqlStore) and store.name != "mysql"
    return site

"""The stores that the conformance suite runs over, each behind a small adapter that uses the store's own client.

To add one, subclass `Store` and list it in `SQL_STORES`, or in `STORES` of `every_folder_store.py`.
"""

import os
import sqlite3
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import rowmill


class Store:
    """One destination, empty at first, in the test's own scratch folder or database."""

    name: str
    address: str
    """What a user passes to `load` and `read`."""
    options: dict = {}  # noqa: RUF012
    """Options that both `load` and `read` need, such as the table."""

    merges = True
    evolves = True
    rebuilds = True
    """Whether `replace` may bring other columns."""
    transactions = True
    """Whether `rowmill.transaction` takes several loads to its table."""
    ignores_case = True
    """Whether columns `a` and `A` are refused."""
    keeps_order = True
    """Whether rows read back in the order in which they were loaded."""
    on_disk = True
    """Whether a limit on the size of this process's files is a full disk to it."""
    refused_floats: tuple = ()
    """Those of "nan", "inf", "-inf" and "-0.0" that a load refuses, since the store would change them."""
    drops_sign_of_zero = False
    """Whether -0.0 becomes 0.0, with a notice."""
    refuses_nul = False
    """Whether a load refuses text with a NUL character."""

    def column(self, name):
        """One column's values, with None for null, as the store's own client reads them."""
        raise NotImplementedError

    def names(self):
        """The columns, as the store's own client lists them."""
        raise NotImplementedError

    def is_untouched(self):
        """Whether nothing at all has been created."""
        return not Path(self.address).exists()

    def close(self):
        pass

    def load(self, source, **options):
        return rowmill.load(source, self.address, **self.options, **options)

    def read(self, **options):
        return rowmill.read(self.address, **self.options, **options)

    def history(self):
        return rowmill.history(self.address, **self.options)

    @property
    def words(self):
        """The destination, on the command line."""
        return [self.address, *(word for key, value in self.options.items() for word in (f"--{key}", value))]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class SqlStore(Store):
    options = {"table": "t"}  # noqa: RUF012

    def connect(self):
        """A connection of the kind that the `connection` option takes, which commits each statement."""
        raise NotImplementedError

    @contextmanager
    def cursor(self):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            yield cursor

    def run(self, *statements):
        with self.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def rows(self, query):
        with self.cursor() as cursor:
            cursor.execute(query)
            return [tuple(row) for row in cursor.fetchall()]

    def column(self, name, table="t"):
        return [value for (value,) in self.rows(f"SELECT {quoted(name)} FROM {table}")]

    def names(self, table="t"):
        with self.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {table} LIMIT 0")
            return [column[0] for column in cursor.description]

    def tables(self):
        """Every table, rowmill's own included."""
        listed = "SELECT table_name FROM information_schema.tables WHERE table_schema NOT IN "
        return sorted(name for (name,) in self.rows(listed + "('pg_catalog', 'information_schema')"))


class DuckDB(SqlStore):
    name = "duckdb"

    def __init__(self):
        self.address = str(Path(f"{uuid.uuid4().hex[:8]}-store.duckdb").absolute())

    def connect(self):
        import duckdb

        return duckdb.connect(self.address)


class SQLite(SqlStore):
    name = "sqlite"
    drops_sign_of_zero = True

    def __init__(self):
        self.address = str(Path(f"{uuid.uuid4().hex[:8]}-store.sqlite").absolute())

    def connect(self):
        return sqlite3.connect(self.address, isolation_level=None)

    def tables(self):
        return sorted(name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'"))


def postgresql_server():
    address = os.environ.get("ROWMILL_TEST_POSTGRESQL")
    if not address:
        reason = "no PostgreSQL server: set ROWMILL_TEST_POSTGRESQL, or run the tests under .ci/with-postgresql"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return address


class PostgreSQL(SqlStore):
    """A database of its own on the test server."""

    name = "postgresql"
    ignores_case = False
    on_disk = False
    refuses_nul = True

    def __init__(self):
        from urllib.parse import urlsplit

        self.address = self._server = postgresql_server()
        self.database = f"rowmill_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {self.database} TEMPLATE template0")
        self.address = urlsplit(self._server)._replace(path=f"/{self.database}").geturl()

    def connect(self):
        import psycopg

        return psycopg.connect(self.address, autocommit=True)

    def is_untouched(self):
        return not self.tables()

    def close(self):
        self.address = self._server
        self.run(f"DROP DATABASE {self.database} WITH (FORCE)")


class MariaDB(SqlStore):
    """A database of its own on the test server, which may also be MySQL."""

    name = "mysql"
    on_disk = False
    refused_floats = ("nan", "inf", "-inf")
    drops_sign_of_zero = True

    def __init__(self):
        from urllib.parse import urlsplit

        if not (address := os.environ.get("ROWMILL_TEST_MYSQL")):
            reason = "no MySQL server: set ROWMILL_TEST_MYSQL, or run the tests under .ci/with-mariadb or with-mysql"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        self.server, self.database = urlsplit(address), None
        self.run(f"CREATE DATABASE {(database := f'rowmill_{uuid.uuid4().hex}')}")
        self.database, self.address = database, self.server._replace(path=f"/{database}").geturl()

    def connect(self):
        import pymysql

        server = self.server
        login = {"host": server.hostname, "port": server.port, "user": server.username, "password": server.password}
        # A test's own tables may have no key, as if they were older than the server's rule.
        start = "SET sql_mode = 'ANSI_QUOTES' /*!80013 , sql_require_primary_key = OFF */"
        is_plain = "ssl_mode" not in server.query
        return pymysql.connect(
            **login, database=self.database, autocommit=True, init_command=start, ssl_disabled=is_plain
        )

    def require_local_infile(self):
        if self.rows("SELECT @@local_infile") != [(1,)]:
            pytest.skip("this server has local_infile off")

    def tables(self):
        return sorted(name for (name,) in self.rows("SHOW TABLES"))

    def is_untouched(self):
        return self.tables() in ([], ["_rowmill"])

    def close(self):
        self.run(f"DROP DATABASE {self.database}")


class Vertica(SqlStore):
    """A schema of its own on the server that ROWMILL_TEST_VERTICA names."""

    name = "vertica"
    evolves = False
    transactions = False
    keeps_order = False
    on_disk = False
    refuses_nul = True

    def __init__(self):
        self.address = os.environ.get("ROWMILL_TEST_VERTICA") or pytest.skip("set ROWMILL_TEST_VERTICA to a server")
        self.schema = f"rowmill_{uuid.uuid4().hex}"
        self.options = {"table": f"{self.schema}.t"}
        self.run(f"CREATE SCHEMA {self.schema}")

    def connect(self):
        import vertica_python

        return vertica_python.connect(dsn=self.address, autocommit=True)

    def column(self, name, table="t"):
        return super().column(name, f"{self.schema}.{table}")

    def names(self, table="t"):
        return super().names(f"{self.schema}.{table}")

    def tables(self):
        listed = f"SELECT table_name FROM v_catalog.tables WHERE table_schema = '{self.schema}'"
        return sorted(name for (name,) in self.rows(listed))

    def is_untouched(self):
        return "t" not in self.tables()

    def close(self):
        self.run(f"DROP SCHEMA {self.schema} CASCADE")


class Shelf(Store):
    """The store of the package in tests/plugin."""

    name, address = "shelf", "out.shelf"
    transactions = ignores_case = False

    def table(self):
        import pyarrow as pa

        return pa.ipc.open_file(Path(self.address).read_bytes()).read_all()

    def column(self, name):
        return self.table()[name].to_pylist()

    def names(self):
        return self.table().column_names


SQL_STORES = [DuckDB, SQLite, PostgreSQL]


def all_stores():
    from every_folder_store import S3_STORES, STORES

    if only := os.environ.get("ROWMILL_TEST_ONLY_STORE"):
        return [globals()[only]]
    vertica = [Vertica] if os.environ.get("ROWMILL_TEST_VERTICA") else []
    return [*SQL_STORES, MariaDB, *STORES, *S3_STORES, *vertica]


def store_fixture(kinds):
    """A fixture that gives each of these stores in turn: `store = store_fixture(SQL_STORES)`."""

    @pytest.fixture(params=kinds, ids=lambda kind: kind.name)
    def store(request, in_scratch_folder):
        with closing(request.param()) as opened:
            yield opened

    return store

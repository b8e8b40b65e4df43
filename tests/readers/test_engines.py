import sqlite3
import subprocess
import sys
import traceback
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from every_store import SQL_STORES, MariaDB, store_fixture

import rowmill
from rowmill.readers.engines import as_address
from rowmill.stores.mysql.address import driver_settings

store = store_fixture([*SQL_STORES, MariaDB])
SERVER = "postgresql+psycopg://ann:hush@127.0.0.1:9/shop"


def test_each_store_is_reached(store):
    url = sa.make_url(store.address if "://" in store.address else f"{store.name}:///{store.address}")
    driver = {"postgresql": "psycopg", "mysql": "pymysql", "sqlite": "pysqlite"}.get(url.drivername)
    url = url.set(drivername=f"{url.drivername}+{driver or 'any'}")
    engine = sa.create_engine(url) if driver else url
    rowmill.load([{"n": 1}], engine, **store.options)
    assert store.column("n") == [1]
    assert rowmill.read(engine, **store.options).to_pylist() == [{"n": 1}]


def test_an_engine_goes_wherever_an_address_does(write, monkeypatch):
    engine = sa.create_engine("sqlite:///my shop.data?timeout=5", connect_args={"check_same_thread": False})
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    write("elsewhere/a.csv", "n,word", "1,one")
    write("b.csv", "n,word", "2,two")
    monkeypatch.chdir("elsewhere")
    with rowmill.transaction(engine, table="t", mode="append", track=True) as block:
        block.load("a.csv")
    rowmill.Pipeline("../b.csv").write(engine, table="t", mode="append").run()
    assert len(rowmill.history(engine)) == 2
    rowmill.undo(engine)
    rows = [{"n": 1, "word": "one"}]
    assert rowmill.Pipeline([{"n": 1}]).lookup(engine, "n", "word").to_table().to_pylist() == rows
    assert rowmill.Pipeline(engine).select("n", "word").to_table().to_pylist() == rows
    assert rowmill.read(rowmill.SQLiteReader(engine), columns=["n", "word"]).to_pylist() == rows
    assert list(rowmill.read_each(engine)) == ["t"]
    assert rowmill.read(sa.make_url("sqlite:///../my shop.data")).num_rows == 1
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_the_drivers_get_each_part_as_it_was_given():
    parts = {"username": "a b", "password": "p@ss /+%41?#é", "host": "::1", "port": 9, "database": "my shop"}
    url = sa.URL.create("postgresql+psycopg", **parts, query={"options": "-c search_path=a"})
    found = psycopg.conninfo.conninfo_to_dict(as_address(sa.create_engine(url, connect_args={"sslmode": "require"})))
    assert [found[name] for name in ("user", "password", "host", "dbname", "options", "sslmode")] == [
        "a b", parts["password"], "::1", "my shop", "-c search_path=a", "require",
    ]  # fmt: skip
    found = driver_settings(as_address(sa.URL.create("mariadb+mysqldb", **parts, query={"read_timeout": "1"})))
    assert (found["password"].decode(), found["database"]) == (parts["password"], "my shop")


def listening(event):
    engine = sa.create_engine(SERVER)
    sa.event.listen(engine, event, lambda *_: None)
    return engine


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sa.create_engine("sqlite://"), "in memory"),
        (lambda: sa.create_engine("sqlite:///file:a?mode=memory&uri=true", poolclass=sa.NullPool), "in memory"),
        (lambda: sa.make_url("duckdb:///:memory:one"), "in memory"),
        (lambda: sa.create_engine("sqlite:///file:a.db?mode=ro&uri=true"), "not the plain path"),
        (lambda: sa.make_url("mssql+pyodbc://ann:hush@127.0.0.1/shop"), "dialect 'mssql'"),
        (lambda: sa.create_engine("sqlite:///a.db", creator=lambda: sqlite3.connect("b.db")), "`creator`"),
        (lambda: sa.create_engine(SERVER, connect_args={"dbname": "hush"}), "has 'dbname'"),
        (lambda: sa.create_engine(SERVER, connect_args={"options": "-csearch_path=a"}), "has 'options'"),
        (lambda: sa.create_engine(SERVER).execution_options(schema_translate_map={None: "a"}), "schema_translate_map"),
        (lambda: listening("connect"), "a connect listener"),
        (lambda: listening("do_connect"), "a do_connect listener"),
    ],
)
def test_an_engine_that_its_address_does_not_stand_for_is_refused(make, words):
    for use in (rowmill.read, lambda engine: rowmill.load([{"n": 1}], engine, table="t")):
        with pytest.raises(rowmill.OptionError, match=words) as raised:
            use(make())
        assert "hush" not in "".join(traceback.format_exception(raised.value))
    assert not list(Path().iterdir())


def test_the_password_is_not_shown():
    engine = sa.create_engine(SERVER, connect_args={"sslpassword": "hush"})
    assert "hush" not in repr(rowmill.Pipeline(engine).lookup(engine, "n").write(engine))


def test_the_libraries_of_such_sources_are_not_imported():
    program = "import rowmill, sys; rowmill.load(iter([[{'n': 1}]]), 'o.sqlite', table='t'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"sqlalchemy", "pydantic", "polars"}.intersection(loaded)


def test_a_connection_is_refused_for_its_engine():
    with sa.create_engine("sqlite:///a.db").connect() as open, pytest.raises(rowmill.OptionError, match="`engine`"):
        rowmill.load([{"n": 1}], open, table="t")

"""PostgreSQL and MariaDB as sources that change while they are copied."""

import datetime as dt
import random
import uuid
from contextlib import ExitStack, closing
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from every_store import DuckDB, MariaDB, PostgreSQL, SQLite, store_fixture

import rowmill
from rowmill import RowmillError

server = store_fixture([PostgreSQL, MariaDB])
pg, other = store_fixture([PostgreSQL]), store_fixture([PostgreSQL])
maria = store_fixture([MariaDB])
copy = store_fixture([DuckDB, SQLite, PostgreSQL, MariaDB])


def test_writers_that_hold_transactions_open_across_runs_lose_no_row(server):
    server.run("CREATE TABLE s (id INT PRIMARY KEY, v INT, at INT)")
    server.run("INSERT INTO s VALUES " + ", ".join(f"({id}, 0, {id})" for id in range(60)))
    rng, clock, mirror = random.Random(5), iter(range(100, 10**6)), DuckDB()
    with ExitStack() as stack:
        writers = [
            stack.enter_context(closing(stack.enter_context(closing(server.connect())).cursor())) for _ in range(3)
        ]
        for writer in writers:
            writer.execute("BEGIN")
        for run in range(12):
            for own, writer in enumerate(writers):
                # Each has its own keys, so that none waits for another.
                old, gone, new = (3 * rng.randrange(10) + own, 30 + 3 * (run % 10) + own, 100 + 3 * run + own)
                writer.execute(f"UPDATE s SET v = v + 1, at = {next(clock)} WHERE id = {old}")
                writer.execute(f"INSERT INTO s VALUES ({new}, 0, {next(clock)})")
                if run < 10:
                    writer.execute(f"DELETE FROM s WHERE id = {gone}")
                if run == 11 or rng.random() < 0.4:
                    writer.execute("COMMIT")
                    writer.execute("BEGIN")
            receipt = mirror.load(server.address, from_table="s", mode="merge", cursor="at", delete_missing=True)
            assert mirror.rows("SELECT * FROM t ORDER BY id") == server.rows("SELECT * FROM s ORDER BY id")
        assert receipt.rows_read < len(mirror.column("id"))


def test_an_append_reports_a_late_commit_once(server, cli):
    server.run("CREATE TABLE s (id INT PRIMARY KEY)", "INSERT INTO s VALUES (1), (3)")
    words = (
        "load",
        server.address,
        "o.sqlite",
        "--from-table",
        "s",
        "--mode",
        "append",
        "--cursor",
        "id",
        "--table",
        "t",
        "-q",
    )
    assert cli(*words).code == 0
    server.run("INSERT INTO s VALUES (2), (4)")
    late = cli(*words)
    assert (late.code, "missed 1 row" in late.err, "--mode merge" in late.err) == (3, True, True)
    assert (cli(*words).code, rowmill.read("o.sqlite")["id"].to_pylist()) == (0, [1, 3, 4])


@pytest.fixture
def reader(pg):
    """The address of the same database, for a role that may only read."""
    role = f"r{uuid.uuid4().hex}"
    pg.run(f"CREATE ROLE {role} LOGIN PASSWORD 'pw'", f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}")
    address = urlsplit(pg.address)
    yield address._replace(netloc=f"{role}:pw@{address.hostname}:{address.port}").geturl()
    pg.run(f"DROP OWNED BY {role}", f"DROP ROLE {role}")


def test_a_position_belongs_to_the_table_and_not_to_its_address(pg, reader, other):
    def pull(address, **options):
        return rowmill.load(address, "o.sqlite", from_table="s", table="t", mode="append", cursor="id", **options)

    for each, name in (pg, "a"), (other, "b"):
        each.run("CREATE TABLE s (id INT PRIMARY KEY, v TEXT)", f"INSERT INTO s VALUES (1, '{name}')")
    short = pg.address.replace("127.0.0.1", "127.1")
    spellings = pg.address, reader, pg.address.replace("postgresql:", "postgres:") + "?sslmode=disable", short
    assert [pull(address).rows_written for address in (*spellings, other.address)] == [1, 0, 0, 0, 1]
    pg.run("UPDATE s SET v = 'c'")
    with pytest.raises(RowmillError, match="or another like it"):
        pull(pg.address.replace("127.0.0.1", "127.0.1"))


@pytest.mark.parametrize("what", [{"from_table": "s"}, {"from_table": "v"}, {"query": "SELECT * FROM s"}])
def test_rows_that_a_policy_hides_are_not_taken_for_deleted(pg, reader, what):
    pg.run("CREATE TABLE s (id INT PRIMARY KEY)", "INSERT INTO s VALUES (1), (2)")
    pg.run("CREATE VIEW v WITH (security_invoker) AS SELECT * FROM s", "CREATE POLICY p ON s USING (id = 1)")
    options = {"table": "t", "mode": "merge", "key": "id", **what}
    assert not rowmill.load(reader, "o.sqlite", **options).notices
    pg.run("ALTER TABLE s ENABLE ROW LEVEL SECURITY")
    assert any("policies" in notice for notice in rowmill.load(reader, "o.sqlite", **options).notices)
    with pytest.raises(RowmillError, match="policies"):
        rowmill.load(reader, "o.sqlite", delete_missing=True, **options)
    assert rowmill.load(pg.address, "o.sqlite", delete_missing=True, **options).rows_unchanged == 2


@pytest.mark.parametrize("stored_as", [None, "DOUBLE"])
def test_a_bare_numeric_is_exact_and_its_scale_evolves(pg, copy, stored_as):
    pg.run(
        "CREATE TABLE s (id INT PRIMARY KEY, amount NUMERIC)", "INSERT INTO s VALUES (1, 0.10), (2, 0.20), (3, NULL)"
    )
    options = {"from_table": "s", "mode": "merge", "cursor": "id", "evolve": True}
    copy.load(pg.address, **options, types={"amount": stored_as} if stored_as else {})
    assert copy.read().schema.field("amount").type == "double" or not stored_as
    pg.run("INSERT INTO s VALUES (4, 100 / 3.0)")
    copy.load(pg.address, **options)
    expected = [Decimal("0.1"), Decimal("0.2"), None, Decimal("33.3333333333333333")]
    assert copy.read().sort_by("id")["amount"].to_pylist() == expected


_OWN_TYPES = {
    "smallint": "7", "integer": "7", "uuid": "gen_random_uuid()", "json": """'{"b": 1,  "a": 2}'""", "jsonb": "'[1]'",
    "numeric": "1.5", "numeric(5,2)": "1.5", "character(3)": "'a'", "character varying(4)": "'ab'", "money": "2.5",
    "interval": "'1 mon 2 days 00:00:03.5'", "inet": "'10.0.0.1'", "cidr": "'10.0.0.0/8'", "bit(3)": "'101'",
    "timestamp(3) with time zone": "'2024-01-02 03:04:05.678+00'", "time with time zone": "'03:04+02'",
    "int4range": "'[1,5)'", "point": "'(1,2)'", "integer[]": "'{1,2}'", "uuid[]": "ARRAY[gen_random_uuid()]",
    "date[]": "'{2024-01-02}'", "tsvector": "'a b'", "xml": "'<a/>'", "real": "0.1", "bytea": "'abc'",
}  # fmt: skip


def test_from_postgresql_to_postgresql_a_column_keeps_its_type(pg, other):
    columns = ", ".join(f"c{at} {name}" for at, name in enumerate(_OWN_TYPES))
    pg.run("CREATE TYPE mood AS ENUM ('ok')", f"CREATE TABLE s (id INT PRIMARY KEY, at INT, m mood, {columns})")
    options = {"from_table": "s", "table": "s", "mode": "merge", "cursor": "at", "evolve": True}
    types = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 's'::regclass"
    for id in 1, 2:
        pg.run(
            f"INSERT INTO s VALUES ({id}, 1, 'ok', {', '.join(_OWN_TYPES.values())})", f"ALTER TABLE s ADD x{id} UUID"
        )
        rowmill.load(pg.address, other.address, **options)
        for query in f"{types} AND attnum > 3 ORDER BY attnum", "SELECT s::text FROM s ORDER BY id":
            assert other.rows(query) == pg.rows(query)
    assert rowmill.load(pg.address, other.address, **options).rows_unchanged == 2


def test_tables_that_refer_to_each_other_are_copied_and_followed(pg, copy):
    pg.run(
        "CREATE TABLE teams (id INT PRIMARY KEY, captain INT)",
        "CREATE TABLE players (id INT PRIMARY KEY, team INT NOT NULL REFERENCES teams)",
        "ALTER TABLE teams ADD FOREIGN KEY (captain) REFERENCES players",
    )
    for id in 1, 2:
        pg.run(f"INSERT INTO teams VALUES ({id})", f"INSERT INTO players VALUES ({id}, {id})")
        pg.run(f"UPDATE teams SET captain = {id} WHERE id = {id}")
        rowmill.load(pg.address, copy.address, each=True, constraints=copy.name != "mysql", mode="merge")
    assert copy.rows("SELECT count(*) FROM players p JOIN teams t ON t.id = team AND captain = p.id") == [(2,)]
    if copy.name == "postgresql":
        assert copy.rows("SELECT count(*) FROM pg_constraint WHERE contype = 'f'") == [(2,)]


def test_a_parent_goes_in_the_run_in_which_its_children_turn_to_another(pg, copy):
    tables = (
        "CREATE TABLE people (id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES people (id))",
        "CREATE TABLE orders (id INT PRIMARY KEY, who INT, FOREIGN KEY (who) REFERENCES people (id))",
    )
    pg.run(
        *tables, "INSERT INTO people VALUES (1, NULL), (2, NULL), (3, 2)", "INSERT INTO orders VALUES (1, 2), (2, 2)"
    )
    copy.run(*tables if copy.name != "duckdb" else ())
    options = {"each": True, "mode": "merge", "delete_missing": True, "constraints": copy.name == "duckdb"}
    rowmill.load(pg.address, copy.address, **options)
    pg.run("UPDATE orders SET who = 1", "DELETE FROM orders WHERE id = 2", "UPDATE people SET boss = 1 WHERE id = 3")
    pg.run("DELETE FROM people WHERE id = 2")
    if copy.name == "duckdb":
        with pytest.raises(RowmillError, match="Load that table alone first"):
            rowmill.load(pg.address, copy.address, **options)
        rowmill.load(pg.address, copy.address, **options, include="orders")
    rowmill.load(pg.address, copy.address, **options)
    for query in "SELECT * FROM people ORDER BY id", "SELECT * FROM orders":
        assert copy.rows(query) == pg.rows(query)


def test_an_inherited_row_is_copied_once(pg):
    pg.run("CREATE TABLE craft (id INT)", "CREATE TABLE ferries () INHERITS (craft)")
    pg.run("INSERT INTO craft VALUES (1)", "INSERT INTO ferries VALUES (2)")
    rowmill.load(pg.address, "o.sqlite", each=True)
    assert [rowmill.read("o.sqlite", table=name)["id"].to_pylist() for name in ("craft", "ferries")] == [[1], [2]]
    assert rowmill.read(pg.address, table="craft").num_rows == 2


@pytest.mark.parametrize(
    ("declared", "values"),
    [
        ("UUID", [str(uuid.UUID(int=n << 100)) for n in range(3)]),
        ("TEXT", ["a'b", "c\\d", "é "]),
        ("NUMERIC", ["1.5", "2", "3"]),
    ],
)
def test_rows_are_fetched_by_any_kind_of_key(pg, declared, values):
    pg.run(f"CREATE TABLE s (k {declared}, j DATE, v INT, at TIMESTAMPTZ, PRIMARY KEY (k, j))")
    pg.run(*(f"INSERT INTO s VALUES ($${k}$$, '2024-01-01', 0, '2024-01-0{n + 1}')" for n, k in enumerate(values)))
    options = {"from_table": "s", "table": "t", "mode": "merge", "cursor": "at"}
    rowmill.load(pg.address, "o.duckdb", **options)
    pg.run("UPDATE s SET v = 1, at = at + '1 hour' WHERE at < '2024-01-03'")
    assert rowmill.load(pg.address, "o.duckdb", **options).rows_updated == 2


def test_in_mysql_a_column_has_the_family_of_its_declaration(maria):
    maria.run("CREATE TABLE s (flag TINYINT(1), took TIME)", "INSERT INTO s VALUES (1, '01:00:00')")
    assert rowmill.read(maria.address, table="s").to_pylist() == [{"flag": 1, "took": dt.timedelta(hours=1)}]
    assert rowmill.read(maria.address, table="s").schema.types[0] == "int8"
    maria.load([{"flag": True, "took": dt.time(1)}])
    assert maria.read().to_pylist() == [{"flag": True, "took": dt.time(1)}]
    assert maria.read().schema.types[0] == "bool"


def test_a_zero_date_comes_before_every_other(maria):
    maria.run("CREATE TABLE s (id INT, at DATETIME)", "SET sql_mode = ''", "INSERT INTO s VALUES (1, '0000-00-00')")
    for id in 2, 3:
        maria.run(f"INSERT INTO s VALUES ({id}, '2024-05-0{id}')")
        rowmill.load(maria.address, "o.sqlite", from_table="s", table="t", mode="append", cursor="at")
    assert rowmill.read("o.sqlite")["id"].to_pylist() == [1, 2, 3]

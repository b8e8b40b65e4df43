"""Appending to, merging into and evolving tables that rowmill did not make, or that someone has altered."""

import datetime as dt
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest
from every_store import SQL_STORES, DuckDB, PostgreSQL, SQLite, store_fixture

from rowmill import RowmillError

store = store_fixture(SQL_STORES)

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
STRICT_TYPES = [
    ("INTEGER", "7", "7", "6.12"),
    ("INTEGER", "7", "7", "00501"),
    ("INTEGER", "7", "7", "3000000000"),
    ("SMALLINT", "-7", "-7", "40000"),
    ("NUMERIC(4,1)", "1.2", "1.2", "1.26"),
    ("REAL", "0.5", "0.5", "0.123456789"),
    ("DATE", "2020-01-31", "2020-01-31", "2020-01-31 10:00:00"),
    ("TIMESTAMP", "2020-01-31 10:00:00.5", "2020-01-31 10:00:00.5", "2020-01-31 10:00:00.123456789"),
    ("TIMESTAMP", "2020-01-31", "2020-01-31 00:00:00", "2020-01-31 10:00:00+02:00"),
    ("TIMESTAMP(0)", "2020-01-31 10:00:01", "2020-01-31 10:00:01", "2020-01-31 10:00:00.5"),
    ("UUID", UUID, UUID, "not-a-uuid"),
    ("TEXT NOT NULL", "00501", "00501", ""),
    ("TEXT NOT NULL DEFAULT 'x'", "y", "y", ""),
]
CASES = {
    DuckDB: [*STRICT_TYPES, ("ENUM('a', 'b''c')", "b'c", "b'c", "d"), ("HUGEINT", "9" * 30, "9" * 30, "0.5")],
    PostgreSQL: [
        *STRICT_TYPES,
        ("VARCHAR(3)", "abc", "abc", "abc "),
        ("CHAR(3)", "ab", "ab", "ab "),
        ("TIME(1)", "10:00:00.5", "10:00:00.5", "10:00:00.25"),
        ("NUMERIC", "0.12345678901234567", "0.12345678901234567", "x"),
        ("mood", "sad", "sad", "glad"),
        ("tenths", "1.2", "1.2", "1.26"),
    ],
    SQLite: [
        ("INTEGER", "7", "7", "00501"),
        ("INTEGER PRIMARY KEY", "7", "7", ""),
        ("DECIMAL(30,2)", "1.25", "1.25", "12345678901234567.89"),
        ("NUMERIC", "1.5", "1.5", "12345678901234567.89"),
        ("STRING", "a1", "a1", "00501"),
        ("JSON", "[1]", "[1]", " 1e5"),
        ("DATE", "2020-01-31", "2020-01-31", "2020-01-32"),
        ("BOOLEAN", "true", "1", "maybe"),
    ],
}


@pytest.mark.parametrize("kind", CASES, ids=lambda kind: kind.name)
def test_a_value_goes_in_exactly_or_is_refused_with_its_line(kind, write):
    with closing(kind()) as store:
        if kind is PostgreSQL:
            store.run("CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN tenths AS NUMERIC(4,1)")
        for declared, good, kept, bad in CASES[kind]:
            store.run("DROP TABLE IF EXISTS t", f"CREATE TABLE t (id INTEGER, x {declared})")
            with pytest.raises(RowmillError, match=r"bad\.csv, line 2, column 'x'"):
                store.load(write("bad.csv", "id,x", f"2,{bad}"), mode="append", again=True)
            store.load(write("good.csv", "id,x", f"1,{good}"), mode="append", again=True)
            assert store.rows("SELECT CAST(x AS TEXT) FROM t") == [(kept,)], declared


def test_types_that_only_postgresql_can_read(write):
    with closing(PostgreSQL()) as store:
        store.run("CREATE TABLE t (j JSONB, bits BIT(3), wait INTERVAL)")
        store.load(write("a.csv", "j,bits,wait", "[1],101,1 day"), mode="append")
        with pytest.raises(RowmillError, match=r"'bits': bit\(3\) would turn '1011' into '101'"):
            store.load(write("b.csv", "j,bits,wait", "[1],1011,1 day"), mode="append")
        assert store.read().to_pylist() == [{"j": "[1]", "bits": "101", "wait": "P1D"}]


def test_missing_columns_get_their_defaults_or_are_refused(store, write):
    store.run("CREATE TABLE t (id INTEGER NOT NULL, state TEXT NOT NULL DEFAULT 'new', note TEXT)")
    store.load(write("a.csv", "id", "1"), mode="append")
    with pytest.raises(RowmillError, match=r"lacks the column 'id'"):
        store.load(write("b.csv", "note", "x"), mode="append")
    assert store.rows("SELECT * FROM t") == [(1, "new", None)]


def test_a_computed_column_is_left_to_the_store(store, write):
    kind = "STORED" if store.name == "postgresql" else "VIRTUAL"
    store.run(f"CREATE TABLE t (id INTEGER, twice INTEGER GENERATED ALWAYS AS (id * 2) {kind})")
    store.load(write("a.csv", "id", "4"), mode="append")
    with pytest.raises(RowmillError, match="computes the column 'twice'"):
        store.load(write("b.csv", "id,twice", "5,1"), mode="append")
    assert store.read().to_pylist() == [{"id": 4, "twice": 8}]


def test_a_narrow_integer_grows_only_with_evolve(store, write):
    store.run("CREATE TABLE t (id INTEGER)")
    store.load(write("a.csv", "id", "1"), mode="append")
    store.load(write("b.csv", "id", str(2**40)), mode="append", evolve=store.name != "sqlite")
    assert store.column("id") == [1, 2**40]


def test_merge_takes_the_primary_key_and_keeps_what_the_input_lacks(store, write):
    store.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, state TEXT DEFAULT 'new', note TEXT)",
        "INSERT INTO t VALUES (1, 1, 'old', 'x'), (2, 1, 'old', 'x')",
    )
    store.load(write("a.csv", "id,n", "2,5", "3,5"), mode="merge")
    assert sorted(store.rows("SELECT * FROM t")) == [(1, 1, "old", "x"), (2, 5, "old", "x"), (3, 5, "new", None)]


def test_merge_does_not_cascade(write):
    with closing(PostgreSQL()) as store:
        store.run(
            "CREATE TABLE t (id INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code TEXT, n INT)",
            "CREATE TABLE child (id INT REFERENCES t ON DELETE CASCADE)",
            "INSERT INTO t (code, n) VALUES ('a', 1)",
            "INSERT INTO child VALUES (1)",
        )
        store.load(write("a.csv", "code,n", "a,2", "b,3"), mode="merge", key="code")
        assert sorted(store.rows("SELECT * FROM t")) == [(1, "a", 2), (2, "b", 3)]
        assert store.column("id", "child") == [1]


def test_merge_refuses_a_key_that_several_stored_rows_have(store, write):
    store.load(write("a.csv", "id,n", "1,1", "1,2"))
    with pytest.raises(RowmillError, match="has 2 rows in which 'id' is '1'"):
        store.load(write("b.csv", "id,n", "1,3"), mode="merge", key="id")
    assert store.column("n") == [1, 2]


def test_sqlite_does_not_drop_rows_on_conflict(write):
    store = SQLite()
    store.run("CREATE TABLE t (id INT UNIQUE ON CONFLICT IGNORE)")
    with pytest.raises(RowmillError, match="UNIQUE"):
        store.load(write("a.csv", "id", "1", "1"), mode="append")


def test_the_entity_follows_an_altered_table(store, write):
    store.load(write("a.csv", "id,day,gone", "1,31/01/2020,x"))
    store.run("ALTER TABLE t DROP COLUMN gone", "ALTER TABLE t ADD COLUMN n BIGINT", f"UPDATE t SET id = {2**40}")
    store.load(write("b.csv", "id,day,n", "2,03/04/2020,5"), mode="append")
    assert store.read().sort_by("id").to_pylist() == [
        {"id": 2, "day": dt.date(2020, 4, 3), "n": 5},
        {"id": 2**40, "day": dt.date(2020, 1, 31), "n": None},
    ]


def test_a_limit_that_was_lifted_no_longer_applies(write):
    with closing(PostgreSQL()) as store:
        store.load(write("a.csv", "code", "abc"), types={"code": "Varchar(3)"})
        store.run("ALTER TABLE t ALTER code TYPE TEXT")
        store.load(write("b.csv", "code", "abcdef"), mode="append")
        assert store.column("code") == ["abc", "abcdef"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (pa.array([dt.date(2020, 1, 1)]), pa.array([dt.datetime(2020, 1, 1)])),
        (pa.array([1_500_000], pa.timestamp("us")), pa.array([1_500_000_000], pa.timestamp("ns"))),
        (pa.array([1_500_000], pa.timestamp("us", "UTC")), pa.array([1_500_000_000], pa.timestamp("ns", "UTC"))),
        (pa.array([5]), pa.array([Decimal(5)], pa.decimal128(38, 2))),
        (pa.array([Decimal("1.5")], pa.decimal128(5, 1)), pa.array([Decimal("1.5")], pa.decimal128(9, 3))),
        (pa.array([Decimal("1.5")], pa.decimal128(5, 1)), pa.array([Decimal("1.5")], pa.decimal256(50, 3))),
        (pa.array([Decimal("1.5")], pa.decimal128(5, 1)), pa.array([1.5])),
        (pa.array([[1]], pa.list_(pa.int32())), pa.array([[1.0]])),
        (pa.array([{"a": 1}]), pa.array([{"a": 1, "b": None}], pa.struct([("a", pa.int64()), ("b", pa.string())]))),
    ],
    ids=lambda array: str(array.type),
)
def test_a_widened_value_equals_the_same_value_loaded_later(store, before, after):
    store.load(pa.table({"x": before}))
    store.load(
        pa.table({"x": after}), mode="append", evolve=True, types={"x": after.type} if "ns" in str(after.type) else {}
    )
    assert store.read()["x"].equals(pa.chunked_array([after, after]))
    assert store.rows("SELECT count(DISTINCT x) FROM t") == [(1,)]


def test_evolve_keeps_a_sqlite_tables_constraints_indexes_and_views(write):
    store = SQLite()
    store.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, toll integer NOT NULL CHECK (toll >= 0))",
        "CREATE UNIQUE INDEX by_toll ON t (toll)",
        "CREATE VIEW v AS SELECT toll FROM t",
        "INSERT INTO t VALUES (1, 5)",
    )
    store.load(write("a.csv", "id,toll", "2,6.12"), mode="append", evolve=True)
    assert sorted(store.column("toll", "v")) == [5, 6.12]
    for toll, refusal in (("-1", "CHECK"), ("5", "UNIQUE")):
        with pytest.raises(RowmillError, match=refusal):
            store.load(write("b.csv", "id,toll", f"3,{toll}"), mode="append")


def test_typing_a_null_column_spares_what_another_program_put_there(store, write):
    store.load(write("a.csv", "id,later", "1,"))
    store.run("UPDATE t SET later = 'mine'")
    with pytest.raises(RowmillError, match="'later' cannot become"):
        store.load(write("b.csv", "id,later", "2,5"), mode="append", evolve=True)
    assert store.column("later") == ["mine"]


def test_a_record_from_a_later_version_is_refused(store, write):
    store.load(write("a.csv", "id", "1"))
    store.run("""UPDATE _rowmill SET content = replace(content, '"version": 1', '"version": 2')""")
    with pytest.raises(RowmillError, match="Upgrade rowmill"):
        store.load(write("b.csv", "id", "2"), mode="append")


@pytest.mark.parametrize(
    ("stored", "zone", "added"),
    [
        ("2020-01-31 10:00:00.000000", "", "2020-02-01 00:00:00.500000"),
        ("2020-01-31 10:00:00", "", "2020-02-01 00:00:00.500000"),
        ("2020-01-31T10:00:00.000Z", "Z", "2020-02-01T00:00:00.500Z"),
        ("2020-01-31 10:00:00+00:00", "Z", "2020-02-01 00:00:00.500000+00:00"),
    ],
    ids=["sqlalchemy", "python", "javascript", "pandas-utc"],
)
def test_sqlite_times_are_merged_and_added_in_the_spelling_of_the_table(write, stored, zone, added):
    store = SQLite()
    store.run("CREATE TABLE t (at DATETIME PRIMARY KEY, n INT)", f"INSERT INTO t VALUES ('{stored}', 1)")
    store.load(write("a.csv", "at,n", f"2020-01-31 10:00:00{zone},2", f"2020-02-01 00:00:00.5{zone},3"), mode="merge")
    store.load("a.csv", mode="merge", again=True)
    assert store.rows("SELECT * FROM t ORDER BY at") == [(stored, 2), (added, 3)]
    assert store.read()["at"].type == pa.timestamp("us", "UTC" if zone else None)


def test_sqlite_times_in_two_spellings_take_appends_but_are_no_key(write):
    store = SQLite()
    store.run(
        "CREATE TABLE t (at DATETIME, n INT)",
        "INSERT INTO t VALUES ('2020-01-31 10:00:00', 1), ('2020-01-31T11:00:00', 2)",
    )
    with pytest.raises(RowmillError, match="would not find '2020-01-31T11:00:00'"):
        store.load(write("a.csv", "at,n", "2020-01-31 11:00:00,3"), mode="merge", key="at")
    store.load(write("b.csv", "at,n", ",3", "2020-01-31 12:00:00,4"), mode="append")
    assert store.column("at")[2:] == [None, "2020-01-31 12:00:00"]


def test_a_sqlite_column_with_no_type_keeps_its_kind_of_value(write):
    store = SQLite()
    store.run("CREATE TABLE t (id, code, x)", "INSERT INTO t VALUES (1, 'a', 1.5)")
    store.load(write("a.csv", "id,code,x", "1,007,2.5", "2,8,3"), mode="merge", key="id")
    assert store.rows("SELECT * FROM t") == [(1, "007", 2.5), (2, "8", 3.0)]


@pytest.mark.parametrize(
    ("kind", "declared", "value"),
    [
        (PostgreSQL, "VARCHAR(5)[]", ['a,"b', None, "NULL"]),
        (PostgreSQL, "DATE[]", [dt.date(2020, 1, 31)]),
        (PostgreSQL, "TIMESTAMPTZ[]", [dt.datetime(2020, 1, 31, 10, tzinfo=dt.UTC)]),
        (PostgreSQL, "NUMERIC(4,2)[]", [Decimal("1.50")]),
        (PostgreSQL, "REAL[]", [0.5]),
        (PostgreSQL, "UUID[]", [UUID]),
        (PostgreSQL, "INET", "192.0.2.1"),
        (PostgreSQL, "INET", "192.0.2.1/24"),
        (PostgreSQL, "CHAR(4)", "ab"),
        (DuckDB, "ENUM('a', 'b,c')[]", ["b,c", None]),
        (DuckDB, "STRUCT(id UUID, n INTEGER)", {"id": UUID, "n": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_type_that_the_driver_cannot_carry_comes_back_as_it_went_in(kind, declared, value):
    with closing(kind()) as store:
        store.run(f"CREATE TABLE t (x {declared})")
        store.load(pa.table({"x": [value, None]}), mode="append")
        assert store.read()["x"].to_pylist() == [value, None]


def test_an_item_that_postgresql_would_cut_is_refused():
    with closing(PostgreSQL()) as store:
        store.run("CREATE TABLE t (x VARCHAR(2)[])")
        with pytest.raises(RowmillError, match="would turn"):
            store.load(pa.table({"x": [["abc"]]}), mode="append")


def test_views_outlast_a_replace(store, write):
    store.load(write("a.csv", "id", "1"))
    store.run("CREATE VIEW v AS SELECT id FROM t", "CREATE VIEW w AS SELECT id * 2 AS id FROM v")
    store.load(write("b.csv", "id,more", "2,x"), mode="replace")
    assert (store.column("id", "v"), store.column("id", "w")) == ([2], [4])


def test_a_postgresql_view_keeps_its_options_and_stops_a_replace_that_would_break_it(write):
    with closing(PostgreSQL()) as store:
        store.load(write("a.csv", "id", "1"))
        store.run("CREATE VIEW v WITH (security_barrier) AS SELECT id FROM t")
        store.load(write("b.csv", "id", "2"), mode="replace")
        with pytest.raises(RowmillError, match=r"table 't' cannot be replaced: .*Drop any view"):
            store.load(write("c.csv", "id", "x"), mode="replace")
        assert store.column("id", "v") == [2]
        assert store.rows("SELECT reloptions FROM pg_class WHERE relname = 'v'") == [(["security_barrier=true"],)]


def test_a_sqlite_merge_never_doubles_a_day_that_is_stored_without_its_time(write):
    store = SQLite()
    store.run("CREATE TABLE t (at DATETIME, n INT)", "INSERT INTO t VALUES ('2020-01-31', 1)")
    with pytest.raises(RowmillError, match=r"would not find '2020-01-31'.*as in '2020-01-31 00:00:00'"):
        store.load(write("a.csv", "at,n", "2020-01-31,2"), mode="merge", key="at")


@pytest.mark.parametrize("column", ["id", "ref"])
def test_a_column_becomes_text_among_keys_and_indexes(store, write, column):
    store.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, ref INTEGER DEFAULT 5, n INTEGER)",
        "CREATE UNIQUE INDEX by_n ON t (n)",
        "INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)",
        *["COMMENT ON COLUMN t.n IS 'mine'"] * (store.name == "duckdb"),
    )
    row = {"id": "3", "ref": "3"} | {column: "A-7"}
    write("a.csv", "id,ref,n,more", "2,9,4,x", f"{row['id']},{row['ref']},3,x")
    store.load("a.csv", mode="merge", evolve=True, types={column: "STRING"})
    assert sorted(store.column(column)) == ["1", "2" if column == "id" else "9", "A-7"]
    for repeat in ("1,0,8", "8,0,1"):
        with pytest.raises(RowmillError, match=r"(?i)unique|duplicate"):
            store.load(write("b.csv", "id,ref,n", repeat), mode="append")
    if store.name == "duckdb":
        assert store.rows("SELECT column_name FROM duckdb_columns() WHERE comment = 'mine'") == [("n",)]

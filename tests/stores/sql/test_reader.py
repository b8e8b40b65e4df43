import datetime as dt
import json
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from every_store import SQL_STORES, DuckDB, PostgreSQL, SQLite, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.readers.formats import readers_for

store = store_fixture(SQL_STORES)
strictly_typed = store_fixture([DuckDB, PostgreSQL])


@pytest.fixture
def loaded(store, write):
    store.load(write("a.csv", "id,price,day", "1,€5.25,2020-01-31", "2,€7.00,", "3,€1.10,2021-02-03"))
    return store


def test_the_only_table_needs_no_name_and_keeps_its_unit(loaded):
    assert rowmill.infer(loaded.address)["price"].unit == "€"
    loaded.run("CREATE TABLE other (n INTEGER)")
    with pytest.raises(RowmillError, match=r"'other', 't'.*table=NAME"):
        rowmill.read(loaded.address)
    with pytest.raises(RowmillError, match="Did you mean 'other'"):
        rowmill.read(loaded.address, table="othr")


def test_a_query_takes_columns_and_a_limit(loaded):
    query = "WITH c AS (SELECT * FROM t) SELECT id, id * 2 AS twice, '00501' AS code FROM c ORDER BY id DESC -- note"
    table = rowmill.read(loaded.address, query=query, columns=["code", "twice"], limit=2)
    assert table.to_pydict() == {"code": ["00501", "00501"], "twice": [6, 4]}


def test_a_query_with_no_rows_or_repeated_names(loaded):
    table = rowmill.read(loaded.address, query="SELECT id, id FROM t WHERE id > 9;")
    assert (table.num_rows, len(set(table.column_names))) == (0, 2)


@pytest.mark.parametrize("query", ["DELETE FROM t", "SELECT 1; DELETE FROM t", "SELECT nothing_here FROM t", " "])
def test_a_query_that_is_not_one_good_select_is_refused(loaded, query):
    with pytest.raises(RowmillError):
        rowmill.read(loaded.address, query=query)
    assert loaded.column("id") == [1, 2, 3]


def test_a_view_reads_like_a_table(loaded):
    loaded.run("CREATE VIEW v AS SELECT id FROM t WHERE id > 1")
    assert rowmill.read(loaded.address, table="v")["id"].to_pylist() == [2, 3]


def test_a_large_table_arrives_in_partitions_and_a_limit_is_pushed_down(store):
    store.load(pa.table({f"c{n}": range(30_000) for n in range(40)}))

    def sizes(**options):
        (reader,) = readers_for(store.address, options)
        return [partition.read().table.num_rows for partition in reader.inputs()[0].partitions()]

    whole = sizes()
    assert sum(whole) == 30_000 and len(whole) > 1
    assert sizes(limit=5) == [5]


def test_types_that_arrow_lacks_arrive_as_text(strictly_typed):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"SELECT '{uuid}'::UUID AS u, INTERVAL '2 days' AS i, sum(9223372036854775807) + 1 AS big, 1.25 AS d"
    strictly_typed.run(f"CREATE TABLE t AS {query}")
    for table in (strictly_typed.read(), rowmill.read(strictly_typed.address, query=query)):
        assert table.to_pylist() == [{"u": uuid, "i": "P2D", "big": Decimal(2**63), "d": 1.25}]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_infinity_is_not_passed_off_as_a_date(strictly_typed, kind):
    strictly_typed.run(f"CREATE TABLE t AS SELECT 'infinity'::{kind} AS until")
    with pytest.raises(RowmillError, match="'until' holds infinity"):
        strictly_typed.read()


def test_a_postgresql_array_keeps_its_dimensions_and_a_numeric_its_nan():
    with closing(PostgreSQL()) as store:
        store.run(
            "CREATE TABLE t AS SELECT '{{1,2},{3,4}}'::int[] AS grid, '{1,NULL}'::int[] AS list, 'NaN'::numeric AS n"
        )
        assert repr(store.read().to_pylist()) == "[{'grid': '[[1,2],[3,4]]', 'list': [1, None], 'n': 'nan'}]"


def test_a_postgresql_array_keeps_its_first_index():
    with closing(PostgreSQL()) as store:
        store.run("CREATE TABLE t AS SELECT '[0:1]={1,2}'::int[] AS shifted, '{}'::int[] AS empty")
        assert store.read().to_pylist() == [{"shifted": "[0:1]={1,2}", "empty": []}]


def test_a_sqlite_column_of_mixed_kinds_loses_nothing():
    store = SQLite()
    store.run(
        "CREATE TABLE t (n INTEGER, anything, day DATE, ok BOOLEAN, marked INTEGER)",
        "INSERT INTO t VALUES (1, 1, '2020-01-31', 1, 1), (2.5, 'x', NULL, 0, 'NA')",
    )
    assert store.read().to_pydict() == {
        "n": [1.0, 2.5],
        "anything": ["1", "x"],
        "day": [dt.date(2020, 1, 31), None],
        "ok": [True, False],
        "marked": ["1", "NA"],
    }


def test_json_intervals_and_the_end_of_the_day_keep_their_meaning(strictly_typed):
    store = strictly_typed
    store.run(
        "CREATE TABLE t (j JSON, i INTERVAL, closes TIME)",
        """INSERT INTO t VALUES ('{"a":[1]}', '14 months -2 days 1.25 seconds', '24:00:00')""",
        "INSERT INTO t VALUES ('7', '-90 minutes', NULL)",
    )
    rowmill.load(store.address, "out.jsonl")
    lines = Path("out.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [
        {"j": {"a": [1]}, "i": "P14M-2DT1.25S", "closes": "24:00:00"},
        {"j": 7, "i": "PT-5400S", "closes": None},
    ]
    rowmill.load(store.address, store.address, table="t", mode="append")
    assert store.rows("SELECT count(*), count(DISTINCT i), count(DISTINCT closes) FROM t") == [(4, 2, 1)]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([-5, 9, 10]),
        pa.array([Decimal("9.5"), Decimal("9.6"), Decimal("10.1")]),
        pa.array([0, 1, 2], pa.date32()),
        pa.array([0, 1, 2], pa.timestamp("us", "Asia/Kolkata")),
    ],
    ids=lambda values: str(values.type),
)
def test_the_store_leaves_out_the_rows_before_a_cursor_where_it_can(store, values):
    store.load(pa.table({"at": pa.concat_arrays([values, pa.nulls(1, values.type)])}))
    (reader,) = readers_for(store.address, {})
    partitions = reader.inputs()[0].queryable.select(least=("at", values[1:2]))
    found = [value for partition in partitions() for value in partition.read().table["at"].to_pylist()]
    is_text = store.name == "sqlite" and values.type != pa.int64()
    assert found == [*values.to_pylist()[0 if is_text else 1 :], None]


def test_show_blames_the_format_that_it_cannot_print(loaded, cli):
    refused = cli("show", loaded.address, "--query", "SELECT id FROM t", "--format", "csv")
    assert refused.code and "rowmill load SOURCE - --to-format csv" in refused.err

"""Each of the server's types is read as exactly what it holds."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest
from every_store import MariaDB, store_fixture

import rowmill
from rowmill import RowmillError
from rowmill.readers.formats import readers_for
from rowmill.stores.mysql import wire
from rowmill.stores.mysql.reader import as_subquery

store = store_fixture([MariaDB])

VALUES = [
    ("BIGINT UNSIGNED", "18446744073709551615", pa.uint64(), 2**64 - 1),
    ("MEDIUMINT ZEROFILL", "42", pa.uint32(), 42),
    ("BOOLEAN", "TRUE", pa.int8(), 1),
    ("TINYINT(1)", "7", pa.int8(), 7),
    ("BIT(1)", "b'1'", pa.bool_(), True),
    ("BIT(64)", "x'8000000000000009'", pa.uint64(), 2**63 + 9),
    ("DECIMAL(65,30)", "-1.5", pa.decimal256(65, 30), Decimal("-1.5")),
    ("DECIMAL(7,3) ZEROFILL", "1.234", pa.decimal128(7, 3), Decimal("1.234")),
    ("FLOAT", "16777215", pa.float32(), 16777215.0),
    ("FLOAT", "0.1", pa.float32(), 0.10000000149011612),
    ("DOUBLE", "0.30000000000000004e0", pa.float64(), 0.1 + 0.2),
    ("YEAR", "1987", pa.int16(), 1987),
    ("JSON", """'{"a": 1}'""", pa.string(), '{"a": 1}'),
    ("ENUM('2', 'it''s')", "'it''s'", pa.string(), "it's"),
    ("SET('a', 'b', 'c')", "'c,a'", pa.string(), "a,c"),
    ("VARCHAR(9) CHARACTER SET latin1", "'é€ '", pa.string(), "é€ "),
    ("LONGTEXT", "REPEAT('ab', 40000)", pa.string(), "ab" * 40000),
    ("BLOB", "REPEAT(x'fb00', 200)", pa.binary(), b"\xfb\0" * 200),
    ("TIME", "'23:59:59'", pa.duration("us"), dt.timedelta(seconds=86_399)),
    ("TIME(6)", "'-838:00:00.000001'", pa.duration("us"), -dt.timedelta(hours=838, microseconds=1)),
    ("DATE", "'0001-02-28'", pa.date32(), dt.date(1, 2, 28)),
    ("DATE", "'0000-00-00'", pa.string(), "0000-00-00"),
    ("DATETIME", "'2031-04-00 01:02:03'", pa.string(), "2031-04-00 01:02:03"),
    ("TIMESTAMP NULL", "0", pa.string(), "0000-00-00 00:00:00"),
    (
        "TIMESTAMP(6) NULL",
        "'2031-04-05 06:07:08.000009'",
        pa.timestamp("us", "UTC"),
        dt.datetime(2031, 4, 5, 1, 7, 8, 9, dt.UTC),
    ),
]


@pytest.fixture
def filled(store):
    store.run(
        "SET time_zone = '+05:00'",
        f"CREATE TABLE t ({', '.join(f'c{n} {each[0]}' for n, each in enumerate(VALUES))})",
        f"INSERT INTO t VALUES ({', '.join(each[1] for each in VALUES)}), ({', '.join(['NULL'] * len(VALUES))})",
    )
    return store


def test_a_table_and_a_query_give_exact_types(filled):
    for table in filled.read(), rowmill.read(filled.address, query="SELECT * FROM t"):
        assert [(column.type, *column.to_pylist()) for column in table] == [(*each[2:], None) for each in VALUES]


def test_what_was_read_can_be_appended_again(filled):
    odd_dates = [f"c{n}" for n, each in enumerate(VALUES) if each[2] == pa.string() and "-00" in each[3]]
    rows = filled.read().drop_columns(odd_dates)
    filled.load(rows, mode="append")
    assert filled.read().drop_columns(odd_dates).equals(pa.concat_tables([rows, rows]))


def test_a_zero_date_is_null_in_a_column_that_is_declared_a_date(store):
    store.run("CREATE TABLE t (d DATE)", "INSERT INTO t VALUES ('0000-00-00'), ('2031-01-02')")
    assert store.read(types={"d": "DATE"})["d"].to_pylist() == [None, dt.date(2031, 1, 2)]


def test_a_late_value_settles_the_type_of_every_partition(store, monkeypatch):
    monkeypatch.setattr(wire, "PARTITION_BYTES", 20_000)
    store.load(pa.table({"n": [1] * 2000, "took": [dt.time(0, 0, 1)] * 2000}))
    store.run("INSERT INTO t VALUES (2, '30:00:00')")
    (reader,) = readers_for(store.address, {})
    tables = [partition.read().table for partition in reader.inputs()[0].partitions()]
    assert len(tables) > 1
    assert pa.concat_tables(tables)["took"].to_pylist() == [dt.timedelta(seconds=1)] * 2000 + [dt.timedelta(hours=30)]
    assert store.read(limit=1)["took"].to_pylist() == [dt.time(0, 0, 1)]


def test_a_query_keeps_its_order_and_its_quotes(store):
    if "ANSI_QUOTES" in store.rows("SELECT @@global.sql_mode")[0][0]:
        pytest.skip("on this server double quotes are for names")
    store.load(pa.table({"n": [1, 3, 2], "s": ["it's", "it's", "n"]}))
    query = 'WITH w AS (SELECT * FROM t) SELECT `n` FROM w WHERE s IN ("it\'s", "n") ORDER BY n DESC; # "a remark'
    assert rowmill.read(store.address.replace("mysql:", "mariadb:"), query=query)["n"].to_pylist() == [3, 2, 1]
    with pytest.raises(RowmillError, match="one SELECT|READ ONLY"):
        rowmill.read(store.address.replace("mysql:", "mysql+pymysql:"), query="DELETE FROM t")


def test_a_query_may_repeat_a_name_and_compute(store):
    store.load(pa.table({"n": [1, 2]}))
    query = (
        "SELECT t.n, u.n, SUM(t.n * 1.5), t.n << 63, TIME '25:00:00', NULL FROM t JOIN t u ON u.n > t.n GROUP BY 1, 2"
    )
    (row,) = rowmill.read(store.address, query=query).to_pylist()
    assert list(row.values()) == [1, 2, Decimal("1.5"), 2**63, dt.timedelta(hours=25), None]


def test_double_quotes_stay_names_on_a_server_that_has_them_so():
    assert as_subquery('SELECT "a" FROM t ORDER BY 1 LIMIT 2, 3', True) == 'SELECT "a" FROM t ORDER BY 1 LIMIT 2, 3'


def test_a_cursor_on_a_timestamp_reads_only_new_rows(store):
    store.run("CREATE TABLE t (id INT, seen TIMESTAMP)", "INSERT INTO t VALUES (1, '2031-01-01 10:00:00')")
    options = {"table": "copy", "from_table": "t", "mode": "append", "cursor": "seen"}
    rowmill.load(store.address, "copy.sqlite", **options)
    store.run("INSERT INTO t VALUES (2, '2031-01-01 10:00:00'), (3, '2031-01-01 10:00:01'), (4, '2031-01-01 09:00:00')")
    rowmill.load(store.address, "copy.sqlite", **options)
    assert rowmill.read("copy.sqlite")["id"].to_pylist() == [1, 2, 3]

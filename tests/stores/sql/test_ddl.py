import pytest
from every_store import SQL_STORES, store_fixture

import rowmill
from rowmill import RowmillError, create_table
from rowmill.schema.entity import Entity, Field
from rowmill.stores.sql.syntax.names import TableName

store = store_fixture(SQL_STORES)


@pytest.mark.parametrize(
    ("logical", "declared"),
    [
        ("INT", ["BIGINT", "INTEGER", "BIGINT", "INT"]),
        ("ULONG", ["UBIGINT", "TEXT", "NUMERIC(20,0)", "NUMERIC(20,0)"]),
        ("FLOAT", ["FLOAT", "REAL", "REAL", "FLOAT"]),
        ("DECIMAL(9,2)", ["DECIMAL(9,2)", "TEXT", "NUMERIC(9,2)", "NUMERIC(9,2)"]),
        ("DECIMAL(50,2)", ["VARCHAR", "TEXT", "NUMERIC(50,2)", "NUMERIC(50,2)"]),
        ("Varchar(20)", ["VARCHAR", "TEXT", "VARCHAR(20)", "VARCHAR(80)"]),
        ("Varchar(20000)", ["VARCHAR", "TEXT", "VARCHAR(20000)", "LONG VARCHAR(80000)"]),
        ("DATETIME(ms, Europe/Oslo)", ["TIMESTAMPTZ", "TEXT", "TIMESTAMPTZ", "TIMESTAMPTZ"]),
        ("DATETIME(ns)", ["TIMESTAMP_NS", "TEXT", "TEXT", "VARCHAR(65000)"]),
        ("LIST<INT>", ["BIGINT[]", "TEXT", "BIGINT[]", "VARCHAR(65000)"]),
        ("LIST<DURATION>", ["VARCHAR[]", "TEXT", "TEXT", "VARCHAR(65000)"]),
        ("STRUCT<a: INT, A: INT>", ["VARCHAR", "TEXT", "TEXT", "VARCHAR(65000)"]),
    ],
)
def test_each_store_gets_a_type_that_loses_nothing(logical, declared):
    for dialect, expected in zip(["duckdb", "sqlite", "postgresql", "vertica"], declared, strict=True):
        statement = create_table(Entity([Field("x", logical, required=True)]), "s.t", dialect)
        assert statement == f'CREATE TABLE "s"."t" (\n    "x" {expected} NOT NULL\n);'


@pytest.mark.parametrize(
    ("text", "parts"),
    [("t", (None, "t")), ("s.t", ("s", "t")), ('"a.b"', (None, "a.b")), ('"s.""x"."a.b"', ('s."x', "a.b"))],
)
def test_a_table_name_has_one_or_two_parts(text, parts):
    assert TableName.parse(text) == parts
    assert TableName.parse(str(TableName(*parts))) == parts


def test_the_printed_table_takes_the_file_that_it_was_printed_for(store, write):
    write("a.csv", 'id,"say ""hi"";",day,amount', "1,00501,2020-01-31,12345678901234567.89")
    store.run(create_table(rowmill.infer("a.csv"), "t", store.name))
    store.load("a.csv", mode="append")
    assert store.column('say "hi";') == ["00501"]
    assert str(store.read()["amount"][0]) == "12345678901234567.89"


@pytest.mark.parametrize(
    ("names", "dialect", "said"),
    [
        (["a"], "oracle", "unknown SQL dialect"),
        (["é" * 32], "postgresql", "longer than 63 bytes"),
        (["a", "A"], "vertica", "ignores case"),
        ([f"c{n}" for n in range(1601)], "postgresql", "at most 1,600 columns"),
    ],
)
def test_what_a_store_cannot_take_is_refused(names, dialect, said):
    with pytest.raises(RowmillError, match=said):
        create_table(Entity(map(Field, names)), "t", dialect)

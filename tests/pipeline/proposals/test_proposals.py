import sqlite3
from contextlib import closing

import pytest

import rowmill
from rowmill.pipeline.proposals.naming import points_to


@pytest.mark.parametrize(
    ("column", "parent", "key", "expected"),
    [
        ("ShipCountryID", "countries", "id", True),
        ("from_stop_id", "stops", "stop_id", True),
        ("boxid", "boxes", "boxid", True),
        ("person", "people", "id", True),
        ("parent_id", "child", "id", True),
        ("id", "boxes", "id", False),
        ("quantity", "boxes", "box_id", False),
        ("stop_count", "stops", "stop_id", False),
    ],
)
def test_names_must_agree(column, parent, key, expected):
    assert points_to("child", column, parent, key) is expected


def found(schema):
    return {name: entity.key for name, entity in schema.items()}, {
        f"{link.table}.{','.join(link.columns)}": link.target for link in schema.links
    }


@pytest.fixture
def library(write):
    write("lib/authors.csv", "id,name", "1,Ada", "2,Bo", "3,Cy")
    write("lib/author_notes.csv", "author_id,note", "1,x", "2,y")
    write("lib/shelves.csv", "shelf_code,metres", "07,1", "12,2", "13,2")
    write("lib/books.csv", "book_id,author_id,shelf_code,copies", "1,1,12,2", "2,1,,3", "3,3,13,1")
    write("lib/chapters.csv", "book_id,position,author_id", "1,1,1", "1,2,8", "2,1,2")


def test_names_choose_and_values_decide(library):
    schema = rowmill.infer_each("lib")
    keys, references = found(schema)
    assert keys == {
        "author_notes": ("author_id",),
        "authors": ("id",),
        "books": ("book_id",),
        "chapters": ("book_id", "position"),
        "shelves": ("shelf_code",),
    }
    assert references == {
        "author_notes.author_id": "authors.id",
        "books.author_id": "authors.id",
        "books.shelf_code": "shelves.shelf_code",
        "chapters.book_id": "books.book_id",
    }
    assert schema["books"]["shelf_code"].type == "STRING"
    assert rowmill.load("lib", "o.duckdb", each=True, entity=schema, constraints=True).rows_written == 14


def test_explain_gives_the_evidence_for_and_against(library, cli):
    out = cli("infer", "lib", "--each", "--explain").out
    assert "author_id refers to authors: all 3 values are among authors.id." in out
    assert "authors.id lacks 1 of its 3 values, such as '8'" in out


def test_the_printed_sql_makes_the_schema_and_a_database_declares_it(library, cli):
    with closing(sqlite3.connect("o.sqlite")) as connection:
        connection.executescript(cli("infer", "lib", "--each", "--sql", "sqlite").out)
    assert found(rowmill.infer_each("o.sqlite")) == found(rowmill.infer_each("lib"))


def test_a_proposal_never_goes_round_in_a_circle(write):
    write("in/teams.csv", "team_id,player_id", "1,5", "2,6")
    write("in/players.csv", "player_id,team_id", "5,1", "6,2")
    assert len(rowmill.infer_each("in").links) == 1

"""What every SQL store must do with several tables in one load."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from every_store import SQL_STORES, DuckDB, PostgreSQL, SQLite, all_stores, store_fixture
from simulation.sites import site_in

import rowmill
from rowmill import Entity, Field, RowError, RowmillError, Schema

store = store_fixture(SQL_STORES)
SCHEMA = Schema(
    {
        "boats": Entity([Field("boat", "INT"), Field("port", "INT", references="ports.port")], "boat"),
        "ports": Entity([Field("port", "INT"), Field("name", required=True)], "port"),
    }
)
OLD = [(1, "Kiel"), (2, "Oban")], [(10, 1), (11, 2)]
NEW = [(1, "Cork"), (3, "Bari")], [(10, 3), (12, 1)]

# Forks a load for each number that it is sent, and kills it after that many of its steps that change anything.
KILLER = """
import os, re, signal, sys
import rowmill, rowmill.api, rowmill.pipeline.loading.relations, rowmill.pipeline.checks.catalog
import rowmill.readers.csv.reader, rowmill.schema.options.documents, rowmill.stores.sql.staging.constraints, cattrs
import pyarrow.compute
from rowmill.writers.formats import writer_for

address, options = sys.argv[1], eval(sys.argv[2])
database = writer_for(address, {}).session.store
__import__(database.driver[0])

def counted(real, matters):
    def call(*arguments, **keywords):
        global left
        result = real(*arguments, **keywords)
        left -= bool(matters(*arguments))
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return call

changes = "CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|COMMIT|CHECKPOINT"
database.run = counted(database.run, lambda _, sql: re.match(changes, sql))
os.link = counted(os.link, lambda *_: True)
for line in sys.stdin:
    left = int(line)
    if not (child := os.fork()):
        rowmill.load("new", address, each=True, entity="schema.yaml", **options)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(autouse=True)
def files(write):
    SCHEMA.save("schema.yaml")
    for folder, (ports, boats) in ("old", OLD), ("new", NEW):
        write(f"{folder}/ports.csv", "port,name", *(f"{a},{b}" for a, b in ports))
        write(f"{folder}/boats.csv", "boat,port", *(f"{a},{b}" for a, b in boats))


def load(store, source, **options):
    return rowmill.load(source, store.address, each=True, **{"entity": SCHEMA} | options)


def state(store):
    if store.is_untouched():
        return None
    assert store.tables() == ["_rowmill", "boats", "ports"]
    return tuple(sorted(store.rows(f"SELECT * FROM {table}")) for table in ("ports", "boats"))


def enforces(store):
    """Whether the store itself refuses an orphan."""
    try:
        store.run(*["PRAGMA foreign_keys = ON"] * (store.name == "sqlite"), "INSERT INTO boats VALUES (99, 99)")
    except Exception as error:
        return "foreign key" in str(error).lower()
    return False


@pytest.mark.parametrize(
    ("options", "after"),
    [
        pytest.param({}, NEW, id="first-load"),
        pytest.param({"mode": "merge"}, ([NEW[0][0], OLD[0][1], NEW[0][1]], [(10, 3), (11, 2), (12, 1)]), id="merge"),
        pytest.param({"mode": "replace", "constraints": True}, NEW, id="replace-with-constraints"),
    ],
)
def test_a_kill_at_each_step_leaves_all_the_tables_old_or_all_new(store, options, after):
    if options:
        load(store, "old", constraints="constraints" in options)
    before, steps, command = state(store), 0, [sys.executable, "-c", KILLER, store.address, repr(options)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        while (found := state(store)) == before:
            print(steps := steps + 1, file=killer.stdin, flush=True)
            assert int(killer.stdout.readline()) == -signal.SIGKILL
    assert (found, steps > 5) == (after, True)
    assert load(store, "new", mode="append").rows_written == 0


@pytest.mark.parametrize("constraints", [False, True])
def test_a_failure_in_the_last_table_changes_nothing(store, write, constraints):
    load(store, "old", constraints=constraints)
    write("new/boats.csv", "boat,port", "12,3", "13,4")
    with pytest.raises(RowError, match=r"boats\.csv, line 3"):
        load(store, "new", mode="merge", entity=None)
    assert state(store) == OLD
    assert load(store, "new", mode="merge", entity=None, rejects="r.jsonl").rows_rejected == 1
    assert state(store)[1] == [*OLD[1], (12, 3)]
    assert enforces(store) == constraints


def test_a_table_that_is_staged_twice_loses_no_other(store, write):
    write("new/boats.csv", "boat,port", "10,3", "12,1", "12,3")
    assert load(store, "new", rejects="r.jsonl").tables["boats"].rows_rejected == 1
    assert state(store) == NEW


def test_a_name_that_the_store_cannot_take_changes_nothing(store):
    name = "x" * 64 if store.name == "postgresql" else "_rowmill_x"
    with pytest.raises(RowmillError, match="name"):
        rowmill.Pipeline().table("a", "old/ports.csv").table(name, "old/boats.csv").write(store.address).run()
    assert store.is_untouched()


def test_constraints_outlast_a_replace(store):
    load(store, "old", constraints=True)
    load(store, "new", constraints=True, mode="replace")
    assert (state(store), enforces(store)) == (NEW, True)


@pytest.mark.parametrize("kind", [SQLite, PostgreSQL])
@pytest.mark.parametrize("options", [{"mode": "replace"}, {"mode": "merge", "delete_missing": True}], ids=str)
def test_in_a_users_own_tables_parents_and_children_go_together(kind, options):
    with closing(kind()) as store:
        store.run(
            "CREATE TABLE ports (port INTEGER PRIMARY KEY, name TEXT)",
            "CREATE TABLE boats (boat INTEGER PRIMARY KEY, port INTEGER REFERENCES ports)",
        )
        load(store, "old", entity=None, mode="append")
        rowmill.load([{"boat": 10, "port": 1}], store.address, table="boats", mode="merge")
        load(store, "new", entity=None, **options)
        assert (state(store), enforces(store)) == (NEW, True)


def test_children_with_constraints_follow_a_merge(store, write):
    for name, mode, sail in ("a.jsonl", "create", "jib"), ("b.jsonl", "merge", "main"), ("a.jsonl", "replace", "top"):
        write(name, json.dumps({"id": 1, "sails": [{"kind": sail}]}))
        rowmill.load(name, store.address, table="boats", key="id", children=True, constraints=True, mode=mode)
        assert store.rows("SELECT * FROM boats_sails") == [(1, 1, sail)]


def test_a_copy_keeps_keys_and_types(store):
    code, notes = "0b7e6c1a-3f52-4d89-9a41-6c0de5a1f7b3", '{"b":1,  "a":2}'
    with closing(DuckDB()) as source:
        source.run(
            "CREATE TABLE ports (port INT PRIMARY KEY, code UUID NOT NULL, notes JSON, plain JSON, at_ STRUCT(x INT))",
            "CREATE TABLE boats (boat INT PRIMARY KEY, port INT REFERENCES ports)",
            f"INSERT INTO ports VALUES (1, '{code}', '{notes}', '[1, 2]', {{x: 4}})",
            "INSERT INTO boats VALUES (10, 1)",
        )
        load(store, source.address, entity=None, constraints=True)
        assert rowmill.read_each(store.address) == rowmill.read_each(source.address)
    assert enforces(store)
    with pytest.raises(Exception, match=r"(?i)not.null"):
        store.run("INSERT INTO ports (port) VALUES (2)")
    wanted = {"duckdb": ["UUID", "JSON", "JSON"], "postgresql": ["uuid", "json", "jsonb", "jsonb"]}.get(store.name)
    if wanted:
        query = "SELECT data_type FROM information_schema.columns WHERE table_name = 'ports' ORDER BY ordinal_position"
        assert [name for (name,) in store.rows(query)][1 : len(wanted) + 1] == wanted


def test_a_copy_reads_every_table_from_one_snapshot():
    with closing(PostgreSQL()) as source:
        load(source, "old")

        def meddle(*_):
            source.run("DELETE FROM boats", "DELETE FROM ports")

        receipt = rowmill.Pipeline(source.address).write("copy.sqlite").run(each=True, progress=meddle)
        assert [each.rows_written for each in receipt.tables.values()] == [2, 2]
        assert state(source) == ([], [])


@pytest.mark.parametrize(
    ("kind", "statements"),
    [
        (PostgreSQL, ["CREATE TABLE t (a TEXT) PARTITION BY LIST (a)", "CREATE TABLE t_rest PARTITION OF t DEFAULT"]),
        (SQLite, ["CREATE VIRTUAL TABLE t USING fts5(a)"]),
    ],
)
def test_the_parts_of_a_table_are_no_tables_of_their_own(kind, statements):
    with closing(kind()) as source:
        source.run(*statements, "INSERT INTO t VALUES ('x')")
        assert {name: len(table) for name, table in rowmill.read_each(source.address).items()} == {"t": 1}


def test_a_merge_updates_a_row_that_has_both_a_parent_and_children(store, write):
    write("old/boats.csv", "boat,port,tons", "10,1,5", "11,2,6")
    write("old/crews.csv", "crew_id,boat", "1,10", "2,10")
    load(store, "old", entity=rowmill.infer_each("old"), constraints=True)
    rowmill.load(write("boats.csv", "boat,port,tons", "10,1,7", "11,1,8"), store.address, mode="merge")
    assert sorted(store.rows("SELECT * FROM boats")) == [(10, 1, 7), (11, 1, 8)]


@pytest.mark.parametrize("kind", all_stores(), ids=lambda kind: kind.name)
def test_a_replay_finds_each_table_of_any_store(write, kind):
    write("in/a.csv", "id,n", "1,1", "2,oops"), write("in/b.csv", "id,n", "1,oops", "2,2")
    with closing(kind()) as opened:
        site = site_in(opened)
        place = site.place(None, False)
        path, options = place.pop("path"), {"key": "id", "types": {"n": "INT"}, "rejects": "r.jsonl"}
        options |= {"to_format" if name == "format" else name: value for name, value in place.items()}
        Path("lake").mkdir(exist_ok=True)  # A plugged-in store need not make its folder.
        rowmill.load("in", path, each=True, **options)
        Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace("oops", "7"))
        rowmill.replay("r.jsonl", path, each=True, **place)
        assert [sorted(row["n"] for row in site.rows(name)) for name in "ab"] == [[1, 7], [2, 7]]

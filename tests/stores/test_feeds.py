"""A job that runs every night, on every store: corrections, undo, slices, snapshots and cursors."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from every_store import all_stores, store_fixture

import rowmill
from rowmill import RowmillError

store = store_fixture(all_stores())


def rows(store, *names):
    """As the store's own client reads them."""
    return sorted(zip(*map(store.column, names), strict=True), key=repr)


def is_on_s3(store):
    return store.address.startswith("s3://")


def counts(receipt):
    return receipt.rows_inserted, receipt.rows_updated, receipt.rows_deleted


def undo(store, **options):
    return rowmill.undo(store.address, **store.options, **options)


def test_a_correction_takes_the_place_of_all_that_its_file_gave(store, write):
    write("in/1.csv", "id,n", "1,5"), write("in/2.csv", "id,n", "3,7")
    store.load("in", mode="append", track=True)
    write("in/1.csv", "id,n", "1,5", "2,6"), write("in/1 (1).csv", "id,n", "1,5")
    store.load("in", mode="append")
    assert rows(store, "id", "_load_id") == [(1, 1), (2, 3), (3, 2)]
    write("in/1.csv", "id,n", "1,50")
    assert counts(store.load("in", mode="append", replace_changed=True, dry_run=True)) == (1, 0, 2)
    assert counts(store.load("in", mode="append", replace_changed=True)) == (1, 0, 2)
    assert store.load("in", mode="append").rows_written == 0, "the stale copy must not come back"
    assert rows(store, "id", "n") == [(1, 50), (3, 7)]
    assert [entry.obstacle is None for entry in store.history()] == [False, True, False, False]


def test_tracking_can_begin_late_but_not_reach_back(store, write):
    if not store.evolves:
        pytest.skip("its columns cannot change")
    store.load(write("in/1.csv", "id,n", "1,5"))
    store.load(write("in/2.csv", "id,n", "2,6"), mode="append", track=True)
    write("in/1.csv", "id,n", "1,50")
    for attempt in (lambda: store.load("in", mode="append", replace_changed=True), lambda: undo(store, load=1)):
        with pytest.raises(RowmillError, match="before tracking began"):
            attempt()
    assert (undo(store, dry_run=True).rows_deleted, rows(store, "id", "_load_id")) == (1, [(1, None), (2, 2)])
    assert (undo(store).rows_deleted, rows(store, "id", "n")) == (1, [(1, 5)])


def test_a_merge_keeps_what_each_file_lacks(store, write):
    store.load(write("a.csv", "id,x,y,z", "1,a,a,a", "2,a,a,a", "3,a,a,a"), key="id")
    write("in/1.csv", "id,x", "1,b", "2,b", "4,b"), write("in/2.csv", "id,y", "2,c", "3,", "4,c")
    assert counts(store.load("in", mode="merge")) == (1, 3, 0)
    expected = [(1, "b", "a", "a"), (2, "b", "c", "a"), (3, "a", None, "a"), (4, "b", "c", None)]
    assert rows(store, "id", "x", "y", "z") == expected


def test_slices_are_replaced_and_null_is_one_of_them(store, write):
    store.load(write("a.csv", "id,day,site", "1,2026-03-01,x", "2,2026-03-01,", "3,2026-03-02,", "4,2026-03-02,x"))
    write("b.csv", "id,day,site", "5,2026-03-01,", "6,2026-03-02,x")
    assert counts(store.load("b.csv", mode="append", replace_by=["day", "site"])) == (2, 0, 2)
    assert rows(store, "id") == [(1,), (3,), (5,), (6,)]


def test_a_cursor_commits_and_is_undone_with_its_rows(store):
    def pull(*new):
        with closing(sqlite3.connect("app.sqlite")) as app, app:
            app.execute("CREATE TABLE IF NOT EXISTS events(id INTEGER, seen INTEGER)")
            app.executemany("INSERT INTO events VALUES (?, ?)", new)
        return store.load("app.sqlite", mode="append", cursor="seen", track=True).rows_written

    assert [pull((1, 9), (2, 10)), pull(), pull((3, 10)), pull((4, 10), (5, 11))] == [2, 0, 1, 2]
    undo(store)
    assert pull() == 2
    with pytest.raises(RowmillError, match=r"'seen'.*null"):
        pull((6, 12), (7, None))
    assert sorted(store.column("id")) == [1, 2, 3, 4, 5]


# Forks a job for each number that it is sent, and kills it at that step of those that change the disk or the database.
KILLER = """
import os, re, sys
import rowmill, rowmill.api, rowmill.pipeline.loading.undo, rowmill.pipeline.changes.merge
import rowmill.readers.csv.reader, pyarrow.compute, pyarrow.parquet
from rowmill.stores.sql.connection.database import Database

address, options = sys.argv[1], eval(sys.argv[2])
rowmill.api.store_at(address)

def step():
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), 9)

def after_statement(frame, event, _):
    if event == "return" and frame.f_code.co_name == "run" and isinstance(frame.f_locals.get("self"), Database):
        if re.match("INSERT|UPDATE|DELETE|COMMIT", frame.f_locals["sql"]):
            step()

for line in sys.stdin:
    left = int(line)
    if not (child := os.fork()):
        sys.addaudithook(lambda event, _: event in ("os.rename", "os.link", "ctypes.dlsym") and step())
        sys.setprofile(after_statement)
        exec(sys.argv[3])
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.parametrize(
    ("job", "after"),
    [
        ("rowmill.load('in', address, mode='append', replace_changed=True, **options)", ([(2,), (3,)], [1, 2, 3])),
        ("rowmill.undo(address, load=1, **options)", ([(2,)], [2])),
    ],
    ids=["correction", "undo"],
)
def test_a_kill_at_any_step_leaves_rows_and_ledger_that_agree(store, write, job, after):
    if is_on_s3(store):
        pytest.skip("on S3 a commit is one request")

    def state():
        return rows(store, "id"), [entry.number for entry in store.history()]

    write("in/1.csv", "id,n", "1,5"), write("in/2.csv", "id,n", "2,6")
    store.load("in", track=True)
    write("in/1.csv", "id,n", "3,7")
    before, command = state(), [sys.executable, "-c", KILLER, store.address, repr(store.options), job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        codes = []
        while (found := state()) == before and set(codes) <= {-signal.SIGKILL}:
            print(len(codes) + 1, file=killer.stdin, flush=True)
            codes.append(int(killer.stdout.readline()))
    assert found == after
    assert codes[0] == -signal.SIGKILL


def test_undo_takes_nothing_from_behind_a_cursor(store):
    for id in (1, 2):
        with closing(sqlite3.connect("app.sqlite")) as app, app:
            app.executescript(f"CREATE TABLE IF NOT EXISTS events(id INTEGER); INSERT INTO events VALUES ({id})")
        store.load("app.sqlite", mode="append", cursor="id", track=True)
    with pytest.raises(RowmillError, match="entry 2 goes on from it"):
        undo(store, load=1)
    assert (undo(store, file="app.sqlite").rows_deleted, store.history()) == (2, [])


def test_a_replace_keeps_the_key(store, write):
    store.load(write("a.csv", "id,n", "1,1"), key="id")
    store.load(write("b.csv", "id,n", "2,2"), mode="replace")
    store.load(write("c.csv", "id,n", "2,3"), mode="merge")
    assert rows(store, "id", "n") == [(2, 3)]
    with pytest.raises(RowmillError, match=r"repeats.*recreate"):
        store.load(write("d.csv", "id,n", "4,4", "4,5"), mode="replace")
    if store.evolves:
        assert store.load("d.csv", mode="replace", recreate=True).rows_written == 2
    else:
        with pytest.raises(RowmillError, match="new address"):
            store.load("d.csv", mode="replace", recreate=True)

import logging
import re
import typing

import pytest

import rowmill
from rowmill.pipeline.loading import known, log


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "rowmill")
    return lambda: [re.sub(r"\d+\.\d\d s", "N s", each.message) for each in caplog.records if each.name == "rowmill"]


def test_each_input_retry_and_commit_has_a_line(write, logged):
    write("in/a.csv", "n", "1")
    rowmill.load("in", "o.sqlite", table="t", mode="append")
    write("in/b.csv", "n", "2", "3")
    write("in/c.csv", "n", "x")
    rowmill.load("in", "o.sqlite", table="t", mode="append", skip_bad_files=True)
    assert logged() == [
        "in/a.csv: read 1 row in N s.",
        "o.sqlite, table t: committed after N s. Rows: 1 inserted.",
        "in/b.csv: read 2 rows in N s.",
        "in/c.csv: read 1 row in N s.",
        "t: retry after N s, as in/c.csv is left out.",
        "in/a.csv: skipped, as it is already loaded.",
        "o.sqlite, table t: committed after N s. Rows: 2 inserted.",
    ]


def test_a_late_type_is_a_retry_of_one_input(write, logged):
    rowmill.load(write("a.csv", "n", *map(str, range(5000)), "2.5"), "o.parquet", partition_bytes=1000)
    assert logged() == [
        "a.csv: read 5,001 rows in N s.",
        "a: retry after N s, as the first rows did not show the final types, or a row failed.",
        "o.parquet: committed after N s. Rows: 5,001 inserted.",
    ]


def test_each_output_and_child_table_has_its_own_counts(write, logged, caplog):
    rowmill.load([{"id": 1}], "old.sqlite", table="t")
    options = {"table": "t", "mode": "merge", "key": "id"}
    caplog.clear()
    rowmill.Pipeline(write("a.csv", "id", "1", "2")).write("old.sqlite", **options).write("new.sqlite", **options).run()
    rowmill.load(
        write("s.jsonl", '{"id":1,"items":[{"k":1},{"k":2}]}'), "s.sqlite", children=True, key="id", track=True
    )
    rowmill.undo("s.sqlite", table="s")
    rowmill.scan("a.csv")
    assert [line.replace("committed after N s. Rows: ", "") for line in logged()] == [
        "a.csv: read 2 rows in N s.",
        "old.sqlite, table t: 1 inserted, 1 unchanged.",
        "new.sqlite, table t: 2 inserted.",
        "s.jsonl: read 1 row in N s.",
        "s.jsonl: read 2 child rows in N s.",
        "s.sqlite, table s: 1 inserted.",
        "s.sqlite, table s_items: 2 inserted.",
        "s.sqlite, table s: 1 deleted.",
        "s.sqlite, table s_items: 2 deleted.",
        "a.csv: read 2 rows in N s.",
    ]


def test_no_commit_is_logged_that_did_not_happen(write, logged):
    with pytest.raises(KeyError), rowmill.transaction("o.sqlite") as store:
        store.load(write("a.csv", "n", "1"), table="t")
        raise KeyError
    rowmill.load("a.csv", "o.sqlite", table="t", dry_run=True)
    assert [line for line in logged() if "commit" in line] == [
        "o.sqlite, table t: would commit after N s. Rows: 1 inserted."
    ]


def test_every_finding_has_a_reason():
    assert set(typing.get_args(known.Finding)) == {*log._REASONS, known.BadFile, known.RowsAtFault}


def test_only_verbose_adds_a_handler_and_only_for_its_command(write, cli):
    assert "committed" in cli("load", write("a.csv", "n", "1"), "o.parquet", "--verbose").err
    assert "committed" not in cli("load", "a.csv", "p.parquet").err
    assert (log.LOGGER.handlers, log.LOGGER.level) == ([], logging.NOTSET)

"""The ledger's rules, which are the same for every store, so that one store is enough here."""

import bz2
import gzip
import hashlib
import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rowmill
from rowmill import Pipeline, RowmillError
from rowmill.readers.files.file import File
from rowmill.stores.digests import prefixes


def load(source="in", to="db.sqlite", mode="append", **options):
    return rowmill.load(source, to, table="t", mode=mode, **options)


def ids(store="db.sqlite"):
    with closing(sqlite3.connect(store)) as connection:
        return sorted(id for (id,) in connection.execute("SELECT id FROM t"))


def told(receipt, *words):
    return any(all(word in notice for word in words) for notice in receipt.notices)


@pytest.mark.parametrize("name", ["a (1).csv", "a(2).csv", "a copy.csv", "a - Copy (2).csv", "Copy of a.csv"])
def test_a_copy_is_skipped_with_the_way_to_load_it(write, name):
    load(write("in/a.csv", "id", "1"))
    write(f"in/{name}", "id", "1")
    assert told(load(), name, "a.csv", "again")
    assert (ids(), len(rowmill.history("db.sqlite"))) == ([1], 1)
    load(f"in/{name}", again=True)
    assert ids() == [1, 1]


@pytest.mark.parametrize(("first", "second"), [("a_1.csv", "a_2.csv"), ("mon/a.csv", "tue/a.csv")])
def test_equal_days_both_load_with_a_notice(write, first, second):
    write(f"in/{first}", "id", "1")
    load()
    write(f"in/{second}", "id", "1")
    assert told(load(), second, "same content")
    assert ids() == [1, 1]


def test_equal_files_of_two_partitions_both_load(write):
    load(write("in/day=1/a.csv", "id", "1"))
    load(write("in/day=2/a.csv", "id", "1"))
    assert ids() == [1, 1]


def test_snapshots_go_on_when_the_oldest_is_deleted_or_archived(write):
    for day in (1, 2):
        os.utime(write(f"in/{day}/a.csv", "id", "1"), (day, day))
    load()
    os.renames("in/1", "in/archive/1")
    write("in/3/a.csv", "id", "1")
    assert [Path(name).parent.name for name in load().inputs] == ["3"]


@pytest.mark.parametrize("mode", ["create", "append", "replace"])
@pytest.mark.parametrize(("original", "copy"), [("1", "1"), ("1", "12"), ("12", "1")])
def test_a_file_and_its_copy_in_one_run_give_each_row_once(write, mode, original, copy):
    write("in/a.csv", "id", *original), write("in/a (1).csv", "id", *copy)
    assert told(load(mode=mode), "is a copy of")
    assert (load().rows_written, ids()) == (0, list(map(int, max(original, copy))))


def test_a_later_download_wins_in_a_merge(write):
    write("in/a.csv", "id,n", "1,1"), write("in/a (2).csv", "id,n", "1,3"), write("in/a (1).csv", "id,n", "1,2")
    load(mode="merge", key="id")
    assert rowmill.read("db.sqlite")["n"].to_pylist() == [3]


def test_a_copy_that_has_only_a_header_may_be_filled(write):
    write("in/a.csv", "id", "1"), write("in/a (1).csv", "id")
    load()
    write("in/a (1).csv", "id", "2")
    load()
    assert ids() == [1, 2]


@pytest.mark.parametrize("together", [False, True])
def test_copies_that_go_on_differently_are_refused(write, together):
    load(write("in/a.csv", "id", "1"))
    write("in/a (1).csv", "id", "1", "2", "3")
    if not together:
        load()
    write("in/a.csv", "id", "1", "2", "4")
    with pytest.raises(RowmillError, match=r"cannot be told.*again"):
        load()


def test_a_moved_file_is_known_at_its_new_place(write):
    load(write("in/a.csv", "id", "1"))
    Path("in").rename("done")
    assert load("done").rows_written == 0
    write("done/a.csv", "id", "2")
    with pytest.raises(RowmillError, match="has changed"):
        load("done")


def test_a_project_moves_with_its_store(write):
    load(write("one/in/a.csv", "id", "1"), "one/db.sqlite")
    shutil.copytree("one", "two")
    write("two/in/a.csv", "id", "5")
    with pytest.raises(RowmillError, match="has changed") as refusal:
        load("two/in", "two/db.sqlite")
    assert "mode" not in str(refusal.value)
    load(write("two/in/a.csv", "id", "1", "2"), "two/db.sqlite")
    assert ids("two/db.sqlite") == [1, 2]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("partition_bytes", [40, 2**20])
def test_a_growing_file_gives_only_its_new_records(write, end, partition_bytes):
    for rows in (1, 20, 20, 45):
        write("log.csv", "id,note", *(f'{n},"two{end}lines"' for n in range(rows)), end=end)
        load("log.csv", partition_bytes=partition_bytes)
    assert ids() == list(range(45))
    assert [entry.rows for entry in rowmill.history("db.sqlite")] == [1, 19, 25]


def test_a_member_grows_and_its_archive_is_sent_again():
    for name, rows in [("a.zip", 2), ("a.zip", 300), ("a (1).zip", 300)]:
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("log.csv", "id\n" + "".join(f"{n}\n" for n in range(rows)))
        load("*.zip")
    assert ids() == list(range(300))


def test_json_lines_grow_and_may_move_meanwhile(write):
    load(write("a/log.jsonl", '{"id": 1}', '{"id": 2}'))
    load(write("b/log.jsonl", '{"id": 1}', '{"id": 2}', "", '{"id": 3}'))
    assert ids() == [1, 2, 3]


def test_a_last_line_that_was_cut_short_is_no_whole_record(write):
    load(write("log.csv", "id\n1\n2", end=""))
    load(write("log.csv", "id\n1\n2\n3", end=""))
    with pytest.raises(RowmillError, match="has changed"):
        load(write("log.csv", "id\n1\n2\n34\n", end=""))
    assert ids() == [1, 2, 3]


def test_the_new_lines_keep_their_numbers_and_the_old_rejects_stay(write):
    options = {"types": {"id": "INT"}, "rejects": "r.jsonl"}
    load(write("log.csv", "id,n", "1,1", "two,2"), **options)
    receipt = load(write("log.csv", "id,n", "1,1", "two,2", "3,3", "four,4"), **options)
    rejects = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    assert [(each["line"], each["text"]) for each in rejects] == [(3, "two,2"), (5, "four,4")]
    assert (receipt.rows_read, ids()) == (2, [1, 3])


def test_a_line_that_was_rejected_while_being_written_loads_once_it_is_whole(write):
    whole = '{"id": 1}\n{"id": 2}\n{"id": 3}\n{"id": 4}\n'
    for size in (25, 27, 34, 40):
        load(write("log.jsonl", whole[:size], end=""), rejects="r.jsonl")
    assert ids() == [1, 2, 3, 4]
    assert not Path("r.jsonl").exists() or not Path("r.jsonl").read_text()


def test_each_output_gets_what_it_lacks_of_a_grown_file(write):
    load(write("log.csv", "id", "1"))
    write("log.csv", "id", "1", "2")
    Pipeline("log.csv").write("db.sqlite", table="t", mode="append").write("new.sqlite", table="t", mode="append").run()
    assert ids() == ids("new.sqlite") == [1, 2]


def test_a_reused_name_is_loaded_whole(write):
    for lines in (["1"], ["1", "2"], ["1"]):
        load(write("a.csv", "id", *lines), reused_names=True)
    assert ids() == [1, 1, 2]


def test_a_job_can_be_edited(write):
    load(write("in/1.csv", "id,n", "1,5"))
    write("in/2.csv", "id,n", "2,?!")
    assert told(load(nulls=["?!"]), "1.csv", "other options")
    assert ids() == [1, 2]


def test_the_rest_of_a_file_that_was_limited_is_never_passed_over(write):
    for _ in range(2):
        load(write("a.csv", "id", "1", "2"), limit=1, track=True)
    with pytest.raises(RowmillError, match="limit=1"):
        load("a.csv")
    load("a.csv", replace_changed=True)
    assert ids() == [1, 2]


@pytest.mark.parametrize("lines", [[], ["id"]])
def test_a_file_that_gave_nothing_may_be_filled(write, lines):
    load(write("in/1.csv", "id", "1"))
    write("in/2.csv", *lines)
    assert load().rows_written == 0
    write("in/2.csv", "id", "2")
    load()
    assert ids() == [1, 2]


def test_a_file_is_not_read_while_its_size_and_time_are_as_recorded(write, monkeypatch):
    load(write("in/a.csv", "id", "1"))
    os.utime("in/a.csv", (5, 5))
    load()
    monkeypatch.setattr(File, "blocks", None)
    assert load().skipped == ("in/a.csv",)


def test_options_are_compared_unmasked_and_stored_masked(write):
    write("a.csv", "id,tokens", "1,5", "2,7")
    for wanted, rows in [(5, 1), (7, 1), (7, 0)]:
        assert load(Pipeline("a.csv").filter(f"tokens=={wanted}"), mode="merge", key="id").rows_written == rows
    load(Pipeline("a.csv").filter("'pg://me:hunter2@host' != ''"), mode="merge")
    assert b"hunter2" not in Path("db.sqlite").read_bytes()


def test_a_merge_follows_a_file_that_changes_back(write):
    for n in (1, 2, 1):
        load(write("a.csv", "id,n", f"1,{n}"), mode="merge", key="id")
    assert rowmill.read("db.sqlite")["n"].to_pylist() == [1]


def test_a_ledger_of_version_1_carries_on(write):
    write("in/a.csv", "id", "1"), write("in/log.csv", "id", "2")
    load()
    fields = "load", "loaded_at", "path", "part", "digest", "recipe", "rows"
    old = [{name: getattr(entry, name) for name in fields} for entry in rowmill.history("db.sqlite")]
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        content = json.dumps({"version": 1, "entries": old})
        connection.execute("UPDATE _rowmill SET content = ? WHERE kind = 'load'", [content])
    write("in/log.csv", "id", "2", "3"), write("in/a (1).csv", "id", "1")
    assert not told(load(), "other options")
    assert ids() == [1, 2, 3]
    assert [(entry.number, entry.inserted) for entry in rowmill.history("db.sqlite")] == [(1, 1), (2, 1), (3, 1)]


@pytest.mark.parametrize("naming", ["step", "option"])
def test_a_column_that_only_skipped_files_had_can_be_named(write, naming):
    def run():
        if naming == "option":
            return load(types={"who": "STRING"}, evolve=True)
        return load(Pipeline("in").derive({"client": "coalesce(upper(who), client)"}).drop("who"))

    write("in/1.csv", "id,who", "1,a"), write("in/2.csv", "id,client", "2,b")
    run()
    write("in/3.csv", "id,client", "3,c")
    assert run().inputs == ("in/3.csv",)
    assert rowmill.read("db.sqlite")["client"].to_pylist() == ["A" if naming == "step" else None, "b", "c"]
    write("in/4.csv", "id,client", "4,d")
    with pytest.raises(RowmillError, match="'whom'"):
        load(Pipeline("in").drop("whom"))


@given(data=st.text("a\r\n", min_size=1, max_size=12).map(str.encode), block=st.integers(1, 5))
def test_prefixes_are_whole_lines_at_any_block_size(data, block):
    class InBlocks:
        def blocks(self):
            return (data[start : start + block] for start in range(0, len(data), block))

    whole = [size for size in range(1, len(data)) if data[size - 1 : size + 1] != b"aa"]
    expected = [(hashlib.sha256(data[:size]).hexdigest(), len(data[:size].splitlines())) for size in whole]
    assert list(prefixes(InBlocks(), range(1, len(data)))) == expected


@pytest.mark.parametrize(
    ("first", "second"), [("a.csv", "a.csv.gz"), ("a.csv.gz", "a.csv"), ("a.csv.gz", "a.csv.bz2"), ("a.csv.gz",) * 2]
)
@pytest.mark.parametrize("added", [b"", b"2\n"])
def test_compression_is_no_part_of_a_file(first, second, added):
    def save(name, data, time):
        pack = {".gz": partial(gzip.compress, mtime=time), ".bz2": bz2.compress}.get(Path(name).suffix, bytes)
        Path(name).write_bytes(pack(data))
        os.utime(name, (time, time))
        return name

    load(save(first, b"id\n1\n", 1))
    Path(first).unlink()
    for _ in range(2):
        load(save(second, b"id\n1\n" + added, 2))
        assert ids() == [1, 2][: 1 + bool(added)]


def test_version_1_hashed_a_compressed_file_as_it_lay():
    Path("a.csv.gz").write_bytes(data := gzip.compress(b"id\n1\n"))
    load("a.csv.gz")
    entry = {"load": "x", "loaded_at": "2024", "path": str(Path("a.csv.gz").resolve()), "recipe": "{}", "rows": 1}
    ledger = json.dumps({"version": 1, "entries": [entry | {"digest": hashlib.sha256(data).hexdigest()}]})
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        connection.execute("UPDATE _rowmill SET content = ? WHERE kind = 'load'", [ledger])
    assert [load("a.csv.gz").rows_written for _ in range(2)] == [0, 0]


def test_an_export_that_is_downloaded_again_gives_only_its_new_rows(write):
    write("in/a.csv", "id", "1")
    load()
    for copy in (1, 2):
        write(f"in/a ({copy}).csv", "id", *map(str, range(1, copy + 2)))
        assert [load().rows_written for _ in range(2)] == [1, 0]
    assert ids() == [1, 2, 3]


def test_a_renamed_file_is_not_loaded_again(write):
    os.utime(write("in/app.csv", "id", "1"), (1, 1))
    load()
    Path("in/app.csv").rename("in/app.1.csv")
    write("in/app.csv", "id", "2")
    load(reused_names=True)
    Path("in/app.1.csv").rename("in/done.csv")
    load()
    assert ids() == [1, 2]
    shutil.copy2("in/done.csv", "in/other.csv")
    assert told(load(), "other.csv", "same content")


@pytest.mark.parametrize("track", [False, True])
def test_a_correction_is_offered_a_way_that_works(write, track):
    load(write("a.csv", "id,n", "1,1"), track=track)
    with pytest.raises(RowmillError, match="correction, use `" + ("replace_changed" if track else "replace_by")):
        load(write("a.csv", "id,n", "1,22"))


@pytest.mark.parametrize("together", [False, True])
def test_a_grown_file_keeps_its_own_date_order_and_decimal_mark(write, together):
    write("in/a.csv", "day,price", "31/01/2024,1.5")
    if not together:
        load()
    lines = ["day,price", '01/31/2024,"1,5"', '02/03/2024,"1,250"', '02/04/2024,"2,250"']
    for count in (2, 3, 4):
        write("in/b.csv", *lines[:count])
        load()
    found = [(str(row["day"]), row["price"]) for row in rowmill.read("db.sqlite").to_pylist()]
    assert found[2:] == [("2024-02-03", 1.25), ("2024-02-04", 2.25)]


def test_a_file_that_changed_as_it_was_compressed_is_a_changed_file(write):
    load(write("a.csv", "id", "1", "2"), track=True)
    Path("a.csv").unlink()
    Path("a.csv.gz").write_bytes(gzip.compress(b"id\n1\n3\n"))
    with pytest.raises(RowmillError, match="has changed"):
        load("a.csv.gz")
    load("a.csv.gz", replace_changed=True)
    assert ids() == [1, 3]


def test_a_correction_of_what_a_longer_copy_added_to_is_refused_with_a_way_out(write):
    load(write("in/a.csv", "id", "1"), track=True)
    load(write("in/a (1).csv", "id", "1", "2"))
    write("in/a.csv", "id", "99", "2")
    with pytest.raises(RowmillError, match=r"a \(1\)\.csv has since added lines.*again"):
        load(replace_changed=True)
    load("in/a.csv", replace_changed=True, again=True)
    assert (load(replace_changed=True).rows_written, ids()) == (0, [2, 99])


def test_a_correction_that_came_as_a_copy_can_be_moved_into_place(write):
    load(write("in/a.csv", "id", "1"), track=True)
    load(write("in/a (1).csv", "id", "10"))
    Path("in/a (1).csv").rename("in/a.csv")
    load(replace_changed=True)
    assert ids() == [10]


def test_a_correction_of_the_same_size_and_time_is_seen(write):
    for id in "12":
        os.utime(write("a.csv", "id", id), (5, 5))
        load("a.csv", replace_changed=True)
    assert ids() == [2]


@pytest.mark.parametrize("options", [{}, {"replace_changed": True}, {"reused_names": True}], ids=repr)
@pytest.mark.parametrize("how", ["rename", "copy", "gzip"])
@pytest.mark.parametrize("grows", [False, True])
def test_a_log_may_be_rotated_in_any_way_and_its_oldest_deleted(write, options, how, grows):
    ending, wanted = ".csv.gz" if how == "gzip" else ".csv", []
    for night in (10, 20, 30, 40):
        if wanted and grows:
            wanted.append(night - 9)
            write("in/log.csv", "id", *map(str, wanted[-2:]))
        if Path(f"in/log.1{ending}").exists():
            Path(f"in/log.1{ending}").replace(f"in/log.2{ending}")
        if wanted and how == "rename":
            Path("in/log.csv").rename("in/log.1.csv")
        elif wanted:
            Path(f"in/log.1{ending}").write_bytes(
                (gzip.compress if how == "gzip" else bytes)(Path("in/log.csv").read_bytes())
            )
        wanted.append(night)
        write("in/log.csv", "id", str(night))
        load(**options)
        assert ids() == wanted


@pytest.mark.parametrize("old", ["old/log.csv", "2031-05-02.csv"])
def test_a_log_keeps_its_rows_under_whatever_name_it_is_put_away(write, old):
    load(write("in/log.csv", "id", "1"), replace_changed=True)
    os.renames("in/log.csv", f"in/{old}")
    write("in/log.csv", "id", "2")
    load(replace_changed=True)
    assert ids() == [1, 2]


def test_a_record_that_was_cut_inside_a_quoted_cell_loads_once_it_is_whole(write):
    whole = 'id,note\n1,a\n2,"first\nsecond"\n3,c\n'
    for text in whole[: whole.index("second")], whole:
        load(write("log.csv", text, end=""), rejects="r.jsonl")
    assert (rowmill.read("db.sqlite")["note"].to_pylist(), Path("r.jsonl").read_text()) == (
        ["a", "first\nsecond", "c"],
        "",
    )


def test_a_cut_record_whose_lines_were_taken_for_rows_is_a_change(write):
    whole = 'id,note\n1,a\n2,"first\n7,second\nthird"\n'
    load(write("log.csv", whole[: whole.index("third")], end=""), rejects="r.jsonl", replace_changed=True)
    with pytest.raises(RowmillError, match=r"line 3: .* half written.*again"):
        load(write("log.csv", whole, end=""), rejects="r.jsonl", replace_changed=True)
    load("log.csv", rejects="r.jsonl", replace_changed=True, again=True)
    assert ids() == [1, 2]


def test_an_edited_merge_that_lacks_a_later_file_offers_to_go_on_with_new_ones(write):
    for name, n in ("b", 1), ("a", 2):
        load(write(f"in/{name}.csv", "id,n", f"1,{n}"), mode="merge", key="id")
    assert told(load(mode="merge", nulls=["?"]), "merged again")
    Path("in/a.csv").unlink(), write("in/c.csv", "id,n", "2,3")
    with pytest.raises(RowmillError, match=r"a\.csv.*new_only"):
        load(mode="merge")
    load(mode="merge", new_only=True)
    assert rowmill.read("db.sqlite").to_pydict() == {"id": [1, 2], "n": [2, 3]}


@pytest.mark.parametrize(("name", "option", "part"), [("a.xlsx", "sheet", "a"), ("a.json", "root", "data")])
def test_naming_the_part_that_was_chosen_doubles_nothing(write, name, option, part):
    rowmill.load(write("a.csv", "id", "1", "2"), "a.xlsx")
    write("a.json", '{"data": [{"id": 1}, {"id": 2}]}')
    load(name)
    assert told(load(name, **{option: part}), "skipped")
    load(name, "named.sqlite", **{option: part})
    with pytest.raises(RowmillError, match="could double"):
        load(name, "named.sqlite")
    assert ids() == ids("named.sqlite") == [1, 2]


def test_a_sheet_is_the_same_by_position_and_by_name(write):
    rowmill.load(write("a.csv", "id", "1"), "a.xlsx")
    load("a.xlsx", sheet=0)
    assert told(load("a.xlsx", sheet="a"), "skipped")
    with pytest.raises(RowmillError, match="could double"):
        load("a.xlsx")
    assert ids() == [1]


@pytest.mark.parametrize("is_seen_between", [False, True])
def test_a_rotated_log_is_no_correction(write, is_seen_between):
    for night in (1, 2, 3):
        for older in range(night - 1, 0, -1):
            Path(f"in/log.{older - 1}.csv").rename(f"in/log.{older}.csv")
        if night > 1 and is_seen_between:
            load(replace_changed=True)
        os.utime(write("in/log.0.csv", "id", str(night)), (night, night))
        load(replace_changed=True)
        assert ids() == [*range(1, night + 1)]
    write("in/log.0.csv", "id", "30")
    load(replace_changed=True)
    assert ids() == [1, 2, 30]


def test_a_merge_takes_only_what_a_file_has_gained(write):
    load(write("in/a.csv", "id,n", "1,1", "2,1"), mode="merge", key="id")
    load(write("in/b.csv", "id,n", "1,2"), mode="merge")
    write("in/a.csv", "id,n", "1,1", "2,1", "2,3", "3,3")
    load(mode="merge")
    assert rowmill.read("db.sqlite").to_pydict() == {"id": [1, 2, 3], "n": [2, 3, 3]}
    load(write("c.csv", "id,n", "4,0"), mode="merge")
    load(write("c.csv", "id,n", "4,0", "5,5"), mode="merge", nulls=["0"])
    assert rowmill.read("db.sqlite")["n"].to_pylist()[3:] == [None, 5]


def test_a_log_that_was_rotated_out_of_the_glob_is_refused_only_if_it_had_grown(write):
    load(write("in/app.csv", "id", "1"))
    Path("in/app.csv").rename("in/app.csv.1")
    load(write("in/app.csv", "id", "2"))
    assert ids() == [1, 2]
    write("in/app.csv.1", "id", "2", "3")
    write("in/app.csv", "id", "4")
    with pytest.raises(RowmillError, match=r"rotated to .*app\.csv\.1"):
        load("in/app.csv", replace_changed=False)
    rowmill.load("in/app.csv*", "db.sqlite", table="t", mode="append", format="csv")
    assert ids() == [1, 2, 3, 4]


def test_a_snapshot_takes_no_rows_from_a_copy_of_its_old_content(write):
    snapshot = partial(load, mode="merge", key="id", delete_missing=True)
    write("in/s.csv", "id", "1", "2")
    snapshot()
    shutil.copy("in/s.csv", "in/s (1).csv")
    write("in/s.csv", "id", "2", "3")
    snapshot()
    assert ids() == [2, 3]


def test_a_merge_reads_numbered_logs_from_the_oldest(write):
    for age, name in enumerate(["app.csv", "app.1.csv", "app.2.csv"]):
        write(f"in/{name}", "id,age", f"{1 if age else 2},{age}")
        os.utime(f"in/{name}", (2_000_000 - age * 1000,) * 2)
    load(mode="merge", key="id")
    assert sorted(rowmill.read("db.sqlite")["age"].to_pylist()) == [0, 1]


def test_a_rotated_log_stays_in_its_table_under_each(write):
    write("in/app.csv", "id", "1")
    rowmill.load("in", "db.sqlite", each=True, mode="append")
    write("in/app.1.csv", "id", "1", "2")
    write("in/app.csv", "id", "3")
    receipt = rowmill.load("in", "db.sqlite", each=True, mode="append")
    assert (list(receipt.tables), sorted(rowmill.read("db.sqlite", table="app")["id"].to_pylist())) == (
        ["app"],
        [1, 2, 3],
    )


def test_a_snapshot_folder_may_go_back_to_an_earlier_days_content(write):
    for day, n in enumerate([5, 6, 5]):
        load(write(f"in/day{day}/s.csv", "id,n", f"1,{n}"), mode="merge", key="id")
    assert rowmill.read("db.sqlite")["n"].to_pylist() == [5]

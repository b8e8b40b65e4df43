import datetime as dt
import json
from pathlib import Path

import pytest

import rowmill
from rowmill import OptionError, RowError
from rowmill.stores.folder.draft import DraftStage


@pytest.fixture
def records(write):
    return lambda name, *rows: write(name, *map(json.dumps, rows))


def load(source, **options):
    return rowmill.load(source, "o.sqlite", table="trips", children=True, key="id", **options)


def rows(table):
    return sorted((tuple(row.values()) for row in rowmill.read("o.sqlite", table=table).to_pylist()), key=repr)


def legs(*names):
    return [{"to": name} for name in names]


def test_lists_of_objects_become_tables_at_any_depth(records):
    leg = {"on": "2031-04-02", "fare": {"eur": 9}, "stops": [{"at": "007"}, {"at": "Ulm"}]}
    receipt = load(records("a.jsonl", {"id": 1, "tags": ["x"], "legs": [{"on": None}, leg]}, {"id": 2, "legs": []}))
    assert receipt.schema["trips"].names == ["id", "tags"]
    assert receipt.schema["trips_legs"].names == ["trips_id", "legs_position", "on", "fare.eur"]
    assert rows("trips_legs") == [(1, 1, None, None), (1, 2, dt.date(2031, 4, 2), 9)]
    assert rows("trips_legs_stops") == [(1, 2, 1, "007"), (1, 2, 2, "Ulm")]
    assert receipt.schema.links[-1][1:] == (("trips_id", "legs_position"), "trips_legs", ("trips_id", "legs_position"))
    load(records("b.jsonl", {"id": 1, "legs": [{"on": "2031-04-03"}]}), mode="merge")
    assert (len(rows("trips_legs")), rows("trips_legs_stops")) == (1, [])


def test_members_of_mixed_kinds_still_make_a_table(records):
    mixed = records("a.jsonl", {"id": 1, "legs": [{"seat": 4, "to": "Ulm"}]}, {"id": 2, "legs": [{"seat": "4B"}]})
    assert not load(mixed).tables["trips"].notices
    assert rows("trips") == [(1,), (2,)]
    assert rows("trips_legs") == [(1, 1, "4", "Ulm"), (2, 1, "4B", None)]


def test_a_key_is_needed(records):
    with pytest.raises(OptionError, match="need their parent's key"):
        rowmill.load(records("a.jsonl", {"id": 1, "legs": legs("Ulm")}), "o.sqlite", children=True)


def test_a_rejected_parent_has_no_children_and_a_bad_item_has_its_parents_line(records):
    first = {"id": 1, "legs": [{"km": 5}]}
    assert load(records("a.jsonl", first, {"id": 1, "legs": [{"km": 6}]}), rejects="r.jsonl").rows_rejected == 1
    assert rows("trips_legs") == [(1, 1, 5)]
    with pytest.raises(RowError, match=r"b\.jsonl, line 2, column 'km'"):
        load(records("b.jsonl", {"id": 2, "legs": []}, {"id": 3, "legs": [{"km": "far"}]}), mode="append")
    assert rows("trips") == [(1,)]
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().replace('\\"id\\": 1', '\\"id\\": 9'))
    rowmill.replay("r.jsonl", "o.sqlite", table="trips")
    assert rows("trips_legs") == [(1, 1, 5), (9, 1, 6)]


@pytest.mark.parametrize(
    "options",
    [{"mode": "merge", "delete_missing": True}, {"mode": "append", "replace_by": "day"}, {"mode": "replace"}],
    ids=lambda options: next(reversed(options)),
)
def test_a_parent_that_goes_takes_its_stored_children(records, options):
    load(records("a.jsonl", {"id": 1, "day": 7, "legs": legs("Ulm")}))
    load(records("b.jsonl", {"id": 2, "day": 7}), **options)
    assert (rows("trips"), rows("trips_legs")) == ([(2, 7)], [])


def test_a_losing_row_and_a_skipped_file_change_no_children(records):
    load(records("a.jsonl", {"id": 1, "v": 5, "legs": legs("Ulm")}), mode="merge")
    load(["a.jsonl", records("b.jsonl", {"id": 1, "v": 4, "legs": legs("Gap")})], mode="merge", latest_by="v")
    assert load("b.jsonl", mode="merge", latest_by="v").rows_written == 0
    assert rows("trips_legs") == [(1, 1, "Ulm")]


def test_in_a_folder_the_children_lie_beside_their_parent(records):
    for name, to in ("a.jsonl", "Ulm"), ("b.jsonl", "Gap"):
        rowmill.load(records(name, {"id": 1, "legs": legs(to)}), "lake/trips/", children=True, key="id", mode="merge")
    assert rowmill.read("lake/trips_legs")["to"].to_pylist() == ["Gap"]


def test_a_table_remembers_that_it_has_children(records):
    load(records("a.jsonl", {"id": 1, "legs": legs("Ulm")}))
    rowmill.load(records("b.jsonl", {"id": 1, "legs": legs("Gap")}), "o.sqlite", table="trips", mode="merge")
    assert rows("trips_legs") == [(1, 1, "Gap")]


def test_children_and_references_on_a_cluster(records):
    from distributed import Client, LocalCluster

    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster, set_as_default=False) as client:
        load(records("a.jsonl", {"id": 1, "legs": legs("Ulm")}), engine=client)
        stray = records("b.jsonl", {"trips_id": 2, "legs_position": 1, "to": "Gap"})
        with pytest.raises(RowError, match=r"line 1, column 'trips_id': '2' is not in trips\.id"):
            rowmill.load(stray, "o.sqlite", table="trips_legs", mode="append", engine=client)
    assert rows("trips_legs") == [(1, 1, "Ulm")]


def test_a_file_never_lands_without_its_children(records):
    load(records("a.jsonl", {"id": 1, "legs": [{"km": 5}]}))
    receipt = load(records("b.jsonl", {"id": 2, "legs": [{"km": "far"}]}), mode="append", skip_bad_files=True)
    assert [failure.value for failure in receipt.bad_files] == ["far"]
    assert rows("trips") == [(1,)]


@pytest.mark.parametrize("survivors", [0, 1])
def test_in_a_folder_an_append_that_stops_between_two_tables_can_be_run_again(records, monkeypatch, survivors):
    def append(name):
        rowmill.load(name, "lake/trips/", children=True, key="id", mode="append")

    append(records("a.jsonl", {"id": 1, "legs": legs("Ulm")}))
    commits = [DraftStage.commit] * survivors
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(DraftStage, "commit", lambda *arguments: commits.pop()(*arguments))
        append(records("b.jsonl", {"id": 2, "legs": legs("Gap")}))
    append("b.jsonl")
    assert [sorted(table[0].to_pylist()) for table in rowmill.read_each("lake").values()] == [[1, 2], [1, 2]]


@pytest.mark.parametrize("store", ["o.sqlite", "o.duckdb", "lake/trips/"])
def test_an_undone_parent_takes_its_children(records, store):
    def keys():
        return [each[0].to_pylist() for each in rowmill.read_each(store.partition("/")[0]).values()]

    table = {} if "/" in store else {"table": "trips"}
    for key in 1, 2:
        file = records(f"{key}.jsonl", {"id": key, "legs": [{"stops": legs("Ulm")}]})
        rowmill.load(file, store, children=True, key="id", mode="append", track=True, **table)
    assert "1 child row" in rowmill.undo(store, dry_run=True, **table).notices[-1]
    assert list(map(len, keys())) == [2] * 3
    rowmill.undo(store, file="1.jsonl", **table)
    assert keys() == [[2]] * 3


def test_an_undo_spares_children_that_came_from_files_of_their_own(records):
    load(records("a.jsonl", {"id": 1, "legs": legs("Ulm")}), track=True)
    more = records("b.jsonl", {"trips_id": 1, "legs_position": 2, "to": "Gap"})
    rowmill.load(more, "o.sqlite", table="trips_legs", mode="append")
    with pytest.raises(rowmill.CheckError, match="2 stored rows of table 'trips_legs'"):
        rowmill.undo("o.sqlite", table="trips")


def test_a_replace_remembers_the_children(records):
    load(records("a.jsonl", {"id": 1, "legs": legs("Ulm"), "notes": [{"by": "Ada"}]}))
    rowmill.load(records("b.jsonl", {"id": 1, "legs": legs("Gap")}), "o.sqlite", table="trips", mode="replace")
    assert (rows("trips"), rows("trips_legs"), rows("trips_notes")) == ([(1,)], [(1, 1, "Gap")], [])


def test_a_replace_from_rows_without_lists_keeps_the_children(records):
    load(records("a.jsonl", {"id": 1, "legs": legs("Ulm")}))
    rowmill.load([{"id": 1, "day": 7}], "o.sqlite", table="trips", mode="replace")
    with pytest.raises(rowmill.CheckError, match="without a parent"):
        rowmill.load([{"id": 2}], "o.sqlite", table="trips", mode="replace")
    assert (rows("trips"), rows("trips_legs")) == ([(1, 7)], [(1, 1, "Ulm")])


def test_a_copy_of_parent_and_child_can_be_merged_again(records):
    for key in 1, 2:
        load(records("a.jsonl", {"id": key, "legs": legs("Ulm")}), mode="replace")
        schema = rowmill.infer_each("o.sqlite")
        rowmill.load("o.sqlite", "c.sqlite", each=True, entity=schema, mode="merge", delete_missing=True)
    assert rowmill.read("c.sqlite", table="trips_legs")["trips_id"].to_pylist() == [2]


@pytest.mark.parametrize("together", [False, True])
def test_an_xml_file_with_one_item_for_each_parent(write, together):
    stops = "<stop><at>a</at></stop><stop><at>b</at></stop>"
    write("a.xml", f'<all><trip id="1"><leg to="Ulm">{stops}</leg><leg to="Gap"/></trip><trip id="2"/></all>')
    write("b.xml", '<all><trip id="3"><leg to="Pau"><stop><at>c</at></stop></leg></trip><trip id="4"/></all>')
    if not together:
        load("a.xml")
    load(["a.xml", "b.xml"], mode="append")
    assert rows("trips") == [(1,), (2,), (3,), (4,)]
    assert rows("trips_leg") == [(1, 1, "Ulm"), (1, 2, "Gap"), (3, 1, "Pau")]
    assert rows("trips_leg_stop") == [(1, 1, 1, "a"), (1, 1, 2, "b"), (3, 1, 1, "c")]
    assert not any("other options" in notice for notice in load(["a.xml", "b.xml"], mode="append").notices)


def test_an_object_among_lists_is_a_list_of_one(records):
    load(records("a.jsonl", {"id": 1, "legs": {"to": "Ulm"}}, {"id": 2, "legs": legs("Gap", "Pau")}))
    assert rows("trips_legs") == [(1, 1, "Ulm"), (2, 1, "Gap"), (2, 2, "Pau")]
    with pytest.raises(rowmill.ReadError, match="'legs' is one object, where the table 'trips_legs' needs a list"):
        load(records("b.jsonl", {"id": 3, "legs": {"to": "Ulm"}}), mode="append", evolve=True)


@pytest.mark.parametrize("name", ["km", "legs.stops.km", "trips_legs_stops.km"])
def test_types_name_a_childs_column(records, name):
    records("a.jsonl", {"id": 1, "legs": [{"id": 4, "stops": [{"km": 5}]}]})
    with pytest.raises(OptionError, match=r"names the column 'legs\.kn'"):
        load("a.jsonl", types={"legs.kn": "STRING"})
    load("a.jsonl", types={name: "STRING", "id": "STRING"})
    assert (rows("trips_legs"), rows("trips_legs_stops")) == ([("1", 1, 4)], [("1", 1, 1, "5")])


@pytest.mark.parametrize("seat", ["4B", 4.5, None])
def test_files_whose_members_differ_in_kind_make_one_table(records, seat):
    load([records(f"{key}.jsonl", {"id": key, "legs": [leg]}) for key, leg in enumerate([{"seat": 4}, {"seat": seat}])])
    assert rows("trips_legs") == [(0, 1, "4" if seat == "4B" else 4), (1, 1, seat)]


def test_a_type_for_a_list_that_is_absent_today_is_no_typo(records):
    types = {"legs.stops.to": "STRING"}
    load(records("a.jsonl", {"id": 1, "legs": [{"stops": legs("Ulm")}]}), types=types)
    assert load(records("b.jsonl", {"id": 2}), mode="append", types=types).rows_written == 1
    for name in "legs.stops.too", "nope":
        with pytest.raises(OptionError, match=name):
            load(records("c.jsonl", {"id": 3}), mode="append", types={name: "STRING"})


@pytest.mark.parametrize("mode", ["create", "append", "replace"])
@pytest.mark.parametrize("store", ["o.sqlite", "lake/{}/"])
def test_a_table_that_only_has_a_childs_name_and_key_is_never_taken_for_one(records, mode, store):
    def place(table):
        return store.format(table), {} if "/" in store else {"table": table}

    (parent, own), (child, named) = place("trips"), place("trips_legs")
    mine = [{"trips_id": 1, "legs_position": 1, "to": "mine"}]
    rowmill.load(mine, child, **named, key=["trips_id", "legs_position"])
    with pytest.raises(rowmill.WriteError, match="not made as a child"):
        rowmill.load(
            records("a.jsonl", {"id": 1, "legs": legs("Ulm")}), parent, **own, children=True, key="id", mode=mode
        )
    assert rowmill.read(child, **named).to_pylist() == mine


def test_snake_case_reaches_the_columns_of_children(records):
    source = records("a.jsonl", {"TripID": 1, "TripLegs": [{"SeatNo": 4, "StopList": [{"AtTown": "Ulm"}]}]})
    pipeline = rowmill.Pipeline(rowmill.JsonReader(source, types={"SeatNo": "STRING"})).rename("snake_case")
    schema = pipeline.write("o.sqlite", table="t", children=True, key="trip_id").run().schema
    assert (schema["t_trip_legs"]["seat_no"].type, schema["t_trip_legs_stop_list"].names[-1]) == ("STRING", "at_town")

"""What every store promises, checked the same way on each."""

import datetime as dt
import math
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from every_store import all_stores, store_fixture
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rowmill
from rowmill import RowmillError

store = store_fixture(all_stores())


def needs(capability):
    """Run a test on just the stores that have this capability."""
    able = [kind for kind in all_stores() if getattr(kind, capability)]
    return pytest.mark.parametrize("store", able, ids=lambda kind: kind.name, indirect=True)


def ids(store):
    return sorted(store.column("id"))


def rows(store):
    return [tuple(row.values()) for row in store.read().sort_by("id").to_pylist()]


def numbered(write, name, first, last):
    return write(name, "id,note", *(f"{n},row {n} {n * 2654435761 % 2**32:x}" for n in range(first, last)))


@pytest.fixture
def loaded(store, write):
    """A store that holds a.csv, with b.csv ready to add."""
    store.load(write("a.csv", "id,toll,note", "1,5,one", "2,0,two"))
    write("b.csv", "id,toll,note", "3,7,three")
    return store


def test_a_load_reads_back_with_its_own_client_and_with_its_types(store, write):
    write(
        "a.csv",
        "id,big,code,ok,day,at,clock,amount,ratio",
        "1,1152921504606846977,00501,true,1950-01-31,2020-01-31 10:00:00.25,13:41:57,12345678901234567.89,0.1",
        "2,,NA,,,,,,",
    )
    receipt = store.load("a.csv")
    assert receipt.rows_written == 2
    assert ids(store) == [1, 2]
    assert set(store.column("big")) == {1152921504606846977, None}
    assert set(store.column("code")) == {"00501", "NA"}
    assert store.read().sort_by("id").equals(rowmill.read("a.csv"))


def test_create_refuses_what_exists(loaded):
    with pytest.raises(RowmillError, match=r"append.*replace"):
        loaded.load("b.csv")
    assert ids(loaded) == [1, 2]


def test_append_matches_columns_by_name_and_fills_missing_ones(loaded, write):
    receipt = loaded.load(write("c.csv", "NOTE,id", "three,3"), mode="append")
    assert rows(loaded) == [(1, 5, "one"), (2, 0, "two"), (3, None, "three")]
    assert any("toll" in notice for notice in receipt.notices)


def test_append_creates_what_is_missing(store, write):
    store.load(write("a.csv", "id", "1"), mode="append")
    assert ids(store) == [1]


def test_a_header_alone_makes_an_empty_table(store, write):
    store.load(write("a.csv", "id,note"), types={"id": "INT"})
    assert store.read().schema == pa.schema([("id", pa.int32()), ("note", pa.string())])
    store.load(write("b.csv", "id,note", "1,x"), mode="append")
    assert rows(store) == [(1, "x")]


def test_an_int_grows_to_a_long_without_evolve(loaded, write):
    loaded.load(write("c.csv", "id,toll,note", f"3,{2**40},x"), mode="append")
    assert sorted(loaded.column("toll")) == [0, 5, 2**40]
    assert loaded.read().schema.field("toll").type == pa.int64()


def test_a_bad_last_file_changes_nothing(loaded, write):
    write("bad.csv", "id,toll,note", "4,1,x", "5,6.12,y")
    with pytest.raises(RowmillError, match=r"bad\.csv, line 3, column 'toll'.*6\.12"):
        loaded.load(["b.csv", "bad.csv"], mode="append")
    assert ids(loaded) == [1, 2]
    assert len(loaded.history()) == 1


def test_an_extra_column_names_evolve(loaded, write):
    with pytest.raises(RowmillError, match="evolve"):
        loaded.load(write("c.csv", "id,toll,note,more", "3,1,x,y"), mode="append")
    assert loaded.names() == ["id", "toll", "note"]


def test_a_failed_first_load_leaves_nothing(store, write):
    write("a.csv", "id,note", *(f"{n},x" for n in range(3000)), "oops,x")
    with pytest.raises(RowmillError, match="oops"):
        store.load("a.csv", types={"id": "INT"}, partition_bytes=2000)
    assert store.is_untouched()
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_late_value_that_disproves_the_sample_restages(store, write):
    store.load(write("a.csv", "id,toll", *(f"{n},1" for n in range(30_000)), "30000,6.12"), partition_bytes=40_000)
    assert ids(store) == list(range(30_001))
    assert sorted(store.column("toll"))[-2:] == [1.0, 6.12]


@needs("keeps_order")
def test_rows_keep_their_order(store, write):
    order = [n * 7919 % 5000 for n in range(5000)]
    store.load(write("a.csv", "id", *map(str, order)), partition_bytes=3000)
    assert store.read()["id"].to_pylist() == order


@needs("rebuilds")
def test_replace_starts_the_table_and_the_ledger_afresh(loaded, write):
    loaded.load(write("c.csv", "id,day", "9,2020-01-01"), mode="replace")
    assert rows(loaded) == [(9, dt.date(2020, 1, 1))]
    assert [Path(entry.path).name for entry in loaded.history()] == ["c.csv"]


def test_a_failed_replace_keeps_the_old_content(loaded, write):
    write("c.csv", "id", *map(str, range(3000)), "oops")
    with pytest.raises(RowmillError, match="oops"):
        loaded.load("c.csv", mode="replace", types={"id": "INT"}, partition_bytes=2000)
    assert rows(loaded) == [(1, 5, "one"), (2, 0, "two")]
    assert len(loaded.history()) == 1


def test_the_ledger_skips_refuses_and_can_be_overruled(loaded, write):
    receipt = loaded.load(["a.csv", "b.csv"], mode="append")
    assert (receipt.rows_written, ids(loaded)) == (1, [1, 2, 3])
    assert loaded.load(["a.csv", "b.csv"], mode="append").rows_written == 0
    assert [(Path(entry.path).name, entry.rows) for entry in loaded.history()] == [("a.csv", 2), ("b.csv", 1)]
    write("b.csv", "id,toll,note", "3,8,three")
    with pytest.raises(RowmillError, match="replace_changed.*reused_names"):
        loaded.load("b.csv", mode="append")
    loaded.load("a.csv", mode="append", again=True)
    assert ids(loaded) == [1, 1, 2, 2, 3]


def test_the_stored_entity_settles_what_a_later_file_cannot(store, write):
    store.load(write("a.csv", "id,day,code", "1,31/01/2020,007"))
    store.load(write("b.csv", "id,day,code", "2,03/04/2020,12"), mode="append")
    assert rows(store) == [(1, dt.date(2020, 1, 31), "007"), (2, dt.date(2020, 4, 3), "12")]


@needs("merges")
def test_merge_replaces_rows_by_key_and_remembers_the_key(loaded, write):
    loaded.load(write("c.csv", "id,toll,note", "2,9,TWO", "3,7,three"), mode="merge", key="id")
    loaded.load(write("d.csv", "id,toll,note", "1,,ONE"), mode="merge")
    assert rows(loaded) == [(1, None, "ONE"), (2, 9, "TWO"), (3, 7, "three")]
    assert len(loaded.history()) == 3


@needs("merges")
def test_merge_on_a_key_of_several_types(store, write):
    header, key = "id,day,site,price,n", ["day", "site", "price"]
    store.load(write("a.csv", header, "1,2020-01-01,a,1.5,1", "2,2020-01-01,b,1.5,1"), types={"price": "DECIMAL(5,2)"})
    store.load(write("b.csv", header, "3,2020-01-01,b,1.50,2", "4,2020-01-02,b,1.5,2"), mode="merge", key=key)
    assert ids(store) == [1, 3, 4]


@pytest.mark.parametrize("lines", [("3,1,x", "3,2,y"), (",1,x",)], ids=["repeated", "null"])
@needs("merges")
def test_merge_refuses_a_bad_key(loaded, write, lines):
    with pytest.raises(RowmillError, match="id"):
        loaded.load(write("c.csv", "id,toll,note", *lines), mode="merge", key="id")
    assert ids(loaded) == [1, 2]


@needs("evolves")
def test_evolve_adds_widens_and_types(store, write):
    store.load(write("a.csv", "id,toll,later,seen", "1,5,,2020-01-01"))
    write("b.csv", "id,toll,later,seen,extra", "2,6.12,2021-02-03,2020-01-02 10:30:00,x")
    store.load("b.csv", mode="append", evolve=True)
    assert rows(store) == [
        (1, 5.0, None, dt.datetime(2020, 1, 1), None),
        (2, 6.12, dt.date(2021, 2, 3), dt.datetime(2020, 1, 2, 10, 30), "x"),
    ]
    assert sorted(store.column("toll")) == [5, 6.12]
    assert store.names() == ["id", "toll", "later", "seen", "extra"]
    assert len(store.history()) == 2


@needs("evolves")
def test_a_failed_evolve_changes_no_column(loaded, write):
    before = loaded.read()
    write("c.csv", "id,toll,note,extra", *(f"{n},6.12,x,y" for n in range(3000)), "1,2,3,4,5,6")
    with pytest.raises(RowmillError):
        loaded.load("c.csv", mode="append", evolve=True, partition_bytes=2000)
    assert loaded.read().equals(before)
    assert loaded.names() == ["id", "toll", "note"]


@needs("evolves")
def test_evolve_never_rounds_a_stored_value(store, write):
    store.load(write("a.csv", "id,n", f"1,{2**60 + 1}"))
    try:
        store.load(write("b.csv", "id,n", "2,0.5"), mode="append", evolve=True)
    except RowmillError:
        assert rows(store) == [(1, 2**60 + 1)]
    else:
        assert rows(store) == [(1, 2**60 + 1), (2, Decimal("0.5"))]


def test_a_dry_run_creates_nothing(store, write):
    assert store.load(write("a.csv", "id", "1"), dry_run=True).rows_read == 1
    assert store.is_untouched()
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_dry_run_checks_against_what_is_stored(loaded, write):
    loaded.load("b.csv", mode="append", dry_run=True)
    loaded.load("b.csv", mode="replace", dry_run=True)
    with pytest.raises(RowmillError, match=r"6\.12"):
        loaded.load(write("c.csv", "id,toll,note", "3,6.12,x"), mode="append", dry_run=True)
    assert (ids(loaded), len(loaded.history())) == ([1, 2], 1)


def test_a_source_takes_columns_and_a_limit(loaded):
    assert loaded.read(columns=["note", "id"]).sort_by("id").to_pydict() == {"note": ["one", "two"], "id": [1, 2]}
    assert loaded.read(limit=1).num_rows == 1
    with pytest.raises(RowmillError, match="Did you mean 'note'"):
        loaded.read(columns=["nite"])


def test_reading_what_is_not_there_creates_nothing(store):
    for look in (store.read, store.history):
        with pytest.raises(RowmillError):
            look()
    assert store.is_untouched()


@needs("transactions")
def test_a_transaction_commits_its_loads_together(store, write):
    with rowmill.transaction(store.address) as block:
        block.load(write("a.csv", "id", "1"), **store.options)
        block.load(write("b.csv", "id", "2"), **store.options, mode="append")
        assert block.load("b.csv", **store.options, mode="append").rows_written == 0
    assert (ids(store), len(store.history())) == ([1, 2], 2)


@needs("transactions")
def test_an_exception_undoes_a_transaction(loaded):
    with pytest.raises(KeyError), rowmill.transaction(loaded.address) as block:
        block.load("b.csv", **loaded.options, mode="append")
        raise KeyError
    assert (ids(loaded), len(loaded.history())) == ([1, 2], 1)


@needs("transactions")
def test_an_exception_leaves_no_new_table(store, write):
    with pytest.raises(KeyError), rowmill.transaction(store.address) as block:
        block.load(write("a.csv", "id", "1"), **store.options)
        raise KeyError
    assert store.is_untouched()


@needs("transactions")
def test_a_failed_load_that_is_caught_leaves_nothing_of_itself(loaded, write):
    write("bad.csv", "id,toll,note", *(f"{n},1,x" for n in range(10, 3000)), "4,6.12,y")
    with rowmill.transaction(loaded.address) as block:
        with pytest.raises(RowmillError, match=r"6\.12"):
            block.load("bad.csv", **loaded.options, mode="append", partition_bytes=2000)
        block.load("b.csv", **loaded.options, mode="append")
    assert (ids(loaded), len(loaded.history())) == ([1, 2, 3], 2)


@pytest.mark.parametrize(
    "name",
    ['say "hi";', "it's", "a.b", "two words", "select", "x" * 70, "é" * 40, "%s ? $1 :a", "a\\b", "xmin", "rowid"],
)
def test_an_odd_name_works_or_is_refused_before_any_write(store, name):
    table = pa.table({"id": [1], name: ["x"]})
    try:
        store.load(table)
    except RowmillError as error:
        assert name[:20] in str(error)
        assert store.is_untouched()
    else:
        store.load(table, mode="append")
        assert store.column(name) == ["x", "x"]
        assert store.read().column_names == ["id", name]


def test_names_that_differ_only_in_case(store):
    table = pa.table({"a": [1], "A": [2]})
    if store.ignores_case:
        with pytest.raises(RowmillError, match="'a' and 'A'"):
            store.load(table)
        assert store.is_untouched()
    else:
        store.load(table)
        assert (store.column("a"), store.column("A")) == ([1], [2])


@pytest.mark.parametrize("spelling", ["nan", "-0.0", "inf", "-inf", "5e-324"])
def test_an_odd_float_survives_or_is_refused(store, spelling):
    table = pa.table({"id": [1, 2], "x": [float(spelling), None]})
    if spelling in store.refused_floats:
        with pytest.raises(RowmillError, match="column 'x'"):
            store.load(table)
    elif spelling == "-0.0" and store.drops_sign_of_zero:
        assert any("-0.0" in notice and "'x'" in notice for notice in store.load(table).notices)
    else:
        store.load(table)
        assert repr(rows(store)) == f"[(1, {spelling}), (2, None)]"


def test_a_nul_character_survives_or_is_refused(store):
    table = pa.table({"id": [1, 2], "x": ["a\0b", "c\0"]})
    if store.refuses_nul:
        with pytest.raises(RowmillError, match=r"column 'x'.*NUL"):
            store.load(table)
    else:
        store.load(table)
        assert rows(store) == [(1, "a\0b"), (2, "c\0")]


def counts(dtype, lowest, highest):
    """Temporal values are drawn as counts, because Python's own types have no nanoseconds."""
    return dtype, st.integers(lowest, highest)


def decimals(precision, scale):
    dtype = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return dtype, st.integers(1 - 10**precision, 10**precision - 1).map(lambda n: Decimal(f"{n}e-{scale}"))


def plain_floats(width):
    return st.floats(width=width, allow_nan=False).filter(lambda x: x != 0 or math.copysign(1, x) > 0)


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | st.sampled_from(
    ["", " ", "NA", "null", "00501", "1e5", "\\N", "\\.", "a|b", "'", '"', "\r\n", "2020-01-01"]
)
SECONDS = (-62_135_510_400, 253_402_214_399)
TYPES = [
    (pa.bool_(), st.booleans()),
    counts(pa.int8(), -128, 127),
    counts(pa.int32(), -(2**31), 2**31 - 1),
    counts(pa.int64(), 1 - 2**63, 2**63 - 1),
    *(counts(dtype, 0, 2**dtype.bit_width - 1) for dtype in (pa.uint8(), pa.uint32(), pa.uint64())),
    (pa.float32(), plain_floats(32)),
    (pa.float64(), plain_floats(64)),
    *(decimals(*size) for size in [(5, 2), (18, 0), (38, 10), (38, 38), (50, 5)]),
    (pa.string(), TEXTS),
    (pa.binary(), st.binary(max_size=6)),
    (pa.binary(3), st.binary(min_size=3, max_size=3)),
    counts(pa.date32(), -719_162, 2_932_896),
    counts(pa.time32("ms"), 0, 86_400 * 10**3 - 1),
    counts(pa.time64("us"), 0, 86_400 * 10**6 - 1),
    counts(pa.time64("ns"), 0, 86_400 * 10**9 - 1),
    counts(pa.timestamp("s"), *SECONDS),
    counts(pa.timestamp("us"), SECONDS[0] * 10**6, SECONDS[1] * 10**6),
    counts(pa.timestamp("us", "Europe/Berlin"), -(2**51), 2**52),
    counts(pa.timestamp("ns"), -(2**62), 2**62),
    counts(pa.timestamp("ns", "UTC"), -(2**62), 2**62),
    counts(pa.duration("us"), -(2**50), 2**50),
    counts(pa.duration("ns"), -(2**62), 2**62),
    (pa.list_(pa.int32()), st.lists(st.none() | st.integers(-9, 9), max_size=3)),
    (pa.list_(pa.string()), st.lists(st.none() | TEXTS, max_size=3)),
    (pa.struct([("a", pa.float64()), ("b c", pa.string())]),
     st.fixed_dictionaries({"a": plain_floats(64), "b c": TEXTS})),
    (pa.map_(pa.string(), pa.int64()), st.dictionaries(TEXTS, st.integers(0, 9), max_size=2).map(dict.items).map(list)),
]  # fmt: skip


@st.composite
def tables(draw):
    size = draw(st.integers(1, 5))
    columns = {"id": pa.array(range(size))}
    for position, (dtype, values) in enumerate(TYPES):
        columns[f"c{position}"] = pa.array(draw(st.lists(st.none() | values, min_size=size, max_size=size)), dtype)
    return pa.table(columns)


@settings(max_examples=8, phases=[Phase.generate])
@given(table=tables())
def test_any_table_round_trips(store, table):
    for position, column in enumerate(table.columns) if "inf" in store.refused_floats else ():
        if pa.types.is_floating(column.type):
            finite = [None if x is not None and math.isinf(x) else x for x in column.to_pylist()]
            table = table.set_column(position, table.field(position), pa.array(finite, column.type))
    store.load(table, mode="replace")
    back = store.read().sort_by("id")
    assert back.column_names == table.column_names
    # A store that counts microseconds keeps in those the times that need no more.
    pairs = (
        (sent, got.cast(sent.type) if getattr(sent.type, "unit", "") == "ns" and got.type.unit == "us" else got)
        for sent, got in zip(table, back, strict=True)
    )
    assert [(sent.type, got.type) for sent, got in pairs if not sent.equals(got)] == []


def start(store, *words, prelude=""):
    """Run a load in another process."""
    program = f"import sys\n{prelude}\nfrom rowmill.cli.program import run\nsys.exit(run(sys.argv[1:]))"
    command = [sys.executable, "-c", program, "load", *words, *store.words, "--mode", "append"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def test_two_loads_at_once_both_land_or_one_fails_clearly(store, write):
    store.load(numbered(write, "first.csv", 0, 10))
    spans = {"a.csv": (10, 20_000), "b.csv": (20_000, 40_000)}
    files = [numbered(write, name, *span) for name, span in spans.items()]
    processes = [(name, start(store, name)) for name in [*files, files[0]]]
    landed = set()
    for name, process in processes:
        error = process.communicate()[1]
        assert process.returncode in (0, 1) and "Traceback" not in error
        landed |= {name} if process.returncode == 0 else set()
    assert landed
    assert ids(store) == sorted([*range(10), *(n for name in landed for n in range(*spans[name]))])


@needs("on_disk")
def test_a_full_disk_changes_nothing(store, write):
    store.load(numbered(write, "first.csv", 0, 10))
    numbered(write, "big.csv", 10, 60_000)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    process = start(store, "big.csv", prelude=limit)
    error = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in error
    assert ids(store) == list(range(10))
    store.load("big.csv", mode="append")
    assert ids(store) == list(range(60_000))


KILL_IN_A_STEP = """
import os, signal
from rowmill import Pipeline
from rowmill.readers.formats import readers_for
from rowmill.writers.formats import writer_for

def die_late(table):
    if len(table) and table["id"][0].as_py() > 9000:
        os.kill(os.getpid(), signal.SIGKILL)
    return table

(reader,) = readers_for("big.csv", {{"partition_bytes": 20_000}})
Pipeline(reader).apply(die_late).write(writer_for({address!r}, {options!r})).run(threads=1)
"""


def test_a_kill_in_mid_load_changes_nothing_and_the_next_run_clears_up(store, write):
    store.load(numbered(write, "first.csv", 0, 10))
    numbered(write, "big.csv", 10, 12_000)
    program = KILL_IN_A_STEP.format(address=store.address, options={**store.options, "mode": "append"})
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGKILL
    assert ids(store) == list(range(10))
    store.load("big.csv", mode="append")
    assert (ids(store), len(store.history())) == (list(range(12_000)), 2)


def test_a_replay_that_lands_nothing_leaves_the_ledger_alone(store, write):
    store.load(write("a.csv", "id", "1", "two"), types={"id": "INT"}, rejects="r.jsonl")
    ledger, rejects = store.history(), Path("r.jsonl")
    assert rowmill.replay(rejects, store.address, **store.options).rows_rejected == 1
    assert (store.history(), ids(store)) == (ledger, [1])
    rejects.write_text(rejects.read_text().replace("two", "2"))
    rowmill.replay(rejects, store.address, **store.options)
    assert ([entry.rows for entry in store.history()], ids(store)) == ([1, 1], [1, 2])


def test_a_replace_counts_the_rows_that_go_and_keeps_tracking(store, write):
    store.load(numbered(write, "a.csv", 0, 3), track=True)
    for dry_run in (True, False):
        receipt = store.load(numbered(write, "b.csv", 5, 7), mode="replace", dry_run=dry_run)
        assert (receipt.rows_inserted, receipt.rows_deleted) == (2, 3)
    store.load(numbered(write, "b.csv", 8, 9), mode="append", replace_changed=True)
    assert ids(store) == [8]


def test_a_new_row_may_not_lack_a_required_column(store, write):
    fields = [rowmill.Field("id", "INT"), rowmill.Field("n", "INT"), rowmill.Field("note", required=True)]
    store.load(write("a.csv", "id,n,note", "1,1,a"), entity=rowmill.Entity(fields, key=["id"]))
    for mode in "append", "merge":
        with pytest.raises(RowmillError, match="'note'"):
            store.load(write("b.csv", "id,n", "2,2"), mode=mode)
    store.load(write("c.csv", "id,n", "1,5"), mode="merge")
    assert rows(store) == [(1, 5, "a")]

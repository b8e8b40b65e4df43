"""Random typed tables, and the ways of spelling them as text. A table is the truth that results are checked against."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Random = np.random.Generator
_WORDS = pa.array(["north", "south", "harbour", "mill", "bridge", "market", "orchard", "quarry", "ferry", "tower"])
_START = 1_672_531_200
HOURS = 8784
"""In 2020, the year of the readings."""


def join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*(p if isinstance(p, str) else p.cast(pa.string()) for p in parts), "")


def words(random: Random, rows: int, count: int, separator: str = " ") -> pa.Array:
    picks = _WORDS.take(random.integers(len(_WORDS), size=rows * count))
    return pc.binary_join(pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * count, picks), separator)


def plain(random: Random, ids: np.ndarray) -> pa.Table:
    """Parcels through a depot, about 60 bytes a row as CSV."""
    rows = len(ids)
    return pa.table(
        {
            "id": ids,
            "scanned": pa.array(_START + ids * 7 + random.integers(5, size=rows), pa.timestamp("s")),
            "depot": words(random, rows, 1),
            "pieces": pa.array(random.integers(1, 40, rows), mask=random.random(rows) < 0.02),
            "amount": np.round(random.gamma(2, 30, rows), 2),
            "weight": np.round(random.gamma(2, 3, rows), 1),
            "signed": random.random(rows) < 0.8,
        }
    )


def _with(table: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


Pair = tuple[pa.Table, pa.Table]
"""What a file means, and what is written in it."""


def unchanged(random: Random, table: pa.Table, last: int) -> Pair:
    return table, table


def line_breaks(random: Random, table: pa.Table, last: int) -> Pair:
    truth = _with(table, depot=words(random, len(table), 3, "\n"))
    return truth, _with(truth, depot=join('"', truth["depot"], '"'))


def long_text(random: Random, table: pa.Table, last: int) -> Pair:
    return unchanged(random, _with(table, depot=words(random, len(table), 100)), last)


def day_first(random: Random, table: pa.Table, last: int) -> Pair:
    truth = _with(table, scanned=pa.array(random.integers(15_000, 20_000, len(table), np.int32), pa.date32()))
    return truth, _with(
        truth, scanned=pc.replace_substring_regex(join(truth["scanned"]), "(.*)-(..)-(..)", r"\3/\2/\1")
    )


def zone_offsets(random: Random, table: pa.Table, last: int) -> Pair:
    hours = random.integers(1, 10, len(table))
    local = pc.add(table["scanned"], pa.array(hours * 3600, pa.duration("s")))
    written = join(pc.replace_substring(join(local), " ", "T"), "+0", pa.array(hours), ":00")
    return _with(table, scanned=table["scanned"].cast(pa.timestamp("s", "UTC"))), _with(table, scanned=written)


def decimal_commas(random: Random, table: pa.Table, last: int) -> Pair:
    commas = {name: pc.replace_substring(join(table[name]), ".", ",") for name in ("amount", "weight")}
    return table, _with(table, **commas)


def exact_decimals(random: Random, table: pa.Table, last: int) -> Pair:
    whole, fraction = (pa.array(random.integers(10**10, 10**11, len(table))) for _ in range(2))
    return unchanged(random, _with(table, amount=join(whole, ".", fraction).cast(pa.decimal128(38, 11))), last)


def full_doubles(random: Random, table: pa.Table, last: int) -> Pair:
    """Up to 17 digits, as pandas writes what it has computed, and with an exponent where a number is small."""
    amount, weight = random.gamma(2, 30, len(table)), random.gamma(2, 1e-8, len(table))
    return unchanged(random, _with(table, amount=pa.array(amount), weight=pa.array(weight)), last)


def mostly_nulls(random: Random, table: pa.Table, last: int) -> Pair:
    sparse = {name: pc.if_else(random.random(len(table)) < 0.05, table[name], None) for name in table.column_names[1:]}
    return unchanged(random, _with(table, **sparse), last)


def late_change(random: Random, table: pa.Table, last: int) -> Pair:
    amount = pc.if_else(pc.equal(table["id"], last), 0.5, pc.floor(table["amount"]))
    return unchanged(random, _with(table, amount=amount), last)


def bad_rows(random: Random, table: pa.Table, last: int) -> Pair:
    bad = table["id"].to_numpy() % 100 == 50
    return table.filter(~bad), _with(table, amount=pc.if_else(bad, "unknown", join(table["amount"])))


def nested(random: Random, table: pa.Table, last: int) -> Pair:
    names, columns = ["depot", "pieces", "weight"], table.combine_chunks().to_batches()[0]
    tags = pc.split_pattern(words(random, len(table), 2), " ")
    parcel = pa.StructArray.from_arrays([*(columns[name] for name in names), tags], [*names, "tags"])
    return unchanged(random, _with(table.drop_columns(names), parcel=parcel), last)


def wide(columns: int, random: Random, table: pa.Table, last: int) -> Pair:
    more = {f"m{at}": pa.array(np.round(random.normal(50, 9, len(table)), 2)) for at in range(columns - table.shape[1])}
    return unchanged(random, _with(table, **more), last)


def readings(random: Random, devices: range) -> pa.Table:
    hours = pa.array(1_577_836_800 + 3600 * np.arange(HOURS), pa.timestamp("s"))
    return pa.table({"timestamp": hours} | {f"d{at}": np.round(random.gamma(2, 4, HOURS), 3) for at in devices})

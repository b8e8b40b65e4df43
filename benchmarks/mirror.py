"""Time a DuckDB copy of a PostgreSQL table of taxi trips, as whole processes, by medians of three runs.

  compare   10,000 of 10M rows change and 1,000 go, against a bare COPY of the key and the cursor.
  lookback  10,000 rows change, with an index on the cursor and no deletes, against the same on 100,000 rows.
  dlt       Nights on which 1M rows get changes, deletes, late commits and null cursors, against dlt's Arrow path.

The rows that change lie all over the table. After its last run, each copy is compared with the source.
Set ROWMILL_TEST_POSTGRESQL to the address of a scratch database. psql must be on the PATH.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from nightly import ROWMILL, counted, timed

import rowmill

SERVER = os.environ.get("ROWMILL_TEST_POSTGRESQL", "")
PSQL = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", SERVER, "-c"]
RUNS = 3
TRIPS = """
SELECT n::bigint AS id, timestamp '2019-01-01' + n * interval '1 second' AS changed, 1 + n % 2 AS vendor,
    timestamp '2019-01-01' + n * interval '1 second' - random() * interval '40 minutes' AS picked_up,
    1 + (random() * 5)::int AS passengers, round((random() * 20)::numeric, 2)::float8 AS distance,
    1 + (random() * 5)::int AS rate, CASE WHEN random() < 0.01 THEN 'Y' ELSE 'N' END AS forwarded,
    (random() * 265)::int AS origin, (random() * 265)::int AS destination, 1 + (random() * 3)::int AS payment,
    (random() * 60)::numeric(8, 2) AS fare, (random() * 3)::numeric(8, 2) AS extra, 0.5::numeric(8, 2) AS tax,
    (random() * 10)::numeric(8, 2) AS tip, (random() * 6)::numeric(8, 2) AS tolls, 0.3::numeric(8, 2) AS surcharge,
    (random() * 80)::numeric(8, 2) AS total
FROM generate_series({first}, {last}) AS n
"""


def sql(statement: str) -> None:
    subprocess.run([*PSQL, statement], check=True)


@contextmanager
def trips(rows: int) -> Iterator[str]:
    table = f"trips_{uuid.uuid4().hex[:8]}"
    sql(f"CREATE UNLOGGED TABLE {table} AS {TRIPS.format(first=1, last=rows)}")
    try:
        sql(f"ALTER TABLE {table} ADD PRIMARY KEY (id); CREATE INDEX ON {table} (changed)")
        sql(f"VACUUM ANALYZE {table}")
        yield table
    finally:
        sql(f"DROP TABLE {table}")


def scattered(rows: int, count: int, offset: int) -> str:
    """A condition for so many rows, spread evenly. Those of different offsets differ."""
    return f"id IN (SELECT generate_series({offset}, {rows}, {rows // count}))"


def change(table: str, where: str, day: int) -> None:
    sql(f"UPDATE {table} SET tip = tip + 1, changed = date '2020-01-01' + {day} + id * interval '1 ms' WHERE {where}")


def job(table: str, copy: str = "copy.duckdb") -> list[str]:
    return ["load", SERVER, copy, "--from-table", table, "--table", "trips", "--mode", "merge", "--cursor", "changed"]


def differing(table: str, copy: Path, current: str = "trips") -> int:
    """How many keys the copy lacks, keeps or has another tip for."""
    sides = (SERVER, table), (copy, current)
    source, own = (
        rowmill.read(place, query=f"SELECT id, CAST(tip * 100 AS INT) AS tip FROM {name}") for place, name in sides
    )
    counts = source.join(own.cast(source.schema), "id", join_type="full outer", right_suffix="_copy")
    return counts.num_rows - source.join(own.cast(source.schema), ["id", "tip"], join_type="inner").num_rows


def verify(table: str, copy: Path) -> None:
    if count := differing(table, copy):
        sys.exit(f"{count:,} rows of the copy differ from the source")


def report(label: str, seconds: float, against: float, goal: str) -> None:
    print(f"{label:<58} {seconds:8.2f} {against:8.2f} {seconds / against:6.2f}  {goal}", flush=True)


def looking_back(folder: Path, table: str, rows: int, changes: int) -> float:
    """The first run after a pause looks back over the newest rows too, so it is not timed."""
    seconds = []
    for run in range(RUNS + 1):
        change(table, scattered(rows, changes, 7 + run), 10 + run)
        seconds.append(counted(folder, *job(table, f"{table}.duckdb"), "--lookback", "1h", rows_updated=changes))
    verify(table, folder / f"{table}.duckdb")
    return median(seconds[1:])


def large(folder: Path, options: argparse.Namespace) -> None:
    rows, changes = round(10_000_000 * options.size), max(10, round(10_000 * options.size))
    with trips(rows) as table, trips(rows // 100) as small:
        for each in table, small:
            counted(folder, *job(each, f"{each}.duckdb"))
        ours, bare = [], []
        for run in range(RUNS if "compare" in options.jobs else 0):
            change(table, scattered(rows, changes, 1 + run), run)
            sql(f"DELETE FROM {table} WHERE {scattered(rows, changes // 10, 4 + run)}")
            bare.append(timed(folder, *PSQL, rf"\copy (SELECT id, changed FROM {table}) TO /dev/null"))
            words = [*job(table, f"{table}.duckdb"), "--delete-missing"]
            ours.append(counted(folder, *words, rows_updated=changes, rows_deleted=changes // 10))
        if ours:
            verify(table, folder / f"{table}.duckdb")
            report(
                f"{changes:,} changes in {rows:,} rows, against a bare COPY", median(ours), median(bare), "at most 2.5"
            )
        if "lookback" in options.jobs:
            times = looking_back(folder, table, rows, changes), looking_back(folder, small, rows // 100, changes)
            report(f"a lookback in {rows:,} rows, against {rows // 100:,}", *times, "at most 2")


def against_dlt(folder: Path, options: argparse.Namespace) -> None:
    """dlt finds no deletes by a cursor. For a history it compares whole snapshots, so there it misses nothing."""
    rows = round(1_000_000 * options.size)
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    for how, flags in ("merge", []), ("scd2", ["--keep-history"]):
        with trips(rows) as table:
            peer = [options.dlt, str(Path(__file__).resolve().with_name("mirror_dlt.py")), SERVER, table, how]
            ours, theirs = [], []
            for night in range(RUNS + 1):
                if night:
                    change(table, scattered(rows, rows // 100, night), night)
                    sql(f"DELETE FROM {table} WHERE {scattered(rows, rows // 1000, 10 + night)}")
                    # These commit late, with a time that is behind the last run's, and the last ten have none.
                    sql(f"INSERT INTO {table} {TRIPS.format(first=-110 * night, last=-110 * night + 109)}")
                    sql(f"UPDATE {table} SET changed = NULL WHERE id < {-110 * night + 10}")
                ours.append(timed(folder, *ROWMILL, *job(table, f"our_{how}.duckdb"), "--delete-missing", *flags))
                theirs.append(timed(folder, *peer))
            ends = (" WHERE _valid_to IS NULL", " WHERE _dlt_valid_to IS NULL") if flags else ("", "")
            wrong = differing(table, folder / f"our_{how}.duckdb", f"trips{ends[0]}")
            missed = differing(table, folder / f"dlt_{how}.duckdb", f"copy.{table}{ends[1]}")
            report(f"dlt's first {how} of {rows:,} rows, against ours", theirs[0], ours[0], "")
            report(f"dlt's nightly {how}, against ours", median(theirs[1:]), median(ours[1:]), "at least 3")
            print(f"  rows that are wrong at the end: {missed:,} in dlt's copy, and {wrong:,} in ours")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", default=["compare", "lookback", "dlt"], help="all by default")
    parser.add_argument("--size", type=float, default=1, help="the share of the full size, such as 0.01")
    parser.add_argument(
        "--dlt", metavar="PYTHON", help="a Python with dlt[duckdb,postgres], SQLAlchemy, connectorx, pyarrow"
    )
    options = parser.parse_args()
    if not SERVER or set(options.jobs) - {"compare", "lookback", "dlt"}:
        parser.error("set ROWMILL_TEST_POSTGRESQL, and choose among compare, lookback and dlt")
    print(f"{'job':<58} {'seconds':>8} {'against':>8} {'ratio':>6}  goal")
    with tempfile.TemporaryDirectory() as folder:
        if {"compare", "lookback"}.intersection(options.jobs):
            large(Path(folder), options)
        if "dlt" in options.jobs and options.dlt:
            against_dlt(Path(folder), options)


if __name__ == "__main__":
    main()

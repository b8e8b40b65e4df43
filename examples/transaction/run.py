"""Several files and tables in one transaction: all of them land, or none does."""

from pathlib import Path

import rowmill
from rowmill import Pipeline, TimeSeries

hourly = TimeSeries(time="timestamp", ids=["device"], start="2020-01-01 00:00:00", length=4, resolution="1h")


def load_sites(*files: str) -> None:
    with rowmill.transaction("store.duckdb") as store:
        store.load("sites.csv", table="sites", mode="append")
        for file in files:
            readings = Pipeline(file).unpivot("timestamp", names_to="device", values_to="value").check(hourly)
            store.load(readings, table="devices", mode="append")


try:
    load_sites("site1.csv", "site2.csv", "site3.csv")
except rowmill.RowmillError as error:
    # site3.csv lacks an hour, so the loads before it are undone too.
    print(f"Refused: {error}")
    print(f"The database exists: {Path('store.duckdb').exists()}")

load_sites("site1.csv", "site2.csv")
for entry in rowmill.history("store.duckdb", table="devices"):
    print(f"{Path(entry.path).name}: {entry.rows} rows")

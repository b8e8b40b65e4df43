"""One night of mirror.py for dlt, on its quickest path: Arrow tables from connectorx, staged as Parquet."""

import sys

import dlt
from dlt.sources.sql_database import sql_table

server, table, how = sys.argv[1:]
options = {"backend": "connectorx", "backend_kwargs": {"conn": server}, "reflection_level": "full_with_precision"}
address = server.replace("postgresql:", "postgresql+psycopg2:", 1)
if how == "merge":
    cursor = dlt.sources.incremental("changed", on_cursor_value_missing="include")
    rows = sql_table(address, table, incremental=cursor, **options)
    rows.apply_hints(write_disposition="merge", primary_key="id")
else:
    # For Arrow tables dlt hashes no rows, so a column must tell one version from another.
    def versioned(query, columns):
        from sqlalchemy import func

        return query.add_columns(func.concat(columns.c.id, "/", columns.c.changed).label("version"))

    rows = sql_table(address, table, query_adapter_callback=versioned, **options)
    rows.apply_hints(
        write_disposition={"disposition": "merge", "strategy": "scd2", "row_version_column_name": "version"}
    )
destination = dlt.destinations.duckdb(f"dlt_{how}.duckdb")
dlt.pipeline(how, pipelines_dir="dlt", destination=destination, dataset_name="copy").run(
    rows, loader_file_format="parquet"
)

"""Load one CSV file into a dense and a sparse TileDB array, and read both with TileDB's own client."""

import tiledb

import rowmill

# Dense: a cell for each row. The times need no hint, and the empty cells stay null.
rowmill.load("trips.csv", "dense.tiledb", mode="replace")
# TileDB's own `.df` needs pandas 2: pip install "pandas<3".
with tiledb.open("dense.tiledb") as array:
    print(array.schema)
    print(array.df[:])

# Sparse: two columns become dimensions. Two trips agree in both, and both are kept.
rowmill.load(
    "trips.csv",
    "sparse.tiledb",
    mode="replace",
    dimensions=["pickup", "zone"],
    filters={"pickup": "gzip", "passengers": "gzip"},
    types={"fare": "FLOAT"},
)
with tiledb.open("sparse.tiledb") as array:
    print(array.schema)
    print(array.df[:])

morning = rowmill.read("sparse.tiledb", columns=["zone", "fare"], ranges={"pickup": "2024-03-09 08:00:00.."})
print(morning.to_pylist())

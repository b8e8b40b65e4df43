# The same trips with their nulls filled, read by a Dask cluster into a sparse TileDB array.
input:
  - path: trips_2016.csv
    skip_rows: 1
    names: [VendorID, pickup_at, dropoff_at, passenger_count, trip_distance, store_and_fwd_flag,
            PULocationID, DOLocationID, fare_amount, tolls_amount]
  - trips_2020.csv
steps:
  - fill_null: {store_and_fwd_flag: "", congestion_surcharge: 0}
engine: dask
output:
  path: out/trips.tiledb
  mode: replace
  dimensions: [pickup_at, PULocationID]
  capacity: 100000

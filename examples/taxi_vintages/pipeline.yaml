# Two vintages of made-up taxi trips, with different headers and columns, into one table.
input:
  - path: trips_2016.csv
    skip_rows: 1
    names: [VendorID, pickup_at, dropoff_at, passenger_count, trip_distance, store_and_fwd_flag,
            PULocationID, DOLocationID, fare_amount, tolls_amount]
  - trips_2020.csv
output: {path: out/trips.parquet, mode: replace}

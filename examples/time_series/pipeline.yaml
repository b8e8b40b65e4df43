# Three days of hourly readings, one column per device, loaded as one row per reading.
# Every device must have every hour exactly once. A second run skips the files already loaded.
#
#     rowmill run examples/time_series/pipeline.yaml

input: [north.csv, south.csv]
steps:
  - unpivot: {keep: [timestamp], names_to: device, values_to: kilowatts}
checks:
  - time_series: {time: timestamp, ids: [device], start: 2020-02-28 00:00:00, length: 72, resolution: 1h}
output: {path: out/readings.duckdb, table: readings, mode: append}

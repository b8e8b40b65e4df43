# This one fails: west.csv lacks the first hour of leap day. The table stays as it was.
#
#     rowmill run examples/time_series/gap.yaml

input: west.csv
steps:
  - unpivot: {keep: [timestamp], names_to: device, values_to: kilowatts}
checks:
  - time_series: {time: timestamp, ids: [device], start: 2020-02-28 00:00:00, length: 72, resolution: 1h}
output: {path: out/readings.duckdb, table: readings, mode: append}

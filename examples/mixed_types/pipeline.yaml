# Print the typed records, and write them as NumPy arrays.
input: mixed.csv
output:
  - console
  - {path: out/mixed.npz, mode: replace}

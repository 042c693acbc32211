"""Prints the version of the history in a directory, and what it says of marks."""

import sys

from pyarrow import parquet

history = parquet.ParquetDataset(sys.argv[1])
print("version", parquet.read_metadata(history.files[0]).metadata[b"ddlq.history.version"].decode())
for row in history.read().sort_by("sequence").to_pylist():
    if "/finished/" in row["path"]:
        print(row["event"], row["value"])

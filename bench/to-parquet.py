"""Writes each JSON file of a folder as Parquet into another, with pyarrow's defaults."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

source, target = map(Path, sys.argv[1:])
for path in source.iterdir():
    table = pyarrow.json.read_json(path)
    times = table["time"].cast(pa.timestamp("us", "UTC"))
    table = table.set_column(table.schema.get_field_index("time"), "time", times)
    pyarrow.parquet.write_table(table, target / f"{path.stem}.parquet")

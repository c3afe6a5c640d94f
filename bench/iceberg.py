"""The peer of bench/iceberg.js: appends a folder of JSON lines to a new Iceberg table with pyarrow and pyiceberg."""

import json
import pathlib
import resource
import sys

import pyarrow as pa
import pyarrow.json
from pyiceberg.catalog import load_catalog

source, target = map(pathlib.Path, sys.argv[1:])
rows = pa.concat_tables(pyarrow.json.read_json(path) for path in sorted(source.glob("*.json")))
catalog = load_catalog("bench", type="sql", uri=f"sqlite:///{target}/catalog.db", warehouse=f"file://{target}")
catalog.create_namespace("bench")
# Longshore's codec, which is quicker than pyiceberg's default.
table = catalog.create_table("bench.orders", rows.schema, properties={"write.parquet.compression-codec": "snappy"})
table.append(rows)
usage = resource.getrusage(resource.RUSAGE_SELF)
written = int(table.current_snapshot().summary["total-records"])
print(json.dumps({"rows": written, "cpuSeconds": usage.ru_utime + usage.ru_stime, "peakMb": usage.ru_maxrss * 1024 / 1e6}))

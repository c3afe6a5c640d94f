"""The Polars peer. Takes a format, a glob and the file to write."""

import sys

import polars as pl

file_format, glob, target = sys.argv[1:]
# Polars leaves times as text unless it is told. Each format is told in the way that is quickest for it.
times = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="us")
scans = {
    "json": lambda: pl.scan_ndjson(glob).with_columns(times),
    "csv": lambda: pl.scan_csv(glob, schema_overrides={"time": pl.Datetime("us", "UTC")}),
    "parquet": lambda: pl.scan_parquet(glob),
}
scans[file_format]().sink_parquet(target, compression="snappy", maintain_order=False)

"""Reads a Delta table with delta-rs. Takes a JSON request as its argument, and prints a JSON answer."""

import json
import os
import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

request = json.loads(sys.argv[1])
table = DeltaTable(request["table"], storage_options=request.get("storage"))


def run(sql):
    if sql is None:
        return table.to_pyarrow_table().to_pylist()
    return pa.table(QueryBuilder().register("t", table).execute(sql).read_all()).to_pylist()


def exact(value):
    """What JSON would round or refuse becomes text."""
    if isinstance(value, dict):
        return {key: exact(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [exact(inner) for inner in value]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, (int, float)) and not abs(value) < 2**53:
        return str(value)
    return value


answer = {"version": table.version(), "results": [exact(run(sql)) for sql in request["queries"]]}
print(json.dumps(answer, default=str), flush=True)
os._exit(0)  # Its threads can abort an ordinary exit.

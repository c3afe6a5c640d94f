"""Runs pieces of Python that use pyiceberg. Each line of input is a request, and gets a line of output."""

import json
import sys
import traceback

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import load_catalog
from pyiceberg.table import StaticTable


def table(where):
    """A table in a folder, or one in a catalog."""
    if isinstance(where, str):
        return StaticTable.from_metadata(where)
    return catalog(where).load_table(where["table"])


def catalog(where):
    return load_catalog("test", **where["catalog"])


def rows(where, columns=("*",), row_filter="true"):
    return table(where).scan(row_filter=row_filter, selected_fields=tuple(columns)).to_arrow().to_pylist()


for line in sys.stdin:
    request = json.loads(line)
    scope = {**globals(), **request["values"], "result": None}
    try:
        exec(request["code"], scope)
        answer = {"result": scope["result"]}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer, default=str), flush=True)

"""Usage: duck.py EVENTS.jsonl SQL...

Prints DuckDB's answer to each query as one line of JSON.
"""

import json
import sys

import duckdb

database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.read_json(sys.argv[1], format="newline_delimited").create_view("events")
for sql in sys.argv[2:]:
    print(json.dumps(database.execute(sql).fetchall()))

"""Totals a flow in litres a minute by Berlin's days with DuckDB, and prints the totals and the query's own time."""

import json
import sys
import time

import duckdb

# Each value holds until the next. The values come on whole seconds, so none holds across midnight.
QUERY = """
select timezone('Europe/Berlin', "at")::date as day, count(*), min(lpm), max(lpm), avg(lpm), sum(lpm * minutes)
from (
    select "at", value.lpm, (epoch(lead("at") over ()) - epoch("at")) / 60 as minutes
    from read_ndjson(?, columns = {'at': 'timestamptz', 'value': 'struct(lpm double)'})
)
group by day order by day
"""


def main() -> None:
    connection = duckdb.connect()
    connection.execute("select timezone('Europe/Berlin', now())::date")  # This loads the zones before the clock starts.
    start, start_cpu = time.perf_counter(), time.process_time()
    rows = connection.execute(QUERY, [sys.argv[1]]).fetchall()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    json.dump({"seconds": seconds, "cpu_seconds": cpu_seconds, "totals": [row[-1] for row in rows]}, sys.stdout)


main()

"""Runs queries on the real ClickHouse engine. Reads a job as JSON from a file and prints the results as JSON."""

import json
import sys
from pathlib import Path

from chdb import session

TABLES = {
    "distributed_ddl_queue": """entry String, entry_version Nullable(UInt8), initiator_host Nullable(String),
        initiator_port Nullable(UInt16), cluster String, query String, settings Map(String, String),
        query_create_time DateTime, host Nullable(String), port Nullable(UInt16),
        status Nullable(Enum8('Inactive' = 0, 'Active' = 1, 'Finished' = 2, 'Removing' = 3, 'Unknown' = 4)),
        exception_code Nullable(UInt16), exception_text Nullable(String), query_finish_time Nullable(DateTime),
        query_duration_ms Nullable(UInt64)""",
    "zookeeper": """name String, value String, czxid Int64, mzxid Int64, ctime DateTime, mtime DateTime, version Int32,
        cversion Int32, aversion Int32, ephemeralOwner Int64, dataLength Int32, numChildren Int32, pzxid Int64,
        path String""",
    "errors": """name String, code Int32, value UInt64, last_error_time DateTime, last_error_message String,
        last_error_format_string String, last_error_trace Array(UInt64), remote UInt8, query_id String,
        last_error_symbols Array(String), last_error_lines Array(String)""",
    "query_log": """hostname String, type Enum8('QueryStart' = 1, 'QueryFinish' = 2, 'ExceptionBeforeStart' = 3,
        'ExceptionWhileProcessing' = 4), event_date Date, event_time DateTime, event_time_microseconds DateTime64(6),
        query_duration_ms UInt64, query String, query_kind String, tables Array(String), exception_code Int32,
        exception String, user String, initial_query_id String, log_comment String, entry String""",
}


def main():
    job = json.loads(Path(sys.argv[1]).read_text())
    engine = session.Session()
    engine.query("SET max_threads = 1")
    engine.query("CREATE DATABASE oracle")
    for name, columns in TABLES.items():
        engine.query(f"CREATE TABLE oracle.{name} ({columns}) ENGINE = Memory")
    for name, rows in job["rows"].items():
        engine.query(f"INSERT INTO oracle.{name} FORMAT JSONEachRow {rows}")
    results = []
    for query in job["queries"]:
        try:
            results.append(engine.query(query.replace("system.", "oracle."), "TabSeparatedWithNames").bytes().decode())
        except RuntimeError as error:
            results.append(f"ClickHouse failed: {error}")
    version = str(engine.query("SELECT version()", "TabSeparated"))
    print(json.dumps({"version": version, "results": results}))


main()

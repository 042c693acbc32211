"""clickhouse-connect and the ClickHouse engine's url() against `ddlq serve --http-listen`: PORT TOKEN."""

import datetime
import sys
import urllib.parse

import clickhouse_connect
from chdb import session
from clickhouse_connect.driver.exceptions import DatabaseError

port, token = sys.argv[1:]
WAITING = """SELECT entry, port, status, query_create_time, exception_code FROM system.distributed_ddl_queue
    WHERE status != 'Finished' ORDER BY entry, port LIMIT 1"""
CREATED = datetime.datetime(2026, 12, 25, 7, 29, 52)


def connect(**options):
    return clickhouse_connect.get_client(**{"host": "127.0.0.1", "port": int(port), "password": token, **options})


def fails(action, text):
    try:
        action()
    except DatabaseError as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error with {text!r}")


for compress in (False, True, "gzip", "lz4", "zstd"):
    rows = connect(compress=compress).query(WAITING).result_rows
    assert rows == [("query-0000000005", 19003, "Inactive", CREATED, None)], rows
fails(lambda: connect(password="wrong"), "516")

client = connect(database="system", settings={"max_execution_time": 30})
assert client.ping()
assert client.command("SELECT count() FROM distributed_ddl_queue") == 28
assert client.query_df("SELECT * FROM distributed_ddl_queue").shape == (28, 15)
assert client.query_arrow("SELECT * FROM distributed_ddl_queue").num_rows == 28
assert client.query("SELECT * FROM errors WHERE 0").result_rows == []
with client.query_rows_stream("SELECT entry FROM distributed_ddl_queue") as stream:
    assert len(list(stream)) == 28
values = {"s": "'; --\\\t\n", "l": [1, 2], "t": CREATED, "z": None}
typed = "SELECT {s:String}, {l:Array(UInt8)}, {t:DateTime}, {z:Nullable(String)}"
assert client.query(typed, parameters=values).result_rows == [tuple(values.values())]
fails(lambda: client.query("SELECT entri FROM ddl_entries"), "did you mean entry")

engine = session.Session()
for file_format in ("Native", "RowBinaryWithNamesAndTypes", "TSVWithNamesAndTypes", "JSONCompact", "ArrowStream", "Parquet"):
    sql = f"SELECT * FROM distributed_ddl_queue FORMAT {file_format}"
    url = f"http://127.0.0.1:{port}/?" + urllib.parse.urlencode({"password": token, "query": sql})
    counts = engine.query(f"SELECT count(), countIf(status != 'Finished') FROM url('{url}', {file_format})", "CSV")
    assert str(counts) == "28,6\n", (file_format, counts)
print("all passed")

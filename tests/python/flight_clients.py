"""Apache's ADBC driver and flightsql-dbapi against `ddlq serve`: PLAIN_PORT TLS_PORT TOKEN CA_FILE."""

import datetime
import sys
from pathlib import Path

import adbc_driver_flightsql.dbapi as adbc
import flightsql
from adbc_driver_flightsql import DatabaseOptions

plain_port, tls_port, token, ca_file = sys.argv[1:]
BEARER = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {token}"}
UNFINISHED = "SELECT entry, host, status FROM system.distributed_ddl_queue WHERE status != 'Finished'"
EXPECTED = [("query-0000000001", "b", "Inactive")]


def connect(options, uri=f"grpc://127.0.0.1:{plain_port}"):
    return adbc.connect(uri, db_kwargs=options, autocommit=True)


def rows(connection, sql, parameters=None):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return [tuple(row) for row in cursor.fetchall()]


def fails(action, text):
    try:
        action()
    except Exception as error:  # noqa: BLE001
        assert text in str(error), error
    else:
        raise AssertionError(f"no error with {text!r}")


for options in (BEARER, {"username": "anyone", "password": token}):
    with connect(options) as connection:
        assert rows(connection, UNFINISHED) == EXPECTED
for options in ({}, {"username": "anyone", "password": "wrong"}):
    fails(lambda options=options: rows(connect(options), UNFINISHED), "token is missing or wrong")

trusting = {**BEARER, DatabaseOptions.TLS_ROOT_CERTS.value: Path(ca_file).read_text()}
with connect(trusting, f"grpc+tls://localhost:{tls_port}") as connection:
    assert rows(connection, UNFINISHED) == EXPECTED

with connect(BEARER) as connection:
    by_value = "SELECT host, ? FROM distributed_ddl_queue WHERE status = ? AND port = ? AND query_create_time > ? LIMIT ?"
    long_ago = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    assert rows(connection, by_value, ("'; --\\", "inactive", 9000, long_ago, 5)) == [("b", "'; --\\")]
    assert rows(connection, "SELECT $2 - $1, upper($3)", (1, 3.5, "a")) == [(2.5, "A")]
    assert rows(connection, "SELECT * FROM errors WHERE code = ?", (1,)) == []
    fails(lambda: rows(connection, "SELECT entri FROM ddl_entries"), "did you mean entry")
    assert connection.adbc_get_info()["vendor_name"] == "ddlq"
    assert connection.adbc_get_table_types() == ["TABLE", "VIEW"]
    [catalog] = connection.adbc_get_objects().read_all().to_pylist()
    tables = {table["table_name"]: table for schema in catalog["catalog_db_schemas"] for table in schema["db_schema_tables"]}
    assert len(tables["distributed_ddl_queue"]["table_columns"]) == 15
    assert str(connection.adbc_get_table_schema("ddl_entries").field("create_time").type) == "timestamp[ns, tz=UTC]"

for credentials in ({"token": token}, {"user": "anyone", "password": token}):
    client = flightsql.FlightSQLClient(host="127.0.0.1", port=int(plain_port), insecure=True, **credentials)
    cursor = flightsql.connect(client).cursor()
    assert [tuple(row) for row in cursor.execute(UNFINISHED).fetchall()] == EXPECTED
    fails(lambda cursor=cursor: cursor.execute("SELECT ?", (1,)), "inline the values")
print("all passed")

-- Statements that failed in a time range. There is no failed status: a failure is Finished, with a code.
WITH now() - INTERVAL 1 DAY AS since, now() AS until
SELECT query_finish_time, entry, host, port, errorCodeToName(exception_code) AS error, query, exception_text
FROM system.distributed_ddl_queue
WHERE exception_code != 0 AND query_finish_time BETWEEN since AND until
ORDER BY query_finish_time DESC, host, port;

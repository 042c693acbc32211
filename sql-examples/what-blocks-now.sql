-- What is running now, for how long since it was submitted, and how many entries wait behind it on that host.
SELECT
    host,
    port,
    minIf(entry, status = 'Active') AS running,
    formatReadableTimeDelta(now() - minIf(query_create_time, status = 'Active')) AS submitted_ago,
    countIf(status = 'Inactive') AS behind_it,
    argMinIf(query, entry, status = 'Active') AS statement
FROM system.distributed_ddl_queue
WHERE status != 'Finished'
GROUP BY host, port
HAVING running != ''
ORDER BY running, host, port;

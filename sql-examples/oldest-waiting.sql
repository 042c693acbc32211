-- The oldest entry that some host has not finished, and those hosts.
SELECT entry, now() - query_create_time AS age_seconds, host, port, status, query
FROM system.distributed_ddl_queue
WHERE status != 'Finished' AND entry = (SELECT min(entry) FROM system.distributed_ddl_queue WHERE status != 'Finished')
ORDER BY host, port;

-- The slowest statements. The duration runs from submission, so it includes the wait in the queue.
SELECT entry, max(query_duration_ms) / 1000 AS seconds, argMax(host, query_duration_ms) AS slowest_host, any(query) AS statement
FROM system.distributed_ddl_queue
WHERE status = 'Finished'
GROUP BY entry
ORDER BY seconds DESC, entry
LIMIT 5;

-- How far behind each host is. Each host walks the queue by itself, so only its own oldest entry holds it up.
SELECT host, port, count() AS waiting, min(entry) AS head, now() - min(query_create_time) AS head_age_seconds
FROM system.distributed_ddl_queue
WHERE status != 'Finished'
GROUP BY host, port
ORDER BY waiting DESC, host, port;

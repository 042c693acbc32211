-- Statements whose client stopped waiting (code 159). They stay queued, so do not submit them again.
SELECT event_time, query, exception
FROM system.query_log
WHERE exception_code = 159
ORDER BY event_time DESC;

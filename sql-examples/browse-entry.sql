-- Every znode under one entry; its statement is in ddl_entries. Put in the entry's name, and your queue's path if it is another.
SELECT path, decodeURLComponent(name) AS node, value, ctime, ephemeralOwner != 0 AS ephemeral
FROM system.zookeeper
WHERE path LIKE '/clickhouse/task_queue/ddl/query-0000000004%'
ORDER BY path, name;

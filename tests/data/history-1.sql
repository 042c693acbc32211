-- 127.0.0.1:14071 lacks 4 statements.
-- Only --yes records what has run. If you run one by hand, say so with ddlq ack.

-- query-0000000001, lost to the cleaner
SET allow_suspicious_low_cardinality_types = 'true', distributed_ddl_task_timeout = 0, allow_introspection_functions = 'true', serialize_query_plan = 'false', storage_file_read_method = 'mmap', implicit_select = 'true';
CREATE TABLE default.odd UUID '93508cb0-23ad-4402-96d5-583e4ee29d85' (`id` LowCardinality(UInt8)) ENGINE = Log;

-- query-0000000003, lost to the cleaner
-- With --yes its columns go before second, as on the other hosts.
SET allow_suspicious_low_cardinality_types = DEFAULT;
ALTER TABLE default.counter (ADD COLUMN `first` String);

-- query-0000000004, lost to the cleaner
-- DESTRUCTIVE: it acts on what the host has now, not on what it had then.
ALTER TABLE default.counter (UPDATE  n = n + 1 WHERE 1);

-- query-0000000013, ended with code 60 UNKNOWN_TABLE
ALTER TABLE default.odd (MODIFY COMMENT 'odd');

-- Left out:
-- query-0000000002, lost to the cleaner: query-0000000005 drops or replaces its object.
--     CREATE TABLE default.scratch ON CLUSTER native (`id` UInt64, `n` Int64) ENGINE = MergeTree ORDER BY id
-- query-0000000005, lost to the cleaner: the host never ran query-0000000002, which made its object.
--     DROP TABLE default.scratch ON CLUSTER native
-- query-0000000006, lost to the cleaner: the host has since run query-0000000009, which leaves nothing of it.
--     DROP TABLE IF EXISTS default.nothing ON CLUSTER native
-- query-0000000007, lost to the cleaner: the host has since run query-0000000009, which leaves nothing of it.
--     DROP TABLE IF EXISTS default.nothing ON CLUSTER native
-- query-0000000008, lost to the cleaner: the host has since run query-0000000009, which leaves nothing of it.
--     DROP TABLE IF EXISTS default.nothing ON CLUSTER native

-- Nothing was changed. Run it on the ensemble with --yes to do it. What is marked DESTRUCTIVE needs --allow-destructive too.

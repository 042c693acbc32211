CREATE DATABASE shop @
CREATE DATABASE shop_scratch @ ENGINE = Memory
CREATE TABLE shop_scratch.notes @ (id UInt64) ENGINE = Memory
CREATE TABLE shop.seed @ (id UInt64, balance Int64) ENGINE = MergeTree ORDER BY id AS SELECT number, number * 10 FROM numbers(5)
CREATE TABLE shop.accounts @ (id UInt64, balance Int64) ENGINE ReplicatedMergeTree ORDER BY id
CREATE TABLE shop.archive @ AS shop.accounts
CREATE TABLE shop.events @ (day Date, id UInt64) ENGINE = ReplicatedReplacingMergeTree('/tables/{database}/{table}/{shard}', '{replica}') PARTITION BY day ORDER BY id
-- The test fills shop.accounts here.
ALTER TABLE shop.accounts @ UPDATE balance = balance + 100 WHERE 1
ALTER TABLE shop.seed @ UPDATE balance = balance + 1 WHERE id > 2
ALTER TABLE shop.accounts @ ADD COLUMN note String DEFAULT 'none', ADD COLUMN tier UInt8 SETTINGS alter_sync = 2
ALTER TABLE shop.accounts @ MODIFY COLUMN note COMMENT 'free text'
ALTER TABLE shop.accounts @ MODIFY COLUMN IF EXISTS tier COMMENT 'level', MODIFY COMMENT 'money', MODIFY SETTING merge_with_ttl_timeout = 99
ALTER TABLE shop.accounts @ COMMENT COLUMN id 'key', RESET SETTING merge_with_ttl_timeout
ALTER TABLE shop.accounts @ MODIFY SETTING max_parts_in_total = 5000
ALTER TABLE shop.accounts @ MODIFY COLUMN tier UInt32 COMMENT 'wider'
ALTER TABLE shop.accounts @ RENAME COLUMN tier TO level
ALTER TABLE shop.accounts @ ADD INDEX by_balance balance TYPE minmax GRANULARITY 1
ALTER TABLE shop.accounts @ DELETE WHERE id = 0
DELETE FROM shop.accounts @ WHERE id = 1
ALTER TABLE shop.accounts @ UPDATE balance = balance * 2 WHERE id > 2
CREATE INDEX by_id ON shop.events @ (id) TYPE set(10) GRANULARITY 1
ALTER TABLE shop.events @ MODIFY TTL day + INTERVAL 100 YEAR
TRUNCATE TABLE shop.events @
CREATE VIEW shop.rich @ AS SELECT id FROM shop.accounts WHERE balance > 200
CREATE MATERIALIZED VIEW shop.totals @ ENGINE = ReplicatedSummingMergeTree ORDER BY id AS SELECT id, balance FROM shop.seed
CREATE MATERIALIZED VIEW shop.to_archive @ TO shop.archive AS SELECT id, balance FROM shop.seed
CREATE DICTIONARY shop.names @ (id UInt64, name String) PRIMARY KEY id SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)
CREATE TABLE shop.draft @ (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id
CREATE OR REPLACE TABLE shop.draft @ (id UInt64, extra String) ENGINE = ReplicatedMergeTree ORDER BY id
RENAME TABLE shop.draft TO shop.final @
EXCHANGE TABLES shop.final AND shop.events @
DETACH TABLE shop.seed @ SYNC
ATTACH TABLE shop.seed @
OPTIMIZE TABLE shop.seed @ FINAL
KILL QUERY @ WHERE query_id = 'none'
SYSTEM STOP MERGES @ shop.seed
DROP VIEW shop.to_archive @ SYNC

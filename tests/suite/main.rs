//! The whole product, against real servers wherever there is one to be had.

mod bad_znodes;
mod clickhouse_engine;
mod config;
mod current;
mod diagnosis;
mod differential;
mod embedding;
mod ensemble;
mod executor;
mod executor_with_clickhouse;
mod faults;
mod flight;
mod formats;
mod identity;
mod initiator;
mod keeper_faults;
mod nested_queries;
mod pushdown;
mod real_clickhouse;
mod reference;
mod repairs;
mod shell;
mod slt;
mod snapshots;
mod sources;
mod store_contract;

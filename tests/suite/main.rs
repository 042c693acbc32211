//! The whole product, against real servers wherever there is one to be had.

mod bad_znodes;
mod config;
mod differential;
mod formats;
mod pushdown;
mod real_clickhouse;
mod shell;
mod slt;
mod snapshots;
mod sources;
mod store_contract;

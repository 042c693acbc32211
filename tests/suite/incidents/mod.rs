//! The catalogue of incidents. Each is caused on real servers, diagnosed, and healed by following the advice.
//!
//! With `SAVE_FIXTURES` set, each is also saved in `tests/data/incidents` as a snapshot. `saved` checks the reports on
//! those, and needs no server.

mod acting;
mod cleaned;
mod databases;
mod drift;
mod failures;
mod healthy;
mod hosts;
mod lab;
mod mixed_ddl;
mod mutations;
mod outage;
mod queue;
mod replay;
mod replicas;
mod saved;
mod unfound;

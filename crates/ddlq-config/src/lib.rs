//! The parts of a ClickHouse server's config that say where its queue is and which clusters it knows.
//!
//! It is read as the server reads it: XML or YAML, with `config.d` merged in and `incl` and `from_env` substituted.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ddlq_config::{ConnectionOverrides, ServerConfig};
//! use ddlq_queue::Queue;
//! use ddlq_store::ZooKeeperStore;
//!
//! let config = ServerConfig::load("/etc/clickhouse-server/config.xml".as_ref())?;
//! let connection = config.connection(&ConnectionOverrides::default(), |warning| eprintln!("{warning}"))?;
//! let queue = Queue::new(Arc::new(ZooKeeperStore::new(connection))).with_paths(config.paths);
//! # Ok::<(), ddlq_config::ConfigError>(())
//! ```

mod clusters;
mod connection;
mod element;
mod ensemble;
mod error;
mod file;
mod fleet_file;
mod merge;
mod preprocess;
mod server_config;
mod substitute;
pub mod text_file;
mod xml;
mod yaml;

pub use connection::ConnectionOverrides;
pub use error::{ConfigError, Result, option_names};
pub use fleet_file::{FleetEntry, FleetFile, FleetOption};
pub use server_config::ServerConfig;

//! How a server behaves.

use std::time::Duration;

/// What a query may use. Past a limit it fails; a result is never shortened.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// From its arrival to its last row, and then again for each pause of the client that fetches it. 30 s by default.
    pub query_timeout: Duration,
    /// Shared by all queries for their plans, expressions, sorts, joins and groups. 512 MiB by default.
    pub memory_bytes: usize,
    /// A million by default.
    pub result_rows: usize,
    /// 256 MiB by default. Results that have yet to be sent may together hold `concurrent_queries` times this, up
    /// to 512 MiB, and always at least twice this.
    pub result_bytes: usize,
    /// 8 by default. 32 times as many may wait for a turn.
    pub concurrent_queries: usize,
}

impl Limits {
    /// What the results that have yet to be sent may hold together.
    pub(crate) fn unsent_bytes(&self) -> usize {
        // Over HTTP a result is held twice while it is written out.
        let for_one = self.result_bytes.saturating_mul(2);
        self.result_bytes.saturating_mul(self.concurrent_queries).min(512 << 20).max(for_one)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            query_timeout: Duration::from_secs(30),
            memory_bytes: 512 << 20,
            result_rows: 1_000_000,
            result_bytes: 256 << 20,
            concurrent_queries: 8,
        }
    }
}

/// How the server behaves. Start from the default and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// What clients must send, as a Bearer token or as a Basic password.
    pub token: Option<String>,
    /// Allows an address other than loopback without a token.
    pub allow_unauthenticated: bool,
    /// A certificate chain and its key, as PEM.
    pub tls: Option<(String, String)>,
    /// What a query may use.
    pub limits: Limits,
    /// The SQL's zone and clock.
    pub sql: ddlq_sql::Options,
    /// Changes an error's message, or a note, before a client gets it, as to put a program's own words in place of
    /// [`option_names`](ddlq_queue::option_names).
    pub reword_error: Option<fn(String) -> String>,
}

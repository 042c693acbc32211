//! How to submit, and how to report.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use ddlq_protocol::HostId;

/// How to submit. Start from the default and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct SubmitOptions {
    /// The session's database. `default` by default.
    pub database: String,
    /// `distributed_ddl_task_timeout` in seconds: 0 does not wait, and a negative one waits for ever. 180 by default.
    pub timeout: i64,
    /// `distributed_ddl_output_mode`.
    pub output_mode: OutputMode,
    /// The entry format. `None` means 5 if every host has announced itself in the registry. Otherwise it follows the
    /// newest entry for the hosts that have not, up to 5, and is 1 for an empty queue.
    pub format_version: Option<u64>,
    /// Settings for the workers, such as `log_comment`. They need format 2 or later.
    pub settings: Vec<(String, String)>,
    /// Allows ATTACH and FETCH PARTITION, and in format 1 a `CREATE TABLE … AS` that may split replicas.
    pub force: bool,
    /// The id that the entry is signed with. `ddlq:0` by default.
    pub initiator: HostId,
    /// How long to keep trying when the connection is lost. 10 s by default.
    pub patience: Duration,
}

impl fmt::Debug for SubmitOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The settings may hold secrets.
        f.debug_struct("SubmitOptions")
            .field("database", &self.database)
            .field("timeout", &self.timeout)
            .field("output_mode", &self.output_mode)
            .field("format_version", &self.format_version)
            .finish_non_exhaustive()
    }
}

impl Default for SubmitOptions {
    fn default() -> Self {
        Self {
            database: "default".into(),
            timeout: 180,
            output_mode: OutputMode::Throw,
            format_version: None,
            settings: Vec::new(),
            force: false,
            initiator: HostId::new("ddlq", 0),
            patience: Duration::from_secs(10),
        }
    }
}

impl SubmitOptions {
    /// `None` means for ever.
    pub(super) fn longest_wait(&self) -> Option<Duration> {
        u64::try_from(self.timeout).ok().map(Duration::from_secs)
    }
}

/// ClickHouse's `distributed_ddl_output_mode`. The `OnlyActive` modes do not wait for hosts that are offline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputMode {
    /// Rows; a failure or a timeout is an error.
    Throw,
    /// The same without rows.
    None,
    /// Rows, with NULL for late hosts; a failure is an error.
    NullStatusOnTimeout,
    /// Rows only, never an error.
    NeverThrow,
    /// As `Throw`.
    ThrowOnlyActive,
    /// As `NullStatusOnTimeout`.
    NullStatusOnTimeoutOnlyActive,
    /// As `None`.
    NoneOnlyActive,
}

impl OutputMode {
    pub(super) fn gives_rows(self) -> bool {
        !matches!(self, Self::None | Self::NoneOnlyActive)
    }

    pub(super) fn waits_for_offline_hosts(self) -> bool {
        !matches!(self, Self::ThrowOnlyActive | Self::NullStatusOnTimeoutOnlyActive | Self::NoneOnlyActive)
    }

    pub(super) fn fails_on_error(self) -> bool {
        self != Self::NeverThrow
    }

    pub(super) fn fails_on_timeout(self) -> bool {
        !matches!(self, Self::NullStatusOnTimeout | Self::NullStatusOnTimeoutOnlyActive | Self::NeverThrow)
    }
}

impl FromStr for OutputMode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let modes = [
            ("throw", Self::Throw),
            ("none", Self::None),
            ("null_status_on_timeout", Self::NullStatusOnTimeout),
            ("never_throw", Self::NeverThrow),
            ("throw_only_active", Self::ThrowOnlyActive),
            ("null_status_on_timeout_only_active", Self::NullStatusOnTimeoutOnlyActive),
            ("none_only_active", Self::NoneOnlyActive),
        ];
        let found = modes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, mode)| *mode).ok_or_else(|| format!("use one of {}", modes.map(|(name, _)| name).join(", ")))
    }
}

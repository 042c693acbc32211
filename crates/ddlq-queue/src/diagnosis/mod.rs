//! Says why a queue is stuck, as pure functions over a [`Reading`].

mod capacity;
mod entries;
mod hosts;
mod split;
mod wording;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::{EntryState, Host, Queue, Reading, Result, Retention};
pub use wording::{duration, shell_word};

/// The thresholds. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The strictest limits of any server's cleaner.
    pub retention: Retention,
    /// How long a host may stand still. 180 s by default.
    pub stuck_after: Duration,
    /// An unfinished entry is at risk this long before it expires. 24 hours by default.
    pub expiry_time: Duration,
    /// It is also at risk this many entries from the edge of the count window. 100 by default.
    pub expiry_entries: u32,
    /// How many entries may wait for a host that is moving. 50 by default.
    pub backlog_entries: usize,
    /// An older failure is only information. 24 hours by default.
    pub recent_failures: Duration,
    /// The servers' `distributed_ddl.pool_size`.
    pub pool_size: u32,
    /// The pause before the second reading. Half a second by default.
    pub second_reading_after: Duration,
    /// The source options for the commands in the advice, such as `--zookeeper zk:2181`.
    pub source_options: String,
    /// Those for a query of the same snapshot, if one is read. The other commands need the ensemble behind it.
    pub snapshot_options: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        let day = Duration::from_secs(86_400);
        Self {
            retention: Retention::default(),
            stuck_after: Duration::from_secs(180),
            expiry_time: day,
            expiry_entries: 100,
            backlog_entries: 50,
            recent_failures: day,
            pool_size: 1,
            second_reading_after: Duration::from_millis(500),
            source_options: String::new(),
            snapshot_options: None,
        }
    }
}

macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $type { $(#[doc = concat!("`", $name, "`")] $variant,)* }

        impl $type {
            /// The names, in order.
            pub const NAMES: &[&str] = &[$($name),*];

            /// Its name in tables and reports.
            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

named! {
    /// A kind of trouble. Causes come before their consequences.
    #[non_exhaustive]
    Kind {
        QueueSplitOrReset = "queue-split-or-reset",
        HalfDeletedEntry = "half-deleted-entry",
        LongRunningHead = "long-running-head",
        RetryLoop = "retry-loop",
        ShardWait = "shard-wait",
        HostDown = "host-down",
        WorkerStalled = "worker-stalled",
        HostNotSelf = "host-not-self",
        UnreadableEntry = "unreadable-entry",
        ExpiryRisk = "expiry-risk",
        SkippedEntry = "skipped-entry",
        Backlog = "backlog",
        FinishedWithErrors = "finished-with-errors",
        HostRemoved = "host-removed",
    }
}

named! {
    /// How bad a finding is, worst first.
    Severity { Critical = "critical", Warning = "warning", Info = "info", }
}

named! {
    /// How sure a finding is, surest first.
    Confidence { High = "high", Medium = "medium", Low = "low", }
}

/// One cause of trouble.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What it is.
    pub kind: Kind,
    /// How bad it is.
    pub severity: Severity,
    /// The host, if it is about one.
    pub host: Option<Arc<Host>>,
    /// The entry that blocks, or that it is about.
    pub entry: Option<String>,
    /// The unfinished entries that it holds up, the blocking one included.
    pub waiting: usize,
    /// What the znodes show.
    pub evidence: String,
    /// The safe next step. A command to paste stands on a line of its own.
    pub advice: String,
    /// How sure it is.
    pub confidence: Confidence,
}

impl Finding {
    fn new(kind: Kind, severity: Severity, evidence: String, advice: String) -> Self {
        Self { kind, severity, host: None, entry: None, waiting: 0, evidence, advice, confidence: Confidence::High }
    }

    fn at(self, entry: &EntryState, waiting: usize) -> Self {
        Self { entry: Some(entry.name().into()), waiting, ..self }
    }

    fn with(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }

    /// Whether it says that something stays as it is, which one reading cannot show.
    fn needs_second_look(&self) -> bool {
        !matches!(self.kind, Kind::FinishedWithErrors | Kind::UnreadableEntry | Kind::HostRemoved | Kind::Backlog)
    }
}

struct Case<'a> {
    reading: &'a Reading,
    options: &'a Options,
}

impl Case<'_> {
    fn is_long_ago(&self, time: i64) -> bool {
        self.reading.now.saturating_sub(time) > wording::milliseconds(self.options.stuck_after)
    }

    fn since(&self, time: i64) -> String {
        duration(self.reading.now.saturating_sub(time))
    }

    fn command(&self, verb: &str, entry: &EntryState, host: Option<&Host>) -> String {
        let host = host.map(|host| format!(" --host {}", shell_word(&host.to_string()))).unwrap_or_default();
        format!("\n{} --entry {}{host}", self.ddlq(verb), shell_word(entry.name()))
    }

    fn ddlq(&self, verb: &str) -> String {
        let snapshot = self.options.snapshot_options.as_ref().filter(|_| verb == "query");
        format!("ddlq {verb} {}", snapshot.unwrap_or(&self.options.source_options)).trim_end().to_owned()
    }
}

/// The findings in `reading`, worst first. With an `earlier` reading, a host is accused only if both agree; without
/// one, such findings are less sure.
pub fn diagnose(reading: &Reading, earlier: Option<&Reading>, options: &Options) -> Vec<Finding> {
    let find = |reading| {
        let case = Case { reading, options };
        let (mut findings, blocked) = hosts::findings(&case);
        findings.extend(entries::findings(&case, &blocked));
        findings
    };
    let key = |finding: &Finding| (finding.kind, finding.host.clone(), finding.entry.clone());
    let mut findings = find(reading);
    match earlier.map(|earlier| find(earlier).iter().map(key).collect::<HashSet<_>>()) {
        Some(before) => findings.retain(|finding| !finding.needs_second_look() || before.contains(&key(finding))),
        None => findings.iter_mut().filter(|finding| finding.needs_second_look()).for_each(|finding| {
            finding.confidence =
                if finding.confidence == Confidence::High { Confidence::Medium } else { Confidence::Low };
        }),
    }
    findings.sort_by_key(|finding| {
        (
            finding.severity,
            finding.kind,
            std::cmp::Reverse(finding.waiting),
            finding.entry.clone(),
            finding.host.clone(),
        )
    });
    findings
}

impl Queue {
    /// Reads the queue, and again if it is live and a host stands accused. Returns the last reading and its findings.
    pub async fn diagnose(&self, options: &Options) -> Result<(Reading, Vec<Finding>)> {
        let first = self.read_all().await?;
        let findings = diagnose(&first, None, options);
        if first.is_snapshot || !findings.iter().any(Finding::needs_second_look) {
            return Ok((first, findings));
        }
        tokio::time::sleep(options.second_reading_after).await;
        let second = self.read_all().await?;
        let findings = diagnose(&second, Some(&first), options);
        Ok((second, findings))
    }
}

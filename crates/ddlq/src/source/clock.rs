//! The time zone, and a snapshot's clock.

use anyhow::{Result, anyhow};
use chrono_tz::Tz;
use ddlq_protocol::Timestamp;
use ddlq_queue::Queue;
use ddlq_store::snapshot::parse_time;

use crate::output;

pub fn local_zone() -> Tz {
    let variable = std::env::var("TZ").unwrap_or_default();
    let name = variable.trim_start_matches(':').rsplit("zoneinfo/").next().unwrap_or_default();
    name.parse().unwrap_or_else(|_| {
        let system = iana_time_zone::get_timezone().ok().and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC);
        if !["", "/etc/localtime"].contains(&name) {
            output::warn(&format!(
                "TZ={variable} names no zone that ddlq knows, so times are in {system}; give --timezone"
            ));
        }
        system
    })
}

pub fn read_time(flag: &str, text: &str, zone: Tz) -> Result<Timestamp> {
    let time = parse_time(text, zone).map(Timestamp::from_millis);
    time.ok_or_else(|| anyhow!("cannot read {flag} {text:?}; write YYYY-MM-DD hh:mm:ss or ISO 8601"))
}

/// A snapshot's `queue`, with its clock set to the `text` of `--now`.
pub fn set_clock(queue: Queue, text: &str, zone: Tz) -> Result<Queue> {
    let now = read_time("--now", text, zone)?;
    if now.as_secs() < queue.ensemble().now().as_secs() {
        let time = now.in_zone(zone).naive_local();
        output::warn(&format!("--now is {time}, before the snapshot was taken, so trouble may not show"));
    }
    Ok(queue.with_now(now.as_millis()))
}

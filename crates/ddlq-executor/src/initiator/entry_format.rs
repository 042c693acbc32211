//! Which format to write an entry in. A server that meets one too new for it cannot run the statement.

use std::collections::HashSet;

use ddlq_protocol::{Entry, HostId, codes};
use ddlq_queue::{Queue, Submission};
use ddlq_store::Expect;

use super::options::SubmitOptions;
use crate::error::option_names::FORMAT_VERSION;
use crate::{Error, Result};

/// Every server since mid-2023 reads this format, and so every server that uses the registry.
const NEWEST_SAFE_VERSION: u64 = 5;
const ENTRIES_CONSULTED: usize = 32;

pub(super) async fn choose(queue: &Queue, hosts: &[HostId], options: &SubmitOptions) -> Result<u64> {
    let version = match options.format_version {
        // ClickHouse's setting 3 writes format 2.
        Some(3) => 2,
        Some(version @ 1..=Entry::MAX_VERSION) => version,
        Some(other) => {
            let message = format!("Entry format {other} is unknown; use 1 to {}.", Entry::MAX_VERSION);
            return Err(Error::statement(codes::UNKNOWN_FORMAT_VERSION, message));
        }
        None => usual_version(queue, hosts, &options.initiator).await?,
    };
    if version == 1 && !options.settings.is_empty() {
        let message = format!(
            "Entry format 1 cannot carry settings; if the servers are from 21.4 or later, add {FORMAT_VERSION} 2."
        );
        return Err(Error::statement(codes::BAD_ARGUMENTS, message));
    }
    Ok(version)
}

/// Follows the newest entry for the hosts whose age is unknown. A format that was chosen for others may be too new.
async fn usual_version(queue: &Queue, hosts: &[HostId], own_id: &HostId) -> Result<u64> {
    let unannounced = unannounced_ids(queue, hosts).await?;
    if unannounced.is_empty() {
        return Ok(NEWEST_SAFE_VERSION);
    }
    let is_registry_in_use = queue.registered_ids().await.is_ok_and(|ids| !ids.is_empty());
    let newest = queue.submissions(&queue.newest_entry_names(ENTRIES_CONSULTED).await?).await?;
    let mut examples: Vec<&Submission> = newest.iter().map(|entry| &*entry.submission).collect();
    // No server writes format 3.
    examples.retain(|entry| entry.version.is_some_and(|version| version != 3));

    let is_for_these_hosts = |entry: &&&Submission| entry.hosts().iter().any(|host| unannounced.contains(&host.id));
    let is_from_a_server = |entry: &&&Submission| !entry.initiator.as_ref().is_some_and(|host| host.is(own_id));
    let mut example = examples.iter().find(is_for_these_hosts);
    // Beside hosts that use the registry, these are older, and entries for the others say nothing of them.
    if example.is_none() && !is_registry_in_use {
        example = examples.iter().find(is_from_a_server).or(examples.first());
    }
    Ok(example.and_then(|entry| entry.version).unwrap_or(1).min(NEWEST_SAFE_VERSION))
}

async fn unannounced_ids(queue: &Queue, hosts: &[HostId]) -> Result<HashSet<String>> {
    let ids: Vec<_> = hosts.iter().map(HostId::encode).collect();
    let registrations = queue.registrations(&ids, Expect::MaybeMissing).await?;
    let unannounced = ids.into_iter().zip(registrations).filter(|(_, registration)| !registration.has_announced());
    Ok(unannounced.map(|(id, _)| id).collect())
}

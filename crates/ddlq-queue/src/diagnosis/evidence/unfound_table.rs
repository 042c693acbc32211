//! A statement's table, of which the search found no replica on a host. It may be a plain table. But it may also be
//! replicated at a path where no search looks, and then nothing that is wrong with it would show.

use std::sync::Arc;

use ddlq_protocol::path;

use super::facts::Facts;
use crate::Host;
use crate::diagnosis::wording::where_target;
use crate::error::option_names::SEARCH_PATH;
use crate::surroundings::tables::Target;

pub(crate) struct UnfoundTable {
    /// Whether its server says that it is replicated.
    pub(crate) is_replicated: bool,
    /// What was not seen, and how to see it, as sentences.
    pub(crate) message: String,
}

impl UnfoundTable {
    /// `None` if there is nothing to say of `target` on `host`.
    pub(crate) fn of(facts: &Facts, target: &Target, host: &Arc<Host>) -> Option<Self> {
        let tables = facts.tables();
        // A Replicated database's definitions say where each of its tables is, so the search misses none.
        if facts.is_database() || tables.find(target, host).is_some() {
            return None;
        }
        let has_own_message = !tables.are_recorded
            || tables.gap_for(target, std::slice::from_ref(host)).is_some()
            || tables.has_untied_replicas(target);
        if has_own_message {
            return None;
        }

        let cure = format!("name a directory above all its shards with {SEARCH_PATH}");
        let sql = format!("SELECT any(zookeeper_path) FROM system.replicas {}", where_target(target));
        let answer = facts.ask(host, sql);
        let Some(root) = answer.and_then(|answer| answer.cell(0)) else {
            let mut message = format!(
                "No replicated table of that name was found on {host}, so no replica or mutation was looked at. If it is \
                 one, {cure}."
            );
            if let Some(why_unanswered) = answer.and_then(|answer| answer.to_link(host, "")) {
                message += &format!(" {why_unanswered}");
            }
            return Some(Self { is_replicated: false, message });
        };
        let is_plain = root.is_empty();
        let is_found_under_old_name = tables.all.iter().any(|table| *table.path == path::normalize(root));
        if is_plain || is_found_under_old_name {
            return None;
        }
        let message = format!(
            "On {host} its table is replicated at {root}, where the search found nothing, so no replica or mutation was \
             looked at. If that is in this ensemble, {cure}."
        );
        Some(Self { is_replicated: true, message })
    }
}

//! Comparing the copies of one object. What most hosts have is what is expected, and in a tie what the first of them has.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use ddlq_protocol::escape::quote_identifier;

use super::definition::{Definition, Part, Value};
use super::{Difference, MISSING, NOT_SET, PRESENT};
use crate::Host;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct SchemaObject {
    pub(super) database: String,
    /// `None` for the database itself.
    pub(super) table: Option<String>,
}

impl fmt::Display for SchemaObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.table {
            Some(table) => write!(f, "{}.{}", quote_identifier(&self.database), quote_identifier(table)),
            None => write!(f, "database {}", quote_identifier(&self.database)),
        }
    }
}

/// One host's definition.
#[derive(Clone, Copy)]
pub(super) struct HostCopy<'a> {
    pub(super) host: &'a Arc<Host>,
    pub(super) definition: &'a Definition,
    /// The values of that host's macros, longest first.
    pub(super) macros: &'a [String],
}

impl SchemaObject {
    pub(super) fn differs(&self, host: &Arc<Host>, what: &str, expected: &str, found: &str) -> Difference {
        Difference {
            database: Some(self.database.clone()),
            table: self.table.clone(),
            host: Arc::clone(host),
            what: what.into(),
            expected: expected.into(),
            found: found.into(),
        }
    }

    /// Of the hosts that should be alike, `holders` have it and `others` do not. `kind` is such as `table`.
    pub(super) fn compare_presence(
        &self,
        kind: &str,
        holders: &[&Arc<Host>],
        others: &[&Arc<Host>],
    ) -> Vec<Difference> {
        if holders.len() >= others.len() {
            others.iter().map(|host| self.differs(host, kind, PRESENT, MISSING)).collect()
        } else {
            holders.iter().map(|host| self.differs(host, kind, MISSING, PRESENT)).collect()
        }
    }

    pub(super) fn compare(&self, copies: &[HostCopy]) -> Vec<Difference> {
        if copies.iter().all(|copy| std::ptr::eq(copy.definition, copies[0].definition)) {
            return Vec::new();
        }
        let all_parts: BTreeSet<_> = copies.iter().flat_map(|copy| copy.definition.parts.keys()).collect();
        let mut differences = Vec::new();
        for part in all_parts {
            // A column that is missing has no default to differ in.
            let can_have_part = |copy: &&HostCopy| match part {
                Part::OfColumn { column, .. } => copy.definition.has_column(column),
                _ => true,
            };
            let values: Vec<_> =
                copies.iter().filter(can_have_part).map(|copy| (copy, copy.definition.parts.get(part))).collect();
            differences.extend(self.compare_values(part, &values));
        }

        let is_everywhere = |column: &&String| copies.iter().all(|copy| copy.definition.has_column(column));
        let shared: BTreeSet<_> = copies[0].definition.columns.iter().filter(is_everywhere).collect();
        let order_of = |copy: &HostCopy| {
            let columns: Vec<_> =
                copy.definition.columns.iter().filter(|column| shared.contains(column)).map(String::as_str).collect();
            Value::of_text(&columns.join(", "))
        };
        let orders: Vec<_> = copies.iter().map(order_of).collect();
        differences.extend(self.compare_values(
            &Part::Clause("column order"),
            &copies.iter().zip(orders.iter().map(Some)).collect::<Vec<_>>(),
        ));
        differences
    }

    fn compare_values(&self, part: &Part, values: &[(&HostCopy, Option<&Value>)]) -> Vec<Difference> {
        let keys = |with_macros: bool| -> Vec<_> {
            values
                .iter()
                .map(|(copy, value)| value.map(|value| value.key(if with_macros { copy.macros } else { &[] })))
                .collect()
        };
        // A macro's value can also stand in a string by chance, so whichever way of looking shows more agreement counts.
        let Some((keys, (_, usual))) = [keys(true), keys(false)]
            .into_iter()
            .filter_map(|keys| most_common(&keys).map(|found| (keys, found)))
            .max_by_key(|(_, (count, _))| *count)
        else {
            return Vec::new();
        };
        let is_object = matches!(part, Part::Column(_) | Part::Named { .. });
        let shown = |at: usize| values[at].1.map_or(if is_object { MISSING } else { NOT_SET }, |value| &value.shown);
        let unusual = (0..values.len()).filter(|&at| keys[at] != keys[usual]);
        unusual.map(|at| self.differs(values[at].0.host, &part.to_string(), shown(usual), shown(at))).collect()
    }
}

/// How often the most common key occurs, and where it first does. In a tie, having something beats lacking it.
fn most_common(keys: &[Option<Vec<String>>]) -> Option<(usize, usize)> {
    let mut tallies = HashMap::new();
    for (at, key) in keys.iter().enumerate() {
        tallies.entry(key).or_insert((0, at)).0 += 1;
    }
    tallies.into_values().max_by_key(|&(count, first)| (count, keys[first].is_some(), Reverse(first)))
}

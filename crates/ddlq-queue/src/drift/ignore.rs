//! The patterns of [`Options::drift_ignore`](crate::diagnosis::Options::drift_ignore).

use super::Difference;

pub(super) fn matches(pattern: &str, difference: &Difference) -> bool {
    let (object, what) = pattern.split_once(':').unwrap_or((pattern, "*"));
    let mut names: Vec<_> = difference.database.iter().chain(&difference.table).cloned().collect();
    match &names[..] {
        [database, table] => names.push(format!("{database}.{table}")),
        // `scratch.*` is meant to cover the database too.
        [database] => names.push(format!("{database}.")),
        _ => {}
    }
    names.iter().any(|name| fits(object.trim(), name)) && fits(what.trim(), &difference.what)
}

/// `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else { return false };
    middle.split('*').try_fold(between, |text, part| Some(text.split_once(part)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Host;

    #[test]
    fn a_pattern_names_a_database_a_table_or_one_thing_in_it() {
        let unknown = Difference::unknown(&Arc::new(Host::from_id("a:1")), String::new());
        let (database, table) = (Some("shop".into()), Some("tmp_orders".into()));
        let difference = Difference { database, table, what: "setting ttl".into(), ..unknown.clone() };
        for pattern in ["shop", "tmp_*", "shop.*", "*.tmp_orders", "*_*s", "*:setting *"] {
            assert!(matches(pattern, &difference), "{pattern}");
        }
        for pattern in ["", "sho", "tmp_", "other.*", "tmp_o*_orders", "shop:engine"] {
            assert!(!matches(pattern, &difference), "{pattern}");
        }
        assert!(!matches("*", &unknown), "a host that does not answer is never hidden");
    }
}

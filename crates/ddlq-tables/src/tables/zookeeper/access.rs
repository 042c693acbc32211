//! What a query may read of the raw tree. No other table shows a znode that a query names.

use datafusion::common::{Result, plan_err};
use ddlq_store::path;

use super::paths::{Paths, Prefix};
use super::walk::{Child, Stage};
use crate::adapter::Scan;
use crate::options::{Options, UnrestrictedReads};

pub(super) struct Access {
    allows_whole_tree: bool,
    /// If set, the only subtrees that are shown. Normalized.
    allowed_roots: Option<Vec<String>>,
    /// A path to suggest in messages.
    example_path: String,
}

impl Access {
    pub(super) fn new(options: &Options, example_path: &str) -> Self {
        let normalized = |roots: &Vec<String>| roots.iter().map(|root| path::normalize(root)).collect();
        Self {
            allows_whole_tree: options.unrestricted_reads,
            allowed_roots: options.zookeeper_roots.as_ref().map(normalized),
            example_path: example_path.into(),
        }
    }

    /// The directories to list for a query, or why it is refused.
    pub(super) fn paths_for(&self, scan: &Scan<Child, Stage>) -> Result<Paths> {
        let choice_of_query = scan.request.config.get_extension::<UnrestrictedReads>();
        let allows_whole_tree = choice_of_query.map_or(self.allows_whole_tree, |choice| choice.0);
        let mut paths = match Paths::narrowest(scan.request.filters()) {
            Some(paths) => paths,
            None if allows_whole_tree => Paths::whole_tree(),
            None => {
                let example = &self.example_path;
                return plan_err!(
                    "system.zookeeper needs a condition on path, such as WHERE path = '{example}', path IN (…) or path \
                     LIKE '{example}/%'; to walk the whole tree, switch on allow_unrestricted_reads_from_keeper"
                );
            }
        };
        scan.prune_values("path", &mut paths.named);
        let mut starts: Vec<_> = paths.prefixes.iter().map(Prefix::directory).collect();
        if let Some(allowed) = &self.allowed_roots {
            check_within(&paths, allowed)?;
            starts = starts.into_iter().flat_map(|start| allowed_parts(start, allowed)).collect();
        }
        starts.sort();
        for start in starts {
            if !paths.roots.iter().any(|outer| path::is_within(&start, outer)) {
                paths.roots.push(start);
            }
        }
        Ok(paths)
    }
}

fn is_allowed(path: &str, allowed: &[String]) -> bool {
    allowed.iter().any(|root| path::is_within(&path::normalize(path), root))
}

fn check_within(paths: &Paths, allowed: &[String]) -> Result<()> {
    let reaches_allowed = |prefix: &Prefix| allowed.iter().any(|root| prefix.leads_through(root));
    if paths.named.iter().all(|path| is_allowed(path, allowed)) && paths.prefixes.iter().all(reaches_allowed) {
        return Ok(());
    }
    plan_err!("system.zookeeper is confined to {} here; ask for a path under these", allowed.join(" and "))
}

/// Where to start a walk that would start at `start` if all were allowed.
fn allowed_parts(start: String, allowed: &[String]) -> Vec<String> {
    if is_allowed(&start, allowed) {
        vec![start]
    } else {
        allowed.iter().filter(|root| path::is_within(root, &start)).cloned().collect()
    }
}

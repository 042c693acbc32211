//! Which paths a query's filters allow.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use ddlq_store::path;

use crate::adapter::Scan;

/// The start of a LIKE pattern, up to its first `%`. `None` stands for `_`.
#[derive(Clone, Debug, Default)]
pub(super) struct Prefix(Vec<Option<char>>);

impl Prefix {
    fn of(pattern: &str) -> Self {
        let mut chars = pattern.chars();
        Self(Vec::from_iter(std::iter::from_fn(|| match chars.next()? {
            '%' => None,
            '_' => Some(None),
            '\\' => Some(chars.next().or(Some('\\'))),
            other => Some(Some(other)),
        })))
    }

    fn agrees_with(&self, text: &str) -> bool {
        self.0.iter().zip(text.chars()).all(|(wanted, actual)| wanted.is_none_or(|wanted| wanted == actual))
    }

    /// Whether `directory`, or something under it, can match.
    pub(super) fn leads_through(&self, directory: &str) -> bool {
        self.agrees_with(&path::join(directory, ""))
    }

    /// The deepest directory that every match is within.
    fn directory(&self) -> String {
        let literal: String = self.0.iter().map_while(|part| *part).collect();
        path::normalize(literal.rsplit_once('/').map_or("/", |(directory, _)| directory))
    }
}

/// The directories to list.
#[derive(Debug, Default)]
pub(super) struct Paths {
    /// As the query spelled them.
    pub(super) named: Vec<String>,
    pub(super) prefixes: Vec<Prefix>,
    /// Where the walk for the prefixes starts. None is within another.
    pub(super) roots: Vec<String>,
}

impl Paths {
    pub(super) fn of(scan: &Scan) -> Result<Self> {
        // Every filter must hold, so any one of them is enough; take the cheapest.
        let narrowest = scan.filters().filter_map(allowed_by).min_by_key(Self::cost);
        let mut paths = match narrowest {
            Some(paths) => paths,
            None if scan.unrestricted_reads => Self { prefixes: vec![Prefix::default()], ..Self::default() },
            None => {
                let queue = scan.queue.paths().queue();
                return plan_err!(
                    "system.zookeeper needs a condition on path, such as WHERE path = '{queue}', path IN (…) or path \
                     LIKE '{queue}/%'; to walk the whole tree, switch on allow_unrestricted_reads_from_keeper"
                );
            }
        };
        scan.prune_values("path", &mut paths.named);
        paths.roots = paths.prefixes.iter().map(Prefix::directory).collect();
        if let Some(allowed) = &scan.options.zookeeper_roots {
            paths.confine(&allowed.iter().map(|root| path::normalize(root)).collect::<Vec<_>>())?;
        }
        let mut roots: Vec<String> = Vec::new();
        paths.roots.sort();
        for root in paths.roots {
            if !roots.iter().any(|outer| path::is_within(&root, outer)) {
                roots.push(root);
            }
        }
        Ok(Self { roots, ..paths })
    }

    fn cost(&self) -> (std::cmp::Reverse<usize>, usize) {
        let shortest = self.prefixes.iter().map(|prefix| prefix.0.len()).min();
        (std::cmp::Reverse(shortest.unwrap_or(usize::MAX)), self.named.len())
    }

    fn confine(&mut self, allowed: &[String]) -> Result<()> {
        let is_allowed = |path: &str| allowed.iter().any(|root| path::is_within(&path::normalize(path), root));
        let reaches_allowed = |prefix: &Prefix| allowed.iter().any(|root| prefix.leads_through(root));
        if !self.named.iter().all(|path| is_allowed(path)) || !self.prefixes.iter().all(reaches_allowed) {
            let allowed = allowed.join(" and ");
            return plan_err!("system.zookeeper is confined to {allowed} here; ask for a path under these");
        }
        let inner = |start: String| match is_allowed(&start) {
            true => vec![start],
            false => allowed.iter().filter(|root| path::is_within(root, &start)).cloned().collect(),
        };
        self.roots = std::mem::take(&mut self.roots).into_iter().flat_map(inner).collect();
        Ok(())
    }
}

fn allowed_by(filter: &Expr) -> Option<Paths> {
    let named = |values: &[Expr]| {
        // A NULL matches nothing.
        let named = values.iter().map(text).collect::<Option<Vec<_>>>()?.into_iter().flatten().map(String::from);
        Some(Paths { named: named.collect(), ..Paths::default() })
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Eq if is_path(left) => named(std::slice::from_ref(right)),
            Operator::Eq if is_path(right) => named(std::slice::from_ref(left)),
            Operator::And => allowed_by(left).into_iter().chain(allowed_by(right)).min_by_key(Paths::cost),
            Operator::Or => {
                let (mut paths, more) = (allowed_by(left)?, allowed_by(right)?);
                paths.named.extend(more.named);
                paths.prefixes.extend(more.prefixes);
                Some(paths)
            }
            _ => None,
        },
        Expr::InList(InList { expr, list, negated: false }) if is_path(expr) => named(list),
        Expr::Like(Like { negated: false, expr, pattern, escape_char: None | Some('\\'), case_insensitive: false })
            if is_path(expr) =>
        {
            let prefix = Some(Prefix::of(text(pattern)??)).filter(|prefix| prefix.0.first() == Some(&Some('/')))?;
            Some(Paths { prefixes: vec![prefix], ..Paths::default() })
        }
        _ => None,
    }
}

fn is_path(expr: &Expr) -> bool {
    match expr {
        Expr::Column(column) => column.name == "path",
        Expr::Cast(cast) => cast.field.data_type().is_string() && is_path(&cast.expr),
        _ => false,
    }
}

fn text(expr: &Expr) -> Option<Option<&str>> {
    expr.as_literal()?.try_as_str()
}

//! Which paths a query's filters allow.

use std::cmp::Reverse;

use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use ddlq_store::path;

/// The start of a LIKE pattern, up to its first `%`. `None` stands for `_`.
#[derive(Clone, Debug, Default)]
pub(super) struct Prefix(Vec<Option<char>>);

impl Prefix {
    fn of(pattern: &str) -> Self {
        let mut chars = pattern.chars();
        let mut parts = Vec::new();
        while let Some(c) = chars.next() {
            match c {
                '%' => break,
                '_' => parts.push(None),
                '\\' => parts.push(Some(chars.next().unwrap_or('\\'))),
                _ => parts.push(Some(c)),
            }
        }
        Self(parts)
    }

    fn agrees_with(&self, text: &str) -> bool {
        self.0.iter().zip(text.chars()).all(|(wanted, actual)| wanted.is_none_or(|wanted| wanted == actual))
    }

    /// Whether `directory`, or something under it, can match.
    pub(super) fn leads_through(&self, directory: &str) -> bool {
        self.agrees_with(&path::join(directory, ""))
    }

    /// The deepest directory that every match is within.
    pub(super) fn directory(&self) -> String {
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
    /// Every filter must hold, so any one of them is enough. `None` if none restricts `path`. The roots are left empty.
    pub(super) fn narrowest<'a>(filters: impl Iterator<Item = &'a Expr>) -> Option<Self> {
        filters.filter_map(allowed_by).min_by_key(Self::cost)
    }

    pub(super) fn whole_tree() -> Self {
        Self { prefixes: vec![Prefix::default()], ..Self::default() }
    }

    /// A walk costs more than any list of paths, and the shorter its prefix the more.
    fn cost(&self) -> impl Ord + use<> {
        let shortest = self.prefixes.iter().map(|prefix| prefix.0.len()).min();
        (Reverse(shortest.unwrap_or(usize::MAX)), self.named.len())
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
                let mut paths = allowed_by(left)?;
                let more = allowed_by(right)?;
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

/// `None` if it is no text literal, and `Some(None)` if it is a NULL one.
fn text(expr: &Expr) -> Option<Option<&str>> {
    expr.as_literal()?.try_as_str()
}

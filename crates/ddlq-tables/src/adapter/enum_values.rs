//! The values of a column that ClickHouse has as an enum.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::{Expr, lit};

/// The values of an enum column.
#[derive(Debug, PartialEq, Eq)]
pub struct Enum {
    /// What a value is called in messages.
    noun: &'static str,
    names: &'static [&'static str],
    /// The number of the first name.
    first: i8,
    likely_mistakes: &'static [&'static str],
    /// What to tell someone who wrote one of those.
    hint: &'static str,
}

impl Enum {
    /// The names are numbered from 0.
    pub(crate) const fn new(noun: &'static str, names: &'static [&'static str]) -> Self {
        Self { noun, names, first: 0, likely_mistakes: &[], hint: "" }
    }

    pub(crate) const fn numbered_from(self, first: i8) -> Self {
        Self { first, ..self }
    }

    pub(crate) const fn with_hint(self, likely_mistakes: &'static [&'static str], hint: &'static str) -> Self {
        Self { likely_mistakes, hint, ..self }
    }

    /// The number of the name in `expr`.
    pub fn number(&self, expr: Expr) -> Expr {
        let arms = self.pairs().map(|(name, number)| (Box::new(lit(name)), Box::new(lit(number))));
        Expr::Case(Case::new(Some(Box::new(expr)), arms.collect(), None))
    }

    /// Its names with their numbers, in order.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, i8)> {
        self.names.iter().copied().zip(self.first..)
    }

    /// The name that `text` means: that name in any letter case, or its number.
    pub(crate) fn name_meant_by(&self, text: &str) -> Result<&'static str> {
        let found = self.pairs().find(|(name, number)| name.eq_ignore_ascii_case(text) || number.to_string() == text);
        if let Some((name, _)) = found {
            Ok(name)
        } else if self.likely_mistakes.contains(&&*text.to_lowercase()) {
            plan_err!("'{text}' is not a {}; {}", self.noun, self.hint)
        } else {
            plan_err!("'{text}' is not a {}; use one of {}", self.noun, self.names.join(", "))
        }
    }
}

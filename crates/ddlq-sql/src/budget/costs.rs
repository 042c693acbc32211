//! What one call of each function can take at worst, judged by the sizes of its arguments.
//!
//! Every function of DataFusion's and of ours has been reviewed for this, and a test fails when one appears that has not. An
//! embedder's own are taken to be linear.

use datafusion::arrow::array::ArrayRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::ScalarUDF;

use super::patterns::{Pattern, Syntax};
use super::sizes::{self, VALUE_BYTES};
use crate::hidden::SPREAD;

/// The memory that a linear function takes for each byte of its arguments: their copies, its result and that result's copy.
pub(super) const LINEAR_GROWTH: usize = 6;
/// The same for one that can make a value of each byte.
const SPLITTING_GROWTH: usize = 128;

/// The size of their result is a number in the query.
pub(crate) const UNBOUNDED: [&str; 7] =
    ["array_repeat", "array_resize", "generate_series", "lpad", "range", "repeat", "rpad"];

/// Whether it is one of DataFusion's own that no [`Budget`](super::Budget) can bound. A server takes these out of its session.
pub fn is_unbounded_function(function: &ScalarUDF) -> bool {
    let stock = datafusion::execution::SessionStateDefaults::default_scalar_functions;
    UNBOUNDED.contains(&function.name()) && stock().iter().any(|stock| **stock == *function)
}

/// Positions count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Growth {
    /// Memory and time are a small multiple of the arguments' size.
    Linear,
    /// The same, with a large multiple.
    Splitting,
    /// It can repeat the argument at `repeated` once for each byte or item of the first.
    Repeats { repeated: usize },
    /// It can repeat any argument once for each placeholder in the first.
    Formats,
    /// It repeats the first argument once for each other.
    Separates,
    /// Each argument can be padded to the size of the largest, or be read once for each other.
    Pads,
    /// It compares each byte or item of the first argument with each of the second.
    Compares,
    /// Its result has the size of the first argument, times the other two.
    Multiplies,
    /// It searches the first argument for the second.
    Matches(Syntax, Matching),
}

/// What a function makes of a pattern's matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Matching {
    First,
    Counts,
    Lists,
    /// With the third argument.
    Replaces,
}

impl Growth {
    pub(super) fn of(function: &str) -> Self {
        let regex = |matching| Self::Matches(Syntax::Regex, matching);
        match function {
            "normalizeQuery" | "splitByChar" | "string_to_array" => Self::Splitting,
            "formatDateTime" | "to_char" | "toStartOfInterval" | "translate" | "substringUTF8" => Self::Splitting,
            "replace" | "replaceAll" | "array_replace_all" | "array_replace_n" => Self::Repeats { repeated: 2 },
            "arrayStringConcat" | "array_to_string" => Self::Repeats { repeated: 1 },
            "format" => Self::Formats,
            "concatWithSeparator" | "concat_ws" => Self::Separates,
            "arrays_zip" | "to_date" | "to_time" | "to_unixtime" => Self::Pads,
            _ if function.starts_with("to_timestamp") => Self::Pads,
            "levenshtein" | "strpos" | "btrim" | "ltrim" | "rtrim" | "array_has_all" | "array_has_any" => {
                Self::Compares
            }
            SPREAD => Self::Multiplies,
            "match" | "extract" | "extractGroups" | "regexp_like" | "regexp_match" => regex(Matching::First),
            "regexp_count" | "regexp_instr" => regex(Matching::Counts),
            "extractAll" | "extractAllGroups" => regex(Matching::Lists),
            "regexp_replace" | "replaceRegexpAll" | "replaceRegexpOne" => regex(Matching::Replaces),
            _ => Self::Linear,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub(super) bytes: usize,
    /// Those beyond a pass over its arguments. A step is about one comparison.
    pub(super) steps: usize,
}

impl Cost {
    pub(super) fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), steps: self.steps.saturating_add(other.steps) }
    }
}

/// One argument for all the rows of a batch.
pub(super) struct Argument {
    pub(super) values: ArrayRef,
    /// Whether it has one value for all rows.
    pub(super) is_constant: bool,
}

impl Argument {
    fn index(&self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    pub(super) fn bytes(&self, row: usize) -> usize {
        sizes::of_row(&self.values, self.index(row))
    }

    fn value(&self, row: usize) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.values, self.index(row))
    }

    fn text(&self, row: usize) -> Result<String> {
        Ok(self.value(row)?.try_as_str().flatten().unwrap_or_default().to_owned())
    }

    /// Its items if it is a list, and otherwise its bytes.
    fn length(&self, row: usize) -> usize {
        if self.values.data_type().is_nested() {
            sizes::item_count(&self.values, self.index(row))
        } else {
            self.bytes(row) - VALUE_BYTES
        }
    }
}

/// The costs of one function on one batch.
pub(super) struct Estimate<'a> {
    growth: Growth,
    arguments: &'a [Argument],
    /// Set if the function has a pattern, and that is the same for all rows.
    constant_pattern: Option<Pattern>,
}

impl<'a> Estimate<'a> {
    pub(super) fn new(growth: Growth, arguments: &'a [Argument]) -> Result<Self> {
        let constant_pattern = match (growth, arguments.get(1)) {
            (Growth::Matches(syntax, _), Some(pattern)) if pattern.is_constant => {
                Some(Pattern::read(&pattern.text(0)?, syntax)?)
            }
            _ => None,
        };
        Ok(Self { growth, arguments, constant_pattern })
    }

    /// Set if the cost of `rows` rows can be told without looking at each.
    pub(super) fn of_batch(&self, rows: usize) -> Option<Cost> {
        let bytes = |argument: &Argument| match argument.is_constant {
            true => argument.bytes(0).saturating_mul(rows),
            false => sizes::of_array(&argument.values),
        };
        let input = self.arguments.iter().map(bytes).fold(0, usize::saturating_add);
        (self.growth == Growth::Linear).then(|| Cost { bytes: input.saturating_mul(LINEAR_GROWTH), steps: 0 })
    }

    pub(super) fn of_row(&self, row: usize) -> Result<Cost> {
        let bytes = |at: usize| self.arguments.get(at).map_or(0, |argument| argument.bytes(row));
        let length = |at: usize| self.arguments.get(at).map_or(0, |argument| argument.length(row));
        let count = self.arguments.len();
        let input: usize = (0..count).map(bytes).sum();
        let largest_after = |first: usize| (first..count).map(bytes).max().unwrap_or(0);
        let mut steps = 0;
        let more_bytes = match self.growth {
            Growth::Linear => 0,
            Growth::Splitting => input.saturating_mul(SPLITTING_GROWTH),
            Growth::Repeats { repeated } => (length(0) + 1).saturating_mul(largest_after(repeated)).saturating_mul(2),
            Growth::Formats => {
                let placeholders = self.arguments[0].text(row)?.matches('{').count();
                placeholders.saturating_mul(largest_after(1) + SPLITTING_GROWTH).saturating_mul(2)
            }
            Growth::Separates => bytes(0).saturating_mul(count * 2),
            Growth::Pads => largest_after(0).saturating_mul(count * 2),
            Growth::Compares => {
                steps = length(0).saturating_mul(bytes(1));
                0
            }
            Growth::Multiplies => {
                let factor = |at: usize| self.arguments.get(at)?.value(row).ok()?.to_string().parse().ok();
                let copies: usize = factor(1).unwrap_or(0_usize).saturating_mul(factor(2).unwrap_or(0));
                bytes(0).saturating_mul(copies).saturating_mul(LINEAR_GROWTH)
            }
            Growth::Matches(syntax, matching) => {
                let cost = match (self.constant_pattern, self.arguments.get(1)) {
                    (Some(pattern), _) => pattern.cost(matching, length(0), length(2)),
                    (None, Some(pattern)) => {
                        let pattern = Pattern::read(&pattern.text(row)?, syntax)?;
                        pattern.cost(matching, length(0), length(2)).plus(pattern.cost_to_compile())
                    }
                    (None, None) => Cost::default(),
                };
                steps = cost.steps;
                cost.bytes
            }
        };
        Ok(Cost { bytes: input.saturating_mul(LINEAR_GROWTH).saturating_add(more_bytes), steps })
    }
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::SessionContext;

    use super::*;
    use crate::{ClickHouseSql, Options};

    /// Aggregates, windows and functions with a lambda are here too. `operators`, `windows` and `meters` bound those.
    const REVIEWED: &str = include_str!("reviewed.txt");

    #[test]
    fn every_function_has_been_reviewed() {
        let sql = ClickHouseSql::new(&SessionContext::new(), Options::default());
        let state = sql.state();
        let mut names: Vec<_> = state.scalar_functions().values().map(|function| function.name()).collect();
        names.extend(state.higher_order_functions().values().map(|function| function.name()));
        names.extend(state.aggregate_functions().values().map(|function| function.name()));
        names.extend(state.window_functions().values().map(|function| function.name()));
        names.retain(|name| Growth::of(name) == Growth::Linear && !UNBOUNDED.contains(name));
        let mut names: Vec<_> = names.into_iter().map(crate::hidden::visible).collect();
        names.retain(|name| !REVIEWED.split_whitespace().any(|reviewed| reviewed == name));
        names.sort();
        names.dedup();
        assert!(names.is_empty(), "give each a Growth, or list it in reviewed.txt: {}", names.join(" "));
    }
}

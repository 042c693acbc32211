//! The names that this crate makes up, by which one step passes something to a later one.
//!
//! Each holds an invisible character that no one types, so it cannot clash with a user's name. [`visible`] takes that
//! character out of column names and messages.

macro_rules! hidden {
    ($name:literal) => {
        concat!("\u{2063}", $name)
    };
}

/// By itself, appended to a column's name to keep it apart from another of that name.
pub(crate) const MARK: &str = hidden!("");

/// `LIMIT n BY keys` travels through the parser as a last ORDER BY key that calls this function.
pub(crate) const LIMIT_BY: &str = hidden!("limit by");

/// Takes a number as a condition.
pub(crate) const CONDITION: &str = hidden!("condition");
/// Takes a condition or an integer of any width as an Int64, so that arithmetic on it neither wraps nor turns decimal.
pub(crate) const NUMBER: &str = hidden!("number");
/// Changes nothing but the claim that a value is never NULL, which DataFusion makes of a subquery that may have no row.
pub(crate) const NULLABLE: &str = hidden!("nullable");
/// The default of its argument's type, which is NULL for a nullable one.
pub(crate) const TYPE_DEFAULT: &str = hidden!("type_default");

/// Keeps the items of an array or map whose flag, in a second array, is set.
pub(crate) const KEEP: &str = hidden!("keep");
/// Repeats each item of an array, and then the whole, so that arrays unnested side by side give every combination.
pub(crate) const SPREAD: &str = hidden!("spread");
/// Moves a time by an interval, forwards for a third argument of 1 and backwards for -1.
pub(crate) const SHIFT: &str = hidden!("shift");
/// The last step of `topK`, on an array of the group's values.
pub(crate) const MOST_FREQUENT: &str = hidden!("topK");
/// The last step of `quantiles`, likewise.
pub(crate) const QUANTILES: &str = hidden!("quantiles");

/// Followed by a number, a column that carries a sort key up to an aggregate.
pub(crate) const SORT_KEY: &str = hidden!("sort key ");
/// Followed by a number, the name of a subquery that was written without one.
pub(crate) const SUBQUERY: &str = hidden!("subquery");

/// A hidden name made from a user's, as for a `WITH expr AS name` on its way through the parser.
pub(crate) fn hide(name: &str) -> String {
    format!("{MARK}{name}")
}

/// Undoes [`hide`]. `None` for a name that is not hidden.
pub(crate) fn unhide(name: &str) -> Option<&str> {
    name.strip_prefix(MARK)
}

pub(crate) fn is_hidden(name: &str) -> bool {
    unhide(name).is_some()
}

/// `text` as a user may see it.
pub(crate) fn visible(text: &str) -> String {
    text.replace(MARK, "")
}

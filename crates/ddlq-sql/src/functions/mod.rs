//! Every function of ClickHouse's that this crate knows. Each family has one file here, and one line in the list below.
//!
//! A name has one definition, so it does not matter where in the list that is. A name that has none is left to
//! DataFusion.

mod calendar;
mod call;
mod catalog;
mod coercions;
mod definition;
mod udf;

use std::sync::{Arc, LazyLock};

use catalog::Catalog;
pub(crate) use catalog::{Definition, stock_names};
use chrono_tz::Tz;
pub(crate) use coercions::{as_number, is_coercion};
use datafusion::execution::{FunctionRegistry, SessionState};
pub(crate) use definition::{
    Aggregate, EnumArgument, Function, InFrame, LambdaUse, Nulls, Parameters, Special, Template,
};
pub(crate) use udf::udf;

/// What a family's file usually needs.
mod prelude {
    pub(super) use ddlq_format::Value;

    pub(super) use super::call::{Call, Outcome};
    pub(super) use super::definition::Returns::{Bool, Computed, Date, Float, Int, Interval, Text, Texts, Time};
    pub(super) use super::definition::{EnumArgument, Family, Function, Nulls, Returns, SAME_TYPE, list_of};
}

/// Declares each file as a module, and gathers their `FAMILY`.
macro_rules! families {
    ($($module:ident,)*) => {
        $(mod $module;)*

        static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog::new(&[$(&$module::FAMILY),*]));
    };
}

families! {
    aggregates,
    arrays,
    numbers,
    readable,
    special,
    summaries,
    templates,
    text,
    time,
}

/// What a name means, in any letter case.
pub(crate) fn lookup(name: &str) -> Option<&'static Definition> {
    CATALOG.get(name)
}

/// The same, if it is a function that is evaluated row by row.
pub(crate) fn scalar(name: &str) -> Option<&'static Function> {
    if let Definition::Scalar(function) = lookup(name)? { Some(function) } else { None }
}

/// The names that a query may call, DataFusion's included, in order.
pub(crate) fn known_names(state: &SessionState) -> Vec<String> {
    let mut names: Vec<_> = CATALOG.names().iter().chain(stock_names(state)).cloned().collect();
    names.retain(|name| !crate::hidden::is_hidden(name));
    names.sort();
    names.dedup();
    names
}

pub(crate) fn register(state: &mut SessionState, zone: Tz) {
    for udf in CATALOG.scalars().map(|function| udf(function, zone)).chain(coercions::udfs()) {
        // A session's own registry does not fail.
        let _ = state.register_udf(Arc::new(udf));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_has_two_meanings() {
        assert_eq!(CATALOG.clashes(), [""; 0]);
        assert!(matches!(lookup("SUMIF"), Some(Definition::Aggregate { has_condition: true, .. })));
    }
}

//! The four ways to define a function. In each, `names` are separated by spaces.

use std::ops::RangeInclusive;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ReturnFieldArgs;

use super::call::{Call, Outcome};

/// What one file defines.
pub(super) enum Family {
    Scalars(&'static [Function]),
    Templates(&'static [Template]),
    Aggregates(&'static [Aggregate]),
    Specials(&'static [(&'static str, Special)]),
}

/// A function that works on one row's values.
#[derive(Debug)]
pub(crate) struct Function {
    /// The first is the proper one.
    pub(super) names: &'static str,
    pub(crate) argument_counts: RangeInclusive<usize>,
    pub(crate) nulls: Nulls,
    pub(super) returns: Returns,
    /// The index of the optional argument that names a time zone.
    pub(super) zone_argument: Option<usize>,
    pub(crate) enum_argument: EnumArgument,
    pub(super) evaluate: for<'c> fn(&Call<'c>) -> Outcome<'c>,
}

impl Function {
    pub(super) const fn new(
        names: &'static str,
        argument_counts: RangeInclusive<usize>,
        returns: Returns,
        evaluate: for<'c> fn(&Call<'c>) -> Outcome<'c>,
    ) -> Self {
        Self {
            names,
            argument_counts,
            returns,
            nulls: Nulls::Propagate,
            zone_argument: None,
            enum_argument: EnumArgument::Name,
            evaluate,
        }
    }

    pub(super) const fn nulls(mut self, nulls: Nulls) -> Self {
        self.nulls = nulls;
        self
    }

    /// Makes the last argument that it may take a time zone.
    pub(super) const fn zoned(mut self) -> Self {
        self.zone_argument = Some(*self.argument_counts.end() - 1);
        self
    }

    pub(super) const fn enum_argument(mut self, meaning: EnumArgument) -> Self {
        self.enum_argument = meaning;
        self
    }

    pub(crate) fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Returns {
    Text,
    Int,
    Float,
    Bool,
    Date,
    Time,
    Interval,
    Texts,
    /// From the arguments' types and literal values. The error says what was expected.
    Computed(fn(&ReturnFieldArgs) -> Result<DataType, &'static str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nulls {
    /// Any NULL argument gives NULL.
    Propagate,
    /// Any NULL argument gives NULL, and the function may also return NULL by itself.
    Produce,
    /// The function sees NULLs and returns none.
    Absorb,
}

/// What an enum column means as a function's first argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EnumArgument {
    /// Its name, as text.
    Name,
    Number,
    /// The result is that enum too.
    Kept,
}

/// The type of the first argument.
pub(super) const SAME_TYPE: Returns = Returns::Computed(|arguments| Ok(arguments.arg_fields[0].data_type().clone()));

pub(super) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

/// An argument's value, if it is a text literal.
pub(super) fn literal_text<'a>(arguments: &'a ReturnFieldArgs, index: usize) -> Option<&'a str> {
    arguments.scalar_arguments.get(index).copied()??.try_as_str()?
}

/// A function that is another expression under a name.
pub(crate) struct Template {
    pub(super) names: &'static str,
    /// `$1` is the first argument. A function in double quotes is one of our scalars, and any other is DataFusion's.
    pub(crate) expression: &'static str,
}

impl Template {
    pub(super) const fn new(names: &'static str, expression: &'static str) -> Self {
        Self { names, expression }
    }

    pub(crate) fn argument_count(&self) -> usize {
        (1..=9).rfind(|number| self.expression.contains(&format!("${number}"))).unwrap_or(0)
    }
}

/// An aggregate function, as a call of one of DataFusion's.
pub(crate) struct Aggregate {
    pub(super) names: &'static str,
    pub(crate) argument_count: usize,
    /// Written like a [`Template`]'s expression.
    pub(crate) call: &'static str,
    pub(crate) parameters: Parameters,
    /// Whether a condition counts as 0 or 1 in its first argument.
    pub(crate) takes_number: bool,
}

/// What an aggregate takes in a first pair of brackets, as in `quantile(0.9)(x)`.
#[derive(Clone, Copy)]
pub(crate) enum Parameters {
    None,
    /// One level, 0.5 by default. It is the argument after the others in the call.
    Level,
    /// Several levels. The call gathers the values, and their quantiles are taken afterwards.
    Levels,
    /// A count, 10 by default. The call gathers the values, and so many of the most frequent are taken afterwards.
    TopCount,
}

impl Aggregate {
    pub(super) const fn new(names: &'static str, argument_count: usize, call: &'static str) -> Self {
        Self { names, argument_count, call, parameters: Parameters::None, takes_number: false }
    }

    pub(super) const fn of_numbers(self) -> Self {
        Self { takes_number: true, ..self }
    }

    pub(super) const fn with(self, parameters: Parameters) -> Self {
        Self { parameters, ..self }
    }
}

/// A function that `rewrite` replaces with code of its own, because it needs the query's surroundings or syntax.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Special {
    Now,
    Now64,
    Today,
    Yesterday,
    HostName,
    CurrentDatabase,
    Timezone,
    Version,
    Revision,
    CurrentUser,
    GetMacro,
    If,
    MultiIf,
    And,
    Or,
    Cast,
    ToNullable,
    Array,
    Tuple,
    OverArrays(LambdaUse),
    OverMap(LambdaUse),
    InFrame(InFrame),
}

/// What is made of a lambda's results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LambdaUse {
    Map,
    Filter,
    Exists,
    All,
    Count,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InFrame {
    Lag,
    Lead,
}

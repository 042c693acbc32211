//! What a table says of itself, for the docs and for a SQL dialect.

use datafusion::arrow::datatypes::Field;

use super::enum_values::Enum;

/// One of this crate's tables.
#[derive(Debug)]
#[non_exhaustive]
pub struct TableInfo {
    /// Its name within its schema.
    pub name: &'static str,
    /// What its rows are.
    pub description: &'static str,
    /// In order.
    pub columns: Vec<ColumnInfo>,
    /// What a user should be told about it.
    pub notes: &'static [Note],
}

impl TableInfo {
    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<&ColumnInfo> {
        self.columns.iter().find(|column| column.field.name() == name)
    }
}

/// One column of such a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name and Arrow type.
    pub field: Field,
    /// What it holds.
    pub description: &'static str,
    /// Its values, if ClickHouse has it as an enum.
    pub enum_values: Option<&'static Enum>,
    /// Whether the table can only be read by values of this column, so that a subquery for them must be run first.
    pub is_lookup_key: bool,
    /// Whether it is NULL only for a znode that may not be read, so that ClickHouse does not have it as `Nullable`.
    pub is_null_only_if_refused: bool,
    /// What older ClickHouse releases called it.
    pub former_name: Option<&'static str>,
    /// Whether it names the server in whose own table ClickHouse would have the row.
    pub names_the_server: bool,
}

impl ColumnInfo {
    pub(super) fn new(field: Field, description: &'static str) -> Self {
        Self {
            field,
            description,
            enum_values: None,
            is_lookup_key: false,
            is_null_only_if_refused: false,
            former_name: None,
            names_the_server: false,
        }
    }
}

/// Where a table differs from ClickHouse's of that name in a way that could mislead.
#[derive(Debug)]
#[non_exhaustive]
pub struct Note {
    /// It concerns a query whose text holds one of these, or every query if there are none.
    pub words: &'static [&'static str],
    /// What to tell the user.
    pub text: &'static str,
}

/// The [`Note`] for a query that names one of a table's columns that are always NULL.
macro_rules! only_a_server_knows {
    ($table:literal: $first:literal $(, $other:literal)*) => {
        Note {
            words: &[$first $(, $other)*],
            text: concat!(
                "only a running server knows these columns of ", $table,
                ", so here they are NULL and a condition on one matches no row: ", $first $(, ", ", $other)*
            ),
        }
    };
}
pub(crate) use only_a_server_knows;

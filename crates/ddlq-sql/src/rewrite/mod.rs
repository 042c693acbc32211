//! Rewrites ClickHouse's syntax tree into one that DataFusion plans with the same meaning.

mod aggregates;
mod aliases;
mod array_joins;
mod breadth;
mod build;
mod calls;
mod column_names;
mod dotted_names;
mod expressions;
mod former_names;
mod frames;
mod from;
mod lambdas;
mod queries;
mod rewriter;
mod select;
mod server_column;
mod special;

pub(crate) use build::function_name;
pub(crate) use queries::statement;
pub(crate) use rewriter::Surroundings;

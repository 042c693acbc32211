//! Aggregate functions. Each also has a form with the `If` suffix.
//!
//! ClickHouse's aggregates skip NULLs, so those of DataFusion's that would not are filtered.

use super::definition::{Aggregate, Family, Parameters};

pub(super) static FAMILY: Family = Family::Aggregates(&[
    Aggregate::new("count", 0, "count(*)"),
    Aggregate::new("count", 1, "count($1)"),
    Aggregate::new("sum", 1, "sum($1)").of_numbers(),
    Aggregate::new("avg", 1, "avg($1)").of_numbers(),
    Aggregate::new("min", 1, "min($1)"),
    Aggregate::new("max", 1, "max($1)"),
    Aggregate::new("any any_value first_value", 1, "first_value($1) FILTER (WHERE $1 IS NOT NULL)"),
    Aggregate::new("anyLast last_value", 1, "last_value($1) FILTER (WHERE $1 IS NOT NULL)"),
    Aggregate::new("argMin", 2, "first_value($1 ORDER BY $2) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)"),
    Aggregate::new("argMax", 2, "first_value($1 ORDER BY $2 DESC) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)"),
    Aggregate::new("uniq uniqExact uniqCombined countDistinct", 1, "count(DISTINCT $1)"),
    Aggregate::new(
        "uniq uniqExact uniqCombined countDistinct",
        2,
        "count(DISTINCT struct($1, $2)) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)",
    ),
    Aggregate::new("groupArray array_agg", 1, "array_agg($1) FILTER (WHERE $1 IS NOT NULL)"),
    Aggregate::new("groupUniqArray", 1, "array_agg(DISTINCT $1) FILTER (WHERE $1 IS NOT NULL)"),
    Aggregate::new("quantile median", 1, "percentile_cont(CAST($1 AS DOUBLE), $2)").with(Parameters::Level),
    Aggregate::new("topK", 1, "array_agg($1) FILTER (WHERE $1 IS NOT NULL)").with(Parameters::TopCount),
    Aggregate::new("quantiles", 1, "array_agg(\"toFloat64\"($1)) FILTER (WHERE $1 IS NOT NULL)")
        .with(Parameters::Levels),
    Aggregate::new("stddevPop", 1, "stddev_pop($1)").of_numbers(),
    Aggregate::new("stddevSamp", 1, "stddev_samp($1)").of_numbers(),
    Aggregate::new("varPop", 1, "var_pop($1)").of_numbers(),
    Aggregate::new("varSamp", 1, "var_samp($1)").of_numbers(),
]);

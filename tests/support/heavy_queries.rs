//! Short queries that ask for a great deal of memory or time, made up from a seed.

use datafusion::prelude::SessionContext;
use ddlq_sql::ClickHouseSql;
use fastrand::Rng;

/// Each makes a longer text of `s`.
const LONGER_TEXT: &[&str] = &[
    "concat(s, s, s, s, s, s, s, s)",
    "s || s || s || s",
    "replaceAll(s, 'E', s)",
    "replace(s, ' ', s)",
    "replaceRegexpAll(s, '.', s)",
    "regexp_replace(s, '', s, 'g')",
    "hex(hex(hex(s)))",
    "encode(s, 'hex')",
    "format('{0}{0}{0}{0}{0}{0}', s)",
    "arrayStringConcat(splitByChar(' ', s), s)",
    "toString([s, s, s, s, s])",
    "toString(arrayMap(x -> s, splitByString('', s)))",
    "CAST(make_array(s, s, s, s) AS VARCHAR)",
    "CASE WHEN n > 0 THEN s || s || s ELSE s END",
    "toString(extractAll(s, '.'))",
    "toString(named_struct('a', s, 'b', s, 'c', s))",
];

/// Each makes more rows of `$t`, which has columns `s` and `n`.
const MORE_ROWS: &[&str] = &[
    "SELECT a.s AS s, a.n + b.port AS n FROM $t a, distributed_ddl_queue b",
    "SELECT a.s AS s, a.n * b.port + c.port AS n FROM distributed_ddl_queue b, distributed_ddl_queue c, $t a",
    "SELECT a.s AS s, b.port AS n FROM $t a FULL JOIN distributed_ddl_queue b ON a.s || b.query NOT LIKE '%zz%' || b.host",
    "SELECT a.s AS s, a.n AS n FROM distributed_ddl_queue b JOIN $t a ON a.n % 2 = b.port % 2",
    "SELECT s, length(arrayJoin(splitByString('', s))) AS n FROM $t",
    "SELECT s, unnest([n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7]) AS n FROM $t",
    "SELECT s || toString(random()) AS s, n FROM $t",
];

/// Each is costly in its own way. `$long` is 100 kB of text.
const ENDINGS: &[&str] = &[
    "SELECT * FROM $t",
    "SELECT * FROM $t FORMAT Parquet",
    "SELECT * FROM $t FORMAT Pretty",
    "SELECT s AS `$long`, n FROM $t FORMAT JSONEachRow",
    "SELECT replaceAll(s, ' ', '\\n') AS `$long` FROM $t FORMAT Vertical",
    "SELECT length(string_agg(toString(n), '$long' ORDER BY n)) FROM $t",
    "SELECT length(toString(array_agg(named_struct('$long', n)))) FROM $t",
    "SELECT count() FROM $t WHERE n % 2 IN (SELECT n % 2 FROM $t)",
    "SELECT s, n FROM $t ORDER BY s, n",
    "SELECT DISTINCT s FROM $t ORDER BY s LIMIT 1000000000",
    "SELECT s, max(n) AS m FROM $t GROUP BY s ORDER BY m DESC LIMIT 900000000000",
    "SELECT groupArray(s), groupUniqArray(s), topK(5)(s), uniqExact(s), median(n) FROM $t",
    "SELECT string_agg(s, 'and'), array_agg(s ORDER BY n), argMax(s, n) FROM $t",
    "SELECT approx_distinct(s), approx_median(n) FROM $t GROUP BY random()",
    "SELECT count() FROM $t GROUP BY CUBE(s, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6)",
    "SELECT max(length(w)) FROM (SELECT array_agg(s) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS w FROM $t)",
    "SELECT max(w) FROM (SELECT first_value(s) OVER (ORDER BY n) AS w FROM $t)",
    "SELECT max(w) FROM (SELECT median(n) OVER (ORDER BY s ROWS UNBOUNDED PRECEDING) AS w FROM $t)",
    "SELECT max(w) FROM (SELECT median(n) OVER (ORDER BY n ROWS 8000 PRECEDING) AS w FROM (SELECT random() AS n FROM $t LIMIT 24000))",
    "SELECT * FROM $t LIMIT 1000000 BY s",
    "SELECT sum(levenshtein(s, reverse(s))) FROM $t",
    "SELECT countIf(match(s, '(.*[a-z]){40}\\\\d{30}$')), countIf(s ILIKE '%' || s || '_') FROM $t",
    "SELECT (SELECT max(s) FROM $t) || query FROM distributed_ddl_queue, (SELECT 1 FROM distributed_ddl_queue)",
    "SELECT count() FROM distributed_ddl_queue WHERE query IN (SELECT s FROM $t)",
    "SELECT s FROM $t INTERSECT SELECT query FROM distributed_ddl_queue",
];

/// Each is put inside itself, at `$`.
const NESTINGS: &[&str] = &[
    "ifNull($, 1)",
    "coalesce($, port, 2)",
    "coalesce(CAST($ AS BIGINT), port)",
    "-CASE WHEN port > 0 THEN $ END",
    "nullIf($, 1)",
    "nvl2($, 1, 2)",
    "if($ > 1, 1, 0)",
    "($ BETWEEN 1 AND 2)",
    "($ IN (1, 2, 3))",
    "greatest($, 1)",
    "(SELECT $)",
    "has([1, 2, 3], $)",
    "arraySum(arrayMap(x -> $, [1, 2, 3, 4]))",
    "intDiv($, 2)",
];

/// `s` is a long text, and `l` a long list.
const ARGUMENTS: &[&str] =
    &["s", "s", "s", "l", "l", "numbers", "numbers", "''", "'.'", "2000000000", "-2000000000", "n", "now()"];

pub struct HeavyQueries {
    /// Those of every kind that a session has.
    functions: Vec<String>,
}

impl Default for HeavyQueries {
    fn default() -> Self {
        let sql = ClickHouseSql::new(&SessionContext::new(), ddlq_sql::Options::default());
        let state = sql.state();
        let mut functions: Vec<_> =
            state.scalar_functions().keys().chain(state.aggregate_functions().keys()).cloned().collect();
        functions.retain(|name| name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_'));
        functions.sort();
        Self { functions }
    }
}

impl HeavyQueries {
    /// By how much queries may grow a server, as the manual states it. All sizes are in mebibytes.
    pub fn allowed_mebibytes(max_memory: usize, unsent_results: usize, concurrent_queries: usize) -> usize {
        2 * max_memory + unsent_results + 32 * concurrent_queries + 128
    }

    /// It reads `distributed_ddl_queue`, and a few rows there are enough.
    pub fn of_seed(&self, seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        match random.u8(..8) {
            0 => deeply_nested(&mut random),
            1 => doubling_columns(&mut random),
            2..=3 => self.call_on_large_arguments(&mut random),
            _ => growing(&mut random),
        }
    }

    fn call_on_large_arguments(&self, random: &mut Rng) -> String {
        let function = random.choice(&self.functions).unwrap();
        let arguments: Vec<_> = (0..random.usize(1..=3)).map(|_| pick(random, ARGUMENTS)).collect();
        let mut table = "(SELECT query AS s, port AS n FROM distributed_ddl_queue LIMIT 2)".to_owned();
        for _ in 0..random.usize(3..=4) {
            table = format!("(SELECT {} AS s, n FROM {table})", LONGER_TEXT[0]);
        }
        let lists = "splitByChar(' ', s) AS l, arrayMap(x -> length(x), l) AS numbers";
        format!("SELECT {function}({}) FROM (SELECT s, n, {lists} FROM {table})", arguments.join(", "))
    }
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn growing(random: &mut Rng) -> String {
    let mut table = if random.u8(..4) == 0 {
        // The planner works out constants by itself.
        "(SELECT 'SELECT THE THREE OF THESE' AS s, 1 AS n)".to_owned()
    } else {
        "(SELECT query AS s, port AS n FROM distributed_ddl_queue)".to_owned()
    };
    let share_of_text = random.f32();
    for _ in 0..random.usize(2..=9) {
        table = if random.f32() < share_of_text {
            format!("(SELECT {} AS s, n FROM {table})", pick(random, LONGER_TEXT))
        } else {
            format!("({})", pick(random, MORE_ROWS).replace("$t", &table))
        };
    }
    pick(random, ENDINGS).replace("$t", &table).replace("$long", &"long ".repeat(20_000))
}

fn deeply_nested(random: &mut Rng) -> String {
    let kinds = [pick(random, NESTINGS), pick(random, NESTINGS)];
    let mut expr = "exception_code".to_owned();
    for _ in 0..random.usize(6..=28) {
        expr = pick(random, &kinds).replace('$', &expr);
    }
    format!("SELECT {expr} AS e FROM distributed_ddl_queue WHERE e != 7")
}

fn doubling_columns(random: &mut Rng) -> String {
    let step = pick(
        random,
        &["x + x", "[x, x]", "struct(x, x)", "if(x = x, x, x)", "coalesce(x, x, x)", "map('a', x, 'b', x)"],
    );
    let mut sql = "SELECT port AS x FROM distributed_ddl_queue".to_owned();
    for _ in 0..random.usize(8..=28) {
        sql = format!("SELECT {step} AS x FROM ({sql})");
    }
    format!("SELECT * FROM ({sql}) WHERE x IS NOT NULL")
}

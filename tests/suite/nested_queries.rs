//! Seeded nested queries, on ddlq and on the real ClickHouse engine. `QUERY_SEEDS` sets how many are run.
//!
//! Every layer reads and gives the integer columns `x` and `y`, so that aliases shadow columns as often as they can.

use ddlq_sql::ClickHouseSql;
use ddlq_tests::{Scene, ask_clickhouse_engine};
use fastrand::Rng;

struct Generator {
    random: Rng,
    /// The last select list, which the next layer often repeats.
    last_list: String,
    names_used: usize,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn expression(&mut self, columns: &[&str], depth: u8) -> String {
        if depth == 0 {
            return self.pick(columns).into();
        }
        let template = self.pick(&[
            "A * 2",
            "A + 1",
            "(A - B)",
            "(A + B)",
            "-(A)",
            "(A) % 3",
            "abs(A)",
            "intDiv(A, 2)",
            "if(A > 2, A, B)",
            "greatest(ifNull(A, 0), 1)",
            "nullIf(A, 2)",
            "ifNull(A, 7)",
            "length(toString(A))",
            "arraySum(arrayMap(v -> v + ifNull(A, 0), [1, 2]))",
        ]);
        let (a, b) = (self.expression(columns, depth - 1), self.expression(columns, depth - 1));
        // Every value stays an Int64, as all integers are in ddlq.
        format!("toInt64({})", template.replace('A', &a).replace('B', &b))
    }

    fn select_list(&mut self) -> String {
        if self.last_list.is_empty() || self.random.u8(..3) > 0 {
            let depth = self.random.u8(0..3);
            self.last_list = match self.random.u8(..4) {
                0 => "x * 2 AS x, y".into(),
                1 => "x + 1 AS x, y - 1 AS y".into(),
                2 => format!("x, {} AS y", self.expression(&["x", "y"], depth)),
                _ => format!("{} AS x, {} AS y", self.expression(&["x"], depth), self.expression(&["x", "y"], 1)),
            };
        }
        self.last_list.clone()
    }

    fn query(&mut self, depth: u8) -> String {
        if depth == 0 {
            let rows = self.pick(&["[1, 2, 3]", "[5]", "[2, 2, -4, 0]"]);
            let other = self.pick(&["toInt64(1)", "x * x", "toInt64(arrayJoin([1, 6]))", "nullIf(x, 2)"]);
            return format!("SELECT toInt64(arrayJoin({rows})) AS x, {other} AS y");
        }
        let template = self.pick(&[
            "SELECT LIST FROM (INNER)",
            "SELECT LIST FROM (INNER)",
            "SELECT LIST FROM (INNER)",
            "SELECT LIST FROM (INNER) AS t",
            "SELECT * FROM (INNER)",
            "SELECT * REPLACE (x * 2 AS x) FROM (INNER)",
            "SELECT t.y AS x, t.x AS y FROM (INNER) AS t",
            "SELECT LIST FROM (INNER) WHERE TEST",
            "SELECT DISTINCT LIST FROM (INNER)",
            "SELECT LIST FROM (INNER) ORDER BY x DESC, y LIMIT 3",
            "SELECT LIST FROM (INNER) ORDER BY y, x LIMIT 1 BY x",
            "SELECT x, toInt64(AGGREGATE) AS y FROM (SELECT x, y AS v FROM (INNER)) GROUP BY x",
            "SELECT x % 2 AS x, sum(y) AS y FROM (INNER) GROUP BY x HAVING y > 0",
            "SELECT toInt64(count()) AS x, toInt64(AGGREGATE) AS y FROM (SELECT x, y AS v FROM (INNER) WHERE TEST)",
            "SELECT * FROM (INNER UNION ALL OTHER)",
            "SELECT LIST FROM (INNER) WHERE x IN (SELECT y FROM (OTHER))",
            "SELECT x, y + (SELECT max(x) FROM (OTHER)) AS y FROM (INNER)",
            "SELECT a.x AS x, b.y AS y FROM (INNER) AS a JOIN (OTHER) AS b ON a.x = b.x",
            "WITH NAME AS (INNER) SELECT LIST FROM NAME",
            "SELECT arrayJoin([x, x + 1]) AS x, arrayJoin([y, 1, 2]) AS y FROM (INNER)",
            "SELECT x, lagInFrame(v) OVER (ORDER BY x, v) AS y FROM (SELECT DISTINCT x, y AS v FROM (INNER))",
            "SELECT x, sum(v) OVER (PARTITION BY x) AS y FROM (SELECT x, y AS v FROM (INNER))",
        ]);
        // The inner parts are made first, so that this layer can repeat their select list.
        let other = if template.contains("OTHER") { self.query(depth / 2) } else { String::new() };
        let inner = self.query(depth - 1);
        let test = self.pick(&["x > 2", "y != 1", "x > 1000", "x < y OR y IS NULL", "NOT (y IN (1, 2))", "x % 2"]);
        let aggregate =
            self.pick(&["sum(v)", "min(v)", "max(v)", "uniqExact(v)", "sumIf(v, v > 1)", "length(topK(2)(v))"]);
        self.names_used += 1;
        template
            .replace("LIST", &self.select_list())
            .replace("TEST", test)
            .replace("AGGREGATE", aggregate)
            .replace("NAME", &format!("named{}", self.names_used))
            .replace("INNER UNION ALL OTHER", "(INNER) UNION ALL (OTHER)")
            .replace("OTHER", &other)
            .replace("INNER", &inner)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn they_give_clickhouses_rows() {
    let seeds = std::env::var("QUERY_SEEDS").map_or(300, |count| count.parse().unwrap());
    let generate = |seed: u64| {
        Generator { random: Rng::with_seed(seed), last_list: String::new(), names_used: 0 }.query(2 + seed as u8 % 3)
    };
    let queries: Vec<_> = (0..seeds).map(generate).collect();
    let answers = ask_clickhouse_engine(serde_json::json!({}), &queries);
    let sql = ClickHouseSql::new(&datafusion::prelude::SessionContext::new(), ddlq_sql::Options::default());
    let mut differences = Vec::new();
    for (query, answer) in queries.iter().zip(&answers) {
        let mut theirs: Vec<_> =
            answer.lines().skip(1).map(|row| row.replace('\t', "|").replace("\\N", "NULL")).collect();
        let result = async { sql.plan(query).await?.collect().await }.await;
        let mut ours = result.map_or_else(|error| vec![error.to_string()], |batches| Scene::lines(&batches));
        ours.sort();
        theirs.sort();
        if ours != theirs || answer.starts_with("ClickHouse failed") {
            differences.push(format!("{query}\n  ddlq:       {ours:?}\n  ClickHouse: {answer:?}"));
        }
    }
    differences.sort_by_key(String::len);
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}

/// An embedder's threads have tokio's default stack, where the binary's have 32 times as much.
#[test]
fn the_deepest_queries_allowed_fit_a_default_stack() {
    let sql = ClickHouseSql::new(&datafusion::prelude::SessionContext::new(), ddlq_sql::Options::default());
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(2 << 20).enable_all().build().unwrap();
    for (query, answer) in [
        (format!("SELECT 1{}", "+1".repeat(250)), "251"),
        (format!("SELECT {}1{}", "abs(".repeat(30), ")".repeat(30)), "1"),
        (format!("SELECT {}1{}", "CASE WHEN 1 THEN ".repeat(30), " END".repeat(30)), "1"),
        (format!("{}SELECT 1{}", "SELECT * FROM (".repeat(30), ")".repeat(30)), "1"),
        (format!("SELECT count() FROM (SELECT 1{})", " UNION ALL SELECT 1".repeat(250)), "251"),
    ] {
        let sql = sql.clone();
        let running = runtime.spawn(async move { sql.plan(&query).await?.collect().await });
        assert_eq!(Scene::lines(&runtime.block_on(running).unwrap().unwrap()), [answer]);
    }
}

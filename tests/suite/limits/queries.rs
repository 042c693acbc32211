//! Heavy queries, against a server with small limits.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, ListArray, NullArray, RecordBatch};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use ddlq_protocol::codes;
use ddlq_serve::{Options, QueryService};
use ddlq_tests::{HeavyQueries, Scene, Served, data, ddlq, eventually, rows};
use futures::future::join_all;

/// It would run for days, and gives no row meanwhile.
const ENDLESS: &str = "WITH t AS (SELECT a.query FROM distributed_ddl_queue a, distributed_ddl_queue b, \
    distributed_ddl_queue c, distributed_ddl_queue d) SELECT count() FROM t a JOIN t b ON a.query || b.query LIKE '%zzzz%'";

async fn serve(limits: &str) -> Served {
    let snapshot = data("stuck-populate.jsonl");
    Served::start(&["--snapshot", &snapshot].into_iter().chain(limits.split_whitespace()).collect::<Vec<_>>()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_heavy_queries_stay_under_the_cap_and_stop() {
    let server = serve("--query-timeout 1 --max-memory 64 --max-result-size 16 --max-concurrent-queries 1").await;
    let cap = server.resident_mebibytes() + HeavyQueries::allowed_mebibytes(64, 32, 1);
    let heavy = HeavyQueries::default();
    let mut codes_seen = Vec::new();
    for seed in 0..std::env::var("HEAVY_SEEDS").map_or(60, |count| count.parse().unwrap()) {
        let sql = heavy.of_seed(seed);
        let what = format!("seed {seed}: {sql:.2000}");
        let answer = server.under_cap(cap, &what, server.ask(&sql)).await;
        assert_ne!(answer.code, codes::LOGICAL_ERROR, "{what}: {}", answer.text);
        codes_seen.push(answer.code);
        server.under_cap(cap, &what, server.work_until_idle()).await;
    }
    assert!(codes_seen.contains(&codes::MEMORY_LIMIT_EXCEEDED) && codes_seen.contains(&0), "{codes_seen:?}");
    assert_eq!(server.rows("SELECT 1").await, ["1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_heavy_queries_at_once_over_flight() {
    let server = serve("--query-timeout 2 --max-memory 64 --max-result-size 16 --max-concurrent-queries 4").await;
    let cap = server.resident_mebibytes() + HeavyQueries::allowed_mebibytes(64, 64, 4);
    let heavy = HeavyQueries::default();
    let client = async |first_seed: u64| {
        for seed in first_seed..first_seed + 8 {
            // It may well fail.
            let _ = server.over_flight(&heavy.of_seed(seed)).await;
        }
    };
    server.under_cap(cap, "four clients", join_all([1000, 2000, 3000, 4000].map(client))).await;
    server.under_cap(cap, "after them", server.work_until_idle()).await;
    assert_eq!(server.rows("SELECT 1").await, ["1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_delimiter_or_name_counts_for_each_row() {
    let server = serve("--max-memory 256 --query-timeout 300").await;
    let long = "x".repeat(100_000);
    let rows = "distributed_ddl_queue a, distributed_ddl_queue b, distributed_ddl_queue c";
    for value in [
        format!("string_agg(a.host, '{long}' ORDER BY a.host)"),
        format!("toString(array_agg(named_struct('{long}', a.port)))"),
    ] {
        let sql = format!("SELECT length({value}) AS n FROM {rows}");
        let answer = server.under_cap(700, &value[..20], server.ask(&sql)).await;
        assert_eq!(answer.code, codes::MEMORY_LIMIT_EXCEEDED, "{answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_parameter_that_claims_more_than_was_sent_is_refused() {
    let server = serve("").await;
    let item = Arc::new(Field::new_list_field(DataType::Null, true));
    let nulls = 2_000_000_000;
    let list = ListArray::new(item, OffsetBuffer::from_lengths([nulls]), Arc::new(NullArray::new(nulls)), None);
    let mut statement = server.flight_client().prepare("SELECT ?".into(), None).await.unwrap();
    statement.set_parameters(RecordBatch::try_from_iter([("p", Arc::new(list) as ArrayRef)]).unwrap()).unwrap();
    let error = server.under_cap(500, "a list of NULLs", statement.execute()).await.unwrap_err().to_string();
    assert!(error.contains("limit"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_limit_allocates_nothing() {
    let server = serve("").await;
    for sql in [
        "SELECT DISTINCT host FROM distributed_ddl_queue ORDER BY host LIMIT 900000000000",
        "SELECT host FROM distributed_ddl_queue GROUP BY host ORDER BY max(query_finish_time) DESC LIMIT 1000000000",
    ] {
        assert_eq!(server.under_cap(500, sql, server.rows(sql)).await, ["127.0.0.1"]);
        assert_eq!(rows(&["--snapshot", &data("stuck-populate.jsonl")], sql), ["127.0.0.1"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_that_would_grow_too_large_is_refused_by_its_size() {
    let server = serve("").await;
    let nested =
        format!("SELECT {}exception_code{} FROM distributed_ddl_queue", "ifNull(".repeat(28), ", 1)".repeat(28));
    // On a server the limit on nesting comes first.
    ddlq(&["query", "--snapshot", &data("stuck-populate.jsonl"), &nested]).fails_with(&["limit", "terms"]);
    let keys: Vec<_> = (0..28).map(|number| format!("port + {number}")).collect();
    for (sql, limit) in [
        (nested, "nested expressions"),
        (format!("SELECT count() FROM distributed_ddl_queue GROUP BY CUBE({})", keys.join(", ")), "grouping sets"),
        ("SELECT arrow_cast(NULL, 'FixedSizeList(2000000000, FixedSizeBinary(2000000000))')".into(), "a type"),
    ] {
        let answer = server.under_cap(500, &sql, server.ask(&sql)).await;
        assert!(answer.text.contains("limit") && answer.text.contains(limit), "{sql}: {answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_stops_at_its_timeout_and_gives_back_its_turn() {
    let server = serve("--query-timeout 2 --max-concurrent-queries 2").await;
    for answer in join_all([server.ask(ENDLESS), server.ask(ENDLESS)]).await {
        assert_eq!((answer.status, answer.code), (408, codes::TIMEOUT_EXCEEDED), "{answer:?}");
    }
    server.work_until_idle().await;
    eventually("a turn", async || (server.ask("SELECT 1 + 1").await.text == "2\n").then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn expressions_whose_planning_doubles_with_each_level_are_refused() {
    let server = serve("--query-timeout 300").await;
    let query = |value: &str, table: &str| format!("SELECT {value} AS e FROM {table}");
    let nested = |form: &str, levels| (0..levels).fold("port".to_owned(), |inner, _| form.replace('@', &inner));
    let negated_case = "-CASE WHEN port > 0 THEN @ ELSE port END";
    for (form, levels) in [
        (negated_case, 22),
        ("if(port > 0, @ + 1, NULL)", 22),
        ("coalesce(abs(@), port, 2)", 11),
        ("intDiv(@ BETWEEN 1 AND 2, 2)", 11),
        ("arraySum(arrayMap(x -> @, [1]))", 12),
    ] {
        assert_eq!(server.rows(&query(&nested(form, 4), "ddl_hosts")).await.len(), 3);
        let answer = server.ask(&query(&nested(form, levels), "ddl_hosts")).await;
        assert!(answer.text.contains("limit on nested expressions"), "{form}: {answer:?}");
    }

    let answer = server.ask(&nested("(SELECT @)", 20).replace("port", "1")).await;
    assert!(answer.text.contains("limit on nested expressions"), "{answer:?}");

    let mut subqueries = query("port, port", "ddl_hosts");
    for _ in 0..25 {
        subqueries = query(&format!("port, {}", negated_case.replace('@', "t.e")), &format!("({subqueries}) t"));
    }
    let answer = server.ask(&subqueries).await;
    assert!(answer.text.contains("limit on nested expressions"), "{answer:?}");

    // A chain of alternatives doubles nothing.
    let any_port = (8900..9020).map(|port| format!("port = {port}")).collect::<Vec<_>>().join(" OR ");
    assert_eq!(server.rows(&query(&format!("sum(if({any_port}, 1, 0))"), "ddl_hosts")).await.len(), 1);
    assert_eq!(server.rows(&query(&nested("if(port = 1, 1, @)", 25), "ddl_hosts")).await.len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sort_fits_the_memory_or_fails() {
    let server = serve("--max-memory 32 --query-timeout 300").await;
    let sorted = |tables: &str| {
        format!("SELECT count(), max(n) FROM (SELECT row_number() OVER (ORDER BY a.query) AS n FROM {tables})")
    };
    let three = "distributed_ddl_queue a, distributed_ddl_queue b, distributed_ddl_queue c";
    assert_eq!(server.rows(&sorted(three)).await, ["21952|21952"]);
    let answer = server.ask(&sorted(&format!("{three}, distributed_ddl_queue d, distributed_ddl_queue e"))).await;
    assert_eq!(answer.code, codes::MEMORY_LIMIT_EXCEEDED, "{answer:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_stops_when_its_client_leaves_and_never_holds_up_select_1() {
    let server = serve("--query-timeout 1000 --max-concurrent-queries 1").await;
    let leave_when_busy = async || {
        let busy = server.work_done() + Duration::from_secs(2);
        eventually("the query runs", async || (server.work_done() > busy).then_some(())).await;
        assert_eq!(server.rows("SELECT 1").await, ["1"]);
        assert_eq!(Scene::lines(&server.over_flight("SELECT 1").await.unwrap()), ["1"]);
    };
    tokio::select! { answer = server.ask(ENDLESS) => panic!("{answer:?}"), () = leave_when_busy() => {} }
    server.work_until_idle().await;
    tokio::select! { answer = server.over_flight(ENDLESS) => panic!("{answer:?}"), () = leave_when_busy() => {} }
    server.work_until_idle().await;
}

/// The guards stand around every function and operator, so every query of the differential test goes through them.
#[tokio::test(flavor = "multi_thread")]
async fn below_the_limits_a_server_answers_as_the_shell_does() {
    let snapshot = data("stuck-populate.jsonl");
    let server = serve("--query-timeout 300 --allow-path /").await;
    let script = std::fs::read_to_string(data("differential.sql")).unwrap();
    let queries = ddlq_sql::split_statements(&script);
    let mut served = Vec::new();
    for sql in &queries {
        served.extend(server.rows(sql).await.into_iter().map(|row| (row, sql)));
    }
    let of_shell = rows(&["--snapshot", &snapshot, "-f"], &data("differential.sql"));
    for ((row, sql), expected) in served.iter().zip(&of_shell) {
        assert_eq!(row, expected, "{sql}");
    }
    assert_eq!(served.len(), of_shell.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_embedders_function_stays_even_under_a_name_that_a_server_takes() {
    let context = SessionContext::new();
    let first = Arc::new(|arguments: &[ColumnarValue]| Ok(arguments[0].clone()));
    for name in ["repeat", "revision"] {
        context.register_udf(create_udf(
            name,
            vec![DataType::Utf8],
            DataType::Utf8,
            Volatility::Immutable,
            first.clone(),
        ));
    }
    let service = QueryService::new(&context, &Options::default()).unwrap();
    let result = service.run("SELECT repeat('a'), revision('b')".into()).await.unwrap();
    assert_eq!(Scene::lines(&result.batches), ["a|b"]);
    assert!(service.run("SELECT lpad('a', 2000000000)".into()).await.is_err());
}

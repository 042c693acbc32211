//! The libraries as an embedder uses them.

use datafusion::prelude::SessionContext;
use ddlq_protocol::codes;
use ddlq_serve::{QueryError, QueryService};
use ddlq_sql::ClickHouseSql;
use ddlq_tests::{Running, Scene, ddlq_command, free_port};

#[tokio::test]
async fn two_queues_share_a_context_each_in_its_own_schema() {
    let context = SessionContext::new();
    for (schema, host) in [("eu", "a"), ("us", "b")] {
        let scene = Scene::in_memory().await;
        scene.submit("DROP TABLE t ON CLUSTER c", &[host]).await;
        ddlq_tables::register_as(&context, schema, scene.queue(), ddlq_tables::Options::default()).unwrap();
    }
    let union = "SELECT host FROM eu.distributed_ddl_queue WHERE status = 'inactive' \
                 UNION ALL SELECT host FROM us.ddl_hosts ORDER BY host";
    assert_eq!(Scene::rows(&context, union).await, ["a", "b"]);
    assert_eq!(context.state().analyzer().rules.iter().filter(|rule| rule.name().starts_with("ddlq")).count(), 1);

    // What ClickHouse's SQL knows of a table, it learns from the table, wherever that is.
    let sql = ClickHouseSql::new(&context, ddlq_sql::Options::default());
    let rows = async |query| Scene::lines(&sql.plan(query).await.unwrap().collect().await.unwrap());
    assert_eq!(rows("SELECT host_name FROM us.distributed_ddl_queue").await, ["b"]);
    assert_eq!(rows("SELECT name FROM eu.zookeeper WHERE path IN (SELECT '/clickhouse')").await, ["task_queue"]);
}

#[tokio::test]
async fn a_failed_query_has_clickhouses_code() {
    let sql = ClickHouseSql::new(&SessionContext::new(), ddlq_sql::Options::default());
    for (query, code) in [
        ("SELECT (", codes::SYNTAX_ERROR),
        ("SELECT x", codes::UNKNOWN_IDENTIFIER),
        ("SELECT 1 FROM t", codes::UNKNOWN_TABLE),
        ("SELECT f(1)", codes::UNKNOWN_FUNCTION),
        ("SELECT 1 WITH TOTALS", codes::NOT_IMPLEMENTED),
        ("SELECT length(1, 2)", codes::BAD_ARGUMENTS),
        (&"(".repeat(100), codes::LIMIT_EXCEEDED),
    ] {
        assert_eq!(sql.plan(query).await.unwrap_err().code(), code, "{query}");
    }
}

#[tokio::test]
async fn a_result_holds_its_memory_until_it_is_dropped() {
    let mut options = ddlq_serve::Options::default();
    options.limits.concurrent_queries = 1;
    options.limits.result_bytes = 150_000;
    let service = QueryService::new(&SessionContext::new(), &options).unwrap();
    let large = || service.run(format!("SELECT '{}' AS text", "x".repeat(100_000)));
    // There is room for twice the limit, and the first 16 KiB of each result are free.
    let unsent = [large().await.unwrap(), large().await.unwrap(), large().await.unwrap()];
    assert!(matches!(large().await, Err(QueryError::TooManyUnsent)));
    drop(unsent);
    assert_eq!(large().await.unwrap().batches[0].num_rows(), 1);
}

/// `cargo semver-checks` cannot follow a name into another crate, so this holds those that live there now.
#[test]
fn names_that_moved_to_another_crate_keep_their_released_paths_and_shapes() {
    use std::time::Duration;

    use datafusion::arrow::array::{Array, BooleanArray};
    use datafusion::arrow::datatypes::DataType;
    use ddlq_flight::{Limits, Options, ServeError};
    use ddlq_sql::Value;

    let limits = Limits {
        query_timeout: Duration::ZERO,
        memory_bytes: 0,
        result_rows: 0,
        result_bytes: 0,
        concurrent_queries: 0,
    };
    let Options { token: None::<String>, allow_unauthenticated: false, tls: None::<(String, String)>, sql, .. } =
        Options::default()
    else {
        panic!("the defaults have changed")
    };
    assert!(sql.now.is_none() && limits.result_rows < Options::default().limits.result_rows);
    let errors: [Box<dyn std::error::Error + Send + Sync>; 2] =
        [ServeError::Setup("x".into()).into(), ServeError::Unprotected("0.0.0.0:1".parse().unwrap()).into()];
    assert_eq!(errors[0].to_string(), "x");

    let array = BooleanArray::from(vec![true]);
    let value: Value<'static> = Value::of_array(&array as &dyn Array).unwrap().remove(0).into_owned();
    let mut json = String::new();
    Value::List(vec![value, Value::Null, Value::Int(1), Value::Float(0.5), Value::from("a")]).write_json(&mut json);
    assert!(json == r#"[true,null,1,0.5,"a"]"# && Value::Decimal("1".into()).is_number());
    assert_eq!(ddlq_sql::type_name(&DataType::Utf8), "String");
    assert!(ddlq_sql::ends_statement("a;") && ddlq_sql::split_statements("a; b") == ["a", "b"]);

    use ddlq_store::path::{is_within, join, normalize, split};
    assert!(is_within(&join(&normalize("a"), "b"), "/a") && split("/a/b") == Some(("/a", "b")));
    assert!(ddlq_store::snapshot::resolve_local_time(Default::default(), chrono_tz::Tz::UTC).is_some());
}

#[tokio::test]
async fn only_the_binary_names_flags() {
    let scene = Scene::in_memory().await;
    let queue = scene.queue().with_paths(ddlq_protocol::QueuePaths::new("/typo", "/r"));
    let mut options = ddlq_serve::Options::default();
    options.reword_error = Some(|message| message.replace(ddlq_queue::option_names::QUEUE_PATH, "PATH="));
    let service = QueryService::new(&Scene::context(queue), &options).unwrap();
    let error = service.run("SELECT * FROM system.ddl_hosts".into()).await.unwrap_err();
    assert!(error.to_string().ends_with("try option `queue_path` /clickhouse/task_queue/ddl"), "{error}");
    assert!(service.message(&error).ends_with("try PATH= /clickhouse/task_queue/ddl"));

    let metrics = format!("127.0.0.1:{}", free_port());
    let serve = ["serve", "--demo", "--queue-path", "/typo", "--listen", "127.0.0.1:0", "--metrics-listen", &metrics];
    let mut server = Running::start(&mut ddlq_command(&serve));
    server.logged("metrics on").await;
    ddlq_store::install_tls_provider();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.get(format!("http://{metrics}/metrics")).send().await.unwrap();
    server.logged("try --queue-path /clickhouse/task_queue/ddl").await;
}

//! Pushdown and the cache cut what is read, and never change a result.

use std::sync::Arc;
use std::time::Duration;

use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use ddlq_queue::CacheOptions;
use ddlq_store::{Meter, ZooKeeperConfig, ZooKeeperStore};
use ddlq_tests::{Scene, ZooKeeper};
use fastrand::Rng;
use futures::StreamExt;
use futures::future::join_all;

const HOSTS: [&str; 3] = ["a", "b", "c"];

/// One step of the protocol, a cleaner's and a reset included.
async fn random_change(scene: &Scene, random: &mut Rng) {
    scene.at(random.i64(0..1000));
    let names = scene.queue().entry_names().await.unwrap();
    let (name, host) = (random.choice(names), random.choice(HOSTS).unwrap());
    let state = scene.queue().entries(name.into_iter().collect()).await.unwrap().pop();
    let is_due = |state: &ddlq_queue::EntryState, status| {
        state.has_active
            && state.host(&Scene::id(host)).map_or(ddlq_queue::Status::Inactive, |host| host.status()) <= status
    };
    match (random.u8(0..100), state) {
        (0..2, _) => {
            scene.session.delete_children("/clickhouse").await.unwrap();
            scene.session.create_path(scene.paths.queue()).await.unwrap();
        }
        (2..5, Some(state)) => scene.remove(state.name(), &[]).await,
        (5..8, Some(state)) => scene.remove(state.name(), &["active"]).await,
        (8..12, Some(state)) => scene.remove(state.name(), &["active", &Scene::id(host)]).await,
        (12..16, Some(state)) => scene.remove(state.name(), &["finished", &Scene::id(host)]).await,
        (16..30, Some(state)) if is_due(&state, ddlq_queue::Status::Inactive) => scene.start(state.name(), host).await,
        (30..75, Some(state)) if is_due(&state, ddlq_queue::Status::Active) => {
            scene.finish(state.name(), host, random.choice([0, 0, 57, 60]).unwrap()).await
        }
        (75..78, _) => drop(scene.submit_bytes(b"rubbish").await),
        _ => drop(
            scene
                .submit(
                    &format!("DROP TABLE t{} ON CLUSTER c{}", random.u8(..), random.u8(0..2)),
                    &HOSTS[..random.usize(1..4)],
                )
                .await,
        ),
    }
}

fn random_condition(random: &mut Rng, atoms: &[&str], depth: u8) -> String {
    let mut part = || random_condition(&mut random.fork(), atoms, depth.saturating_sub(1));
    let (left, right) = if depth == 0 { Default::default() } else { (part(), part()) };
    match if depth == 0 { 9 } else { random.u8(0..8) } {
        0..3 => format!("{left} AND {right}"),
        3..5 => format!("({left} OR {right})"),
        5 => format!("NOT ({left})"),
        _ => random.choice(atoms).unwrap().to_string(),
    }
}

/// Compares random queries on a table with the same queries on a full copy of it.
async fn same_as_a_full_copy(table: &str, columns: &[&str], required: &[&str], atoms: &[&str]) {
    let (scene, mut random) = (Scene::in_memory().await, Rng::with_seed(7));
    while scene.queue().entry_names().await.unwrap().len() < 40 {
        random_change(&scene, &mut random).await;
    }
    let context = Scene::context(scene.queue());
    // With the marks in its cache, a table drops rows before it makes them.
    let cached = Scene::context(scene.queue().with_cache(CacheOptions::default()));
    let everything = if table == "zookeeper" { "WHERE path LIKE '/%'" } else { "" };
    let batches =
        context.sql(&format!("SELECT * FROM system.{table} {everything}")).await.unwrap().collect().await.unwrap();
    context.register_table("copy", Arc::new(MemTable::try_new(batches[0].schema(), vec![batches]).unwrap())).unwrap();
    for _ in 0..60 {
        let projection = random.choose_multiple(columns.iter().copied(), 2).join(", ");
        let condition = format!("{} AND {}", random.choice(required).unwrap(), random_condition(&mut random, atoms, 2));
        let run = async |from: &str, limit: &str| {
            Scene::rows(&context, &format!("SELECT {projection} FROM {from} WHERE {condition} {limit}")).await
        };
        let (mut pushed, mut copied) = (run(&format!("system.{table}"), "").await, run("copy", "").await);
        pushed.sort();
        copied.sort();
        assert_eq!(pushed, copied, "{projection} WHERE {condition}");
        let sql = format!("SELECT {projection} FROM system.{table} WHERE {condition}");
        let mut from_cache = Scene::rows(&cached, &sql).await;
        from_cache.sort();
        assert_eq!(from_cache, copied, "{sql}");
        let few = run(&format!("system.{table}"), "LIMIT 3").await;
        assert!(few.len() == copied.len().min(3) && few.iter().all(|row| copied.contains(row)), "{condition}");
    }
}

#[tokio::test]
async fn pushdown_never_changes_a_result() {
    let atoms = [
        "status != 'Finished'",
        "status IN ('Active', 'Unknown')",
        "entry > 'query-0000000020'",
        "entry LIKE '%3'",
        "cluster = 'c1'",
        "host = 'b'",
        "host IS NULL",
        "exception_code != 0",
        "exception_text IS NULL",
        "entry_version = 5",
        "query_duration_ms > 100000",
        "query_create_time < '2026-01-01 00:08:00'",
        "host < cluster",
    ];
    same_as_a_full_copy(
        "distributed_ddl_queue",
        &["entry", "host", "status", "exception_code", "query"],
        &[
            "true",
            "true",
            "status != 'Finished'",
            "exception_code != 0",
            "exception_code IS NULL",
            "exception_code = 0",
        ],
        &atoms,
    )
    .await;
    let atoms =
        ["type = 'QueryFinish'", "query LIKE '%c1'", "exception_code = 159", "hostname = 'a'", "query_kind = 'Drop'"];
    same_as_a_full_copy("query_log", &["hostname", "event_time", "query"], &["true", "exception_code != 0"], &atoms)
        .await;
    let paths = [
        "path = '/clickhouse/task_queue/ddl'",
        "path IN ('/', '/none', '/clickhouse')",
        "path LIKE '/clickhouse/task_queue/ddl/query-000000001%'",
        "path LIKE '/clickhouse_task%/finished'",
        "(path = '/clickhouse/task_queue' OR path LIKE '/clickhouse/task%')",
    ];
    let atoms =
        ["name LIKE '%2'", "name = 'active'", "\"numChildren\" > 1", "value != ''", "path LIKE '%d'", "path > name"];
    same_as_a_full_copy("zookeeper", &["name", "path", "value", "czxid"], &paths, &atoms).await;
}

#[tokio::test]
async fn the_cache_never_changes_a_result() {
    for seed in 0..4 {
        let (scene, mut random) = (Scene::in_memory().await, Rng::with_seed(seed));
        let contexts = [scene.queue(), scene.queue().with_cache(CacheOptions::default())].map(Scene::context);
        for _ in 0..80 {
            for _ in 0..random.u8(1..8) {
                random_change(&scene, &mut random).await;
            }
            let sql = format!(
                "SELECT {} FROM system.distributed_ddl_queue",
                random.choice(["*", "entry, host, status"]).unwrap()
            );
            assert_eq!(Scene::rows(&contexts[1], &sql).await, Scene::rows(&contexts[0], &sql).await, "seed {seed}");
        }
    }
}

#[tokio::test]
async fn an_edit_by_hand_shows_once_the_cache_has_aged() {
    for (max_age, seen) in [(Duration::from_secs(3600), "0"), (Duration::ZERO, "60")] {
        let scene = Scene::in_memory().await;
        let name = scene.done_by("DROP TABLE t ON CLUSTER c", &["a"], &["a"]).await;
        let context = Scene::context(scene.queue().with_cache(CacheOptions { max_age, ..CacheOptions::default() }));
        let code = async || Scene::rows(&context, "SELECT exception_code FROM system.distributed_ddl_queue").await;
        assert_eq!(code().await, ["0"]);
        scene.session.set(&scene.paths.under(&name, &["finished", "a:9000"]), b"60\n", None).await.unwrap();
        assert_eq!(code().await, [seen]);
    }
}

async fn on_zookeeper(entries: usize) -> String {
    let address = ZooKeeper::shared().new_address().await;
    let scene = Scene::on_zookeeper(&address).await;
    join_all((0..entries).map(|_| scene.done_by("DROP TABLE t ON CLUSTER c", &HOSTS, &HOSTS))).await;
    address
}

#[tokio::test]
async fn queries_that_miss_the_cache_together_read_listings_and_marks_once() {
    let queue = Scene::on_zookeeper(&on_zookeeper(20).await).await.queue().with_cache(CacheOptions::default());
    let (names, meter) = (queue.entry_names().await.unwrap(), Arc::new(Meter::default()));
    let queue = queue.metered(Arc::clone(&meter));
    for entries in join_all((0..8).map(|_| queue.entries(names.clone()))).await {
        assert_eq!(entries.unwrap().iter().flat_map(|entry| &entry.hosts).filter_map(|host| host.mark()).count(), 60);
    }
    // Each checks two directories, and may read the entry itself.
    assert!(meter.znodes() <= 20 * (8 * 3 + 2 + 3), "{}", meter.znodes());
}

#[tokio::test]
async fn queries_that_check_the_cache_together_share_a_check_unless_their_clients_differ() {
    let address = on_zookeeper(20).await;
    let queue = Scene::on_zookeeper(&address).await.queue().with_cache(CacheOptions::default());
    let names = queue.entry_names().await.unwrap();
    queue.entries(names.clone()).await.unwrap();
    let checks_by = async |queues: &[ddlq_queue::Queue]| {
        let meter = Arc::new(Meter::default());
        let read = async |queue: &ddlq_queue::Queue| queue.metered(Arc::clone(&meter)).entries(names.clone()).await;
        assert!(join_all(queues.iter().map(read)).await.iter().all(Result::is_ok));
        meter.znodes() / (20 * 2)
    };
    let own_client = |_| queue.clone().with_store(Arc::new(ZooKeeperStore::at(&address).unwrap()));
    assert_eq!(checks_by(&[(); 4].map(own_client)).await, 4);
    // On a busy machine a check may be too slow to wait for.
    let eight = vec![queue.clone(); 8];
    ddlq_tests::eventually("the first checks alone, and the rest together", async || {
        (checks_by(&eight).await == 2).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_filter_fails_only_on_a_row_that_the_others_keep() {
    let scene = Scene::in_memory().await;
    let name = scene.done_by("DROP TABLE t ON CLUSTER c", &["a", "b"], &["b"]).await;
    scene.finish(&name, "a", 60).await;
    let context = Scene::context(scene.queue().with_cache(CacheOptions::default()));
    let on = |host| {
        format!("SELECT host FROM system.distributed_ddl_queue WHERE 60 / exception_code = 1 AND host = '{host}'")
    };
    assert!(context.sql(&on("b")).await.unwrap().collect().await.is_err());
    for _cold_then_cached in 0..2 {
        assert_eq!(Scene::rows(&context, &on("a")).await, ["a"]);
    }
}

#[tokio::test]
async fn a_paused_query_holds_up_no_other() {
    let mut config = ZooKeeperConfig::parse(&on_zookeeper(200).await).unwrap();
    config.max_in_flight = 1;
    let queue = ddlq_queue::Queue::new(Arc::new(ZooKeeperStore::new(config)));
    for table in ["distributed_ddl_queue", "ddl_entries", "query_log"] {
        for context in [queue.clone(), queue.clone().with_cache(CacheOptions::default())].map(Scene::context) {
            let sql = format!("SELECT * FROM system.{table}");
            let mut paused = context.sql(&sql).await.unwrap().execute_stream().await.unwrap();
            paused.next().await.unwrap().unwrap();
            // The limit only keeps a failure from hanging.
            let rows = tokio::time::timeout(Duration::from_secs(120), Scene::rows(&context, &sql)).await.unwrap();
            assert_eq!(rows.len(), if table == "ddl_entries" { 200 } else { 600 });
        }
    }
}

async fn znodes_read(context: &SessionContext, query: &str) -> usize {
    let plan =
        Scene::rows(context, &format!("EXPLAIN ANALYZE {}", query.replace(" Q", " system.distributed_ddl_queue")))
            .await
            .join("\n");
    let (_, rest) = plan.split_once("znodes_read=").unwrap_or_else(|| panic!("{plan}"));
    assert!(plan.contains("requests="));
    let count = rest.split([',', ']']).next().unwrap();
    // From a thousand on it is rounded to tens.
    count
        .strip_suffix(" K")
        .map_or_else(|| count.parse().unwrap(), |k| (k.parse::<f64>().unwrap() * 1e3).round() as usize)
}

#[tokio::test]
async fn projections_filters_and_limits_cut_the_reads() {
    let scene = Scene::in_memory().await;
    for number in 0..100 {
        scene.done_by(&format!("DROP TABLE t ON CLUSTER c{}", number % 10), &HOSTS, &HOSTS).await;
    }
    let context = Scene::context(scene.queue());
    // The queue's stat and listing, then for an entry its data, two listings and three marks.
    for (query, reads) in [
        ("SELECT * FROM Q", 2 + 100 * 6),
        ("SELECT entry, host, status FROM Q", 2 + 100 * 3),
        ("SELECT * FROM Q WHERE status != 'Finished'", 2 + 100 * 3),
        ("SELECT * FROM Q WHERE host = 'a'", 2 + 100 * 4),
        ("SELECT * FROM Q WHERE cluster = 'c1'", 2 + 100 + 10 * 5),
        ("SELECT * FROM Q WHERE entry = 'query-0000000042'", 2 + 6),
        ("SELECT * FROM Q LIMIT 1", 2 + 32 * 6),
        ("SELECT * FROM Q ORDER BY entry DESC LIMIT 10", 2 + 32 * 6),
        ("SELECT name FROM system.zookeeper WHERE path = '/clickhouse/task_queue/ddl'", 2),
    ] {
        assert_eq!(znodes_read(&context, query).await, reads, "{query}");
    }
    let newest =
        "SELECT entry FROM system.distributed_ddl_queue WHERE status = 'finished' ORDER BY entry DESC LIMIT 2 OFFSET 2";
    assert_eq!(Scene::rows(&context, newest).await, ["query-0000000099", "query-0000000098"]);
    let plan = Scene::rows(&context, &format!("EXPLAIN {newest}")).await.join("\n");
    assert!(plan.contains("reads=[entries, listings], filters=[status = Finished], order=newest first"), "{plan}");
    let cached = Scene::context(scene.queue().with_cache(CacheOptions::default()));
    znodes_read(&cached, "SELECT * FROM Q").await;
    assert_eq!(znodes_read(&cached, "SELECT * FROM Q").await, 2 + 100 * 2);
}

#[tokio::test]
async fn marks_read_in_the_background_reach_their_own_rows_in_order() {
    let (scene, hosts) = (Scene::in_memory().await, (0..150).map(|number| format!("h{number}")).collect::<Vec<_>>());
    let (hosts, mut expected) = (hosts.iter().map(String::as_str).collect::<Vec<_>>(), Vec::new());
    for _ in 0..40 {
        let entry = scene.submit("DROP TABLE t ON CLUSTER c", &hosts).await;
        for host in &hosts {
            scene.finish(&entry, host, expected.len() as i32).await;
            expected.push(format!("{entry}|{host}|{}", expected.len()));
        }
    }
    let (context, sql) =
        (Scene::context(scene.queue()), "SELECT entry, host, exception_code FROM system.distributed_ddl_queue");
    assert_eq!(Scene::rows(&context, sql).await, expected);
    assert_eq!(
        znodes_read(&context, "SELECT * FROM Q LIMIT 1").await,
        2100,
        "of 32 entries, and only 2,000 of their marks"
    );
}

#[tokio::test]
async fn status_literals_are_checked_on_a_plain_context() {
    let scene = Scene::in_memory().await;
    scene.start(&scene.submit("DROP TABLE t ON CLUSTER c", &["a", "b"]).await, "a").await;
    let context = Scene::context(scene.queue());
    for condition in ["s = 'active'", "'ACTIVE' = s", "s IN ('active', 'unknown')", "s > 'inactive'", "s = 1"] {
        let sql =
            format!("SELECT host FROM (SELECT host, status AS s FROM system.distributed_ddl_queue) WHERE {condition}");
        assert_eq!(Scene::rows(&context, &sql).await, ["a"], "{condition}");
    }
    let error = Scene::try_rows(&context, "SELECT 1 FROM system.distributed_ddl_queue WHERE status = 'Runing'")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("'Runing' is not a status; use one of Inactive, Active"));
    assert_eq!(Scene::rows(&context, "SELECT status = 'x' FROM (SELECT 'x' AS status)").await, ["true"]);
}

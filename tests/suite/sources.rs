//! Reaching an ensemble, and the messages when that fails.

use std::process::Command;
use std::sync::Arc;

use ddlq_store::{CreateMode, Store, ZooKeeperConfig, ZooKeeperStore};
use ddlq_tests::{
    Certificates, Flavour, Output, Proxy, Scene, ZooKeeper, binary, data, ddlq, ddlq_command, free_port, rows,
};

const COUNT: &str = "SELECT count() FROM system.distributed_ddl_queue";

#[test]
fn an_unreachable_ensemble_names_each_cause() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!("127.0.0.1:{},{}", free_port(), silent.local_addr().unwrap());
    let output = ddlq(&["query", "--zookeeper", &hosts, "--zookeeper-timeout", "1", COUNT]);
    assert_eq!(output.fails_with(&["refused", "no answer within 1s", "check the address"]).stdout, "");
    let output = ddlq(&["dump", "--zookeeper", "zk://me:hunter2@host"]).fails_with(&["HOST:PORT"]);
    assert!(!output.stderr.contains("hunter2"));
}

#[test]
fn the_local_zone_may_be_a_path_and_an_unknown_one_is_pointed_out() {
    let zone = |name| Output::of(ddlq_command(&["query", "--demo", "SELECT timezone()"]).env("TZ", name));
    assert_eq!(zone(":/usr/share/zoneinfo/Asia/Tokyo").success(), "Asia/Tokyo\n");
    assert!(zone("MSK-3").stderr.contains("give --timezone"));
}

#[test]
fn exactly_one_source_is_needed_and_a_typed_one_wins() {
    ddlq(&["query", COUNT]).fails_with(&["--zookeeper", "--demo"]);
    ddlq(&["query", "--demo", "--snapshot", "x", COUNT]).fails_with(&["only one"]);
    let from_variable = |arguments: &[&str]| {
        Output::of(ddlq_command(arguments).env("DDLQ_SNAPSHOT", data("stuck-populate.jsonl"))).success()
    };
    assert_eq!(
        (from_variable(&["query", COUNT]), from_variable(&["--demo", "query", COUNT])),
        ("28\n".into(), "32\n".into())
    );
}

#[test]
fn a_drill_goes_on_where_it_stopped_and_never_reaches_an_ensemble() {
    let folder = tempfile::TempDir::new().unwrap();
    let drill = ["--drill", folder.path().to_str().unwrap()];
    let run = |arguments: &[&str]| {
        let mut command = ddlq_command(&[arguments, &drill].concat());
        Output::of(command.env("DDLQ_ZOOKEEPER", format!("127.0.0.1:{}", free_port())).current_dir(&folder))
    };
    run(&["remove", "--entry", "1", "--yes"]).success();
    run(&["submit", "--timeout", "0", "CREATE DATABASE later ON CLUSTER main"]).success();
    assert_eq!(
        rows(&drill, "SELECT entry, waiting FROM ddl_entries"),
        ["query-0000000000|0", "query-0000000002|1", "query-0000000003|1"]
    );
    run(&["doctor", "--zookeeper", "127.0.0.1:1"]).fails_with(&["only one"]);
    run(&["doctor", "--host-url", "http://127.0.0.1:1"]).fails_with(&["no servers"]);
    let config = folder.path().join("config.xml");
    std::fs::write(&config, "<clickhouse/>").unwrap();
    Output::of(ddlq_command(&["doctor"]).env("DDLQ_DRILL", folder.path()).env("DDLQ_CONFIG", config))
        .fails_with(&["more than one source"]);

    std::fs::write(folder.path().join("ddlq-drill.jsonl"), "nonsense").unwrap();
    run(&["doctor"]).fails_with(&["to start the drill anew"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_queue_path_suggests_the_right_one() {
    let address = ZooKeeper::shared().new_address().await;
    let store = ZooKeeperStore::at(&address).unwrap();
    ddlq(&["query", "--zookeeper", &address, COUNT]).fails_with(&["no DDL queue", "chroot"]);
    store.session().await.unwrap().create_path("/clickhouse/prod/task_queue/ddl").await.unwrap();
    for path in ["/clickhouse/task_queue/ddl", "/clickhouse/prod"] {
        ddlq(&["query", "--zookeeper", &address, "--queue-path", path, COUNT])
            .fails_with(&["--queue-path /clickhouse/prod/task_queue/ddl"]);
    }
    assert_eq!(rows(&["--zookeeper", &address, "--queue-path", "clickhouse/prod/task_queue/ddl/"], COUNT), ["0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn digest_authentication_and_unreadable_nodes() {
    let address = ZooKeeper::shared().new_address().await;
    let scene = Scene::on_zookeeper(&address).await;
    scene.done_by("DROP TABLE a ON CLUSTER c", &["a"], &["a"]).await;
    let mut config = ZooKeeperConfig::parse(&address).unwrap();
    config.identity = Some("ch:hunter2".into());
    assert!(!format!("{config:?}").contains("hunter2"));
    let owner = Arc::new(ZooKeeperStore::new(config)).session().await.unwrap();
    owner
        .create(&scene.paths.entry("query-"), &Scene::entry("DROP TABLE b", &["a"]).to_bytes(), CreateMode::Sequential)
        .await
        .unwrap();
    owner.create_path("/private").await.unwrap();
    let run = |password, path| {
        let sql = "SELECT status, exception_text LIKE '%refused%' FROM distributed_ddl_queue";
        let mut command =
            ddlq_command(&["query", "--zookeeper", &address, "--zookeeper-user", "ch", "--queue-path", path, sql]);
        Output::of(command.env("DDLQ_ZOOKEEPER_PASSWORD", password))
    };
    assert_eq!(run("hunter2", scene.paths.queue()).success(), "Finished\t0\nInactive\t\\N\n");
    assert_eq!(run("wrong", scene.paths.queue()).success(), "Finished\t0\nUnknown\t1\n");
    run("wrong", "/private").fails_with(&["refused", "user and password"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_with_a_client_certificate() {
    let (certificates, strangers, port) = (Certificates::generate(), Certificates::generate(), free_port());
    let zookeeper = ZooKeeper::with_tls(port, &certificates);
    Scene::on_zookeeper(&zookeeper.address()).await.submit("DROP TABLE t ON CLUSTER c", &["a"]).await;
    let (address, [certificate, key]) =
        (format!("127.0.0.1:{port}"), ["cert.pem", "key.pem"].map(|name| certificates.path(name)));
    let trusting = |ca: &str| {
        ddlq(&[
            "query",
            "--zookeeper",
            &address,
            // The first handshake of a new JVM is slow.
            "--zookeeper-timeout=60",
            "--zookeeper-ca",
            ca,
            "--zookeeper-cert",
            &certificate,
            "--zookeeper-key",
            &key,
            COUNT,
        ])
    };
    assert_eq!(trusting(&certificates.path("ca.pem")).success(), "1\n");
    trusting(&strangers.path("ca.pem")).fails_with(&["not trusted"]);
    ddlq(&["query", "--zookeeper", &address, COUNT]).fails_with(&["TLS"]);

    let config = tempfile::NamedTempFile::new().unwrap();
    let with_client_section = |setting: &str, options: &[&str]| {
        let text = format!(
            "zookeeper: {{node: {{host: 127.0.0.1, port: {port}, secure: 1}}}}\n\
             openSSL: {{client: {{certificateFile: {certificate}, privateKeyFile: {key}, {setting}}}}}"
        );
        std::fs::write(&config, text).unwrap();
        ddlq(&[&["query", "--config", config.path().to_str().unwrap(), COUNT], options].concat())
    };
    for (setting, options) in [
        ("verificationMode: none", &[][..]),
        ("invalidCertificateHandler: {name: AcceptCertificateHandler}", &[]),
        ("verificationMode: strict", &["--zookeeper-tls-no-verify"]),
    ] {
        let output = with_client_section(setting, options);
        assert!(output.stderr.contains("certificate is not checked"), "{}", output.stderr);
        assert_eq!(output.success(), "1\n");
    }
    with_client_section("verificationMode: strict", &[]).fails_with(&["not trusted"]);
    with_client_section("verificationMode: none", &["--zookeeper-ca", &strangers.path("ca.pem")])
        .fails_with(&["not trusted"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn reading_never_writes_and_outlives_a_dead_host_and_a_cut_link() {
    let zookeeper = ZooKeeper::shared();
    let root = zookeeper.new_root().await;
    Scene::on_zookeeper(&(zookeeper.address() + &root))
        .await
        .done_by("DROP TABLE t ON CLUSTER c", &["a", "b"], &["a"])
        .await;
    for flavour in Flavour::ALL {
        let proxy = Proxy::start(zookeeper, flavour).await;
        let address = format!("127.0.0.1:{},{}", free_port(), proxy.address(&root));
        let context = Scene::context(ddlq_queue::Queue::new(Arc::new(ZooKeeperStore::at(&address).unwrap())));
        for _ in 0..2 {
            assert_eq!(
                Scene::rows(&context, "SELECT host, status FROM system.distributed_ddl_queue").await,
                ["a|Finished", "b|Inactive"]
            );
            proxy.cut();
        }
        ddlq(&["dump", "--zookeeper", &address]).success();
        let embedded = Output::of(Command::new(binary("examples/embed")).arg(&address)).success();
        assert!(embedded.contains("| query-0000000000 | b    | Inactive |"), "{embedded}");
        assert_eq!((proxy.writes(), proxy.refused()), (0, 0));
    }
}

#[test]
fn a_statement_may_begin_with_a_comment() {
    assert_eq!(ddlq(&["query", "--demo", "-- step 7\nSELECT 7"]).success(), "7\n");
}

//! ClickHouse's config files.

use ddlq_tests::{Output, Scene, ZooKeeper, data, ddlq_command};

const CLUSTERS: &str =
    "SELECT cluster, shard_num, replica_num, host_name, port, default_database FROM clusters; SELECT * FROM macros";

/// The first file is the main config. Without `live`, a snapshot stands in for the ensemble.
fn run(files: &[(&str, impl AsRef<[u8]>)], live: bool, sql: &str) -> Output {
    let directory = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let mut command = ddlq_command(&["query", "--config", directory.path().join(files[0].0).to_str().unwrap(), sql]);
    command.env("REPLICA", "r7").envs((!live).then(|| ("DDLQ_SNAPSHOT", data("stuck-populate.jsonl"))));
    Output::of(&mut command)
}

#[test]
fn overrides_includes_and_variables_are_applied() {
    let main = "\u{FEFF}\r\n<?xml version=\"1.0\"?>\r\n<yandex><include_from>metrika.xml</include_from><tcp_port>9100</tcp_port>
        <remote_servers incl=\"clusters\"><old><node><host>x</host></node></old><swap><node><host>x</host></node></swap></remote_servers>
        <macros><shard>1</shard><replica>unset</replica></macros><compression incl=\"absent\"/><other from_zk=\"/x\"/></yandex>";
    let files = [
        ("config.xml", main),
        (
            "metrika.xml",
            "<yandex><clusters><main><shard><replica><host>a</host><port> 9000 </port><password from_env=\"NONE\"/></replica><replica incl=\"b\"/></shard></main></clusters><b><host>b</host><default_database>d</default_database></b></yandex>",
        ),
        ("conf.d/z.xml", "<clickhouse><macros><shard>2</shard></macros></clickhouse>"),
        (
            "config.d/1.xml",
            "<clickhouse><remote_servers><old remove=\"1\"/><swap replace=\"1\"><shard><replica><host>y</host></replica></shard></swap></remote_servers></clickhouse>",
        ),
        ("config.d/2.yaml", "macros:\n  shard: 3\n  replica:\n    '@from_env': REPLICA\ntimezone: Asia/Tokyo\n"),
        ("config.d/3.xml.bak", "not read"),
    ];
    let output = run(&files, false, &format!("{CLUSTERS}; SELECT timezone()"));
    assert_eq!(output.stderr, "note: the source is DDLQ_SNAPSHOT, not the ensemble in --config\n");
    assert_eq!(
        output.success(),
        "main\t1\t1\ta\t9000\t\nmain\t1\t2\tb\t9100\td\nswap\t1\t1\ty\t9100\t\nreplica\tr7\nshard\t3\nAsia/Tokyo\n"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn yaml_names_the_ensemble_and_the_queue() {
    let zookeeper = ZooKeeper::shared();
    let root = zookeeper.new_root().await;
    Scene::on_zookeeper(&format!("{}{root}", zookeeper.address()))
        .await
        .submit("DROP TABLE t ON CLUSTER c", &["a"])
        .await;
    let config = format!(
        "clickhouse:\n  zookeeper:\n    node:\n      - host: 127.0.0.1\n        port: {}\n    root: {root}/clickhouse\n  distributed_ddl:\n    path: /task_queue/ddl/\n  \
         remote_servers:\n    c:\n      shard:\n        replica: &first\n          host: a\n      shard:\n        replica: [*first, {{host: b}}]\n",
        zookeeper.port
    );
    let output =
        run(&[("config.yaml", &config)], true, &format!("SELECT count() FROM distributed_ddl_queue; {CLUSTERS}"));
    assert_eq!(output.success(), "1\nc\t1\t1\ta\t9000\t\nc\t2\t1\ta\t9000\t\nc\t2\t2\tb\t9000\t\n");
}

#[test]
fn errors_name_the_file_and_the_element() {
    let node = |inside: &str| format!("<clickhouse>\n<zookeeper><node>{inside}</node></zookeeper></clickhouse>");
    for (extra, parts) in [
        (node("<host>127.0.0.1</host><port>x</port>"), ["extra.xml, line 2", "<port>"]),
        (node("<host from_env=\"NONE\"/>"), ["<host>", "NONE is not set"]),
        (node("<host from_zk=\"/h\"/>"), ["<host>", "from_zk"]),
        (node(""), ["<node>", "no <host>"]),
        ("<clickhouse><zookeeper>".into(), ["extra.xml", "not valid XML"]),
        ("<users/>".into(), ["extra.xml", "<clickhouse> or <yandex>"]),
        ("<clickhouse/>".into(), ["config.xml", "no <zookeeper>"]),
    ] {
        run(&[("config.xml", "<clickhouse/>"), ("config.d/extra.xml", &extra)], true, "SELECT 1").fails_with(&parts);
    }
}

#[test]
fn configs_read_as_clickhouse_reads_them() {
    let main = b"<?xml version='1.0' encoding='ISO-8859-1'?><!DOCTYPE clickhouse><clickhouse><include_from/>
        <tcp_port_secure>9441</tcp_port_secure><macros incl='absent'><city>K\xF6ln</city><gone>x</gone></macros>
        <remote_servers><c><node><host>a</host><secure>1</secure></node></c></remote_servers></clickhouse>";
    let files = [
        ("config.xml", &main[..]),
        ("config.d/1.xml", b"<clickhouse><macros><gone/></macros></clickhouse>"),
        ("config.d/2.yml", b"- macros: {listed: 1}\n- timezone: asia/tokyo\n"),
    ];
    assert_eq!(
        run(&files, false, &format!("{CLUSTERS}; SELECT timezone()")).success(),
        "c\t1\t1\ta\t9441\t\ncity\tKöln\ngone\t\nlisted\t1\nAsia/Tokyo\n"
    );
}

#[test]
fn a_slip_never_leaves_a_host_out_in_silence() {
    let with = |more: &str| {
        let config = format!("remote_servers:\n  c:\n    shard:\n      replica: {{host: a}}\n{more}");
        run(&[("config.yaml", config)], false, "SELECT 1")
    };
    with("      Replica: {host: b}").fails_with(&["line 5", "write <replica>"]);
    with("    Shard: {replica: {host: b}}").fails_with(&["write <shard>"]);
    with("      replica: {host: b, Port: 1}").fails_with(&["write <port>"]);
    with("\u{A0}\u{A0}d: {node: {host: b}}").fails_with(&["line 5", "non-breaking"]);
    assert!(with("      replca: {host: b}").stderr.contains("<replca>: is unknown here"));
}

#[test]
fn includes_and_aliases_cannot_loop_or_explode() {
    let main = "<clickhouse><include_from>i.xml</include_from><macros incl=\"l0\"/></clickhouse>";
    let levels: String = (0..25).map(|n| format!("<l{n}><a incl=\"l{0}\"/><b incl=\"l{0}\"/></l{n}>", n + 1)).collect();
    for includes in ["<l0><a incl=\"l0\"/></l0>".to_owned(), levels + "<l25/>"] {
        run(&[("config.xml", main), ("i.xml", &format!("<clickhouse>{includes}</clickhouse>"))], false, "SELECT 1")
            .fails_with(&["limit"]);
    }
    let aliases: String = (1..40).map(|n| format!("a{n}: &a{n} {{x: *a{0}, y: *a{0}}}\n", n - 1)).collect();
    run(&[("config.yaml", &format!("a0: &a0 x\n{aliases}"))], false, "SELECT 1").fails_with(&["limit"]);
    run(&[("config.xml", &"<a>".repeat(500_000))], false, "SELECT 1").fails_with(&["limit"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn any_root_an_embedded_keeper_and_an_unset_macro_are_taken() {
    let zookeeper = ZooKeeper::start();
    Scene::on_zookeeper(&zookeeper.address()).await.submit("DROP TABLE t ON CLUSTER c", &["a"]).await;
    let main = format!(
        "<acme><keeper_server><tcp_port>{}</tcp_port><raft_configuration><server><hostname>127.0.0.1</hostname>\
         <port>1</port></server></raft_configuration></keeper_server><macros><shard from_env='NONE'/></macros></acme>",
        zookeeper.port
    );
    let files = [
        ("config.xml", &*main),
        ("config.d/1.xml", "<acme><macros><replica from_env='REPLICA'/></macros></acme>"),
        ("config.d/2.xml", "<other><macros><replica>passed over</replica></macros></other>"),
    ];
    let output = run(&files, true, "SELECT host, getMacro('replica') FROM distributed_ddl_queue");
    assert!(output.stderr.contains("NONE is not set") && output.stderr.contains("2.xml"), "{}", output.stderr);
    assert_eq!(output.success(), "a\tr7\n");
    run(&files, true, "SELECT getMacro('shard')").fails_with(&["NONE is not set", "no macro shard"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_address_stands_in_for_faulty_nodes_and_not_for_the_root() {
    let (zookeeper, file) = (ZooKeeper::shared(), tempfile::NamedTempFile::new().unwrap());
    let root = zookeeper.new_root().await;
    Scene::on_zookeeper(&(zookeeper.address() + &root)).await.submit("DROP TABLE t ON CLUSTER c", &["a"]).await;
    let run = |section: &str| {
        std::fs::write(&file, format!("<clickhouse>{section}</clickhouse>")).unwrap();
        let source = ["--config", file.path().to_str().unwrap(), "--zookeeper", &zookeeper.address()];
        ddlq_tests::ddlq(&[&["query", "SELECT host FROM distributed_ddl_queue"], &source[..]].concat())
    };
    let output = run(&format!(
        "<zookeeper><node><host from_env='NONE'/></node><root>{root}</root><password>hunter2</password></zookeeper>"
    ));
    assert!(output.stderr.contains("handshake password") && !output.stderr.contains("hunter2"), "{}", output.stderr);
    assert_eq!(output.success(), "a\n");
    run("<zookeeper><root from_env='NONE'/></zookeeper>").fails_with(&["<root>", "HOST:PORT/root"]);
    run("<zookeeper from_env='NONE'/>").fails_with(&["If it has a <root>"]);
}

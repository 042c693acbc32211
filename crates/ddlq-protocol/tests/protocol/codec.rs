use ddlq_protocol::{
    Cluster, Entry, EntryError, HostId, HostsLine, Outcome, Statement, Topology, Tracing, lexer, mask, settings,
};
use proptest::prelude::*;

const UNTRACED: &str = "tracing: 00000000-0000-0000-0000-000000000000\n0\n\n0\n";

fn text_of(version: u64) -> String {
    let lines = [
        (1, "query: ALTER TABLE a.b ON CLUSTER c (MODIFY COMMENT \\'x\\\\ny\\')\n"),
        (1, "hosts: ['db%2D1:9000','fe80%3A%3A1:9440']\ninitiator: db%2D1%2Elan:9000\n"),
        (2, "settings: max_threads = 2, log_comment = 'don\\'t, a = b'\n"),
        (4, UNTRACED),
        (5, "initial_query_id: deploy\\t7\n"),
        (6, "is_backup_restore: 1\n"),
        (7, "parent: -\n"),
        (8, "initiator_user: ops\ninitiator_roles: ['dba','it\\'s']\n"),
    ];
    let body: String = lines.iter().filter(|(since, _)| *since <= version).map(|(_, line)| *line).collect();
    format!("version: {version}\n{body}")
}

#[test]
fn every_format_is_read_and_written_byte_for_byte() {
    for version in [1, 2, 4, 5, 6, 7, 8] {
        let text = text_of(version);
        let entry = Entry::parse(text.as_bytes()).unwrap();
        assert_eq!(String::from_utf8(entry.to_bytes()).unwrap(), text);
        assert_eq!(entry.query_text(), "ALTER TABLE a.b ON CLUSTER c (MODIFY COMMENT 'x\\ny')");
    }
    let newest = Entry::parse(text_of(8).as_bytes()).unwrap();
    assert_eq!(newest.setting_pairs()[1], ("log_comment".into(), "don't, a = b".into()));
    assert_eq!(newest.initial_query_id, b"deploy\t7");
    assert_eq!(newest.initiator_roles, ["dba", "it's"]);
}

#[test]
fn an_unknown_format_is_an_error_but_gives_its_known_fields() {
    for version in [3, 9, 300] {
        let (entry, fault) = Entry::salvage((text_of(version) + "novelty: 1\n").as_bytes());
        assert_eq!(fault, Some(EntryError::UnknownVersion(version)));
        assert_eq!(entry.hosts.len(), 2);
    }
}

#[test]
fn malformed_entries_are_refused() {
    let cut = text_of(8);
    for text in ["", "version: x\n", "version: 1\nquery: a\n", &cut[..cut.len() - 1], &(text_of(2) + "more\n")] {
        assert_eq!(Entry::parse(text.as_bytes()).unwrap_err().code(), 27, "{text:?}");
    }
    assert_eq!(Entry::parse(b"version: 1\nquery: a\nhosts: [ 'a:1' , 'b' ]\n").unwrap_err().code(), 62);
}

#[test]
fn a_malformed_mark_is_never_success() {
    assert_eq!(Outcome::parse(b"0\n"), Ok(Outcome::SUCCESS));
    assert_eq!(Outcome::parse(b"60\nit doesn\\'t\\nexist\tignored"), Ok(Outcome::failure(60, "it doesn't\nexist")));
    for mark in [&b""[..], b"0", b"\n", b"ok\n", b"0 \n", b"99999999999\n"] {
        assert!(Outcome::parse(mark).is_err(), "{mark:?}");
    }
}

#[test]
fn host_ids_are_decoded_once() {
    for (id, name, shown) in [
        ("db%2D1%2Elan:9000", "db-1.lan", "db-1.lan:9000"),
        ("fe80%3A%3A1:9000", "fe80::1", "[fe80::1]:9000"),
        ("%5B%3A%3A1%5D:9000", "[::1]", "[::1]:9000"),
        ("a%252E:9000", "a%2E", "a%2E:9000"),
    ] {
        let host = HostId::decode(id).unwrap();
        assert_eq!((host.name.as_str(), host.to_string().as_str(), host.encode().as_str()), (name, shown, id));
    }
    assert!(["a", "a:", "a:65536", "a:+1"].iter().all(|id| HostId::decode(id).is_err()));
}

#[test]
fn settings_take_every_literal_form() {
    let pairs = settings::parse("a.b = -1, `c d` = {'k':'v', 'l':'w'}, flag, e = 1., f = NULL, g = 'x''y'").unwrap();
    let flat: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}|{value}")).collect();
    assert_eq!(flat, ["a.b|-1", "c d|{'k':'v', 'l':'w'}", "flag|true", "e|1.", "f|NULL", "g|x'y"]);
    let shown = settings::parse_as_shown("a = true, b = FALSE, c, d = 'true', e = 9., f = {'k':'v'}, g = {}").unwrap();
    assert!(shown.iter().map(|(_, value)| value).eq(["1", "0", "1", "true", "9", "[('k', 'v')]", "[]"]));
    assert!(["a =", "a b = 1", "a = 'x", "= 1"].iter().all(|line| settings::parse(line).is_none()));
}

#[test]
fn shard_directories_and_macros() {
    let cluster = Cluster::of([vec![HostId::new("b-2", 9000), HostId::new("::1", 9000)]]);
    assert_eq!(cluster.shards[0].directory_name(), "[::1]:9000,b-2:9000");
    let macros = [("a", "x{b}"), ("b", "y"), ("loop", "{loop}")].map(|(name, value)| (name.into(), value.into()));
    let topology = Topology { macros: macros.into(), ..Topology::default() };
    assert_eq!(topology.expand_macros("{a}_z"), Ok("xy_z".into()));
    assert_eq!(topology.expand_macros("{loop}"), Err("loop".into()));
}

fn sql_like() -> impl Strategy<Value = String> {
    let words = "ON CLUSTER ALTER TABLE CREATE INDEX GRANT SYSTEM TRUNCATE RENAME SELECT FROM IDENTIFIED BY password s3 \
                 remote headers MOVE REPLICA ( ) ' \" ` \\ $a$ /* */ -- , . = :// @ : 1e+ é \n";
    prop::collection::vec((prop::sample::select(words.split(' ').collect::<Vec<_>>()), any::<bool>()), 0..24)
        .prop_map(|parts| parts.iter().map(|(word, gap)| format!("{word}{}", if *gap { " " } else { "" })).collect())
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn entries_round_trip(
        query: Vec<u8>, id: Vec<u8>, state: Vec<u8>, span_id: u64, roles: Vec<String>,
        hosts: Vec<(String, u16)>, pairs in prop::collection::vec(("[a-z_ .]{1,9}", ".*"), 1..4),
    ) {
        let entry = Entry {
            version: 8,
            query,
            hosts: hosts.iter().map(|(name, port)| HostId::new(name, *port).encode()).collect(),
            settings: Some(settings::format(&pairs).into_bytes()),
            tracing: Some(Tracing { span_id, state, ..Tracing::default() }),
            initial_query_id: id,
            initiator_roles: roles,
            ..Entry::default()
        };
        prop_assert_eq!(&Entry::parse(&entry.to_bytes()).unwrap(), &entry);
        prop_assert_eq!(entry.setting_pairs(), pairs);
        for (id, (name, port)) in entry.hosts.iter().zip(hosts) {
            prop_assert_eq!(HostId::decode(id).unwrap(), HostId::new(name, port));
        }
    }

    #[test]
    fn marks_round_trip(code: i32, message in "(?s).*") {
        let outcome = Outcome { code, message };
        prop_assert_eq!(Outcome::parse(&outcome.to_bytes()), Ok(outcome));
    }

    #[test]
    fn a_known_list_of_hosts_changes_nothing_that_is_read(at in 0..300usize, cut in 0..3usize, noise in ".{0,2}") {
        let mut bytes = text_of(8).into_bytes();
        let whole = Entry::parse(&bytes).unwrap();
        let line = HostsLine::new(&whole.hosts).unwrap();
        prop_assert!(Entry::parse_with_known_hosts(&line, &bytes).is_some());
        bytes.splice(at..at + cut, noise.into_bytes());
        if let Some(entry) = Entry::parse_with_known_hosts(&line, &bytes) {
            prop_assert_eq!(Entry::parse(&bytes), Ok(Entry { hosts: whole.hosts, ..entry }));
        }
    }

    #[test]
    fn a_damaged_entry_keeps_the_fields_before_the_damage(at in 0..300usize, cut in 0..20usize, noise: Vec<u8>) {
        let mut bytes = text_of(8).into_bytes();
        bytes.splice(at..at + cut, noise);
        let (entry, fault) = Entry::salvage(&bytes);
        let (whole, text) = (Entry::parse(text_of(8).as_bytes()).unwrap(), text_of(8));
        if at >= text.find("hosts:").unwrap() {
            prop_assert_eq!(&entry.query, &whole.query);
        }
        if at >= text.find("initiator:").unwrap() {
            prop_assert_eq!(&entry.hosts, &whole.hosts);
        }
        if fault.is_none() {
            prop_assert_eq!(Entry::parse(&entry.to_bytes()), Ok(entry));
        }
        mask::znode(&bytes);
    }

    #[test]
    fn any_text_is_lexed_whole_and_scanned(sql in sql_like()) {
        prop_assert_eq!(&lexer::tokens(&sql).map(|token| token.text).collect::<String>(), &sql);
        let statement = Statement::new(&sql);
        prop_assert!(statement.tables().iter().all(|table| sql.get(table.span.clone()).is_some()));
        let _ = (statement.without_on_cluster(), statement.runs_once_per_shard(), statement.other_unqualified_tables());
        let _ = (mask::statement(&sql), mask::message(&sql), settings::parse(&sql));
    }
}

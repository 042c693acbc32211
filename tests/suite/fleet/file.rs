//! The fleet file.

use ddlq_tests::{Output, data, ddlq, ddlq_command, rows};

#[test]
fn it_reads_the_same_however_it_was_saved_and_its_paths_are_from_its_own_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(data("stuck-populate.jsonl"), folder.path().join("saved.jsonl")).unwrap();
    let file = folder.path().join("fleet.yaml");
    let clean = "then:\n  snapshot: saved.jsonl\nnow: {demo: true}\n";
    let from_windows = format!("\u{FEFF}# два\r\n\r\n{}", clean.replace('\n', " \r\n"));
    let as_utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let as_json = r#"{"then": {"snapshot": "saved.jsonl"}, "now": {"demo": true}}"#;
    for bytes in [clean.into(), from_windows.into_bytes(), as_utf16, as_json.into()] {
        std::fs::write::<_, Vec<u8>>(&file, bytes).unwrap();
        let sql = "SELECT source, count() FROM ddl_entries GROUP BY source ORDER BY source";
        assert_eq!(rows(&["--fleet", file.to_str().unwrap()], sql), ["now|8", "then|13"]);
    }
}

#[test]
fn a_fault_is_told_with_its_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (second_source, expected) in [
        ("b:\n  zookeper: x", ["line 3", "did you mean zookeeper"]),
        ("b:\n  demo: true\n  stuck-after: soon", ["line 4", "soon"]),
        ("b:\n  zookeeper-password: hunter2", ["line 3", "zookeeper-password-file"]),
        ("b:\n  snapshot: missing.jsonl", ["line 2", "missing.jsonl"]),
        ("b: {queue-path: /q}", ["line 2", "does not say where it is"]),
        ("fleet: {demo: true}", ["line 2", "own schemas"]),
        ("../b: {demo: true}", ["line 2", "cannot name a source"]),
    ] {
        std::fs::write(&file, format!("a: {{demo: true}}\n{second_source}\n")).unwrap();
        let output = ddlq(&["query", "--fleet", file.path().to_str().unwrap(), "SELECT 1"]).fails_with(&expected);
        assert!(!output.stderr.contains("hunter2"));
    }
}

#[test]
fn a_stray_queue_path_does_not_replace_a_sources_own() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("a: {{snapshot: '{}'}}", data("stuck-populate.jsonl"))).unwrap();
    let mut query =
        ddlq_command(&["query", "--fleet", file.path().to_str().unwrap(), "SELECT count() FROM ddl_entries"]);
    assert_eq!(Output::of(query.env("DDLQ_QUEUE_PATH", "/elsewhere")).success(), "13\n");
}

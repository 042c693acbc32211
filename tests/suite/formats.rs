//! Output formats, and what reaches a terminal or a spreadsheet.

use std::io::Read;
use std::process::Stdio;

use ddlq_tests::{Output, ddlq, ddlq_command};

fn print(format: &str, sql: &str) -> String {
    ddlq(&["query", "--demo", "--format", format, sql]).success()
}

#[test]
fn each_format_has_clickhouses_shape() {
    let sql = r#"SELECT 1 AS n, 'a"b|\t' AS s, NULL AS z, toDateTime(86400) AS t, ['x'] AS l"#;
    for (format, expected) in [
        ("TabSeparated", "1\ta\"b|\\t\t\\N\t1970-01-02 00:00:00\t['x']\n"),
        ("tsvwithnames", "n\ts\tz\tt\tl\n1\ta\"b|\\t\t\\N\t1970-01-02 00:00:00\t['x']\n"),
        ("CSVWithNames", "\"n\",\"s\",\"z\",\"t\",\"l\"\n1,\"a\"\"b|\t\",\\N,\"1970-01-02 00:00:00\",\"['x']\"\n"),
        ("JSONEachRow", "{\"n\":1,\"s\":\"a\\\"b|\\t\",\"z\":null,\"t\":\"1970-01-02 00:00:00\",\"l\":[\"x\"]}\n"),
        ("Vertical", "Row 1:\n──────\nn: 1\ns: a\"b|\\t\nz: ᴺᵁᴸᴸ\nt: 1970-01-02 00:00:00\nl: ['x']\n"),
    ] {
        assert_eq!(print(format, sql), expected, "{format}");
    }
    assert_eq!(print("Markdown", "SELECT 1 AS n, 'a|<b>' AS s"), "| n | s |\n|-:|:-|\n| 1 | a\\|\\<b\\> |\n");
    assert_eq!(print("CSV", "SELECT 12 AS n FORMAT Pretty"), "┌────┐\n│  n │\n├────┤\n│ 12 │\n└────┘\n");
    let document: serde_json::Value = serde_json::from_str(&print("JSON", "SELECT arrayJoin([1, 2]) AS n")).unwrap();
    assert_eq!(
        document,
        serde_json::json!({"meta": [{"name": "n", "type": "Int64"}], "data": [{"n": 1}, {"n": 2}], "rows": 2})
    );
    assert_eq!(print("CSVWithNames", "SELECT 1 AS n WHERE 0"), "\"n\"\n");
    ddlq(&["query", "--demo", "SELECT 1 FORMAT Avro"]).fails_with(&["Avro", "JSONEachRow"]);
}

#[test]
fn a_value_too_wide_for_a_table_is_printed_whole() {
    assert!(print("Pretty", "SELECT repeat('a', 70000) AS s").contains(&"a".repeat(70_000)));
}

#[test]
fn a_run_of_equal_values_prints_as_each_would_alone() {
    let sql = "SELECT x, [x], toString(x) FROM (VALUES (0.0), (0.0), (-0.0), (NULL), (NULL), (1.5), (0.0)) AS t(x)";
    let lines = [
        "0\t[0]\t0",
        "0\t[0]\t0",
        "-0\t[-0]\t-0",
        "\\N\t[NULL]\t\\N",
        "\\N\t[NULL]\t\\N",
        "1.5\t[1.5]\t1.5",
        "0\t[0]\t0",
    ];
    assert_eq!(print("TSV", sql).lines().collect::<Vec<_>>(), lines);
}

#[test]
fn text_stays_text() {
    for format in ["Pretty", "Vertical", "TSVWithNames", "CSVWithNames", "JSON", "JSONEachRow", "Markdown"] {
        let text = print(format, r"SELECT '\e[2J\r\a\xC2\x9B' AS `\e`, ['\e'] AS l");
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{format}: {text:?}");
    }
    assert_eq!(print("CSV", "SELECT '=1+1', -1"), "\"'=1+1\",-1\n");
    assert!(!ddlq(&["query", "--demo", r"SELECT `\e[2J`"]).fails_with(&["unknown column"]).stderr.contains('\x1B'));
}

#[test]
fn a_closed_pipe_is_not_a_failure() {
    let mut command = ddlq_command(&["query", "--demo", "SELECT * FROM generate_series(1, 100000000)"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn sql_files_read_the_same_however_they_were_saved() {
    let script = "\u{FEFF}// Очередь: don't; split here\r\nSELECT\u{A0}'é;';\r\n\r\n# 队列\r\nselect COUNT() from SYSTEM.ERRORS;;\r\n-- end";
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [script.into(), script.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()] {
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(ddlq(&["query", "--demo", "-f", file.path().to_str().unwrap()]).success(), "é;\n2\n");
        assert_eq!(Output::of(ddlq_command(&["--demo"]).stdin(file.reopen().unwrap())).success(), "é;\n2\n");
    }
    std::fs::write(&file, script[3..].encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    ddlq(&["query", "--demo", "-f", file.path().to_str().unwrap()]).fails_with(&["UTF-16 without a BOM", "as UTF-8"]);
    std::fs::write(&file, b"\nSELECT 'caf\xE9'").unwrap();
    ddlq(&["query", "--demo", "-f", file.path().to_str().unwrap()]).fails_with(&["line 2", "UTF-8"]);
}

#[test]
fn a_script_splits_at_a_vertical_ending_and_says_which_statement_failed() {
    let output = ddlq(&["query", "--demo", "SELECT 1 a\\G\nSELECT 2\\G;\n\nSELECT ‘open"]);
    assert_eq!(output.fails_with(&["starts on line 4", "the ‘ on line 1"]).stdout.matches("Row 1").count(), 2);
    ddlq(&["query", "--demo", "SHOW CREATE TABLE errors"]).fails_with(&["SHOW CREATE", "DESCRIBE"]);
}

#[test]
fn queries_past_a_limit_are_refused() {
    let doubling: String = (1..40).map(|n| format!(", a{} + a{0} AS a{n}", n - 1)).collect();
    let joins: String = (1..30).map(|n| format!(", t{n} AS (SELECT 1 FROM t{} a, t{0} b)", n - 1)).collect();
    for sql in [
        format!("SELECT '{}'", "x".repeat(300_000)),
        format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)),
        format!("SELECT 1{}", "+1".repeat(100_000)),
        format!("SELECT {}1", "NOT ".repeat(50_000)),
        format!("SELECT {}1", "CASE WHEN 1 THEN ".repeat(10_000)),
        format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(10_000)),
        format!("SELECT 1 AS a0{doubling}"),
        format!("SELECT {}1{}", "(".repeat(30), " BETWEEN 1 AND 2)".repeat(30)),
        format!("WITH t0 AS (SELECT 1){joins} SELECT 1 FROM t29"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, sql).unwrap();
        ddlq(&["query", "--demo", "-f", file.path().to_str().unwrap()]).fails_with(&["limit"]);
    }
    assert_eq!(print("TSV", &format!("SELECT {}1{}{}", "(".repeat(30), ")".repeat(30), "+1".repeat(200))), "201\n");
}

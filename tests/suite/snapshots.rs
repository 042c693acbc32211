//! Snapshots, clean and as people really save them.

use ddlq_tests::{Output, Scene, data, ddlq, rows};

const EVERYTHING: &str =
    "SELECT * FROM distributed_ddl_queue; SELECT * FROM zookeeper WHERE path LIKE '/%'; SELECT now()";

fn capture() -> String {
    std::fs::read_to_string(data("stuck-populate.jsonl")).unwrap()
}

fn query(content: impl AsRef<[u8]>, sql: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    ddlq(&["query", "--snapshot", file.path().to_str().unwrap(), sql])
}

#[test]
fn the_capture_gives_its_28_rows() {
    let source = ["--snapshot", &data("stuck-populate.jsonl")];
    let counts =
        rows(&source, "SELECT status, exception_code, count() FROM distributed_ddl_queue GROUP BY ALL ORDER BY ALL");
    assert_eq!(
        counts,
        ["Inactive|\\N|5", "Active|\\N|1", "Finished|0|17", "Finished|57|1", "Finished|60|2", "Finished|371|2"]
    );
    assert_eq!(
        rows(&source, "SELECT entry, port FROM distributed_ddl_queue WHERE status = 'Active'"),
        ["query-0000000009|19001"]
    );
    let in_tokyo = rows(&[&source[..], &["--timezone", "Asia/Tokyo"]].concat(), "SELECT now(), toUnixTimestamp(now())");
    assert_eq!(in_tokyo, ["2026-12-25 07:30:06|1798151406"]);
}

#[test]
fn other_spellings_read_like_the_clean_file() {
    let clean = capture();
    let replace =
        |pattern: &str, with: &str| regex::Regex::new(pattern).unwrap().replace_all(&clean, with).into_owned();
    let objects: Vec<serde_json::Value> = clean.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let variants = [
        format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        objects.iter().map(|object| format!("{object:#}\r\n")).collect::<String>().into_bytes(),
        serde_json::to_vec(&objects).unwrap(),
        serde_json::to_vec_pretty(&objects).unwrap(),
        serde_json::to_vec_pretty(&serde_json::json!({"meta": [], "data": objects})).unwrap(),
        replace(r"2026-12-25 07:(\d\d):(\d\d)", "2026122507$1$2").into_bytes(),
        format!("\u{FEFF}{}\r\n\r\n", clean.replace('\n', "\r\n  \r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.lines().rev().collect::<Vec<_>>().join("\n").into_bytes(),
        replace(r#"":"(\d+)""#, "\":$1").into_bytes(),
        replace(r#"":(\d+)"#, "\":\"$1\"").into_bytes(),
        replace(r"25 07:(\d\d:\d\d)", "25T07:${1}.000Z").into_bytes(),
        replace(r"25 07:(\d\d:\d\d)", "25T09:${1}+02:00").into_bytes(),
        replace(r"2026-12-25 ", "2026/12/25 ").into_bytes(),
    ];
    let expected = query(&clean, EVERYTHING).success();
    for (at, variant) in variants.iter().enumerate() {
        assert_eq!(query(variant, EVERYTHING).success(), expected, "variant {at}");
    }
}

#[test]
fn a_broken_file_names_the_line_and_the_next_step() {
    let (clean, dump) = (capture(), std::fs::read_to_string(data("format-1.jsonl")).unwrap());
    query(clean.replacen('\n', "\nname\tvalue\n", 1), "SELECT 1").fails_with(&["line 2", "JSONEachRow"]);
    query(clean.replacen("2026-12-25 07", "12/11/2026 07", 1), "SELECT 1").fails_with(&[
        "line 1",
        "ctime",
        "YYYY-MM-DD",
    ]);
    query(b"\x1F\x8B\x08", "SELECT 1").fails_with(&["compressed", "zcat"]);
    let without_bom: Vec<_> = clean.encode_utf16().flat_map(u16::to_be_bytes).collect();
    query(without_bom, "SELECT 1").fails_with(&["line 1", "UTF-16 without a BOM", "save it as UTF-8"]);
    query("\n[\n{\n\"name\":", "SELECT 1").fails_with(&["line 4", "truncated"]);
    query("[\n{}\n]", "SELECT 1").fails_with(&["row 1", "no `path`"]);
    ddlq(&["--snapshot", "-"]).fails_with(&["both", "ddlq query"]);
    query("", "SELECT 1").fails_with(&["no znodes"]);
    query(&dump[..dump.len() - 9], "SELECT 1").fails_with(&["truncated"]);
    query(dump.trim_end().rsplit_once('\n').unwrap().0, "SELECT 1").fails_with(&["truncated"]);
    query(dump.replace("\"ddlq_snapshot\":1", "\"ddlq_snapshot\":2"), "SELECT 1").fails_with(&["newer ddlq"]);
    let partial = query(clean.lines().take(30).collect::<Vec<_>>().join("\n"), "SELECT 1");
    assert!(partial.code == 0 && partial.stderr.contains("lacks children"), "{}", partial.stderr);
}

/// `format-1.jsonl` stands for what users have stored. It must never be regenerated.
#[test]
fn format_1_opens_whole_and_is_written_unchanged() {
    let stored = data("format-1.jsonl");
    assert_eq!(
        rows(&["--snapshot", &stored], "SELECT count(), uniq(entry), max(exception_code) FROM distributed_ddl_queue"),
        ["32|8|15"]
    );
    assert_eq!(ddlq(&["dump", "--snapshot", &stored]).success(), std::fs::read_to_string(stored).unwrap());
}

#[tokio::test]
async fn bytes_that_are_not_utf8_survive_a_dump() {
    let scene = Scene::in_memory().await;
    let name = scene.submit_bytes(b"\xFF\x00\x1B").await;
    let mut dump = Vec::new();
    scene.queue().dump().await.unwrap().write(&mut dump).unwrap();
    let snapshot = ddlq_store::SnapshotStore::read("dump", &dump[..], chrono_tz::UTC).unwrap();
    let session = ddlq_store::Store::session(&snapshot).await.unwrap();
    assert_eq!(session.get(&scene.paths.entry(&name)).await.unwrap().unwrap().data, &b"\xFF\x00\x1B"[..]);
    assert_eq!(session.delete("/x").await, Err(ddlq_store::StoreError::ReadOnly));
}

#[test]
fn the_clock_takes_compact_dates_and_warns_of_the_past() {
    let at = |now| ddlq(&["query", "--snapshot", &data("stuck-populate.jsonl"), "--now", now, "SELECT now()"]);
    for (now, meant) in [
        ("20261226", "2026-12-26 00:00:00"),
        ("202612251030", "2026-12-25 10:30:00"),
        ("20261225T103005+02:00", "2026-12-25 08:30:05"),
        ("2000000000", "2033-05-18 03:33:20"),
        ("2001010100000", "2033-05-29 20:08:20"),
    ] {
        let output = at(now);
        assert_eq!((output.stdout.trim(), &*output.stderr), (meant, ""), "{now}");
    }
    assert!(at("2026").stderr.contains("1970-01-01 00:33:46, before the snapshot"));
}

#[test]
fn times_in_the_hour_that_the_clocks_change() {
    let source =
        ["--snapshot", &data("stuck-populate.jsonl"), "--timezone", "Europe/Berlin", "--now", "2026-10-26 02:30:00"];
    let sql = "SELECT count() FROM distributed_ddl_queue WHERE query_create_time > now() - INTERVAL 1 DAY \
               AND query_create_time > '2026-10-25 02:30:00' AND query_create_time > '2026-03-29 02:30:00'";
    assert_eq!(rows(&source, sql), ["28"]);
}

//! The ClickHouse engine reads each format back to the values that TabSeparated shows.

use ddlq_tests::{Output, data, ddlq, ddlq_command, python};

use super::serve;

const FORMATS: [&str; 11] = [
    "TabSeparatedWithNamesAndTypes",
    "CSVWithNamesAndTypes",
    "JSONCompact",
    "JSONCompactEachRow",
    "JSONCompactEachRowWithNamesAndTypes",
    "RowBinary",
    "RowBinaryWithNamesAndTypes",
    "Native",
    "Arrow",
    "ArrowStream",
    "Parquet",
];

const QUERIES: [&str; 7] = [
    "SELECT * FROM distributed_ddl_queue ORDER BY entry, port",
    "SELECT * FROM query_log ORDER BY entry, hostname, type, query",
    "SELECT * FROM errors ORDER BY code",
    "SELECT * FROM ddl_hosts ORDER BY port",
    "SELECT * FROM ddl_entries WHERE 0",
    r#"SELECT '=é\t\n"\\\'' AS s, '' AS e, toInt8(-128) AS i, toUInt64('18446744073709551615') AS u, -1.5e300 AS f, toFloat32(0.25) AS g,
        CAST(-12.5 AS DECIMAL(20, 3)) AS d, toDate('2026-02-03') AS day, toDateTime64('2026-02-03 04:05:06.789', 3) AS t, true AS b"#,
    "SELECT [1, 2] AS a, [['x'], ['it\\'s', '']] AS aa, map('k', [1]) AS m, toTimeZone(toDateTime(86400), 'Asia/Tokyo') AS z",
];

#[tokio::test(flavor = "multi_thread")]
async fn the_engine_reads_every_format_back() {
    let server = serve().await;
    let folder = tempfile::tempdir().unwrap();
    let snapshot = data("stuck-populate.jsonl");
    for (number, sql) in QUERIES.iter().enumerate() {
        let expected = server.ask(&format!("{sql} FORMAT TabSeparatedWithNamesAndTypes")).await;
        assert_eq!(expected.status, 200, "{expected:?}");
        std::fs::write(folder.path().join(format!("{number}.expected")), expected.text).unwrap();
        // Only over HTTP does it state whole types.
        let json = server.ask(&format!("{sql} FORMAT JSON")).await.text;
        std::fs::write(folder.path().join(format!("{number}.JSON")), json).unwrap();
        for format in FORMATS {
            let file = std::fs::File::create(folder.path().join(format!("{number}.{format}"))).unwrap();
            Output::of(ddlq_command(&["query", "--snapshot", &snapshot, "--format", format, sql]).stdout(file))
                .success();
        }
    }
    let checked = Output::of(python("read_back.py").arg(folder.path()).env("TZ", "UTC")).success();
    assert_eq!(checked, format!("{} files read back\n", QUERIES.len() * (FORMATS.len() + 1)));
}

#[test]
fn a_type_is_widened_for_its_values_unless_the_reader_cannot_be_told() {
    let print = |format| ddlq(&["query", "--demo", "--format", format, "SELECT [1, NULL] AS a"]);
    assert_eq!(print("TSVWithNamesAndTypes").success(), "a\nArray(Nullable(Int64))\n[1,NULL]\n");
    print("RowBinary").fails_with(&["use RowBinaryWithNamesAndTypes"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn types_have_clickhouses_names_over_http_and_arrows_in_the_shell() {
    let describe = "DESCRIBE distributed_ddl_queue";
    let over_http = serve().await.rows(describe).await;
    assert!(over_http[10].starts_with(r"status|Nullable(Enum8(\'Inactive\' = 0, "), "{over_http:?}");
    assert!(over_http[6].starts_with("settings|Map(String, String)|"), "{over_http:?}");
    assert!(!ddlq(&["query", "--demo", describe]).success().contains("Nullable("));
}

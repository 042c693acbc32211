use ddlq_protocol::lexer::{self, TokenKind};
use ddlq_protocol::{Entry, Outcome, mask, settings};
use proptest::prelude::*;

/// `§` stands for a secret.
const WITH_SECRETS: &str = "\
CREATE USER u IDENTIFIED BY '§'
alter user u identified with sha256_hash by '§' salt '§', bcrypt_password by '§' HOST IP '10.0.0.1'
CREATE NAMED COLLECTION n ON CLUSTER c AS url = '§', region = '§' NOT OVERRIDABLE
CREATE TABLE t (a Int8) ENGINE = MySQL('h:3306', 'd', 't', 'user', '§')
CREATE DATABASE d ENGINE = PostgreSQL('h:5432', 'd', 'user', '§', 'public')
CREATE TABLE t ENGINE = S3('https://b/k', 'KEYID', '§', 'CSV')
CREATE TABLE t AS s3Cluster('c', 'https://b/k', 'KEYID', '§', '§', 'Parquet')
CREATE TABLE t AS s3(n, secret_access_key = '§', format = 'CSV')
CREATE TABLE t AS azureBlobStorage('https://a', 'box', 'p', 'account', '§', 'CSV')
CREATE TABLE t ENGINE = AzureBlobStorage('AccountName=a;AccountKey=§;Suffix=x', 'box', 'p')
CREATE VIEW v AS SELECT * FROM remote('h', d.t, 'user', '§') JOIN remoteSecure('h', 'd', 't', 'user', '§')
CREATE TABLE t ENGINE = URL('https://user:§@host/p?x=1&token=§', CSV, headers('X-Key' = '§'))
CREATE TABLE t ENGINE = ODBC('§', 'd', 't') COMMENT 'DSN=a;Uid=b;Pwd=§'
CREATE TABLE t ENGINE = Kafka SETTINGS kafka_sasl_username = 'u', kafka_sasl_password = '§'
CREATE DICTIONARY x (a Int8) SOURCE(MYSQL(USER 'u' PASSWORD '§' PORT 3306))
ALTER TABLE t UPDATE a = encrypt('aes-256-ofb', a, '§') WHERE 1
CREATE VIEW v AS SELECT database FROM mysql('h', 'd', 't', 'user', '§') COMMENT 'A DATABASE in MySQL'
BACKUP TABLE t TO S3('https://b/k', 'KEYID', '§')
CREATE USER u /* was IDENTIFIED BY '§' */ IDENTIFIED BY '§'";

fn cases() -> impl Iterator<Item = (String, String)> {
    WITH_SECRETS.lines().map(|line| (line.replace('§', "hunter2"), line.replace('§', mask::HIDDEN)))
}

#[test]
fn secrets_and_nothing_else_are_hidden() {
    for (sql, masked) in cases() {
        assert_eq!(mask::statement(&sql), masked);
        assert_eq!(mask::statement(&masked), masked);
    }
}

/// Each form in which ClickHouse hides a secret, and some in which it does not.
fn corpus() -> Vec<&'static str> {
    include_str!("secrets.sql").lines().chain(WITH_SECRETS.lines()).collect()
}

/// Secrets here are made of these characters, and nothing else in a test holds one. So any part of a secret shows.
const SECRET_LETTERS: [char; 3] = ['ж', 'ф', 'щ'];

#[test]
fn a_statement_cut_anywhere_leaks_no_part_of_a_secret() {
    for template in WITH_SECRETS.lines() {
        let sql = template.replace('§', "жфщ");
        for (end, _) in sql.char_indices() {
            let shown = mask::statement(&sql[..end]);
            assert!(!shown.contains(SECRET_LETTERS), "{shown}");
        }
    }
}

const FILLERS: &[&str] = &[
    " ",
    " ",
    "\n\t",
    " /* database */ ",
    " /* it's a TABLE, (really */ ",
    " -- don't \"quote\" CREATE DATABASE\n",
    " # 'x', 'y'\n",
];
const ENDINGS: &[&str] = &["", " COMMENT 'Mirror of the billing database in MySQL'", " -- a table", " COMMENT 'it''s'"];
const PROSE: &[(&str, &str)] = &[
    ("Code: 81. Database shop does not exist (in query: ", ")"),
    ("Can't create table `x`: ", ". It isn't valid"),
    ("See http://127.0.0.1:1/a -- \"CREATE DATABASE failed: ", ""),
    ("/* ddl_entry=query-0000000001 */ ", "\nStack trace"),
];
/// What may stand in a secret that is a whole string. Escapes are as in single quotes.
const AWKWARD: &[&str] = &["", " ", ",", ")", ";", "&", "=", "@", "--", "/*", "\"", "\\\\", "\\'", "''", " database "];

/// `template` with its secrets filled in, filler between its tokens, and its whole-string secrets oddly quoted.
fn disguised(template: &str, choices: &[usize]) -> String {
    let mut choices = choices.iter().cycle();
    let mut pick = |among: &[&'static str]| among[choices.next().unwrap() % among.len()];
    let mut sql = String::new();
    for token in lexer::tokens(template) {
        sql += &match (token.kind, token.text) {
            (TokenKind::Space, _) => pick(FILLERS).to_owned(),
            (TokenKind::String, "'§'") => {
                let awkward = pick(AWKWARD);
                let quoted = if awkward.contains(['\\', '"']) {
                    "'§'"
                } else {
                    pick(&["'§'", "'§'", "\"§\"", "$a$§$a$", "‘§’"])
                };
                quoted.replace('§', &format!("ж{awkward}фщ"))
            }
            (_, text) => text.replace('§', "жфщ"),
        };
    }
    sql + pick(ENDINGS)
}

#[test]
fn no_form_in_the_corpus_leaks() {
    let mut leaks = Vec::new();
    for sql in corpus().iter().map(|template| template.replace('§', "жфщ")) {
        let shown = [mask::statement(&sql).into_owned(), mask::message(&format!("Can't run {sql}")).into_owned()];
        leaks.extend(shown.into_iter().filter(|shown| shown.contains(SECRET_LETTERS)));
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 1000, ..super::seeded() })]

    #[test]
    fn no_disguise_brings_any_part_of_a_secret_to_light(
        template in prop::sample::select(corpus()),
        choices in prop::collection::vec(0..1000_usize, 40),
        (before, after) in prop::sample::select(PROSE),
    ) {
        let sql = disguised(template, &choices);
        let message = format!("{before}{sql}{after}");
        let entry = Entry { version: 1, query: sql.clone().into(), ..Entry::default() }.to_bytes();
        let mark = Outcome::failure(62, &message).to_bytes();
        let raw = |data: &[u8]| String::from_utf8_lossy(&mask::znode(data)).into_owned();
        for shown in [mask::statement(&sql).into_owned(), mask::message(&message).into_owned(), raw(&entry), raw(&mark)] {
            prop_assert!(!shown.contains(SECRET_LETTERS), "{}\nshows as\n{}", sql, shown);
        }
    }
}

#[test]
fn messages_and_raw_znodes_are_masked_and_stay_readable() {
    for (sql, masked) in cases() {
        let mark = Outcome::failure(62, format!("Can't parse: {sql}")).to_bytes();
        let message = Outcome::parse(&mask::znode(&mark)).unwrap().message;
        assert!(message.starts_with("Can't parse") && !message.contains("hunter2"), "{message}");

        let settings = Some(b"s3_secret = 'hunter2', a = 1".to_vec());
        let entry = Entry { version: 2, query: sql.into(), settings, ..Entry::default() };
        let entry = Entry::parse(&mask::znode(&entry.to_bytes())).unwrap();
        assert_eq!(entry.query_text(), masked);
        assert_eq!(entry.settings.unwrap(), b"s3_secret = '[HIDDEN]', a = 1");
    }
}

#[test]
fn odd_literals_are_hidden_whole() {
    for literal in [r"'it\'s'", "'a''b'", "$x$pw$x$", "\"pw\"", "1234", "pw", r"‘p'w\’", "“p w”"] {
        let sql = format!("CREATE USER u IDENTIFIED BY {literal} DEFAULT ROLE r");
        assert_eq!(mask::statement(&sql), "CREATE USER u IDENTIFIED BY '[HIDDEN]' DEFAULT ROLE r");
    }
    assert_eq!(mask::statement("url('ftp://u:p/w@d@host/x')"), "url('ftp://u:[HIDDEN]@host/x')");
    assert_eq!(mask::statement("SOURCE(MYSQL(PASSWORD pw DB d))"), "SOURCE(MYSQL(PASSWORD '[HIDDEN]' DB d))");
    assert_eq!(
        mask::statement("ENGINE = MySQL(‘h’, ‘d’, ‘t’, ‘u’, ‘pw’)"),
        "ENGINE = MySQL(‘h’, ‘d’, ‘t’, ‘u’, '[HIDDEN]')"
    );
    assert_eq!(mask::setting("s3_session_token", "x"), mask::HIDDEN);
    let line = "http_response_headers = {'Accept':'text/csv', 'Authorization':'Bearer hunter2'}";
    for (name, value) in [settings::parse(line), settings::parse_as_shown(line)].into_iter().flatten().flatten() {
        assert!(!mask::setting(&name, &value).contains("hunter2"), "{value}");
    }
}

#[test]
fn a_syntax_error_shows_its_excerpt_only_if_that_cannot_be_secret() {
    let shown = |rest: &str| mask::message(&format!("Syntax error: failed at position 48 {rest}")).into_owned();
    for secret in [
        "(sha256_pasword): sha256_pasword BY 'hunter2'. Expected one of: WITH, BY",
        "('database'): 'database','t','u','hunter2'). Expected one of: Comma",
        "(hunter2): hunter2. Expected one of: string literal, query parameter",
        "('hunter2): 'hunter2. (SYNTAX_ERROR)",
    ] {
        assert!(shown(secret).starts_with("Syntax error: failed at position 48 [HIDDEN]"), "{}", shown(secret));
        assert!(!shown(secret).contains("hunter2"));
    }
    let harmless = "(COLUM): COLUM a Int8. Expected one of: COLUMN, INDEX";
    assert!(shown(harmless).ends_with(harmless));
    assert_eq!(mask::statement("CREATE USER u IDENTIFIED 'hunter2'"), "CREATE USER u IDENTIFIED '[HIDDEN]'");
}

#[test]
fn harmless_statements_are_untouched() {
    for sql in [
        "CREATE TABLE mysql (a Int8, b Int8, c Int8, d Int8, password String) ENGINE = MergeTree ORDER BY a",
        "ALTER TABLE t COMMENT COLUMN token 'the API token'",
        "CREATE TABLE t AS s3('https://b:9000/k', 'CSVWithNames', 'a Int8')",
        "CREATE TABLE t AS s3('https://b/k', NOSIGN, 'CSV')",
        "CREATE USER u IDENTIFIED WITH ldap SERVER 'corp'",
        "CREATE TABLE t ON CLUSTER remote (url String, token FixedString(16) DEFAULT 'a') ENGINE = Distributed(a, b, c)",
        "CREATE TABLE t (a Int8) ENGINE = ReplicatedMergeTree('/t/{shard}', '{replica}') ORDER BY a",
        "CREATE VIEW v AS SELECT extract(DAY FROM toDate('2026-01-01')), CAST(a AS Decimal(9, 2)) FROM numbers(3)",
        "ALTER TABLE t UPDATE token = other_token WHERE external_id = 5",
        "CREATE TABLE t ENGINE = URL('http://host:8123/?page=1', CSV)",
        "CREATE TABLE t ENGINE = Kafka('broker:9092', 'topic', 'group', 'CSV')",
    ] {
        assert_eq!(mask::statement(sql), sql);
    }
}

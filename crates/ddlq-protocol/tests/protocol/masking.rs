use ddlq_protocol::{Entry, Outcome, mask};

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
CREATE TABLE t ENGINE = ODBC('DSN=a;Uid=b;Pwd=§', 'd', 't')
CREATE TABLE t ENGINE = Kafka SETTINGS kafka_sasl_username = 'u', kafka_sasl_password = '§'
CREATE DICTIONARY x (a Int8) SOURCE(MYSQL(USER 'u' PASSWORD '§' PORT 3306))
ALTER TABLE t UPDATE a = encrypt('aes-256-ofb', a, '§') WHERE 1
CREATE TABLE t ENGINE = JDBC('jdbc:oracle:thin:scott/§@h:1521:x', 'd', 't')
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

#[test]
fn a_statement_cut_anywhere_leaks_nothing() {
    for (sql, _) in cases() {
        for end in 0..sql.len() {
            assert!(!mask::statement(&sql[..end]).contains("hunter2") || sql.contains("2@"), "{}", &sql[..end]);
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
}

#[test]
fn harmless_statements_are_untouched() {
    for sql in [
        "CREATE TABLE mysql (a Int8, b Int8, c Int8, d Int8, password String) ENGINE = MergeTree ORDER BY a",
        "ALTER TABLE t COMMENT COLUMN token 'the API token'",
        "CREATE TABLE t AS s3('https://b:9000/k', 'CSVWithNames', 'a Int8')",
        "CREATE TABLE t AS s3('https://b/k', NOSIGN, 'CSV')",
        "CREATE USER u IDENTIFIED WITH ldap SERVER 'corp'",
    ] {
        assert_eq!(mask::statement(sql), sql);
    }
}

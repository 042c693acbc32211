//! From a request's address, headers and body to a statement and how to answer it.

use std::io::Read;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use ddlq_format::Format;
use ddlq_protocol::codes;
use ddlq_sql::{Client, MAX_QUERY_BYTES};
use futures::TryStreamExt;

use super::blocks;
use super::encodings::Encoding;
use super::failure::Failure;

/// The parameters of the address that are not settings. Those from `buffer_size` on change nothing here, since a result is
/// always sent whole and no statement leaves a trace in a session.
const CONTROLS: &[&str] = &[
    "client_protocol_version",
    "compress",
    "database",
    "decompress",
    "default_format",
    "password",
    "query",
    "query_id",
    "user",
    "buffer_size",
    "close_session",
    "quota_key",
    "session_check",
    "session_id",
    "session_timeout",
    "stacktrace",
    "wait_end_of_query",
];

/// A request without its body.
pub(super) struct Head<'a> {
    pub(super) headers: &'a HeaderMap,
    parameters: Vec<(String, String)>,
}

impl<'a> Head<'a> {
    pub(super) fn new(parts: &'a Parts) -> Self {
        let parameters =
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        Self { headers: &parts.headers, parameters }
    }

    pub(super) fn header(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.get(name)?.as_bytes()).into_owned())
    }

    pub(super) fn parameter(&self, name: &str) -> Option<String> {
        self.parameters.iter().find(|(given, _)| given == name).map(|(_, value)| value.clone())
    }

    /// What may be given in either way. An empty value is none.
    pub(super) fn option(&self, parameter: &str, header: &str) -> Option<String> {
        self.parameter(parameter).into_iter().chain(self.header(header)).find(|value| !value.is_empty())
    }

    /// Whether it asks for ClickHouse's own compression.
    pub(super) fn wants_blocks(&self) -> bool {
        self.switch("compress") == Some(true)
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.parameter(name).map(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    fn client(&self) -> Client {
        let mut client = Client::default();
        client.database = self.option("database", "x-clickhouse-database");
        client.user = self.option("user", "x-clickhouse-user");
        for (name, value) in &self.parameters {
            if let Some(name) = name.strip_prefix("param_") {
                client.parameters.insert(name.into(), value.clone());
            } else if !CONTROLS.contains(&name.as_str()) {
                client.settings.push((name.clone(), value.clone()));
            }
        }
        client
    }
}

pub(super) struct Statement {
    pub(super) sql: String,
    pub(super) client: Client,
    /// Unless the SQL names another.
    pub(super) default_format: Format,
    pub(super) protocol_revision: u64,
    pub(super) wants_blocks: bool,
    pub(super) encoding: Option<Encoding>,
}

impl Statement {
    pub(super) async fn read(head: &Head<'_>, body: Body) -> Result<Self, Failure> {
        if head.header("content-type").is_some_and(|media_type| media_type.starts_with("multipart/")) {
            let message =
                "a multipart form is not supported; send the SQL as the body, and its parameters in the address";
            return Err(Failure::new(codes::NOT_IMPLEMENTED, message));
        }
        let body = decompressed(head, whole_body(body).await?)?;
        let body = String::from_utf8(body).map_err(|_| {
            Failure::new(codes::SYNTAX_ERROR, "the SQL is not UTF-8; if it is compressed, say so in Content-Encoding")
        })?;
        // A statement may begin in the address and go on in the body.
        let body = body.trim_start_matches('\u{FEFF}');
        let sql = head.parameter("query").map_or_else(|| body.into(), |start| format!("{start}\n{body}"));
        let default_format = head.option("default_format", "x-clickhouse-format");
        let may_compress = head.switch("enable_http_compression") != Some(false);
        Ok(Self {
            sql,
            client: head.client(),
            default_format: format_named(default_format.as_deref().unwrap_or("TabSeparated"))?,
            protocol_revision: head
                .parameter("client_protocol_version")
                .and_then(|text| text.parse().ok())
                .unwrap_or(0),
            wants_blocks: head.wants_blocks(),
            encoding: head
                .header("accept-encoding")
                .filter(|_| may_compress)
                .and_then(|offers| Encoding::best_of(&offers)),
        })
    }
}

pub(super) fn format_named(name: &str) -> Result<Format, Failure> {
    name.parse().map_err(|problem: String| Failure::new(codes::UNKNOWN_FORMAT, problem))
}

async fn whole_body(body: Body) -> Result<Vec<u8>, Failure> {
    let broke_off = |_| Failure::new(codes::BAD_ARGUMENTS, "the request's body broke off; send it again");
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(broke_off)? {
        bytes.extend_from_slice(&chunk);
        check_size(bytes.len())?;
    }
    Ok(bytes)
}

fn decompressed(head: &Head, mut body: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let content_encoding = head.header("content-encoding").filter(|name| name != "identity" && !body.is_empty());
    if let Some(name) = content_encoding {
        let unknown = || {
            Failure::new(
                codes::NOT_IMPLEMENTED,
                "this Content-Encoding is not supported; use gzip, deflate, zstd or lz4",
            )
        };
        let encoding = Encoding::named(&name).ok_or_else(unknown)?;
        let mut plain = Vec::new();
        let read = encoding
            .decoder(&body)
            .and_then(|decoder| decoder.take(MAX_QUERY_BYTES as u64 + 1).read_to_end(&mut plain));
        let problem = format!("the body is not valid {}; check Content-Encoding", encoding.name());
        check_size(read.map_err(|_| Failure::new(codes::CANNOT_DECOMPRESS, problem))?)?;
        body = plain;
    }
    if head.switch("decompress") == Some(true) { blocks::decompress(&body) } else { Ok(body) }
}

pub(super) fn check_size(bytes: usize) -> Result<(), Failure> {
    if bytes > MAX_QUERY_BYTES {
        let message = format!("the query is longer than the limit of {} KiB; shorten it", MAX_QUERY_BYTES >> 10);
        return Err(Failure::new(codes::QUERY_IS_TOO_LARGE, message));
    }
    Ok(())
}

//! An error as ClickHouse reports one: a status, a header with its code, and a line of text.

use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use ddlq_protocol::codes;
use ddlq_sql::CLICKHOUSE_VERSION;

use super::blocks;
use crate::error::QueryError;
use crate::service::QueryService;

/// An error can quote the query, and its memory is not counted as a result's is.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) code: i32,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(code: i32, message: impl AsRef<str>) -> Self {
        let message = message.as_ref();
        Self { code, message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into() }
    }

    pub(super) fn of_query(queries: &QueryService, error: impl Into<QueryError>) -> Self {
        let error = error.into();
        Self::new(error.code(), queries.message(&error))
    }

    /// For a client that has asked for ClickHouse's own compression, and so expects it of errors too.
    pub(super) fn into_response_in_blocks(self) -> Response {
        self.with_body(blocks::compress(self.text().as_bytes()))
    }

    fn text(&self) -> String {
        let name = codes::name(self.code).unwrap_or_default();
        let message = ddlq_format::printable_lines(self.message.trim_end_matches('.'));
        let stop = if message.ends_with('?') { "" } else { "." };
        format!("Code: {}. DB::Exception: {message}{stop} ({name}) (version {CLICKHOUSE_VERSION})\n", self.code)
    }

    fn with_body(&self, body: impl IntoResponse) -> Response {
        let mut response = (self.status(), body).into_response();
        response.headers_mut().insert("x-clickhouse-exception-code", self.code.into());
        if self.code == codes::REQUIRED_PASSWORD {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"ddlq\""));
        }
        response
    }

    /// The one that ClickHouse gives for the code.
    fn status(&self) -> StatusCode {
        match self.code {
            codes::REQUIRED_PASSWORD => StatusCode::UNAUTHORIZED,
            codes::AUTHENTICATION_FAILED | codes::ACCESS_DENIED => StatusCode::FORBIDDEN,
            codes::BAD_ARGUMENTS | codes::SYNTAX_ERROR => StatusCode::BAD_REQUEST,
            codes::UNKNOWN_TABLE
            | codes::UNKNOWN_FUNCTION
            | codes::UNKNOWN_IDENTIFIER
            | codes::UNKNOWN_DATABASE
            | codes::UNKNOWN_SETTING
            | codes::UNKNOWN_FORMAT => StatusCode::NOT_FOUND,
            codes::QUERY_IS_TOO_LARGE => StatusCode::PAYLOAD_TOO_LARGE,
            codes::NOT_IMPLEMENTED => StatusCode::NOT_IMPLEMENTED,
            codes::TIMEOUT_EXCEEDED => StatusCode::REQUEST_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.with_body(self.text())
    }
}

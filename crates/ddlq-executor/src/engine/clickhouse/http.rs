//! One request to a server, and what its answer proves.

use std::error::Error as _;
use std::time::Duration;

use ddlq_protocol::Outcome;
use parking_lot::Mutex;
use reqwest::{Certificate, Client, Response, StatusCode, Url};

use crate::Unavailable;

const QUICK_QUERY: Duration = Duration::from_secs(30);

/// Without these a user's profile can make the server answer before the statement ends, or wrap the answer.
const ALWAYS: &[(&str, &str)] = &[("wait_end_of_query", "1"), ("send_progress_in_http_headers", "0")];
/// The same, but a server may refuse them, as an older one does. Its plain answer to the ping then shows them to be off.
const WHERE_TAKEN: &[(&str, &str)] = &[("run_query_in_background", "0"), ("framing_output_format", "None")];

/// How to reach a server.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ClickHouseConfig {
    /// Such as `https://ch-1:8443`.
    pub url: String,
    /// `None` means the one in the URL, else ClickHouse's `default`.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<String>,
    /// Authorities to trust beside the system's, as PEM.
    pub ca: Option<String>,
}

pub(super) enum Failure {
    /// The server certainly does not have the statement.
    NotSent(String),
    Answered(Outcome),
    /// The server may have the statement.
    Unanswered(String),
}

pub(super) struct Server {
    client: Client,
    url: Url,
    credentials: Option<(String, Option<String>)>,
    /// Those of [`WHERE_TAKEN`] that it has refused.
    refused_settings: Mutex<Vec<&'static str>>,
}

/// Whether ddlq sets this parameter on every request.
pub(super) fn is_fixed(name: &str) -> bool {
    ALWAYS.iter().chain(WHERE_TAKEN).any(|(fixed, _)| *fixed == name)
}

impl Server {
    pub(super) fn new(config: ClickHouseConfig) -> Result<Self, Unavailable> {
        ddlq_store::install_tls_provider();
        let url = Url::parse(&config.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Unavailable("the ClickHouse URL is not valid; write it as http://HOST:8123 or https://HOST:8443".into())
        })?;
        // A kept connection that the server has just closed would put a statement in doubt for nothing.
        let mut builder = Client::builder()
            .pool_max_idle_per_host(0)
            .connect_timeout(Duration::from_secs(5))
            .tcp_keepalive(Duration::from_secs(30))
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(url.scheme() == "https")
            .no_proxy();
        let unusable =
            |error| Unavailable(format!("the ClickHouse CA certificate cannot be used ({error}); give it as PEM"));
        for certificate in Certificate::from_pem_bundle(config.ca.unwrap_or_default().as_bytes()).map_err(unusable)? {
            builder = builder.add_root_certificate(certificate);
        }
        let user = config.user.or(config.password.as_ref().map(|_| "default".into()));
        Ok(Self {
            client: builder.build().map_err(unusable)?,
            url,
            credentials: user.map(|user| (user, config.password)),
            refused_settings: Mutex::default(),
        })
    }

    /// Checks that ClickHouse answers, and finds out afresh which settings it takes, since it may have been upgraded.
    pub(super) async fn ping(&self) -> Result<(), Failure> {
        self.refused_settings.lock().clear();
        match self.select("SELECT 1").await?.trim() {
            "1" => Ok(()),
            _ => Err(Failure::NotSent("its answer to SELECT 1 is not 1".into())),
        }
    }

    /// Runs a short query, and returns its result as TabSeparated.
    pub(super) async fn select(&self, sql: &str) -> Result<String, Failure> {
        loop {
            let answer = self.post(sql, &[("default_format", "TabSeparated")], Some(QUICK_QUERY)).await;
            if let Err(Failure::Answered(Outcome { message, .. })) = &answer
                && let Some((name, _)) = self.optional_settings().iter().find(|(name, _)| message.contains(name))
            {
                self.refused_settings.lock().push(name);
                continue;
            }
            return answer;
        }
    }

    /// Sends a statement once, and waits for as long as it runs.
    pub(super) async fn run(&self, sql: &str, parameters: &[(&str, &str)]) -> Result<String, Failure> {
        self.post(sql, parameters, None).await
    }

    pub(super) fn unavailable(&self, failure: Failure) -> Unavailable {
        let (Failure::NotSent(cause) | Failure::Unanswered(cause) | Failure::Answered(Outcome { message: cause, .. })) =
            failure;
        let address = self.url.origin().ascii_serialization();
        let cause = ddlq_protocol::mask::message(&cause);
        Unavailable(format!(
            "ClickHouse at {address} cannot be used: {cause}; check the URL, the user and password, and the limits and \
             headers of any proxy in between"
        ))
    }

    fn optional_settings(&self) -> Vec<(&'static str, &'static str)> {
        let refused = self.refused_settings.lock();
        WHERE_TAKEN.iter().copied().filter(|(name, _)| !refused.contains(name)).collect()
    }

    async fn post(&self, sql: &str, parameters: &[(&str, &str)], timeout: Option<Duration>) -> Result<String, Failure> {
        let mut request = self.client.post(self.url.clone()).body(sql.to_owned());
        request = request.query(parameters).query(ALWAYS).query(&self.optional_settings());
        if let Some((user, password)) = &self.credentials {
            request = request.basic_auth(user, password.as_ref());
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        read_answer(request.send().await.map_err(transport_failure)?).await
    }
}

/// A proxy or some other service may be what answers, so only ClickHouse's own headers show success.
async fn read_answer(response: Response) -> Result<String, Failure> {
    let status = response.status();
    let headers = response.headers();
    let is_from_clickhouse = headers.keys().any(|name| name.as_str().starts_with("x-clickhouse-"));
    let code_in_header = headers.get("x-clickhouse-exception-code").and_then(|code| code.to_str().ok()?.parse().ok());
    let body = response.text().await.map_err(transport_failure)?;
    // An error that comes after the first rows follows them, under status 200.
    let code_in_body =
        body.lines().find_map(|line| line.strip_prefix("Code: ")?.split([',', '.']).next()?.parse().ok());
    match code_in_header.or(code_in_body).filter(|code| *code != 0) {
        Some(code) => Err(Failure::Answered(Outcome::failure(code, body.trim_end()))),
        None if status.is_success() && is_from_clickhouse => Ok(body),
        None if status.is_success() => {
            Err(Failure::Unanswered(format!("HTTP status {status} came without ClickHouse's X-ClickHouse headers")))
        }
        None if proves_refusal(status) => Err(Failure::NotSent(format!("HTTP status {status}"))),
        None => Err(Failure::Unanswered(format!("HTTP status {status}"))),
    }
}

/// What a proxy says instead of passing a request on. It may say 408, 502 or 503 after it has done so.
fn proves_refusal(status: StatusCode) -> bool {
    status.is_redirection()
        || matches!(status.as_u16(), 400 | 401 | 403 | 404 | 405 | 407 | 411 | 413 | 414 | 429 | 431)
}

fn transport_failure(error: reqwest::Error) -> Failure {
    let was_sent = !error.is_connect() && !error.is_builder();
    // The URL holds the entry's settings, which may be secret.
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |cause| (*cause).source())
        .last()
        .map_or(error.to_string(), ToString::to_string);
    if was_sent { Failure::Unanswered(cause) } else { Failure::NotSent(cause) }
}

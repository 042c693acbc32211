//! A ClickHouse server, over HTTP or HTTPS.

use std::error::Error as _;
use std::time::Duration;

use async_trait::async_trait;
use ddlq_protocol::escape::quote_string;
use ddlq_protocol::{Outcome, Statement, codes};
use reqwest::{Certificate, Client, Url};

use super::{Engine, Executed, Task, Unavailable};

const QUICK_QUERY: Duration = Duration::from_secs(30);
/// URL parameters that are not settings of the statement, and so must not come from an entry.
const RESERVED: &[&str] = &[
    "buffer_size",
    "close_session",
    "compress",
    "database",
    "decompress",
    "default_format",
    "password",
    "query",
    "query_id",
    "quota_key",
    "role",
    "send_progress_in_http_headers",
    "session_check",
    "session_id",
    "session_timeout",
    "stacktrace",
    "user",
    "wait_end_of_query",
];
/// Unknown user, wrong password, password required, address not allowed, authentication failed.
const LOGIN_FAILURES: &[i32] = &[192, 193, 194, 195, 516];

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

/// Runs statements on a ClickHouse server and passes its error codes through.
pub struct ClickHouseEngine {
    client: Client,
    url: Url,
    credentials: Option<(String, Option<String>)>,
}

enum Failure {
    NotSent(String),
    Answered(Outcome),
    /// The server may have the statement.
    Unanswered(String),
}

impl ClickHouseEngine {
    /// Checks the settings. Nothing is sent yet.
    pub fn new(config: ClickHouseConfig) -> Result<Self, Unavailable> {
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
        })
    }

    /// Runs a short query, and returns its result as TabSeparated.
    pub async fn query(&self, sql: &str) -> Result<String, Unavailable> {
        self.post(sql.into(), &[], Some(QUICK_QUERY)).await.map_err(|failure| match failure {
            Failure::NotSent(cause)
            | Failure::Unanswered(cause)
            | Failure::Answered(Outcome { message: cause, .. }) => self.unavailable(&cause),
        })
    }

    fn unavailable(&self, cause: &str) -> Unavailable {
        let (address, cause) = (self.url.origin().ascii_serialization(), ddlq_protocol::mask::message(cause));
        Unavailable(format!("ClickHouse at {address} cannot be used: {cause}; check the URL, user and password"))
    }

    async fn post(
        &self,
        sql: String,
        parameters: &[(&str, &str)],
        timeout: Option<Duration>,
    ) -> Result<String, Failure> {
        // Without wait_end_of_query a late error would come after a 200.
        let mut request =
            self.client.post(self.url.clone()).query(&[("wait_end_of_query", "1")]).query(parameters).body(sql);
        if let Some((user, password)) = &self.credentials {
            request = request.basic_auth(user, password.as_ref());
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let response = request.send().await.map_err(transport_failure)?;
        // A server whose profile sends progress has said 200 before it knows how the statement ends.
        let late_code =
            response.headers().get("x-clickhouse-exception-code").and_then(|code| code.to_str().ok()?.parse().ok());
        let (status, body) = (response.status(), response.text().await.map_err(transport_failure)?);
        let code = late_code.or_else(|| body.strip_prefix("Code: ")?.split([',', '.']).next()?.parse().ok());
        match code.filter(|code| *code != 0) {
            None if status.is_success() => Ok(body),
            Some(code) => Err(Failure::Answered(Outcome::failure(code, body.trim_end()))),
            None if status.is_server_error() => Err(Failure::Unanswered(format!("HTTP status {status}"))),
            None => Err(Failure::NotSent(format!("HTTP status {status}"))),
        }
    }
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

#[async_trait]
impl Engine for ClickHouseEngine {
    async fn prepare(&self, task: &Task) -> Result<bool, Unavailable> {
        let statement = Statement::new(&task.statement);
        let Some(table) = statement.tables().into_iter().next().filter(|_| statement.runs_once_per_shard()) else {
            return self.query("SELECT 1").await.map(|_| false);
        };
        let database = table
            .database
            .as_ref()
            .or(task.database.as_ref())
            .map_or("currentDatabase()".into(), |name| quote_string(name));
        let engine = self
            .query(&format!(
                "SELECT engine FROM system.tables WHERE database = {database} AND name = {}",
                quote_string(&table.name)
            ))
            .await?;
        Ok(engine.starts_with("Replicated") || engine.starts_with("Shared"))
    }

    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        let settings =
            task.settings.iter().map(|(name, value)| (&**name, &**value)).filter(|(name, _)| !RESERVED.contains(name));
        let own = [("query_id", &*task.id)]
            .into_iter()
            .chain(task.database.as_deref().map(|database| ("database", database)));
        let parameters: Vec<_> = settings.chain(own).collect();
        let kill = async {
            task.cancelled.cancelled().await;
            // The statement may not have arrived yet, and only its own answer says how it ended.
            loop {
                if let Err(problem) =
                    self.query(&format!("KILL QUERY WHERE query_id = {} ASYNC", quote_string(&task.id))).await
                {
                    tracing::warn!("{problem}");
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let answer = tokio::select! {
            answer = self.post(format!("/* ddl_entry={} */ {}", task.entry, task.statement), &parameters, None) => answer,
            never = kill => never,
        };
        Ok(Executed::from(match answer {
            Ok(_) => Outcome::SUCCESS,
            // `DROP USER nobody` fails with the same codes as a login, so ask whether the login still works.
            Err(Failure::Answered(outcome)) if LOGIN_FAILURES.contains(&outcome.code) => {
                match self.post("SELECT 1".into(), &[], Some(QUICK_QUERY)).await {
                    Err(Failure::Answered(login)) if login.code == outcome.code => {
                        return Err(self.unavailable(&login.message));
                    }
                    _ => outcome,
                }
            }
            Err(Failure::Answered(outcome)) => outcome,
            Err(Failure::NotSent(cause)) => return Err(self.unavailable(&cause)),
            Err(Failure::Unanswered(cause)) => Outcome::failure(
                codes::UNFINISHED,
                format!(
                    "In doubt: ClickHouse gave no answer ({cause}), so the statement may have run, may \
                     still be running, or may not have. It was not sent again. Look for query_id {} on that server.",
                    task.id
                ),
            ),
        }))
    }
}

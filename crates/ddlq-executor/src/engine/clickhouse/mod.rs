//! A ClickHouse server, over HTTP or HTTPS.

mod host_urls;
mod http;
mod queued;

use std::time::Duration;

use async_trait::async_trait;
use ddlq_protocol::escape::quote_string;
use ddlq_protocol::script::entry_comment;
use ddlq_protocol::{Outcome, Statement, codes};

use super::{Engine, Executed, Task, Unavailable};
pub use host_urls::HostUrls;
pub use http::ClickHouseConfig;
use http::{Failure, Server};
pub(crate) use queued::database_of;

/// URL parameters that are not settings of the statement, and so must not come from an entry.
const RESERVED: &[&str] = &[
    "buffer_size",
    "client_protocol_version",
    "close_session",
    "compress",
    "compression",
    "database",
    "decompress",
    "default_format",
    "enable_http_compression",
    "http_response_headers",
    "http_wait_end_of_query",
    "http_write_exception_in_output_format",
    "password",
    "query",
    "query_id",
    "quota_key",
    "role",
    "session_check",
    "session_id",
    "session_timeout",
    "stacktrace",
    "user",
];
/// Unknown user, wrong password, password required, address not allowed, authentication failed.
const LOGIN_FAILURES: &[i32] = &[192, 193, 194, 195, 516];

/// Runs statements on a ClickHouse server and passes its error codes through.
pub struct ClickHouseEngine {
    server: Server,
}

impl ClickHouseEngine {
    /// Checks the settings. Nothing is sent yet.
    pub fn new(config: ClickHouseConfig) -> Result<Self, Unavailable> {
        Ok(Self { server: Server::new(config)? })
    }

    /// Runs a short query, and returns its result as TabSeparated.
    pub async fn query(&self, sql: &str) -> Result<String, Unavailable> {
        match self.server.select(sql).await {
            // Older servers answer a KILL that finds nothing with no rows.
            Err(Failure::Answered(Outcome { code: codes::NOTHING_TO_KILL, .. })) => Ok(String::new()),
            answer => answer.map_err(|failure| self.server.unavailable(failure)),
        }
    }

    async fn send(&self, task: &Task) -> Result<String, Failure> {
        let mut parameters = vec![("query_id", &*task.id)];
        parameters.extend(task.database.as_deref().map(|database| ("database", database)));
        for (name, value) in &task.settings {
            if !RESERVED.contains(&&**name) && !http::is_fixed(name) {
                parameters.push((name, value));
            }
        }
        let sql = format!("{} {}", entry_comment(&task.entry), task.statement);
        let answer = self.server.run(&sql, &parameters).await;
        if let Err(Failure::Answered(failure)) = &answer
            && let Some(plainer) = queued::without_refused_uuids(&sql, failure)
        {
            return self.server.run(&plainer, &parameters).await;
        }
        answer
    }

    /// Kills again and again, since the statement may not have arrived yet, and only its own answer says how it ended.
    /// Returns if that answer must have been lost.
    async fn kill_when_asked(&self, task: &Task) -> Failure {
        const SECONDS_UNSEEN: u32 = 5;
        task.cancelled.cancelled().await;
        let mut unseen = 0;
        while unseen < SECONDS_UNSEEN {
            // For a cancelled task, asking also kills.
            match self.is_running(task).await {
                Ok(false) => unseen += 1,
                Ok(true) | Err(_) => unseen = 0,
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Failure::Unanswered("it was to be killed, and the server does not list it".into())
    }

    async fn kill(&self, task: &Task) {
        if let Err(problem) = self.query(&format!("KILL QUERY WHERE query_id = {} ASYNC", quote_string(&task.id))).await
        {
            tracing::warn!("{problem}");
        }
    }
}

#[async_trait]
impl Engine for ClickHouseEngine {
    async fn prepare(&self, task: &Task) -> Result<bool, Unavailable> {
        self.server.ping().await.map_err(|failure| self.server.unavailable(failure))?;
        let statement = Statement::new(&task.statement);
        let Some(table) = statement.tables().into_iter().next().filter(|_| statement.runs_once_per_shard()) else {
            return Ok(false);
        };
        let database = database_of(&table, task.database.as_deref());
        let name = quote_string(&table.name);
        let sql = format!("SELECT engine FROM system.tables WHERE database = {database} AND name = {name}");
        let engine = self.query(&sql).await?;
        Ok(engine.starts_with("Replicated") || engine.starts_with("Shared"))
    }

    async fn refusal(&self, task: &Task) -> Result<Option<Outcome>, Unavailable> {
        queued::refusal(&self.server, task).await.map_err(|failure| self.server.unavailable(failure))
    }

    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        let answer = tokio::select! {
            answer = self.send(task) => answer,
            failure = self.kill_when_asked(task) => Err(failure),
        };
        Ok(Executed::from(match answer {
            // A server's own worker lets a KILL pass that finds nothing, as it will on most hosts.
            Ok(_) | Err(Failure::Answered(Outcome { code: codes::NOTHING_TO_KILL, .. })) => Outcome::SUCCESS,
            // `DROP USER nobody` fails with the same codes as a login, so ask whether the login still works.
            Err(Failure::Answered(outcome)) if LOGIN_FAILURES.contains(&outcome.code) => {
                match self.server.select("SELECT 1").await {
                    Err(Failure::Answered(login)) if login.code == outcome.code => {
                        return Err(self.server.unavailable(Failure::Answered(login)));
                    }
                    _ => outcome,
                }
            }
            Err(Failure::Answered(outcome)) => outcome,
            Err(failure @ Failure::NotSent(_)) => return Err(self.server.unavailable(failure)),
            Err(Failure::Unanswered(cause)) => Outcome::in_doubt(&format!(
                "ClickHouse gave no answer ({cause}), so the statement may or may not have taken effect. It was not sent \
                 again. Look for query_id {} on that server.",
                task.id
            )),
        }))
    }

    async fn is_running(&self, task: &Task) -> Result<bool, Unavailable> {
        if task.cancelled.is_cancelled() {
            self.kill(task).await;
        }
        // Some proxies replace the query id, so the comment counts too.
        let id = quote_string(&task.id);
        let comment = quote_string(&entry_comment(&task.entry));
        let sql =
            format!("SELECT count() FROM system.processes WHERE query_id = {id} OR position(query, {comment}) = 1");
        match self.server.select(&sql).await {
            Ok(count) => Ok(!matches!(count.trim(), "" | "0")),
            Err(Failure::Answered(Outcome { code: codes::ACCESS_DENIED, .. })) => Err(Unavailable(format!(
                "cannot tell whether {} is still running; grant the worker's user SELECT ON system.processes",
                task.entry
            ))),
            Err(failure) => Err(self.server.unavailable(failure)),
        }
    }
}

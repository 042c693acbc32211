//! `ddlq serve` with all its ports, and what its process uses.

use std::process::Command;
use std::time::Duration;

use arrow_flight::error::FlightError;
use arrow_flight::sql::client::FlightSqlServiceClient;
use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;
use tonic::transport::{Channel, Endpoint};

use crate::{Running, ddlq_command, free_port};

pub struct Served {
    pub process: Running,
    pub flight_port: u16,
    pub http_port: u16,
    pub metrics_port: u16,
    token: Option<String>,
    client: reqwest::Client,
}

/// What came back over HTTP.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// ClickHouse's code for the error, or 0.
    pub code: i32,
    pub text: String,
}

impl Served {
    /// With no token.
    pub async fn start(arguments: &[&str]) -> Self {
        Self::launch(ddlq_command(&[&["serve"], arguments].concat()), None).await
    }

    pub async fn with_token(arguments: &[&str], token: &str) -> Self {
        Self::launch(ddlq_command(&[&["serve"], arguments].concat()), Some(token)).await
    }

    /// `command` is a `ddlq serve` with no addresses.
    pub async fn launch(mut command: Command, token: Option<&str>) -> Self {
        let [flight_port, http_port, metrics_port] = [free_port(), free_port(), free_port()];
        for (flag, port) in
            [("--listen", flight_port), ("--http-listen", http_port), ("--metrics-listen", metrics_port)]
        {
            command.arg(flag).arg(format!("127.0.0.1:{port}"));
        }
        let mut process = Running::start(command.envs(token.map(|token| ("DDLQ_TOKEN", token))));
        for line in ["Flight SQL on", "HTTP interface on", "metrics on"] {
            process.logged(line).await;
        }
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        Self { process, flight_port, http_port, metrics_port, token: token.map(String::from), client }
    }

    /// For a release from before the other ports. `command` is a `ddlq serve` with no address.
    pub async fn flight_only(mut command: Command) -> Self {
        let flight_port = free_port();
        let mut process = Running::start(command.arg("--listen").arg(format!("127.0.0.1:{flight_port}")));
        process.logged("Flight SQL on").await;
        Self { process, flight_port, http_port: 0, metrics_port: 0, token: None, client: reqwest::Client::new() }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.http_port)
    }

    /// Over HTTP, on a new connection.
    pub async fn ask(&self, sql: &str) -> Answer {
        let request = self.client.post(self.url()).basic_auth("default", self.token.as_ref()).body(sql.to_owned());
        let no_answer = |error| -> ! { panic!("{error:?}: {sql}") };
        let response = request.send().await.unwrap_or_else(|error| no_answer(error));
        let code = response.headers().get("x-clickhouse-exception-code");
        Answer {
            status: response.status().as_u16(),
            code: code.map_or(0, |code| code.to_str().unwrap().parse().unwrap()),
            text: response.text().await.unwrap_or_else(|error| no_answer(error)),
        }
    }

    /// Of a query that must succeed, with `|` between values.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        let answer = self.ask(sql).await;
        assert_eq!(answer.status, 200, "{sql}: {}", answer.text);
        answer.text.lines().map(|line| line.replace('\t', "|")).collect()
    }

    pub async fn metrics(&self) -> String {
        let url = format!("http://127.0.0.1:{}/metrics", self.metrics_port);
        self.client.get(url).send().await.unwrap().text().await.unwrap()
    }

    pub fn flight_client(&self) -> FlightSqlServiceClient<Channel> {
        let endpoint = Endpoint::from_shared(format!("http://127.0.0.1:{}", self.flight_port)).unwrap();
        let mut client = FlightSqlServiceClient::new(endpoint.connect_lazy());
        if let Some(token) = &self.token {
            client.set_token(token.clone());
        }
        client
    }

    /// On a new connection, as Grafana does it.
    pub async fn over_flight(&self, sql: &str) -> Result<Vec<RecordBatch>, FlightError> {
        let mut client = self.flight_client();
        let ticket = client.execute(sql.into(), None).await?.endpoint.remove(0).ticket.unwrap();
        client.do_get(ticket).await?.try_collect().await
    }

    pub fn resident_mebibytes(&self) -> usize {
        self.status_mebibytes("VmRSS:")
    }

    pub fn peak_mebibytes(&self) -> usize {
        self.status_mebibytes("VmHWM:")
    }

    fn status_mebibytes(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let (_, rest) = status.split_once(field).expect("the server has died");
        rest.split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
    }

    /// The processor time of all its threads so far.
    pub fn work_done(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id())).unwrap();
        let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        Duration::from_millis(10 * user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
    }

    /// Waits until it does nothing, and returns the processor time that it used until then.
    pub async fn work_until_idle(&self) -> Duration {
        let at_first = self.work_done();
        crate::eventually("the server's work stops", async || {
            let before = self.work_done();
            tokio::time::sleep(Duration::from_millis(150)).await;
            (self.work_done() == before).then_some(before - at_first)
        })
        .await
    }

    /// Does `work`, and fails as soon as the server has held more than `cap` mebibytes.
    pub async fn under_cap<T>(&self, cap: usize, what: &str, work: impl Future<Output = T>) -> T {
        let check = || assert!(self.peak_mebibytes() <= cap, "{} MiB, past {cap}: {what}", self.peak_mebibytes());
        let mut work = std::pin::pin!(work);
        loop {
            let outcome = tokio::time::timeout(Duration::from_millis(10), &mut work).await;
            check();
            if let Ok(value) = outcome {
                return value;
            }
        }
    }
}

//! The queue that is measured, and a server on it.

use arrow_flight::error::FlightError;
use arrow_flight::sql::client::FlightSqlServiceClient;
use datafusion::arrow::array::RecordBatch;
use ddlq_tests::{Running, Scene, ddlq_command, free_port};
use futures::TryStreamExt;
use tonic::transport::Endpoint;
use zookeeper_client::{Acls, Client, CreateMode};

pub const QUEUE: &str = "/clickhouse/task_queue/ddl";
/// How many of the newest entries the first host has not finished. All else is finished.
pub const BEHIND: usize = 5;

pub fn host_names(hosts: usize) -> Vec<String> {
    (0..hosts).map(|number| format!("ch-{number}.example.com")).collect()
}

pub fn statement(number: usize) -> String {
    format!("ALTER TABLE shop.orders ON CLUSTER main (ADD COLUMN IF NOT EXISTS c{number} String)")
}

pub async fn fill(address: &str, entries: usize, hosts: usize) {
    fill_leaving(address, entries, hosts, BEHIND).await;
}

/// The first host has not finished the newest `behind` entries.
pub async fn fill_leaving(address: &str, entries: usize, hosts: usize, behind: usize) {
    Scene::on_zookeeper(address).await;
    let client = Client::connect(address).await.unwrap();
    let names = host_names(hosts);
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for number in 0..entries {
        add_entry(&client, number, &names, &names[usize::from(number + behind >= entries)..]).await;
    }
}

pub async fn add_entry(client: &Client, number: usize, hosts: &[&str], finishers: &[&str]) {
    let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
    let (path, mut writer) = (format!("{QUEUE}/query-{number:010}"), client.new_multi_writer());
    writer.add_create(&path, &Scene::entry(&statement(number), hosts).to_bytes(), &options).unwrap();
    for directory in ["active", "finished"] {
        writer.add_create(&format!("{path}/{directory}"), b"", &options).unwrap();
    }
    for host in finishers {
        writer.add_create(&format!("{path}/finished/{}", Scene::id(host)), b"0\n", &options).unwrap();
    }
    writer.commit().await.unwrap();
}

/// `ddlq serve`, with its default limits.
pub struct Server {
    pub process: Running,
    port: u16,
}

impl Server {
    pub async fn start(zookeeper: &str) -> Self {
        let port = free_port();
        let listen = format!("127.0.0.1:{port}");
        let mut process = Running::start(&mut ddlq_command(&["serve", "--zookeeper", zookeeper, "--listen", &listen]));
        process.logged("Flight SQL on").await;
        Self { process, port }
    }

    /// On a new connection, as Grafana does it.
    pub async fn query(&self, sql: &str) -> Result<Vec<RecordBatch>, FlightError> {
        let channel = Endpoint::from_shared(format!("http://127.0.0.1:{}", self.port)).unwrap().connect_lazy();
        let mut client = FlightSqlServiceClient::new(channel);
        let ticket = client.execute(sql.into(), None).await?.endpoint.remove(0).ticket.unwrap();
        client.do_get(ticket).await?.try_collect().await
    }
}

//! The queue that is measured.

use ddlq_tests::Scene;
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

/// In the cleaner's order.
pub async fn remove_entry(client: &Client, number: usize, hosts: &[&str]) {
    let path = format!("{QUEUE}/{}", ddlq_protocol::entry_name(number as u64));
    let mut children = vec!["/active".to_owned()];
    children.extend(hosts.iter().map(|host| format!("/finished/{}", Scene::id(host))));
    children.extend(["/finished".into(), String::new()]);
    let mut writer = client.new_multi_writer();
    for child in children {
        writer.add_delete(&format!("{path}{child}"), None).unwrap();
    }
    writer.commit().await.unwrap();
}

//! Request patterns on the bare client. They parse nothing and print only their milliseconds, less connecting.

use std::time::Instant;

use futures::{StreamExt, stream};
use zookeeper_client::{Client, MultiReadResult};

use crate::measure::milliseconds;
use crate::setup::QUEUE;

/// The children for a listing, and nothing for data.
pub async fn multi(client: &Client, paths: &[String], lists: bool) -> Vec<Vec<String>> {
    let mut reader = client.new_multi_reader();
    for path in paths {
        if lists { reader.add_get_children(path) } else { reader.add_get_data(path) }.unwrap();
    }
    let children = |item| match item {
        MultiReadResult::Children { children } => children,
        MultiReadResult::Error { err } => panic!("{err}"),
        _ => Vec::new(),
    };
    reader.commit().await.unwrap().into_iter().map(children).collect()
}

fn directories(entries: &[String]) -> Vec<String> {
    entries.iter().flat_map(|entry| [format!("{entry}/active"), format!("{entry}/finished")]).collect()
}

/// ClickHouse's table on Keeper: all entries, all listings, then each entry's marks in turn. Only a batch past ZooKeeper's
/// limit on a request is split.
async fn replay(client: &Client, entries: &[String]) {
    for entries in entries.chunks(5000) {
        multi(client, entries, false).await;
        for (entry, listings) in entries.iter().zip(multi(client, &directories(entries), true).await.chunks(2)) {
            let marks: Vec<_> = listings[1].iter().map(|host| format!("{entry}/finished/{host}")).collect();
            multi(client, &marks, false).await;
        }
    }
}

/// The same znodes in large multi-reads, several at a time.
async fn floor(client: &Client, entries: &[String]) {
    let read = async |entries: &[String]| {
        let paths = directories(entries);
        let (_, listings) = tokio::join!(multi(client, entries, false), multi(client, &paths, true));
        let marks: Vec<_> = paths
            .iter()
            .zip(listings)
            .flat_map(|(path, names)| names.into_iter().map(move |name| format!("{path}/{name}")))
            .collect();
        stream::iter(marks.chunks(1000))
            .for_each_concurrent(4, async |batch| drop(multi(client, batch, false).await))
            .await;
    };
    stream::iter(entries.chunks(250)).for_each_concurrent(2, read).await;
}

/// Only the listings, which without the entries' hosts cannot show who has not started.
async fn statuses(client: &Client, entries: &[String]) {
    let read = async |entries: &[String]| drop(multi(client, &directories(entries), true).await);
    stream::iter(entries.chunks(250)).for_each_concurrent(2, read).await;
}

pub async fn run(pattern: &str, address: &str) {
    let client =
        Client::connector().with_session_timeout(std::time::Duration::from_secs(60)).connect(address).await.unwrap();
    let started = Instant::now();
    let entries: Vec<_> =
        client.list_children(QUEUE).await.unwrap().iter().map(|name| format!("{QUEUE}/{name}")).collect();
    match pattern {
        "floor" => floor(&client, &entries).await,
        "statuses" => statuses(&client, &entries).await,
        _ => replay(&client, &entries).await,
    }
    eprintln!("{}", milliseconds(started));
}

//! Batched reads: multi-reads where they are safe, pipelined single requests elsewhere.
//!
//! Keeper frames a failed item of a multi-read differently from ZooKeeper, and the client then misreads the rest. So a
//! reply counts only if it has one item of the right kind for each request and, on Keeper, ends with a known node.

use std::ops::Range;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use zookeeper_client as zk;

use super::faults::{is_connection_fault, refusal};
use super::link::Link;
use super::reply_size::ReplySize;
use crate::{Expect, Meter, Node, Result, Stat, path};

const MAX_ITEMS: usize = 1000;
const BATCHES_IN_FLIGHT: usize = 4;
/// Well below ZooKeeper's 1 MB limit on a request.
const MAX_REQUEST_BYTES: usize = 256 * 1024;
/// A full multi-read takes as many permits as this many single requests.
const FULL_BATCH_WEIGHT: usize = 16;

/// One kind of read.
pub(super) trait Readable: Sized + Send {
    fn add(reader: &mut zk::MultiReader, path: &str) -> Result<(), zk::Error>;
    fn from_item(item: zk::MultiReadResult) -> Option<Self>;
    fn read_one(client: zk::Client, path: String) -> BoxFuture<'static, Result<Self, zk::Error>>;
    fn bytes(&self) -> usize;
    fn reply_size(link: &Link) -> &ReplySize;
}

impl Readable for Node {
    fn add(reader: &mut zk::MultiReader, path: &str) -> Result<(), zk::Error> {
        reader.add_get_data(path)
    }

    fn from_item(item: zk::MultiReadResult) -> Option<Self> {
        if let zk::MultiReadResult::Data { data, stat } = item { Some(node(data, stat)) } else { None }
    }

    fn read_one(client: zk::Client, path: String) -> BoxFuture<'static, Result<Self, zk::Error>> {
        async move { client.get_data(&path).await.map(|(data, stat)| node(data, stat)) }.boxed()
    }

    fn bytes(&self) -> usize {
        self.data.len()
    }

    fn reply_size(link: &Link) -> &ReplySize {
        &link.data_size
    }
}

impl Readable for Vec<String> {
    fn add(reader: &mut zk::MultiReader, path: &str) -> Result<(), zk::Error> {
        reader.add_get_children(path)
    }

    fn from_item(item: zk::MultiReadResult) -> Option<Self> {
        if let zk::MultiReadResult::Children { children } = item { Some(children) } else { None }
    }

    fn read_one(client: zk::Client, path: String) -> BoxFuture<'static, Result<Self, zk::Error>> {
        async move { client.list_children(&path).await }.boxed()
    }

    fn bytes(&self) -> usize {
        self.iter().map(String::len).sum()
    }

    fn reply_size(link: &Link) -> &ReplySize {
        &link.listing_size
    }
}

fn node(data: Vec<u8>, stat: zk::Stat) -> Node {
    let stat = Stat {
        czxid: stat.czxid,
        mzxid: stat.mzxid,
        pzxid: stat.pzxid,
        ctime: stat.ctime,
        mtime: stat.mtime,
        version: stat.version,
        cversion: stat.cversion,
        aversion: stat.aversion,
        ephemeral_owner: stat.ephemeral_owner,
        data_length: stat.data_length,
        num_children: stat.num_children,
    };
    Node { data: data.into(), stat }
}

pub(super) async fn read<T: Readable>(
    session: &Link,
    paths: &[String],
    expect: Expect,
    meter: &Meter,
) -> Result<Vec<Result<T>>> {
    let is_keeper = session.features.keeper_sentinel.is_some();
    let would_be_spoiled = is_keeper && expect == Expect::MaybeMissing;
    if paths.len() == 1 || !session.features.multi_read || would_be_spoiled {
        return singly(session, paths, meter).await;
    }
    let request_item_bytes = paths.iter().map(String::len).max().unwrap_or(0) + session.config.chroot.len() + 16;
    let most_items = (MAX_REQUEST_BYTES / request_item_bytes).clamp(1, MAX_ITEMS);

    // Each batch is cut only when it is sent, so that it gains from the replies before it.
    let mut start = 0;
    let batches = std::iter::from_fn(|| {
        let length = most_items.min(T::reply_size(session).items_that_fit());
        let batch = start..paths.len().min(start + length);
        start = batch.end;
        (!batch.is_empty()).then_some(batch)
    });
    let read_batch = |batch: Range<usize>| async move {
        match together(session, &paths[batch.clone()], meter).await? {
            Some(items) => Ok(items),
            None => singly(session, &paths[batch], meter).await,
        }
    };
    stream::iter(batches).map(read_batch).buffered(BATCHES_IN_FLIGHT).try_concat().await
}

/// `None` if the reply cannot be trusted.
async fn together<T: Readable>(session: &Link, paths: &[String], meter: &Meter) -> Result<Option<Vec<Result<T>>>> {
    let sentinel = &session.features.keeper_sentinel;
    let request = |client: zk::Client| async move {
        let mut reader = client.new_multi_reader();
        for path in paths {
            T::add(&mut reader, &session.on_server(path))?;
        }
        if let Some(sentinel) = sentinel {
            reader.add_get_data(sentinel.path)?;
        }
        meter.add_requests(1, paths.len());
        reader.commit().await
    };
    let weight = (paths.len() * FULL_BATCH_WEIGHT).div_ceil(MAX_ITEMS);
    let Ok(mut items) = session.send(weight, request).await? else { return Ok(None) };
    if let Some(sentinel) = sentinel {
        let last = items.pop().and_then(Node::from_item);
        if !last.is_some_and(|node| node.data == sentinel.data && node.stat.czxid == sentinel.czxid) {
            return Ok(None);
        }
    }
    if items.len() != paths.len() {
        return Ok(None);
    }

    let mut answers = Vec::with_capacity(paths.len());
    for (item, path) in items.into_iter().zip(paths) {
        answers.push(match item {
            zk::MultiReadResult::Error { err } if sentinel.is_some() || is_connection_fault(&err) => return Ok(None),
            zk::MultiReadResult::Error { err } => Err(refusal(err, path)),
            item => match T::from_item(item) {
                Some(value) => Ok(value),
                None => return Ok(None),
            },
        });
    }
    T::reply_size(session).observe(answers.len(), answers.iter().flatten().map(T::bytes).sum());
    Ok(Some(answers))
}

async fn singly<T: Readable>(session: &Link, paths: &[String], meter: &Meter) -> Result<Vec<Result<T>>> {
    let read_one = |at: usize| async move {
        let path = &paths[at];
        if let Err(error) = path::validate(path) {
            return Ok(Err(error));
        }
        meter.add_requests(1, 1);
        let answer = session.send(1, |client| T::read_one(client, session.on_server(path))).await?;
        Ok(answer.map_err(|error| refusal(error, path)))
    };
    stream::iter(0..paths.len()).map(read_one).buffered(session.config.max_in_flight).try_collect().await
}

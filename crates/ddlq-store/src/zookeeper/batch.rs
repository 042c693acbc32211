//! Batched reads: multi-reads where they are safe, pipelined single requests elsewhere.
//!
//! Keeper frames a failed item of a multi-read differently from ZooKeeper, and the client then misreads the rest. So a
//! reply counts only if it has one item of the right kind for each request and, on Keeper, ends with a known node.

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use zookeeper_client as zk;

use super::session::{ZooKeeperSession, is_connection_fault, refusal};
use crate::{Expect, Meter, Node, Result, Stat, path};

const MAX_ITEMS: usize = 1000;
/// Well below ZooKeeper's 1 MB limit on a request.
const MAX_REQUEST_BYTES: usize = 256 * 1024;
/// A full multi-read takes as many permits as this many single requests.
const FULL_BATCH_WEIGHT: usize = 16;

/// One kind of read.
pub(super) trait Readable: Sized + Send {
    fn add(reader: &mut zk::MultiReader, path: &str) -> Result<(), zk::Error>;
    fn from_item(item: zk::MultiReadResult) -> Option<Self>;
    fn read_one(client: zk::Client, path: String) -> BoxFuture<'static, Result<Self, zk::Error>>;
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
}

fn node(data: Vec<u8>, stat: zk::Stat) -> Node {
    let zk::Stat {
        czxid,
        mzxid,
        pzxid,
        ctime,
        mtime,
        version,
        cversion,
        aversion,
        ephemeral_owner,
        data_length,
        num_children,
    } = stat;
    let stat = Stat {
        czxid,
        mzxid,
        pzxid,
        ctime,
        mtime,
        version,
        cversion,
        aversion,
        ephemeral_owner,
        data_length,
        num_children,
    };
    Node { data: data.into(), stat }
}

pub(super) async fn read<T: Readable>(
    session: &ZooKeeperSession,
    paths: &[String],
    expect: Expect,
    meter: &Meter,
) -> Result<Vec<Result<T>>> {
    let features = &session.features;
    if paths.len() == 1 || !features.multi_read || features.keeper_sentinel.is_some() && expect != Expect::Present {
        return singly(session, paths, meter).await;
    }
    let longest = paths.iter().map(String::len).max().unwrap_or(0) + session.config.chroot.len() + 16;
    let batches = paths.chunks((MAX_REQUEST_BYTES / longest).clamp(1, MAX_ITEMS)).map(|batch| async move {
        match together(session, batch, meter).await? {
            Some(items) => Ok(items),
            None => singly(session, batch, meter).await,
        }
    });
    stream::iter(batches.collect::<Vec<_>>()).buffered(4).try_concat().await
}

/// `None` if the reply cannot be trusted.
async fn together<T: Readable>(
    session: &ZooKeeperSession,
    paths: &[String],
    meter: &Meter,
) -> Result<Option<Vec<Result<T>>>> {
    let sentinel = &session.features.keeper_sentinel;
    let request = |client: zk::Client| async move {
        let mut reader = client.new_multi_reader();
        for path in paths {
            T::add(&mut reader, &session.on_server(path))?;
        }
        if let Some((path, ..)) = sentinel {
            reader.add_get_data(path)?;
        }
        meter.add_requests(1, paths.len());
        reader.commit().await
    };
    let weight = (paths.len() * FULL_BATCH_WEIGHT).div_ceil(MAX_ITEMS);
    let Ok(mut items) = session.send(weight, request).await? else { return Ok(None) };
    if let Some((_, data, czxid)) = sentinel
        && !items.pop().and_then(Node::from_item).is_some_and(|node| node.data == *data && node.stat.czxid == *czxid)
    {
        return Ok(None);
    }
    if items.len() != paths.len() {
        return Ok(None);
    }
    let convert = |(item, path): (_, &String)| match item {
        zk::MultiReadResult::Error { err } if sentinel.is_some() || is_connection_fault(&err) => None,
        zk::MultiReadResult::Error { err } => Some(Err(refusal(err, path))),
        item => T::from_item(item).map(Ok),
    };
    Ok(items.into_iter().zip(paths).map(convert).collect())
}

async fn singly<T: Readable>(session: &ZooKeeperSession, paths: &[String], meter: &Meter) -> Result<Vec<Result<T>>> {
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

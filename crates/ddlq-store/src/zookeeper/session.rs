//! The operations of a [`Session`], as requests on a link.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use zookeeper_client as zk;

use super::batch;
use super::config::Acl;
use super::faults::{is_connection_fault, refusal};
use super::link::{Link, Lost};
use crate::znode::check_write;
use crate::{CreateMode, Expect, Meter, Node, Result, Session, StoreError, Update, Watch, WriteOp, path};

impl Link {
    async fn write<T, F: Future<Output = Result<T, zk::Error>>>(
        &self,
        path: &str,
        data: &[u8],
        request: impl FnOnce(zk::Client, String) -> F,
    ) -> Result<T> {
        check_write(path, data)?;
        match self.send(1, |client| request(client, self.on_server(path))).await {
            // The reply cannot be decoded, so it does not say what became of the write.
            Ok(Err(zk::Error::UnexpectedError(_) | zk::Error::UnmarshalError { .. })) => {
                self.retire();
                Err(StoreError::OutcomeUnknown(path.into()))
            }
            Ok(answer) => answer.map_err(|error| refusal(error, path)),
            Err(Lost { was_sent: true, .. }) => Err(StoreError::OutcomeUnknown(path.into())),
            Err(lost) => Err(lost.into()),
        }
    }

    /// Sends the operations that `add` puts in a multi. `paths` has one path for each, to name the one that fails.
    async fn write_together(
        &self,
        paths: &[&str],
        add: impl FnOnce(&mut zk::MultiWriter) -> Result<(), zk::Error>,
    ) -> Result<Vec<zk::MultiWriteResult>> {
        let request = |client: zk::Client, _| async move {
            let mut writer = client.new_multi_writer();
            add(&mut writer)?;
            match writer.commit().await {
                Ok(results) => Ok(Ok(results)),
                Err(zk::MultiWriteError::OperationFailed { index, source }) if !is_connection_fault(&source) => {
                    Ok(Err(refusal(source, paths.get(index).unwrap_or(&"/"))))
                }
                Err(
                    zk::MultiWriteError::OperationFailed { source, .. } | zk::MultiWriteError::RequestFailed { source },
                ) => Err(source),
            }
        };
        self.write(paths.last().unwrap_or(&"/"), b"", request).await?
    }

    fn create_options(&self, mode: CreateMode) -> zk::CreateOptions<'static> {
        let acls = match (self.config.acl, &self.config.identity) {
            (Some(Acl::Creator), _) | (None, Some(_)) => zk::Acls::creator_all(),
            (Some(Acl::Open), _) | (None, None) => zk::Acls::anyone_all(),
        };
        match mode {
            CreateMode::Persistent => zk::CreateMode::Persistent.with_acls(acls),
            CreateMode::Ephemeral => zk::CreateMode::Ephemeral.with_acls(acls),
            CreateMode::Sequential => zk::CreateMode::PersistentSequential.with_acls(acls),
        }
    }
}

fn name_of(path: &str) -> &str {
    path::split(path).map_or("", |(_, name)| name)
}

#[async_trait]
impl Session for Link {
    fn id(&self) -> i64 {
        self.id
    }

    fn ended(&self) -> CancellationToken {
        self.ended.child_token()
    }

    fn can_create_in_multi(&self) -> bool {
        self.features.create_in_multi
    }

    async fn get_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Node>>> {
        batch::read(self, paths, expect, meter).await
    }

    async fn list_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Vec<String>>>> {
        batch::read(self, paths, expect, meter).await
    }

    async fn watch_children(&self, path: &str) -> Result<Watch> {
        if let Some(token) = self.watches.lock().get(path).filter(|token| !token.is_cancelled()) {
            return Ok(Watch::new(token.clone()));
        }
        let token = self.ended.child_token();
        let fired = token.clone();
        let watches = Arc::clone(&self.watches);
        let key = path.to_owned();
        let on_server = self.on_server(path);
        let watchers = self.watchers();
        // The client's task owns the watcher from the request until it fires, whatever becomes of the caller.
        let request = |client: zk::Client| async move {
            let (reply, replied) = tokio::sync::oneshot::channel();
            watchers.ok_or(zk::Error::ClientClosed)?.run(async move {
                let answer = client.list_and_watch_children(&on_server).await;
                drop(client);
                match answer {
                    Err(error) => {
                        let _ = reply.send(Err(error));
                    }
                    Ok((_, watcher)) => {
                        watches.lock().insert(key.clone(), fired.clone());
                        let _ = reply.send(Ok(()));
                        watcher.changed().await;
                        watches.lock().remove(&key);
                        fired.cancel();
                    }
                }
            });
            replied.await.unwrap_or(Err(zk::Error::ClientClosed))
        };
        self.send(1, request).await?.map_err(|error| refusal(error, path))?;
        Ok(Watch::new(token))
    }

    async fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> Result<String> {
        let options = self.create_options(mode);
        let request = |client: zk::Client, path: String| async move { client.create(&path, data, &options).await };
        let (_, number) = self.write(path, data, request).await?;
        Ok(if mode == CreateMode::Sequential { format!("{}{number}", name_of(path)) } else { name_of(path).into() })
    }

    async fn set(&self, path: &str, data: &[u8], version: Option<i32>) -> Result<()> {
        self.write(path, data, |client, path| async move { client.set_data(&path, data, version).await })
            .await
            .map(drop)
    }

    async fn set_together(&self, updates: &[Update<'_>]) -> Result<()> {
        for update in updates {
            check_write(update.path, update.data)?;
        }
        let paths: Vec<_> = updates.iter().map(|update| update.path).collect();
        let add = |writer: &mut zk::MultiWriter| {
            for update in updates {
                writer.add_set_data(&self.on_server(update.path), update.data, update.version)?;
            }
            Ok(())
        };
        self.write_together(&paths, add).await.map(drop)
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.write(path, b"", |client, path| async move { client.delete(&path, None).await }).await
    }

    async fn multi(&self, operations: &[WriteOp]) -> Result<Vec<String>> {
        for operation in operations {
            if let WriteOp::Create(path, data, _) = operation {
                check_write(path, data)?;
                if !self.features.create_in_multi {
                    return Err(StoreError::invalid(path, "this server takes no create inside a multi"));
                }
            }
        }
        let paths: Vec<_> = operations.iter().map(WriteOp::path).collect();
        let add = |writer: &mut zk::MultiWriter| {
            for operation in operations {
                let path = self.on_server(operation.path());
                match operation {
                    WriteOp::Check(_, version) => writer.add_check_version(&path, version.unwrap_or(-1))?,
                    WriteOp::Create(_, data, mode) => writer.add_create(&path, data, &self.create_options(*mode))?,
                    WriteOp::Delete(_) => writer.add_delete(&path, None)?,
                }
            }
            Ok(())
        };
        let results = self.write_together(&paths, add).await?;
        let created = results.iter().filter_map(|result| match result {
            zk::MultiWriteResult::Create { path, .. } => Some(name_of(path).to_owned()),
            _ => None,
        });
        Ok(created.collect())
    }

    async fn sync(&self) -> Result<()> {
        self.send(1, |client| async move { client.sync("/").await }).await?.map_err(|error| refusal(error, "/"))
    }
}

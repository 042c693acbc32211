//! Three real ZooKeepers that lose their leader while statements flow.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ddlq_executor::{Initiator, SubmitOptions};
use ddlq_queue::Queue;
use ddlq_store::ZooKeeperStore;
use ddlq_tests::{Runs, TestWorker, ZooKeeper, eventually, topology};

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_leader_loses_and_repeats_nothing() {
    let mut servers = ZooKeeper::ensemble();
    let address = servers.each_ref().map(ZooKeeper::address).join(",");
    let queue = move || Queue::new(Arc::new(ZooKeeperStore::at(&address).unwrap()));
    let (runs, folder) = (Runs::default(), tempfile::tempdir().unwrap());
    let mut workers = Vec::new();
    for host in ["a", "b", "c"] {
        let mut options = TestWorker::options(host, Some(&folder.path().join(host)));
        options.holder_grace = Duration::from_secs(60);
        let engine =
            ddlq_tests::RecordingEngine { host: host.into(), runs: runs.clone(), pause: Duration::from_millis(5) };
        workers.push(TestWorker::start(queue(), Arc::new(engine), options).await);
    }

    let (finished, is_over) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let submitters = ["TRUNCATE", "DROP", "DETACH"].map(|verb| {
        let (initiator, finished, is_over) = (Initiator::new(queue(), topology()), finished.clone(), is_over.clone());
        tokio::spawn(async move {
            let mut options = SubmitOptions::default();
            options.patience = Duration::from_secs(100);
            let mut entries = Vec::new();
            while !is_over.load(SeqCst) {
                let sql = format!("{verb} TABLE d.t{} ON CLUSTER all", entries.len());
                match initiator.submit(&sql, &options).await {
                    Ok(submitted) => {
                        entries.push(submitted.entry().to_owned());
                        assert_eq!(submitted.finish().await.unwrap().len(), 3);
                        finished.fetch_add(1, SeqCst);
                    }
                    // It must say that it sent nothing, which the count of entries then checks.
                    Err(error) => assert!(!error.to_string().contains("may or may not"), "{error}"),
                }
            }
            entries
        })
    });
    let some_more_finish = async || {
        let wanted = finished.load(SeqCst) + 10;
        let has_failed = || submitters.iter().any(|submitter| submitter.is_finished());
        eventually("statements finish", async || (finished.load(SeqCst) >= wanted || has_failed()).then_some(())).await;
    };
    for _ in 0..2 {
        some_more_finish().await;
        let leader = servers.iter_mut().find(|server| server.is_leader()).unwrap();
        leader.stop();
        some_more_finish().await;
        tokio::task::block_in_place(|| leader.restart());
    }
    is_over.store(true, SeqCst);

    let mut acknowledged = BTreeSet::new();
    for submitter in submitters {
        acknowledged.extend(submitter.await.unwrap());
    }
    let entries = queue().entries(queue().entry_names().await.unwrap()).await.unwrap();
    assert!(entries.iter().map(|entry| entry.name()).eq(&acknowledged));
    for entry in &entries {
        // The replicas a and b run a TRUNCATE once between them.
        let expected = if entry.submission.query.starts_with("TRUNCATE") { 2 } else { 3 };
        assert_eq!(runs.lock().iter().filter(|(_, task)| task.entry == entry.name()).count(), expected, "{entry:?}");
    }
    for (worker, host) in workers.into_iter().zip(["a", "b", "c"]) {
        assert!(runs.lock().iter().filter(|(runner, _)| runner == host).map(|(_, task)| &task.entry).is_sorted());
        worker.stop().await;
    }
}

//! Keeper's own ways of failing, through the double, and a write that lands late.

use std::sync::Arc;
use std::time::Duration;

use ddlq_executor::repair::{Action, Repair};
use ddlq_executor::{Initiator, SubmitOptions};
use ddlq_queue::{CacheOptions, Queue};
use ddlq_store::{CreateMode, Store, StoreError, ZooKeeperStore};
use ddlq_tests::{Fault, Flavour, Proxy, Runs, Scene, TestWorker, ZooKeeper, ddlq, eventually, topology};

/// A queue, a direct way to it, and a way through a proxy.
struct Setting {
    scene: Scene,
    proxy: Proxy,
    address: String,
}

impl Setting {
    async fn new(flavour: Flavour) -> Self {
        let zookeeper = ZooKeeper::shared();
        let (root, proxy) = (zookeeper.new_root().await, Proxy::start(zookeeper, flavour).await);
        Self { scene: Scene::on_zookeeper(&(zookeeper.address() + &root)).await, address: proxy.address(&root), proxy }
    }

    fn queue(&self) -> Queue {
        Queue::new(Arc::new(ZooKeeperStore::at(&self.address).unwrap()))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_leader_is_a_connection_fault_and_is_never_cached() {
    let setting = Setting::new(Flavour::Keeper).await;
    let name = setting.scene.done_by("DROP TABLE t ON CLUSTER one", &["a"], &["a"]).await;
    let queue = setting.queue().with_cache(CacheOptions::default());
    let states = queue.states(vec![name.clone()]).await.unwrap();
    let session = queue.store().session().await.unwrap();

    setting.proxy.set_leaderless(true);
    assert_eq!(session.create("/x", b"", CreateMode::Persistent).await, Err(StoreError::OutcomeUnknown("/x".into())));
    let error = queue.load_all_marks(&states).await.unwrap_err().to_string();
    assert!(error.contains("no leader"), "{error}");
    let doctor = ddlq(&["doctor", "--zookeeper", &setting.address]);
    assert_eq!((doctor.code, &*doctor.stdout), (3, ""));

    setting.proxy.set_leaderless(false);
    assert_eq!(queue.entries(vec![name]).await.unwrap()[0].hosts[0].mark().unwrap().outcome.code, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_is_queued_once_whatever_befalls_its_write() {
    for fault in [Fault::NoLeader { is_applied: true }, Fault::NoLeader { is_applied: false }, Fault::LandLate] {
        let setting = Setting::new(Flavour::RecentKeeper).await;
        setting.scene.online(&["a"]).await;
        setting.proxy.inject(0, fault, false);
        let initiator = Initiator::new(setting.queue(), topology());
        let submitted = initiator.submit("DROP TABLE t ON CLUSTER one", &SubmitOptions::default()).await.unwrap();
        assert_eq!(setting.proxy.land_late_writes().await, usize::from(fault == Fault::LandLate));
        assert_eq!(setting.scene.queue().entry_names().await.unwrap(), [submitted.entry()], "{fault:?}");
    }
}

/// Shows that the test above is owed to the fence, and not to a proxy that loses what it holds.
#[tokio::test(flavor = "multi_thread")]
async fn a_held_write_does_land() {
    let setting = Setting::new(Flavour::RecentKeeper).await;
    setting.proxy.inject(0, Fault::LandLate, false);
    let session = setting.queue().store().session().await.unwrap();
    assert!(matches!(session.create("/late", b"", CreateMode::Persistent).await, Err(StoreError::OutcomeUnknown(_))));
    assert_eq!(setting.scene.session.get("/late").await.unwrap(), None);
    setting.proxy.land_late_writes().await;
    eventually("it lands", async || setting.scene.session.get("/late").await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fault_at_any_write_leaves_a_shards_statement_run_once() {
    let faults = [Fault::DropReply, Fault::DropRequest, Fault::LandLate, Fault::NoLeader { is_applied: true }];
    let trial = async |fault: Fault, writes_before: usize| {
        let (setting, runs) = (Setting::new(Flavour::Keeper).await, Runs::default());
        let worker = TestWorker::recording(setting.queue(), "a", None, &runs).await;
        setting.scene.code(&setting.scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await, "a").await;
        setting.proxy.inject(writes_before, fault, false);
        let entry = setting.scene.submit("TRUNCATE TABLE t ON CLUSTER all", &["a", "b"]).await;
        assert_eq!(setting.scene.code(&entry, "a").await, 0, "{fault:?} after {writes_before}");
        setting.proxy.land_late_writes().await;
        let peer = TestWorker::recording(setting.scene.queue(), "b", None, &runs).await;
        assert_eq!(
            (setting.scene.code(&entry, "b").await, runs.lock().len()),
            (0, 2),
            "{fault:?} after {writes_before}"
        );
        worker.stop().await;
        peer.crash().await;
    };
    for fault in faults {
        futures::future::join_all((0..12).map(|writes_before| trial(fault, writes_before))).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retired_client_never_connects_again() {
    let setting = Setting::new(Flavour::Keeper).await;
    let store = ZooKeeperStore::at(&setting.address).unwrap();
    // One ends by a cut, with a watch set, and one by a Close that Keeper hangs up on.
    let session = store.session().await.unwrap();
    let watch = session.watch_children("/").await.unwrap();
    setting.proxy.cut();
    watch.fired().await;
    store.session().await.unwrap();
    store.close().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!((setting.proxy.sessions(), setting.proxy.refused()), (2, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_backs_off_and_passes_over_nothing_during_an_election() {
    let (setting, runs) = (Setting::new(Flavour::Keeper).await, Runs::default());
    let worker = TestWorker::recording(setting.queue(), "a", None, &runs).await;
    setting.scene.code(&setting.scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await, "a").await;
    setting.proxy.set_leaderless(true);
    let started = std::time::Instant::now();
    let mut names = Vec::new();
    for _ in 0..3 {
        names.push(setting.scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    setting.proxy.set_leaderless(false);
    setting.scene.code(&names[2], "a").await;
    assert!(runs.lock().iter().skip(1).map(|(_, task)| &task.entry).eq(&names));
    // After the first few, attempts are a second or more apart.
    assert!(setting.proxy.sessions() as u64 <= 10 + started.elapsed().as_secs(), "{}", setting.proxy.sessions());
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_that_is_cut_short_says_so_and_can_be_repeated() {
    let trial = async |action: Action, fault: Fault, writes_before: usize| {
        let (setting, backups) = (Setting::new(Flavour::Keeper).await, tempfile::tempdir().unwrap());
        let name = setting.scene.done_by("DROP TABLE t ON CLUSTER all", &["a", "b"], &["a"]).await;
        let repair = async || Repair::plan(&setting.queue(), &name, action.clone()).await?.apply(backups.path()).await;
        let is_done = async || match &setting.scene.queue().entries(vec![name.clone()]).await.unwrap()[..] {
            [] => true,
            [entry] => matches!(action, Action::Skip { .. }) && entry.hosts[1].mark().is_some(),
            _ => unreachable!(),
        };
        setting.proxy.inject(writes_before, fault, false);
        let was_cut_short = repair().await.is_err();
        if was_cut_short && !is_done().await {
            repair().await.unwrap();
        }
        assert!(is_done().await, "{action:?}: {fault:?} after {writes_before}");
        was_cut_short
    };
    for action in [Action::Remove, Action::Skip { host: "b:9000".parse().unwrap(), force: false }] {
        for fault in [Fault::DropRequest, Fault::DropReply, Fault::NoLeader { is_applied: false }] {
            let trials = (0..6).map(|writes_before| trial(action.clone(), fault, writes_before));
            assert!(futures::future::join_all(trials).await.contains(&true));
        }
    }
}

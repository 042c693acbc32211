//! What every store must do, run on memory, on real ZooKeeper and through the Keeper double.

use std::sync::Arc;
use std::time::Duration;

use ddlq_store::CreateMode::{Ephemeral, Persistent, Sequential};
use ddlq_store::{
    Expect, MemoryStore, Meter, Reader, Store, StoreError, WriteFault, WriteOp, ZooKeeperConfig, ZooKeeperStore,
};
use ddlq_tests::{Fault, Flavour, Proxy, ZooKeeper, eventually};

/// Two clients of one tree. Faults befall the first.
struct Subject {
    store: Arc<dyn Store>,
    other: Arc<dyn Store>,
    memory: Option<Arc<MemoryStore>>,
    proxy: Option<Proxy>,
}

impl Subject {
    async fn new(flavour: Option<Flavour>) -> Self {
        let Some(flavour) = flavour else {
            let memory = Arc::new(MemoryStore::new());
            return Self {
                store: memory.clone(),
                other: Arc::new(memory.new_client()),
                memory: Some(memory),
                proxy: None,
            };
        };
        let zookeeper = ZooKeeper::shared();
        let (root, proxy) = (zookeeper.new_root().await, Proxy::start(zookeeper, flavour).await);
        let [store, other] =
            [proxy.address(&root), zookeeper.address() + &root].map(|at| Arc::new(ZooKeeperStore::at(&at).unwrap()));
        Self { store, other, memory: None, proxy: Some(proxy) }
    }

    fn spoil_next_write(&self, is_applied: bool) {
        self.memory
            .iter()
            .for_each(|memory| memory.inject(if is_applied { WriteFault::ReplyLost } else { WriteFault::RequestLost }));
        self.proxy
            .iter()
            .for_each(|proxy| proxy.inject(0, if is_applied { Fault::DropReply } else { Fault::DropRequest }, false));
    }
}

async fn writes_follow_zookeepers_rules(subject: &Subject) {
    let session = subject.store.session().await.unwrap();
    assert_eq!(session.create("/a/b", b"", Persistent).await, Err(StoreError::NoNode("/a/b".into())));
    session.create_path("/a/b").await.unwrap();
    assert_eq!(session.create("/a", b"", Persistent).await, Err(StoreError::NodeExists("/a".into())));
    assert_eq!(session.delete("/a").await, Err(StoreError::NotEmpty("/a".into())));
    assert_eq!(session.create("/a/b/q-", b"\xFF", Sequential).await.unwrap(), "q-0000000000");
    session.delete("/a/b/q-0000000000").await.unwrap();
    assert_eq!(session.create("/a/b/q-", b"", Sequential).await.unwrap(), "q-0000000001");
    session.set("/a/b", b"new", Some(0)).await.unwrap();
    assert_eq!(session.set("/a/b", b"", Some(0)).await, Err(StoreError::BadVersion("/a/b".into())));
    let node = session.get("/a/b").await.unwrap().unwrap();
    assert_eq!((&node.data[..], node.stat.version, node.stat.cversion, node.stat.num_children), (&b"new"[..], 1, 3, 1));
    assert!(matches!(session.create("/a/../x", b"", Persistent).await, Err(StoreError::Invalid { .. })));
    assert!(matches!(session.create("/big", &vec![0; 2 << 20], Persistent).await, Err(StoreError::Invalid { .. })));
}

async fn a_multi_is_all_or_nothing(subject: &Subject) {
    let session = subject.store.session().await.unwrap();
    session.create_path("/m/x").await.unwrap();
    let failing = [WriteOp::Delete("/m/x".into()), WriteOp::Check("/m/none".into(), None)];
    assert_eq!(session.multi(&failing).await, Err(StoreError::NoNode("/m/none".into())));
    assert_eq!(session.list("/m").await.unwrap().unwrap(), ["x"]);
    let created =
        session.multi(&[WriteOp::Delete("/m/x".into()), WriteOp::Create("/m/y".into(), vec![], Persistent)]).await;
    assert_eq!(created.is_ok(), session.can_create_in_multi());
    assert_eq!(session.list("/m").await.unwrap().unwrap(), [if created.is_ok() { "y" } else { "x" }]);
}

async fn a_missing_node_spoils_only_its_own_item(subject: &Subject) {
    let session = subject.store.session().await.unwrap();
    let paths: Vec<_> = (0..40).map(|number| format!("/n{number}")).collect();
    for path in &paths {
        session.create(path, path.as_bytes(), Persistent).await.unwrap();
        session.create_path(&format!("{path}/child")).await.unwrap();
    }
    let meter = Meter::default();
    session.get_many(&paths, Expect::Present, &meter).await.unwrap();
    assert_eq!((meter.requests(), meter.znodes()), (1, 40));
    for missing in [&[0][..], &[17], &[39], &[3, 4, 20]] {
        let mut paths = paths.clone();
        missing.iter().for_each(|&at| paths[at].push_str("-gone"));
        let nodes = session.get_many(&paths, Expect::Present, &meter).await.unwrap();
        let listings = session.list_many(&paths, Expect::Present, &meter).await.unwrap();
        for (at, path) in paths.iter().enumerate() {
            let expected =
                if missing.contains(&at) { Err(StoreError::NoNode(path.clone())) } else { Ok(path.as_bytes()) };
            assert_eq!(nodes[at].as_ref().map(|node| &node.data[..]).map_err(Clone::clone), expected);
            assert_eq!(listings[at], expected.map(|_| vec!["child".to_owned()]));
        }
    }
}

async fn watches_fire_and_may_be_dropped(subject: &Subject) {
    let (session, other) = (subject.store.session().await.unwrap(), subject.other.session().await.unwrap());
    session.create_path("/w").await.unwrap();
    drop(session.watch_children("/w").await.unwrap());
    let watch = session.watch_children("/w").await.unwrap();
    other.create_path("/w/x").await.unwrap();
    watch.fired().await;
    let watch = session.watch_children("/w").await.unwrap();
    subject.store.close().await;
    watch.fired().await;
}

async fn ephemeral_nodes_go_with_their_session(subject: &Subject) {
    let (session, other) = (subject.store.session().await.unwrap(), subject.other.session().await.unwrap());
    session.create("/e", b"", Ephemeral).await.unwrap();
    assert_eq!(other.get("/e").await.unwrap().unwrap().stat.ephemeral_owner, session.id());
    subject.store.close().await;
    assert!(session.ended().is_cancelled());
    assert!(matches!(session.create("/late", b"", Persistent).await, Err(StoreError::SessionLost(_))));
    eventually("the node goes", async || other.get("/e").await.unwrap().is_none().then_some(())).await;
    assert_ne!(subject.store.session().await.unwrap().id(), session.id());
}

async fn a_write_cut_short_has_an_unknown_outcome(subject: &Subject) {
    for (path, is_applied) in [("/applied", true), ("/lost", false)] {
        let session = subject.store.session().await.unwrap();
        subject.spoil_next_write(is_applied);
        assert_eq!(session.create(path, b"", Persistent).await, Err(StoreError::OutcomeUnknown(path.into())));
        assert!(matches!(session.get("/").await, Err(StoreError::SessionLost(_))));
        assert_eq!(Reader::new(Arc::clone(&subject.store)).get(path).await.unwrap().is_some(), is_applied);
    }
}

async fn contract(flavour: Option<Flavour>) {
    let subject = Subject::new(flavour).await;
    writes_follow_zookeepers_rules(&subject).await;
    a_multi_is_all_or_nothing(&subject).await;
    a_missing_node_spoils_only_its_own_item(&subject).await;
    watches_fire_and_may_be_dropped(&subject).await;
    ephemeral_nodes_go_with_their_session(&subject).await;
    a_write_cut_short_has_an_unknown_outcome(&subject).await;
    assert_eq!(subject.proxy.map_or(0, |proxy| proxy.refused()), 0);
}

#[tokio::test]
async fn memory() {
    contract(None).await;
}

#[tokio::test]
async fn zookeeper() {
    contract(Some(Flavour::ZooKeeper)).await;
}

#[tokio::test]
async fn keeper_double() {
    contract(Some(Flavour::Keeper)).await;
    contract(Some(Flavour::RecentKeeper)).await;
}

#[tokio::test]
async fn the_double_breaks_a_naive_client_as_keeper_would() {
    let proxy = Proxy::start(ZooKeeper::shared(), Flavour::Keeper).await;
    let client = zookeeper_client::Client::connect(&proxy.address("")).await.unwrap();
    let mut reader = client.new_multi_reader();
    ["/absent", "/zookeeper"].iter().for_each(|path| reader.add_get_data(path).unwrap());
    assert!(!reader.commit().await.is_ok_and(|items| items.len() == 2));
    let options = zookeeper_client::CreateMode::Ephemeral.with_acls(zookeeper_client::Acls::anyone_all());
    assert!(client.create("/with-create2", b"", &options).await.is_err());
    assert_eq!(proxy.refused(), 1);
}

#[tokio::test]
async fn requests_are_bounded_in_number_and_time() {
    let proxy = Proxy::start(ZooKeeper::shared(), Flavour::Keeper).await;
    let mut config = ZooKeeperConfig::parse(&proxy.address("")).unwrap();
    (config.max_in_flight, config.request_timeout) = (4, Duration::from_secs(2));
    let session = ZooKeeperStore::new(config).session().await.unwrap();
    proxy.set_round_trip(Duration::from_millis(1));
    let (paths, meter) = (vec!["/absent".to_owned(); 100], Meter::default());
    futures::future::try_join_all((0..3).map(|_| session.get_many(&paths, Expect::MaybeMissing, &meter)))
        .await
        .unwrap();
    assert!(proxy.most_in_flight() <= 4, "{}", proxy.most_in_flight());
    proxy.set_silent(true);
    assert!(matches!(session.get("/").await, Err(StoreError::SessionLost(_))));
}

#[tokio::test]
async fn large_nodes_are_read_a_few_at_a_time() {
    let subject = Subject::new(Some(Flavour::ZooKeeper)).await;
    let session = subject.store.session().await.unwrap();
    let paths: Vec<_> = (0..32).map(|number| format!("/n{number}")).collect();
    for path in &paths {
        session.create(path, &vec![0; 512 << 10], Persistent).await.unwrap();
    }
    session.get_many(&paths[..2], Expect::Present, &Meter::default()).await.unwrap();
    let meter = Meter::default();
    let nodes = session.get_many(&paths, Expect::Present, &meter).await.unwrap();
    assert_eq!((nodes.iter().flatten().count(), meter.requests()), (32, 4));
}

//! Apache ZooKeeper.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ddlq_store::{Store, ZooKeeperStore};
use tempfile::TempDir;

use crate::process::{Server, await_ready};
use crate::{Certificates, free_port};

pub struct ZooKeeper {
    server: Option<Server>,
    directory: TempDir,
    pub port: u16,
}

impl ZooKeeper {
    /// The server that most tests share, each under a chroot of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ZooKeeper> = LazyLock::new(|| ZooKeeper::configured("").launched(true));
        &SHARED
    }

    pub fn start() -> Self {
        Self::configured("").launched(false)
    }

    /// Three servers that have elected a leader.
    pub fn ensemble() -> [Self; 3] {
        let mut settings = "initLimit=100\nsyncLimit=20\n".to_owned();
        for id in 1..=3 {
            settings += &format!("server.{id}=127.0.0.1:{}:{}\n", free_port(), free_port());
        }
        let mut servers = [1, 2, 3].map(|id| {
            let server = Self::configured(&settings);
            std::fs::write(server.directory.path().join("myid"), id.to_string()).unwrap();
            server
        });
        servers.iter_mut().for_each(|server| server.spawn(false));
        servers.iter().for_each(Self::await_serving);
        servers
    }

    pub fn is_leader(&self) -> bool {
        self.ask("srvr").is_ok_and(|answer| answer.contains("Mode: leader"))
    }

    /// Also listens on `secure_port`, where it demands a client certificate.
    pub fn with_tls(secure_port: u16, certificates: &Certificates) -> Self {
        let (bundle, ca) = (certificates.path("bundle.pem"), certificates.path("ca.pem"));
        let settings = format!(
            "secureClientPort={secure_port}\nsecureClientPortAddress=127.0.0.1\nssl.keyStore.location={bundle}\n\
             ssl.trustStore.location={ca}\nssl.hostnameVerification=false\n\
             serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n"
        );
        let zookeeper = Self::configured(&settings).launched(false);
        await_ready(&zookeeper.directory.path().join("log"), || TcpStream::connect(("127.0.0.1", secure_port)).is_ok());
        zookeeper
    }

    fn configured(extra: &str) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        let config = format!(
            "tickTime=100\nmaxSessionTimeout=60000\ndataDir={}\nclientPortAddress=127.0.0.1\nclientPort={port}\n\
             admin.enableServer=false\nmaxClientCnxns=0\n4lw.commands.whitelist=*\nforceSync=no\npreAllocSize=1024\n{extra}",
            directory.path().display()
        );
        std::fs::write(directory.path().join("zoo.cfg"), config).unwrap();
        Self { server: None, directory, port }
    }

    fn launched(mut self, is_static: bool) -> Self {
        self.launch(is_static);
        self
    }

    fn launch(&mut self, is_static: bool) {
        self.spawn(is_static);
        self.await_serving();
    }

    fn await_serving(&self) {
        await_ready(&self.directory.path().join("log"), || {
            self.ask("srvr").is_ok_and(|answer| answer.contains("Mode:"))
        });
    }

    fn spawn(&mut self, is_static: bool) {
        let directory = self.directory.path();
        let (config, log) = (directory.join("zoo.cfg"), directory.join("log"));
        // Debian's manifest leaves out parts of Netty, which TLS needs.
        let jars = ["zookeeper", "netty-codec", "netty-resolver", "netty-transport-native-unix-common"];
        let classes = &jars.map(|name| format!("/usr/share/java/{name}.jar")).join(":");
        // It runs alone unless its config lists other servers.
        let arguments = ["-cp", classes, "org.apache.zookeeper.server.quorum.QuorumPeerMain", config.to_str().unwrap()];
        self.server = Some(Server::start("java", &arguments, &log, is_static.then_some(directory)));
    }

    pub fn stop(&mut self) {
        self.server = None;
    }

    pub fn restart(&mut self) {
        self.stop();
        self.launch(false);
    }

    /// Starts again on the same port with no data, as after the loss of its disk.
    pub fn rebuild(&mut self) {
        self.stop();
        std::fs::remove_dir_all(self.directory.path().join("version-2")).unwrap();
        self.launch(false);
    }

    fn ask(&self, word: &str) -> std::io::Result<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(2)))?;
        stream.write_all(word.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).map(|_| answer)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Creates an empty node that no other test uses, and returns its path.
    pub async fn new_root(&self) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let root = format!("/test{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let store = ZooKeeperStore::at(&self.address()).unwrap();
        crate::eventually("a session", async || store.session().await.ok()).await.create_path(&root).await.unwrap();
        store.close().await;
        root
    }

    /// `host:port/chroot` for a new root.
    pub async fn new_address(&self) -> String {
        self.address() + &self.new_root().await
    }
}

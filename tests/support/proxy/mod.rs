//! A loopback proxy in front of the tests' own ZooKeeper: the Keeper double, and the source of network faults.

mod keeper;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ddlq_store::{Store, ZooKeeperStore};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::ZooKeeper;
use keeper::int;

const WRITES: &[i32] = &[1, 2, 5, 7, 14, 15];
const CLOSE: i32 = -11;
const PING: i32 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    ZooKeeper,
    /// Multi-reads, but no Create2 and no watch operations.
    Keeper,
    RecentKeeper,
}

/// What befalls a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The link is cut before the write.
    DropRequest,
    /// The link is cut after it.
    DropReply,
    /// The client's side of the link is cut, and the write waits for [`Proxy::land_late_writes`].
    LandLate,
    /// It is answered with a code of Keeper's for "no leader", on a link that stays open.
    NoLeader { is_applied: bool },
}

#[derive(Default)]
struct State {
    /// Cancelling it cuts the links that are open.
    links: CancellationToken,
    is_down: bool,
    is_silent: bool,
    has_no_leader: bool,
    strands_sessions: bool,
    late_writes: Vec<LateWrite>,
    /// Kept for their connections, since ZooKeeper drops a request whose connection has closed.
    landed_writes: Vec<LateWrite>,
    sessions: usize,
    /// The writes to let pass first, the fault, and whether the proxy then goes down.
    fault: Option<(usize, Fault, bool)>,
    delay: Duration,
    requests: usize,
    writes: usize,
    refused: usize,
    most_in_flight: usize,
    bytes: usize,
}

struct LateWrite {
    request: Vec<u8>,
    to_server: OwnedWriteHalf,
}

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
    _stop: DropGuard,
}

impl Flavour {
    pub const ALL: [Self; 3] = [Self::ZooKeeper, Self::Keeper, Self::RecentKeeper];

    fn system_root(self) -> &'static str {
        if self == Self::Keeper { "/keepr1" } else { "/keepr2" }
    }
}

impl Proxy {
    pub async fn start(zookeeper: &ZooKeeper, flavour: Flavour) -> Self {
        if flavour != Flavour::ZooKeeper {
            let store = ZooKeeperStore::at(&zookeeper.address()).unwrap();
            let (session, root) = (store.session().await.unwrap(), flavour.system_root());
            let flags: &[u8] = if flavour == Flavour::Keeper { &[0b1111_1000] } else { &[0xFF, 0b1000_0000] };
            session.create_path(root).await.unwrap();
            session.create_if_missing(&format!("{root}/feature_flags"), flags).await.unwrap();
            store.close().await;
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, server_port) = (listener.local_addr().unwrap().port(), zookeeper.port);
        let (state, stop) = (Arc::new(Mutex::new(State::default())), CancellationToken::new());
        let shared = Arc::clone(&state);
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (state, links) = (Arc::clone(&shared), shared.lock().links.clone());
                if !state.lock().is_down {
                    tokio::spawn(links.run_until_cancelled_owned(
                        Link { state, flavour, pending: Mutex::default() }.run(client, server_port),
                    ));
                }
            }
        }));
        Self { port, state, _stop: stop.drop_guard() }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self, root: &str) -> String {
        format!("127.0.0.1:{}{root}", self.port)
    }

    pub fn cut(&self) {
        std::mem::take(&mut self.state.lock().links).cancel();
    }

    pub fn set_down(&self, is_down: bool) {
        self.state.lock().is_down = is_down;
        if is_down {
            self.cut();
        }
    }

    pub fn is_down(&self) -> bool {
        self.state.lock().is_down
    }

    /// Swallows requests without closing anything.
    pub fn set_silent(&self, is_silent: bool) {
        self.state.lock().is_silent = is_silent;
    }

    /// Answers every request as Keeper does during an election. Every other write is applied all the same.
    pub fn set_leaderless(&self, has_no_leader: bool) {
        self.state.lock().has_no_leader = has_no_leader;
    }

    /// Sends on the writes that [`Fault::LandLate`] held back, in their own sessions. Returns their number.
    pub async fn land_late_writes(&self) -> usize {
        let mut writes = std::mem::take(&mut self.state.lock().late_writes);
        for LateWrite { request, to_server } in &mut writes {
            // Its session may have expired meanwhile.
            let _ = write_frame(to_server, request).await;
        }
        let count = writes.len();
        self.state.lock().landed_writes.extend(writes);
        if count > 0 {
            // Time for them to take effect.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        count
    }

    /// Handshakes so far.
    pub fn sessions(&self) -> usize {
        self.state.lock().sessions
    }

    /// Refuses to let a client back into its session, so that its ephemeral nodes linger until they expire.
    pub fn strand_sessions(&self) {
        self.state.lock().strands_sessions = true;
    }

    /// Makes `fault` befall the write after the next `skip`. With `then_down`, nothing more gets through.
    pub fn inject(&self, skip: usize, fault: Fault, then_down: bool) {
        self.state.lock().fault = Some((skip, fault, then_down));
    }

    pub fn set_round_trip(&self, delay: Duration) {
        self.state.lock().delay = delay;
    }

    /// Requests so far, without pings.
    pub fn requests(&self) -> usize {
        self.state.lock().requests
    }

    pub fn writes(&self) -> usize {
        self.state.lock().writes
    }

    /// Requests that Keeper would have hung up on.
    pub fn refused(&self) -> usize {
        self.state.lock().refused
    }

    pub fn most_in_flight(&self) -> usize {
        self.state.lock().most_in_flight
    }

    /// Bytes so far, in both directions.
    pub fn bytes(&self) -> usize {
        self.state.lock().bytes
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

enum Pending {
    Plain,
    Reframe(Vec<i32>),
    Drop,
    /// The reply becomes this error code.
    Fail(i32),
    /// The request is not sent yet.
    Hold,
}

struct Link {
    state: Arc<Mutex<State>>,
    flavour: Flavour,
    pending: Mutex<HashMap<i32, Pending>>,
}

async fn read_frame(from: &mut BufReader<OwnedReadHalf>) -> io::Result<Vec<u8>> {
    let length = usize::try_from(from.read_i32().await?)
        .ok()
        .filter(|length| *length < 1 << 28)
        .ok_or(io::ErrorKind::InvalidData)?;
    let mut frame = vec![0; length];
    from.read_exact(&mut frame).await.map(|_| frame)
}

async fn write_frame(to: &mut OwnedWriteHalf, frame: &[u8]) -> io::Result<()> {
    to.write_all(&[&(frame.len() as i32).to_be_bytes()[..], frame].concat()).await
}

/// A request that is not to be applied becomes a harmless one, so that its answer still comes in its turn.
fn without_leader(request: &mut Vec<u8>, is_applied: bool) -> Pending {
    let code = if int(request, 0) % 2 == 0 { keeper::CONNECTION_LOSS } else { keeper::OPERATION_TIMEOUT };
    if !is_applied {
        *request = keeper::exists_request(int(request, 0));
    }
    Pending::Fail(code)
}

impl Link {
    async fn run(self, client: TcpStream, server_port: u16) -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", server_port)).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let ((from_client, mut to_client), (from_server, mut to_server)) = (client.into_split(), server.into_split());
        let (mut from_client, mut from_server) = (BufReader::new(from_client), BufReader::new(from_server));
        let mut handshake = read_frame(&mut from_client).await?;
        self.state.lock().sessions += 1;
        let is_keeper = self.flavour != Flavour::ZooKeeper;
        if self.state.lock().strands_sessions && handshake[16..24] != [0; 8]
            || is_keeper && !keeper::forget_session(&mut handshake)
        {
            return Ok(());
        }
        write_frame(&mut to_server, &handshake).await?;
        let reply = read_frame(&mut from_server).await?;
        write_frame(&mut to_client, if is_keeper { &reply[..36] } else { &reply }).await?;
        let (delayed, mut due) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
        let deliver = async {
            while let Some((at, reply)) = due.recv().await {
                if at > Instant::now() {
                    tokio::time::sleep_until(at).await;
                }
                write_frame(&mut to_client, &reply).await?;
            }
            Ok(())
        };
        let receive = async {
            while let Some(reply) = read_frame(&mut from_server).await.ok().and_then(|reply| self.pass_reply(reply)) {
                let _ = delayed.send((Instant::now() + self.state.lock().delay, reply));
            }
            drop(delayed);
            std::future::pending().await
        };
        tokio::select! {
            result = self.forward_requests(from_client, to_server) => result,
            result = deliver => result,
            result = receive => result,
        }
    }

    async fn forward_requests(&self, mut from: BufReader<OwnedReadHalf>, mut to: OwnedWriteHalf) -> io::Result<()> {
        loop {
            let mut request = read_frame(&mut from).await?;
            if self.state.lock().is_silent {
                continue;
            }
            let Some(pending) = self.admit(&mut request) else { return Ok(()) };
            if matches!(pending, Pending::Hold) {
                self.state.lock().late_writes.push(LateWrite { request, to_server: to });
                return Ok(());
            }
            let is_last = matches!(pending, Pending::Drop);
            self.pending.lock().insert(int(&request, 0), pending);
            write_frame(&mut to, &request).await?;
            if is_last {
                return std::future::pending().await;
            }
        }
    }

    /// What to do with the reply, or `None` to hang up.
    fn admit(&self, request: &mut Vec<u8>) -> Option<Pending> {
        let (mut state, opcode) = (self.state.lock(), int(request, 4));
        if state.is_down {
            return None;
        }
        state.requests += usize::from(opcode != PING);
        state.bytes += request.len() + 4;
        state.most_in_flight = state.most_in_flight.max(self.pending.lock().len() + 1);
        if self.flavour != Flavour::ZooKeeper {
            if keeper::refuses(request, self.flavour == Flavour::RecentKeeper) {
                state.refused += 1;
                return None;
            }
            if opcode == CLOSE {
                return Some(Pending::Drop);
            }
            if state.has_no_leader && opcode != PING {
                let is_applied = WRITES.contains(&opcode) && state.requests % 2 == 0;
                return Some(without_leader(request, is_applied));
            }
            keeper::redirect_system_nodes(request, self.flavour.system_root());
            if opcode == keeper::MULTI_READ {
                return Some(Pending::Reframe(keeper::item_types(request)));
            }
        }
        if WRITES.contains(&opcode) {
            state.writes += 1;
            if let Some((_, fault, then_down)) = state.fault.take_if(|(skip, ..)| *skip == 0) {
                state.is_down |= then_down;
                return match fault {
                    Fault::DropRequest => None,
                    Fault::DropReply => Some(Pending::Drop),
                    Fault::LandLate => Some(Pending::Hold),
                    Fault::NoLeader { is_applied } => Some(without_leader(request, is_applied)),
                };
            }
            state.fault.iter_mut().for_each(|(skip, ..)| *skip -= 1);
        }
        Some(Pending::Plain)
    }

    fn pass_reply(&self, reply: Vec<u8>) -> Option<Vec<u8>> {
        self.state.lock().bytes += reply.len() + 4;
        match self.pending.lock().remove(&int(&reply, 0)) {
            Some(Pending::Drop) => None,
            Some(Pending::Fail(code)) => Some([&reply[..12], &code.to_be_bytes()].concat()),
            Some(Pending::Reframe(types)) => Some(keeper::reframe(&reply, &types)),
            _ => Some(reply),
        }
    }
}

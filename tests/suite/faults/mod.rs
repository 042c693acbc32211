//! Three workers, two initiators and two cleaners on real ZooKeeper, under seeded faults.
//!
//! The seed fixes the faults and the kind of server, but not the timing. `FAULT_SEEDS` sets how many are run.

mod checkers;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use checkers::{HOSTS, History};
use ddlq_executor::{Cleaner, Engine, Executed, Initiator, SubmitOptions, Task, Unavailable};
use ddlq_protocol::Outcome;
use ddlq_queue::{EntryState, Queue, Retention};
use ddlq_store::{ZooKeeperConfig, ZooKeeperStore};
use ddlq_tests::{Fault, Flavour, Proxy, RecordingEngine, Runs, TestWorker, ZooKeeper, topology};
use fastrand::Rng;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::sleep;

struct Trial {
    root: String,
    flavour: Flavour,
    history: Mutex<History>,
    runs: Runs,
}

/// Now and then it cannot be reached, or turns a statement away, without starting it.
struct MoodyEngine {
    inner: RecordingEngine,
    random: Mutex<Rng>,
}

#[async_trait::async_trait]
impl Engine for MoodyEngine {
    async fn prepare(&self, task: &Task) -> Result<bool, Unavailable> {
        self.inner.prepare(task).await
    }

    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        let mood = self.random.lock().u8(..8);
        match mood {
            0 => Err(Unavailable("it is restarting".into())),
            1 => Ok(Outcome::failure(517, "the replica is behind").into()),
            _ => self.inner.execute(task).await,
        }
    }
}

fn pause(random: &mut Rng, most: u64) -> tokio::time::Sleep {
    sleep(Duration::from_millis(random.u64(0..most)))
}

fn some_fault(random: &mut Rng) -> Fault {
    let no_leader = Fault::NoLeader { is_applied: random.bool() };
    random.choice([Fault::DropReply, Fault::DropRequest, Fault::LandLate, no_leader]).unwrap()
}

/// The entry whose start is the last record of the journal in `directory`, if one is.
fn last_started(directory: &Path) -> Option<String> {
    let journal = std::fs::read_to_string(directory.join("journal")).ok()?;
    let (_checksum, record) = journal.lines().last()?.split_once(' ')?;
    let record: serde_json::Value = serde_json::from_str(record).unwrap();
    record["started"]["entry"].as_str().map(String::from)
}

impl Trial {
    async fn proxy(&self, random: &mut Rng) -> Proxy {
        let proxy = Proxy::start(ZooKeeper::shared(), self.flavour).await;
        if random.bool() {
            proxy.strand_sessions();
        }
        proxy
    }

    fn queue(&self, proxy: &Proxy) -> Queue {
        let mut config = ZooKeeperConfig::parse(&proxy.address(&self.root)).unwrap();
        config.session_timeout = Duration::from_secs(1);
        Queue::new(Arc::new(ZooKeeperStore::new(config)))
    }

    fn observe(&self, entries: &[Arc<EntryState>]) {
        let mut history = self.history.lock();
        for entry in entries {
            history.queued.insert(entry.name().into(), entry.submission.query.split(" /*").next().unwrap().into());
            let marks = entry
                .hosts
                .iter()
                .filter_map(|host| Some(((entry.name().into(), host.host.name.clone()), host.mark()?.outcome.code)));
            history.marks.extend(marks);
        }
    }

    /// Returns the worker that is left running once the faults are over.
    async fn worker(&self, host: &str, directory: &Path, mut random: Rng) -> (TestWorker, Proxy) {
        let start = async |random: &mut Rng| {
            let (proxy, pause) = (self.proxy(random).await, Duration::from_millis(random.u64(0..40)));
            let inner = RecordingEngine { host: host.into(), runs: Arc::clone(&self.runs), pause };
            let engine = Arc::new(MoodyEngine { inner, random: Mutex::new(random.fork()) });
            (TestWorker::start(self.queue(&proxy), engine, TestWorker::options(host, Some(directory))).await, proxy)
        };
        let (mut worker, mut proxy) = start(&mut random).await;
        for _ in 0..5 {
            let (kind, skip) = (random.u8(0..7), random.usize(0..10));
            if kind < 3 {
                proxy.inject(skip, some_fault(&mut random), kind == 0);
            }
            pause(&mut random, 200).await;
            proxy.land_late_writes().await;
            match kind {
                // Killed at one particular write, or at any moment.
                0 | 3 => {
                    proxy.set_down(true);
                    worker.crash().await;
                    self.history.lock().cut_short.extend(last_started(directory).map(|entry| (entry, host.into())));
                    (worker, proxy) = start(&mut random).await;
                }
                4 => proxy.cut(),
                5 if skip < 3 => {
                    proxy.set_down(true);
                    sleep(Duration::from_millis(1300)).await;
                    proxy.set_down(false);
                }
                6 => {
                    proxy.set_leaderless(true);
                    pause(&mut random, 300).await;
                    proxy.set_leaderless(false);
                }
                _ => {}
            }
        }
        (worker, proxy)
    }

    async fn initiator(&self, name: &str, mut random: Rng) {
        let proxy = self.proxy(&mut random).await;
        let initiator = Initiator::new(self.queue(&proxy), topology());
        let mut options = SubmitOptions::default();
        (options.patience, options.format_version) = (Duration::from_millis(400), random.choice([1, 5]));
        for number in 0..4 {
            if random.bool() {
                proxy.inject(random.usize(0..2), some_fault(&mut random), false);
            }
            let sql = match random.bool() {
                true => format!("ALTER TABLE d.{name}{number} ON CLUSTER `all` DROP COLUMN x"),
                false => format!("DROP TABLE d.{name}{number} ON CLUSTER `all`"),
            };
            if let Ok(submitted) = initiator.submit(&sql, &options).await {
                self.history.lock().acknowledged.push((sql, submitted.entry().into()));
            }
            pause(&mut random, 150).await;
            proxy.land_late_writes().await;
        }
    }

    async fn cleaner(&self, mut random: Rng) {
        let proxy = self.proxy(&mut random).await;
        let queue = self.queue(&proxy);
        let cleaner = Cleaner::new(&queue, Retention { task_max_lifetime: Duration::ZERO, ..Retention::default() });
        for _ in 0..8 {
            pause(&mut random, 200).await;
            proxy.land_late_writes().await;
            proxy.inject(random.usize(0..30), some_fault(&mut random), false);
            if let Ok(plan) = cleaner.plan().await
                && queue.load_all_marks(&plan.remove).await.is_ok()
            {
                self.observe(&plan.remove);
                let _ = cleaner.remove(&plan).await;
            }
        }
    }
}

async fn run(seed: u64) -> History {
    let (zookeeper, mut random, directory) = (ZooKeeper::shared(), Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let trial = Trial {
        root: zookeeper.new_root().await,
        flavour: Flavour::ALL[seed as usize % 3],
        history: Mutex::default(),
        runs: Runs::default(),
    };
    let directories = HOSTS.map(|host| directory.path().join(host));
    let workers = futures::future::join_all(
        HOSTS.iter().zip(&directories).map(|(host, directory)| trial.worker(host, directory, random.fork())),
    );
    let initiators = futures::future::join_all(["x", "y"].map(|name| trial.initiator(name, random.fork())));
    let (workers, ..) = tokio::join!(workers, initiators, trial.cleaner(random.fork()), trial.cleaner(random.fork()));
    let queue = Queue::new(Arc::new(ZooKeeperStore::at(&(zookeeper.address() + &trial.root)).unwrap()));
    let (started, mut has_shown_queue) = (std::time::Instant::now(), false);
    ddlq_tests::eventually(&format!("the queue of seed {seed} drains"), async || {
        let entries = queue.entries(queue.entry_names().await.ok()?).await.ok()?;
        trial.observe(&entries);
        let is_settled = |entry: &Arc<EntryState>| {
            HOSTS.iter().all(|host| trial.history.lock().marks.contains_key(&(entry.name().into(), (*host).into())))
        };
        if started.elapsed() > Duration::from_secs(30) && !std::mem::replace(&mut has_shown_queue, true) {
            println!(
                "seed {seed} is slow to drain: {:?}",
                queue.dump().await.map(|dump| dump
                    .nodes
                    .into_iter()
                    .map(|(path, node)| (path, node.data))
                    .collect::<Vec<_>>())
            );
        }
        let has_failed = workers.iter().any(|(worker, _)| worker.task.is_finished());
        (has_failed || entries.iter().all(is_settled)).then_some(())
    })
    .await;
    for (worker, proxy) in workers {
        assert_eq!(proxy.refused(), 0);
        // A client that reconnects without a pause, or after it was retired, opens thousands.
        assert!(proxy.sessions() < 100, "seed {seed}: {} sessions", proxy.sessions());
        worker.stop().await;
    }
    let runs = trial.runs.lock().iter().map(|(host, task)| (task.entry.clone(), host.clone())).collect();
    History { runs, ..trial.history.into_inner() }
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_faults_break_no_guarantee() {
    let seeds = std::env::var("FAULT_SEEDS").map_or(18, |count| count.parse().unwrap());
    let trial = |seed| async move { (seed, run(seed).await) };
    let histories: Vec<_> = stream::iter(0..seeds).map(trial).buffer_unordered(18).collect().await;
    for (seed, history) in &histories {
        assert_eq!(history.violations(), [""; 0], "seed {seed}: {history:?}");
    }
    let total = |count: fn(&History) -> usize| histories.iter().map(|(_, history)| count(history)).sum::<usize>();
    let (acknowledged, runs) = (total(|history| history.acknowledged.len()), total(|history| history.runs.len()));
    let in_doubt = total(|history| history.marks.values().filter(|code| **code == 341).count());
    println!(
        "{seeds} seeds: {acknowledged} of {} statements acknowledged, {runs} runs, {in_doubt} marks in doubt",
        seeds * 8
    );
    assert!(acknowledged > seeds as usize * 4 && runs > acknowledged);
}

//! Whether a statement would finish if it were submitted now, and what it would hold up.

use std::sync::Arc;

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::{Cluster, Statement};

use super::evidence::{Activity, Evidence, Questions, ReplicaFault, UnfoundTable};
use super::options::Options;
use super::wording::{counted, described, entries, roughly, where_table};
use crate::host_queries::Answer;
use crate::surroundings::tables::{ReplicaView, Target};
use crate::text::shorten;
use crate::{Host, HostView, Reading, Replication, Result};

/// What would become of a statement, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    /// Nothing is in its way. That does not say that it is valid.
    Finishes,
    /// It would finish, but it or those after it may wait for long.
    MayBlock,
    /// Something that the answer needs is unknown.
    CouldNotTell,
    /// It would not finish.
    Stuck,
}

/// The answer for one statement.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The statement, masked and shortened.
    pub statement: String,
    /// The worst of its reasons.
    pub outlook: Outlook,
    /// How many hosts would run it.
    pub hosts: usize,
    /// What stands in its way, worst first, and then what was not looked at, as sentences.
    pub reasons: Vec<String>,
}

/// Something that stands in the way or, if the statement finishes all the same, that was not looked at.
struct Obstacle {
    outlook: Outlook,
    reason: String,
}

impl Outlook {
    fn because(self, reason: String) -> Obstacle {
        Obstacle { outlook: self, reason }
    }
}

/// The log that a statement would go to, and its hosts there.
struct Route<'e, 'a> {
    log: &'e Evidence<'a>,
    hosts: Vec<Arc<Host>>,
}

impl Replication {
    /// One forecast for each of `statements`. A table without a database is taken to be in `database`.
    pub async fn forecast(&self, statements: &[&str], database: &str, options: &Options) -> Result<Vec<Forecast>> {
        let read = async || -> Result<Reading> {
            let mut reading = self.read_with_surroundings(options.stuck_after).await?;
            self.ask_for_names(&mut reading, options).await;
            Ok(reading)
        };
        let mut reading = read().await?;
        let forecast_all = |reading: &Reading, questions: &Questions| -> Vec<_> {
            let logs = Evidence::gather(reading, options, questions);
            let forecast = |sql: &&str| forecast(&logs, &self.queue.secrets().statement(sql), database);
            statements.iter().map(forecast).collect()
        };
        let mut questions = Questions::default();
        let mut forecasts = forecast_all(&reading, &questions);
        // A replica is behind, or has a mutation to do, for an instant after any ALTER.
        if !reading.is_snapshot && forecasts.iter().any(|forecast| forecast.outlook != Outlook::Finishes) {
            tokio::time::sleep(options.second_reading_after).await;
            reading = read().await?;
            questions = Questions::default();
            forecasts = forecast_all(&reading, &questions);
        }
        if self.ask_servers(&mut reading, questions, options).await {
            forecasts = forecast_all(&reading, &Questions::default());
        }
        Ok(forecasts)
    }
}

fn forecast(logs: &[Evidence], sql: &str, default_database: &str) -> Forecast {
    let statement = Statement::new(sql);
    let topology = &logs[0].options.topology;
    let cluster = statement.cluster().map(|name| topology.expand_macros(name).unwrap_or_else(|_| name.into()));
    let listed = cluster.as_ref().and_then(|name| topology.clusters.get(name));
    let target = statement.tables().into_iter().next().map(|name| Target {
        database: name.database.or_else(|| database_of_unqualified_names(listed, default_database)),
        table: name.name,
    });
    let mut obstacles = Vec::new();
    let mut hosts = 0;
    match route(logs, &statement, cluster, target.as_ref()) {
        Err(obstacle) => obstacles.push(obstacle),
        Ok(route) => {
            hosts = route.hosts.len();
            obstacles.extend(route.hosts.iter().filter_map(|host| on_host(route.log, host)));
            if let Some(target) = target.filter(|_| statement.runs_once_per_shard()) {
                obstacles.extend(on_table(&route, &statement, &target));
            }
            obstacles.extend(
                route
                    .log
                    .gaps()
                    .first()
                    .map(|gap| Outlook::CouldNotTell.because(format!("Part of the queue cannot be read: {gap}."))),
            );
            if let Some(risk) = statement.blocking_risk() {
                let reason = format!(
                    "It may run for long, since {risk}. Until it ends, every later statement for its {} waits.",
                    counted(hosts, "host")
                );
                obstacles.push(Outlook::MayBlock.because(reason));
            }
        }
    }
    obstacles.sort_by_key(|obstacle| std::cmp::Reverse(obstacle.outlook));
    let outlook = obstacles.first().map_or(Outlook::Finishes, |worst| worst.outlook);
    Forecast {
        statement: shorten(sql, 100),
        outlook,
        hosts,
        reasons: obstacles.into_iter().map(|obstacle| obstacle.reason).collect(),
    }
}

/// `None` if the cluster's replicas differ in their `default_database`.
fn database_of_unqualified_names(cluster: Option<&Cluster>, session_database: &str) -> Option<String> {
    let mut own = cluster.into_iter().flat_map(Cluster::replicas).map(|replica| replica.default_database.as_deref());
    let first = own.next().flatten();
    own.all(|other| other == first).then(|| first.unwrap_or(session_database).into())
}

fn route<'e, 'a>(
    logs: &'e [Evidence<'a>],
    statement: &Statement,
    cluster: Option<String>,
    target: Option<&Target>,
) -> Result<Route<'e, 'a>, Obstacle> {
    let unknown = |reason: String| Err(Outlook::CouldNotTell.because(reason));
    if statement.kind().is_none() {
        return unknown("It is not of a kind that goes through a queue; check its spelling, or leave it out.".into());
    }
    let topology = &logs[0].options.topology;
    // A Replicated database is also a cluster of its own name.
    let database = target
        .and_then(|target| target.database.as_deref())
        .filter(|name| cluster.as_deref().is_none_or(|cluster| cluster == *name));
    if let Some(log) = logs.iter().find(|log| database.is_some() && log.reading.database_name() == database) {
        return Ok(Route { log, hosts: log.reading.hosts.iter().map(|view| Arc::clone(&view.host)).collect() });
    }
    let (Some(cluster), Some(log)) = (cluster, logs.iter().find(|log| !log.is_database())) else {
        return unknown(
            "It has no ON CLUSTER clause for this queue, and is not for a Replicated database that was found.".into(),
        );
    };
    if let Some(listed) = topology.clusters.get(&cluster) {
        if !listed.allow_distributed_ddl {
            return Err(
                Outlook::Stuck.because(format!("Cluster {cluster} has allow_distributed_ddl_queries switched off."))
            );
        }
        return Ok(Route {
            log,
            hosts: listed.replicas().map(|replica| Arc::new(Host::from(&replica.host))).collect(),
        });
    }
    match log.newest_for_cluster(&cluster) {
        Some(newest) => Ok(Route { log, hosts: newest.submission.hosts().to_vec() }),
        None if topology.clusters.is_empty() => {
            unknown(format!("No entry shows who is in cluster {cluster}; give a server's config."))
        }
        None => Err(Outlook::Stuck.because(format!("Neither the config nor any entry has a cluster {cluster}."))),
    }
}

fn on_host(log: &Evidence, host: &Arc<Host>) -> Option<Obstacle> {
    let stuck = |reason: String| Some(Outlook::Stuck.because(reason));
    let Some(view) = log.reading.hosts.iter().find(|view| view.host.id == host.id) else {
        let is_registry_in_use = log.reading.hosts.iter().any(|view| view.online == Some(true));
        return if is_registry_in_use {
            stuck(format!("{host} has never registered or answered."))
        } else {
            unproven(log, host)
        };
    };
    if view.online == Some(false) {
        return stuck(format!("{host} is offline."));
    }
    if let Some(standstill) = log.standstill_of(view) {
        let entry = described(standstill.entry);
        return match standstill.activity {
            Activity::Running { since, .. } => {
                stuck(format!("{host} has been running {entry} for {}.", roughly(log.age(since))))
            }
            _ => stuck(format!("{host} does not get past {entry}.")),
        };
    }
    if let Some(next) =
        view.next_entry().map(|index| log.entry(index)).filter(|next| log.is_long_ago(next.submission.created_at()))
    {
        let waited = roughly(log.age(next.submission.created_at()));
        return Some(
            Outlook::MayBlock
                .because(format!("{host} has {} to do first, the oldest for {waited}.", entries(view.waiting.len()))),
        );
    }
    if is_seen_alive(log, view) { None } else { unproven(log, host) }
}

fn is_seen_alive(log: &Evidence, view: &HostView) -> bool {
    let mut replicas = log.tables().all.iter().flat_map(|table| &table.replicas);
    view.online == Some(true)
        || log.is_moving(view)
        || replicas.any(|replica| replica.is_active() && replica.is_on(&view.host))
}

/// For a server that does not use the registry.
fn unproven(log: &Evidence, host: &Arc<Host>) -> Option<Obstacle> {
    let reason = match log.ask(host, "SELECT 1".into()) {
        Some(Answer::Row(_)) => return None,
        Some(other) => other.to_link(host, "")?,
        None => format!("Nothing shows that {host} runs: it does not use the registry, and has done nothing lately."),
    };
    Some(Outlook::CouldNotTell.because(reason))
}

fn on_table(route: &Route, statement: &Statement, target: &Target) -> Vec<Obstacle> {
    let tables = route.log.tables();
    if !tables.are_recorded {
        return vec![Outlook::CouldNotTell.because("The snapshot does not hold the replicated tables.".into())];
    }
    let mut obstacles = Vec::new();
    obstacles.extend(
        tables
            .gap_for(target, &route.hosts)
            .map(|gap| Outlook::CouldNotTell.because(format!("Its table cannot be seen in full: {gap}."))),
    );
    let is_placed = |host: &Arc<Host>| tables.find(target, host).is_some();
    if tables.has_untied_replicas(target) && !route.hosts.iter().all(is_placed) {
        let reason = "A replicated table of that name has replicas that cannot be tied to its hosts.";
        obstacles.push(Outlook::CouldNotTell.because(reason.into()));
    }
    let first_without_it = route.hosts.iter().find(|host| !is_placed(host));
    if let Some(table) = first_without_it.and_then(|host| UnfoundTable::of(route.log, target, host)) {
        // Most tables that are not found are not replicated.
        let outlook = if table.is_replicated { Outlook::CouldNotTell } else { Outlook::Finishes };
        obstacles.push(outlook.because(table.message));
    }
    for host in &route.hosts {
        obstacles.extend(tables.find(target, host).and_then(|(_, own)| on_replica(route.log, statement, host, own)));
    }
    obstacles
}

fn on_replica(log: &Evidence, statement: &Statement, host: &Arc<Host>, replica: &ReplicaView) -> Option<Obstacle> {
    let name = replica.name()?.quoted();
    let stuck = |state: &str| Some(Outlook::Stuck.because(format!("On {host}, {name} {state}.")));
    match ReplicaFault::of(replica)? {
        // The host has an obstacle of its own.
        ReplicaFault::ServerDown if replica.server.as_ref().is_some_and(|server| server.lives == Some(false)) => None,
        ReplicaFault::ServerDown | ReplicaFault::Inactive => stuck("is detached or read-only"),
        _ if !statement.needs_current_replica() => None,
        ReplicaFault::Stale => stuck("has not applied its latest schema"),
        ReplicaFault::Fetch | ReplicaFault::Mutation => behind_mutation(log, statement, host, replica),
    }
}

/// For a replica that has a mutation to do.
fn behind_mutation(log: &Evidence, statement: &Statement, host: &Arc<Host>, replica: &ReplicaView) -> Option<Obstacle> {
    // An ADD COLUMN waits for an earlier change of the schema, but passes an UPDATE.
    if !statement.may_mutate() && !replica.blocks_alters() {
        return None;
    }
    let (name, undone) = (replica.name()?, replica.undone.first()?);
    let created_at = undone.mutation.as_ref()?.created_at;
    let age = roughly(log.age(created_at));
    let mut reason = format!("On {host}, mutation {} of {} is not done after {age}.", undone.id, name.quoted());

    let sql = format!(
        "SELECT any(latest_fail_reason) FROM system.mutations {} AND mutation_id = {}",
        where_table(name),
        quote_string(&undone.id)
    );
    if let Some(link) = log.ask_for_message(host, sql, "The server says that it fails") {
        reason += &format!(" {link}");
    }
    // A young one's error may pass, and the doctor does not yet report it.
    let is_stuck = log.is_long_ago(created_at) || replica.replica.is_behind();
    Some(if is_stuck { Outlook::Stuck } else { Outlook::MayBlock }.because(reason))
}

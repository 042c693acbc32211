//! Prometheus gauges, read from the queue at each scrape.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use ddlq_queue::diagnosis::{self, Finding, Kind, Severity};
use ddlq_queue::{Queue, Reading};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Below Prometheus's default scrape timeout, so that a slow ensemble shows as `ddlq_up 0`.
const READ_TIMEOUT: Duration = Duration::from_secs(8);

type Labels = Vec<(&'static str, String)>;

pub(super) async fn serve(
    listener: TcpListener,
    queue: Queue,
    options: diagnosis::Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    tracing::info!("metrics on http://{}/metrics", listener.local_addr()?);
    let last = Arc::new(Mutex::new(None::<(Instant, String)>));
    let scrape = async move || {
        let asked = Instant::now();
        // Scrapes that arrive during a reading share it, so a crowd of them cannot load the ensemble.
        let mut last = last.lock().await;
        let text = match last.take().filter(|(finished, _)| *finished >= asked) {
            Some(shared) => last.insert(shared),
            None => {
                let text = render(&queue, &options).await;
                last.insert((Instant::now(), text))
            }
        };
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text.1.clone())
    };
    Ok(axum::serve(listener, Router::new().route("/metrics", get(scrape)))
        .with_graceful_shutdown(stop.cancelled_owned())
        .await?)
}

async fn render(queue: &Queue, options: &diagnosis::Options) -> String {
    let read = tokio::time::timeout(READ_TIMEOUT, queue.diagnose(options)).await;
    let read =
        read.map_err(|_| "it took too long".to_owned()).and_then(|result| result.map_err(|error| error.to_string()));
    let mut registry = Registry::with_prefix("ddlq");
    gauges(
        &mut registry,
        "up",
        "1 if the queue could be read; if not, no other gauge is given",
        [(Labels::new(), read.is_ok().into())],
    );
    match read {
        Ok((reading, findings)) => describe(&mut registry, &reading, &findings),
        Err(cause) => tracing::warn!("cannot read the queue for metrics: {cause}"),
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

fn describe(registry: &mut Registry, reading: &Reading, findings: &[Finding]) {
    gauges(registry, "entries", "Entries in the queue", [(Labels::new(), reading.entries.len() as i64)]);
    let mut by_host = |name, help, value: &dyn Fn(&ddlq_queue::HostView) -> Option<i64>| {
        gauges(
            registry,
            name,
            help,
            reading.hosts.iter().filter_map(|view| Some((vec![("host", label(&view.host))], value(view)?))),
        );
    };
    let head_age = |at: &usize| (reading.now - reading.entries[*at].submission.create_time).max(0) / 1000;
    by_host("host_waiting_entries", "Entries that the host has not finished", &|view| Some(view.waiting.len() as i64));
    by_host("host_head_age_seconds", "The age of the host's oldest unfinished entry, or 0", &|view| {
        Some(view.waiting.first().map_or(0, head_age))
    });
    by_host("host_failed_entries", "Entries still in the queue that failed on the host", &|view| {
        Some(view.failed as i64)
    });
    by_host("host_online", "1 if the host has a live marker in the registry", &|view| view.online.map(i64::from));
    let labels = |kind: &str, severity: &str| vec![("kind", kind.to_owned()), ("severity", severity.to_owned())];
    let zeros =
        Kind::NAMES.iter().flat_map(|kind| Severity::NAMES.iter().map(move |severity| (labels(kind, severity), 0)));
    let of = |finding: &Finding| labels(finding.kind.name(), finding.severity.name());
    gauges(
        registry,
        "findings",
        "Findings by kind and severity",
        zeros.chain(findings.iter().map(|finding| (of(finding), 1))),
    );
    let on_hosts = findings
        .iter()
        .filter_map(|finding| Some(([of(finding), vec![("host", label(finding.host.as_ref()?))]].concat(), 1)));
    gauges(registry, "host_findings", "Findings that are about one host", on_hosts);
}

/// The encoder writes label values as they are.
fn label(host: &ddlq_queue::Host) -> String {
    ddlq_format::printable(&host.to_string()).replace('\\', "\\\\").replace('"', "\\\"")
}

fn gauges(registry: &mut Registry, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, i64)>) {
    let mut values = values.into_iter().peekable();
    if let Some((_, value)) = values.next_if(|(labels, _)| labels.is_empty()) {
        let gauge: Gauge = Gauge::default();
        gauge.set(value);
        return registry.register(name, help, gauge);
    }
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).inc_by(value);
    }
    registry.register(name, help, family);
}

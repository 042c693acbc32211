//! What this crate's tests share.

mod scene;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use scene::Scene;

use crate::Queue;
use crate::diagnosis::{Finding, Options};

pub(crate) const SQL: &str = "DROP TABLE t ON CLUSTER c";
pub(crate) const BOTH: &[&str] = &["a", "b"];
/// In seconds, which is what a scene's clock counts.
pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Both hosts have finished entry 0, and only `a` has finished entry 1, whose name is returned.
pub(crate) async fn b_is_behind() -> (Scene, String) {
    let scene = Scene::in_memory().await;
    scene.done_by(SQL, BOTH, BOTH).await;
    let head = scene.done_by(SQL, BOTH, &["a"]).await;
    (scene, head)
}

impl Scene {
    pub(crate) fn queue(&self) -> Queue {
        Queue::new(Arc::clone(&self.store))
    }

    /// The findings at `seconds`, each as kind, severity, host, the entry's last digit and the number waiting.
    pub(crate) async fn findings_at(&self, seconds: i64) -> String {
        self.diagnose_at(seconds).await.iter().map(heading).collect::<Vec<_>>().join("; ")
    }

    /// The same, with their confidence, remedy, evidence and advice.
    pub(crate) async fn report_at(&self, seconds: i64) -> String {
        let mut report = String::new();
        for finding in self.diagnose_at(seconds).await {
            let Finding { confidence, remedy, evidence, advice, .. } = &finding;
            report += &format!("{}, {}, {}\n", heading(&finding), confidence.name(), remedy.action.name());
            report += &format!("{evidence}\n{advice}\n");
        }
        report
    }

    async fn diagnose_at(&self, seconds: i64) -> Vec<Finding> {
        let options = Options { second_reading_after: Duration::ZERO, ..Options::default() };
        let (_, findings) = self.queue().with_now(Self::EPOCH + seconds * 1000).diagnose(&options).await.unwrap();
        findings
    }
}

fn heading(finding: &Finding) -> String {
    let host = finding.host.as_ref().map_or("-", |host| &host.name);
    let entry = finding.entry.as_ref().map_or("-", |name| &name[name.len() - 1..]);
    format!("{} {} {host} {entry} {}", finding.kind.name(), finding.severity.name(), finding.waiting)
}

//! Says why a queue is stuck, as pure functions over a [`Reading`].
//!
//! There are three steps. `evidence` works out the facts that several rules need, such as where each host stands still.
//! Each file of `rules` turns facts into the findings of one [`Kind`], with a [`Remedy`] as data. Last, `command_line`
//! spells a remedy as advice.

mod command_line;
mod evidence;
mod finding;
mod levels;
mod options;
mod remedy;
mod rule;
mod rules;
mod wording;

use std::cmp::Reverse;
use std::collections::HashSet;

use evidence::Evidence;
pub use finding::Finding;
pub use levels::{Confidence, Severity};
pub use options::Options;
pub use remedy::{Action, Remedy, Step};
pub use rules::Kind;
pub use wording::{duration, shell_word};

use crate::{Queue, Reading, Result};

/// The findings in `reading`, worst first. With an `earlier` reading, a host is accused only if both agree; without
/// one, such findings are less sure.
pub fn diagnose(reading: &Reading, earlier: Option<&Reading>, options: &Options) -> Vec<Finding> {
    let mut findings = apply_rules(reading, options);
    if let Some(earlier) = earlier {
        let subject = |finding: &Finding| (finding.kind, finding.host.clone(), finding.entry.clone());
        let seen_before: HashSet<_> = apply_rules(earlier, options).iter().map(subject).collect();
        findings.retain(|finding| !needs_second_reading(finding) || seen_before.contains(&subject(finding)));
    } else {
        for finding in findings.iter_mut().filter(|finding| needs_second_reading(finding)) {
            finding.confidence = finding.confidence.lowered();
        }
    }
    findings.sort_by_key(|finding| {
        (finding.severity, finding.kind.rank(), Reverse(finding.waiting), finding.entry.clone(), finding.host.clone())
    });
    findings
}

fn apply_rules(reading: &Reading, options: &Options) -> Vec<Finding> {
    let evidence = Evidence::gather(reading, options);
    let mut findings = Vec::new();
    for &kind in Kind::ALL {
        for trouble in (kind.rule().find)(&evidence) {
            findings.push(Finding::new(kind, trouble, options));
        }
    }
    findings
}

fn needs_second_reading(finding: &Finding) -> bool {
    finding.kind.rule().needs_second_reading
}

impl Queue {
    /// Reads the queue, and again if it is live and a host stands accused. Returns the last reading and its findings.
    pub async fn diagnose(&self, options: &Options) -> Result<(Reading, Vec<Finding>)> {
        let first = self.read_all().await?;
        let findings = diagnose(&first, None, options);
        if first.is_snapshot || !findings.iter().any(needs_second_reading) {
            return Ok((first, findings));
        }
        tokio::time::sleep(options.second_reading_after).await;
        let second = self.read_all().await?;
        let findings = diagnose(&second, Some(&first), options);
        Ok((second, findings))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{BOTH, DAY, HOUR, SQL, Scene, b_is_behind};

    #[tokio::test]
    async fn a_healthy_queue_has_no_findings_however_full() {
        let scene = Scene::in_memory().await;
        for _ in 0..1100 {
            scene.done_by(SQL, BOTH, BOTH).await;
        }
        assert_eq!(scene.findings_at(30 * DAY).await, "");
    }

    #[tokio::test]
    async fn a_host_that_moves_between_two_readings_is_not_accused() {
        let (scene, head) = b_is_behind().await;
        scene.done_by(SQL, BOTH, &["a"]).await;
        let queue = scene.queue().with_now(Scene::EPOCH + HOUR * 1000);
        let first = queue.read_all().await.unwrap();
        scene.finish(&head, "b", 0).await;
        assert!(diagnose(&queue.read_all().await.unwrap(), Some(&first), &Options::default()).is_empty());
        assert_eq!(diagnose(&first, None, &Options::default())[0].confidence, Confidence::Low);
    }
}

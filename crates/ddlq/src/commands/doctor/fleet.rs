//! `ddlq doctor` on a fleet: a line for each source, the verdict on all, and the report on the worst.

use std::sync::Arc;

use anyhow::Result;
use ddlq_format::printable;
use ddlq_queue::Reading;
use ddlq_queue::diagnosis::{Finding, Verdict};
use tokio::task::JoinSet;

use super::paragraph::heading;
use super::report::{Report, painted, unfinished};
use super::{DoctorArgs, clear_screen, print, print_rows};
use crate::output;
use crate::source::{Source, Sources};

struct Diagnosis {
    source: Arc<Source>,
    /// `None` if it could not be read. Its one finding then says why.
    reading: Option<Reading>,
    findings: Vec<Finding>,
}

pub(super) async fn look(sources: &Sources, arguments: &DoctorArgs) -> Result<Verdict> {
    let name_width = sources.all.iter().map(|source| source.name().len()).max().unwrap_or(0);
    // So that a source that does not answer keeps no other's line waiting.
    let prints_at_once = arguments.format.is_none() && !arguments.watch;
    let mut tasks: JoinSet<_> = sources.all.iter().cloned().map(Diagnosis::of).collect();
    let mut diagnoses = Vec::new();
    while let Some(diagnosis) = tasks.join_next().await.transpose()? {
        if prints_at_once {
            print(&diagnosis.line(name_width), arguments)?;
        }
        diagnoses.push(diagnosis);
    }
    diagnoses.sort_by_key(|diagnosis| (urgency(diagnosis.verdict()), diagnosis.source.name().to_owned()));
    let verdict = match diagnoses[0].verdict() {
        Verdict::Healthy if sources.is_incomplete => Verdict::CouldNotTell,
        worst => worst,
    };

    clear_screen(arguments)?;
    if let Some(format) = arguments.format {
        let mut batches = Vec::new();
        for Diagnosis { source, reading, findings } in &diagnoses {
            for note in reading.iter().flat_map(Reading::notes) {
                output::say(&format!("note: source {}: {}", source.name(), output::name_flags(note.clone())));
            }
            batches.push(ddlq_tables::fleet_findings_batch(source.name(), findings)?);
        }
        print_rows(&batches, format, arguments)?;
        return Ok(verdict);
    }
    let troubled: Vec<_> = diagnoses.iter().filter(|diagnosis| diagnosis.verdict() != Verdict::Healthy).collect();
    let healthy = diagnoses.len() - troubled.len();
    let summary = format!(
        "{}  {healthy} of {} sources are healthy\n",
        painted(verdict, "The fleet is healthy."),
        diagnoses.len()
    );
    if arguments.watch {
        let lines: String = troubled.iter().map(|diagnosis| diagnosis.line(name_width)).collect();
        print(&(summary + &lines), arguments)?;
    } else {
        print(&format!("\n{summary}"), arguments)?;
        print_reports(&troubled, arguments)?;
    }
    Ok(verdict)
}

/// `troubled` has the worst first.
fn print_reports(troubled: &[&Diagnosis], arguments: &DoctorArgs) -> std::io::Result<()> {
    let reports = troubled.iter().filter_map(|diagnosis| diagnosis.report(arguments));
    for report in reports.take(if arguments.all { usize::MAX } else { 1 }) {
        print(&report, arguments)?;
    }
    if !arguments.all && troubled.iter().filter(|diagnosis| diagnosis.reading.is_some()).count() > 1 {
        print("\nAdd --source NAME for the report on another source, or --all for every one.\n", arguments)?;
    }
    Ok(())
}

/// Lowest for the worst.
fn urgency(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Critical => 0,
        Verdict::Warning => 1,
        Verdict::CouldNotTell => 2,
        Verdict::Healthy => 3,
    }
}

impl Diagnosis {
    async fn of(source: Arc<Source>) -> Self {
        match source.replication().diagnose(&source.diagnosis_options()).await {
            Ok((reading, findings)) => Self { source, reading: Some(reading), findings },
            Err(error) => {
                let mut finding = Finding::of_unread_queue(&source.queue, &error);
                finding.evidence = output::name_flags(finding.evidence);
                Self { source, reading: None, findings: vec![finding] }
            }
        }
    }

    fn verdict(&self) -> Verdict {
        Verdict::of(&self.findings)
    }

    fn line(&self, name_width: usize) -> String {
        let facts = match &self.reading {
            None => printable(&self.findings[0].evidence).into_owned(),
            Some(reading) if self.verdict() == Verdict::Healthy => {
                let notes =
                    if reading.notes().is_empty() { "" } else { "; --source shows a note on what was not seen" };
                format!("{} of {} entries unfinished{notes}", unfinished(reading), reading.entries.len())
            }
            Some(_) if self.findings.len() == 1 => heading(&self.findings),
            Some(_) => format!("{}; and {} more", heading(&self.findings[..1]), self.findings.len() - 1),
        };
        format!("{:name_width$}  {}  {facts}\n", self.source.name(), painted(self.verdict(), "healthy"))
    }

    fn report(&self, arguments: &DoctorArgs) -> Option<String> {
        let options = self.source.diagnosis_options();
        let report = Report::new(&self.source, self.reading.as_ref()?, &self.findings, &options, arguments);
        Some(format!("\nSource {}:\n{}", self.source.name(), report.render()))
    }
}

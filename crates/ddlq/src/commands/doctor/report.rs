//! The report: the verdict, the pictures, and as many findings as fit on the screen.

use anstyle::AnsiColor;
use chrono_tz::Tz;
use ddlq_format::Value;
use ddlq_protocol::Timestamp;
use ddlq_queue::diagnosis::{Finding, Options, Severity, Verdict, duration};
use ddlq_queue::{HostProgress, Reading};

use super::block::Block;
use super::paragraph::{heading, is_same_trouble_on_another_host, paragraph, style};
use super::{DoctorArgs, picture};
use crate::output::{name_flags, paint};
use crate::source::Source;

/// Without `--all`.
const MAX_DATABASES_DRAWN: usize = 2;
const MAX_NOTES: usize = 2;

pub(super) struct Report<'a> {
    reading: &'a Reading,
    findings: &'a [Finding],
    options: &'a Options,
    zone: Tz,
    is_of_history: bool,
    shows_all: bool,
    shows_running: bool,
}

struct Screen {
    width: usize,
    height: usize,
}

impl Screen {
    fn of_stdout() -> Self {
        match terminal_size::terminal_size_of(std::io::stdout()) {
            Some((width, height)) => Self { width: usize::from(width.0).clamp(40, 140), height: height.0.into() },
            None => Self { width: 110, height: 45 },
        }
    }
}

impl<'a> Report<'a> {
    pub(super) fn new(
        source: &Source,
        reading: &'a Reading,
        findings: &'a [Finding],
        options: &'a Options,
        arguments: &DoctorArgs,
    ) -> Self {
        Self {
            reading,
            findings,
            options,
            zone: source.zone,
            is_of_history: source.queue.store().recording().is_some(),
            shows_all: arguments.all,
            shows_running: arguments.watch,
        }
    }

    pub(super) fn render(&self) -> String {
        let screen = Screen::of_stdout();
        let mut report = self.overview(&screen);
        // Hosts with the same trouble at the same entry share a paragraph.
        let groups: Vec<_> =
            self.findings.chunk_by(|a, b| !self.shows_all && is_same_trouble_on_another_host(a, b)).collect();
        for (index, group) in groups.iter().enumerate() {
            let paragraph = paragraph(group, self.options, screen.width);
            // The closing lines and the shell's prompt need four rows.
            let fits = report.rows + paragraph.rows + 4 <= screen.height;
            // The first is shown whole, except where the screen is redrawn and the verdict would scroll away.
            if !fits && !self.shows_all && (index > 0 || self.shows_running) {
                let rest = &groups[index..];
                let room = screen.height.saturating_sub(report.rows + 3);
                report.push(String::new());
                for group in rest.iter().take(room) {
                    report.push(heading(group));
                }
                report.push(match index {
                    0 => "Leave out --watch for the details and the advice.".into(),
                    _ => format!("Add --all for the details of {} more.", rest.len()),
                });
                break;
            }
            report.append(paragraph);
        }
        report.lines.join("\n") + "\n"
    }

    /// `limit`, unless everything is to be shown.
    fn at_most(&self, limit: usize) -> usize {
        if self.shows_all { usize::MAX } else { limit }
    }

    fn overview(&self, screen: &Screen) -> Block {
        let mut block = Block::default();
        block.push(self.verdict());
        if self.is_of_history {
            block.push_wrapped(
                "This is a history, so nothing could be confirmed by a second look. --now picks a time in it.",
                "",
                screen.width,
            );
        } else if self.reading.is_snapshot {
            let caveat = "This is a snapshot, so nothing could be confirmed by a second look. --now moves its clock.";
            block.push_wrapped(caveat, "", screen.width);
        }
        for note in self.reading.notes().iter().take(self.at_most(MAX_NOTES)) {
            block.push_wrapped(&format!("Note: {}.", name_flags(note.clone())), "", screen.width);
        }
        let is_of_interest = |log: &&Reading| {
            unfinished(log) > 0
                || self.findings.iter().any(|finding| finding.queue == log.path() && finding.entry.is_some())
        };
        let databases = self.reading.databases().iter().filter(is_of_interest).take(self.at_most(MAX_DATABASES_DRAWN));
        let logs: Vec<_> = [self.reading].into_iter().filter(is_of_interest).chain(databases).collect();
        let max_rows = self.at_most((screen.height / 5 / logs.len().max(1)).max(3));
        for log in &logs {
            picture::draw(&mut block, log, screen.width, max_rows, self.shows_all);
        }
        if !logs.is_empty() {
            block.push(picture::legend());
        }
        if self.shows_running {
            self.add_running(&mut block, &logs, screen);
        }
        block
    }

    fn verdict(&self) -> String {
        let verdict = painted(Verdict::of(self.findings), "The queue is healthy.");
        let whole_seconds = Timestamp::from_millis(self.reading.taken_at().as_secs() * 1000);
        let time = Value::Time(whole_seconds.in_zone(self.zone), 0);
        let mut counts = match self.reading.database_name() {
            Some(_) => format!("{} entries unfinished", unfinished(self.reading)),
            None => format!("{} of {} entries unfinished", unfinished(self.reading), self.reading.entries.len()),
        };
        let databases = self.reading.databases();
        if !databases.is_empty() {
            let noun = if databases.len() == 1 { "database" } else { "databases" };
            counts += &format!(
                ", {} in {} Replicated {noun}",
                databases.iter().map(unfinished).sum::<usize>(),
                databases.len()
            );
        }
        let hosts = self.reading.hosts.len();
        format!("{verdict}  {counts}, {hosts} {}, at {time}", if hosts == 1 { "host" } else { "hosts" })
    }

    /// What each host is running, the longest first.
    fn add_running(&self, block: &mut Block, logs: &[&Reading], screen: &Screen) {
        let mut running = Vec::new();
        for log in logs {
            for view in &log.hosts {
                running.extend(
                    view.running_entry().map(|entry| (entry.since, &view.host, &log.entries[entry.index], log.now)),
                );
            }
        }
        running.sort_by_key(|(since, ..)| *since);
        let shown = running.len().min(self.at_most((screen.height / 6).max(3)));
        if shown > 0 {
            block.push(String::new());
        }
        for (since, host, entry, now) in &running[..shown] {
            let lead = format!("{host} has run {} for {}: ", entry.name(), duration(now - since.as_millis()));
            let statement = entry.submission.summary(screen.width.saturating_sub(lead.len() + 2).max(20));
            block.push_wrapped(&(lead + &statement), "  ", screen.width);
        }
        if shown < running.len() {
            block.push(format!("  {} more hosts are running something.", running.len() - shown));
        }
    }
}

/// A verdict in its colour. `if_healthy` are the words for that one.
pub(super) fn painted(verdict: Verdict, if_healthy: &str) -> String {
    match verdict {
        Verdict::Critical => paint("CRITICAL", style(Severity::Critical)),
        Verdict::Warning => paint("WARNING", style(Severity::Warning)),
        Verdict::CouldNotTell => paint("COULD NOT TELL", AnsiColor::Magenta.on_default().bold()),
        Verdict::Healthy => paint(if_healthy, AnsiColor::Green.on_default().bold()),
    }
}

pub(super) fn unfinished(log: &Reading) -> usize {
    log.entries.iter().filter(|entry| entry.hosts.iter().any(HostProgress::is_waiting)).count()
}

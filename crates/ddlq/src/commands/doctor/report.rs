//! The report: the verdict, the picture, and as many findings as fit on the screen.

use anstyle::{AnsiColor, Style};
use chrono_tz::Tz;
use ddlq_format::{Value, printable};
use ddlq_protocol::Timestamp;
use ddlq_queue::Reading;
use ddlq_queue::diagnosis::{Finding, Options, Severity, Step};
use unicode_width::UnicodeWidthStr;

use super::picture;
use crate::output::paint;

pub(super) struct Report<'a> {
    pub(super) reading: &'a Reading,
    pub(super) findings: &'a [Finding],
    pub(super) options: &'a Options,
    pub(super) zone: Tz,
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

/// Lines of text, and the rows of the screen that they take.
#[derive(Default)]
struct Block {
    lines: Vec<String>,
    rows: usize,
}

impl Block {
    fn push(&mut self, line: String) {
        self.lines.push(line);
        self.rows += 1;
    }

    fn push_wrapped(&mut self, text: &str, indent: &str, width: usize) {
        // Names and paths stay whole, so that they can be copied.
        let options = textwrap::Options::new(width)
            .initial_indent(indent)
            .subsequent_indent(indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&printable(text), options) {
            self.push(line.into_owned());
        }
    }

    /// The terminal wraps it, so that it can be pasted as one line.
    fn push_unwrapped(&mut self, line: String, width: usize) {
        self.rows += line.width().div_ceil(width);
        self.lines.push(line);
    }

    fn append(&mut self, other: Self) {
        self.lines.extend(other.lines);
        self.rows += other.rows;
    }
}

impl Report<'_> {
    pub(super) fn render(&self, shows_all: bool) -> String {
        let screen = Screen::of_stdout();
        let mut report = self.overview(&screen);
        // Hosts with the same trouble at the same entry share a paragraph.
        let groups: Vec<_> = self.findings.chunk_by(is_same_trouble_on_another_host).collect();
        for (index, group) in groups.iter().enumerate() {
            let paragraph = self.paragraph(group, screen.width);
            // The closing lines and the shell's prompt need four rows.
            let fits = report.rows + paragraph.rows + 4 <= screen.height;
            if !fits && !shows_all && index > 0 {
                let rest = &groups[index..];
                let room = screen.height.saturating_sub(report.rows + 3);
                report.push(String::new());
                for group in rest.iter().take(room) {
                    report.push(heading(group));
                }
                report.push(format!("Add --all for the details of {} more.", rest.len()));
                break;
            }
            report.append(paragraph);
        }
        report.lines.join("\n") + "\n"
    }

    fn overview(&self, screen: &Screen) -> Block {
        let Reading { entries, hosts, .. } = self.reading;
        let verdict = match self.findings.first().map(|finding| finding.severity) {
            Some(worst @ (Severity::Critical | Severity::Warning)) => paint(&worst.name().to_uppercase(), style(worst)),
            _ => paint("The queue is healthy.", AnsiColor::Green.on_default().bold()),
        };
        let whole_seconds = Timestamp::from_millis(self.reading.taken_at().as_secs() * 1000);
        let time = Value::Time(whole_seconds.in_zone(self.zone), 0);
        let unfinished = entries.iter().filter(|entry| entry.hosts.iter().any(|host| host.is_waiting())).count();

        let mut block = Block::default();
        block.push(format!(
            "{verdict}  {unfinished} of {} entries unfinished, {} hosts, at {time}",
            entries.len(),
            hosts.len()
        ));
        if self.reading.is_snapshot {
            let caveat = "This is a snapshot, so nothing could be confirmed by a second look. --now moves its clock.";
            block.push_wrapped(caveat, "", screen.width);
        }
        if unfinished > 0 || !self.findings.is_empty() {
            for line in picture::draw(self.reading, screen.width, (screen.height / 5).max(3)) {
                block.push(line);
            }
        }
        block
    }

    fn paragraph(&self, group: &[Finding], width: usize) -> Block {
        let Finding { evidence, confidence, remedy, .. } = &group[0];
        let mut block = Block::default();
        block.push(String::new());
        block.push(heading(group));
        block.push_wrapped(&format!("{evidence} Confidence: {}.", confidence.name()), "  ", width);
        block.push_wrapped(&remedy.explanation, "  ", width);
        if let Some(step) = &remedy.step {
            let prompt = if matches!(step, Step::ServerSql(_)) { ":)" } else { "$" };
            let command = paint(&printable(&step.to_text(self.options)), Style::new().bold());
            block.push_unwrapped(format!("  {prompt} {command}"), width);
        }
        block
    }
}

fn is_same_trouble_on_another_host(a: &Finding, b: &Finding) -> bool {
    a.severity == b.severity && a.kind == b.kind && a.entry == b.entry && b.host.is_some() && a.host != b.host
}

fn heading(group: &[Finding]) -> String {
    let first = &group[0];
    let mut facts = Vec::new();
    match &first.host {
        Some(host) if group.len() > 1 => facts.push(format!("{host} and {} more", group.len() - 1)),
        Some(host) => facts.push(host.to_string()),
        None => {}
    }
    facts.extend(first.entry.clone());
    if first.waiting > 0 {
        facts.push(format!("{} waiting", first.waiting));
    }
    let label = paint(&format!("{} {}", first.severity.name(), first.kind.name()), style(first.severity));
    format!("{label}: {}", printable(&facts.join(", ")))
}

fn style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => AnsiColor::Red.on_default().bold(),
        Severity::Warning => AnsiColor::Yellow.on_default().bold(),
        Severity::Info => AnsiColor::Cyan.on_default(),
    }
}

//! The report: the verdict, the picture, and as many findings as fit on the screen.

use anstyle::{AnsiColor, Style};
use ddlq_queue::Reading;
use ddlq_queue::diagnosis::{Finding, Severity};
use ddlq_sql::Value;
use unicode_width::UnicodeWidthStr;

use super::picture;
use crate::output;
use crate::source::Source;
use ddlq_format::printable;

/// The screen that is assumed in a pipe.
const DEFAULT_SCREEN: (usize, usize) = (110, 45);

pub(super) fn paint(text: &str, style: Style) -> String {
    if output::use_colour(&std::io::stdout()) { format!("{style}{text}{style:#}") } else { text.into() }
}

fn style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => AnsiColor::Red.on_default().bold(),
        Severity::Warning => AnsiColor::Yellow.on_default().bold(),
        Severity::Info => AnsiColor::Cyan.on_default(),
    }
}

pub(super) fn render(source: &Source, reading: &Reading, findings: &[Finding], shows_all: bool) -> String {
    let screen =
        terminal_size::terminal_size_of(std::io::stdout()).map(|(width, height)| (width.0.into(), height.0.into()));
    let (width, height) = screen.unwrap_or(DEFAULT_SCREEN);
    let width: usize = width.clamp(40, 140);
    let verdict = match findings.first().map(|finding| finding.severity) {
        Some(worst @ (Severity::Critical | Severity::Warning)) => paint(&worst.name().to_uppercase(), style(worst)),
        _ => paint("The queue is healthy.", AnsiColor::Green.on_default().bold()),
    };
    let time = chrono::DateTime::from_timestamp(reading.now / 1000, 0).unwrap_or_default().with_timezone(&source.zone);
    let unfinished = reading.entries.iter().filter(|entry| entry.hosts.iter().any(|host| host.is_waiting())).count();
    let (entries, hosts) = (reading.entries.len(), reading.hosts.len());
    let mut lines = vec![format!(
        "{verdict}  {unfinished} of {entries} entries unfinished, {hosts} hosts, at {}",
        Value::Time(time, 0)
    )];
    if reading.is_snapshot {
        lines.extend(wrap(
            "This is a snapshot, so nothing could be confirmed by a second look. --now moves its clock.",
            "",
            width,
        ));
    }
    if unfinished > 0 || !findings.is_empty() {
        lines.extend(picture::draw(reading, width, (height / 5).max(3)));
    }
    // Hosts with the same trouble at the same entry share a paragraph.
    let groups: Vec<_> = findings
        .chunk_by(|a, b| {
            (a.severity, a.kind, &a.entry) == (b.severity, b.kind, &b.entry) && b.host.is_some() && a.host != b.host
        })
        .collect();
    let rows = |lines: &[String]| {
        lines
            .iter()
            .map(
                |line| {
                    if line.starts_with("  $") || line.starts_with("  :)") { line.width().div_ceil(width) } else { 1 }
                },
            )
            .sum::<usize>()
    };
    for (at, group) in groups.iter().enumerate() {
        let paragraph = paragraph(group, width);
        if !shows_all && at > 0 && rows(&lines) + rows(&paragraph) + 4 > height {
            let rest = &groups[at..];
            let room = height.saturating_sub(rows(&lines) + 3);
            lines.push(String::new());
            lines.extend(rest.iter().take(room).map(|group| heading(group)));
            lines.push(format!("Add --all for the details of {} more.", rest.len()));
            break;
        }
        lines.extend(paragraph);
    }
    lines.join("\n") + "\n"
}

fn heading(group: &[Finding]) -> String {
    let first = &group[0];
    let others = if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
    let mut facts: Vec<_> =
        first.host.iter().map(|host| format!("{host}{others}")).chain(first.entry.clone()).collect();
    facts.extend((first.waiting > 0).then(|| format!("{} waiting", first.waiting)));
    let label = paint(&format!("{} {}", first.severity.name(), first.kind.name()), style(first.severity));
    format!("{label}: {}", printable(&facts.join(", ")))
}

fn paragraph(group: &[Finding], width: usize) -> Vec<String> {
    let finding = &group[0];
    let mut lines = vec![String::new(), heading(group)];
    lines.extend(wrap(&format!("{} Confidence: {}.", finding.evidence, finding.confidence.name()), "  ", width));
    let (advice, command) = finding.advice.split_once('\n').unwrap_or((&finding.advice, ""));
    lines.extend(wrap(advice, "  ", width));
    // A command is never wrapped, so that it can be pasted.
    let prompt = if command.starts_with("SELECT") { ":)" } else { "$" };
    lines.extend(
        (!command.is_empty()).then(|| format!("  {prompt} {}", paint(&printable(command), Style::new().bold()))),
    );
    lines
}

fn wrap(text: &str, indent: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut().filter(|line| line.width() + 1 + word.width() <= width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines
}

//! Holds the manual to the product. `UPDATE_EXPECT=1` rewrites the output of the examples that have gone stale.
//!
//! A `console` block has commands after `$ `, each followed by what it prints on a terminal. A line of only `…` stands
//! for any lines. The commands of one page run in order, in one shell.

use std::path::{Path, PathBuf};

use ddlq_tests::{binary, repository};
use regex::Regex;
use tempfile::TempDir;

use crate::shell::Terminal;

/// The script prints this line after each command.
const SEPARATOR: &str = "@@ next";
const END: &str = "@@ end";

/// One command of a page.
struct Example {
    command: String,
    output: String,
    /// Where in the page the output begins.
    offset: usize,
}

fn pages() -> Vec<PathBuf> {
    let mut pages: Vec<_> = repository("docs").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    pages.push(repository("README.md"));
    pages
}

#[tokio::test]
async fn every_example_prints_what_its_page_shows() {
    let mut count = 0;
    for path in pages() {
        let mut page = std::fs::read_to_string(&path).unwrap();
        let examples = examples_in(&page);
        count += examples.len();
        let printed = run(&examples).await;
        // From the end, so that the offsets hold.
        for (example, printed) in examples.iter().zip(&printed).rev() {
            if !is_alike(&example.output, printed) {
                page.replace_range(example.offset..example.offset + example.output.len(), printed);
            }
        }
        expect_test::expect_file![path].assert_eq(&page);
    }
    assert!(count >= 20, "only {count} examples were found");
}

fn examples_in(page: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    let mut is_in_block = false;
    let mut offset = 0;
    for line in page.split_inclusive('\n') {
        offset += line.len();
        if line.starts_with("```") {
            is_in_block = line.trim_end() == "```console";
        } else if is_in_block && let Some(command) = line.strip_prefix("$ ") {
            examples.push(Example { command: command.into(), output: String::new(), offset });
        } else if is_in_block {
            let example = examples.last_mut().expect("a console block begins with a command");
            example.output += line;
        }
    }
    examples
}

/// What each command prints.
async fn run(examples: &[Example]) -> Vec<String> {
    let folder = TempDir::new().unwrap();
    let mut script = format!("cd '{}'\n", folder.path().display());
    script += &format!("export TZ=UTC PATH='{}':/usr/bin:/bin\n", binary("ddlq").parent().unwrap().display());
    for example in examples {
        script += &format!("{}echo {SEPARATOR}\n", example.command);
    }
    // The terminal closes when the script ends.
    script += &format!("echo {END}\nread -r\n");
    let path = folder.path().join("page.sh");
    std::fs::write(&path, script).unwrap();

    let screen = Terminal::running(&format!("bash {}", path.display())).scrollback_up_to(END).await;
    let screen: String = screen.lines().map(|line| format!("{}\n", line.trim_end())).collect();
    screen.split(&format!("{SEPARATOR}\n")).take(examples.len()).map(String::from).collect()
}

/// Whether they are the same but for the time of day, and for the lines that the page leaves out.
fn is_alike(shown: &str, printed: &str) -> bool {
    let times = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\d{8}T[\d.]+Z(-\w{4})?|\b[\d.]+ m?s\b").unwrap();
    let mut pattern = String::new();
    for line in times.replace_all(shown, "TIME").split_inclusive('\n') {
        pattern += &if line.trim() == "…" { "(.*\n)*".into() } else { regex::escape(line) };
    }
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&times.replace_all(printed, "TIME"))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let is_there = match found.get(2) {
                Some(anchor) => target.is_file() && anchors_in(&target).iter().any(|known| known == anchor.as_str()),
                None => target.exists(),
            };
            assert!(is_there, "{} has the dead link {}", page.display(), &found[0]);
        }
    }
}

/// The names that GitHub gives a page's headings.
fn anchors_in(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let mut anchors = Vec::new();
    for heading in text.lines().filter(|line| line.starts_with('#')) {
        let words = heading.trim_start_matches('#').trim().replace(' ', "-");
        anchors.push(words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect());
    }
    anchors
}

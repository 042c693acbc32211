//! A fleet file: YAML that maps each source's name to its options. What the options mean is up to the program.

use std::path::{Path, PathBuf};

use yaml_rust2::parser::{Event, Parser};

use crate::error::{ConfigError, Result};
use crate::text_file;

const MAX_SOURCES: usize = 1000;
/// For one source, a list's items included.
const MAX_VALUES: usize = 1000;
const EXAMPLE: &str = r#"eu: {zookeeper: "zk-eu:2181"}"#;

/// A fleet file that has the right shape.
#[derive(Debug)]
#[non_exhaustive]
pub struct FleetFile {
    /// Where it was read from.
    pub path: PathBuf,
    /// In the file's order. There is at least one, and no two have the same name.
    pub sources: Vec<FleetEntry>,
}

/// One source in a [`FleetFile`].
#[derive(Debug)]
#[non_exhaustive]
pub struct FleetEntry {
    /// Its name.
    pub name: String,
    /// Where that stands.
    pub line: usize,
    /// No two have the same name.
    pub options: Vec<FleetOption>,
}

/// One option of a source.
#[derive(Debug)]
#[non_exhaustive]
pub struct FleetOption {
    /// Its name, with `-` for any `_`.
    pub name: String,
    /// Where that stands.
    pub line: usize,
    /// Its value, or the items of its list.
    pub values: Vec<String>,
}

impl FleetFile {
    /// Reads a file of up to 1,000 sources.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(path, &text_file::read(path, "fleet file")?)
    }

    /// An error about what stands on this line.
    pub fn error(&self, line: usize, problem: &str) -> ConfigError {
        on_line(&self.path, line, problem)
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let sources = Reader { parser: Parser::new_from_str(text), path }.sources()?;
        if sources.is_empty() {
            return Err(on_line(path, 1, &format!("there is no source; add a line such as {EXAMPLE}")));
        }
        Ok(Self { path: path.into(), sources })
    }
}

fn on_line(path: &Path, line: usize, problem: &str) -> ConfigError {
    ConfigError::new(format!("fleet file {}, line {line}: {problem}", path.display()))
}

/// It reads events, since only those have lines and show a repeated key.
struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    path: &'a Path,
}

impl Reader<'_> {
    /// The next event that has content, and its line.
    fn next(&mut self) -> Result<(Event, usize)> {
        loop {
            let (event, place) = self.parser.next_token().map_err(|error| {
                on_line(self.path, error.marker().line(), &format!("not valid YAML: {}; correct it", error.info()))
            })?;
            match event {
                Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
                Event::Alias(_) => {
                    let problem = "aliases are not read; write the options out";
                    return Err(on_line(self.path, place.line(), problem));
                }
                _ => return Ok((event, place.line())),
            }
        }
    }

    /// The next key of a mapping, or `None` at its end.
    fn key(&mut self) -> Result<Option<(String, usize)>> {
        match self.next()? {
            (Event::MappingEnd, _) => Ok(None),
            (Event::Scalar(key, ..), line) => Ok(Some((key, line))),
            (_, line) => Err(on_line(self.path, line, "a key must be plain text; correct it")),
        }
    }

    fn sources(&mut self) -> Result<Vec<FleetEntry>> {
        let mut sources = Vec::<FleetEntry>::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(sources),
                (Event::MappingStart(..), _) => {}
                // A document with nothing in it.
                (Event::Scalar(text, ..), _) if text.is_empty() => continue,
                (_, line) => {
                    return Err(on_line(self.path, line, &format!("it must map names to options, as in {EXAMPLE}")));
                }
            }
            while let Some((name, line)) = self.key()? {
                // Names become directories, and not every file system tells letter case apart.
                if let Some(first) = sources.iter().find(|source| source.name.eq_ignore_ascii_case(&name)) {
                    return Err(on_line(
                        self.path,
                        line,
                        &format!("source {name} is on line {} too; rename one", first.line),
                    ));
                }
                if sources.len() == MAX_SOURCES {
                    return Err(on_line(
                        self.path,
                        line,
                        &format!("more than the limit of {MAX_SOURCES} sources; split the file"),
                    ));
                }
                sources.push(FleetEntry { options: self.options(&name, line)?, name, line });
            }
        }
    }

    fn options(&mut self, source: &str, source_line: usize) -> Result<Vec<FleetOption>> {
        if !matches!(self.next()?, (Event::MappingStart(..), _)) {
            return Err(on_line(self.path, source_line, &format!("source {source} needs options, as in {EXAMPLE}")));
        }
        let mut options = Vec::<FleetOption>::new();
        let mut room = MAX_VALUES;
        while let Some((name, line)) = self.key()? {
            let name = name.replace('_', "-");
            if let Some(first) = options.iter().find(|option| option.name == name) {
                return Err(on_line(self.path, line, &format!("{name} is on line {} too; remove one", first.line)));
            }
            let values = self.values(&name, line)?;
            let too_many =
                || on_line(self.path, line, &format!("more than the limit of {MAX_VALUES} values; remove some"));
            room = room.checked_sub(values.len()).ok_or_else(too_many)?;
            options.push(FleetOption { name, line, values });
        }
        Ok(options)
    }

    fn values(&mut self, option: &str, line: usize) -> Result<Vec<String>> {
        let path = self.path;
        let wrong = || {
            on_line(path, line, &format!("{option} needs a value, or a list of values; quote one that holds {{ or ["))
        };
        let mut values = Vec::new();
        match self.next()?.0 {
            Event::Scalar(value, ..) => values.push(value),
            Event::SequenceStart(..) => loop {
                match self.next()?.0 {
                    Event::Scalar(value, ..) => values.push(value),
                    Event::SequenceEnd => break,
                    _ => return Err(wrong()),
                }
            },
            _ => {}
        }
        if values.is_empty() || values.iter().any(String::is_empty) { Err(wrong()) } else { Ok(values) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<FleetFile> {
        FleetFile::parse("f.yaml".as_ref(), text)
    }

    #[test]
    fn options_come_with_their_lines() {
        let file = parse("---\n# two\neu: {zookeeper: \"a:1\"}\n\nus:\n  search_path: [/a, /b]\n---\n").unwrap();
        let [eu, us] = &file.sources[..] else { panic!("{file:?}") };
        assert_eq!((&*eu.name, eu.line, &*eu.options[0].values[0]), ("eu", 3, "a:1"));
        assert_eq!((&*us.options[0].name, us.options[0].line, us.options[0].values.len()), ("search-path", 6, 2));
    }

    #[test]
    fn each_fault_is_told_with_its_line() {
        for (text, expected) in [
            ("# nothing", "line 1: there is no source"),
            ("- eu", "line 1: it must map names"),
            ("a: {x: 1}\neu: zk:2181", "line 2: source eu needs options"),
            ("eu: {x: 1}\nEU: {x: 1}", "line 2: source EU is on line 1 too"),
            ("eu:\n  x: 1\n  x: 2", "line 3: x is on line 2 too"),
            ("eu:\n  x:\n  y: 1", "line 2: x needs a value"),
            ("eu:\n  x: {a: 1}", "line 2: x needs a value"),
            ("a: &a {x: 1}\nb: *a", "line 2: aliases are not read"),
            ("a: {x: 1}\nb: {x: 1}}", "line 2: not valid YAML"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("fleet file f.yaml, {expected}")), "{text}: {error}");
        }
    }
}

//! A config as a tree, whether it was XML or YAML.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};

use crate::text_file;

pub const MAX_DEPTH: usize = 64;
pub const MAX_ELEMENTS: usize = 200_000;

#[derive(Clone, Debug, Default)]
pub struct Element {
    pub name: String,
    pub attributes: BTreeMap<String, String>,
    pub text: String,
    pub children: Vec<Element>,
    pub file: Rc<str>,
    pub line: usize,
    /// Why its content cannot be known. That is an error only if it is read.
    pub problem: Option<String>,
}

impl Element {
    pub fn load(path: &Path) -> Result<Self> {
        let text = text_file::read(path, "config")?;
        let file: Rc<str> = path.display().to_string().into();
        let extension = path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase);
        let is_xml = extension.as_deref() == Some("xml") || text.trim_start().starts_with('<');
        if is_xml { Self::from_xml(&text, &file) } else { super::yaml::parse(&text, &file) }
    }

    pub fn from_xml(text: &str, file: &Rc<str>) -> Result<Self> {
        // The parser recurses, so measure first.
        let mut depth = 0usize;
        for tag in text.split('<').skip(1) {
            let is_empty = tag.split_once('>').is_some_and(|(inside, _)| inside.ends_with('/'));
            depth = if tag.starts_with('/') {
                depth.saturating_sub(1)
            } else {
                depth + usize::from(!is_empty && !tag.starts_with(['!', '?']))
            };
            if depth > 16 * MAX_DEPTH {
                bail!(
                    "config {file}: elements nest deeper than the limit of {MAX_DEPTH}; check that it is the right file"
                );
            }
        }
        let trimmed = text.trim_start();
        let skipped_lines = text[..text.len() - trimmed.len()].matches('\n').count();
        // Entities could hide any depth from the measuring above.
        let allow_dtd = !text.contains("<!ENTITY");
        let options =
            roxmltree::ParsingOptions { nodes_limit: 4 * MAX_ELEMENTS as u32, allow_dtd, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(trimmed, options)
            .map_err(|error| anyhow!("config {file}: not valid XML: {error}; correct it"))?;
        let line_starts: Vec<_> = trimmed.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |offset| skipped_lines + 1 + line_starts.partition_point(|&start| start < offset);
        Ok(Self::from_node(document.root_element(), file, &line_of))
    }

    fn from_node(node: roxmltree::Node, file: &Rc<str>, line_of: &dyn Fn(usize) -> usize) -> Self {
        let text: String = node.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect();
        Self {
            name: node.tag_name().name().into(),
            attributes: node
                .attributes()
                .map(|attribute| (attribute.name().into(), attribute.value().into()))
                .collect(),
            text: text.trim().into(),
            children: node
                .children()
                .filter(|child| child.is_element())
                .map(|child| Self::from_node(child, file, line_of))
                .collect(),
            file: Rc::clone(file),
            line: line_of(node.range().start),
            problem: None,
        }
    }

    pub fn is_root(&self) -> bool {
        ["clickhouse", "yandex"].iter().any(|name| self.name.eq_ignore_ascii_case(name))
    }

    pub fn size(&self) -> usize {
        1 + (self.text.len() + self.attributes.values().map(String::len).sum::<usize>()) / 100
            + self.children.iter().map(Self::size).sum::<usize>()
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        anyhow!("config {}, line {}, <{}>: {problem}", self.file, self.line, self.name)
    }

    pub fn readable(&self) -> Result<&Self> {
        self.problem.as_ref().map_or(Ok(self), |problem| Err(self.error(problem)))
    }

    /// The first child of this name, as ClickHouse reads it.
    pub fn child(&self, name: &str) -> Result<Option<&Self>> {
        self.children.iter().find(|child| child.name == name).map(Self::readable).transpose()
    }

    /// The children whose names start with `prefix`: ClickHouse takes `node1` for a `node`.
    pub fn all(&self, prefix: &str) -> Result<Vec<&Self>> {
        self.children
            .iter()
            .filter(|child| child.name.starts_with(prefix) || child.name == "include")
            .map(Self::readable)
            .collect()
    }

    /// A child's text, unless it is missing or empty.
    pub fn string(&self, name: &str) -> Result<Option<String>> {
        Ok(self.child(name)?.map(|child| child.text.clone()).filter(|text| !text.is_empty()))
    }

    pub fn value<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse = |child: &Self| {
            child.text.parse().map_err(|_| child.error(format!("{:?} is not {expected}; correct it", child.text)))
        };
        self.child(name)?.map(parse).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |child: &Self| match child.text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" | "" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            other => Err(child.error(format!("{other:?} is neither true nor false; correct it"))),
        };
        self.child(name)?.map(parse).transpose()
    }
}

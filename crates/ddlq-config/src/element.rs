//! A config as a tree, whether it was XML or YAML.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::str::FromStr;

use ddlq_protocol::HostId;

use crate::error::{ConfigError, Result};

pub const MAX_DEPTH: usize = 64;
pub const MAX_ELEMENTS: usize = 200_000;
pub const PORT: &str = "a port number";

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
    pub fn is_root(&self) -> bool {
        ["clickhouse", "yandex"].iter().any(|name| self.name.eq_ignore_ascii_case(name))
    }

    /// What it counts for against [`MAX_ELEMENTS`]. Long text counts as several elements.
    pub fn size(&self) -> usize {
        let text_bytes = self.text.len() + self.attributes.values().map(String::len).sum::<usize>();
        1 + text_bytes / 100 + self.children.iter().map(Self::size).sum::<usize>()
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> ConfigError {
        ConfigError::new(format!("config {}, line {}, <{}>: {problem}", self.file, self.line, self.name))
    }

    /// Itself, unless it has a [`problem`](Self::problem).
    pub fn readable(&self) -> Result<&Self> {
        match &self.problem {
            Some(problem) => Err(self.error(problem)),
            None => Ok(self),
        }
    }

    /// Its `<host>` and `<port>`.
    pub fn host(&self, default_port: u16) -> Result<HostId> {
        let name = self.string("host")?.ok_or_else(|| self.error("has no <host>; add one"))?;
        Ok(HostId::new(name, self.value("port", PORT)?.unwrap_or(default_port)))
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

    /// A child's text as a `T`. `expected` says what that is, as in "a whole number".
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

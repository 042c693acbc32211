//! Content that comes from elsewhere: `incl`, `from_env` and `<include>`.

use std::path::{Path, PathBuf};

use crate::element::{Element, MAX_DEPTH, MAX_ELEMENTS};
use crate::error::Result;
use crate::merge::merge;
use crate::{file, xml};

const DEFAULT_INCLUDES: &str = "/etc/metrika.xml";

/// The file of what `incl` can name. It is read only when a wanted section asks for it.
enum Includes {
    Default,
    NamedBy { element: Element, path: PathBuf },
    Read(Element),
}

pub struct Substituter<'a> {
    includes: Includes,
    /// How many more elements may be copied in.
    budget: usize,
    warnings: &'a mut Vec<String>,
}

impl<'a> Substituter<'a> {
    /// For the merged config `root`, whose main file is at `config_path`.
    pub fn new(root: &Element, config_path: &Path, warnings: &'a mut Vec<String>) -> Result<Self> {
        let mut substituter = Self { includes: Includes::Default, budget: MAX_ELEMENTS, warnings };
        if let Some(mut element) = root.children.iter().find(|child| child.name == "include_from").cloned() {
            substituter.resolve(&mut element, 0)?;
            // A relative path is the server's working directory's, which is unknown here.
            let beside_config = config_path.with_file_name(&element.text);
            let path = if beside_config.exists() { beside_config } else { PathBuf::from(&element.text) };
            substituter.includes = if element.text.is_empty() && element.problem.is_none() {
                Includes::Read(Element::default())
            } else {
                Includes::NamedBy { element, path }
            };
        }
        Ok(substituter)
    }

    /// Substitutes in `element` and under it. Returns whether the element stays.
    pub fn resolve(&mut self, element: &mut Element, depth: usize) -> Result<bool> {
        if depth > MAX_DEPTH {
            return Err(element.error(format!(
                "nests deeper than the limit of {MAX_DEPTH}; check for an include that includes itself"
            )));
        }
        let is_optional = element.attributes.contains_key("optional");
        if let Some(name) = element.attributes.remove("incl") {
            match self.include(&name)? {
                Some(content) => self.substitute(element, content, depth)?,
                None if is_optional => return Ok(false),
                // ClickHouse goes on with the element's own content, and its packaged configs count on that.
                None if !element.children.is_empty() => {}
                None => self
                    .warnings
                    .push(element.error(format!("include {name:?} is not defined; check <include_from>")).to_string()),
            }
        } else if let Some(name) = element.attributes.remove("from_env") {
            match std::env::var(&name) {
                Ok(value) => {
                    let content = xml::parse(&format!("<value>{value}</value>"), &element.file);
                    self.substitute(element, content.unwrap_or(Element { text: value, ..Element::default() }), depth)?;
                }
                Err(_) if !element.text.is_empty() || !element.children.is_empty() => {}
                Err(_) if is_optional => return Ok(false),
                Err(_) => {
                    element.problem = Some(format!("the variable {name} is not set; set it as the server has it"))
                }
            }
        } else if let Some(feature) =
            ["from_zk", "encrypted_by"].into_iter().find(|name| element.attributes.contains_key(*name))
        {
            element.problem =
                Some(format!("{feature} is not supported; use a copy of the config with the value written out"));
        }
        for mut child in std::mem::take(&mut element.children) {
            if !self.resolve(&mut child, depth + 1)? {
                continue;
            }
            if child.name != "include" || child.problem.is_some() {
                element.children.push(child);
            } else if child.attributes.contains_key("merge") {
                merge(element, child);
            } else {
                element.children.extend(child.children);
            }
        }
        Ok(true)
    }

    fn substitute(&mut self, element: &mut Element, mut content: Element, depth: usize) -> Result<()> {
        let too_large =
            || element.error(format!("includes expand past the limit of {MAX_ELEMENTS} elements; check for a loop"));
        self.budget = self.budget.checked_sub(content.size()).ok_or_else(too_large)?;
        self.resolve(&mut content, depth + 1)?;
        if element.attributes.contains_key("replace") {
            element.children.clear();
        }
        element.text = content.text;
        element.problem = content.problem;
        element.children.extend(content.children);
        Ok(())
    }

    fn include(&mut self, name: &str) -> Result<Option<Element>> {
        let includes = match &self.includes {
            Includes::Read(includes) => return Ok(includes.children.iter().find(|child| child.name == name).cloned()),
            Includes::NamedBy { element, path } => match file::load(path) {
                Ok(includes) => includes,
                Err(error) => return Err(element.readable()?.error(error)),
            },
            Includes::Default if Path::new(DEFAULT_INCLUDES).is_file() => file::load(Path::new(DEFAULT_INCLUDES))?,
            Includes::Default => Element::default(),
        };
        self.includes = Includes::Read(includes);
        self.include(name)
    }
}

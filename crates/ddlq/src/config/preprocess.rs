//! What ClickHouse does to a config before it reads it: merging `config.d`, then substituting.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::element::{Element, MAX_DEPTH, MAX_ELEMENTS};

const SUBSTITUTIONS: [&str; 3] = ["incl", "from_env", "from_zk"];
const DEFAULT_INCLUDES: &str = "/etc/metrika.xml";

/// The config at `path`, with only the `sections` that are wanted.
pub fn load(path: &Path, sections: &[&str], warnings: &mut Vec<String>) -> Result<Element> {
    let mut root = Element::load(path)?;
    for file in override_files(path)? {
        // The main file's root may have any name. The others' must match it, where the two usual names count as one.
        let extra = Element::load(&file)?;
        if extra.name == root.name || extra.is_root() && root.is_root() {
            merge(&mut root, extra);
        } else if root.is_root() {
            return Err(extra.error("the root element must be <clickhouse> or <yandex>, as in the main config"));
        } else {
            let problem =
                format!("the root element is not <{}>, so ClickHouse and ddlq pass over this file", root.name);
            warnings.push(extra.error(problem).to_string());
        }
    }
    let mut substituter = Substituter { includes: Includes::Unread(None), budget: MAX_ELEMENTS, warnings };
    if let Some(mut element) = root.children.iter().find(|child| child.name == "include_from").cloned() {
        substituter.resolve(&mut element, 0)?;
        // A relative path is the server's working directory's, which is unknown here.
        let beside_config = path.with_file_name(&element.text);
        let file = if beside_config.exists() { beside_config } else { PathBuf::from(&element.text) };
        substituter.includes = match element.text.is_empty() && element.problem.is_none() {
            true => Includes::Read(Element::default()),
            false => Includes::Unread(Some((file, element))),
        };
    }
    let is_wanted = |child: &Element| sections.contains(&&*child.name);
    root.children.retain(|child| is_wanted(child) || child.name == "include");
    substituter.resolve(&mut root, 0)?;
    let unknown =
        root.children.iter().filter(|child| child.name == "include").filter_map(|child| child.readable().err());
    substituter.warnings.extend(unknown.map(|error| error.to_string()));
    root.children.retain(is_wanted);
    Ok(root)
}

fn override_files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut directories = vec![path.with_extension("d"), path.with_file_name("conf.d")];
    directories.dedup();
    let mut files = Vec::new();
    for directory in directories.iter().filter(|directory| directory.is_dir()) {
        let unreadable = || format!("cannot list {}; check its permissions", directory.display());
        for file in std::fs::read_dir(directory).with_context(unreadable)? {
            let file = file.with_context(unreadable)?;
            let name = file.file_name().to_string_lossy().to_lowercase();
            let is_config = [".xml", ".conf", ".yaml", ".yml"].iter().any(|extension| name.ends_with(extension));
            files.extend((is_config && !name.starts_with('.') && file.path().is_file()).then(|| file.path()));
        }
    }
    files.sort();
    Ok(files)
}

/// Elements pair up by name and attributes, in order, each at most once.
fn merge(base: &mut Element, extra: Element) {
    let identity = |element: &Element| {
        let is_own = |name: &String| !SUBSTITUTIONS.contains(&&**name) && name != "replace" && name != "remove";
        (
            element.name.clone(),
            element.attributes.clone().into_iter().filter(|(name, _)| is_own(name)).collect::<Vec<_>>(),
        )
    };
    let mut unpaired = HashMap::<_, VecDeque<usize>>::new();
    base.children.iter().enumerate().for_each(|(at, child)| unpaired.entry(identity(child)).or_default().push_back(at));
    let mut children: Vec<_> = std::mem::take(&mut base.children).into_iter().map(Some).collect();
    for mut child in extra.children {
        let partner = unpaired.get_mut(&identity(&child)).and_then(VecDeque::pop_front).map(|at| &mut children[at]);
        match (partner, child.attributes.contains_key("remove")) {
            (Some(slot), true) => *slot = None,
            (None, true) => {}
            (Some(Some(partner)), false) if !child.attributes.contains_key("replace") => {
                let overrides_value =
                    !child.text.is_empty() || SUBSTITUTIONS.iter().any(|name| child.attributes.contains_key(*name));
                if overrides_value {
                    partner.attributes.retain(|name, _| !SUBSTITUTIONS.contains(&&**name));
                    (partner.file, partner.line) = (child.file.clone(), child.line);
                }
                partner.text = std::mem::take(&mut child.text);
                partner.attributes.append(&mut child.attributes);
                partner.problem = child.problem.take().or(partner.problem.take());
                merge(partner, child);
            }
            (Some(slot), false) => *slot = Some(child),
            (None, false) => {
                drop_removed(&mut child);
                children.push(Some(child));
            }
        }
    }
    base.children = children.into_iter().flatten().collect();
}

fn drop_removed(element: &mut Element) {
    element.children.retain(|child| !child.attributes.contains_key("remove"));
    element.children.iter_mut().for_each(drop_removed);
}

enum Includes {
    /// The file and the `<include_from>` that names it, if there is one.
    Unread(Option<(PathBuf, Element)>),
    Read(Element),
}

struct Substituter<'a> {
    includes: Includes,
    budget: usize,
    warnings: &'a mut Vec<String>,
}

impl Substituter<'_> {
    /// Returns whether the element stays.
    fn resolve(&mut self, element: &mut Element, depth: usize) -> Result<bool> {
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
                    let content = Element::from_xml(&format!("<value>{value}</value>"), &element.file);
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
            match self.resolve(&mut child, depth + 1)? {
                true if child.name == "include"
                    && child.problem.is_none()
                    && child.attributes.contains_key("merge") =>
                {
                    merge(element, child)
                }
                true if child.name == "include" && child.problem.is_none() => element.children.extend(child.children),
                true => element.children.push(child),
                false => {}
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
        (element.text, element.problem) = (content.text, content.problem);
        element.children.extend(content.children);
        Ok(())
    }

    /// The file is read only when a wanted section asks for it.
    fn include(&mut self, name: &str) -> Result<Option<Element>> {
        if let Includes::Unread(named) = &self.includes {
            self.includes = Includes::Read(match named {
                Some((file, element)) => Element::load(file)
                    .map_err(|error| element.readable().err().unwrap_or_else(|| element.error(error)))?,
                None if Path::new(DEFAULT_INCLUDES).is_file() => Element::load(Path::new(DEFAULT_INCLUDES))?,
                None => Element::default(),
            });
        }
        let Includes::Read(includes) = &self.includes else { return Ok(None) };
        Ok(includes.children.iter().find(|child| child.name == name).cloned())
    }
}

//! YAML as ClickHouse maps it to XML: a sequence repeats its key, `@name` is an attribute and `#text` the text.
//!
//! It is read as events, because keys may repeat and aliases must not expand without bound.

use std::collections::HashMap;
use std::rc::Rc;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::element::{Element, MAX_DEPTH, MAX_ELEMENTS};
use crate::error::{ConfigError, Result};

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    file: &'a Rc<str>,
    anchors: HashMap<usize, Vec<Element>>,
    copied: usize,
}

pub fn parse(text: &str, file: &Rc<str>) -> Result<Element> {
    let mut reader = Reader { parser: Parser::new_from_str(text), file, anchors: HashMap::new(), copied: 0 };
    let mut root = loop {
        match reader.next()? {
            (Event::StreamStart | Event::DocumentStart, _) => {}
            (Event::StreamEnd, _) => break Element { file: Rc::clone(file), ..Element::default() },
            // The items of a list at the top add up.
            first => {
                let items = reader.value(first, 0)?.into_iter();
                let join = |mut all: Element, item: Element| {
                    all.children.extend(item.children);
                    all
                };
                break items.reduce(join).unwrap_or_default();
            }
        }
    };
    if !root.text.is_empty() {
        return Err(ConfigError::in_file(file, "neither XML nor a YAML mapping; check that it is the right file"));
    }
    if matches!(&root.children[..], [only] if only.is_root()) {
        return Ok(root.children.remove(0));
    }
    Ok(Element { name: "clickhouse".into(), ..root })
}

impl Reader<'_> {
    /// The next event, and its line.
    fn next(&mut self) -> Result<(Event, usize)> {
        let (event, place) = self
            .parser
            .next_token()
            .map_err(|error| ConfigError::in_file(self.file, &format!("not valid YAML: {error}; correct it")))?;
        Ok((event, place.line()))
    }

    /// The elements that a value stands for, still without their name.
    fn value(&mut self, (event, line): (Event, usize), depth: usize) -> Result<Vec<Element>> {
        if depth > MAX_DEPTH {
            return Err(ConfigError::on_line(
                self.file,
                line,
                &format!("nests deeper than the limit of {MAX_DEPTH}; flatten it"),
            ));
        }
        let empty = Element { file: Rc::clone(self.file), line, ..Element::default() };
        let (elements, anchor) = match event {
            Event::Scalar(text, TScalarStyle::Plain, anchor, _) if text == "~" || text == "null" => {
                (vec![empty], anchor)
            }
            Event::Scalar(text, _, anchor, _) => (vec![Element { text: text.trim().into(), ..empty }], anchor),
            Event::MappingStart(anchor, _) => (vec![self.mapping(empty, depth)?], anchor),
            Event::SequenceStart(anchor, _) => (self.sequence(depth)?, anchor),
            Event::Alias(anchor) => {
                self.count_copy(self.anchors.get(&anchor).into_iter().flatten().map(Element::size).sum(), line)?;
                (self.anchors.get(&anchor).cloned().unwrap_or_default(), 0)
            }
            _ => (Vec::new(), 0),
        };
        if anchor != 0 {
            self.count_copy(elements.iter().map(Element::size).sum(), line)?;
            self.anchors.insert(anchor, elements.clone());
        }
        Ok(elements)
    }

    fn count_copy(&mut self, size: usize, line: usize) -> Result<()> {
        self.copied += size;
        if self.copied > MAX_ELEMENTS {
            return Err(ConfigError::on_line(
                self.file,
                line,
                &format!("aliases expand past the limit of {MAX_ELEMENTS} elements; use fewer"),
            ));
        }
        Ok(())
    }

    fn mapping(&mut self, mut parent: Element, depth: usize) -> Result<Element> {
        loop {
            let (key, line) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(parent),
                (Event::Scalar(key, ..), line) if key.starts_with(|c: char| c.is_whitespace() && !c.is_ascii()) => {
                    return Err(ConfigError::on_line(
                        self.file,
                        line,
                        "indented with non-breaking spaces; use plain ones",
                    ));
                }
                (Event::Scalar(key, ..), line) => (key, line),
                (_, line) => return Err(ConfigError::on_line(self.file, line, "a key must be plain text; correct it")),
            };
            let first = self.next()?;
            for value in self.value(first, depth + 1)? {
                if let Some(attribute) = key.strip_prefix('@') {
                    parent.attributes.insert(attribute.into(), value.text);
                } else if key == "#text" {
                    parent.text = value.text;
                } else if key == "<<" {
                    parent.problem = Some("ClickHouse does not read YAML merge keys (<<); write the keys out".into());
                } else {
                    parent.children.push(Element { name: key.clone(), line, ..value });
                }
            }
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Vec<Element>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => break,
                first => items.extend(self.value(first, depth + 1)?),
            }
        }
        // Items that hold only attributes give them to the other items.
        let is_attributes =
            |item: &Element| !item.attributes.is_empty() && item.children.is_empty() && item.text.is_empty();
        if items.iter().all(is_attributes) {
            return Ok(items);
        }
        let shared: Vec<_> =
            items.extract_if(.., |item| is_attributes(item)).flat_map(|item| item.attributes).take(16).collect();
        for item in &mut items {
            item.attributes.extend(shared.clone());
        }
        Ok(items)
    }
}

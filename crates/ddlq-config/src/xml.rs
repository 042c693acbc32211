//! XML as a tree of elements.

use std::rc::Rc;

use roxmltree::{Document, Node, ParsingOptions};

use crate::element::{Element, MAX_DEPTH, MAX_ELEMENTS};
use crate::error::{ConfigError, Result};

pub fn parse(text: &str, file: &Rc<str>) -> Result<Element> {
    if would_overflow_the_parser(text) {
        let problem = format!("elements nest deeper than the limit of {MAX_DEPTH}; check that it is the right file");
        return Err(ConfigError::in_file(file, &problem));
    }
    // Entities could hide any depth from that check.
    let allow_dtd = !text.contains("<!ENTITY");
    let options = ParsingOptions { nodes_limit: 4 * MAX_ELEMENTS as u32, allow_dtd, ..ParsingOptions::default() };
    let trimmed = text.trim_start();
    let document = Document::parse_with_options(trimmed, options)
        .map_err(|error| ConfigError::in_file(file, &format!("not valid XML: {error}; correct it")))?;
    let skipped_lines = text[..text.len() - trimmed.len()].matches('\n').count();
    let line_ends: Vec<_> = trimmed.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_of = |offset| skipped_lines + 1 + line_ends.partition_point(|&end| end < offset);
    Ok(element_of(document.root_element(), file, &line_of))
}

/// The parser recurses, so the depth is estimated first. Tags in comments count too, hence the wide margin.
fn would_overflow_the_parser(text: &str) -> bool {
    let mut depth = 0usize;
    for tag in text.split('<').skip(1) {
        let is_empty = tag.split_once('>').is_some_and(|(inside, _)| inside.ends_with('/'));
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !is_empty && !tag.starts_with(['!', '?']) {
            depth += 1;
        }
        if depth > 16 * MAX_DEPTH {
            return true;
        }
    }
    false
}

fn element_of(node: Node, file: &Rc<str>, line_of: &dyn Fn(usize) -> usize) -> Element {
    let text: String = node.children().filter(Node::is_text).filter_map(|child| child.text()).collect();
    Element {
        name: node.tag_name().name().into(),
        attributes: node.attributes().map(|attribute| (attribute.name().into(), attribute.value().into())).collect(),
        text: text.trim().into(),
        children: node.children().filter(Node::is_element).map(|child| element_of(child, file, line_of)).collect(),
        file: Rc::clone(file),
        line: line_of(node.range().start),
        problem: None,
    }
}

//! How a later file changes what earlier ones said.

use std::collections::{HashMap, VecDeque};

use crate::element::Element;

/// The attributes that say where an element's content comes from.
const SUBSTITUTIONS: [&str; 3] = ["incl", "from_env", "from_zk"];

/// What two elements must share to be merged.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    attributes: Vec<(String, String)>,
}

impl Identity {
    fn of(element: &Element) -> Self {
        let is_directive = |name: &str| SUBSTITUTIONS.contains(&name) || name == "replace" || name == "remove";
        let attributes = element.attributes.clone().into_iter().filter(|(name, _)| !is_directive(name));
        Self { name: element.name.clone(), attributes: attributes.collect() }
    }
}

/// Merges the children of `extra` into those of `base`. They pair up in order, each at most once.
pub fn merge(base: &mut Element, extra: Element) {
    let mut unpaired = HashMap::<Identity, VecDeque<usize>>::new();
    for (index, child) in base.children.iter().enumerate() {
        unpaired.entry(Identity::of(child)).or_default().push_back(index);
    }
    // A removed child leaves `None`, so that the indexes hold.
    let mut children: Vec<_> = std::mem::take(&mut base.children).into_iter().map(Some).collect();
    for mut child in extra.children {
        let partner = unpaired.get_mut(&Identity::of(&child)).and_then(VecDeque::pop_front);
        let is_removal = child.attributes.contains_key("remove");
        match partner {
            Some(index) if is_removal => children[index] = None,
            Some(index) => match &mut children[index] {
                Some(partner) if !child.attributes.contains_key("replace") => merge_pair(partner, child),
                slot => *slot = Some(child),
            },
            None if is_removal => {}
            None => {
                drop_removals(&mut child);
                children.push(Some(child));
            }
        }
    }
    base.children = children.into_iter().flatten().collect();
}

fn merge_pair(base: &mut Element, mut extra: Element) {
    let overrides_value =
        !extra.text.is_empty() || SUBSTITUTIONS.iter().any(|name| extra.attributes.contains_key(*name));
    if overrides_value {
        base.attributes.retain(|name, _| !SUBSTITUTIONS.contains(&&**name));
        base.file = extra.file.clone();
        base.line = extra.line;
    }
    base.text = std::mem::take(&mut extra.text);
    base.attributes.append(&mut extra.attributes);
    if extra.problem.is_some() {
        base.problem = extra.problem.take();
    }
    merge(base, extra);
}

fn drop_removals(element: &mut Element) {
    element.children.retain(|child| !child.attributes.contains_key("remove"));
    element.children.iter_mut().for_each(drop_removals);
}

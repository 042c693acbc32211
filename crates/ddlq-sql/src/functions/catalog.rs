//! Functions by name.

use std::collections::HashMap;

use datafusion::execution::SessionState;
use ddlq_tables::enums::KEEPS_ENUM;

use super::definition::{Aggregate, Family, Function, Special, Template};

/// What a function's name means.
pub(crate) enum Definition {
    Scalar(&'static Function),
    /// One for each number of arguments that it takes.
    Templates(Vec<&'static Template>),
    /// It has one form for each number of arguments that it takes. With the `If` suffix, a last argument says which rows count.
    Aggregate {
        forms: Vec<&'static Aggregate>,
        has_condition: bool,
    },
    Special(Special),
}

#[derive(Default)]
pub(super) struct Catalog {
    /// By name in lower case.
    definitions: HashMap<String, Definition>,
    /// As they are spelled.
    names: Vec<String>,
    /// Names that were defined twice. A test holds this empty.
    clashes: Vec<String>,
}

impl Catalog {
    pub(super) fn new(families: &[&'static Family]) -> Self {
        let mut catalog = Self::default();
        for family in families {
            catalog.add_family(family);
        }
        debug_assert!(catalog.clashes().is_empty(), "defined twice: {:?}", catalog.clashes());
        catalog
    }

    pub(super) fn get(&self, name: &str) -> Option<&Definition> {
        self.definitions.get(&name.to_ascii_lowercase())
    }

    pub(super) fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn clashes(&self) -> &[String] {
        &self.clashes
    }

    /// Each once, however many names it has.
    pub(super) fn scalars(&self) -> impl Iterator<Item = &'static Function> {
        self.definitions.iter().filter_map(|(name, definition)| match definition {
            Definition::Scalar(function) if function.name().eq_ignore_ascii_case(name) => Some(*function),
            _ => None,
        })
    }

    fn add_family(&mut self, family: &'static Family) {
        match *family {
            Family::Scalars(functions) => {
                for function in functions {
                    self.add(function.names, "", || Definition::Scalar(function));
                }
            }
            Family::Templates(templates) => {
                for template in templates {
                    self.add(template.names, "", || Definition::Templates(vec![template]));
                }
            }
            Family::Aggregates(forms) => {
                for form in forms {
                    self.add(form.names, "", || Definition::Aggregate { forms: vec![form], has_condition: false });
                    self.add(form.names, "If", || Definition::Aggregate { forms: vec![form], has_condition: true });
                }
            }
            Family::Specials(specials) => {
                for (names, special) in specials {
                    self.add(names, "", || Definition::Special(*special));
                }
            }
        }
    }

    /// `names` are separated by spaces, and each gets `suffix`.
    fn add(&mut self, names: &str, suffix: &str, definition: impl Fn() -> Definition) {
        for name in names.split(' ').map(|name| format!("{name}{suffix}")) {
            let key = name.to_ascii_lowercase();
            match (self.definitions.get_mut(&key), definition()) {
                (None, new) => {
                    self.definitions.insert(key, new);
                    self.names.push(name);
                }
                (Some(Definition::Templates(forms)), Definition::Templates(new))
                    if forms.iter().all(|form| form.argument_count() != new[0].argument_count()) =>
                {
                    forms.extend(new)
                }
                (Some(Definition::Aggregate { forms, .. }), Definition::Aggregate { forms: new, .. })
                    if forms.iter().all(|form| form.argument_count != new[0].argument_count) =>
                {
                    forms.extend(new)
                }
                (Some(_), _) => self.clashes.push(name),
            }
        }
    }
}

/// The names of the functions that `state` has registered.
pub(crate) fn stock_names(state: &SessionState) -> impl Iterator<Item = &String> {
    let scalar = state.scalar_functions().keys().filter(|name| *name != KEEPS_ENUM);
    let others = state.higher_order_functions().keys().chain(state.aggregate_functions().keys());
    scalar.chain(others).chain(state.window_functions().keys())
}

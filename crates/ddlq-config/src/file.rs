//! One config file, in either syntax.

use std::path::Path;
use std::rc::Rc;

use crate::element::Element;
use crate::error::Result;
use crate::{text_file, xml, yaml};

pub fn load(path: &Path) -> Result<Element> {
    let text = text_file::read(path, "config")?;
    let file: Rc<str> = path.display().to_string().into();
    let is_named_xml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
    if is_named_xml || text.trim_start().starts_with('<') {
        xml::parse(&text, &file)
    } else {
        yaml::parse(&text, &file)
    }
}

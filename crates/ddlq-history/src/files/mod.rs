//! A history on disk.
//!
//! All rows have one numbering, their *sequence*. A *checkpoint* is a file that begins with every znode as it then stood.
//! With the files of changes that follow, it makes a *segment*, which can be read without any other.

mod columns;
mod directory;
mod file;
mod scan;

pub(crate) use directory::{Directory, FileKind, FileName, segments};
pub(crate) use file::Header;
pub(crate) use scan::{Flow, Item, Scan};

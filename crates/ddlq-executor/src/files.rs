//! The files that the executor writes: the journal and backups.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;

use crate::error::Error;

/// Options for writing a file that only its owner can read, since statements hold credentials.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(crate) fn storage_fault(path: &Path, error: &io::Error) -> Error {
    Error::Storage(format!("cannot use {}: {error}; check its permissions and free space", path.display()))
}

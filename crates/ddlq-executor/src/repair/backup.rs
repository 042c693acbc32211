//! Saving entries before a repair changes them.

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use ddlq_queue::{Queue, Secrets};

use crate::files::{private_file, storage_fault};
use crate::{Error, Result};

/// Writes these entries, unmasked, to a new snapshot that only its owner can read.
pub(super) async fn save(queue: &Queue, entries: &[&str], directory: &Path) -> Result<PathBuf> {
    if queue.store().frozen_at().is_some() {
        return Err(ddlq_store::StoreError::ReadOnly.into());
    }
    let unmasked = queue.clone().with_secrets(Secrets::Shown);
    let dump = unmasked.dump_subtrees(entries.iter().map(|name| queue.paths().entry(name)).collect()).await?;
    if let Some(error) = dump.unreadable.first() {
        return Err(Error::Refused(format!("nothing was changed, because the backup would be incomplete: {error}")));
    }
    let stamp = chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ");
    let path = directory.join(format!("ddlq-backup-{stamp}-{}.jsonl", &uuid::Uuid::new_v4().to_string()[..4]));
    let write = || {
        std::fs::create_dir_all(directory)?;
        let file = private_file().create_new(true).open(&path)?;
        dump.write(BufWriter::new(&file))?;
        file.sync_all()?;
        std::fs::File::open(directory)?.sync_all()
    };
    write().map_err(|error| storage_fault(directory, &error))?;
    Ok(path)
}

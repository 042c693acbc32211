//! `ddlq dump`.

use std::io::BufWriter;

use anyhow::Result;

use crate::output;
use crate::source::Source;

pub async fn run(source: &Source) -> Result<()> {
    let dump = source.queue.dump().await?;
    dump.write(BufWriter::new(std::io::stdout().lock()))?;
    if let Some(first) = dump.unreadable.first() {
        output::warn(&format!("{} znodes are left out of the dump; the first: {first}", dump.unreadable.len()));
    }
    Ok(())
}

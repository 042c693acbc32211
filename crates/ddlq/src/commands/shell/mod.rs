//! `ddlq shell`, which is also what runs without a command.

mod clickhouse;
#[cfg(feature = "datafusion-cli")]
mod datafusion;
mod helper;
mod input;
#[cfg(feature = "datafusion-cli")]
mod printable_rows;
mod prompt;

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use clap::{Args, ValueEnum};
use ddlq_config::text_file;
use ddlq_queue::QueueError;

use crate::output;
use crate::source::Sources;

#[derive(Args, Default)]
pub struct ShellArgs {
    /// Which SQL to speak
    #[arg(long, default_value = "clickhouse")]
    dialect: Dialect,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Dialect {
    /// ClickHouse's SQL, which only reads
    #[default]
    Clickhouse,
    /// datafusion-cli's SQL and commands, which can also read and write local files
    Datafusion,
}

pub async fn run(sources: &Sources, arguments: ShellArgs) -> Result<()> {
    let is_interactive = std::io::stdin().is_terminal();
    match arguments.dialect {
        Dialect::Clickhouse if is_interactive => {
            greet(sources, "help").await?;
            clickhouse::interact(sources).await
        }
        Dialect::Clickhouse => clickhouse::run_script(sources, &read_script()?).await,
        #[cfg(feature = "datafusion-cli")]
        Dialect::Datafusion if is_interactive => {
            greet(sources, "\\?").await?;
            datafusion::interact(sources).await
        }
        #[cfg(feature = "datafusion-cli")]
        Dialect::Datafusion => datafusion::run_script(sources, read_script()?).await,
        #[cfg(not(feature = "datafusion-cli"))]
        Dialect::Datafusion => anyhow::bail!(
            "this ddlq was built without its datafusion-cli feature; install it with the default features"
        ),
    }
}

fn read_script() -> Result<String> {
    Ok(tokio::task::block_in_place(|| text_file::read(Path::new("-"), "standard input"))?)
}

/// Also shows at once whether the source can be reached.
async fn greet(sources: &Sources, help_command: &str) -> Result<()> {
    let Some(source) = sources.only() else {
        let hint = format!("Each is a schema, and schema fleet has them all. Type {help_command} for help.");
        output::say(&format!("A fleet of {} sources. {hint}", sources.all.len()));
        return Ok(());
    };
    let store = source.queue.store().describe();
    match source.queue.entry_names().await {
        Ok(names) => output::say(&format!("{} entries in {store}. Type {help_command} for help.", names.len())),
        // system.zookeeper still works, and can help to find the queue.
        Err(error @ QueueError::NoQueue { .. }) => output::warn(&error.to_string()),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

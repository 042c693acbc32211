//! datafusion-cli's shell on a context that has our tables.
//!
//! Its statements, commands, highlighting and printing are used as they are. Only its loop is not, since that saves
//! every line, secrets included, to a file in the current directory.

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use datafusion::common::DataFusionError;
use datafusion::prelude::SessionContext;
use datafusion_cli::cli_context::CliSessionContext;
use datafusion_cli::command::{Command, OutputFormat};
use datafusion_cli::exec::exec_from_commands;
use datafusion_cli::functions::ParquetMetadataFunc;
use datafusion_cli::helper::CliHelper;
use datafusion_cli::print_format::PrintFormat;
use datafusion_cli::print_options::{MaxRows, PrintOptions};
use ddlq_config::text_file;
use ddlq_protocol::mask;

use super::printable_rows::PrintableRows;
use super::prompt::{Prompt, run_cancellably};
use crate::output;
use crate::source::Sources;

type Context = Arc<dyn CliSessionContext + Send + Sync>;

pub async fn interact(sources: &Sources) -> Result<()> {
    let context = context(sources)?;
    let mut print_options = print_options();
    let dialect = context.session_state().config_options().sql_parser.dialect;
    let mut prompt = Prompt::new("> ", CliHelper::new(&dialect, print_options.color), "history-datafusion")?;
    while let Some(line) = prompt.read()? {
        let Some(command) = line.trim().strip_prefix('\\') else {
            run_cancellably(execute(Arc::clone(&context), line, print_options.clone())).await?;
            continue;
        };
        let result = match command.split_whitespace().collect::<Vec<_>>().join(" ").parse() {
            Ok(Command::Quit) => break,
            Ok(Command::Include(Some(path))) => include(&context, &path, &print_options).await,
            Ok(command) => run_command(&context, command, &mut print_options).await,
            Err(()) => Err(anyhow!("\\{command} is no command; \\? lists them")),
        };
        if let Err(error) = result {
            output::report_error(&error);
        }
    }
    Ok(())
}

/// Stops at the first statement that fails.
pub async fn run_script(sources: &Sources, script: String) -> Result<()> {
    execute(context(sources)?, script, PrintOptions { quiet: true, ..print_options() }).await
}

fn context(sources: &Sources) -> Result<Context> {
    let mut config = sources.session_config().with_information_schema(true);
    config.options_mut().execution.time_zone = Some(sources.zone().name().into());
    let context = SessionContext::new_with_config(config);
    sources.register(&context, sources.tables())?;
    // So that `FROM 'hosts.csv'` works.
    let context = context.enable_url_table();
    context.register_udtf("parquet_metadata", Arc::new(ParquetMetadataFunc {}));
    Ok(Arc::new(PrintableRows { context, is_for_terminal: std::io::stdout().is_terminal() }))
}

fn print_options() -> PrintOptions {
    PrintOptions {
        format: if std::io::stdout().is_terminal() { PrintFormat::Table } else { PrintFormat::Csv },
        quiet: false,
        maxrows: MaxRows::Unlimited,
        color: output::use_colour(&std::io::stdout()),
        instrumented_registry: Arc::default(),
    }
}

async fn execute(context: Context, sql: String, print_options: PrintOptions) -> Result<()> {
    // datafusion-cli's future may not move between threads, so it gets one of its own.
    let runtime = tokio::runtime::Handle::current();
    let cancelled = tokio_util::sync::CancellationToken::new();
    let _cancel_when_dropped = cancelled.clone().drop_guard();
    let work = move || {
        runtime.block_on(cancelled.run_until_cancelled(exec_from_commands(&*context, vec![sql], &print_options)))
    };
    tokio::task::spawn_blocking(work).await?.unwrap_or(Ok(())).map_err(masked)
}

/// datafusion-cli's own `\i` would print errors unmasked, and could not be cancelled.
async fn include(context: &Context, path: &str, print_options: &PrintOptions) -> Result<()> {
    let script = text_file::read(path.as_ref(), "SQL file")?;
    run_cancellably(execute(Arc::clone(context), script, print_options.clone())).await
}

async fn run_command(context: &Context, command: Command, print_options: &mut PrintOptions) -> Result<()> {
    match command {
        Command::OutputFormat(None) => Ok(output::show(&format!("Output format is {:?}.", print_options.format))?),
        Command::OutputFormat(Some(setting)) => match setting.parse::<OutputFormat>() {
            Ok(format) => format.execute(print_options).map_err(masked),
            Err(()) => bail!("write \\pset format and then csv, tsv, table, json or nd-json"),
        },
        other => other.execute(&**context, print_options).await.map_err(masked),
    }
}

/// A message may quote the statement. A closed pipe stays an error too, since the statements after it have not run.
fn masked(error: DataFusionError) -> anyhow::Error {
    anyhow!("{}", mask::message(&error.find_root().strip_backtrace()))
}

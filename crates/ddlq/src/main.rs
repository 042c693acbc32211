//! The `ddlq` command.

mod arguments;
mod commands;
mod config;
mod connection;
mod demo;
mod output;
mod shell;
mod source;
mod text_file;

use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

use crate::arguments::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Planning recurses as deep as a query's expressions, with large frames in a dev build.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let cli = match Cli::from_environment() {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    let failure = cli.failure_code();
    let result = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(cli)).map(|thread| thread.join());
    // A panic has printed its own message.
    let Ok(result) = result.unwrap_or_else(|error| Ok(Err(error.into()))) else { return failure };
    match result {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::report_error(&error);
            failure
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    ddlq_store::install_tls_provider();
    // The demo's workers would log into the middle of its results.
    let level = if cli.source.demo { "ddlq=info,ddlq_executor=off" } else { "ddlq=info" };
    let filter = EnvFilter::try_from_env("DDLQ_LOG").unwrap_or_else(|_| EnvFilter::new(level));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    log.with_ansi(output::use_colour(&std::io::stderr())).init();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let result = runtime.block_on(commands::run(cli));
    // A DNS lookup or a read of standard input may still be blocking a thread.
    runtime.shutdown_background();
    result
}

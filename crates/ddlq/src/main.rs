//! The `ddlq` command.

mod cli;
mod commands;
mod output;
mod secrets;
mod signals;
mod source;
mod state;
mod values;
mod variables;

use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

use crate::cli::Cli;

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
    let result = match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(cli)) {
        Ok(thread) => match thread.join() {
            Ok(result) => result,
            // A panic has printed its own message.
            Err(_) => return failure,
        },
        Err(error) => Err(error.into()),
    };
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
    let filter = EnvFilter::try_from_env("DDLQ_LOG").unwrap_or_else(|_| EnvFilter::new("ddlq=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| output::LogWriter).with_target(false);
    log.with_ansi(output::use_colour(&std::io::stderr())).init();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let result = runtime.block_on(cli.run());
    // A DNS lookup or a read of standard input may still be blocking a thread.
    runtime.shutdown_background();
    result
}

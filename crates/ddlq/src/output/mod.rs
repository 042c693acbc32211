//! Results on standard output, and everything else on standard error.

mod flags;
mod progress;

use std::io::{self, IsTerminal, Stdout, Write};

use anstyle::Style;
use chrono_tz::Tz;
use datafusion::arrow::datatypes::SchemaRef;
use ddlq_format::{Format, PrintOptions, Printer, printable_lines};
pub use flags::{LogWriter, name_flags};
pub use progress::ProgressLine;

/// The format for when none is asked for.
pub fn default_format() -> Format {
    if io::stdout().is_terminal() { Format::PrettyOrVertical } else { Format::TabSeparated { with_names: false } }
}

/// A printer to standard output.
pub fn printer(format: Format, schema: SchemaRef) -> io::Result<Printer<Stdout>> {
    printer_in_zone(format, schema, Tz::UTC)
}

/// The same for a reader who takes times to be in `zone`, unless their type names another.
pub fn printer_in_zone(format: Format, schema: SchemaRef, zone: Tz) -> io::Result<Printer<Stdout>> {
    let is_terminal = io::stdout().is_terminal();
    if is_terminal && format.is_binary() {
        return Err(io::Error::other(format!("{} is not text; send it to a file or a pipe", format.name())));
    }
    let mut options = if is_terminal { PrintOptions::default() } else { PrintOptions::for_format(format) };
    options.width = terminal_width();
    options.timezone = zone;
    Ok(Printer::new(io::stdout(), format, schema, options))
}

/// The terminal's width, if standard output is one.
pub fn terminal_width() -> Option<usize> {
    let width = || terminal_size::terminal_size_of(io::stdout()).map_or(80, |(width, _)| width.0.into());
    io::stdout().is_terminal().then(width)
}

pub fn use_colour(stream: &impl IsTerminal) -> bool {
    let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !is_declined && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// `text` in this style, if standard output takes colour.
pub fn paint(text: &str, style: Style) -> String {
    if use_colour(&io::stdout()) { format!("{style}{text}{style:#}") } else { text.into() }
}

/// Writes a line to standard error. Unlike `eprintln!`, it neither panics on a closed pipe nor passes on controls.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable_lines(text));
}

/// Writes a line of results. Controls in it are escaped.
pub fn show(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_lines(text))
}

/// Like [`show`], for work that must go on when its reader has left, as after `| head -1`.
pub fn show_if_read(text: &str) -> io::Result<()> {
    write_if_read(&format!("{}\n", printable_lines(text)))
}

/// The same for text that is already safe to print, and may have colours.
pub fn write_if_read(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

pub fn warn(text: &str) {
    say(&format!("warning: {}", name_flags(text.into())));
}

pub fn report_error(error: &anyhow::Error) {
    say(&format!("error: {}", name_flags(format!("{error:#}"))));
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

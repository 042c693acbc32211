//! Results on standard output, and everything else on standard error.

mod flags;

use std::io::{self, IsTerminal, Stdout, Write};

use anstyle::Style;
use datafusion::arrow::datatypes::SchemaRef;
use ddlq_format::{Format, PrintOptions, Printer, printable_lines};
pub use flags::{LogWriter, name_flags};

/// The format for when none is asked for.
pub fn default_format() -> Format {
    if io::stdout().is_terminal() { Format::PrettyOrVertical } else { Format::TabSeparated { with_names: false } }
}

/// A printer to standard output.
pub fn printer(format: Format, schema: SchemaRef) -> Printer<Stdout> {
    let mut options = PrintOptions::default();
    options.width = terminal_width();
    Printer::new(io::stdout(), format, schema, options)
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

pub fn warn(text: &str) {
    say(&format!("warning: {}", name_flags(text.into())));
}

pub fn report_error(error: &anyhow::Error) {
    say(&format!("error: {}", name_flags(format!("{error:#}"))));
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

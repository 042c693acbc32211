//! The libraries know no flags. Their messages name options in fixed words, which become flags here.

use std::io::{self, Write};

const FLAGS: &[(&str, &str)] = &[
    (ddlq_queue::option_names::QUEUE_PATH, "--queue-path"),
    (ddlq_queue::option_names::SEARCH_PATH, "--search-path"),
    (ddlq_queue::option_names::MARKS_ONLY, "--marks-only"),
    (ddlq_queue::option_names::HISTORY, "--history"),
    (ddlq_queue::option_names::HOST_QUERIES, "--host-url"),
    (ddlq_queue::option_names::ALL_QUEUES, "--all-queues"),
    (ddlq_executor::option_names::ALLOW_DESTRUCTIVE, "--allow-destructive"),
    (ddlq_executor::option_names::ENTRIES, "--entry"),
    (ddlq_config::option_names::ADDRESS, "--zookeeper"),
    (ddlq_config::option_names::TLS, "--zookeeper-tls"),
    (ddlq_config::option_names::ACCEPTS_ANY_CERTIFICATE, "--zookeeper-tls-no-verify"),
    (ddlq_config::option_names::CA, "--zookeeper-ca"),
    (ddlq_config::option_names::CERTIFICATE, "--zookeeper-cert"),
    (ddlq_config::option_names::KEY, "--zookeeper-key"),
    (ddlq_executor::option_names::FORCE, "--force"),
    (ddlq_executor::option_names::FORMAT_VERSION, "--entry-format"),
];

pub fn name_flags(mut message: String) -> String {
    for (words, flag) in FLAGS {
        message = message.replace(words, flag);
    }
    message
}

/// Standard error for the log, which holds the libraries' messages too. The log writes a whole line at a time.
pub struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(name_flags(String::from_utf8_lossy(line).into()).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

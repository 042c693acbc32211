//! The commands of the ClickHouse dialect's shell.

pub enum Input {
    Quit,
    Help,
    Sql(String),
}

impl Input {
    /// What a line means if it is a command of the shell, which needs no semicolon.
    pub fn command(line: &str) -> Option<Self> {
        let line = line.trim().trim_end_matches(';');
        Some(match line.to_ascii_lowercase().as_str() {
            "\\q" | "quit" | "exit" => Self::Quit,
            "\\d" => Self::Sql("SHOW TABLES".into()),
            _ if let Some(table) = line.strip_prefix("\\d ") => Self::Sql(format!("DESCRIBE {table}")),
            other if other == "help" || other.starts_with('\\') => Self::Help,
            _ => return None,
        })
    }
}

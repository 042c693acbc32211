//! How bad a finding is, and how sure.

/// How bad a finding is, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// Statements are held up, or about to be lost.
    Critical,
    /// Someone should look at it.
    Warning,
    /// Nothing needs doing.
    Info,
}

impl Severity {
    /// The names, in order.
    pub const NAMES: &[&str] = &["critical", "warning", "info"];

    /// Its name in tables and reports.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// How sure a finding is, surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Confidence {
    /// The znodes show it.
    High,
    /// It is the likeliest cause of what they show.
    Medium,
    /// Other causes would look the same.
    Low,
}

impl Confidence {
    /// The names, in order.
    pub const NAMES: &[&str] = &["high", "medium", "low"];

    /// Its name in tables and reports.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub(super) fn lowered(self) -> Self {
        match self {
            Self::High => Self::Medium,
            Self::Medium | Self::Low => Self::Low,
        }
    }
}

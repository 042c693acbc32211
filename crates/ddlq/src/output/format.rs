//! The output formats, by ClickHouse's names.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Pretty,
    /// Pretty, unless the columns are too many for the terminal.
    PrettyOrVertical,
    Vertical,
    TabSeparated {
        with_names: bool,
    },
    Csv {
        with_names: bool,
    },
    Json,
    JsonEachRow,
    Markdown,
    Null,
}

const NAMES: &[(&[&str], Format)] = &[
    (
        &[
            "Pretty",
            "PrettyCompact",
            "PrettyCompactMonoBlock",
            "PrettyMonoBlock",
            "PrettyNoEscapes",
            "PrettyCompactNoEscapes",
        ],
        Format::Pretty,
    ),
    (&["Vertical"], Format::Vertical),
    (&["TabSeparated", "TSV"], Format::TabSeparated { with_names: false }),
    (&["TabSeparatedWithNames", "TSVWithNames"], Format::TabSeparated { with_names: true }),
    (&["CSV"], Format::Csv { with_names: false }),
    (&["CSVWithNames"], Format::Csv { with_names: true }),
    (&["JSON"], Format::Json),
    (&["JSONEachRow", "JSONLines", "NDJSON"], Format::JsonEachRow),
    (&["Markdown", "MD"], Format::Markdown),
    (&["Null"], Format::Null),
];

impl Format {
    /// The format for when none is asked for.
    pub fn for_stdout() -> Self {
        if super::terminal_width().is_some() {
            Self::PrettyOrVertical
        } else {
            Self::TabSeparated { with_names: false }
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(names, _)| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        found.map(|(_, format)| *format).ok_or_else(|| {
            let known: Vec<_> = NAMES.iter().map(|(names, _)| names[0]).collect();
            format!("format {name} is not supported; use one of {}", known.join(", "))
        })
    }
}

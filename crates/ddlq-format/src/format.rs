//! The output formats, by ClickHouse's names.

use std::str::FromStr;

use chrono_tz::Tz;

/// An output format. It parses from ClickHouse's names, in any letter case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A table with borders.
    Pretty,
    /// Pretty, unless the columns are too many for [`PrintOptions::width`].
    PrettyOrVertical,
    /// One line for each value.
    Vertical,
    /// Tabs between values, and backslash escapes within them.
    TabSeparated {
        /// Whether the first line names the columns.
        with_names: bool,
    },
    /// Commas between values, and quotes around text.
    Csv {
        /// Whether the first line names the columns.
        with_names: bool,
    },
    /// One document, with the columns' types and the rows.
    Json,
    /// One JSON object to a line.
    JsonEachRow,
    /// A Markdown table.
    Markdown,
    /// Nothing at all.
    Null,
    /// Tabs between values, whose quotes, backslashes and newlines stay as they are. It suits a query that writes
    /// statements. Other control characters are still escaped.
    TabSeparatedRaw,
    /// TabSeparated, after a line of names and a line of types.
    TabSeparatedWithNamesAndTypes,
    /// CSV, after a line of names and a line of types.
    CsvWithNamesAndTypes,
    /// One document, with the columns' types and each row as an array.
    JsonCompact,
    /// One JSON array to a line.
    JsonCompactEachRow(Header),
    /// ClickHouse's binary format, row by row.
    RowBinary(Header),
    /// ClickHouse's binary format, column by column.
    Native,
    /// An Arrow IPC file.
    Arrow,
    /// An Arrow IPC stream.
    ArrowStream,
    /// A Parquet file. It needs this crate's `parquet` feature.
    Parquet,
}

/// What stands before a format's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// Nothing.
    None,
    /// The columns' names.
    Names,
    /// Their names, and then their types.
    NamesAndTypes,
}

impl Format {
    /// Its usual name in ClickHouse.
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, format)| *format == self).map_or("Pretty", |(names, _)| names[0])
    }

    /// Whether it is not text, and so unfit for a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::RowBinary(_) | Self::Native | Self::Arrow | Self::ArrowStream | Self::Parquet)
    }

    /// The `Content-Type` that ClickHouse gives it.
    pub fn media_type(self) -> &'static str {
        match self {
            _ if self.is_binary() => "application/octet-stream",
            Self::TabSeparated { .. } | Self::TabSeparatedRaw | Self::TabSeparatedWithNamesAndTypes => {
                "text/tab-separated-values; charset=UTF-8"
            }
            Self::Csv { with_names: false } => "text/csv; charset=UTF-8; header=absent",
            Self::Csv { with_names: true } | Self::CsvWithNamesAndTypes => "text/csv; charset=UTF-8; header=present",
            Self::Json | Self::JsonCompact => "application/json; charset=UTF-8",
            Self::JsonEachRow | Self::JsonCompactEachRow(_) => "application/x-ndjson; charset=UTF-8",
            _ => "text/plain; charset=UTF-8",
        }
    }

    /// Of a format that has its names and types as rows.
    pub(crate) fn header(self) -> Header {
        match self {
            Self::TabSeparated { with_names: true } | Self::Csv { with_names: true } => Header::Names,
            Self::TabSeparatedWithNamesAndTypes | Self::CsvWithNamesAndTypes => Header::NamesAndTypes,
            Self::JsonCompactEachRow(header) | Self::RowBinary(header) => header,
            _ => Header::None,
        }
    }
}

/// What depends on where the text is going. Start from the default and set fields.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PrintOptions {
    /// The characters that a line of [`Format::Pretty`] may have. Longer values are wrapped. No limit by default.
    pub width: Option<usize>,
    /// Whether CSV is made safe for people: control characters are escaped, and a cell that a spreadsheet would run as
    /// a formula gets a `'` before it. On by default. A program that needs the exact text switches it off.
    pub guards_csv: bool,
    /// The zone that the reader takes for granted. The type of a time in any other names its zone. UTC by default.
    pub timezone: Tz,
    /// Whether [`Format::Json`] gives the same types as the other formats do, with `Nullable`, enums and zones. Off by
    /// default.
    pub has_full_json_types: bool,
    /// The revision of ClickHouse's protocol in which the reader expects [`Format::Native`]. 0, the default, is a file's.
    pub protocol_revision: u64,
}

impl Default for PrintOptions {
    fn default() -> Self {
        Self { width: None, guards_csv: true, timezone: Tz::UTC, has_full_json_types: false, protocol_revision: 0 }
    }
}

impl PrintOptions {
    /// The defaults for output that goes to a file or a program. CSV that states its types is exact, since no spreadsheet
    /// is meant to read it.
    pub fn for_format(format: Format) -> Self {
        Self { guards_csv: format != Format::CsvWithNamesAndTypes, ..Self::default() }
    }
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
    (&["TabSeparatedWithNamesAndTypes", "TSVWithNamesAndTypes"], Format::TabSeparatedWithNamesAndTypes),
    (&["TabSeparatedRaw", "TSVRaw", "Raw"], Format::TabSeparatedRaw),
    (&["CSV"], Format::Csv { with_names: false }),
    (&["CSVWithNames"], Format::Csv { with_names: true }),
    (&["CSVWithNamesAndTypes"], Format::CsvWithNamesAndTypes),
    (&["JSON"], Format::Json),
    (&["JSONCompact"], Format::JsonCompact),
    (&["JSONEachRow", "JSONLines", "NDJSON"], Format::JsonEachRow),
    (&["JSONCompactEachRow"], Format::JsonCompactEachRow(Header::None)),
    (&["JSONCompactEachRowWithNames"], Format::JsonCompactEachRow(Header::Names)),
    (&["JSONCompactEachRowWithNamesAndTypes"], Format::JsonCompactEachRow(Header::NamesAndTypes)),
    (&["RowBinary"], Format::RowBinary(Header::None)),
    (&["RowBinaryWithNames"], Format::RowBinary(Header::Names)),
    (&["RowBinaryWithNamesAndTypes"], Format::RowBinary(Header::NamesAndTypes)),
    (&["Native"], Format::Native),
    (&["Arrow"], Format::Arrow),
    (&["ArrowStream"], Format::ArrowStream),
    (&["Parquet"], Format::Parquet),
    (&["Markdown", "MD"], Format::Markdown),
    (&["Null"], Format::Null),
];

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

//! ClickHouse's error codes and their names.

use std::collections::HashMap;
use std::sync::LazyLock;

macro_rules! codes {
    ($($name:ident = $code:literal,)*) => {
        $(#[doc = concat!("ClickHouse's `", stringify!($name), "`.")] pub const $name: i32 = $code;)*

        #[test]
        fn constants_agree_with_the_table() {
            $(assert_eq!(name($name), Some(stringify!($name)));)*
        }
    };
}

codes! {
    DUPLICATE_COLUMN = 15,
    CANNOT_PARSE_INPUT_ASSERTION_FAILED = 27,
    BAD_ARGUMENTS = 36,
    UNKNOWN_FUNCTION = 46,
    UNKNOWN_IDENTIFIER = 47,
    NOT_IMPLEMENTED = 48,
    LOGICAL_ERROR = 49,
    TABLE_ALREADY_EXISTS = 57,
    UNKNOWN_TABLE = 60,
    SYNTAX_ERROR = 62,
    UNKNOWN_FORMAT = 73,
    UNKNOWN_TYPE_OF_QUERY = 78,
    INCORRECT_QUERY = 80,
    UNKNOWN_DATABASE = 81,
    DATABASE_ALREADY_EXISTS = 82,
    UNKNOWN_COMPRESSION_METHOD = 89,
    UNKNOWN_SETTING = 115,
    TIMEOUT_EXCEEDED = 159,
    READONLY = 164,
    UNKNOWN_USER = 192,
    REQUIRED_PASSWORD = 194,
    TOO_MANY_SIMULTANEOUS_QUERIES = 202,
    QUERY_IS_TOO_LARGE = 229,
    MEMORY_LIMIT_EXCEEDED = 241,
    TABLE_IS_READ_ONLY = 242,
    REPLICA_ALREADY_EXISTS = 253,
    CANNOT_DECOMPRESS = 271,
    UNKNOWN_FORMAT_VERSION = 287,
    LIMIT_EXCEEDED = 290,
    UNFINISHED = 341,
    INCONSISTENT_CLUSTER_DEFINITION = 371,
    QUERY_IS_PROHIBITED = 392,
    QUERY_WAS_CANCELLED = 394,
    TOO_MANY_ROWS_OR_BYTES = 396,
    UNKNOWN_QUERY_PARAMETER = 456,
    BAD_QUERY_PARAMETER = 457,
    ACCESS_DENIED = 497,
    UNKNOWN_ROLE = 511,
    AUTHENTICATION_FAILED = 516,
    CANNOT_ASSIGN_ALTER = 517,
    CLUSTER_DOESNT_EXIST = 701,
    NOTHING_TO_KILL = 785,
    KEEPER_EXCEPTION = 999,
    UNKNOWN_EXCEPTION = 1002,
}

static NAMES: LazyLock<HashMap<i32, &str>> = LazyLock::new(|| {
    let rows = include_str!("error_names.tsv").lines().filter_map(|line| line.split_once('\t'));
    rows.filter_map(|(code, name)| Some((code.parse().ok()?, name))).collect()
});

/// The name that ClickHouse 26.11 gives to `code`.
pub fn name(code: i32) -> Option<&'static str> {
    NAMES.get(&code).copied()
}

/// Whether ClickHouse's worker tries again after `code`: too many queries, out of memory, a read-only table and
/// the like.
pub fn is_retriable(code: i32) -> bool {
    matches!(code, 173 | 202 | 241 | 242 | UNFINISHED | 517 | 529 | KEEPER_EXCEPTION)
}

/// Whether a mutation that fails with `code` may yet succeed as it stands: the fault is with a fetch, a disk, a limit, a
/// damaged part or something else that it reads.
pub fn may_pass_in_mutation(code: i32) -> bool {
    const WORDS: &[&str] = &[
        "ABORTED",
        "CHECKSUM",
        "CONNECTION",
        "CORRUPTED",
        "DICTIONAR",
        "FILE",
        "NETWORK",
        "PART",
        "REPLICA",
        "S3",
        "SPACE",
        "STORAGE",
        "TIMEOUT",
        "UNKNOWN_DATABASE",
        "UNKNOWN_TABLE",
        "_EXCEPTION",
    ];
    is_retriable(code) || name(code).is_none_or(|name| WORDS.iter().any(|word| name.contains(word)))
}

/// Whether `code` says that a statement is wrong or does not fit the schema, which a server checks before it acts. Any
/// other error may come halfway.
pub(crate) fn is_rejection(code: i32) -> bool {
    const BEGINNINGS: &[&str] = &["UNKNOWN_", "ILLEGAL_", "BAD_", "NO_SUCH_", "THERE_IS_NO_", "SUSPICIOUS_"];
    const ENDINGS: &[&str] = &["_ALREADY_EXISTS", "_DOESNT_EXIST", "_IS_FORBIDDEN", "_IS_DISABLED", "_DOESNT_MATCH"];
    const OTHERS: &[&str] = &[
        "ACCESS_DENIED",
        "ACCESS_STORAGE_READONLY",
        "DUPLICATE_COLUMN",
        "EMPTY_LIST_OF_COLUMNS_PASSED",
        "ENGINE_REQUIRED",
        "CANNOT_UPDATE_COLUMN",
        "HAVE_DEPENDENT_OBJECTS",
        "INCOMPATIBLE_COLUMNS",
        "INCORRECT_QUERY",
        "METADATA_MISMATCH",
        "NOT_FOUND_COLUMN_IN_BLOCK",
        "NOT_IMPLEMENTED",
        "NO_ELEMENTS_IN_CONFIG",
        "TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT",
    ];
    const VAGUE: &[&str] = &["UNKNOWN_EXCEPTION", "UNKNOWN_STATUS_OF_INSERT", "UNKNOWN_STATUS_OF_TRANSACTION"];
    let Some(name) = name(code).filter(|name| !VAGUE.contains(name)) else { return false };
    BEGINNINGS.iter().any(|start| name.starts_with(start))
        || ENDINGS.iter().any(|end| name.ends_with(end))
        || OTHERS.contains(&name)
}

/// Whether a name in the statement is unknown or taken. A server finds that out before it reads a row.
pub(crate) fn is_about_a_name(code: i32) -> bool {
    const NAMES: &[&str] = &[
        "TABLE_ALREADY_EXISTS",
        "UNKNOWN_DATABASE",
        "UNKNOWN_FUNCTION",
        "UNKNOWN_IDENTIFIER",
        "UNKNOWN_SETTING",
        "UNKNOWN_STORAGE",
        "UNKNOWN_TABLE",
        "UNKNOWN_TYPE",
    ];
    name(code).is_some_and(|name| NAMES.contains(&name))
}

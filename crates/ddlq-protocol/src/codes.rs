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
    CANNOT_PARSE_INPUT_ASSERTION_FAILED = 27,
    BAD_ARGUMENTS = 36,
    UNKNOWN_FUNCTION = 46,
    UNKNOWN_IDENTIFIER = 47,
    NOT_IMPLEMENTED = 48,
    LOGICAL_ERROR = 49,
    TABLE_ALREADY_EXISTS = 57,
    UNKNOWN_TABLE = 60,
    SYNTAX_ERROR = 62,
    UNKNOWN_TYPE_OF_QUERY = 78,
    INCORRECT_QUERY = 80,
    UNKNOWN_DATABASE = 81,
    DATABASE_ALREADY_EXISTS = 82,
    TIMEOUT_EXCEEDED = 159,
    TOO_MANY_SIMULTANEOUS_QUERIES = 202,
    TABLE_IS_READ_ONLY = 242,
    UNKNOWN_FORMAT_VERSION = 287,
    LIMIT_EXCEEDED = 290,
    UNFINISHED = 341,
    INCONSISTENT_CLUSTER_DEFINITION = 371,
    QUERY_IS_PROHIBITED = 392,
    QUERY_WAS_CANCELLED = 394,
    ACCESS_DENIED = 497,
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

//! Secrets passed by position to engines and table functions.

use std::ops::Range;

use crate::lexer::{Token, TokenKind};

#[derive(Clone, Copy)]
enum Signature {
    /// The secret is the argument at this index.
    At(usize),
    /// `(address, database, [table,] user, password, …)`; a database engine has no table.
    Database,
    /// `(url, [key id, secret, [session token]], [format], …)`.
    S3,
    /// `(url, container, path, [account, key], [format], …)`.
    Azure,
    /// `(addresses, database, table, user, password)`, or with `database.table` as one argument.
    Remote,
    /// Every argument from this index on.
    From(usize),
}

/// The signature of `name`, and how many arguments come before it: the `…Cluster` functions take the cluster first.
fn signature(name: &str) -> Option<(Signature, usize)> {
    let lower = name.to_ascii_lowercase();
    let base = lower.strip_suffix("cluster").unwrap_or(&lower);
    let signature = match base {
        "mysql" | "postgresql" | "materializedmysql" | "materializemysql" | "materializedpostgresql" => {
            Signature::Database
        }
        "mongodb" => Signature::At(4),
        "externaldistributed" => Signature::At(5),
        "redis" if name == "Redis" => Signature::At(2),
        "redis" => Signature::At(4),
        "datalakecatalog" | "ytsaurus" | "hmac" => Signature::At(2),
        "arrowflight" => Signature::At(3),
        "remote" | "remotesecure" => Signature::Remote,
        "encrypt" | "decrypt" | "trydecrypt" | "aes_encrypt_mysql" | "aes_decrypt_mysql" => Signature::From(1),
        "headers" | "header" | "extra_credentials" => Signature::From(0),
        "s3" | "s3queue" | "gcs" | "cosn" | "oss" | "hudi" => Signature::S3,
        _ if base.starts_with("azure") || base.ends_with("azure") => Signature::Azure,
        _ if ["deltalake", "iceberg", "paimon"].iter().any(|lake| base.starts_with(lake)) => Signature::S3,
        _ => return None,
    };
    Some((signature, usize::from(base.len() < lower.len())))
}

pub(super) fn takes_secrets(name: &str) -> bool {
    signature(name).is_some()
}

struct Bracket {
    signature: Option<(Signature, usize)>,
    /// The index of the opening bracket and of each comma.
    separators: Vec<usize>,
}

/// Follows the brackets of a token stream, and reports each call's secrets as it closes.
pub(super) struct OpenCalls {
    brackets: Vec<Bracket>,
    in_database: bool,
}

impl OpenCalls {
    pub(super) fn new(in_database: bool) -> Self {
        Self { brackets: Vec::new(), in_database }
    }

    pub(super) fn step(&mut self, tokens: &[Token], at: usize, secrets: &mut Vec<Range<usize>>) {
        match tokens[at].nesting() {
            1 => {
                let name = at.checked_sub(1).map(|before| &tokens[before]).filter(|name| name.is_name());
                let signature = name.and_then(|name| signature(&name.value()));
                self.brackets.push(Bracket { signature, separators: vec![at] });
            }
            -1 => self.close(tokens, at, secrets),
            _ if tokens[at].is(",") => self.brackets.last_mut().into_iter().for_each(|open| open.separators.push(at)),
            _ => {}
        }
    }

    /// Closes the calls that a cut-off text leaves open.
    pub(super) fn finish(mut self, tokens: &[Token], secrets: &mut Vec<Range<usize>>) {
        while !self.brackets.is_empty() {
            self.close(tokens, tokens.len(), secrets);
        }
    }

    fn close(&mut self, tokens: &[Token], end: usize, secrets: &mut Vec<Range<usize>>) {
        let Some(Bracket { signature: Some((signature, skipped)), mut separators }) = self.brackets.pop() else {
            return;
        };
        separators.push(end);
        let arguments: Vec<_> = separators.windows(2).skip(skipped).map(|pair| &tokens[pair[0] + 1..pair[1]]).collect();
        let holds_credential = |at: usize| arguments.get(at).is_some_and(|argument| !is_format_or_keyword(argument));
        let positions = match signature {
            Signature::At(at) => at..at + 1,
            Signature::Database if self.in_database || arguments.len() == 4 => 3..4,
            Signature::Database => 4..5,
            Signature::S3 if holds_credential(1) => 2..if holds_credential(3) { 4 } else { 3 },
            Signature::Azure if holds_credential(3) => 4..5,
            Signature::S3 | Signature::Azure => return,
            Signature::Remote if arguments.get(1).is_some_and(|table| is_qualified_or_call(table)) => 3..4,
            Signature::Remote => 4..5,
            Signature::From(at) => at..arguments.len(),
        };
        for argument in arguments.iter().take(positions.end).skip(positions.start) {
            let is_named = argument.get(1).is_some_and(|sign| sign.is("="));
            let value = match (signature, is_named) {
                (Signature::From(_), true) => &argument[2..],
                (_, true) => continue,
                _ => argument,
            };
            // A table may be called `mysql` or `header`; its columns are words, where a secret has a literal.
            let has_literal = value.len() == 1 && !matches!(signature, Signature::From(_))
                || value.iter().take(16).any(|token| token.kind == TokenKind::String);
            if let (true, Some(first), Some(last)) = (has_literal, value.first(), value.last()) {
                secrets.push(first.start..last.end());
            }
        }
    }
}

fn is_qualified_or_call(argument: &[Token]) -> bool {
    match argument {
        [single] => single.text.contains('.'),
        [name, ..] => !name.is("currentDatabase"),
        [] => false,
    }
}

fn is_format_or_keyword(argument: &[Token]) -> bool {
    const NAMES: &[&str] = &[
        "nosign",
        "auto",
        "csv",
        "tsv",
        "tskv",
        "tabseparated",
        "json",
        "parquet",
        "orc",
        "avro",
        "arrow",
        "native",
        "values",
        "rowbinary",
        "lineasstring",
        "rawblob",
        "protobuf",
        "msgpack",
        "npy",
    ];
    const SUFFIXES: &[&str] = &["with", "each", "compact", "as", "raw", "stream", "strings", "columns", "lines"];
    let [token] = argument else { return argument.get(1).is_some_and(|next| next.is_any(&["=", "("])) };
    let value = token.value().to_ascii_lowercase();
    let mut suffixes = NAMES.iter().filter_map(|name| value.strip_prefix(name));
    suffixes.any(|suffix| suffix.is_empty() || SUFFIXES.iter().any(|known| suffix.starts_with(known)))
}

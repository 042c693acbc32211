//! Secrets passed to engines, table functions, backup destinations and encryption functions.

use super::arguments::{Argument, Arguments, Named};
use super::tokens::{Tokens, inside_quotes};
use super::{Secrets, embedded, names};
use crate::lexer::TokenKind;

/// What the statement is about. Some engines take other arguments for a database or a backup than for a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Database,
    Backup,
    Other,
    /// The tokens are from a message or a comment, whose words prove nothing.
    Unknown,
}

/// The engines, table functions and destinations whose arguments are known, but for the MergeTree family. Any other
/// may take a secret anywhere.
const KNOWN_SOURCES: &str = include_str!("known_sources.txt");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Signature {
    /// The secret is the argument at this index.
    At(usize),
    /// A function's arguments from this index on.
    From(usize),
    /// `(address, database, [table,] user, password, …)`; a database engine has no table.
    Database,
    /// `(addresses, database, table, user, password)`, or with `database.table` as one argument.
    Remote,
    /// `(url, [key id, secret, [session token]], [format], …)`.
    S3,
    /// `(url, container, path, [account, key], [format], …)`, or `(url, token)`.
    Azure,
    /// `(address, database, collection, user, password)`, or a URI first.
    MongoDb,
    /// A URL first, and no secret by position.
    Url,
    /// No secret by position.
    OnlyNamed,
    /// A connection string first.
    Bridge,
    BigQuery,
    /// `disk(type = …)`, or a backup's `Disk(name, path)`.
    Disk,
    /// The database engine `Backup(database, destination)`.
    Backup,
    Everything,
}

/// The signature of `name`, and how many arguments come before it: the `…Cluster` functions take the cluster first.
fn signature(name: &str) -> Option<(Signature, usize)> {
    let lower = name.to_ascii_lowercase();
    let base = lower.strip_suffix("cluster").unwrap_or(&lower);
    let signature = match base {
        "mysql" | "postgresql" | "materializedmysql" | "materializemysql" | "materializedpostgresql" => {
            Signature::Database
        }
        "mongodb" => Signature::MongoDb,
        "externaldistributed" => Signature::At(5),
        "redis" if name == "Redis" => Signature::At(2),
        "redis" => Signature::At(4),
        "ytsaurus" => Signature::At(2),
        "arrowflight" | "elasticsearch" => Signature::At(3),
        "remote" | "remotesecure" => Signature::Remote,
        "encrypt" | "decrypt" | "trydecrypt" | "aes_encrypt_mysql" | "aes_decrypt_mysql" => Signature::From(1),
        "hmac" => Signature::From(2),
        "headers" | "header" | "extra_credentials" => Signature::Everything,
        "s3" | "s3queue" | "gcs" | "cosn" | "oss" | "hudi" | "datalakecatalog" => Signature::S3,
        "url" => Signature::Url,
        "kafka" | "nats" | "rabbitmq" => Signature::OnlyNamed,
        "odbc" | "jdbc" => Signature::Bridge,
        "bigquery" => Signature::BigQuery,
        "disk" => Signature::Disk,
        "backup" => Signature::Backup,
        _ if base.starts_with("ipcrypt") => Signature::From(1),
        _ if base.starts_with("azure") || base.ends_with("azure") => Signature::Azure,
        _ if ["deltalake", "iceberg", "paimon"].iter().any(|lake| base.starts_with(lake)) => Signature::S3,
        _ => return None,
    };
    Some((signature, usize::from(base.len() < lower.len())))
}

pub(super) fn takes_secrets(name: &str) -> bool {
    signature(name).is_some()
}

/// Names are case-sensitive, so `MYSQL` is unknown. The letter case of one that takes no secret does not matter.
fn is_known_source(name: &str) -> bool {
    let is_harmless = |known: &str| known.eq_ignore_ascii_case(name) && !takes_secrets(name);
    name.ends_with("MergeTree") || KNOWN_SOURCES.lines().any(|known| known == name || is_harmless(known))
}

/// The keywords seen so far in one bracket. They tell `FROM f()` from `EXTRACT(DAY FROM f())`, and `AS f()` from
/// `CAST(x AS Decimal(9, 2))`.
#[derive(Default)]
struct Bracket {
    has_select: bool,
    has_table: bool,
    has_backup: bool,
}

pub(super) fn find(tokens: &Tokens, subject: Subject, secrets: &mut Secrets) {
    let mut brackets = vec![Bracket::default()];
    for (at, token) in tokens.all.iter().enumerate() {
        match token.nesting() {
            1 => brackets.push(Bracket::default()),
            -1 if brackets.len() > 1 => brackets.truncate(brackets.len() - 1),
            _ => {}
        }
        let depth = brackets.len() - 1;
        let bracket = &mut brackets[depth];
        bracket.has_select |= token.is("SELECT");
        bracket.has_table |= token.is("TABLE");
        bracket.has_backup |= token.is_any(&["BACKUP", "RESTORE"]) && subject == Subject::Unknown;
        // A dictionary's source has keys and values instead of arguments.
        let is_dictionary_source = at > 1 && tokens.is(at - 2, "SOURCE") && tokens.is(at - 1, "(");
        if !token.is_name() || !tokens.is(at + 1, "(") || is_dictionary_source {
            continue;
        }
        let is_engine =
            tokens.follows(at, &["ENGINE"]) || tokens.follows(at, &["="]) && tokens.follows(at - 1, &["ENGINE"]);
        let is_source = if bracket.has_select {
            tokens.follows(at, &["FROM", "JOIN"]) && !tokens.follows(at - 1, &["ARRAY", "DISTINCT"])
        } else {
            (bracket.has_backup || subject == Subject::Backup) && tokens.follows(at, &["TO", "FROM"])
                || bracket.has_table && tokens.follows(at, &["AS"])
        };
        let name = token.value();
        let (signature, skipped) = match signature(&name) {
            _ if (is_engine || is_source) && !is_known_source(&name) => (Signature::Everything, 0),
            Some(_) if !is_engine && !is_source && is_name_before_columns(tokens, at) => continue,
            Some(found) => found,
            None => continue,
        };
        let mut arguments = Arguments::new(tokens, at + 1);
        arguments.positional.drain(..skipped.min(arguments.positional.len()));
        arguments.leading = arguments.leading.saturating_sub(skipped);
        // Only an engine has a capital, and only an engine can be a database's.
        let subject = match subject {
            Subject::Unknown if bracket.has_backup && is_source => Subject::Backup,
            Subject::Unknown if !name.starts_with(char::is_uppercase) && !is_engine => Subject::Other,
            subject => subject,
        };
        Call { signature, subject, arguments }.hide(tokens, secrets);
    }
}

/// A table or a cluster may be called `mysql`. Its columns are a name and a type.
fn is_name_before_columns(tokens: &Tokens, at: usize) -> bool {
    tokens.follows(at, &["TABLE", "VIEW", "DICTIONARY", "EXISTS", "CLUSTER", "TO", "."])
        && tokens.all.get(at + 2..at + 4).is_some_and(|pair| pair[0].is_name() && pair[1].is_name())
}

struct Call<'a> {
    signature: Signature,
    subject: Subject,
    arguments: Arguments<'a>,
}

impl Call<'_> {
    fn hide(&self, tokens: &Tokens, secrets: &mut Secrets) {
        let Arguments { positional, named, .. } = &self.arguments;
        let is_malformed = self.is_malformed();
        let by_position = positional.iter().enumerate().filter(|(at, _)| is_malformed || self.is_secret_position(*at));
        let by_name = named.iter().filter(|named| self.is_secret_key(named)).map(|named| &named.argument);
        for argument in by_position.map(|(_, argument)| argument).chain(by_name) {
            // A function's bare word is a column, where an engine's may be a password.
            let may_be_bare = argument.token.is_some() && !matches!(self.signature, Signature::From(_));
            if let Some(span) =
                tokens.span(&argument.value).filter(|_| may_be_bare || tokens.has_literal(&argument.value))
            {
                secrets.hide_tokens(span);
            }
        }
        let addresses = positional.first().into_iter().chain(named.iter().map(|named| &named.argument));
        for (address, offset) in addresses.filter_map(Argument::string).map(inside_quotes) {
            if matches!(self.signature, Signature::S3 | Signature::Azure) {
                embedded::find_user_info(address, offset, secrets);
            }
            // Every parameter of a shared access signature is a part of it.
            if let (Signature::Azure, Some(query)) = (self.signature, address.find('?')) {
                secrets.hide_text(offset + query + 1..offset + address.len());
            }
        }
    }

    /// Whether the arguments fit none of the call's forms, so that any of them may be the secret.
    fn is_malformed(&self) -> bool {
        let positional = &self.arguments.positional;
        let Some(first) = positional.first().and_then(Argument::string) else { return false };
        match self.signature {
            // A key or a token goes with a URL, and not with a connection string.
            Signature::Azure => {
                !first.value().starts_with("http") && (1..positional.len()).any(|at| self.is_secret_position(at))
            }
            Signature::Backup => positional.len() != 2,
            _ => false,
        }
    }

    fn is_secret_position(&self, at: usize) -> bool {
        use Signature::*;
        let Arguments { positional, named, leading } = &self.arguments;
        let argument = &positional[at];
        let count = positional.len();
        let may_be_database = matches!(self.subject, Subject::Database | Subject::Unknown);
        // After a named collection or a named argument, positions mean nothing.
        let has_collection = positional[0].is_name() && !matches!(self.signature, Remote | From(_) | Disk | Backup);
        // Someone may have put a secret in the quotes that make it a name.
        let is_quoted_first = at == 0 && argument.token.is_some_and(|token| token.kind == TokenKind::QuotedName);
        if has_collection && self.signature != Everything && !is_quoted_first || at >= *leading {
            return at > 0 || !has_collection || is_quoted_first;
        }
        match self.signature {
            S3 | Azure | MongoDb | Url if at == 0 => argument.token.is_none(),
            At(secret) => at == secret,
            From(first) => at >= first,
            Database if at == 3 => may_be_database || count == 4,
            Database => at == 4 && self.subject != Subject::Database,
            Remote if at == 3 => may_be_database || positional[1].token.is_none_or(|table| table.text.contains('.')),
            Remote => at > 3,
            S3 if at == 1 && self.subject == Subject::Backup => count != 3,
            S3 if at == 1 => count == 2 && !argument.is_format(),
            S3 => !argument.describes_file() || at == 2 && !positional[1].is_format(),
            Azure if at == 1 => count == 2,
            Azure => at > 3 && (!argument.describes_file() || at == 4 && !positional[3].is_format()),
            MongoDb => at == 4,
            Url | OnlyNamed => false,
            Bridge => at == 0,
            BigQuery => at >= 3 || !named.is_empty(),
            Disk => count != 2,
            Backup => at > 0 && argument.token.is_some(),
            Everything => true,
        }
    }

    fn is_secret_key(&self, named: &Named) -> bool {
        let Some(key) = named.key.as_deref().filter(|_| named.argument.token.is_some()) else { return true };
        let harmless: &[&str] = match self.signature {
            Signature::Everything | Signature::Bridge | Signature::From(_) => &[],
            Signature::Disk => &["type", "name"],
            Signature::BigQuery => &["project", "dataset", "table"],
            Signature::Azure => &["account_name", "container", "blob_path", "format", "compression", "structure"],
            _ => return names::is_secret_parameter(key),
        };
        !harmless.contains(&key)
    }
}

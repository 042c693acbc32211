//! A lexer for ClickHouse's SQL that accepts any text and loses none of it.

use std::fmt;
use std::ops::Range;

use crate::escape::{into_text, is_word_byte, unescape};

/// What a [`Token`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// White space, the Unicode kinds that come with pasted text included.
    Space,
    /// `-- …`, `// …`, `# …` or a nestable `/* … */`.
    Comment,
    /// A keyword or bare name.
    Word,
    /// A name in back quotes or double quotes, straight or curly.
    QuotedName,
    /// A string in single quotes, straight or curly, or a `$tag$ … $tag$` heredoc.
    String,
    /// A number.
    Number,
    /// Any other single character.
    Symbol,
}

/// A piece of SQL text. Its `Debug` output leaves out the text, which may be a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind,
    /// Its text, quotes included.
    pub text: &'a str,
    /// Its byte offset.
    pub start: usize,
    /// False for a quote or comment that the text ends in.
    pub closed: bool,
}

impl fmt::Debug for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("kind", &self.kind).field("span", &self.span()).finish_non_exhaustive()
    }
}

impl Token<'_> {
    /// The offset just after it.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Its place in the text.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end()
    }

    /// Whether it is this symbol, or this keyword in any letter case.
    #[inline]
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    /// Whether it [`is`](Self::is) one of `texts`.
    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// Whether it can be an identifier.
    pub fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::QuotedName)
    }

    /// Whether it is white space or a comment.
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, TokenKind::Space | TokenKind::Comment)
    }

    /// +1 for an opening bracket of any shape, -1 for a closing one, else 0.
    pub fn nesting(&self) -> i32 {
        match (self.kind, self.text) {
            (TokenKind::Symbol, "(" | "[" | "{") => 1,
            (TokenKind::Symbol, ")" | "]" | "}") => -1,
            _ => 0,
        }
    }

    /// Its text without quotes and escapes.
    pub fn value(&self) -> String {
        if !matches!(self.kind, TokenKind::String | TokenKind::QuotedName) {
            return self.text.to_owned();
        }
        if let Some(tag) = heredoc_tag(self.text) {
            let end = if self.closed { self.text.len() - tag.len() } else { self.text.len() };
            return self.text[tag.len()..end].to_owned();
        }
        if let Some(inside) = self.text.strip_prefix(['‘', '“']) {
            return inside[..inside.len() - if self.closed { '’'.len_utf8() } else { 0 }].to_owned();
        }
        let bytes = self.text.as_bytes();
        let mut inner = bytes[1..bytes.len() - usize::from(self.closed)].iter().copied();
        let mut undoubled = Vec::with_capacity(bytes.len());
        while let Some(byte) = inner.next() {
            undoubled.push(byte);
            if byte == b'\\' {
                undoubled.extend(inner.next());
            } else if byte == bytes[0] {
                inner.next();
            }
        }
        into_text(unescape(&undoubled))
    }
}

/// All tokens of `sql`. Their texts add up to `sql`.
pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &sql[start..];
        let (kind, length) = measure(rest, rest.chars().next()?);
        let token = Token { kind, text: &rest[..length.unwrap_or(rest.len())], start, closed: length.is_some() };
        start = token.end();
        Some(token)
    })
}

/// The tokens of `sql` that are not white space or comments.
pub fn significant(sql: &str) -> Vec<Token<'_>> {
    const USUAL_STATEMENT: usize = 32;
    let mut significant = Vec::with_capacity(USUAL_STATEMENT);
    significant.extend(tokens(sql).filter(|token| !token.is_blank()));
    significant
}

/// Splits `tokens` at the commas outside brackets.
pub fn split_commas<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let mut depth = 0;
    tokens.split(move |token| {
        depth += token.nesting();
        depth == 0 && token.is(",")
    })
}

/// The index of the bracket that closes the one at `open`, or the number of tokens if there is none.
pub fn closing_bracket(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    let closes = |at: &usize| {
        depth += tokens[*at].nesting();
        depth == 0
    };
    (open..tokens.len()).find(closes).unwrap_or(tokens.len())
}

/// `text` with each span replaced. A span that overlaps an earlier one is merged into it.
pub fn splice(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for (span, replacement) in edits {
        if span.start >= copied {
            out.push_str(&text[copied..span.start]);
            out.push_str(&replacement);
        }
        copied = copied.max(span.end);
    }
    out + &text[copied..]
}

/// The kind and length of the token that `rest` starts with. No length means that it is never closed.
fn measure(rest: &str, first: char) -> (TokenKind, Option<usize>) {
    let through = |closer: char| rest.find(closer).map(|at| at + closer.len_utf8());
    match first {
        // The commonest comes first.
        'a'..='z' | 'A'..='Z' => (TokenKind::Word, Some(word_length(rest))),
        _ if is_space(first) => (TokenKind::Space, Some(run_length(rest, is_space))),
        '-' | '/' | '#'
            if ["--", "//", "# ", "#!", "#\n", "#\r", "#\t"].iter().any(|opener| rest.starts_with(opener)) =>
        {
            (TokenKind::Comment, Some(run_length(rest, |c| c != '\n' && c != '\r')))
        }
        '/' if rest.starts_with("/*") => (TokenKind::Comment, block_comment_length(rest.as_bytes())),
        '\'' => (TokenKind::String, quoted_length(rest.as_bytes())),
        '"' | '`' => (TokenKind::QuotedName, quoted_length(rest.as_bytes())),
        // ClickHouse takes these too, with no escapes inside.
        '‘' => (TokenKind::String, through('’')),
        '“' => (TokenKind::QuotedName, through('”')),
        '$' if let Some(tag) = heredoc_tag(rest) => {
            (TokenKind::String, rest[tag.len()..].find(tag).map(|at| at + 2 * tag.len()))
        }
        '0'..='9' => {
            let length = number_length(rest.as_bytes());
            let digits = rest[..length].replace('_', "");
            let is_number = digits.parse::<f64>().is_ok() || digits.starts_with("0x") || digits.starts_with("0b");
            (if is_number { TokenKind::Number } else { TokenKind::Word }, Some(length))
        }
        _ if is_word_char(first) => (TokenKind::Word, Some(word_length(rest))),
        _ => (TokenKind::Symbol, Some(first.len_utf8())),
    }
}

fn run_length(text: &str, is_part: impl Fn(char) -> bool) -> usize {
    text.find(|c| !is_part(c)).unwrap_or(text.len())
}

fn word_length(text: &str) -> usize {
    run_length(text, |c| is_word_char(c) || c == '$')
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}'..='\u{200F}' | '\u{2060}')
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn heredoc_tag(rest: &str) -> Option<&str> {
    let name = rest.strip_prefix('$')?;
    let length = name.bytes().take_while(|&byte| is_word_byte(byte)).count();
    name[length..].starts_with('$').then(|| &rest[..length + 2])
}

fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 2,
            byte if byte != bytes[0] => at += 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn block_comment_length(bytes: &[u8]) -> Option<usize> {
    let mut at = "/*".len();
    let mut depth = 1;
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => {
                depth += 1;
                at += 2;
            }
            b"*/" => {
                depth -= 1;
                at += 2;
            }
            _ => at += 1,
        }
    }
    Some(at)
}

fn number_length(bytes: &[u8]) -> usize {
    let skip = |from: usize, part: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&byte| part(byte)).count();
    let mut at = skip(0, |byte| byte.is_ascii_digit());
    at = skip(at + usize::from(bytes.get(at) == Some(&b'.')), is_word_byte);
    if matches!(bytes.get(at - 1..at + 2), Some([b'e' | b'E', b'+' | b'-', b'0'..=b'9'])) && !bytes.starts_with(b"0x") {
        at = skip(at + 1, |byte| byte.is_ascii_digit());
    }
    at
}

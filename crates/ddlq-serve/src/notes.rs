//! A query's notes, as headers of its response.

use axum::http::{HeaderMap, HeaderValue};

const NOTE_HEADER: &str = "x-ddlq-note";
/// gRPC clients and proxies refuse a response with more than 8 KiB of headers.
const MAX_BYTES: usize = 6000;
const MAX_BYTES_OF_ONE: usize = 1000;

/// An `X-Ddlq-Note` header for each note, in ASCII. The last counts those that do not fit.
pub fn note_headers(notes: &[String]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let mut bytes = 0;
    for (index, note) in notes.iter().enumerate() {
        let value = header_value(note);
        bytes += value.len();
        if bytes > MAX_BYTES {
            headers.append(NOTE_HEADER, header_value(&format!("{} more notes do not fit here", notes.len() - index)));
            break;
        }
        headers.append(NOTE_HEADER, value);
    }
    headers
}

/// `text`, cut short if it is long, and with escapes for all but printable ASCII.
pub(crate) fn header_value(text: &str) -> HeaderValue {
    let mut ascii = String::new();
    for character in text.chars() {
        match character {
            _ if ascii.len() >= MAX_BYTES_OF_ONE => break,
            ' '..='~' => ascii.push(character),
            _ => ascii.extend(character.escape_default()),
        }
    }
    HeaderValue::try_from(ascii).unwrap_or(HeaderValue::from_static(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_cannot_start_another_header_or_flood_them() {
        assert_eq!(header_value("é\r\nSet-Cookie: a"), r"\u{e9}\r\nSet-Cookie: a");
        let headers = note_headers(&vec!["x".repeat(5000); 10]);
        let values: Vec<_> = headers.get_all(NOTE_HEADER).iter().collect();
        assert_eq!((values.len(), values[0].len()), (7, 1000));
        assert_eq!(values[6], "4 more notes do not fit here");
    }
}

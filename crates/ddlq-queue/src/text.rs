//! Fitting long texts and lists into a message.

/// `text` on one line, cut to at most `width` characters.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    let line = text.split_whitespace().take(width).collect::<Vec<_>>().join(" ");
    if line.chars().count() <= width {
        line
    } else {
        line.chars().take(width.saturating_sub(1)).chain(['…']).collect()
    }
}

/// The first few items, and how many more there are.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(3).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_out_shows() {
        assert_eq!([shorten("a\n  b", 3), shorten("äöüß", 3)], ["a b", "äö…"]);
        assert_eq!([some_of(1..=3), some_of(1..=5)], ["1, 2, 3", "1, 2, 3 and 2 more"]);
    }
}

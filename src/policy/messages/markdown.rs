//! Lists and code spans, in the Markdown that all forges share.

use super::text::{fitting, inert};

const MAX_SPAN_CHARS: usize = 300;

pub fn list(items: impl IntoIterator<Item = String>, max_bytes: usize) -> String {
    let (items, left_out) = fitting(items.into_iter().map(|item| format!("- {item}")), max_bytes);
    if left_out == 0 { items } else { format!("{items}\n{}", more(left_out)) }
}

pub fn more(left_out: usize) -> String {
    if left_out == 0 { String::new() } else { format!("And {left_out} more, which do not fit here.\n\n") }
}

pub fn code(text: &str) -> String {
    match inert(text, MAX_SPAN_CHARS) {
        // Two backticks together would open a span that the next text could close.
        empty if empty.is_empty() => empty,
        line => format!("`{line}`"),
    }
}

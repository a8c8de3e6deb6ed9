//! PostgreSQL's text cannot hold a NUL. Names have none, and JSON escapes its own; all other text passes through here.

/// As rare as a NUL, so that nearly all text is stored as it is.
const ESCAPE: &str = "\u{1}";
const ESCAPED_NUL: &str = "\u{1}0";
const ESCAPED_ESCAPE: &str = "\u{1}1";

pub fn escape(text: &str) -> String {
    text.replace(ESCAPE, ESCAPED_ESCAPE).replace('\0', ESCAPED_NUL)
}

pub fn unescape(text: &str) -> String {
    text.replace(ESCAPED_NUL, "\0").replace(ESCAPED_ESCAPE, ESCAPE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_and_is_stored_without_a_nul() {
        for text in ["plain", "\0", "\u{1}0", "\u{1}1", "\u{1}\0\u{1}\u{1}10"] {
            assert!(!escape(text).contains('\0'));
            assert_eq!(unescape(&escape(text)), text);
        }
    }
}

//! Text from commits, manifests and servers, made unable to do anything but be read.

/// Comes between `@` and a name, so that no chat or forge takes the two for a mention.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// One line of at most `max_chars` that mentions nobody, and cannot leave a code span, a code block or a table's cell.
///
/// Characters are replaced rather than escaped, because no two dialects of Markdown agree on escapes in code.
pub fn inert(text: &str, max_chars: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(max_chars).collect();
    let mut line = Vec::new();
    for character in words.join(" ").chars().take(max_chars + 1) {
        match character {
            '`' => line.push('\''),
            '|' => line.push('¦'),
            '@' => line.extend(['@', ZERO_WIDTH_SPACE]),
            // These turn the text around, and with it whatever follows.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => line.push(char::REPLACEMENT_CHARACTER),
            _ if character.is_control() => line.push(char::REPLACEMENT_CHARACTER),
            _ => line.push(character),
        }
    }
    if line.len() > max_chars {
        line.truncate(max_chars.saturating_sub(1));
        line.push('…');
    }
    line.into_iter().collect()
}

/// `1 change`, `2 changes`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first of `lines` that fit in `max_bytes`, each with its line end, and how many were left out.
pub(super) fn fitting(lines: impl IntoIterator<Item = String>, max_bytes: usize) -> (String, usize) {
    let (mut text, mut left_out) = (String::new(), 0);
    for line in lines {
        if left_out == 0 && text.len() + line.len() < max_bytes {
            text.push_str(&line);
            text.push('\n');
        } else {
            left_out += 1;
        }
    }
    (text, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_mention_or_break_out() {
        let alphabet: Vec<_> = "@a`|\\\n\r\t \0\u{202e}\u{2028}é😀<".chars().collect();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..40)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            let line = inert(&text, 20);
            assert!(line.chars().count() <= 20, "{line:?}");
            assert!(!line.contains(['`', '|', '\n', '\r', '\0', '\u{202e}', '\u{2028}']), "{line:?}");
            assert!(!line.contains("@a"), "{line:?}");
        }
        assert_eq!([inert(" a\n b ", 3), inert("abcd", 3)], ["a b", "ab…"]);
    }
}

//! Keys and certificates as editors, pastes and CI variables leave them.

use std::fmt;

/// What stands between one `-----BEGIN …-----` and its end.
pub struct Block {
    pub label: String,
    /// Without white space.
    pub body: String,
}

/// These files are ASCII, so this also drops a byte order mark, no-break spaces, and the zeros of UTF-16.
pub fn ascii(bytes: &[u8]) -> String {
    bytes.iter().filter(|byte| byte.is_ascii() && **byte != 0).map(|byte| char::from(*byte)).collect()
}

/// However the lines are ended, indented, joined or escaped.
pub fn blocks(bytes: &[u8]) -> Vec<Block> {
    let text = ascii(bytes).replace("\\r", "").replace("\\n", "");
    let block = |rest: &str| {
        let (label, rest) = rest.split_once("-----")?;
        let (body, _) = rest.split_once("-----END ")?;
        Some(Block { label: label.into(), body: body.split_whitespace().collect() })
    };
    text.split("-----BEGIN ").skip(1).filter_map(block).collect()
}

pub fn private_key(bytes: &[u8]) -> Option<Block> {
    blocks(bytes).into_iter().find(|block| block.label.ends_with("PRIVATE KEY"))
}

impl Block {
    /// In either of OpenSSL's ways. OpenSSH says so only inside the body.
    pub fn is_encrypted(&self) -> bool {
        self.label.starts_with("ENCRYPTED") || self.body.starts_with("Proc-Type:")
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "-----BEGIN {}-----", self.label)?;
        self.body.as_bytes().chunks(64).try_for_each(|line| writeln!(f, "{}", String::from_utf8_lossy(line)))?;
        writeln!(f, "-----END {}-----", self.label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_reads_the_same_however_it_was_saved() {
        let clean = format!("-----BEGIN A KEY-----\n{}\nQUJD\n-----END A KEY-----\n", "n".repeat(64));
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms = [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', " "),
            clean.replace('\n', " \n\n\t  "),
            format!("\"{}\"", clean.replace('\n', "\\n")),
            format!("\u{feff}Bag Attributes\n{}", clean.trim()),
        ];
        for form in forms.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(blocks(&form).iter().map(Block::to_string).collect::<String>(), clean);
        }
    }
}

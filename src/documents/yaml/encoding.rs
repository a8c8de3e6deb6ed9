//! Files as editors and shells save them.

use super::Reader;

/// Stands for bytes that are not UTF-8. Harmless in a comment; the tree refuses it in a value.
pub const UNDECODED: char = '\u{10fffd}';

pub fn decode(bytes: &[u8], reader: &mut Reader) -> Option<String> {
    // YAML tells encodings apart by the mark, or by the zeros around an ASCII first character.
    let text = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => utf32(bytes, u32::from_be_bytes),
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        _ => Some(utf8(bytes)),
    };
    let Some(text) = text else {
        reader.fault_at(reader.position(1), "is not whole UTF-16 or UTF-32 text: save it as UTF-8");
        return None;
    };
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\x1a']);
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() };
    // The parser would take a NUL for the end, and read half of the file as if it were all.
    if let Some(offset) = text.find('\0') {
        let line = text[..offset].matches('\n').count() + 1;
        reader.fault_at(reader.position(line), "holds a NUL byte, so it is damaged or not text");
        return None;
    }
    let is_json = text.contains('\\') && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    Some(if is_json { join_surrogates(&text) } else { text })
}

/// JSON escapes an emoji as two halves, which YAML has no notion of.
fn join_surrogates(json: &str) -> String {
    let mut joined = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find('\\') {
        let (before, escape) = rest.split_at(start);
        let pair = escape.get(..12).and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        let length = if pair.is_some() { 12 } else { 2 };
        joined.push_str(before);
        match pair {
            Some(character) => joined.push(character),
            None => joined.push_str(&escape[..length]),
        }
        rest = &escape[length..];
    }
    joined + rest
}

fn utf8(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            text.push(UNDECODED);
        }
    }
    text
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().copied().map(unit).map(char::from_u32).collect()
}

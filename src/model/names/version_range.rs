//! Ranges of versions, as npm and Flux write them.

use std::fmt;
use std::str::FromStr;

use nodejs_semver::{Range, Version};

const OPERATORS: [&str; 8] = ["<=", ">=", "~>", "<", ">", "=", "~", "^"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VersionRange {
    text: String,
    range: Box<Range>,
}

impl VersionRange {
    /// The version that a tag names, with or without a leading `v`, if it is in the range.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        Self::any_version_of(tag).filter(|version| self.range.satisfies(version))
    }

    /// The same, in whichever range.
    pub fn any_version_of(tag: &str) -> Option<Version> {
        let text = tag.strip_prefix('v').unwrap_or(tag);
        let version = Version::parse(text).ok()?;
        // The parser is lenient, and would read `1.2.3hotfix` and `01.2.3` too.
        (version.to_string().split('+').next() == text.split('+').next()).then_some(version)
    }
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains("!=") {
            return Err("`!=` is not supported; leave a version out with `<1.2.3 || >1.2.3`".into());
        }
        // Flux and Cargo join conditions with commas.
        let spaced = text.replace(',', " ");
        if !spaced.split("||").all(is_well_formed) {
            return Err(
                "write conditions such as `1.2.3`, `1.2.x`, `~1.2` or `>=1.0.0 <2.0.0`, with `||` between alternatives"
                    .into(),
            );
        }
        let range = Range::parse(&spaced).map_err(|_| "no version can meet all of its conditions")?;
        Ok(Self { text: text.trim().into(), range: Box::new(range) })
    }
}

/// npm passes over a condition that it cannot read, so a slip would widen the range.
fn is_well_formed(alternative: &str) -> bool {
    let words: Vec<_> = alternative.split_whitespace().collect();
    if let [low, "-", high] = words[..] {
        return is_version(low) && is_version(high);
    }
    let mut rest = words.iter().copied();
    while let Some(word) = rest.next() {
        let version = match OPERATORS.iter().find_map(|operator| word.strip_prefix(operator)) {
            Some("") => rest.next().unwrap_or_default(),
            attached => attached.unwrap_or(word),
        };
        if !is_version(version) {
            return false;
        }
    }
    !words.is_empty()
}

/// It may stop short, or end in wildcards.
fn is_version(text: &str) -> bool {
    let text = text.strip_prefix('v').unwrap_or(text);
    let is_part = |part: &str| matches!(part, "x" | "X" | "*") || part.parse::<u64>().is_ok();
    match text.split_once(['-', '+']) {
        Some((numbers, _)) => numbers.split('.').count() == 3 && Version::parse(text).is_ok(),
        None => text.split('.').count() <= 3 && text.split('.').all(is_part) && Range::parse(text).is_ok(),
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TAGS: [&str; 10] =
        ["v1.2.0", "1.2.5", "v1.10.0", "v1.11.0-rc.1", "v2.0.0", "v2.1.0+007", "v3.0.0fix", "v03.0.0", "v4", "latest"];

    #[test]
    fn ranges_mean_what_they_mean_in_npm() {
        for (range, highest) in [
            ("1.2.0", "v1.2.0"),
            ("v1.2.0", "v1.2.0"),
            ("=1.2.0", "v1.2.0"),
            ("1.2", "1.2.5"),
            ("1.2.x", "1.2.5"),
            ("~1.2", "1.2.5"),
            ("~> 1.2.1", "1.2.5"),
            ("1", "v1.10.0"),
            ("^1.2", "v1.10.0"),
            (">=1.0.0 <2.0.0", "v1.10.0"),
            (">= 1.0, < 2.0", "v1.10.0"),
            (">=1.0,<2", "v1.10.0"),
            ("1.0 - 1.2", "1.2.5"),
            ("1.2.x || 2.0.x", "v2.0.0"),
            (">=1.11.0-0 <2", "v1.11.0-rc.1"),
            ("*", "v2.1.0+007"),
            (">=3.0.0-0 || 1.2.0", "v1.2.0"),
        ] {
            let parsed: VersionRange = range.parse().expect(range);
            let found = TAGS.iter().filter_map(|tag| Some((parsed.version_of(tag)?, *tag))).max();
            assert_eq!(found.map(|(_, tag)| tag), Some(highest), "{range}");
        }
    }

    #[test]
    fn no_part_of_a_range_is_passed_over() {
        for range in
            ["", "latest", ">=1 <", ">=1 <2.o", ">=1 and <2", "1.x ||", ">=1 !=1.2.3", "=>1", "1.2.3.4", "1 -2"]
        {
            assert!(range.parse::<VersionRange>().is_err(), "{range}");
        }
    }
}

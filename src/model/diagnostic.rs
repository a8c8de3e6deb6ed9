//! Faults in a file that a person wrote: where each is, and what to do about it.

mod key_path;

use std::fmt;
use std::sync::Arc;

pub use key_path::KeyPath;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    pub path: KeyPath,
}

impl Origin {
    pub fn start_of(file: &str) -> Self {
        Self { file: file.into(), line: 1, column: 1, path: KeyPath::default() }
    }

    /// The message must never quote a value: the line may hold a secret.
    pub fn says(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { origin: self.clone(), message: message.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    #[serde(flatten)]
    pub origin: Origin,
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Origin { file, line, column, path } = &self.origin;
        let separator = if path.is_empty() { "" } else { ": " };
        write!(f, "{file}:{line}:{column}: {path}{separator}{}", self.message)
    }
}

/// Every fault of a file, in the order of its lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Faults(Vec<Diagnostic>);

impl Faults {
    pub fn check(mut found: Vec<Diagnostic>) -> Result<(), Self> {
        found.sort();
        found.dedup();
        if found.is_empty() { Ok(()) } else { Err(Self(found)) }
    }
}

impl From<Diagnostic> for Faults {
    fn from(fault: Diagnostic) -> Self {
        Self(vec![fault])
    }
}

impl IntoIterator for Faults {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Faults {}

/// The candidate that a slip of the keyboard most likely stands for.
pub fn likely_meant<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace(['-', ' '], "_");
    let scored = candidates.into_iter().map(|known| (strsim::jaro_winkler(&typed, &known.to_lowercase()), known));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

/// `did you mean …?`, or else the whole choice.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match likely_meant(typed, candidates.clone()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the choices are: {}", candidates.into_iter().collect::<Vec<_>>().join(", ")),
    }
}

//! Turns references into values, and keeps a manifest within what it was granted.

mod grant;

use std::collections::BTreeMap;
use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::diagnostic::Faults;
use crate::manifest::{Input, Manifest, Source, Values, refusal};
use crate::secret::Secret;

pub use grant::{Grant, OwnSecrets};

/// Linux passes no larger variable to a process.
pub const MAX_BYTES: u64 = 128 * 1024;

/// Reads each source once, and reports all that fail together.
pub fn resolve(manifest: &Manifest, read: impl Fn(&Source) -> Result<Secret, String>) -> Result<Values, Faults> {
    let mut found = BTreeMap::new();
    let mut faults = Vec::new();
    for (name, input) in manifest.applications.iter().flat_map(|application| application.env.iter()) {
        let Input::Reference(source) = &input.value else { continue };
        match found.entry(source.clone()).or_insert_with(|| read(source)) {
            Ok(value) => {
                faults.extend(refusal(name, value).map(|reason| input.origin.says(format!("{source}: {reason}"))))
            }
            Err(reason) => faults.push(input.origin.says(format!("{source} {reason}"))),
        }
    }
    Faults::check(faults)?;
    Ok(Values(found.into_iter().filter_map(|(source, value)| Some((source, value.ok()?))).collect()))
}

/// Reads with all the rights of whoever runs the program. A relative path starts at `folder`.
pub fn from_host(source: &Source, folder: &Path) -> Result<Secret, String> {
    match source {
        Source::Env(name) => from_env(name),
        Source::Credential(name) => {
            from_file(File::open(Path::new(&env::var_os("CREDENTIALS_DIRECTORY").unwrap_or_default()).join(name)))
        }
        // A socket, which some programs pass as standard input, cannot be opened by this name.
        Source::File(path) if path == "/dev/stdin" => from_file(Ok(io::stdin())),
        Source::File(path) => from_file(File::open(folder.join(with_home(path)))),
    }
}

/// A token or a webhook's secret: stray white space around it is never meant.
pub fn credential(source: &Source, folder: &Path) -> Result<Secret, String> {
    let secret = from_host(source, folder).and_then(|secret| not_empty(secret.expose().trim()));
    secret.map_err(|reason| format!("{source} {reason}"))
}

/// A manifest, a configuration or a bundle of keys.
pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = File::open(path).and_then(|file| read_bounded(file, crate::yaml::MAX_BYTES));
    bytes.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// At most one byte more than `limit`, so that the caller can tell a file that is too large.
pub fn read_bounded(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// As Noust reads such a file: CRLF becomes LF, and the line ends at its end go.
pub fn from_bytes(bytes: &[u8]) -> Result<Secret, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err("is larger than the limit of 128 KiB".into());
    }
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8 text: save it as UTF-8, or encode it as base64")?;
    not_empty(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n'))
}

pub fn with_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn from_env(name: &str) -> Result<Secret, String> {
    match env::var(name) {
        Ok(value) => not_empty(&value),
        Err(VarError::NotPresent) => Err("is not set".into()),
        Err(VarError::NotUnicode(_)) => Err("is not UTF-8 text".into()),
    }
}

fn from_file(file: io::Result<impl Read>) -> Result<Secret, String> {
    from_bytes(
        &file.and_then(|file| read_bounded(file, MAX_BYTES)).map_err(|error| format!("cannot be read: {error}"))?,
    )
}

/// A pipeline gives a missing secret as an empty one, and a file is empty while it is rewritten.
fn not_empty(text: &str) -> Result<Secret, String> {
    match text {
        "" => Err("is empty, which is taken for missing".into()),
        text => Ok(Secret::new(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_loses_only_its_mark_and_its_last_line_ends() {
        assert_eq!(from_bytes("\u{feff} 004\r\nb \r\n\n".as_bytes()).unwrap().expose(), " 004\nb ");
        assert!(from_bytes(b"\n").unwrap_err().contains("empty"));
        assert!(from_bytes(b"\xff").unwrap_err().contains("UTF-8"));
    }
}

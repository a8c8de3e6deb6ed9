//! The one thing that `doctor` remembers. People run it again and again, and five refusals lock their host out.

use std::path::PathBuf;
use std::{fs, io};

use crate::adapters::noust::Endpoint;
use crate::adapters::secret_stores::cache_folder;
use crate::model::secret::HashKey;

pub fn is_noted(endpoint: &Endpoint) -> bool {
    note_of(endpoint).is_ok_and(|note| note.exists())
}

pub fn note(endpoint: &Endpoint) -> io::Result<()> {
    let note = note_of(endpoint)?;
    fs::create_dir_all(note.with_file_name(""))?;
    fs::write(note, "")
}

pub fn forget(endpoint: &Endpoint) {
    // Mostly there is none. One that stays costs another --retry-token.
    let _ = note_of(endpoint).and_then(fs::remove_file);
}

/// An empty file, whose name tells nothing to someone without the token.
fn note_of(endpoint: &Endpoint) -> io::Result<PathBuf> {
    let name = HashKey::derive(&endpoint.token, "refusals").start().add(&endpoint.url.to_string()).hex();
    Ok(cache_folder().ok_or_else(|| io::Error::other("this user has no home folder"))?.join(format!("refused-{name}")))
}

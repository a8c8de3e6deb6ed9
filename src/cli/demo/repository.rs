//! A scratch repository, written without the git program.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gix::objs::tree::{Entry, EntryKind};

/// The files of a commit, all in its top folder.
pub type Files = BTreeMap<String, Vec<u8>>;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const BRANCH: &str = "refs/heads/main";

pub struct Repository(PathBuf);

impl Repository {
    pub fn create(path: PathBuf) -> Outcome<Self> {
        gix::create::into(&path, gix::create::Kind::Bare, gix::create::Options::default())?;
        Ok(Self(path))
    }

    /// Gives the commit's id.
    pub fn commit(&self, files: &Files, subject: &str) -> Outcome<String> {
        let repository = gix::open_opts(&self.0, gix::open::Options::isolated())?;
        let entry = |(name, content): (&String, &Vec<u8>)| -> Outcome<Entry> {
            let oid = repository.write_blob(content)?.detach();
            Ok(Entry { mode: EntryKind::Blob.into(), filename: name.as_str().into(), oid })
        };
        let entries = files.iter().map(entry).collect::<Outcome<_>>()?;
        let tree = repository.write_object(gix::objs::Tree { entries })?;
        let parent = repository.try_find_reference(BRANCH)?.map(|branch| branch.id().detach());
        let time = format!("{} +0000", chrono::Utc::now().timestamp());
        let author = gix::actor::SignatureRef { name: "Demo".into(), email: "demo@example.com".into(), time: &time };
        Ok(repository.commit_as(author, author, BRANCH, subject, tree, parent)?.to_string())
    }
}

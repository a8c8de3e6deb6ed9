//! Which of a repository's refs a reference means.

use std::collections::BTreeMap;

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::protocol::handshake::Ref;

use crate::adapters::git::objects::object_id;
use crate::model::names::Reference;

const HEAD: &str = "HEAD";
const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

/// Full names, and what each points to: a commit, or an annotated tag.
pub struct Refs(BTreeMap<BString, ObjectId>);

impl Refs {
    /// How the names begin that the server must list for `reference` to be found.
    pub fn prefixes(reference: &Reference) -> Vec<String> {
        match reference {
            Reference::DefaultBranch => vec![HEAD.into()],
            Reference::Branch(name) => vec![format!("{BRANCHES}{name}")],
            Reference::Tag(name) => vec![format!("{TAGS}{name}")],
            Reference::Semver(_) => vec![TAGS.into()],
            Reference::Commit(_) => vec![BRANCHES.into(), TAGS.into()],
        }
    }

    pub fn advertised(refs: &[Ref]) -> Self {
        Self(refs.iter().map(Ref::unpack).filter_map(|(name, id, _)| Some((name.to_owned(), id?.to_owned()))).collect())
    }

    pub fn of_local(repository: &gix::Repository) -> gix::Result<Self> {
        let references = repository.references()?;
        // Like a git server, leave out a ref that is broken or not born yet.
        let all = references.all()?.flatten().chain(repository.find_reference(HEAD).ok());
        let targets = all.filter_map(|mut reference| {
            let name = reference.name().as_bstr().to_owned();
            Some((name, reference.follow_to_object().ok()?.detach()))
        });
        Ok(Self(targets.collect()))
    }

    pub fn named(&self, full_name: &str) -> Option<ObjectId> {
        self.0.get(full_name.as_bytes().as_bstr()).copied()
    }

    pub fn select(&self, reference: &Reference) -> Option<ObjectId> {
        match reference {
            Reference::DefaultBranch => self.named(HEAD),
            Reference::Branch(name) => self.named(&format!("{BRANCHES}{name}")),
            Reference::Tag(name) => self.named(&format!("{TAGS}{name}")),
            Reference::Semver(range) => self
                .under(TAGS)
                .filter_map(|(name, id)| Some((version(name)?, id)))
                .filter(|(version, _)| range.matches(version))
                .max_by(|(one, _), (other, _)| one.cmp(other))
                .map(|(_, id)| id),
            Reference::Commit(id) => object_id(id),
        }
    }

    /// Every branch and tag, but nothing that a stranger can create, such as `refs/pull/`.
    pub fn all(&self) -> impl Iterator<Item = ObjectId> {
        self.under(BRANCHES).chain(self.under(TAGS)).map(|(_, id)| id)
    }

    fn under(&self, prefix: &'static str) -> impl Iterator<Item = (&[u8], ObjectId)> {
        self.0.iter().filter_map(move |(name, id)| Some((name.strip_prefix(prefix.as_bytes())?, *id)))
    }
}

fn version(tag: &[u8]) -> Option<semver::Version> {
    tag.strip_prefix(b"v").unwrap_or(tag).to_str().ok()?.parse().ok()
}

//! Which of a repository's refs a reference means.

use std::collections::BTreeMap;

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::protocol::handshake::Ref;

use crate::adapters::git::objects::object_id;
use crate::model::names::{Reference, VersionRange};

const HEAD: &str = "HEAD";
const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

pub struct Refs {
    /// Full names, and what each points to: a commit, or an annotated tag.
    targets: BTreeMap<BString, ObjectId>,
    /// What the remote says is behind each annotated tag, which is so known without a download.
    peeled: BTreeMap<ObjectId, ObjectId>,
}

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
        let all = || refs.iter().map(Ref::unpack);
        Self {
            targets: all().filter_map(|(name, id, _)| Some((name.to_owned(), id?.to_owned()))).collect(),
            peeled: all().filter_map(|(_, id, peeled)| Some((id?.to_owned(), peeled?.to_owned()))).collect(),
        }
    }

    pub fn of_local(repository: &gix::Repository) -> gix::Result<Self> {
        let references = repository.references()?;
        // Like a git server, leave out a ref that is broken or not born yet.
        let all = references.all()?.flatten().chain(repository.find_reference(HEAD).ok());
        let targets = all.filter_map(|mut reference| {
            let name = reference.name().as_bstr().to_owned();
            Some((name, reference.follow_to_object().ok()?.detach()))
        });
        Ok(Self { targets: targets.collect(), peeled: BTreeMap::new() })
    }

    pub fn named(&self, full_name: &str) -> Option<ObjectId> {
        self.targets.get(full_name.as_bytes().as_bstr()).copied()
    }

    /// Nothing if there is no such ref, and several tags, each with its name, where they are the same version.
    pub fn select(&self, reference: &Reference) -> Vec<(String, ObjectId)> {
        let id = match reference {
            Reference::DefaultBranch => self.named(HEAD),
            Reference::Branch(name) => self.named(&format!("{BRANCHES}{name}")),
            Reference::Tag(name) => self.named(&format!("{TAGS}{name}")),
            Reference::Semver(range) => return self.highest(range),
            Reference::Commit(id) => object_id(id),
        };
        id.map(|id| (reference.to_string(), id)).into_iter().collect()
    }

    /// Build metadata and a leading `v` do not count in the order of versions.
    fn highest(&self, range: &VersionRange) -> Vec<(String, ObjectId)> {
        let tags = self.under(TAGS).filter_map(|(name, id)| Some((name.to_str().ok()?, id)));
        let matches: Vec<_> = tags.filter_map(|(name, id)| Some((range.version_of(name)?, name, id))).collect();
        let highest = matches.iter().map(|(version, ..)| version).max();
        let tied = matches.iter().filter(|(version, ..)| Some(version) == highest);
        tied.map(|(_, name, id)| ((*name).to_owned(), *id)).collect()
    }

    /// What the tags of lower versions than this tag's point to, the highest first.
    pub fn below(&self, tag: &str) -> Vec<ObjectId> {
        let version = VersionRange::any_version_of(tag);
        let tags =
            self.under(TAGS).filter_map(|(name, id)| Some((VersionRange::any_version_of(name.to_str().ok()?)?, id)));
        let mut lower: Vec<_> = tags.filter(|(other, _)| Some(other) < version.as_ref()).collect();
        lower.sort();
        lower.into_iter().rev().map(|(_, id)| self.peeled.get(&id).copied().unwrap_or(id)).collect()
    }

    /// Every branch and tag, but nothing that a stranger can create, such as `refs/pull/`.
    pub fn all(&self) -> impl Iterator<Item = ObjectId> {
        self.under(BRANCHES).chain(self.under(TAGS)).map(|(_, id)| id)
    }

    fn under(&self, prefix: &'static str) -> impl Iterator<Item = (&[u8], ObjectId)> {
        self.targets.iter().filter_map(move |(name, id)| Some((name.strip_prefix(prefix.as_bytes())?, *id)))
    }
}

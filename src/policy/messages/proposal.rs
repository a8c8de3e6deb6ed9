//! The words of a pull request that the agent opens. All foreign text is in code spans, and none is in the title.

mod marker;

use std::fmt;

pub use marker::{Marker, Predecessor, fingerprint};

use super::markdown::{code, list};
use crate::documents::patch::Patch;
use crate::model::names::{CommitId, ConfigName, Reference, ResourceId};

/// For each of its two lists. GitHub takes 65,536 characters in all.
const MAX_LIST_BYTES: usize = 20_000;

/// A target has at most one open pull request for each. That of a single application is a purpose of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Purpose {
    Drift(Option<ResourceId>),
    Promotion(Option<ResourceId>),
    Revert,
    Updates,
}

pub struct Proposal<'a> {
    pub target: &'a ConfigName,
    pub purpose: &'a Purpose,
    /// The branch that the target follows, and its head.
    pub base: (&'a str, &'a CommitId),
    pub patch: &'a Patch,
    pub made: &'a [String],
    pub left_out: &'a [String],
    /// The fingerprints of its parts, where each is to be offered only once.
    pub offers: &'a [String],
}

impl Purpose {
    /// `agent` is the name that it has on the forge.
    pub fn branch(&self, agent: &str, target: &ConfigName) -> Result<String, String> {
        let name = format!("{agent}/{target}/{self}");
        Reference::branch(&name).map(|_| name)
    }

    /// Whether the branch is one that the agent may come to write.
    pub fn reserves(agent: &str, branch: &str) -> bool {
        branch.strip_prefix(agent).is_some_and(|rest| rest.starts_with('/'))
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, application) = match self {
            Self::Drift(application) => ("drift", application),
            Self::Promotion(application) => ("promotion", application),
            Self::Revert => ("revert", &None),
            Self::Updates => ("updates", &None),
        };
        f.write_str(word)?;
        application.iter().try_for_each(|application| write!(f, "-{}", application.qualified_name().replace(':', "_")))
    }
}

impl Proposal<'_> {
    pub fn title(&self) -> String {
        let subject = |application: &Option<ResourceId>, all: &str| {
            application.as_ref().map_or(all.to_owned(), ResourceId::qualified_name)
        };
        let target = self.target;
        match self.purpose {
            Purpose::Drift(application) => {
                format!("Keep the changes made to {} on {target}", subject(application, "the server"))
            }
            Purpose::Promotion(application) => {
                format!("Promote {} to {target}", subject(application, "the verified revisions"))
            }
            Purpose::Revert => format!("Revert what was rolled back on {target}"),
            Purpose::Updates => format!("Update the applications of {target}"),
        }
    }

    pub fn commit_message(&self, earlier: Predecessor) -> String {
        let content = fingerprint([self.base.1.to_string(), self.change(1)]);
        format!("{}\n\n{}", self.title(), earlier.trailer(&content))
    }

    pub fn marker(&self, head: CommitId) -> Marker {
        Marker {
            head,
            content: self.content(),
            fit: self.fit(),
            words: fingerprint([self.title(), self.text()]),
            offers: self.offers.to_vec(),
            is_withdrawn: false,
        }
    }

    pub fn body(&self, marker: &Marker) -> String {
        format!("{marker}\n\n{}", self.text())
    }

    /// The same for the same change, whatever else has happened to its files.
    pub fn content(&self) -> String {
        fingerprint(self.made.iter().cloned().chain([self.change(0)]))
    }

    /// Also differs once a neighbouring line has changed, which git would take for a conflict.
    pub fn fit(&self) -> String {
        fingerprint([self.base.0.to_owned(), self.content(), self.change(1)])
    }

    /// Of the lines that change and `context` more on each side, wherever in their files they are.
    fn change(&self, context: usize) -> String {
        let mut parts = Vec::new();
        for (path, rewrite) in &self.patch.0 {
            let [before, after] = [&rewrite.before, &rewrite.after].map(|side| side.as_deref().unwrap_or_default());
            let patch = diffy::DiffOptions::new().set_context_len(context).create_patch_bytes(before, after);
            parts.push(path.clone().into_bytes());
            parts.extend(patch.hunks().iter().flat_map(|hunk| hunk.lines()).map(|line| match line {
                diffy::Line::Context(text) => [b" ", *text].concat(),
                diffy::Line::Delete(text) => [b"-", *text].concat(),
                diffy::Line::Insert(text) => [b"+", *text].concat(),
            }));
        }
        fingerprint(parts)
    }

    fn text(&self) -> String {
        let target = self.target;
        let why = match self.purpose {
            Purpose::Drift(_) => {
                format!("The server of `{target}` was changed by hand. Merging this makes git say the same.")
            }
            Purpose::Promotion(_) => format!("Merging this gives `{target}` revisions that were verified elsewhere."),
            Purpose::Revert => format!(
                "A change failed on `{target}`, and was rolled back there. Merging this takes all of it out of git, \
                 for every target."
            ),
            Purpose::Updates => format!("There is newer code for `{target}`. Merging this deploys it."),
        };
        let items = |lines: &[String]| list(lines.iter().map(|line| code(line)), MAX_LIST_BYTES);
        let left_out = match self.left_out {
            [] => String::new(),
            lines => format!("\nLeft out:\n\n{}", items(lines)),
        };
        let advice = "Close it, and this change is not proposed again. Push to it, and the agent leaves it to you.";
        format!("{why}\n\n{}{left_out}\n<sub>{advice}</sub>\n", items(self.made))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::documents::patch::Rewrite;

    fn fingerprints(before: &str) -> (String, String) {
        let rewrite = Rewrite { before: Some(before.into()), after: Some(before.replace("old", "new").into()) };
        let proposal = Proposal {
            target: &ConfigName::unnamed(),
            purpose: &Purpose::Revert,
            base: ("main", &CommitId::none()),
            patch: &Patch([("file".into(), rewrite)].into()),
            made: &[],
            left_out: &[],
            offers: &[],
        };
        (proposal.content(), proposal.fit())
    }

    #[test]
    fn a_change_stays_the_same_while_its_file_moves_around_it() {
        let (content, fit) = fingerprints("a\nb\nold\nc\n");
        assert_eq!(fingerprints("more\nA\nb\nold\nc\n"), (content.clone(), fit.clone()));
        let crowded = fingerprints("a\nB\nold\nc\n");
        assert!(crowded.0 == content && crowded.1 != fit);
        assert_ne!(fingerprints("a\nb\nolder\nc\n").0, content);
    }
}

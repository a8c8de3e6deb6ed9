//! Another environment or target, which an edit must leave as it is.

use super::expansion::Leaves;
use super::{Expansion, Reading, Spot};
use crate::documents::compose::walk::{self, Allowance};
use crate::documents::compose::{Evaluator, Files, Root, digests, includes, paths};
use crate::documents::yaml::{self, Reader};

pub struct Bystander {
    reading: Reading,
    before: Outlook,
}

/// As much as can be told of what the files say to a reading.
#[derive(PartialEq)]
enum Outlook {
    Composed(Leaves),
    /// It cannot be composed. These are digests of its files, without the blocks of other environments.
    Written(Vec<(u64, Option<u64>)>),
    /// Its manifest is not among these files.
    Absent,
    /// Not even which files it reads.
    Unknown,
}

impl Bystander {
    pub fn of(reading: Reading, files: &dyn Files, evaluator: &dyn Evaluator) -> Self {
        Self { before: Outlook::of(&reading, files, evaluator), reading }
    }

    /// Whether it is the same environment as `other`, and has the variables that `other` lacks to be composed.
    pub fn speaks_for(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.reading, &other.reading);
        (&ours.path, &ours.choices.environment) == (&theirs.path, &theirs.choices.environment)
            && matches!(self.before, Outlook::Composed(_))
            && !matches!(other.before, Outlook::Composed(_))
    }

    /// `files` have been edited for `spot`.
    pub fn check(&self, spot: &Spot, files: &dyn Files, evaluator: &dyn Evaluator) -> Result<(), String> {
        let (name, is_same) = (&self.reading.name, Outlook::of(&self.reading, files, evaluator) == self.before);
        match self.before {
            Outlook::Composed(_) | Outlook::Absent if is_same => Ok(()),
            // Only composing tells which declarations it reads.
            Outlook::Written(_) if is_same && !spot.is_declared => Ok(()),
            Outlook::Composed(_) => Err(format!("would also change {name}: give each environment a variable for it")),
            _ => Err(format!(
                "might also change {name}, which cannot be composed: mend that, or give each environment a variable for it"
            )),
        }
    }
}

impl Outlook {
    fn of(reading: &Reading, files: &dyn Files, evaluator: &dyn Evaluator) -> Self {
        let composed =
            Expansion::of(files, reading, evaluator).ok().map(|expansion| Self::Composed(expansion.leaves()));
        composed.or_else(|| Self::as_written(reading, files)).unwrap_or(Self::Unknown)
    }

    fn as_written(Reading { path, choices, .. }: &Reading, files: &dyn Files) -> Option<Self> {
        let Ok(bytes) = files.read(path, yaml::MAX_BYTES) else {
            let (listed, name) = (files.list(paths::folder_of(path)).ok()?, path.rsplit('/').next()?);
            return listed.iter().all(|entry| entry.name != name).then_some(Self::Absent);
        };
        let (roots, mut reader) = ([Root { path: path.clone(), bytes, folder: String::new() }], Reader::new());
        let layers = includes::layers(files, &roots, &mut Allowance::default(), &mut reader)?;
        let written = layers.iter().map(|layer| {
            let own = choices.environment.as_ref().and_then(|name| layer.tree.get("environments")?.get(name));
            (digests::of_node(&walk::without(&layer.tree, &["environments"])), own.map(digests::of_node))
        });
        (!reader.has_faults()).then(|| Self::Written(written.collect()))
    }
}

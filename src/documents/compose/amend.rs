//! Composing in reverse: from a value that the manifest is to have, to the edit of the file that gives it.
//!
//! No edit is trusted. It is kept only if composing the result gives that value, changes nothing else, and leaves every
//! other environment as it was.

mod bystander;
mod expansion;
mod overlay;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::BTreeMap;

use bystander::Bystander;
use expansion::Address;
pub use expansion::Expansion;
use overlay::Overlay;

use super::{Choices, Evaluator, Files, from_repository};
use crate::documents::patch::Patch;
use crate::documents::yaml::edit::{Editor, Scalar};
use crate::model::names::ResourceId;
use crate::model::secret::Secret;

/// A field of a resource, in its entry of the manifest or in its declaration.
#[derive(Debug, Clone, PartialEq)]
pub struct Spot {
    pub resource: ResourceId,
    pub is_declared: bool,
    /// None for the whole entry. An item of a list of names is its own key.
    pub keys: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Wanted {
    Text(Secret),
    /// A number or a truth value.
    Typed(String),
    Null,
    Absent,
    /// It is added if it is missing. A comment of one word beside it names its tag.
    Revision {
        name: String,
        tag: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Amendment {
    pub spot: Spot,
    pub wanted: Wanted,
}

/// One way in which the files are composed.
#[derive(Debug, Clone)]
pub struct Reading {
    /// Such as "the target staging".
    pub name: String,
    pub path: String,
    pub choices: Choices,
}

pub struct Amender<'a, E> {
    files: Overlay<'a>,
    /// Each composing has the whole allowance of work.
    evaluator: fn() -> E,
    own: Reading,
    now: Expansion,
    others: Vec<Bystander>,
}

impl Wanted {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.expose()),
            Self::Typed(text) | Self::Revision { name: text, .. } => Some(text),
            Self::Null | Self::Absent => None,
        }
    }
}

impl<'a, E: Evaluator> Amender<'a, E> {
    /// `others` must stay as they are, and so must the manifest's other environments.
    pub fn new(files: &'a dyn Files, own: Reading, others: Vec<Reading>, evaluator: fn() -> E) -> Result<Self, String> {
        let now = Expansion::of(files, &own, &evaluator())?;
        let environments = now.environments().into_iter().filter(|name| own.choices.environment.as_ref() != Some(name));
        let environments = environments.map(|name| Reading {
            name: format!("the environment {name}"),
            choices: Choices { environment: Some(name), ..own.choices.clone() },
            ..own.clone()
        });
        let mut others = Vec::from_iter(others.into_iter().map(|other| Bystander::of(other, files, &evaluator())));
        for environment in environments.map(|environment| Bystander::of(environment, files, &evaluator())) {
            if !others.iter().any(|other| other.speaks_for(&environment)) {
                others.push(environment);
            }
        }
        Ok(Self { others, files: Overlay::over(files), evaluator, own, now })
    }

    pub fn expansion(&self) -> &Expansion {
        &self.now
    }

    /// For each amendment: the file that was edited for it, if one had to be, or why it is refused.
    pub fn amend(&mut self, amendments: &[Amendment]) -> Vec<Result<Option<String>, String>> {
        // One variable may stand behind several of them.
        let intended = amendments.iter().map(|one| (Address::of(&one.spot), one.wanted.text())).collect();
        amendments.iter().map(|amendment| self.amend_one(amendment, &intended)).collect()
    }

    pub fn into_patch(self) -> Patch {
        self.files.patch
    }

    fn amend_one(&mut self, amendment: &Amendment, intended: &Intended) -> Result<Option<String>, String> {
        if self.now.holds(amendment) {
            return Ok(None);
        }
        let mut files = self.files.clone();
        let file = self.now.edit(amendment, &mut files)?;
        let mut next =
            self.checked(&amendment.spot, &files, intended).map_err(|why| format!("an edit of {file} {why}"))?;
        if !next.holds(amendment) {
            return Err(format!("an edit of {file} would not be enough: another file or a variable says it too"));
        }
        if let Wanted::Revision { tag, .. } = &amendment.wanted {
            next.set_tag(&amendment.spot, tag.as_deref(), &mut files)?;
            next = self.checked(&amendment.spot, &files, intended)?;
        }
        (self.files, self.now) = (files, next);
        Ok(Some(file))
    }

    fn checked(&self, spot: &Spot, files: &Overlay, intended: &Intended) -> Result<Expansion, String> {
        let Reading { path, choices, .. } = &self.own;
        from_repository(files, path, choices, &(self.evaluator)())
            .map_err(|faults| format!("would make the manifest invalid: {}", faults.to_string().replace('\n', "; ")))?;
        let next = Expansion::of(files, &self.own, &(self.evaluator)())?;
        let (before, after) = (self.now.leaves(), next.leaves());
        let is_intended = |address: &Address| {
            let value = after.get(address).map(|value| &**value);
            intended.iter().any(|(meant, wanted)| meant.contains(address) && *wanted == value)
        };
        if let Some(address) = expansion::differing(&before, &after).find(|address| !is_intended(address)) {
            return Err(format!("would also change {address}"));
        }
        self.others.iter().try_for_each(|other| other.check(spot, files, &(self.evaluator)()))?;
        Ok(next)
    }
}

type Intended<'a> = BTreeMap<Address, Option<&'a str>>;

impl Expansion {
    fn holds(&self, Amendment { spot, wanted }: &Amendment) -> bool {
        match (self.find(spot), wanted) {
            (found, Wanted::Absent) => found.is_none(),
            (found, _) => found.is_some_and(|found| found.value.is_scalar() && found.value.text() == wanted.text()),
        }
    }

    /// Gives the file.
    fn edit(&self, Amendment { spot, wanted }: &Amendment, files: &mut Overlay) -> Result<String, String> {
        let Some(found) = self.find(spot) else {
            let domain = self.find(&Spot { keys: vec!["domain".into()], ..spot.clone() }).and_then(|domain| domain.key);
            return match (domain, wanted, &spot.keys[..]) {
                (Some(domain), Wanted::Revision { name, .. }, [key]) => {
                    files.edit(self.file_of(domain), |editor| editor.insert_after(domain, key, Scalar::Text(name)))
                }
                _ => Err("no file writes it".into()),
            };
        };
        match (wanted, found.key) {
            (Wanted::Absent, Some(key)) => files.edit(self.file_of(key), |editor| editor.remove_entry(key)),
            (Wanted::Absent, None) => {
                files.edit(self.file_of(found.value.position), |editor| editor.remove_item(found.value.position))
            }
            _ => {
                let (position, text) = self.trace(found.value, wanted.text().unwrap_or("null"))?;
                let is_typed = matches!(wanted, Wanted::Null | Wanted::Typed(_));
                let new = if is_typed { Scalar::Typed(&text) } else { Scalar::Text(&text) };
                files.edit(self.file_of(position), |editor| editor.replace(position, new))
            }
        }
    }

    /// What the comment beside a revision names.
    pub fn tag_of(&self, spot: &Spot, files: &dyn Files) -> Option<String> {
        let position = self.source_of(spot)?;
        let bytes = files.read(&self.file_of(position), crate::documents::yaml::MAX_BYTES).ok()?;
        Editor::of(&bytes).ok()?.remark(position).filter(|remark| is_a_tag(remark)).map(String::from)
    }

    /// The tag of the former revision must not stay beside the new one. Any other comment does.
    fn set_tag(&self, spot: &Spot, tag: Option<&str>, files: &mut Overlay) -> Result<(), String> {
        let Some(position) = self.source_of(spot) else { return Ok(()) };
        let edit = |editor: &Editor| {
            let is_free = editor.remark(position).map_or(tag.is_some(), is_a_tag);
            let edited = is_free.then(|| editor.with_remark(position, tag.filter(|tag| is_a_tag(tag))));
            Ok(edited.flatten().unwrap_or_else(|| editor.text().into()))
        };
        files.edit(self.file_of(position), edit).map(drop)
    }
}

fn is_a_tag(remark: &str) -> bool {
    remark.contains(|c: char| c.is_ascii_digit()) && remark.chars().all(|c| c.is_ascii_graphic())
}

//! Several files and an environment to one manifest.
//!
//! Each file is parsed on its own, its values are expanded, and the trees are merged. Text is never parsed twice, so no
//! value can add structure, and every part keeps the file and line that it came from.

pub mod amend;
mod choices;
mod declarations;
mod digests;
mod expressions;
mod includes;
mod jinja;
mod merge;
mod only;
pub mod paths;
mod placeholders;
mod render;
mod schema;
mod shared;
mod shield;
mod values;
mod variables;
mod walk;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use choices::{Choices, Given};
pub use digests::{Digests, FieldDigests};
use expressions::Meter;
pub use expressions::{Answer, Evaluator, Failure, InProcess, Question};
use includes::Layer;
use only::Selector;
pub use schema::schema;
use variables::Variables;
use walk::Allowance;

use crate::documents::declaration::Declaration;
use crate::documents::manifest::Manifest;
use crate::documents::yaml::{Node, Reader};
use crate::model::diagnostic::{Diagnostic, Faults};

/// The files of a repository. It is all that composing can reach.
pub trait Files {
    /// A file that is too large may come back with one byte more than `limit`.
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String>;

    /// What a folder holds, in any order: nothing if it does not exist, but an error if it is referred to and cannot
    /// be had. The root is the empty path.
    fn list(&self, folder: &str) -> Result<Vec<Listed>, String>;
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub name: String,
    pub kind: EntryKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntryKind {
    File,
    Folder,
    /// A symbolic link or a submodule. Only reading or listing it tells what it is, or why it cannot be had.
    Reference,
}

/// A manifest, or a file that is laid over one.
pub struct Root {
    pub path: String,
    pub bytes: Vec<u8>,
    /// Its folder, as seen from that of the first root.
    pub folder: String,
}

/// Its relative paths start at the folder of the first root.
#[derive(Debug, Clone, PartialEq)]
pub struct Composed {
    pub manifest: Manifest,
    /// By their paths as the manifest has them.
    pub declarations: BTreeMap<String, Declaration>,
    pub digests: Digests,
    pub fields: FieldDigests,
    /// Of all that it says.
    pub digest: u64,
    pub warnings: Vec<Diagnostic>,
    /// It has `environments` to choose from.
    pub has_environments: bool,
}

pub struct Composer<'a> {
    pub files: &'a dyn Files,
    /// A later one wins.
    pub roots: &'a [Root],
    pub choices: &'a Choices,
    pub evaluator: &'a dyn Evaluator,
}

/// The manifest of a repository, which is the file at `path` with all that it includes.
pub fn from_repository(
    files: &dyn Files,
    path: &str,
    choices: &Choices,
    evaluator: &dyn Evaluator,
) -> Result<Composed, Faults> {
    let unreadable = |reason| crate::model::diagnostic::Origin::start_of(path).says(reason);
    let bytes = files.read(path, crate::documents::yaml::MAX_BYTES).map_err(unreadable)?;
    Composer { files, roots: &[Root { path: path.into(), bytes, folder: String::new() }], choices, evaluator }.compose()
}

impl Composer<'_> {
    pub fn compose(&self) -> Result<Composed, Faults> {
        let mut reader = Reader::new();
        let (tree, layers) = self.tree(&mut reader).unzip();
        let has_environments = layers.is_some_and(|layers| !variables::environments(&layers).is_empty());
        let tree = tree.and_then(|tree| shared::spell_out(&tree, &mut reader));
        let folder = self.roots.first().map_or("", |root| paths::folder_of(&root.path));
        let read = tree.and_then(|tree| {
            let manifest = Manifest::from_tree(&tree, &mut reader)?;
            let mut fields = digests::of_fields("", &tree);
            let (declarations, of_files) = declarations::read(self.files, folder, &manifest, &mut fields, &mut reader);
            let digests = digests::of_applications(&tree, &manifest, &of_files);
            Some((digests, fields, digests::of_whole(&tree, &of_files), manifest, declarations))
        });
        let ((digests, fields, digest, manifest, declarations), warnings) = reader.finish(read)?;
        Ok(Composed { manifest, declarations, digests, fields, digest, warnings, has_environments })
    }

    /// One document that means the same as all of the files, with the warnings.
    pub fn render(&self) -> Result<(serde_json::Value, Vec<Diagnostic>), Faults> {
        let mut reader = Reader::new();
        let tree = self.tree(&mut reader).map(|(tree, _)| tree).filter(|tree| manifest_of(tree, &mut reader).is_some());
        reader.finish(tree.as_ref().map(render::document))
    }

    /// The environments that there are to choose from. Any fault is left for composing to report.
    pub fn environments(&self) -> Vec<String> {
        let layers = includes::layers(self.files, self.roots, &mut Allowance::default(), &mut Reader::new());
        let names = variables::environments(&layers.unwrap_or_default());
        if names.len() > variables::MAX_ENVIRONMENTS { Vec::new() } else { names }
    }

    /// With the files that it is made of.
    fn tree(&self, reader: &mut Reader) -> Option<(Node, Vec<Layer>)> {
        let mut allowance = Allowance::default();
        let layers = includes::layers(self.files, self.roots, &mut allowance, reader)?;
        let mut variables = Variables::gather(&layers, self.choices, allowance, Meter::new(self.evaluator), reader)?;
        let environments = variables::environments(&layers);
        let selector = Selector { environments: &environments, chosen: self.choices.environment.as_deref() };
        let trees: Vec<_> = layers.iter().map(|layer| self.expand(layer, &selector, &mut variables, reader)).collect();
        let trees: Vec<_> = trees.into_iter().collect::<Option<_>>()?;
        variables.warn_of_unused(reader);
        let tree = merge::merge(&trees, reader)?;
        let tree = if environments.is_empty() { tree } else { only::drop_marked(&tree) };
        let tree = if layers.len() > 1 { paths::from_first_root(&tree, &layers) } else { tree };
        Some((tree, layers))
    }

    fn expand(
        &self,
        layer: &Layer,
        selector: &Selector,
        variables: &mut Variables,
        reader: &mut Reader,
    ) -> Option<Node> {
        let tree = selector.mark(&layer.tree, reader)?;
        if !layer.is_composed {
            placeholders::warn_of_lookalikes(&tree, reader);
            return Some(tree);
        }
        let expanded = variables.expand(&walk::without(&tree, &["includes", "vars", "environments"]), reader)?;
        // A variable may have held whole entries.
        placeholders::fill_context(&selector.mark(&expanded, reader)?, self.choices, reader)
    }
}

fn manifest_of(tree: &Node, reader: &mut Reader) -> Option<Manifest> {
    Manifest::from_tree(&shared::spell_out(tree, reader)?, reader)
}

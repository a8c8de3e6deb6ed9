//! A manifest on disk or on standard input, and the session that the command line plans it in.

mod on_disk;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use on_disk::OnDisk;

use super::{Error, Global};
use crate::adapters::noust::Api;
use crate::adapters::sandbox::Sandbox;
use crate::adapters::secret_stores::{self, Host};
use crate::documents::compose::{Choices, Composed, Composer, Given, Root};
use crate::documents::manifest::Manifest;
use crate::documents::{stand_in, yaml};
use crate::model::diagnostic::Faults;
use crate::model::names::{CommitId, VariableName};
use crate::model::secret::Secret;
use crate::plan::Desired;
use crate::reconcile::{PlanOptions, Session};

#[derive(Clone, clap::Args)]
pub struct ManifestFile {
    /// The manifest, or - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
    #[command(flatten)]
    composing: Composing,
}

#[derive(Clone, clap::Args)]
pub struct Composing {
    /// Which of the manifest's `environments` counts
    #[arg(long, short, value_name = "NAME", help_heading = "Composing")]
    environment: Option<String>,
    /// A variable, which wins over the manifest's own. Not for secrets: other users can read it in `ps`
    #[arg(long = "var", value_name = "NAME=VALUE", help_heading = "Composing")]
    variables: Vec<String>,
    /// Another manifest to lay over it; a later one wins
    #[arg(long, value_name = "FILE", help_heading = "Composing")]
    merge: Vec<PathBuf>,
    /// What ${context.target} is [default: default]
    #[arg(long, value_name = "NAME", help_heading = "Composing")]
    target: Option<String>,
    /// What ${context.branch} is [default: the branch that is checked out]
    #[arg(long, value_name = "NAME", help_heading = "Composing")]
    branch: Option<String>,
}

/// The files as they were when the command began.
pub struct Opened {
    files: OnDisk,
    roots: Vec<Root>,
    pub choices: Choices,
    pub sandbox: Sandbox,
}

impl ManifestFile {
    pub fn new(path: PathBuf, composing: Composing) -> Self {
        Self { path, composing }
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> PathBuf {
        self.path.with_file_name("")
    }

    /// Another file, with the same choices.
    pub fn at(&self, path: &Path) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn name(&self) -> String {
        if self.is_standard_input() { "<stdin>".into() } else { self.path.display().to_string() }
    }

    pub fn open(&self) -> Result<Opened, Error> {
        let unreadable = |message| Error::new("io", message);
        let bytes = match self.is_standard_input() {
            true => secret_stores::read_bounded(io::stdin(), yaml::MAX_BYTES)
                .map_err(|error| format!("cannot read standard input: {error}")),
            false => secret_stores::read_file(&self.path),
        };
        let mut roots = vec![Root { path: self.name(), bytes: bytes.map_err(unreadable)?, folder: String::new() }];
        for path in &self.composing.merge {
            let whole = std::path::absolute(path).ok().filter(|_| path.parent() != self.path.parent());
            let folder = whole.map(|whole| whole.with_file_name("").display().to_string()).unwrap_or_default();
            roots.push(Root {
                path: path.display().to_string(),
                bytes: secret_stores::read_file(path).map_err(unreadable)?,
                folder,
            });
        }
        let files = OnDisk::around(roots.iter().map(|root| Path::new(&root.path)));
        roots.iter().for_each(|root| files.note(Path::new(&root.path), &root.bytes));
        let choices = Choices {
            environment: self.composing.environment.clone(),
            variables: self.composing.variables.iter().map(|text| variable(text)).collect::<Result<_, _>>()?,
            target: Some(self.composing.target.clone().unwrap_or_else(|| "default".into())),
            branch: self.composing.branch.clone().or_else(|| files.work_tree.as_ref()?.branch()),
        };
        Ok(Opened { files, roots, choices, sandbox: Sandbox::default() })
    }

    /// The manifest is valid and every secret is resolved before the server is called at all.
    pub fn session(&self, global: &Global, wants: PlanOptions) -> Result<(Session, Option<CommitId>), Error> {
        if self.is_standard_input() && global.server.takes_standard_input() {
            return Err(Error::new("usage", "the manifest and the token cannot both come from standard input"));
        }
        let opened = self.open()?;
        let composed = opened.compose()?;
        let folder = self.folder();
        refuse_stand_ins(&composed.manifest, &folder).map_err(|faults| Error::in_file("secret", faults))?;
        let values = secret_stores::resolve(&composed.manifest, &Host::by_environment(&folder));
        let desired = Desired::new(values.map_err(|faults| Error::in_file("secret", faults))?, composed);
        let commit =
            opened.files.work_tree.as_ref().and_then(|tree| tree.commit()).filter(|_| !self.is_standard_input());
        let mark = match &commit {
            Some(commit) if opened.files.is_edited() => format!("git-{commit}-edited"),
            Some(commit) => format!("git-{commit}"),
            None => "noust-agent-apply".into(),
        };
        Ok((session_of(desired, mark, global, wants)?, commit))
    }
}

impl Opened {
    pub fn composer(&self) -> Composer<'_> {
        Composer { files: &self.files, roots: &self.roots, choices: &self.choices, evaluator: &self.sandbox }
    }

    pub fn compose(&self) -> Result<Composed, Error> {
        self.composer().compose().map_err(invalid)
    }
}

/// A pipeline's checkout often leaves pointers in place of files.
fn refuse_stand_ins(manifest: &Manifest, folder: &Path) -> Result<(), Faults> {
    let inputs = manifest.applications.iter().flat_map(|application| application.inputs());
    let faults = inputs.filter_map(|input| {
        let name = input.file()?;
        // A pipe can be read only once.
        let file = Some(folder.join(secret_stores::with_home(name))).filter(|file| file.is_file())?;
        let reason = stand_in::refuse(&secret_stores::read_file(&file).ok()?).err()?;
        Some(input.origin.says(format!("the file {name} {reason}")))
    });
    Faults::check(faults.collect())
}

pub fn invalid(faults: Faults) -> Error {
    Error::in_file("invalid_manifest", faults)
}

fn variable(text: &str) -> Result<(VariableName, Given), Error> {
    let parts = text.split_once('=').and_then(|(name, value)| Some((name.parse().ok()?, value)));
    let (name, value) =
        parts.ok_or_else(|| Error::new("usage", "--var takes NAME=VALUE, with letters, digits and '_' in the name"))?;
    Ok((name, Given { text: Secret::new(value), is_bare: true }))
}

/// `mark` is what the server's audit trail shows beside each write.
pub fn session_of(desired: Desired, mark: String, global: &Global, wants: PlanOptions) -> Result<Session, Error> {
    let (client, desired) = (global.server.connect()?, Arc::new(desired));

    let api = Api::new(client, desired.clone(), mark).because(global.reason.clone());
    Ok(Session::new(api, desired, wants))
}

/// A person sees the plan, so a secret that cannot be compared is planned, and all that differs is to be made equal.
pub fn by_hand() -> PlanOptions {
    PlanOptions { plan_unverified: true, ..PlanOptions::default() }
}

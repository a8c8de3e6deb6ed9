use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::{Named, diff};
use crate::adapters::secret_stores;
use crate::cli::apply::{Consent, carry_out};
use crate::cli::console::{GOOD, paint, say, say_json};
use crate::cli::manifest_file::{by_hand, session_of};
use crate::cli::{Error, Exit, Global, render};
use crate::documents::compose::Composed;
use crate::documents::declaration::Declaration;
use crate::documents::manifest::{Manifest, Values};
use crate::documents::yaml;
use crate::model::diagnostic::Faults;
use crate::model::names::Site;
use crate::plan::{Desired, NoteKind};
use crate::reconcile::{ApplyOptions, PlanOptions};

/// What the manifest that is made up for the occasion calls the file.
const THE_FILE: &str = "declaration";
const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// Make an application match a declaration
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent app apply shop.example.com shop.yaml --check --context prod")]
pub struct Args {
    #[command(flatten)]
    application: Named,
    /// The declaration, or - for standard input
    file: PathBuf,
    /// Only show what would change, and exit 2 if anything would
    #[arg(long)]
    check: bool,
    /// Apply without asking, also what runs commands
    #[arg(long, short)]
    yes: bool,
    /// Also remove the aliases, redirects and tasks that its lists leave out
    #[arg(long)]
    prune: bool,
    /// Make what it writes live: one restart, or a rebuild of the live commit
    #[arg(long)]
    restart: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let reads_standard_input = args.file == Path::new("-");
    if reads_standard_input && global.server.takes_standard_input() {
        return Err(Error::new("usage", "the declaration and the token cannot both come from standard input"));
    }
    let (name, bytes) = if reads_standard_input {
        let bytes = secret_stores::read_bounded(io::stdin(), yaml::MAX_BYTES);
        ("<stdin>".into(), bytes.map_err(|error| format!("cannot read standard input: {error}")))
    } else {
        (args.file.display().to_string(), secret_stores::read_file(&args.file))
    };
    let desired = desired(&args.application, &name, &bytes.map_err(|message| Error::new("io", message))?)
        .map_err(|faults| Error::in_file("invalid_declaration", faults))?;
    let wants = PlanOptions { prune: args.prune, live: args.restart, restart: args.restart, ..by_hand() };
    let mut session = session_of(desired, "noust-agent-app-apply".into(), global, wants)?;

    let mut plan = session.plan().await?;
    let (site, domain) = (Site(args.application.node.clone()), &args.application.domain);
    if session.observation.lookup().applications(&site).known().is_some_and(|found| !found.contains_key(&**domain)) {
        return Err(Error::new("server", format!("{site} has no application {domain}: a manifest can create it")));
    }
    plan.notes.retain(|note| note.kind != NoteKind::Unmanaged);
    let (view, lines) = (plan.view(plan.digest(&session.digest_key())), diff::lines(&plan.changes));
    match (global.json, args.check) {
        (true, true) => {
            let mut report = json!(view);
            report["diff"] = lines.into();
            say_json(&report)?;
        }
        (true, false) => {}
        (false, _) if view.in_sync => {
            view.notes.iter().map(render::note).try_for_each(say)?;
            say(paint(GOOD, format_args!("Nothing to change: {domain} matches the declaration.")))?;
        }
        (false, _) if lines.is_empty() => say(render::plan(&view))?,
        (false, _) => say(format_args!("{}\n\n{}", diff::coloured(&lines), render::plan(&view)))?,
    }
    if args.check {
        return Ok(match view.in_sync {
            true => Exit::Done,
            false if plan.has(NoteKind::Unread) => Exit::Failed,
            false => Exit::Waiting,
        });
    }
    // As in Noust, a section that is refused does not stop the others.
    let options = ApplyOptions { wait: Some(PATIENCE), keep_going: true, stop: Default::default() };
    let consent = Consent { given: args.yes, is_to_this_plan: false, can_be_asked: !reads_standard_input };
    carry_out(&mut session, &plan, view, consent, options, global).await?.show("declaration", global)
}

/// A manifest that says nothing but that the application has this declaration.
fn desired(Named { domain, node }: &Named, file: &str, bytes: &[u8]) -> Result<Desired, Faults> {
    let declaration = Declaration::parse(file, bytes)?;
    // A declaration cannot ask for a certificate, so none is missed.
    let application = json!({ "domain": domain, "server": node, "declaration": THE_FILE, "ssl": false });
    let text = yaml::emit(&json!({ "version": 1, "applications": [application] }));
    let (manifest, warnings) = Manifest::parse("the arguments", text.as_bytes())?;
    Faults::check(manifest.applications.iter().flat_map(|named| declaration.conflicts(named, &manifest)).collect())?;
    let declarations = [(THE_FILE.into(), declaration)].into();
    Ok(Desired::new(
        Values::default(),
        Composed {
            manifest,
            declarations,
            digests: Default::default(),
            fields: Default::default(),
            digest: 0,
            warnings,
            has_environments: false,
        },
    ))
}

use super::console::{say, say_json};
use super::manifest_file::{ManifestFile, by_hand};
use super::previous::Previous;
use super::{Error, Exit, Global, render};
use crate::plan::NoteKind;
use crate::reconcile::PlanOptions;

/// Show what applying a manifest would change
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  noust-agent plan noust-manifest.yaml --check --remote https://noust.example.com --token env:NOUST_TOKEN"
)]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
    #[command(flatten)]
    previous: Previous,
    /// Exit 2 when something is to be changed, waiting or blocked
    #[arg(long)]
    check: bool,
    /// As --check, and also for a warning, or something that is unhealthy or not live
    #[arg(long)]
    strict: bool,
    /// Also ask each application whether what is saved is live
    #[arg(long)]
    live: bool,
    /// Also remove the aliases, redirects and tasks that a declaration's lists leave out
    #[arg(long)]
    prune: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let (mut session, _) =
        args.file.session(global, PlanOptions { live: args.live, prune: args.prune, ..by_hand() })?;
    args.previous.recall(&args.file, &mut session).await?;
    let plan = session.plan().await?;
    let view = plan.view(plan.digest(&session.digest_key()));
    if global.json { say_json(&view) } else { say(render::plan(&view)) }?;

    let is_warned = args.strict
        && [NoteKind::Warning, NoteKind::Unhealthy, NoteKind::NotLive].into_iter().any(|kind| plan.has(kind));
    Ok(if plan.has(NoteKind::Unread) {
        Exit::Failed
    } else if (args.check || args.strict) && (!view.in_sync || is_warned) {
        Exit::Waiting
    } else {
        Exit::Done
    })
}

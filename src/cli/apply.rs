mod report;
mod result;
mod terminal;
mod verification;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use report::Report;
use result::ResultFile;
use terminal::Terminal;
use tokio_util::sync::CancellationToken;

use super::console::{counted, say, tell};
use super::manifest_file::{ManifestFile, by_hand};
use super::previous::Previous;
use super::{Error, Exit, Global, render};
use crate::adapters::tasks::blocking;
use crate::daemon;
use crate::documents::yaml::Span;
use crate::plan::{Invalidation, Plan, PlanView};
use crate::policy::gates;
use crate::reconcile::{ApplyOptions, PlanOptions, Run, Session};

/// Make a server match a manifest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent apply noust-manifest.yaml --yes --restart --context prod")]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
    #[command(flatten)]
    previous: Previous,
    /// Apply without asking
    #[arg(long, short)]
    yes: bool,
    /// Apply only if the plan has this digest
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    /// Start jobs without following them; what needs them is left for the next apply
    #[arg(long, overrides_with = "wait")]
    no_wait: bool,
    #[arg(long, hide = true)]
    wait: bool,
    /// How long each job is followed: seconds, or a duration such as 10m
    #[arg(long, value_name = "T", default_value = "30m")]
    timeout: Span,
    /// Make the variables, files and limits that it writes live: one restart, or a rebuild of the live commit
    #[arg(long)]
    restart: bool,
    /// Deploy the applications whose branch it changes, and rebuild those that need it. A `revision` needs no flag
    #[arg(long)]
    deploy: bool,
    /// Then each application that was created, restarted or deployed must answer, and not crash, for this long
    #[arg(long, value_name = "T", conflicts_with = "no_wait")]
    verify: Option<Span>,
    /// After a failure, skip only what depends on it
    #[arg(long)]
    keep_going: bool,
    /// Also remove the aliases, redirects and tasks that a declaration's lists leave out
    #[arg(long)]
    prune: bool,
    /// Once all is applied, write the applications' `outputs` to this private file: YAML, or JSON by its name
    #[arg(long, value_name = "FILE", conflicts_with = "no_wait")]
    result: Option<PathBuf>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let (mut session, commit) = args.file.session(
        global,
        PlanOptions {
            live: args.restart || args.deploy,
            restart: args.restart,
            deploy: args.deploy,
            prune: args.prune,
            ..by_hand()
        },
    )?;
    args.previous.recall(&args.file, &mut session).await?;
    let (plan, view) = plan(&mut session, args.expect.as_deref()).await?;
    let result = args.result.as_deref().map(|path| ResultFile { path, commit });
    result.iter().try_for_each(|result| result.check(&session))?;
    if !global.json {
        say(render::plan(&view))?;
    }
    let options = ApplyOptions {
        wait: (!args.no_wait).then_some(args.timeout.0),
        keep_going: args.keep_going,
        stop: CancellationToken::new(),
    };
    let consent = Consent {
        given: args.yes,
        is_to_this_plan: args.expect.is_some(),
        can_be_asked: !args.file.is_standard_input(),
    };
    let stop = options.stop.clone();
    let mut report = carry_out(&mut session, &plan, view, consent, options, global).await?;
    if let Some(Span(span)) = args.verify {
        report.add(verification::verify(&session.api, &plan, &report.started, span, &stop).await);
    }
    if let Some(result) = result.filter(|_| report.exit == Exit::Done) {
        result.write(&session).await?;
    }
    report.show("manifest", global)
}

#[derive(Clone, Copy)]
pub struct Consent {
    pub given: bool,
    /// It names the plan by its digest.
    pub is_to_this_plan: bool,
    /// Standard input is not taken by the file.
    pub can_be_asked: bool,
}

/// Applies a plan that has been shown, once it is agreed to.
pub async fn carry_out(
    session: &mut Session,
    plan: &Plan,
    view: PlanView,
    consent: Consent,
    options: ApplyOptions,
    global: &Global,
) -> Result<Report, Error> {
    let verdict = gates::by_hand(plan, !consent.given || consent.is_to_this_plan)
        .map_err(|insufficient| Error::new("token_lacks", insufficient))?;
    let (stop, mut terminal) = (options.stop.clone(), Terminal::new(global.json));
    let run = if verdict.admitted.is_empty() {
        Run { outcomes: Vec::new(), after: Ok(plan.clone()) }
    } else {
        if !consent.given {
            ask(consent, global, &view, verdict.admitted.changes().len()).await?;
            // A person takes minutes, and the server does not stand still.
            session.forget(&Invalidation::EVERYTHING);
            if self::plan(session, Some(&view.digest)).await?.0.changes != plan.changes {
                return Err(plan_changed());
            }
        }
        daemon::stop_on_signal(stop.clone()).map_err(|error| Error::new("host", error))?;
        session.carry_out(&verdict.admitted, options, &mut terminal).await
    };
    let mut report = Report::new(plan, view.digest, &verdict, run, stop.is_cancelled(), &session.digest_key());
    report.started = terminal.started;
    Ok(report)
}

async fn plan(session: &mut Session, expected: Option<&str>) -> Result<(Plan, PlanView), Error> {
    let plan = session.plan().await?;
    let view = plan.view(plan.digest(&session.digest_key()));
    if expected.is_some_and(|digest| !digest.trim().eq_ignore_ascii_case(&view.digest)) {
        Err(plan_changed())
    } else {
        Ok((plan, view))
    }
}

fn plan_changed() -> Error {
    Error::new(
        "plan_changed",
        "the manifest, a secret or the server has changed since that plan, so nothing was applied: plan again",
    )
}

async fn ask(consent: Consent, global: &Global, view: &PlanView, changes: usize) -> Result<(), Error> {
    if global.json || !consent.can_be_asked || global.server.takes_standard_input() || !io::stdin().is_terminal() {
        return Err(Error::new("not_confirmed", "nothing was applied: there is nobody to ask, so pass --yes"));
    }
    if !io::stdout().is_terminal() {
        tell(render::plan(view));
    }
    anstream::eprint!("\nApply {}? [y/N] ", counted(changes, "change"));
    let answer = blocking(|| io::stdin().lines().next()).await.and_then(Result::ok).unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new("not_confirmed", "nothing was applied")),
    }
}

//! The command line: a file for each command.

mod app;
mod apply;
mod console;
mod control;
mod demo;
mod error;
mod export;
mod flatten;
mod graph;
mod logging;
mod manifest_file;
mod plan;
mod previous;
mod render;
mod run;
mod schema;
mod server;
mod setup;
mod state;
mod validate;
mod writeback;

use std::env;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use error::{Error, Exit};

use crate::adapters::{git, sandbox};

#[derive(Parser)]
#[command(
    name = "noust-agent",
    version,
    about = "Keeps Noust servers equal to the manifests in a git repository",
    after_help = "Example:\n  noust-agent plan noust-manifest.yaml --remote https://noust.example.com --token @token\n\n\
        Exit codes: 0 done; 1 failed, bad usage, or a part of the server could not be read; 2 something is waiting or blocked."
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
struct Global {
    /// Print one JSON value on standard output, for errors too
    #[arg(long, global = true)]
    json: bool,
    /// Never print colour (also NO_COLOR)
    #[arg(long, global = true)]
    no_color: bool,
    /// Why: kept with a suspension, a pin, an approval, a release and the like, and shown to whoever approves a write in Noust
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    server: server::Flags,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    OnManifest(ManifestCommand),
    /// As `noust manifest …`, so that a pipeline switches by changing the program's name alone
    #[command(subcommand, hide = true)]
    Manifest(ManifestCommand),
    #[command(subcommand)]
    App(app::Command),
    Schema(schema::Args),
    Run(Box<run::Args>),
    #[command(flatten)]
    Control(control::Command),
    #[command(flatten)]
    Writeback(writeback::Command),
    #[command(subcommand)]
    State(state::Command),
    #[command(flatten)]
    Setup(setup::Command),
    Demo(demo::Args),
}

#[derive(Subcommand)]
enum ManifestCommand {
    Validate(validate::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Export(export::Args),
    Render(flatten::Args),
    Graph(graph::Args),
}

pub fn main() -> ExitCode {
    match env::args_os().nth(1).as_ref().and_then(|first| first.to_str()) {
        Some(git::FETCH_COMMAND) => return git::fetch_child(),
        Some(sandbox::COMMAND) => return sandbox::serve(),
        _ => {}
    }
    let (json, result) = match Cli::try_parse() {
        Ok(cli) => (cli.global.json, dispatch(cli)),
        Err(help) if !help.use_stderr() => (false, help.print().map(|()| Exit::Done).or(Ok(Exit::Done))),
        Err(usage) => (env::args_os().any(|argument| argument == "--json"), Err(usage.into())),
    };
    result.unwrap_or_else(|error: Error| error.report(json)).into()
}

fn dispatch(Cli { global, command }: Cli) -> Result<Exit, Error> {
    if global.no_color {
        anstream::ColorChoice::Never.write_global();
    }
    match command {
        Command::OnManifest(command) | Command::Manifest(command) => match command {
            ManifestCommand::Validate(args) => validate::run(&args, &global),
            ManifestCommand::Plan(args) => block_on(plan::run(&args, &global)),
            ManifestCommand::Apply(args) => block_on(apply::run(&args, &global)),
            ManifestCommand::Export(args) => block_on(export::run(&args, &global)),
            ManifestCommand::Render(args) => flatten::run(&args, &global),
            ManifestCommand::Graph(args) => graph::run(&args, &global),
        },
        Command::App(command) => block_on(app::run(&command, &global)),
        Command::Schema(args) => schema::run(&args),
        Command::Run(args) => block_on(run::run(&args, &global)),
        Command::Control(command) => control::run(command, &global),
        Command::Writeback(command) => writeback::run(command, &global),
        Command::State(command) => state::run(&command, &global),
        Command::Setup(command) => setup::run(&command, &global),
        Command::Demo(args) => demo::run(args, &global),
    }
}

/// One thread is enough: the program waits for servers, and what blocks has threads of its own.
fn block_on(command: impl Future<Output = Result<Exit, Error>>) -> Result<Exit, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(std::time::Duration::from_secs(2))
        .build();
    let runtime = runtime.map_err(|error| Error::new("host", format!("cannot start: {error}")))?;
    let result = runtime.block_on(command);
    // A read that hangs on a dead file system must not keep the process from ending.
    runtime.shutdown_background();
    result
}

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::cli::console::{say, say_json};
use crate::cli::{Cli, Error, Exit, Global};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  noust-agent completions bash > ~/.local/share/bash-completion/completions/noust-agent"
)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    // The generator panics at a closed pipe, so it does not get to write to one.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash it spells the hyphen in our name in two ways, and would complete nothing after a command.
    let script = String::from_utf8_lossy(&script).replace("noust__subcmd__agent", "noust__agent");
    if global.json { say_json(&json!({ "ok": true, "script": script })) } else { say(script.trim_end()) }?;
    Ok(Exit::Done)
}

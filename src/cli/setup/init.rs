//! From a running server to a repository that describes it, and a configuration that watches it.

mod configuration;
mod new_files;
mod starter;

use std::path::{self, Path, PathBuf};

use new_files::NewFile;
use serde_json::json;
use starter::Pipeline;

use super::SYSTEM_CONFIG;
use crate::cli::console::{say, say_json};
use crate::cli::{Error, Exit, Global, export};
use crate::model::names::{GitUrl, Reference};

/// Write a starter repository for a running server, and a configuration that only reports
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent init infra --repo https://git.example.com/acme/infra.git \
    --remote https://noust.example.com --token @token")]
pub struct Args {
    /// Where the repository's files go. It may be a checkout: nothing is overwritten
    folder: PathBuf,
    /// Where you will push the folder. Without it, the agent reads the folder itself
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The branch to follow
    #[arg(long, value_name = "B", default_value = "main", requires = "repo", value_parser = branch)]
    branch: String,
    /// The configuration to write
    #[arg(long, value_name = "FILE", default_value = "noust-agent.yaml")]
    config: PathBuf,
    /// What checks pull requests
    #[arg(long, value_name = "KIND", default_value = "actions")]
    pipeline: Pipeline,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    // Not left to clap, which would quote a URL that holds a token.
    let url: Option<GitUrl> = (args.repo.as_deref().map(str::parse).transpose())
        .map_err(|reason| Error::new("usage", format!("--repo: {reason}")))?;
    let (config, mut needs) = configuration::draft(args, url.as_ref(), &global.server.resolve()?)?;
    let mut export = export::read(global).await?;
    starter::leave_out_secrets(&mut export);
    export::warn_of_gaps(&export);

    let mut files = starter::files(&args.folder, &export, args.pipeline);
    files.push(NewFile { path: args.config.clone(), text: config });
    new_files::create_all(&files)?;

    let written: Vec<_> = files.iter().map(|file| file.path.display().to_string()).collect();
    needs.extend(args.next_steps());
    if global.json {
        say_json(&json!({ "ok": true, "written": written, "left_out": export.left_out, "next": needs }))
    } else {
        say(format_args!("Wrote:\n  {}\n\nNext:\n  {}", written.join("\n  "), needs.join("\n  ")))
    }?;
    Ok(Exit::Done)
}

impl Args {
    fn is_for_the_service(&self) -> bool {
        path::absolute(&self.config).is_ok_and(|path| path == Path::new(SYSTEM_CONFIG))
    }

    fn next_steps(&self) -> Vec<String> {
        let mut steps = vec!["Read the manifest: it holds plain values and commands as the server has them.".into()];
        if self.repo.is_some() {
            steps.push(format!("Commit {}, and push it to the branch {}.", self.folder.display(), self.branch));
        }
        let config = self.config.to_string_lossy();
        let config = shlex::try_quote(&config).unwrap_or_default();
        steps.extend(match self.is_for_the_service() {
            true => ["noust-agent-doctor".into(), "systemctl enable --now noust-agent".into()],
            false => ["doctor", "run"].map(|command| format!("noust-agent {command} --config {config}")),
        });
        steps
    }
}

fn branch(name: &str) -> Result<String, String> {
    Reference::branch(name).map(|_| name.into())
}

//! Keeps Noust servers equal to the manifests in a git repository.
//!
//! The program is the product: its commands, configuration, JSON and metrics are what stays stable. This library only
//! offers [`main`]. ARCHITECTURE.md maps the modules, each of which imports only from the groups above it.

// Vocabulary
mod diagnostic;
mod lock;
mod names;
mod secret;

// Decisions: no I/O, async or clock
mod compose;
mod config;
mod declaration;
mod export;
mod gate;
mod manifest;
mod outreach;
mod plan;
mod status;
mod yaml;

// Adapters
mod disk;
mod forge;
mod git;
mod metrics;
mod notices;
mod noust;
mod outbound;
mod sandbox;
mod secrets;
mod store;

// One pass
mod reconcile;

// The process
mod daemon;

// Ways in
mod cli;
mod control;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod http;

/// Runs the command that the process's arguments name.
///
/// It fetches, and works expressions out, in a child, which is the running program with other arguments: a program
/// that calls this must do so before it reads its arguments for any other purpose.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

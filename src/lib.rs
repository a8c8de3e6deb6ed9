//! Keeps Noust servers equal to the manifests in a git repository.
//!
//! The program is the product: its commands, configuration, JSON and metrics are what stays stable. This library only
//! offers [`main`]. Each module is a layer, and ARCHITECTURE.md shows their order.

mod adapters;
mod api;
mod cli;
mod config;
mod daemon;
mod documents;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod model;
mod plan;
mod policy;
mod reconcile;
#[allow(dead_code, unused_imports, reason = "`demo` needs little of it; the tests compile it as a crate")]
mod simulator;

/// Runs the command that the process's arguments name.
///
/// It fetches, and works expressions out, in a child, which is the running program with other arguments: a program
/// that calls this must do so before it reads its arguments for any other purpose.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

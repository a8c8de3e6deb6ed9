//! `noust-agent demo`, for `cargo run --example demo`.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    match env::args_os().len() {
        1 => Err(Command::new(env::current_exe()?).arg("demo").exec()),
        _ => Ok(noust_agent::main()),
    }
}

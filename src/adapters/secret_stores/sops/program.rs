//! Running the sops program. What it prints of a failure is not passed on: it may quote the file.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use crate::adapters::secret_stores::{SecretError, read_bounded};
use crate::documents::yaml;
use crate::model::secret::Secret;

const DEADLINE: Duration = Duration::from_secs(30);

/// Gives JSON. `format` is that of `text`.
pub fn decrypt(text: &str, format: &str, identities: &Secret) -> Result<Vec<u8>, SecretError> {
    let mut sops = Command::new(find()?);
    sops.env_clear().env("SOPS_AGE_KEY", identities.expose()).current_dir("/");
    sops.args(["--config", "/dev/null", "--decrypt", "--input-type", format, "--output-type", "json", "/dev/stdin"]);
    let ended = run(&mut sops, text).map_err(|error| SecretError::Unavailable(format!("sops did not run: {error}")))?;
    let invalid = |reason: &str| SecretError::Invalid(format!("cannot be decrypted: {reason}"));
    Err(match ended {
        (_, Some(output)) if output.len() as u64 > yaml::MAX_BYTES => {
            invalid("it is larger than 1 MiB: split the file")
        }
        (Some(0), Some(output)) => return Ok(output),
        (_, None) => SecretError::Unavailable(format!("sops did not end within {} s", DEADLINE.as_secs())),
        (None, _) => SecretError::Unavailable("sops was killed, perhaps for lack of memory".into()),
        (Some(128), _) => {
            SecretError::Denied("cannot be decrypted: none of the age identities is a recipient of the file".into())
        }
        (Some(24 | 25 | 51 | 52), _) => {
            invalid("the file was changed without sops: restore it, and edit it with `sops edit`")
        }
        (Some(4), _) => invalid("the file holds a value that JSON lacks, such as .inf: store that in quotes"),
        (Some(code), _) => invalid(&format!("sops failed with exit code {code}: `sops decrypt` on the file says why")),
    })
}

/// The child gets no PATH to be found by.
fn find() -> Result<PathBuf, SecretError> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join("sops")).find(|path| path.is_absolute() && path.is_file());
    found.ok_or_else(|| {
        SecretError::Missing("cannot be read: the sops program is not installed, or not on the PATH".into())
    })
}

/// The exit code, and the output if it came in time.
fn run(sops: &mut Command, input: &str) -> std::io::Result<(Option<i32>, Option<Vec<u8>>)> {
    let mut child = sops.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (stdin, stdout, input) = (child.stdin.take(), child.stdout.take(), input.to_owned());
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        // It reads all of its input before it writes, and its exit code tells if it stopped reading.
        drop(stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        drop(sender.send(stdout.and_then(|stdout| read_bounded(stdout, yaml::MAX_BYTES).ok())));
    });
    let output = receiver.recv_timeout(DEADLINE).ok().flatten();
    if output.is_none() {
        child.kill()?;
    }
    Ok((child.wait()?.code(), output))
}

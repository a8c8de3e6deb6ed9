//! Files that sops encrypted, through the sops program.
//!
//! A file names its own key services, and sops would call any of them with whatever credentials it finds. So it only
//! sees files whose recipients are all age, and gets no environment but the identities.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use super::document::Keys;
use super::read_bounded;
use crate::documents::yaml::{self, Entry, Node, Reader};
use crate::model::secret::Secret;

const DEADLINE: Duration = Duration::from_secs(30);

pub fn decrypt(name: &str, identities: &[Secret], file: &[u8]) -> Result<Keys, String> {
    // The same bytes must be the same text to sops and to us.
    let text = str::from_utf8(file).map_err(|_| "is not UTF-8, as sops writes it")?.trim_start_matches('\u{feff}');
    check_recipients(text)?;
    let identities: Vec<_> = identities.iter().map(Secret::expose).collect();
    let format = if name.to_ascii_lowercase().ends_with(".json") { "json" } else { "yaml" };
    let mut sops = Command::new(program()?);
    sops.env_clear().env("SOPS_AGE_KEY", identities.join("\n")).current_dir("/");
    sops.args(["--config", "/dev/null", "--decrypt", "--input-type", format, "--output-type", "json", "/dev/stdin"]);
    let json = run(&mut sops, text)?;
    serde_json::from_slice(&json).map(Keys).map_err(|_| "cannot be read: sops gave no mapping of at most 1 MiB".into())
}

fn check_recipients(text: &str) -> Result<(), String> {
    const HARMLESS: [&str; 5] = ["age", "lastmodified", "mac", "mac_only_encrypted", "version"];
    const NOT_SOPS: &str = "is not in a YAML or JSON file that sops encrypted";
    // Readers of YAML disagree on whether these end a line, and so on what the file says.
    if text.contains(['\u{85}', '\u{2028}', '\u{2029}', '\0']) {
        return Err(NOT_SOPS.into());
    }
    let mut reader = Reader::new();
    let tree = reader.open("", text.as_bytes());
    let (tree, _) = reader.finish(tree).map_err(|_| NOT_SOPS)?;
    // Go reads the keys of JSON in any case.
    let mut sections = tree.entries().iter().filter(|entry| entry.key.to_uppercase() == "SOPS");
    let (Some(metadata), None) = (sections.next(), sections.next()) else { return Err(NOT_SOPS.into()) };
    let groups = metadata.value.get("key_groups").map_or(&[][..], Node::items);
    let is_harmless = |Entry { key, value, .. }: &Entry| {
        let is_selection = key.ends_with("_suffix") || key.ends_with("_regex") || &**key == "shamir_threshold";
        HARMLESS.contains(&&**key) || (is_selection && value.text().is_some()) || value.is_empty_section()
    };
    let own = metadata.value.entries().iter().filter(|entry| &*entry.key != "key_groups");
    match own.chain(groups.iter().flat_map(Node::entries)).all(is_harmless) {
        true => Ok(()),
        false => {
            Err("is in a file with recipients other than age, which is never opened: see `sops updatekeys`".into())
        }
    }
}

/// The child gets no PATH to be found by.
fn program() -> Result<PathBuf, String> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join("sops")).find(|path| path.is_absolute() && path.is_file());
    found.ok_or_else(|| "cannot be read: the sops program is not installed, or not on the PATH".into())
}

/// What sops prints of a failure is not passed on: it may quote the file.
fn run(sops: &mut Command, input: &str) -> Result<Vec<u8>, String> {
    let failed = |error| format!("cannot be read: sops did not run: {error}");
    let mut child = sops.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(failed)?;
    let (stdin, stdout, input) = (child.stdin.take(), child.stdout.take(), input.to_owned());
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        // It reads all of its input before it writes, and its exit code tells if it stopped reading.
        drop(stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        drop(sender.send(stdout.and_then(|stdout| read_bounded(stdout, yaml::MAX_BYTES).ok())));
    });
    let output = receiver.recv_timeout(DEADLINE).ok().flatten();
    if output.is_none() {
        child.kill().map_err(failed)?;
    }
    let reason = match (child.wait().map_err(failed)?.code(), output) {
        (Some(0), Some(output)) => return Ok(output),
        (_, None) => format!("sops did not end within {} s", DEADLINE.as_secs()),
        (Some(128), _) => "none of the age identities is a recipient of the file".into(),
        (Some(24 | 25 | 51 | 52), _) => {
            "the file was changed without sops: restore it, and edit it with `sops edit`".into()
        }
        (code, _) => format!("sops failed with exit code {}: `sops decrypt` on the file says why", code.unwrap_or(-1)),
    };
    Err(format!("cannot be decrypted: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_whose_recipients_are_all_age_is_opened() {
        let age = "age: [{recipient: age1x, enc: x}], mac: x, unencrypted_suffix: _x";
        for harmless in ["kms: [], pgp: null", "key_groups: [{age: [{recipient: age1y}], hc_vault: []}]"] {
            assert_eq!(check_recipients(&format!("sops: {{{age}, {harmless}}}")), Ok(()));
        }
        let vault = "hc_vault: [{vault_address: 'http://127.0.0.1:1'}]";
        for other in [vault, "a_new_service: [{}]", &format!("key_groups: [{{{vault}}}]"), &format!("<<: {{{vault}}}")]
        {
            assert!(check_recipients(&format!("sops: {{{age}, {other}}}")).unwrap_err().contains("other than age"));
        }
        for second in ["SOPS: {}", "ſopſ: {}", "sops: {}", "---\nsops: {}", "# \u{85}x: y"] {
            assert!(check_recipients(&format!("sops: {{{age}}}\n{second}")).is_err(), "{second}");
        }
        assert!(check_recipients("plain: text").is_err());
    }
}

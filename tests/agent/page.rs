//! The status page: as HTTP gives it, and as Chromium shows it.

mod access;
mod browser;
mod browsing;
mod content;
mod looks;

use std::process::Command;

use crate::rig::*;

/// Markup that would show if it were not escaped, in an element and in either kind of attribute.
const HOSTILE: &str = r#""'><img src=x onerror=alert(1)><script>alert(2)</script>"#;

/// Commits the manifest under this subject.
fn commit(site: &Site, subject: &str, manifest: &str) -> String {
    site.repository.write("noust-manifest.yaml", &format!("version: 1\n{manifest}"));
    run(site.repository.command().args(["commit", "-q", "--allow-empty", "-m", subject]));
    site.repository.git("rev-parse HEAD")
}

fn limited(megabytes: u32) -> String {
    hello(&format!("limits: {{memory_max_mb: {megabytes}}}"))
}

/// A cron job whose folder, which a plan shows, is [`HOSTILE`].
fn hostile_job() -> String {
    let folder = json!(format!("/srv/{HOSTILE}"));
    format!("cron: [{{name: job, command: /bin/private-command, schedule: daily, working_directory: {folder}}}]")
}

/// What a reader sees of a page, on one line.
fn text_of(html: &str) -> String {
    let text = html.split('<').filter_map(|piece| piece.split_once('>')).map(|(_, text)| text);
    let words: Vec<_> = text.flat_map(str::split_whitespace).collect();
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.into_iter().fold(words.join(" "), |text, (entity, character)| text.replace(entity, character))
}

/// Waits until the page says all of these.
#[track_caller]
fn await_text(agent: &Agent, route: &str, phrases: &[&str]) -> String {
    until(|| text_of(&agent.get(route)), |text| phrases.iter().all(|phrase| text.contains(phrase)))
}

/// Runs a command as a person does who pastes it into a shell, in some other folder.
#[track_caller]
fn paste(command: &str) -> Output {
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_noust-agent")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", programs).env("USER", "operator").current_dir("/").args(["-c", command]);
    Output::of(&mut shell, &[])
}

/// Replaces the `status_page` section, which is the last of the configuration.
fn set_viewers(site: &Site, keys: &str) {
    let config = std::fs::read_to_string(site.path("config.yaml")).unwrap();
    let rest = config.split("status_page:").next().unwrap();
    site.write("config.yaml", &format!("{rest}status_page: {{{keys}}}\n"));
}

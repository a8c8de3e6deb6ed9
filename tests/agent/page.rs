//! The status page: as HTTP gives it, and as Chromium shows it.

mod access;
mod acting;
mod browser;
mod browsing;
mod content;
mod incident;
mod looks;
mod overview;

use std::process::Command;

use crate::rig::*;

/// Markup that would show if it were not escaped, in an element and in either kind of attribute.
const HOSTILE: &str = r#""'><img src=x onerror=alert(1)><script>alert(2)</script>"#;

const OPERATOR: &str = "the-token-of-the-operator";
const EVERY_VERB: &str = "may: [approve, reject, sync, suspend, pin, restart, redeploy, release, destroy, override]";

/// Adds the operator `oncall`, with these keys, to the configuration as it has been written.
fn add_operator(site: &Site, keys: &str) {
    site.server.issued.borrow_mut().push(OPERATOR.into());
    site.write("operator", OPERATOR);
    site.add_section(&format!("operators:\n  oncall: {{token: {{from_file: operator}}, {keys}}}"));
    set_viewers(site, "public: true");
}

/// As [`Site::settled`], with an operator who may do everything.
#[track_caller]
fn settled_with_operator<'a>(site: &'a Site, manifest: &str, target: &str) -> Agent<'a> {
    let id = commit(site, "Start", manifest);
    site.configure(target);
    add_operator(site, EVERY_VERB);
    let agent = site.start();
    agent.await_live(&id);
    agent
}

/// The status and the markup of a page, as the operator gets it.
fn as_operator(agent: &Agent, route: &str) -> (u16, String) {
    let answer = agent.client.get(format!("{}{route}", agent.url)).bearer_auth(OPERATOR).send().unwrap();
    let (status, html) = (answer.status().as_u16(), answer.text().unwrap());
    assert_no_leak(&html, &[OPERATOR.into()]);
    (status, html)
}

/// Commits the manifest under this subject.
fn commit(site: &Site, subject: &str, manifest: &str) -> String {
    commit_as(site, "Web team", subject, manifest)
}

fn commit_as(site: &Site, author: &str, subject: &str, manifest: &str) -> String {
    site.repository.write("noust-manifest.yaml", &format!("version: 1\n{manifest}"));
    run(site.repository.command().env("GIT_AUTHOR_NAME", author).args([
        "commit",
        "-q",
        "--allow-empty",
        "-m",
        subject,
    ]));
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

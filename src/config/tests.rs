use std::time::Duration;

use super::*;
use crate::policy::gates::ApplyMode;

fn text(repository: &str, target: &str) -> String {
    format!(
        "version: 1\nrepositories:\n  infra: {{{repository}}}\nservers:\n  prod: {{url: noust.test, token: {{from_env: T}}}}\n\
         targets:\n  main: {{repository: infra, server: prod, {target}}}\n"
    )
}

fn parse(repository: &str, target: &str) -> Result<Config, String> {
    Config::parse("c.yaml", text(repository, target).as_bytes()).map_err(|faults| faults.to_string())
}

const HTTPS: &str = "url: 'https://git.test/infra'";

#[test]
fn the_defaults_only_report() {
    let config = parse(HTTPS, "").unwrap();
    let target = config.targets.get("main").unwrap();
    assert_eq!(
        (target.apply(), target.heal(), target.restart(), target.deploy(), target.keep_going()),
        (ApplyMode::Never, true, true, true, false)
    );
    assert_eq!((target.path(), target.check()), ("noust-manifest.yaml", Schedule::Every(Duration::from_secs(900))));
    assert_eq!(config.repositories.get("infra").unwrap().poll(), Schedule::Every(Duration::from_secs(60)));
    assert_eq!(config.listen().to_string(), "127.0.0.1:9620");
}

#[test]
fn a_schedule_is_a_duration_or_a_cron_expression() {
    let check = |text: &str| {
        parse(HTTPS, &format!("check: '{text}'")).map(|config| config.targets.get("main").unwrap().check())
    };
    assert_eq!(check("1h 30m"), Ok(Schedule::Every(Duration::from_secs(5400))));
    assert_eq!(check("*/5 * * * *"), Ok(Schedule::Cron("0 */5 * * * *".into())));
    for text in ["0s", "often", "61 * * * *", "0 0 31 2 *", "9999years"] {
        assert!(check(text).unwrap_err().contains("targets.main.check"), "{text}");
    }
}

#[test]
fn what_can_never_work_is_refused_with_one_fault() {
    let auto = "apply: auto, branch: main";
    for (repository, target, cause) in [
        (HTTPS, "apply: auto", "must name its `branch`"),
        (HTTPS, "branch: a, tag: b", "more than one"),
        (HTTPS, "commit: abc", "40 hexadecimal"),
        (HTTPS, "path: ../x", "inside the repository"),
        (HTTPS, "signed_by: []", "at least one entry"),
        (HTTPS, "signed_by: ", "at least one entry"),
        (HTTPS, "fence: {kinds: [app.enw]}", "must be one of"),
        (HTTPS, "after: {target: main, for: 1h}", "wait for ever"),
        (HTTPS, "after: {target: other, for: 1h}", "not one of `targets`"),
        (HTTPS, "after: [{target: other, for: 1h}]", "targets.main.after[0].target"),
        (HTTPS, "ignore: [{application: '*', fields: [limit]}]", "did you mean `limits`"),
        (HTTPS, "ignore: [{application: '*', fields: [limits.memory]}]", "did you mean `limits.memory_max_mb`"),
        (HTTPS, "windows: {timezone: Europe/Madird, deny: [{days: [sat]}]}", "IANA"),
        (HTTPS, "windows: {timezone: UTC, allow: [{from: '09:00'}]}", "`from` and `to`"),
        ("url: 'git://git.test/infra'", auto, "anyone on the way"),
        ("url: 'http://git.test/infra', token: {from_env: G}", "", "plain http"),
        ("url: 'git@git.test:infra'", "", "`known_hosts`"),
        ("url: 'https://hunter2@git.test/infra'", "", "must not hold credentials"),
        ("url: 'https://git.test/infra', token: hunter2", "", "never written here"),
        ("poll: 1m", "", "exactly one of"),
        ("directory: /srv", auto, "has no branch"),
    ] {
        let faults = parse(repository, target).unwrap_err();
        assert!(
            faults.contains(cause) && faults.lines().count() == 1 && !faults.contains("hunter2"),
            "{repository} {target}: {faults}"
        );
    }
    assert!(parse("url: 'git://127.0.0.1/infra'", auto).is_ok());
    assert!(parse("url: 'git://git.test/infra'", &format!("{auto}, signed_by: [keys]")).is_ok());
}

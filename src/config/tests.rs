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

fn with_servers(targets: &str) -> Result<Config, String> {
    let server = |name: &str, keys: &str| format!("  {name}: {{url: {name}.test, token: {{from_env: T}}, {keys}}}\n");
    let servers = server("a", "labels: {tier: edge}, vars: {region: eu}")
        + &server("b", "labels: {tier: edge}")
        + &server("c", "");
    let text = format!(
        "version: 1\nrepositories: {{infra: {{{HTTPS}}}}}\nservers:\n{servers}  twin: {{url: a.test, token: {{from_env: T}}}}\n\
         targets: {{{}}}\n",
        targets.replace('…', "repository: infra, branch: main")
    );
    Config::parse("c.yaml", text.as_bytes()).map_err(|faults| faults.to_string())
}

#[test]
fn each_server_of_a_group_is_a_target_with_its_own_variables() {
    let targets = "edge: {…, servers: {labels: {tier: edge}}, vars: {region: us}}, some: {…, servers: [c, a]}, one: {…, server: a}";
    let config = with_servers(targets).unwrap();
    let placed = config.placed();
    let regions = placed.iter().map(|(name, placed)| {
        format!("{name}={}", placed.settings.vars.get("region").map_or("", |given| given.text.expose()))
    });
    assert_eq!(regions.collect::<Vec<_>>(), ["edge.a=eu", "edge.b=us", "one=eu", "some.a=eu", "some.c="]);
    assert!(placed.values().all(|placed| placed.settings.servers.is_none()));
    let members: Vec<_> = config.groups().flat_map(|group| group.members).map(|name| name.to_string()).collect();
    assert_eq!(members, ["edge.a", "edge.b", "some.c", "some.a"]);
}

#[test]
fn a_group_that_can_never_work_is_refused_with_one_fault() {
    for (targets, cause) in [
        ("edge: {…}", "exactly one of `server` and `servers`"),
        ("edge: {…, server: a, servers: [b]}", "exactly one of `server` and `servers`"),
        ("edge: {…, server: a, rollout: {waves: [1]}}", "is for a target with `servers`"),
        ("edge: {…, servers: a}", "must be a list"),
        ("edge: {…, servers: []}", "at least one server"),
        ("edge: {…, servers: {}}", "at least one of `labels`"),
        ("edge: {…, servers: {labels: {tier: core}}}", "fits no server"),
        ("edge: {…, servers: [a, d]}", "not one of `servers`"),
        ("edge: {…, servers: [a, a]}", "lists a twice"),
        ("edge: {…, servers: [a, twin]}", "the same `url`"),
        ("edge: {…, servers: [a]}, edge.a: {…, server: b}", "which another target has"),
        (&format!("{}: {{…, servers: [a]}}", "e".repeat(62)), "more than 63"),
        ("edge: {…, servers: [a], rollout: {waves: [0]}}", "from 1 on"),
        ("edge: {…, servers: [a], rollout: {waves: [101%]}}", "from 1% to 100%"),
        ("edge: {…, servers: [a], rollout: {waves: [25%, 1, 25%]}}", "more than the waves before"),
        ("edge: {…, servers: [a], after: {target: edge.a, for: 1h}}", "wait for ever"),
        ("edge: {…, servers: [a]}, z: {…, server: b, after: {target: edge, for: 1h}}", "only report"),
        ("edge: {…, servers: [a]}, z: {…, server: b, after: {target: edge.b, for: 1h}}", "not one of `targets`"),
    ] {
        let faults = with_servers(targets).unwrap_err();
        assert!(faults.contains(cause) && faults.lines().count() == 1, "{targets}: {faults}");
    }
}

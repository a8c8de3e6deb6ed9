//! On the simulator: sizes that no real server here could carry.

use std::fs;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};

use crate::measure::{bytes_below, cpu_seconds, median, memory, seconds, timed, wait_for};
use crate::rig::*;
use crate::{domain, manifest};

fn server(applications: usize) -> Server {
    let server = Server::empty(Backend::Simulated);

    Manifest::new(&server, &manifest(applications)).apply("").exits(0);
    server
}

/// Each target has a token of its own, so it shares neither connections nor feeds with another.
pub fn many_targets() {
    let server = server(200);
    for count in [1, 10, 100] {
        let site = Site::new(&server);
        site.repository.commit(&manifest(200));
        let names: Vec<_> = (0..count).map(|index| (format!("t{index}"), format!("server: t{index}"))).collect();
        names.iter().for_each(|(name, _)| site.write(name, &server.simulator().token(TokenKind::Admin)));
        let servers: Vec<_> = names
            .iter()
            .map(|(name, _)| format!("{name}: {{url: '{}', token: {{from_file: {name}}}}}", server.url))
            .collect();
        site.configure_targets(
            &names.iter().map(|(name, keys)| (name.as_str(), keys.as_str())).collect::<Vec<_>>(),
            &servers.join("\n  "),
        );

        let (started, agent) = (Instant::now(), site.start());
        let mut scrapes = Vec::new();
        while agent.events("pass ended").iter().filter(|event| event["state"] == "in_sync").count() < count {
            scrapes.push(seconds(|| drop(agent.get("/metrics"))) * 1e3);
            sleep(Duration::from_millis(100));
        }
        let (time, pid) = (started.elapsed().as_secs_f64(), agent.child.id());
        let (cpu, slowest) = (
            cpu_seconds(&fs::read_to_string(format!("/proc/{pid}/stat")).unwrap()),
            scrapes.iter().copied().fold(0.0, f64::max),
        );
        println!(
            "| {count} | {time:.1} s | {cpu:.2} s | {:.1} MiB | {:.0} ms, {slowest:.0} ms |",
            memory(pid, "VmHWM").unwrap(),
            median(scrapes)
        );
        server.simulator().take_requests();
    }
}

/// With drift coming and going all the time, so that the history fills up.
pub fn many_passes() {
    let server = server(20);
    let mut site = Site::new(&server);
    site.source = "url: infra, poll: 50ms".into();
    let agent = site.settled(&manifest(20), "check: 1s");
    let (pid, mut drifted) = (agent.child.id(), false);
    for passes in [1000.0, 5000.0, 10_000.0] {
        while agent.passes() < passes {
            drifted = !drifted;
            server.call(
                "PATCH",
                &format!("/apps/{}/env", domain(1)),
                json!({ "set": { "VAR_1": if drifted { "by hand" } else { "value-1-1" } } }),
            );
            wait_for(|| agent.metric("plan_changes{kind='app.env',target='main'}") == f64::from(drifted));
            server.simulator().take_requests();
        }
        let files = median(
            (0..21)
                .map(|_| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as f64)
                .inspect(|_| sleep(Duration::from_millis(7))),
        );
        println!(
            "| {passes} | {:.1} MiB | {files} | {} KiB |",
            memory(pid, "VmRSS").unwrap(),
            bytes_below(&site.path("state")) / 1024
        );
    }
}

pub fn many_webhooks() {
    const SENDERS: u32 = 4;
    const EACH: u32 = 2500;
    let server = server(20);
    let site = Site::new(&server);
    let agent = site.settled(&manifest(20), "");
    let body = "x".repeat(8192);
    let signature = hex::encode(
        Hmac::<sha2::Sha256>::new_from_slice(Agent::hook_secret().as_bytes())
            .unwrap()
            .chain_update(&body)
            .finalize()
            .into_bytes(),
    );
    let (url, started) = (format!("{}/hooks/infra", agent.url), Instant::now());
    let send = || {
        // A new connection for each, as forges do.
        let client = http();
        let one = |index| {
            sleep((started + Duration::from_secs(10) * index / EACH).saturating_duration_since(Instant::now()));
            seconds(|| {
                assert_eq!(
                    client
                        .post(&url)
                        .header("x-gitea-signature", &signature)
                        .body(body.clone())
                        .send()
                        .unwrap()
                        .status(),
                    202
                )
            }) * 1e3
        };
        (0..EACH).map(one).collect::<Vec<_>>()
    };
    let times: Vec<_> = scope(|threads| {
        (0..SENDERS)
            .map(|_| threads.spawn(send))
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|sender| sender.join().unwrap())
            .collect()
    });
    let (took, slowest) = (started.elapsed().as_secs_f64(), times.iter().copied().fold(0.0, f64::max));
    let fetches = agent.metric("fetches_total{repository='infra',result='success'}") - 1.0;
    println!(
        "{} webhooks in {took:.1} s, all answered 202 (median {:.1} ms, slowest {slowest:.0} ms), made {fetches} fetches",
        times.len(),
        median(times.clone())
    );
}

/// Each application in a file of its own, with expressions in its domain, its variables and its alias.
pub fn many_files() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let whole = manifest(200);
    let (applications, cron) = whole.split_once("cron:").unwrap();
    for (number, application) in applications.split("  - domain").skip(1).enumerate() {
        let lines = application.replace("example.com", "{{ zone }}").replace("value-", "v{{ stem }}-");
        write(
            &format!("app{number:03}.yaml"),
            &format!("applications:\n  - domain{}", lines.replace("[www", "['www").replace("}}]", "}}']")),
        );
    }
    write("one.yaml", &format!("version: 1\n{whole}"));
    write(
        "root.yaml",
        &format!("version: 1\nincludes: [app*.yaml]\nvars: {{zone: example.com, stem: alue}}\ncron:{cron}"),
    );
    let time = |line: &str| median((0..21).map(|_| timed(program(folder.path()).args(line.split(' '))).0 * 1e3));
    let (one, many) = (time("validate one.yaml"), time("render root.yaml"));
    println!("render of 200 files: {many:.1} ms, {:.1} times the {one:.1} ms of validating them as one", many / one);
}

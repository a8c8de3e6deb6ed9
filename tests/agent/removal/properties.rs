//! For seeded manifests and hand edits: A, B and A again leaves what A alone leaves, and nothing else changes.

use fastrand::Rng;

use super::PRUNES;
use crate::generate;
use crate::rig::*;

/// Without what stays when git stops naming it, so that all that B adds can go again.
fn manifest(rng: &mut Rng) -> String {
    let mut manifest = generate::manifest(rng);
    for application in manifest["applications"].as_array_mut().unwrap() {
        let keys = application.as_object_mut().unwrap();
        keys.retain(|key, _| !["branch", "team", "project", "environment"].contains(&key.as_str()));
        // A database is never replaced by another under the same variable.
        keys.get_mut("databases").into_iter().for_each(|databases| {
            databases[0]["env_var"] = format!("{}_URL", databases[0]["engine"].as_str().unwrap()).into()
        });
    }
    // A job keeps the account of the application that it was made for.
    for job in manifest["cron"].as_array_mut().unwrap() {
        job["app"] = json!((job["name"] == "first").then_some("hello.test"));
    }
    manifest["cron"].as_array_mut().unwrap().push(json!({ "name": "anchor", "command": "/bin/true" }));
    generate::text(&manifest)
}

/// Only things that no generated manifest names.
fn edit_by_hand(server: &Server, domain: &str, seed: u64, number: usize) {
    let (mut rng, own) = (Rng::with_seed(seed), format!("/apps/{domain}"));
    match rng.u8(..4) {
        0 => server.call("PATCH", &format!("{own}/env"), json!({ "set": { format!("HAND_{number}"): "kept" } })),
        1 => server.post(&format!("{own}/domains"), json!({ "domain": format!("hand-{number}.{domain}") })),
        2 => server
            .post("/cron", json!({ "name": format!("hand-{number}"), "command": "/bin/true", "app_domain": domain })),
        _ => server.call(
            "PUT",
            &format!("{own}/mounts"),
            json!({ "target": format!("hand-{number}"), "content": "kept" }),
        ),
    };
}

/// Applies each in turn, with a hand edit of one of `domains` after each.
fn state_after(manifests: &[&str], domains: &[String], seed: u64) -> Value {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.configure(&format!("{PRUNES}, prune_limit: 1000"));
    let (_, agent) = (site.repository.commit(manifests[0]), site.start());
    for (number, manifest) in manifests.iter().enumerate() {
        let commit = agent.push(manifest);
        let is_settled = |status: &Value| {
            status["state"] == "in_sync" || (status["state"] == "waiting" && status["approval"].is_object())
        };
        let status = until(|| agent.await_status(json!({ "planned": { "id": commit } })), is_settled);
        if let Some(digest) = status["approval"]["digest"].as_str() {
            let waiting = each(&status["waiting"], "message");
            assert!(waiting.iter().all(|why| why.contains("delete backups sooner")), "{waiting:?}");
            site.run(&format!("approve {digest}")).exits(0);
        }
        // Another that is retired just now would not have its new cron job switched off and on again.
        let running: Vec<_> =
            domains.iter().filter(|_| number == 0).map(String::as_str).chain(["hello.test"]).collect();
        running.iter().enumerate().for_each(|(index, domain)| {
            edit_by_hand(&server, domain, seed + (number + index) as u64, 10 * number + index)
        });
    }
    server.simulator().snapshot()
}

/// Without databases, their passwords, ports and the applications that are not among `domains`.
fn comparable(mut state: Value, domains: &[String]) -> Value {
    for section in ["applications", "backups"] {
        state[section].as_object_mut().unwrap().retain(|domain, _| domains.contains(domain) || domain == "hello.test");
    }
    for application in state["applications"].as_object_mut().unwrap().values_mut() {
        application["port"].take();
        let urls =
            application["variables"].as_object_mut().unwrap().iter_mut().filter(|(name, _)| name.ends_with("_URL"));
        urls.for_each(|(_, url)| *url = url.as_str().unwrap().rsplit('/').next().into());
    }
    state["databases"].take();
    state
}

#[test]
fn a_detour_leaves_no_trace() {
    for seed in 0..rounds_of(6, 12) {
        eprintln!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let [first, second, third] = [(); 3].map(|()| manifest(&mut rng));
        let domains: Vec<_> = ["a.test", "b.test", "c.test"]
            .map(String::from)
            .into_iter()
            .filter(|domain| first.contains(&format!("\"domain\":\"{domain}\"")))
            .collect();
        let detour = comparable(state_after(&[&first, &second, &third, &first], &domains, seed), &domains);
        let straight = comparable(state_after(&[&first; 4].map(String::as_str), &domains, seed), &domains);
        assert!(detour == straight, "{}", diffy::create_patch(&format!("{straight:#}"), &format!("{detour:#}")));
    }
}

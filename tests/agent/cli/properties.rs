//! For generated manifests and servers: one apply converges, changes only what is written, and can be resumed.

use fastrand::Rng;

use crate::generate;
use crate::rig::*;

/// The paths of the simulator's state that the manifest says something about.
fn written(manifest: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    let keys = |value: &Value| {
        value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| *key != "app" || !value.is_null())
            .map(|(key, _)| key.clone())
            .collect::<Vec<_>>()
    };
    for application in manifest["applications"].as_array().unwrap() {
        let domain = application["domain"].as_str().unwrap();
        let own = format!("/applications/{domain}");
        paths.extend(
            keys(application)
                .iter()
                .filter(|key| ["branch", "team", "project", "environment"].contains(&key.as_str()))
                .map(|key| format!("{own}/{key}")),
        );
        for (section, stored) in [
            ("env", format!("{own}/variables")),
            ("limits", format!("{own}/limits")),
            ("health", format!("{own}/health")),
            ("backups", format!("/backups/{domain}")),
        ] {
            paths.extend(
                keys(&application[section])
                    .iter()
                    .map(|key| format!("{stored}/{}", key.replace("schedule", "on_calendar"))),
            );
        }
        // Giving a link another variable moves its URL there.
        if application["databases"][1].is_object() {
            paths.extend(
                [
                    "variables/SECOND_URL",
                    "variables/OTHER_URL",
                    &format!("databases/postgresql/{}_second/env_var", &domain[..1]),
                ]
                .map(|path| format!("{own}/{path}")),
            );
        }
    }
    for job in manifest["cron"].as_array().unwrap() {
        // The server gives a job that has no folder its application's.
        paths.extend(
            job["app"].is_string().then(|| format!("/cron/{}/working_directory", job["name"].as_str().unwrap())),
        );
        paths.extend(keys(job).iter().map(|key| {
            format!(
                "/cron/{}/{}",
                job["name"].as_str().unwrap(),
                key.replace("schedule", "on_calendar").replace("app", "app_domain")
            )
        }));
    }
    paths
}

/// Everything that was there still is, and is as it was unless its path is written.
fn assert_untouched(path: &str, before: &Value, after: Option<&Value>, written: &[String]) {
    match (before, after) {
        _ if written.iter().any(|one| one == path) => {}
        (Value::Object(fields), Some(after)) => fields
            .iter()
            .for_each(|(key, value)| assert_untouched(&format!("{path}/{key}"), value, after.get(key), written)),
        (Value::Array(items), Some(Value::Array(now))) => {
            assert!(items.iter().all(|item| now.contains(item)), "{path} lost something: {before} → {now:?}")
        }
        _ => assert_eq!(Some(before), after, "{path} is not in the manifest"),
    }
}

/// Applies with the write number `failing` spoilt, if any. Gives how many writes an undisturbed apply made.
fn check(seed: u64, failing: Option<usize>) -> usize {
    eprintln!("seed {seed}, failing write {failing:?}");
    let mut rng = Rng::with_seed(seed);
    let (server, wanted) = (generate::server(&mut rng), generate::manifest(&mut rng));
    let (before, manifest) = (server.simulator().snapshot(), Manifest::new(&server, &generate::text(&wanted)));
    server.take_writes();
    if let Some(index) = failing {
        let effect = [Effect::DropReply, Effect::DropBefore, Effect::Status(503, "unavailable", "later")]
            .into_iter()
            .nth((seed as usize + index) % 3)
            .unwrap();
        server.simulator().inject(Fault::new(effect).writes().skip(index));
        manifest.apply("");
        server.await_idle();
    }
    manifest.converges("");
    let writes = server.take_writes();
    assert!(!writes.iter().any(|write| write.starts_with("DELETE")), "{writes:?}");
    assert_untouched("", &before, Some(&server.simulator().snapshot()), &written(&wanted));
    assert!(server.domains().iter().all(|domain| server.deployments(domain) == 1));
    writes.len()
}

#[test]
fn one_apply_converges_and_touches_only_what_is_written() {
    let writes: usize = (0..24).map(|seed| check(seed, None)).sum();
    assert!(writes > 100, "the generator has gone quiet: {writes} writes");
}

#[test]
fn an_apply_resumes_after_a_failure_at_any_step() {
    for seed in 100..rounds_of(102, 104) {
        (0..check(seed, None)).for_each(|step| _ = check(seed, Some(step)));
    }
}

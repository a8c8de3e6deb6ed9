//! What no single field shows: repeats, clashes, and values that the server would refuse or mangle.

mod resources;

use std::collections::{BTreeMap, BTreeSet};

use super::{Application, Input, Manifest, refusal, server_references};
use crate::documents::yaml::{Located, Reader, Setting};
use crate::model::diagnostic::Origin;
use crate::model::secret::Secret;

pub fn across_fields(manifest: &Manifest, reader: &mut Reader) {
    resources::check(manifest, reader);
    let own = manifest.applications.iter().map(|app| ((&app.server, &app.domain), &app.origin));
    let aliases = manifest
        .applications
        .iter()
        .flat_map(|app| app.aliases().map(|alias| ((&app.server, &alias.value), &alias.origin)));
    no_repeats(own.chain(aliases), "domain", "one application answers on a domain", reader);
    no_repeats(manifest.cron.iter().map(|job| (job.resource(), &job.origin)), "name", "join the two", reader);
    no_repeats(manifest.servers.iter().map(|server| (&server.name, &server.origin)), "name", "join the two", reader);
    no_repeats(
        manifest.placements.iter().map(|placed| (&placed.domain, &placed.origin)),
        "domain",
        "join the two",
        reader,
    );

    for application in manifest.applications.iter() {
        check_application(application, reader);
    }
    for directory in manifest.cron.iter().filter_map(|job| job.working_directory.as_ref()) {
        if !directory.starts_with('/') {
            reader.fault(&directory.origin, "must be an absolute path");
        }
    }
}

fn no_repeats<'a, K: Ord>(
    entries: impl Iterator<Item = (K, &'a Origin)>,
    what: &str,
    remedy: &str,
    reader: &mut Reader,
) {
    let mut first = BTreeMap::new();
    for (key, origin) in entries {
        let earlier = *first.entry(key).or_insert(origin);
        if earlier != origin {
            let file = if earlier.file == origin.file { String::new() } else { format!(" of {}", earlier.file) };
            reader.fault(
                origin,
                format!("has the same {what} as {} on line {}{file}: {remedy}", earlier.path, earlier.line),
            );
        }
    }
}

fn check_application(app: &Located<Application>, reader: &mut Reader) {
    if app.source.is_some() && app.recipe.is_some() {
        reader.fault(&app.origin, "has both a source and a recipe: a recipe brings its own source, so keep one");
    }
    match &app.revision {
        Some(revision) if app.recipe.is_some() => {
            reader.fault(&revision.origin, "cannot go with a recipe, which chooses its own version: keep one");
        }
        Some(revision) if app.is_built() && !revision.is_commit() => reader.fault(
            &revision.origin,
            "must be the id of a commit, in 7 or more hexadecimal digits: a tag or a branch can move, so write what `git rev-parse NAME^{commit}` prints",
        ),
        _ => {}
    }
    if let Some(health) = &app.health
        && let Setting::Set(path) = &health.path
        && !path.starts_with('/')
    {
        reader.fault(&path.origin, "must start with a slash, as /healthz does");
    }

    let databases = || app.databases.iter();
    let named = databases().map(|database| ((&database.engine, &database.name), &database.origin));
    no_repeats(named, "engine and name", "give each a `name` of its own", reader);
    let sound: Vec<_> = databases().filter(|database| !reader.has_faults_in(&database.origin)).collect();
    let variables = sound.iter().map(|database| (database.variable(), &database.origin));
    no_repeats(variables, "variable", "give it an `env_var` of its own", reader);

    let linked: BTreeSet<_> = databases().map(|database| database.variable()).collect();
    for (name, input) in app.env.iter() {
        if linked.contains(name) {
            reader.warn(&input.origin, "replaces the URL that the link of a database writes there");
        }
        let value = match &input.value {
            Input::Written(value) => value.clone(),
            Input::Derived(template)
                if template.is_secret() && server_references(template.expression().expose()).next().is_some() =>
            {
                reader.fault(&input.origin, "has a password beside one of Noust's own references, and Noust shows it to every reader: write that part out");
                continue;
            }
            Input::Derived(template) => template.expression(),
            Input::Reference(_) => continue,
        };
        if let Some(reason) = refusal(name, &value) {
            reader.fault(&input.origin, reason);
        }
        for warning in mangling(&value) {
            reader.warn(&input.origin, warning);
        }
    }
}

/// Ways in which the server takes a value and then hands the application another.
fn mangling(value: &Secret) -> impl Iterator<Item = &'static str> {
    let value = value.expose();
    let wrapped = value.len() > 1 && value.starts_with('"') && value.ends_with('"');
    let references: Vec<_> = if value.contains('}') { server_references(value).collect() } else { Vec::new() };
    let escaped = references.iter().any(|found| found.escaped);
    let port = references.iter().any(|found| (found.scope, found.key, found.escaped) == ("app", "PORT", false));
    [
        (wrapped, "Noust garbles a value that starts and ends with a double quote on its way to the process: drop the quotes, or encode it"),
        (escaped, "Noust forgets the backslash before `{{` when it links a database or rewrites the variables, and then expands the reference"),
        (port, "{{app.PORT}} is the base port, and with zero-downtime deploys the process may listen on the next one: read PORT instead"),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
}

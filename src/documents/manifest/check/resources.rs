//! Identifiers, shared databases, files and outputs.

use super::no_repeats;
use crate::documents::manifest::{Application, Database, Input, Manifest, Output, is_reserved, outputs_in};
use crate::documents::yaml::{Located, Reader};

pub fn check(manifest: &Manifest, reader: &mut Reader) {
    // What could not be read would look as if it were missing.
    let is_whole = !reader.has_faults();
    let ids = manifest.applications.iter().filter_map(|app| Some((app.id.as_ref()?, &app.origin)));
    no_repeats(ids, "id", "give each its own", reader);
    let shared = manifest.shared.values().map(|shared| {
        let instance = shared.params.as_ref().and_then(|params| params.instance.as_ref());
        ((&shared.engine, instance, &shared.name), &shared.origin)
    });
    no_repeats(shared, "engine and name", "they are one database, so keep one", reader);
    for (id, shared) in manifest.shared.iter() {
        let mut servers = manifest.users_of(id).map(|(application, _)| &application.server);
        match servers.next() {
            None => reader.warn(&shared.origin, "is in no application's `databases`, so it is not created"),
            Some(first) if servers.any(|other| other != first) => {
                reader.fault(&shared.origin, "is used on several servers, and a database is on one");
            }
            Some(_) => {}
        }
    }
    for application in manifest.applications.iter() {
        let ids = application.databases.iter().filter_map(|database| Some((database.id.as_ref()?, &database.origin)));
        no_repeats(ids, "id", "give each its own", reader);
        application.databases.iter().for_each(|database| check_name(database, reader));
        check_files(application, reader);
        check_placeholders(manifest, application, is_whole, reader);
    }
}

fn check_name(database: &Located<Database>, reader: &mut Reader) {
    let Some(name) = &database.name else { return };
    if database.engine.family() == "redis" && name.parse::<u16>().is_err() {
        reader.warn(&database.origin, "Redis has numbered slots, so Noust will refuse this `name`: write a number");
    } else if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_$-".contains(c)) {
        reader.warn(&database.origin, "Noust will refuse a `name` with more than letters, digits, '_', '$' and '-'");
    }
}

fn check_files(application: &Located<Application>, reader: &mut Reader) {
    let files = || application.files.iter();
    no_repeats(files().map(|file| (&file.name, &file.origin)), "name", "give each its own", reader);
    for content in files().map(|file| &file.content) {
        if matches!(&content.value, Input::Written(text) if text.expose().contains('\0')) {
            reader.fault(&content.origin, "holds a NUL, and Noust keeps only text: encode it, for instance as base64");
        }
    }
    let variables = || files().filter_map(|file| Some((file.variable.as_ref()?, &file.origin)));
    no_repeats(variables(), "variable", "give each its own", reader);
    for (name, origin) in variables() {
        let is_linked = application.databases.iter().any(|database| database.variable() == *name);
        if is_reserved(name) || is_linked || application.env.contains_key(name) {
            reader.fault(origin, format!("its variable {name} is set by `env`, a database or Noust: choose another"));
        }
    }
    if let Some(file) = files().next().filter(|_| matches!(application.fixed_type(), Some("static" | "docker-compose")))
    {
        reader.fault(&file.origin, "a static or Compose application takes no files");
    }
}

fn check_placeholders(manifest: &Manifest, application: &Application, is_whole: bool, reader: &mut Reader) {
    if is_whole {
        for (output, origin) in application.inputs().chain(application.outputs.values()).flat_map(outputs_in) {
            if !reader.is_full()
                && let Err(fault) = manifest.referent(application, output)
            {
                reader.fault(origin, fault);
            }
        }
    }
    for (_, origin) in application.inputs().flat_map(outputs_in).filter(|(output, _)| **output == Output::Commit) {
        reader.fault(origin, "`${context.commit}` is for `outputs` alone: every commit would restart the application");
    }
    for input in application.outputs.values().filter(|input| matches!(input.value, Input::Reference(_))) {
        reader.fault(&input.origin, "must be text, which may hold placeholders: a secret store is not copied out");
    }
}

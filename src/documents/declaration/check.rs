//! What no single field of a declaration shows.

use std::collections::BTreeSet;

use super::blocks::Hooks;
use super::{Declaration, refusal};
use crate::documents::yaml::Reader;

pub fn across_fields(declaration: &Declaration, reader: &mut Reader) {
    for (name, value) in declaration.env.iter() {
        if let Some(reason) = refusal(name, &value.value.0) {
            reader.fault(&value.origin, reason);
        }
    }
    for redirect in declaration.redirects().filter(|redirect| declaration.aliases().any(|alias| alias == *redirect)) {
        reader.fault(&redirect.origin, "is among the aliases too: keep it in one of the two lists");
    }

    let mut names = BTreeSet::new();
    for task in declaration.tasks() {
        if !names.insert(&task.name) {
            reader.fault(&task.origin, "has the name of an earlier task: give each a name of its own");
        }
        if let Some(directory) = task.working_directory.as_ref().filter(|path| !path.starts_with('/')) {
            reader.fault(&directory.origin, "must be an absolute path");
        }
    }

    if let Some(build) = declaration.build.as_ref().filter(|build| build.start.is_some())
        && let Some(folder) = build.publish_directory.as_ref().filter(|folder| !folder.value.0.is_empty())
    {
        reader.fault(&folder.origin, "is for files that are served, and `start` for a process: keep one of the two");
    }
    if let Some(hooks) = &declaration.hooks {
        check_hooks(hooks, reader);
    }
}

fn check_hooks(hooks: &Hooks, reader: &mut Reader) {
    for hook in hooks.all().filter(|hook| hook.service.is_none()) {
        if let Some(folder) = hook.workdir.as_ref().filter(|folder| folder.value.0.starts_with('/')) {
            reader.fault(&folder.origin, "must be relative to the repository's root, unless the hook has a `service`");
        }
    }
    for hook in hooks.of_previews().filter(|hook| hook.workdir.is_some() || hook.migrates.is_some()) {
        reader.fault(&hook.origin, "is a preview's hook, which takes neither `workdir` nor `migrates`");
    }
}

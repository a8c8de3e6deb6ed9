//! A user's manifest, made into one that the simulator can hold and that refers to nothing outside.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::repository::Files;
use super::stage::MANIFEST;
use crate::adapters::secret_stores;
use crate::cli::Error;
use crate::cli::manifest_file::{ManifestFile, invalid};
use crate::documents::manifest::server_references;
use crate::documents::yaml;
use crate::model::names::{Engine, Revision};

#[derive(Clone)]
pub struct Likeness {
    pub name: String,
    pub document: Value,
    declarations: Files,
    /// How it differs from the user's, in words.
    pub liberties: BTreeSet<&'static str>,
}

impl Likeness {
    pub fn of(file: &ManifestFile) -> Result<Self, Error> {
        let opened = file.open()?;
        // Only composing reads the declarations, and finds their faults.
        opened.compose()?;
        let (mut document, _) = opened.composer().render().map_err(invalid)?;
        let (mut declarations, mut liberties) = (Files::new(), Liberties::default());
        for application in items(&mut document, "applications") {
            liberties.application(application);
            if let Some(path) = application["declaration"].as_str() {
                let content = secret_stores::read_file(&file.folder().join(path));
                let name = format!("declaration-{}.yaml", fingerprint(path));
                declarations.insert(name.clone(), content.map_err(|reason| Error::new("io", reason))?);
                application["declaration"] = name.into();
            }
        }
        values(&mut document, "shared").for_each(|database| liberties.database(database, "shared"));
        Ok(Self { name: file.name(), document, declarations, liberties: liberties.0 })
    }

    pub fn files(&self) -> Files {
        let manifest = (MANIFEST.into(), yaml::emit(&self.document).into_bytes());
        self.declarations.clone().into_iter().chain([manifest]).collect()
    }

    pub fn teams(&self) -> BTreeSet<&str> {
        self.texts(&["projects", "applications", "servers"], "team").collect()
    }

    pub fn nodes(&self) -> BTreeSet<&str> {
        let placed = self.texts(&["placements"], "servers").chain(self.texts(&["placements"], "canary"));
        self.texts(&["applications", "cron"], "server").chain(self.texts(&["servers"], "name")).chain(placed).collect()
    }

    /// What the entries of these sections have under `key`, be it one text or a list.
    fn texts<'a>(&'a self, sections: &'a [&str], key: &'a str) -> impl Iterator<Item = &'a str> {
        let entries = sections.iter().filter_map(|section| self.document[section].as_array()).flatten();
        let values = entries.map(move |entry| &entry[key]);
        values
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .filter_map(Value::as_str)
    }
}

#[derive(Default)]
struct Liberties(BTreeSet<&'static str>);

impl Liberties {
    fn application(&mut self, application: &mut Value) {
        let domain = application["domain"].as_str().unwrap_or_default().to_owned();
        let is_commit = |revision: &str| revision.parse().is_ok_and(|revision: Revision| revision.is_commit());
        let is_special = application["type"].as_str().is_some_and(|name| !["static", "python"].contains(&name));
        if is_special || application["source"].is_null() {
            self.0.insert("every application is simulated as a static site or as a Python process, from a repository");
            remove(application, &["type", "recipe"]);
        }
        if application["source"].is_null() {
            application["source"] = format!("https://git.example.com/{domain}.git").into();
        }
        if application["revision"]
            .as_str()
            .is_some_and(|revision| !is_commit(revision) || application["type"] == "static")
        {
            self.0.insert("the revision of an image or a static site is left out");
            remove(application, &["revision"]);
        }
        if std::mem::replace(&mut application["ssl"], false.into()) != false {
            self.0.insert("no certificate is issued");
        }
        values(application, "env").for_each(|value| self.secret(value));
        values(application, "outputs").for_each(|value| self.secret(value));
        for file in items(application, "files") {
            self.secret(&mut file["content"]);
            if let Some(path) = file["name"].as_str().filter(|path| path.starts_with('/')) {
                file["name"] = format!("container{path}").into();
            }
        }
        items(application, "databases").for_each(|database| self.database(database, &domain));
    }

    /// Another reference gives another value, so that a change of it is still a change.
    fn secret(&mut self, value: &mut Value) {
        let is_on_server = |text| server_references(text).any(|found| !["app", "peer"].contains(&found.scope));
        if value.is_object() || value.as_str().is_some_and(is_on_server) {
            self.0.insert("secrets, files that values come from, and the server's shared variables are made up");
            *value = format!("made-up-{}", fingerprint(&value.to_string())).into();
        }
    }

    fn database(&mut self, database: &mut Value, owner: &str) {
        remove(database, &["params"]);
        let Some(Ok(engine)) = database["engine"].as_str().map(str::parse::<Engine>) else { return };
        if engine.family() == "redis" {
            database["engine"] = "redis".into();
        } else if engine.as_str() != "postgresql" {
            self.0.insert("every database but Redis is on the one PostgreSQL");
            database["engine"] = "postgresql".into();
            if database["name"].is_null() {
                database["name"] = json!(format!("{}_{}", engine.family(), fingerprint(&format!("{engine} {owner}"))));
            }
        }
    }
}

fn items<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn values<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(key).and_then(Value::as_object_mut).into_iter().flat_map(|entries| entries.values_mut())
}

fn remove(parent: &mut Value, keys: &[&str]) {
    parent.as_object_mut().into_iter().for_each(|entries| entries.retain(|key, _| !keys.contains(&key.as_str())));
}

fn fingerprint(text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}

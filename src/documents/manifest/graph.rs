//! Which application takes outputs from which, and the order that follows from it.

use std::collections::BTreeSet;

use super::{Application, ApplicationOutput, Database, DatabaseOutput, Input, Manifest, Output};
use crate::documents::yaml::{Located, Reader};
use crate::model::diagnostic::{Origin, suggest};

/// What a placeholder stands for.
pub enum Referent<'a> {
    /// The server tells of a database only through the link of an application.
    Link(&'a Application, &'a Database, DatabaseOutput),
    Application(&'a Application, ApplicationOutput),
    Commit,
}

impl Manifest {
    /// As `user` sees it: `resources` are its own databases alone.
    pub fn referent<'a>(&'a self, user: &'a Application, output: &Output) -> Result<Referent<'a>, String> {
        match output {
            Output::ResourceId(id, name) => {
                let found = user.databases.iter().find(|database| database.id.as_deref() == Some(id));
                let ids = user.databases.iter().filter_map(|database| database.id.as_deref());
                let found = found.ok_or_else(|| unknown("database of this application with the `id`", id, ids))?;
                Ok(Referent::Link(user, found, *name))
            }
            Output::Shared(id, _) if !self.shared.contains_key(id.as_str()) => {
                Err(unknown("`shared` database", id, self.shared.keys().map(|id| &**id)))
            }
            Output::Shared(id, name) => {
                let own = self.users_of(id).find(|(application, _)| std::ptr::eq(*application, user));
                let unlinked =
                    || format!("outputs need a link: add `{{shared: {id}}}` to an application's `databases`");
                let (application, database) = own.or_else(|| self.users_of(id).next()).ok_or_else(unlinked)?;
                match application.server == user.server {
                    true => Ok(Referent::Link(application, database, *name)),
                    false => Err(format!("the database {id} is on another server, and its address is only good there")),
                }
            }
            Output::Application(id, name) => {
                let mut named = self.applications.iter().filter(|other| other.id() == id || *other.domain == *id);
                match (named.next(), named.next()) {
                    (Some(only), None) => Ok(Referent::Application(only, *name)),
                    (Some(_), Some(_)) => Err(format!("several applications are called {id}: give each an `id`")),
                    (None, _) => Err(unknown("application", id, self.applications.iter().map(|other| other.id()))),
                }
            }
            Output::Commit => Ok(Referent::Commit),
        }
    }

    /// The applications that link a shared database, with their entries for it.
    pub(super) fn users_of<'a>(&'a self, shared: &str) -> impl Iterator<Item = (&'a Application, &'a Database)> {
        self.applications.iter().filter_map(move |application| {
            let entry = application.databases.iter().find(|database| database.shared.as_deref() == Some(shared))?;
            Some((&application.value, &entry.value))
        })
    }

    /// The entries that mean the same database as `entry` of `user`, that one included. None, if it is private.
    pub fn sharers<'a>(&'a self, user: &Application, entry: &Database) -> Vec<(&'a Application, &'a Database)> {
        let neighbours = self.applications.iter().filter(|other| other.server == user.server && entry.name.is_some());
        let entries =
            neighbours.flat_map(|other| other.databases.iter().map(move |theirs| (&other.value, &theirs.value)));
        let same: Vec<_> =
            entries.filter(|(_, theirs)| (&theirs.engine, &theirs.name) == (&entry.engine, &entry.name)).collect();
        if same.len() > 1 || entry.shared.is_some() { same } else { Vec::new() }
    }

    /// The indices of the applications that must be there before `user` can be given its values.
    fn providers<'a>(&'a self, user: &'a Application) -> impl Iterator<Item = (usize, &'a Origin)> {
        user.inputs().flat_map(outputs_in).filter_map(move |(output, origin)| {
            let provider = match self.referent(user, output).ok()? {
                Referent::Link(linker, ..) if !std::ptr::eq(linker, user) => linker,
                Referent::Application(other, ApplicationOutput::Url) => other,
                // A domain is known from the manifest.
                Referent::Link(..) | Referent::Application(..) | Referent::Commit => return None,
            };
            Some((self.applications.iter().position(|other| std::ptr::eq(&other.value, provider))?, origin))
        })
    }

    /// Moves each application behind those that it takes outputs from, and leaves the order alone otherwise.
    pub(super) fn sort_applications(&mut self, reader: &mut Reader) {
        if self.applications.iter().all(|application| self.providers(application).next().is_none()) {
            return;
        }
        let mut order = Vec::new();
        for index in 0..self.applications.len() {
            self.visit(index, &mut Vec::new(), &mut order, reader);
        }
        let mut unsorted: Vec<_> = self.applications.0.drain(..).map(Some).collect();
        self.applications.0.extend(order.into_iter().filter_map(|index| unsorted[index].take()));
    }

    fn visit(&self, index: usize, path: &mut Vec<usize>, order: &mut Vec<usize>, reader: &mut Reader) {
        if order.contains(&index) {
            return;
        }
        path.push(index);
        let mut seen = BTreeSet::new();
        for (provider, origin) in
            self.providers(&self.applications[index]).filter(|(provider, _)| seen.insert(*provider))
        {
            match path.iter().position(|earlier| *earlier == provider) {
                Some(start) => {
                    let circle: Vec<_> =
                        path[start..].iter().chain([&provider]).map(|at| self.applications[*at].id()).collect();
                    let remedy = "build one of the addresses from the output `domain`";
                    reader.fault(origin, format!("outputs go in a circle, {}: {remedy}", circle.join(" → ")));
                }
                None => self.visit(provider, path, order, reader),
            }
        }
        path.pop();
        order.push(index);
    }
}

pub fn outputs_in(input: &Located<Input>) -> impl Iterator<Item = (&Output, &Origin)> {
    input.template().into_iter().flat_map(|template| template.outputs()).map(|output| (output, &input.origin))
}

fn unknown<'a>(what: &str, id: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match known.clone().next() {
        Some(_) => format!("there is no {what} {id}; {}", suggest(id, known)),
        None => format!("there is no {what} {id}"),
    }
}

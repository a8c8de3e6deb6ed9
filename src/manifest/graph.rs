//! Which application takes outputs from which, and the order that follows from it.

use std::collections::BTreeSet;

use super::{Application, ApplicationOutput, Database, DatabaseOutput, Input, Manifest, Output};
use crate::diagnostic::{Origin, suggest};
use crate::yaml::{Located, Reader};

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
            Output::Resource(id, name) => {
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
                Ok(Referent::Link(application, database, *name))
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
    pub fn users_of<'a>(&'a self, shared: &str) -> impl Iterator<Item = (&'a Application, &'a Database)> {
        self.applications.iter().filter_map(move |application| {
            let entry = application.databases.iter().find(|database| database.shared.as_deref() == Some(shared))?;
            Some((&application.value, &entry.value))
        })
    }

    /// The indices of the applications that must be there before `user` can be given its values.
    fn providers<'a>(&'a self, user: &'a Application) -> impl Iterator<Item = (usize, &'a Origin)> {
        user.inputs().flat_map(outputs_in).filter_map(move |(output, origin)| {
            let provider = match self.referent(user, output).ok()? {
                Referent::Link(linker, ..) if !std::ptr::eq(linker, user) => linker,
                Referent::Application(other, _) => other,
                Referent::Link(..) | Referent::Commit => return None,
            };
            Some((self.applications.iter().position(|other| std::ptr::eq(&other.value, provider))?, origin))
        })
    }

    /// Moves each application behind those that it takes outputs from, and leaves the order alone otherwise.
    pub(super) fn sort_applications(&mut self, reader: &mut Reader) {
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
                    let remedy = "write one of the addresses out, or use Noust's {{app.URL}} for its own";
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

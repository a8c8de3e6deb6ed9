//! Databases and their links. A lost link is drift; a lost database is for a person.

use super::Write;
use super::application::Subject;
use super::change::Value;
use super::facts::{ByName, DatabaseLink, Variable};
use super::planner::{Comparison, Planner};
use super::write::NewDatabase;
use crate::diagnostic::suggest;
use crate::manifest::Database;

impl Planner<'_> {
    pub fn databases(&mut self, subject: &Subject) {
        let Subject { wanted, site, resource, .. } = subject;
        if wanted.databases.is_empty() {
            return;
        }
        let links = self.need(resource, |facts| facts.databases(site, &wanted.domain));
        let variables = self.need(resource, |facts| facts.variables(site, &wanted.domain));
        let (Some(links), Some(variables)) = (links, variables) else { return };
        for database in wanted.databases.iter() {
            let mut comparison = subject.compare();
            let write = match link_of(database, subject, links) {
                Some(link) => self.relink(subject, &mut comparison, database, link, variables),
                None => self
                    .new_database(subject, &mut comparison, database)
                    .filter(|new| self.variable_is_free(subject, &new.variable, variables))
                    .map(Write::CreateDatabase),
            };
            if let Some(write) = write {
                self.change(comparison, write, Vec::new());
            }
        }
    }

    /// Gives the database that comes with the creation, so that it is there for the first start. The others follow.
    pub fn databases_of_new(
        &mut self,
        subject: &Subject,
        creation: &mut Comparison,
        r#type: Option<&str>,
    ) -> Option<NewDatabase> {
        let brings_its_own =
            subject.wanted.recipe.is_some() || matches!(r#type, Some("monorepo" | "docker-compose" | "container"));
        let mut databases = subject.wanted.databases.iter();
        let first = if brings_its_own { None } else { databases.next() };
        for database in databases {
            let mut comparison = subject.compare();
            if let Some(new) = self.new_database(subject, &mut comparison, database) {
                self.change(comparison, Write::CreateDatabase(new), subject.after_creation());
            }
        }
        self.new_database(subject, creation, first?)
    }

    fn relink(
        &mut self,
        subject: &Subject,
        comparison: &mut Comparison,
        database: &Database,
        link: &DatabaseLink,
        variables: &ByName<Variable>,
    ) -> Option<Write> {
        let current = link.variable.as_deref().filter(|name| variables.contains_key(*name));
        let variable = match (&database.env_var, &link.variable) {
            (None, Some(linked)) => linked.clone(),
            _ => database.variable().to_string(),
        };
        let fulfilled = link.exists && current == Some(&variable);
        let old = Value::shown(current.map_or("not linked".into(), |name| format!("linked as {name}")));
        let differs = self.wish(comparison, &field(database), old, wished(database), fulfilled);
        if !link.exists && !self.is_ignored(&subject.resource, &field(database)) {
            self.block_lost(subject, &link.engine, &link.name);
        }
        (differs && link.exists && self.variable_is_free(subject, &variable, variables)).then(|| Write::LinkDatabase {
            engine: link.engine.clone(),
            name: link.name.clone(),
            variable,
            extra_variables: link.extra_variables,
        })
    }

    fn new_database(
        &mut self,
        subject: &Subject,
        comparison: &mut Comparison,
        database: &Database,
    ) -> Option<NewDatabase> {
        let Subject { site, resource, .. } = subject;
        let engine = database.engine.as_str();
        if !self.wish(comparison, &field(database), Value::Unset, wished(database), false) {
            return None;
        }
        if let Some(engines) = self.consult(site, |facts| facts.engines(site)) {
            let refusal = match engines.get(engine) {
                Some(true) => None,
                Some(false) => {
                    Some(format!("{engine} is not installed: run `noust db install {engine}` on the server"))
                }
                None => Some(format!(
                    "the server knows no engine {engine}; {}",
                    suggest(engine, engines.keys().map(String::as_str))
                )),
            };
            if let Some(refusal) = refusal {
                self.block(resource, refusal);
                return None;
            }
        }
        // Dropping a database through Noust takes its link along, so only our memory shows that there was one.
        // Redis has numbered slots, which are never dropped.
        if engine != "redis" && self.was_settled(resource, &field(database), &wished(database)) {
            let name = database.name.as_deref().map_or_else(|| derived_name(subject), str::to_owned);
            if !self.need(site, |facts| facts.all_databases(site))?.contains(&(engine.to_owned(), name.clone())) {
                self.block_lost(subject, engine, &name);
                return None;
            }
        }
        Some(NewDatabase {
            engine: database.engine.clone(),
            name: database.name.as_deref().map(str::to_owned),
            variable: database.variable(),
        })
    }

    fn block_lost(&mut self, subject: &Subject, engine: &str, name: &str) {
        let remedy = "an empty one would hide the loss, so restore it from a backup, or create it by hand";
        self.block(&subject.resource, format_args!("the {engine} database {name} is gone: {remedy}"));
    }

    /// The server makes the database first, and only then finds that it may not overwrite the variable.
    fn variable_is_free(&mut self, subject: &Subject, name: &str, variables: &ByName<Variable>) -> bool {
        let taken = variables.contains_key(name);
        if taken {
            let remedy = "remove the variable in Noust, or give the database another `env_var`";
            self.block(
                &subject.resource,
                format_args!("a database is to be linked as {name}, which holds something else: {remedy}"),
            );
        }
        !taken
    }
}

/// By its name; without one, the likeliest link of the engine that no other entry names.
fn link_of<'l>(database: &Database, subject: &Subject, links: &'l [DatabaseLink]) -> Option<&'l DatabaseLink> {
    let names = |entry: &Database, link: &DatabaseLink| {
        entry.engine.as_str() == link.engine && entry.name.as_deref() == Some(&link.name)
    };
    if database.name.is_some() {
        return links.iter().find(|link| names(database, link));
    }
    let unnamed = links.iter().filter(|link| {
        link.engine == database.engine.as_str() && !subject.wanted.databases.iter().any(|entry| names(entry, link))
    });
    unnamed
        .max_by_key(|link| (link.variable.as_deref() == Some(&database.variable()), link.name == derived_name(subject)))
}

/// What the server calls a database that is given no name.
fn derived_name(subject: &Subject) -> String {
    format!("{}_db", subject.wanted.domain.replace(['.', '-'], "_"))
}

fn field(database: &Database) -> String {
    match &database.name {
        Some(name) => format!("databases.{}.{name}", database.engine),
        None => format!("databases.{}", database.engine),
    }
}

fn wished(database: &Database) -> Value {
    Value::shown(database.env_var.as_ref().map_or("linked".into(), |name| format!("linked as {name}")))
}

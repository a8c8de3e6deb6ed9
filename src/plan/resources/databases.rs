//! Databases and their links. A lost link is drift; a lost database is for a person.

use super::application::Subject;
use crate::documents::manifest::{Application, Database};
use crate::model::diagnostic::suggest;
use crate::model::names::{Domain, ResourceId};
use crate::plan::change::Value;
use crate::plan::facts::{ByName, DatabaseLink, Variable};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::write::NewDatabase;
use crate::plan::{Change, Kind, StepId, Write};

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
            let write = match link_of(database, wanted, links) {
                Some(link) if self.has_version(subject, database) => {
                    self.relink(subject, &mut comparison, database, link, variables)
                }
                Some(_) => None,
                None => self
                    .provide(subject, &mut comparison, database)
                    .filter(|_| self.variable_is_free(subject, &database.variable(), variables)),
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
        let mut carried = None;
        for database in subject.wanted.databases.iter() {
            let mut comparison = subject.compare();
            match self.provide(subject, &mut comparison, database) {
                Some(Write::CreateDatabase(new)) if carried.is_none() && !brings_its_own => {
                    creation.differences.extend(comparison.differences);
                    carried = Some(new);
                }
                Some(write) => drop(self.change(comparison, write, subject.after_creation())),
                None => {}
            }
        }
        carried
    }

    pub fn is_being_linked(&self, application: &ResourceId, database: &Database) -> bool {
        self.step_for(application, database).is_some_and(|step| step.kind() == Some(Kind::AppDatabase))
    }

    /// The planned step that gives the application this database.
    fn step_for(&self, application: &ResourceId, database: &Database) -> Option<StepId> {
        let (field, mut changes) = (field(database), self.plan.changes.iter());
        let names_it = |change: &Change| change.differences.iter().any(|difference| *difference.field == *field);
        changes.find(|change| change.resource == *application && names_it(change)).map(Change::step)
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
        let old = linked_as(current);
        let differs = self.manage(comparison, &field(database), old, wanted_link(database), fulfilled);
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

    /// For a database that the application has no link to.
    fn provide(&mut self, subject: &Subject, comparison: &mut Comparison, database: &Database) -> Option<Write> {
        let (site, engine) = (&subject.site, database.engine.as_str());
        let is_wanted = self.manage(comparison, &field(database), Value::Unset, wanted_link(database), false);
        if !is_wanted || !self.has_engine(subject, database) || !self.has_version(subject, database) {
            return None;
        }
        let listed = self.facts.engines(site).known().and_then(|engines| engines.get(engine));
        let engine = listed.map_or(engine, |listed| &listed.name);
        let name = database.name.as_deref().map_or_else(|| derived_name(&subject.wanted.domain), str::to_owned);
        let sharers = self.desired.manifest.sharers(subject.wanted, database);
        // Dropping a database through Noust takes its link along, so only our memory shows that there was one.
        let mut users = sharers.iter().copied().chain([(subject.wanted, database)]);
        let was_there =
            users.any(|(user, entry)| self.was_settled(&user.resource(), &field(entry), &wanted_link(entry)));
        // Redis has numbered slots, which are neither made nor dropped.
        if database.engine.family() != "redis" && (was_there || !sharers.is_empty()) {
            let exists =
                self.need(site, |facts| facts.all_databases(site))?.contains(&(engine.to_owned(), name.clone()));
            let maker = sharers.iter().find_map(|(sharer, entry)| self.step_for(&sharer.resource(), entry));
            // The server refuses to make a database that belongs to another application.
            if !sharers.is_empty() && (exists || maker.is_some()) {
                comparison.awaits.extend(maker.filter(|_| !exists));
                let variable = database.variable().to_string();
                return Some(Write::LinkDatabase { engine: engine.into(), name, variable, extra_variables: false });
            }
            if !exists && (was_there || self.any_has_link(subject, &sharers)?) {
                self.block_lost(subject, engine, &name);
                return None;
            }
        }
        let name = database.name.as_deref().map(str::to_owned);
        Some(Write::CreateDatabase(NewDatabase {
            engine: database.engine.clone(),
            name,
            variable: database.variable(),
        }))
    }

    fn any_has_link(&mut self, subject: &Subject, sharers: &[(&Application, &Database)]) -> Option<bool> {
        let site = &subject.site;
        let existing = self.facts.applications(site).known()?;
        for (sharer, entry) in sharers.iter().filter(|(sharer, _)| existing.contains_key(&*sharer.domain)) {
            if link_of(entry, sharer, self.need(&subject.resource, |facts| facts.databases(site, &sharer.domain))?)
                .is_some()
            {
                return Some(true);
            }
        }
        Some(false)
    }

    fn has_engine(&mut self, subject: &Subject, database: &Database) -> bool {
        let (site, engine) = (&subject.site, database.engine.as_str());
        let Some(engines) = self.consult(site, |facts| facts.engines(site)) else { return true };
        let refusal = match (engines.get(engine), engine.split_once('@')) {
            (Some(found), _) if found.is_installed => return true,
            (_, Some((family, instance))) => {
                format!("{family} has no instance {instance}: make it with `noust db instance create`")
            }
            (Some(_), None) => format!("{engine} is not installed: run `noust db install {engine}` on the server"),
            (None, None) => {
                format!("the server knows no engine {engine}; {}", suggest(engine, engines.keys().map(String::as_str)))
            }
        };
        self.block(&subject.resource, refusal);
        false
    }

    fn has_version(&mut self, subject: &Subject, database: &Database) -> bool {
        let (site, engine) = (&subject.site, database.engine.as_str());
        let Some(wanted) = database.version() else { return true };
        let Some(engines) = self.need(site, |facts| facts.engines(site)) else { return false };
        let running = engines.get(engine).and_then(|found| found.version.as_deref()).unwrap_or("unknown");
        if !wanted.admits(running) {
            let remedy = "correct `params`, or name an `instance` of that version";
            self.block(&subject.resource, format_args!("the version of {engine} is {running}, not {wanted}: {remedy}"));
        }
        wanted.admits(running)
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

/// On its engine, or else on the instance that was the engine's default when the database was made.
pub fn link_of<'l>(database: &Database, linker: &Application, links: &'l [DatabaseLink]) -> Option<&'l DatabaseLink> {
    let is_on_default = |link: &DatabaseLink| {
        link.is_on_an_instance_of(database.engine.as_str())
            && link.variable.as_deref() == Some(&database.variable())
            && !linker.databases.iter().any(|entry| entry.engine.as_str() == link.engine)
    };
    likeliest(database, linker, links.iter().filter(|link| link.engine == database.engine.as_str()))
        .or_else(|| likeliest(database, linker, links.iter().filter(|link| is_on_default(link))))
}

/// By its name; without one, the likeliest that no other entry names.
fn likeliest<'l>(
    database: &Database,
    linker: &Application,
    mut links: impl Iterator<Item = &'l DatabaseLink>,
) -> Option<&'l DatabaseLink> {
    let names = |entry: &Database, link: &DatabaseLink| {
        entry.engine == database.engine && entry.name.as_deref() == Some(&link.name)
    };
    if database.name.is_some() {
        return links.find(|link| names(database, link));
    }
    links.filter(|link| !linker.databases.iter().any(|entry| names(entry, link))).max_by_key(|link| {
        (link.variable.as_deref() == Some(&database.variable()), link.name == derived_name(&linker.domain))
    })
}

/// What the server calls a database that is given no name.
pub fn derived_name(domain: &Domain) -> String {
    format!("{}_db", domain.replace(['.', '-'], "_"))
}

pub fn linked_as(variable: Option<&str>) -> Value {
    Value::shown(variable.map_or("not linked".into(), |name| format!("linked as {name}")))
}

pub fn field(database: &Database) -> String {
    match &database.name {
        Some(name) => format!("databases.{}.{name}", database.engine),
        None => format!("databases.{}", database.engine),
    }
}

fn wanted_link(database: &Database) -> Value {
    Value::shown(database.env_var.as_ref().map_or("linked".into(), |name| format!("linked as {name}")))
}

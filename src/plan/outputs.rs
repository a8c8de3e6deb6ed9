//! Fills placeholders with what the server says of databases and applications.

use std::collections::BTreeMap;

use super::change::Value;
use super::observation::Reading;
use super::planner::Planner;
use super::resources::databases::link_of;
use super::{Kind, NoteKind, StepId};
use crate::documents::manifest::{
    Application, ApplicationOutput, Database, DatabaseOutput, Input, Output, Referent, Template,
};
use crate::model::names::{CommitId, ResourceId};
use crate::model::secret::Secret;

/// An input, as far as it can be told.
#[derive(Clone)]
pub struct Filled {
    /// Its expression, where it is not known.
    pub text: Secret,
    /// The steps of this plan that make it known.
    pub awaits: Vec<StepId>,
    /// It holds a database's password.
    pub is_secret: bool,
    /// The token may not read that password.
    pub is_withheld: bool,
}

enum Part {
    Known(Secret),
    After(StepId),
    Withheld,
}

/// By application, and then by name.
pub type Outputs = BTreeMap<String, BTreeMap<String, Option<Secret>>>;

impl Filled {
    pub fn known(text: Secret) -> Self {
        Self { text, awaits: Vec::new(), is_secret: false, is_withheld: false }
    }

    pub fn is_known(&self) -> bool {
        self.awaits.is_empty() && !self.is_withheld
    }

    pub fn value(&self) -> Value {
        match self.is_known() {
            true => Value::Hidden(Some(self.text.clone())),
            false => Value::Later { expression: self.text.clone(), reveals: self.is_secret },
        }
    }
}

impl<'a> Planner<'a> {
    /// `resolved` is the input's text, unless it is derived. `None` after a note, or while a fact is still to be read.
    pub fn fill(&mut self, user: &'a Application, input: &Input, resolved: Option<Secret>) -> Option<Filled> {
        match input {
            Input::Derived(template) => self.fill_template(user, template, None),
            _ => resolved.map(Filled::known),
        }
    }

    /// Each application's `outputs`, with `None` for one that is not known.
    pub fn outputs(&mut self, commit: Option<&CommitId>) -> Outputs {
        let applications =
            self.desired.manifest.applications.iter().filter(|application| !application.outputs.is_empty());
        let mut all = Outputs::new();
        for application in applications {
            let key = application.id.as_ref().map_or_else(|| application.resource().to_string(), ToString::to_string);
            for (name, input) in application.outputs.iter() {
                let filled = match &input.value {
                    Input::Derived(template) => self.fill_template(application, template, commit),
                    written => self.desired.values.of(written).map(Filled::known),
                };
                all.entry(key.clone())
                    .or_default()
                    .insert(name.to_string(), filled.filter(Filled::is_known).map(|filled| filled.text));
            }
        }
        all
    }

    fn fill_template(
        &mut self,
        user: &'a Application,
        template: &Template,
        commit: Option<&CommitId>,
    ) -> Option<Filled> {
        // All are looked up before any is missed, so that their facts are read together.
        let parts: Vec<_> = template.outputs().map(|output| self.part(user, output, commit)).collect();
        let mut filled = Filled { is_secret: template.is_secret(), ..Filled::known(template.expression()) };
        let mut texts = Vec::new();
        for part in parts {
            match part? {
                Part::Known(text) => texts.push(text),
                Part::After(step) => filled.awaits.push(step),
                Part::Withheld => filled.is_withheld = true,
            }
        }
        if filled.is_known() {
            let mut texts = texts.into_iter();
            filled.text = template.fill(|_| texts.next().unwrap_or_else(|| Secret::new("")));
        }
        Some(filled)
    }

    fn part(&mut self, user: &'a Application, output: &Output, commit: Option<&CommitId>) -> Option<Part> {
        match self.desired.manifest.referent(user, output).ok()? {
            Referent::Commit => commit.map(|commit| Part::Known(Secret::new(commit.to_string()))),
            Referent::Application(other, ApplicationOutput::Domain) => Some(Part::Known(Secret::new(&*other.domain))),
            Referent::Application(other, ApplicationOutput::Url) => self.url_of(user, other, output),
            Referent::Link(linker, database, name) => self.database_output(user, linker, database, name, output),
        }
    }

    fn url_of(&mut self, user: &Application, other: &Application, output: &Output) -> Option<Part> {
        if let Some(creation) = self.awaited_creation(user, other, output)? {
            return Some(Part::After(creation));
        }
        let site = &other.site();
        let has_no_site = match self.facts.web_sites(site) {
            Reading::Known(sites) => !sites.contains_key(&*other.domain),
            Reading::Unread(_) => true,
            Reading::NotYet => return None,
        };
        if has_no_site && let Some(url) = self.need(site, |facts| facts.url_at_port(site, &other.domain))? {
            return Some(Part::Known(Secret::new(url)));
        }
        let has_tls = self.need(site, |facts| facts.web_sites(site))?.get(&*other.domain).is_some_and(|web| web.tls);
        Some(Part::Known(Secret::new(format!("{}://{}", if has_tls { "https" } else { "http" }, other.domain))))
    }

    fn database_output(
        &mut self,
        user: &Application,
        linker: &Application,
        database: &Database,
        name: DatabaseOutput,
        output: &Output,
    ) -> Option<Part> {
        let (site, resource) = (&linker.site(), linker.resource());
        let linking = StepId::of(Kind::AppDatabase, resource.clone());
        match self.awaited_creation(user, linker, output)? {
            _ if self.is_being_linked(&resource, database) => return Some(Part::After(linking)),
            Some(creation) => return Some(Part::After(creation)),
            None => {}
        }
        let links = self.need(&resource, |facts| facts.databases(site, &linker.domain))?;
        let link = link_of(database, linker, links).filter(|link| link.exists);
        let Some((link, address)) = link.and_then(|link| Some((link, link.address.as_ref()?))) else {
            return self.lacks(user, output, &resource, "has no link to that database");
        };
        let address = match name.is_secret() {
            // A refusal would be audited too.
            true if !self.permits(site, "secrets.reveal") || !self.has_sudo()? => return Some(Part::Withheld),
            true => match self.facts.database_address(site, &linker.domain, &link.engine, &link.name) {
                Reading::Unread(unread) if unread.forbidden => return Some(Part::Withheld),
                reading => self.need(&resource, |_| reading)?,
            },
            false => address,
        };
        Some(Part::Known(match name {
            DatabaseOutput::Host => Secret::new(&*address.host),
            DatabaseOutput::Port => Secret::new(&*address.port),
            DatabaseOutput::Name => Secret::new(&*link.name),
            DatabaseOutput::User => Secret::new(&*address.user),
            DatabaseOutput::Password => address.password.clone(),
            DatabaseOutput::Url => address.url.clone(),
        }))
    }

    /// `Some(None)` if the provider is there. Providers are planned before their users, but for a user itself.
    fn awaited_creation(
        &mut self,
        user: &Application,
        provider: &Application,
        output: &Output,
    ) -> Option<Option<StepId>> {
        let (site, resource) = (&provider.site(), provider.resource());
        if !self.reach(site) {
            return self.lacks(user, output, &resource, "is out of reach");
        }
        let jobs = self.need(site, |facts| facts.active_jobs(site))?;
        let exists = self.need(site, |facts| facts.applications(site))?.contains_key(&*provider.domain);
        if jobs.iter().any(|job| job.creates && job.domain.as_deref() == Some(&provider.domain)) {
            self.note(NoteKind::Busy, user.resource(), format_args!("waits for {resource} to be created"));
            None
        } else if exists {
            Some(None)
        } else if std::ptr::eq(user, provider) || self.is_planned(Kind::AppCreate, &resource) {
            Some(Some(StepId::of(Kind::AppCreate, resource)))
        } else if self.awaits_store(&resource) {
            self.note(NoteKind::Unread, user.resource(), format_args!("waits for {resource} to be created"));
            None
        } else {
            self.lacks(user, output, &resource, "does not exist")
        }
    }

    fn lacks<T>(&mut self, user: &Application, output: &Output, provider: &ResourceId, why: &str) -> Option<T> {
        let waits = self.plan.notes.iter().any(|note| note.kind == NoteKind::Busy && note.about.is(provider));
        let kind = if waits { NoteKind::Busy } else { NoteKind::Blocked };
        self.note(kind, user.resource(), format_args!("{output} is not known, because {provider} {why}"));
        None
    }
}

//! The one kind of deletion: the names and tasks that a declaration's lists leave out, when that is asked for.
//!
//! Each is removed by its own name. The server's `prune` would also take the manifest's, and whatever was added after
//! the plan was read.

use std::collections::BTreeSet;

use crate::documents::declaration::Declaration;
use crate::model::names::{CronName, Domain, ResourceId, Site};
use crate::plan::change::{Difference, Value};
use crate::plan::facts::{ByName, CronJob, DomainRole};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, Write};

impl Planner<'_> {
    pub(super) fn prune_domains(&mut self, subject: &Subject, declaration: &Declaration, roles: &ByName<DomainRole>) {
        if !self.options.prune {
            return;
        }
        let neighbours = self.desired.manifest.applications.iter().filter(|other| other.site() == subject.site);
        let named: BTreeSet<&str> =
            neighbours.flat_map(|other| other.aliases().map(|alias| &*alias.value).chain([&*other.domain])).collect();
        let listed = declaration
            .aliases()
            .chain(declaration.redirects())
            .chain(subject.wanted.aliases())
            .map(|name| &*name.value)
            .collect();
        // It comes with the application, and an export never lists it.
        let www = format!("www.{}", subject.wanted.domain);
        let candidates = roles.iter().filter(|(name, role)| match role {
            DomainRole::Primary => false,
            DomainRole::Redirect if **name == www => false,
            _ => !named.contains(name.as_str()),
        });
        let candidates = candidates.filter_map(|(name, role)| Some((name.parse().ok()?, Value::shown(role))));
        for (name, difference) in self.surplus::<Domain>(subject, "domains", &listed, candidates.collect()) {
            self.remove_domain(subject, &name, vec![difference]);
        }
    }

    pub(super) fn remove_domain(&mut self, subject: &Subject, name: &Domain, differences: Vec<Difference>) {
        let differences = differences.into_iter().map(|difference| Difference { new: Value::Unset, ..difference });
        let comparison = Comparison { differences: differences.collect(), ..subject.compare() };
        self.change(comparison, Write::RemoveDomain(name.clone()), Vec::new());
    }

    pub(super) fn prune_tasks(&mut self, subject: &Subject, declaration: &Declaration, jobs: &ByName<CronJob>) {
        if !self.options.prune || subject.found.is_none() {
            return;
        }
        let Subject { wanted, site, .. } = subject;
        let of_manifest = self
            .desired
            .manifest
            .cron
            .iter()
            .filter(|job| job.site() == *site && job.app.as_ref() == Some(&wanted.domain));
        let listed = declaration.tasks().map(|task| &*task.name).chain(of_manifest.map(|job| &*job.name)).collect();
        let own = jobs.iter().filter(|(_, job)| job.app.as_deref() == Some(&wanted.domain));
        let candidates = own
            .filter_map(|(name, _)| name.parse().ok().filter(|parsed: &CronName| **parsed == **name))
            .filter(|name| !self.manifest_names_job(site, name))
            .filter(|name| !self.is_ignored(&ResourceId::Cron(site.clone(), name.clone()), "command"))
            .map(|name| (name, Value::shown("task")))
            .collect();
        for (name, difference) in self.surplus(subject, "tasks", &listed, candidates) {
            // As the job itself, so that another target's claim to it holds the change.
            let job = ResourceId::Cron(site.clone(), name);
            let comparison =
                Comparison { awaits: Vec::new(), resource: &job, is_new: false, differences: vec![difference] };
            if let Some(change) = self.change(comparison, Write::RemoveTask, vec![subject.step(Kind::DeclarationTasks)])
            {
                change.applications = vec![Some(wanted.domain.to_string())];
            }
        }
    }

    pub(super) fn manifest_names_job(&self, site: &Site, name: &CronName) -> bool {
        self.desired.manifest.cron.iter().any(|job| job.name == *name && job.site() == *site)
    }

    /// The manifest asks for nothing but the list, so that what someone adds to a settled one is drift.
    fn surplus<N: std::ops::Deref<Target = str>>(
        &mut self,
        subject: &Subject,
        section: &str,
        listed: &BTreeSet<&str>,
        mut found: Vec<(N, Value)>,
    ) -> Vec<(N, Difference)> {
        let field = |name: &str| format!("{section}.{name}");
        found.retain(|(name, _)| !listed.contains(&**name) && !self.is_ignored(&subject.resource, &field(name)));
        let (mut whole, only) = (subject.compare(), Value::shown(Vec::from_iter(listed.iter().copied()).join(" ")));
        self.manage(&mut whole, section, Value::Unset, only, found.is_empty());
        let Some(Difference { drifted, .. }) = whole.differences.pop() else { return Vec::new() };
        let removal = |(name, old): (N, Value)| {
            let difference = Difference { field: field(&name).into(), old, new: Value::Unset, drifted };
            (name, difference)
        };
        found.into_iter().map(removal).collect()
    }
}

//! An application as a whole: whether it exists, whether it may be touched, and where it lives.

mod creation;
mod identity;

use std::collections::BTreeSet;

use crate::documents::manifest::Application;
use crate::model::names::{Place, ResourceId, Site};
use crate::plan::change::Value;
use crate::plan::facts::{self, AttemptOutcome};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Kind, NoteKind, StepId, Write};

/// One application of the manifest, beside what the server has of it.
pub struct Subject<'a> {
    pub wanted: &'a Application,
    /// `None` while it is still to be created.
    pub found: Option<&'a facts::Application>,
    pub site: Site,
    pub resource: ResourceId,
}

impl Subject<'_> {
    pub fn compare(&self) -> Comparison<'_> {
        Comparison::of(&self.resource, self.found.is_none())
    }

    pub fn step(&self, kind: Kind) -> StepId {
        StepId::of(kind, self.resource.clone())
    }

    pub fn after_creation(&self) -> Vec<StepId> {
        vec![self.step(Kind::AppCreate)]
    }
}

impl<'a> Planner<'a> {
    pub fn application(&mut self, wanted: &'a Application) {
        let site = wanted.site();
        if !self.reach(&site) {
            return;
        }
        self.foresee_backups(wanted);
        // Jobs are read before applications: a creation that ends between the two reads is then seen in one of them.
        let Some(jobs) = self.need(&site, |facts| facts.active_jobs(&site)) else { return };
        let Some(applications) = self.need(&site, |facts| facts.applications(&site)) else { return };
        let subject = Subject { wanted, found: applications.get(&*wanted.domain), site, resource: wanted.resource() };

        if let Some(job) = jobs.iter().find(|job| job.domain.as_deref() == Some(&wanted.domain)) {
            return self.note(NoteKind::Busy, &subject.resource, format_args!("left alone while job {} runs", job.id));
        }
        let mut existence = Comparison::of(&subject.resource, false);
        let missing =
            self.manage(&mut existence, "domain", Value::Unset, Value::shown(&wanted.domain), subject.found.is_some());
        match subject.found {
            Some(found) => self.existing_application(&subject, found),
            None if missing => self.new_application(&subject, existence.differences),
            None => self.skipped_fields = true,
        }
    }

    fn existing_application(&mut self, subject: &Subject<'a>, found: &'a facts::Application) {
        if self.is_half_created(subject, found) {
            let domain = &subject.wanted.domain;
            let remedy = format!(
                "remove the remains with `noust delete {domain}`, files included, and it will be created again"
            );
            return self.block(&subject.resource, format_args!("its first deployment was interrupted: {remedy}"));
        }
        self.revival(subject, found);
        let awaits_source = self.source_of_stand_in(subject, found);
        let has_origin = awaits_source || self.same_origin(subject, found);
        if has_origin && !awaits_source {
            self.branch(subject, found);
        }
        let place = self.move_application(subject, found);
        self.limits_of_existing(subject, found);
        self.health_of_existing(subject, found);
        self.declared_settings(subject, found);
        self.aliases(subject);
        self.databases(subject);
        self.variables_of_existing(subject, &place);
        self.declared_variables(subject, &place);
        self.files(subject, Some(&found.r#type));
        self.declared_sections(subject);
        self.backups(subject);
        // Whoever owns the source does not thereby own the revision.
        if has_origin || self.is_ignored(&subject.resource, "source") {
            self.revision(subject, found);
        }
        self.liveness(subject, found);
    }

    /// No job runs, the last deployment never ended, and none before it succeeded.
    fn is_half_created(&mut self, subject: &Subject, found: &facts::Application) -> bool {
        found.last_deployment.is_some_and(|attempt| attempt.outcome != AttemptOutcome::Succeeded)
            && (found.is_stopped() || found.is_static())
            && self.release(subject).is_some_and(|release| !release.exists)
    }

    pub fn release(&mut self, subject: &Subject) -> Option<&'a facts::Release> {
        self.need(&subject.resource, |facts| facts.release(&subject.site, &subject.wanted.domain))
    }

    /// Gives the place that the application will be in.
    fn move_application(&mut self, subject: &Subject, found: &facts::Application) -> Place {
        let mut comparison = subject.compare();
        let mut place = found.place.clone();
        self.overlay_place(&mut comparison, &mut place, subject.wanted);
        if place == found.place {
            return place;
        }
        let Some(after) = self.ensure_place(&subject.site, &place) else { return found.place.clone() };
        self.change(comparison, Write::Move(place.clone()), after);
        place
    }

    fn overlay_place(&mut self, comparison: &mut Comparison, place: &mut Place, wanted: &Application) {
        self.replace(comparison, "team", &mut place.team, wanted.team.clone());
        self.replace(comparison, "project", &mut place.project, wanted.project.clone());
        self.replace(comparison, "environment", &mut place.environment, wanted.environment.clone());
    }

    pub fn unmanaged_applications(&mut self) {
        let manifest = &self.desired.manifest;
        let named: BTreeSet<_> = manifest.applications.iter().map(|wanted| (wanted.site(), &*wanted.domain)).collect();
        let sites: BTreeSet<_> = named.iter().map(|(site, _)| site.clone()).chain([Site::HERE]).collect();
        for site in sites {
            if !self.reach(&site) || self.consult(&site, |facts| facts.active_jobs(&site)).is_none() {
                continue;
            }
            let listed = self.consult(&site, |facts| facts.applications(&site));
            for (domain, found) in listed.into_iter().flatten() {
                let is_ours = || {
                    ResourceId::application(&site.qualify(domain))
                        .is_ok_and(|own| self.is_to_go(&own, "domain") || self.plan.retired.contains(&own))
                };
                let is_in_scope = self.options.ownership.scope.as_ref().is_none_or(|scope| scope.covers_domain(domain));
                if !found.is_preview && !named.contains(&(site.clone(), domain)) && is_in_scope && !is_ours() {
                    self.note(NoteKind::Unmanaged, site.qualify(domain), "");
                }
            }
        }
    }
}

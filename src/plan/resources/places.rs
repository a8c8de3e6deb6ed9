//! Projects and environments, whether listed for their own sake or named by an application.

use crate::documents::manifest::Project;
use crate::model::names::{Place, ResourceId, Site, Slug};
use crate::plan::change::Value;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Kind, NoteKind, StepId, Write};

impl Planner<'_> {
    pub fn project(&mut self, project: &Project) {
        let site = &Site::HERE;
        if !self.reach(site)
            || !self.ensure_project(site, &project.team, &project.project, project.name.as_deref(), false)
        {
            return;
        }
        for environment in project.environments.iter() {
            let place = Place {
                team: project.team.clone(),
                project: project.project.clone(),
                environment: environment.clone(),
            };
            self.ensure_environment(site, &place, false);
        }
    }

    /// Plans what is missing of an application's place. Gives the steps to wait for, unless it cannot be had.
    pub fn ensure_place(&mut self, site: &Site, place: &Place) -> Option<Vec<StepId>> {
        self.ensure_project(site, &place.team, &place.project, None, true).then(|| {
            self.ensure_environment(site, place, true);
            vec![
                project_step(site, place),
                StepId::of(Kind::EnvironmentCreate, ResourceId::Environment(site.clone(), place.clone())),
            ]
        })
    }

    /// Whether the team is there to put `resource` in.
    pub fn team_exists(&mut self, site: &Site, team: &Slug, resource: &ResourceId) -> bool {
        let Some(teams) = self.need(site, |facts| facts.teams(site)) else { return false };
        let exists = teams.contains(&**team);
        if !exists && self.absence_is_certain(site, resource, format_args!("the token does not see the team {team}")) {
            self.block(
                resource,
                format_args!("the team {team} does not exist: create it with `noust team create {team}`"),
            );
        }
        exists
    }

    fn ensure_project(&mut self, site: &Site, team: &Slug, project: &Slug, name: Option<&str>, needed: bool) -> bool {
        let resource = ResourceId::Project(site.clone(), team.clone(), project.clone());
        let Some(projects) = self.need(site, |facts| facts.projects(site)) else { return false };
        let found = projects.get(&(team.clone(), project.clone()));
        if let (Some(found), Some(name)) = (found, name)
            && found.name != name
        {
            self.note(
                NoteKind::Warning,
                &resource,
                format_args!("is called \"{}\"; `name` only counts when it is created", found.name),
            );
        }
        if self.is_planned(Kind::ProjectCreate, &resource) {
            return true;
        }
        let name = name.unwrap_or(project).to_owned();
        let mut comparison = Comparison::of(&resource, needed);
        if self.manage(&mut comparison, "project", Value::Unset, Value::shown(project), found.is_some())
            && self.team_exists(site, team, &resource)
        {
            self.change(comparison, Write::Project { team: team.clone(), project: project.clone(), name }, Vec::new());
            return true;
        }
        found.is_some()
    }

    fn ensure_environment(&mut self, site: &Site, place: &Place, needed: bool) {
        let resource = ResourceId::Environment(site.clone(), place.clone());
        let project = self
            .facts
            .projects(site)
            .known()
            .and_then(|projects| projects.get(&(place.team.clone(), place.project.clone())));
        let exists = match project {
            Some(project) => project.environments.contains(&*place.environment),
            None => place.environment == Slug::production(),
        };
        let mut comparison = Comparison::of(&resource, needed || project.is_none());
        self.manage(&mut comparison, "environment", Value::Unset, Value::shown(&place.environment), exists);
        if !comparison.differences.is_empty() && !self.is_planned(Kind::EnvironmentCreate, &resource) {
            self.change(comparison, Write::Environment(place.clone()), vec![project_step(site, place)]);
        }
    }
}

fn project_step(site: &Site, place: &Place) -> StepId {
    StepId::of(Kind::ProjectCreate, ResourceId::Project(site.clone(), place.team.clone(), place.project.clone()))
}

//! Answers each of the planner's questions with the fewest calls.

mod access;
mod applications;
mod catalogue;
mod databases;
mod files;
mod schedules;

use serde::de::DeserializeOwned;

use super::{Api, ApiError, wire};
use crate::model::names::Site;
use crate::plan::{Fact, Query, Topic, facts};

type Answer<T> = Result<T, ApiError>;

impl Api {
    pub async fn read(&self, Query { site, topic }: &Query) -> Answer<Fact> {
        Ok(match topic {
            Topic::Permissions => Fact::Permissions(self.permissions(site).await?),
            Topic::Token => Fact::Token(self.token(site).await?),
            Topic::Sudo => Fact::Sudo(self.sudo(site).await?),
            Topic::SeesAll => Fact::SeesAll(self.get::<wire::Membership>(site, "/teams/mine").await?.sees_all),
            Topic::HostAccess => {
                Fact::HostAccess(self.get::<wire::Ceiling>(site, "/auth/fleet/self").await?.host_access)
            }
            Topic::Freezes => Fact::Freezes(self.freezes(site).await?),
            Topic::ActiveJobs => Fact::ActiveJobs(self.active_jobs(site).await?),
            Topic::Teams => Fact::Teams(self.list(site, "/teams", |team: wire::Team| team.slug).await?),
            Topic::Projects => Fact::Projects(self.list(site, "/projects", project).await?),
            Topic::Nodes => Fact::Nodes(self.list(site, "/nodes", node).await?),
            Topic::Placements => Fact::Placements(self.list(site, "/fleet/placements", placement).await?),
            Topic::Applications => Fact::Applications(self.applications(site).await?),
            Topic::WebSites => Fact::WebSites(self.web_sites(site).await?),
            Topic::Variables(domain) => Fact::Variables(self.variables(site, domain).await?),
            Topic::DifferingSecrets(domain, values) => {
                Fact::DifferingSecrets(self.differing_secrets(site, domain, values).await?)
            }
            Topic::Declaration(domain) => Fact::Declaration(self.declaration(site, domain).await?),
            Topic::Mounts(domain) => Fact::Mounts(self.mounts(site, domain).await?),
            Topic::FileContent(domain, target, _) => Fact::FileContent(self.file_content(site, domain, target).await?),
            Topic::Domains(domain) => Fact::Domains(self.domains(site, domain).await?),
            Topic::Databases(domain) => Fact::Databases(self.links(site, domain).await?),
            Topic::DatabaseAddress(domain, engine, name) => {
                Fact::DatabaseAddress(self.database_address(site, domain, engine, name).await?)
            }
            Topic::Health(domain) => Fact::Health(self.health(site, domain).await?),
            Topic::Pending(domain) => Fact::Pending(self.pending(site, domain).await?),
            Topic::Release(domain) => Fact::Release(self.release(site, domain).await?),
            Topic::Backups => Fact::Backups(self.backups(site).await?),
            Topic::CronJobs => Fact::CronJobs(self.cron_jobs(site).await?),
            Topic::Calendar(calendar) => Fact::Calendar(self.calendar(site, calendar).await?),
            Topic::Cores => Fact::Cores(self.get::<wire::Cpu>(site, "/system/cpu").await?.cores),
            Topic::Engines => Fact::Engines(self.list(site, "/databases/engines", engine).await?),
            Topic::AllDatabases => Fact::AllDatabases(self.all_databases(site).await?),
            Topic::Types => Fact::Types(self.list(site, "/apps/types", |known: wire::Type| known.r#type).await?),
            Topic::Recipes => Fact::Recipes(self.recipes(site).await?),
            Topic::InstalledRecipes => Fact::InstalledRecipes(
                self.list(site, "/recipes/installed", |found: wire::InstalledRecipe| (found.domain, found.recipe))
                    .await?,
            ),
            Topic::SharedVariables(scope) => Fact::SharedVariables(self.shared_variables(site, scope).await?),
            Topic::Source(source, branch) => Fact::Source(self.inspect_source(site, source, branch.as_deref()).await?),
            Topic::Branch(domain, source, branch) => {
                Fact::Branch(self.inspect_branch(site, domain, source, branch).await?)
            }
        })
    }

    pub(super) async fn items<W: DeserializeOwned>(&self, site: &Site, route: &str) -> Answer<std::vec::IntoIter<W>> {
        Ok(self.get::<wire::Listing<W>>(site, route).await?.items.into_iter())
    }

    async fn list<W: DeserializeOwned, T, C: FromIterator<T>>(
        &self,
        site: &Site,
        route: &str,
        convert: impl Fn(W) -> T,
    ) -> Answer<C> {
        Ok(self.items(site, route).await?.map(convert).collect())
    }
}

fn project(project: wire::Project) -> ((crate::model::names::Slug, crate::model::names::Slug), facts::Project) {
    (
        (project.team, project.slug),
        facts::Project { name: project.name, environments: project.environments.into_iter().collect() },
    )
}

fn engine(engine: wire::Engine) -> (String, facts::Engine) {
    (engine.name, facts::Engine { is_installed: engine.installed, version: given(engine.version) })
}

fn node(node: wire::Node) -> (String, facts::Node) {
    (node.name, facts::Node { team: node.team, labels: node.labels.unwrap_or_default() })
}

fn placement(placement: wire::Placement) -> (String, facts::Placement) {
    let wire::Placement { domain, nodes, labels, serial, max_failures, canary, rollback_on_failure } = placement;
    (domain, facts::Placement { nodes, labels, serial, max_failures, canary, rollback_on_failure })
}

/// The server says "unset" with an empty text as often as with null.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn keep(all: serde_json::Map<String, serde_json::Value>, fields: &[&str]) -> facts::Kept {
    // A new map, since the old one would keep the room of all that is dropped.
    facts::Kept(all.into_iter().filter(|(field, _)| fields.contains(&field.as_str())).collect())
}

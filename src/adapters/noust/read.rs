//! Which resource answers each of the planner's questions.

use super::resources::{
    access, applications, backups, calendars, cron, databases, declarations, diagnosis, domains, files, fleet, freezes,
    jobs, places, releases, revisions, settings, sources, standby, variables,
};
use super::{Api, ApiError};
use crate::plan::{Fact, Query, Topic};

impl Api {
    pub async fn read(&self, Query { site, topic }: &Query) -> Result<Fact, ApiError> {
        Ok(match topic {
            Topic::Permissions => Fact::Permissions(self.permissions(site).await?),
            Topic::Token => Fact::Token(access::token(self, site).await?),
            Topic::Sudo => Fact::Sudo(access::has_sudo(self, site).await?),
            Topic::ApprovalPolicy => Fact::ApprovalPolicy(self.approval_policy().await?.unwrap_or_default()),
            Topic::SeesAll => Fact::SeesAll(access::sees_all(self, site).await?),
            Topic::HostAccess => Fact::HostAccess(access::has_host_access(self, site).await?),
            Topic::Freezes => Fact::Freezes(freezes::active(self, site).await?),
            Topic::ActiveJobs => Fact::ActiveJobs(jobs::active(self, site).await?),
            Topic::Applications => Fact::Applications(applications::list(self, site).await?),
            Topic::Backups => Fact::Backups(backups::list(self, site).await?),
            Topic::Calendar(calendar) => Fact::Calendar(calendars::normal_form(self, site, calendar).await?),
            Topic::CronJobs => Fact::CronJobs(cron::list(self, site).await?),
            Topic::Engines => Fact::Engines(databases::engines(self, site).await?),
            Topic::AllDatabases => Fact::AllDatabases(databases::list(self, site).await?),
            Topic::Databases(domain) => Fact::Databases(databases::links(self, site, domain).await?),
            Topic::DatabaseAddress(domain, engine, name) => {
                Fact::DatabaseAddress(databases::address(self, site, domain, engine, name).await?)
            }
            Topic::Declaration(domain) => Fact::Declaration(declarations::export(self, site, domain).await?),
            Topic::Domains(domain) => Fact::Domains(domains::list(self, site, domain).await?),
            Topic::UrlAtPort(domain) => Fact::UrlAtPort(domains::url_at_port(self, site, domain).await?),
            Topic::WebSites => Fact::WebSites(domains::web_sites(self, site).await?),
            Topic::Mounts(domain) => Fact::Mounts(files::mounts(self, site, domain).await?),
            Topic::FileContent(domain, target, _) => {
                Fact::FileContent(files::content(self, site, domain, target).await?)
            }
            Topic::Nodes => Fact::Nodes(fleet::nodes(self, site).await?),
            Topic::Placements => Fact::Placements(fleet::placements(self, site).await?),
            Topic::Teams => Fact::Teams(places::teams(self, site).await?),
            Topic::Projects => Fact::Projects(places::projects(self, site).await?),
            Topic::Pause(domain) => Fact::Pause(standby::pause(self, site, domain).await?),
            Topic::Processes(domain) => Fact::Processes(standby::processes(self, site, domain).await?),
            Topic::Replicas(domain) => Fact::Replicas(standby::replicas(self, site, domain).await?),
            Topic::Vitals(domain) => Fact::Vitals(diagnosis::vitals(self, site, domain).await?),
            Topic::SecretValue(domain, name) => Fact::SecretValue(variables::reveal(self, site, domain, name).await?),
            Topic::Pending(domain) => Fact::Pending(releases::pending(self, site, domain).await?),
            Topic::Release(domain) => Fact::Release(releases::live(self, site, domain).await?),
            Topic::Code(domain, _) => Fact::Code(revisions::code(self, site, domain).await?),
            Topic::DeploysItself(domain) => Fact::DeploysItself(revisions::deploys_itself(self, site, domain).await?),
            Topic::Head(domain, source, branch) => {
                Fact::Head(sources::head(self, site, domain.as_ref(), source, branch.as_deref()).await?)
            }
            Topic::Health(domain) => Fact::Health(settings::health(self, site, domain).await?),
            Topic::Cores => Fact::Cores(settings::cores(self, site).await?),
            Topic::Types => Fact::Types(sources::types(self, site).await?),
            Topic::Recipes => Fact::Recipes(sources::recipes(self, site).await?),
            Topic::InstalledRecipes => Fact::InstalledRecipes(sources::installed_recipes(self, site).await?),
            Topic::Source(source, branch) => {
                Fact::Source(sources::inspect(self, site, source, branch.as_deref()).await?)
            }
            Topic::Branch(domain, source, branch) => {
                Fact::Branch(sources::inspect_branch(self, site, domain, source, branch).await?)
            }
            Topic::Variables(domain) => Fact::Variables(variables::list(self, site, domain).await?),
            Topic::DifferingSecrets(domain, values) => {
                Fact::DifferingSecrets(variables::differing(self, site, domain, values).await?)
            }
            Topic::SharedVariables(scope) => Fact::SharedVariables(variables::shared(self, site, scope).await?),
        })
    }
}

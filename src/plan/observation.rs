//! What is known of a server, as facts that are learnt and forgotten one at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::Invalidation;
use super::facts::*;
use super::packing::PackedFacts;
use crate::documents::declaration::Exported;
use crate::model::names::{Calendar, Domain, Revision, Site, Slug, VariableName};
use crate::model::secret::Secret;

/// Declares each thing that can be asked, the type of its answer, and the way to look it up.
macro_rules! topics {
    ($($(#[$doc:meta])* $lookup:ident: $topic:ident $(($($argument:ident: $input:ty),+))? -> $answer:ty,)+) => {
        /// Ordered slowest first, which is the order in which they are best read.
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Topic {
            $($(#[$doc])* $topic $(($($input),+))?,)+
        }

        #[derive(Debug, Clone, borsh::BorshSerialize, borsh::BorshDeserialize)]
        pub enum Fact {
            $($topic($answer),)+
        }

        impl<'a> Lookup<'a> {
            $(#[allow(clippy::ptr_arg, reason = "the argument is cloned into the query")]
            pub fn $lookup(&mut self, site: &Site $($(, $argument: &$input)+)?) -> Reading<'a, $answer> {
                let topic = Topic::$topic $(($($argument.clone()),+))?;
                match self.find(Query { site: site.clone(), topic }) {
                    Some(Ok(Fact::$topic(answer))) => Reading::Known(answer),
                    Some(Err(unread)) => Reading::Unread(unread),
                    _ => Reading::NotYet,
                }
            })+
        }
    };
}

topics! {
    backups: Backups -> ByName<BackupSchedule>,
    cron_jobs: CronJobs -> ByName<CronJob>,
    cores: Cores -> u32,
    /// Engine and name of each database on the server.
    all_databases: AllDatabases -> BTreeSet<(String, String)>,
    engines: Engines -> ByName<Engine>,
    permissions: Permissions -> Names,
    token: Token -> Token,
    /// Whether a call that needs sudo mode gets through.
    sudo: Sudo -> bool,
    approval_policy: ApprovalPolicy -> ApprovalPolicy,
    /// Whether lists hold all teams' things, so that what they lack does not exist.
    sees_all: SeesAll -> bool,
    host_access: HostAccess -> bool,
    active_jobs: ActiveJobs -> Vec<ActiveJob>,
    applications: Applications -> ByName<Application>,
    web_sites: WebSites -> ByName<WebSite>,
    freezes: Freezes -> Vec<Freeze>,
    teams: Teams -> Names,
    projects: Projects -> BTreeMap<(Slug, Slug), Project>,
    nodes: Nodes -> ByName<Node>,
    placements: Placements -> ByName<Placement>,
    types: Types -> Names,
    /// Each recipe's type of application, or why it is not available.
    recipes: Recipes -> ByName<Judgement>,
    /// The recipe that each domain was installed from.
    installed_recipes: InstalledRecipes -> ByName<String>,
    /// Of the server, a team, a project or an environment, by the length of the path.
    shared_variables: SharedVariables(scope: Vec<Slug>) -> Names,
    /// Its normal form.
    calendar: Calendar(calendar: Calendar) -> Judgement,
    /// The type of application that a source holds.
    source: Source(source: Secret, branch: Option<String>) -> Judgement,
    /// Whether an application's source has the branch.
    branch: Branch(domain: Domain, source: Secret, branch: String) -> Judgement,
    /// The commit at the head of a branch, asked through the application if there is one.
    head: Head(domain: Option<Domain>, source: Secret, branch: Option<String>) -> Option<Revision>,
    databases: Databases(domain: Domain) -> Vec<DatabaseLink>,
    /// With its password. The server audits each asking.
    database_address: DatabaseAddress(domain: Domain, engine: String, name: String) -> DatabaseAddress,
    variables: Variables(domain: Domain) -> ByName<Variable>,
    /// Which of these secrets differ from the application's. The server audits each asking.
    differing_secrets: DifferingSecrets(domain: Domain, values: BTreeMap<VariableName, Secret>) -> Names,
    /// A variable that the server hides, as it was written. The server audits each asking.
    secret_value: SecretValue(domain: Domain, name: VariableName) -> Option<Secret>,
    declaration: Declaration(domain: Domain) -> Exported,
    /// Or why the application takes none.
    mounts: Mounts(domain: Domain) -> Result<Mounts, String>,
    /// A file's text, if it is text, for as long as it has this stamp. The server audits each asking.
    file_content: FileContent(domain: Domain, target: String, stamp: Stamp) -> Option<Secret>,
    domains: Domains(domain: Domain) -> ByName<DomainRole>,
    /// Its address, on a host that serves it without a web server.
    url_at_port: UrlAtPort(domain: Domain) -> Option<String>,
    health: Health(domain: Domain) -> Kept,
    /// The reason for which its deploys are paused, if they are.
    pause: Pause(domain: Domain) -> Option<String>,
    /// Whether a webhook, a tag or a schedule makes the server deploy it.
    deploys_itself: DeploysItself(domain: Domain) -> bool,
    /// How many copies each of its workers has.
    processes: Processes(domain: Domain) -> ByName<u32>,
    replicas: Replicas(domain: Domain) -> u32,
    vitals: Vitals(domain: Domain) -> Vitals,
    pending: Pending(domain: Domain) -> Pending,
    release: Release(domain: Domain) -> Release,
    /// For as long as this is its last deployment, with whether that has ended.
    code: Code(domain: Domain, deployment: Option<(u64, bool)>) -> Code,
}

impl Topic {
    /// The one application that it is about.
    pub fn application(&self) -> Option<&Domain> {
        match self {
            Self::Branch(domain, ..)
            | Self::Databases(domain)
            | Self::DatabaseAddress(domain, ..)
            | Self::Variables(domain)
            | Self::DifferingSecrets(domain, _)
            | Self::Declaration(domain)
            | Self::Mounts(domain)
            | Self::FileContent(domain, ..)
            | Self::Domains(domain)
            | Self::UrlAtPort(domain)
            | Self::Health(domain)
            | Self::SecretValue(domain, _)
            | Self::Pause(domain)
            | Self::DeploysItself(domain)
            | Self::Code(domain, _)
            | Self::Head(Some(domain), ..)
            | Self::Processes(domain)
            | Self::Replicas(domain)
            | Self::Vitals(domain)
            | Self::Pending(domain)
            | Self::Release(domain) => Some(domain),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub topic: Topic,
    pub site: Site,
}

/// Why a fact could not be had.
#[derive(Debug, Clone, PartialEq)]
pub struct Unread {
    pub reason: String,
    /// The token may not read it, so asking again is of no use.
    pub forbidden: bool,
}

pub enum Reading<'a, T> {
    Known(&'a T),
    Unread(&'a Unread),
    NotYet,
}

impl<'a, T> Reading<'a, T> {
    pub fn known(self) -> Option<&'a T> {
        if let Self::Known(fact) = self { Some(fact) } else { None }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Observation {
    facts: BTreeMap<Query, Learnt>,
    packed: PackedFacts,
    generation: u64,
}

#[derive(Debug, Clone)]
struct Learnt {
    answer: Answer,
    generation: u64,
}

#[derive(Debug, Clone)]
enum Answer {
    /// Learnt since the observation last rested.
    Loose(Box<Fact>),
    Packed {
        place: usize,
    },
    Unread(Box<Unread>),
}

impl Observation {
    pub fn learn(&mut self, query: Query, answer: Result<Fact, Unread>) {
        let answer = answer.map_or_else(|unread| Answer::Unread(unread.into()), |fact| Answer::Loose(fact.into()));
        self.facts.insert(query, Learnt { answer, generation: self.generation });
    }

    /// Gives back all the memory that it can until the next plan.
    pub fn rest(&mut self) {
        let answers = || self.facts.values().map(|learnt| &learnt.answer);
        let still_packed = answers().filter(|answer| matches!(answer, Answer::Packed { .. })).count();
        if still_packed == self.packed.count() && !answers().any(|answer| matches!(answer, Answer::Loose(_))) {
            return self.packed.rest();
        }
        self.packed = PackedFacts::of(&Vec::from_iter(answers().filter_map(|answer| self.open(answer).ok())));
        let known = self.facts.values_mut().filter(|learnt| !matches!(learnt.answer, Answer::Unread(_)));
        known.enumerate().for_each(|(place, learnt)| learnt.answer = Answer::Packed { place });
        // A map that is built in one go has full nodes.
        self.facts = std::mem::take(&mut self.facts).into_iter().collect();
    }

    fn open<'a>(&'a self, answer: &'a Answer) -> Result<&'a Fact, &'a Unread> {
        match answer {
            Answer::Loose(fact) => Ok(fact),
            Answer::Packed { place } => Ok(self.packed.get(*place)),
            Answer::Unread(unread) => Err(unread),
        }
    }

    pub fn forget(&mut self, stale: impl Fn(&Query) -> bool) {
        self.facts.retain(|query, _| !stale(query));
    }

    /// Forgets the failures that may have passed.
    pub fn forget_failures(&mut self) {
        self.facts.retain(|_, learnt| !matches!(&learnt.answer, Answer::Unread(unread) if !unread.forbidden));
    }

    /// From now on, all that is known so far is too old to write from.
    pub fn age(&mut self) {
        self.generation += 1;
    }

    /// Forgets those of the stale facts that have aged, and says whether there were any.
    pub fn forget_aged(&mut self, stale: &[Invalidation]) -> bool {
        let before = self.facts.len();
        self.facts.retain(|query, learnt| {
            learnt.generation == self.generation || !stale.iter().any(|stale| stale.covers(query))
        });
        self.facts.len() < before
    }

    /// Changes when the fact is forgotten, or learnt again after [`Self::age`].
    pub fn generation_of(&self, query: &Query) -> Option<u64> {
        self.facts.get(query).map(|learnt| learnt.generation)
    }

    pub fn queries(&self) -> impl DoubleEndedIterator<Item = &Query> {
        self.facts.keys()
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup { observation: self, consulted: BTreeSet::new(), missing: BTreeSet::new() }
    }
}

/// Looks facts up, and remembers which were wanted.
pub struct Lookup<'a> {
    observation: &'a Observation,
    pub consulted: BTreeSet<Query>,
    pub missing: BTreeSet<Query>,
}

impl<'a> Lookup<'a> {
    fn find(&mut self, query: Query) -> Option<Result<&'a Fact, &'a Unread>> {
        let answer = self.observation.facts.get(&query).map(|learnt| self.observation.open(&learnt.answer));
        if answer.is_none() {
            self.missing.insert(query.clone());
        }
        self.consulted.insert(query);
        answer
    }
}

//! A server as a table of facts. A question that the table does not answer fails the test.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::str::FromStr;

use crate::model::names::{Calendar, Domain, Place, Site, Slug};
use crate::model::secret::Secret;
use crate::plan::facts::{Application, ByName, Names, Token, Variable};
use crate::plan::{Fact, Kind, Query, RunState, Topic, Unread};

pub const SOURCE: &str = "https://git.test/a.git";
/// The normal form of `daily`.
pub const DAILY: &str = "*-*-* 02:00:00";

/// `facts![Cores => 2, Domains(a_test()) => roles]` pairs each topic with its answer.
macro_rules! facts {
    ($($topic:ident $(($($argument:expr),+))? => $answer:expr),+ $(,)?) => {
        [$(($crate::plan::Topic::$topic $(($($argument),+))?, $crate::plan::Fact::$topic($answer))),+]
    };
}
pub(super) use facts;

#[derive(Debug, Clone)]
pub struct Server(BTreeMap<Query, Result<Fact, Unread>>);

impl Server {
    /// With nothing on it, and a token that may do everything.
    pub fn empty() -> Self {
        let permissions = Kind::ALL.iter().map(|kind| kind.spec().permission).chain([
            "secrets.reveal",
            "apps.deploy",
            "backups.manage",
            "databases.manage",
        ]);
        let calendars = Calendar::ALIASES
            .iter()
            .map(|(alias, normal)| (Topic::Calendar(name(alias)), Fact::Calendar(Ok((*normal).into()))));
        Self(BTreeMap::new()).with(calendars).with(facts![
                    Permissions => names(permissions),
                    Token => Token { sudo: Some(true), expires_at: None },
                    Sudo => true,
                    ApprovalPolicy => Default::default(),
                    SeesAll => true,
                    ActiveJobs => Vec::new(),
                    Freezes => Vec::new(),
                    Applications => ByName::new(),
                    WebSites => ByName::new(),
                    CronJobs => ByName::new(),
                    Backups => ByName::new(),
                    Pause(a_test()) => None,
        Types => names(["python", "static"]),
                    Source(Secret::new(SOURCE), None) => Ok("python".into()),
                ])
    }

    /// With `a.test` running on it.
    pub fn running() -> Self {
        Self::having(running())
    }

    pub fn having(application: Application) -> Self {
        Self::empty().with(facts![Applications => by_name([("a.test", application)])])
    }

    pub fn with(self, facts: impl IntoIterator<Item = (Topic, Fact)>) -> Self {
        self.with_on(&Site::HERE, facts)
    }

    pub fn with_on(mut self, site: &Site, facts: impl IntoIterator<Item = (Topic, Fact)>) -> Self {
        self.0.extend(facts.into_iter().map(|(topic, fact)| (Query { topic, site: site.clone() }, Ok(fact))));
        self
    }

    pub fn failing(self, topic: Topic) -> Self {
        self.unable(topic, Unread { reason: "the server answered 500".into(), forbidden: false })
    }

    pub fn forbidding(self, topic: Topic) -> Self {
        self.unable(topic, Unread { reason: "the token may not read that".into(), forbidden: true })
    }

    fn unable(mut self, topic: Topic, unread: Unread) -> Self {
        self.0.insert(Query { topic, site: Site::HERE }, Err(unread));
        self
    }

    pub fn answer(&self, query: &Query) -> Result<Fact, Unread> {
        self.0.get(query).unwrap_or_else(|| panic!("the fixture has no answer to {query:?}")).clone()
    }
}

pub fn running() -> Application {
    Application {
        r#type: "python".into(),
        source: Some(Secret::new(SOURCE)),
        branch: Some("main".into()),
        port: Some(3000),
        place: Place { team: Slug::default_owner(), project: Slug::default_owner(), environment: Slug::production() },
        limits: Default::default(),
        gate: Default::default(),
        status: RunState::Running,
        last_deployment: None,
        is_preview: false,
        starts_at_boot: true,
        is_blue_green: false,
        builds_releases: true,
        is_stand_in: false,
        unit: Some("a-test".into()),
        account: None,
        folder: None,
    }
}

pub fn plain(value: &str) -> Variable {
    Variable { value: Some(Secret::new(value)), expression: None }
}

pub fn a_test() -> Domain {
    name("a.test")
}

pub fn name<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> Names {
    names.into_iter().map(String::from).collect()
}

pub fn by_name<'a, T>(entries: impl IntoIterator<Item = (&'a str, T)>) -> ByName<T> {
    entries.into_iter().map(|(name, entry)| (name.into(), entry)).collect()
}

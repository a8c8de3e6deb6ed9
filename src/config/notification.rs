use super::{Config, HostPath};
use crate::documents::manifest::Source;
use crate::documents::yaml::{Located, NonEmpty, record};
use crate::model::names::ConfigName;
use crate::policy::messages::{Notice, NoticeEvent, ReceiverKind};

record! {
    pub struct Receiver {
        /// The format that it takes.
        kind: ReceiverKind,
        /// Where it is posted. It is a secret: whoever knows a chat's webhook can write there.
        url: Located<Source>,
        /// For ntfy and json: sent as a bearer token.
        token: Option<Located<Source>>,
        /// For json: the key of the signature.
        secret: Option<Located<Source>>,
        /// Certificates that replace the system's authorities.
        ca_file: Option<Located<HostPath>>,
        /// The targets that it hears of: all by default.
        targets: Option<NonEmpty<Located<ConfigName>>>,
        /// The events that it hears of: all by default.
        events: Option<NonEmpty<NoticeEvent>>,
    }
}

impl Receiver {
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        [&self.url].into_iter().chain(&self.token).chain(&self.secret)
    }

    /// A group stands for its members, and who hears of a member hears of the rollouts that it is in.
    pub fn wants(&self, notice: &Notice, config: &Config) -> bool {
        let is_in = |member: &ConfigName, group| config.declaration(member).is_some_and(|(own, _)| own == group);
        let is_meant = |name| is_in(&notice.target, name) || is_in(name, &notice.target) || *name == notice.target;
        self.events.as_ref().is_none_or(|events| events.contains(&notice.event))
            && self.targets.as_ref().is_none_or(|targets| targets.iter().any(|target| is_meant(&target.value)))
    }
}

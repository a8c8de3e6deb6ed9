//! What a target that is new to the configuration inherits from those that have left it.

use super::{Source, TargetState};
use crate::model::names::{ConfigName, ServerId};

/// A target of the configuration.
#[derive(Debug, Clone)]
pub struct Heir {
    pub name: ConfigName,
    pub server: ServerId,
    pub source: Source,
}

/// A target of the store that no worker runs.
pub struct Dormant {
    pub name: ConfigName,
    pub state: TargetState,
    /// A configuration without it has been in force.
    pub was_removed: bool,
    pub is_configured: bool,
}

#[derive(Debug, PartialEq)]
pub enum Inheritance {
    /// All that is stored under its name.
    Own,
    /// It is this target under a new name.
    Renamed(ConfigName),
    /// Only the history that this target had given to the server. Whatever is stored under its name goes.
    Anchors(ConfigName),
    Nothing,
}

impl Heir {
    pub fn inheritance(&self, dormant: &[Dormant]) -> Inheritance {
        let is_of_this_server = |other: &Dormant| other.state.server.as_ref() == Some(&self.server);
        // A target that stayed keeps its suspension when its server gets a new address.
        if dormant.iter().any(|own| own.name == self.name && (!own.was_removed || is_of_this_server(own))) {
            return Inheritance::Own;
        }
        let departed = dormant.iter().filter(|other| !other.is_configured && is_of_this_server(other));
        let likeness = |other: &&Dormant| (other.state.source == self.source, other.state.checked_at);
        match departed.max_by_key(likeness) {
            Some(former) if former.state.source == self.source => Inheritance::Renamed(former.name.clone()),
            Some(former) => Inheritance::Anchors(former.name.clone()),
            None => Inheritance::Nothing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Inheritance::*;
    use super::*;
    use crate::model::names::ServerUrl;

    #[test]
    fn memory_follows_the_server_and_not_the_name() {
        let server = |host: &str| ServerId::from(&host.parse::<ServerUrl>().unwrap());
        let source = |path: &str| Source { path: path.into(), ..Source::default() };
        let old = || "old".parse::<ConfigName>().unwrap();
        let of = |name: &str, host, path, was_removed| {
            let state = TargetState { server: Some(server("a.test")), source: source("a.yaml"), ..Default::default() };
            let stored = Dormant { name: old(), state, was_removed, is_configured: name == "old" };
            Heir { name: name.parse().unwrap(), server: server(host), source: source(path) }.inheritance(&[stored])
        };

        assert_eq!(of("old", "b.test", "a.yaml", false), Own);
        assert_eq!(of("old", "a.test", "b.yaml", true), Own);
        assert_eq!(of("old", "b.test", "a.yaml", true), Nothing);
        assert_eq!(of("new", "a.test", "a.yaml", false), Renamed(old()));
        assert_eq!(of("new", "a.test", "b.yaml", true), Anchors(old()));
        assert_eq!(of("new", "b.test", "a.yaml", false), Nothing);
    }
}

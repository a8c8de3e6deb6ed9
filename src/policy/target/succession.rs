//! What a target that is new to the configuration inherits from those that were there before it.

use super::{Source, TargetState};
use crate::model::names::{ConfigName, ServerId};

/// A target of the configuration.
#[derive(Debug, Clone)]
pub struct Heir {
    pub name: ConfigName,
    pub server: ServerId,
    pub source: Source,
}

/// A target of the store.
pub struct Predecessor {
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
    pub fn inheritance(&self, known: &[Predecessor]) -> Inheritance {
        let is_of_this_server = |other: &Predecessor| other.state.server.as_ref() == Some(&self.server);
        // A target that stayed keeps its suspension when its server gets a new address.
        if known.iter().any(|own| own.name == self.name && (!own.was_removed || is_of_this_server(own))) {
            return Inheritance::Own;
        }
        let on_this_server = || known.iter().filter(|other| is_of_this_server(other));
        let departed = on_this_server().filter(|other| !other.is_configured);
        let sibling = on_this_server().find(|other| {
            other.is_configured && other.state.source.origin == self.source.origin && !other.state.anchors.is_empty()
        });
        let is_alike = |other: &Predecessor| self.source.may_be(&other.state.source);
        match (departed.max_by_key(|other| (is_alike(other), other.state.checked_at)), sibling) {
            (Some(former), _) if is_alike(former) => Inheritance::Renamed(former.name.clone()),
            (_, Some(other)) | (Some(other), None) => Inheritance::Anchors(other.name.clone()),
            (None, None) => Inheritance::Nothing,
        }
    }
}

impl Source {
    /// State format 1 kept only the origin.
    fn may_be(&self, stored: &Self) -> bool {
        self == stored || (stored.path.is_empty() && !stored.origin.is_empty() && stored.origin == self.origin)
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
            let stored = Predecessor { name: old(), state, was_removed, is_configured: name == "old" };
            Heir { name: name.parse().unwrap(), server: server(host), source: source(path) }.inheritance(&[stored])
        };

        assert_eq!(of("old", "b.test", "a.yaml", false), Own);
        assert_eq!(of("old", "a.test", "b.yaml", true), Own);
        assert_eq!(of("old", "b.test", "a.yaml", true), Nothing);
        assert_eq!(of("new", "a.test", "a.yaml", false), Renamed(old()));
        assert_eq!(of("new", "a.test", "b.yaml", true), Anchors(old()));
        assert_eq!(of("new", "b.test", "a.yaml", false), Nothing);
    }

    #[test]
    fn a_target_of_format_1_is_known_by_its_origin() {
        let server = ServerId::from(&"a.test".parse::<ServerUrl>().unwrap());
        let source = |path: &str| Source { origin: "infra branch main".into(), path: path.into(), environment: None };
        let state = TargetState { server: Some(server.clone()), source: source(""), ..Default::default() };
        let stored = Predecessor { name: "old".parse().unwrap(), state, was_removed: false, is_configured: false };
        let heir = Heir { name: "new".parse().unwrap(), server, source: source("a.yaml") };
        assert_eq!(heir.inheritance(&[stored]), Renamed("old".parse().unwrap()));
    }
}

//! Who may see the status page and `/api/status`.

use crate::documents::manifest::Source;
use crate::documents::yaml::{FromYaml, List, Located, Node, Reader, record};
use crate::model::names::Domain;

record! {
    pub struct Keys {
        /// What every viewer must present. Without it or `public`, only loopback is served.
        token: Option<Located<Source>>,
        /// Lets anyone who can connect see it, without a token.
        public: Option<bool>,
        /// The names that it is opened by. `localhost` and IP addresses are always accepted.
        hosts: List<Domain, 100>,
    }
}

/// It has a token or is public, never both.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StatusPage {
    pub token: Option<Located<Source>>,
    pub public: bool,
    pub hosts: List<Domain, 100>,
}

impl FromYaml for StatusPage {
    const IS_SECTION: bool = true;

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Keys { token, public, hosts } = Keys::read(node, reader)?;
        let public = public.unwrap_or_default();
        if public && token.is_some() {
            return reader.refuse(node, "has both `token` and `public: true`: keep one");
        }
        Some(Self { token, public, hosts })
    }

    fn schema() -> serde_json::Value {
        Keys::schema()
    }
}

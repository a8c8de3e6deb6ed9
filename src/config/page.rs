use crate::manifest::Source;
use crate::yaml::{Located, record};

record! {
    #[derive(Default)]
    pub struct StatusPage {
        /// What a viewer must present beyond loopback.
        token: Option<Located<Source>>,
    }
}

use crate::manifest::Source;
use crate::yaml::{Located, record};

record! {
    pub struct Receiver {
        /// Where it is posted.
        url: Located<Source>,
    }
}

impl Receiver {
    pub fn credentials(&self) -> impl Iterator<Item = &Located<Source>> {
        [&self.url].into_iter()
    }
}

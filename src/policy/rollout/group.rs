//! What the configuration says of a target with many servers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::documents::yaml::{FromYaml, Int, List, Located, Node, Reader, Span, record};
use crate::model::names::ConfigName;

#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub name: ConfigName,
    /// In the order in which they take a commit.
    pub members: Vec<ConfigName>,
    /// Members that only report have no turns: each follows its reference.
    pub applies: bool,
    pub pace: Pace,
    /// The targets that come `after` it, each with the time that it wants a commit proved for.
    pub followers: Vec<(ConfigName, Duration)>,
}

record! {
    #[derive(Default)]
    pub struct Pace {
        /// How many servers have the commit by the end of each wave, such as [1, 25%, 100%]. All at once by default.
        waves: List<Located<WaveSize>, 20>,
        /// For how long a wave must be live on the commit before the next starts: only its verification by default.
        r#for: Option<Span>,
        /// How many servers may fail before the rollout stops: 0 by default.
        max_failures: Option<Int<0, 1000>>,
        /// For how long a server that has its turn may be unwell or out of sight before it has failed: 5m by default.
        timeout: Option<Span>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WaveSize {
    Servers(usize),
    Percent(usize),
}

impl FromYaml for WaveSize {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| {
            let size = match text.trim().strip_suffix('%') {
                Some(share) => share.trim().parse().ok().filter(|share| (1..=100).contains(share)).map(Self::Percent),
                None => text.trim().parse().ok().filter(|count| *count > 0).map(Self::Servers),
            };
            size.ok_or_else(|| "must be a number of servers from 1 on, or a share from 1% to 100%".into())
        })
    }

    fn schema() -> Value {
        json!({ "anyOf": [{ "type": "integer", "minimum": 1 }, { "type": "string", "pattern": "^[0-9]+ ?%?$" }] })
    }
}

impl Pace {
    pub fn soak(&self) -> Duration {
        self.r#for.map_or(Duration::ZERO, |span| span.0)
    }

    pub fn max_failures(&self) -> usize {
        self.max_failures.map_or(0, |count| count.get() as usize)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(5 * 60), |span| span.0)
    }

    /// A number cannot be compared with a share: which is more depends on the servers of the day.
    pub fn check(&self, reader: &mut Reader) {
        for (place, wave) in self.waves.iter().enumerate() {
            let is_no_more = |earlier: &Located<WaveSize>| match (earlier.value, wave.value) {
                (WaveSize::Percent(100), _) => true,
                (WaveSize::Servers(earlier), WaveSize::Servers(own))
                | (WaveSize::Percent(earlier), WaveSize::Percent(own)) => own <= earlier,
                _ => false,
            };
            if self.waves[..place].iter().any(is_no_more) {
                let fault = "must be more than the waves before it: each counts all the servers that have the commit";
                reader.fault(&wave.origin, fault);
            }
        }
    }
}

impl Group {
    /// How many members have the commit by the end of each wave. A share is rounded up, a wave that would add nobody
    /// is left out, and the last has them all.
    pub fn waves(&self) -> Vec<usize> {
        let all = self.members.len();
        let written = self.pace.waves.iter().map(|wave| match wave.value {
            WaveSize::Servers(count) => count.min(all),
            WaveSize::Percent(share) => (all * share).div_ceil(100),
        });
        let mut sizes = Vec::new();
        for size in written.chain([all]) {
            if sizes.last().is_none_or(|last| size > *last) {
                sizes.push(size);
            }
        }
        sizes
    }
}

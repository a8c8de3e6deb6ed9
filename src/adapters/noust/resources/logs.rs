//! The end of an application's log. It may print any of its variables, those that git never named too.

use serde::Deserialize;
use url::Url;

use super::{Answer, variables};
use crate::adapters::noust::Api;
use crate::model::names::ResourceId;
use crate::model::secret::{Scrubber, Secret};

const LINES: usize = 15;
const LINES_READ: usize = 100;
/// What systemd writes before each process.
const STARTED: &str = "Started";
const MAX_LINE_CHARS: usize = 240;
/// Hiding every `1` and `on` that any reader may see would leave no line readable.
const SHORTEST_PLAIN_VALUE: usize = 4;

impl Api {
    /// Fails unless the token may read both the log and all that has to be masked in it.
    pub async fn last_lines(&self, application: &ResourceId) -> Answer<Vec<String>> {
        #[derive(Deserialize)]
        struct Reply {
            logs: String,
        }
        let route = format!("/apps/{}/logs?lines={LINES_READ}", application.name());
        let (scrubber, Reply { logs }) =
            tokio::try_join!(self.hiding_variables(application), self.get(application.site(), &route))?;
        let logs = self.scrub(&scrubber.scrub(&logs));
        let lines = Vec::from_iter(logs.lines());
        // Or the health checks that found the fault would push out the lines that explain it.
        let words = |line: &str| line.replace(|c: char| c.is_ascii_digit(), "");
        let lines: Vec<_> =
            lines.chunk_by(|one, next| words(one) == words(next)).filter_map(|run| run.last().copied()).collect();
        // An earlier process may have printed a secret that has been replaced since, and so is not masked.
        let start = lines.iter().rposition(|line| line.contains(STARTED)).unwrap_or(0);
        let shown = &lines[start.max(lines.len().saturating_sub(LINES))..];
        Ok(shown.iter().map(|line| line.chars().take(MAX_LINE_CHARS).collect()).collect())
    }

    async fn hiding_variables(&self, application: &ResourceId) -> Answer<Scrubber> {
        let (site, domain) = (application.site(), application.name());
        let listed = variables::read(self, site, &domain, false).await?;
        let is_secret = |name: &str| listed.get(name).is_none_or(|variable| variable.value.is_none());
        // The server audits each reading of secrets.
        let has_secrets = listed.keys().any(|name| is_secret(name));
        let all = if has_secrets { variables::read(self, site, &domain, true).await? } else { listed.clone() };
        let mut scrubber = Scrubber::default();
        for (name, value) in all.iter().filter_map(|(name, variable)| Some((name, variable.value.as_ref()?))) {
            if is_secret(name) || value.expose().len() >= SHORTEST_PLAIN_VALUE {
                scrubber.hide(value);
            }
            let password = Url::parse(value.expose()).ok().and_then(|url| url.password().map(Secret::new));
            password.iter().for_each(|password| scrubber.hide(password));
        }
        Ok(scrubber)
    }
}

//! Watches an application until there is a verdict on it, for the command line and the daemon alike. It only reads.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::adapters::noust::{Api, ApiError};
use crate::adapters::prometheus::Prometheus;
use crate::model::names::ResourceId;
use crate::policy::verification::{Before, Evidence, Watch};

#[derive(Clone)]
pub struct Verifier {
    pub api: Api,
    pub span: Duration,
    pub queries: Option<Queries>,
    /// A look is hard work for the server, so the applications of one apply take turns.
    pub turn: Arc<Mutex<()>>,
}

#[derive(Clone)]
pub struct Queries {
    pub prometheus: Arc<Prometheus>,
    pub texts: Vec<String>,
}

/// What is known of an application when its watch begins.
#[derive(Clone)]
pub struct Case {
    pub application: ResourceId,
    pub before: Option<Before>,
    /// Why its deployment failed, which makes watching needless.
    pub failed_deployment: Option<String>,
    /// It has failed before, so it gets no time to start, and no more is asked than whether it is well.
    pub is_failing: bool,
}

pub type Verdict = Result<(), Evidence>;

/// Why there is no verdict. It is neither a pass nor a failure.
pub struct Blindness(pub String);

impl From<ApiError> for Blindness {
    fn from(error: ApiError) -> Self {
        Self(error.message)
    }
}

impl Verifier {
    /// `tell` is given each complaint, or `None` for a look that found it well.
    pub async fn verify(&self, case: &Case, tell: impl FnMut(Option<&str>)) -> Result<Verdict, Blindness> {
        let verdict = match &case.failed_deployment {
            Some(why) => Err(Evidence { seen: format!("could not be deployed: {why}"), ..Evidence::default() }),
            None => match self.watch(case, tell).await? {
                Ok(()) => self.ask_queries(case).await?,
                failure => failure,
            },
        };
        match verdict {
            Err(evidence) if !case.is_failing => Ok(Err(self.complete(evidence, case).await?)),
            verdict => Ok(verdict),
        }
    }

    async fn watch(&self, case: &Case, mut tell: impl FnMut(Option<&str>)) -> Result<Verdict, Blindness> {
        let began = Instant::now();
        let rule = self.api.health_rule(&case.application).await?;
        let mut watch = Watch::new(self.span, if case.is_failing { Duration::ZERO } else { rule.timeout });
        let mut first_deployment = None;
        loop {
            let turn = self.turn.lock().await;
            let (asked, look) = (Instant::now(), self.api.look(&case.application, rule).await?);
            drop(turn);
            let is_redeployed = *first_deployment.get_or_insert(look.last_deployment) != look.last_deployment;
            tell(look.complaint.as_deref());
            match watch.take(&look, began.elapsed()) {
                None => sleep(watch.pause(began.elapsed(), asked.elapsed())).await,
                Some(verdict) => {
                    return Ok(verdict.map_err(|seen| Evidence {
                        seen,
                        is_stopped: look.is_stopped,
                        other_deployment: is_redeployed.then_some(look.last_deployment),
                        ..Evidence::default()
                    }));
                }
            }
        }
    }

    /// Only at the end of the watch: earlier, a query's range would reach back to before the change.
    async fn ask_queries(&self, case: &Case) -> Result<Verdict, Blindness> {
        let Some(Queries { prometheus, texts }) = &self.queries else { return Ok(Ok(())) };
        for query in texts.iter().map(|text| text.replace("$domain", &case.application.name())) {
            if prometheus.finds(&query, None).await.map_err(Blindness)? {
                let is_old = match &case.before {
                    Some(before) => prometheus.finds(&query, Some(before.at)).await.map_err(Blindness)?,
                    None => false,
                };
                return Ok(Err(Evidence { seen: format!("fails the query `{query}`"), is_old, ..Evidence::default() }));
            }
        }
        Ok(Ok(()))
    }

    /// A log that cannot be had is no reason to wait. Not knowing of a migration is.
    async fn complete(&self, evidence: Evidence, case: &Case) -> Result<Evidence, Blindness> {
        let api = self.api.clone().in_background(false);
        let migration = async {
            match &case.before {
                Some(before) => api.migration_since(&case.application, before.last_deployment).await,
                None => Ok(None),
            }
        };
        // After a failed deployment, the log is that of the release before it.
        let log = case.failed_deployment.is_none().then(|| api.last_lines(&case.application));
        let (log, migration) = tokio::join!(OptionFuture::from(log), migration);
        Ok(Evidence { log: log.and_then(Result::ok).unwrap_or_default(), migration: migration?, ..evidence })
    }
}

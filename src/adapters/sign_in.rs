//! A token that expires, shared by all who need it and renewed by one of them.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::tasks;
use crate::model::secret::Secret;
use crate::policy::gates::backoff;

const FIRST_REST: Duration = Duration::from_secs(1);
/// A server that refuses every token must not cost a new one for each request.
const BETWEEN_REPLACEMENTS: Duration = Duration::from_secs(60);

pub trait Issuer: Send + Sync {
    fn issue(&self) -> BoxFuture<'_, Result<Issued, SignInError>>;
}

#[derive(Clone)]
pub struct Issued {
    pub token: Secret,
    /// The name of the account that it acts as.
    pub account: String,
    pub lifetime: Duration,
}

/// Each reason comes with its remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum SignInError {
    /// It stays so until a person changes something.
    #[error("cannot sign in: {0}")]
    Refused(String),
    #[error("cannot sign in: {reason}")]
    Unavailable { reason: String, pause: Duration },
}

pub struct SignIn {
    issuer: Box<dyn Issuer>,
    /// The last is the one in use. The others have been replaced, and may still be good.
    held: parking_lot::Mutex<Vec<Held>>,
    /// Locked for the length of a renewal.
    attempts: Arc<tokio::sync::Mutex<Attempts>>,
}

struct Held {
    issued: Issued,
    asked_at: Instant,
}

#[derive(Default)]
struct Attempts {
    failures: u32,
    /// The last failure, and until when it is the answer.
    rest: Option<(SignInError, Instant)>,
    replaced_at: Option<Instant>,
}

impl SignIn {
    /// Nothing is asked until a token is needed.
    pub fn new(issuer: impl Issuer + 'static) -> Arc<Self> {
        Arc::new(Self { issuer: Box::new(issuer), held: Default::default(), attempts: Arc::default() })
    }

    /// Does `work` with the token. If that is refused, it is done once more with a new one.
    pub async fn with_token<T, E: From<SignInError>, F: Future<Output = Result<T, E>>>(
        self: &Arc<Self>,
        work: impl Fn(Secret) -> F,
        is_refusal: fn(&E) -> bool,
    ) -> Result<T, E> {
        let token = self.current().await?.token;
        match work(token.clone()).await {
            Err(refusal) if is_refusal(&refusal) => work(self.in_place_of(&token).await?.ok_or(refusal)?).await,
            outcome => outcome,
        }
    }

    pub async fn account(self: &Arc<Self>) -> Result<String, SignInError> {
        Ok(self.current().await?.account)
    }

    /// All that may still be good, for keeping them from others.
    pub fn tokens(&self) -> Vec<Secret> {
        self.held.lock().iter().map(|held| held.issued.token.clone()).collect()
    }

    /// Nobody waits for a renewal while there is a token that will do.
    async fn current(self: &Arc<Self>) -> Result<Issued, SignInError> {
        if let Some(issued) = self.held_if(Held::is_valid) {
            self.renew_if_due();
            return Ok(issued);
        }
        let mut attempts = self.attempts.lock().await;
        match self.held_if(Held::is_valid) {
            Some(issued) => Ok(issued),
            None => self.renew(&mut attempts).await,
        }
    }

    fn renew_if_due(self: &Arc<Self>) {
        let Ok(mut attempts) = self.attempts.clone().try_lock_owned() else { return };
        if self.held_if(Held::is_due).is_some() && attempts.check_rest().is_ok() {
            let sign_in = self.clone();
            tasks::spawn("sign-in", async move {
                if let Err(error) = sign_in.renew(&mut attempts).await {
                    tracing::warn!(%error, "token not renewed; the present one is used until it expires");
                }
            });
        }
    }

    /// `None` if it is too early for yet another. The refused one is kept until then: it may serve other requests.
    async fn in_place_of(&self, refused: &Secret) -> Result<Option<Secret>, SignInError> {
        let mut attempts = self.attempts.lock().await;
        if let Some(newer) = self.held_if(|held| held.issued.token != *refused) {
            return Ok(Some(newer.token));
        }
        if attempts.replaced_at.is_some_and(|at| at.elapsed() < BETWEEN_REPLACEMENTS) {
            return Ok(None);
        }
        let issued = self.renew(&mut attempts).await?;
        attempts.replaced_at = Some(Instant::now());
        Ok(Some(issued.token))
    }

    async fn renew(&self, attempts: &mut Attempts) -> Result<Issued, SignInError> {
        attempts.check_rest()?;
        let asked_at = Instant::now();
        let issued = self.issuer.issue().await.inspect_err(|error| attempts.note_failure(error))?;
        attempts.failures = 0;
        let mut held = self.held.lock();
        held.retain(|held| held.asked_at.elapsed() < held.issued.lifetime);
        held.push(Held { issued: issued.clone(), asked_at });
        Ok(issued)
    }

    fn held_if(&self, is_wanted: impl FnOnce(&Held) -> bool) -> Option<Issued> {
        self.held.lock().last().filter(|held| is_wanted(held)).map(|held| held.issued.clone())
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").finish_non_exhaustive()
    }
}

impl Held {
    /// The other half is the outage that the issuer may have.
    fn is_due(&self) -> bool {
        self.asked_at.elapsed() >= self.issued.lifetime / 2
    }

    /// Without the last minute of an hour, in which it could expire on its way.
    fn is_valid(&self) -> bool {
        self.asked_at.elapsed() < self.issued.lifetime / 60 * 59
    }
}

impl Attempts {
    fn check_rest(&self) -> Result<(), SignInError> {
        match &self.rest {
            Some((error, until)) if Instant::now() < *until => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn note_failure(&mut self, error: &SignInError) {
        self.failures = self.failures.saturating_add(1);
        let asked_for = match error {
            SignInError::Unavailable { pause, .. } => *pause,
            SignInError::Refused(_) => Duration::ZERO,
        };
        self.rest = Some((error.clone(), Instant::now() + backoff(FIRST_REST, self.failures).max(asked_for)));
    }
}

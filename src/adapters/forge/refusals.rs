//! A request that was refused is not sent again at each retry, whoever retries.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tokio::time::Instant;

use super::ForgeError;

/// A forge does refuse by mistake, and may not know a commit that has just been pushed.
pub const FIRST_REST: Duration = Duration::from_secs(60);
/// Nothing tells the agent that someone has granted a right.
const REST: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Refused {
    /// And with it every request.
    Token,
    Request(u64),
}

#[derive(Default)]
pub struct Refusals(HashMap<Refused, (ForgeError, Instant)>);

impl Refused {
    pub fn request(parts: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Self::Request(hasher.finish())
    }
}

impl Refusals {
    pub fn check(&self, request: Refused, now: Instant) -> Result<(), ForgeError> {
        let mut known = [Refused::Token, request].into_iter().filter_map(|refused| self.0.get(&refused));
        known.find(|(_, until)| now < *until).map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    pub fn forget(&mut self, refusal: &ForgeError) {
        self.0.retain(|_, (error, _)| error != refusal);
    }

    pub fn note(&mut self, request: Refused, error: Option<&ForgeError>, now: Instant) {
        self.0.retain(|_, (_, until)| now < *until + REST);
        let (refused, error) = match error {
            Some(error @ ForgeError::Unauthenticated(_)) => (Refused::Token, error),
            Some(error) if error.is_refusal() => (request, error),
            Some(_) => return,
            None => return self.0.retain(|refused, _| ![Refused::Token, request].contains(refused)),
        };
        let rest = if self.0.contains_key(&refused) { REST } else { FIRST_REST };
        self.0.insert(refused, (error.clone(), now + rest));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minutes of three hours at which a request is sent that is retried every minute.
    fn sent_at(error: &ForgeError, request_at: impl Fn(u32) -> Refused) -> Vec<u32> {
        let (mut refusals, start) = (Refusals::default(), Instant::now());
        let is_sent = |minute: &u32| {
            let (request, now) = (request_at(*minute), start + Duration::from_secs(60) * *minute);
            refusals.check(request, now).map(|()| refusals.note(request, Some(error), now)).is_ok()
        };
        (0..180).filter(is_sent).collect()
    }

    #[test]
    fn a_refusal_is_tried_again_after_a_minute_and_then_hourly() {
        assert_eq!(sent_at(&ForgeError::Moved, |_| Refused::request("same")), [0, 1, 61, 121]);
        assert_eq!(sent_at(&ForgeError::Unauthenticated(String::new()), Refused::request), [0, 1, 61, 121]);
        assert_eq!(sent_at(&ForgeError::Moved, Refused::request).len(), 180);
        assert_eq!(sent_at(&ForgeError::Unreachable(String::new()), |_| Refused::request("same")).len(), 180);
    }
}

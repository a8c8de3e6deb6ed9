//! Reads what a pure function asks for, until it has no more questions.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::adapters::noust::{Api, ApiError, Cause};
use crate::model::names::Site;
use crate::plan::{Fact, Observation, Query, Topic, Unread};

/// As many as the client sends at once, so that a question found later need not queue behind hundreds.
const READS_AT_ONCE: usize = 3;

/// Fails only if the server itself cannot be read. Any smaller failure becomes an unread fact.
pub async fn observe<T>(
    api: &Api,
    observation: &mut Observation,
    mut decide: impl FnMut(&Observation) -> Result<T, BTreeSet<Query>>,
) -> Result<T, ApiError> {
    let mut queue = BTreeSet::new();
    let mut under_way = BTreeSet::new();
    let mut reads = FuturesUnordered::new();
    let mut lost_nodes = BTreeMap::<Site, Unread>::new();
    loop {
        if queue.is_empty() {
            match decide(observation) {
                Ok(decision) => {
                    // The server records even a question that we drop, and that record would look like someone else's.
                    reads.count().await;
                    return Ok(decision);
                }
                Err(missing) => queue = &missing - &under_way,
            }
        }
        while reads.len() < READS_AT_ONCE
            && let Some(query) = queue.pop_first()
        {
            if let Some(unread) = lost_nodes.get(&query.site) {
                observation.learn(query, Err(unread.clone()));
                continue;
            }
            under_way.insert(query.clone());
            reads.push(async move { (api.read(&query).await, query) });
        }
        let Some((answer, query)) = reads.next().await else { continue };
        under_way.remove(&query);
        if let Some(error) = answer.as_ref().err().filter(|error| error.is_about_the_site()) {
            lost_nodes.insert(query.site.clone(), unread(error));
        }
        learn(observation, query, answer)?;
    }
}

/// Takes in one answer, unless it shows that the server itself cannot be read.
pub fn learn(observation: &mut Observation, query: Query, answer: Result<Fact, ApiError>) -> Result<(), ApiError> {
    let is_fatal = |error: &ApiError| match query.site.node() {
        Some(_) => error.is_about_the_site() && !error.code.starts_with("node_") && error.code != "timeout",
        None => error.is_about_the_site() || query.topic == Topic::Permissions,
    };
    match answer {
        Err(error) if is_fatal(&error) => return Err(error),
        answer => observation.learn(query, answer.map_err(|error| unread(&error))),
    }
    Ok(())
}

fn unread(error: &ApiError) -> Unread {
    Unread { reason: error.message.clone(), forbidden: error.cause == Cause::Forbidden }
}

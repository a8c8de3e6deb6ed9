//! Word of what changes on a site, from its event stream and its audit log.
//!
//! A feed only ever says what to read again. Where it may have missed something, it says everything.

mod audit;
mod changes;
mod meaning;
mod own_events;
mod stream;

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub(super) use own_events::OwnEventFilter;
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::audit::Cursor;
use super::{Api, ApiError, Client};
use crate::adapters::tasks;
use crate::model::names::Site;
use crate::plan::Invalidation;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// A feed that is slow to connect must not hold up the pass for longer.
const CONNECTS_WITHIN: Duration = Duration::from_secs(10);
/// A listener that falls further behind reads everything again.
const BACKLOG: usize = 256;

/// Boxed, since the whole backlog takes its room from the start.
type News = Box<Invalidation>;

/// Of one server: a feed for each token and site, for as long as any target listens to it.
#[derive(Default)]
pub struct Feeds(Mutex<Vec<Weak<Feed>>>);

struct Feed {
    client: Arc<Client>,
    site: Site,
    news: broadcast::Sender<News>,
    has_tried: watch::Receiver<bool>,
    _task: AbortOnDropHandle<()>,
}

pub struct Subscription {
    feed: Arc<Feed>,
    news: broadcast::Receiver<News>,
}

impl Feeds {
    /// Ends once the feed is connected, so that what is read afterwards cannot change unnoticed.
    pub async fn subscribe(&self, client: &Arc<Client>, site: &Site) -> Subscription {
        let feed = {
            let mut feeds = self.0.lock();
            feeds.retain(|feed| feed.strong_count() > 0);
            feeds.iter().filter_map(Weak::upgrade).find(|feed| feed.is_of(client, site)).unwrap_or_else(|| {
                let feed = Arc::new(Feed::start(client, site));
                feeds.push(Arc::downgrade(&feed));
                feed
            })
        };
        let subscription = Subscription { news: feed.news.subscribe(), feed };
        // One that connects later announces a gap.
        subscription.feed.has_tried.clone().wait_for(|tried| *tried).await.ok();
        subscription
    }

    /// Our own writes are no news to the target that made them, but they are to the others on that server.
    pub fn relay(&self, stale: &[Invalidation], except: &mut [Subscription]) -> Vec<Invalidation> {
        let earlier = except.iter_mut().flat_map(Subscription::drain).collect();
        for feed in self.0.lock().iter().filter_map(Weak::upgrade) {
            if feed.site == Site::HERE {
                stale.iter().for_each(|stale| drop(feed.news.send(stale.clone().into())));
            }
        }
        except.iter_mut().for_each(|own| own.news = own.news.resubscribe());
        earlier
    }
}

impl Subscription {
    pub fn is_to(&self, client: &Arc<Client>, site: &Site) -> bool {
        self.feed.is_of(client, site)
    }

    pub async fn next(&mut self) -> Vec<Invalidation> {
        match self.news.recv().await {
            Ok(stale) => vec![*stale],
            Err(_) => Invalidation::EVERYTHING.into(),
        }
    }

    /// What has come, without waiting.
    pub fn drain(&mut self) -> Vec<Invalidation> {
        let mut all = Vec::new();
        loop {
            match self.news.try_recv() {
                Ok(stale) => all.push(*stale),
                Err(broadcast::error::TryRecvError::Lagged(_)) => all.extend(Invalidation::EVERYTHING),
                Err(_) => return all,
            }
        }
    }
}

impl Feed {
    fn start(client: &Arc<Client>, site: &Site) -> Self {
        let (news, (tried, has_tried)) = (broadcast::Sender::new(BACKLOG), watch::channel(false));
        let follower = Follower {
            api: Api::reading(client.clone()).in_background(true),
            site: site.clone(),
            news: news.clone(),
            tried,
            last_puzzle: Mutex::default(),
        };
        Self {
            client: client.clone(),
            site: site.clone(),
            news,
            has_tried,
            _task: AbortOnDropHandle::new(tasks::spawn("feed", follower.run())),
        }
    }

    fn is_of(&self, client: &Arc<Client>, site: &Site) -> bool {
        Arc::ptr_eq(&self.client, client) && self.site == *site
    }
}

struct Follower {
    api: Api,
    site: Site,
    news: broadcast::Sender<News>,
    tried: watch::Sender<bool>,
    last_puzzle: Mutex<Option<Instant>>,
}

impl Follower {
    async fn run(self) {
        let (mut retry, mut was_connected) = (FIRST_RETRY, false);
        loop {
            let started = Instant::now();
            let connection = self.connect_or_let_go().await;
            // The pass that this wakes finds that the server is gone, and says so.
            if std::mem::replace(&mut was_connected, connection.is_ok()) && connection.is_err() {
                self.tell([Invalidation::Activity]);
            }
            let Err(error) = async { self.follow(connection?).await }.await;
            tracing::debug!(site = %self.site, %error, "the feed of changes broke off");
            self.tried.send_replace(true);
            retry = if started.elapsed() > LONGEST_RETRY { FIRST_RETRY } else { LONGEST_RETRY.min(retry * 2) };
            sleep(retry).await;
        }
    }

    /// Lets the passes go on without it if it is late. It goes on trying: a busy server still has changes to tell.
    async fn connect_or_let_go(&self) -> Result<(Option<Cursor<'_>>, Option<Response>), ApiError> {
        let mut connecting = Box::pin(self.connect());
        if let Ok(connection) = timeout(CONNECTS_WITHIN, &mut connecting).await {
            return connection;
        }
        tracing::debug!(site = %self.site, "the feed of changes is late");
        self.tried.send_replace(true);
        connecting.await
    }

    async fn follow(&self, (cursor, events): (Option<Cursor<'_>>, Option<Response>)) -> Result<Infallible, ApiError> {
        if self.tried.send_replace(true) {
            self.tell(Invalidation::EVERYTHING);
        }
        match (cursor, events) {
            (Some(cursor), Some(events)) => self.follow_both(cursor, events).await,
            (Some(mut cursor), None) => self.follow_audit(&mut cursor).await,
            (None, Some(mut events)) => loop {
                self.follow_stream_until_quiet(&mut events).await?;
            },
            (None, None) => std::future::pending().await,
        }
    }

    /// An open stream costs the server more than all of our reads together, for figures that it renders every few
    /// seconds. What it adds to the audit log is haste and the ends of jobs, so it is closed while nothing happens.
    async fn follow_both(&self, mut cursor: Cursor<'_>, mut events: Response) -> Result<Infallible, ApiError> {
        loop {
            tokio::select! {
                Err(error) = self.follow_audit(&mut cursor) => return Err(error),
                quiet = self.follow_stream_until_quiet(&mut events) => quiet?,
            }
            drop(events);
            let news = self.next_in_audit(&mut cursor).await?;
            // Opened before the news is told, so that a job cannot end unheard after it was read as running.
            events = self.open_stream().await?;
            self.tell(news);
        }
    }

    /// Each of the two feeds that this token can have.
    async fn connect(&self) -> Result<(Option<Cursor<'_>>, Option<Response>), ApiError> {
        fn if_offered<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
            match result {
                Err(error) if !error.is_transient() && !error.is_about_the_site() => Ok(None),
                result => result.map(Some),
            }
        }
        // First and alone: a refused token then costs one of the five refusals, and a missing right no audited denial.
        let may_audit = self.api.permissions(&self.site).await?.contains("audit.read");
        let cursor = if may_audit { if_offered(self.audit_head().await)? } else { None };
        // A central relays none of a node's events about applications.
        let events = if self.site == Site::HERE { if_offered(self.open_stream().await)? } else { None };
        Ok((cursor, events))
    }

    fn tell(&self, stale: impl IntoIterator<Item = Invalidation>) {
        // With nobody listening, there is nobody to tell.
        stale.into_iter().for_each(|stale| drop(self.news.send(stale.into())));
    }

    /// For news that we cannot read. Should a newer server send such news all the time, the full reads are spaced out
    /// instead of hammering it.
    fn tell_puzzle(&self, what: &str) {
        const SPACING: Duration = Duration::from_secs(60);
        tracing::debug!(site = %self.site, what, "unknown news from the server; reading all of it again");
        let now = Instant::now();
        let (earlier, news) = (*self.last_puzzle.lock(), self.news.downgrade());
        if earlier.is_some_and(|due| due > now) {
            return;
        }
        let due = earlier.map_or(now, |last| now.max(last + SPACING));
        *self.last_puzzle.lock() = Some(due);
        tasks::spawn("feed", async move {
            tokio::time::sleep_until(due).await;
            news.upgrade()
                .into_iter()
                .for_each(|news| Invalidation::EVERYTHING.into_iter().for_each(|stale| drop(news.send(stale.into()))));
        });
    }
}

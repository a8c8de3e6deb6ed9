//! Notices a changed configuration, token, secret or manifest on this host.
//!
//! Editors and secret mounts replace files, so it is their folders that are watched. An event only says "look": what
//! counts is whether a file's stamp has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Daemon;
use crate::adapters::tasks::{self, blocking};
use crate::policy::target::Trigger;

/// For a writer to finish, so that half of a secret is never read.
const QUIET: Duration = Duration::from_millis(100);
/// For file systems that send no events.
const LOOK_ANYWAY: Duration = Duration::from_secs(30);

type Stamps = BTreeMap<PathBuf, Option<(u64, u64, i64, i64)>>;

pub struct Watcher {
    changed: Arc<Notify>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Watcher {
    pub fn new(daemon: &Arc<Daemon>) -> Self {
        let (changed, first) = (Arc::new(Notify::new()), stamps(&daemon.resolved().files));
        let files = tasks::spawn("watcher", watch(daemon.clone(), changed.clone(), first));
        let stores = tasks::spawn("renewal", super::renewal::keep_up(daemon.clone(), changed.clone()));
        Self { _tasks: [files, stores].map(AbortOnDropHandle::new), changed }
    }

    pub async fn configuration_changed(&mut self) {
        self.changed.notified().await;
    }
}

async fn watch(daemon: Arc<Daemon>, configuration_changed: Arc<Notify>, first: Stamps) {
    let bell = daemon.files_may_have_changed.clone();
    let ring = bell.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            ring.notify_one();
        }
    };
    let mut events = notify::recommended_watcher(on_event)
        .inspect_err(|error| tracing::warn!(%error, "cannot watch files; looking every 30 s"))
        .ok();
    let (mut folders, mut known) = (BTreeSet::new(), first);
    loop {
        let (own, cells) = (daemon.resolved().files.clone(), daemon.services.registry.cells());
        let files: Vec<_> = own.iter().cloned().chain(cells.iter().flat_map(|cell| cell.files())).collect();
        let wanted = blocking({
            let files = files.clone();
            move || files.iter().flat_map(|file| folders_of(file)).collect()
        });
        folders = follow(events.as_mut(), &folders, wanted.await);

        let now = stamps_at_rest(files, &known).await;
        // A file that is new to us may have changed since the reload or the pass that read it.
        if own.iter().any(|file| known.get(file) != now.get(file)) {
            configuration_changed.notify_one();
        }

        for cell in cells.iter().filter(|cell| cell.files().iter().any(|file| known.get(file) != now.get(file))) {
            if cell.files().iter().any(|file| known.get(file).is_some_and(|stamp| Some(stamp) != now.get(file))) {
                cell.file_was_edited();
                tracing::debug!(target = %cell.name, "a file has changed");
            }
            cell.wake(Trigger::File, []);
        }
        known = now;
        // Running out of time is one of the two ways to go on.
        let _ = timeout(LOOK_ANYWAY, bell.notified()).await;
        sleep(QUIET / 2).await;
    }
}

/// Gives the folders that are watched now.
fn follow(
    events: Option<&mut RecommendedWatcher>,
    watched: &BTreeSet<PathBuf>,
    mut wanted: BTreeSet<PathBuf>,
) -> BTreeSet<PathBuf> {
    let Some(events) = events else { return BTreeSet::new() };
    // A folder that is gone has lost its watch already.
    watched.difference(&wanted).for_each(|folder| drop(events.unwatch(folder)));
    // Again each time, because a folder that was replaced is a new one under the old name.
    wanted.retain(|folder| events.watch(folder, RecursiveMode::NonRecursive).is_ok());
    wanted
}

/// Where the file is named, and where it really is. For a folder that a pattern searches, the folder too.
fn folders_of(file: &Path) -> impl Iterator<Item = PathBuf> {
    let named = file.ancestors().skip(1).find(|folder| folder.is_dir()).map(Path::to_owned);
    let searched = file.is_dir().then(|| file.to_owned());
    named.into_iter().chain(searched).chain(file.canonicalize().ok().and_then(|real| Some(real.parent()?.to_owned())))
}

/// Waits, for two seconds at most, until files that have changed stop changing.
async fn stamps_at_rest(files: Vec<PathBuf>, known: &Stamps) -> Stamps {
    let mut earlier = known.clone();
    for _ in 0..20 {
        let files = files.clone();
        let now = blocking(move || stamps(&files)).await;
        if now == earlier {
            break;
        }
        earlier = now;
        sleep(QUIET).await;
    }
    earlier
}

fn stamps(files: &[PathBuf]) -> Stamps {
    let stamp = |file: &PathBuf| {
        file.metadata()
            .ok()
            .filter(|found| found.is_file() || found.is_dir())
            .map(|found| (found.ino(), found.size(), found.ctime(), found.ctime_nsec()))
    };
    files.iter().map(|file| (file.clone(), stamp(file))).collect()
}

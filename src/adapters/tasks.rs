//! Every task and thread starts here, so that none can panic unseen.

use std::sync::LazyLock;
use std::{io, panic, thread};

use tokio::sync::SetOnce;
use tokio::task::{JoinHandle, JoinSet};

static FIRST_TO_PANIC: LazyLock<SetOnce<&'static str>> = LazyLock::new(SetOnce::new);

/// Tells of a panic that unwinds past it.
struct Sentinel(&'static str);

impl Drop for Sentinel {
    fn drop(&mut self) {
        if thread::panicking() {
            FIRST_TO_PANIC.set(self.0).ok();
        }
    }
}

pub fn spawn<T: Send + 'static>(name: &'static str, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    #[expect(clippy::disallowed_methods, reason = "this is the supervised way")]
    tokio::spawn(supervised(name, task))
}

fn supervised<T>(name: &'static str, task: impl Future<Output = T>) -> impl Future<Output = T> {
    // On the heap, or the wrapper would hold a second copy of it.
    let task = Box::pin(task);
    async move {
        let _sentinel = Sentinel(name);
        task.await
    }
}

pub fn thread(name: &'static str, work: impl FnOnce() + Send + 'static) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(move || {
        let _sentinel = Sentinel(name);
        work();
    })
}

/// Tasks of one kind. They end when it is dropped.
pub struct TaskGroup {
    name: &'static str,
    tasks: JoinSet<()>,
}

impl TaskGroup {
    pub fn new(name: &'static str) -> Self {
        Self { name, tasks: JoinSet::new() }
    }

    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(supervised(self.name, task));
    }

    pub async fn join(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    pub fn is_done(&mut self) -> bool {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.is_empty()
    }

    pub async fn abort(&mut self) {
        self.tasks.shutdown().await;
    }
}

/// Off the runtime's thread, so that a slow disk holds one target and not all. A panic is the caller's.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(payload)) => panic::resume_unwind(payload),
        // The runtime is shutting down, and takes this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Ends with the name of a task that has panicked, now or earlier.
pub async fn panicked() -> &'static str {
    FIRST_TO_PANIC.wait().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_told_though_nobody_joins_the_task_and_an_abort_is_not() {
        let aborted = spawn("aborted", std::future::pending::<()>());
        tokio::task::yield_now().await;
        aborted.abort();
        assert!(aborted.await.unwrap_err().is_cancelled());

        drop(spawn("feed", blocking(|| panic!("on purpose"))));
        assert_eq!(panicked().await, "feed");
    }
}

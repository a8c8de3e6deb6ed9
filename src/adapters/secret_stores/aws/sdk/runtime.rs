//! Lets blocking code call the SDK, which is async.

use std::future::pending;
use std::io;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::time::timeout;

use super::AwsError;
use crate::adapters::tasks;

/// With the SDK's retries, and its search for credentials.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Not the runtime of the passes, whose thread may be the one that waits for a secret.
static RUNTIME: Mutex<Option<Handle>> = Mutex::new(None);

pub fn wait_for<T>(call: impl Future<Output = Result<T, AwsError>>) -> Result<T, AwsError> {
    let runtime = started().map_err(|error| AwsError::Down(format!("cannot start a thread for AWS: {error}")))?;
    runtime.block_on(async { timeout(CALL_TIMEOUT, call).await }).unwrap_or_else(|_| {
        Err(AwsError::Down(format!("cannot reach AWS: no answer within {} s", CALL_TIMEOUT.as_secs())))
    })
}

/// It runs between calls too, to see a connection close.
fn started() -> io::Result<Handle> {
    let mut running = RUNTIME.lock();
    if let Some(handle) = &*running {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    tasks::thread("aws", move || runtime.block_on(pending()))?;
    Ok(running.insert(handle).clone())
}

//! The threads that do the work: one pool for each size asked for, kept for later questions.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;
use std::{io, process, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};
use sumout_model::{Error, MAX_DEPTH, Result};

/// The most threads that may be asked for.
pub const MAX_THREADS: usize = 1024;

/// Engines recurse over expressions. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = MAX_DEPTH as usize * 16 * 1024;

/// The first worker is alone for so long. Starting many threads takes longer than a small question does.
const HEAD_START: Duration = Duration::from_millis(1);

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS)));

/// By process and size. The child of a fork has none of its parent's threads.
static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());

/// The pool of so many threads, or of one for each core.
pub(crate) fn with_threads(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    let threads = threads.unwrap_or_else(|| *CORES);
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(Error::invalid(format!("expected from 1 to {MAX_THREADS} threads, found {threads}")));
    }
    let key = (process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool.clone());
    }
    let pool =
        start(threads).map_err(|error| Error::OutOfBudget(format!("cannot start a thread: {error}")))?;
    Ok(pools.entry(key).or_insert(Arc::new(pool)).clone())
}

fn start(threads: usize) -> io::Result<ThreadPool> {
    let mut workers = Vec::new();
    let builder = ThreadPoolBuilder::new().num_threads(threads).spawn_handler(|worker| {
        workers.push(worker);
        Ok(())
    });
    let pool = builder.build().map_err(io::Error::other)?;
    let mut workers = workers.into_iter();
    if let Some(first) = workers.next() {
        spawn(|| first.run())?;
    }
    if let Some(second) = workers.next() {
        spawn(|| {
            thread::sleep(HEAD_START);
            // Work is stolen, never assigned, so it all gets done even if the system refuses a thread.
            let _all_started = { workers }.try_for_each(|worker| spawn(|| worker.run()));
            second.run();
        })?;
    }
    Ok(pool)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("sumout".to_owned()).stack_size(STACK_BYTES).spawn(work).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_worker_starts_and_pools_are_reused() {
        let pool = with_threads(Some(5)).unwrap();
        assert_eq!(pool.broadcast(|worker| worker.index()), [0, 1, 2, 3, 4]);
        assert!(Arc::ptr_eq(&pool, &with_threads(Some(5)).unwrap()));
        assert!(with_threads(Some(0)).is_err());
    }
}

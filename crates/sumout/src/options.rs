//! What a caller may ask of an answer, and allow it to spend.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sumout_discrete::Cluster;
use sumout_model::{Answer, Budget, Bytes, Error, Guarantee, Method, Monitor, Result};
use sysinfo::{MemoryRefreshKind, System};

/// How questions are answered. The limits hold for each question by itself.
#[derive(Clone, Debug)]
pub struct Options {
    /// Use this method, and fail with the reason if it does not apply.
    pub method: Option<Method>,
    /// Fail rather than bound or estimate.
    pub exact: bool,
    /// Answer as a fraction, or fail with the reason.
    pub rational: bool,
    /// The standard error at which an estimate stops: of the log of Z, of a probability, or of a mean relative
    /// to the size of its term. `None` is 1e-3, and 1e-2 for marginals.
    pub precision: Option<f64>,
    /// The share of its old value that a message of belief propagation keeps, in logs: 0.5 by default.
    pub damping: f64,
    /// The time allowed: 300 s by default.
    pub time_limit: Duration,
    /// The memory that the work may allocate; `None` is half of what is available when it starts.
    pub memory_limit: Option<Bytes>,
    /// The threads that work; `None` is one for each core. The answer does not depend on it.
    pub threads: Option<usize>,
    /// The seed of every random choice.
    pub seed: u64,
    /// Machines that add up the slices of an exact sum, if it needs more than the memory limit. The answer does
    /// not depend on them.
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Shows progress to another thread, and lets it interrupt.
    pub monitor: Arc<Monitor>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: None,
            exact: false,
            rational: false,
            precision: None,
            damping: 0.5,
            time_limit: Duration::from_secs(300),
            memory_limit: None,
            threads: None,
            seed: 0,
            cluster: None,
            monitor: Arc::default(),
        }
    }
}

impl Options {
    /// A worker's share of what a [`Cluster`] was asked to run: the sum of each of some parts of a job.
    pub fn sum_parts(&self, job: &[u8], parts: Range<u64>) -> Result<Vec<Vec<u8>>> {
        self.install(|| sumout_discrete::sum_parts(job, parts, &self.budget()))
    }

    /// The memory limit, or its default at this moment.
    pub fn memory(&self) -> Bytes {
        let elsewhere = self.cluster.as_ref().map_or(f64::INFINITY, |cluster| cluster.memory().0);
        self.memory_limit.unwrap_or_else(|| Bytes(elsewhere.min(recently_available_memory() as f64) / 2.0))
    }

    /// What the estimators are to do.
    pub(crate) fn estimation(&self) -> sumout_sample::Settings {
        sumout_sample::Settings { method: self.method, precision: self.precision, exact: self.exact }
    }

    /// Runs `work` on the threads that answer questions, which its own parallel loops then share.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        crate::pool::with_threads(self.threads)?.install(work)
    }

    /// Fails if an answer had to be exact and is not.
    pub(crate) fn admit<T>(&self, answer: Answer<T>) -> Result<Answer<T>> {
        if self.exact && answer.guarantee != Guarantee::Exact {
            let reasons: String = answer.warnings.iter().map(|warning| format!("; {warning}")).collect();
            return Err(Error::OutOfBudget(format!(
                "an exact answer is out of reach within the limits{reasons}"
            )));
        }
        Ok(answer)
    }

    /// Starts the clock of one question.
    pub fn budget(&self) -> Budget {
        Budget::new(self.time_limit, self.memory(), self.seed, self.monitor.clone())
    }
}

/// A reading of [`available_memory`] at most 0.1 s old. Taking one costs more than a small question.
fn recently_available_memory() -> u64 {
    static READING: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
    let mut reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
    reading.take_if(|(taken, _)| taken.elapsed() > Duration::from_millis(100));
    reading.get_or_insert_with(|| (Instant::now(), available_memory())).1
}

/// The bytes that the machine has available, or that the container has left if that is less.
fn available_memory() -> u64 {
    /// Assumed on a system that does not say.
    const UNKNOWN: u64 = 4_000_000_000;
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    if system.available_memory() == 0 {
        return UNKNOWN;
    }
    // A control group's own figure for free memory counts cached files as used.
    let in_group = system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss));
    system.available_memory().min(in_group.unwrap_or(u64::MAX))
}

//! Limits on time and memory, and the channel through which a front end watches and stops the work.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// An amount of memory. It is a float because a hopeless plan can need more than 2^64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Bytes(pub f64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut amount = self.0;
        for unit in ["B", "kB", "MB", "GB", "TB", "PB"] {
            if amount < 999.5 {
                let decimals = usize::from(amount < 9.95 && unit != "B");
                return write!(f, "{amount:.decimals$} {unit}");
            }
            amount /= 1000.0;
        }
        write!(f, "{:.1e} B", self.0)
    }
}

/// How far the current phase has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// What is being done, in a word or two.
    pub phase: &'static str,
    /// The share of the phase that is done, from 0 to 1.
    pub fraction: f64,
}

/// Where a search for the best assignment stands, in logs of weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    /// The best assignment so far; minus infinity if there is none.
    pub best: f64,
    /// No assignment is better. NaN in learning, where `best` is the log-likelihood.
    pub bound: f64,
}

/// Shared between the work and a front end, which polls it for progress and may interrupt.
#[derive(Debug, Default)]
pub struct Monitor {
    interrupted: AtomicBool,
    phase: Mutex<(&'static str, f64)>,
    /// Work done in the phase, as the bits of a float.
    done: AtomicU64,
    scores: Mutex<Option<Scores>>,
}

impl Monitor {
    /// Asks the work to stop at its next check.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }

    /// Where the search stands, if one is under way.
    pub fn scores(&self) -> Option<Scores> {
        *self.scores.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The current phase.
    pub fn progress(&self) -> Progress {
        let (phase, total) = *self.phase.lock().unwrap_or_else(PoisonError::into_inner);
        let done = f64::from_bits(self.done.load(Relaxed));
        Progress { phase, fraction: if total > 0.0 { (done / total).min(1.0) } else { 0.0 } }
    }
}

/// What one question may spend.
#[derive(Clone, Debug)]
pub struct Budget {
    /// The memory that the work may allocate.
    pub memory: Bytes,
    /// The seed of every random choice.
    pub seed: u64,
    started: Instant,
    time: Duration,
    monitor: Arc<Monitor>,
    quiet: bool,
}

impl Budget {
    /// Starts the clock.
    pub fn new(time: Duration, memory: Bytes, seed: u64, monitor: Arc<Monitor>) -> Self {
        Self { memory, seed, started: Instant::now(), time, monitor, quiet: false }
    }

    /// A budget with no limits.
    pub fn unlimited() -> Self {
        Self::new(Duration::MAX, Bytes(f64::INFINITY), 0, Arc::default())
    }

    /// The same limits, for a part of the work whose phases are not worth showing.
    #[must_use]
    pub fn quiet(&self) -> Self {
        Self { quiet: true, ..self.clone() }
    }

    /// The time that is left.
    pub fn time_left(&self) -> Duration {
        self.time.saturating_sub(self.started.elapsed())
    }

    /// The time that was allowed at the start.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The same limits, but with only a share of the time that is left.
    #[must_use]
    pub fn share(&self, share: f64) -> Self {
        let withheld = Duration::try_from_secs_f64(self.time_left().as_secs_f64() * (1.0 - share));
        Self { time: self.time.saturating_sub(withheld.unwrap_or_default()), ..self.clone() }
    }

    /// The same limits, from now.
    #[must_use]
    pub fn restarted(&self) -> Self {
        Self { started: Instant::now(), ..self.clone() }
    }

    /// Shows where a search stands.
    pub fn report(&self, scores: Scores) {
        *self.monitor.scores.lock().unwrap_or_else(PoisonError::into_inner) = Some(scores);
    }

    /// Fails once the time is up or the user has interrupted. It reads the clock, so call it about once
    /// in ten microseconds of work or less often.
    pub fn check(&self) -> Result<()> {
        if self.monitor.interrupted.load(Relaxed) {
            Err(Error::Interrupted)
        } else if self.started.elapsed() > self.time {
            let phase = self.monitor.progress().phase;
            let during = if phase.is_empty() { String::new() } else { format!(" while {phase}") };
            Err(Error::OutOfBudget(format!("the time limit ran out{during}, with no answer")))
        } else {
            Ok(())
        }
    }

    /// Starts a phase of `total` units of work. Name it by a participle, such as "eliminating".
    pub fn begin(&self, phase: &'static str, total: f64) {
        if self.quiet {
            return;
        }
        *self.monitor.phase.lock().unwrap_or_else(PoisonError::into_inner) = (phase, total);
        self.monitor.done.store(0, Relaxed);
    }

    /// Records `work` more units of the phase as done, then does a [`Self::check`].
    pub fn advance(&self, work: f64) -> Result<()> {
        let add = |done| Some((f64::from_bits(done) + work).to_bits());
        if !self.quiet {
            let _always_updated = self.monitor.done.fetch_update(Relaxed, Relaxed, add);
        }
        self.check()
    }
}

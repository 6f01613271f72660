//! Runs work on another thread, while the caller's waits without the interpreter lock.
//!
//! Only Python's main thread sees Ctrl-C, and only when it asks. So the caller wakes now and then to ask, and to show
//! progress. Work that does not stop when told is left to end by itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use sumout::{Encoding, Error, Monitor, Options, Progress};

use crate::cluster::Dask;
use crate::errors::{Failure, Outcome};

/// How often the caller wakes.
const TICK: Duration = Duration::from_millis(50);

/// How long work goes before its progress is shown.
const QUIET: Duration = Duration::from_millis(500);

/// How long work has to hand over its best so far. A second Ctrl-C ends the wait.
const GRACE: Duration = Duration::from_secs(5);

/// Twice that of the command's main thread.
const STACK_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Watch {
    monitor: Arc<Monitor>,
    encoding: Encoding,
    progress: Option<Py<PyAny>>,
    cluster: Option<Arc<Dask>>,
    /// For work that counts its own rows: its phase, those done, and all of them.
    counted: Option<(&'static str, Arc<AtomicU64>, u64)>,
    time_limit: Option<Duration>,
}

impl Watch {
    pub fn new(
        options: &Options,
        encoding: Encoding,
        progress: Option<Py<PyAny>>,
        cluster: Option<Arc<Dask>>,
    ) -> Self {
        let (monitor, time_limit) = (options.monitor.clone(), Some(options.time_limit));
        Self { monitor, encoding, progress, cluster, counted: None, time_limit }
    }

    /// Shows the share of `total` that the work adds to the counter, in place of its own phases.
    pub fn count(&mut self, phase: &'static str, total: u64) -> Arc<AtomicU64> {
        self.counted.insert((phase, Arc::default(), total)).1.clone()
    }

    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> sumout::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        self.run_anytime(py, work, |_| Ok(py.None()))
    }

    /// After Ctrl-C, the exception holds `present` of the best so far, if there is one.
    pub fn run_anytime<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> sumout::Result<T> + Send + 'static,
        present: impl FnOnce(T) -> Outcome<Py<PyAny>>,
    ) -> Outcome<T> {
        self.outcome(py, self.wait(py, None, work)?, present)
    }

    /// For work that may check no budget. At Ctrl-C or the time limit it is not waited for, so it must change nothing.
    pub fn run_unchecked<T: Send + 'static>(
        &self,
        py: Python<'_>,
        phase: &'static str,
        work: impl FnOnce() -> sumout::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        self.outcome(py, self.wait(py, Some(phase), work)?, |_| Ok(py.None()))
    }

    fn outcome<T>(
        &self,
        py: Python<'_>,
        (result, stop): (Option<sumout::Result<T>>, Option<PyErr>),
        present: impl FnOnce(T) -> Outcome<Py<PyAny>>,
    ) -> Outcome<T> {
        match (result, stop.or_else(|| self.cluster.as_ref()?.take_error())) {
            (Some(result), None) => Ok(result?),
            (result, Some(stop)) if stop.is_instance_of::<PyKeyboardInterrupt>(py) => {
                let error = PyErr::from(Failure::from(Error::Interrupted));
                if let Some(Ok(best)) = result {
                    error.value(py).setattr("answer", present(best)?)?;
                    error.value(py).setattr("args", ("interrupted",))?;
                }
                Err(error.into())
            }
            (_, stop) => Err(stop.map_or_else(|| Error::Interrupted.into(), Failure::from)),
        }
    }

    /// The result, unless the work was left; and the exception that stopped it, if one did. `unchecked` is the
    /// phase of work that does not stop by itself.
    fn wait<T: Send + 'static>(
        &self,
        py: Python<'_>,
        unchecked: Option<&'static str>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Outcome<(Option<T>, Option<PyErr>)> {
        let (started, (sender, mut receiver)) = (Instant::now(), mpsc::sync_channel(1));
        let builder = thread::Builder::new().name("sumout".to_owned()).stack_size(STACK_BYTES);
        let worker = builder.spawn(move || drop(sender.send(work())));
        let worker = worker.map_err(|error| Error::OutOfBudget(format!("cannot start a thread: {error}")))?;
        let (mut display, mut stop) = (None, None::<(PyErr, Instant)>);
        let result = loop {
            let receiver = &mut receiver;
            match py.detach(move || receiver.recv_timeout(TICK)) {
                Ok(result) => break Some(result),
                Err(RecvTimeoutError::Disconnected) => match worker.join() {
                    Err(cause) => panic::resume_unwind(cause),
                    Ok(()) => break None,
                },
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(phase) =
                unchecked.filter(|_| self.time_limit.is_some_and(|limit| started.elapsed() > limit))
            {
                self.monitor.interrupt();
                let error = Error::OutOfBudget(format!("the time limit ran out while {phase}"));
                stop = Some((Failure::from(error).into(), Instant::now()));
                break None;
            }
            let is_due = stop.is_none() && started.elapsed() > QUIET;
            match py
                .check_signals()
                .and_then(|()| if is_due { self.show(py, unchecked, &mut display) } else { Ok(()) })
            {
                Err(_) if stop.is_some() => break None,
                Err(error) => {
                    self.monitor.interrupt();
                    stop = Some((error, Instant::now()));
                }
                Ok(()) => {}
            }
            if stop.as_ref().is_some_and(|(_, since)| unchecked.is_some() || since.elapsed() >= GRACE) {
                break None;
            }
        };
        display.map(|display| display.call_method0("close")).transpose()?;
        Ok((result, stop.map(|(error, _)| error)))
    }

    fn show<'py>(
        &self,
        py: Python<'py>,
        unchecked: Option<&'static str>,
        display: &mut Option<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let display = match display {
            Some(display) => display,
            None => {
                display.insert(py.import("sumout._progress")?.call_method1("Display", (&self.progress,))?)
            }
        };
        let Progress { phase, fraction } = match &self.counted {
            Some((phase, done, total)) => {
                Progress { phase, fraction: done.load(Relaxed) as f64 / (*total).max(1) as f64 }
            }
            None => {
                unchecked.map_or_else(|| self.monitor.progress(), |phase| Progress { phase, fraction: 0.0 })
            }
        };
        let standing = self.monitor.scores().map(|scores| sumout_cli::standing(scores, self.encoding));
        let phase = if phase.is_empty() { "planning" } else { phase };
        display.call_method1("show", (phase, fraction, standing)).map(drop)
    }
}

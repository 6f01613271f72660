//! The slices of a sum on a Dask client. `sumout._cluster` submits the tasks, and its workers come back here.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sumout::{Budget, Bytes, Cluster, Encoding, Error};

use crate::errors::Outcome;
use crate::settings::Settings;

#[derive(Debug)]
pub struct Dask {
    /// A `sumout._cluster.Workers`.
    workers: Py<PyAny>,
    threads: usize,
    memory: Bytes,
    /// What Python raised, which the library's error cannot hold.
    error: Mutex<Option<PyErr>>,
}

impl Dask {
    pub fn new(client: &Bound<'_, PyAny>) -> PyResult<Self> {
        let workers = client.py().import("sumout._cluster")?.call_method1("Workers", (client,))?;
        let (threads, memory) =
            (workers.getattr("threads")?.extract()?, workers.getattr("memory")?.extract()?);
        Ok(Self { workers: workers.unbind(), threads, memory: Bytes(memory), error: Mutex::default() })
    }

    pub fn take_error(&self) -> Option<PyErr> {
        self.error.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Runs some Python. Its exception stops the whole question, and is raised at the end.
    fn call<T>(&self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> sumout::Result<T> {
        Python::attach(call).map_err(|error| {
            self.error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            Error::Interrupted
        })
    }
}

impl Cluster for Dask {
    fn threads(&self) -> usize {
        self.threads
    }

    fn memory(&self) -> Bytes {
        self.memory
    }

    fn run(&self, job: &[u8], parts: u64, budget: &Budget) -> sumout::Result<Vec<Vec<u8>>> {
        let limits = (budget.time_left().as_secs_f64(), budget.memory.0);
        let tasks =
            self.call(|py| self.workers.call_method1(py, "sum", (PyBytes::new(py, job), parts, limits)))?;
        let gather = || {
            let mut done = 0;
            while done < parts {
                // Workers in this very process may be waiting for this thread.
                rayon::yield_now();
                let waited = self.call(|py| tasks.call_method0(py, "wait")?.extract::<u64>(py));
                // A worker runs out of time only after this side has, and then an estimate may follow.
                budget.check().inspect_err(|_| drop(self.take_error()))?;
                let now = waited?;
                budget.advance((now - std::mem::replace(&mut done, now)) as f64)?;
            }
            self.call(|py| tasks.call_method0(py, "results")?.extract::<Vec<Vec<Vec<u8>>>>(py))
        };
        let sums = gather();
        self.call(|py| tasks.call_method0(py, "close"))?;
        Ok(sums?.concat())
    }
}

/// A worker's share of a sum.
#[pyfunction]
pub fn sum_parts(job: Vec<u8>, first: u64, end: u64, options: &Bound<'_, PyDict>) -> Outcome<Vec<Vec<u8>>> {
    let (py, (options, watch)) = (options.py(), Settings::read(options)?.start(Encoding::Weights));
    watch.run(py, move || options.sum_parts(&job, first..end))
}

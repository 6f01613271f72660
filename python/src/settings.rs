//! The keyword options of a question. They are those of the command line, and are read as it reads them.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sumout::{Encoding, Method, Options};

use crate::cluster::Dask;
use crate::errors::{Outcome, invalid};
use crate::watch::Watch;

const NAMES: &str = "method, exact, rational, precision, damping, time_limit, memory_limit, threads, seed, progress and client";

#[derive(Default)]
pub struct Settings {
    options: Options,
    /// True, False or a function. `None` shows progress where somebody is looking.
    progress: Option<Py<PyAny>>,
    cluster: Option<Arc<Dask>>,
}

impl Settings {
    /// An option that is None keeps its default.
    pub fn read(keywords: &Bound<'_, PyDict>) -> Outcome<Self> {
        let mut settings = Self::default();
        for (name, value) in keywords {
            let name = name.str()?;
            settings.set(name.to_str()?, &value)?;
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &Bound<'_, PyAny>) -> Outcome<()> {
        let (options, text) = (&mut self.options, value.to_string());
        let bad = |expected: &str| invalid(format!("`{name}` is {text}, but {expected}"));
        match name {
            _ if !NAMES.split([',', ' ']).any(|known| known == name) || name == "and" => {
                return Err(
                    PyTypeError::new_err(format!("there is no option `{name}`; they are {NAMES}")).into()
                );
            }
            _ if value.is_none() => {}
            "method" => {
                let known = Method::ALL.iter().copied().find(|method| method.name() == text);
                let all = || Method::ALL.iter().map(|method| method.name()).collect::<Vec<_>>().join(", ");
                options.method = Some(known.ok_or_else(|| bad(&format!("the methods are {}", all())))?);
            }
            "exact" => options.exact = value.extract()?,
            "rational" => options.rational = value.extract()?,
            "precision" => options.precision = Some(sumout_cli::precision(&text).map_err(bad)?),
            "damping" => options.damping = value.extract()?,
            "time_limit" => options.time_limit = sumout_cli::seconds(&text).map_err(bad)?,
            "memory_limit" => options.memory_limit = Some(sumout_cli::size(&text).map_err(bad)?),
            "threads" => {
                let count = value.extract().ok().filter(|count| (1..=sumout::MAX_THREADS).contains(count));
                let expected = || bad(&format!("expected from 1 to {}", sumout::MAX_THREADS));
                options.threads = Some(count.ok_or_else(expected)?);
            }
            "seed" => options.seed = value.extract().map_err(|_| bad("expected a whole number from 0"))?,
            "progress" => self.progress = Some(value.clone().unbind()),
            _ => {
                let cluster = Arc::new(Dask::new(value)?);
                options.cluster = Some(cluster.clone());
                self.cluster = Some(cluster);
            }
        }
        Ok(())
    }

    /// The options, and what watches work that runs under them.
    pub fn start(self, encoding: Encoding) -> (Options, Watch) {
        let watch = Watch::new(&self.options, encoding, self.progress, self.cluster);
        (self.options, watch)
    }
}

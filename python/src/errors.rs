//! The library's errors and warnings, as those of `sumout.errors`.

use pyo3::prelude::*;
use sumout::Error;

/// What the library's messages call things on the command line, and what they are in Python.
const RESPELT: &[(&str, &str)] = &[
    ("`map --over A,B`", "`map(over=[\"A\", \"B\"])`"),
    ("`--keep`, or `--ignore` in learning", "`ignore=`"),
    ("`--keep`", "`ignore=`"),
    ("`--given`", "`given`"),
    ("`--damping`", "`damping`"),
    ("`--precision`", "`precision`"),
    ("`--time-limit`", "`time_limit`"),
    ("`--memory-limit`", "`memory_limit`"),
    ("`--exact`", "`exact=True`"),
    ("`marginals --points`", "`pdf`"),
];

/// An error of either language, so that `?` takes both.
pub struct Failure(PyErr);

pub type Outcome<T> = Result<T, Failure>;

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Python::attach(|py| exception(py, &error).map_or_else(|failure| failure, PyErr::from_value)))
    }
}

fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let (errors, text) = (py.import("sumout.errors")?, respelt(&error.to_string()));
    match error {
        Error::Invalid { file, line, .. } => errors.call_method1("InvalidInputError", (text, file, line)),
        Error::NoAnswer(_) => errors.call_method1("NoAnswerError", (text,)),
        Error::Unsupported(_) => errors.call_method1("UnsupportedError", (text,)),
        Error::Inexact(_) | Error::OutOfBudget(_) => errors.call_method1("OutOfBudgetError", (text,)),
        Error::TooWide { width, needed, limit } => {
            errors.call_method1("TooWideError", (text, width, needed.0, limit.0))
        }
        Error::Interrupted => errors.call_method1("Interrupted", (text,)),
    }
}

pub fn respelt(message: &str) -> String {
    RESPELT.iter().fold(message.to_owned(), |message, (there, here)| message.replace(there, here))
}

/// Malformed input.
pub fn invalid(message: impl std::fmt::Display) -> Failure {
    Error::invalid(message).into()
}

pub fn warn(py: Python<'_>, messages: impl IntoIterator<Item = impl AsRef<str>>) -> PyResult<()> {
    messages.into_iter().try_for_each(|message| {
        py.import("sumout.errors")?.call_method1("_warn", (respelt(message.as_ref()),)).map(drop)
    })
}

//! `sumout._native`: converts Python's values, calls the library, and hands back what the package presents.
//!
//! Users never see this module. Its types are in `sumout/_native.pyi`.

mod arrays;
mod building;
mod cluster;
mod errors;
mod families;
mod learning;
mod model;
mod pictures;
mod psl;
mod questions;
mod report;
mod rows;
mod settings;
mod values;
mod watch;

use pyo3::prelude::*;
use sumout_cli::allocator::Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        building::{
            add_conditional, add_tables, apply, declare, declare_array, leaf, parse, same_state, state,
        },
        cluster::sum_parts,
        learning::fit,
        model::Model,
        pictures::{plot, write_text},
        psl::Project,
        questions::{ask, save, to_text},
        report::{Distribution, Printed, Report},
        rows::{match_columns, predict, sample},
        values::{plain_evidence, variable_ids},
    };

    /// Runs a command line, whose first word is the program's name. It may end the process.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) {
        py.detach(|| sumout_cli::main(words));
    }

    #[pymodule_init]
    fn start(module: &Bound<'_, PyModule>) -> PyResult<()> {
        sumout_cli::allocator::configure();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}

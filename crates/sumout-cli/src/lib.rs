//! The `sumout` command: reads the files, asks the library, and presents its answer.
//!
//! What is public here is shared with the Python package, which takes the same options and shows the same answers.

pub mod allocator;
mod arguments;
mod completions;
mod convert;
mod joint;
mod json;
mod learn;
mod numbers;
mod output;
mod plot;
mod points;
mod predict;
mod psl;
mod questions;
mod report;
mod results;
mod samples;
mod session;
mod supervisor;
mod table;

use std::ffi::OsString;

use clap::Parser;

use crate::arguments::{Arguments, Task};
pub use crate::arguments::{precision, seconds, size};
pub use crate::convert::Target;
pub use crate::learn::write_fit;
pub use crate::output::write_text;
pub use crate::predict::{best_state, columns_of, observed_targets};
pub use crate::psl::{write_psl_json, write_psl_table};
pub use crate::report::{Finding, Report};
use crate::session::Session;
pub use crate::supervisor::standing;

/// Runs a command line, whose first word is the program's name. It may end the process.
pub fn main(words: impl IntoIterator<Item = OsString>) {
    let Arguments { task, settings } = Arguments::parse_from(words);
    let session = &mut Session::start(&settings).unwrap_or_else(|error| output::fail(&error));
    let outcome = match &task {
        Task::Ask(question) => questions::run(question, session),
        Task::Predict(scoring) => predict::run(scoring, session),
        Task::Learn(learning) => learn::run(learning, session),
        Task::Plot(drawing) => plot::run(drawing, session),
        Task::Psl(running) => psl::run(running, session),
        Task::Convert(conversion) => convert::run(conversion, session),
        Task::Completions(completion) => completions::run(completion, session),
    };
    outcome.unwrap_or_else(|error| session.fail(&error));
}

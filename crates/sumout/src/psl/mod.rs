//! Probabilistic Soft Logic: projects from files or from memory, their ground models, and whole runs.
//!
//! ```
//! use sumout::Options;
//! use sumout::psl::{self, Job, Partition, Predicate, Project, Rows};
//!
//! let mut project = Project::default();
//! project.add_rules("3: Seen(A) -> Smokes(A) ^2  1: !Smokes(A) ^2", None)?;
//! for (name, partition) in [("Seen", Partition::Observations), ("Smokes", Partition::Targets)] {
//!     let mut rows = Rows::default();
//!     rows.push(["ann"], Some(0.8));
//!     project.add_predicate(Predicate::new(name, 1))?;
//!     project.add_rows(name, partition, None, rows)?;
//! }
//! let inferred = psl::run(&project, &Job::default(), &Options::default())?.value.inferred.unwrap();
//! assert!((inferred.map.values[0] - 0.6).abs() < 1e-3);
//! # Ok::<(), sumout::Error>(())
//! ```

mod outcome;
mod run;

use sumout_model::Result;
pub use sumout_psl::{
    ArgumentType, Destinations, Evaluation, Evaluator, GroundedRule, Grounding, Partition, Phase, Predicate,
    Project, Rows, Scores, Settings, Targets, Truth,
};

pub use self::outcome::{Inferred, Learned, Outcome, Prediction, SUMMARIES};
pub use self::run::{Job, run};
use crate::{Options, pool};

/// Grounds one phase of a project, within the limits and on the threads of `options`.
pub fn ground(project: &Project, phase: Phase, options: &Options) -> Result<Grounding> {
    let budget = options.budget();
    pool::with_threads(options.threads)?.install(|| project.ground(phase, &budget))
}

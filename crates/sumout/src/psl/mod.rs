//! Probabilistic Soft Logic: projects from files or from memory, and their ground models.

use sumout_model::Result;
pub use sumout_psl::{
    ArgumentType, Evaluation, Evaluator, GroundedRule, Grounding, Partition, Phase, Predicate, Project, Rows,
    Scores, Settings, Targets, Truth,
};

use crate::{Options, pool};

/// Grounds one phase of a project, within the limits and on the threads of `options`.
pub fn ground(project: &Project, phase: Phase, options: &Options) -> Result<Grounding> {
    let budget = options.budget();
    pool::with_threads(options.threads)?.install(|| project.ground(phase, &budget))
}

//! What the estimators have in common.

use std::sync::Arc;

use rand::SeedableRng;
pub(crate) use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout_model::{Budget, Method, Result};

use crate::tally::{Layout, Tally};

/// What does not change about an estimator.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub method: Method,
    /// The word for it in diagnostics.
    pub name: &'static str,
    /// The effective draws below which the spread of its replicates is not to be trusted.
    pub sound_draws: f64,
    /// Whether work always goes into a new stage, even if more replicates seem as good.
    pub always_advances: bool,
}

/// A source of independent replicates, each an unbiased estimate of Z and of the sums of a question.
///
/// It works in stages. Whatever it learns from its draws, it learns between stages, from draws that are then
/// thrown away. Costs are predicted nanoseconds, so that no decision depends on the clock.
pub(crate) trait Estimator: Sync {
    fn kind(&self) -> Kind;

    /// A guess, before any stage, at the cost of an answer.
    fn forecast(&self, precision: f64) -> f64;

    /// Begins the first stage, or one whose replicates cost more and vary less. False if there is none.
    fn advance(&mut self, random: &mut Random, budget: &Budget) -> Result<bool>;

    /// The width of its contraction tree, if it has one.
    fn width(&self) -> Option<usize> {
        None
    }

    fn layout(&self) -> &Arc<Layout>;

    /// The cost of one replicate of this stage.
    fn cost(&self) -> f64;

    /// The bytes that one replicate needs while it runs, beside its tally.
    fn memory(&self) -> f64;

    fn replicate(&self, random: &mut Random, budget: &Budget) -> Result<Tally>;
}

/// So many predicted nanoseconds, or a share of the time limit if that is less.
pub(crate) fn patience(nanoseconds: f64, share: f64, budget: &Budget) -> f64 {
    nanoseconds.min(1e9 * share * budget.time().as_secs_f64())
}

/// A stream of its own, for a part of the work that may run on another thread.
pub(crate) fn fork(random: &mut Random) -> Random {
    Random::from_rng(random)
}

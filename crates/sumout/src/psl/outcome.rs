//! What a run of a PSL project gives.

use std::path::PathBuf;

use sumout_model::{Answer, Assignment, Marginal, Marginals, QueryResult};
use sumout_psl::{GroundedRule, Grounding, Scores};

/// The names of the [summaries](Prediction::summaries) of a posterior. `lower` and `upper` are its 2.5% and 97.5%
/// quantiles, and `std_error` is that of the mean.
pub const SUMMARIES: [&str; 5] = ["mean", "variance", "lower", "upper", "std_error"];

/// The result of each phase that was run.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The weights, if they were learned.
    pub learned: Option<Answer<Learned>>,
    /// The targets, if they were inferred.
    pub inferred: Option<Inferred>,
    /// The files that were written.
    pub written: Vec<PathBuf>,
    /// The time that reading and grounding took.
    pub read_seconds: f64,
}

/// Weights that were learned.
#[derive(Clone, Debug)]
pub struct Learned {
    /// The rules of the learning split, with their new weights.
    pub rules: Vec<GroundedRule>,
    /// The standard error of each rule's weight, where it is known.
    pub std_errors: Vec<Option<f64>>,
    /// The rules as a rule file.
    pub text: String,
}

/// The inference split, with values for its targets.
#[derive(Clone, Debug)]
pub struct Inferred {
    /// The model, its rules and its atoms.
    pub grounding: Grounding,
    /// The values of least energy.
    pub map: Prediction<Assignment>,
    /// The posteriors and their means, if they were asked for.
    pub posterior: Option<Prediction<Marginals>>,
    /// How much learning raised the log-likelihood of this split's truth, if that was asked for.
    pub likelihood_gain: Option<Answer<QueryResult>>,
}

/// A value for each target, with its scores.
#[derive(Clone, Debug)]
pub struct Prediction<T> {
    /// Where the values are from.
    pub answer: Answer<T>,
    /// For each variable of the model.
    pub values: Vec<f64>,
    /// What the project's evaluators say of them.
    pub scores: Vec<Scores>,
}

impl Prediction<Marginals> {
    /// Each of the [`SUMMARIES`], for each variable of the model. One that is not known is NaN.
    pub fn summaries(&self) -> [Vec<f64>; 5] {
        summaries(&self.answer.value)
    }
}

pub(super) fn summaries(posteriors: &Marginals) -> [Vec<f64>; 5] {
    let mut columns = <[Vec<f64>; 5]>::default();
    for (at, (_, marginal)) in posteriors.marginals.iter().enumerate() {
        let std_error = posteriors.accuracy.get(at).map_or(posteriors.std_error, |own| own.std_error);
        let row = match *marginal {
            Marginal::Real { mean, variance, quantiles, .. } => {
                let [lower, .., upper] = quantiles.unwrap_or([f64::NAN; 5]);
                [mean, variance, lower, upper, std_error.unwrap_or(0.0)]
            }
            Marginal::Discrete(_) => unreachable!("every atom is a real"),
        };
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    columns
}

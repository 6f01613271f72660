//! Finding the maximum of a log-likelihood, and its standard errors. Nothing here knows of models.
//!
//! With exact gradients, `maximise` runs L-BFGS in coordinates that the data has whitened, and then measures the
//! information once, to prove convergence and to give standard errors. With sampled gradients, [`ascend`] takes
//! damped Newton steps. Both leave the kinks of an L1 penalty and of bounds to `proximal`.

mod escape;
mod exact;
mod faint;
mod flat;
mod halt;
mod information;
mod matrix;
mod proximal;
mod quasi_newton;
mod stochastic;
mod tracker;
mod whitening;

use sumout_compile::list_quoted;
use sumout_model::{Error, Result};

pub(crate) use self::exact::maximise;
pub(crate) use self::halt::{Halt, NoMaximum};
pub use self::matrix::Matrix;
pub(crate) use self::matrix::{MAX_DENSE, Scatter, add_multiple, dot, norm};
pub use self::stochastic::{Sampled, Slope, ascend};
pub(crate) use self::whitening::Whitening;

/// What is subtracted from the log-likelihood of all rows, and where the parameters must stay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Penalty {
    /// Times the sum of the parameters' magnitudes.
    pub l1: f64,
    /// Times half the sum of their squares.
    pub l2: f64,
    /// Whether no parameter may be negative. One whose maximum is at zero gets its posterior mean, which is not.
    pub non_negative: bool,
}

impl Penalty {
    /// Fails unless both strengths are finite and not negative.
    pub fn check(self) -> Result<()> {
        match [self.l1, self.l2].into_iter().find(|strength| !(0.0..f64::INFINITY).contains(strength)) {
            Some(bad) => Err(Error::invalid(format!("expected a penalty of 0 or more, found {bad}"))),
            None => Ok(()),
        }
    }

    fn at(self, point: &[f64]) -> f64 {
        point.iter().map(|value| self.l1 * value.abs() + self.l2 * value * value / 2.0).sum()
    }

    /// Whether a parameter can come to rest at zero with a slope there.
    fn has_kink(self) -> bool {
        self.l1 > 0.0 || self.non_negative
    }

    /// The parameters that are not at a kink.
    fn off_kinks(self, point: &[f64]) -> Vec<usize> {
        (0..point.len()).filter(|&at| !self.has_kink() || point[at] != 0.0).collect()
    }

    pub(crate) fn is_none(self) -> bool {
        self == Self::default()
    }
}

/// What is asked of an optimiser.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    /// The parameters to start from.
    pub start: &'a [f64],
    /// The penalty and the bounds.
    pub penalty: Penalty,
    /// Whether the log of the weight is linear in the parameters.
    pub is_linear: bool,
    /// Whether the parameters are logs of weights, for which minus infinity is as good a value as any.
    pub may_vanish: bool,
    /// Whether to measure the information, for standard errors.
    pub std_errors: bool,
    /// The most gradients to compute.
    pub max_passes: usize,
    /// How messages name a parameter.
    pub name: &'a dyn Fn(usize) -> String,
    /// Turns a step into one of the parameters that are reported, and whose standard errors are wanted.
    pub as_reported: &'a dyn Fn(&mut [f64]),
}

impl Goal<'_> {
    /// The start, within the bounds.
    fn feasible_start(&self) -> Vec<f64> {
        self.start.iter().map(|&own| if self.penalty.non_negative { own.max(0.0) } else { own }).collect()
    }

    /// Names for a message: all of a few parameters, or the first of many.
    fn list(&self, parameters: &[usize]) -> String {
        list_quoted(parameters.iter().map(|&at| (self.name)(at)))
    }
}

/// A log-likelihood, summed over rows, with its gradient.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// The log-likelihood.
    pub log: f64,
    /// Its derivative in each parameter.
    pub gradient: Vec<f64>,
}

/// A log-likelihood with an exact gradient.
pub(crate) trait Likelihood {
    /// The number of rows.
    fn rows(&self) -> f64;

    /// One pass. [`Error::NoAnswer`] says that the model is no distribution here, which rejects a step.
    fn at(&mut self, point: &[f64]) -> Result<Value>;

    /// A cheap guess at the information of one row: the covariance of the data's features.
    fn metric(&self, point: &[f64]) -> Result<Matrix>;

    /// Whether it is known to be concave.
    fn is_concave(&self) -> bool;

    /// The size of the terms that cancelled in the last value, whose rounding is its noise.
    fn magnitude(&self) -> f64 {
        0.0
    }

    /// A parameter that the likelihood draws below this share of its start, or above its inverse, is a scale that has
    /// collapsed. Zero if there are no densities.
    fn least_scale(&self) -> f64 {
        0.0
    }

    /// The covariance of one row's gradient, if that is not the information, as in a pseudo-likelihood.
    fn variability(&self, _point: &[f64]) -> Result<Option<Matrix>> {
        Ok(None)
    }
}

/// Where an optimiser ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Maximum {
    /// The parameters.
    pub point: Vec<f64>,
    /// The log-likelihood there, without the penalty. Sampled gradients do not give it.
    pub log: Option<f64>,
    /// The standard error of each parameter that has one.
    pub std_errors: Vec<Option<f64>>,
    /// The gradients that were computed.
    pub passes: usize,
    /// Whether it ended at the maximum, rather than at a limit.
    pub converged: bool,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The warning for an optimiser that a limit stopped.
pub(crate) fn stopped(reason: &Error) -> String {
    let cause = match reason {
        Error::Interrupted => "interrupted".to_owned(),
        other => other.to_string().replace(", with no answer", ""),
    };
    format!("{cause}, before the parameters converged: these are the best so far")
}

/// The error with which the limit on passes stops an optimiser.
pub(crate) fn out_of_passes() -> Error {
    Error::OutOfBudget("the limit on passes was reached".to_owned())
}

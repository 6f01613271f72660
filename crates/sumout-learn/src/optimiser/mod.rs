//! Finding the maximum of a log-likelihood, and its standard errors. Nothing here knows of models.
//!
//! With exact gradients, [`maximise`] runs L-BFGS in coordinates that the data has whitened, and then measures the
//! information once, to prove convergence and to give standard errors. With sampled gradients, [`ascend`] takes
//! damped Newton steps. Both leave the kinks of an L1 penalty and of bounds to `proximal`.

mod escape;
mod exact;
mod faint;
mod flat;
mod information;
mod matrix;
mod proximal;
mod quasi_newton;
mod stochastic;
mod tracker;
mod whitening;

use sumout_model::{Error, Result};

pub use self::exact::maximise;
pub use self::matrix::{MAX_DENSE, Matrix, Scatter};
pub(crate) use self::matrix::{add_multiple, dot, norm};
pub use self::stochastic::{Sampled, Slope, ascend};
pub(crate) use self::whitening::Whitening;

/// What is subtracted from the log-likelihood of all rows, and where the parameters must stay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Penalty {
    /// Times the sum of the parameters' magnitudes.
    pub l1: f64,
    /// Times half the sum of their squares.
    pub l2: f64,
    /// Whether no parameter may be negative.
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

    fn is_none(self) -> bool {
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
}

impl Goal<'_> {
    /// Names for a message: all of a few parameters, or the first of many.
    fn list(&self, parameters: &[usize]) -> String {
        const SHOWN: usize = 8;
        let names: Vec<_> =
            parameters.iter().take(SHOWN).map(|&at| format!("`{}`", (self.name)(at))).collect();
        let more = parameters.len().saturating_sub(SHOWN);
        names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
    }

    /// The error for a likelihood that rises for ever as these parameters go in the direction of these signs.
    pub fn runaway(&self, movers: &[(usize, f64)], is_concave: bool) -> Error {
        let way = |rises: bool| {
            let own: Vec<_> = movers.iter().filter(|own| (own.1 > 0.0) == rises).map(|own| own.0).collect();
            let (verb, end) = (if own.len() == 1 { "runs" } else { "run" }, if rises { "+" } else { "-" });
            (!own.is_empty()).then(|| format!("{} {verb} away to {end}infinity", self.list(&own)))
        };
        let ways: Vec<_> = [true, false].into_iter().filter_map(way).collect();
        let (reach, remedy) = match is_concave {
            true => ("", "The data has a feature only at its extreme; add rows, or an L2 penalty"),
            false => (" in reach of this start", "Try another start, more rows, or an L2 penalty"),
        };
        Error::NoAnswer(format!(
            "the likelihood has no maximum{reach}: it keeps rising as {}. {remedy}",
            ways.join(" and ")
        ))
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
pub trait Likelihood {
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

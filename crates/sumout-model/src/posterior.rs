//! What sums and integrals give: masses, marginals, expectations and draws.

use std::fmt::Debug;
use std::sync::Arc;

use crate::{Guarantee, Rational, VarId, ln_abs};

/// A total weight of any size and sign: Z, or the probability of the evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Mass {
    /// The natural log of the magnitude; minus infinity for zero, and NaN if it is [unknown](Self::unknown).
    pub log: f64,
    /// 1, 0 or -1.
    pub sign: i8,
    /// The value itself, where the arithmetic was exact.
    pub rational: Option<Rational>,
    /// The standard error of `log`, if it is an estimate.
    pub std_error: Option<f64>,
    /// The least and the greatest that `log` can be, where it is not exact and those are known.
    pub bounds: Option<[f64; 2]>,
}

impl Mass {
    /// A mass that is not negative, from its natural log.
    pub fn from_log(log: f64) -> Self {
        Self { log, sign: i8::from(log > f64::NEG_INFINITY), rational: None, std_error: None, bounds: None }
    }

    /// A positive mass that was not computed, as when Markov chains gave the marginals.
    pub fn unknown() -> Self {
        Self { sign: 1, ..Self::from_log(f64::NAN) }
    }

    /// Whether it was computed.
    pub fn is_known(&self) -> bool {
        !self.log.is_nan()
    }
}

impl From<Rational> for Mass {
    fn from(value: Rational) -> Self {
        Self {
            log: ln_abs(&value),
            sign: value.cmp(&Rational::ZERO) as i8,
            rational: Some(value),
            std_error: None,
            bounds: None,
        }
    }
}

/// The posterior of one variable.
#[derive(Clone, Debug, PartialEq)]
pub enum Marginal {
    /// A probability for each state, in declared order. Max-marginals are relative to the best
    /// assignment instead, so their largest entry is 1.
    Discrete(Vec<f64>),
    /// A summary of the density of a real.
    Real {
        /// The mean.
        mean: f64,
        /// The variance.
        variance: f64,
        /// The quantile at each of [`QUANTILE_LEVELS`], where they are known.
        quantiles: Option<[f64; 5]>,
        /// The whole distribution, where it is known and has a density.
        distribution: Option<Arc<dyn Distribution>>,
    },
}

/// The probabilities at which quantiles are reported.
pub const QUANTILE_LEVELS: [f64; 5] = [0.025, 0.25, 0.5, 0.75, 0.975];

/// The distribution of a real.
pub trait Distribution: Debug + Send + Sync {
    /// The density at `x`.
    fn pdf(&self, x: f64) -> f64;

    /// The probability of a value of at most `x`.
    fn cdf(&self, x: f64) -> f64;

    /// The least value at which [`Self::cdf`] reaches `probability`.
    fn quantile(&self, probability: f64) -> f64;
}

/// A distribution equals only itself.
impl PartialEq for dyn Distribution {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

/// The draws of one variable.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Of a discrete variable.
    States(Vec<u32>),
    /// Of a real.
    Values(Vec<f64>),
}

/// A batch of joint draws.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    /// How many draws.
    pub rows: usize,
    /// A column for each variable, observed ones included, in declared order.
    pub columns: Vec<Column>,
}

/// Posteriors, with the mass that normalised them.
#[derive(Clone, Debug, PartialEq)]
pub struct Marginals {
    /// Z given the evidence; for max-marginals, the weight of the best assignment.
    pub mass: Mass,
    /// The posterior of each variable asked for, in the order asked.
    pub marginals: Vec<(VarId, Marginal)>,
    /// The largest standard error of a probability or a mean, if they are estimates.
    pub std_error: Option<f64>,
    /// How far each posterior can be trusted, in the same order. Empty where the answer speaks for them all.
    pub accuracy: Vec<Accuracy>,
}

impl Marginals {
    /// Posteriors that share one guarantee, and one standard error if they are estimates.
    pub fn new(mass: Mass, marginals: Vec<(VarId, Marginal)>, std_error: Option<f64>) -> Self {
        Self { mass, marginals, std_error, accuracy: Vec::new() }
    }
}

/// How far the posterior of one variable can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    /// What it promises.
    pub guarantee: Guarantee,
    /// The standard error of its mean, if that is an estimate.
    pub std_error: Option<f64>,
    /// How many independent draws its chains are worth, if it has any.
    pub effective_sample_size: Option<f64>,
    /// The split R-hat of those chains. Near 1, they agree.
    pub r_hat: Option<f64>,
}

impl Accuracy {
    /// Of an exact posterior.
    pub const EXACT: Self =
        Self { guarantee: Guarantee::Exact, std_error: None, effective_sample_size: None, r_hat: None };
}

/// The probability of a formula, or the expectation of a term.
#[derive(Clone, Debug, PartialEq)]
pub struct QueryResult {
    /// The label of the query.
    pub query: String,
    /// Its value.
    pub value: f64,
    /// The same, where the arithmetic was exact.
    pub rational: Option<Rational>,
    /// The standard error of `value`, if it is an estimate.
    pub std_error: Option<f64>,
}

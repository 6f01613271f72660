//! Answers, and the promises that come with them.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use crate::{Bytes, Rational, VarId, ln_abs};

/// What an answer promises. A stronger promise compares as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarantee {
    /// Right to a relative 1e-9. For MAP, proven optimal; over reals, to a gap of 1e-6 times the larger of 1 and
    /// the energy.
    Exact,
    /// The truth lies within the bounds given. An unfinished search for the best assignment is this.
    Bounded,
    /// Near the truth, with a standard error.
    Estimate,
    /// No promise. Only from a method that the user names.
    Heuristic,
}

impl Guarantee {
    /// The word for it in answers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Bounded => "bounded",
            Self::Estimate => "estimate",
            Self::Heuristic => "heuristic",
        }
    }
}

/// How an answer was computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Variable elimination on tables.
    Elimination,
    /// Variable elimination on piecewise polynomials, in exact rationals.
    ExactMessages,
    /// Variable elimination on piecewise Chebyshev fits, checked by a second run.
    FittedMessages,
    /// Sparse linear algebra, on a model that is one Gaussian.
    Gaussian,
    /// A change of variables that turns one long linear constraint into a chain, and then messages.
    PartialSums,
    /// Quadrature over one real that breaks every cycle, with messages at each node.
    Conditioning,
    /// Variable elimination with messages over several reals, which are polynomials on polytopes.
    PolytopeMessages,
    /// Search over states and comparisons, down to polytopes on which the weight is smooth.
    Cells,
    /// An estimate, by elimination on random stratified grids.
    Grid,
    /// An estimate, by importance sampling or by annealing; or draws, by rejection or by Gibbs sampling.
    Sampling,
    /// Bounds on Z by weighted mini-buckets, and estimates by importance sampling from them.
    MiniBuckets,
    /// Learning by the product of each variable's conditional, which needs no Z.
    PseudoLikelihood,
    /// Loopy belief propagation, which is exact only on a forest.
    BeliefPropagation,
    /// The best assignment of a binary submodular model, by a minimum cut.
    MinCut,
    /// The best assignment of a planar Ising model, by a perfect matching.
    Planar,
    /// The best assignment of a matching or assignment problem.
    Matching,
    /// The best assignment of any discrete model, by dual bounds and branching. It can be stopped at any time.
    Search,
    /// The best assignment, by the integer program over the local polytope.
    Ilp,
    /// A bound and a rounded assignment, from the linear relaxation of that program.
    Lp,
    /// The best values of reals under a convex energy, with a dual bound.
    Convex,
    /// Integrals of hinge losses over components that have one degree of freedom or none, piece by piece.
    Quadrature,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[
        Self::Elimination,
        Self::ExactMessages,
        Self::FittedMessages,
        Self::Gaussian,
        Self::PartialSums,
        Self::Conditioning,
        Self::PolytopeMessages,
        Self::Cells,
        Self::Grid,
        Self::Sampling,
        Self::MiniBuckets,
        Self::PseudoLikelihood,
        Self::BeliefPropagation,
        Self::MinCut,
        Self::Planar,
        Self::Matching,
        Self::Search,
        Self::Ilp,
        Self::Lp,
        Self::Convex,
        Self::Quadrature,
    ];

    /// The word for it in answers and options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Elimination => "elimination",
            Self::ExactMessages => "exact-messages",
            Self::FittedMessages => "fitted-messages",
            Self::Gaussian => "gaussian",
            Self::PartialSums => "partial-sums",
            Self::Conditioning => "conditioning",
            Self::PolytopeMessages => "polytope-messages",
            Self::Cells => "cells",
            Self::Grid => "grid",
            Self::Sampling => "sampling",
            Self::MiniBuckets => "mini-buckets",
            Self::PseudoLikelihood => "pseudo-likelihood",
            Self::BeliefPropagation => "bp",
            Self::MinCut => "min-cut",
            Self::Planar => "planar",
            Self::Matching => "matching",
            Self::Search => "search",
            Self::Ilp => "ilp",
            Self::Lp => "lp",
            Self::Convex => "convex",
            Self::Quadrature => "quadrature",
        }
    }
}

/// Where the time went.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seconds {
    /// Simplifying, and searching for a contraction tree.
    pub plan: f64,
    /// Running the plan.
    pub solve: f64,
}

/// The warning for signed weights.
pub const SIGNED: &str =
    "a weight is negative in places, so probabilities are plain ratios and may lie outside [0, 1]";

/// How far an estimate can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Diagnostics {
    /// What made the draws: `grid`, `importance`, `annealing` or `gibbs`.
    pub estimator: &'static str,
    /// The independent runs whose spread gave the standard errors, or the chains.
    pub replicates: usize,
    /// How many independent draws of equal weight they are worth.
    pub effective_sample_size: f64,
    /// The largest rank-normalised split R-hat, where there are Markov chains. Near 1, they agree.
    pub r_hat: Option<f64>,
}

/// How the messages of belief propagation ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// The passes over all tables, there and back.
    pub sweeps: usize,
    /// The most that the last one changed a share of a message, before damping.
    pub change: f64,
    /// Whether that is small enough to call it a fixed point.
    pub converged: bool,
}

/// A value, with how it was computed and what it promises.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer<T> {
    /// What was asked for.
    pub value: T,
    /// How it was computed.
    pub method: Method,
    /// What it promises.
    pub guarantee: Guarantee,
    /// Where the time went.
    pub seconds: Seconds,
    /// What the user should know when reading it.
    pub warnings: Vec<String>,
    /// For an estimate from random draws, how far it can be trusted.
    pub diagnostics: Option<Diagnostics>,
    /// For belief propagation, how its messages ended.
    pub convergence: Option<Convergence>,
}

impl<T> Answer<T> {
    /// An exact answer with no warnings.
    pub fn exact(value: T, method: Method, seconds: Seconds) -> Self {
        Self {
            value,
            method,
            guarantee: Guarantee::Exact,
            seconds,
            warnings: Vec::new(),
            diagnostics: None,
            convergence: None,
        }
    }

    /// The same answer, with its value converted.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Answer<U> {
        let Self { value, method, guarantee, seconds, warnings, diagnostics, convergence } = self;
        Answer { value: convert(value), method, guarantee, seconds, warnings, diagnostics, convergence }
    }
}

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

/// The best assignment.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// The state of each discrete variable, observed ones included, in declared order.
    pub states: Vec<(VarId, u32)>,
    /// Where reals were maximised over, the value of each, observed ones included, in declared order.
    pub values: Vec<(VarId, f64)>,
    /// Where reals were maximised over, the weighted sum of the losses: minus `log_score`.
    pub energy: Option<f64>,
    /// The natural log of its weight, not normalised.
    pub log_score: f64,
    /// No assignment has a higher `log_score` than this.
    pub upper_bound: f64,
    /// For a cost function network, the total cost of all variables' states.
    pub cost: Option<Cost>,
    /// For a solved linear relaxation, whether its solution was integral.
    pub integral: Option<bool>,
}

impl Assignment {
    /// An assignment that no other beats.
    pub fn best(states: Vec<(VarId, u32)>, log_score: f64) -> Self {
        let (values, upper_bound) = (Vec::new(), log_score);
        Self { states, values, energy: None, log_score, upper_bound, cost: None, integral: None }
    }

    /// How far the score, or the energy, may be from the best.
    pub fn gap(&self) -> f64 {
        self.upper_bound - self.log_score
    }
}

/// A total cost in the units and direction of its file: exactly `digits / 10^decimals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// The cost without its decimal point.
    pub digits: i64,
    /// How many of the digits follow the point.
    pub decimals: u32,
}

impl Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = self.decimals as usize;
        let digits = format!("{:01$}", self.digits.unsigned_abs(), decimals + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimals);
        let (sign, point) = (if self.digits < 0 { "-" } else { "" }, if decimals > 0 { "." } else { "" });
        write!(f, "{sign}{whole}{point}{fraction}")
    }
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

/// The shape of the primal graph on the reals, which decides whether integration is tractable.
#[derive(Clone, Debug, PartialEq)]
pub struct RealStructure {
    /// Whether the graph has no cycle.
    pub forest: bool,
    /// The edges on its longest path, if it is a forest.
    pub diameter: Option<usize>,
    /// Whether it is a forest of logarithmic diameter, where exact messages stay polynomial in size.
    pub tractable: bool,
}

/// What a model looks like, and what answering would cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// The declared discrete variables.
    pub discrete_variables: usize,
    /// The declared reals.
    pub real_variables: usize,
    /// The factors of the model.
    pub factors: usize,
    /// The variables left to eliminate, after evidence and simplification.
    pub free_variables: usize,
    /// The connected components that they form.
    pub components: usize,
    /// One less than the most variables that meet in one step of the plan.
    pub width: usize,
    /// The predicted arithmetic operations for Z.
    pub operations: f64,
    /// The predicted peak memory for Z.
    pub partition_memory: Bytes,
    /// The predicted peak memory for all marginals.
    pub marginals_memory: Bytes,
    /// The shape of the reals' graph, if there are reals.
    pub reals: Option<RealStructure>,
    /// The polynomial method that finds the best assignment, if the model is a special case. For a forest it
    /// is elimination.
    pub map_case: Option<Method>,
    /// What makes the model easy or hard.
    pub notes: Vec<String>,
    /// Why the method cannot answer, if it cannot.
    pub obstacle: Option<String>,
}

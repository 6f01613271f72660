//! Answers, and the promises that come with them.

use crate::Method;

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

    /// Promises no more than an answer that went into this one, and carries its warnings.
    pub fn inherit<U>(&mut self, part: &Answer<U>) {
        if part.guarantee > self.guarantee {
            (self.guarantee, self.method, self.diagnostics) = (part.guarantee, part.method, part.diagnostics);
        }
        for warning in &part.warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }

    /// The same answer, with its value converted.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Answer<U> {
        let Self { value, method, guarantee, seconds, warnings, diagnostics, convergence } = self;
        Answer { value: convert(value), method, guarantee, seconds, warnings, diagnostics, convergence }
    }
}

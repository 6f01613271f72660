//! What is asked of learning, and what it answers.

use sumout_model::{Error, Model, Result};

use crate::optimiser::Penalty;

/// How a model is fitted. The default is plain maximum likelihood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Training {
    /// This times the sum of the parameters' magnitudes is taken from the log-likelihood of all rows.
    pub l1: f64,
    /// So is this times half the sum of their squares.
    pub l2: f64,
    /// The count that a Dirichlet prior adds to every entry of a Bayesian network.
    pub dirichlet: f64,
    /// Maximise the pseudo-likelihood, which needs no Z.
    pub pseudo_likelihood: bool,
    /// Fit tables as a Markov network, even if they could be those of a Bayesian network.
    pub undirected: bool,
    /// Find standard errors, at a pass for each parameter.
    pub std_errors: bool,
    /// The most passes: 100,000 by default.
    pub max_passes: usize,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            l1: 0.0,
            l2: 0.0,
            dirichlet: 0.0,
            pseudo_likelihood: false,
            undirected: false,
            std_errors: true,
            max_passes: 100_000,
        }
    }
}

impl Training {
    pub(crate) fn penalty(&self) -> Penalty {
        Penalty { l1: self.l1, l2: self.l2, non_negative: false }
    }

    /// Fails if a setting is out of range, or is not for this kind of model.
    pub(crate) fn check(&self, is_network: bool) -> Result<()> {
        self.penalty().check()?;
        let fault = match is_network {
            _ if !(0.0..f64::INFINITY).contains(&self.dirichlet) => "expected a Dirichlet count of 0 or more",
            _ if self.max_passes == 0 => "expected at least 1 pass",
            true if self.l1 > 0.0 || self.l2 > 0.0 => {
                "the tables of a Bayesian network take a Dirichlet prior, not a penalty"
            }
            true if self.pseudo_likelihood => "a Bayesian network needs no pseudo-likelihood: its Z is 1",
            false if self.dirichlet > 0.0 => {
                "a Dirichlet prior is for the tables of a Bayesian network; this model takes an L2 or L1 penalty"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(fault))
    }
}

/// One learned number: a parameter, or an entry of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// Its name. That of an entry is like `P(Grass = wet | Rain = no)`, or `table 3 at A = 0, B = 1`.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// Its standard error, where it has one.
    pub std_error: Option<f64>,
}

/// How likely some rows are under the fitted model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The rows that observe something.
    pub rows: usize,
    /// Their log-likelihood, summed. `None` if Z is out of reach.
    pub log_likelihood: Option<f64>,
    /// Its standard error, if Z is an estimate.
    pub std_error: Option<f64>,
}

/// A fitted model.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model, with the learned values.
    pub model: Model,
    /// The learned values, in the model's order.
    pub parameters: Vec<Parameter>,
    /// Of the rows that it was fitted to.
    pub training: Score,
    /// Of the rows that were held out, if any.
    pub held_out: Option<Score>,
    /// What was maximised, if that was the pseudo-likelihood.
    pub log_pseudo_likelihood: Option<f64>,
    /// The gradients, or the steps of EM, that were computed. Those for standard errors count.
    pub passes: usize,
    /// Whether it ended at a maximum, rather than at a limit.
    pub converged: bool,
    /// Whether there is no other maximum to find.
    pub concave: bool,
}

//! The weights of a hinge-loss model's rules, learned from true values by maximum likelihood.

use std::time::Instant;

use sumout_hinge::Training;
use sumout_learn::{Goal, Penalty, ascend};
use sumout_model::{
    Answer, Budget, Error, Evidence, Guarantee, Method, Model, QueryResult, Result, RuleKind, Seconds, to_f64,
};

use crate::{Inference, Options, contradiction};

/// The standard deviation of a Gaussian factor in each weight's prior. It shares a weight evenly among rules that are the
/// same, and keeps the curvature positive. [`Training`] has the factor that holds back a rule that is never violated.
const SPREAD: f64 = 100.0;

/// By default, sampling may add this share of the data's own standard error to a weight.
const SAMPLING_ERROR: f64 = 0.2;

/// The default standard error of a gain in log-likelihood.
const GAIN_ERROR: f64 = 1.0;

const MAX_PASSES: usize = 500;

/// What [`learn_weights`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// One for each parameter of the model, in order. A parameter that no ground rule uses keeps its value.
    pub values: Vec<f64>,
    /// The standard error of each, where it has one.
    pub std_errors: Vec<Option<f64>>,
    /// The gradients that were computed.
    pub passes: usize,
}

/// The non-negative weights under which `truth` is most likely, with a weak prior, starting from the model's own. One that
/// would be zero gets its posterior mean, which is small, so that its rule still decides what the others leave open.
///
/// The reals that `truth` leaves out are integrated out. The model must be nothing but rules on bounded reals.
/// [`Options::precision`] is the error of sampling, as a share of each weight's standard error.
pub fn learn_weights(model: &Model, truth: &Evidence, options: &Options) -> Result<Answer<Weights>> {
    let noise = options.estimation().precision_or(SAMPLING_ERROR)?.powi(2);
    train(model, truth, options, |mut training, budget| {
        let written: Vec<_> = model.parameters.values().map(to_f64).collect();
        let name = |at: usize| model.parameters.get_index(at).map_or(String::new(), |own| own.0.to_string());
        let goal = Goal {
            start: &written,
            penalty: Penalty { l1: 0.0, l2: SPREAD.powi(-2), non_negative: true },
            is_linear: true,
            may_vanish: false,
            std_errors: true,
            max_passes: MAX_PASSES,
            name: &name,
            as_reported: &|_| {},
        };
        let is_exact = training.is_exact();
        let mut found = ascend(&mut training, goal, noise, budget)?;
        let mut is_used = vec![false; written.len()];
        for rule in model.rules.iter().filter(|rule| !rule.forms.is_empty()) {
            if let RuleKind::Soft { parameter, .. } = rule.kind {
                is_used[parameter as usize] = true;
            }
        }
        for at in (0..written.len()).filter(|&at| !is_used[at]) {
            (found.point[at], found.std_errors[at]) = (written[at].max(0.0), None);
        }
        let weights = Weights { values: found.point, std_errors: found.std_errors, passes: found.passes };
        Ok(Answer {
            guarantee: if is_exact && found.converged { Guarantee::Exact } else { Guarantee::Estimate },
            warnings: found.warnings,
            ..Answer::exact(
                weights,
                if is_exact { Method::Quadrature } else { Method::Sampling },
                Seconds::default(),
            )
        })
    })
}

/// The log-likelihood of `truth` at `weights`, less that at the model's own parameters. [`Options::precision`] is its
/// standard error, 1 by default.
pub fn likelihood_gain(
    model: &Model,
    truth: &Evidence,
    weights: &[f64],
    options: &Options,
) -> Result<Answer<QueryResult>> {
    let written: Vec<_> = model.parameters.values().map(to_f64).collect();
    if weights.len() != written.len() || !weights.iter().all(|weight| weight.is_finite()) {
        return Err(Error::invalid(format!("expected {} finite weights, found {weights:?}", written.len())));
    }
    let precision = options.estimation().precision_or(GAIN_ERROR)?;
    train(model, truth, options, |training, _| training.gain([&written, weights], precision))
}

fn train<T: Send>(
    model: &Model,
    truth: &Evidence,
    options: &Options,
    work: impl FnOnce(Training<'_>, &Budget) -> Result<Answer<T>> + Send,
) -> Result<Answer<T>> {
    let (started, budget, inference) =
        (Instant::now(), options.budget(), Inference::new(model, truth, options));
    inference.check_evidence()?;
    if truth.is_empty() {
        return Err(Error::invalid("no target has a true value, so there is nothing to learn from"));
    }
    options.install(|| {
        let training = Training::new(model, truth, &budget).map_err(|error| {
            let named = sumout_hinge::is_contradiction(&error).then(|| contradiction::name(&inference, &budget));
            named.flatten().unwrap_or(error)
        })?;
        if options.exact && !training.is_exact() {
            return Err(Error::Inexact("some components must be sampled, so the weights cannot be exact".to_owned()));
        }
        let broken = training.broken.first().map(|first| {
            let (count, label) = (training.broken.len(), &model.rules[first.rule as usize].label);
            format!("the true values break {count} ground hard rules, the first of `{label}`; they are used as they are")
        });
        let plan = started.elapsed().as_secs_f64();
        let mut answer = work(training, &budget)?;
        answer.warnings.extend(broken);
        answer.seconds = Seconds { plan, solve: started.elapsed().as_secs_f64() - plan };
        options.admit(answer)
    })
}

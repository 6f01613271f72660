//! Which engines may answer a question on a model, in what order, or why none can.

use sumout_discrete::Cluster;
use sumout_hybrid::Arithmetic;
use sumout_model::{Budget, Bytes, Error, Evidence, Method, Model, Result};

use crate::Options;

/// Fractions on a discrete model count as cheap while they need no more memory than this.
const CHEAP_FRACTIONS: Bytes = Bytes(16e6);

/// Where an estimate may follow, exact methods on cycles get this share of the time limit, up to so many seconds. Both
/// are in predicted work, so the seed alone fixes the answer.
const EXACT_WORK: (f64, f64) = (1.0 / 3.0, 20.0);
/// They, messages and tables are also stopped by the clock, once this share of the time has gone.
const EXACT_TIME: f64 = 0.7;
/// They keep all that they have done, and by this size it has stopped paying.
const EXACT_MEMORY: Bytes = Bytes(1e9);

/// What is asked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Question {
    Partition,
    Marginals,
    /// The best assignment of all variables.
    Map,
    MaxMarginals,
    MarginalMap,
    Expect,
    Sample,
    Explain,
}

/// What does the work.
#[derive(Clone, Copy)]
pub(crate) enum Engine {
    Tables,
    Gaussian,
    Messages(Arithmetic),
    Cells(sumout_cells::Settings),
    /// Mini-buckets, and then annealing. For Z and marginals.
    Bounds(sumout_sample::Settings),
    /// With its damping. For Z and marginals.
    Beliefs(f64),
    Estimates(sumout_sample::Settings),
}

/// How to estimate one of the several parts of an answer.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub precision: f64,
    /// The share of the remaining time that an estimate may take.
    pub share: f64,
    /// Whether the exact methods on reals are known to fail.
    pub skips_exact: bool,
}

/// Chooses engines for the questions on one model, and on the models that are derived from it.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    options: &'a Options,
    /// Whether the user's model is nothing but tables of doubles, whose fractions would mean nothing.
    floating: bool,
    /// Whether an estimate may stand in for an exact answer that is out of reach.
    estimates: bool,
    stage: Option<Stage>,
}

impl<'a> Planner<'a> {
    /// Fails if the options contradict each other, the model or the question.
    pub fn new(model: &Model, question: Question, options: &'a Options) -> Result<Self> {
        let floating = model.is_tabular() && !model.tables.is_empty();
        let estimates = !options.exact && !options.rational && question != Question::MarginalMap;
        let planner = Self { options, floating, estimates, stage: None };
        match options.method {
            Some(forced @ Method::PseudoLikelihood) => Err(inapplicable(forced, "it is for `learn`")),
            Some(forced) if integrates(forced) && floating => Err(inapplicable(
                forced,
                "it integrates formulas and weights, and this model has only tables",
            )),
            Some(forced)
                if integrates(forced) && matches!(question, Question::Map | Question::MaxMarginals) =>
            {
                Err(inapplicable(forced, "it sums and integrates, but does not maximise"))
            }
            Some(forced) if sumout_cells::METHODS.contains(&forced) && question == Question::Sample => {
                Err(inapplicable(forced, "it integrates, but does not draw samples"))
            }
            Some(forced @ Method::Quadrature)
                if model.rules.is_empty() || matches!(question, Question::Map | Question::MaxMarginals) =>
            {
                Err(inapplicable(forced, "it only integrates the rules of a hinge-loss model"))
            }
            Some(forced @ (Method::Grid | Method::Sampling | Method::MiniBuckets))
                if matches!(question, Question::Map | Question::MaxMarginals | Question::MarginalMap) =>
            {
                Err(inapplicable(forced, "it estimates sums and integrals, but does not maximise"))
            }
            Some(forced @ (Method::MiniBuckets | Method::BeliefPropagation))
                if matches!(
                    question,
                    Question::MarginalMap | Question::Expect | Question::Sample | Question::Explain
                ) =>
            {
                let more = if forced == Method::MiniBuckets {
                    "`partition` and `marginals`"
                } else {
                    "`partition`, `marginals` and a plain `map`"
                };
                Err(inapplicable(forced, &format!("it answers only {more}")))
            }
            Some(forced) if only_maximises(forced) && question != Question::Map => {
                Err(inapplicable(forced, "it only finds the best assignment of all variables, as `map` asks"))
            }
            _ if !options.rational => Ok(planner),
            _ if floating => {
                Err(no_fraction("the tables of this model are held and multiplied in floating point"))
            }
            Some(
                forced @ (Method::Elimination
                | Method::FittedMessages
                | Method::Gaussian
                | Method::Conditioning
                | Method::MiniBuckets
                | Method::BeliefPropagation
                | Method::Grid
                | Method::Quadrature
                | Method::Sampling),
            ) => Err(no_fraction(&format!("the method `{}` works in floating point", forced.name()))),
            _ if matches!(question, Question::Partition | Question::Expect | Question::Explain) => {
                Ok(planner)
            }
            _ => Err(no_fraction(
                "this is reported in floating point; `partition`, `prob` and `expect` give fractions",
            )),
        }
    }

    /// Gives `work` one engine after another, until one takes the model.
    pub fn run<T>(
        &self,
        model: &Model,
        evidence: &Evidence,
        question: Question,
        budget: &Budget,
        mut work: impl FnMut(Engine, &Budget) -> Result<T>,
    ) -> Result<T> {
        let has_reals = has_free_reals(model, evidence);
        let mut work = |engine, budget: &Budget| match (engine, self.stage) {
            (Engine::Estimates(_) | Engine::Bounds(_), Some(stage)) => {
                work(engine, &budget.share(stage.share))
            }
            _ => work(engine, budget),
        };
        match self.options.method {
            Some(forced @ (Method::Elimination | Method::MiniBuckets | Method::BeliefPropagation))
                if has_reals =>
            {
                return Err(inapplicable(
                    forced,
                    "it takes only discrete variables, and this model has reals",
                ));
            }
            Some(Method::Elimination) => return work(Engine::Tables, budget),
            Some(Method::MiniBuckets) => return work(Engine::Bounds(self.estimation()), budget),
            Some(Method::BeliefPropagation) => return work(Engine::Beliefs(self.options.damping), budget),
            Some(Method::Gaussian) => return work(Engine::Gaussian, budget),
            Some(Method::ExactMessages) => return work(Engine::Messages(Arithmetic::Rational), budget),
            Some(Method::FittedMessages) => return work(Engine::Messages(Arithmetic::Fitted), budget),
            Some(Method::Grid | Method::Sampling) => {
                return work(Engine::Estimates(self.estimation()), budget);
            }
            Some(forced) if integrates(forced) => return work(Engine::Cells(self.cells()), budget),
            Some(forced @ Method::Quadrature) => {
                return Err(inapplicable(
                    forced,
                    "it takes only hinge losses and linear constraints on bounded reals",
                ));
            }
            Some(forced) => return Err(inapplicable(forced, "it does not sum")),
            None if has_reals => return self.integrate(question, budget, work),
            None if self.options.rational => return work(Engine::Messages(Arithmetic::Rational), budget),
            None => {}
        }
        if !self.floating && matches!(question, Question::Partition | Question::Expect) {
            let mut small = budget.clone();
            small.memory = Bytes(budget.memory.0.min(CHEAP_FRACTIONS.0));
            match work(Engine::Messages(Arithmetic::Rational), &small) {
                Err(Error::Unsupported(_) | Error::TooWide { .. } | Error::OutOfBudget(_)) => {}
                settled => return settled,
            }
        }
        let can_restart = self.can_restart(question);
        let reason = match work(Engine::Tables, &budget.share(if can_restart { EXACT_TIME } else { 1.0 })) {
            Err(Error::Unsupported(_)) => return work(Engine::Messages(Arithmetic::Cheapest), budget),
            Err(error @ Error::TooWide { .. }) if self.estimates => error,
            Err(error @ Error::OutOfBudget(_)) if can_restart => budget.check().map(|()| error)?,
            settled => return settled,
        };
        let engine = if matches!(question, Question::Partition | Question::Marginals) {
            Engine::Bounds
        } else {
            Engine::Estimates
        };
        work(engine(self.estimation()), budget).map_err(|error| no_estimate(&reason, error))
    }

    /// A closed form for a Gaussian, messages if the reals form a forest, then the exact methods for any graph, and then an estimate.
    fn integrate<T>(
        &self,
        question: Question,
        budget: &Budget,
        mut work: impl FnMut(Engine, &Budget) -> Result<T>,
    ) -> Result<T> {
        if self.stage.is_some_and(|stage| stage.skips_exact) {
            return work(Engine::Estimates(self.estimation()), budget);
        }
        let can_restart = self.can_restart(question);
        let first = budget.share(if can_restart { EXACT_TIME } else { 1.0 });
        if !self.options.rational {
            match work(Engine::Gaussian, &first) {
                Err(Error::Unsupported(_) | Error::Inexact(_)) => {}
                Err(Error::OutOfBudget(_)) if question != Question::Sample && budget.check().is_ok() => {}
                settled => return settled,
            }
        }
        let arithmetic = if self.options.rational { Arithmetic::Rational } else { Arithmetic::Cheapest };
        let mut cells = self.cells();
        match work(Engine::Messages(arithmetic), &first) {
            Err(reason @ Error::OutOfBudget(_)) if can_restart && first.check().is_err() => {
                budget.check()?;
                return work(Engine::Estimates(self.estimation()), budget)
                    .map_err(|error| no_estimate(&reason, error));
            }
            Err(Error::Unsupported(_) | Error::TooWide { .. }) if question == Question::Sample => {
                return work(Engine::Estimates(self.estimation()), budget);
            }
            Err(Error::Unsupported(_) | Error::TooWide { .. }) => {}
            // Samples may have been handed over already.
            Err(Error::OutOfBudget(_)) if question != Question::Sample && budget.check().is_ok() => {
                cells.forests = false
            }
            settled => return settled,
        }
        if !self.estimates {
            return work(Engine::Cells(cells), budget);
        }
        let mut early = budget.share(EXACT_TIME);
        early.memory = Bytes(budget.memory.0.min(EXACT_MEMORY.0));
        cells.allowance = (EXACT_WORK.0 * budget.time().as_secs_f64()).min(EXACT_WORK.1);
        let reason = match work(Engine::Cells(cells), &early) {
            Err(error @ (Error::OutOfBudget(_) | Error::Inexact(_))) => budget.check().map(|()| error)?,
            settled => return settled,
        };
        work(Engine::Estimates(self.estimation()), budget).map_err(|error| no_estimate(&reason, error))
    }

    /// Whether an estimate may follow work that ran out of time. Samples are handed over as they are drawn, so they get
    /// all the time, and are never started again.
    fn can_restart(&self, question: Question) -> bool {
        self.estimates && !matches!(question, Question::Sample | Question::Explain)
    }

    fn cells(&self) -> sumout_cells::Settings {
        sumout_cells::Settings {
            method: self.options.method,
            rational: self.options.rational,
            ..Default::default()
        }
    }

    fn estimation(&self) -> sumout_sample::Settings {
        let settings = self.options.estimation();
        sumout_sample::Settings {
            precision: self.stage.map(|stage| stage.precision).or(settings.precision),
            ..settings
        }
    }

    /// The precision that the user named, or a default.
    pub fn precision(&self, default: f64) -> Result<f64> {
        self.estimation().precision_or(default)
    }

    /// The same planner, for one part of an answer.
    pub fn staged(self, stage: Stage) -> Self {
        Self { stage: Some(stage), ..self }
    }

    /// The method that the user named.
    pub fn forced(&self) -> Option<Method> {
        self.options.method
    }

    /// Where slices run, if not here.
    pub fn cluster(&self) -> Option<&'a dyn Cluster> {
        self.options.cluster.as_deref()
    }

    /// The damping, if the user named belief propagation.
    pub fn damping(&self) -> Option<f64> {
        (self.forced() == Some(Method::BeliefPropagation)).then_some(self.options.damping)
    }

    /// Whether tables may sum out the variables of a model.
    pub fn allows_tables(&self, model: &Model, evidence: &Evidence) -> bool {
        matches!(self.options.method, None | Some(Method::Elimination)) && !has_free_reals(model, evidence)
    }
}

/// Whether some real is left to integrate.
pub(crate) fn has_free_reals(model: &Model, evidence: &Evidence) -> bool {
    model
        .variables
        .ids()
        .any(|variable| model.variables.is_real(variable) && evidence.get(variable).is_none())
}

/// Whether a method is exact, and made for formulas and weights.
fn integrates(method: Method) -> bool {
    matches!(method, Method::ExactMessages | Method::FittedMessages | Method::Gaussian)
        || sumout_cells::METHODS.contains(&method)
}

fn only_maximises(method: Method) -> bool {
    !integrates(method)
        && !matches!(
            method,
            Method::Elimination
                | Method::Grid
                | Method::Sampling
                | Method::Quadrature
                | Method::MiniBuckets
                | Method::BeliefPropagation
        )
}

pub(crate) fn inapplicable(method: Method, reason: &str) -> Error {
    Error::Unsupported(format!("the method `{}` does not apply: {reason}", method.name()))
}

/// Says why there is neither an exact answer nor an estimate.
fn no_estimate(reason: &Error, error: Error) -> Error {
    match error {
        Error::Unsupported(why) if matches!(reason, Error::Inexact(_)) => {
            Error::Unsupported(format!("{reason}, and there is no estimate: {why}"))
        }
        Error::Unsupported(why) | Error::OutOfBudget(why) => {
            Error::OutOfBudget(format!("{reason}, and there is no estimate: {why}"))
        }
        error => error,
    }
}

fn no_fraction(reason: &str) -> Error {
    Error::Unsupported(format!("there is no rational answer: {reason}"))
}

//! Puts each question to the engine that the planner chooses, and turns formulas into tables where needed.

use sumout_cells::gaussian;
use sumout_compile::{Tabulation, Tabulator};
use sumout_discrete::{belief_propagation, mini_buckets};
use sumout_hybrid::{Arithmetic, Moments};
use sumout_map::integer_program::Dialect;
use sumout_model::{
    Answer, Assignment, Budget, Error, Evidence, Explanation, Guarantee, Marginals, Mass, Method, Model,
    Query, QueryResult, Result, Samples, Seconds, VarId,
};

use crate::expectation;
use crate::map::Maximisation;
use crate::planner::{Engine, Planner, Question, has_free_reals, inapplicable};

/// Where batches of samples go.
pub(crate) type Sink<'a> = dyn FnMut(&Samples) -> Result<()> + Send + 'a;

/// A model with no defined reals, under evidence.
#[derive(Clone, Copy)]
pub(crate) struct Solver<'a> {
    pub model: &'a Model,
    pub evidence: &'a Evidence,
    pub planner: Planner<'a>,
    pub budget: &'a Budget,
}

/// A value of the table engine that holds a total weight, and so depends on the scale of the tables.
pub(crate) trait Scaled {
    fn rescale(&mut self, _log_scale: f64) {}
}

impl Scaled for () {}

impl Scaled for bool {}

impl Scaled for Explanation {}

impl Scaled for Mass {
    fn rescale(&mut self, log_scale: f64) {
        self.log += log_scale;
        self.bounds = self.bounds.map(|bounds| bounds.map(|bound| bound + log_scale));
    }
}

impl Scaled for Marginals {
    fn rescale(&mut self, log_scale: f64) {
        self.mass.rescale(log_scale);
    }
}

impl Scaled for Assignment {
    fn rescale(&mut self, log_scale: f64) {
        self.log_score += log_scale;
        self.upper_bound += log_scale;
    }
}

impl Scaled for sumout_discrete::Ceilings {
    fn rescale(&mut self, log_scale: f64) {
        self.log += log_scale;
    }
}

/// Finishes a tabulation, and runs the table engine on it.
pub(crate) fn on_tabulation<T: Scaled>(
    tabulator: Tabulator<'_>,
    work: impl FnOnce(&Model, &Evidence) -> Result<Answer<T>>,
) -> Result<Answer<T>> {
    let Tabulation { model, evidence, log_scale } = tabulator.finish()?;
    let mut answer = work(&model, &evidence)?;
    answer.value.rescale(log_scale);
    Ok(answer)
}

/// The refusal of a question that ranks or lists assignments, on a model with reals.
pub(crate) fn needs_discrete() -> Error {
    Error::Unsupported(
        "this maximises over states, and needs a model with no unobserved reals; a plain `map` takes reals under a \
         convex energy, and `map --over A,B` gives the best states of some discrete variables, with the reals \
         integrated out"
            .to_owned(),
    )
}

impl Solver<'_> {
    pub fn partition(&self) -> Result<Answer<Mass>> {
        self.run(Question::Partition, |engine, budget| match engine {
            Engine::Tables => self.on_tables(|model, evidence| {
                sumout_discrete::partition_on(self.planner.cluster(), model, evidence, budget)
            }),
            Engine::Gaussian => gaussian::partition(self.model, self.evidence, budget),
            Engine::Messages(arithmetic) => {
                sumout_hybrid::partition(self.model, self.evidence, arithmetic, budget)
            }
            Engine::Bounds(settings) => self.approximate(
                settings,
                |model, evidence, goal| mini_buckets::partition(model, evidence, goal, budget),
                || sumout_sample::partition(self.model, self.evidence, settings, budget),
            ),
            Engine::Beliefs(damping) => match self.beliefs(&[], damping) {
                Err(Error::NoAnswer(_)) => Ok(Answer::exact(
                    Mass::from_log(f64::NEG_INFINITY),
                    Method::BeliefPropagation,
                    Seconds::default(),
                )),
                answer => Ok(answer?.map(|marginals| marginals.mass)),
            },
            Engine::Cells(settings) => sumout_cells::partition(self.model, self.evidence, &settings, budget),
            Engine::Estimates(settings) => {
                sumout_sample::partition(self.model, self.evidence, settings, budget)
            }
        })
    }

    /// No target may be an observed real.
    pub fn marginals(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.run(Question::Marginals, |engine, budget| match engine {
            Engine::Bounds(settings) => self.approximate(
                settings,
                |model, evidence, goal| mini_buckets::marginals(model, evidence, targets, goal, budget),
                || sumout_sample::marginals(self.model, self.evidence, targets, settings, budget),
            ),
            Engine::Beliefs(damping) => self.beliefs(targets, damping),
            Engine::Tables => self.on_tables(|model, evidence| {
                sumout_discrete::marginals_on(self.planner.cluster(), model, evidence, targets, budget)
            }),
            Engine::Gaussian => gaussian::marginals(self.model, self.evidence, targets, budget),
            Engine::Messages(arithmetic) => {
                sumout_hybrid::marginals(self.model, self.evidence, targets, arithmetic, budget)
            }
            Engine::Cells(settings) => {
                sumout_cells::marginals(self.model, self.evidence, targets, &settings, budget)
            }
            Engine::Estimates(settings) => {
                sumout_sample::marginals(self.model, self.evidence, targets, settings, budget)
            }
        })
    }

    pub fn expect(&self, queries: &[Query]) -> Result<Answer<Vec<QueryResult>>> {
        Ok(self.moments(queries)?.map(|(_, results)| results))
    }

    /// The same, with Z unless the expectations are estimates.
    pub fn moments(&self, queries: &[Query]) -> Result<Answer<Moments>> {
        self.run(Question::Expect, |engine, budget| match engine {
            Engine::Bounds(_) | Engine::Beliefs(_) => {
                unreachable!("the planner asks no expectations of them")
            }
            Engine::Tables => {
                expectation::on_tables(self.model, self.evidence, queries, self.planner.cluster(), budget)
            }
            Engine::Gaussian => gaussian::moments(self.model, self.evidence, queries, budget),
            Engine::Messages(arithmetic) => {
                let fitted = sumout_hybrid::moments(self.model, self.evidence, queries, arithmetic, budget)?;
                if fitted.guarantee == Guarantee::Exact || self.planner.forced().is_some() {
                    return Ok(fitted);
                }
                // Where summands cancel in a fit, cells may keep the term whole.
                let brief = sumout_cells::Settings { forests: false, allowance: 0.5, ..Default::default() };
                Ok(sumout_cells::moments(self.model, self.evidence, queries, &brief, budget)
                    .unwrap_or(fitted))
            }
            Engine::Cells(settings) => {
                sumout_cells::moments(self.model, self.evidence, queries, &settings, budget)
            }
            Engine::Estimates(settings) => {
                let answer = sumout_sample::expect(self.model, self.evidence, queries, settings, budget)?;
                Ok(answer.map(|results| (Mass::unknown(), results)))
            }
        })
    }

    /// Batches may have more columns than the model has variables, and those of observed reals mean nothing.
    pub fn sample(&self, count: u64, sink: &mut Sink<'_>) -> Result<Answer<()>> {
        self.run(Question::Sample, |engine, budget| match engine {
            Engine::Tables => self
                .on_tables(|model, evidence| sumout_discrete::sample(model, evidence, count, budget, sink)),
            Engine::Gaussian => gaussian::sample(self.model, self.evidence, count, budget, sink),
            Engine::Messages(_) => sumout_hybrid::sample(self.model, self.evidence, count, budget, sink),
            Engine::Cells(_) | Engine::Bounds(_) | Engine::Beliefs(_) => {
                unreachable!("the planner asks no samples of them")
            }
            Engine::Estimates(settings) => {
                self.refuse_zero_mass()?;
                sumout_sample::sample(self.model, self.evidence, count, settings, budget, sink)
            }
        })
    }

    /// A sampler cannot tell an empty support from a small one, so the exact methods get a moment to try.
    fn refuse_zero_mass(&self) -> Result<()> {
        let brief = sumout_cells::Settings { allowance: 0.05, ..Default::default() };
        let total = has_free_reals(self.model, self.evidence)
            .then(|| sumout_cells::partition(self.model, self.evidence, &brief, &self.budget.share(0.1)));
        match total {
            Some(Ok(total)) if total.value.sign == 0 => Err(sumout_discrete::zero_mass()),
            _ => Ok(()),
        }
    }

    pub fn explain(&self) -> Result<Answer<Explanation>> {
        // What messages found before they declined.
        let known = std::cell::Cell::new(None);
        let shape = |budget: &Budget| match known.take() {
            Some(facts) => Ok(facts),
            None => sumout_hybrid::explain(self.model, self.evidence, Arithmetic::Fitted, budget)
                .map(|own| own.value),
        };
        self.run(Question::Explain, |engine, budget| match engine {
            Engine::Bounds(_) | Engine::Beliefs(_) => {
                unreachable!("the planner asks no explanations of them")
            }
            Engine::Tables => self.on_tables(|model, evidence| {
                let mut answer = sumout_discrete::explain(model, evidence, budget)?;
                answer.value.map_case = self.maximisation(model, evidence).case()?;
                Ok(answer)
            }),
            Engine::Gaussian => gaussian::explain(self.model, self.evidence, budget),
            Engine::Messages(arithmetic) => {
                let answer = sumout_hybrid::explain(self.model, self.evidence, arithmetic, budget)?;
                known.set(Some(answer.value.clone()));
                let moves_on = self.planner.forced().is_none() && has_free_reals(self.model, self.evidence);
                answer
                    .value
                    .obstacle
                    .clone()
                    .filter(|_| moves_on)
                    .map_or(Ok(answer), |reason| Err(Error::Unsupported(reason)))
            }
            Engine::Cells(settings) => {
                sumout_cells::explain(self.model, self.evidence, shape(budget)?, &settings, budget)
            }
            Engine::Estimates(settings) => {
                sumout_sample::explain(self.model, self.evidence, shape(budget)?, settings, budget)
            }
        })
    }

    /// The states may be those of more variables than the model has, and those of observed reals mean nothing.
    pub fn map(&self) -> Result<Answer<Assignment>> {
        if self.planner.forced() == Some(Method::Convex) {
            return Err(inapplicable(Method::Convex, "it answers only a plain `map`"));
        }
        self.maximise(|model, evidence| match self.planner.damping() {
            Some(damping) => belief_propagation::map(model, evidence, damping, self.budget),
            None => self.maximisation(model, evidence).solve(self.planner.forced()),
        })
    }

    /// The targets are discrete.
    pub fn max_marginals(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.maximise(|model, evidence| match self.planner.damping() {
            Some(damping) => {
                belief_propagation::marginals(model, evidence, targets, true, damping, self.budget)
            }
            None => sumout_discrete::max_marginals(model, evidence, targets, self.budget),
        })
    }

    fn beliefs(&self, targets: &[VarId], damping: f64) -> Result<Answer<Marginals>> {
        self.on_tables(|model, evidence| {
            belief_propagation::marginals(model, evidence, targets, false, damping, self.budget)
        })
    }

    /// Whether every assignment has a weight of zero. Unlike Z, this is in reach past the treewidth.
    pub fn is_infeasible(&self) -> Result<bool> {
        let verdict = self.maximise(|model, evidence| {
            let verdict = self.maximisation(model, evidence).is_infeasible()?;
            Ok(Answer::exact(verdict, Method::Search, Seconds::default()))
        });
        Ok(verdict?.value)
    }

    /// The text of the integer program for the best assignment.
    pub fn integer_program(&self, dialect: Dialect) -> Result<String> {
        if self.model.is_tabular() {
            return self.maximisation(self.model, self.evidence).export(dialect, 0.0);
        }
        let Tabulation { model, evidence, log_scale } =
            Tabulator::new(self.model, self.evidence, &[], self.budget)?.0.finish()?;
        self.maximisation(&model, &evidence).export(dialect, log_scale)
    }

    /// On the tables that stand for this model.
    fn maximisation<'a>(&'a self, model: &'a Model, evidence: &'a Evidence) -> Maximisation<'a> {
        Maximisation { model, evidence, budget: self.budget, unweighted: self.model.weights.is_empty() }
    }

    /// Runs a question that maximises over every variable, which only tables can do.
    pub fn maximise<T: Scaled>(
        &self,
        work: impl FnOnce(&Model, &Evidence) -> Result<Answer<T>>,
    ) -> Result<Answer<T>> {
        if has_free_reals(self.model, self.evidence) {
            return Err(needs_discrete());
        }
        self.on_tables(work)
    }

    /// Runs the table engine, on a model that may have auxiliary variables after this one's.
    pub fn on_tables<T: Scaled>(
        &self,
        work: impl FnOnce(&Model, &Evidence) -> Result<Answer<T>>,
    ) -> Result<Answer<T>> {
        if self.model.is_tabular() {
            return work(self.model, self.evidence);
        }
        on_tabulation(Tabulator::new(self.model, self.evidence, &[], self.budget)?.0, work)
    }

    fn run<T>(&self, question: Question, work: impl FnMut(Engine, &Budget) -> Result<T>) -> Result<T> {
        self.planner.run(self.model, self.evidence, question, self.budget, work)
    }
}

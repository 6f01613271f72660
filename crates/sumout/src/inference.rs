//! The questions that can be put to a model.

use std::time::Instant;

use sumout_map::integer_program::Dialect;
use sumout_model::{
    Answer, Assignment, Budget, Error, Evidence, Explanation, Marginals, Mass, Method, Model, Node, Query,
    QueryResult, Result, Samples, Seconds, Sort, VarId,
};

use crate::hinges::Way;
use crate::planner::{Planner, Question, has_free_reals};
use crate::problem::{Problem, conditioned};
use crate::solver::needs_discrete;
use crate::{Options, conflict, cost, joint, marginal_map, ranking};

/// A model under evidence and conditions, ready for questions.
///
/// When those are impossible, [`Self::partition`] answers zero, and a question that would divide by it
/// fails with [`Error::NoAnswer`], which names the observations and conditions in conflict.
#[derive(Clone, Copy, Debug)]
pub struct Inference<'a> {
    pub(crate) model: &'a Model,
    pub(crate) evidence: &'a Evidence,
    pub(crate) given: &'a [Query],
    pub(crate) options: &'a Options,
}

/// One question in progress.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    question: Question,
    planner: Planner<'a>,
    pub started: Instant,
    pub budget: &'a Budget,
}

impl<'a> Inference<'a> {
    /// The evidence must be on this model's variables. No work is done until a question is asked.
    pub fn new(model: &'a Model, evidence: &'a Evidence, options: &'a Options) -> Self {
        Self { model, evidence, given: &[], options }
    }

    /// Conditions on formulas of the model, in place of any earlier ones. A conjunct such as `x == 0.3`
    /// is an observation of the real.
    #[must_use]
    pub fn given(self, given: &'a [Query]) -> Self {
        Self { given, ..self }
    }

    /// The evidence, with the conditions that amount to observations.
    pub fn observations(&self) -> Result<Evidence> {
        self.check_evidence()?;
        self.check_queries(self.given, Some(Sort::Formula))?;
        self.options.install(|| Ok(conditioned(self.model, self.evidence, self.given)?.1.into_owned()))
    }

    /// The total weight that agrees with the evidence: Z, the weighted model integral, or P(evidence).
    pub fn partition(&self) -> Result<Answer<Mass>> {
        self.total()
    }

    /// The posterior of each target, in the order given. `model.variables.ids()` lists all variables.
    pub fn marginals(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.check_targets(targets)?;
        self.posteriors(Question::Marginals, targets)
    }

    /// If it is asked as [`Question::Partition`], no time is spent on naming a conflict.
    pub(crate) fn posteriors(&self, question: Question, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.sum(question, |way| match way {
            Way::Hinges(sums) => sums.marginals(targets),
            Way::General(problem) => problem.marginals(targets),
        })
    }

    /// For each state of each discrete target, the weight of the best assignment that has it, relative to
    /// the best of all. Every real must be observed or defined.
    pub fn max_marginals(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.check_targets(targets)?;
        let mut targets = targets.to_vec();
        targets.retain(|&target| !self.model.variables.is_real(target));
        self.answer(Question::MaxMarginals, |problem| problem.solver().max_marginals(&targets))
    }

    /// An assignment of the greatest weight. Either every real is observed or defined, or every discrete variable is
    /// observed and minus the log of the weight is convex, as in a hinge-loss model.
    /// If the time runs out or the user interrupts, it is the best so far, and [`Guarantee::Bounded`](crate::Guarantee::Bounded).
    pub fn map(&self) -> Result<Answer<Assignment>> {
        let variables = &self.model.variables;
        self.best(|problem| {
            let mut best = problem.solver().map()?;
            best.value.states.truncate(variables.len());
            best.value.states.retain(|&(variable, _)| !variables.is_real(variable));
            best.value.cost = cost::of(self.model, &best.value)?;
            Ok(best)
        })
    }

    /// The integer program whose solution is [`Self::map`], as text for another solver. Its optimum is the cost
    /// of a cost network, and the log score of any other model.
    pub fn integer_program(&self, dialect: Dialect) -> Result<String> {
        let written = self.answer(Question::Map, |problem| {
            Ok(Answer::exact(problem.solver().integer_program(dialect)?, Method::Ilp, Seconds::default()))
        });
        Ok(written?.value)
    }

    /// The best assignment of some discrete variables, with all others summed or integrated out. If the time
    /// runs out or the user interrupts during a search, it is the best so far, and [`Guarantee::Bounded`](crate::Guarantee::Bounded).
    pub fn map_over(&self, over: &[VarId]) -> Result<Answer<Assignment>> {
        let over = self.discrete_set(over)?;
        self.answer(Question::MarginalMap, |problem| marginal_map::solve(problem.solver(), &over))
    }

    /// The `count` best assignments, best first: of all discrete variables, or of those in `over` with the rest summed or
    /// integrated out. There are fewer if no more are feasible, or if the work is stopped, and then it is
    /// [`Guarantee::Bounded`](crate::Guarantee::Bounded). The first has the bound on all.
    pub fn top(&self, count: usize, over: &[VarId]) -> Result<Answer<Vec<Assignment>>> {
        let (variables, sums) = (&self.model.variables, !over.is_empty());
        let ranked = if sums {
            self.discrete_set(over)?
        } else {
            variables.ids().filter(|&own| !variables.is_real(own)).collect()
        };
        if count == 0 {
            return Err(Error::invalid("the number of assignments must be at least 1"));
        }
        self.answer(if sums { Question::MarginalMap } else { Question::Map }, |problem| {
            let mut answer = ranking::best(problem.solver(), &ranked, sums, count)?;
            for own in answer.value.iter_mut().filter(|_| !sums) {
                own.cost = cost::of(self.model, own)?;
            }
            Ok(answer)
        })
    }

    /// The joint posterior of some discrete variables. It is the one marginal of the answer, in which the last target
    /// changes fastest. They may have [`crate::MAX_JOINT_STATES`] joint states.
    pub fn joint(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.check_targets(targets)?;
        let (model, product) = joint::with_product(self.model, targets, self.options.budget().memory)?;
        Inference { model: &model, ..*self }.marginals(&[product])
    }

    /// Some discrete variables, sorted and each once.
    fn discrete_set(&self, listed: &[VarId]) -> Result<Vec<VarId>> {
        self.check_targets(listed)?;
        if let Some(&real) = listed.iter().find(|&&variable| self.model.variables.is_real(variable)) {
            let name = self.model.variables.name(real);
            return Err(Error::invalid(format!(
                "`{name}` is a real; only discrete variables can be maximised over"
            )));
        }
        let mut set = listed.to_vec();
        set.sort_unstable();
        set.dedup();
        Ok(set)
    }

    /// The probability of each formula, such as those of `model.queries`.
    pub fn prob(&self, queries: &[Query]) -> Result<Answer<Vec<QueryResult>>> {
        self.check_queries(queries, Some(Sort::Formula))?;
        self.expect(queries)
    }

    /// The expectation of each term. That of a formula is its probability.
    pub fn expect(&self, queries: &[Query]) -> Result<Answer<Vec<QueryResult>>> {
        self.check_queries(queries, None)?;
        self.sum(Question::Expect, |way| match way {
            Way::Hinges(sums) => sums.expect(queries),
            Way::General(problem) => {
                let queries = problem.rewrite(queries)?;
                problem.solver().expect(&queries)
            }
        })
    }

    /// Draws `count` independent exact samples, and hands them to `sink` in batches, so that memory does not
    /// grow with `count`. The seed fixes them. An error from `sink` stops the work, and is returned.
    pub fn sample(
        &self,
        count: u64,
        mut sink: impl FnMut(&Samples) -> Result<()> + Send,
    ) -> Result<Answer<()>> {
        self.sum(Question::Sample, |way| match way {
            Way::Hinges(sums) => sums.sample(count, &mut sink),
            Way::General(problem) => problem.sample(count, &mut sink),
        })
    }

    /// The model's structure, and the method and predicted cost of answering. It plans, and runs only the
    /// polynomial methods for the best assignment, to see whether one applies.
    pub fn explain(&self) -> Result<Answer<Explanation>> {
        let variables = &self.model.variables;
        let real_variables = variables.ids().filter(|&variable| variables.is_real(variable)).count();
        let answer = self.sum(Question::Explain, |way| match way {
            Way::Hinges(sums) => sums.explain(),
            Way::General(problem) => problem.solver().explain(),
        })?;
        Ok(answer.map(|facts| Explanation {
            discrete_variables: variables.len() - real_variables,
            real_variables,
            ..facts
        }))
    }

    /// Puts a question to the engines that take any model.
    pub(crate) fn answer<T: Send>(
        &self,
        question: Question,
        work: impl FnOnce(&mut Problem<'_>) -> Result<Answer<T>> + Send,
    ) -> Result<Answer<T>> {
        let maximises = matches!(question, Question::Map | Question::MaxMarginals);
        if maximises && !self.model.rules.is_empty() && has_free_reals(self.model, self.evidence) {
            return Err(needs_discrete());
        }
        self.run(question, |context| self.prepared(context, work))
    }

    /// Checks the input, runs `work` on the pool, and holds its answer to the options.
    pub(crate) fn run<T: Send>(
        &self,
        question: Question,
        work: impl FnOnce(Context<'_>) -> Result<Answer<T>> + Send,
    ) -> Result<Answer<T>> {
        self.check_evidence()?;
        self.check_queries(self.given, Some(Sort::Formula))?;
        self.check_leaves()?;
        let planner = Planner::new(self.model, question, self.options)?;
        let (started, budget) = (Instant::now(), &self.options.budget());
        self.options.admit(self.options.install(|| work(Context { question, planner, started, budget }))?)
    }

    /// Prepares the problem for `work`, and times its answer.
    pub(crate) fn prepared<T>(
        &self,
        context: Context<'_>,
        work: impl FnOnce(&mut Problem<'_>) -> Result<Answer<T>>,
    ) -> Result<Answer<T>> {
        let Context { question, planner, started, budget } = context;
        let mut problem = Problem::new(self.model, self.evidence, self.given, planner, budget)?;
        let prepared = started.elapsed().as_secs_f64();
        let mut answer = work(&mut problem).map_err(|error| match error {
            Error::NoAnswer(_) if question != Question::Partition => {
                self.name_conflict(context).unwrap_or(error)
            }
            error => error,
        })?;
        answer.seconds.plan += prepared;
        answer.seconds.solve = (started.elapsed().as_secs_f64() - answer.seconds.plan).max(0.0);
        Ok(answer)
    }

    /// What the search for a conflict may spend.
    pub(crate) fn naming_budget(&self, started: Instant, budget: &Budget) -> Budget {
        let Options { time_limit, seed, monitor, .. } = self.options;
        let spent = started.elapsed();
        let allowed = conflict::time_allowed(spent).min(time_limit.saturating_sub(spent));
        Budget::new(allowed, budget.memory, *seed, monitor.clone())
    }

    /// Says why the mass is zero; `None` if that is not why there was no answer.
    fn name_conflict(&self, Context { question, planner, started, budget }: Context<'_>) -> Option<Error> {
        let budget = self.naming_budget(started, budget);
        conflict::explain(&self.model.variables, self.evidence, self.given, |evidence, given| {
            budget.check()?;
            let problem = Problem::new(self.model, evidence, given, planner, &budget)?;
            match question {
                Question::Map | Question::MaxMarginals => problem.solver().is_infeasible(),
                _ => Ok(problem.solver().partition()?.value.sign == 0),
            }
        })
    }

    fn check_queries(&self, queries: &[Query], sort: Option<Sort>) -> Result<()> {
        queries.iter().try_for_each(|Query { label, expression }| {
            if expression.index() >= self.model.expressions.len() {
                return Err(Error::invalid(format!("`{label}` is not an expression of this model")));
            }
            sort.map_or(Ok(()), |sort| self.model.expressions.expect(*expression, sort))
        })
    }

    /// The store of expressions does not know the variables, so one that was built in code may misuse them.
    fn check_leaves(&self) -> Result<()> {
        let Model { variables, expressions, .. } = self.model;
        expressions.ids().try_for_each(|id| {
            let (variable, state) = match expressions.node(id) {
                Node::Is(variable, state) => (variable, Some(state)),
                Node::Real(variable) => (variable, None),
                _ => return Ok(()),
            };
            variables.check(variable)?;
            let fault = match (state, variables.states(variable)) {
                (Some(state), Some(count)) if state >= count => format!("has no state {state}"),
                (Some(_), None) => "is a real, but is used as if it had states".to_owned(),
                (None, Some(_)) => "is discrete, but is used as a real".to_owned(),
                _ => return Ok(()),
            };
            Err(Error::invalid(format!("the variable `{}` {fault}", variables.name(variable))))
        })
    }

    /// Engines trust their input, and evidence may have been made for another model.
    pub(crate) fn check_evidence(&self) -> Result<()> {
        let mut checked = Evidence::default();
        let mut observations = self.evidence.iter();
        observations
            .try_for_each(|(variable, seen)| checked.observe(&self.model.variables, variable, seen.clone()))
    }

    pub(crate) fn check_targets(&self, targets: &[VarId]) -> Result<()> {
        targets.iter().try_for_each(|&target| self.model.variables.check(target))
    }
}

//! The best assignment of all variables of a tabular model: the choice of method, and the score of its result.
//!
//! A forest is eliminated. Otherwise each polynomial special case is tried, and search takes what they refuse.

use std::time::Instant;

use sumout_compile::DisjointSets;
use sumout_map::integer_program::{Dialect, Export, IntegerProgram};
use sumout_map::search::{self, Scale};
use sumout_map::{Embedding, Outcome, Problem, ilp, matching, min_cut, planar};
use sumout_model::{
    Answer, Assignment, Budget, Encoding, Error, Evidence, Guarantee, Method, Model, Observation, Result,
    Seconds, VarId,
};

use crate::planner::inapplicable;

type SpecialCase = fn(&Problem, &Budget) -> Result<Outcome>;

const SPECIAL_CASES: [(Method, SpecialCase); 3] =
    [(Method::MinCut, min_cut::solve), (Method::Matching, matching::solve), (Method::Planar, planar::solve)];

/// A tabular model under evidence.
#[derive(Clone, Copy)]
pub(crate) struct Maximisation<'a> {
    pub model: &'a Model,
    pub evidence: &'a Evidence,
    pub budget: &'a Budget,
    /// Whether the tables hold nothing but the user's own tables and constraints.
    pub unweighted: bool,
}

impl Maximisation<'_> {
    pub fn solve(&self, forced: Option<Method>) -> Result<Answer<Assignment>> {
        let started = Instant::now();
        if forced.map_or_else(|| self.is_forest(), |method| method == Method::Elimination) {
            match sumout_discrete::map(self.model, self.evidence, self.budget) {
                Err(error) if forced.is_none() && error.is_out_of_budget() => {}
                settled => return settled,
            }
        }
        let ((problem, embedding), scale) = (self.problem()?, self.scale()?);
        let seconds = Seconds { plan: started.elapsed().as_secs_f64(), solve: 0.0 };
        let is_coarse = scale.is_coarse_for(&problem);
        let answer = match forced {
            Some(method) if method != Method::Search && !is_coarse => {
                return Err(inapplicable(
                    method,
                    "the costs are too large for it to tell apart single units",
                ));
            }
            Some(Method::Lp) => self.relax(&problem, &embedding)?,
            Some(Method::Ilp) => {
                let outcome =
                    ilp::solve(&problem, self.budget).map_err(|error| refusal(Method::Ilp, error))?;
                self.answer(Method::Ilp, &outcome, &embedding)?
            }
            _ => match if is_coarse { self.special_case(&problem, forced) } else { Ok(None) } {
                Ok(Some((method, outcome))) => self.answer(method, &outcome, &embedding)?,
                Err(error) if forced.is_some() || !error.is_out_of_budget() => return Err(error),
                // Search has an answer in little memory, and even once the time is up.
                refused => {
                    let shortage = refused.err().filter(|_| self.budget.check().is_ok());
                    let outcome = search::solve(&problem, scale, self.budget);
                    let mut answer = self.answer(Method::Search, &outcome, &embedding)?;
                    answer
                        .warnings
                        .extend(shortage.filter(|_| !outcome.proven).map(|error| error.to_string()));
                    answer
                }
            },
        };
        Ok(Answer { seconds, ..answer })
    }

    /// The integer program, whose optimum is the cost of a cost network and the log score of any other model.
    /// The weights of the tables are too small by a factor whose log is `log_scale`.
    pub fn export(&self, dialect: Dialect, log_scale: f64) -> Result<String> {
        let (mut problem, embedding) = self.problem()?;
        problem.constant -= log_scale;
        let export = Export {
            program: &IntegerProgram::new(&problem, self.budget)?,
            dialect,
            variables: &embedding.variables().collect::<Vec<_>>(),
            maximise: !matches!(self.model.tables.encoding(), Encoding::Costs(costs) if !costs.maximise),
            most: -sumout_discrete::least_score(self.model, self.evidence)?,
        };
        Ok(export.to_string())
    }

    /// The polynomial method that applies and fits in memory, if any does. Only running one shows that.
    pub fn case(&self) -> Result<Option<Method>> {
        if self.is_forest() {
            return Ok(Some(Method::Elimination));
        }
        match self.problem().and_then(|(problem, _)| self.special_case(&problem, None)) {
            Err(error) if error.is_out_of_budget() => self.budget.check().map(|()| None),
            found => Ok(found?.map(|(method, _)| method)),
        }
    }

    /// Whether no assignment is feasible. Without a bound on the total, any one settles that.
    pub fn is_infeasible(&self) -> Result<bool> {
        let ((mut problem, _), scale) = (self.problem()?, self.scale()?);
        if scale.ceiling.is_infinite() {
            for tables in [&mut problem.unary, &mut problem.costs] {
                for table in 0..tables.len() {
                    tables[table].iter_mut().filter(|cost| cost.is_finite()).for_each(|cost| *cost = 0.0);
                }
            }
        }
        match search::solve(&problem, scale, self.budget) {
            Outcome { labels: None, proven: false, .. } => Err(self.stopped()),
            outcome => Ok(outcome.labels.is_none()),
        }
    }

    fn problem(&self) -> Result<(Problem, Embedding)> {
        Problem::new(self.model, self.evidence, self.budget)
    }

    fn scale(&self) -> Result<Scale> {
        sumout_discrete::least_score(self.model, self.evidence)?;
        let has_likelihood = self.evidence.iter().any(|(_, seen)| matches!(seen, Observation::Likelihood(_)));
        Ok(match self.model.tables.encoding() {
            Encoding::Costs(costs) if self.unweighted && !has_likelihood => {
                Scale { resolution: costs.resolution, ceiling: -costs.least_log }
            }
            _ => Scale::default(),
        })
    }

    /// Whether the tables join the unobserved variables without a cycle.
    fn is_forest(&self) -> bool {
        let variables = &self.model.variables;
        let is_free = |variable: &&VarId| {
            variables.states(**variable) > Some(1)
                && !matches!(self.evidence.get(**variable), Some(Observation::State(_)))
        };
        let mut sets = DisjointSets::new(variables.len());
        self.model.tables.iter().filter(|table| table.scope.len() > 1).all(|table| {
            let mut free = table.scope.iter().filter(is_free);
            free.next().is_none_or(|first| free.all(|other| sets.link(first.index(), other.index())))
        })
    }

    /// `None` if none applies.
    fn special_case(&self, problem: &Problem, forced: Option<Method>) -> Result<Option<(Method, Outcome)>> {
        for (method, solve) in
            SPECIAL_CASES.into_iter().filter(|case| forced.is_none_or(|only| only == case.0))
        {
            match solve(problem, self.budget) {
                Ok(outcome) => return Ok(Some((method, outcome))),
                Err(error) if forced.is_some() => return Err(refusal(method, error)),
                Err(Error::Unsupported(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    fn relax(&self, problem: &Problem, embedding: &Embedding) -> Result<Answer<Assignment>> {
        let ilp::Relaxation { outcome, integral } =
            ilp::relax(problem, self.budget).map_err(|error| refusal(Method::Lp, error))?;
        let mut answer = match self.answer(Method::Lp, &outcome, embedding) {
            Err(error) if error.is_out_of_budget() && integral.is_some() => Err(Error::OutOfBudget(format!(
                "the relaxation bounds the ln score by {}, but its solution is fractional, and rounding it gave no \
                 feasible assignment",
                -outcome.lower_bound
            ))),
            settled => settled,
        }?;
        if integral.is_some() && !outcome.proven {
            answer.warnings =
                vec!["the assignment is rounded from the relaxation, and may not be the best".into()];
        }
        answer.value.integral = integral;
        Ok(answer)
    }

    /// Scores an outcome afresh from the model.
    fn answer(&self, method: Method, outcome: &Outcome, embedding: &Embedding) -> Result<Answer<Assignment>> {
        let least = sumout_discrete::least_score(self.model, self.evidence)?;
        let scored = outcome.labels.as_ref().map(|labels| {
            let states = embedding.lift(labels);
            (sumout_discrete::log_score(self.model, self.evidence, &states), states)
        });
        let Some((log_score, states)) = scored.filter(|(log_score, _)| *log_score > least) else {
            return Err(if outcome.proven || -outcome.lower_bound <= least {
                Error::NoAnswer(
                    "the model has zero mass under the evidence: every assignment is infeasible".into(),
                )
            } else {
                self.stopped()
            });
        };
        let best = Assignment::best(self.model.variables.ids().zip(states).collect(), log_score);
        let mut answer = Answer::exact(best, method, Seconds::default());
        if !outcome.proven {
            // The sign of a zero is dropped, so that it is not printed.
            answer.value.upper_bound = log_score.max(0.0 - outcome.lower_bound);
            answer.guarantee = Guarantee::Bounded;
            answer.warnings.push(match self.budget.check() {
                Ok(()) => "the bound does not meet the score, so this may not be the best".into(),
                Err(_) => "the search was stopped: this is the best so far, and may not be the best".into(),
            });
        }
        Ok(answer)
    }

    /// Why there is neither an assignment nor a proof that there is none.
    fn stopped(&self) -> Error {
        let gave_up = || Error::OutOfBudget("no feasible assignment was found within the limits".into());
        self.budget.check().err().unwrap_or_else(gave_up)
    }
}

fn refusal(method: Method, error: Error) -> Error {
    if let Error::Unsupported(reason) = error { inapplicable(method, &reason) } else { error }
}

//! Routes questions on hinge-loss models, and `map` on reals, to the engines of `sumout-hinge`.
//!
//! What those do not take goes to the other engines, with the rules written out as expressions.

use std::borrow::Cow;
use std::time::Instant;

use sumout_compile::Evaluator;
use sumout_hinge::{Field, Sums};
use sumout_model::{
    Answer, Assignment, Budget, Column, Error, Evidence, Mass, Method, Model, Observation, Result, Samples,
    Seconds,
};

use crate::planner::{Question, has_free_reals, inapplicable};
use crate::problem::Problem;
use crate::{Inference, Options, contradiction};

/// The same model, with one more rule if its hard rules imply equalities that they do not state. Written out as
/// expressions, it then has the same density: without them, a real that inequalities pin would leave no volume.
pub fn with_implied_equalities<'a>(model: &'a Model, options: &Options) -> Result<Cow<'a, Model>> {
    options.install(|| explicit(model, &options.budget()))
}

fn explicit<'a>(model: &'a Model, budget: &Budget) -> Result<Cow<'a, Model>> {
    let mut model = Cow::Borrowed(model);
    if !model.rules.is_empty() {
        let implied = sumout_hinge::implied_equalities(&model, budget)?;
        if !implied.forms.is_empty() {
            model.to_mut().rules.push(implied);
        }
    }
    Ok(model)
}

/// The same model with no rules, as the other engines need it.
pub(crate) fn lowered<'a>(model: &'a Model, budget: &Budget) -> Result<Cow<'a, Model>> {
    /// The bytes that a ground rule takes as an expression, and in an engine.
    const FORM_BYTES: f64 = 3e3;
    let (forms, limit) = (model.rules.iter().map(|rule| rule.forms.len()).sum::<usize>(), budget.memory);
    if FORM_BYTES * forms as f64 > limit.0 {
        return Err(Error::OutOfBudget(format!(
            "this question needs the {forms} ground rules written out as expressions, which is past the memory \
             limit of {limit}"
        )));
    }
    match explicit(model, budget)? {
        Cow::Borrowed(model) => sumout_formats::lower_rules(model),
        Cow::Owned(model) => Ok(Cow::Owned(sumout_formats::lower_rules(&model)?.into_owned())),
    }
}

impl Inference<'_> {
    /// Answers a question that integrates: by components if this is a hinge-loss model, and otherwise as any other.
    pub(crate) fn sum<T: Send>(
        &self,
        question: Question,
        work: impl FnOnce(Way<'_, '_>) -> Result<Answer<T>> + Send,
    ) -> Result<Answer<T>> {
        let Options { method, rational, .. } = *self.options;
        let is_weighed = self.evidence.iter().any(|(_, seen)| matches!(seen, Observation::Likelihood(_)));
        let may_split = !self.model.rules.is_empty()
            && self.model.tables.is_empty()
            && !(is_weighed || rational)
            && matches!(method, None | Some(Method::Sampling | Method::Quadrature));
        self.run(question, |context| {
            let budget = context.budget;
            let read = if question == Question::Partition { Field::new } else { Field::conditioned };
            let field = match may_split.then(|| read(self.model, self.evidence, self.given, budget)) {
                None | Some(Err(Error::Unsupported(_))) => None,
                Some(field) => Some(field?).filter(Field::is_integrable),
            };
            let Some(field) = field else {
                return self.prepared(context, |problem| work(Way::General(problem)));
            };
            let prepared = context.started.elapsed();
            let answer = Sums::new(&field, self.options.estimation(), budget)
                .and_then(|sums| work(Way::Hinges(&sums)));
            self.finish(
                answer,
                context.started,
                prepared.as_secs_f64(),
                question != Question::Partition,
                budget,
            )
        })
    }

    /// Z, which is zero where the constraints contradict each other.
    pub(crate) fn total(&self) -> Result<Answer<Mass>> {
        let answer = self.sum(Question::Partition, |way| match way {
            Way::Hinges(sums) => sums.partition(),
            Way::General(problem) => problem.solver().partition(),
        });
        match answer {
            Err(error) if sumout_hinge::is_contradiction(&error) => {
                Ok(Answer::exact(Mass::from_log(f64::NEG_INFINITY), Method::Convex, Seconds::default()))
            }
            settled => settled,
        }
    }

    /// The best assignment: of a convex energy if there are reals or rules, and otherwise by `discrete`.
    pub(crate) fn best(
        &self,
        discrete: impl FnOnce(&mut Problem<'_>) -> Result<Answer<Assignment>> + Send,
    ) -> Result<Answer<Assignment>> {
        let (model, forced) = (self.model, self.options.method);
        let is_convex = forced == Some(Method::Convex);
        if !(is_convex || has_free_reals(model, self.evidence) || !model.rules.is_empty()) {
            return self.answer(Question::Map, discrete);
        }
        self.run(Question::Map, |context| {
            let budget = context.budget;
            let solve = |field: &Field<'_>| match forced {
                Some(other) if !is_convex => {
                    Err(inapplicable(other, "it assigns discrete variables, and this model has reals"))
                }
                _ => field.map(budget).map_err(no_best),
            };
            // Definitions of reals may be all that is in the way, and without free reals there are other methods.
            let may_go_on = !model.constraints.is_empty()
                || model.rules.is_empty()
                || !has_free_reals(model, self.evidence);
            match Field::new(model, self.evidence, self.given, budget) {
                Err(Error::Unsupported(_)) if may_go_on => {}
                field => {
                    let (field, prepared) =
                        (field.map_err(no_best)?, context.started.elapsed().as_secs_f64());
                    let answer = solve(&field).and_then(|answer| with_tables(answer, model, self.evidence));
                    return self.finish(answer, context.started, prepared, true, budget);
                }
            }
            self.prepared(context, |problem| {
                let solver = problem.solver();
                if !is_convex && !has_free_reals(solver.model, solver.evidence) {
                    return discrete(problem);
                }
                let field = Field::new(solver.model, solver.evidence, &[], budget).map_err(no_best)?;
                let mut answer = with_tables(solve(&field)?, solver.model, solver.evidence)?;
                fill_in_definitions(&mut answer.value, problem)?;
                Ok(answer)
            })
        })
    }

    /// Times an answer, or names the constraints that left none.
    fn finish<T>(
        &self,
        answer: Result<Answer<T>>,
        started: Instant,
        plan: f64,
        names: bool,
        budget: &Budget,
    ) -> Result<Answer<T>> {
        match answer {
            Ok(answer) => Ok(Answer {
                seconds: Seconds { plan, solve: started.elapsed().as_secs_f64() - plan },
                ..answer
            }),
            Err(error) if names && sumout_hinge::is_contradiction(&error) => {
                Err(contradiction::name(self, &self.naming_budget(started, budget)).unwrap_or(error))
            }
            Err(error) => Err(error),
        }
    }
}

/// What a question that integrates is put to.
pub(crate) enum Way<'a, 'p> {
    Hinges(&'a Sums<'a>),
    General(&'a mut Problem<'p>),
}

fn no_best(error: Error) -> Error {
    match error {
        Error::Unsupported(reason) => Error::Unsupported(format!(
            "the best values of reals need a convex energy with a minimum, and every discrete variable observed, but \
             {reason}; `map --over A,B` gives the best states of some discrete variables, with the reals integrated out"
        )),
        other => other,
    }
}

/// Multiplies in the tables and likelihoods, whose variables all have one state.
fn with_tables(
    mut answer: Answer<Assignment>,
    model: &Model,
    evidence: &Evidence,
) -> Result<Answer<Assignment>> {
    let (best, mut states) = (&mut answer.value, vec![0; model.variables.len()]);
    best.states.iter().for_each(|&(variable, state)| states[variable.index()] = state);
    let log = sumout_discrete::log_score(model, evidence, &states);
    if log == f64::NEG_INFINITY {
        return Err(Error::NoAnswer("the evidence is impossible: a table gives it zero mass".to_owned()));
    }
    (best.log_score, best.upper_bound) = (best.log_score + log, best.upper_bound + log);
    best.energy = Some(0.0 - best.log_score);
    Ok(answer)
}

/// A substitution has made each defined real a variable of one state. This gives it its value.
fn fill_in_definitions(best: &mut Assignment, problem: &Problem<'_>) -> Result<()> {
    let Some(substitution) = &problem.substitution else { return Ok(()) };
    let (defined, terms): (Vec<_>, Vec<_>) =
        substitution.terms().iter().map(|(&real, &term)| (real, term)).unzip();
    let mut columns = vec![Column::States(vec![0]); substitution.model.variables.len()];
    best.states.iter().for_each(|&(variable, state)| columns[variable.index()] = Column::States(vec![state]));
    best.values.iter().for_each(|&(real, value)| columns[real.index()] = Column::Values(vec![value]));
    let evaluator =
        Evaluator::new(&substitution.model, &substitution.evidence, &terms, &Budget::unlimited())?;
    let values = evaluator.columns(&Samples { rows: 1, columns });
    best.states.retain(|(variable, _)| defined.binary_search(variable).is_err());
    best.values.extend(defined.into_iter().zip(values.into_iter().flatten()));
    best.values.sort_by_key(|own| own.0);
    Ok(())
}

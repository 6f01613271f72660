//! A model as the engines take it: with the conditions applied, the rules written out, and the defined reals substituted.

use std::borrow::Cow;

use sumout_compile::{Affine, Literal, Substitution};
use sumout_model::{Budget, Evidence, Model, Node, Observation, Query, Relation, Result, VarId};

use crate::hinges::lowered;
use crate::planner::Planner;
use crate::solver::Solver;

/// The variables keep the ids that they have in the user's model.
pub(crate) struct Problem<'a> {
    model: Cow<'a, Model>,
    /// The user's evidence, and the conditions that amount to observations.
    pub evidence: Cow<'a, Evidence>,
    pub substitution: Option<Substitution>,
    planner: Planner<'a>,
    pub budget: &'a Budget,
}

impl<'a> Problem<'a> {
    /// The model is copied only if it has rules, a condition is more than a list of observations, or an equality defines a real.
    pub fn new(
        original: &'a Model,
        evidence: &'a Evidence,
        given: &[Query],
        planner: Planner<'a>,
        budget: &'a Budget,
    ) -> Result<Self> {
        let (model, evidence) = match conditioned(original, evidence, given)? {
            (Cow::Borrowed(model), evidence) => (lowered(model, budget)?, evidence),
            (Cow::Owned(model), evidence) if model.rules.is_empty() => (Cow::Owned(model), evidence),
            (Cow::Owned(model), evidence) => (Cow::Owned(lowered(&model, budget)?.into_owned()), evidence),
        };
        let substitution = Substitution::new(&model, &evidence, budget)?;
        Ok(Self { model, evidence, substitution, planner, budget })
    }

    /// What answers questions on the variables that remain.
    pub fn solver(&self) -> Solver<'_> {
        let (model, evidence) = match &self.substitution {
            Some(substitution) => (&substitution.model, &substitution.evidence),
            None => (&*self.model, &*self.evidence),
        };
        Solver { model, evidence, planner: self.planner, budget: self.budget }
    }

    /// Queries on the user's model, in the variables that remain.
    pub fn rewrite(&mut self, queries: &[Query]) -> Result<Vec<Query>> {
        let mut queries = queries.to_vec();
        if let Some(substitution) = &mut self.substitution {
            for query in &mut queries {
                query.expression = substitution.rewrite(query.expression)?;
            }
        }
        Ok(queries)
    }
}

/// A model and evidence with the conditions in them.
pub(crate) fn conditioned<'a>(
    original: &'a Model,
    evidence: &'a Evidence,
    given: &[Query],
) -> Result<(Cow<'a, Model>, Cow<'a, Evidence>)> {
    let (mut model, mut evidence) = (Cow::Borrowed(original), Cow::Borrowed(evidence));
    let formulas: Vec<_> = given.iter().map(|condition| condition.expression).collect();
    let mut affine = Affine::default();
    for conjunct in Literal::conjuncts(&original.expressions, &formulas) {
        let formula = match as_observation(original, conjunct, &mut affine) {
            Some((variable, seen)) if !matches!(evidence.get(variable), Some(Observation::Likelihood(_))) => {
                if evidence.get(variable).is_none_or(|earlier| *earlier == seen) {
                    evidence.to_mut().observe(&original.variables, variable, seen)?;
                    continue;
                }
                model.to_mut().expressions.truth(false)
            }
            _ => conjunct.to_formula(&mut model.to_mut().expressions)?,
        };
        model.to_mut().require(formula)?;
    }
    Ok((model, evidence))
}

/// The observation that a conjunct amounts to: a state, or a real that equals a constant.
fn as_observation(model: &Model, conjunct: Literal, affine: &mut Affine) -> Option<(VarId, Observation)> {
    let store = &model.expressions;
    match (store.node(conjunct.formula), conjunct.holds) {
        (Node::Is(variable, state), true) => Some((variable, Observation::State(state))),
        (Node::Is(variable, state @ ..2), false) if model.variables.states(variable) == Some(2) => {
            Some((variable, Observation::State(1 - state)))
        }
        (Node::Compare(Relation::Equal, left, right), true) => {
            [(left, right), (right, left)].into_iter().find_map(|(lone, value)| {
                let Node::Real(real) = store.node(lone) else { return None };
                Some((real, Observation::Value(affine.constant(store, value)?)))
            })
        }
        _ => None,
    }
}

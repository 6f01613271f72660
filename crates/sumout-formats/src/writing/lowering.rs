//! Turns the parts of a model that a format lacks into constraints and weights.

use std::borrow::Cow;

use sumout_model::{
    Domain, Encoding, Error, ExprId, Model, Node, Rational, Relation, Result, VarId, shortest_decimal,
};

/// The most table entries, states of variables, and ground rules that are written.
const MAX_ENTRIES: usize = 1 << 20;

/// A table branches on a variable by `else if` up to so many states. Past that a sum keeps it shallow.
const MOST_CHAINED_STATES: usize = 32;

/// The same density with its tables and rules as weights and constraints, and with the bounds that
/// `as_constraint` picks also among its constraints.
pub(crate) fn lower(model: &Model, as_constraint: impl Fn(&Rational) -> bool) -> Result<Cow<'_, Model>> {
    super::refuse_bound_on_total(model)?;
    let variables = &model.variables;
    let states: usize = variables
        .ids()
        .filter_map(|id| variables.states(id))
        .filter(|&count| count > 2)
        .map(|count| count as usize)
        .sum();
    let forms = model.rules.iter().map(|rule| rule.forms.len()).sum();
    for (count, what) in
        [(model.tables.total_entries(), "table entries"), (states, "states"), (forms, "ground rules")]
    {
        if count > MAX_ENTRIES {
            return Err(Error::invalid(format!(
                "the model has {count} {what}; the limit for writing is {MAX_ENTRIES}"
            )));
        }
    }
    let (mut lowered, mut bounds) = (crate::lower_rules(model)?, Vec::new());
    for real in variables.ids() {
        let Domain::Real(interval) = variables.domain(real) else { continue };
        for (bound, is_lower) in [(&interval.lower, true), (&interval.upper, false)] {
            let Some(bound) = bound.as_ref().filter(|bound| as_constraint(bound)) else { continue };
            let store = &mut lowered.to_mut().expressions;
            let (bound, real) = (store.number(bound.clone()), store.real(real));
            let (low, high) = if is_lower { (bound, real) } else { (real, bound) };
            bounds.push(store.add(Node::Compare(Relation::AtMost, low, high))?);
        }
    }
    if !bounds.is_empty() {
        lowered.to_mut().constraints.splice(..0, bounds);
    }
    for table in model.tables.iter() {
        let scope: Vec<_> =
            table.scope.iter().copied().filter(|&id| variables.states(id) > Some(1)).collect();
        let weight = select(lowered.to_mut(), &scope, table.values)?;
        lowered.to_mut().add_weight(weight)?;
    }
    Ok(lowered)
}

/// A table as nested conditions. Each entry is the shortest decimal that rounds to it, or its `exp`.
fn select(model: &mut Model, scope: &[VarId], values: &[f64]) -> Result<ExprId> {
    let Some((&variable, rest)) = scope.split_first() else {
        if values[0] == f64::NEG_INFINITY {
            return Ok(model.expressions.number(0));
        }
        let entry = model.expressions.number(shortest_decimal(values[0])?);
        let is_weight = model.tables.encoding() == Encoding::Weights;
        return if is_weight { Ok(entry) } else { model.expressions.add(Node::Exp(entry)) };
    };
    let states = model.variables.states(variable).unwrap_or(1) as usize;
    let slices = values.chunks(values.len() / states).map(|slice| select(model, rest, slice));
    let mut branches = slices.collect::<Result<Vec<_>>>()?;
    let store = &mut model.expressions;
    let mut branch = |state: usize, then, otherwise: Option<ExprId>| {
        let (condition, zero) = (store.is(variable, state as u32), store.number(0));
        if Some(then) == otherwise {
            Ok(then)
        } else {
            store.add(Node::Ite(condition, then, otherwise.unwrap_or(zero)))
        }
    };
    if states <= MOST_CHAINED_STATES {
        let last = branches[states - 1];
        return (0..states - 1)
            .try_rfold(last, |otherwise, state| branch(state, branches[state], Some(otherwise)));
    }
    for (state, term) in branches.iter_mut().enumerate() {
        *term = branch(state, *term, None)?;
    }
    store.add(Node::Sum(&branches))
}

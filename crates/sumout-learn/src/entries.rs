//! Positions in tables, in which the last variable changes fastest.

use sumout_model::{FactorId, Model, VarId, Variables};

/// The position of the states in a point.
#[inline]
pub(crate) fn position(variables: &Variables, scope: &[VarId], point: &[f64]) -> usize {
    scope
        .iter()
        .fold(0, |at, &own| at * variables.states(own).unwrap_or(1) as usize + point[own.index()] as usize)
}

/// Writes the states at a position into a point.
pub(crate) fn visit(variables: &Variables, scope: &[VarId], mut position: usize, point: &mut [f64]) {
    for &own in scope.iter().rev() {
        let count = variables.states(own).unwrap_or(1) as usize;
        point[own.index()] = (position % count) as f64;
        position /= count;
    }
}

/// `name = state` for each variable of a table, at one of its entries.
pub(crate) fn states(model: &Model, table: usize, mut position: usize) -> Vec<String> {
    let describe = |&own: &VarId| {
        let domain = model.variables.domain(own);
        let count = domain.states().unwrap_or(1) as usize;
        let state = position % count;
        position /= count;
        format!("{} = {}", model.variables.name(own), domain.label(state as u32))
    };
    let mut states: Vec<_> =
        model.tables.get(FactorId(table as u32)).scope.iter().rev().map(describe).collect();
    states.reverse();
    states
}

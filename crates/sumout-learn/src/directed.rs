//! Regressions, and networks of them, whose Z does not depend on the parameters.
//!
//! If each weight is the `normal` density of a real of its own, and no mean depends on itself through the others, the reals
//! integrate to 1, one after another. The means may be any terms.

use sumout_compile::variables_in;
use sumout_formats::as_normal;
use sumout_model::{Model, Node, Ragged};

/// The log of Z, if the model is of that form. `ranges` are those of the variables.
pub(crate) fn constant_log_mass(model: &Model, ranges: &[[f64; 2]]) -> Option<f64> {
    let (store, count) = (&model.expressions, model.variables.len());
    if !model.constraints.is_empty() || !model.tables.is_empty() {
        return None;
    }
    let (mut pending, mut parents) = (model.weights.clone(), vec![None; count]);
    while let Some(weight) = pending.pop() {
        let Some([value, mean, deviation]) = as_normal(store, weight) else {
            let Node::Product(factors @ [_, ..]) = store.node(weight) else { return None };
            pending.extend(factors);
            continue;
        };
        let Node::Real(real) = store.node(value) else { return None };
        if ranges[real.index()].iter().any(|end| end.is_finite())
            || !variables_in(store, deviation).is_empty()
            || parents[real.index()].replace(variables_in(store, mean)).is_some()
        {
            return None;
        }
    }
    let arcs = parents.iter().enumerate();
    let arcs = arcs.flat_map(|(child, own)| own.iter().flatten().map(move |parent| (parent.index(), child)));
    let children = Ragged::grouped(count, arcs);
    let mut waiting: Vec<_> = parents.iter().map(|own| own.as_ref().map_or(0, Vec::len)).collect();
    let mut ready: Vec<_> = (0..count).filter(|&at| waiting[at] == 0).collect();
    while let Some(parent) = ready.pop() {
        for &child in &children[parent] {
            waiting[child] -= 1;
            ready.extend((waiting[child] == 0).then_some(child));
        }
    }
    // A variable with no density is uniform.
    let uniform = model.variables.ids().filter(|own| parents[own.index()].is_none()).map(|own| {
        let [lower, upper] = ranges[own.index()];
        model.variables.states(own).map_or(upper - lower, f64::from).ln()
    });
    Some(uniform.sum::<f64>()).filter(|log| log.is_finite() && waiting.iter().all(|&left| left == 0))
}

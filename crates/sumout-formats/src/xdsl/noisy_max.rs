//! The table of a noisy-MAX node, as the SMILE manual defines it.
//!
//! Each parent, and a leak, causes a state of the child independently, and the child takes the strongest: the one
//! that is declared first. `<parameters>` has a distribution over the child for each state of each parent, and
//! then the leak's. These are Díez's net parameters, which leave the leak out. `<strengths>` says for each parent
//! which of its states those distributions belong to, in their order.

use sumout_model::{Result, VarId, Variables};

use crate::conditional::Sums;
use crate::xml::Element;

/// The entries over `scope`: the parents, then the child.
pub(super) fn table(variables: &Variables, scope: &[VarId], node: &Element) -> Result<Vec<f64>> {
    let states = |variable: VarId| variables.states(variable).unwrap_or(1) as usize;
    let (parents, child) = (&scope[..scope.len() - 1], scope[scope.len() - 1]);
    let (name, width) = (variables.name(child), states(child));
    let listed: usize = parents.iter().map(|&parent| states(parent)).sum();

    let element = node.one("parameters")?;
    let mut parameters = element.weights()?;
    let (needed, found) = ((listed + 1) * width, parameters.len());
    if found != needed {
        return Err(element.place.error(format!("`{name}` needs {needed} parameters, but has {found}")));
    }
    for (position, effect) in (1..).zip(parameters.chunks_mut(width)) {
        let sum = effect.iter().sum();
        if let Some(fault) = Sums::NearOne.fault(sum) {
            return Err(element.place.error(format!("distribution {position} of `{name}` {fault}")));
        }
        effect.iter_mut().for_each(|entry| *entry /= sum);
    }

    let (place, strengths) = match node.optional("strengths")? {
        Some(element) => (element.place, element.weights()?),
        None => (node.place, Vec::new()),
    };
    if strengths.len() != listed {
        return Err(place.error(format!("`{name}` needs {listed} strengths, but has {}", strengths.len())));
    }
    let mut table = parameters[listed * width..].to_vec();
    let with_first =
        |next: &mut usize, &parent| Some((parent, std::mem::replace(next, *next + states(parent))));
    let mut parents: Vec<_> = parents.iter().scan(0, with_first).collect();
    // Parents of one state leave the layout as it is, and may be any number: they go in while the table is one row.
    parents.sort_by_key(|&(parent, _)| states(parent) > 1);
    for (parent, first) in parents {
        let order = &strengths[first..first + states(parent)];
        let mut effects = vec![None; order.len()];
        for (&state, effect) in order.iter().zip(parameters[first * width..].chunks(width)) {
            if let Some(slot) = effects.get_mut(state as usize).filter(|_| state.fract() == 0.0) {
                *slot = Some(effect);
            }
        }
        let effects = effects.into_iter().collect::<Option<Vec<_>>>().ok_or_else(|| {
            let (parent, last) = (variables.name(parent), order.len() - 1);
            place.error(format!("the strengths of `{parent}` on `{name}` must list each of 0 to {last} once"))
        })?;
        let mut longer = Vec::with_capacity(table.len() * effects.len());
        for row in table.chunks(width) {
            effects.iter().for_each(|effect| push_strongest(&mut longer, row, effect));
        }
        table = longer;
    }
    Ok(table)
}

/// Appends the distribution of the stronger of two independent states. Nothing is subtracted, so small
/// probabilities keep their digits.
fn push_strongest(table: &mut Vec<f64>, a: &[f64], b: &[f64]) {
    let (start, mut weaker_a, mut weaker_b) = (table.len(), 0.0, 0.0);
    for (a, b) in a.iter().zip(b).rev() {
        table.push(a * (b + weaker_b) + weaker_a * b);
        (weaker_a, weaker_b) = (weaker_a + a, weaker_b + b);
    }
    table[start..].reverse();
}

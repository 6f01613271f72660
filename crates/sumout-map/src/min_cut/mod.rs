//! The optimum of a binary pairwise problem that is submodular once some variables swap their labels.
//!
//! Such a problem is a minimum cut (Kolmogorov and Zabih, "What energy functions can be minimized via graph
//! cuts?", 2004). Each table splits into unary costs and a coupling that charges either for disagreeing
//! or for agreeing. Swapping the labels of one end turns the second kind into the first, and swaps that do so
//! everywhere exist unless a cycle has an odd number of the second kind (Harary, 1953).
//!
//! A problem of another shape is refused in constant time, and a frustrated one at the table that closes the
//! first such cycle. The answer is proven by its cost being equal to the value of the flow.

mod coupling;
mod max_flow;
mod network;
#[cfg(test)]
mod tests;

use sumout_model::{Budget, Error, Result};

use self::coupling::{Coupling, by_side, swaps};
use self::network::Network;
use crate::memory::reserve;
use crate::rounding::certified;
use crate::{Outcome, Problem};

/// The proven optimum, or [`Error::Unsupported`] if the problem is not a minimum cut.
pub fn solve(problem: &Problem, budget: &Budget) -> Result<Outcome> {
    let refuse = |reason: &str| Error::Unsupported(format!("not a minimum cut: {reason}"));
    let (variables, factors) = (problem.variables(), problem.scopes.len());
    if problem.unary.items().len() != 2 * variables {
        return Err(refuse("a variable has more than two states"));
    }
    if problem.scopes.items().len() != 2 * factors {
        return Err(refuse("a factor has more than two variables"));
    }
    if variables.max(factors) > Network::MOST {
        return Err(refuse("there are too many variables or factors"));
    }
    let ends = problem.scopes.items().as_chunks::<2>().0;
    let tables = problem.costs.items().as_chunks::<4>().0;
    let swapped = swaps(variables, ends, tables)
        .ok_or_else(|| refuse("no swapping of states makes every factor submodular"))?;
    reserve(budget, problem.bytes() + 32 * factors + 50 * variables, "the minimum cut")?;
    budget.begin("cutting", variables as f64);
    budget.check()?;

    // The source's side takes label 0, or label 1 if swapped.
    let unary = problem.unary.items().as_chunks::<2>().0;
    let sides = unary.iter().zip(&swapped).map(|(&costs, &swapped)| by_side(costs, swapped));
    let edges = ends
        .iter()
        .zip(tables)
        .map(|(ends, &table)| Coupling::new(table).edge(swapped[ends[0].index()], swapped[ends[1].index()]));
    let network = Network::new(sides, ends, edges);
    let Some(cut) = max_flow::minimum_cut(network, budget)?.filter(|_| problem.constant.is_finite()) else {
        return Ok(Outcome::infeasible());
    };
    let labels = cut.with_sink.iter().zip(&swapped).map(|(side, swapped)| u32::from(side != swapped));
    certified(problem, labels.collect(), problem.constant + cut.flow)
}

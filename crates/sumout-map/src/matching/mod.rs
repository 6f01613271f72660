//! The optimum of a problem that is a matching of least cost in a graph.
//!
//! Two ways of writing one are recognised, from the costs alone: variables that must take
//! different values, and binary variables for edges. Both give a
//! graph, which is solved by shortest augmenting paths if it is
//! bipartite and by blossoms if not. Any other problem is refused at its first factor that does not fit.

mod augmenting_paths;
mod different_values;
mod edge_variables;
mod graph;
#[cfg(test)]
mod tests;

use sumout_model::{Budget, Error, Result};

use crate::memory::reserve;
use crate::rounding::certified;
use crate::{Outcome, Problem};

/// The most labels, and the most uses of variables by factors, that the indices can number.
const MOST: usize = 1 << 28;

/// The proven optimum, or [`Error::Unsupported`] if the problem is not a matching.
pub fn solve(problem: &Problem, budget: &Budget) -> Result<Outcome> {
    let is_binary = problem.unary.items().len() == 2 * problem.variables();
    let is_pairwise = problem.scopes.items().len() == 2 * problem.scopes.len();
    let graph = match (is_binary, is_pairwise) {
        _ if problem.unary.items().len().max(problem.scopes.items().len()) > MOST => {
            Err("there are too many variables or factors")
        }
        (true, true) => edge_variables::graph(problem).or_else(|_| different_values::graph(problem)),
        (true, false) => edge_variables::graph(problem),
        (false, true) => different_values::graph(problem),
        (false, false) => Err("the variables are not all binary, and the factors not all pairwise"),
    };
    let graph = graph.map_err(|reason| Error::Unsupported(format!("not a matching: {reason}")))?;
    let budget = &reserve(budget, problem.bytes() + graph.bytes(), "the matching")?;
    budget.begin("matching", 0.0);
    budget.check()?;
    match graph.best_labels(budget)? {
        Some((labels, bound)) => certified(problem, labels, bound),
        None => Ok(Outcome::infeasible()),
    }
}

/// A problem's graph, or why it has none.
type Recognised = Result<graph::Graph, &'static str>;

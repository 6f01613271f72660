//! Minimum-weight perfect matchings and T-joins of sparse graphs.
//!
//! One engine solves both: Edmonds' primal-dual method ("Paths, trees, and flowers", 1965), in the form of
//! Higgott and Gidney ("Sparse blossom", 2025). [`regions`] grows the dual solution over the graph, [`forest`]
//! keeps the alternating trees, and [`certificate`] checks every optimum against its dual. A perfect matching
//! is the case in which every vertex is a terminal and a terminal's own radius may be negative.
//!
//! Weights are rounded to integers, each by at most 2^-55 of the sum of their magnitudes. Edges too heavy to
//! be of use are left out of that sum if they dominate it. The cost is close to linear in the edges on random
//! planar instances, and polynomial always.

mod blocks;
mod certificate;
mod forest;
mod paths;
mod queue;
mod regions;
#[cfg(test)]
mod tests;

use sumout_model::{Budget, Error, Result};

use crate::memory::reserve;

/// No vertex, edge, region or path.
const NONE: u32 = u32::MAX;

/// The integer weights' magnitudes add up to about this at most. The dual objective gains a unit or more in
/// each unit of time, so twice this bounds the time and every change of radius, and sums of a few fit an `i64`.
const TOTAL_WEIGHT: i64 = 1 << 58;

/// What the chosen edges must do at each terminal.
#[derive(Clone, Copy, PartialEq)]
enum Degree {
    One,
    Odd,
}

/// A problem in integers. It has no loops, and its weights are multiples of four, so that regions that start
/// with half a weight as their radius still meet at whole times.
struct Instance<'a> {
    is_terminal: &'a [bool],
    degree: Degree,
    edges: Vec<(u32, u32, i64)>,
}

/// The indices, in order, of the edges of a lightest perfect matching, or `None` if there is no perfect
/// matching. Weights are finite and of any sign. Edges may be parallel.
pub(crate) fn min_weight_perfect_matching(
    vertices: usize,
    edges: &[(u32, u32, f64)],
    budget: &Budget,
) -> Result<Option<Vec<u32>>> {
    lightest(&vec![true; vertices], Degree::One, edges, budget)
}

/// The indices, in order, of a lightest set of edges whose vertices of odd degree are the terminals, or `None`
/// if there is no such set. Weights are finite and not negative.
pub(crate) fn min_weight_join(
    is_terminal: &[bool],
    edges: &[(u32, u32, f64)],
    budget: &Budget,
) -> Result<Option<Vec<u32>>> {
    lightest(is_terminal, Degree::Odd, edges, budget)
}

fn lightest(
    is_terminal: &[bool],
    degree: Degree,
    edges: &[(u32, u32, f64)],
    budget: &Budget,
) -> Result<Option<Vec<u32>>> {
    if is_terminal.len().max(edges.len()) >= 1 << 30 {
        return Err(Error::Unsupported("the graph is too large to match".into()));
    }
    reserve(budget, 110 * edges.len() + 280 * is_terminal.len(), "the matching")?;
    let weight = |&edge: &u32| edges[edge as usize].2;
    let magnitude = |some: &[u32]| some.iter().map(|edge| weight(edge).abs()).sum::<f64>();
    let mut useful: Vec<u32> = (0..).zip(edges).filter(|(_, (a, b, _))| a != b).map(|(at, _)| at).collect();
    loop {
        let total = magnitude(&useful);
        if !total.is_finite() {
            return Err(Error::Unsupported("the weights are too large to add up".into()));
        }
        // A power of two keeps whole weights, and so their ties, exact.
        let scale = ((TOTAL_WEIGHT / 4) as f64 / total).log2().floor().min(1023.0).exp2();
        let rounded = |&edge: &u32| {
            let (a, b, weight) = edges[edge as usize];
            (a, b, 4 * (weight * scale).round() as i64)
        };
        let instance = Instance { is_terminal, degree, edges: useful.iter().map(rounded).collect() };
        let Some((chosen, dual)) = forest::solve(&instance, budget)? else {
            return Ok(None);
        };
        if !dual.certifies(&instance, &chosen) {
            return Err(Error::Unsupported("the matching failed its check against the dual".into()));
        }
        let chosen: Vec<u32> = chosen.iter().map(|&edge| useful[edge as usize]).collect();
        // A few huge weights, such as penalties, must not take the precision from the others.
        let heaviest = magnitude(&chosen) - useful.iter().map(|edge| weight(edge).min(0.0)).sum::<f64>();
        useful.retain(|edge| weight(edge) <= heaviest);
        if magnitude(&useful) >= total / 1024.0 {
            return Ok(Some(chosen));
        }
    }
}

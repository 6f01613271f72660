//! Ways to turn a point that nearly holds the constraints into one that does.

use sumout_model::{Budget, VarId};

use super::cholesky::Ordering;
use super::standing::{Standing, Tolerance, VIOLATION};
use super::{first_order, follow_path, interior};
use crate::block::Block;
use crate::field::terms;
use crate::loss::Loss;

/// A point near this one that holds the constraints, if one is found for the cost of so many first-order steps.
pub(super) fn repair(block: &Block, point: &[f64], steps: f64, budget: &Budget) -> Option<Vec<f64>> {
    relaxation(block, point, steps as usize, budget)
        .or_else(|| projection(block, point, steps * first_order::cost(block), budget))
}

/// Projects onto each broken constraint in turn (Agmon, 1954), moving the reals that their bounds let move.
pub(super) fn relaxation(block: &Block, point: &[f64], sweeps: usize, budget: &Budget) -> Option<Vec<f64>> {
    let hard = || (0..block.losses.len()).filter(|&row| block.losses[row].is_hard());
    let (mut point, allowed) = (point.to_vec(), 0.01 * VIOLATION / block.magnification);
    let mut project = |at: usize| {
        let row = block.rows.get(at);
        let value = row.at(&point);
        if block.losses[at].violation(value) <= allowed {
            return false;
        }
        let has_room = |&(real, by): &(VarId, f64)| {
            point[real.index()] != block.bounds[real.index()][usize::from(by * value < 0.0)]
        };
        let length: f64 = terms(row).filter(has_room).map(|own| own.1 * own.1).sum();
        for (real, by) in terms(row).filter(|_| length > 0.0) {
            let [lower, upper] = block.bounds[real.index()];
            point[real.index()] = (point[real.index()] - by * value / length).clamp(lower, upper);
        }
        true
    };
    // The rows that have been broken are few, and are gone over until they hold, or for as long as a sweep takes.
    let mut broken = Vec::new();
    for _ in 0..sweeps / 2 {
        let known = broken.len();
        broken.extend(hard().filter(|&row| project(row)));
        if broken.len() == known {
            return Some(point);
        }
        broken.sort();
        broken.dedup();
        for _ in 0..block.losses.len() / broken.len() {
            if broken.iter().filter(|&&row| project(row)).count() == 0 {
                break;
            }
        }
        budget.check().ok()?;
    }
    None
}

/// The point of a block's constraints that is nearest to another, if that takes no more than so many nanoseconds.
fn projection(block: &Block, point: &[f64], allowance: f64, budget: &Budget) -> Option<Vec<f64>> {
    let mut nearest = block.selection(|at| Some(block.losses[at].walls()).filter(Loss::is_hard));
    // The distance is a sum of magnitudes, so the reals that need not move stay exactly where they are.
    let distance = Loss { slope: [1.0; 2], ..Loss::ZERO };
    (0..).map(VarId).zip(point).for_each(|(real, value)| nearest.push(&[(real, 1.0)], -value, distance));
    let (ordering, mut standing) = (Ordering::new(&nearest), Standing::new(&nearest));
    if ordering.fits(budget) && interior::cost(&nearest, &ordering) <= allowance {
        follow_path(&mut standing, ordering, Tolerance { relative: 0.01, absolute: 1e-8 }, budget);
    }
    Some(standing.point).filter(|point| !point.is_empty())
}

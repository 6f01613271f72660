//! Solving a block through the few rows that matter. Of a rule such as transitivity, nearly all hold with room to spare.
//!
//! The rows that are idle around a rough solution are left out. They cost nothing or more, so a bound for the rest is a
//! bound for the whole. Those that the solution of the rest comes near are then put back, until it breaks none.

use sumout_model::Budget;

use super::repair::relaxation;
use super::solve_block;
use super::standing::{Standing, Tolerance};
use crate::field::terms;
use crate::loss::Loss;

/// A row is idle if it has no loss within so much of its value.
const MARGIN: f64 = 0.05;

/// The largest share of the rows that is worth solving by itself.
const SHARE: f64 = 0.25;

const ROUNDS: usize = 8;

/// The sweeps that repairing a point may take.
const SWEEPS: usize = 20;

pub(super) fn run(standing: &mut Standing<'_>, rough: &[f64], tolerance: Tolerance, budget: &Budget) {
    let (block, mut point) = (standing.block, rough.to_vec());
    let (mut is_kept, mut count) = (vec![false; block.losses.len()], 0);
    let zeros = vec![0.0; is_kept.len()];
    for _ in 0..ROUNDS {
        for ((row, loss), is_kept) in block.rows.iter().zip(&block.losses).zip(&mut is_kept) {
            let value = row.at(&point);
            *is_kept |= loss.within([value - MARGIN, value + MARGIN]) != Loss::ZERO;
        }
        let before = std::mem::replace(&mut count, is_kept.iter().filter(|&&own| own).count());
        if count == before || count as f64 > SHARE * is_kept.len() as f64 {
            return;
        }
        let part = block.selection(|at| is_kept[at].then(|| block.losses[at]));
        let found = solve_block(&part, tolerance.times(0.5), tolerance.times(0.5), budget);
        standing.bound = standing.bound.max(found.bound);
        standing.is_infeasible |= found.is_infeasible;
        if found.point.is_empty() {
            return;
        }
        // A real in none of these rows stays where it is.
        part.rows
            .iter()
            .flat_map(terms)
            .for_each(|(real, _)| point[real.index()] = found.point[real.index()]);
        standing.offer(relaxation(block, &point, SWEEPS, budget).as_ref().unwrap_or(&point), &zeros);
        if standing.meets(tolerance) || budget.check().is_err() {
            return;
        }
    }
}

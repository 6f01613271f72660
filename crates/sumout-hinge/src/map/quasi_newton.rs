//! Projected L-BFGS, for an energy with a gradient and no constraint but the box.
//!
//! Reals that the gradient presses against a bound stay there, the others follow the quasi-Newton direction, and the
//! step is projected (Bertsekas, 1982). The diagonal of the Hessian starts each recursion. The derivatives of the losses
//! are the multipliers of the bound.

use std::collections::VecDeque;

use sumout_model::Budget;

use super::standing::{Standing, Tolerance};
use crate::block::Block;
use crate::field::terms;

const HISTORY: usize = 8;
/// After so many steps the problem is ill conditioned, and other methods take over.
const STEPS: usize = 2000;
/// The share of a curve that counts towards the diagonal from the other side of its hinge.
const INACTIVE: f64 = 0.02;

#[derive(Clone)]
struct Place {
    point: Vec<f64>,
    gradient: Vec<f64>,
    diagonal: Vec<f64>,
    energy: f64,
}

impl Place {
    fn evaluate(&mut self, block: &Block, multipliers: &mut [f64]) {
        self.gradient.fill(0.0);
        self.diagonal.fill(0.0);
        self.energy = 0.0;
        for ((row, loss), multiplier) in block.rows.iter().zip(&block.losses).zip(multipliers) {
            let value = row.at(&self.point);
            let side = usize::from(value < 0.0);
            let (curve, other) = (loss.curve[side], loss.curve[1 - side]);
            *multiplier = loss.slope[0] + 2.0 * curve * value;
            self.energy += value * (loss.slope[0] + curve * value);
            for (real, coefficient) in terms(row) {
                self.gradient[real.index()] += *multiplier * coefficient;
                self.diagonal[real.index()] += 2.0 * (curve + INACTIVE * other) * coefficient * coefficient;
            }
        }
    }
}

pub(super) fn run(
    standing: &mut Standing<'_>,
    aim: Tolerance,
    is_worthwhile: impl Fn(f64) -> bool,
    budget: &Budget,
) {
    let (block, zeros) = (standing.block, vec![0.0; standing.block.len()]);
    let mut here = Place { point: block.centre(), gradient: zeros.clone(), diagonal: zeros, energy: 0.0 };
    let (mut multipliers, mut history) = (vec![0.0; block.losses.len()], VecDeque::new());
    here.evaluate(block, &mut multipliers);
    let mut next = here.clone();
    for step in 0..STEPS {
        // How far each real could slide downhill, times the slope, adds up to the gap.
        let room =
            |real: usize| here.point[real] - block.bounds[real][usize::from(here.gradient[real] < 0.0)];
        let gap: f64 = (0..block.len()).map(|real| room(real) * here.gradient[real]).sum();
        if gap.min(here.energy - standing.bound) <= 0.9 * aim.at(here.energy)
            || budget.check().is_err()
            || !is_worthwhile(step as f64)
        {
            break;
        }
        let free: Vec<_> = (0..block.len()).filter(|&real| room(real) != 0.0).collect();
        let direction = direction(&here, block, &free, &history);
        let found = (0..20).any(|halvings| {
            next.point.copy_from_slice(&here.point);
            for (&real, step) in free.iter().zip(&direction) {
                let [lower, upper] = block.bounds[real];
                next.point[real] = (here.point[real] - step * 0.4f64.powi(halvings)).clamp(lower, upper);
            }
            next.evaluate(block, &mut multipliers);
            let along = |place: &Place| -> f64 {
                free.iter().map(|&real| place.gradient[real] * (next.point[real] - here.point[real])).sum()
            };
            let (start, end, rise) = (along(&here), along(&next), next.energy - here.energy);
            // Where the energy changes by less than its rounding, the slopes at both ends tell the change.
            let rise = if rise.abs() < 1e-11 * here.energy.abs() { 0.5 * (start + end) } else { rise };
            start < 0.0 && rise <= 1e-4 * start
        });
        if found {
            let change = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
            history.truncate(HISTORY - 1);
            history.push_front([change(&next.point, &here.point), change(&next.gradient, &here.gradient)]);
            std::mem::swap(&mut here, &mut next);
        } else if std::mem::take(&mut history).is_empty() {
            here.evaluate(block, &mut multipliers);
            break;
        }
    }
    standing.offer(&here.point, &multipliers);
}

/// The inverse Hessian times the gradient, over the free reals, by the two-loop recursion.
fn direction(here: &Place, block: &Block, free: &[usize], history: &VecDeque<[Vec<f64>; 2]>) -> Vec<f64> {
    let dot =
        |whole: &[f64], part: &[f64]| free.iter().zip(part).map(|(&at, own)| whole[at] * own).sum::<f64>();
    let add = |part: &mut [f64], times: f64, whole: &[f64]| {
        free.iter().zip(part).for_each(|(&at, own)| *own += times * whole[at]);
    };
    let (mut direction, mut used) =
        (free.iter().map(|&at| here.gradient[at]).collect::<Vec<_>>(), Vec::new());
    for [step, change] in history {
        let curvature: f64 = free.iter().map(|&at| step[at] * change[at]).sum();
        if curvature > 0.0 {
            let share = dot(step, &direction) / curvature;
            add(&mut direction, -share, change);
            used.push((step, change, curvature, share));
        }
    }
    let diagonal = |at: usize| {
        let flat = here.gradient[at].abs() / (block.bounds[at][1] - block.bounds[at][0]);
        if here.diagonal[at] > 0.0 { here.diagonal[at] } else { flat.max(f64::MIN_POSITIVE) }
    };
    let scale = used.first().map_or(1.0, |(_, change, curvature, _)| {
        curvature / free.iter().map(|&at| change[at] * change[at] / diagonal(at)).sum::<f64>()
    });
    free.iter().zip(&mut direction).for_each(|(&at, own)| *own *= scale / diagonal(at));
    for (step, change, curvature, share) in used.into_iter().rev() {
        let back = dot(change, &direction) / curvature;
        add(&mut direction, share - back, step);
    }
    direction
}

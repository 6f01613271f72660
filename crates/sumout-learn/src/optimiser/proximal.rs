//! Steps across the kink at zero that an L1 penalty or a bound makes.
//!
//! A step minimises a quadratic model of the smooth cost plus the penalty itself (Lee, Sun and Saunders, 2014).
//! Coordinate descent chooses the parameters that are not zero, and one linear solve finds their values, so
//! correlated features cost no more sweeps than independent ones.

use super::Penalty;
use super::halt::Result;
use super::matrix::{Matrix, add_multiple, dot, moved};
use super::tracker::Tracker;
use super::whitening::Whitening;

/// What is left of a diagonal entry counts as zero below this share of it.
pub(crate) const SINGULAR: f64 = 1e-12;
const MAX_SWEEPS: usize = 200;
/// With more parameters than this the solves cost too much, and a few sweeps make a rougher step.
const MAX_SOLVED: usize = 150;
const FEW_SWEEPS: usize = 12;
const MAX_TRIALS: usize = 30;

/// The step from `point` that minimises `gradient · step + step · curvature · step / 2` plus the L1 penalty, within
/// the bounds. The L2 penalty must be in the gradient and the curvature.
pub(crate) fn step(curvature: &Matrix, gradient: &[f64], point: &[f64], penalty: Penalty) -> Vec<f64> {
    if !penalty.has_kink() {
        return Whitening::of(curvature, SINGULAR).solve(gradient).iter().map(|own| -own).collect();
    }
    let (size, mut target) = (point.len(), point.to_vec());
    let slopes_at = |target: &[f64]| moved(gradient, 1.0, &curvature.times(&moved(target, -1.0, point)));
    for sweep in 0..if size > MAX_SOLVED { FEW_SWEEPS } else { MAX_SWEEPS } {
        let mut slopes = slopes_at(&target);
        let mut has_switched = false;
        for at in 0..size {
            let (own, old) = (curvature.get(at, at), target[at]);
            let pull = own * old - slopes[at];
            let excess = if penalty.non_negative { pull } else { pull.abs() } - penalty.l1;
            target[at] = match excess > 0.0 {
                true if own > 0.0 => excess.copysign(pull) / own,
                true => old,
                false if own > 0.0 || penalty.l1 > 0.0 || slopes[at] > 0.0 => 0.0,
                false => old,
            };
            has_switched |= target[at].partial_cmp(&0.0) != old.partial_cmp(&0.0);
            if target[at] != old {
                curvature.add_row(at, target[at] - old, &mut slopes);
            }
        }
        if !curvature.is_dense() || (size <= MAX_SOLVED && sweep > 0 && !has_switched) {
            break;
        }
        while size <= MAX_SOLVED && !solve_active(curvature, &slopes, &mut target, penalty.l1) {
            slopes = slopes_at(&target);
        }
    }
    moved(&target, -1.0, point)
}

/// Moves the parameters that are not zero towards their best values. Returns whether they got there before one
/// reached zero.
fn solve_active(curvature: &Matrix, slopes: &[f64], target: &mut [f64], l1: f64) -> bool {
    let active: Vec<_> = (0..target.len()).filter(|&at| target[at] != 0.0).collect();
    let wanted: Vec<_> = active.iter().map(|&at| -slopes[at] - l1.copysign(target[at])).collect();
    // Along a flat direction only the penalty has a slope, and with this ridge the step follows it to a kink.
    let mut own = curvature.restricted(&active).into_owned();
    (0..active.len())
        .for_each(|at| *own.diagonal_mut(at) *= 1.0 + if l1 > 0.0 { 100.0 * SINGULAR } else { 0.0 });
    let changes = Whitening::of(&own, SINGULAR).solve(&wanted);
    let crossing = |(&at, change): (&usize, &f64)| Some(-target[at] / change).filter(|&length| length > 0.0);
    let crossings: Vec<_> = active.iter().zip(&changes).map(crossing).collect();
    let length = crossings.iter().flatten().copied().fold(1.0, f64::min);
    for ((&at, change), crossing) in active.iter().zip(changes).zip(crossings) {
        target[at] = if crossing == Some(length) { 0.0 } else { target[at] + length * change };
    }
    length == 1.0
}

/// Moves the tracker by such steps, with a curvature that starts as `metric` and learns from each, until they
/// are shorter than `tolerance` in it, the iterations are spent, or no step helps.
pub(crate) fn descend(
    tracker: &mut Tracker<'_>,
    mut curvature: Matrix,
    tolerance: f64,
    iterations: usize,
) -> Result<bool> {
    let penalty =
        Penalty { l1: tracker.goal.penalty.l1 / tracker.likelihood.rows(), l2: 0.0, ..tracker.goal.penalty };
    // Where the data's features do not vary, the model's may.
    let whitening = Whitening::of(&curvature, 1e3 * SINGULAR);
    whitening.left_over().for_each(|at| *curvature.diagonal_mut(at) *= 2.0);
    let (metric, mut reach) = (curvature.clone(), 1.0_f64);
    for iteration in 0..iterations {
        let start = tracker.current.clone();
        let direction = step(&curvature, &start.gradient, &start.point, penalty);
        let squared = dot(&direction, &curvature.times(&direction));
        if squared <= tolerance * tolerance {
            // A curvature that has gone astray could make any step look short.
            let check = step(&metric, &start.gradient, &start.point, penalty);
            return Ok(dot(&check, &metric.times(&check)) <= 1e4 * tolerance * tolerance);
        }
        let distance = dot(&direction, &metric.times(&direction)).sqrt();
        let mut length = (reach / distance).min(1.0);
        let mut trials = 0..MAX_TRIALS;
        let trial = loop {
            if trials.next().is_none() {
                return Ok(false);
            }
            if let Some(trial) = tracker.evaluate(moved(&start.point, length, &direction))? {
                let rise = trial.cost - start.cost;
                let bend = dot(&trial.gradient, &direction) - dot(&start.gradient, &direction);
                if if rise.abs() <= start.noise { bend <= 1.9 * squared } else { rise < 0.0 } {
                    break trial;
                }
            }
            length /= 4.0;
        };
        reach = reach.max(4.0 * length * distance);
        let mut change = trial.gradient.clone();
        add_multiple(&mut change, -1.0, &start.gradient);
        curvature = updated(curvature, &moved(&trial.point, -1.0, &start.point), &change, iteration == 0);
        tracker.accept(trial);
    }
    Ok(false)
}

/// The update of BFGS. A diagonal matrix, and any at first, is rescaled to the curvature that was seen.
fn updated(mut curvature: Matrix, step: &[f64], change: &[f64], is_first: bool) -> Matrix {
    let seen = dot(step, change);
    if seen <= 0.0 {
        return curvature.scaled(0.5);
    }
    if is_first || !curvature.is_dense() {
        let expected = dot(step, &curvature.times(step));
        curvature = curvature.scaled(seen / expected);
    }
    if curvature.is_dense() {
        let expected = curvature.times(step);
        curvature.add_outer(-dot(step, &expected).recip(), &expected);
        curvature.add_outer(seen.recip(), change);
    }
    curvature
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_meet_the_conditions_for_a_minimum() {
        let wave = |a: usize, b: usize| ((a * 7 + b * b * 3) as f64).sin();
        for (seed, non_negative) in (0..40).map(|seed| (seed, seed % 2 == 0)) {
            let mut curvature = Matrix::zeros(5);
            for row in 0..6 {
                curvature.add_outer(
                    1.0,
                    &std::array::from_fn::<_, 5, _>(|at| 30.0 + wave(seed + row * at, row + at)),
                );
            }
            let gradient: Vec<_> = (0..5).map(|at| 3.0 * wave(at, seed)).collect();
            let point: Vec<_> = (0..5).map(|at| wave(seed, at + 1).max(0.0)).collect();
            let step = step(&curvature, &gradient, &point, Penalty { l1: 1.0, l2: 0.0, non_negative });
            let slopes = moved(&gradient, 1.0, &curvature.times(&step));
            for (own, slope) in moved(&point, 1.0, &step).into_iter().zip(slopes) {
                let fault = match own == 0.0 {
                    true if non_negative => -slope - 1.0,
                    true => slope.abs() - 1.0,
                    false => (slope + own.signum()).abs(),
                };
                // The ridge times the diagonal is 5e-7.
                assert!(fault < 1e-5 && (own >= 0.0 || !non_negative), "{seed}: {own} {slope}");
            }
        }
    }
}

//! Long ridges between reals, against which the spread of the draws is checked.
//!
//! Under a vague prior on `x` and a narrow link from `x` to `y`, no product of proposals covers the mass and no
//! Gibbs sweep travels along it. The estimators then agree with themselves on a short piece of it.
//!
//! A factor is *tight* if it is among those that hold one of its reals in place. A ridge is a direction that changes
//! no linear form of a tight factor. That is only a guess at where to look: the length comes from the density itself,
//! along the line through each of a few points. A real varies at least as much overall as it does on a typical line.

use std::collections::BTreeMap;

use rand::SeedableRng;
use sumout_compile::{Gate, settled};
use sumout_model::{Budget, Result, VarId, to_f64};

use crate::density::{Density, Factor, Form};
use crate::estimator::Random;
use crate::gibbs::{Gibbs, Heat, Point, Workspace};
use crate::proposal::Proposal;
use crate::weight::{Constraints, LANES, Weight};

/// The points that lines go through, and the sweeps that lead to each.
const POINTS: usize = 4;
const SWEEPS: i32 = 24;

/// A factor is loose if it hardly changes over so many conditional deviations of each of its reals.
const LOOSE: f64 = 30.0;

/// A line is seen at these powers of the root of two, on each side of its point.
const STEPS: std::ops::Range<i32> = -120..200;

/// The most ridges, and the most operations on forms to find them.
const MOST_RIDGES: usize = 8;
const MOST_WORK: usize = 3_000_000;

/// Draws have missed much of a ridge if its deviation is so many times theirs.
const SHORT: f64 = 2.0;

/// A multiple of each of some reals.
type Vector = BTreeMap<VarId, f64>;

#[derive(Clone, Copy)]
pub(crate) struct Ridge {
    /// A real that moves along it, and its standard deviation there.
    pub real: VarId,
    deviation: f64,
}

impl Ridge {
    /// If draws with this variance of the real missed much of the ridge, about what it would add to the log of Z.
    pub fn missed_by(self, variance: f64) -> Option<f64> {
        let ratio = self.deviation / variance.max(0.0).sqrt();
        (ratio > SHORT).then(|| ratio.min(1.0 / f64::EPSILON).ln())
    }
}

/// There are none unless some real is unbounded: on a box, the estimators start from all of it.
pub(crate) fn find(density: &Density<'_>, budget: &Budget) -> Result<Vec<Ridge>> {
    let is_link = |factor: &Factor| reals(density, &factor.scope).count() > 1;
    if density.ranges.iter().flatten().all(|end| end.is_finite()) || !density.factors.iter().any(is_link) {
        return Ok(Vec::new());
    }
    let mut views = points(density, budget)?.into_iter().map(|point| View::new(density, point));
    let Some(mut first) = views.next() else { return Ok(Vec::new()) };
    let directions = free_directions(first.tight_forms(budget)?, reals(density, &density.free));
    let whole = Weight::new(density, &density.factors, Constraints::Counted);
    let mut deviations = vec![f64::INFINITY; directions.len()];
    for mut view in [first].into_iter().chain(views) {
        for ((_, direction), least) in directions.iter().zip(&mut deviations) {
            budget.check()?;
            *least = least.min(view.deviation(&whole, direction));
        }
    }
    Ok(directions
        .into_iter()
        .zip(deviations)
        .map(|((real, _), deviation)| Ridge { real, deviation })
        .collect())
}

fn reals<'a>(density: &'a Density<'_>, among: &'a [VarId]) -> impl Iterator<Item = VarId> + 'a {
    among.iter().copied().filter(|&id| density.variables.is_real(id))
}

/// Some points of the support, each from a quick annealing.
fn points(density: &Density<'_>, budget: &Budget) -> Result<Vec<Point>> {
    let gibbs = Gibbs::new(density, &Proposal::new(density, budget)?, budget)?;
    let (mut random, mut room) = (Random::seed_from_u64(budget.seed), Workspace::default());
    let mut found = Vec::new();
    for _ in 0..POINTS {
        let mut point = gibbs.start(&mut room, &mut random, budget)?;
        for heat in (-SWEEPS / 2..SWEEPS / 2).map(|step| Heat(4f64.powi(step))).chain([Heat::TARGET; 4]) {
            gibbs.sweep(&mut point, heat, &mut room, &mut random, budget)?;
        }
        if Heat::TARGET.log(&gibbs.score(&point, &mut room)).is_finite() {
            found.push(point);
        }
    }
    Ok(found)
}

/// The density as it is seen from one point.
struct View<'a> {
    density: &'a Density<'a>,
    point: Point,
    /// The same point in each lane, between uses.
    lanes: Vec<[f64; LANES]>,
    scratch: Vec<[f64; LANES]>,
}

impl<'a> View<'a> {
    fn new(density: &'a Density<'a>, point: Point) -> Self {
        let lanes = point.iter().map(|&[value]| [value; LANES]).collect();
        Self { density, point, lanes, scratch: Vec::new() }
    }

    /// The log of a weight at some multiples of a direction from the point.
    fn logs(&mut self, weight: &Weight<'_>, direction: &Vector, offsets: &[f64]) -> Vec<f64> {
        let mut logs = Vec::with_capacity(offsets.len());
        for offsets in offsets.chunks(LANES) {
            for (real, by) in direction {
                let [start] = self.point[real.index()];
                self.lanes[real.index()].iter_mut().zip(offsets).for_each(|(own, at)| *own = start + by * at);
            }
            let values = weight.at(&self.lanes, &mut self.scratch);
            logs.extend((0..offsets.len()).map(|lane| values.enforced(lane).unwrap_or(f64::NEG_INFINITY)));
        }
        direction.keys().for_each(|real| self.lanes[real.index()] = [self.point[real.index()][0]; LANES]);
        logs
    }

    /// The standard deviation of a weight along a line, roughly. It is 0 if no mass is seen.
    fn deviation(&mut self, weight: &Weight<'_>, direction: &Vector) -> f64 {
        let is_inside = |offset: &f64| {
            direction.iter().all(|(real, by)| {
                let [low, high] = self.density.ranges[real.index()];
                (low..=high).contains(&(self.point[real.index()][0] + by * offset))
            })
        };
        let distances = STEPS.map(|step| (f64::from(step) / 2.0).exp2());
        let offsets: Vec<_> = distances.flat_map(|far| [-far, far]).filter(is_inside).collect();
        let logs = self.logs(weight, direction, &offsets);
        let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let masses: Vec<_> =
            logs.iter().zip(&offsets).map(|(log, at)| (log - top).exp() * at.abs()).collect();
        let average = |value: &dyn Fn(f64) -> f64| {
            masses.iter().zip(&offsets).map(|(mass, &at)| mass * value(at)).sum::<f64>()
                / masses.iter().sum::<f64>()
        };
        let mean = average(&|at| at);
        average(&|at| (at - mean).powi(2)).sqrt().max(0.0)
    }

    /// The forms that a ridge must leave as they are, the shortest first.
    fn tight_forms(&mut self, budget: &Budget) -> Result<Vec<Vector>> {
        let (density, mut forms) = (self.density, Vec::new());
        let (unit, mut reach) = (|real| Vector::from([(real, 1.0)]), vec![0.0; density.variables.len()]);
        for real in reals(density, &density.free) {
            budget.check()?;
            let (at, [low, high]) = (real.index(), density.ranges[real.index()]);
            let own = density.factors_of[at].iter().map(|&factor| &density.factors[factor]);
            reach[at] = LOOSE * self.deviation(&Weight::new(density, own, Constraints::Counted), &unit(real));
            forms.extend((high - low < reach[at]).then(|| unit(real)));
        }
        for factor in &density.factors {
            budget.check()?;
            let Form::Term(parts, _) = factor.form else { continue };
            let weight = Weight::new(density, [factor], Constraints::Counted);
            let holds = |real: VarId| {
                let logs = self.logs(&weight, &unit(real), &[0.0, -reach[real.index()], reach[real.index()]]);
                logs.iter().any(|log| (log - logs[0]).abs() > 1.0)
            };
            if !reals(density, &factor.scope).any(holds) {
                continue;
            }
            let gates = density.circuit.gates_below(&[parts.exponent, parts.multiplier, parts.support]);
            let own = gates.into_iter().filter_map(|id| {
                let Gate::Linear(form) = density.circuit.gate(id) else { return None };
                Some(form.terms().iter().map(|(real, by)| (*real, to_f64(by))).collect::<Vector>())
            });
            // A link may share its factor with a vague prior.
            let (links, singles): (Vec<_>, Vec<_>) = own.partition(|form| form.len() > 1);
            forms.extend(if links.is_empty() { singles } else { links });
        }
        forms.sort_by_key(Vector::len);
        Ok(forms)
    }
}

/// Directions that change none of the forms, each with a real that it moves by 1. None if that is too much work.
fn free_directions(forms: Vec<Vector>, reals: impl Iterator<Item = VarId>) -> Vec<(VarId, Vector)> {
    // Each row gives a real in terms of earlier ones.
    let (mut rows, mut work) = (BTreeMap::<VarId, Vector>::new(), 0);
    for mut form in forms {
        while let Some((last, by)) = form.pop_last() {
            if by == 0.0 {
                continue;
            }
            let Some(row) = rows.get(&last) else {
                form.retain(|_, own| *own != 0.0);
                form.values_mut().for_each(|own| *own /= -by);
                rows.insert(last, form);
                break;
            };
            for (&real, times) in row {
                let own = form.entry(real).or_default();
                *own = settled(*own + by * times, 64.0 * own.abs());
            }
            work += 1 + row.len();
            if work > MOST_WORK {
                return Vec::new();
            }
        }
    }
    let along = |free: VarId| {
        let mut direction = Vector::from([(free, 1.0)]);
        for (&real, row) in rows.range(free..) {
            let by: f64 = row.iter().filter_map(|(other, times)| Some(times * direction.get(other)?)).sum();
            direction.extend((by != 0.0).then_some((real, by)));
        }
        (free, direction)
    };
    let free = reals.filter(|real| !rows.contains_key(real));
    free.take(8 * MOST_RIDGES).map(along).filter(|own| own.1.len() > 1).take(MOST_RIDGES).collect()
}

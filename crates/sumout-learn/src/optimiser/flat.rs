//! The directions that the data cannot tell apart.

use super::Goal;
use super::matrix::{add_multiple, dot, norm};

/// A parameter takes part in a direction if its share of it, in units of its feature, is more than this.
const SHARE: f64 = 1e-3;

/// A subspace of the parameters.
pub(crate) struct Flat {
    /// Orthonormal.
    basis: Vec<Vec<f64>>,
    /// For each parameter, whether it changes along some direction.
    pub touched: Vec<bool>,
}

impl Flat {
    /// The span of independent directions. `units` are the standard deviations of the features.
    pub fn new(directions: impl Iterator<Item = Vec<f64>>, units: &[f64]) -> Self {
        let mut flat = Self { basis: Vec::new(), touched: vec![false; units.len()] };
        for mut direction in directions {
            let largest = largest(&direction, units);
            for ((own, unit), touched) in direction.iter().zip(units).zip(&mut flat.touched) {
                *touched |= (own * unit).abs() > SHARE * largest;
            }
            // Once would leave the rounding of a long direction in a short remainder.
            for _ in 0..2 {
                let known = flat.part_of(&direction);
                add_multiple(&mut direction, -1.0, &known);
            }
            let length = norm(&direction);
            flat.basis.push(direction.iter().map(|own| own / length).collect());
        }
        flat
    }

    /// For each parameter that is reported, whether it may change along some direction.
    pub fn touches_reported(&self, goal: &Goal<'_>) -> Vec<bool> {
        // Irregular, so that no two cancel.
        let weight = |(at, &touched): (usize, &bool)| if touched { (at as f64 + 2.5).ln() } else { 0.0 };
        let mut step: Vec<_> = self.touched.iter().enumerate().map(weight).collect();
        (goal.as_reported)(&mut step);
        step.into_iter().map(|own| own != 0.0).collect()
    }

    /// The part of a step that lies in the subspace.
    pub fn part_of(&self, step: &[f64]) -> Vec<f64> {
        let mut part = vec![0.0; step.len()];
        self.basis.iter().for_each(|axis| add_multiple(&mut part, dot(axis, step), axis));
        part
    }

    pub fn warning(&self, goal: &Goal<'_>, is_at_start: bool) -> Option<String> {
        let touched: Vec<_> =
            (0..).zip(self.touches_reported(goal)).filter(|own| own.1).map(|own| own.0).collect();
        let (names, count) = (goal.list(&touched), self.basis.len());
        let fate = if is_at_start { "stay at the start" } else { "are not determined" };
        match touched.len() {
            0 => None,
            1 if is_at_start => Some(format!(
                "the data says nothing of {names}: it stays at its start, with no standard error"
            )),
            _ => Some(format!(
                "the data cannot tell apart some changes of {names}, so they have no standard error; the \
                 directions that leave the likelihood as it is ({count}) {fate}"
            )),
        }
    }
}

/// The parameters that make up most of a step, with their changes.
pub(crate) fn movers(step: &[f64], units: &[f64]) -> Vec<(usize, f64)> {
    let least = 0.3 * largest(step, units);
    step.iter().copied().enumerate().filter(|&(at, own)| (own * units[at]).abs() >= least).collect()
}

/// The most that a step changes a parameter, in units of its feature.
pub(crate) fn largest(step: &[f64], units: &[f64]) -> f64 {
    step.iter().zip(units).map(|(own, unit)| (own * unit).abs()).fold(0.0, f64::max)
}

//! The best point and the best lower bound that any method has found for a block.
//!
//! Both are computed here from the block itself, so a method that goes astray cannot give a wrong answer. For any
//! multipliers `y`, Fenchel's inequality gives `energy(x) >= Σ y · row(x) - Σ loss*(y)`, which is affine in `x`, so its
//! least value on the box is a bound. If that is positive for the constraints alone, no point satisfies them.

use crate::block::Block;
use crate::field::terms;
use crate::split::ROUNDING;

/// The most that a point may miss a constraint by.
pub(super) const VIOLATION: f64 = 2e-7;

/// A gap of `absolute`, or of `relative` times the energy if that is more.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    pub fn at(self, energy: f64) -> f64 {
        self.absolute.max(self.relative * energy.abs())
    }

    pub fn times(self, factor: f64) -> Self {
        Self { relative: self.relative * factor, absolute: self.absolute * factor }
    }
}

pub(crate) struct Standing<'a> {
    pub block: &'a Block,
    /// Empty until one holds the constraints.
    pub point: Vec<f64>,
    /// Its energy, with what it gains by missing constraints added back.
    pub energy: f64,
    pub bound: f64,
    pub is_infeasible: bool,
    has_walls: bool,
    gradient: Vec<f64>,
}

impl<'a> Standing<'a> {
    pub fn new(block: &'a Block) -> Self {
        Self {
            block,
            point: Vec::new(),
            energy: f64::INFINITY,
            bound: f64::NEG_INFINITY,
            is_infeasible: false,
            has_walls: block.losses.iter().any(|loss| loss.is_hard()),
            gradient: vec![0.0; block.len()],
        }
    }

    /// Whether there is nothing left to do.
    pub fn meets(&self, tolerance: Tolerance) -> bool {
        self.is_infeasible
            || (!self.point.is_empty() && self.energy - self.bound <= tolerance.at(self.energy))
    }

    /// Takes what is better in a point and in a multiplier for each row.
    pub fn offer(&mut self, point: &[f64], multipliers: &[f64]) {
        let Block { bounds, rows, losses, magnification } = self.block;
        let point: Vec<_> = point.iter().zip(bounds).map(|(x, own)| x.clamp(own[0], own[1])).collect();
        let (mut energy, mut worst) = (0.0, 0f64);
        for ((row, loss), multiplier) in rows.iter().zip(losses).zip(multipliers) {
            let value = row.at(&point);
            energy += loss.at(value) + 2.0 * multiplier.abs() * loss.violation(value);
            worst = worst.max(loss.violation(value));
        }
        if worst * magnification <= VIOLATION && energy < self.energy {
            (self.point, self.energy) = (point, energy);
        }
        let bound = self.least(|row| losses[row].conjugate(multipliers[row]));
        self.bound = self.bound.max(bound);
        if self.has_walls && self.point.is_empty() {
            let own = |row: usize| losses[row].walls().conjugate(multipliers[row]);
            let size: f64 = (0..losses.len()).map(|row| own(row).0.abs()).sum();
            self.is_infeasible |= self.least(own) > ROUNDING * size;
        }
    }

    /// The least of `Σ y · row - conjugate` on the box.
    fn least(&mut self, multiplier: impl Fn(usize) -> (f64, f64)) -> f64 {
        self.gradient.fill(0.0);
        let mut total = 0.0;
        for (at, row) in self.block.rows.iter().enumerate() {
            let (y, conjugate) = multiplier(at);
            total += y * row.constant - conjugate;
            terms(row).for_each(|(real, coefficient)| self.gradient[real.index()] += y * coefficient);
        }
        let corners = self.gradient.iter().zip(&self.block.bounds);
        corners.fold(total, |total, (&slope, ends)| total + slope * ends[usize::from(slope < 0.0)])
    }
}

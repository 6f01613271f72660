//! A primal-dual interior-point method, with Mehrotra's predictor and corrector.
//!
//! Each row is the difference of its *parts* above and below zero, which carry the loss. A wall has no part. The parts
//! and the multipliers are eliminated row by row, which leaves one system over the reals for [`Cholesky`]. An equality
//! is a very heavy row, so dependent ones do no harm. Every step starts from the true residuals, which corrects that
//! approximation.

use sumout_model::{Budget, Result};

use super::cholesky::{Cholesky, Ordering};
use crate::block::Block;
use crate::field::terms;
use crate::loss::SIGNS;

/// No run that converges takes more steps.
pub(crate) const STEPS: usize = 120;

/// How far an equality gives in one step, at a typical force.
const GIVE: f64 = 1e-9;

/// The predicted nanoseconds of a run.
pub(super) fn cost(block: &Block, ordering: &Ordering) -> f64 {
    25.0 * (0.6 * ordering.operations + 80.0 * block.losses.len() as f64)
}

/// A quantity that stays positive, with its multiplier. Without a barrier, it is free and that is zero.
#[derive(Clone, Copy, Default)]
struct Pair {
    slack: f64,
    price: f64,
    /// What their product should be after this step, over the slack.
    target: f64,
    step: [f64; 2],
}

impl Pair {
    fn new(slack: f64, price: f64) -> Self {
        Self { slack, price, ..Self::default() }
    }

    #[inline]
    fn follow(&mut self, step: f64) {
        let change =
            if self.price > 0.0 { self.target - self.price * (1.0 + step / self.slack) } else { 0.0 };
        self.step = [step, change];
    }
}

/// One side of a row. Its [`Pair`] follows those of the bounds.
struct Part {
    row: u32,
    sign: f64,
    slope: f64,
    curve: f64,
    /// The inverse of its second derivative, barrier included.
    softness: f64,
}

pub(crate) struct Interior<'a> {
    block: &'a Block,
    system: Cholesky<'a>,
    pub point: Vec<f64>,
    pub multipliers: Vec<f64>,
    /// The lower and upper bound of each real, and then the parts.
    pairs: Vec<Pair>,
    parts: Vec<Part>,
    /// For each row, how far it gives by itself. A linear loss has a fixed multiplier, and gives without limit.
    give: Vec<f64>,
    weights: Vec<f64>,
    residuals: Vec<f64>,
    point_step: Vec<f64>,
    multiplier_step: Vec<f64>,
}

impl<'a> Interior<'a> {
    pub fn new(block: &'a Block, ordering: Ordering) -> Self {
        let (point, rows) = (block.centre(), block.losses.len());
        let values: Vec<_> = block.rows.iter().map(|row| row.at(&point)).collect();
        let room = point.iter().zip(&block.bounds).map(|(x, own)| (x - own[0]).min(own[1] - x).min(1.0));
        let reach =
            values.iter().zip(block.rows.iter()).map(|(value, row)| value.abs() / row.reals.len() as f64);
        let width = (room.sum::<f64>() / block.len() as f64).max(reach.sum::<f64>() / rows.max(1) as f64);
        let strength: f64 = block.losses.iter().map(|loss| loss.strength(width)).sum();
        let force = if strength > 0.0 { strength / rows as f64 } else { 1.0 };
        let bound = |slack: f64| Pair::new(slack, force * (width / slack).min(1e3));
        let mut pairs: Vec<_> = point
            .iter()
            .zip(&block.bounds)
            .flat_map(|(x, own)| [bound(x - own[0]), bound(own[1] - x)])
            .collect();
        let (mut parts, mut multipliers, mut give) =
            (Vec::new(), vec![0.0; rows], vec![GIVE * width / force; rows]);
        for (row, loss) in block.losses.iter().enumerate() {
            if loss.is_polynomial() && loss.curve[0] == 0.0 {
                (multipliers[row], give[row]) = (loss.slope[0], f64::INFINITY);
                continue;
            }
            for side in (0..1 + usize::from(!loss.is_polynomial())).filter(|&side| !loss.wall[side]) {
                let (sign, slope, curve) = (SIGNS[side], loss.slope[side], loss.curve[side]);
                // A square is least at zero by itself, and a barrier there would slow the last steps.
                let is_free = loss.is_polynomial() || (loss.is_smooth() && loss.curve[1 - side] == 0.0);
                let slack = (sign * values[row]).max(0.0) + width;
                let price = if is_free { 0.0 } else { slope.max(force * width / slack) };
                pairs.push(Pair::new(slack, price));
                parts.push(Part { row: row as u32, sign, slope, curve, softness: 0.0 });
            }
        }
        Self {
            block,
            system: Cholesky::new(block, ordering),
            point_step: point.clone(),
            point,
            multipliers,
            pairs,
            parts,
            give,
            weights: vec![0.0; rows],
            residuals: values,
            multiplier_step: vec![0.0; rows],
        }
    }

    /// The sum of slack times price, which is the gap once the residuals are gone.
    pub fn complementarity(&self) -> f64 {
        self.pairs.iter().map(|pair| pair.slack * pair.price).sum()
    }

    /// Takes one step. `false` if rounding has made that impossible.
    pub fn step(&mut self, budget: &Budget) -> Result<bool> {
        budget.check()?;
        let (bounds, sides) = self.pairs.split_at(2 * self.block.len());
        let diagonal: Vec<f64> =
            bounds.chunks(2).map(|ends| ends.iter().map(|end| end.price / end.slack).sum()).collect();
        self.weights.copy_from_slice(&self.give);
        self.block.rows.iter().zip(&mut self.residuals).for_each(|(row, own)| *own = row.at(&self.point));
        for (part, pair) in self.parts.iter_mut().zip(sides) {
            let barrier = if pair.price > 0.0 { pair.price / pair.slack } else { 0.0 };
            part.softness = 1.0 / (2.0 * part.curve + barrier);
            self.weights[part.row as usize] += part.softness;
            self.residuals[part.row as usize] -= part.sign * pair.slack;
        }
        self.weights.iter_mut().for_each(|weight| *weight = weight.recip());
        self.system.factor(&diagonal, &self.weights, budget)?;

        self.pairs.iter_mut().for_each(|pair| pair.target = 0.0);
        let (length, now) = (self.direction().min(1.0), self.complementarity());
        let after = |pair: &Pair| (pair.slack + length * pair.step[0]) * (pair.price + length * pair.step[1]);
        let shrinking = (self.pairs.iter().map(after).sum::<f64>() / now).min(1.0);
        let barriers = self.pairs.iter().filter(|pair| pair.price > 0.0).count();
        let centre = shrinking.powi(2).clamp(1e-4, 0.7) * now / barriers as f64;
        // After a short predictor, its second-order term is no guide.
        let trust = if length < 0.1 { length } else { 1.0 };
        for pair in self.pairs.iter_mut().filter(|pair| pair.price > 0.0) {
            pair.target = (centre - trust * pair.step[0] * pair.step[1]) / pair.slack;
        }
        let length = (0.995 * self.direction()).min(1.0);
        if !(length > 1e-10 && self.point_step.iter().all(|step| step.is_finite())) {
            return Ok(false);
        }
        for pair in &mut self.pairs {
            pair.slack += length * pair.step[0];
            pair.price += length * pair.step[1];
        }
        self.point.iter_mut().zip(&self.point_step).for_each(|(own, step)| *own += length * step);
        self.multipliers.iter_mut().zip(&self.multiplier_step).for_each(|(own, step)| *own += length * step);
        Ok(true)
    }

    /// Finds Newton's step towards the targets, and how far it can be followed.
    fn direction(&mut self) -> f64 {
        let (bounds, sides) = self.pairs.split_at_mut(2 * self.block.len());
        let imbalance = |part: &Part, pair: &Pair| {
            let pull = part.sign * self.multipliers[part.row as usize];
            part.slope + 2.0 * part.curve * pair.slack - pull - pair.target
        };
        self.multiplier_step.copy_from_slice(&self.residuals);
        for (part, pair) in self.parts.iter().zip(&*sides) {
            self.multiplier_step[part.row as usize] += part.sign * part.softness * imbalance(part, pair);
        }
        for (step, ends) in self.point_step.iter_mut().zip(bounds.chunks(2)) {
            *step = ends[0].target - ends[1].target;
        }
        for (row, force) in self.block.rows.iter().zip(&self.multipliers) {
            terms(row).for_each(|(real, coefficient)| self.point_step[real.index()] -= force * coefficient);
        }
        self.system.solve(&mut self.point_step, &mut self.multiplier_step, &self.weights);
        for (&step, ends) in self.point_step.iter().zip(bounds.chunks_mut(2)) {
            ends[0].follow(step);
            ends[1].follow(-step);
        }
        for (part, pair) in self.parts.iter().zip(sides) {
            let pull = part.sign * self.multiplier_step[part.row as usize];
            pair.follow(part.softness * (pull - imbalance(part, pair)));
        }
        let barriers = self.pairs.iter().filter(|pair| pair.price > 0.0);
        let rates = barriers.map(|pair| (-pair.step[0] / pair.slack).max(-pair.step[1] / pair.price));
        rates.fold(0.0, f64::max).recip()
    }
}

//! The primal-dual hybrid gradient method, for blocks whose Newton system is dear. A step costs two passes over the rows.
//!
//! The steps are those of Chambolle and Pock (2011), with their diagonal preconditioner, in which each row counts by its
//! strength. They are reflected, averaged towards an anchor and restarted, as in Lu and Yang (2024). At each restart the
//! balance of primal and dual steps moves towards the ratio of the distances that the two have gone. The constraints
//! hold only in the limit, so now and then the point is repaired. Now and then, too, the rows are sifted.

use sumout_model::{Budget, Form, Ragged, VarId};

use super::repair::repair;
use super::sifting;
use super::standing::{Standing, Tolerance};
use crate::block::Block;
use crate::field::terms;

/// The steps between two looks at the gap.
const STRIDE: usize = 40;

/// How many times stronger than four rows in five a stiff row is.
const STIFF: f64 = 10.0;

/// The predicted nanoseconds of a step.
pub(super) fn cost(block: &Block) -> f64 {
    2.0 * block.entries() as f64 + 4.0 * block.losses.len() as f64
}

/// Which rows act as constraints: they are far stronger than most, and few as strong share their reals. The force on
/// such a row is set by the others, and steps scaled by its own strength would be far too short.
pub(super) fn stiff_rows(block: &Block) -> Vec<bool> {
    let rows = || block.rows.iter().zip(block.losses.iter().map(|loss| loss.strength(0.5)));
    let mut strengths: Vec<_> = rows().map(|own| own.1).chain([0.0]).collect();
    let least = STIFF * *strengths.select_nth_unstable_by(block.losses.len() * 4 / 5, f64::total_cmp).1;
    let mut loads = vec![0.0; block.len()];
    for (row, strength) in rows().filter(|own| own.1 > least) {
        terms(row).for_each(|(real, by)| loads[real.index()] += strength * by.abs());
    }
    let is_stiff = |(row, strength): (Form<'_>, f64)| {
        let is_unrivalled = |real: &VarId| loads[real.index()] < 3.0 * strength;
        strength > least && row.reals.len() > 1 && row.reals.iter().all(is_unrivalled)
    };
    rows().map(is_stiff).collect()
}

/// The proximal map of a loss's conjugate: beyond each limit, only a share of the excess is kept.
struct Dual {
    step: f64,
    limits: [f64; 2],
    kept: [f64; 2],
}

pub(super) struct FirstOrder<'a> {
    block: &'a Block,
    columns: Ragged<(u32, f64)>,
    /// The step of each real and of each row, at a balance of 1.
    scales: [Vec<f64>; 2],
    balance: f64,
    duals: Vec<Dual>,
    /// Each is a point, and a multiplier for each row.
    now: [Vec<f64>; 2],
    anchor: [Vec<f64>; 2],
    image: [Vec<f64>; 2],
    reflected: Vec<f64>,
    steps: usize,
    since_restart: usize,
    next_projection: usize,
    next_sifting: usize,
    /// The length of the step at the last restart, and at the last look.
    lengths: [f64; 2],
}

impl<'a> FirstOrder<'a> {
    pub fn new(block: &'a Block) -> Self {
        let (columns, stiff, mut strengths) = (block.columns(), stiff_rows(block), Vec::new());
        let losses = block.losses.iter().zip(&stiff);
        strengths.extend(losses.map(|(loss, &is_stiff)| if is_stiff { 0.0 } else { loss.strength(0.5) }));
        let load = |strengths: &[f64]| -> Vec<f64> {
            let sum = |column: &[(u32, f64)]| {
                column.iter().map(|own| strengths[own.0 as usize] * own.1.abs()).sum()
            };
            columns.iter().map(sum).collect()
        };
        let loads = load(&strengths);
        let mean =
            Some(loads.iter().sum::<f64>() / loads.len() as f64).filter(|&mean| mean > 0.0).unwrap_or(1.0);
        for (((row, loss), strength), is_stiff) in
            block.rows.iter().zip(&block.losses).zip(&mut strengths).zip(stiff)
        {
            let shared = terms(row).map(|(real, _)| loads[real.index()] / columns[real.index()].len() as f64);
            let hard = if loss.is_hard() || is_stiff {
                2.0 * shared.sum::<f64>() / row.reals.len() as f64
            } else {
                0.0
            };
            *strength = strength.max(hard).max(1e-4 * mean);
        }
        let primal = load(&strengths).into_iter().map(|load| 0.99 / load.max(1e-4 * mean)).collect();
        let length = |row: Form<'_>| row.coefficients.iter().map(|own| own.abs()).sum::<f64>();
        let dual = block.rows.iter().zip(&strengths).map(|(row, strength)| strength / length(row)).collect();
        let now = [block.centre(), vec![0.0; strengths.len()]];
        let mut method = Self {
            block,
            columns,
            scales: [primal, dual],
            balance: 1.0,
            duals: Vec::new(),
            anchor: now.clone(),
            image: now.clone(),
            reflected: now[0].clone(),
            now,
            steps: 0,
            since_restart: 0,
            next_projection: 10 * STRIDE,
            next_sifting: 3 * STRIDE,
            lengths: [f64::INFINITY; 2],
        };
        method.set_duals();
        method
    }

    /// Goes on until the gap is closed, or it has taken so many steps in all.
    pub fn run(&mut self, standing: &mut Standing<'_>, tolerance: Tolerance, steps: f64, budget: &Budget) {
        while (self.steps as f64) < steps && !standing.meets(tolerance) {
            for _ in 1..STRIDE {
                if budget.check().is_err() {
                    return standing.offer(&self.image[0], &self.image[1]);
                }
                self.step();
            }
            let before = self.now.clone();
            self.step();
            standing.offer(&self.image[0], &self.image[1]);
            if self.steps >= self.next_sifting && !standing.meets(tolerance) {
                sifting::run(standing, &self.image[0], tolerance, budget);
                self.next_sifting = 3 * self.steps;
            }
            if self.steps >= self.next_projection && self.block.losses.iter().any(|loss| loss.is_hard()) {
                if let Some(point) = repair(self.block, &self.image[0], 0.2 * self.steps as f64, budget) {
                    standing.offer(&point, &self.image[1]);
                }
                self.next_projection = self.steps * 3 / 2;
            }
            let [primal, dual] = self.distances(&before);
            let length = (primal * primal * self.balance + dual * dual / self.balance).sqrt();
            let [start, last] = self.lengths;
            self.lengths[1] = length;
            let has_stalled = length < 0.8 * start && length > last;
            if length < 0.2 * start || has_stalled || self.since_restart as f64 > 0.36 * self.steps as f64 {
                self.restart([primal, dual]);
            }
        }
    }

    fn restart(&mut self, [primal_step, dual_step]: [f64; 2]) {
        let [primal, dual] = self.distances(&self.anchor);
        if primal > 0.0 && dual > 0.0 {
            self.balance = (self.balance * dual / primal).sqrt().clamp(1e-6, 1e6);
            self.set_duals();
        }
        self.lengths = [(primal_step.powi(2) * self.balance + dual_step.powi(2) / self.balance).sqrt(); 2];
        (self.now, self.anchor, self.since_restart) = (self.image.clone(), self.image.clone(), 0);
    }

    /// From the last image, in the norms of the preconditioner.
    fn distances(&self, other: &[Vec<f64>; 2]) -> [f64; 2] {
        [0, 1].map(|side| {
            let pairs = self.image[side].iter().zip(&other[side]).zip(&self.scales[side]);
            pairs.map(|((a, b), scale)| (a - b).powi(2) / scale).sum::<f64>().sqrt()
        })
    }

    fn set_duals(&mut self) {
        self.duals.clear();
        for (loss, scale) in self.block.losses.iter().zip(&self.scales[1]) {
            let step = scale * self.balance;
            let share = |side: usize| 2.0 * loss.curve[side] / (2.0 * loss.curve[side] + step);
            let kept = [0, 1].map(|side| if loss.wall[side] { 1.0 } else { share(side) });
            self.duals.push(Dual { step, limits: [loss.slope[0], -loss.slope[1]], kept });
        }
    }

    fn step(&mut self) {
        (self.steps, self.since_restart) = (self.steps + 1, self.since_restart + 1);
        let (pull, slowing) = (1.0 / (self.since_restart + 1) as f64, self.balance.recip());
        let ([point, multipliers], [point_image, multiplier_image]) = (&mut self.now, &mut self.image);
        let positive = |value: f64| if value > 0.0 { value } else { 0.0 };
        for (at, column) in self.columns.iter().enumerate() {
            let gradient: f64 = column.iter().map(|&(row, by)| by * multipliers[row as usize]).sum();
            let ([lower, upper], moved) =
                (self.block.bounds[at], point[at] - slowing * self.scales[0][at] * gradient);
            point_image[at] = moved.max(lower).min(upper);
            self.reflected[at] = 2.0 * point_image[at] - point[at];
            point[at] = self.reflected[at] + pull * (self.anchor[0][at] - self.reflected[at]);
        }
        let states = multipliers.iter_mut().zip(multiplier_image).zip(&self.anchor[1]);
        for ((row, dual), ((own, image), anchor)) in self.block.rows.iter().zip(&self.duals).zip(states) {
            let moved = *own + dual.step * row.at(&self.reflected);
            *image = moved - (1.0 - dual.kept[0]) * positive(moved - dual.limits[0])
                + (1.0 - dual.kept[1]) * positive(dual.limits[1] - moved);
            let reflected = 2.0 * *image - *own;
            *own = reflected + pull * (anchor - reflected);
        }
    }
}

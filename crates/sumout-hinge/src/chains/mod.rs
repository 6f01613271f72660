//! Gibbs chains on a hull, eight at once in the lanes of vector instructions.
//!
//! A sweep moves each real in turn. A real in a hard or stiff row also trades with a random partner there, along the line
//! that keeps that row constant. The chains share the choice of lines, but no random number of a move.

pub(crate) mod annealing;
pub(crate) mod runs;
mod slice;
pub(crate) mod tally;

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_model::{Budget, Form, Ragged, Result};

use self::slice::cost;
use crate::block::{Block, Share};
use crate::field::terms;
use crate::loss::Loss;

/// The number of chains.
pub(crate) const CHAINS: usize = 8;

/// A value in each chain.
pub(crate) type Lanes = [f64; CHAINS];

/// A loss of this strength on both sides ties its reals together.
const STIFF: f64 = 20.0;

/// The sweeps under the walls alone that spread the chains out at the start.
const SCATTERING: usize = 4;

/// The rows' values are computed afresh after so many sweeps, before rounding adds up.
const REFRESH: usize = 64;

/// The random stream of one piece of work. `keys` tell it from the others.
pub(crate) fn stream(seed: u64, keys: [usize; 2]) -> Xoshiro256PlusPlus {
    let mixed =
        keys.iter().fold(seed, |seed, &key| Xoshiro256PlusPlus::seed_from_u64(seed).next_u64() ^ key as u64);
    Xoshiro256PlusPlus::seed_from_u64(mixed)
}

/// The value of a form in each chain.
#[inline]
pub(crate) fn value_of(form: Form<'_>, point: &[Lanes]) -> Lanes {
    terms(form)
        .fold([form.constant; CHAINS], |sum, (real, by)| from_fn(|at| sum[at] + by * point[real.index()][at]))
}

pub(crate) struct Chains {
    /// Its losses may be changed between sweeps, but not its walls.
    pub block: Block,
    pub point: Vec<Lanes>,
    /// The value of each row.
    pub values: Vec<Lanes>,
    columns: Ragged<(u32, f64)>,
    /// For each real, the rows along which it trades, and its place in them.
    ties: Ragged<(u32, u32)>,
    random: Xoshiro256PlusPlus,
    sweeps: usize,
}

impl Chains {
    /// `start` is strictly inside the walls.
    pub fn new(block: Block, start: &[f64], random: Xoshiro256PlusPlus, budget: &Budget) -> Result<Self> {
        let (point, columns) = (start.iter().map(|&value| [value; CHAINS]).collect(), block.columns());
        let mut chains =
            Self { block, point, values: Vec::new(), columns, ties: Ragged::default(), random, sweeps: 0 };
        chains.find_ties();
        let losses = chains.block.take_losses();
        (0..SCATTERING).try_for_each(|_| chains.sweep(budget))?;
        chains.block.losses = losses;
        Ok(chains)
    }

    /// Chooses the rows along which reals trade, for the present losses.
    pub fn find_ties(&mut self) {
        let is_stiff = |loss: &Loss| (0..2).all(|side| loss.slope[side] + loss.curve[side] >= STIFF);
        let ties = self.block.rows.iter().zip(&self.block.losses).zip(0..);
        let ties = ties.filter(|((row, loss), _)| row.reals.len() > 1 && (loss.is_hard() || is_stiff(loss)));
        let ties = ties.flat_map(|((row, _), at)| {
            row.reals.iter().zip(0..).map(move |own| (own.0.index(), (at, own.1)))
        });
        self.ties = Ragged::grouped(self.point.len(), ties);
    }

    /// The predicted nanoseconds of a sweep.
    pub fn cost(&self) -> f64 {
        let traders =
            self.ties.iter().filter(|ties| !ties.is_empty()).count() as f64 / self.point.len() as f64;
        (1.0 + 2.0 * traders) * (100.0 * self.point.len() as f64 + 8.0 * self.columns.items().len() as f64)
    }

    /// The sum of some losses, one for each row.
    pub fn energy(&self, losses: &[Loss]) -> Lanes {
        dispatch!(Level::new(), simd => {
            let mut sum = f64x8::splat(simd, 0.0);
            for (loss, &value) in losses.iter().zip(&self.values) {
                sum += cost(loss, value.simd_into(simd));
            }
            sum.into()
        })
    }

    /// The sum of the shares of each rule.
    pub fn add_up(&self, shares: &[Share], totals: &mut [Lanes]) {
        totals.fill([0.0; CHAINS]);
        dispatch!(Level::new(), simd => {
            for share in shares {
                let (total, value) = (&mut totals[share.rule as usize], self.values[share.row as usize]);
                *total = (cost(&share.loss, value.simd_into(simd)) + f64x8::simd_from(simd, *total)).into();
            }
        });
    }

    /// Whether they have yet to move under their losses.
    pub fn is_new(&self) -> bool {
        self.sweeps == SCATTERING
    }

    pub fn sweep(&mut self, budget: &Budget) -> Result<()> {
        if self.sweeps.is_multiple_of(REFRESH) {
            self.values = self.block.rows.iter().map(|row| value_of(row, &self.point)).collect();
        }
        if self.sweeps.is_multiple_of(16) || self.values.len() > 200 {
            budget.check()?;
        }
        self.sweeps += 1;
        self.visit(0..self.point.len());
        Ok(())
    }

    /// Some reals, and then those that are fewest rows away from them, up to so many in all.
    pub fn around(&self, reals: &[usize], count: usize) -> Vec<usize> {
        let (mut found, mut next) = (reals.to_vec(), 0);
        while let Some(&real) = found.get(next).filter(|_| found.len() < count) {
            for other in self.columns[real].iter().flat_map(|own| self.block.rows.get(own.0 as usize).reals) {
                if found.len() < count && !found.contains(&other.index()) {
                    found.push(other.index());
                }
            }
            next += 1;
        }
        found
    }

    /// How many visits to some reals cost what a sweep does.
    pub fn visits_per_sweep(&self, reals: &[usize]) -> usize {
        let cost = |real: usize| 12 + self.columns[real].len();
        (0..self.point.len()).map(cost).sum::<usize>()
            / reals.iter().map(|&own| cost(own)).sum::<usize>().max(1)
    }

    /// Moves each of some reals in turn.
    pub fn visit(&mut self, reals: impl Iterator<Item = usize>) {
        let columns = std::mem::take(&mut self.columns);
        dispatch!(Level::new(), simd => {
            let (mut line, mut kinks) = (Vec::new(), Vec::new());
            for real in reals {
                let column = &columns[real];
                self.slide(simd, &[(real, 1.0)], column, &mut kinks);
                if let Some((partner, pace)) = self.partner(real) {
                    merge(column, &columns[partner], pace, &mut line);
                    self.slide(simd, &[(real, 1.0), (partner, pace)], &line, &mut kinks);
                }
            }
        });
        self.columns = columns;
    }

    /// Another real, and how fast it moves to make up for this one.
    #[inline(always)]
    fn partner(&mut self, real: usize) -> Option<(usize, f64)> {
        let ties = Some(&self.ties[real]).filter(|ties| !ties.is_empty())?;
        let (row, own) = ties[self.random.random_range(0..ties.len() as u32) as usize];
        let (row, own) = (self.block.rows.get(row as usize), own as usize);
        let other = self.random.random_range(0..row.reals.len() as u32 - 1) as usize;
        let other = other + usize::from(other >= own);
        Some((row.reals[other].index(), -row.coefficients[own] / row.coefficients[other]))
    }
}

/// One column plus a multiple of another, without what cancels.
#[inline(always)]
fn merge(first: &[(u32, f64)], second: &[(u32, f64)], times: f64, sum: &mut Vec<(u32, f64)>) {
    sum.clear();
    let mut next = 0;
    for &(row, mut pace) in first {
        let size = pace.abs();
        while let Some(&(other, by)) = second.get(next).filter(|own| own.0 <= row) {
            if other == row {
                pace += times * by
            } else {
                sum.push((other, times * by))
            }
            next += 1;
        }
        if pace.abs() > 1e-14 * size {
            sum.push((row, pace));
        }
    }
    sum.extend(second[next..].iter().map(|&(row, by)| (row, times * by)));
}

//! Gibbs chains on a hull, eight at once in the lanes of vector instructions.
//!
//! A sweep moves each real in turn. A real in a hard or stiff row also trades with a random partner there, along the line
//! that keeps that row constant. On each line the walls give an interval, and the conditional is sampled by slicing with
//! shrinkage from that whole interval (Neal, 2003). That needs no tuning and no sorting of kinks, and leaves the
//! conditional exactly invariant. The chains share the choice of lines, but no random number of a move.

pub(crate) mod annealing;
pub(crate) mod runs;
pub(crate) mod tally;

use std::array::from_fn;

use fearless_simd::{Level, dispatch};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_model::{Budget, Form, Ragged, Result};

use crate::block::{Block, Share};
use crate::field::terms;
use crate::loss::{Loss, SIGNS};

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

/// An interval that has shrunk so often is a point.
const SHRINKINGS: usize = 200;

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

/// The rows on one line that have a kink.
type Kinks = Vec<(Lanes, f64, Loss)>;

impl Chains {
    /// `start` is strictly inside the walls.
    pub fn new(block: Block, start: &[f64], random: Xoshiro256PlusPlus, budget: &Budget) -> Result<Self> {
        let (point, columns) = (start.iter().map(|&value| [value; CHAINS]).collect(), block.columns());
        let mut chains =
            Self { block, point, values: Vec::new(), columns, ties: Ragged::default(), random, sweeps: 0 };
        chains.find_ties();
        let walls = chains.block.losses.iter().map(Loss::walls).collect();
        let losses = std::mem::replace(&mut chains.block.losses, walls);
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
        dispatch!(Level::new(), _simd => {
            let mut sum = [0.0; CHAINS];
            for (loss, value) in losses.iter().zip(&self.values) {
                for at in 0..CHAINS {
                    sum[at] += loss.at(value[at]);
                }
            }
            sum
        })
    }

    /// The sum of the shares of each rule.
    pub fn add_up(&self, shares: &[Share], totals: &mut [Lanes]) {
        totals.fill([0.0; CHAINS]);
        dispatch!(Level::new(), _simd => {
            for share in shares {
                let (total, value) = (&mut totals[share.rule as usize], self.values[share.row as usize]);
                for at in 0..CHAINS {
                    total[at] += share.loss.at(value[at]);
                }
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
        let (mut line, mut kinks) = (Vec::new(), Kinks::new());
        dispatch!(Level::new(), _simd => {
            for real in 0..self.point.len() {
                line.clear();
                line.extend_from_slice(&self.columns[real]);
                self.slide(&[(real, 1.0)], &line, &mut kinks);
                if let Some((partner, pace)) = self.partner(real) {
                    merge(&self.columns[real], &self.columns[partner], pace, &mut line);
                    self.slide(&[(real, 1.0), (partner, pace)], &line, &mut kinks);
                }
            }
        });
        Ok(())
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

    /// Uniform numbers strictly between 0 and 1.
    #[inline(always)]
    fn uniform(&mut self) -> Lanes {
        let mut bits = [0; CHAINS];
        for pair in bits.chunks_exact_mut(2) {
            let word = self.random.next_u64();
            (pair[0], pair[1]) = (word as i32, (word >> 32) as i32);
        }
        let mut shares = [0.0; CHAINS];
        for at in 0..CHAINS {
            shares[at] = 0.5 + (f64::from(bits[at]) + 0.5) / (1u64 << 32) as f64;
        }
        shares
    }

    /// Moves along a line, on which some reals and some rows change at given paces.
    #[inline(always)]
    fn slide(&mut self, reals: &[(usize, f64)], rows: &[(u32, f64)], kinks: &mut Kinks) {
        let mut ends = [[f64::NEG_INFINITY; CHAINS], [f64::INFINITY; CHAINS]];
        for &(real, pace) in reals {
            let [lower, upper] = self.block.bounds[real];
            confine(&mut ends, &self.point[real], lower, pace, pace < 0.0);
            confine(&mut ends, &self.point[real], upper, pace, pace > 0.0);
        }
        // The energy at a distance t is `t · (slope + curve · t)`, plus that of the kinks.
        let (mut slope, mut curve, mut level) = ([0.0; CHAINS], 0.0, self.uniform());
        level.iter_mut().for_each(|share| *share = -share.ln());
        kinks.clear();
        for &(row, pace) in rows {
            let (loss, value) = (&self.block.losses[row as usize], &self.values[row as usize]);
            if loss.is_hard() {
                confine(&mut ends, value, 0.0, pace, SIGNS[usize::from(loss.wall[1])] * pace > 0.0);
            }
            if loss.slope[0] == -loss.slope[1] && loss.curve[0] == loss.curve[1] {
                curve += loss.curve[0] * pace * pace;
                for at in 0..CHAINS {
                    slope[at] += pace * (loss.slope[0] + 2.0 * loss.curve[0] * value[at]);
                }
            } else {
                kinks.push((*value, pace, *loss));
                for at in 0..CHAINS {
                    level[at] += loss.at(value[at]);
                }
            }
        }
        let ([mut lower, mut upper], mut step) = (ends, [0.0; CHAINS]);
        for at in 0..CHAINS {
            // Rounding may have left the point just past a wall.
            (lower[at], upper[at]) = (lesser(lower[at], 0.0), greater(upper[at], 0.0));
        }
        for round in 0.. {
            let (shares, mut energy) = (self.uniform(), [0.0; CHAINS]);
            for at in 0..CHAINS {
                step[at] = lower[at] + shares[at] * (upper[at] - lower[at]);
                energy[at] = step[at] * (slope[at] + curve * step[at]);
            }
            for (value, pace, loss) in kinks.iter() {
                for at in 0..CHAINS {
                    energy[at] += loss.at(value[at] + pace * step[at]);
                }
            }
            let mut refused = 0u64;
            for at in 0..CHAINS {
                // An accepted step closes the interval on itself.
                let is_accepted = (energy[at] <= level[at]) | (lower[at] == upper[at]);
                lower[at] = if is_accepted | (step[at] < 0.0) { step[at] } else { lower[at] };
                upper[at] = if is_accepted | (step[at] >= 0.0) { step[at] } else { upper[at] };
                refused |= u64::from(!is_accepted);
            }
            if refused == 0 || round == SHRINKINGS {
                break;
            }
        }
        for &(real, pace) in reals {
            advance(&mut self.point[real], pace, &step);
        }
        for &(row, pace) in rows {
            advance(&mut self.values[row as usize], pace, &step);
        }
    }
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn advance(value: &mut Lanes, pace: f64, step: &Lanes) {
    for at in 0..CHAINS {
        value[at] += pace * step[at];
    }
}

/// Ends an interval, ahead or behind, where a value that moves at some pace reaches a limit.
#[inline(always)]
fn confine([lower, upper]: &mut [Lanes; 2], value: &Lanes, limit: f64, pace: f64, is_ahead: bool) {
    let slowness = pace.recip();
    if is_ahead {
        (0..CHAINS).for_each(|at| upper[at] = lesser(upper[at], (limit - value[at]) * slowness));
    } else {
        (0..CHAINS).for_each(|at| lower[at] = greater(lower[at], (limit - value[at]) * slowness));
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

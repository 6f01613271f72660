//! One move of all chains along a line.
//!
//! The walls give an interval, and the conditional is sampled by slicing, with shrinkage from that whole interval (Neal,
//! 2003). That leaves it exactly invariant, for weights of any sign, with no tuning and no sorting of kinks.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rand::Rng;

use super::{CHAINS, Chains, Lanes};
use crate::loss::{Loss, SIGNS};

/// An interval that has shrunk so often is a point.
const SHRINKINGS: usize = 200;

/// A row on the line whose loss has a kink. That is `excess · (slope + curve · excess)` above it, and zero below.
pub(super) struct Kink {
    value: Lanes,
    pace: f64,
    slope: f64,
    curve: f64,
}

/// [`Loss::at`] in each chain.
#[inline(always)]
pub(super) fn cost<S: Simd>(loss: &Loss, value: f64x8<S>) -> f64x8<S> {
    let above = value.max(0.0);
    let below = above - value;
    above * (above * loss.curve[0] + loss.slope[0]) + below * (below * loss.curve[1] + loss.slope[1])
}

impl Chains {
    /// Uniform numbers strictly between 0 and 1.
    #[inline(always)]
    fn uniform<S: Simd>(&mut self, simd: S) -> f64x8<S> {
        let mut numbers = [0.0; CHAINS];
        for pair in numbers.chunks_exact_mut(2) {
            let word = self.random.next_u64();
            (pair[0], pair[1]) = (f64::from(word as i32), f64::from((word >> 32) as i32));
        }
        (f64x8::simd_from(simd, numbers) + 0.5) * 0.5f64.powi(32) + 0.5
    }

    /// Moves along a line, on which some reals and some rows change at given paces.
    #[inline(always)]
    pub(super) fn slide<S: Simd>(
        &mut self,
        simd: S,
        reals: &[(usize, f64)],
        rows: &[(u32, f64)],
        kinks: &mut Vec<Kink>,
    ) {
        let zero = f64x8::splat(simd, 0.0);
        let mut ends = [zero - f64::INFINITY, zero + f64::INFINITY];
        for &(real, pace) in reals {
            let ([lower, upper], value) = (self.block.bounds[real], f64x8::simd_from(simd, self.point[real]));
            confine(&mut ends, value - lower, pace, pace < 0.0);
            confine(&mut ends, value - upper, pace, pace > 0.0);
        }
        // The energy at a distance t is `t · (slope + curve · t)`, plus that of the kinks.
        let mut depths: Lanes = self.uniform(simd).into();
        depths.iter_mut().for_each(|share| *share = -share.ln());
        let (mut slope, mut curve, mut level) = (zero, 0.0, f64x8::simd_from(simd, depths));
        kinks.clear();
        for &(row, pace) in rows {
            let (loss, value) =
                (&self.block.losses[row as usize], f64x8::simd_from(simd, self.values[row as usize]));
            if loss.is_hard() {
                confine(&mut ends, value, pace, SIGNS[usize::from(loss.wall[1])] * pace > 0.0);
            }
            // The gentler side's polynomial is taken everywhere, and the kink adds the difference on the other.
            let steep = usize::from(loss.curve[1] > loss.curve[0]);
            let (sign, gentle) = (SIGNS[steep], 1 - steep);
            curve += loss.curve[gentle] * pace * pace;
            slope += (value * (2.0 * loss.curve[gentle]) - sign * loss.slope[gentle]) * pace;
            let (bend, stiffening) = (loss.slope[0] + loss.slope[1], loss.curve[steep] - loss.curve[gentle]);
            if bend != 0.0 || stiffening != 0.0 {
                let kink =
                    Kink { value: (value * sign).into(), pace: sign * pace, slope: bend, curve: stiffening };
                level += kink.cost(zero);
                kinks.push(kink);
            }
        }
        // Rounding may have left the point just past a wall.
        let (mut lower, mut upper, mut step) = (ends[0].min(zero), ends[1].max(zero), zero);
        for _ in 0..SHRINKINGS {
            step = lower + self.uniform(simd) * (upper - lower);
            let mut energy = step * (slope + step * curve);
            for kink in kinks.iter() {
                energy += kink.cost(step);
            }
            // An accepted step closes the interval on itself.
            let is_accepted = energy.simd_le(level) | lower.simd_eq(upper);
            if is_accepted.all_true() {
                break;
            }
            lower = (is_accepted | step.simd_lt(zero)).select(step, lower);
            upper = (is_accepted | step.simd_ge(zero)).select(step, upper);
        }
        for &(real, pace) in reals {
            self.point[real] = (f64x8::simd_from(simd, self.point[real]) + step * pace).into();
        }
        for &(row, pace) in rows {
            let value = &mut self.values[row as usize];
            *value = (f64x8::simd_from(simd, *value) + step * pace).into();
        }
    }
}

impl Kink {
    #[inline(always)]
    fn cost<S: Simd>(&self, step: f64x8<S>) -> f64x8<S> {
        let excess = (f64x8::simd_from(step.simd, self.value) + step * self.pace).max(0.0);
        excess * (excess * self.curve + self.slope)
    }
}

/// Ends an interval, ahead or behind, where a value that moves at some pace reaches zero.
#[inline(always)]
fn confine<S: Simd>([lower, upper]: &mut [f64x8<S>; 2], value: f64x8<S>, pace: f64, is_ahead: bool) {
    let distance = value * -pace.recip();
    if is_ahead { *upper = upper.min(distance) } else { *lower = lower.max(distance) }
}

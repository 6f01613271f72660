//! Where each message is not zero, exactly: the algebra of finite unions of intervals.
//!
//! Doubles cannot tell an empty support from a thin one, or from two regions that only touch. This pass can.
//! It also finds the range of each real that its constraints imply. Ends with very long digits are rounded
//! outwards, so a support may be slightly too large but never too small.

use dashu_base::BitTest;
use dashu_int::UBig;
use sumout_model::{Error, Interval, Rational, Result, VarId};

use super::fitting::MAX_PIECES;
use crate::cells::Decomposition;
use crate::ledger::Ledger;
use crate::messages::{Algebra, States};
use crate::trapezoid::Line;

/// An end is rounded to half so many bits once its denominator has this many.
const LONG_DIGITS: usize = 512;
/// The memory of an interval.
const BYTES: usize = 256;

/// Sorted intervals with length, which do not touch. A number that is not zero is the whole line.
pub(crate) type Support = Vec<Interval>;

pub(crate) struct Supports<'a>(pub Ledger<'a>);

impl Supports<'_> {
    fn union(&self, mut intervals: Vec<Interval>) -> Result<Support> {
        intervals.sort_by(|a, b| a.lower.cmp(&b.lower));
        intervals.dedup_by(|next, kept| {
            let touches = kept.upper.is_none() || next.lower <= kept.upper;
            if touches {
                kept.upper = kept.upper.take().zip(next.upper.take()).map(|(a, b)| a.max(b));
            }
            touches
        });
        if intervals.len() > MAX_PIECES / 8 {
            return Err(Error::OutOfBudget(format!(
                "a message is not zero on more than {} separate intervals: the constraints are too intricate",
                MAX_PIECES / 8
            )));
        }
        self.0.charge(intervals.len() * BYTES).map(|_| intervals)
    }
}

/// What two intervals share, unless that has no length.
pub(crate) fn overlap(a: &Interval, b: &Interval) -> Option<Interval> {
    let (lower, upper) = (a.lower.as_ref().max(b.lower.as_ref()), a.upper.iter().chain(&b.upper).min());
    (upper.is_none() || lower < upper).then(|| Interval { lower: lower.cloned(), upper: upper.cloned() })
}

fn rounded(end: Option<Rational>, upwards: bool) -> Option<Rational> {
    end.map(|end| {
        let (top, bottom) = (end.numerator().bit_len(), end.denominator().bit_len());
        if bottom < LONG_DIGITS || top < LONG_DIGITS {
            return end;
        }
        let scale = UBig::ONE << (LONG_DIGITS / 2 + bottom).saturating_sub(top);
        let scaled = end * &scale;
        Rational::from_parts(if upwards { scaled.ceil() } else { scaled.floor() }, scale)
    })
}

impl Algebra for Supports<'_> {
    type Function = Support;
    /// The range, floor and ceiling of each cell.
    type Kernel = Vec<(Interval, [Option<Line>; 2])>;

    fn one(&self) -> Support {
        vec![Interval::default()]
    }

    fn functions(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Support>> {
        states
            .map(|state| self.union(cells.cells(&state)?.into_iter().map(|cell| cell.shape.range).collect()))
            .collect()
    }

    fn kernels(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Self::Kernel>> {
        let kernel = |state| {
            let shapes = cells.cells(&state)?.into_iter().map(|cell| cell.shape);
            Ok(shapes
                .map(|shape| {
                    (shape.range, [shape.floor, shape.ceiling].map(|line| Some(cells.lines[line?].clone())))
                })
                .collect())
        };
        states.map(kernel).collect()
    }

    fn apply(&self, kernel: &Self::Kernel, support: &Support) -> Result<Support> {
        let mut reached = Vec::new();
        for (range, [floor, ceiling]) in kernel {
            self.0.admit_bytes((reached.len() + support.len()) * BYTES)?;
            let meets = |Interval { lower, upper }: &Interval| {
                let range = Line::meeting(
                    range.clone(),
                    [floor.as_ref(), ceiling.as_ref()],
                    [lower.as_ref(), upper.as_ref()],
                )?;
                Some(Interval { lower: rounded(range.lower, false), upper: rounded(range.upper, true) })
            };
            reached.extend(support.iter().filter_map(meets));
        }
        self.union(reached)
    }

    fn times(&self, a: &Support, b: &Support) -> Result<Support> {
        let (mut both, mut i, mut j) = (Vec::new(), 0, 0);
        while let (Some(a), Some(b)) = (a.get(i), b.get(j)) {
            let a_ends_first = b.upper.is_none() || (a.upper.is_some() && a.upper <= b.upper);
            both.extend(overlap(a, b));
            *(if a_ends_first { &mut i } else { &mut j }) += 1;
        }
        Ok(both)
    }

    fn sum(&self, terms: impl Iterator<Item = Result<Support>>) -> Result<Support> {
        self.union(terms.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn integral(&self, support: &Support, _: VarId) -> Result<Support> {
        Ok(if support.is_empty() { Vec::new() } else { self.one() })
    }
}

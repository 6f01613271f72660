//! The exponent of each message, maximised instead of integrated: an algebra of piecewise quadratics.
//!
//! Apart from polynomial factors, a message is the exponential of this envelope. So it decides from the tails
//! whether an integral diverges, and says where the mass of an unbounded real is, far modes included. A
//! message need not be integrable by itself: divergence is a value, which matters only if it reaches the root.
//!
//! An exponent that grows proves divergence. So does one that stays level, unless the peak narrows along the way, as
//! that of `exp(-x * y)` does. Powers then decide, which an envelope does not see.

use std::ops::Add;

use sumout_model::{Result, VarId};

use super::algebra::patches;
use super::frame::{Affine, Frame};
use super::kernel::Patch;
use super::weight::{Univariate, Weight};
use crate::cells::Decomposition;
use crate::ledger::Ledger;
use crate::messages::{Algebra, States};
use crate::steps::balanced;

/// Longer envelopes are replaced by a coarser upper bound.
const MAX_ARCS: usize = 96;
const LINE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// The coefficients of 1, t and t^2.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Quadratic([f64; 3]);

impl Add for Quadratic {
    type Output = Self;

    /// A slope or a curvature that cancels to rounding is zero: a flat tail must not pass for a decaying one.
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|power| {
            let (a, b) = (self.0[power], other.0[power]);
            if power > 0 && (a + b).abs() <= 1e-13 * a.abs() { 0.0 } else { a + b }
        }))
    }
}

impl Quadratic {
    fn of_line(line: Affine) -> Self {
        Self([line.at(0.0), line.slope, 0.0])
    }

    fn of_weight(Univariate { curvature, vertex, slope, .. }: &Univariate) -> Self {
        Self([-vertex, 1.0, 0.0]).squared(*curvature) + Self([0.0, *slope, 0.0])
    }

    /// The part of a term that does not depend on y.
    fn of_kept(term: &Weight) -> Self {
        Self::of_weight(&term.of_x) + Self([term.log_coefficient(), 0.0, 0.0])
    }

    fn times(self, by: f64) -> Self {
        Self(self.0.map(|coefficient| coefficient * by))
    }

    /// `by` times the square of a linear function.
    fn squared(self, by: f64) -> Self {
        let [constant, slope, _] = self.0;
        Self([constant * constant, 2.0 * constant * slope, slope * slope]).times(by)
    }

    /// This function of y, along a line.
    fn along(self, y: Self) -> Self {
        y.squared(self.0[2]) + y.times(self.0[1]) + Self([self.0[0], 0.0, 0.0])
    }

    /// The value, or the limit at infinity.
    fn at(self, t: f64) -> f64 {
        match self.0 {
            [constant, 0.0, 0.0] => constant,
            [constant, slope, 0.0] => constant + slope * t,
            [constant, slope, curvature] => constant + (slope + curvature * t) * t,
        }
    }

    fn peak(self, (from, to): (f64, f64)) -> f64 {
        let inside = if self.0[2] < 0.0 { (-self.0[1] / (2.0 * self.0[2])).clamp(from, to) } else { from };
        self.at(from).max(self.at(to)).max(self.at(inside))
    }

    /// The parts of a range on which it is at least zero, in order.
    fn not_negative(self, (from, to): (f64, f64)) -> impl Iterator<Item = (f64, f64)> {
        let [c, b, a] = self.0;
        let discriminant = b * b - 4.0 * a * c;
        let none = (f64::INFINITY, f64::NEG_INFINITY);
        let parts = if a == 0.0 && b != 0.0 {
            [if b > 0.0 { (-c / b, LINE.1) } else { (LINE.0, -c / b) }, none]
        } else if a == 0.0 || discriminant <= 0.0 {
            [if a > 0.0 || (a == 0.0 && c >= 0.0) { LINE } else { none }, none]
        } else {
            let q = -(b + discriminant.sqrt().copysign(b)) / 2.0;
            let (low, high) = ((q / a).min(c / q), (q / a).max(c / q));
            if a < 0.0 { [(low, high), none] } else { [(LINE.0, low), (high, LINE.1)] }
        };
        parts.into_iter().map(move |part| (part.0.max(from), part.1.min(to))).filter(|part| part.0 < part.1)
    }
}

/// A quadratic on a range.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arc {
    range: (f64, f64),
    height: Quadratic,
    /// Where there is one, the height is of no account.
    pub divergent: Option<Divergence>,
    /// Whether some real that was maximised over lies against a bound, on a slope that changes along the arc.
    narrows: bool,
}

/// A real along which the weight is not seen to decay. A proof outranks a doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Divergence {
    pub is_proved: bool,
    pub real: VarId,
}

impl Arc {
    fn new(range: (f64, f64), height: Quadratic) -> Self {
        Self { range, height, divergent: None, narrows: false }
    }
}

/// Sorted, disjoint arcs. Between them the message is zero.
pub(super) type Envelope = Vec<Arc>;

/// The highest point.
pub(super) fn peak(envelope: &Envelope) -> f64 {
    envelope.iter().map(|arc| arc.height.peak(arc.range)).fold(f64::NEG_INFINITY, f64::max)
}

/// The least range outside which an envelope that decays is more than `depth` under its peak.
pub(super) fn window(envelope: &Envelope, depth: f64) -> Option<(f64, f64)> {
    let peak = peak(envelope);
    let high = |arc: &Arc| {
        let rounding = 1e-12 * arc.height.0[0].abs().max(peak.abs());
        (arc.height + Quadratic([depth + rounding - peak, 0.0, 0.0])).not_negative(arc.range)
    };
    envelope.iter().flat_map(high).reduce(|all, next| (all.0, next.1))
}

pub(super) struct Envelopes<'a> {
    pub frames: &'a [Frame],
    pub ledger: Ledger<'a>,
}

/// Calls `visit` on each range between the ends of two envelopes, with the arc that each has there.
fn overlay(a: &[Arc], b: &[Arc], mut visit: impl FnMut((f64, f64), Option<&Arc>, Option<&Arc>)) {
    let mut ends: Vec<f64> = a.iter().chain(b).flat_map(|arc| [arc.range.0, arc.range.1]).collect();
    ends.sort_by(f64::total_cmp);
    ends.dedup();
    for range in ends.windows(2) {
        let [a, b] = [a, b].map(|arcs| {
            arcs.get(arcs.partition_point(|arc| arc.range.1 <= range[0]))
                .filter(|arc| arc.range.0 <= range[0])
        });
        visit((range[0], range[1]), a, b);
    }
}

fn higher(a: &Envelope, b: &Envelope) -> Envelope {
    let mut arcs = Envelope::new();
    let mut push = |range: (f64, f64), arc: &Arc| match arcs.last_mut() {
        _ if range.0 >= range.1 => {}
        Some(last)
            if last.range.1 == range.0
                && (last.height, last.divergent, last.narrows)
                    == (arc.height, arc.divergent, arc.narrows) =>
        {
            last.range.1 = range.1
        }
        _ => arcs.push(Arc { range, ..*arc }),
    };
    overlay(a, b, |range, a, b| match (a, b) {
        (Some(a), Some(b)) if a.divergent.or(b.divergent).is_none() => {
            let mut done = range.0;
            for above in (a.height + b.height.times(-1.0)).not_negative(range) {
                push((done, above.0), b);
                push(above, a);
                done = above.1;
            }
            push((done, range.1), b);
        }
        _ => a
            .into_iter()
            .chain(b)
            .max_by_key(|arc| arc.divergent)
            .into_iter()
            .for_each(|arc| push(range, arc)),
    });
    arcs
}

/// Halves a long envelope, by replacing the pairs of neighbours that lose least with one arc above both.
fn coarsened(mut arcs: Envelope) -> Envelope {
    while arcs.len() > MAX_ARCS {
        let merged = |pair: &[Arc]| {
            let [a, b] = pair else { return None };
            let range = (a.range.0, b.range.1);
            let slope = (b.height.at(range.1) - a.height.at(range.0)) / (range.1 - range.0);
            let chord = Quadratic([a.height.at(range.0) - slope * range.0, slope, 0.0]);
            let excess = |sign: f64| {
                pair.iter()
                    .map(|arc| (arc.height + chord.times(-1.0)).times(sign).peak(arc.range))
                    .fold(0.0, f64::max)
            };
            let arc = Arc {
                narrows: a.narrows || b.narrows,
                ..Arc::new(range, chord + Quadratic([excess(1.0), 0.0, 0.0]))
            };
            (a.divergent.or(b.divergent).is_none() && slope.is_finite() && (range.1 - range.0).is_finite())
                .then(|| (excess(1.0) + excess(-1.0), arc))
        };
        let mut losses: Vec<f64> = arcs.chunks(2).filter_map(merged).map(|(loss, _)| loss).collect();
        losses.sort_by(f64::total_cmp);
        let Some(&allowed) = losses.get(losses.len() / 2) else { break };
        let replace = |pair: &[Arc]| {
            merged(pair)
                .filter(|(loss, _)| *loss <= allowed)
                .map_or_else(|| pair.to_vec(), |(_, arc)| vec![arc])
        };
        arcs = arcs.chunks(2).flat_map(replace).collect();
    }
    arcs
}

fn highest(candidates: impl IntoIterator<Item = Result<Envelope>>) -> Result<Envelope> {
    Ok(coarsened(balanced(candidates, |a, b| Ok(higher(a, b)))?.unwrap_or_default()))
}

/// The candidates for the maximum over y of one term plus one arc: at each bound on y, and at the vertex.
fn maxima(patch: &Patch, term: &Weight, arc: &Arc, real: VarId, found: &mut Vec<Arc>) {
    let bound = |line: Affine| line.offset.is_finite().then(|| Quadratic::of_line(line));
    let floors: Vec<_> = [patch.floor, Affine::level(arc.range.0)].into_iter().filter_map(bound).collect();
    let ceilings: Vec<_> =
        [patch.ceiling, Affine::level(arc.range.1)].into_iter().filter_map(bound).collect();
    let above = |range: (f64, f64), high: Quadratic, low: Quadratic| {
        (high + low.times(-1.0)).not_negative(range).next()
    };
    let mut pairs = floors.iter().flat_map(|&floor| ceilings.iter().map(move |&ceiling| (floor, ceiling)));
    let apart = |range, (floor, ceiling)| above(range, ceiling, floor).filter(|_| floor != ceiling);
    let Some(feasible) = pairs.try_fold((patch.from, patch.to), apart) else { return };
    // The exponent is own(y) + curvature (y - ridge(x))^2 + cross x y + rest(x).
    let own = arc.height + Quadratic::of_weight(&term.of_y);
    let rest = Quadratic::of_kept(term);
    let (curvature, ridge, cross) = term
        .joint
        .as_ref()
        .map_or((0.0, Quadratic::default(), 0.0), |j| (j.curvature, Quadratic::of_line(j.ridge), j.cross));
    let bend = (own + Quadratic([0.0, 0.0, curvature])).0[2];
    let tilt = Quadratic([own.0[1], cross, 0.0]);
    let slope = tilt + ridge.times(-2.0 * curvature);
    let mut diverge =
        |range, divergent| found.push(Arc { divergent, ..Arc::new(range, Quadratic::default()) });
    if arc.divergent.is_some() {
        return diverge(feasible, arc.divergent);
    }
    for direction in
        [floors.is_empty().then_some(-1.0), ceilings.is_empty().then_some(1.0)].into_iter().flatten()
    {
        // Where the slope only reaches zero, the integral over y grows like one over it, which a factor may undo.
        let margin = Quadratic([1e-9 * slope.0[0].abs() + 1e-200 * slope.0[1].abs(), 0.0, 0.0]);
        let rising = if bend == 0.0 { slope.times(direction) } else { Quadratic([bend, 0.0, 0.0]) };
        let is_proved = rising != Quadratic::default() || !arc.narrows;
        // The margin is on the side of doubt, so that rounding proves nothing.
        let [surely, perhaps] =
            [-1.0, 1.0].map(|side| rising + margin.times(if bend == 0.0 { side } else { 0.0 }));
        for (rising, is_proved) in [(surely, is_proved), (perhaps, false)] {
            rising
                .not_negative(feasible)
                .for_each(|range| diverge(range, Some(Divergence { is_proved, real })));
        }
    }
    let mut offer = |y: Quadratic, height: Quadratic, narrows: bool| {
        let range = floors.iter().try_fold(feasible, |range, &floor| above(range, y, floor));
        let range = range
            .and_then(|range| ceilings.iter().try_fold(range, |range, &ceiling| above(range, ceiling, y)));
        found.extend(
            range.map(|range| Arc { narrows: narrows || arc.narrows, ..Arc::new(range, height + rest) }),
        );
    };
    for &y in floors.iter().chain(&ceilings) {
        offer(
            y,
            own.along(y)
                + (y + ridge.times(-1.0)).squared(curvature)
                + Quadratic([0.0, y.0[0], y.0[1]]).times(cross),
            (slope + y.times(2.0 * bend)).0[1] != 0.0,
        );
    }
    if bend < 0.0 {
        // In this form nothing cancels when the arc is far flatter than the edge. An edge has a ridge or a
        // cross term, never both.
        let through =
            (ridge.squared(own.0[2]) + ridge.times(own.0[1])).times(curvature) + tilt.squared(-0.25);
        offer(slope.times(-0.5 / bend), through.times(1.0 / bend) + Quadratic([own.0[0], 0.0, 0.0]), false);
    }
}

impl Algebra for Envelopes<'_> {
    type Function = Envelope;
    type Kernel = (Vec<Patch>, VarId);

    fn one(&self) -> Envelope {
        vec![Arc::new(LINE, Quadratic::default())]
    }

    fn functions(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Envelope>> {
        let arc = |patch: &Patch, term: &Weight| {
            Ok(vec![Arc::new((patch.from, patch.to), Quadratic::of_kept(term))])
        };
        let envelope = |patches: &Vec<Patch>| {
            highest(patches.iter().flat_map(|patch| patch.terms.iter().map(|term| arc(patch, term))))
        };
        patches(cells, states, self.frames, &self.ledger, true, false)?.iter().map(envelope).collect()
    }

    fn kernels(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Self::Kernel>> {
        let real = cells.eliminated.expect("an edge has two reals");
        Ok(patches(cells, states, self.frames, &self.ledger, true, false)?
            .into_iter()
            .map(|all| (all, real))
            .collect())
    }

    fn apply(&self, (patches, real): &Self::Kernel, envelope: &Envelope) -> Result<Envelope> {
        let through = |patch: &Patch, term: &Weight| {
            self.ledger.budget.check()?;
            let mut found = Vec::new();
            envelope.iter().for_each(|arc| maxima(patch, term, arc, *real, &mut found));
            highest(found.into_iter().map(|arc| Ok(vec![arc])))
        };
        highest(patches.iter().flat_map(|patch| patch.terms.iter().map(|term| through(patch, term))))
    }

    fn times(&self, a: &Envelope, b: &Envelope) -> Result<Envelope> {
        let mut arcs = Envelope::new();
        overlay(a, b, |range, a, b| {
            arcs.extend(a.zip(b).map(|(a, b)| Arc {
                range,
                height: a.height + b.height,
                divergent: a.divergent.max(b.divergent),
                narrows: a.narrows || b.narrows,
            }));
        });
        Ok(coarsened(arcs))
    }

    fn sum(&self, terms: impl Iterator<Item = Result<Envelope>>) -> Result<Envelope> {
        highest(terms)
    }

    fn integral(&self, envelope: &Envelope, real: VarId) -> Result<Envelope> {
        let total = |arc: &Arc| {
            let limits = [arc.range.0, arc.range.1].into_iter().filter(|end| end.is_infinite());
            let tails = limits.map(|end| arc.height.at(end)).filter(|&limit| limit > f64::NEG_INFINITY);
            let own = tails.map(|limit| Divergence { is_proved: limit.is_infinite() || !arc.narrows, real });
            let divergent = arc.divergent.or_else(|| own.max());
            let peak = if divergent.is_some() { 0.0 } else { arc.height.peak(arc.range) };
            Ok(vec![Arc { divergent, ..Arc::new(LINE, Quadratic([peak, 0.0, 0.0])) }])
        };
        highest(envelope.iter().map(total))
    }
}

//! Fits a sum of parts with as few pieces as the tolerance allows.
//!
//! Each part is smooth between known kinks. Sharp kinks always end a piece. Over the others one piece is
//! tried, and must also match the function midway between each two of them and beside its ends, so that no narrow feature can
//! hide between the nodes. A failure is cut at the sharpest kink near the middle, or else bisected. Each
//! integration raises the order of a kink by one, so old kinks are soon forgotten.

use std::array::from_fn;
use std::sync::Arc;

use smallvec::SmallVec;
use sumout_model::{Error, Result};

use super::curve::{Curve, Fit, Kink, Piece, SMOOTH};
use super::interpolation::{Interpolant, Sampled};
use super::lanes::{self, LANES, Lanes};
use super::rule::{Rule, spread};
use super::scaled::{Scaled, Values, rounding};
use crate::ledger::Ledger;

/// The most pieces of one function.
pub(super) const MAX_PIECES: usize = 1 << 21;
/// A kink of at most this order is cut without trying.
const SHARP: u8 = 3;

/// The values of a part at sorted points, apart from its scale. Their log has no feature away from the kinks.
/// With them comes the size of any larger logs that cancelled in them, whose rounding is their noise.
type Evaluate<'a> = Box<dyn Fn(&Lanes) -> (Values, f64) + 'a>;

/// One summand. It is zero outside its interval.
pub(super) struct Part<'a> {
    pub from: f64,
    pub to: f64,
    /// In any order. Those outside the interval are ignored.
    pub kinks: Vec<Kink>,
    pub scale: Scaled,
    /// See [`Sampled::reach`].
    pub reach: f64,
    pub at: Evaluate<'a>,
}

/// The settings of one run.
pub(super) struct Fitter<'a> {
    pub rule: &'static Rule,
    /// The relative error allowed to one fit.
    pub tolerance: f64,
    pub ledger: Ledger<'a>,
}

impl Fitter<'_> {
    pub fn fit(&self, mut parts: Vec<Part<'_>>) -> Result<Fit> {
        parts.retain(|part| part.from < part.to && part.scale.size > 0.0);
        parts.sort_by(|a, b| a.from.total_cmp(&b.from));
        parts.iter_mut().for_each(|part| part.scale = part.scale.normalised());
        let reference = parts.iter().map(|part| part.scale.log).fold(f64::MIN, f64::max);
        parts.iter_mut().for_each(|part| part.scale.log -= reference);
        let kinks = merged_kinks(&mut parts);
        let mut work = Work { fitter: self, active: Vec::new(), pieces: Vec::new(), peak: f64::MIN };
        let (mut waiting, mut start) = (parts.iter().peekable(), 0);
        for end in (1..kinks.len()).filter(|&end| kinks[end].order <= SHARP) {
            work.active.extend(std::iter::from_fn(|| waiting.next_if(|part| part.from <= kinks[start].at)));
            work.active.retain(|part| part.to > kinks[start].at);
            if !work.active.is_empty() {
                work.cover(kinks[start], &kinks[start + 1..end], kinks[end])?;
            }
            start = end;
        }
        let Work { mut pieces, peak, .. } = work;
        if pieces.is_empty() {
            return Ok(Fit::ZERO);
        }
        let (mut bytes, mut previous_end) = (size_of::<Curve>(), f64::NAN);
        for piece in &mut pieces {
            piece.log -= peak.round();
            piece.order = if piece.from == previous_end { piece.order } else { 0 };
            previous_end = piece.to;
            bytes += size_of::<Piece>() + size_of_val(&*piece.series) + 16;
        }
        let curve = Curve { pieces: pieces.into(), _charge: self.ledger.charge(bytes)? };
        Ok(Fit { scale: Scaled::new(reference + peak.round(), 1.0), curve: Some(Arc::new(curve)) })
    }
}

/// The kinks and the ends of all parts, sorted. Those that differ only by rounding become one.
fn merged_kinks(parts: &mut [Part<'_>]) -> Vec<Kink> {
    let mut kinks = Vec::new();
    for part in parts {
        let inside = |kink: &Kink| kink.at > part.from && kink.at < part.to;
        let apart = |kink: &Kink| !is_same(kink.at, part.from, 4.0) && !is_same(kink.at, part.to, 4.0);
        kinks.extend(std::mem::take(&mut part.kinks).into_iter().filter(|kink| inside(kink) && apart(kink)));
        kinks.extend([part.from, part.to].map(|at| Kink { at, order: 0 }));
    }
    kinks.sort_by(|a, b| a.at.total_cmp(&b.at));
    kinks.dedup_by(|next, kept| {
        // Two jumps may bound a sliver that has mass, however near they are.
        let same = next.at == kept.at || (is_same(next.at, kept.at, 4.0) && next.order.max(kept.order) > 0);
        if same && next.order < kept.order {
            *kept = *next;
        }
        same
    });
    kinks
}

/// Whether two points are within so many roundings of each other.
fn is_same(a: f64, b: f64, roundings: f64) -> bool {
    (a - b).abs() <= roundings * f64::EPSILON * a.abs().max(b.abs())
}

/// The sum of the parts at some points.
struct Sample {
    values: Values,
    noise: f64,
    /// Whether each part is negligible or varies slowly enough, relative to the sum, for the points to follow it.
    resolved: bool,
}

struct Work<'a> {
    fitter: &'a Fitter<'a>,
    /// The parts over the current interval.
    active: Vec<&'a Part<'a>>,
    pieces: Vec<Piece>,
    /// The greatest log so far.
    peak: f64,
}

impl Work<'_> {
    /// Adds pieces from `start` to `end`, between which are only `kinks`.
    fn cover(&mut self, start: Kink, kinks: &[Kink], end: Kink) -> Result<()> {
        // Bisection towards zero would otherwise go on for a thousand steps, even with no feature to find.
        let shortest = 1e-40 * (end.at - start.at);
        let expected = self.pieces.len() + 2 * kinks.len() + 64;
        let mut pending = vec![(start, kinks, end)];
        while let Some((start, kinks, end)) = pending.pop() {
            self.fitter.ledger.budget.check()?;
            if self.pieces.len() + pending.len() > MAX_PIECES {
                return Err(Error::OutOfBudget(format!(
                    "a fitted message needs more than {MAX_PIECES} pieces: the constraints or weights are too intricate"
                )));
            }
            let is_bare = || {
                kinks.is_empty()
                    && self.sample(&spread(&self.fitter.rule.fit_nodes, start.at, end.at)).resolved
            };
            let length = end.at - start.at;
            let unresolvable =
                is_same(start.at, end.at, 256.0) || length < 1e-300 || (length < shortest && is_bare());
            // So many pieces mean noise that no estimate foresaw. If it matters, the runs will disagree.
            let tolerance = self.fitter.tolerance
                * (1.0 + self.pieces.len().saturating_sub(expected) as f64 / 8.0).powi(4);
            if self.try_piece([start, end], kinks, (!unresolvable).then_some(tolerance)) {
                continue;
            }
            let (middle, half) = (start.at.midpoint(end.at), (end.at - start.at) / 2.0);
            let bluntness = |kink: &Kink| f64::from(kink.order) + 4.0 * ((kink.at - middle) / half).powi(4);
            let sharpest = kinks.iter().min_by(|a, b| bluntness(a).total_cmp(&bluntness(b)));
            let bisection = Kink { at: middle, order: SMOOTH };
            let cut =
                *sharpest.filter(|kink| bluntness(kink) < bluntness(&bisection) + 0.25).unwrap_or(&bisection);
            let [before, after] =
                [kinks.partition_point(|k| k.at < cut.at), kinks.partition_point(|k| k.at <= cut.at)];
            pending.extend([(cut, &kinks[after..], end), (start, &kinks[..before], cut)]);
        }
        Ok(())
    }

    /// Covers an interval with one piece or none, if that is within the tolerance. With no tolerance, the
    /// interval is too short to resolve, and gets a constant.
    fn try_piece(&mut self, [start, end]: [Kink; 2], kinks: &[Kink], tolerance: Option<f64>) -> bool {
        let (from, to, rule) = (start.at, end.at, self.fitter.rule);
        let x = spread(&rule.fit_nodes, from, to);
        let Sample { values, noise, resolved } = self.sample(&x);
        let reach = self.active.iter().map(|part| part.reach).fold(from.abs().max(to.abs()), f64::max);
        let sampled = Sampled {
            rule,
            from,
            to,
            x: &x,
            values: &values,
            tolerance: tolerance.unwrap_or(0.0) + noise,
            reach,
        };
        let piece = if tolerance.is_none() {
            sampled.constant()
        } else {
            let is_zero = lanes::max(&values.size) == 0.0;
            let found = if is_zero || !resolved { None } else { sampled.interpolate() };
            if !(is_zero || found.is_some())
                || !self.matches_between(found.as_ref(), [start, end], kinks, reach)
            {
                return false;
            }
            found.map(|found| found.piece)
        };
        if let Some(piece) = piece {
            self.peak = self.peak.max(lanes::max(&values.ln_size()));
            self.pieces.push(Piece { order: start.order, ..piece });
        }
        true
    }

    fn sample(&self, x: &Lanes) -> Sample {
        let mut noise = 0f64;
        let mut values = |part: &&Part<'_>| {
            let (mut values, cancelled) = (part.at)(x);
            noise = noise.max(4.0 * f64::EPSILON * cancelled);
            values.multiply(&Values::splat(part.scale));
            values
        };
        if let [only] = &self.active[..] {
            return Sample { values: values(only), noise, resolved: true };
        }
        let terms: Vec<_> = self.active.iter().map(values).collect();
        let sum = Values::sum(&terms);
        let total = sum.ln_size();
        let is_followed = |term: &Values| {
            let shares = lanes::zip(&term.ln_size(), &total, |own, total| own - total);
            // A zero of high order at an end changes fast too, but only downwards, towards that end.
            let changes = lanes::changes(&shares);
            let peaks = |lane: usize| {
                shares[lane] >= shares[lane.saturating_sub(1)].max(shares[(lane + 1).min(LANES - 1)])
            };
            lanes::max(&term.size) == 0.0
                || (0..LANES).all(|lane| {
                    !peaks(lane)
                        || changes[lane] < 8.0 + rounding(total[lane])
                        || shares[lane] + changes[lane] < -40.0
                })
        };
        Sample { values: sum, noise, resolved: terms.iter().all(is_followed) }
    }

    /// Whether a piece, or zero, matches the function midway between each two kinks, and right beside each end
    /// that is a kink. A steep weight makes a thin layer there, which no node is near enough to see.
    fn matches_between(
        &self,
        found: Option<&Interpolant>,
        ends: [Kink; 2],
        kinks: &[Kink],
        reach: f64,
    ) -> bool {
        let [from, to] = ends.map(|end| end.at);
        let margin = (1e-12 * (to - from)).max(1e3 * f64::EPSILON * reach).min((to - from) / 4.0);
        let bound = |index: usize| {
            index.checked_sub(1).map_or(from, |before| kinks.get(before).map_or(to, |kink| kink.at))
        };
        let middles =
            (0..=kinks.len()).filter(|_| !kinks.is_empty()).map(|gap| bound(gap).midpoint(bound(gap + 1)));
        let beside = |end: Kink| (end.order < SMOOTH).then_some(end.at);
        let probes = beside(ends[0]).into_iter().chain(middles).chain(beside(ends[1]));
        let probes: SmallVec<[f64; LANES]> = probes.map(|x| x.clamp(from + margin, to - margin)).collect();
        probes.chunks(LANES).all(|probes| {
            let x: Lanes = from_fn(|lane| probes[lane.min(probes.len() - 1)]);
            let truth = self.sample(&x).values;
            let Some(found) = found else { return lanes::max(&truth.size) == 0.0 };
            let fitted = found.piece.at(&x);
            (0..probes.len()).all(|lane| {
                let (truth, fitted) = (truth.lane(lane), fitted.lane(lane));
                let difference = truth + Scaled { value: -fitted.value, ..fitted };
                let unit = found
                    .absolute
                    .map_or(Scaled { value: difference.size, ..difference }, |log| Scaled::new(log, 1.0));
                let nearest = (x[lane] - from).min(to - x[lane]);
                let rounding =
                    f64::EPSILON * f64::from(found.piece.zeros[0] + found.piece.zeros[1]) * reach / nearest;
                difference.over(unit).abs() <= 4.0 * (found.error + rounding)
            })
        })
    }
}

//! An edge in floating point, and the integral of a message through it.

use sumout_model::{Error, Result};

use super::curve::{Curve, Kink, SMOOTH};
use super::fitting::Part;
use super::frame::{Affine, Frame};
use super::lanes::{LANES, Lanes};
use super::rule::Rule;
use super::scaled::Values;
use super::section::Sections;
use super::terms::Terms;
use super::weight::Weight;
use crate::cells::Decomposition;
use crate::states::JointState;
use crate::trapezoid::Line;

/// A trapezoid with the terms of its weight, in the frames of its reals.
pub(crate) struct Patch {
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) floor: Affine,
    pub(super) ceiling: Affine,
    /// Ceiling minus floor, without the rounding of either.
    height: Affine,
    pub(super) terms: Vec<Weight>,
}

impl Patch {
    /// The patches of a group in one state. If `generous`, one that is too narrow for doubles is widened
    /// rather than lost, so that the runs disagree if it matters.
    pub(super) fn all(
        cells: &mut Decomposition<'_>,
        state: &JointState,
        terms: &mut Terms<'_>,
        [of_x, of_y]: [&Frame; 2],
        generous: bool,
    ) -> Result<Vec<Self>> {
        let mut patches = Vec::new();
        for cell in cells.cells(state)? {
            let (mut from, mut to) = of_x.clip(&cell.shape.range);
            if from == to && generous {
                (from, to) = (from.next_down(), to.next_up());
            }
            if from >= to {
                continue;
            }
            let lines = [cell.shape.floor, cell.shape.ceiling]
                .map(|line| Some(of_x.line_to(of_y, &cells.lines[line?])));
            let rounded =
                |side: usize, missing| lines[side].as_ref().map_or(Affine::level(missing), Affine::new);
            let height = match &lines {
                [Some(low), Some(high)] => Affine::new(&Line {
                    slope: &high.slope - &low.slope,
                    intercept: &high.intercept - &low.intercept,
                }),
                _ => Affine::level(f64::INFINITY),
            };
            let terms = terms
                .of(cells, cell.weight)?
                .iter()
                .map(|term| Weight::new(term, [(from, to), of_y.window]))
                .collect();
            let patch = Self {
                from,
                to,
                floor: rounded(0, f64::NEG_INFINITY),
                ceiling: rounded(1, f64::INFINITY),
                height,
                terms,
            };
            if patch.terms.iter().any(|term| term.of_x.slope.is_nan()) {
                return Err(Error::NoAnswer(
                    "an exponent has a coefficient too small for a double, on an unbounded real; rescale that real".to_owned(),
                ));
            }
            if !patch.is_finite() {
                return Err(Error::Unsupported(
                    "a constraint or a weight has a coefficient beyond 1e300".to_owned(),
                ));
            }
            patches.push(patch);
        }
        Ok(patches)
    }

    fn is_finite(&self) -> bool {
        let term = |term: &Weight| {
            let joint = term.joint.iter().flat_map(|joint| [joint.curvature, joint.cross, joint.ridge.slope]);
            let own =
                [&term.of_x, &term.of_y].into_iter().flat_map(|own| [own.curvature, own.vertex, own.slope]);
            joint.chain(own).chain([term.constant.log.max(0.0)]).all(|number| number.abs() < 1e300)
        };
        self.floor.slope.is_finite() && self.ceiling.slope.is_finite() && self.terms.iter().all(term)
    }

    /// The range of y at one x, and its true length over its rounded one. A range that doubles cannot
    /// resolve is widened, and the ratio makes up for that.
    pub(super) fn section(&self, x: f64) -> (f64, f64, f64) {
        let (floor, ceiling, height) = (self.floor.at(x), self.ceiling.at(x), self.height.at(x).max(0.0));
        if height > 1e-3 * floor.abs().max(ceiling.abs()) || height.is_infinite() {
            return (floor, ceiling, 1.0);
        }
        let ceiling = ceiling.max(floor + 4.0 * f64::EPSILON * floor.abs());
        (floor, ceiling, if ceiling > floor { height / (ceiling - floor) } else { 0.0 })
    }

    /// One term times a curve, integrated over y, as a function of x.
    pub(super) fn part<'a>(&'a self, term: &'a Weight, curve: &'a Curve, rule: &'a Rule) -> Part<'a> {
        // x is limited to where the section meets the curve.
        let ((low, high), (mut from, mut to)) = (curve.span(), (self.from, self.to));
        for (line, level, above) in [(self.floor, high, false), (self.ceiling, low, true)] {
            if line.slope == 0.0 {
                to = if (line.offset > level) == above && line.offset != level { to } else { from };
            } else if (line.slope > 0.0) == above {
                from = from.max(line.solve(level));
            } else {
                to = to.min(line.solve(level));
            }
        }
        let lowest = self.floor.at(from).min(self.floor.at(to));
        let pieces = curve.over(lowest.next_down(), self.ceiling.at(from).max(self.ceiling.at(to)).next_up());
        let ridge =
            term.joint.as_ref().filter(|joint| joint.curvature < 0.0).map(|joint| (joint.ridge, SMOOTH));
        let (mut kinks, mut reach): (Vec<_>, f64) = (term.of_x.roots().collect(), 0.0);
        for (line, smoothing) in [(self.floor, 1), (self.ceiling, 1)].into_iter().chain(ridge) {
            if line.slope != 0.0 {
                let seen = |kink: Kink| Kink {
                    at: line.solve(kink.at),
                    order: (kink.order + smoothing).min(SMOOTH),
                };
                kinks.extend(curve.kinks(pieces.clone()).chain(term.of_y.roots()).map(seen));
                reach = reach.max(2.0 * line.root.abs());
            }
        }
        let sections = Sections::new(term, curve, pieces, rule);
        let at = move |x: &Lanes| {
            let ranges = x.map(|x| self.section(x));
            let mut values = sections.between(x, &ranges.map(|range| range.0), &ranges.map(|range| range.1));
            let corrections = ranges.map(|range| range.2);
            values.multiply(&Values { log: [0.0; LANES], value: corrections, size: corrections });
            let (floor, ceiling, _) = ranges[LANES / 2];
            let [floor, ceiling] = [floor, ceiling].map(|y| term.of_y.exponent(y.clamp(low, high)));
            let inner = if term.of_y.curvature == 0.0 && floor * ceiling > 0.0 {
                floor.abs().min(ceiling.abs())
            } else {
                0.0
            };
            let magnitude = values.least_log().max(inner);
            term.of_x.multiply(x, &mut values);
            (values, magnitude)
        };
        Part { from, to, kinks, scale: term.constant, reach, at: Box::new(at) }
    }
}

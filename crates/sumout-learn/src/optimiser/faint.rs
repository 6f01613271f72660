//! What the directions of little or no measured curvature really are, by walking along them.
//!
//! The information cannot tell a direction that the data does not see from one that curves faintly, from a plateau on the
//! way to a better point, or from the last stretch of a parameter that runs away. The cost, at distances that grow
//! tenfold, can.

use super::flat::{Flat, largest, movers};
use super::halt::{Halt, Result};
use super::information::Information;
use super::matrix::{add_multiple, moved};
use super::tracker::{Tracker, Trial};

/// The first distance of a walk, and its last: that, or so many times the way from the start.
const DISTANCES: (f64, f64) = (1e-2, 1e3);
/// The cost has risen once it is so many times its noise higher.
pub(crate) const RISE: f64 = 100.0;
/// An axis is never quite true, and a valley may bend. A walk ends once that alone has added this much to the cost.
const ASTRAY: f64 = 1e-3;
/// A long way for parameters to have come, in units of their features.
pub(crate) const FAR: f64 = 4.0;
/// The steepest slope along a direction that is called flat.
const LEVEL: f64 = 1e-7;

pub(crate) enum Verdict {
    /// The tracker has moved to a lower cost.
    Lower,
    /// The faint axes have these curvatures, or none. They must be measured again on that scale.
    Curved(Vec<Option<f64>>),
    Unseen {
        is_at_start: bool,
    },
    /// None of these, as far as can be seen.
    Unclear,
}

/// How a walk in one direction ends.
enum End {
    /// At a lower cost than it began with, and still falling if `true`.
    Lower(Trial, bool),
    /// At this distance, with a higher cost.
    Higher(f64),
    /// With the cost as it was up to this distance, which is as far as can be seen.
    Level(f64),
}

/// The cost at some distance.
struct Sight {
    trial: Trial,
    /// How much higher it is than here, and how much of that a step in the other axes would take off.
    change: f64,
    stray: f64,
    /// How much of a change means nothing.
    margin: f64,
}

impl Sight {
    fn has_risen(&self) -> bool {
        self.change - self.stray > self.margin + 0.1 * self.stray
    }
}

pub(crate) struct Survey<'s, 'a> {
    tracker: &'s mut Tracker<'a>,
    information: &'s Information,
    units: &'s [f64],
    here: Trial,
    furthest: f64,
}

impl<'s, 'a> Survey<'s, 'a> {
    pub fn new(tracker: &'s mut Tracker<'a>, information: &'s Information, units: &'s [f64]) -> Self {
        let here = tracker.current.clone();
        let travel = largest(&tracker.travel(), units);
        Self { tracker, information, units, here, furthest: DISTANCES.1 * travel.clamp(1.0, 1e6) }
    }

    /// Fails if a parameter runs away.
    pub fn judge(mut self, flat: &Flat) -> Result<Verdict> {
        let axes = self.information.faint_axes();
        let is_level = self.information.faint_slope(&self.here) <= LEVEL;
        if axes.is_empty() || (is_level && self.are_all_level(&axes)?) {
            return self.take_back(flat);
        }
        let travel = flat.part_of(&self.tracker.travel());
        if is_level && self.runs_on(&travel)? {
            return Err(self.runaway(&travel, 1.0));
        }
        let (mut curvatures, mut escape) = (Vec::new(), None);
        for axis in &axes {
            let mut ends = [End::Level(0.0), End::Level(0.0)];
            for (end, sign) in ends.iter_mut().zip([1.0, -1.0]) {
                *end = match self.walk(axis, sign)? {
                    End::Lower(_, true) if self.is_free() => return Err(self.runaway(axis, sign)),
                    End::Lower(trial, _) => {
                        self.tracker.accept(trial);
                        return Ok(Verdict::Lower);
                    }
                    other => other,
                };
            }
            let is_open = |level: f64, higher: f64| level >= 10.0 * higher.max(1.0);
            curvatures.push(match ends {
                [End::Higher(a), End::Higher(b)] => self.curvature(axis, a.max(b))?,
                [End::Level(a), End::Higher(b)] if is_open(a, b) => escape.replace((axis, 1.0)).and(None),
                [End::Higher(b), End::Level(a)] if is_open(a, b) => escape.replace((axis, -1.0)).and(None),
                [End::Higher(a), _] | [_, End::Higher(a)] => self.curvature(axis, a)?,
                _ => None,
            });
        }
        match escape {
            Some((axis, sign)) if is_level && self.is_free() => Err(self.runaway(axis, sign)),
            _ if curvatures.iter().any(Option::is_some) => Ok(Verdict::Curved(curvatures)),
            None if is_level => self.take_back(flat),
            _ => Ok(Verdict::Unclear),
        }
    }

    /// Whether nothing holds a parameter back.
    fn is_free(&self) -> bool {
        self.tracker.goal.penalty.is_none()
    }

    fn runaway(&self, direction: &[f64], sign: f64) -> Halt {
        let step: Vec<_> = direction.iter().map(|own| sign * own).collect();
        self.tracker.runaway(movers(&step, self.units))
    }

    /// `None` where the model is no distribution.
    fn look(&mut self, direction: &[f64], distance: f64) -> Result<Option<Sight>> {
        let trial = self.tracker.evaluate(moved(&self.here.point, distance, direction))?;
        Ok(trial.map(|trial| Sight {
            change: trial.cost - self.here.cost,
            stray: self.information.newton(&trial).1.powi(2) / 2.0,
            margin: RISE * self.here.noise.max(trial.noise),
            trial,
        }))
    }

    /// Far along an irregular mixture of all the axes, which settles the common case in two passes.
    fn are_all_level(&mut self, axes: &[Vec<f64>]) -> Result<bool> {
        let mut mixture = vec![0.0; self.here.point.len()];
        for (axis, at) in axes.iter().zip(1..) {
            add_multiple(&mut mixture, 1.0 + (f64::from(at) * 0.618).fract(), axis);
        }
        let is_same = |sight: Sight| sight.change.abs() <= sight.margin;
        Ok(self.look(&mixture, self.furthest)?.is_some_and(is_same)
            && self.look(&mixture, -self.furthest)?.is_some_and(is_same))
    }

    /// Whether going back along the way that the parameters have come costs, and going on does not. This finds several
    /// that run away together.
    fn runs_on(&mut self, travel: &[f64]) -> Result<bool> {
        let is_level = |sight: Sight| sight.stray < ASTRAY && !sight.has_risen();
        Ok(self.is_free()
            && largest(travel, self.units) > 1.0
            && self.look(travel, -1.0)?.is_some_and(|sight| sight.has_risen())
            && self.look(travel, 1.0)?.is_some_and(is_level)
            && self.look(travel, 10.0)?.is_some_and(is_level))
    }

    fn walk(&mut self, axis: &[f64], sign: f64) -> Result<End> {
        let (mut distance, mut lowest, mut end) = (DISTANCES.0, None::<Trial>, End::Level(0.0));
        while let Some(sight) = self.look(axis, sign * distance)? {
            let above_lowest = lowest.as_ref().map_or(sight.change, |lowest| sight.trial.cost - lowest.cost);
            if above_lowest < -sight.margin / RISE {
                lowest = Some(sight.trial);
            } else if sight.has_risen() || (lowest.is_some() && above_lowest > sight.margin) {
                end = End::Higher(distance);
                break;
            } else if sight.stray > ASTRAY {
                // So sudden a change is no bend of a valley.
                if sight.stray > 1e3 * ASTRAY && distance == DISTANCES.0 && sight.change > sight.margin {
                    end = End::Higher(distance);
                }
                break;
            }
            end = End::Level(distance);
            if distance >= self.furthest {
                break;
            }
            distance *= 10.0;
        }
        let goes_on =
            matches!(end, End::Level(own) if own >= self.furthest) && self.tracker.likelihood.is_concave();
        Ok(lowest.map_or(end, |lowest| End::Lower(lowest, goes_on)))
    }

    /// The curvature, if the cost rises as a parabola does. Beside a curved valley or a kink it rises more suddenly.
    fn curvature(&mut self, axis: &[f64], distance: f64) -> Result<Option<f64>> {
        let mut bend = |distance: f64| {
            let rise = |sight: Option<Sight>| sight.map_or(f64::NAN, |own| own.change - own.stray);
            Ok::<_, Halt>(
                (rise(self.look(axis, distance)?) + rise(self.look(axis, -distance)?))
                    / (distance * distance),
            )
        };
        let (far, near) = (bend(distance)?, bend(distance / 4.0)?);
        let must_curve = self.tracker.likelihood.is_concave() && !self.tracker.goal.penalty.has_kink();
        let curvature =
            if near > 0.5 * far { Some(near) } else { must_curve.then_some(near.max(1e-2 * far)) };
        Ok(curvature.filter(|&own| own > 0.0))
    }

    /// Undoes what the parameters have moved along flat directions, if that changes nothing.
    fn take_back(mut self, flat: &Flat) -> Result<Verdict> {
        let part = flat.part_of(&self.tracker.travel());
        if largest(&part, self.units) < 1e-9 {
            return Ok(Verdict::Unseen { is_at_start: true });
        }
        let has_kink = self.tracker.goal.penalty.has_kink();
        Ok(match self.look(&part, -1.0)?.filter(|back| back.change <= self.here.noise && !has_kink) {
            Some(back) => {
                self.tracker.accept(back.trial);
                Verdict::Unseen { is_at_start: true }
            }
            // In a concave likelihood a flat direction is flat all the way.
            None if self.is_free() && self.tracker.likelihood.is_concave() => Verdict::Unclear,
            // So long a way is more likely a runaway that the axes cut across than a bent valley.
            None if self.is_free() && self.tracker.goal.is_linear && largest(&part, self.units) > FAR => {
                Verdict::Unclear
            }
            None => Verdict::Unseen { is_at_start: false },
        })
    }
}

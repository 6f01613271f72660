//! A density as a broken line. Steps are halved where it bends, and down to a fraction of a pixel where it jumps
//! or leaves zero, so that those places are drawn sharp.

use sumout::{Budget, Distribution, Error, Marginal, Result};

use crate::axis::Axis;
use crate::svg::{Path, Point, between, simplified};

/// A step is halved if its middle is off by this share of the peak, over the square of the places to start from.
const BEND: f64 = 5.0;
/// A change by this share of the peak within the shortest step is a jump.
const JUMP: f64 = 0.01;
/// The shortest step, as a share of the range.
const SHORTEST: f64 = 1e-4;
/// No step is halved once there are so many points.
const MAX_POINTS: usize = 3000;

#[derive(Clone, Default)]
pub struct Curve {
    /// Places in increasing order, each with its value.
    pub points: Vec<Point>,
    /// The points after which it jumps, reaches zero or leaves it.
    pub breaks: Vec<usize>,
}

/// Both ends of a range, `steps` steps between them, and the `seeds` that are inside. The steps avoid round
/// numbers, at which a density may have the value of neither side.
pub fn grid([low, high]: [f64; 2], steps: u32, seeds: &[f64]) -> Vec<f64> {
    let step = (high - low) / f64::from(steps);
    let inner = (1..steps).map(|at| low + (f64::from(at) + 0.0137) * step);
    let seeds = seeds.iter().map(|seed| seed + 1.37e-7 * step).filter(|seed| (low..high).contains(seed));
    let mut places: Vec<_> = inner.chain(seeds).chain([low, high]).collect();
    places.sort_by(f64::total_cmp);
    places.dedup();
    places
}

impl Curve {
    /// Follows a function, starting from some places in increasing order.
    pub fn trace(places: &[f64], mut function: impl FnMut(f64) -> Result<f64>) -> Result<Self> {
        let mut point = |x: f64| match function(x)? {
            value if value.is_finite() => Ok([x, value]),
            _ => Err(Error::OutOfBudget(format!("the density at {x} is out of reach"))),
        };
        let bend = BEND / places.len().pow(2) as f64;
        let shortest = SHORTEST * (places[places.len() - 1] - places[0]);
        // Each point ahead, with whether the step to it is known to be straight.
        let mut ahead = places.iter().rev().map(|&x| Ok((point(x)?, false))).collect::<Result<Vec<_>>>()?;
        let mut peak = ahead.iter().map(|(point, _)| point[1].abs()).fold(0.0, f64::max);
        let mut curve =
            Self { points: ahead.pop().map(|first| first.0).into_iter().collect(), breaks: Vec::new() };
        while let Some((next, is_straight)) = ahead.pop() {
            let last = curve.points[curve.points.len() - 1];
            let (chord, crosses) = (between(last, next, 0.5), (last[1] == 0.0) != (next[1] == 0.0));
            let is_short = next[0] - last[0] < shortest || chord[0] == last[0] || chord[0] == next[0];
            if is_straight || is_short || curve.points.len() > MAX_POINTS {
                if crosses || (is_short && (next[1] - last[1]).abs() > JUMP * peak) {
                    curve.breaks.push(curve.points.len() - 1);
                }
                curve.points.push(next);
                continue;
            }
            let middle = point(chord[0])?;
            peak = peak.max(middle[1].abs());
            let is_close = (middle[1] - chord[1]).abs() <= bend * peak;
            let is_like = |end: Point| is_close && (middle[1] == 0.0) == (end[1] == 0.0);
            ahead.extend([(next, is_like(next)), (middle, is_like(last))]);
        }
        Ok(curve)
    }

    /// Follows a density, and looks closer wherever a step has more or less mass than its line shows: there is a spike
    /// or a gap between its points. Also gives the places from which it started in the end.
    pub fn of_distribution(
        mut places: Vec<f64>,
        distribution: &dyn Distribution,
        budget: Option<&Budget>,
    ) -> Result<(Self, Vec<f64>)> {
        let check = || budget.map_or(Ok(()), Budget::check);
        let (bend, span) = (BEND / places.len().pow(2) as f64, places[places.len() - 1] - places[0]);
        let mut rounds = 0;
        loop {
            let curve = Self::trace(&places, |x| check().map(|()| distribution.pdf(x)))?;
            let below =
                places.iter().map(|&x| check().map(|()| distribution.cdf(x))).collect::<Result<Vec<_>>>()?;
            let (peak, mut closer) = (curve.extent()[1], Vec::new());
            for (step, ends) in places.windows(2).zip(below.windows(2)) {
                let (drawn, width) = (curve.integral([step[0], step[1]]), step[1] - step[0]);
                let slack = if drawn == 0.0 { 0.0 } else { peak * (bend * width + SHORTEST * span) };
                if (ends[1] - ends[0] - drawn).abs() > slack + 1e-9 {
                    let level = |share: f64| distribution.quantile(ends[0] + share * (ends[1] - ends[0]));
                    closer.extend(grid([step[0], step[1]], 12, &[0.1, 0.5, 0.9].map(level)));
                }
            }
            rounds += 1;
            if closer.is_empty() || rounds == 3 {
                return Ok((curve, places));
            }
            places.extend(closer);
            places.sort_by(f64::total_cmp);
            places.dedup();
        }
    }

    /// The area under it, between two of its points.
    fn integral(&self, ends: [f64; 2]) -> f64 {
        let [first, last] = ends.map(|end| self.points.partition_point(|point| point[0] < end));
        self.points[first..=last]
            .windows(2)
            .map(|pair| (pair[1][0] - pair[0][0]) * f64::midpoint(pair[0][1], pair[1][1]))
            .sum()
    }

    /// The density of a real over a range, if it is known. Only an exact one can be slow, and needs a `budget`.
    pub fn of(
        marginal: &Marginal,
        range: [f64; 2],
        steps: u32,
        budget: Option<&Budget>,
    ) -> Result<Option<Self>> {
        let Marginal::Real { distribution: Some(distribution), quantiles, .. } = marginal else {
            return Ok(None);
        };
        let places = grid(range, steps, quantiles.as_ref().map_or(&[], |quantiles| quantiles));
        Ok(Some(Self::of_distribution(places, &**distribution, budget)?.0))
    }

    /// The least and the greatest of its values and zero.
    pub fn extent(&self) -> [f64; 2] {
        self.points.iter().fold([0.0; 2], |[low, high], point| [point[1].min(low), point[1].max(high)])
    }

    /// Its value anywhere between its ends.
    pub fn at(&self, x: f64) -> f64 {
        let after = self.points.partition_point(|point| point[0] < x).clamp(1, self.points.len() - 1);
        let [a, b] = [self.points[after - 1], self.points[after]];
        between(a, b, (x - a[0]) / (b[0] - a[0]))[1]
    }

    /// Adds a point wherever another curve over the same range breaks.
    pub fn meet(&mut self, other: &Self) {
        for x in other.breaks.iter().flat_map(|&at| [other.points[at][0], other.points[at + 1][0]]) {
            let after = self.points.partition_point(|point| point[0] < x);
            if self.points[after][0] > x && !self.breaks.contains(&(after - 1)) {
                self.points.insert(after, [x, self.at(x)]);
                self.breaks.iter_mut().filter(|at| **at >= after).for_each(|at| *at += 1);
            }
        }
    }

    /// The line, and the area between it and zero, in a frame whose top left corner is the origin.
    pub fn paths(&self, across: Axis, up: Axis) -> [Path; 2] {
        let place = |&[x, y]: &Point| [across.at(x), up.length - up.at(y)];
        let line = simplified(&self.points.iter().map(place).collect::<Vec<_>>());
        let ground = [line[line.len() - 1][0], line[0][0]].map(|x| [x, up.length - up.at(0.0)]);
        let mut area = Path::default();
        area.polygon(&[&line[..], &ground].concat());
        [Path::through(&line), area]
    }
}

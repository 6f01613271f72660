//! The observed information, by differences of the exact gradient: a pass for each parameter.
//!
//! The differences are taken in coordinates that the data's features have whitened. There the information is near
//! the identity, so one length of step suits every axis and one floor tells which are faint, whatever the units.

use super::Goal;
use super::halt::{Halt, Result};
use super::matrix::{Matrix, add_multiple, dot, moved, norm};
use super::proximal::SINGULAR;
use super::quasi_newton::Coordinates;
use super::tracker::{Tracker, Trial};
use super::whitening::Whitening;

/// The length of a difference. It leaves about this relative error, and makes little of the gradient's rounding.
const STEP: f64 = 2e-4;
/// It is longer, up to a limit, if it would move a parameter by fewer units of its last place than this.
const GRAINS: f64 = 100.0;
const LONGEST: f64 = 0.03;
/// An axis that curves more than this is measured again, with a shorter step.
const STEEP: f64 = 100.0;
/// What curves less than this, beside the other axes, may be the error of the differences.
const FAINT: f64 = 1e-4;
/// One whose curvature changes by a few times this share within the step, as a rare feature's does, is measured on
/// both sides.
const SKEWED: f64 = 5e-4;
/// A negative curvature counts only below minus this.
const SADDLE: f64 = 1e-3;

/// Whitened coordinates on the parameters that are not at a kink.
pub(crate) struct Frame {
    active: Vec<usize>,
    /// The slope of the L1 penalty in each parameter, for one row.
    slopes: Vec<f64>,
    whitening: Whitening,
}

impl Frame {
    pub fn new(tracker: &Tracker<'_>, metric: &Matrix) -> Self {
        let (penalty, point) = (tracker.goal.penalty, &tracker.current.point);
        let active = penalty.off_kinks(point);
        let slopes =
            point.iter().map(|&own| (penalty.l1 / tracker.likelihood.rows()).copysign(own)).collect();
        Self { whitening: Whitening::of(&metric.restricted(&active), SINGULAR), active, slopes }
    }
}

impl Coordinates for Frame {
    fn size(&self) -> usize {
        self.active.len()
    }

    fn gradient(&self, trial: &Trial) -> Vec<f64> {
        let own: Vec<_> = self.active.iter().map(|&at| trial.gradient[at] + self.slopes[at]).collect();
        self.whitening.reduce(&own)
    }

    fn step(&self, step: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.slopes.len()];
        self.active.iter().zip(self.whitening.expand(step)).for_each(|(&at, own)| all[at] = own);
        all
    }
}

/// The coordinates of an information, with its faint axes scaled by curvatures that were found otherwise.
pub(crate) struct Rescaled {
    information: Information,
    scales: Vec<f64>,
}

impl Coordinates for Rescaled {
    fn size(&self) -> usize {
        self.scales.len()
    }

    fn gradient(&self, trial: &Trial) -> Vec<f64> {
        self.information.gradient(trial).iter().zip(&self.scales).map(|(own, by)| own * by).collect()
    }

    fn step(&self, step: &[f64]) -> Vec<f64> {
        self.information.step(&step.iter().zip(&self.scales).map(|(own, by)| own * by).collect::<Vec<_>>())
    }
}

/// The curvature of the cost. As coordinates, it makes that the identity, except on the faint axes.
pub(crate) struct Information {
    frame: Box<dyn Coordinates>,
    matrix: Matrix,
    whitening: Whitening,
}

impl Information {
    /// At the tracker's point. `None` if that is at the edge of the model.
    pub fn measure(tracker: &mut Tracker<'_>, frame: Box<dyn Coordinates>) -> Result<Option<Self>> {
        let (size, here) = (frame.size(), frame.gradient(&tracker.current));
        let mut columns = Vec::with_capacity(size);
        let direction = |axis| frame.step(&(0..size).map(|at| f64::from(at == axis)).collect::<Vec<_>>());
        let directions: Vec<_> = (0..size).map(direction).collect();
        // A parameter far from zero moves by whole units of its last place, and the step must be many of those.
        let grain = |(at, value): (usize, &f64)| {
            let reach = directions.iter().fold(0.0, |most, own| own[at].abs().max(most));
            if reach > 0.0 { f64::EPSILON * value.abs() / reach } else { 0.0 }
        };
        let coarsest = tracker.current.point.iter().enumerate().map(grain).fold(0.0, f64::max);
        let step = (GRAINS * coarsest).clamp(STEP, LONGEST);
        for (axis, direction) in directions.iter().enumerate() {
            // The change of the gradient, and whether the change of the cost shows that it was far from linear.
            let mut side = |length: f64| {
                let trial = tracker.evaluate(moved(&tracker.current.point, length, direction))?;
                Ok::<_, Halt>(trial.map(|trial| {
                    let change: Vec<_> =
                        moved(&frame.gradient(&trial), -1.0, &here).iter().map(|own| own / length).collect();
                    let bend =
                        2.0 * (trial.cost - tracker.current.cost - here[axis] * length) / (length * length);
                    (change[axis] > FAINT && (bend / change[axis] - 1.0).abs() > SKEWED, change)
                }))
            };
            let mut column = |length: f64| {
                let ahead = side(length)?;
                let behind =
                    if step > STEP || ahead.as_ref().is_none_or(|own| own.0) { side(-length)? } else { None };
                Ok::<_, Halt>(match (ahead, behind) {
                    (Some((_, a)), Some((_, b))) => {
                        Some(a.iter().zip(b).map(|(a, b)| a.midpoint(b)).collect::<Vec<_>>())
                    }
                    (ahead, behind) => ahead.or(behind).map(|own| own.1),
                })
            };
            let found = match column(step)? {
                Some(own) if own[axis] > STEEP => column(step / own[axis].sqrt())?,
                None => column(1e-3 * STEP)?,
                found => found,
            };
            let Some(found) = found else { return Ok(None) };
            columns.push(found);
        }
        let matrix = Matrix::from_fn(size, |row, column| columns[row][column].midpoint(columns[column][row]));
        Ok(Some(Self { whitening: Whitening::new(&matrix, &vec![1.0; size], FAINT), frame, matrix }))
    }

    pub fn rescaled(self, curvatures: &[Option<f64>]) -> Rescaled {
        let faint = curvatures.iter().map(|own| own.map_or(1.0, |own| own.sqrt().recip()));
        Rescaled {
            scales: std::iter::repeat_n(1.0, self.whitening.rank).chain(faint).collect(),
            information: self,
        }
    }

    /// Newton's step from a point, and its length in the information.
    pub fn newton(&self, trial: &Trial) -> (Vec<f64>, f64) {
        let gradient = self.frame.gradient(trial);
        let step: Vec<_> = self.whitening.solve(&gradient).iter().map(|own| -own).collect();
        (self.frame.step(&step), (-dot(&gradient, &step)).max(0.0).sqrt())
    }

    /// A direction along which the cost curves down.
    pub fn way_down(&self) -> Option<Vec<f64>> {
        self.whitening.negative_direction(&self.matrix, SADDLE).map(|step| self.frame.step(&step))
    }

    /// Whether the error of the differences is small beside every curvature that is not faint.
    pub fn is_accurate(&self) -> bool {
        self.whitening.least_pivot() > 100.0 * STEP
    }

    pub fn faint_axes(&self) -> Vec<Vec<f64>> {
        (self.whitening.rank..self.size()).map(|axis| self.axis(axis)).collect()
    }

    /// The length of the gradient along the faint axes.
    pub fn faint_slope(&self, trial: &Trial) -> f64 {
        norm(&self.gradient(trial)[self.whitening.rank..])
    }

    /// The variance of each parameter for one row: from the inverse, or from the sandwich around `variability`.
    pub fn variances(&self, goal: &Goal<'_>, variability: Option<&Matrix>) -> Vec<f64> {
        let axes: Vec<_> = (0..self.whitening.rank).map(|axis| self.axis(axis)).collect();
        let mut reported = axes.clone();
        reported.iter_mut().for_each(|axis| (goal.as_reported)(axis));
        let variance = |at: usize| {
            let Some(variability) = variability else {
                return reported.iter().map(|axis| axis[at] * axis[at]).sum();
            };
            let mut row = vec![0.0; variability.size()];
            axes.iter().zip(&reported).for_each(|(axis, own)| add_multiple(&mut row, own[at], axis));
            dot(&row, &variability.times(&row))
        };
        (0..goal.start.len()).map(variance).collect()
    }

    fn axis(&self, axis: usize) -> Vec<f64> {
        self.frame.step(&self.whitening.axis(axis))
    }
}

impl Coordinates for Information {
    fn size(&self) -> usize {
        self.frame.size()
    }

    fn gradient(&self, trial: &Trial) -> Vec<f64> {
        self.whitening.reduce(&self.frame.gradient(trial))
    }

    fn step(&self, step: &[f64]) -> Vec<f64> {
        self.frame.step(&self.whitening.expand(step))
    }
}

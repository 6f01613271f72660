//! The observed information, by differences of the exact gradient: a pass for each parameter.
//!
//! The differences are taken in coordinates that the data's features have whitened. There the information is near
//! the identity, so one length of step suits every axis and one floor tells which are flat, whatever the units.

use sumout_model::Result;

use super::flat::Flat;
use super::matrix::{Matrix, dot, moved};
use super::proximal::SINGULAR;
use super::quasi_newton::Coordinates;
use super::tracker::{Tracker, Trial};
use super::whitening::Whitening;

/// The length of a difference. It leaves about this relative error, and makes little of the gradient's rounding.
const STEP: f64 = 2e-4;
/// An axis that curves more than this is measured again, with a shorter step.
const STEEP: f64 = 100.0;
/// An axis that curves less than this is faint.
const FAINT: f64 = 1e-4;
/// A negative curvature counts only below minus this.
const SADDLE: f64 = 1e-3;

/// Whitened coordinates on the parameters that are not at a kink.
pub(crate) struct Frame {
    pub active: Vec<usize>,
    /// The slope of the L1 penalty in each parameter, for one row.
    slopes: Vec<f64>,
    whitening: Whitening,
}

impl Frame {
    pub fn new(tracker: &Tracker<'_>, metric: &Matrix) -> Self {
        let (penalty, point) = (tracker.goal.penalty, &tracker.current.point);
        let active: Vec<_> = (0..point.len()).filter(|&at| !penalty.has_kink() || point[at] != 0.0).collect();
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

/// The curvature of the cost. As coordinates, it makes that the identity.
pub(crate) struct Information {
    pub frame: Frame,
    matrix: Matrix,
    whitening: Whitening,
}

impl Information {
    /// At the tracker's point, with curvatures up to `floor` as flat. `None` if that point is at the edge of the model.
    /// To look `closely` is to measure faint axes again, with longer steps.
    pub fn measure(
        tracker: &mut Tracker<'_>,
        frame: Frame,
        floor: f64,
        closely: bool,
    ) -> Result<Option<Self>> {
        let (size, here) = (frame.size(), frame.gradient(&tracker.current));
        let mut columns = Vec::with_capacity(size);
        for axis in 0..size {
            let direction = frame.step(&(0..size).map(|at| f64::from(at == axis)).collect::<Vec<_>>());
            let mut column = |length: f64| {
                for length in [length, -length] {
                    if let Some(trial) =
                        tracker.evaluate(moved(&tracker.current.point, length, &direction))?
                    {
                        let change = moved(&frame.gradient(&trial), -1.0, &here);
                        return Ok(Some(change.iter().map(|own| own / length).collect::<Vec<_>>()));
                    }
                }
                Result::Ok(None)
            };
            let found = match column(STEP)? {
                Some(own) if own[axis] > STEEP => column(STEP / own[axis].sqrt())?,
                Some(own) if closely && own[axis] < FAINT => {
                    column(STEP / own[axis].max(1e-10).sqrt())?.or(Some(own))
                }
                None => column(1e-3 * STEP)?,
                found => found,
            };
            let Some(found) = found else { return Ok(None) };
            columns.push(found);
        }
        let matrix = Matrix::from_fn(size, |row, column| columns[row][column].midpoint(columns[column][row]));
        Ok(Some(Self { whitening: Whitening::new(&matrix, &vec![1.0; size], floor), frame, matrix }))
    }

    /// The same, with a lower floor.
    pub fn with_floor(self, floor: f64) -> Self {
        Self { whitening: Whitening::new(&self.matrix, &vec![1.0; self.size()], floor), ..self }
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

    pub fn flat(&self, units: &[f64]) -> Flat {
        Flat::new((self.whitening.rank..self.size()).map(|axis| self.axis(axis)), units)
    }

    /// The variance of each parameter for one row: from the inverse, or from the sandwich around `variability`.
    pub fn variances(&self, variability: Option<&Matrix>) -> Vec<f64> {
        let axes: Vec<_> = (0..self.whitening.rank).map(|axis| self.axis(axis)).collect();
        let variance = |at: usize| {
            let Some(variability) = variability else {
                return axes.iter().map(|axis| axis[at] * axis[at]).sum();
            };
            let mut row = vec![0.0; variability.size()];
            axes.iter().for_each(|axis| super::matrix::add_multiple(&mut row, axis[at], axis));
            dot(&row, &variability.times(&row))
        };
        (0..self.frame.slopes.len()).map(variance).collect()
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

//! The maximum of a log-likelihood whose gradient is sampled: Newton's method, with the draws' own covariance.
//!
//! Only gradients are known, so a step is shortened until the slope at its end has not turned far against it. Few draws
//! serve while the gradient stands out from their noise. Each time that it no longer does, the draws are multiplied
//! by four, until their noise is small beside the standard errors of the data.

use std::f64::consts::FRAC_PI_2;

use sumout_model::{Budget, Error, Result};

use super::flat::Flat;
use super::matrix::{Matrix, dot, moved};
use super::proximal::{SINGULAR, step};
use super::tracker::bad_start;
use super::whitening::Whitening;
use super::{Goal, Maximum, out_of_passes, stopped};

/// The share of the last curvature that is added to the next. It keeps a step short where the draws have
/// become too alike to show any.
const MEMORY: f64 = 0.1;
/// The share of the missing information that a step trusts.
const TRUST: f64 = 0.9;
const MAX_TRIALS: usize = 20;

/// The gradient of a log-likelihood, summed over rows, with what the same draws say of its curvature.
#[derive(Clone, Debug)]
pub struct Slope {
    /// The data's features less the model's expectation of them, times the rows.
    pub gradient: Vec<f64>,
    /// The covariance of the features under the model, times the rows.
    pub information: Matrix,
    /// What missing cells take from it: the covariance of the features given each row, summed.
    pub missing: Option<Matrix>,
    /// The variance of the gradient over the information: the rows over the effective draws. Zero if it is exact.
    pub noise: f64,
}

/// A log-likelihood whose gradient comes from draws.
pub trait Sampled {
    /// One pass, with `effort` times the least sensible number of draws: 1, 4, 16 and so on.
    /// [`Error::NoAnswer`] says that the model is no distribution here, which rejects a step.
    fn slope(&mut self, point: &[f64], effort: usize) -> Result<Slope>;
}

/// Maximises a penalised log-likelihood until [`Slope::noise`] is at most `noise`. The standard errors include that of
/// the draws. If a limit stops it, the answer is the last point.
pub fn ascend(sampled: &mut dyn Sampled, goal: Goal<'_>, noise: f64, budget: &Budget) -> Result<Maximum> {
    goal.penalty.check()?;
    let point = goal.feasible_start();
    let slope = sampled.slope(&point, 1).map_err(|error| match error {
        Error::NoAnswer(reason) => bad_start(&reason),
        other => other,
    })?;
    let mut ascent = Ascent { sampled, goal, budget, point, slope, effort: 1, passes: 1, has_arrived: false };
    let mut warnings = Vec::new();
    match ascent.run(noise) {
        Err(reason) if reason.is_out_of_budget() && (!ascent.has_arrived || ascent.slope.noise > 1.0) => {
            ascent.has_arrived = false;
            warnings.push(stopped(&reason));
        }
        Err(reason) if reason.is_out_of_budget() => warnings.push(format!(
            "a limit stopped the draws at an error of {:.1e} times that of the data; the standard errors include it",
            ascent.slope.noise.sqrt()
        )),
        ended => ended?,
    }
    let std_errors = ascent.conclude(&mut warnings);
    warnings.extend(ascent.leave_bounds());
    let Ascent { point, passes, has_arrived, .. } = ascent;
    Ok(Maximum { point, log: None, std_errors, passes, converged: has_arrived, warnings })
}

struct Ascent<'a> {
    sampled: &'a mut dyn Sampled,
    goal: Goal<'a>,
    budget: &'a Budget,
    point: Vec<f64>,
    /// At the point, or a step within its noise before.
    slope: Slope,
    effort: usize,
    passes: usize,
    /// Whether the gradient has sunk into its noise.
    has_arrived: bool,
}

impl Ascent<'_> {
    fn run(&mut self, wanted: f64) -> Result<()> {
        let size = self.point.len() as f64;
        let mut memory: Option<Matrix> = None;
        loop {
            let mut curvature = self.curvature(TRUST);
            memory.iter().for_each(|earlier| curvature.add(1.0, earlier));
            let gradient = self.descent(&self.slope, &self.point);
            let direction = step(&curvature, &gradient, &self.point, self.goal.penalty);
            let squared = dot(&direction, &curvature.times(&direction));
            // The last step and this gradient each have the noise, which missing information magnifies.
            let magnified = if self.slope.missing.is_some() { 4.0 } else { 2.0 };
            let chance = magnified * self.slope.noise * (size + 2.0 * (2.0 * size).sqrt());
            if squared <= chance.max(1e-12) {
                let end = moved(&self.point, 1.0, &direction);
                self.has_arrived = true;
                if self.slope.noise <= wanted {
                    self.point = end;
                    return Ok(());
                }
                self.effort *= 4;
                let slope = self.slope_at(&end)?;
                (self.point, self.slope) = match slope {
                    Some(slope) => (end, slope),
                    None => {
                        return Err(Error::NoAnswer("the maximum lies at the edge of the model".to_owned()));
                    }
                };
                memory = None;
                continue;
            }
            self.has_arrived &= squared <= 16.0 * chance;
            self.advance(&direction, &gradient, squared)?;
            memory = Some(curvature.scaled(MEMORY * squared.min(1.0)));
        }
    }

    /// Moves along a direction, whose squared length in the curvature is about the slope along it.
    fn advance(&mut self, direction: &[f64], gradient: &[f64], squared: f64) -> Result<()> {
        let mut length = 1.0;
        for _ in 0..MAX_TRIALS {
            let point = moved(&self.point, length, direction);
            let Some(slope) = self.slope_at(&point)? else {
                length /= 4.0;
                continue;
            };
            let bend = dot(&self.descent(&slope, &point), direction) - dot(gradient, direction);
            if bend <= 1.5 * squared + 2.0 * (self.slope.noise * squared).sqrt() {
                (self.point, self.slope) = (point, slope);
                return Ok(());
            }
            length *= (squared / bend).clamp(0.1, 0.5);
        }
        Err(Error::OutOfBudget("no step along the sampled gradient raises the likelihood".to_owned()))
    }

    fn slope_at(&mut self, point: &[f64]) -> Result<Option<Slope>> {
        self.budget.check()?;
        if self.passes >= self.goal.max_passes {
            return Err(out_of_passes());
        }
        self.passes += 1;
        match self.sampled.slope(point, self.effort) {
            Err(Error::NoAnswer(_) | Error::Unsupported(_)) => Ok(None),
            found => {
                found.map(|slope| Some(slope).filter(|own| own.gradient.iter().all(|own| own.is_finite())))
            }
        }
    }

    /// The gradient of the smooth part of the cost.
    fn descent(&self, slope: &Slope, point: &[f64]) -> Vec<f64> {
        point.iter().zip(&slope.gradient).map(|(own, gain)| self.goal.penalty.l2 * own - gain).collect()
    }

    /// With the L2 penalty, and less a share of the missing information unless that makes it curve the wrong way.
    fn curvature(&self, trust: f64) -> Matrix {
        let mut whole = self.slope.information.clone();
        (0..whole.size()).for_each(|at| *whole.diagonal_mut(at) += self.goal.penalty.l2);
        let Some(missing) = &self.slope.missing else { return whole };
        let mut observed = whole.clone();
        observed.add(-trust, missing);
        let rank = |matrix: &Matrix| Whitening::of(matrix, SINGULAR).rank;
        if trust == 1.0 || rank(&observed) == rank(&whole) { observed } else { whole }
    }

    /// Moves each parameter that rests on its bound to its posterior mean: about that of an exponential if the slope
    /// there is steep, and of a half normal if it is level. That costs each less than 1 in the log-likelihood.
    fn leave_bounds(&mut self) -> Option<String> {
        let (penalty, slopes) = (self.goal.penalty, self.descent(&self.slope, &self.point));
        let mut resting: Vec<_> =
            (0..slopes.len()).filter(|&at| penalty.non_negative && self.point[at] == 0.0).collect();
        for &at in &resting {
            let curvature = self.slope.information.get(at, at) + penalty.l2;
            self.point[at] = (slopes[at].max(0.0) + penalty.l1 + (FRAC_PI_2 * curvature).sqrt()).recip();
        }
        resting.retain(|&at| self.slope.information.get(at, at) > 0.0);
        (!resting.is_empty()).then(|| {
            format!(
                "the data gives no support to {}: the likelihood is greatest at 0, and the small value shown is the \
                 posterior mean",
                self.goal.list(&resting)
            )
        })
    }

    /// The standard errors. What has moved along flat directions is taken back.
    fn conclude(&mut self, warnings: &mut Vec<String>) -> Vec<Option<f64>> {
        let (goal, size, observed) = (self.goal, self.point.len(), self.curvature(1.0));
        let mut errors = vec![None; size];
        if !observed.is_dense() || !self.has_arrived {
            return errors;
        }
        let active = goal.penalty.off_kinks(&self.point);
        let scale = |at| Some(self.slope.information.get(at, at) + goal.penalty.l2).filter(|&own| own > 0.0);
        let scales: Vec<_> = (0..size).map(|at| scale(at).unwrap_or(1.0)).collect();
        let own_scales: Vec<_> = active.iter().map(|&at| scales[at]).collect();
        let whitening = Whitening::new(&observed.restricted(&active), &own_scales, 1e3 * SINGULAR);
        let axis = |axis: usize| {
            let mut all = vec![0.0; size];
            active.iter().zip(whitening.axis(axis)).for_each(|(&at, own)| all[at] = own);
            all
        };
        let units: Vec<_> = scales.iter().map(|own| own.sqrt()).collect();
        let flat = Flat::new((whitening.rank..active.len()).map(axis), &units);
        let is_at_start = goal.is_linear && goal.penalty.is_none() && self.slope.missing.is_none();
        if is_at_start {
            self.point = moved(&self.point, -1.0, &flat.part_of(&moved(&self.point, -1.0, goal.start)));
        }
        warnings.extend(flat.warning(&goal, is_at_start));
        let (mut variances, touched) = (vec![0.0; size], flat.touches_reported(&goal));
        for mut axis in (0..whitening.rank).map(axis) {
            (goal.as_reported)(&mut axis);
            variances.iter_mut().zip(axis).for_each(|(sum, own)| *sum += own * own);
        }
        for &at in active.iter().filter(|&&at| goal.std_errors && !touched[at]) {
            errors[at] = Some((variances[at] * (1.0 + self.slope.noise)).sqrt());
        }
        errors
    }
}

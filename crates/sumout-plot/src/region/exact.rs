//! Exact slices. With `x` observed, one run of `marginals` gives its density and the whole distribution of `y`.
//! Where that distribution is not known, each point is a run of `partition` with both observed.

use sumout::{
    Answer, Budget, Error, Evidence, Inference, Marginal, Marginals, Mass, Observation, Options, Rational,
    Result, SIGNED, VarId,
};

use super::slices::{self, STEPS, Slice};
use crate::axis;
use crate::curve::{Curve, grid};
use crate::subject::Subject;

/// All the slices together take roughly so many times the work of finding Z.
pub const INTEGRALS: f64 = 1000.0;

/// A density that falls to zero from below this may only have left the range of doubles.
const UNDERFLOW: f64 = 1e-200;

/// From the exact marginals of the two reals.
pub fn slices(subject: &Subject, found: &Answer<Marginals>) -> Result<Vec<Slice>> {
    let (is_signed, found) = (found.warnings.iter().any(|warning| warning == SIGNED), &found.value);
    let [(x, across), (y, up)] = [0, 1].map(|at| &found.marginals[at]);
    let budget = subject.exact_budget();
    let range = view(subject, *y, up, is_signed)?;
    let mut slicer = Slicer { subject, budget, reals: [*x, *y], range, total: found.mass.clone() };
    if !slicer.total.is_known() {
        slicer.total = slicer.ask(subject.evidence, |inference| inference.partition())?.value;
    }
    let places = places(view(subject, *x, across, is_signed)?, across, budget)?;
    slices::sweep(&places, |x| slicer.trace(x))
}

/// Even steps, and a place in each stretch and on each peak of the density, where a narrow part of the region may be.
fn places(range: [f64; 2], marginal: &Marginal, budget: &Budget) -> Result<Vec<f64>> {
    let mut seeds = seeds(marginal).to_vec();
    if let Some(curve) = Curve::of(marginal, range, STEPS, Some(budget))? {
        let middle = |[first, last]: [usize; 2]| f64::midpoint(curve.points[first][0], curve.points[last][0]);
        seeds.extend(slices::stretches(&curve).into_iter().map(middle));
        let peaks =
            curve.points.windows(3).filter(|near| near[1][1] > (1.0 + 1e-9) * near[0][1].max(near[2][1]));
        seeds.extend(peaks.map(|near| near[1][0]));
    }
    Ok(grid(range, STEPS, &seeds))
}

fn seeds(marginal: &Marginal) -> &[f64] {
    if let Marginal::Real { quantiles: Some(quantiles), .. } = marginal { quantiles } else { &[] }
}

/// Where a real has only moments, four standard deviations each way. Those of a signed weight say less than bounds do.
fn view(subject: &Subject, real: VarId, marginal: &Marginal, is_signed: bool) -> Result<[f64; 2]> {
    let [lower, upper] = axis::bounds(subject.model.variables.domain(real));
    axis::padded(axis::view(marginal).unwrap_or_else(|| match *marginal {
        Marginal::Real { mean, variance, .. } if !(is_signed && (upper - lower).is_finite()) => {
            [-4.0, 4.0].map(|reach| (mean + reach * variance.abs().sqrt()).max(lower).min(upper))
        }
        _ => [lower, upper],
    }))
}

struct Slicer<'a> {
    subject: &'a Subject<'a>,
    budget: &'a Budget,
    reals: [VarId; 2],
    /// Of `y`.
    range: [f64; 2],
    total: Mass,
}

impl Slicer<'_> {
    fn trace(&self, x: f64) -> Result<Curve> {
        let evidence = self.observing(self.subject.evidence, self.reals[0], x)?;
        let at_point = |y: f64| {
            let evidence = self.observing(&evidence, self.reals[1], y)?;
            Ok(self.share(&self.ask(&evidence, |inference| inference.partition())?.value))
        };
        let nothing = || Curve::trace(&grid(self.range, 1, &[]), |_| Ok(0.0));
        // Asking for the mass first spares the search for a conflict that `marginals` would make.
        let mass = self.ask(&evidence, |inference| inference.partition())?.value;
        if mass.sign == 0 {
            return nothing();
        }
        let found = self.ask(&evidence, |inference| inference.marginals(&self.reals[1..]))?.value;
        let (marginal, scale) = (&found.marginals[0].1, self.share(&mass));
        let places = grid(self.range, STEPS, seeds(marginal));
        let distribution = match marginal {
            Marginal::Real { distribution: Some(distribution), .. } => distribution,
            Marginal::Real { variance: 0.0, .. } => return nothing(),
            _ => return Curve::trace(&places, at_point),
        };
        let (mut curve, places) = Curve::of_distribution(places, &**distribution, Some(self.budget))?;
        let fades = |&at: &usize| {
            let [a, b] = [at, at + 1].map(|at| curve.points[at][1]);
            (a == 0.0 || b == 0.0) && (a + b).abs() < UNDERFLOW
        };
        if curve.breaks.iter().any(fades) {
            curve = Curve::trace(&places, |y| match distribution.pdf(y) {
                0.0 => Ok(at_point(y)?.abs().min(f64::MIN_POSITIVE)),
                value => Ok(value),
            })?;
        }
        for [_, value] in curve.points.iter_mut().filter(|point| point[1] != 0.0) {
            *value = (*value * scale).abs().max(f64::MIN_POSITIVE).copysign(*value * scale);
        }
        Ok(curve)
    }

    /// A mass over the total. Only a mass of zero gives zero.
    fn share(&self, mass: &Mass) -> f64 {
        f64::from(mass.sign * self.total.sign) * (mass.log - self.total.log).exp().max(f64::MIN_POSITIVE)
    }

    fn observing(&self, evidence: &Evidence, real: VarId, value: f64) -> Result<Evidence> {
        let mut evidence = evidence.clone();
        let value =
            Rational::try_from(value).map_err(|_| Error::invalid("a range is too large for doubles"))?;
        evidence.observe(&self.subject.model.variables, real, Observation::Value(value))?;
        Ok(evidence)
    }

    fn ask<T>(&self, evidence: &Evidence, question: impl FnOnce(Inference) -> Result<T>) -> Result<T> {
        self.budget.check()?;
        let (time_limit, memory_limit) = (self.budget.time_left(), self.budget.memory.0);
        let memory_limit = Some(sumout::Bytes(memory_limit / rayon::current_num_threads() as f64));
        // A method that suits the model may not suit it once a real is observed.
        let options =
            Options { exact: true, method: None, time_limit, memory_limit, ..self.subject.options.clone() };
        question(Inference::new(self.subject.model, evidence, &options).given(self.subject.given))
    }
}

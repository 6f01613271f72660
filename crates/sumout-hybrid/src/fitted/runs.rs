//! The two runs of the fitted method, and the check of one against the other.
//!
//! The runs share no node, round every constant differently and have different windows. Their difference is
//! therefore a fair measure of every error that either has, a steady bias included.

use std::sync::Arc;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_compile::GateId;
use sumout_model::{Budget, Column, Marginal, Mass, QUANTILE_LEVELS, Rational, Result, VarId};

use super::algebra::Fitted;
use super::curve::Fit;
use super::density::Density;
use super::sampling::Draws;
use super::scaled::Scaled;
use super::survey::{Focus, Survey, work};
use crate::arithmetic::imprecise;
use crate::messages::Message;
use crate::placement::Site;
use crate::posterior::{Integrator, Posterior};
use crate::structure::Structure;

/// The relative difference between the runs up to which an answer is exact.
pub(crate) const AGREEMENT: f64 = 3e-10;

/// One more survey is enough, unless the first lost all of the mass.
const MAX_DISCARDED: u32 = 4;

/// A number as each run found it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checked(pub [Scaled; 2]);

impl Checked {
    pub const ZERO: Self = Self([Scaled::ZERO; 2]);

    /// The relative difference of the runs. It is infinite if either lost the whole value, and at least what
    /// cancellation and the precision of a log leave.
    pub fn error(&self) -> f64 {
        let [a, b] = self.0;
        if a.value == 0.0 || b.value == 0.0 {
            return f64::INFINITY;
        }
        self.spread(0.0).max(f64::EPSILON * a.size / a.value.abs())
    }

    pub fn is_exact(&self) -> bool {
        self.error() <= AGREEMENT + f64::EPSILON * self.0[0].log.abs()
    }

    /// The difference of the runs, relative to the value or to a share of its size, whichever is greater.
    pub fn spread(&self, share: f64) -> f64 {
        let [a, b] = self.0;
        let unit = Scaled::new(a.log, a.value.abs().max(share * a.size));
        let spread = (a.over(unit) - b.over(unit)).abs();
        if a.size > 0.0 && spread.is_finite() { spread } else { f64::INFINITY }
    }

    /// The quotient in each run.
    pub fn over(&self, whole: &Self) -> Self {
        let inverse = |Scaled { log, value, .. }| Scaled::new(-log, 1.0 / value);
        Self([0, 1].map(|run| self.0[run] * inverse(whole.0[run])))
    }

    pub fn mass(&self) -> Mass {
        let sign = if self.0[0].value == 0.0 { 0 } else { self.0[0].value.signum() as i8 };
        Mass {
            log: self.0[0].ln(),
            sign,
            rational: None,
            bounds: None,
            std_error: (!self.is_exact()).then(|| self.error()),
        }
    }
}

impl From<&Rational> for Checked {
    fn from(exact: &Rational) -> Self {
        Self([exact.into(); 2])
    }
}

/// A marginal, and the relative difference of the runs on it.
type Compared = (Marginal, f64);

/// A structure that has mass, with the windows for both runs.
pub(crate) struct Runs<'a> {
    structure: &'a Structure<'a>,
    survey: Survey,
    /// How many surveys were found too shallow.
    discarded: u32,
    work: Vec<f64>,
    budget: &'a Budget,
}

impl<'a> Runs<'a> {
    /// `None` if the support has no volume.
    pub fn new(structure: &'a Structure<'a>, focus: Focus, budget: &'a Budget) -> Result<Option<Self>> {
        let work = work(structure);
        let survey = Survey::new(structure, focus, &work, budget)?;
        Ok(survey.map(|survey| Self { structure, survey, discarded: 0, work, budget }))
    }

    /// Whether the windows leave out part of the support, where a fast-growing term could have its mass.
    pub fn is_truncated(&self) -> bool {
        self.survey.is_truncated()
    }

    /// About how many standard deviations a real is from zero.
    pub fn remoteness(&self, real: VarId) -> f64 {
        let frame = self.survey.frame(real, 0);
        let ((from, to), (origin, _)) = (frame.window, frame.rounded());
        // A window that cuts off tails is some two dozen deviations wide.
        let deviation = (to - from) / if self.is_truncated() { 24.0 } else { 2.0 };
        (origin + from.midpoint(to)).abs() / deviation
    }

    pub fn integral(&mut self) -> Result<Checked> {
        Ok(self.both(1.0, |_, integrator, _| Ok((integrator.integral()?.scale, ())))?.0)
    }

    /// Z, and the expectation of each term that has a site.
    pub fn expectations(
        &mut self,
        placed: &[Option<(Site, GateId)>],
    ) -> Result<(Checked, Vec<Option<Checked>>)> {
        let (mass, [first, second]) = self.both(2.0, |_, integrator, _| {
            let posterior = integrator.posterior()?;
            let with_total = |site, integral: Fit| [integral.scale, posterior.total(site).scale];
            Ok((posterior.mass.scale, posterior.integrals(placed, with_total)?))
        })?;
        let ratio = |(a, b): (Option<[Scaled; 2]>, Option<[Scaled; 2]>)| {
            a.zip(b).map(|(a, b)| Checked([a[0], b[0]]).over(&Checked([a[1], b[1]])))
        };
        Ok((mass, first.into_iter().zip(second).map(ratio).collect()))
    }

    /// Z, and the marginal of each target that has a site. Quantiles need
    /// `proper` weights, which are nowhere negative.
    pub fn marginals(
        &mut self,
        sites: &[Option<Site>],
        proper: bool,
    ) -> Result<(Checked, Vec<Option<Compared>>)> {
        let (mass, [first, second]) = self.both(3.0, |runs, integrator, run| {
            let posterior = integrator.posterior()?;
            let marginal = |site, belief| Ok(runs.marginal(&posterior, site, belief, proper && run == 0));
            Ok((posterior.mass.scale, posterior.beliefs(sites, marginal)?))
        })?;
        let compared = |(a, b): (Option<Marginal>, Option<Marginal>)| {
            a.zip(b).map(|(a, b)| (difference(&a, &b), a)).map(|(d, a)| (a, d))
        };
        Ok((mass, first.into_iter().zip(second).map(compared).collect()))
    }

    /// Hands `sink` batches of draws from the first run, if the second confirms Z, and says whether it did. There
    /// is a column for every variable, which is empty if the variable is in no leaf.
    pub fn sample(
        &mut self,
        count: u64,
        mut sink: impl FnMut(usize, Vec<Column>) -> Result<()>,
    ) -> Result<bool> {
        self.budget.begin("fitting", 2.0 * self.work.iter().sum::<f64>());
        let (posterior, check) =
            rayon::join(|| self.integrator(0).posterior(), || self.integrator(1).integral());
        let posterior = posterior?;
        if let Some(focus) = self.survey.deeper(posterior.mass.scale) {
            drop(posterior);
            self.resurvey(focus)?;
            return self.sample(count, sink);
        }
        if !Checked([posterior.mass.scale, check?.scale]).is_exact() {
            return Ok(false);
        }
        let frames = &posterior.algebra().frames;
        let batch = ((1 << 22) / frames.len().max(1)).clamp(64, 1 << 16) as u64;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.budget.seed);
        self.budget.begin("sampling", count as f64);
        for start in (0..count).step_by(batch as usize) {
            let rows = batch.min(count - start) as usize;
            let mut draws = Draws { rows, columns: vec![Column::States(Vec::new()); frames.len()], random };
            posterior.integrator.schedule().traceback(&posterior.upward, &mut draws)?;
            for (column, frame) in draws.columns.iter_mut().zip(frames) {
                if let (Column::Values(values), (origin, unit)) = (column, frame.rounded()) {
                    values.iter_mut().for_each(|t| *t = origin + unit * *t);
                }
            }
            random = draws.random;
            sink(rows, draws.columns)?;
            self.budget.advance(rows as f64)?;
        }
        Ok(true)
    }

    fn integrator(&self, run: usize) -> Integrator<'_, Fitted<'_>> {
        let algebra = Fitted::new(run, self.survey.frames(run), self.structure.tree.len() / 2, self.budget);
        Integrator::new(self.structure, algebra, &self.work, self.budget)
    }

    fn resurvey(&mut self, focus: Focus) -> Result<()> {
        self.discarded += 1;
        if self.discarded > MAX_DISCARDED {
            return Err(imprecise());
        }
        self.survey = Survey::new(self.structure, focus, &self.work, self.budget)?.ok_or_else(imprecise)?;
        Ok(())
    }

    /// Finds Z and something more in both runs, at the cost of so many upward passes each, and again if Z shows
    /// the windows to be too narrow.
    fn both<R: Send>(
        &mut self,
        passes: f64,
        run: impl for<'r> Fn(&Self, Integrator<'r, Fitted<'r>>, usize) -> Result<(Scaled, R)> + Sync,
    ) -> Result<(Checked, [R; 2])> {
        loop {
            self.budget.begin("fitting", 2.0 * passes * self.work.iter().sum::<f64>());
            let numbered = |number| run(self, self.integrator(number), number);
            let (first, second) = rayon::join(|| numbered(0), || numbered(1));
            let (first, second) = (first?, second?);
            match self.survey.deeper(first.0) {
                Some(focus) => self.resurvey(focus)?,
                None => return Ok((Checked([first.0, second.0]), [first.1, second.1])),
            }
        }
    }

    fn marginal(
        &self,
        posterior: &Posterior<'_, Fitted<'_>>,
        site: Site,
        belief: Message<Fit>,
        whole: bool,
    ) -> Marginal {
        let Some(real) = belief.real else {
            let variable: VarId = belief.discrete[0];
            let share = |(fit, &possible): (&Fit, &bool)| match possible {
                // A state that is possible but was lost to rounding must fail the check.
                true if fit.is_zero() => f64::NAN,
                true => fit.scale.over(posterior.total(site).scale),
                false => 0.0,
            };
            return Marginal::Discrete(
                belief.entries.iter().zip(&self.survey.possible[variable.index()]).map(share).collect(),
            );
        };
        let Some(curve) = belief.into_scalar().curve else {
            return Marginal::Real {
                mean: f64::NAN,
                variance: f64::NAN,
                quantiles: None,
                distribution: None,
            };
        };
        let density = Density::new(curve, &posterior.algebra().frames[real.index()]);
        let (mean, variance) = density.moments();
        let quantiles = whole.then(|| density.quantiles(QUANTILE_LEVELS));
        Marginal::Real { mean, variance, quantiles, distribution: whole.then(|| Arc::new(density) as _) }
    }
}

/// The largest relative difference between two marginals; infinite if one was lost.
fn difference(a: &Marginal, b: &Marginal) -> f64 {
    let relative = |a: f64, b: f64, unit: f64| match (a - b).abs() {
        gap if gap.is_nan() => f64::INFINITY,
        gap if gap <= 1e-305 => 0.0,
        gap => gap / unit.abs(),
    };
    match (a, b) {
        (Marginal::Discrete(a), Marginal::Discrete(b)) => {
            a.iter().zip(b).map(|(&a, &b)| relative(a, b, a)).fold(0.0, f64::max)
        }
        (&Marginal::Real { mean, variance, .. }, &Marginal::Real { mean: other, variance: spread, .. }) => {
            relative(mean, other, mean.abs().max(variance.abs().sqrt()))
                .max(relative(variance, spread, variance))
        }
        _ => f64::INFINITY,
    }
}

//! A Gaussian as a chain of conditionals: the sparse Cholesky factor of its precision, in order of least degree.
//!
//! Going back along the chain gives the means, and the covariance of each two reals that met in a step (the
//! recurrence of Takahashi, Fagan and Chin, 1973). Any other covariance takes a pass each way.
//!
//! A narrow link between wide reals cancels many digits, so the numbers are [`Wide`]. Rounding changes each term of
//! the exponent by a share of its size. Those sizes are added up where the mass is, which bounds what was lost.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use rustc_hash::FxHashMap;
use sumout_model::{Budget, Error, Result};

use super::quadratic::{Form, Quadratic, Slopes, dot};
use super::wide::Wide;

/// The relative error of a term of the exponent, from the products and the quotient that make it.
const ROUNDING: f64 = 8e-31;
/// What each term may add to that, as it is added to an entry twice, and the most that are allowed for. The errors of
/// a longer sum mostly cancel.
const ADDITION: f64 = 8e-32;
const MOST_ADDENDS: usize = 115;
/// The most that rounding may change the exponent by.
const TOLERANCE: f64 = 1e-10;
/// The memory of one entry of the precision, with its share of the factor.
const BYTES_PER_ENTRY: f64 = 80.0;
/// The most pairs of reals whose covariances are looked up one by one.
const FEW_PAIRS: usize = 1024;

/// One real, given those that were eliminated after it.
pub(super) struct Conditional {
    pub real: usize,
    /// Its reals are sorted.
    pub mean: Form,
    pub variance: Wide,
}

pub(super) struct Cholesky {
    /// In the order of elimination.
    pub steps: Vec<Conditional>,
    /// The log of the integral.
    pub log_mass: f64,
    /// For each variable. They are zero for one that is not integrated.
    pub means: Vec<Wide>,
    pub variances: Vec<Wide>,
    /// For each variable, its covariance with each real of its conditional mean.
    covariances: Vec<Vec<(usize, Wide)>>,
}

/// The exponent `constant + <slopes, x> - <x, precision x> / 2`.
struct Exponent<'a> {
    constant: Wide,
    slopes: Vec<Wide>,
    diagonal: Vec<Wide>,
    /// The other entries of each row.
    rows: Vec<FxHashMap<usize, Wide>>,
    /// How many of those were ever made.
    entries: usize,
    budget: &'a Budget,
}

impl Exponent<'_> {
    /// Adds a product of two forms.
    fn add(&mut self, scale: Wide, [left, right]: [&Form; 2]) -> Result<()> {
        self.constant += scale * left.constant * right.constant;
        for (own, other) in [(left, right), (right, left)] {
            own.slopes.iter().for_each(|&(at, by)| self.slopes[at] += scale * by * other.constant);
        }
        self.bend(scale, [&left.slopes, &right.slopes])?;
        self.bend(scale, [&right.slopes, &left.slopes])
    }

    /// Takes a multiple of an outer product from the precision.
    fn bend(&mut self, scale: Wide, [left, right]: [&Slopes; 2]) -> Result<()> {
        for &(at, by) in left {
            let (row, by) = (&mut self.rows[at], scale * by);
            let before = row.len();
            for &(other, times) in right {
                *if other == at { &mut self.diagonal[at] } else { row.entry(other).or_default() } -=
                    by * times;
            }
            self.entries += row.len() - before;
            if self.entries as f64 * BYTES_PER_ENTRY > self.budget.memory.0 {
                let limit = self.budget.memory;
                return Err(Error::OutOfBudget(format!("a Gaussian outgrew the memory limit of {limit}")));
            }
            self.budget.check()?;
        }
        Ok(())
    }

    /// Integrates over a real; `None` unless the exponent falls along it.
    fn eliminate(&mut self, real: usize) -> Result<Option<Conditional>> {
        let (pivot, slope) = (self.diagonal[real], self.slopes[real]);
        if !(1e-200..1e200).contains(&pivot.high) {
            return Ok(None);
        }
        let variance = Wide::ONE / pivot;
        let row = std::mem::take(&mut self.rows[real]);
        let mut slopes: Vec<_> = row.into_iter().map(|(other, entry)| (other, -entry * variance)).collect();
        slopes.sort_unstable_by_key(|own| own.0);
        let mean = Form { constant: slope * variance, slopes };
        self.constant += (slope * mean.constant + Wide::new((TAU * variance.high).ln())) * Wide::new(0.5);
        for &(other, by) in &mean.slopes {
            self.rows[other].remove(&real);
            self.slopes[other] += slope * by;
        }
        self.bend(pivot, [&mean.slopes; 2])?;
        Ok(Some(Conditional { real, mean, variance }))
    }
}

impl Cholesky {
    /// The exponential of a quadratic in some of `count` variables. `None` unless it falls in every direction, by a
    /// margin that rounding cannot touch.
    pub fn new(
        quadratic: &Quadratic,
        reals: &[usize],
        count: usize,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let zeros = || vec![Wide::default(); count];
        let mut exponent = Exponent {
            constant: Wide::default(),
            slopes: zeros(),
            diagonal: zeros(),
            rows: vec![FxHashMap::default(); count],
            entries: 0,
            budget,
        };
        quadratic.products.iter().try_for_each(|(scale, forms)| exponent.add(*scale, forms.each_ref()))?;
        let mut queue: BTreeSet<_> = reals.iter().map(|&real| (exponent.rows[real].len(), real)).collect();
        let mut steps = Vec::with_capacity(reals.len());
        while let Some((_, real)) = queue.pop_first() {
            budget.advance(1.0)?;
            exponent.rows[real]
                .keys()
                .for_each(|&other| _ = queue.remove(&(exponent.rows[other].len(), other)));
            let Some(step) = exponent.eliminate(real)? else { return Ok(None) };
            queue.extend(step.mean.slopes.iter().map(|&(other, _)| (exponent.rows[other].len(), other)));
            steps.push(step);
        }
        let (log_mass, covariances) = (exponent.constant.high, vec![Vec::new(); count]);
        let mut factor = Self { steps, log_mass, means: zeros(), variances: zeros(), covariances };
        factor.find_moments(budget)?;
        Ok((factor.doubt(quadratic) <= TOLERANCE).then_some(factor))
    }

    fn find_moments(&mut self, budget: &Budget) -> Result<()> {
        for at in (0..self.steps.len()).rev() {
            let Conditional { real, ref mean, variance } = self.steps[at];
            let mut own = Vec::with_capacity(mean.slopes.len());
            for &(other, _) in &mean.slopes {
                budget.check()?;
                let known = self.looked_up(&mean.slopes, &[(other, Wide::ONE)]);
                own.push((other, known.expect("the reals of a step meet again in a later one")));
            }
            let spread: Wide = mean.slopes.iter().zip(&own).map(|(slope, own)| slope.1 * own.1).sum();
            self.means[real] = mean.at(&self.means);
            (self.variances[real], self.covariances[real]) = (variance + spread, own);
        }
        Ok(())
    }

    /// How much rounding may have changed the exponent, within a deviation of the mean.
    fn doubt(&self, quadratic: &Quadratic) -> f64 {
        let moments = self.means.iter().zip(&self.variances);
        let reach: Vec<_> = moments.map(|(mean, variance)| mean.high.abs() + variance.high.sqrt()).collect();
        let written =
            quadratic.products.iter().map(|(by, [a, b])| by.high.abs() * a.size(&reach) * b.size(&reach));
        let made = self
            .steps
            .iter()
            .map(|own| (reach[own.real] + own.mean.size(&reach)).powi(2) / own.variance.high);
        let addends = (quadratic.products.len() + self.steps.len()).min(MOST_ADDENDS);
        (ROUNDING + ADDITION * addends as f64) * written.chain(made).sum::<f64>()
    }

    pub fn covariance(&self, left: &Slopes, right: &Slopes) -> Wide {
        let known = (left.len() * right.len() <= FEW_PAIRS).then(|| self.looked_up(left, right)).flatten();
        known.unwrap_or_else(|| dot(left, &self.covariances_with(right)))
    }

    /// `None` if two of the reals met in no step.
    fn looked_up(&self, left: &Slopes, right: &Slopes) -> Option<Wide> {
        let listed = |real: usize, other: usize| {
            let own = &self.covariances[real];
            Some(own[own.binary_search_by_key(&other, |entry| entry.0).ok()?].1)
        };
        let pair =
            |a, b| if a == b { Some(self.variances[a]) } else { listed(a, b).or_else(|| listed(b, a)) };
        left.iter()
            .flat_map(|&(a, by)| right.iter().map(move |&(b, times)| Some(by * times * pair(a, b)?)))
            .sum()
    }

    /// The covariance of each variable with a form.
    fn covariances_with(&self, slopes: &Slopes) -> Vec<Wide> {
        let mut values = vec![Wide::default(); self.means.len()];
        slopes.iter().for_each(|&(real, by)| values[real] = by);
        for step in &self.steps {
            let own = values[step.real];
            step.mean.slopes.iter().for_each(|&(other, by)| values[other] += own * by);
        }
        for step in self.steps.iter().rev() {
            values[step.real] = values[step.real] * step.variance + dot(&step.mean.slopes, &values);
        }
        values
    }

    /// The memory in use.
    pub fn bytes(&self) -> f64 {
        self.steps.iter().map(|step| BYTES_PER_ENTRY * (3 + 2 * step.mean.slopes.len()) as f64).sum()
    }
}

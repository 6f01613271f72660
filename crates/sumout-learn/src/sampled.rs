//! The gradient of the log-likelihood from Gibbs chains, which go on from one pass to the next.
//!
//! Only the model with nothing observed is sampled. The rows stay exact, since observing most cells makes them easy.
//! How far the chains' means differ says what their draws are worth.

use sumout_compile::Substitution;
use sumout_model::{Budget, Diagnostics, Error, Evidence, Result};
use sumout_sample::{Persistent, r_hat};

use crate::optimiser::{MAX_DENSE, Matrix, Sampled, Scatter, Slope};
use crate::passes::{Bound, Passes, Rows};

/// The least draws of a pass, in all and for each parameter.
const LEAST_DRAWS: (usize, usize) = (1024, 8);
/// The most values that the chains hand over at a time.
const BATCH: usize = 1 << 21;
/// The step of the differences that give the missing information, in standard deviations of a feature.
const STEP: f64 = 1e-4;

pub(crate) struct Chains<'a> {
    passes: &'a Passes<'a>,
    rows: &'a Rows<'a>,
    budget: Budget,
    chains: Persistent,
    /// The missing information, and the effort at which it was measured.
    missing: Option<(usize, Matrix)>,
    /// For each parameter, the least and the greatest of its feature in any draw.
    extremes: Vec<[f64; 2]>,
    /// Of the last pass.
    pub diagnostics: Diagnostics,
    /// Whether the sampler has refused the model at some point.
    pub was_refused: bool,
}

impl<'a> Chains<'a> {
    pub fn new(passes: &'a Passes<'a>, rows: &'a Rows<'a>, budget: Budget) -> Self {
        let diagnostics =
            Diagnostics { estimator: "gibbs", replicates: 0, effective_sample_size: 0.0, r_hat: None };
        Self {
            passes,
            rows,
            budget,
            chains: Persistent::default(),
            missing: None,
            extremes: Vec::new(),
            diagnostics,
            was_refused: false,
        }
    }

    /// The parameters whose feature the data has only at an end of all that was drawn, with that end's sign.
    pub fn runaways(&self) -> Vec<(usize, f64)> {
        let data = self.rows.data;
        let end = |&(statistic, at): &(usize, usize)| {
            let (mean, [least, most]) = (data.sums[statistic] / data.rows as f64, *self.extremes.get(at)?);
            (least < most && (mean == least || mean == most)).then_some((at, mean - least.midpoint(most)))
        };
        let is_concave = self.passes.family.is_linear() && data.partial.len() == 0;
        self.passes.family.linear().iter().filter(|_| is_concave).filter_map(end).collect()
    }

    /// The mean and the covariance of the features, and the draws that they are worth.
    fn draw(&mut self, bound: &Bound<'_>, effort: usize) -> Result<(Vec<f64>, Matrix, f64)> {
        let (passes, size) = (self.passes, bound.point.len());
        let model = passes.model(bound)?;
        let substitution = Substitution::new(model, &Evidence::default(), &passes.budget)?;
        let least = LEAST_DRAWS.0.max(if size > MAX_DENSE { 0 } else { LEAST_DRAWS.1 * size });
        let reader = passes.features.reader_of(model, |_| true);
        let (mut scatter, mut scattered, mut sums, mut scratch) =
            (Scatter::new(size), 0, Vec::new(), Vec::new());
        self.extremes.resize(size, [f64::INFINITY, f64::NEG_INFINITY]);
        let batch = BATCH / model.variables.len().max(1);
        let sampled = substitution.as_ref().map_or(model, |own| &own.model);
        self.chains.run(sampled, effort * least, batch, &self.budget, |chain, points| {
            for point in points.iter_mut() {
                passes.features.defined().for_each(|(real, _)| point[real.index()] = f64::NAN);
                passes.features.define(point, &mut scratch);
            }
            sums.resize(sums.len().max(chain + 1), (0.0, vec![0.0; size]));
            let (count, sums) = &mut sums[chain];
            // A covariance costs far more than a mean, and needs fewer draws.
            let stride = if size > 64 { effort.div_ceil(4) } else { 1 };
            passes.scores(bound, points.iter().map(Vec::as_slice), &reader, |score| {
                *count += 1.0;
                for ((sum, &own), [least, most]) in sums.iter_mut().zip(&*score).zip(&mut self.extremes) {
                    (*sum, *least, *most) = (*sum + own, least.min(own), most.max(own));
                }
                scattered += 1;
                if scattered % stride == 0 {
                    scatter.add(score);
                }
            });
        })?;
        let (covariance, chains) = (scatter.covariance(), sums.len() as f64);
        let draws: f64 = sums.iter().map(|own| own.0).sum();
        let mean: Vec<_> =
            (0..size).map(|at| sums.iter().map(|own| own.1[at]).sum::<f64>() / draws).collect();
        let share = |at: usize| {
            let between: f64 = sums.iter().map(|(count, sums)| (sums[at] / count - mean[at]).powi(2)).sum();
            Some(between / (chains - 1.0) / covariance.get(at, at)).filter(|own| own.is_finite())
        };
        // The largest of many noisy shares is about half as large again as the truth.
        let shares: Vec<_> = (0..size).filter_map(share).collect();
        let (largest, average) =
            (shares.iter().copied().fold(0.0, f64::max), shares.iter().sum::<f64>() / size as f64);
        let effective = (chains / average.max(largest / 1.5)).min(draws);
        let r_hat = Some(r_hat(1.0, 1.0 - largest));
        self.diagnostics = Diagnostics {
            replicates: sums.len(),
            effective_sample_size: effective,
            r_hat,
            ..self.diagnostics
        };
        Ok((mean, covariance, effective))
    }

    /// The covariance of the features given each row, summed, by differences of the rows' gradient.
    fn measure_missing(&self, point: &[f64], gradient: &[f64], covariance: &Matrix) -> Result<Matrix> {
        let column = |at: usize| {
            let (mut moved, step) = (point.to_vec(), STEP / covariance.get(at, at).sqrt().max(1e-150));
            if covariance.get(at, at) <= 0.0 {
                return Ok(vec![0.0; point.len()]);
            }
            moved[at] += step;
            let bound = self.passes.bind(&moved, self.rows.data)?;
            let there = self.passes.rows(self.rows, &bound)?.value(&bound.natural, point.len()).gradient;
            Ok(there.iter().zip(gradient).map(|(there, here)| (there - here) / step).collect())
        };
        let columns = (0..point.len()).map(column).collect::<Result<Vec<Vec<f64>>>>()?;
        Ok(Matrix::from_fn(point.len(), |row, column| columns[row][column].midpoint(columns[column][row])))
    }
}

impl Sampled for Chains<'_> {
    fn slope(&mut self, point: &[f64], effort: usize) -> Result<Slope> {
        let (data, size) = (self.rows.data, point.len());
        let (bound, rows) = (self.passes.bind(point, data)?, data.rows as f64);
        let observed = self.passes.rows(self.rows, &bound)?.value(&bound.natural, size).gradient;
        let drawn = self.draw(&bound, effort);
        self.was_refused |= matches!(drawn, Err(Error::Unsupported(_)));
        let (mean, covariance, effective) = drawn?;
        let is_due = effort > 1 && self.missing.as_ref().is_none_or(|known| known.0 < effort);
        if is_due && data.partial.len() > 0 && covariance.is_dense() && self.passes.family.is_linear() {
            self.missing = Some((effort, self.measure_missing(point, &observed, &covariance)?));
        }
        let gradient: Vec<_> = observed.iter().zip(mean).map(|(own, mean)| own - rows * mean).collect();
        let mut information = covariance.scaled(rows);
        for (at, slope) in gradient.iter().enumerate() {
            // A feature that no draw has shown still needs a length for its step.
            let own = information.diagonal_mut(at);
            *own = if *own > 0.0 || slope.abs() < 1e-9 * observed[at].abs() {
                *own
            } else {
                slope * slope / rows
            };
        }
        Ok(Slope {
            gradient,
            information,
            missing: self.missing.clone().map(|own| own.1),
            noise: rows / effective,
        })
    }
}

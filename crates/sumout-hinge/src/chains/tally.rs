//! What the chains have seen of some quantities, in memory that does not grow with their length.
//!
//! Sweeps are gathered in batches, and when those are too many, neighbours are joined. Every sweep counts in the moments.
//! The standard error comes from the autocorrelation of the batch means, and the quantiles from one draw of each batch.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use sumout_model::{Accuracy, Guarantee, Marginal, QUANTILE_LEVELS};
use sumout_sample::{Histogram, Mixing};

use super::{CHAINS, Lanes};

/// The first of so many equal parts of a run is left out, as its warm-up.
const WARM_UP: usize = 6;

/// Errors are widened by so much, since a run stops when they are small by chance.
const CAUTION: f64 = 1.05;

/// Fewer draws give no quantiles.
const FEWEST_DRAWS: usize = 80;

/// The most bins of a histogram.
const BINS: usize = 24;

/// Of one quantity, less its origin.
#[derive(Clone, Copy, Default)]
struct Batch {
    sums: Lanes,
    squares: f64,
    magnitudes: f64,
    last: [f32; CHAINS],
}

pub(crate) struct Tally {
    /// The first value of each quantity, so that its variance does not cancel.
    origins: Vec<f64>,
    /// For each batch, each quantity.
    batches: Vec<Vec<Batch>>,
    /// For each batch, how many draws of each chain counted.
    counts: Vec<Lanes>,
    most_batches: usize,
    /// The sweeps in a full batch.
    stride: usize,
    pub sweeps: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub mean: f64,
    pub variance: f64,
    pub magnitude: f64,
    pub error: f64,
    pub effective_size: f64,
    pub r_hat: f64,
}

impl Tally {
    /// The least memory for each quantity.
    pub const BYTES: usize = 96 * size_of::<Batch>();

    /// Few quantities get more batches, and so finer quantiles.
    pub fn new(quantities: usize) -> Self {
        let most_batches = 96 * (512 / quantities.max(1)).clamp(1, 16);
        Self {
            origins: Vec::new(),
            batches: Vec::new(),
            counts: Vec::new(),
            most_batches,
            stride: 1,
            sweeps: 0,
        }
    }

    /// A draw counts if its chain has 1 in `counted`, and not if it has 0.
    pub fn add(&mut self, values: &[Lanes], counted: &Lanes) {
        if self.sweeps == 0 {
            self.origins = values.iter().map(|own| if own[0].is_finite() { own[0] } else { 0.0 }).collect();
        } else if self.sweeps == self.stride * self.most_batches {
            self.join();
        }
        if self.sweeps.is_multiple_of(self.stride) {
            self.batches.push(vec![Batch::default(); values.len()]);
            self.counts.push([0.0; CHAINS]);
        }
        self.counts[self.sweeps / self.stride].iter_mut().zip(counted).for_each(|(count, own)| *count += own);
        let masked = |values: Lanes, otherwise: f64| -> Lanes {
            from_fn(|at| if counted[at] == 0.0 { otherwise } else { values[at] })
        };
        for ((batch, values), origin) in
            self.batches[self.sweeps / self.stride].iter_mut().zip(values).zip(&self.origins)
        {
            let shifted = masked(values.map(|value| value - origin), 0.0);
            batch.sums = from_fn(|at| batch.sums[at] + shifted[at]);
            batch.squares += shifted.iter().map(|own| own * own).sum::<f64>();
            batch.magnitudes += masked(*values, 0.0).iter().map(|own| own.abs()).sum::<f64>();
            batch.last = masked(shifted, f64::NAN).map(|own| own as f32);
        }
        self.sweeps += 1;
    }

    fn join(&mut self) {
        let mut batches = std::mem::take(&mut self.batches).into_iter();
        while let (Some(first), Some(mut second)) = (batches.next(), batches.next()) {
            for (earlier, later) in first.iter().zip(&mut second) {
                later.sums = from_fn(|at| earlier.sums[at] + later.sums[at]);
                later.squares += earlier.squares;
                later.magnitudes += earlier.magnitudes;
            }
            self.batches.push(second);
        }
        self.counts = self.counts.chunks(2).map(|pair| from_fn(|at| pair[0][at] + pair[1][at])).collect();
        self.stride *= 2;
    }

    /// An even number of full batches, after the warm-up.
    fn kept(&self) -> Range<usize> {
        let full = self.sweeps / self.stride;
        full - (full - full / WARM_UP) / 2 * 2..full
    }

    /// The draws that a summary rests on.
    pub fn draws(&self) -> f64 {
        self.counts[self.kept()].as_flattened().iter().sum()
    }

    pub fn summary(&self, quantity: usize) -> Summary {
        let (count, draws) = (self.kept().len(), self.draws());
        let batches = self.batches[self.kept()].iter().map(|all| &all[quantity]);
        let [sum, squares, magnitudes] = batches.clone().fold([0.0; 3], |[sum, squares, magnitudes], own| {
            [sum + own.sums.iter().sum::<f64>(), squares + own.squares, magnitudes + own.magnitudes]
        });
        // How far each batch pulls the mean, which is a ratio if some draws do not count.
        let (mean, mut pulls, scale) =
            (sum / draws, vec![0.0; count * CHAINS], (count * CHAINS) as f64 / draws);
        for (at, (batch, counts)) in batches.zip(&self.counts[self.kept()]).enumerate() {
            (0..CHAINS).for_each(|chain| {
                pulls[chain * count + at] = scale * (batch.sums[chain] - mean * counts[chain])
            });
        }
        let variance = (squares / draws - mean * mean).max(0.0);
        let (origin, magnitude) = (self.origins[quantity], magnitudes / draws);
        let mut summary = Summary {
            mean: origin + mean,
            variance,
            magnitude,
            error: 0.0,
            effective_size: draws,
            r_hat: 1.0,
        };
        let spread = (pulls.iter().map(|own| own * own).sum::<f64>() / pulls.len() as f64).sqrt();
        if spread > 1e-13 * magnitude && variance > 0.0 {
            let Mixing { r_hat, effective_size } = Mixing::of_batches(&pulls, count / 2, variance);
            summary = Summary {
                error: CAUTION * (variance / effective_size).sqrt(),
                effective_size,
                r_hat,
                ..summary
            };
        }
        summary
    }

    /// The posterior of a quantity that lies in a range.
    pub fn marginal(&self, quantity: usize, summary: &Summary, [lower, upper]: [f64; 2]) -> Marginal {
        let mut draws: Vec<f32> =
            self.batches[self.kept()].iter().flat_map(|all| all[quantity].last).collect();
        draws.retain(|draw| !draw.is_nan());
        let (mean, variance) = (summary.mean.clamp(lower, upper), summary.variance);
        if draws.len() < FEWEST_DRAWS {
            return Marginal::Real { mean, variance, quantiles: None, distribution: None };
        }
        draws.sort_unstable_by(f32::total_cmp);
        let quantile = |level: f64| {
            let place = level * (draws.len() - 1) as f64;
            let [below, above] = [place.floor(), place.ceil()].map(|at| f64::from(draws[at as usize]));
            (self.origins[quantity] + below + place.fract() * (above - below)).clamp(lower, upper)
        };
        let (least, width) = (quantile(0.0), quantile(1.0) - quantile(0.0));
        let edges: Vec<_> = (0..=BINS).map(|at| least + width * at as f64 / BINS as f64).collect();
        let mut masses = [0.0; BINS];
        for &draw in &draws {
            let bin = (f64::from(draw - draws[0]) / width * BINS as f64) as usize;
            masses[bin.min(BINS - 1)] += 1.0 / draws.len() as f64;
        }
        let histogram = Histogram::new(&edges, &masses).filter(|_| edges.is_sorted_by(|a, b| a < b));
        Marginal::Real {
            mean,
            variance,
            quantiles: Some(QUANTILE_LEVELS.map(quantile)),
            distribution: histogram.map(|own| Arc::new(own) as _),
        }
    }
}

impl Summary {
    pub fn accuracy(&self) -> Accuracy {
        Accuracy {
            guarantee: Guarantee::Estimate,
            std_error: Some(self.error),
            effective_sample_size: Some(self.effective_size),
            r_hat: Some(self.r_hat),
        }
    }
}

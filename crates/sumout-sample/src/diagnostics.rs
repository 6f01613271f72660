//! Whether Markov chains have mixed: the rank-normalised split R-hat and the bulk effective sample size of
//! Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

use std::f64::consts::{SQRT_2, TAU};

/// Chains whose R-hat is above this have not mixed.
pub const MIXED: f64 = 1.05;

/// The R-hat of chains that never move and yet differ. It stands for infinity, which JSON cannot hold.
const STUCK: f64 = 1e3;

/// How well some chains have mixed.
#[derive(Clone, Copy)]
pub struct Mixing {
    /// Near 1, they agree.
    pub r_hat: f64,
    /// How many independent draws they are worth.
    pub effective_size: f64,
}

impl Mixing {
    /// The worst over some quantities. Each chain has a trace of each, and all are of one length, at least 4.
    pub(crate) fn of(chains: &[Vec<Vec<f64>>]) -> Option<Self> {
        let quantity = |at: usize| {
            let half = chains[0][at].len() / 2;
            let draws: Vec<_> = chains.iter().flat_map(|chain| &chain[at][..2 * half]).copied().collect();
            let mut sorted = draws.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            let folded: Vec<_> = draws.iter().map(|draw| (draw - sorted[sorted.len() / 2]).abs()).collect();
            let [bulk, tails] = [draws, folded].map(|draws| {
                let scores = normal_scores(&draws);
                Self::of_batches(&scores, half, moments(&scores).1)
            });
            Self { r_hat: bulk.r_hat.max(tails.r_hat), ..bulk }
        };
        let worse = |a: Self, b: Self| Self {
            r_hat: a.r_hat.max(b.r_hat),
            effective_size: a.effective_size.min(b.effective_size),
        };
        (0..chains.first()?.len()).map(quantity).reduce(worse)
    }

    /// For half chains of one length, end to end. Each value is a draw, or the mean of a batch of draws, and a single
    /// draw has `draw_variance`.
    pub fn of_batches(scores: &[f64], length: usize, draw_variance: f64) -> Self {
        let (n, all) = (length as f64, scores.len() as f64);
        let means: Vec<_> = scores.chunks(length).map(|chain| chain.iter().sum::<f64>() / n).collect();
        let covariance = |lag: usize| {
            let own = |(chain, mean): (&[f64], &f64)| -> f64 {
                chain.iter().zip(&chain[lag..]).map(|(a, b)| (a - mean) * (b - mean)).sum()
            };
            scores.chunks(length).zip(&means).map(own).sum::<f64>() / all
        };
        let (inside, (mean, across)) = (covariance(0), moments(&means));
        let between = across * means.len() as f64 / (means.len() - 1) as f64;
        let (within, variance) = (inside * n / (n - 1.0), inside + between);
        if variance <= 1e-20 * mean * mean {
            return Self { r_hat: 1.0, effective_size: all };
        }
        // Geyer's initial monotone sequence.
        let correlation = |lag: usize| 1.0 - (within - covariance(lag)) / variance;
        let (mut time, mut last) = (-1.0, f64::INFINITY);
        for lag in (0..length - 1).step_by(2) {
            last = last.min(correlation(lag) + correlation(lag + 1));
            if last <= 0.0 {
                break;
            }
            time += 2.0 * last;
        }
        let in_batches = draw_variance - inside - across;
        Self {
            r_hat: r_hat(variance + in_batches, within + in_batches),
            effective_size: all / f64::max(time, 1.0) * draw_variance / (inside + across),
        }
    }
}

/// From the variance of all draws together, and the mean variance within a chain.
pub fn r_hat(total: f64, within: f64) -> f64 {
    (total / within.max(0.0)).sqrt().min(STUCK)
}

/// The mean and the variance.
fn moments(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / values.len() as f64)
}

/// A warning, if an R-hat calls for one.
pub fn poor_mixing(r_hat: Option<f64>, consequence: &str) -> Option<String> {
    let r_hat = r_hat.filter(|&r_hat| r_hat > MIXED)?;
    Some(format!("the Markov chains are poorly mixed (R-hat is {r_hat:.2}), so {consequence}"))
}

/// The normal quantile of each value's rank. Values that differ only by rounding are tied.
fn normal_scores(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut scores, mut below) = (vec![0.0; values.len()], 0.0);
    for tied in order.chunk_by(|&a, &b| values[b] - values[a] <= 1e-14 * values[a].abs()) {
        let rank = below + (tied.len() as f64 + 1.0) / 2.0;
        let score = normal_quantile((rank - 0.375) / (values.len() as f64 + 0.25));
        tied.iter().for_each(|&at| scores[at] = score);
        below += tied.len() as f64;
    }
    scores
}

/// Tukey's approximation, and one step of Newton's method.
fn normal_quantile(level: f64) -> f64 {
    let x = 4.91 * (level.powf(0.14) - (1.0 - level).powf(0.14));
    x - (0.5 * libm::erfc(-x / SQRT_2) - level) * TAU.sqrt() * (0.5 * x * x).exp()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::estimator::Random;

    /// Eight autoregressive chains, of which the first is shifted and scaled.
    fn mixing(correlation: f64, shift: f64, scale: f64) -> Mixing {
        let mut random = Random::seed_from_u64(1);
        let chain = |at: usize| {
            let noise = (0..4000).map(|_| random.random::<f64>() - 0.5);
            let walk = noise.scan(0.0, |x, noise| {
                *x = correlation * *x + noise;
                Some(if at == 0 { shift + scale * *x } else { *x })
            });
            vec![walk.collect()]
        };
        Mixing::of(&(0..8).map(chain).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_effective_size_is_that_of_an_autoregression() {
        let Mixing { r_hat, effective_size } = mixing(0.8, 0.0, 1.0);
        assert!(r_hat < 1.01);
        assert!((effective_size / (32_000.0 * 0.2 / 1.8) - 1.0).abs() < 0.15, "{effective_size}");
    }

    #[test]
    fn a_chain_with_another_mean_or_scale_is_noticed() {
        assert!(mixing(0.0, 0.5, 1.0).r_hat > MIXED);
        assert!(mixing(0.0, 0.0, 5.0).r_hat > MIXED);
    }
}

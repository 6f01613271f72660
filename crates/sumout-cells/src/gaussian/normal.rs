//! The normal distribution of one real.

use std::f64::consts::{SQRT_2, TAU};

use sumout_model::Distribution;

#[derive(Debug)]
pub(super) struct Normal {
    pub mean: f64,
    pub deviation: f64,
    /// The declared bounds, which cut off no mass worth counting.
    pub range: [f64; 2],
}

fn density(score: f64) -> f64 {
    (-score * score / 2.0).exp() / TAU.sqrt()
}

fn share_below(score: f64) -> f64 {
    libm::erfc(-score / SQRT_2) / 2.0
}

/// The quantile of a share of at most 1/2, by Newton's method on the log of the distribution function. That is
/// concave, so the steps rise steadily from a start below.
fn lower_score(share: f64) -> f64 {
    let step = |score: f64, _| {
        let below = share_below(score);
        score + (share / below).ln() * below / density(score)
    };
    (0..10).fold(-(-2.0 * (2.0 * share).ln()).sqrt(), step)
}

impl Distribution for Normal {
    fn pdf(&self, x: f64) -> f64 {
        let is_inside = (self.range[0]..=self.range[1]).contains(&x);
        if is_inside { density((x - self.mean) / self.deviation) / self.deviation } else { 0.0 }
    }

    fn cdf(&self, x: f64) -> f64 {
        if x <= self.range[0] { 0.0 } else { share_below((x - self.mean) / self.deviation) }
    }

    fn quantile(&self, probability: f64) -> f64 {
        let score = match probability {
            ..=0.0 => f64::NEG_INFINITY,
            1.0.. => f64::INFINITY,
            ..=0.5 => lower_score(probability.max(1e-300)),
            _ => -lower_score(1.0 - probability),
        };
        (self.mean + self.deviation * score).clamp(self.range[0], self.range[1])
    }
}

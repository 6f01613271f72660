//! The nodes at which one run interpolates and integrates. The two runs have different ones.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::{LazyLock, OnceLock};

use super::lanes::{LANES, Lanes, combine};

/// The rule of each run.
pub(super) static RULES: LazyLock<[Rule; 2]> = LazyLock::new(|| [Rule::new(LANES), Rule::new(LANES - 1)]);

/// Nodes on [-1, 1], ascending. Lanes past `count` repeat the last node, with no weight.
pub(super) struct Rule {
    pub count: usize,
    /// Chebyshev nodes of the first kind, which avoid the ends.
    pub fit_nodes: Lanes,
    /// For each of them, what its value adds to each Chebyshev coefficient.
    to_series: [Lanes; LANES],
    /// ln(1 + t) and ln(1 - t) at them, as Chebyshev series.
    pub zero_series: [Lanes; 2],
    pub gauss_nodes: Lanes,
    pub gauss_weights: Lanes,
    /// The weights that give the last two Legendre coefficients from the values at the Gauss nodes.
    pub gauss_tail: [Lanes; 2],
}

impl Rule {
    /// The Chebyshev series through values at the nodes of a fit.
    pub fn series(&self, values: &Lanes) -> Lanes {
        // Transforming the differences from one value keeps a large constant out of the rounding errors.
        let middle = values[LANES / 2];
        let mut series = combine(&self.to_series, &values.map(|value| value - middle));
        series[0] += middle;
        series
    }

    fn new(count: usize) -> Self {
        let n = count as f64;
        let used = |lane: usize| f64::from(lane < count);
        // The cosine of a multiple of pi / 2n, with the angle reduced exactly.
        let cosine = |multiple: usize| {
            let folded = (multiple % (4 * count)).abs_diff(2 * count);
            (PI * (folded as f64 - n) / (2.0 * n)).sin()
        };
        let odd = |lane: usize| 2 * (count - 1 - lane.min(count - 1)) + 1;
        let fit_nodes: Lanes = from_fn(|lane| cosine(odd(lane)));
        let to_series = from_fn(|lane| {
            from_fn(|degree| {
                used(lane) * used(degree) * cosine(degree * odd(lane)) * f64::from(1 + u8::from(degree > 0))
                    / n
            })
        });
        let gauss_nodes: Lanes = from_fn(|lane| gauss_node(count, lane.min(count - 1)).0);
        let gauss_weights: Lanes = from_fn(|lane| used(lane) * gauss_node(count, lane.min(count - 1)).1);
        let total: f64 = gauss_weights.iter().sum();
        let tail = |degree| from_fn(|lane| gauss_weights[lane] * legendre(degree, gauss_nodes[lane]).0 * n);
        let zero_series = [1.0, -1.0].map(|side| combine(&to_series, &fit_nodes.map(|t| (side * t).ln_1p())));
        Self {
            count,
            fit_nodes,
            to_series,
            zero_series,
            gauss_nodes,
            gauss_weights: gauss_weights.map(|weight| weight * (2.0 / total)),
            gauss_tail: [count - 1, count - 2].map(tail),
        }
    }
}

/// The nodes and weights of a Gauss rule on [0, 1].
pub fn gauss_legendre(count: usize) -> Vec<[f64; 2]> {
    /// The short rules are asked for again and again.
    static KNOWN: [OnceLock<Vec<[f64; 2]>>; 128] = [const { OnceLock::new() }; 128];
    let make = || {
        (0..count)
            .map(|at| gauss_node(count, at))
            .map(|(t, weight)| [(1.0 + t) / 2.0, weight / 2.0])
            .collect()
    };
    KNOWN.get(count).map_or_else(make, |known| known.get_or_init(make).clone())
}

/// One node of a Gauss rule on [-1, 1], and its weight.
fn gauss_node(count: usize, at: usize) -> (f64, f64) {
    let guess = -(PI * (at as f64 + 0.75) / (count as f64 + 0.5)).cos();
    let t = (0..6).fold(guess, |t, _| t - legendre(count, t).0 / legendre(count, t).1);
    (t, 2.0 / ((1.0 - t) * (1.0 + t) * legendre(count, t).1.powi(2)))
}

/// A Legendre polynomial and its derivative, inside (-1, 1).
fn legendre(degree: usize, t: f64) -> (f64, f64) {
    let step = |(before, value): (f64, f64), k: usize| {
        (value, ((2 * k - 1) as f64 * t * value - (k - 1) as f64 * before) / k as f64)
    };
    let (before, value) = (1..=degree).fold((0.0, 1.0), step);
    (value, degree as f64 * (before - t * value) / ((1.0 - t) * (1.0 + t)))
}

/// Nodes on [-1, 1], moved to an interval. Each is measured from its nearer end, to keep that distance precise.
pub(super) fn spread(nodes: &Lanes, from: f64, to: f64) -> Lanes {
    let half = (to - from) / 2.0;
    nodes.map(|t| if t < 0.0 { from + half * (1.0 + t) } else { to - half * (1.0 - t) })
}

#[cfg(test)]
mod tests {
    use super::super::lanes::{chebyshev, dot};
    use super::*;

    #[test]
    fn both_rules_interpolate_and_integrate_an_exponential() {
        for rule in &*RULES {
            let series = rule.series(&rule.fit_nodes.map(|t| (2.0 * t).exp()));
            let values = chebyshev(&series, &rule.gauss_nodes);
            assert!((dot(&values, &rule.gauss_weights) - 2f64.sinh()).abs() < 1e-14);
            assert!(rule.gauss_tail.iter().all(|tail| dot(&values, tail).abs() < 1e-12));
            assert!(rule.fit_nodes.is_sorted() && rule.gauss_nodes.is_sorted());
        }
    }
}

//! The estimated distribution of a real: uniform within each bin.

use std::sync::Arc;

use sumout_model::Distribution;

/// An unbounded bin is left out if it has less mass than this.
const NEGLIGIBLE: f64 = 1e-6;

/// Bins between increasing edges.
#[derive(Debug)]
pub struct Histogram {
    edges: Vec<f64>,
    /// The probability below each edge.
    below: Vec<f64>,
}

impl Histogram {
    /// `None` if an unbounded bin has some of the mass.
    pub fn new(all_edges: &[f64], masses: &[f64]) -> Option<Self> {
        let edges: Vec<_> = all_edges.iter().copied().filter(|edge| edge.is_finite()).collect();
        let mut below = vec![0.0];
        for (bin, mass) in
            masses[usize::from(all_edges[0].is_infinite())..][..edges.len() - 1].iter().enumerate()
        {
            below.push(below[bin] + mass);
        }
        let total = below[edges.len() - 1];
        below.iter_mut().for_each(|below| *below /= total);
        (total > 1.0 - NEGLIGIBLE).then_some(Self { edges, below })
    }

    /// The mixture of some parts with these shares. `None` if one that has some of the mass has no histogram.
    pub(crate) fn mixture(parts: &[(f64, Option<Arc<Self>>)]) -> Option<Self> {
        let parts = parts.iter().filter(|(share, _)| *share > NEGLIGIBLE);
        let parts: Vec<_> =
            parts.map(|(share, part)| Some((share, part.as_ref()?))).collect::<Option<_>>()?;
        let mut edges: Vec<_> = parts.iter().flat_map(|(_, part)| &part.edges).copied().collect();
        edges.sort_unstable_by(f64::total_cmp);
        edges.dedup();
        let total: f64 = parts.iter().map(|(share, _)| *share).sum();
        let below =
            |&edge: &f64| parts.iter().map(|(share, part)| *share * part.cdf(edge)).sum::<f64>() / total;
        Some(Self { below: edges.iter().map(below).collect(), edges })
    }

    /// The bin in which a sorted list of one number for each edge reaches a value.
    fn bin(ends: &[f64], is_before: impl Fn(f64) -> bool) -> usize {
        ends[1..ends.len() - 1].partition_point(|&end| is_before(end))
    }

    fn density(&self, bin: usize) -> f64 {
        (self.below[bin + 1] - self.below[bin]) / (self.edges[bin + 1] - self.edges[bin])
    }
}

impl Distribution for Histogram {
    fn pdf(&self, x: f64) -> f64 {
        let is_inside = (self.edges[0]..=self.edges[self.edges.len() - 1]).contains(&x);
        if is_inside { self.density(Self::bin(&self.edges, |edge| edge <= x)) } else { 0.0 }
    }

    fn cdf(&self, x: f64) -> f64 {
        let (bin, x) = (
            Self::bin(&self.edges, |edge| edge <= x),
            x.clamp(self.edges[0], self.edges[self.edges.len() - 1]),
        );
        (self.below[bin] + (x - self.edges[bin]) * self.density(bin)).min(1.0)
    }

    fn quantile(&self, probability: f64) -> f64 {
        let bin = Self::bin(&self.below, |below| below < probability || below == 0.0);
        (self.edges[bin] + (probability - self.below[bin]) / self.density(bin)).min(self.edges[bin + 1])
    }
}

//! Adaptive Gauss quadrature of functions whose log is smooth, however steep.
//!
//! Only positive terms are added, so a small integral is as accurate as a large one. The log at the nodes
//! bounds what a panel can hold even when its peak falls between them. Panels are split in order of their
//! possible error until that is negligible, so a narrow peak costs the log of its narrowness.

use std::collections::BinaryHeap;

use super::lanes::{self, LANES, Lanes};
use super::rule::{Rule, spread};
use super::scaled::{Scaled, Values, rounding};

/// The log of the relative error at which a panel is done.
const NEGLIGIBLE: f64 = -35.0;
/// A panel whose last Legendre coefficients are under this share of its peak is converging. Gauss's rule is
/// exact to twice the degree, so its error is then about the square of that share.
const CONVERGING: f64 = 1e-3;

/// Rounding leaves a value of this share of its size smooth enough for a panel to be done.
const ABOVE_NOISE: f64 = 1e-6;
/// Sizes have kinks, so they count only where their last coefficients are over this share of their peak.
const UNRESOLVED: f64 = 2e-2;

/// Only noise could need more splits than this, and then the runs disagree.
const MAX_SPLITS: usize = 4000;

/// A function that is smooth within each of some numbered pieces.
pub(super) trait Integrand: Fn(usize, &Lanes) -> Values {}

impl<F: Fn(usize, &Lanes) -> Values> Integrand for F {}

/// A part of one piece.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub piece: usize,
    pub from: f64,
    pub to: f64,
}

/// A span with its integral.
#[derive(Clone, Copy, Debug)]
pub(super) struct Panel {
    pub span: Span,
    pub mass: Scaled,
    /// The last Legendre coefficients, relative to the peak.
    roughness: f64,
    /// The log of the possible error; minus infinity once the panel is done.
    error: f64,
}

impl Rule {
    /// The sum of the integrals over some spans.
    pub fn integrate(&self, spans: impl IntoIterator<Item = Span>, integrand: &impl Integrand) -> Scaled {
        let mut sum = Scaled::ZERO;
        self.subdivide(spans, integrand, |panel| sum = sum + panel.mass);
        sum
    }

    /// Cuts the spans into panels on which one Gauss rule is accurate or the mass is negligible.
    pub fn subdivide(
        &self,
        spans: impl IntoIterator<Item = Span>,
        integrand: &impl Integrand,
        mut emit: impl FnMut(Panel),
    ) {
        let (mut open, mut largest) = (BinaryHeap::new(), Scaled::ZERO);
        let mut file = |panel: Panel, open: &mut BinaryHeap<ByError>, largest: &mut Scaled| {
            if panel.error > f64::NEG_INFINITY {
                return open.push(ByError(panel));
            }
            *largest =
                if panel.mass.log > largest.log && panel.mass.size > 0.0 { panel.mass } else { *largest };
            emit(panel);
        };
        for span in spans.into_iter().filter(|span| span.from < span.to) {
            file(self.panel(span, integrand, 1.0), &mut open, &mut largest);
        }
        let mut splits = 0..MAX_SPLITS + 4 * open.len();
        while let Some(ByError(panel)) = open.pop() {
            let negligible = largest.log + largest.size.ln() + NEGLIGIBLE + rounding(largest.log);
            if panel.error < negligible || splits.next().is_none() {
                file(Panel { error: f64::NEG_INFINITY, ..panel }, &mut open, &mut { largest });
                continue;
            }
            let (span, middle) = (panel.span, panel.span.from.midpoint(panel.span.to));
            for half in [Span { to: middle, ..span }, Span { from: middle, ..span }] {
                file(self.panel(half, integrand, panel.roughness), &mut open, &mut largest);
            }
        }
    }

    /// One Gauss rule. `parent` is the roughness of the panel that this is half of.
    pub fn panel(&self, span: Span, integrand: &impl Integrand, parent: f64) -> Panel {
        let Span { piece, from, to } = span;
        let Values { log, value, size } = integrand(piece, &spread(&self.gauss_nodes, from, to));
        let top = lanes::max(&log);
        let by = if top == lanes::min(&log) { [1.0; LANES] } else { lanes::exp(&log.map(|log| log - top)) };
        let (values, sizes) = (lanes::zip(&value, &by, |a, b| a * b), lanes::zip(&size, &by, |a, b| a * b));
        let half = (to - from) / 2.0;
        let [value, total] = [&values, &sizes].map(|lanes| half * lanes::dot(lanes, &self.gauss_weights));
        let mass = Scaled { log: top, value, size: total };
        let tail_of =
            |lanes: &Lanes| self.gauss_tail.iter().map(|tail| lanes::dot(lanes, tail).abs()).sum::<f64>();
        let mut roughness = tail_of(&values) / lanes::max(&sizes);
        if values != sizes {
            // Values that have cancelled are resolved down to their noise. A factor that vanishes at a narrow peak can
            // still make them look smooth, and then the sizes show the peak.
            let peak = lanes::max(&sizes);
            roughness = tail_of(&values) / lanes::max(&values.map(f64::abs)).max(ABOVE_NOISE * peak);
            if tail_of(&sizes) > UNRESOLVED * peak {
                roughness = roughness.max(tail_of(&sizes) / peak);
            }
        }
        // Roughness that halving does not reduce is rounding noise, and so is all that a tiny span can show.
        let is_noise = (roughness < 1e-5 && roughness > parent / 2.0)
            || half <= 64.0 * f64::EPSILON * from.abs().max(to.abs())
            || half < 1e-290;
        let error =
            if roughness.is_nan() || roughness < 3e-8_f64.max(rounding(top).min(CONVERGING)) || is_noise {
                f64::NEG_INFINITY
            } else if roughness < CONVERGING {
                top + (total * roughness * roughness).ln()
            } else {
                let ceiling =
                    lanes::max(&lanes::zip(&log, &lanes::changes(&log), |log, change| log + change));
                if ceiling - top < rounding(top) {
                    f64::NEG_INFINITY
                } else {
                    ceiling + (2.0 * half * lanes::max(&size)).ln()
                }
            };
        Panel { span, mass, roughness, error }
    }
}

struct ByError(Panel);

impl Ord for ByError {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.error.total_cmp(&other.0.error)
    }
}

impl PartialOrd for ByError {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByError {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByError {}

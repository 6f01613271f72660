//! What is settled before any fit: whether there is mass, whether it is finite, and a window for each real.

use sumout_compile::LocalFactor;
use sumout_model::{Budget, Interval, Rational, Result, VarId};

use super::envelope::{self, Divergence, Envelopes};
use super::frame::Frame;
use super::scaled::Scaled;
use super::support::Supports;
use crate::ledger::Ledger;
use crate::placement::{Placement, Site};
use crate::posterior::Integrator;
use crate::states::count_states;
use crate::structure::Structure;

/// What is left out of Z must be this far under it, in logs: the precision of a double.
const NEGLIGIBLE: f64 = 37.0;
/// How much further down the least double is, which a probability may reach.
const LEAST_DOUBLE: f64 = 745.0;
/// The first guess at how much each real, and each degree of a polynomial, makes the ceiling exceed Z.
const EXCESS_PER_DEGREE: f64 = 40.0;
/// The most that one real or degree can make it exceed Z, if lengths are doubles.
const GREATEST_EXCESS: f64 = 1500.0;
/// The log of the most exponentials in a leaf, and the rounding of their constants.
const TERMS_PER_LEAF: f64 = 9.0;
/// The predicted nanoseconds of one step in one discrete state.
const STEP: f64 = 30_000.0;

/// The predicted nanoseconds of each node, in one run.
pub(crate) fn work(structure: &Structure<'_>) -> Vec<f64> {
    let (tree, variables) = (&structure.tree, structure.density().variables);
    let node = |id| {
        let clique = tree.clique(id);
        let has_real = clique.iter().any(|&variable| variables.is_real(variable));
        count_states(variables, &clique) * if has_real { STEP } else { STEP / 50.0 }
    };
    tree.ids().map(node).collect()
}

/// The exponent does not see volume, so a low and wide mode can outweigh the peak. The *ceiling* is the log of
/// what Z would be if the exponent were at its peak everywhere. Windows that reach a *depth* under the peak
/// leave out at most the ceiling less that depth, which [`Survey::deeper`] holds against the Z that they gave.
pub(super) struct Survey {
    /// For each variable, its window in each run. Empty for the discrete ones.
    windows: Vec<[Interval; 2]>,
    /// For each discrete variable in a leaf, which states have mass in the windows.
    pub possible: Vec<Vec<bool>>,
    focus: Focus,
    /// The depth and the ceiling, if the windows leave out part of the support.
    truncation: Option<(f64, f64)>,
}

/// How a survey chooses its windows.
#[derive(Clone, Copy)]
pub(crate) struct Focus {
    /// Whether bounded reals get windows too, which puts the precision of doubles where the mass is.
    on_peaks: bool,
    /// The degree of the terms that will be multiplied in later.
    degree: u32,
    /// The log of how much less than Z a part may be, and still be asked for.
    tail: f64,
    least_depth: f64,
}

impl Focus {
    /// For Z and samples.
    pub fn bulk(on_peaks: bool) -> Self {
        Self { on_peaks, degree: 0, tail: 0.0, least_depth: 0.0 }
    }

    /// For probabilities however small, and expectations of terms up to a degree.
    pub fn tails(on_peaks: bool, degree: u32) -> Self {
        Self { degree, tail: LEAST_DOUBLE, ..Self::bulk(on_peaks) }
    }
}

impl Survey {
    /// `None` if the support has no volume. Fails if the integral diverges.
    pub fn new(
        structure: &Structure<'_>,
        focus: Focus,
        work: &[f64],
        budget: &Budget,
    ) -> Result<Option<Self>> {
        budget.begin("finding the support", 3.0 * work.iter().sum::<f64>());
        let (density, placement) = (structure.density(), Placement::new(structure));
        let sites: Vec<Option<Site>> =
            density.variables.ids().map(|variable| placement.site(&[variable])).collect();
        let supports = Integrator::new(structure, Supports(Ledger::new(budget)), work, budget).posterior()?;
        if supports.mass.is_empty() {
            return Ok(None);
        }
        let found = supports.beliefs(&sites, |_, belief| {
            Ok(match (belief.real, &belief.entries[0][..]) {
                (Some(_), [first, ..]) => {
                    let upper = belief.entries[0].last().and_then(|last| last.upper.clone());
                    (Interval { lower: first.lower.clone(), upper }, Vec::new())
                }
                _ => {
                    (Interval::default(), belief.entries.iter().map(|support| !support.is_empty()).collect())
                }
            })
        })?;
        drop(supports);
        let (ranges, possible): (Vec<_>, Vec<Vec<bool>>) =
            found.into_iter().map(Option::unwrap_or_default).unzip();
        let is_real =
            |variable: &VarId| sites[variable.index()].is_some() && density.variables.is_real(*variable);
        let reals: Vec<VarId> = density.variables.ids().filter(is_real).collect();
        let windows = ranges.iter().map(|range| [range.clone(), range.clone()]).collect();
        let mut survey = Self { windows, possible, focus, truncation: None };
        if focus.on_peaks || reals.iter().any(|real| is_open(&ranges[real.index()])) {
            let frames: Vec<_> = ranges.iter().map(|range| Frame::around(range, Rational::ONE)).collect();
            survey.truncate(structure, &sites, &reals, &frames, work, budget)?;
        }
        Ok(Some(survey))
    }

    /// Narrows the windows to where the exponent is high.
    fn truncate(
        &mut self,
        structure: &Structure<'_>,
        sites: &[Option<Site>],
        reals: &[VarId],
        frames: &[Frame],
        work: &[f64],
        budget: &Budget,
    ) -> Result<()> {
        budget.begin("finding the mass", 3.0 * work.iter().sum::<f64>());
        let (density, focus) = (structure.density(), self.focus);
        let algebra = Envelopes { frames, ledger: Ledger::new(budget) };
        let envelopes = Integrator::new(structure, algebra, work, budget).posterior()?;
        if let Some(Divergence { is_proved, real }) = envelopes.mass.iter().find_map(|arc| arc.divergent) {
            return Err(if is_proved { structure.diverges(real) } else { structure.may_diverge(real) });
        }
        let degree = |factor: &LocalFactor| f64::from(density.circuit.degree(factor.term));
        let degrees =
            density.factors.iter().map(degree).sum::<f64>() + reals.len() as f64 + f64::from(focus.degree);
        let states = density.free_variables().filter_map(|variable| density.variables.states(variable));
        let summands = states.map(|states| f64::from(states).ln()).sum::<f64>()
            + TERMS_PER_LEAF * structure.groups.len() as f64;
        let guess = NEGLIGIBLE + focus.tail + summands + EXCESS_PER_DEGREE * degrees;
        let (depth, bottom) = (guess.max(focus.least_depth), guess + GREATEST_EXCESS * degrees);
        let found = envelopes.beliefs(sites, |_, belief| {
            let within = |depth: f64| belief.real.and_then(|_| envelope::window(&belief.entries[0], depth));
            let peaks: Vec<f64> = belief.entries.iter().map(envelope::peak).collect();
            Ok(([depth, 1.5 * depth, bottom].map(within), peaks))
        })?;
        let (mut volume, mut reaches) = (0.0, vec![0.0; frames.len()]);
        for &real in reals {
            let (frame, index) = (&frames[real.index()], real.index());
            let [first, second, all] = found[index].as_ref().map_or([None; 3], |found| found.0);
            let windows = &mut self.windows[index];
            let mut extent = windows[0].clone();
            for (range, found) in windows.iter_mut().chain([&mut extent]).zip([first, second, all]) {
                narrow(range, found, frame);
                if is_open(range) {
                    return Err(structure.may_diverge(real));
                }
            }
            let (from, to) = frame.clip(&extent);
            volume += (to - from).max(f64::EPSILON * to.abs()).max(f64::MIN_POSITIVE).ln();
            // A polynomial has coefficients of at most 1, and fewer than 4 times as many with each degree.
            reaches[index] = (4.0 * (1.0 + from.abs().max(to.abs()))).ln();
        }
        for (possible, (_, peaks)) in
            self.possible.iter_mut().zip(&found).filter_map(|(p, f)| Some(p).zip(f.as_ref()))
        {
            let floor = peaks.iter().copied().fold(f64::NEG_INFINITY, f64::max) - depth;
            possible.iter_mut().zip(peaks).for_each(|(possible, &peak)| *possible &= peak > floor);
        }
        let reach =
            |factor: &LocalFactor| factor.scope.iter().map(|id| reaches[id.index()]).fold(0.0, f64::max);
        let polynomials = density.factors.iter().map(|factor| degree(factor) * reach(factor)).sum::<f64>()
            + f64::from(focus.degree) * reaches.iter().copied().fold(0.0, f64::max);
        self.truncation = Some((depth, envelope::peak(&envelopes.mass) + volume + summands + polynomials));
        Ok(())
    }

    /// Whether the windows leave out part of the support.
    pub fn is_truncated(&self) -> bool {
        self.truncation.is_some()
    }

    /// The focus of a survey to take instead, if these windows gave this Z and may have left out too much.
    pub fn deeper(&self, mass: Scaled) -> Option<Focus> {
        let (depth, ceiling) = self.truncation?;
        let needed = ceiling - (mass.log + mass.size.ln()) + NEGLIGIBLE + self.focus.tail;
        let least_depth = if mass.size > 0.0 { 1.01 * needed } else { 16.0 * depth };
        (needed > depth).then_some(Focus { least_depth, ..self.focus })
    }

    /// The frames of a run.
    pub fn frames(&self, run: usize) -> Vec<Frame> {
        (0..self.windows.len() as u32).map(|variable| self.frame(VarId(variable), run)).collect()
    }

    /// The unit of a run differs from that of the other, so that every number rounds differently.
    pub fn frame(&self, variable: VarId, run: usize) -> Frame {
        let unit = if run == 0 { Rational::ONE } else { Rational::from_parts(7.into(), 8u8.into()) };
        Frame::around(&self.windows[variable.index()][run], unit)
    }
}

fn is_open(range: &Interval) -> bool {
    range.lower.is_none() || range.upper.is_none()
}

/// Moves the ends of a range in to a window, except where the window reaches them.
fn narrow(range: &mut Interval, window: Option<(f64, f64)>, frame: &Frame) {
    let Some((from, to)) = window else { return };
    let margin = 1e-3 * (to - from) + 1e-14 * from.abs().max(to.abs());
    let exact = |t: f64| Rational::try_from(t).ok().map(|t| t + &frame.origin);
    if from - margin > frame.window.0 {
        range.lower = exact(from - margin);
    }
    if to + margin < frame.window.1 {
        range.upper = exact(to + margin);
    }
}

//! The weighted sums that a question needs, from one replicate.

use std::ops::Range;

use sumout_compile::{Evaluator, GateId, Lanes};
use sumout_model::VarId;

use crate::density::Density;
use crate::proposal::Proposal;
use crate::ridges::Ridge;
use crate::switches::Joint;

/// What is to be estimated, apart from Z.
#[derive(Clone, Default)]
pub(crate) struct Question {
    /// Terms whose means are wanted, and whether each is the indicator of a formula.
    pub terms: Vec<(GateId, bool)>,
    /// Free variables whose marginals are wanted.
    pub targets: Vec<VarId>,
    /// How many of those, at the end, are only watched, and need no precision.
    pub watched: usize,
    /// The very last targets are the reals of these.
    pub ridges: Vec<Ridge>,
    /// Sets of switches whose joint states are watched.
    pub joints: Vec<Joint>,
    /// Whether the answer will be weighed against those of other strata, so that Z is needed too.
    pub is_part: bool,
}

impl Question {
    pub fn is_only_mass(&self) -> bool {
        self.terms.is_empty() && self.targets.len() == self.watched
    }

    /// The marginals of all the free variables.
    pub fn everything(density: &Density<'_>) -> Self {
        Self { targets: density.free.clone(), ..Self::default() }
    }
}

/// Where each sum is. A term has two: of its value and of its magnitude. A target has its first two moments
/// about its centre, and then one for each bin of its axis. A set of switches has one for each joint state.
pub(crate) struct Layout {
    pub question: Question,
    pub proposal: Proposal,
    pub terms: Evaluator,
    /// For each target, a value near its mean, so that the variance does not cancel.
    pub centres: Vec<f64>,
    pub is_real: Vec<bool>,
    /// Of the targets, and then of the sets of switches.
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(density: &Density<'_>, question: Question, proposal: Proposal) -> Self {
        let gates: Vec<_> = question.terms.iter().map(|term| term.0).collect();
        let mut starts = vec![2 * gates.len()];
        for (at, &target) in question.targets.iter().enumerate() {
            starts.push(starts[at] + 2 + proposal.axis(target).bins());
        }
        for Joint { switches, .. } in &question.joints {
            let states: usize = switches.iter().map(|&switch| proposal.axis(switch).bins()).product();
            starts.push(starts[starts.len() - 1] + states);
        }
        let centres = question.targets.iter().map(|&target| proposal.axis(target).quantile(0.5).0).collect();
        let is_real = question.targets.iter().map(|&target| density.variables.is_real(target)).collect();
        Self {
            terms: Evaluator::of_gates(&density.circuit, &gates),
            question,
            proposal,
            centres,
            is_real,
            starts,
        }
    }

    pub fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// The sums of the set of switches at a position in the question.
    pub fn joint_states(&self, joint: usize) -> Range<usize> {
        self.starts[self.centres.len() + joint]..self.starts[self.centres.len() + joint + 1]
    }

    /// The first sum of the target at a position in the question.
    pub fn moments(&self, target: usize) -> usize {
        self.starts[target]
    }

    pub fn bins(&self, target: usize) -> Range<usize> {
        self.starts[target] + 2..self.starts[target + 1]
    }

    /// The arithmetic operations to tally one point.
    pub fn operations(&self) -> f64 {
        (self.terms.operations() + 4 * self.question.terms.len() + 30 * (self.starts.len() - 1)) as f64
    }

    /// The proposal, moved towards the histograms of a tally. The targets must be the variables to adapt.
    pub fn adapted(&self, tally: &Tally, trust: f64, reserve: f64) -> Proposal {
        let mut proposal = self.proposal.clone();
        for (at, &target) in self.question.targets.iter().enumerate() {
            proposal.axis_mut(target).adapt(&tally.sums[self.bins(at)], trust, reserve);
        }
        proposal
    }
}

/// Sums of weights, and of weights times values, in units of `exp(log_unit)`.
pub(crate) struct Tally {
    pub log_unit: f64,
    /// Of the weights, of their magnitudes, of their squares and of their fourth powers.
    pub total: f64,
    pub magnitude: f64,
    pub squares: f64,
    pub fourths: f64,
    pub sums: Vec<f64>,
    /// For each term, the squares and the fourth powers of what single draws add to its sum.
    pub powers: Vec<[f64; 2]>,
    /// From a Markov chain: for each of some quantities, its successive values.
    pub traces: Vec<Vec<f64>>,
}

impl Tally {
    pub fn new(layout: &Layout) -> Self {
        let sums = vec![0.0; layout.len()];
        Self {
            log_unit: f64::NEG_INFINITY,
            total: 0.0,
            magnitude: 0.0,
            squares: 0.0,
            fourths: 0.0,
            sums,
            powers: vec![[0.0; 2]; layout.question.terms.len()],
            traces: Vec::new(),
        }
    }

    /// Counts weights, and returns them in the units of the sums.
    #[inline]
    pub fn weigh<const N: usize>(&mut self, logs: &[f64; N], signs: &[f64; N]) -> [f64; N] {
        let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if top == f64::NEG_INFINITY {
            return [0.0; N];
        }
        if top > self.log_unit {
            let shrink = (std::mem::replace(&mut self.log_unit, top) - top).exp();
            self.sums.iter_mut().chain([&mut self.total, &mut self.magnitude]).for_each(|sum| *sum *= shrink);
            self.squares *= shrink * shrink;
            self.fourths *= shrink.powi(4);
            self.powers.iter_mut().for_each(|own| *own = [own[0] * shrink * shrink, own[1] * shrink.powi(4)]);
        }
        std::array::from_fn(|lane| {
            let weight =
                if logs[lane] == f64::NEG_INFINITY { return 0.0 } else { (logs[lane] - self.log_unit).exp() };
            self.total += signs[lane] * weight;
            self.magnitude += weight;
            self.squares += weight * weight;
            self.fourths += weight.powi(4);
            signs[lane] * weight
        })
    }

    /// Adds the values at some points, with weights from [`Self::weigh`].
    pub fn add<const N: usize>(
        &mut self,
        layout: &Layout,
        points: &[[f64; N]],
        weights: &[f64; N],
        scratch: &mut Vec<[f64; N]>,
    ) {
        let lanes = || (0..N).filter(|&lane| weights[lane] != 0.0);
        if lanes().next().is_none() {
            return;
        }
        for (term, values) in layout.terms.evaluate(&mut Lanes(points), scratch).enumerate() {
            lanes().for_each(|lane| self.add_term(term, values[lane], weights[lane]));
        }
        for (at, target) in layout.question.targets.iter().enumerate() {
            lanes().for_each(|lane| self.add_target(layout, at, points[target.index()][lane], weights[lane]));
        }
        for joint in 0..layout.question.joints.len() {
            lanes()
                .for_each(|lane| self.add_joint(layout, joint, |id| points[id.index()][lane], weights[lane]));
        }
    }

    #[inline]
    pub fn add_joint(&mut self, layout: &Layout, joint: usize, value: impl Fn(VarId) -> f64, weight: f64) {
        let switches = layout.question.joints[joint].switches.iter();
        let state =
            switches.rfold(0, |state, &id| state * layout.proposal.axis(id).bins() + value(id) as usize);
        self.sums[layout.joint_states(joint).start + state] += weight;
    }

    #[inline]
    pub fn add_target(&mut self, layout: &Layout, target: usize, value: f64, weight: f64) {
        let (at, offset) = (layout.moments(target), value - layout.centres[target]);
        self.sums[at] += weight * offset;
        self.sums[at + 1] += weight * offset * offset;
        let bin = layout.proposal.axis(layout.question.targets[target]).locate(value);
        self.sums[layout.bins(target).start + bin] += weight;
    }

    #[inline]
    fn add_term(&mut self, term: usize, value: f64, weight: f64) {
        let square = (weight * value).powi(2);
        self.sums[2 * term] += weight * value;
        self.sums[2 * term + 1] += weight * value.abs();
        self.powers[term][0] += square;
        self.powers[term][1] += square * square;
    }

    /// Kish's effective sample size of the weights.
    pub fn effective_size(&self) -> f64 {
        if self.squares > 0.0 { self.magnitude * self.magnitude / self.squares } else { 0.0 }
    }

    /// Makes the weights count as so many independent draws, where they are not single points.
    pub fn count_as(&mut self, draws: f64) {
        self.squares = self.magnitude * self.magnitude / draws;
        self.fourths = self.squares * self.squares / draws;
    }
}

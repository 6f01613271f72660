//! Adaptive importance sampling on scrambled Sobol points: annealing with no steps.
//!
//! The proposal starts as the product of the one-variable factors, and pilot draws move it towards the
//! marginals. That can starve a small mode, so a fifth of the points keep to the first proposal, and all are
//! weighted by the mixture (Hesterberg 1995).
//!
//! Each of the two parts of a replicate is one Owen scrambling (Burley 2020), with a random digital shift that makes every
//! point exactly uniform. Each stage has four times the points. It suits models whose support fills much of
//! the box, whatever their width.

use std::sync::Arc;

use rand::RngExt;
use sobol_burley::{NUM_DIMENSION_SETS_4D, sample_4d};
use sumout_model::{Budget, Method, Result, VarId};

use crate::density::Density;
use crate::estimator::{Estimator, Kind, Random};
use crate::proposal::{Proposal, reserve};
use crate::tally::{Layout, Question, Tally};
use crate::weight::{Constraints, LANES, Weight};

/// The points of a replicate in the first stage, and in the last: the length of the sequence.
const FIRST_POINTS: usize = 1 << 10;
const MOST_POINTS: usize = 1 << 16;

/// The rounds of adaptation before a stage, and the replicates' worth of points in each.
const PILOTS: usize = 2;
const PILOT_SIZE: usize = 2;

/// The points from the adapted proposal for each from the first.
const ADAPTED_SHARE: usize = 4;

/// Up to so many joint states of the discrete variables, the first proposal gives them all the same share, so that the
/// first stage visits each. One-variable factors can hide a mode in which many variables change together.
const COVERED_STATES: f64 = 4096.0;

pub(crate) struct Importance<'a> {
    density: &'a Density<'a>,
    weight: Weight<'a>,
    layout: Arc<Layout>,
    /// The first proposal, on the bins of that of the layout.
    broad: Proposal,
    /// From the adapted proposal in a replicate; none before the first stage.
    points: usize,
}

impl<'a> Importance<'a> {
    pub fn new(density: &'a Density<'a>, layout: Arc<Layout>) -> Self {
        let mut broad = layout.proposal.clone();
        let discrete = density.free.iter().filter_map(|&own| Some((own, density.variables.states(own)?)));
        if discrete.clone().map(|own| f64::from(own.1)).product::<f64>() <= COVERED_STATES {
            discrete.for_each(|(variable, _)| broad.axis_mut(variable).reset());
        }
        Self {
            density,
            weight: Weight::new(density, &density.factors, Constraints::Counted),
            broad,
            layout,
            points: 0,
        }
    }

    fn point_cost(&self) -> f64 {
        0.3 * (self.weight.operations() + self.layout.operations())
            + 12.0 * self.density.free.len() as f64
            + 15.0
    }

    /// Adds one replicate to a tally. `broad` has the bins of the layout.
    fn draw(
        &self,
        tally: &mut Tally,
        layout: &Layout,
        broad: &Proposal,
        signed: bool,
        random: &mut Random,
        budget: &Budget,
    ) -> Result<()> {
        let (mut points, mut scratch) = (self.density.points::<LANES>(), Vec::new());
        let parts = [(&layout.proposal, self.points), (broad, self.points / ADAPTED_SHARE)];
        for [(own, count), (other, others)] in [parts, [parts[1], parts[0]]] {
            let (sequence, log_count) = (Sequence::new(&self.density.free, random), (count as f64).ln());
            for start in (0..count).step_by(LANES) {
                budget.check()?;
                let stretches = sequence.fill(start, [own, other], &mut points);
                let (values, mut logs) = (self.weight.at(&points, &mut scratch), [0.0; LANES]);
                for (lane, (log, [own, other])) in logs.iter_mut().zip(stretches).enumerate() {
                    *log = values.enforced(lane)?;
                    if log.is_finite() {
                        *log +=
                            own - log_count - (1.0 + others as f64 / count as f64 * (own - other).exp()).ln();
                    }
                }
                let weights = tally.weigh(&logs, if signed { &values.sign } else { &[1.0; LANES] });
                tally.add(layout, &points, &weights, &mut scratch);
            }
        }
        Ok(())
    }

    fn adapt(&mut self, random: &mut Random, budget: &Budget) -> Result<()> {
        let (density, question) = (self.density, self.layout.question.clone());
        let layout = Layout::new(density, Question::everything(density), self.layout.proposal.clone());
        let mut tally = Tally::new(&layout);
        (0..PILOT_SIZE)
            .try_for_each(|_| self.draw(&mut tally, &layout, &self.broad, false, random, budget))?;
        // The noise of a histogram adds about its bins over its draws to the variance of the weights.
        let trust = tally.effective_size() / (tally.effective_size() + layout.len() as f64);
        let proposal = layout.adapted(&tally, trust, reserve(density));
        self.broad = self.broad.on_bins_of(&proposal);
        self.layout = Arc::new(Layout::new(density, question, proposal));
        Ok(())
    }
}

/// One scrambling of the Sobol sequence.
struct Sequence<'a> {
    variables: &'a [VarId],
    seed: u32,
    shifts: Vec<u64>,
}

impl<'a> Sequence<'a> {
    /// The bits of a coordinate, and how many of them the sequence gives.
    const BITS: u32 = 53;
    const GIVEN: u32 = 23;

    fn new(variables: &'a [VarId], random: &mut Random) -> Self {
        let shifts = variables.iter().map(|_| random.random::<u64>() >> (64 - Self::BITS)).collect();
        Self { variables, seed: random.random(), shifts }
    }

    /// Draws the points from `start` on from the first proposal, and returns minus the log density of each.
    fn fill(
        &self,
        start: usize,
        proposals: [&Proposal; 2],
        points: &mut [[f64; LANES]],
    ) -> [[f64; 2]; LANES] {
        let (mut logs, mut levels) = ([[0.0; 2]; LANES], [[0.0; 4]; LANES]);
        for ((four, shifts), set) in self.variables.chunks(4).zip(self.shifts.chunks(4)).zip(0..) {
            // Past the last dimension the sequence is used again, in another order.
            let seed = self.seed.wrapping_add(set / NUM_DIMENSION_SETS_4D);
            for (levels, index) in levels.iter_mut().zip(start as u32..) {
                *levels = sample_4d(index, set % NUM_DIMENSION_SETS_4D, seed);
            }
            for (at, (&variable, shift)) in four.iter().zip(shifts).enumerate() {
                let (own, other) = (proposals[0].axis(variable), proposals[1].axis(variable));
                for ((value, logs), levels) in points[variable.index()].iter_mut().zip(&mut logs).zip(&levels)
                {
                    let given = (levels[at] * (1 << Self::GIVEN) as f32) as i32 as u64;
                    let bits = (given << (Self::BITS - Self::GIVEN)) ^ shift;
                    let (drawn, stretches) =
                        own.quantile_beside(other, bits as i64 as f64 / (1u64 << Self::BITS) as f64);
                    (*value, *logs) = (drawn, [logs[0] + stretches[0], logs[1] + stretches[1]]);
                }
            }
        }
        logs
    }
}

impl Estimator for Importance<'_> {
    fn forecast(&self, precision: f64) -> f64 {
        let points = (0.1 / (precision * precision)).clamp(4e4, 1e5);
        points * self.point_cost() * (1.0 + self.density.free.len() as f64 / 20.0)
    }

    fn advance(&mut self, random: &mut Random, budget: &Budget) -> Result<bool> {
        if self.points == MOST_POINTS {
            return Ok(false);
        }
        self.points = FIRST_POINTS.max(4 * self.points);
        (0..PILOTS).try_for_each(|_| self.adapt(random, budget))?;
        Ok(true)
    }

    fn kind(&self) -> Kind {
        Kind { method: Method::Sampling, name: "importance", sound_draws: 1000.0, always_advances: false }
    }

    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn cost(&self) -> f64 {
        (self.points + self.points / ADAPTED_SHARE) as f64 * self.point_cost()
    }

    fn memory(&self) -> f64 {
        8.0 * LANES as f64 * (self.density.variables.len() as f64 + self.weight.operations())
    }

    fn replicate(&self, random: &mut Random, budget: &Budget) -> Result<Tally> {
        let mut tally = Tally::new(&self.layout);
        self.draw(&mut tally, &self.layout, &self.broad, true, random, budget)?;
        Ok(tally)
    }
}

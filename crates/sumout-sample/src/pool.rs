//! From replicates to means and standard errors.
//!
//! Only sums are unbiased, so they are averaged before any log or ratio is taken, and the error of a ratio comes
//! from the delta method. Three things keep the errors honest. They are widened as Student's t is, and more,
//! since the work stops when they are small and since heavy tails hide in a sample. They allow for what no draw
//! has hit. And where a few replicates carry nearly all the weight, their spread says little, so the errors are
//! set from the worst case.

use std::ops::Range;
use std::sync::Arc;

use sumout_model::{Diagnostics, Mass};

use crate::diagnostics::{MIXED, Mixing};
use crate::estimate::{Estimate, Quantity, UNSETTLED_ERROR, Value};
use crate::estimator::Kind;
use crate::histogram::Histogram;
use crate::tally::{Layout, Tally};

/// The fewest replicates of any weight that give an estimate.
const FEWEST: f64 = 8.0;

/// What none of n draws hit has a probability under 3 / n, at 95%: two standard errors of this over n.
const UNSEEN: f64 = 1.5;

/// A spread is at least multiplied by this, since the work tends to stop when it is small by chance.
const STOPPING: f64 = 1.1;

/// It is about doubled if it rests on this many replicates, or on this many heavy draws.
const FEW_REPLICATES: f64 = 3.0;
const FEW_DRAWS: f64 = 12.0;

/// Weights can be trusted if they are worth this share of the replicates, or this number.
const SOUND_SHARE: f64 = 0.5;
const SOUND_REPLICATES: f64 = 200.0;

/// The tail of a term is out of sight if its variance rests on fewer draws than this.
const TAIL_DRAWS: f64 = 6.0;

/// The chains that are kept for R-hat.
const CHAINS: usize = 32;

/// Sums over replicates, in units of `exp(log_unit)`.
struct Sums {
    log_unit: f64,
    count: f64,
    /// Each with the sum of its squares.
    total: [f64; 2],
    magnitude: [f64; 2],
    /// The squares and the fourth powers of the weights of single draws.
    squares: f64,
    fourths: f64,
    /// Each sum of the question, its square, and its product with the total.
    entries: Vec<[f64; 3]>,
    /// For each term, the squares and the fourth powers of what single draws add to it.
    powers: Vec<[f64; 2]>,
}

impl Sums {
    fn new(layout: &Layout) -> Self {
        let entries = vec![[0.0; 3]; layout.len()];
        Self {
            log_unit: f64::NEG_INFINITY,
            count: 0.0,
            total: [0.0; 2],
            magnitude: [0.0; 2],
            squares: 0.0,
            fourths: 0.0,
            entries,
            powers: vec![[0.0; 2]; layout.question.terms.len()],
        }
    }

    fn add(&mut self, tally: &Tally, log_unit: f64) {
        self.count += 1.0;
        if tally.magnitude == 0.0 {
            return;
        }
        let top = self.log_unit.max(log_unit);
        let (old, new) = ((std::mem::replace(&mut self.log_unit, top) - top).exp(), (log_unit - top).exp());
        let with =
            |[sum, squares]: [f64; 2], value: f64| [old * sum + value, old * old * squares + value * value];
        self.total = with(self.total, new * tally.total);
        self.magnitude = with(self.magnitude, new * tally.magnitude);
        self.squares = old * old * self.squares + new * new * tally.squares;
        self.fourths = old.powi(4) * self.fourths + new.powi(4) * tally.fourths;
        for (own, added) in self.powers.iter_mut().zip(&tally.powers) {
            *own = [old * old * own[0] + new * new * added[0], old.powi(4) * own[1] + new.powi(4) * added[1]];
        }
        for (entry, value) in self.entries.iter_mut().zip(&tally.sums) {
            let [sum, squares] = with([entry[0], entry[1]], new * value);
            *entry = [sum, squares, old * old * entry[2] + new * new * value * tally.total];
        }
    }

    fn draws(&self) -> f64 {
        self.magnitude[0].powi(2) / self.squares
    }

    /// The effective number of the draws that make up the variance. It stays small if that is infinite.
    fn heavy_draws(&self) -> f64 {
        self.squares.powi(2) / self.fourths
    }

    /// The same for a term. It is infinite if there are no single draws to count.
    fn heavy_draws_of(&self, term: usize) -> f64 {
        let [squares, fourths] = self.powers[term];
        if fourths.is_normal() { squares / fourths * squares } else { f64::INFINITY }
    }

    fn is_sound(&self, kind: Kind) -> bool {
        let replicates = self.magnitude[0].powi(2) / self.magnitude[1];
        self.draws() >= kind.sound_draws
            && self.heavy_draws() >= kind.sound_draws / 5.0
            && replicates >= SOUND_REPLICATES.min(SOUND_SHARE * self.count)
            && self.total_error() < UNSETTLED_ERROR
    }

    /// The relative standard error from a sum of squared residuals, with what unseen draws of a size could add.
    fn error(&self, residuals: f64, size: f64, heavy_draws: f64) -> f64 {
        let seen = (residuals.max(0.0) * self.count / (self.count - 1.0)).sqrt() * self.caution(heavy_draws);
        seen.hypot(UNSEEN * size * self.magnitude[0] / self.draws()) / self.total[0].abs()
    }

    /// What a spread is multiplied by, since it rests on few replicates or on the squares of few heavy draws.
    fn caution(&self, heavy_draws: f64) -> f64 {
        STOPPING + FEW_REPLICATES / self.count + FEW_DRAWS / self.heavy_draws().min(heavy_draws)
    }

    fn total_error(&self) -> f64 {
        self.error(self.total[1] - self.total[0].powi(2) / self.count, 1.0, f64::INFINITY)
    }

    fn mean(&self, at: usize) -> f64 {
        self.entries[at][0] / self.total[0]
    }

    fn mean_error(&self, at: usize, size: f64, heavy_draws: f64) -> f64 {
        let (mean, [_, squares, products]) = (self.mean(at), self.entries[at]);
        self.error(squares - 2.0 * mean * products + mean * mean * self.total[1], size, heavy_draws)
    }
}

/// The replicates of one stage.
pub(crate) struct Pool {
    layout: Arc<Layout>,
    weighted: Sums,
    /// Chains that have mixed need no weights.
    unweighted: Sums,
    /// The count, the mean and the squared deviations of the logs of the replicates that have any weight.
    logs: [f64; 3],
    chains: Vec<Vec<Vec<f64>>>,
    is_signed: bool,
}

impl Pool {
    pub fn new(layout: Arc<Layout>) -> Self {
        let (weighted, unweighted) = (Sums::new(&layout), Sums::new(&layout));
        Self { layout, weighted, unweighted, logs: [0.0; 3], chains: Vec::new(), is_signed: false }
    }

    pub fn len(&self) -> usize {
        self.weighted.count as usize
    }

    pub fn has_weight(&self) -> bool {
        self.logs[0] > 0.0
    }

    pub fn add(&mut self, tally: Tally) {
        self.weighted.add(&tally, tally.log_unit);
        if tally.magnitude == 0.0 {
            return;
        }
        self.is_signed |= tally.total < tally.magnitude;
        let ([count, mean, squares], log) = (&mut self.logs, tally.log_unit + tally.magnitude.ln());
        let deviation = log - *mean;
        *count += 1.0;
        *mean += deviation / *count;
        *squares += deviation * (log - *mean);
        if !tally.traces.is_empty() {
            self.unweighted.add(&tally, -tally.magnitude.ln());
            if self.chains.len() < CHAINS {
                self.chains.push(tally.traces);
            }
        }
    }

    /// `None` if too few replicates have any weight.
    pub fn estimate(&self, kind: Kind) -> Option<Estimate> {
        let (weighted, layout) = (&self.weighted, &self.layout);
        if self.logs[0] < FEWEST || weighted.total[0] == 0.0 {
            return None;
        }
        let is_mass_sound = weighted.is_sound(kind);
        // If the logs are normal, the typical replicate falls short of the mean by half their variance.
        let spread = self.logs[2] / (self.logs[0] - 1.0);
        let mass_error = match weighted.total_error() {
            error if is_mass_sound => error / (1.0 - error),
            error => error.max(1.0) + spread / 2.0 + spread.sqrt(),
        };
        let mass = Mass {
            log: weighted.log_unit + (weighted.total[0].abs() / weighted.count).ln(),
            sign: weighted.total[0].signum() as i8,
            rational: None,
            std_error: Some(mass_error),
            bounds: None,
        };
        let mixing = Mixing::of(&self.chains);
        let has_mixed = mixing.is_some_and(|mixing| mixing.r_hat <= MIXED) && self.logs[0] == weighted.count;
        let question = &layout.question;
        let (sums, mut is_sound) = if !is_mass_sound && has_mixed && !self.is_signed && !question.is_part {
            (&self.unweighted, true)
        } else {
            (weighted, is_mass_sound)
        };
        // Chains that disagree may also lag behind the annealing, which their spread does not show.
        let doubt = mixing.map_or(1.0, |mixing| mixing.r_hat.clamp(1.0, 2.0));
        let per_particle = mixing
            .filter(|_| has_mixed)
            .map_or(1.0, |mixing| (mixing.effective_size / self.chains.len() as f64).max(1.0));
        let are_weights_sound = is_sound;
        let value = |at: usize, size: f64, heavy_draws: f64| {
            let value = Value { mean: sums.mean(at), error: 0.0, size };
            let least =
                if are_weights_sound && heavy_draws >= TAIL_DRAWS { 0.0 } else { value.scale() / 2.0 };
            let error = doubt * sums.mean_error(at, value.scale() / per_particle, heavy_draws);
            Value { error: error.max(least), ..value }
        };
        let shares = |states: Range<usize>| Quantity {
            values: states.map(|state| value(state, 1.0, f64::INFINITY)).collect(),
            ..Quantity::default()
        };
        let mut asked = Vec::new();
        for (term, &(_, is_formula)) in question.terms.iter().enumerate() {
            let (size, heavy_draws) = if is_formula {
                (1.0, f64::INFINITY)
            } else {
                (sums.mean(2 * term + 1).abs(), sums.heavy_draws_of(term))
            };
            is_sound &= heavy_draws >= TAIL_DRAWS;
            asked.push(Quantity { values: vec![value(2 * term, size, heavy_draws)], ..Quantity::default() });
        }
        for (target, &variable) in question.targets.iter().enumerate() {
            let (at, bins) = (layout.moments(target), layout.bins(target));
            if !layout.is_real[target] {
                asked.push(shares(bins));
                continue;
            }
            let variance = sums.mean(at + 1) - sums.mean(at).powi(2);
            let offset = value(at, variance.abs().sqrt(), f64::INFINITY);
            let masses: Vec<_> = bins.map(|bin| sums.mean(bin)).collect();
            let histogram = Histogram::new(layout.proposal.axis(variable).edges(), &masses);
            asked.push(Quantity {
                values: vec![Value { mean: layout.centres[target] + offset.mean, ..offset }],
                variance: Some(variance),
                histograms: vec![(1.0, histogram.map(Arc::new))],
            });
        }
        let mut watched = asked.split_off(asked.len() - question.watched);
        let spreads = watched.split_off(watched.len() - question.ridges.len());
        let gaps =
            question.ridges.iter().zip(spreads).filter_map(|(ridge, own)| ridge.missed_by(own.variance?));
        let gap = gaps.reduce(|sum, gap| sum + gap);
        watched.extend((0..question.joints.len()).map(|joint| shares(layout.joint_states(joint))));
        let diagnostics = Diagnostics {
            estimator: kind.name,
            replicates: self.len(),
            effective_sample_size: sums.draws() * per_particle,
            r_hat: mixing.map(|mixing| mixing.r_hat),
        };
        let (is_mass_asked, is_signed) = (question.is_part || question.is_only_mass(), self.is_signed);
        let mut estimate =
            Estimate { mass, asked, watched, is_mass_asked, is_sound, is_mass_sound, is_signed, diagnostics };
        if let Some(gap) = gap {
            estimate.unsettle();
            estimate.allow_for(gap);
        }
        Some(estimate)
    }
}

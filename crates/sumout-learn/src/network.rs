//! The conditional tables of a Bayesian network: counts, and expectation-maximisation where cells are missing.
//!
//! EM closes only a fixed share of its distance to the maximum in each pass, so every third pass extrapolates
//! from the two before it (SQUAREM; Varadhan and Roland, 2008). A leap that lowers the likelihood is taken back.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashSet;
use sumout_model::{Budget, Error, Model, Result, Scores, TableRef};

use crate::entries;
use crate::family::Natural;
use crate::optimiser::{out_of_passes, stopped};
use crate::passes::{Passes, Rows};
use crate::tally::Tally;

/// EM has converged once its step, times the most steps that a leap has been worth, is below this.
const CONVERGED: f64 = 2e-7;
/// An entry that still grows by this factor in a step has not converged, however small it is.
const GROWING: f64 = 1.001;
/// No entry falls below this during EM, and one that ends near it is zero.
const LEAST: f64 = 1e-60;
/// The share of a starting table that is made uniform.
const BLUR: f64 = 0.05;

/// One distribution over the states of a child.
struct Row {
    table: usize,
    /// Where its entries are, among those of all tables and in its own.
    entries: Range<usize>,
    offset: usize,
}

pub(crate) struct Network<'a> {
    passes: &'a Passes<'a>,
    rows: &'a Rows<'a>,
    layout: Vec<Row>,
    /// The entries of the model, end to end.
    start: Vec<f64>,
    /// The count that the prior adds to each.
    prior: f64,
    budget: &'a Budget,
    max_passes: usize,
    used_passes: usize,
}

/// Some entries, with the counts that the data has under them.
#[derive(Clone)]
struct Step {
    entries: Vec<f64>,
    counts: Tally,
}

pub(crate) struct FittedTables {
    pub entries: Vec<f64>,
    pub std_errors: Vec<Option<f64>>,
    pub log: f64,
    pub passes: usize,
    pub converged: bool,
    pub warnings: Vec<String>,
}

impl<'a> Network<'a> {
    pub fn new(
        passes: &'a Passes<'a>,
        rows: &'a Rows<'a>,
        prior: f64,
        max_passes: usize,
        budget: &'a Budget,
    ) -> Self {
        let model = &passes.family.model;
        let (mut layout, mut start) = (Vec::new(), Vec::new());
        for (table, own) in model.tables.iter().enumerate() {
            let width = width(model, own);
            for (row, values) in own.values.chunks(width).enumerate() {
                layout.push(Row { table, entries: start.len()..start.len() + width, offset: row * width });
                let total: f64 = values.iter().sum();
                start.extend(values.iter().map(|value| value / total));
            }
        }
        Self { passes, rows, layout, start, prior, budget, max_passes, used_passes: 0 }
    }

    pub fn fit(mut self) -> Result<FittedTables> {
        let (data, mut warnings, mut converged) = (self.rows.data, Vec::new(), true);
        let is_complete = data.partial.len() == 0;
        let mut best = match is_complete {
            true => self.expect(self.maximised(&data.sums, &self.start))?,
            false => self.first_step()?,
        };
        if !is_complete {
            match self.iterate(&mut best) {
                Err(reason) if reason.is_out_of_budget() => {
                    (converged, _) = (false, warnings.push(stopped(&reason)))
                }
                ended => ended?,
            }
        }
        let Step { mut entries, counts } = best;
        let (mut std_errors, mut unseen) = (vec![None; entries.len()], Vec::new());
        for row in &self.layout {
            let total: f64 = counts.statistics[row.entries.clone()].iter().sum();
            for at in row.entries.clone() {
                entries[at] = match entries[at] {
                    _ if total < 1e-20 && self.prior == 0.0 => self.start[at],
                    own if own < LEAST.sqrt() => 0.0,
                    own => own,
                };
                let variance =
                    entries[at] * (1.0 - entries[at]) / (total + self.prior * row.entries.len() as f64);
                std_errors[at] = (is_complete && total > 0.0 && variance > 0.0).then(|| variance.sqrt());
            }
            unseen.extend((total < 1e-20).then_some(row));
        }
        warnings.extend(unseen.first().map(|first| {
            let fate = if self.prior > 0.0 { "follow the prior" } else { "stay at their start" };
            let name = name(self.passes, first.table, first.offset, false);
            format!(
                "the data has no case for {} of the tables' rows, such as {name}, so they {fate}",
                unseen.len()
            )
        }));
        Ok(FittedTables {
            entries,
            std_errors,
            log: counts.log,
            passes: self.used_passes,
            converged,
            warnings,
        })
    }

    /// EM never leaves a zero, nor a start in which two states of a parent are alike, so equal rows are shaken. Zeros are kept only
    /// beside a hidden variable, where they give its states their meaning, and only if the data allows them.
    fn first_step(&mut self) -> Result<Step> {
        let (model, seen) = (&self.passes.family.model, &self.rows.data.last_seen);
        let is_hidden: Vec<_> = model
            .tables
            .iter()
            .map(|table| table.scope.iter().any(|own| seen[own.index()].is_nan()))
            .collect();
        let is_alike = |table: TableRef<'_>| {
            let mut known = FxHashSet::default();
            !table
                .values
                .chunks(width(model, table))
                .all(|row| known.insert(row.iter().map(|entry| entry.to_bits()).collect::<Vec<_>>()))
        };
        let is_alike: Vec<_> = model.tables.iter().map(is_alike).collect();
        let blurred = |keeps_zeros: bool| {
            let (mut entries, mut random) =
                (self.start.clone(), Xoshiro256PlusPlus::seed_from_u64(self.budget.seed));
            for row in &self.layout {
                let (own, keeps_zeros) =
                    (&mut entries[row.entries.clone()], keeps_zeros && is_hidden[row.table]);
                let share = BLUR / own.len() as f64;
                for entry in own.iter_mut() {
                    *entry += if keeps_zeros { 0.0 } else { share };
                    *entry *= if is_alike[row.table] { 1.0 + 0.3 * random.random::<f64>() } else { 1.0 };
                }
                normalise(own);
            }
            entries
        };
        let (first, second) = (blurred(true), blurred(false));
        match self.expect(first) {
            Err(Error::Invalid { .. }) => self.expect(second),
            step => step,
        }
    }

    /// Leaves the best so far in `best`, also when it fails.
    fn iterate(&mut self, best: &mut Step) -> Result<()> {
        let (mut longest, mut limit) = (10.0_f64, 4.0_f64);
        loop {
            let first = best.clone();
            *best = self.expect(self.maximised(&first.counts.statistics, &first.entries))?;
            self.budget.report(Scores { best: best.counts.log, bound: f64::NAN });
            let next = self.maximised(&best.counts.statistics, &best.entries);
            let is_still =
                |(new, old): (&f64, &f64)| (new - old).abs() * longest <= CONVERGED && *new <= GROWING * old;
            if next.iter().zip(&best.entries).all(is_still) {
                return Ok(());
            }
            let change: Vec<_> = best.entries.iter().zip(&first.entries).map(|(b, a)| b - a).collect();
            let bend: Vec<_> =
                next.iter().zip(&best.entries).zip(&change).map(|((c, b), change)| c - b - change).collect();
            let squared = |vector: &[f64]| vector.iter().map(|own| own * own).sum::<f64>();
            let length = (squared(&change) / squared(&bend)).sqrt().max(1.0).min(limit);
            let leap = |at: usize| {
                let entry = first.entries[at] + 2.0 * length * change[at] + length * length * bend[at];
                let entry = entry.max(0.05 * next[at]);
                // An entry that grows from very little is too small to have a say in the length.
                let rate = next[at] / best.entries[at];
                if rate > GROWING && entry < 1e-6 {
                    (next[at] * rate.powf(2.0 * length).max(2.0)).min(1e-6)
                } else {
                    entry
                }
            };
            let mut leapt: Vec<_> = (0..next.len()).map(leap).collect();
            self.layout.iter().for_each(|row| normalise(&mut leapt[row.entries.clone()]));
            let landed = self.expect(leapt)?;
            let settled = self.expect(self.maximised(&landed.counts.statistics, &landed.entries))?;
            if self.objective(&settled) >= self.objective(best) - 1e-13 * best.counts.log.abs() {
                (longest, limit) = (longest.max(length), if length == limit { 4.0 * limit } else { limit });
                *best = settled;
            } else {
                limit = (length / 4.0).max(1.0);
                *best = self.expect(next)?;
            }
        }
    }

    /// The log-likelihood with the prior's counts.
    fn objective(&self, step: &Step) -> f64 {
        let prior = step.entries.iter().filter(|_| self.prior > 0.0).map(|entry| entry.ln()).sum::<f64>();
        step.counts.log + self.prior * prior
    }

    /// One pass over the rows.
    fn expect(&mut self, entries: Vec<f64>) -> Result<Step> {
        self.budget.check()?;
        if self.used_passes >= self.max_passes {
            return Err(out_of_passes());
        }
        self.used_passes += 1;
        let counts =
            self.passes.rows(self.rows, &self.passes.with_natural(&[], Natural::of_entries(&entries)))?;
        Ok(Step { entries, counts })
    }

    /// The entries that make some counts most likely. A row with none stays as it is.
    fn maximised(&self, counts: &[f64], entries: &[f64]) -> Vec<f64> {
        let (mut best, least) =
            (entries.to_vec(), if self.rows.data.partial.len() == 0 { 0.0 } else { LEAST });
        for row in &self.layout {
            let total: f64 = counts[row.entries.clone()].iter().map(|count| count + self.prior).sum();
            for at in row.entries.clone().filter(|_| total > 0.0) {
                let own = (counts[at] + self.prior) / total;
                best[at] = if entries[at] > 0.0 { own.max(least) } else { own };
            }
        }
        best
    }
}

/// The states of a table's child.
fn width(model: &Model, table: TableRef<'_>) -> usize {
    table.scope.last().and_then(|&child| model.variables.states(child)).unwrap_or(1) as usize
}

fn normalise(row: &mut [f64]) {
    let total: f64 = row.iter().sum();
    row.iter_mut().for_each(|entry| *entry /= total);
}

/// `P(child = state | parents)` for an entry of a table, or the same for its whole row.
pub(crate) fn name(passes: &Passes<'_>, table: usize, position: usize, with_state: bool) -> String {
    let model = &passes.family.model;
    let mut states = entries::states(model, table, position);
    let mut child = states.pop().unwrap_or_default();
    if let Some(&own) =
        model.tables.get(sumout_model::FactorId(table as u32)).scope.last().filter(|_| !with_state)
    {
        child = model.variables.name(own).into_owned();
    }
    format!("P({child}{}{})", if states.is_empty() { "" } else { " | " }, states.join(", "))
}

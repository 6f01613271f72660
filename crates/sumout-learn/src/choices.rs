//! Sums over short lists of candidates, whose statistics are found once.
//!
//! They serve for rows that miss only a few discrete cells, and for the conditionals of a pseudo-likelihood. A pass
//! is then a softmax for each list.

use std::ops::Range;

use rayon::prelude::*;
use sumout_model::{Budget, Error, Ragged, Result};

use crate::family::Natural;
use crate::tally::Tally;

/// The lists that one task sums. It does not depend on the threads, so neither does the sum.
const CHUNK: usize = 2048;

#[derive(Default)]
pub(crate) struct Choices {
    /// How often each list counts, and where its candidates end.
    pub lists: Vec<(f64, usize)>,
    /// For each candidate, the log of its fixed weight, and addends of its statistics.
    fixed: Vec<f64>,
    addends: Ragged<(u32, f64)>,
}

impl Choices {
    pub fn add_candidate(&mut self, fixed: f64, addends: impl IntoIterator<Item = (u32, f64)>) {
        self.fixed.push(fixed);
        self.addends.push(addends);
    }

    /// Whether no candidate has been added since the last list.
    pub fn is_closed(&self) -> bool {
        self.fixed.len() == self.lists.last().map_or(0, |list| list.1)
    }

    /// Makes a list of the candidates since the last one.
    pub fn close(&mut self, count: f64) {
        self.lists.push((count, self.fixed.len()));
    }

    pub fn bytes(&self) -> f64 {
        16.0 * (self.lists.len() + self.fixed.len() + self.addends.items().len()) as f64
    }

    /// The log of each list's total weight and the means of its statistics, summed.
    pub fn tally(&self, natural: &Natural, budget: &Budget) -> Result<Tally> {
        let size = natural.values.len();
        let chunk = CHUNK.max(size / 8);
        let part = |start: usize| {
            let (mut tally, mut logs) = (Tally::zero(size), Vec::new());
            for list in start..self.lists.len().min(start + chunk) {
                self.add_list(list, self.lists[list].0, natural, &mut tally, &mut logs);
            }
            budget.check().map(|()| tally)
        };
        let starts: Vec<_> = (0..self.lists.len()).step_by(chunk).collect();
        let parts = starts.into_par_iter().map(part).collect::<Result<Vec<_>, Error>>()?;
        let mut total = Tally::zero(size);
        parts.iter().for_each(|part| total.add(1.0, part));
        Ok(total)
    }

    /// Adds a multiple of one list to a tally.
    pub fn add_list(
        &self,
        list: usize,
        times: f64,
        natural: &Natural,
        tally: &mut Tally,
        logs: &mut Vec<f64>,
    ) {
        let (candidates, top, total) = self.weigh(list, natural, logs);
        tally.log += times * (top + total.ln());
        for (at, weight) in candidates.zip(&*logs) {
            self.add_statistics(at, times * weight / total, &mut tally.statistics);
        }
    }

    /// Adds the statistics of the candidate at which a list's cumulative probability passes `level`.
    pub fn add_draw(&self, list: usize, level: f64, natural: &Natural, statistics: &mut [f64]) {
        let mut weights = Vec::new();
        let (candidates, _, total) = self.weigh(list, natural, &mut weights);
        let mut left = level * total;
        let drawn = candidates.zip(weights).find(|(_, weight)| {
            left -= weight;
            left < 0.0
        });
        drawn.inspect(|&(at, _)| self.add_statistics(at, 1.0, statistics));
    }

    fn add_statistics(&self, candidate: usize, times: f64, statistics: &mut [f64]) {
        self.addends[candidate].iter().for_each(|&(at, value)| statistics[at as usize] += times * value);
    }

    /// The candidates of a list, the log of their greatest weight, and the sum of their weights over that. `logs` is left
    /// with each weight over the greatest.
    fn weigh(&self, list: usize, natural: &Natural, logs: &mut Vec<f64>) -> (Range<usize>, f64, f64) {
        let candidates = list.checked_sub(1).map_or(0, |before| self.lists[before].1)..self.lists[list].1;
        let log = |at: usize| {
            let addends = self.addends[at].iter();
            addends.fold(self.fixed[at], |log, &(statistic, value)| {
                log + value * natural.values[statistic as usize]
            })
        };
        logs.clear();
        logs.extend(candidates.clone().map(log));
        let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        logs.iter_mut().for_each(|log| *log = (*log - top).exp());
        (candidates, top, logs.iter().sum())
    }
}

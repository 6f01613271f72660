//! The expected counts of tables' entries under rows with missing cells, for many sets of entries.
//!
//! A narrow network runs all rows through one circuit. In a wide one, each row is planned by itself, over just the
//! variables that it misses.

use rayon::prelude::*;
use sumout_model::{Budget, Ragged, Result, VarId};
use sumout_tree::Hypergraph;

use crate::circuit::{Families, MISSING};
use crate::template::Template;

/// The nanoseconds that a row planned by itself spends on each table, beside the sums.
const SLICING: f64 = 600.0;
/// The rows whose plans foretell those of the rest, and the most tasks.
const TRIED: usize = 4;
const TASKS: usize = 64;

/// Some rows, and a plan for tables of given scopes.
pub struct Counter {
    graph: Hypergraph,
    /// Row by row, a state or [`MISSING`] for each variable.
    cells: Vec<u32>,
    weights: Vec<f64>,
    circuit: Option<Families>,
}

/// Sums over rows.
pub struct Counts {
    /// Of the natural log of each row's Z.
    pub log: f64,
    /// Of the posterior of each table's entries.
    pub entries: Vec<Vec<f64>>,
    /// A row whose Z is zero. The sums leave it out.
    pub impossible: Option<usize>,
}

impl Counts {
    pub(crate) fn zero(logs: &[Vec<f64>]) -> Self {
        Self { log: 0.0, entries: logs.iter().map(|own| vec![0.0; own.len()]).collect(), impossible: None }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.log += other.log;
        self.impossible = self.impossible.into_iter().chain(other.impossible).min();
        self.entries
            .iter_mut()
            .flatten()
            .zip(other.entries.iter().flatten())
            .for_each(|(sum, more)| *sum += more);
    }
}

impl Counter {
    /// Each scope is sorted and not empty, and each variable is in one. A row has its weight, and cells for the first
    /// few variables.
    pub fn new(
        states: Vec<f64>,
        scopes: Ragged<VarId>,
        rows: impl Iterator<Item = (impl Iterator<Item = Option<u32>>, f64)>,
        budget: &Budget,
    ) -> Result<Self> {
        let (width, mut cells, mut weights) = (states.len(), Vec::new(), Vec::new());
        for (row, weight) in rows {
            weights.push(weight);
            cells.extend(row.map(|cell| cell.unwrap_or(MISSING)));
            cells.resize(weights.len() * width, MISSING);
        }
        let is_observed = |&at: &usize| states[at] > 1.0 && cells.chunks(width).any(|row| row[at] != MISSING);
        let columns = (0..width).filter(is_observed).map(|at| VarId(at as u32)).collect();
        let mut counter = Self { graph: Hypergraph::new(states, scopes), cells, weights, circuit: None };
        if let Some(circuit) = Families::new(&counter.graph, columns, budget)? {
            let (rows, mut alone) = (counter.weights.len(), 0.0);
            for row in 0..rows.min(TRIED) {
                let sums = counter.plan_row(row, budget).map_or(f64::INFINITY, |plan| plan.0.nanoseconds());
                alone += (2.0 * sums + SLICING * counter.graph.scopes().len() as f64) * rows as f64
                    / rows.min(TRIED) as f64;
            }
            counter.circuit = (circuit.nanoseconds(rows) < alone).then_some(circuit);
        }
        Ok(counter)
    }

    /// For tables with these natural logs, in which the last variable changes fastest.
    pub fn count(&self, logs: &[Vec<f64>], budget: &Budget) -> Result<Counts> {
        let (mut total, rest) = match &self.circuit {
            Some(circuit) => circuit.count(logs, &self.cells, &self.weights, budget)?,
            None => (Counts::zero(logs), (0..self.weights.len()).collect()),
        };
        let task = |rows: &[usize]| {
            let mut counts = Counts::zero(logs);
            rows.iter().try_for_each(|&row| self.add_row(row, logs, &mut counts, budget)).map(|()| counts)
        };
        let parts =
            rest.par_chunks(rest.len().div_ceil(TASKS).max(1)).map(task).collect::<Result<Vec<_>>>()?;
        parts.iter().for_each(|part| total.add(part));
        Ok(total)
    }

    fn row(&self, row: usize) -> &[u32] {
        &self.cells[row * self.graph.variables()..][..self.graph.variables()]
    }

    /// The plan over the variables that a row misses, and the tables that have any.
    fn plan_row(&self, row: usize, budget: &Budget) -> Result<(Template, Vec<usize>)> {
        let (cells, mut scopes, mut open) = (self.row(row), Ragged::default(), Vec::new());
        for (table, scope) in self.graph.scopes().iter().enumerate() {
            let missing = scope.iter().copied().filter(|own| cells[own.index()] == MISSING);
            if missing.clone().next().is_some() {
                scopes.push(missing);
                open.push(table);
            }
        }
        let states = (0..self.graph.variables()).map(|at| self.graph.size(VarId(at as u32))).collect();
        Ok((Template::fitting(states, scopes, 1.0, budget)?, open))
    }

    fn add_row(&self, row: usize, logs: &[Vec<f64>], counts: &mut Counts, budget: &Budget) -> Result<()> {
        let (cells, weight) = (self.row(row), self.weights[row]);
        let positions = |scope: &[VarId]| {
            scope.iter().fold(vec![0], |positions, &variable| {
                let states = self.graph.size(variable) as usize;
                let own = match cells[variable.index()] {
                    MISSING => 0..states,
                    state => state as usize..state as usize + 1,
                };
                positions
                    .into_iter()
                    .flat_map(|start| own.clone().map(move |state| start * states + state))
                    .collect()
            })
        };
        let positions: Vec<Vec<usize>> = self.graph.scopes().iter().map(positions).collect();
        let (template, open) = self.plan_row(row, budget)?;
        let slice = |&table: &usize| positions[table].iter().map(|&at| logs[table][at]).collect();
        let summed =
            template.sum(&open.iter().map(slice).collect::<Vec<_>>(), &vec![true; open.len()], budget)?;
        let closed = || (0..logs.len()).filter(|table| open.binary_search(table).is_err());
        let log = summed.log + closed().map(|table| logs[table][positions[table][0]]).sum::<f64>();
        if log == f64::NEG_INFINITY {
            counts.impossible.get_or_insert(row);
            return Ok(());
        }
        counts.log += weight * log;
        closed().for_each(|table| counts.entries[table][positions[table][0]] += weight);
        for (&table, posterior) in open.iter().zip(summed.posteriors) {
            positions[table]
                .iter()
                .zip(posterior)
                .for_each(|(&at, share)| counts.entries[table][at] += weight * share);
        }
        Ok(())
    }
}

//! The posterior of every table's entries, summed over many rows: the expectation step of EM.
//!
//! The tree is planned once. The circuit is recorded anew for each set of entries, which costs as much as a few
//! hundred rows do, and lets the entries be constants.

use rayon::prelude::*;
use sumout_model::{Budget, Result, VarId};
use sumout_tree::{Family, Hypergraph, Node};

use super::gates::{Entry, Gates};
use super::program::{LANES, Program};
use super::symbols::{self, Symbols};
use super::{MISSING, indicate, plan, upward};
use crate::counter::Counts;
use crate::dense::{Axis, Dense};
use crate::plan::Plan;
use crate::wide::Wide;

/// The nanoseconds that each multiplication of the upward pass costs: for a row, and to record.
const COSTS: (f64, f64) = (0.5, 150.0);
/// The least rows of a task, and the most tasks. Neither depends on the threads, so the sums do not.
const TASKS: (usize, usize) = (512, 64);

pub(crate) struct Families {
    plan: Plan,
    columns: Vec<VarId>,
}

impl Families {
    /// For rows that may observe the `columns`, which have several states each. `None` if the tables are too wide.
    pub fn new(tables: &Hypergraph, columns: Vec<VarId>, budget: &Budget) -> Result<Option<Self>> {
        Ok(plan(tables, &columns, budget)?.map(|plan| Self { plan, columns }))
    }

    /// The predicted time of [`Self::count`].
    pub fn nanoseconds(&self, rows: usize) -> f64 {
        self.plan.footprint.operations * (COSTS.0 * rows as f64 + COSTS.1)
    }

    /// Counts rows that have a cell for each variable, and returns those that doubles cannot be trusted with.
    pub fn count(
        &self,
        logs: &[Vec<f64>],
        cells: &[u32],
        weights: &[f64],
        budget: &Budget,
    ) -> Result<(Counts, Vec<usize>)> {
        let Some((program, exponent)) = self.record(logs, budget)? else {
            return Ok((Counts::zero(logs), (0..weights.len()).collect()));
        };
        let (width, graph) = (cells.len() / weights.len().max(1), &self.plan.graph);
        let rows_of_task = TASKS.0.max(weights.len().div_ceil(TASKS.1)).next_multiple_of(LANES);
        let task = |(task, weights): (usize, &[f64])| {
            let (mut registers, mut counts, mut doubtful) =
                (program.registers(), Counts::zero(logs), Vec::new());
            let mut sums = vec![[0.0; LANES]; logs.iter().map(Vec::len).sum()];
            for (group, weights) in weights.chunks(LANES).enumerate() {
                let first = task * rows_of_task + group * LANES;
                let mut inputs = program.inputs(&mut registers);
                for &column in &self.columns {
                    let own = std::array::from_fn(|lane| match lane < weights.len() {
                        true => cells[(first + lane) * width + column.index()],
                        false => MISSING,
                    });
                    indicate(0..graph.size(column) as u32, &own, &mut inputs);
                }
                drop(inputs);
                program.run(&mut registers);
                let (mut counted, totals) = ([0.0; LANES], program.output(&registers, 0));
                for (lane, &weight) in weights.iter().enumerate() {
                    match registers.exponent(lane) {
                        None => doubtful.push(first + lane),
                        Some(_) if totals[lane] == 0.0 => _ = counts.impossible.get_or_insert(first + lane),
                        Some(own) => {
                            counts.log += weight * Wide::new(totals[lane], own + exponent).ln();
                            counted[lane] = weight;
                        }
                    }
                }
                program.add_shares(&registers, logs.iter().map(Vec::len), &counted, &mut sums);
                budget.check()?;
            }
            counts
                .entries
                .iter_mut()
                .flatten()
                .zip(sums)
                .for_each(|(count, sums)| *count = sums.iter().sum());
            Ok((counts, doubtful))
        };
        let parts = weights.par_chunks(rows_of_task).enumerate().map(task).collect::<Result<Vec<_>>>()?;
        let (mut total, mut doubtful) = (Counts::zero(logs), Vec::new());
        for (counts, more) in parts {
            total.add(&counts);
            doubtful.extend(more);
        }
        Ok((total, doubtful))
    }

    /// The program whose outputs are Z, too small by the power of two that is returned, and then the weight of
    /// each entry. `None` if a table spans too much.
    fn record(&self, logs: &[Vec<f64>], budget: &Budget) -> Result<Option<(Program, i64)>> {
        let Plan { graph, tree, .. } = &self.plan;
        let axes = |scope: &[VarId]| {
            scope.iter().map(|&variable| Axis { variable, states: graph.size(variable) as u32 }).collect()
        };
        let (mut leaves, mut exponent) = (Vec::new(), 0);
        for (scope, logs) in graph.scopes().iter().zip(logs) {
            let table = Dense { axes: axes(scope), values: logs.iter().map(|&log| Wide::exp(log)).collect() };
            let Some((table, shift)) = symbols::constants(&table) else { return Ok(None) };
            leaves.push(table);
            exponent += shift;
        }
        let mut inputs = 0..;
        for &column in &self.columns {
            let values = inputs.by_ref().take(graph.size(column) as usize).map(Entry::input).collect();
            leaves.push(Dense { axes: axes(&[column]), values });
        }
        let (symbols, work) =
            (Symbols::new(Gates::new(inputs.start as usize), budget), vec![0.0; tree.len()]);
        let (schedule, upward, total) = upward(&self.plan, &symbols, &leaves, symbols.unit(), &work, budget)?;
        let table_at = |node| if let Node::Leaf(at) = tree.node(node) { Some(at as usize) } else { None };
        let wanted = tree.ids().filter(|&node| table_at(node).is_some_and(|at| at < logs.len()));
        let mut beliefs = schedule
            .downward(&upward, wanted, |node, up, down| symbols.contract(up, down, tree.scope(node)))?;
        beliefs.sort_by_key(|own| table_at(own.0));
        let tables = [&total].into_iter().chain(beliefs.iter().map(|own| &own.1));
        let outputs: Vec<_> = tables.flat_map(|table| table.values.iter().copied()).collect();
        Ok(Some((Program::new(&symbols.into_gates(), &outputs), exponent)))
    }
}

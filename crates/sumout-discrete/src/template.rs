//! One plan for many networks of the same shape, which differ only in the entries of their tables.

use sumout_model::{Budget, Bytes, Ragged, Result, VarId};
use sumout_tree::{Effort, Family, Hypergraph, Node};

use crate::dense::{Axis, Dense};
use crate::elimination::schedule;
use crate::plan::{COSTS, Passes, Plan};
use crate::sum_product::{SumProduct, Weights};
use crate::wide::Wide;

/// The search is short, since a caller that finds the network too wide has other methods to try.
const EFFORT: Effort = Effort { passes: 30.0, limit: 2e7, hopeless: 1e13 };

/// A contraction tree for tables of given scopes.
pub struct Template {
    plan: Plan,
    passes: Passes,
}

/// What one network sums to.
pub struct Summed {
    /// The natural log of Z.
    pub log: f64,
    /// For each table that was asked about, the posterior of its entries. Empty if Z is zero.
    pub posteriors: Vec<Vec<f64>>,
}

impl Template {
    /// Plans for variables with so many `states`. Each scope is sorted and not empty. `None` if the network is
    /// hopelessly wide.
    pub fn new(
        states: Vec<f64>,
        scopes: Ragged<VarId>,
        with_posteriors: bool,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let graph = Hypergraph::new(states, scopes);
        let stored: f64 = graph.scopes().iter().map(|scope| graph.entries(scope)).sum();
        let passes = if with_posteriors { Passes::Both } else { Passes::Totals };
        let plan = Plan::with_costs(graph, (3.0 * stored) as usize, &COSTS, EFFORT, budget)?;
        Ok(plan.ok().map(|plan| Self { plan, passes }))
    }

    /// Plans for so many `sums` with posteriors. Fails if one does not fit in memory.
    pub fn fitting(states: Vec<f64>, scopes: Ragged<VarId>, sums: f64, budget: &Budget) -> Result<Self> {
        let graph = Hypergraph::new(states, scopes);
        let stored: f64 = graph.scopes().iter().map(|scope| graph.entries(scope)).sum();
        let effort = Effort { passes: sums * Passes::Both.cost(), limit: 1e9, ..EFFORT };
        let found = Plan::with_costs(graph, (3.0 * stored) as usize, &COSTS, effort, budget)?;
        Ok(Self { plan: Plan::admit(found, Passes::Both, budget)?, passes: Passes::Both })
    }

    /// The predicted time of one [`Self::sum`].
    pub fn nanoseconds(&self) -> f64 {
        self.plan.nanoseconds(self.passes)
    }

    /// The predicted peak memory of one [`Self::sum`].
    pub fn memory(&self) -> Bytes {
        self.plan.memory(self.passes)
    }

    /// One less than the most variables that meet in one step.
    pub fn width(&self) -> usize {
        self.plan.tree.width()
    }

    /// Sums the network whose tables have these natural logs, in which the last variable changes fastest. A
    /// finite log must be within 1e17 of zero.
    pub fn sum(&self, logs: &[Vec<f64>], is_asked: &[bool], budget: &Budget) -> Result<Summed> {
        let Plan { graph, tree, .. } = &self.plan;
        let family = SumProduct::new(&self.plan, self.passes, budget);
        let schedule = schedule(&self.plan, &family, budget);
        let leaf = |table: u32| {
            let axis = |&variable: &VarId| Axis { variable, states: graph.size(variable) as u32 };
            let axes = graph.scopes()[table as usize].iter().map(axis).collect();
            Ok(Weights::from_logs(&Dense { axes, values: logs[table as usize][..].into() }))
        };
        let log = |total: &Weights| total.wide().values[0].ln();
        if self.passes == Passes::Totals {
            return Ok(Summed { log: schedule.totals(leaf)?.iter().map(log).sum(), posteriors: Vec::new() });
        }
        let upward = schedule.upward(leaf)?;
        let log = tree.roots().iter().map(|&root| log(upward.message(root))).sum();
        let mut posteriors = vec![Vec::new(); logs.len()];
        let table_at =
            |node| if let Node::Leaf(table) = tree.node(node) { Some(table as usize) } else { None };
        let wanted = tree
            .ids()
            .filter(|&node| log > f64::NEG_INFINITY && table_at(node).is_some_and(|at| is_asked[at]));
        let found = schedule.downward(&upward, wanted, |node, up, down| {
            Ok(in_sorted_order(&family.contract(up, down, tree.scope(node))?.wide()))
        })?;
        for (table, posterior) in found.into_iter().filter_map(|(node, found)| Some((table_at(node)?, found)))
        {
            posteriors[table] = posterior;
        }
        Ok(Summed { log, posteriors })
    }
}

/// The entries over their total, with the axes sorted by variable.
fn in_sorted_order(table: &Dense<Wide>) -> Vec<f64> {
    let total = table.values.iter().fold(Wide::ZERO, |total, &weight| total.accumulate(weight));
    let mut strides: Vec<_> = table.strides().collect();
    strides.sort_unstable_by_key(|(axis, _)| axis.variable);
    let mut positions = vec![0];
    for (axis, stride) in strides {
        let along = |start: usize| (0..axis.states as usize).map(move |state| start + state * stride);
        positions = positions.into_iter().flat_map(along).collect();
    }
    positions.into_iter().map(|position| table.values[position].ratio(total)).collect()
}

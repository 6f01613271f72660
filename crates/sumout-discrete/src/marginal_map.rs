//! Marginal MAP: the best assignment of some variables, with the others summed out.
//!
//! Sums and maxima do not commute, so the order is constrained: all sums come first. The summed variables
//! fall into connected parts, each of which leaves a table over the maximised variables that it touches, its
//! boundary. One tree computes all those tables. Each part gets copies of its boundary and a leaf of ones over
//! them, and the downward message to that leaf is the table. A second tree maximises their product. The cost
//! is exponential in the largest boundary, not in the number of maximised variables.

use std::collections::BTreeMap;

use sumout_model::{Answer, Assignment, Budget, Bytes, Error, Evidence, Model, Ragged, Result, VarId};
use sumout_tree::{Hypergraph, Node, NodeId};

use crate::clock::Clock;
use crate::dense::{Axis, Dense};
use crate::elimination::{mass, schedule, zero_mass};
use crate::max_sum::{MaxSum, Scores};
use crate::network::Network;
use crate::plan::{Passes, Plan};
use crate::sum_product::{SumProduct, Weights};

/// The assignment of `over` that has the greatest total weight. `over` is sorted, with no repeats.
pub fn map_over(
    model: &Model,
    evidence: &Evidence,
    over: &[VarId],
    budget: &Budget,
) -> Result<Answer<Assignment>> {
    let mut clock = Clock::start();
    let mut network = Network::for_sums(model, evidence, budget)?.ok_or_else(zero_mass)?;
    network.prune_barren(over);
    let parts = Parts::new(&network, over);
    let stored = network.entries() + parts.boundary_entries(budget)?;
    let plan = Plan::fitting(parts.hypergraph(), stored, Passes::Both, budget)?;
    clock.planned();
    let (constant, mut tables) = parts.summed(&plan, budget)?;
    tables.extend(parts.outside.iter().map(|&factor| network.logs(factor)));

    let sizes = model.variables.ids().map(|variable| network.states(variable) as f64).collect();
    let scopes = tables.iter().map(|table| table.axes.iter().map(|axis| axis.variable)).collect();
    let stored = network.entries() + tables.iter().map(|table| table.values.len()).sum::<usize>();
    let plan = Plan::fitting(Hypergraph::new(sizes, scopes), stored, Passes::Traceback, budget)?;
    let family = MaxSum { budget };
    let schedule = schedule(&plan, &family, budget);
    let upward = schedule.upward(|factor| Ok(Scores::new(tables[factor as usize].clone())))?;
    let mut best = vec![0; model.variables.len()];
    schedule.traceback(&upward, &mut best)?;

    let log_score = constant + tables.iter().map(|table| table.values[table.position(&best)]).sum::<f64>();
    if log_score == f64::NEG_INFINITY {
        return Err(zero_mass());
    }
    let state =
        |&variable: &VarId| (variable, network.supports.of(variable)[best[variable.index()] as usize]);
    Ok(clock.answer(Assignment::best(over.iter().map(state).collect(), log_score)))
}

/// The tables of a network, sorted into the connected parts of the summed variables.
struct Parts<'a> {
    network: &'a Network<'a>,
    /// The tables that have no summed variable.
    outside: Vec<u32>,
    /// The others. They are the first leaves of the tree, and the leaves of ones follow.
    inside: Vec<u32>,
    /// The variables of each leaf, in the order of its axes.
    scopes: Ragged<VarId>,
    /// The variable that each stands for: first the network's own, and then the copies.
    originals: Vec<VarId>,
}

impl<'a> Parts<'a> {
    fn new(network: &'a Network<'a>, over: &[VarId]) -> Self {
        let graph = network.hypergraph();
        let is_summed = |variable: &VarId| over.binary_search(variable).is_err();
        let originals = (0..graph.variables() as u32).map(VarId).collect();
        let mut parts =
            Self { network, outside: Vec::new(), inside: Vec::new(), scopes: Ragged::default(), originals };
        let mut taken = vec![false; graph.scopes().len()];
        let mut reached = vec![false; graph.variables()];
        let mut boundaries = Ragged::default();
        for start in graph.used_variables().filter(is_summed) {
            let (mut pending, mut copies) = (vec![start], BTreeMap::new());
            while let Some(variable) = pending.pop() {
                if std::mem::replace(&mut reached[variable.index()], true) {
                    continue;
                }
                for &factor in graph.factors_of(variable) {
                    if !std::mem::replace(&mut taken[factor as usize], true) {
                        pending.extend(graph.scopes()[factor as usize].iter().copied().filter(is_summed));
                        parts.include(factor, is_summed, &mut copies);
                    }
                }
            }
            if !copies.is_empty() {
                boundaries.push(copies.into_values());
            }
        }
        for boundary in boundaries.iter() {
            parts.scopes.push(boundary.iter().copied());
        }
        parts.outside = (0..taken.len() as u32).filter(|&factor| !taken[factor as usize]).collect();
        parts
    }

    /// Makes a table a leaf, over the copies that its part has of the maximised variables.
    fn include(
        &mut self,
        factor: u32,
        is_summed: impl Fn(&VarId) -> bool,
        copies: &mut BTreeMap<VarId, VarId>,
    ) {
        let mut copy = |variable: VarId| {
            *copies.entry(variable).or_insert_with(|| {
                self.originals.push(variable);
                VarId(self.originals.len() as u32 - 1)
            })
        };
        let scope = self.network.scope(factor).iter();
        self.scopes.push(scope.map(|&variable| if is_summed(&variable) { variable } else { copy(variable) }));
        self.inside.push(factor);
    }

    /// The entries of the tables that the parts leave. Fails if they do not fit, before the search for a tree takes
    /// time and memory quadratic in a boundary.
    fn boundary_entries(&self, budget: &Budget) -> Result<usize> {
        let boundaries = self.scopes.iter().skip(self.inside.len());
        let states = |copy: &VarId| self.network.states(self.originals[copy.index()]) as f64;
        let entries: f64 = boundaries.clone().map(|own| own.iter().map(states).product::<f64>()).sum();
        // Each is there as ones, as a message, and as logs.
        let (needed, limit) = (Bytes(24.0 * entries.min(1e300)), budget.memory);
        if needed > limit || entries > 1e15 {
            return Err(Error::TooWide {
                width: boundaries.map(<[_]>::len).max().unwrap_or(0),
                needed,
                limit,
            });
        }
        Ok(entries as usize)
    }

    fn hypergraph(&self) -> Hypergraph {
        let sizes = self.originals.iter().map(|&variable| self.network.states(variable) as f64).collect();
        Hypergraph::new(sizes, self.scopes.clone())
    }

    fn leaf(&self, leaf: u32) -> Weights {
        let axis = |&variable: &VarId| Axis {
            variable,
            states: self.network.states(self.originals[variable.index()]) as u32,
        };
        let axes = self.scopes[leaf as usize].iter().map(axis);
        let Some(&factor) = self.inside.get(leaf as usize) else {
            let values = smallvec::smallvec![1.0; axes.clone().map(|axis| axis.states as usize).product()];
            return Weights::new(Dense { axes: axes.collect(), values });
        };
        self.network.decoded(Dense { axes: axes.collect(), values: self.network.table(factor).values })
    }

    /// The log of everything that has no boundary, and the table of logs that each other part leaves.
    fn summed(&self, plan: &Plan, budget: &Budget) -> Result<(f64, Vec<Dense<f64>>)> {
        let family = SumProduct::new(plan, Passes::Both, budget);
        let (tree, schedule) = (&plan.tree, schedule(plan, &family, budget));
        let upward = schedule.upward(|leaf| Ok(self.leaf(leaf)))?;
        let is_ones = |node: &NodeId| matches!(tree.node(*node), Node::Leaf(leaf) if leaf as usize >= self.inside.len());
        let is_closed = |root: &&NodeId| !tree.subtree(**root).any(|node| is_ones(&NodeId(node as u32)));
        let constant =
            mass(self.network, tree.roots().iter().filter(is_closed).map(|&root| upward.message(root)));
        let tables = schedule.downward(&upward, tree.ids().filter(is_ones), |_, _, down| {
            let mut logs = down.logs();
            logs.axes.iter_mut().for_each(|axis| axis.variable = self.originals[axis.variable.index()]);
            Ok(logs)
        })?;
        Ok((constant.log, tables.into_iter().map(|(_, table)| table).collect()))
    }
}

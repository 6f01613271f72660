//! A model with its evidence applied and everything removed that cannot change the answer.
//!
//! Impossible states go, and so do variables with one state left, and axes along which a table is constant.
//! For sums, a variable that nobody asks about goes with its only table if that table sums to a constant over
//! it. That removes the barren nodes of a Bayesian network, whatever the file said it was, and it cannot hide
//! impossible evidence, since the constant is kept.

use sumout_model::{Budget, Bytes, Encoding, Error, Evidence, Model, Observation, Ragged, Result, VarId};
use sumout_tree::Hypergraph;

use crate::dense::{Axis, Dense};
use crate::logs;
use crate::sum_product::Weights;
use crate::supports::Supports;
use crate::wide::Wide;

/// Fails if the states alone do not fit in memory. A file can declare billions without listing a single entry.
pub fn check_states(model: &Model, budget: &Budget) -> Result<()> {
    let states: f64 = model.variables.ids().filter_map(|v| model.variables.states(v)).map(f64::from).sum();
    let (needed, limit) = (Bytes(24.0 * states), budget.memory);
    if needed > limit {
        return Err(Error::OutOfBudget(format!(
            "the variables have {states} states in all, which need {needed} of memory, but the limit is {limit}"
        )));
    }
    Ok(())
}

/// The weights that some entries stand for.
pub(crate) fn decoded(encoding: Encoding, table: Dense<f64>) -> Weights {
    if encoding == Encoding::Weights { Weights::new(table) } else { Weights::from_logs(&table) }
}

/// Tables over the remaining states. Every variable that is still to be eliminated is in some table.
pub(crate) struct Network<'a> {
    pub supports: Supports,
    /// What the entries are. Likelihoods are brought to the same.
    encoding: Encoding,
    /// The product of everything that was removed is `constant * exp(log_constant)`.
    pub constant: Wide,
    pub log_constant: f64,
    scopes: Ragged<VarId>,
    /// The values of each table that simplification changed, and nothing for the others.
    changed: Ragged<f64>,
    originals: Vec<&'a [f64]>,
    /// The tables that have not been pruned.
    active: Vec<u32>,
    variables: usize,
}

/// A variable that was summed out by pruning, with its table unless it had none left.
pub(crate) struct Barren {
    pub variable: VarId,
    table: Option<u32>,
}

impl<'a> Network<'a> {
    /// `None` if simplifying already shows that the mass is zero.
    pub fn new(model: &'a Model, evidence: &'a Evidence, budget: &Budget) -> Result<Option<Self>> {
        check_states(model, budget)?;
        Ok(Self::simplified(model, evidence))
    }

    /// The same, for a question that sums.
    pub fn for_sums(model: &'a Model, evidence: &'a Evidence, budget: &Budget) -> Result<Option<Self>> {
        logs::check_summable(&model.tables)?;
        Self::new(model, evidence, budget)
    }

    fn simplified(model: &'a Model, evidence: &'a Evidence) -> Option<Self> {
        let encoding = model.tables.encoding();
        let mut network = Self {
            supports: Supports::propagate(model, evidence)?,
            encoding,
            constant: Wide::ONE,
            log_constant: 0.0,
            scopes: Ragged::default(),
            changed: Ragged::default(),
            originals: Vec::with_capacity(model.tables.len()),
            active: Vec::new(),
            variables: model.variables.len(),
        };
        let (mut scope, mut values) = (Vec::new(), Vec::new());
        let mut add = |full_scope: &[VarId], full_values: &[f64], original: &'a [f64]| {
            values.clear();
            network.supports.restrict(full_scope, full_values, &mut values);
            scope.clear();
            scope.extend(full_scope.iter().filter(|&&variable| network.states(variable) > 1));
            network.drop_constant_axes(&mut scope, &mut values);
            if !scope.is_empty() {
                network.push(&scope, if values.len() == original.len() { &[] } else { &values }, original);
            } else if encoding == Encoding::Weights {
                network.constant = network.constant * Wide::new(values[0], 0);
            } else {
                network.log_constant += values[0];
            }
        };
        model.tables.iter().for_each(|table| add(table.scope, table.values, table.values));
        for (variable, observation) in evidence.iter() {
            if let Observation::Likelihood(weights) = observation {
                let entries: Vec<_> = weights.iter().map(|&weight| logs::entry(encoding, weight)).collect();
                add(&[variable], &entries, &[]);
            }
        }
        let mut used = vec![false; model.variables.len()];
        network.scopes.items().iter().for_each(|variable| used[variable.index()] = true);
        for variable in model.variables.ids() {
            if !used[variable.index()] && network.states(variable) > 1 {
                network.push_uniform(variable);
            }
        }
        (network.constant != Wide::ZERO && network.log_constant > f64::NEG_INFINITY).then_some(network)
    }

    /// The number of remaining states of a variable.
    #[inline]
    pub fn states(&self, variable: VarId) -> usize {
        self.supports.of(variable).len()
    }

    /// The shape of the network. Its factors are numbered as [`Self::table`] expects.
    pub fn hypergraph(&self) -> Hypergraph {
        let sizes = (0..self.variables as u32).map(|variable| self.states(VarId(variable)) as f64).collect();
        Hypergraph::new(
            sizes,
            self.active.iter().map(|&id| self.scopes[id as usize].iter().copied()).collect(),
        )
    }

    /// The variables of a table, in the order of its axes.
    pub fn scope(&self, factor: u32) -> &[VarId] {
        &self.scopes[self.active[factor as usize] as usize]
    }

    /// The entries of a table, as the model encodes them.
    pub fn table(&self, factor: u32) -> Dense<f64> {
        self.dense(self.active[factor as usize] as usize)
    }

    /// The weights of a table.
    pub fn weights(&self, factor: u32) -> Weights {
        self.decoded(self.table(factor))
    }

    /// The logs of the weights of a table.
    pub fn logs(&self, factor: u32) -> Dense<f64> {
        let table = self.table(factor);
        if self.encoding == Encoding::Weights { table.map(f64::ln) } else { table }
    }

    /// The weights that some entries stand for.
    pub fn decoded(&self, table: Dense<f64>) -> Weights {
        decoded(self.encoding, table)
    }

    /// The weights of a pruned variable, given variables that remain or were pruned after it.
    pub fn conditional(&self, &Barren { variable, table }: &Barren) -> Weights {
        let states = self.states(variable);
        let uniform = || Dense {
            axes: smallvec::smallvec![Axis { variable, states: states as u32 }],
            values: smallvec::smallvec![1.0; states],
        };
        table.map_or_else(|| Weights::new(uniform()), |id| self.decoded(self.dense(id as usize)))
    }

    fn dense(&self, id: usize) -> Dense<f64> {
        let axis = |&variable: &VarId| Axis { variable, states: self.states(variable) as u32 };
        Dense {
            axes: self.scopes[id].iter().map(axis).collect(),
            values: smallvec::SmallVec::from_slice(self.values(id)),
        }
    }

    /// The entries of the changed tables, which stay in memory beside the messages.
    pub fn entries(&self) -> usize {
        self.changed.items().len()
    }

    /// Sums out the barren variables, but none of `targets`. Returns them in the order they went.
    pub fn prune_barren(&mut self, targets: &[VarId]) -> Vec<Barren> {
        /// Keeps the count of a target from ever falling to one.
        const TARGET: u32 = 1 << 31;
        // For each variable, how many tables have it, and the xor of their ids: the id itself when one is left.
        let mut uses = vec![(0u32, 0u32); self.variables];
        for (scope, id) in self.scopes.iter().zip(0..) {
            scope.iter().for_each(|v| uses[v.index()] = (uses[v.index()].0 + 1, uses[v.index()].1 ^ id));
        }
        targets.iter().for_each(|target| uses[target.index()].0 |= TARGET);
        let mut pending: Vec<_> = (0..self.variables).filter(|&variable| uses[variable].0 == 1).collect();
        let mut pruned = vec![false; self.scopes.len()];
        let (mut gone, mut orphans) = (Vec::new(), Vec::new());
        while let Some(barren) = pending.pop() {
            let (count, id) = uses[barren];
            let barren = VarId(barren as u32);
            let Some(sum) = (count == 1).then(|| self.constant_sum(id as usize, barren)).flatten() else {
                continue;
            };
            self.constant = self.constant * Wide::new(sum, 0);
            pruned[id as usize] = true;
            gone.push(Barren { variable: barren, table: Some(id) });
            for &variable in &self.scopes[id as usize] {
                let (count, ids) = &mut uses[variable.index()];
                (*count, *ids) = (*count - 1, *ids ^ id);
                match *count {
                    1 => pending.push(variable.index()),
                    0 if variable != barren => orphans.push(variable),
                    _ => {}
                }
            }
        }
        self.active.retain(|&id| !pruned[id as usize]);
        for orphan in orphans {
            self.constant = self.constant * Wide::new(self.states(orphan) as f64, 0);
            gone.push(Barren { variable: orphan, table: None });
        }
        for &target in targets {
            if uses[target.index()].0 == TARGET && self.states(target) > 1 {
                uses[target.index()].0 += 1;
                self.push_uniform(target);
            }
        }
        gone
    }

    /// The sum of a table over one variable, if up to rounding it is the same for all states of the others.
    fn constant_sum(&self, id: usize, variable: VarId) -> Option<f64> {
        let faster = self.scopes[id].iter().rev().take_while(|&&other| other != variable);
        let (stride, states) =
            (faster.map(|&other| self.states(other)).product::<usize>(), self.states(variable));
        let weight = move |&entry: &f64| if self.encoding == Encoding::Weights { entry } else { entry.exp() };
        let mut sums = self.values(id).chunks_exact(stride * states).flat_map(|block| {
            (0..stride).map(move |start| block[start..].iter().step_by(stride).map(weight).sum::<f64>())
        });
        let rounding = states as f64 * f64::EPSILON;
        let first = sums.next().filter(|sum| sum.is_normal())?;
        let constant = if (first - 1.0).abs() <= rounding { 1.0 } else { first };
        sums.all(|sum| (sum - constant).abs() <= rounding * constant).then_some(constant)
    }

    fn values(&self, id: usize) -> &[f64] {
        if self.changed[id].is_empty() { self.originals[id] } else { &self.changed[id] }
    }

    fn push(&mut self, scope: &[VarId], changed: &[f64], original: &'a [f64]) {
        self.active.push(self.scopes.push(scope.iter().copied()) as u32);
        self.changed.push(changed.iter().copied());
        self.originals.push(original);
    }

    fn push_uniform(&mut self, variable: VarId) {
        self.push(&[variable], &vec![logs::entry(self.encoding, 1.0); self.states(variable)], &[]);
    }

    fn drop_constant_axes(&self, scope: &mut Vec<VarId>, values: &mut Vec<f64>) {
        let mut stride = 1;
        for at in (0..scope.len()).rev() {
            let block = stride * self.states(scope[at]);
            let repeats = |block: &[f64]| block.iter().zip(&block[stride..]).all(|(a, b)| a == b);
            if values.chunks_exact(block).all(repeats) {
                let blocks = values.len() / block;
                (1..blocks).for_each(|index| {
                    values.copy_within(index * block..index * block + stride, index * stride)
                });
                values.truncate(blocks * stride);
                scope.remove(at);
            } else {
                stride = block;
            }
        }
    }
}

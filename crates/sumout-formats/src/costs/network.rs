//! Collects tables of costs, and turns them into a model of logs once the bound can be applied.

use sumout_model::{CostScale, Encoding, Error, Model, Ragged, Result, Tables, VarId, Variables};

use super::objective::Objective;
use crate::conditional::MAX_IMPLIED_ENTRIES;

/// Tables in the units of an [`Objective`].
pub(super) struct Network {
    pub variables: Variables,
    pub objective: Objective,
    scopes: Ragged<VarId>,
    costs: Ragged<f64>,
    /// The entries of sparse and shared tables that are not listed, so that the size of the file does not bound them.
    unlisted: usize,
}

impl Network {
    pub fn new(variables: Variables, objective: Objective) -> Self {
        Self { variables, objective, scopes: Ragged::default(), costs: Ragged::default(), unlisted: 0 }
    }

    pub fn states(&self, variable: VarId) -> u32 {
        self.variables.states(variable).unwrap_or(1)
    }

    /// Sets an entry of a sparse table that the file lists.
    #[inline]
    pub fn list(&mut self, table: usize, cell: usize, cost: f64) {
        self.costs[table][cell] = cost;
        self.unlisted = self.unlisted.saturating_sub(1);
    }

    /// Adds a table from all its costs, and returns its number.
    pub fn add_dense(&mut self, scope: &[VarId], costs: &[f64]) -> Result<usize> {
        let (needed, found) = (Tables::entries(&self.variables, scope)?, costs.len());
        if needed != found {
            return Err(Error::invalid(format!("the scope needs {needed} costs, but the table has {found}")));
        }
        self.scopes.push(scope.iter().copied());
        Ok(self.costs.push(costs.iter().copied()))
    }

    /// Adds a table that has one cost everywhere, and returns its number.
    pub fn add_default(&mut self, scope: &[VarId], cost: f64) -> Result<usize> {
        let entries = Tables::entries(&self.variables, scope)?;
        self.unlisted = self.unlisted.saturating_add(entries);
        if self.unlisted > MAX_IMPLIED_ENTRIES {
            return Err(Error::invalid(format!(
                "with this table of {entries} entries, the sparse and shared tables expand past the limit of \
                 {MAX_IMPLIED_ENTRIES} in all"
            )));
        }
        self.scopes.push(scope.iter().copied());
        Ok(self.costs.push(std::iter::repeat_n(cost, entries)))
    }

    /// Adds the costs of an earlier table again, over another scope.
    pub fn add_shared(&mut self, scope: &[VarId], original: usize) -> Result<()> {
        let copy = self.add_default(scope, 0.0)?;
        let sizes = |scope: &[VarId]| scope.iter().map(|&variable| self.states(variable)).collect::<Vec<_>>();
        let (found, wanted) = (sizes(scope), sizes(&self.scopes[original]));
        if found != wanted {
            return Err(Error::invalid(format!(
                "the shared table is for variables with {wanted:?} states, but those of this scope have {found:?}"
            )));
        }
        let costs = self.costs[original].to_vec();
        self.costs[copy].copy_from_slice(&costs);
        Ok(())
    }

    /// Forbids each entry that reaches the bound even with the least of every other table. The model keeps the
    /// bound only if some total of the remaining entries could still reach it.
    pub fn finish(self) -> Result<Model> {
        let Objective { maximise, bound, .. } = self.objective;
        let least =
            |costs: &[f64]| costs.iter().copied().fold(f64::INFINITY, |a, b| if b < a { b } else { a });
        let minima: Vec<_> = self.costs.iter().map(least).collect();
        let whole = |units: f64| if units.is_finite() { i128::from(units as i64) } else { 0 };
        let least_total: i128 = minima.iter().copied().map(whole).sum();
        let (one, mut greatest_total) = (self.objective.units_in_one(), 0);
        let mut logs = self.costs;
        for (table, &minimum) in minima.iter().enumerate() {
            let most = bound.saturating_sub(least_total - whole(minimum) + 1) as f64;
            let mut greatest = f64::NEG_INFINITY;
            for entry in &mut logs[table] {
                let is_allowed = *entry <= most;
                greatest = if is_allowed && *entry > greatest { *entry } else { greatest };
                *entry = if is_allowed { -*entry / one } else { f64::NEG_INFINITY };
            }
            greatest_total += whole(greatest);
        }
        let least_log = if greatest_total >= bound { -(bound as f64) / one } else { f64::NEG_INFINITY };
        let mut model = Model::new(self.variables);
        model.tables =
            Tables::with_encoding(Encoding::Costs(CostScale { maximise, resolution: 1.0 / one, least_log }));
        model.tables.reserve(logs.len(), self.scopes.items().len(), logs.items().len());
        for (scope, logs) in self.scopes.iter().zip(logs.iter()) {
            model.add_table(scope, logs)?;
        }
        Ok(model)
    }
}

//! What makes tables a Bayesian network: one table for each variable, rows that sum to 1, and no cycle.

use crate::{Encoding, Error, FactorId, Model, Result, VarId};

impl Model {
    /// The conditional table of each variable, which is last in its scope. Fails with the reason unless the model is
    /// a Bayesian network whose rows of n entries sum to within `tolerance(n)` of 1.
    pub fn conditional_tables(&self, tolerance: impl Fn(usize) -> f64) -> Result<Vec<FactorId>> {
        let variables = &self.variables;
        if !self.is_tabular() {
            return Err(Error::invalid("this model has formulas or reals"));
        }
        if self.tables.encoding() != Encoding::Weights {
            return Err(Error::invalid("the tables of this model are logs or costs"));
        }
        let mut table_of = vec![None; variables.len()];
        for (table, id) in self.tables.iter().zip(0..) {
            let Some(&child) = table.scope.last() else {
                return Err(Error::invalid(format!("table {id} has no variables")));
            };
            let (name, width) = (|| variables.name(child), variables.states(child).unwrap_or(1) as usize);
            let mut sums = table.values.chunks(width).map(|row| row.iter().sum::<f64>());
            if let Some(sum) = sums.find(|sum| (sum - 1.0).abs() > tolerance(width)) {
                return Err(Error::invalid(format!("a row of table {id} sums to {sum} over `{}`", name())));
            }
            if table_of[child.index()].replace(FactorId(id)).is_some() {
                return Err(Error::invalid(format!("`{}` is the child of two tables", name())));
            }
        }
        let tables = variables.ids().zip(table_of).map(|(variable, table)| {
            table.ok_or_else(|| Error::invalid(format!("`{}` has no table", variables.name(variable))))
        });
        let table_of = tables.collect::<Result<Vec<_>>>()?;
        self.directed_cycle(&table_of).map_or(Ok(table_of), |(_, error)| Err(error))
    }

    /// Finds a directed cycle, given the conditional table of each variable. Returns a variable on it and
    /// the error that lists it.
    pub fn directed_cycle(&self, table_of: &[FactorId]) -> Option<(VarId, Error)> {
        #[derive(Clone, Copy, PartialEq)]
        enum Mark {
            New,
            OnPath,
            Done,
        }
        let parents = |child: VarId| self.tables.get(table_of[child.index()]).scope.iter().rev().skip(1);
        let mut marks = vec![Mark::New; table_of.len()];
        let mut path = Vec::new();
        for root in self.variables.ids() {
            path.push((root, parents(root)));
            while let Some((child, unvisited)) = path.last_mut() {
                marks[child.index()] = Mark::OnPath;
                match unvisited.find(|parent| marks[parent.index()] != Mark::Done) {
                    Some(&parent) if marks[parent.index()] == Mark::New => {
                        path.push((parent, parents(parent)))
                    }
                    Some(&parent) => {
                        let descendants = path.iter().rev().map(|step| step.0).take_while(|&on| on != parent);
                        let cycle = [parent].into_iter().chain(descendants).chain([parent]);
                        let names: Vec<_> = cycle.map(|variable| self.variables.name(variable)).collect();
                        let message = format!("the network has a directed cycle: {}", names.join(" -> "));
                        return Some((parent, Error::invalid(message)));
                    }
                    None => {
                        marks[child.index()] = Mark::Done;
                        path.pop();
                    }
                }
            }
        }
        None
    }
}

//! What the formats of Bayesian networks share: building one table by table, and refusing to write any other model.

use sumout_model::{Domain, Encoding, Error, FactorId, Model, Result, TableRef, VarId};

use crate::conditional::{Rows, SUM_TOLERANCE, Sums};
use crate::text::{Cursor, legible};

/// A network as it is read.
pub(crate) struct Network<'a> {
    pub(crate) model: Model,
    /// Those of the table that was begun last.
    pub(crate) rows: Rows,
    /// What the format calls a table.
    noun: &'static str,
    /// For each variable, where it is declared, and its table once that has been begun.
    declared: Vec<(Cursor<'a>, Option<FactorId>)>,
    /// Where each table starts.
    starts: Vec<Cursor<'a>>,
}

impl<'a> Network<'a> {
    pub(crate) fn new(noun: &'static str, sums: Sums) -> Self {
        Self {
            model: Model::default(),
            rows: Rows::new(sums),
            noun,
            declared: Vec::new(),
            starts: Vec::new(),
        }
    }

    pub(crate) fn declare(&mut self, place: Cursor<'a>, name: &str, states: &[&str]) -> Result<VarId> {
        self.declared.push((place, None));
        let mut add = || {
            states.iter().try_for_each(|state| legible(state).map(drop))?;
            self.model.variables.add(legible(name)?, Domain::labelled(states.iter().copied())?)
        };
        add().map_err(|error| place.locate(error))
    }

    /// Starts the table whose scope is the parents, then the child.
    pub(crate) fn begin_table(&mut self, place: Cursor<'a>, scope: &[VarId]) -> Result<()> {
        let (parents, child) = (&scope[..scope.len() - 1], scope[scope.len() - 1]);
        let name = self.model.variables.name(child);
        if parents.contains(&child) {
            return Err(place.error(format!("the network has a directed cycle: {name} -> {name}")));
        }
        if self.declared[child.index()].1.replace(FactorId(self.starts.len() as u32)).is_some() {
            return Err(place.error(format!("`{name}` has two {}s", self.noun)));
        }
        self.starts.push(place);
        self.rows.begin(&self.model.variables, scope).map_err(|error| place.locate(error))
    }

    /// Completes the table from all its entries, in which the child changes fastest.
    pub(crate) fn fill_table(&mut self, place: Cursor<'a>, values: Vec<f64>) -> Result<()> {
        self.rows.finish_with(&mut self.model, values).map_err(|error| place.locate(error))
    }

    pub(crate) fn finish(self) -> Result<Model> {
        let variables = &self.model.variables;
        let tables = variables.ids().zip(&self.declared).map(|(variable, (place, table))| {
            table.ok_or_else(|| {
                let (name, noun) = (variables.name(variable), self.noun);
                place.error(format!("`{name}` has no {noun} before the end of file"))
            })
        });
        let table_of = tables.collect::<Result<Vec<_>>>()?;
        match self.model.directed_cycle(&table_of) {
            Some((on, error)) => Err(self.starts[table_of[on.index()].0 as usize].locate(error)),
            None => Ok(self.model),
        }
    }
}

/// The conditional table of each variable, in declared order. Fails with the reason unless the model is a
/// Bayesian network that reading would not rescale.
pub(crate) fn conditional_tables<'a>(model: &'a Model, format: &str) -> Result<Vec<TableRef<'a>>> {
    /// How far rounding alone takes the sum of a row from 1.
    const ROUNDING: f64 = 1e-12;
    let others = match model.tables.encoding() {
        _ if !model.is_tabular() => ".wmi or .smt2",
        Encoding::Weights => ".uai",
        Encoding::Logs | Encoding::Costs(_) => ".uai or .LG",
    };
    let reason = match model.conditional_tables(|_| ROUNDING) {
        Ok(tables) if tables.is_empty() => "this model has no variables".to_owned(),
        Ok(tables) => return Ok(tables.into_iter().map(|table| model.tables.get(table)).collect()),
        Err(reason) => format!("{reason}; write {others}"),
    };
    Err(Error::invalid(format!("{format} holds only Bayesian networks, and {reason}")))
}

/// Whether a model is a conditional table for each variable, with no cycle and with rows within 1% of summing to 1.
pub fn is_bayesian_network(model: &Model) -> bool {
    model.conditional_tables(|_| SUM_TOLERANCE).is_ok_and(|tables| !tables.is_empty())
}

//! What makes tables a Bayesian network, in any format: one table for each variable, and no cycle.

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
    pub(crate) fn fill_table(&mut self, place: Cursor<'a>, values: &[f64]) -> Result<()> {
        let added = self.rows.add_rows(&self.model.variables, values);
        added
            .and_then(|()| self.rows.finish(&mut self.model, |_, error| error))
            .map_err(|error| place.locate(error))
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
        match find_cycle(&self.model, &table_of) {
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
    tables_within(model, format, ROUNDING)
}

/// Whether a model is a conditional table for each variable, with no cycle and with rows within 1% of summing to 1.
pub fn is_bayesian_network(model: &Model) -> bool {
    tables_within(model, "", SUM_TOLERANCE).is_ok()
}

fn tables_within<'a>(model: &'a Model, format: &str, tolerance: f64) -> Result<Vec<TableRef<'a>>> {
    let refusal = |reason| Error::invalid(format!("{format} holds only Bayesian networks, and {reason}"));
    let variables = &model.variables;
    if !model.is_tabular() {
        return Err(refusal("this model has formulas or reals; write .wmi or .smt2".to_owned()));
    }
    if model.tables.encoding() != Encoding::Weights {
        return Err(refusal("the tables of this model are logs or costs; write .uai or .LG".to_owned()));
    }
    let mut table_of = vec![None; variables.len()];
    for (table, id) in model.tables.iter().zip(0..) {
        let Some(&child) = table.scope.last() else {
            return Err(refusal(format!("table {id} has no variables; write .uai")));
        };
        let (name, width) = (variables.name(child), variables.states(child).unwrap_or(1) as usize);
        let mut sums = table.values.chunks(width).map(|row| row.iter().sum::<f64>());
        if let Some(sum) = sums.find(|sum| (sum - 1.0).abs() > tolerance) {
            return Err(refusal(format!("a row of table {id} sums to {sum} over `{name}`; write .uai")));
        }
        if table_of[child.index()].replace(FactorId(id)).is_some() {
            return Err(refusal(format!("`{name}` is the child of two tables; write .uai")));
        }
    }
    let tables = variables.ids().zip(table_of).map(|(variable, table)| {
        table.ok_or_else(|| refusal(format!("`{}` has no table; write .uai", variables.name(variable))))
    });
    let table_of = tables.collect::<Result<Vec<_>>>()?;
    match find_cycle(model, &table_of) {
        Some((_, error)) => Err(refusal(error.to_string())),
        None if table_of.is_empty() => Err(refusal("this model has no variables".to_owned())),
        None => Ok(table_of.into_iter().map(|table| model.tables.get(table)).collect()),
    }
}

/// Finds a directed cycle, given the conditional table of each variable. Returns a variable on it and
/// the error that lists it.
fn find_cycle(model: &Model, table_of: &[FactorId]) -> Option<(VarId, Error)> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        OnPath,
        Done,
    }
    let parents = |child: VarId| model.tables.get(table_of[child.index()]).scope.iter().rev().skip(1);
    let mut marks = vec![Mark::New; table_of.len()];
    let mut path = Vec::new();
    for root in model.variables.ids() {
        path.push((root, parents(root)));
        while let Some((child, unvisited)) = path.last_mut() {
            marks[child.index()] = Mark::OnPath;
            match unvisited.find(|parent| marks[parent.index()] != Mark::Done) {
                Some(&parent) if marks[parent.index()] == Mark::New => path.push((parent, parents(parent))),
                Some(&parent) => {
                    let descendants = path.iter().rev().map(|step| step.0).take_while(|&on| on != parent);
                    let cycle = [parent].into_iter().chain(descendants).chain([parent]);
                    let names: Vec<_> = cycle.map(|variable| model.variables.name(variable)).collect();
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

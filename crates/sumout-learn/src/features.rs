//! What a family says of one complete row: whether it is in the support, its fixed weight, and its statistics.

use sumout_compile::{Circuit, Evaluator, Factorisation, GateId, Literal, Scope, Substitution};
use sumout_formats::format_expression;
use sumout_hybrid::Scaled;
use sumout_model::{Budget, Domain, Evidence, ExprId, FactorId, Model, Ragged, Result, VarId, to_f64};

use crate::entries;
use crate::family::Family;
use crate::point::{Point, plain};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Constraint,
    /// A weight with no parameter.
    Fixed,
    /// An addend of this statistic.
    Summand(usize),
}

/// A formula or a term of the family.
pub(crate) struct Item {
    pub role: Role,
    pub scope: Scope,
    expression: ExprId,
    gate: GateId,
}

/// Why a row has no likelihood.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Item(usize),
    /// A table, and its entry of zero.
    Table(usize, usize),
}

/// Some items and tables, prepared to be read at many points.
pub(crate) struct Reader {
    items: Vec<usize>,
    tables: Vec<usize>,
    evaluator: Evaluator,
}

/// A real that an equality defines.
struct Definition {
    real: VarId,
    inputs: Scope,
    term: Evaluator,
}

pub(crate) struct Features {
    circuit: Circuit,
    pub items: Vec<Item>,
    definitions: Vec<Definition>,
    /// The declared range of each real.
    pub ranges: Vec<[f64; 2]>,
    /// Whether a zero in a table is only a starting value.
    pub ignores_zeros: bool,
}

impl Features {
    pub fn new(family: &mut Family, budget: &Budget) -> Result<Self> {
        let Family { model, fixed, summands, .. } = family;
        let mut listed = Vec::new();
        for conjunct in Literal::conjuncts(&model.expressions, &model.constraints) {
            listed.push((Role::Constraint, conjunct.to_formula(&mut model.expressions)?));
        }
        listed.extend(fixed.iter().map(|&weight| (Role::Fixed, weight)));
        for (statistic, summands) in summands.iter().enumerate() {
            listed.extend(summands.iter().map(|&summand| (Role::Summand(statistic), summand)));
        }
        let (circuit, gates) = import(model, &listed.iter().map(|own| own.1).collect::<Vec<_>>(), budget)?;
        let item = |((role, expression), gate)| Item { role, scope: circuit.scope(gate), expression, gate };
        let items = listed.into_iter().zip(gates).map(item).collect();
        let range = |variable| match model.variables.domain(variable) {
            Domain::Real(interval) => {
                [(&interval.lower, f64::NEG_INFINITY), (&interval.upper, f64::INFINITY)]
                    .map(|(end, open)| end.as_ref().map_or(open, to_f64))
            }
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let ranges = model.variables.ids().map(range).collect();
        Ok(Self { circuit, items, definitions: definitions(model, budget)?, ranges, ignores_zeros: false })
    }

    pub fn reader(&self, items: Vec<usize>, tables: Vec<usize>) -> Reader {
        let gates: Vec<_> = items.iter().map(|&at| self.items[at].gate).collect();
        Reader { items, tables, evaluator: Evaluator::of_gates(&self.circuit, &gates) }
    }

    /// The reader of the items and tables whose scopes pass a test.
    pub fn reader_of(&self, model: &Model, passes: impl Fn(&[VarId]) -> bool) -> Reader {
        let items = (0..self.items.len()).filter(|&at| passes(&self.items[at].scope));
        let tables = model.tables.iter().zip(0..).filter(|(table, _)| passes(table.scope));
        self.reader(items.collect(), tables.map(|own| own.1).collect())
    }

    /// For each variable, the reader of all that it is in.
    pub fn readers(&self, model: &Model) -> Vec<Reader> {
        let count = model.variables.len();
        let of_items = self
            .items
            .iter()
            .zip(0..)
            .flat_map(|(item, at)| item.scope.iter().map(move |own| (own.index(), at)));
        let of_tables = model
            .tables
            .iter()
            .zip(0..)
            .flat_map(|(table, at)| table.scope.iter().map(move |own| (own.index(), at)));
        let (items, tables) = (Ragged::grouped(count, of_items), Ragged::grouped(count, of_tables));
        (0..count).map(|at| self.reader(items[at].to_vec(), tables[at].to_vec())).collect()
    }

    /// Hands each addend of each statistic to `emit`, and returns the log of the fixed weight. After a fault the
    /// statistics are still all handed over.
    #[inline]
    pub fn read(
        &self,
        family: &Family,
        reader: &Reader,
        point: &[f64],
        scratch: &mut Vec<Scaled>,
        mut emit: impl FnMut(usize, f64),
    ) -> Result<f64, Fault> {
        let (mut log, mut fault, model) = (0.0, None, &family.model);
        for (&at, value) in reader.items.iter().zip(reader.evaluator.evaluate(&mut Point(point), scratch)) {
            match self.items[at].role {
                Role::Summand(statistic) if plain(value).is_finite() => emit(statistic, plain(value)),
                Role::Constraint if value.value > 0.0 => {}
                Role::Fixed if value.value > 0.0 && value.ln().is_finite() => log += value.ln(),
                _ => _ = fault.get_or_insert(Fault::Item(at)),
            }
        }
        for &at in &reader.tables {
            let table = model.tables.get(FactorId(at as u32));
            let position = entries::position(&model.variables, table.scope, point);
            let own =
                if self.ignores_zeros { 0.0 } else { model.tables.encoding().log(table.values[position]) };
            if own == f64::NEG_INFINITY {
                fault.get_or_insert(Fault::Table(at, position));
            }
            match &family.table_starts {
                Some(starts) => emit(starts[at] + position, 1.0),
                None => log += own,
            }
        }
        fault.map_or(Ok(log), Err)
    }

    pub fn describe(&self, model: &Model, fault: Fault) -> String {
        let item = match fault {
            Fault::Table(table, position) => {
                return format!(
                    "table {table} is zero at {}",
                    entries::states(model, table, position).join(", ")
                );
            }
            Fault::Item(at) => &self.items[at],
        };
        let text = format_expression(model, item.expression);
        match item.role {
            Role::Constraint => format!("it breaks the constraint `{text}`"),
            Role::Fixed => format!("the weight `{text}` is not positive there"),
            Role::Summand(_) => format!("the feature `{text}` is undefined there"),
        }
    }

    /// The reals that equalities define, with the variables that they are defined by.
    pub fn defined(&self) -> impl Iterator<Item = (VarId, &[VarId])> {
        self.definitions.iter().map(|own| (own.real, &own.inputs[..]))
    }

    /// Fills in each defined real that is NaN and whose inputs are not.
    pub fn define(&self, point: &mut [f64], scratch: &mut Vec<Scaled>) {
        for Definition { real, inputs, term } in &self.definitions {
            if point[real.index()].is_nan() && inputs.iter().all(|input| !point[input.index()].is_nan()) {
                let value = term.evaluate(&mut Point(point), scratch).next().map_or(f64::NAN, plain);
                point[real.index()] = value;
            }
        }
    }
}

/// Some expressions of a model as terms of one circuit.
fn import(model: &Model, expressions: &[ExprId], budget: &Budget) -> Result<(Circuit, Vec<GateId>)> {
    let (store, parameters) = (model.expressions.clone(), model.parameters.clone());
    let bare = Model { expressions: store, parameters, ..Model::new(model.variables.clone()) };
    let (density, gates) = Factorisation::new(&bare, &Evidence::default(), expressions, budget)?;
    Ok((density.circuit, gates))
}

fn definitions(model: &Model, budget: &Budget) -> Result<Vec<Definition>> {
    let Some(substitution) = Substitution::new(model, &Evidence::default(), budget)? else {
        return Ok(Vec::new());
    };
    let (reals, terms): (Vec<VarId>, Vec<ExprId>) = substitution.terms().iter().unzip();
    let (circuit, gates) = import(&substitution.model, &terms, budget)?;
    let definition = |(real, gate)| Definition {
        real,
        inputs: circuit.scope(gate),
        term: Evaluator::of_gates(&circuit, &[gate]),
    };
    Ok(reals.into_iter().zip(gates).map(definition).collect())
}

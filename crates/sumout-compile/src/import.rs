//! Copies a model's expressions and tables into a circuit, with the evidence substituted.
//!
//! Each expression is visited once. A chain of one associative operation becomes one gate, unless a link
//! of the chain is shared, so that a sum written two terms at a time makes one linear form.

use std::mem::discriminant;

use rustc_hash::FxHashMap;
use sumout_model::{
    Budget, Encoding, Error, Evidence, ExprId, Model, Node, Observation, Rational, Result, Sort, VarId,
    shortest_decimal, to_f64,
};

use crate::circuit::Operands;
use crate::{Circuit, Gate, GateId, Linear};

/// The greatest magnitude of a log that is imported. Larger ones lose their precision in expressions.
const MAX_LOG: f64 = 1e5;

pub(crate) struct Importer<'a> {
    model: &'a Model,
    evidence: &'a Evidence,
    budget: &'a Budget,
    pub circuit: Circuit,
    imported: Vec<Option<GateId>>,
    /// How many expressions use each one, up to 255.
    uses: Vec<u8>,
}

impl<'a> Importer<'a> {
    pub fn new(model: &'a Model, evidence: &'a Evidence, budget: &'a Budget) -> Self {
        let store = &model.expressions;
        let mut uses = vec![0u8; store.len()];
        for operand in store.ids().flat_map(|id| store.operands(id)) {
            uses[operand.index()] = uses[operand.index()].saturating_add(1);
        }
        Self { model, evidence, budget, circuit: Circuit::default(), imported: vec![None; store.len()], uses }
    }

    /// The state of a discrete variable that is observed, or has only one.
    pub fn fixed_state(&self, variable: VarId) -> Option<u32> {
        match self.evidence.get(variable) {
            Some(Observation::State(state)) => Some(*state),
            _ => (self.model.variables.states(variable) == Some(1)).then_some(0),
        }
    }

    /// An expression as a term: a formula is 1 or 0.
    pub fn term(&mut self, id: ExprId) -> Result<GateId> {
        let gate = self.expression(id)?;
        Ok(match self.model.expressions.sort(id) {
            Sort::Formula => self.circuit.add(Gate::Ite([gate, GateId::ONE, GateId::ZERO])),
            Sort::Term => gate,
        })
    }

    pub fn expression(&mut self, id: ExprId) -> Result<GateId> {
        if let Some(known) = self.imported[id.index()] {
            return Ok(known);
        }
        let gate = match self.model.expressions.node(id) {
            Node::Truth(value) => Gate::Truth(value),
            Node::Is(variable, state) => self
                .fixed_state(variable)
                .map_or(Gate::Is(variable, state), |fixed| Gate::Truth(fixed == state)),
            Node::Number(value) => Gate::Linear(Box::new(value.clone().into())),
            Node::Parameter(index) => {
                Gate::Linear(Box::new(self.model.parameters[index as usize].clone().into()))
            }
            Node::Real(real) => Gate::Linear(Box::new(match self.evidence.get(real) {
                Some(Observation::Value(value)) => value.clone().into(),
                _ => Linear::variable(real),
            })),
            Node::Not(formula) => Gate::Not(self.expression(formula)?),
            Node::And(_) => Gate::And(self.chain(id)?),
            Node::Or(_) => Gate::Or(self.chain(id)?),
            Node::Sum(_) => Gate::Sum(self.chain(id)?),
            Node::Product(_) => Gate::Product(self.chain(id)?),
            Node::Iff(left, right) => Gate::Iff([self.expression(left)?, self.expression(right)?]),
            Node::Compare(relation, left, right) => Gate::Compare(relation, self.difference(left, right)?),
            Node::Power(base, exponent) => Gate::Power(self.expression(base)?, exponent),
            Node::Exp(term) => {
                let exponent = self.expression(term)?;
                Gate::Exp(self.rounded(exponent, &mut FxHashMap::default()))
            }
            Node::Ite(condition, then, otherwise) => {
                Gate::Ite([self.expression(condition)?, self.expression(then)?, self.expression(otherwise)?])
            }
        };
        let imported = self.circuit.add(gate);
        self.imported[id.index()] = Some(imported);
        check(&self.circuit, self.budget).map(|()| imported)
    }

    /// An exponent with its irrational constants as doubles, so that `exp(-exp(1) * x)` is the exponential of a
    /// linear term. The exponential is irrational anyway.
    fn rounded(&mut self, id: GateId, known: &mut FxHashMap<GateId, GateId>) -> GateId {
        let mut gate = self.circuit.gate(id).clone();
        if self.circuit.transcendental_part(id).is_none() || matches!(gate, Gate::Compare(..)) {
            return id;
        }
        if let Some(&done) = known.get(&id) {
            return done;
        }
        let value = matches!(gate, Gate::Exp(_)).then(|| self.circuit.constant(gate.operands()[0])).flatten();
        let value = value.map(|exponent| to_f64(exponent).exp()).filter(|value| value.is_normal());
        let done = match value.and_then(|value| Rational::try_from(value).ok()) {
            Some(value) => self.circuit.number(value),
            None => {
                gate.operands_mut().iter_mut().for_each(|operand| *operand = self.rounded(*operand, known));
                self.circuit.add(gate)
            }
        };
        *known.entry(id).or_insert(done)
    }

    /// A table as nested selections. Each entry is read as the shortest decimal that rounds to it.
    pub fn table(&mut self, scope: &[VarId], values: &[f64], encoding: Encoding) -> Result<GateId> {
        let states = |variable: VarId| self.model.variables.states(variable).unwrap_or(1) as usize;
        let Some(first) = scope.iter().position(|&variable| states(variable) > 1) else {
            check(&self.circuit, self.budget)?;
            return self.entry(values[0], encoding);
        };
        let (variable, rest) = (scope[first], &scope[first + 1..]);
        let stride = values.len() / states(variable);
        if let Some(state) = self.fixed_state(variable) {
            return self.table(rest, &values[state as usize * stride..][..stride], encoding);
        }
        let terms =
            values.chunks(stride).map(|slice| self.table(rest, slice, encoding)).collect::<Result<_>>()?;
        Ok(self.circuit.add(Gate::Select(variable, terms)))
    }

    fn entry(&mut self, entry: f64, encoding: Encoding) -> Result<GateId> {
        refuse_bound_on_total(encoding)?;
        if entry == f64::NEG_INFINITY {
            return Ok(GateId::ZERO);
        }
        let number = self.circuit.number(shortest_decimal(entry)?);
        match encoding {
            Encoding::Weights => Ok(number),
            _ if entry.abs() <= MAX_LOG => Ok(self.circuit.add(Gate::Exp(number))),
            _ => Err(Error::Unsupported(format!(
                "a table has the log {entry:e}; beside reals or negative weights, the limit is {MAX_LOG:e} either way"
            ))),
        }
    }

    fn difference(&mut self, left: ExprId, right: ExprId) -> Result<GateId> {
        let (left, right) = (self.expression(left)?, self.expression(right)?);
        let minus_one = self.circuit.number(Rational::NEG_ONE);
        let negated = self.circuit.add(Gate::Product(Operands::from_slice(&[minus_one, right])));
        Ok(self.circuit.add(Gate::Sum(Operands::from_slice(&[left, negated]))))
    }

    fn chain(&mut self, top: ExprId) -> Result<Operands> {
        let store = &self.model.expressions;
        let operation = discriminant(&store.node(top));
        let (mut operands, mut pending) = (Operands::new(), vec![top]);
        while let Some(id) = pending.pop() {
            if id == top || (self.uses[id.index()] == 1 && discriminant(&store.node(id)) == operation) {
                pending.extend(store.operands(id).iter().rev());
            } else {
                operands.push(self.expression(id)?);
            }
        }
        Ok(operands)
    }
}

/// Fails for a cost network with a bound on its total, which is no product of local factors.
pub(crate) fn refuse_bound_on_total(encoding: Encoding) -> Result<()> {
    match encoding {
        Encoding::Costs(scale) if scale.least_log.is_finite() => Err(Error::Unsupported(
            "a bound on the total cost of a network cannot be combined with weights or reals".to_owned(),
        )),
        _ => Ok(()),
    }
}

/// Fails once the time is up or the circuit has outgrown the memory.
pub(crate) fn check(circuit: &Circuit, budget: &Budget) -> Result<()> {
    if circuit.bytes() as f64 > budget.memory.0 {
        let limit = budget.memory;
        return Err(Error::OutOfBudget(format!(
            "the model's expressions outgrew the memory limit of {limit}"
        )));
    }
    budget.check()
}

//! Formulas and weights over discrete variables, as tables.
//!
//! Conjunctions and products are split first, and so is the exponential of a sum. A factor over few variables
//! is then one table. A wider one is cut by auxiliary variables, each a function of earlier variables, so they
//! change neither sums nor maxima.

mod magnitude;
mod pieces;

use sumout_model::{
    Budget, Encoding, Error, Evidence, ExprId, Model, Observation, Rational, Result, VarId, Variables, to_f64,
};

use self::magnitude::Magnitude;
use self::pieces::{Piece, Pieces};
use crate::factorisation::contains;
use crate::import::{Importer, refuse_bound_on_total};
use crate::split::{Guard, Splitter};
use crate::{Gate, GateId, Scope, list_names};

/// The natural log of the widest range of weights that one table is given. Doubles reach a little further.
const TABLE_RANGE: f64 = 600.0;

/// The most tables that one factor of a wider range is spread over.
const MAX_ROOTS: f64 = 10_000.0;

/// A model of tables alone, with the density of another up to a known factor.
pub struct Tabulation {
    /// The variables keep their ids, an observed real has one state, and auxiliary variables come last.
    pub model: Model,
    /// The observations of discrete variables.
    pub evidence: Evidence,
    /// The natural log of the factor by which the weights of `model` are too small.
    pub log_scale: f64,
}

/// Turns a model in which every real is observed into tables. More factors can be added on the way.
///
/// A weight that is negative or undefined somewhere is [`Error::Unsupported`].
#[derive(Clone)]
pub struct Tabulator<'a> {
    model: &'a Model,
    evidence: &'a Evidence,
    pieces: Pieces<'a>,
    log_scale: f64,
}

impl<'a> Tabulator<'a> {
    /// Tabulates the constraints and weights. The `queries` are returned as terms: a formula is 1 or 0.
    pub fn new(
        model: &'a Model,
        evidence: &'a Evidence,
        queries: &[ExprId],
        budget: &'a Budget,
    ) -> Result<(Self, Vec<GateId>)> {
        let variables = &model.variables;
        if let Some(real) = variables.ids().find(|&id| variables.is_real(id) && evidence.get(id).is_none()) {
            let name = variables.name(real);
            return Err(Error::Unsupported(format!("tables cannot range over the real `{name}`")));
        }
        if !model.weights.is_empty() {
            refuse_bound_on_total(model.tables.encoding())?;
        }
        let mut importer = Importer::new(model, evidence, budget);
        let mut import = |&id: &ExprId| importer.term(id);
        let mut factors: Vec<_> =
            model.constraints.iter().chain(&model.weights).map(&mut import).collect::<Result<_>>()?;
        let queries = queries.iter().map(import).collect::<Result<_>>()?;
        let is_outside = |(real, seen): (VarId, &Observation)| matches!(seen, Observation::Value(value) if !contains(variables.domain(real), value));
        if evidence.iter().any(is_outside) {
            factors.push(GateId::ZERO);
        }
        let pieces = Pieces::new(importer.circuit, variables, budget);
        let mut tabulator = Self { model, evidence, pieces, log_scale: 0.0 };
        tabulator.multiply(&factors)?;
        Ok((tabulator, queries))
    }

    /// Multiplies in some terms.
    pub fn multiply(&mut self, terms: &[GateId]) -> Result<()> {
        let mut splitter = Splitter::new(&mut self.pieces.circuit, &self.model.variables, self.pieces.budget);
        terms.iter().try_for_each(|&term| splitter.multiply(Guard::ALWAYS, term, 1))?;
        let Splitter { constraints, weights, .. } = splitter;
        let weights: Vec<_> = weights.into_iter().flat_map(|term| self.exponentials(term)).collect();
        constraints.into_iter().chain(weights).try_for_each(|factor| self.add_factor(factor))
    }

    /// Multiplies in a table of natural logs. The last variable of the scope changes fastest.
    pub fn multiply_logs(&mut self, scope: &[VarId], logs: &[f64]) -> Result<()> {
        let finite = logs.iter().copied().filter(|log| log.is_finite());
        let high = finite.clone().reduce(f64::max).unwrap_or(0.0);
        let low = finite.reduce(f64::min).unwrap_or(0.0);
        let shift = if high.max(-low) > TABLE_RANGE { high } else { 0.0 };
        let roots = ((shift - low) / TABLE_RANGE).ceil().max(1.0);
        if roots > MAX_ROOTS {
            return Err(Error::Unsupported(format!("the weights of one table differ by e^{:e}", high - low)));
        }
        self.log_scale += shift;
        let root = logs.iter().map(|log| ((log - shift) / roots).exp());
        (0..roots as usize).try_for_each(|_| self.pieces.add_table(scope, root.clone()))
    }

    /// The model's variables in a term.
    pub fn scope(&self, term: GateId) -> Scope {
        self.pieces.circuit.scope(term)
    }

    /// The scope of every table so far.
    pub fn table_scopes(&self) -> impl Iterator<Item = &[VarId]> + Clone {
        self.model.tables.iter().map(|table| table.scope).chain(self.pieces.scopes.iter())
    }

    /// A term as a sum of multiples of others.
    pub fn addends(&mut self, term: GateId) -> Vec<(f64, GateId)> {
        self.pieces.addends(term).into_iter().map(|(scale, addend)| (to_f64(&scale), addend)).collect()
    }

    /// For the term that is 1 where a disjunction holds, the term that is 1 where it fails, which splits.
    pub fn complement_of_disjunction(&mut self, term: GateId) -> Option<GateId> {
        let circuit = &mut self.pieces.circuit;
        let Gate::Ite([formula, GateId::ONE, GateId::ZERO]) = *circuit.gate(term) else { return None };
        let is_disjunction = match circuit.gate(formula) {
            Gate::Not(inner) => matches!(circuit.gate(*inner), Gate::And(_)),
            gate => matches!(gate, Gate::Or(_)),
        };
        is_disjunction.then(|| circuit.add(Gate::Ite([formula, GateId::ZERO, GateId::ONE])))
    }

    /// A variable that decides a term, with the term's value in each of its states. It may be auxiliary.
    /// A value that is undefined is NaN.
    pub fn variable_for(&mut self, term: GateId) -> Result<(VarId, Vec<f64>)> {
        let piece = self.pieces.of(term)?;
        let Piece { scope, values } =
            if piece.scope.len() == 1 { piece } else { self.pieces.named(&piece)? };
        Ok((scope[0], values.iter().map(|&value| Magnitude::of(&self.pieces.circuit, value).value).collect()))
    }

    /// The tables, in the encoding of the model's own.
    pub fn finish(self) -> Result<Tabulation> {
        let mut model = Model::new(Variables::numbered(self.pieces.states)?);
        model.tables = self.model.tables.clone();
        for (scope, values) in self.pieces.scopes.iter().zip(self.pieces.values.iter()) {
            match model.tables.encoding() {
                Encoding::Weights => model.add_table(scope, values)?,
                _ => model.add_table(scope, &values.iter().map(|weight| weight.ln()).collect::<Vec<_>>())?,
            };
        }
        let evidence = self.evidence.filtered(|variable| !self.model.variables.is_real(variable));
        Ok(Tabulation { model, evidence, log_scale: self.log_scale })
    }

    /// The multiplicands of the exponential of a sum, which may be under a condition.
    fn exponentials(&mut self, term: GateId) -> Vec<GateId> {
        let (guard, body) = match *self.pieces.circuit.gate(term) {
            Gate::Ite([guard, body, GateId::ONE]) => (guard, body),
            _ => (GateId::TRUE, term),
        };
        let Gate::Exp(exponent) = *self.pieces.circuit.gate(body) else { return vec![term] };
        let addends = self.pieces.addends(exponent);
        let circuit = &mut self.pieces.circuit;
        let factor = |(scale, addend): (Rational, GateId)| {
            let scale = circuit.number(scale);
            let exponent = circuit.add(Gate::Product([scale, addend][..].into()));
            let factor = circuit.add(Gate::Exp(exponent));
            circuit.add(Gate::Ite([guard, factor, GateId::ONE]))
        };
        addends.into_iter().map(factor).collect()
    }

    fn add_factor(&mut self, factor: GateId) -> Result<()> {
        let Piece { scope, values } = self.pieces.of(factor)?;
        let weights: Vec<_> =
            values.iter().map(|&value| Magnitude::of(&self.pieces.circuit, value)).collect();
        if let Some(fault) = weights.iter().find_map(Magnitude::fault_as_weight) {
            let names = list_names(&self.model.variables, &self.scope(factor));
            let place = if names.is_empty() { String::new() } else { format!(" for some states of {names}") };
            return Err(Error::Unsupported(format!("a weight is {fault}{place}, which tables cannot hold")));
        }
        if weights.iter().all(|weight| weight.log.abs() <= TABLE_RANGE || weight.log.is_infinite()) {
            return self.pieces.add_table(&scope, weights.iter().map(|weight| weight.value));
        }
        self.multiply_logs(&scope, &weights.iter().map(|weight| weight.log).collect::<Vec<_>>())
    }
}

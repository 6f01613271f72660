//! A model and its evidence as a product of local factors on a box.

use smallvec::SmallVec;
use sumout_model::{
    Budget, Domain, Encoding, Evidence, ExprId, Interval, Model, Observation, Rational, Relation, Result,
    VarId, Variables,
};

use crate::import::Importer;
use crate::split::{Guard, Splitter};
use crate::{Circuit, Gate, GateId};

/// Distinct variables, sorted.
pub type Scope = SmallVec<[VarId; 4]>;

/// One multiplicand of the density. A constraint is a term that is 1 where it holds and 0 elsewhere.
#[derive(Clone, Debug)]
pub struct LocalFactor {
    /// The term.
    pub term: GateId,
    /// The variables in it.
    pub scope: Scope,
}

/// The density of a model given its evidence: a product of factors, on a box.
#[derive(Clone, Debug)]
pub struct Factorisation<'a> {
    /// The model's variables.
    pub variables: &'a Variables,
    /// The store behind the factors.
    pub circuit: Circuit,
    /// The factors, constraints first.
    pub factors: Vec<LocalFactor>,
    /// For each variable, whether it is still to be summed or integrated.
    pub(crate) free: Vec<bool>,
    bounds: Vec<Interval>,
}

impl<'a> Factorisation<'a> {
    /// Applies the evidence and splits the model. The `queries` are simplified in the same way, and
    /// returned as terms: a formula as its indicator. A variable with one state counts as observed.
    pub fn new(
        model: &'a Model,
        evidence: &Evidence,
        queries: &[ExprId],
        budget: &Budget,
    ) -> Result<(Self, Vec<GateId>)> {
        let variables = &model.variables;
        let mut importer = Importer::new(model, evidence, budget);
        let mut import =
            |ids: &[ExprId]| ids.iter().map(|&id| importer.expression(id)).collect::<Result<Vec<_>>>();
        let (mut constraints, mut weights) = (import(&model.constraints)?, import(&model.weights)?);
        let terms = queries.iter().map(|&query| importer.term(query)).collect::<Result<_>>()?;
        for table in model.tables.iter() {
            weights.push(importer.table(table.scope, table.values, model.tables.encoding())?);
        }
        let mut free: Vec<_> = variables.ids().map(|id| importer.fixed_state(id).is_none()).collect();
        let bounds: Vec<_> = variables.ids().map(|id| declared_bounds(variables.domain(id))).collect();
        for (variable, observation) in evidence.iter() {
            match observation {
                Observation::State(_) => {}
                Observation::Likelihood(values) => {
                    weights.push(importer.table(&[variable], values, Encoding::Weights)?)
                }
                Observation::Value(value) => {
                    free[variable.index()] = false;
                    constraints.push(GateId::truth(contains(variables.domain(variable), value)));
                }
            }
        }
        let mut whole = Self { variables, circuit: importer.circuit, factors: Vec::new(), free, bounds };
        whole.absorb(&constraints, &weights, budget)?;
        Ok((whole, terms))
    }

    /// The same density times a term.
    pub fn weighted(&self, term: GateId, budget: &Budget) -> Result<Self> {
        let mut weighted = self.clone();
        weighted.absorb(&[], &[term], budget).map(|()| weighted)
    }

    /// Whether a variable is still to be summed or integrated.
    pub fn is_free(&self, variable: VarId) -> bool {
        self.free[variable.index()]
    }

    /// The variables that are still to be summed or integrated, whether or not a factor has them.
    pub fn free_variables(&self) -> impl Iterator<Item = VarId> + Clone {
        self.variables.ids().filter(|&variable| self.is_free(variable))
    }

    /// The range of a real: as declared, and narrowed by the constraints that are bounds. It may be empty.
    pub fn bounds(&self, real: VarId) -> &Interval {
        &self.bounds[real.index()]
    }

    /// The reals of a scope, and its discrete variables.
    pub fn by_kind(&self, scope: &[VarId]) -> (Scope, Scope) {
        scope.iter().copied().partition(|&variable| self.variables.is_real(variable))
    }

    pub(crate) fn factor(&self, term: GateId) -> LocalFactor {
        LocalFactor { term, scope: self.circuit.scope(term) }
    }

    fn absorb(&mut self, constraints: &[GateId], weights: &[GateId], budget: &Budget) -> Result<()> {
        let mut splitter = Splitter::new(&mut self.circuit, self.variables, budget);
        constraints.iter().try_for_each(|&formula| splitter.require(Guard::ALWAYS, formula))?;
        weights.iter().try_for_each(|&term| splitter.multiply(Guard::ALWAYS, term, 1))?;
        let Splitter { constraints, weights, .. } = splitter;
        let earlier = std::mem::take(&mut self.factors);
        for formula in constraints {
            budget.check()?;
            if !self.narrow_bounds(formula) {
                let indicator = self.circuit.add(Gate::Ite([formula, GateId::ONE, GateId::ZERO]));
                self.factors.push(self.factor(indicator));
            }
        }
        self.factors.extend(earlier);
        for term in weights {
            budget.check()?;
            self.factors.push(self.factor(term));
        }
        self.factors.retain(|factor| factor.term != GateId::ONE);
        Ok(())
    }

    /// Moves a constraint into the box, if it is a bound on one real.
    fn narrow_bounds(&mut self, formula: GateId) -> bool {
        let (atom, holds) = match *self.circuit.gate(formula) {
            Gate::Not(atom) => (atom, false),
            _ => (formula, true),
        };
        let Gate::Compare(Relation::Less | Relation::AtMost, term) = *self.circuit.gate(atom) else {
            return false;
        };
        let Some((real, root, increasing)) = self.circuit.linear(term).and_then(|form| form.root()) else {
            return false;
        };
        let Interval { lower, upper } = &mut self.bounds[real.index()];
        if increasing == holds {
            *upper = upper.take().into_iter().chain([root]).min();
        } else {
            *lower = lower.take().max(Some(root));
        }
        true
    }
}

fn declared_bounds(domain: &Domain) -> Interval {
    if let Domain::Real(interval) = domain { Interval::clone(interval) } else { Interval::default() }
}

/// Whether a value is within the declared bounds.
pub(crate) fn contains(domain: &Domain, value: &Rational) -> bool {
    let interval = declared_bounds(domain);
    interval.lower.iter().all(|lower| lower <= value) && interval.upper.iter().all(|upper| value <= upper)
}

//! Equalities that define a real: `y == term`, with a lone real on the left.
//!
//! The term takes the real's place everywhere, with no Jacobian, and the real's declared bounds become
//! constraints on the term. Branches may define it differently, if they are exclusive and cover the support.
//! Every expression is rewritten once, and short linear forms are folded on the way, so a chain of
//! definitions takes linear time and does not grow deep.

mod affine;
mod branches;
mod literals;
mod path;

use std::collections::BTreeMap;

use dashu_base::Abs;
use rustc_hash::{FxHashMap, FxHashSet};
use sumout_model::{
    Budget, Domain, Error, Evidence, ExprId, Expressions, Model, Node, Observation, Rational, Relation,
    Result, VarId, Variables,
};

pub use self::affine::Affine;
use self::branches::Brancher;
use self::literals::with_operands;
pub use self::literals::{Literal, variables_in, with_new_operands};
use self::path::Theory;
use crate::{Linear, list_names};

/// A model with its defined reals substituted.
pub struct Substitution {
    /// The variables keep their ids. A defined real is a discrete variable with one state, in no factor.
    pub model: Model,
    /// The evidence, with what was observed of defined reals carried over to the others.
    pub evidence: Evidence,
    /// The term of each defined real, in the variables that remain.
    terms: BTreeMap<VarId, ExprId>,
    rewritten: Vec<Progress>,
    affine: Affine,
}

#[derive(Clone, Copy)]
enum Progress {
    Unseen,
    Started,
    Done(ExprId),
}

impl Substitution {
    /// `None` if no equality defines a real.
    pub fn new(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<Option<Self>> {
        let store = &model.expressions;
        if !store.ids().any(|formula| Literal { formula, holds: true }.as_definition(store).is_some()) {
            return Ok(None);
        }
        let support = Literal::conjuncts(store, &model.constraints);
        let candidates = candidates(store, &support);
        let theory = Theory {
            model,
            evidence: evidence.filtered(|variable| !candidates.contains_key(&variable)),
            candidates: candidates.keys().copied().collect(),
            affine: Affine::default(),
        };
        let (mut brancher, mut reduced) = (Brancher::new(theory, &support, budget), model.clone());
        let mut terms = BTreeMap::new();
        for (real, conjuncts) in candidates {
            match brancher.definition(real, &conjuncts, &mut reduced.expressions) {
                Ok(term) => terms.extend(term.map(|term| (real, term))),
                // An equality on an observed real can be a plain condition.
                Err(Error::Unsupported(_)) if evidence.get(real).is_some() => {}
                Err(error) => return Err(error),
            }
        }
        if terms.is_empty() {
            return Ok(None);
        }
        let mut whole = Self {
            model: reduced,
            evidence: evidence.filtered(|variable| !terms.contains_key(&variable)),
            terms,
            rewritten: Vec::new(),
            affine: Affine::default(),
        };
        whole.substitute(&support, budget)?;
        whole.carry_over(evidence)?;
        whole.model.variables = whole.remaining_variables()?;
        Ok(Some(whole))
    }

    /// Each defined real with its term, in declared order.
    pub fn terms(&self) -> &BTreeMap<VarId, ExprId> {
        &self.terms
    }

    /// The term of a defined real as a form in the unobserved reals, if it has a short one.
    pub fn form(&mut self, real: VarId) -> Option<Linear> {
        let term = *self.terms.get(&real)?;
        self.affine.of(&self.model.expressions, term).map(|form| form.given(&self.evidence))
    }

    /// An expression of the original model, with the definitions substituted.
    pub fn rewrite(&mut self, expression: ExprId) -> Result<ExprId> {
        // A definition is an operand of its real, so the walk is as deep as the longest chain.
        let mut pending = vec![(expression, 0)];
        self.rewritten.resize(self.model.expressions.len(), Progress::Unseen);
        loop {
            let last = pending.len() - 1;
            let (id, next) = pending[last];
            if let Progress::Done(done) = self.rewritten[id.index()] {
                pending.pop();
                if pending.is_empty() {
                    return Ok(done);
                }
                continue;
            }
            self.rewritten[id.index()] = Progress::Started;
            pending[last].1 += 1;
            match self.operands(id).get(next) {
                Some(&operand) if matches!(self.rewritten[operand.index()], Progress::Started) => {
                    return Err(self.cycle(pending.iter().map(|step| step.0).skip_while(|&id| id != operand)));
                }
                Some(&operand) => pending.push((operand, 0)),
                None => self.rewritten[id.index()] = Progress::Done(self.rebuild(id)?),
            }
        }
    }

    fn operands(&self, id: ExprId) -> &[ExprId] {
        match self.model.expressions.node(id) {
            Node::Real(real) => self.terms.get(&real).map_or(&[], std::slice::from_ref),
            _ => self.model.expressions.operands(id),
        }
    }

    /// Rewrites an expression whose operands are done.
    fn rebuild(&mut self, id: ExprId) -> Result<ExprId> {
        let done = |operand: &ExprId| match self.rewritten[operand.index()] {
            Progress::Done(done) => done,
            Progress::Unseen | Progress::Started => *operand,
        };
        let operands: Vec<_> = self.operands(id).iter().map(done).collect();
        let store = &mut self.model.expressions;
        match (store.node(id), &operands[..]) {
            (Node::Real(_), &[term]) => match self.affine.of(store, term) {
                Some(form) => form.to_expression(store, |real| real),
                None => Ok(term),
            },
            (Node::Compare(Relation::Equal, ..), [left, right]) if left == right => Ok(store.truth(true)),
            _ => with_operands(store, id, &operands),
        }
    }

    fn cycle(&self, members: impl Iterator<Item = ExprId>) -> Error {
        let real =
            |id| if let Node::Real(real) = self.model.expressions.node(id) { Some(real) } else { None };
        let names = list_names(&self.model.variables, &members.filter_map(real).collect::<Vec<_>>());
        Error::Unsupported(format!(
            "the equalities that define {names} form a cycle, which leaves no volume: a real cannot be defined by itself"
        ))
    }

    fn substitute(&mut self, support: &[Literal], budget: &Budget) -> Result<()> {
        let mut assumed = FxHashMap::default();
        let mut constraints = Vec::new();
        for &conjunct in support {
            let formula = self.assume_definitions(conjunct, &mut assumed)?;
            constraints.push(Literal { formula, ..conjunct }.to_formula(&mut self.model.expressions)?);
        }
        let store = &mut self.model.expressions;
        let reals: Vec<_> = self.terms.keys().map(|&real| store.real(real)).collect();
        for (&real, &value) in self.terms.keys().zip(&reals) {
            let Domain::Real(bounds) = self.model.variables.domain(real) else { continue };
            let [lower, upper] =
                [&bounds.lower, &bounds.upper].map(|end| end.clone().map(|end| store.number(end)));
            for (left, right) in [(lower, Some(value)), (Some(value), upper)] {
                constraints.extend(
                    left.zip(right)
                        .map(|(l, r)| store.add(Node::Compare(Relation::AtMost, l, r)))
                        .transpose()?,
                );
            }
        }
        let weights = std::mem::take(&mut self.model.weights);
        let mut rewrite = |ids: Vec<ExprId>| -> Result<Vec<_>> {
            ids.into_iter().map(|id| budget.check().and_then(|()| self.rewrite(id))).collect()
        };
        let (terms, constraints, weights) = (rewrite(reals)?, rewrite(constraints)?, rewrite(weights)?);
        self.terms.values_mut().zip(terms).for_each(|(term, rewritten)| *term = rewritten);
        (self.model.constraints, self.model.weights, self.model.queries) = (constraints, weights, Vec::new());
        Ok(())
    }

    /// The formula of a literal, with `true` for each equality that has become a definition.
    fn assume_definitions(
        &mut self,
        literal: Literal,
        known: &mut FxHashMap<Literal, ExprId>,
    ) -> Result<ExprId> {
        let store = &mut self.model.expressions;
        if literal.as_definition(store).is_some_and(|(real, _)| self.terms.contains_key(&real)) {
            return Ok(store.truth(true));
        }
        if let Some(&formula) = known.get(&literal) {
            return Ok(formula);
        }
        let mut operands = store.operands(literal.formula).to_vec();
        let monotone: Vec<_> = literal.monotone_operands(store).collect();
        for (operand, part) in operands.iter_mut().rev().zip(monotone.into_iter().rev()) {
            *operand = self.assume_definitions(part, known)?;
        }
        let formula = with_operands(&mut self.model.expressions, literal.formula, &operands)?;
        known.insert(literal, formula);
        Ok(formula)
    }

    /// Applies the observations of defined reals. One may have to wait until another has fixed a real.
    fn carry_over(&mut self, evidence: &Evidence) -> Result<()> {
        let observed = |&real: &VarId| match evidence.get(real)? {
            Observation::Value(value) => Some((real, value)),
            Observation::State(_) | Observation::Likelihood(_) => None,
        };
        let mut waiting: Vec<_> = self.terms.keys().filter_map(observed).collect();
        while let Some(&(first, _)) = waiting.first() {
            let before = waiting.len();
            for (real, value) in std::mem::take(&mut waiting) {
                if !self.observe(real, value)? {
                    waiting.push((real, value));
                }
            }
            if waiting.len() == before {
                return Err(Error::Unsupported(format!(
                    "`{}` is defined by an equality, and can be observed only where it is affine in one unobserved \
                     real or depends on none; condition on a narrow range of it instead",
                    self.model.variables.name(first)
                )));
            }
        }
        Ok(())
    }

    /// Conditions on a defined real, if it can. Where `y == a * x + b`, the density of y is that of x over |a|.
    fn observe(&mut self, real: VarId, value: &Rational) -> Result<bool> {
        let (term, form) = (self.terms[&real], self.form(real));
        let Model { variables, expressions: store, constraints, weights, .. } = &mut self.model;
        if let Some(form) = &form
            && let [(free, slope)] = form.terms()
        {
            self.evidence.observe(variables, *free, Observation::Value((value - form.constant()) / slope))?;
            weights.push(store.number(Rational::ONE / slope.clone().abs()));
            return Ok(true);
        }
        let is_free = |variable: VarId| variables.is_real(variable) && self.evidence.get(variable).is_none();
        if variables_in(store, term).into_iter().any(is_free) {
            return Ok(false);
        }
        let value = store.number(value.clone());
        constraints.push(store.add(Node::Compare(Relation::Equal, term, value))?);
        Ok(true)
    }

    fn remaining_variables(&self) -> Result<Variables> {
        let (declared, mut remaining) = (&self.model.variables, Variables::default());
        for variable in declared.ids() {
            let is_defined = self.terms.contains_key(&variable);
            let domain = if is_defined { Domain::Indexed(1) } else { declared.domain(variable).clone() };
            remaining.add(&declared.name(variable), domain)?;
        }
        Ok(remaining)
    }
}

/// For each real on the left of an equality that the support asks for, the conjuncts that hold one.
fn candidates(store: &Expressions, support: &[Literal]) -> BTreeMap<VarId, Vec<Literal>> {
    let mut has_equality = Vec::with_capacity(store.len());
    for formula in store.ids() {
        let below = store.operands(formula).iter().any(|operand| has_equality[operand.index()]);
        has_equality.push(below || Literal { formula, holds: true }.as_definition(store).is_some());
    }
    let mut candidates = BTreeMap::<_, Vec<_>>::new();
    for &conjunct in support {
        let (mut pending, mut seen) = (vec![conjunct], FxHashSet::default());
        while let Some(literal) = pending.pop() {
            if let Some((real, _)) = literal.as_definition(store) {
                let conjuncts = candidates.entry(real).or_default();
                conjuncts.extend((conjuncts.last() != Some(&conjunct)).then_some(conjunct));
            }
            let parts = literal.monotone_operands(store);
            pending.extend(parts.filter(|&part| has_equality[part.formula.index()] && seen.insert(part)));
        }
    }
    candidates
}

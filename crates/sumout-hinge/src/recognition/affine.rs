//! The constants and the affine forms among a model's expressions, in doubles.

use std::collections::BTreeMap;

use sumout_compile::settled;
use sumout_model::{Evidence, ExprId, Expressions, Model, Node, Observation, Relation, VarId, to_f64};

use crate::field::collect_terms;

/// `constant + Σ coefficient · real`, with distinct reals in increasing order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Affine {
    pub terms: Vec<(VarId, f64)>,
    pub constant: f64,
}

impl Affine {
    pub fn variable(real: VarId) -> Self {
        Self { terms: vec![(real, 1.0)], constant: 0.0 }
    }

    /// A sum of multiples.
    pub fn sum<'a>(parts: impl IntoIterator<Item = (f64, &'a Self)>) -> Self {
        let (mut sum, mut size) = (Self::default(), 0.0);
        for (times, part) in parts {
            sum.terms.extend(part.terms.iter().map(|&(real, own)| (real, times * own)));
            sum.constant += times * part.constant;
            size += (times * part.constant).abs();
        }
        collect_terms(&mut sum.terms);
        Self { constant: settled(sum.constant, size), ..sum }
    }

    /// The factor by which this is a multiple of a form that has a real.
    pub fn ratio(&self, unit: &Self) -> Option<f64> {
        let ratio = self.terms.first().map_or(0.0, |first| first.1 / unit.terms[0].1);
        let rest = Self::sum([(1.0, self), (-ratio, unit)]);
        (rest.terms.is_empty() && rest.constant.abs() <= 1e-12 * self.constant.abs()).then_some(ratio)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// A formula is 1 or 0.
    Constant(f64),
    Affine,
    Other,
}

/// The shape of every expression, given the evidence.
pub(super) struct Shapes<'a> {
    pub store: &'a Expressions,
    shapes: Vec<Shape>,
}

impl<'a> Shapes<'a> {
    /// Every discrete variable is observed, or has one state.
    pub fn new(model: &'a Model, evidence: &Evidence) -> Self {
        let mut all = Self { store: &model.expressions, shapes: Vec::with_capacity(model.expressions.len()) };
        for id in model.expressions.ids() {
            all.shapes.push(all.classify(id, model, evidence));
        }
        all
    }

    pub fn constant(&self, id: ExprId) -> Option<f64> {
        if let Shape::Constant(value) = self.shapes[id.index()] { Some(value) } else { None }
    }

    pub fn is_affine(&self, id: ExprId) -> bool {
        self.shapes[id.index()] != Shape::Other
    }

    fn classify(&self, id: ExprId, model: &Model, evidence: &Evidence) -> Shape {
        let (operands, truth) = (self.store.operands(id), |holds: bool| Shape::Constant(f64::from(holds)));
        let values = operands.iter().filter_map(|&operand| self.constant(operand));
        let varying = operands.len() - values.clone().count();
        let (has, value) =
            (|own: f64| values.clone().any(|value| value == own), |id| self.constant(id).unwrap_or(0.0));
        let is_affine = operands.iter().all(|&operand| self.is_affine(operand));
        match self.store.node(id) {
            Node::Truth(holds) => truth(holds),
            Node::Is(variable, state) => match evidence.get(variable) {
                Some(Observation::State(seen)) => truth(*seen == state),
                _ => truth(state == 0),
            },
            Node::Number(number) => Shape::Constant(to_f64(number)),
            Node::Parameter(at) => Shape::Constant(to_f64(&model.parameters[at as usize])),
            Node::Real(real) => match evidence.get(real) {
                Some(Observation::Value(seen)) => Shape::Constant(to_f64(seen)),
                _ => Shape::Affine,
            },
            Node::And(_) | Node::Product(_) if has(0.0) => truth(false),
            Node::Or(_) if has(1.0) => truth(true),
            Node::Ite(condition, then, otherwise) => match self.constant(condition) {
                Some(holds) => self.shapes[if holds != 0.0 { then } else { otherwise }.index()],
                None => Shape::Other,
            },
            Node::Power(_, 0) => truth(true),
            Node::Sum(_) | Node::Power(_, 1) if varying > 0 && is_affine => Shape::Affine,
            Node::Product(_) if varying == 1 && is_affine => Shape::Affine,
            _ if varying > 0 => Shape::Other,
            Node::Not(formula) => truth(value(formula) == 0.0),
            Node::And(_) | Node::Product(_) => Shape::Constant(values.product()),
            Node::Or(_) => truth(false),
            Node::Iff(left, right) => truth(value(left) == value(right)),
            Node::Compare(relation, left, right) => {
                let difference = settled(value(left) - value(right), value(left).abs() + value(right).abs());
                truth(match relation {
                    Relation::Less => difference < 0.0,
                    Relation::AtMost => difference <= 0.0,
                    Relation::Equal => difference == 0.0,
                })
            }
            Node::Sum(_) => Shape::Constant(settled(values.clone().sum(), values.map(f64::abs).sum())),
            Node::Power(base, exponent) => Shape::Constant(value(base).powi(exponent)),
            Node::Exp(exponent) => Shape::Constant(value(exponent).exp()),
        }
    }

    /// Multiplies out the sums and constant factors of some multiples of terms. The result is an affine form, and
    /// multiples of terms that are not affine. A shared term is visited once.
    pub fn expand(&self, parts: &[(ExprId, f64)]) -> (Affine, Vec<(ExprId, f64)>) {
        let (mut pending, mut rest) = (BTreeMap::<ExprId, f64>::new(), Vec::new());
        let (mut form, mut size) = (Affine::default(), 0.0);
        parts.iter().for_each(|&(id, times)| *pending.entry(id).or_default() += times);
        while let Some((id, times)) = pending.pop_last() {
            let mut add = |id: ExprId, factor: f64| *pending.entry(id).or_default() += times * factor;
            match (self.constant(id), self.store.node(id)) {
                _ if times == 0.0 => {}
                (Some(value), _) => {
                    (form.constant, size) = (form.constant + times * value, size + (times * value).abs())
                }
                (_, Node::Real(real)) => form.terms.push((real, times)),
                (_, Node::Sum(addends)) => addends.iter().for_each(|&addend| add(addend, 1.0)),
                (_, Node::Power(base, 1)) => add(base, 1.0),
                (_, Node::Product(factors)) => match self.factors(factors) {
                    (factor, varying) if varying.len() == 1 => add(varying[0], factor),
                    _ => rest.push((id, times)),
                },
                (_, Node::Ite(condition, then, otherwise)) => match self.constant(condition) {
                    Some(holds) => add(if holds != 0.0 { then } else { otherwise }, 1.0),
                    None => rest.push((id, times)),
                },
                _ => rest.push((id, times)),
            }
        }
        collect_terms(&mut form.terms);
        (Affine { constant: settled(form.constant, size), ..form }, rest)
    }

    /// The product of the constant factors, and the others.
    pub fn factors(&self, factors: &[ExprId]) -> (f64, Vec<ExprId>) {
        let varying = factors.iter().copied().filter(|&own| self.constant(own).is_none());
        (factors.iter().filter_map(|&own| self.constant(own)).product(), varying.collect())
    }

    /// A term as a constant times two factors.
    pub fn as_product(&self, id: ExprId) -> Option<(f64, [ExprId; 2])> {
        match self.store.node(id) {
            Node::Power(base, 2) => Some((1.0, [base, base])),
            Node::Product(factors) => {
                let (constant, varying) = self.factors(factors);
                Some((constant, varying.try_into().ok()?))
            }
            _ => None,
        }
    }

    pub fn affine(&self, id: ExprId) -> Option<Affine> {
        self.is_affine(id).then(|| self.expand(&[(id, 1.0)]).0)
    }

    /// Whether a formula compares two affine terms.
    pub fn is_linear(&self, formula: ExprId) -> bool {
        matches!(self.store.node(formula), Node::Compare(_, left, right) if self.is_affine(left) && self.is_affine(right))
    }

    /// Whether an equality between reals occurs in a formula.
    pub fn has_equality(&self, formula: ExprId) -> bool {
        let (mut pending, mut found) = (std::collections::BTreeSet::from([formula]), false);
        while let Some(id) = pending.pop_last() {
            found |= matches!(self.store.node(id), Node::Compare(Relation::Equal, ..));
            pending.extend(self.store.operands(id).iter().filter(|&&own| self.constant(own).is_none()));
        }
        found
    }

    /// The two sides of an inequality, lesser first.
    pub fn as_inequality(&self, formula: ExprId) -> Option<[ExprId; 2]> {
        match self.store.node(formula) {
            Node::Compare(Relation::Less | Relation::AtMost, less, more) => Some([less, more]),
            Node::Not(denied) => self.as_inequality(denied).map(|[less, more]| [more, less]),
            _ => None,
        }
    }
}

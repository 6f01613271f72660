//! The terms of a model that are affine in its parameters, such as the mean `a + b * x` of a regression.
//!
//! A parameter that occurs nowhere else has a feature in each of them, and `centring` can mix those as it does the
//! features of a log-linear family.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use sumout_formats::as_normal;
use sumout_model::{ExprId, Expressions, Model, Node, Result, Sort};

use crate::polynomial::Polynomial;

/// A term that is affine in the parameters.
pub(crate) struct Form {
    pub term: ExprId,
    /// The parameters that occur only in forms, each with its feature in this one.
    pub features: Vec<(usize, Polynomial)>,
    /// What is left, which has any other parameters as factors.
    pub rest: Polynomial,
}

/// The largest such terms of the weights in which a parameter multiplies a real.
pub(crate) fn forms(model: &Model) -> Vec<Form> {
    let (store, mut pending, mut seen) = (&model.expressions, model.weights.clone(), FxHashSet::default());
    let (degrees, mut found, mut pinned) = (degrees(store), Vec::new(), FxHashSet::default());
    let parameter = |factor: &ExprId| match store.node(*factor) {
        Node::Parameter(index) => Some(index as usize),
        _ => None,
    };
    while let Some(term) = pending.pop() {
        if degrees[term.index()] == 0 || !seen.insert(term) {
            continue;
        }
        let is_form = |whole: &Polynomial| {
            let mut monomials = whole.0.keys();
            monomials
                .any(|own| !own.reals.is_empty() && own.factors.iter().any(|own| parameter(own).is_some()))
        };
        match (degrees[term.index()] == 1).then(|| Polynomial::of(store, &[term])).flatten().filter(is_form) {
            Some(whole) => found.push((term, whole)),
            None => {
                pinned.extend(parameter(&term));
                // The closed forms know a `normal` by its shape, which must stay.
                pending.extend(as_normal(store, term).as_ref().map_or(store.operands(term), |own| &own[..]));
            }
        }
    }
    let split = |(term, whole): (ExprId, Polynomial)| {
        let (mut features, mut rest) = (BTreeMap::new(), Polynomial::default());
        for (mut monomial, coefficient) in whole.0 {
            match monomial.factors.iter().find_map(parameter).filter(|own| !pinned.contains(own)) {
                Some(index) => {
                    monomial.factors.retain(|own| parameter(own).is_none());
                    features.entry(index).or_insert_with(Polynomial::default).add_term(monomial, coefficient);
                }
                None => rest.add_term(monomial, coefficient),
            }
        }
        Form { term, features: features.into_iter().collect(), rest }
    };
    found.into_iter().map(split).collect()
}

/// Of each expression, in the parameters: 0, 1, or 2 for anything else.
fn degrees(store: &Expressions) -> Vec<u8> {
    let mut degrees: Vec<u8> = Vec::with_capacity(store.len());
    for id in store.ids() {
        let below = store.operands(id).iter().map(|own| degrees[own.index()]);
        degrees.push(match store.node(id) {
            Node::Parameter(_) => 1,
            Node::Product(_) => below.fold(0, |sum, own| (sum + own).min(2)),
            Node::Sum(_) | Node::Power(_, 1) => below.max().unwrap_or(0),
            Node::Ite(..) if store.sort(id) == Sort::Term => below.max().unwrap_or(0),
            _ => 2 * below.max().unwrap_or(0).min(1),
        });
    }
    degrees
}

/// Puts new terms in the place of old ones within some `terms`. Formulas stay as they are.
pub(crate) fn replace(
    store: &mut Expressions,
    terms: &mut [ExprId],
    mut new: FxHashMap<ExprId, ExprId>,
) -> Result<()> {
    for id in store.ids() {
        let is_changed = store.operands(id).iter().any(|own| new.contains_key(own));
        if !is_changed || new.contains_key(&id) || store.sort(id) == Sort::Formula {
            continue;
        }
        let below: Vec<_> = store.operands(id).iter().map(|own| *new.get(own).unwrap_or(own)).collect();
        let node = match store.node(id) {
            Node::Sum(_) => Node::Sum(&below),
            Node::Product(_) => Node::Product(&below),
            Node::Power(_, exponent) => Node::Power(below[0], exponent),
            Node::Exp(_) => Node::Exp(below[0]),
            Node::Ite(..) => Node::Ite(below[0], below[1], below[2]),
            _ => continue,
        };
        new.insert(id, store.add(node)?);
    }
    terms.iter_mut().for_each(|own| *own = *new.get(own).unwrap_or(own));
    Ok(())
}

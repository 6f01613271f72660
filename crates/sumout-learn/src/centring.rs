//! Other parameters for the same family, whose features doubles can tell apart.
//!
//! Where a real is far from zero beside its spread, `x^2` is nearly a multiple of `x`, and `x` where a condition holds is
//! nearly a multiple of that condition. So each feature is written in powers of `x - centre`, with the centre of the
//! rows that it applies to, and the features of lower degree are taken out of it. That is done in rationals, so the
//! family is exactly the same, and so is its maximum. In a family that is not log-linear, the features are those of its
//! affine `forms`, so that a mean `a + b * x` becomes `a' + b * (x - centre)`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sumout_compile::Evaluator;
use sumout_model::{
    Budget, Cases, Evidence, ExprId, Expressions, Model, Node, Rational, Result, VarId, shortest_decimal,
    to_f64,
};

use crate::family::Family;
use crate::forms::{forms, replace};
use crate::offsets::{extent, rounded};
use crate::point::Point;
use crate::polynomial::{Condition, Monomial, Polynomial};

/// The parameters are changed only if that makes some feature so many times smaller.
const WORTHWHILE: f64 = 100.0;
/// The most rows from which centres are taken.
const ROWS: usize = 1024;
/// The most monomials into which some conditions are multiplied out.
const MAX_INDICATORS: usize = 256;

/// For some conditions and a real, the middle of its values where they hold, and half their range.
type Extents = BTreeMap<(Vec<Condition>, VarId), (Rational, f64)>;

/// How the user's features are made of the centred ones.
pub(crate) struct Centring {
    /// In order: the feature of one parameter, as it was written, has this multiple of the new feature of another.
    parts: Vec<(usize, Rational, usize)>,
}

impl Centring {
    /// The change for a family with some rows like these, and the model that it gives. `None` if none is needed.
    pub fn new(family: &Family, cases: &Cases, budget: &Budget) -> Result<Option<(Self, Model)>> {
        let change = if family.is_linear() { Self::of_features } else { Self::of_forms };
        let Some((own, mut model)) = change(family, cases, budget)? else { return Ok(None) };
        let values = own.inward(model.parameters.values().cloned().collect());
        model.parameters.values_mut().zip(values).for_each(|(own, value)| *own = value);
        Ok(Some((own, model)))
    }

    /// In a log-linear family, where a constant in a feature changes nothing.
    fn of_features(family: &Family, cases: &Cases, budget: &Budget) -> Result<Option<(Self, Model)>> {
        let expand = |&(statistic, parameter): &(usize, usize)| {
            Some((parameter, Polynomial::of(&family.model.expressions, &family.summands[statistic])?))
        };
        let written: Vec<_> = family.linear().iter().filter_map(expand).collect();
        let extents = extents(&family.model, written.iter().flat_map(|own| own.1.0.keys()), cases, budget)?;
        let mut features = Vec::new();
        for (parameter, feature) in written {
            budget.check()?;
            let mut feature = centred(&family.model, &feature, &extents);
            feature.0.remove(&Monomial::default());
            features.push((parameter, feature));
        }
        let Some(own) = Self::reduce(&mut features, 1, &extents, budget)? else { return Ok(None) };
        let features = features.into_iter().filter(|own| own.1.degree() > 0).collect();
        Ok(Some((own, rewritten(family, &features, &extents)?)))
    }

    /// In any other family. A parameter's feature is what it multiplies in all the forms together.
    fn of_forms(family: &Family, cases: &Cases, budget: &Budget) -> Result<Option<(Self, Model)>> {
        let forms = forms(&family.model);
        if forms.is_empty() {
            return Ok(None);
        }
        let parts = forms.iter().flat_map(|form| form.features.iter().map(|own| &own.1).chain([&form.rest]));
        let extents = extents(&family.model, parts.flat_map(|own| own.0.keys()), cases, budget)?;
        let mut features = BTreeMap::<_, Polynomial>::new();
        for (at, form) in forms.iter().enumerate() {
            budget.check()?;
            for (parameter, feature) in &form.features {
                for (mut monomial, coefficient) in centred(&family.model, feature, &extents).0 {
                    monomial.form = at;
                    features.entry(*parameter).or_default().add_term(monomial, coefficient);
                }
            }
        }
        let mut features: Vec<_> = features.into_iter().collect();
        let Some(own) = Self::reduce(&mut features, 0, &extents, budget)? else { return Ok(None) };
        let mut model = family.model.clone();
        let store = &mut model.expressions;
        let mut addends = vec![Vec::new(); forms.len()];
        for (at, feature) in &features {
            let parameter = store.add(Node::Parameter(*at as u32))?;
            for (monomial, coefficient) in &feature.0 {
                let term = product(store, &[parameter], monomial, coefficient, &extents)?;
                addends[monomial.form].push(guarded(store, term, &monomial.conditions, 0)?);
            }
        }
        let mut new = FxHashMap::default();
        for (form, mut addends) in forms.iter().zip(addends) {
            for (monomial, coefficient) in &centred(&family.model, &form.rest, &extents).0 {
                let term = product(store, &[], monomial, coefficient, &extents)?;
                addends.push(guarded(store, term, &monomial.conditions, 0)?);
            }
            new.insert(form.term, store.add(Node::Sum(&addends))?);
        }
        replace(store, &mut model.weights, new)?;
        Ok(Some((own, model)))
    }

    /// Takes earlier features out of each, if what is left has the `least` degree. `None` if that is not worthwhile.
    fn reduce(
        features: &mut [(usize, Polynomial)],
        least: usize,
        extents: &Extents,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let size = |feature: &Polynomial| -> f64 {
            let term = |(own, by): (&Monomial, &Rational)| {
                let half = |&real: &VarId| extents[&(own.conditions.clone(), real)].1;
                own.reals.iter().map(half).product::<f64>() * to_f64(by).abs()
            };
            feature.0.iter().map(term).sum()
        };
        features.sort_by_key(|own| own.1.degree());
        let (mut own, mut leaders, mut is_needed) = (Self { parts: Vec::new() }, BTreeMap::new(), false);
        for at in 0..features.len() {
            budget.check()?;
            let (rest, parts) = reduced(&features[at].1, features, &leaders);
            // One that the others make up stays as it is, to be found as a direction that the data cannot see.
            if !rest.0.is_empty() && rest.degree() >= least {
                is_needed |= rest.degree() > 0 && size(&features[at].1) > WORTHWHILE * size(&rest);
                own.parts.extend(parts.into_iter().map(|(times, other)| (features[at].0, times, other)));
                features[at].1 = rest;
            }
            if let Some((leader, _)) = features[at].1.0.last_key_value() {
                leaders.entry(leader.clone()).or_insert(at);
            }
        }
        Ok(is_needed.then_some(own))
    }

    /// The new parameters, from the user's.
    pub fn inward(&self, mut values: Vec<Rational>) -> Vec<Rational> {
        for (written, times, other) in &self.parts {
            values[*other] = &values[*other] + times * &values[*written];
        }
        values
    }

    /// Other starts than the user's own model, which can be astronomically far from the rows: the `written` values as
    /// those of the new parameters, and the same with 0 for each that has taken up a part of another.
    pub fn starts(&self, written: Vec<f64>) -> [Vec<f64>; 2] {
        let mut bare = written.clone();
        self.parts.iter().for_each(|part| bare[part.2] = 0.0);
        [written, bare]
    }

    /// The user's parameters, from the new ones. They keep every digit, since they are far more sensitive.
    pub fn outward(&self, mut values: Vec<Rational>) -> Vec<Rational> {
        for (written, times, other) in self.parts.iter().rev() {
            values[*other] = &values[*other] - times * &values[*written];
        }
        values
    }

    /// The same for a step, in doubles.
    pub fn outward_step(&self, step: &mut [f64]) {
        self.parts
            .iter()
            .rev()
            .for_each(|(written, times, other)| step[*other] -= to_f64(times) * step[*written]);
    }

    /// Turns a gradient in the new parameters into one in the user's.
    pub fn outward_gradient(&self, gradient: &mut [f64]) {
        for (written, times, other) in self.parts.iter().rev() {
            gradient[*written] += to_f64(times) * gradient[*other];
        }
    }
}

/// A feature less the multiples of earlier ones that cancel their leading monomials in it, and those multiples.
fn reduced(
    feature: &Polynomial,
    features: &[(usize, Polynomial)],
    leaders: &BTreeMap<Monomial, usize>,
) -> (Polynomial, Vec<(Rational, usize)>) {
    let (mut left, mut rest, mut parts) = (feature.clone(), Polynomial::default(), Vec::new());
    while let Some((monomial, coefficient)) = left.0.pop_last() {
        let Some((parameter, earlier)) = leaders.get(&monomial).map(|&at| &features[at]) else {
            rest.add_term(monomial, coefficient);
            continue;
        };
        let times = &coefficient / &earlier.0[&monomial];
        left.add_term(monomial, coefficient);
        left.add(&-&times, earlier);
        parts.push((times, *parameter));
    }
    (rest, parts)
}

/// The same in the reals' distances from their centres. Bare conditions are written with no denial and no first state,
/// so that those that add up to 1 are seen to.
fn centred(model: &Model, feature: &Polynomial, extents: &Extents) -> Polynomial {
    let feature = feature.centred(|conditions, real| extents[&(conditions.to_vec(), real)].0.clone());
    let (store, one) = (&model.expressions, Polynomial::constant(Rational::ONE));
    let complement = |parts: &[Polynomial]| {
        let mut rest = one.clone();
        parts.iter().for_each(|own| rest.add(&Rational::NEG_ONE, own));
        rest
    };
    let indicator = |formula: ExprId| Polynomial::indicator(store, (formula, true));
    let plain = |&(formula, holds): &Condition| {
        let own = match store.node(formula) {
            Node::Is(variable, 0) => {
                let is_other = |&own: &ExprId| matches!(store.node(own), Node::Is(of, 1..) if of == variable);
                let others: Vec<_> = store.ids().filter(is_other).map(indicator).collect();
                let has_all = model.variables.states(variable) == Some(others.len() as u32 + 1);
                if has_all { complement(&others) } else { indicator(formula) }
            }
            _ => indicator(formula),
        };
        if holds { own } else { complement(&[own]) }
    };
    let mut sum = Polynomial::default();
    for (monomial, coefficient) in feature.0 {
        let is_bare = monomial.reals.is_empty() && monomial.factors.is_empty();
        let times = |product: Polynomial, own| {
            Some(product.times(&plain(own))).filter(|own| own.0.len() <= MAX_INDICATORS)
        };
        match is_bare.then(|| monomial.conditions.iter().try_fold(one.clone(), times)).flatten() {
            Some(product) => sum.add(&coefficient, &product),
            None => sum.add_term(monomial, coefficient),
        }
    }
    sum
}

fn extents<'m>(
    model: &Model,
    monomials: impl Iterator<Item = &'m Monomial>,
    cases: &Cases,
    budget: &Budget,
) -> Result<Extents> {
    let keys = monomials.flat_map(|own| own.reals.iter().map(|&real| (own.conditions.clone(), real)));
    let mut extents: Extents = keys.map(|key| (key, (Rational::ZERO, 1.0))).collect();
    let mut formulas: Vec<_> = extents.keys().flat_map(|own| &own.0).map(|own| own.0).collect();
    formulas.sort_unstable();
    formulas.dedup();
    let (evaluator, mut scratch) =
        (Evaluator::new(model, &Evidence::default(), &formulas, budget)?, Vec::new());
    let read = |row: usize| {
        let mut point = vec![f64::NAN; model.variables.len()];
        cases.columns().iter().zip(cases.numbers(row)).for_each(|(own, cell)| point[own.index()] = cell);
        let truths: Vec<_> =
            evaluator.evaluate(&mut Point(&point), &mut scratch).map(|own| own.value != 0.0).collect();
        (point, truths)
    };
    let rows: Vec<_> = (0..cases.len()).step_by(cases.len().div_ceil(ROWS).max(1)).map(read).collect();
    for ((conditions, real), found) in &mut extents {
        budget.check()?;
        let over = |conditions: &[Condition]| {
            let holds = |truths: &[bool]| {
                let truth = |formula| truths[formulas.partition_point(|&own| own < formula)];
                conditions.iter().all(|&(formula, holds)| truth(formula) == holds)
            };
            extent(rows.iter().filter(|row| holds(&row.1)).map(|row| row.0[real.index()]))
                .filter(|own| own.1 > 0.0 && own.1.is_finite())
        };
        if let Some((middle, half)) = over(conditions).or_else(|| over(&[])) {
            *found = (shortest_decimal(rounded(middle, half))?, half);
        }
    }
    Ok(extents)
}

/// The family's model, with new features for some parameters.
fn rewritten(family: &Family, features: &BTreeMap<usize, Polynomial>, extents: &Extents) -> Result<Model> {
    let mut model = Model { weights: family.fixed.clone(), ..family.model.clone() };
    let store = &mut model.expressions;
    for &(statistic, at) in family.linear() {
        let parameter = store.add(Node::Parameter(at as u32))?;
        let Some(feature) = features.get(&at) else {
            for &summand in &family.summands[statistic] {
                let exponent = store.add(Node::Product(&[parameter, summand]))?;
                model.weights.push(store.add(Node::Exp(exponent))?);
            }
            continue;
        };
        for (monomial, coefficient) in &feature.0 {
            let exponent = product(store, &[parameter], monomial, coefficient, extents)?;
            let weight = store.add(Node::Exp(exponent))?;
            model.weights.push(guarded(store, weight, &monomial.conditions, 1)?);
        }
    }
    Ok(model)
}

/// Some factors times a centred monomial, without its conditions.
fn product(
    store: &mut Expressions,
    factors: &[ExprId],
    monomial: &Monomial,
    coefficient: &Rational,
    extents: &Extents,
) -> Result<ExprId> {
    let mut factors = [factors, &[store.number(coefficient.clone())], &monomial.factors].concat();
    for same in monomial.reals.chunk_by(|a, b| a == b) {
        let centre = store.number(extents[&(monomial.conditions.clone(), same[0])].0.clone());
        let real = store.real(same[0]);
        let distance = store.difference(real, centre)?;
        factors.push(store.add(Node::Power(distance, same.len() as i32))?);
    }
    store.add(Node::Product(&factors))
}

/// A term where some conditions hold, and a number elsewhere.
fn guarded(
    store: &mut Expressions,
    term: ExprId,
    conditions: &[Condition],
    elsewhere: i32,
) -> Result<ExprId> {
    let elsewhere = store.number(elsewhere);
    conditions.iter().try_fold(term, |term, &(formula, holds)| {
        let [then, otherwise] = if holds { [term, elsewhere] } else { [elsewhere, term] };
        store.add(Node::Ite(formula, then, otherwise))
    })
}

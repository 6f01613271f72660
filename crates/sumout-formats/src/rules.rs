//! Writes a model's hinges and linear constraints out as ordinary weights and constraints.
//!
//! A hinge becomes `weight exp(-w * l) when l > 0`. The language has only equalities that define a real, so the
//! equalities are brought to echelon form, in order: each is reduced by the earlier ones, and then defines the real
//! with its largest coefficient, the last among equals. One that the earlier ones imply is left out.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use dashu_base::Abs;
use rustc_hash::FxHashMap;
use sumout_model::{
    Error, ExprId, Expressions, Form, Model, Node, Rational, Relation, Result, RuleKind, VarId,
    parse_rational, to_f64,
};

/// The relative rounding error that the doubles of a form are taken to carry.
const ROUNDING: f64 = 1e-13;

/// The largest denominator of a fraction that a double is taken to stand for.
const SIMPLE: u32 = 100_000;

/// What is left of a number after elimination is rounding if it is so small, relative to its equality.
const CANCELLED: f64 = 1e-11;

/// The same density with no [`Model::rules`]. Variables and parameters keep their positions.
///
/// Each double becomes the simple fraction or the decimal that it stands for, to a relative 1e-13. Inequalities stay
/// inequalities, so those that pin a real between them leave no volume.
pub fn lower_rules(model: &Model) -> Result<Cow<'_, Model>> {
    if model.rules.is_empty() {
        return Ok(Cow::Borrowed(model));
    }
    let mut lowered = model.clone();
    let (mut numbers, mut echelon) = (Numbers::default(), Echelon::default());
    for rule in std::mem::take(&mut lowered.rules) {
        for form in rule.forms.iter() {
            let (row, store) = (numbers.row(form)?, &mut lowered.expressions);
            match rule.kind {
                RuleKind::Soft { parameter, squared } => {
                    lowered.weights.push(hinge(store, &row, parameter, squared)?);
                }
                RuleKind::AtMost => {
                    let bound = store.number(-row.constant.clone());
                    let sum = Row { constant: Rational::ZERO, ..row }.term(store)?;
                    lowered.constraints.push(store.add(Node::Compare(Relation::AtMost, sum, bound))?);
                }
                RuleKind::Equal => lowered.constraints.extend(echelon.define(store, row)?),
            }
        }
    }
    Ok(Cow::Owned(lowered))
}

fn hinge(store: &mut Expressions, row: &Row, parameter: u32, squared: bool) -> Result<ExprId> {
    let (distance, zero, one, minus_one) =
        (row.term(store)?, store.number(0), store.number(1), store.number(-1));
    let loss = if squared { store.add(Node::Power(distance, 2))? } else { distance };
    let weight = store.add(Node::Parameter(parameter))?;
    let negated = store.add(Node::Product(&[minus_one, weight]))?;
    let exponent = store.add(Node::Product(&[negated, loss]))?;
    let violated = store.add(Node::Compare(Relation::Less, zero, distance))?;
    let factor = store.add(Node::Exp(exponent))?;
    store.add(Node::Ite(violated, factor, one))
}

/// An affine form in rationals.
struct Row {
    terms: BTreeMap<VarId, Rational>,
    constant: Rational,
}

impl Row {
    /// The sum, with its positive parts first.
    fn term(&self, store: &mut Expressions) -> Result<ExprId> {
        let mut parts = Vec::new();
        for is_negative in [false, true] {
            let has_sign = |value: &Rational| !value.is_zero() && (*value < Rational::ZERO) == is_negative;
            for (&real, coefficient) in self.terms.iter().filter(|term| has_sign(term.1)) {
                let mut part = store.real(real);
                let sign = is_negative.then(|| -Rational::ONE);
                for factor in [Some(coefficient.clone().abs()).filter(|size| !size.is_one()), sign] {
                    if let Some(factor) = factor.map(|factor| store.number(factor)) {
                        part = store.add(Node::Product(&[factor, part]))?;
                    }
                }
                parts.push(part);
            }
            parts.extend(has_sign(&self.constant).then(|| store.number(self.constant.clone())));
        }
        match parts[..] {
            [] => Ok(store.number(0)),
            [only] => Ok(only),
            _ => store.add(Node::Sum(&parts)),
        }
    }
}

/// The rational of each double met so far, by its bits.
#[derive(Default)]
struct Numbers(FxHashMap<u64, Rational>);

impl Numbers {
    fn row(&mut self, form: Form) -> Result<Row> {
        let terms = form.reals.iter().zip(form.coefficients);
        let terms = terms.map(|(&real, &value)| Ok((real, self.exact(value)?))).collect::<Result<_>>()?;
        Ok(Row { terms, constant: self.exact(form.constant)? })
    }

    fn exact(&mut self, value: f64) -> Result<Rational> {
        if let Some(known) = self.0.get(&value.to_bits()) {
            return Ok(known.clone());
        }
        let end = |side: f64| Rational::try_from(value * (1.0 + side * ROUNDING)).ok();
        let simplest = end(-1.0).zip(end(1.0)).map(|(from, to)| Rational::simplest_in(from, to));
        let exact = match simplest.filter(|fraction| *fraction.denominator() <= SIMPLE.into()) {
            Some(fraction) => fraction,
            None => parse_rational(&format!("{value:.13e}"))
                .map_err(|_| Error::invalid(format!("a ground rule holds the number {value}")))?,
        };
        self.0.insert(value.to_bits(), exact.clone());
        Ok(exact)
    }
}

/// The equalities so far. Each gives a real in terms of reals that no earlier one defines.
#[derive(Default)]
struct Echelon {
    definitions: Vec<(VarId, Row)>,
    position: FxHashMap<VarId, usize>,
}

impl Echelon {
    /// The formula for `row == 0`; `None` if it is implied.
    fn define(&mut self, store: &mut Expressions, mut row: Row) -> Result<Option<ExprId>> {
        let size = |value: &Rational| to_f64(value).abs();
        let negligible = CANCELLED * row.terms.values().map(size).fold(0.0, f64::max);
        let mut pending: BTreeSet<_> = row.terms.keys().filter_map(|real| self.position.get(real)).collect();
        while let Some(&position) = pending.pop_first() {
            let (defined, definition) = &self.definitions[position];
            let Some(factor) = row.terms.remove(defined) else { continue };
            row.constant += &factor * &definition.constant;
            for (real, coefficient) in &definition.terms {
                *row.terms.entry(*real).or_default() += &factor * coefficient;
                pending.extend(self.position.get(real));
            }
        }
        row.terms.retain(|_, coefficient| size(coefficient) > negligible);
        let largest = row.terms.iter().max_by(|a, b| size(a.1).total_cmp(&size(b.1)));
        let Some((pivot, divisor)) = largest.map(|(&real, coefficient)| (real, -coefficient)) else {
            return Ok((size(&row.constant) > negligible).then(|| store.truth(false)));
        };
        row.terms.remove(&pivot);
        row.terms.values_mut().chain([&mut row.constant]).for_each(|value| *value /= &divisor);
        let (real, term) = (store.real(pivot), row.term(store)?);
        self.position.insert(pivot, self.definitions.len());
        self.definitions.push((pivot, row));
        store.add(Node::Compare(Relation::Equal, real, term)).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use sumout_model::{Forms, Rule};

    use super::*;
    use crate::{Format, format_model, parse_model};

    fn written(kind: RuleKind, rows: &[([f64; 3], f64)]) -> String {
        let mut model = parse_model("real a, b, c in [0, 1]\nparam w = 2", Format::Language).unwrap();
        let mut forms = Forms::default();
        for (coefficients, constant) in rows {
            let terms = (0..).map(VarId).zip(*coefficients).filter(|term| term.1 != 0.0);
            forms.push(&terms.collect::<Vec<_>>(), *constant);
        }
        model.rules.push(Rule { label: String::new(), kind, forms });
        let text = format_model(&model, Format::Language).unwrap();
        text.strip_prefix("real a, b, c in [0, 1]\nparam w = 2\n").unwrap().to_owned()
    }

    #[test]
    fn hinges_and_inequalities_are_written_with_the_numbers_that_were_meant() {
        let soft = RuleKind::Soft { parameter: 0, squared: true };
        assert_eq!(
            written(soft, &[([-1.0, 0.0, 0.0], 0.1 + 0.2)]),
            "weight exp(-w * (0.3 - a)^2) when 0.3 - a > 0\n"
        );
        assert_eq!(
            written(RuleKind::AtMost, &[([1.0 / 3.0, -2.0, 0.0], -0.123456789)]),
            "require 1/3 * a - 2 * b <= 0.123456789\n"
        );
    }

    #[test]
    fn each_independent_equality_defines_one_real() {
        let (sum, same, mirrored) = (([1.0; 3], -1.0), ([0.0, 1.0, -1.0], 0.0), ([0.0, -1.0, 1.0], 0.0));
        assert_eq!(
            written(RuleKind::Equal, &[sum, same, mirrored]),
            "require c == 1 - a - b\nrequire b == 0.5 - 0.5 * a\n"
        );
        assert!(written(RuleKind::Equal, &[sum, ([1.0; 3], -0.5)]).ends_with("require false\n"));
    }
}

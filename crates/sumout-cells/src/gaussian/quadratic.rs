//! Recognises a quadratic, and keeps it as it was written: a sum of products of two linear forms.

use std::collections::BTreeMap;

use sumout_compile::{Circuit, Gate, GateId};
use sumout_model::{Rational, ln_abs};

use super::wide::Wide;

/// Multiples of reals, each by its index.
pub(super) type Slopes = [(usize, Wide)];

#[derive(Clone)]
pub(super) struct Form {
    pub constant: Wide,
    pub slopes: Vec<(usize, Wide)>,
}

impl Form {
    fn number(constant: Wide) -> Self {
        Self { constant, slopes: Vec::new() }
    }

    fn of(circuit: &Circuit, term: GateId) -> Option<Self> {
        let form = circuit.linear(term)?;
        let slopes = form.terms().iter().map(|(real, by)| Some((real.index(), Wide::of(by)?)));
        Some(Self { constant: Wide::of(form.constant())?, slopes: slopes.collect::<Option<_>>()? })
    }

    pub fn at(&self, point: &[Wide]) -> Wide {
        self.constant + dot(&self.slopes, point)
    }

    /// The most that it could be if nothing cancelled, where each real has at most some magnitude.
    pub fn size(&self, reach: &[f64]) -> f64 {
        self.constant.high.abs() + self.slopes.iter().map(|&(at, by)| by.high.abs() * reach[at]).sum::<f64>()
    }
}

pub(super) fn dot(slopes: &Slopes, point: &[Wide]) -> Wide {
    slopes.iter().map(|&(at, by)| by * point[at]).sum()
}

#[derive(Default)]
pub(super) struct Quadratic {
    /// Each product with its multiplier.
    pub products: Vec<(Wide, [Form; 2])>,
}

impl Quadratic {
    /// `None` unless the term is a polynomial of degree at most 2.
    pub fn of(circuit: &Circuit, term: GateId) -> Option<Self> {
        let mut quadratic = Self::default();
        quadratic.add(circuit, term, Wide::ONE).map(|()| quadratic)
    }

    /// Adds the log of a weight. `None` unless that is made of positive constants and exponentials of quadratics.
    pub fn add_log(&mut self, circuit: &Circuit, weight: GateId) -> Option<()> {
        // Users come off before their operands, so a shared operand is met once, with its whole power.
        let mut pending = BTreeMap::from([(weight, Wide::ONE)]);
        while let Some((id, power)) = pending.pop_last() {
            let mut defer = |part: GateId, by: Wide| *pending.entry(part).or_default() += by;
            match *circuit.gate(id) {
                Gate::Exp(exponent) => self.add(circuit, exponent, power)?,
                Gate::Product(ref parts) => parts.iter().for_each(|&part| defer(part, power)),
                Gate::Power(base, times) => defer(base, power * Wide::new(times.into())),
                _ => {
                    let value = circuit.constant(id).filter(|&value| *value > Rational::ZERO)?;
                    self.products.push((power, [Wide::new(ln_abs(value)), Wide::ONE].map(Form::number)));
                }
            }
        }
        Some(())
    }

    fn add(&mut self, circuit: &Circuit, term: GateId, scale: Wide) -> Option<()> {
        let (mut pending, form) = (BTreeMap::from([(term, scale)]), |id| Form::of(circuit, id));
        while let Some((id, mut scale)) = pending.pop_last() {
            let mut defer = |part: GateId, by: Wide| *pending.entry(part).or_default() += by;
            match *circuit.gate(id) {
                Gate::Sum(ref parts) => parts.iter().for_each(|&part| defer(part, scale)),
                Gate::Product(ref parts) => {
                    let mut varying = Vec::new();
                    for &part in parts {
                        match circuit.constant(part) {
                            Some(value) => scale = scale * Wide::of(value)?,
                            None => varying.push(part),
                        }
                    }
                    match varying[..] {
                        [only] if scale.high.abs() > 1e-120 => defer(only, scale),
                        [left, right] => self.products.push((scale, [form(left)?, form(right)?])),
                        _ => return None,
                    }
                }
                Gate::Power(base, 2) => {
                    self.products.push((scale, form(base).map(|own| [own.clone(), own])?))
                }
                _ => self.products.push((scale, [form(id)?, Form::number(Wide::ONE)])),
            }
        }
        Some(())
    }
}

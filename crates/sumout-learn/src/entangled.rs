//! Weights in which parameters and variables do not separate, such as `1 + a * x` or a mixture.
//!
//! Every row must be read again in each pass. Under the model, the mean of `g' / g` is no question that an engine can
//! take. But Z is linear in `g`, so the Z with `g + c * g'` in its place gives that mean with no approximation, at
//! the cost of one more Z for each parameter in each such weight.

use sumout_compile::Evaluator;
use sumout_hybrid::Scaled;
use sumout_model::{Budget, Error, Evidence, Model, Node, Result};

use crate::family::{Family, decimal};
use crate::point::Point;

/// The entangled weights of a model whose parameters have values.
pub(crate) struct Scorer<'a> {
    family: &'a Family,
    evaluator: Evaluator,
}

impl<'a> Scorer<'a> {
    pub fn new(family: &'a Family, bound: &Model, budget: &Budget) -> Result<Self> {
        let mut terms = Vec::new();
        for own in &family.entangled {
            terms.push(bound.weights[own.weight]);
            terms.extend(own.derivatives.iter().map(|derivative| derivative.1));
        }
        Ok(Self { family, evaluator: Evaluator::new(bound, &Evidence::default(), &terms, budget)? })
    }

    /// The log of their product at a point, which is NaN if one is negative. `emit` gets each parameter of each weight
    /// in turn, with the derivative of the weight's log.
    pub fn read(&self, point: &[f64], scratch: &mut Vec<Scaled>, mut emit: impl FnMut(usize, f64)) -> f64 {
        let (mut values, mut log) = (self.evaluator.evaluate(&mut Point(point), scratch), 0.0);
        for own in &self.family.entangled {
            let weight = values.next().copied().unwrap_or(Scaled::ZERO);
            log += weight.log + weight.value.ln();
            own.derivatives
                .iter()
                .zip(&mut values)
                .for_each(|(&(at, _), slope)| emit(at, slope.over(weight)));
        }
        log
    }

    /// For each parameter of each weight, a model with a multiple of the derivative added to the weight. The
    /// multiple makes that a small change at the given points, so that nothing cancels.
    pub fn variants<'p>(
        &self,
        bound: &Model,
        points: impl Iterator<Item = &'p [f64]>,
    ) -> Result<Vec<Variant>> {
        let slots = self
            .family
            .entangled
            .iter()
            .flat_map(|own| own.derivatives.iter().map(|slot| (own.weight, *slot)));
        let (mut sizes, mut count, mut scratch) = (vec![0.0; slots.clone().count()], 0.0, Vec::new());
        for point in points {
            let mut sizes = sizes.iter_mut();
            self.read(point, &mut scratch, |_, slope| {
                sizes.next().into_iter().filter(|_| slope.is_finite()).for_each(|size| *size += slope.abs());
            });
            count += 1.0;
        }
        let variant = |((weight, (parameter, derivative)), size): ((usize, (usize, _)), f64)| {
            let multiple = if size > 0.0 { (count / size / 16.0).log2().round().exp2() } else { 0.0625 };
            let mut model = bound.clone();
            let number = model.expressions.number(decimal(multiple).map_err(|_| undefined())?);
            let change = model.expressions.add(Node::Product(&[number, derivative]))?;
            model.weights[weight] = model.expressions.add(Node::Sum(&[bound.weights[weight], change]))?;
            Ok(Variant { model, parameter, multiple })
        };
        slots.zip(sizes).map(variant).collect()
    }
}

/// A model whose Z, over that of the original, is 1 plus `multiple` times a derivative in `parameter`.
pub(crate) struct Variant {
    pub model: Model,
    pub parameter: usize,
    pub multiple: f64,
}

fn undefined() -> Error {
    Error::NoAnswer("the derivative of a weight is undefined".to_owned())
}

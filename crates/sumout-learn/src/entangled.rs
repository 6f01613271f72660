//! Weights in which parameters and variables do not separate, such as `1 + a * x` or a mixture.
//!
//! Every row must be read again in each pass. Under the model, the mean of `g' / g` is no question that an engine can
//! take if `g` is such a sum. The derivative of the log of Z is then a central difference, good to about 1e-9.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use sumout_compile::Evaluator;
use sumout_hybrid::Scaled;
use sumout_model::{Budget, Domain, Evidence, ExprId, Model, Node, Result, VarId, shortest_decimal, to_f64};

use crate::family::Family;
use crate::forms::replace;
use crate::point::Point;

/// Half a difference changes the log of the weight by about this.
const STEP: f64 = 1e-4;

/// A real and its centre.
type Distance = (VarId, f64);

/// The entangled weights of a model whose parameters have values.
pub(crate) struct Scorer<'a> {
    family: &'a Family,
    evaluator: Evaluator,
    /// The further reals that the evaluator reads.
    distances: Vec<Distance>,
}

impl<'a> Scorer<'a> {
    pub fn new(family: &'a Family, bound: &Model, budget: &Budget) -> Result<Self> {
        let mut terms = Vec::new();
        for own in &family.entangled {
            terms.push(bound.weights[own.weight]);
            terms.extend(own.derivatives.iter().map(|derivative| derivative.1));
        }
        let (model, distances) = with_distances(bound, &mut terms)?;
        Ok(Self {
            family,
            evaluator: Evaluator::new(&model, &Evidence::default(), &terms, budget)?,
            distances,
        })
    }

    /// The log of their product at a point, which is NaN if one is negative. `emit` gets each parameter of each weight
    /// in turn, with the derivative of the weight's log.
    pub fn read(&self, point: &[f64], scratch: &mut Vec<Scaled>, mut emit: impl FnMut(usize, f64)) -> f64 {
        let mut cells = Cow::Borrowed(point);
        self.distances.iter().for_each(|(real, centre)| cells.to_mut().push(point[real.index()] - centre));
        let (mut values, mut log) = (self.evaluator.evaluate(&mut Point(&cells), scratch), 0.0);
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

    /// For each parameter that is differenced, the model on both sides. The step is set by the size of the derivative
    /// at some points.
    pub fn differences<'p>(
        &self,
        at: &[f64],
        points: impl Iterator<Item = &'p [f64]>,
    ) -> Result<Vec<Difference>> {
        let (mut sizes, mut count, mut scratch) = (vec![0.0; at.len()], 0.0, Vec::new());
        for point in points {
            self.read(point, &mut scratch, |at, slope| {
                sizes[at] += if slope.is_finite() { slope.abs() } else { 0.0 }
            });
            count += 1.0;
        }
        let difference = |&parameter: &usize| {
            let value = at[parameter];
            // A parameter that the rows do not feel yet may still be near an edge, as a share or a scale is.
            let step = STEP
                * (count / sizes[parameter])
                    .min(if value == 0.0 { 1.0 } else { 100.0 * value.abs() }.max(1e-3));
            let ends = [-1.0, 1.0].map(|side| value + side * step.max(1e-12 * value.abs()));
            let side = |end: f64| {
                self.family
                    .bind(&self.family.model, &[&at[..parameter], &[end], &at[parameter + 1..]].concat())
            };
            Ok(Difference {
                sides: [side(ends[0])?, side(ends[1])?],
                parameter,
                width: to_f64(&(shortest_decimal(ends[1])? - shortest_decimal(ends[0])?)),
            })
        };
        self.family.differenced.iter().map(difference).collect()
    }
}

/// Makes a further real of each `x - centre` in some terms, and lists those. An evaluator would multiply
/// `b * (x - centre)` out, and lose the digits that the centre is there to keep.
fn with_distances<'m>(bound: &'m Model, terms: &mut [ExprId]) -> Result<(Cow<'m, Model>, Vec<Distance>)> {
    let store = &bound.expressions;
    let number = |term: ExprId| store.as_number(term).map(to_f64);
    let distance = |term: ExprId| {
        let Node::Sum(&[real, shift]) = store.node(term) else { return None };
        let Node::Real(real) = store.node(real) else { return None };
        let shift = match store.node(shift) {
            Node::Product(&[sign, size]) => number(sign)? * number(size)?,
            _ => number(shift)?,
        };
        Some((term, real, -shift))
    };
    let (mut model, mut new, mut distances) = (Cow::Borrowed(bound), FxHashMap::default(), Vec::new());
    for (term, real, centre) in store.ids().filter_map(distance) {
        let Model { variables, expressions, .. } = model.to_mut();
        let further = variables.add(&format!("\0{}", term.index()), Domain::real(None, None))?;
        new.insert(term, expressions.real(further));
        distances.push((real, centre));
    }
    if let Cow::Owned(model) = &mut model {
        replace(&mut model.expressions, terms, new)?;
    }
    Ok((model, distances))
}

/// A model with one parameter lower and higher, by `width` in all.
pub(crate) struct Difference {
    pub sides: [Model; 2],
    pub parameter: usize,
    pub width: f64,
}

//! A family that is Gaussian in its reals, once its few discrete variables have states.
//!
//! Z and the means of the statistics then have closed forms, by Cholesky's method, and so have those of a row that misses
//! some reals. The reals are measured from a row of the data. Where the closed form would still cancel too many digits, the
//! pass is left to the engine.

use std::f64::consts::TAU;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sumout_compile::{Evaluator, variables_in};
use sumout_model::{
    Budget, Evidence, ExprId, Expressions, Model, Node, Rational, Result, Tables, VarId, Variables, to_f64,
};

use crate::entries;
use crate::family::{Family, Natural};
use crate::features::{Fault, Features, Role};
use crate::optimiser::{Matrix, Whitening, add_multiple, dot};
use crate::point::{Point, plain};
use crate::polynomial::Polynomial;
use crate::tally::Tally;

/// The most joint states of the discrete variables, and the most of those times the cube of the reals.
const MAX_STATES: usize = 256;
const MAX_WORK: f64 = 1e9;
/// The most that may cancel in a pivot, or in the log of a mass.
const CANCELLATION: f64 = 1e6;

/// A multiple of the product of two reals, which are numbered from 1. Real 0 is the constant 1.
struct Term {
    /// `None` in the log of the fixed weight.
    statistic: Option<usize>,
    reals: [usize; 2],
    coefficient: f64,
}

/// One joint state of the discrete variables.
struct State {
    /// Those states, and the centre of each real.
    point: Vec<f64>,
    terms: Vec<Term>,
}

pub(crate) struct Gaussians {
    reals: Vec<VarId>,
    discrete: Vec<VarId>,
    /// Those that are possible.
    states: Vec<State>,
    /// Whether the centre is where the mass belongs, so that a large mass elsewhere is a poor fit, and no cancellation.
    is_anchored: bool,
}

impl Gaussians {
    /// `None` for any other family. `seen` has a value of each variable, or NaN.
    pub fn new(family: &Family, features: &Features, seen: &[f64], budget: &Budget) -> Result<Option<Self>> {
        let (model, variables) = (&family.model, &family.model.variables);
        let (reals, discrete): (Vec<_>, Vec<_>) = variables.ids().partition(|&own| variables.is_real(own));
        let count = Tables::entries(variables, &discrete).unwrap_or(usize::MAX);
        if reals.is_empty()
            || count > MAX_STATES
            || count as f64 * (reals.len() as f64).powi(3) > MAX_WORK
            || family.learns_tables()
            || !family.entangled.is_empty()
            || features.ranges.as_flattened().iter().any(|end| end.is_finite())
            || model.constraints.iter().any(|&own| has_reals(model, own))
        {
            return Ok(None);
        }
        let mut point: Vec<_> = seen.iter().map(|&own| if own.is_nan() { 0.0 } else { own }).collect();
        let Some(quadratics) = quadratics(family, &point) else { return Ok(None) };
        let mut switches = IndexSet::<ExprId, FxBuildHasher>::default();
        for monomial in quadratics.iter().flat_map(|own| own.1.0.keys()) {
            switches.extend(monomial.conditions.iter().map(|own| &own.0).chain(&monomial.factors));
        }
        let listed: Vec<_> = switches.iter().copied().collect();
        if listed.iter().any(|&own| has_reals(model, own)) {
            return Ok(None);
        }
        let evaluator = Evaluator::new(model, &Evidence::default(), &listed, budget)?;
        let (reader, mut scratch, mut states) = (features.reader_of(model, |_| true), Vec::new(), Vec::new());
        for position in 0..count {
            budget.check()?;
            entries::visit(variables, &discrete, position, &mut point);
            let mut terms = Vec::new();
            let constant = |statistic, coefficient| Term { statistic, reals: [0; 2], coefficient };
            let keep = |at, value| terms.extend((value != 0.0).then(|| constant(Some(at), value)));
            match features.read(family, &reader, &point, &mut scratch, keep) {
                Ok(log) => terms.push(constant(None, log)),
                Err(Fault::Item(at)) if features.items[at].role != Role::Constraint => return Ok(None),
                Err(_) => continue,
            }
            let values: Vec<_> = evaluator.evaluate(&mut Point(&point), &mut scratch).map(plain).collect();
            let value = |own: &ExprId| switches.get_index_of(own).map_or(f64::NAN, |at| values[at]);
            for (statistic, quadratic) in &quadratics {
                for (monomial, coefficient) in quadratic.0.iter().filter(|own| !own.0.reals.is_empty()) {
                    if monomial.conditions.iter().all(|(formula, holds)| (value(formula) != 0.0) == *holds) {
                        let number = |real: &VarId| reals.partition_point(|own| own <= real);
                        terms.push(Term {
                            statistic: *statistic,
                            reals: [0, 1].map(|at| monomial.reals.get(at).map_or(0, number)),
                            coefficient: to_f64(coefficient)
                                * monomial.factors.iter().map(value).product::<f64>(),
                        });
                    }
                }
            }
            states.push(State { point: point.clone(), terms });
        }
        let is_anchored = states.len() == 1 && reals.iter().all(|real| !seen[real.index()].is_nan());
        Ok(Some(Self { reals, discrete, states, is_anchored }))
    }

    /// Over the cells of a row that are NaN, or over all if there is no row. `None` leaves it to the engine.
    pub fn integrate(
        &self,
        variables: &Variables,
        natural: &Natural,
        row: Option<&[f64]>,
    ) -> Result<Option<Tally>> {
        let cell = |variable: &VarId| row.map_or(f64::NAN, |row| row[variable.index()]);
        let agrees = |state: &&State| {
            self.discrete.iter().all(|own| cell(own).is_nan() || cell(own) == state.point[own.index()])
        };
        let mut parts = Vec::new();
        for state in self.states.iter().filter(agrees) {
            let distances = self.reals.iter().map(|real| cell(real) - state.point[real.index()]);
            let values = [1.0].into_iter().chain(distances).collect();
            let Some(part) = self.integrate_state(variables, natural, state, values)? else {
                return Ok(None);
            };
            parts.push(part);
        }
        let top = parts.iter().map(|own| own.log).fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = parts.iter().map(|own| (own.log - top).exp()).sum();
        let mut sum = Tally { log: top + total.ln(), ..Tally::zero(natural.values.len()) };
        for part in &parts {
            add_multiple(&mut sum.statistics, (part.log - top).exp() / total, &part.statistics);
        }
        Ok(Some(sum).filter(|own| own.log.is_finite()))
    }

    /// Over the `values` that are NaN.
    fn integrate_state(
        &self,
        variables: &Variables,
        natural: &Natural,
        state: &State,
        mut values: Vec<f64>,
    ) -> Result<Option<Tally>> {
        let free: Vec<_> = (0..values.len()).filter(|&at| values[at].is_nan()).collect();
        let (size, mut places) = (free.len(), vec![None; values.len()]);
        free.iter().enumerate().for_each(|(place, &at)| places[at] = Some(place));
        let (mut log, mut linear, mut quadratic) = (0.0, vec![0.0; size], vec![0.0; size * size]);
        for &Term { statistic, reals: [a, b], coefficient } in &state.terms {
            let weight = coefficient * statistic.map_or(1.0, |at| natural.values[at]);
            match (places[a], places[b]) {
                (None, None) => log += weight * values[a] * values[b],
                (Some(place), None) => linear[place] += weight * values[b],
                (None, Some(place)) => linear[place] += weight * values[a],
                (Some(row), Some(column)) => quadratic[row * size + column] += weight,
            }
        }
        let precision = Matrix::from_fn(size, |a, b| -quadratic[a * size + b] - quadratic[b * size + a]);
        if let Some(flat) = (0..size).find(|&at| precision.get(at, at) <= 0.0) {
            return Err(sumout_hybrid::diverges(variables, self.reals[free[flat] - 1]));
        }
        let whitening = Whitening::of(&precision, CANCELLATION.recip());
        if let Some(place) = whitening.left_over().next() {
            return match whitening.negative_direction(&precision, CANCELLATION.recip()) {
                Some(_) => Err(sumout_hybrid::diverges(variables, self.reals[free[place] - 1])),
                None => Ok(None),
            };
        }
        let means = whitening.solve(&linear);
        let rise = dot(&linear, &means) / 2.0;
        if rise > CANCELLATION && !self.is_anchored {
            return Ok(None);
        }
        log += rise + (size as f64 * TAU.ln() - whitening.log_determinant()) / 2.0;
        let mut covariance = Matrix::zeros(size);
        (0..size).for_each(|axis| covariance.add_outer(1.0, &whitening.axis(axis)));
        free.iter().zip(means).for_each(|(&at, mean)| values[at] = mean);
        let mut tally = Tally { log, ..Tally::zero(natural.values.len()) };
        for &Term { statistic, reals: [a, b], coefficient } in &state.terms {
            let Some(statistic) = statistic else { continue };
            let spread = places[a].zip(places[b]).map_or(0.0, |(row, column)| covariance.get(row, column));
            tally.statistics[statistic] += coefficient * (values[a] * values[b] + spread);
        }
        Ok(Some(tally))
    }
}

fn has_reals(model: &Model, expression: ExprId) -> bool {
    variables_in(&model.expressions, expression).into_iter().any(|own| model.variables.is_real(own))
}

/// Each statistic, and the log of each fixed weight but for a constant, about a point. `None` unless all are quadratic.
fn quadratics(family: &Family, point: &[f64]) -> Option<Vec<(Option<usize>, Polynomial)>> {
    let store = &family.model.expressions;
    let statistics =
        family.summands.iter().enumerate().map(|(at, own)| (Some(at), Polynomial::of(store, own)));
    let fixed = family.fixed.iter().map(|&own| (None, exponent(&family.model, own, &mut 1000)));
    let centre = |_: &[_], real: VarId| Rational::try_from(point[real.index()]).unwrap_or(Rational::ZERO);
    let centred = |(statistic, own): (_, Option<Polynomial>)| {
        Some((statistic, own.filter(|own| own.degree() <= 2)?.centred(centre)))
    };
    statistics.chain(fixed).map(centred).collect()
}

/// The part of a weight's log that has reals, if so many steps find it.
fn exponent(model: &Model, weight: ExprId, steps: &mut usize) -> Option<Polynomial> {
    let (store, mut sum): (&Expressions, _) = (&model.expressions, Polynomial::default());
    *steps = steps.checked_sub(1)?;
    match store.node(weight) {
        _ if !has_reals(model, weight) => {}
        Node::Exp(exponent) => return Polynomial::of(store, &[exponent]),
        Node::Power(base, power) => sum.add(&power.into(), &exponent(model, base, steps)?),
        Node::Product(factors) => {
            for &factor in factors {
                sum.add(&Rational::ONE, &exponent(model, factor, steps)?);
            }
        }
        Node::Ite(condition, then, otherwise) if !has_reals(model, condition) => {
            for (holds, branch) in [(true, then), (false, otherwise)] {
                let guard = Polynomial::indicator(store, (condition, holds));
                sum.add(&Rational::ONE, &guard.times(&exponent(model, branch, steps)?));
            }
        }
        _ => return None,
    }
    Some(sum)
}

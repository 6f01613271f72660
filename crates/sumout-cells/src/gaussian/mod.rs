//! Every question on a model that is one Gaussian, in closed form: a Kalman smoother, a linear regression, a field.
//!
//! `quadratic` reads the exponent, and `cholesky` factorises it. That gives Z, the marginals, draws, and the mean of
//! any quadratic. Any other query is put to the methods for any graph, on the joint marginal of just its own reals.
//!
//! Each question fails with [`Error::Unsupported`] if the model is of another kind, or too close to improper.

mod cholesky;
mod growth;
mod normal;
mod quadratic;
mod wide;

use std::f64::consts::TAU;
use std::sync::Arc;
use std::time::Instant;

use rand::distr::Open01;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_compile::{Factorisation, Gate, GateId, Linear, Part};
use sumout_hybrid::{Moments, finish_expectations, fixed_column, fixed_marginal};
use sumout_model::{
    Answer, Budget, Bytes, Column, Distribution, Error, Evidence, Explanation, ExprId, Interval, Marginal,
    Marginals, Mass, Method, Model, Node, Observation, QUANTILE_LEVELS, Query, QueryResult, Result, Samples,
    Seconds, VarId, to_f64,
};

use self::cholesky::Cholesky;
use self::growth::Growth;
use self::normal::Normal;
use self::quadratic::{Form, Quadratic, dot};
use self::wide::Wide;
use crate::Settings;

/// A bound so many deviations from the mean cuts off under 1e-32 of the mass.
const CLEAR: f64 = 12.0;
/// The share of the mean of a query that dropped bounds may change, and the log of a change that no double shows.
const NEGLIGIBLE: f64 = 1e-11;
const LOG_UNSEEN: f64 = -746.0;
/// The highest degree of a term whose mass beyond such a bound lies close to it.
const MAX_DEGREE: f64 = 100.0;
/// The most reals of a query that is not a quadratic, and the predicted seconds that it may take.
const MAX_QUERY_REALS: usize = 32;
const QUERY_WORK: f64 = 5.0;
/// The most values in one batch of samples.
const BATCH: usize = 1 << 20;

struct Gaussian<'a> {
    density: Factorisation<'a>,
    factor: Cholesky,
    started: Instant,
    plan: f64,
}

fn inapplicable(reason: &str) -> Error {
    Error::Unsupported(format!("the method `{}` does not apply: {reason}", Method::Gaussian.name()))
}

impl<'a> Gaussian<'a> {
    /// Also gives the queries, as terms.
    fn new(
        model: &'a Model,
        evidence: &Evidence,
        queries: &[ExprId],
        budget: &Budget,
    ) -> Result<(Self, Vec<GateId>)> {
        let (started, variables, store) = (Instant::now(), &model.variables, &model.expressions);
        let is_open = |id: VarId| {
            variables.states(id).is_some_and(|states| states > 1)
                && !matches!(evidence.get(id), Some(Observation::State(_)))
        };
        if variables.ids().any(is_open) {
            return Err(inapplicable("it takes no discrete variable that is not observed"));
        }
        let other_kind =
            || inapplicable("it takes only exponentials of quadratics, and no constraint but bounds");
        if !store.ids().any(|id| matches!(store.node(id), Node::Exp(_))) {
            return Err(other_kind());
        }
        budget.begin("planning", 0.0);
        let (density, terms) = Factorisation::new(model, evidence, queries, budget)?;
        let mut exponent = Quadratic::default();
        for factor in &density.factors {
            budget.check()?;
            exponent.add_log(&density.circuit, factor.term).ok_or_else(other_kind)?;
        }
        let (reals, plan): (Vec<_>, _) =
            (density.free_variables().map(VarId::index).collect(), started.elapsed().as_secs_f64());
        budget.begin("eliminating", reals.len() as f64);
        let factor = Cholesky::new(&exponent, &reals, variables.len(), budget)?.ok_or_else(|| {
            inapplicable("the exponent does not fall in every direction, or too many digits cancel")
        })?;
        let gaussian = Self { density, factor, started, plan };
        if gaussian.clearance(gaussian.density.free_variables()) < CLEAR {
            return Err(inapplicable(&format!("a bound is within {CLEAR} standard deviations of its mean")));
        }
        Ok((gaussian, terms))
    }

    /// The fewest deviations between the mean of one of some reals and a bound of it.
    fn clearance(&self, reals: impl Iterator<Item = VarId>) -> f64 {
        let gaps = reals.map(|real| {
            let Normal { mean, deviation, range } = self.normal(real);
            (mean - range[0]).min(range[1] - mean) / deviation
        });
        gaps.fold(f64::INFINITY, f64::min)
    }

    /// The log of the most that the mean of a term can get from beyond the bounds of some reals.
    fn log_beyond(&self, term: GateId, reals: impl Iterator<Item = VarId>) -> f64 {
        let (circuit, clearance) = (&self.density.circuit, self.clearance(reals));
        if clearance == f64::INFINITY {
            return f64::NEG_INFINITY;
        }
        let reach = |real: VarId| {
            let Normal { mean, deviation, .. } = self.normal(real);
            mean.abs() + deviation
        };
        // A term that grows quickly can move the mass up to any bound.
        let growth = Growth::of(circuit, term, reach).filter(|growth| growth.degree <= MAX_DEGREE);
        let tails = (4 * self.factor.steps.len()) as f64;
        growth.map_or(f64::INFINITY, |Growth { log_size, degree }| {
            log_size + degree * clearance.ln() + tails.ln() - clearance * clearance / 2.0
        })
    }

    fn normal(&self, real: VarId) -> Normal {
        let bounds = self.density.bounds(real);
        Normal {
            mean: self.factor.means[real.index()].high,
            deviation: self.factor.variances[real.index()].high.sqrt(),
            range: [
                bounds.lower.as_ref().map_or(f64::NEG_INFINITY, to_f64),
                bounds.upper.as_ref().map_or(f64::INFINITY, to_f64),
            ],
        }
    }

    fn mass(&self) -> Mass {
        Mass::from_log(self.factor.log_mass)
    }

    fn answer<T>(&self, value: T) -> Answer<T> {
        let seconds = Seconds { plan: self.plan, solve: self.started.elapsed().as_secs_f64() - self.plan };
        Answer::exact(value, Method::Gaussian, seconds)
    }

    fn mean(&mut self, term: GateId, label: &str, budget: &Budget) -> Result<f64> {
        let Some(quadratic) = Quadratic::of(&self.density.circuit, term) else {
            return self.mean_on_marginal(term, label, budget);
        };
        let mut sum = Wide::default();
        for (scale, [a, b]) in &quadratic.products {
            budget.check()?;
            let means = &self.factor.means;
            sum += *scale * (a.at(means) * b.at(means) + self.factor.covariance(&a.slopes, &b.slopes));
        }
        Ok(sum.high)
    }

    fn mean_on_marginal(&mut self, term: GateId, label: &str, budget: &Budget) -> Result<f64> {
        let circuit = &self.density.circuit;
        let scope = circuit.scope(term);
        if scope.len() > MAX_QUERY_REALS {
            return Err(inapplicable(&format!(
                "`{label}` is no quadratic, and has over {MAX_QUERY_REALS} reals"
            )));
        }
        // Bounds make the search harder, so those of the term's own reals are kept only if they could show.
        let keeps_bounds = self.log_beyond(term, scope.iter().copied()) > LOG_UNSEEN;
        let dropped = self.density.free_variables().filter(|real| !(keeps_bounds && scope.contains(real)));
        let log_doubt = self.log_beyond(term, dropped);
        let bounded = || inapplicable(&format!("the bounds of other reals may matter to `{label}`"));
        if log_doubt == f64::INFINITY {
            return Err(bounded());
        }
        let bounds =
            |real| if keeps_bounds { self.density.bounds(real).clone() } else { Interval::default() };
        let listed: Vec<_> = scope.iter().map(|&real| (real, bounds(real))).collect();
        let mut terms: Vec<_> = self.innovations(&scope).iter().map(|own| self.bell(own)).collect();
        terms.push(term);
        let mut model = Part::new(&mut self.density.circuit, self.density.variables, listed, &terms)?.model;
        let query = model.weights.pop().map(|expression| Query { label: label.to_owned(), expression });
        let settings = Settings { allowance: QUERY_WORK, ..Settings::default() };
        match crate::expect(&model, &Evidence::default(), query.as_slice(), &settings, &budget.quiet()) {
            Ok(found) if log_doubt <= (NEGLIGIBLE * found.value[0].value.abs()).ln().max(LOG_UNSEEN) => {
                Ok(found.value[0].value)
            }
            Err(error) if log_doubt <= LOG_UNSEEN || error.is_out_of_budget() => Err(error),
            _ => Err(bounded()),
        }
    }

    /// Independent forms of mean zero, each with its variance: every real less what those before it predict.
    fn innovations(&self, reals: &[VarId]) -> Vec<(Form, Wide)> {
        let mut found: Vec<(Form, Wide)> = Vec::new();
        for (at, real) in reals.iter().enumerate() {
            let unit = [(real.index(), Wide::ONE)];
            let mut slopes: Vec<_> = reals[..at].iter().map(|own| (own.index(), Wide::default())).collect();
            slopes.extend(unit);
            for (earlier, variance) in &found {
                let share = self.factor.covariance(&earlier.slopes, &unit) / *variance;
                slopes.iter_mut().zip(&earlier.slopes).for_each(|(own, theirs)| own.1 -= share * theirs.1);
            }
            let variance = self.factor.covariance(&slopes, &unit);
            found.push((Form { constant: -dot(&slopes, &self.factor.means), slopes }, variance));
        }
        found
    }

    /// The weight under which a form is normal about zero.
    fn bell(&mut self, (form, variance): &(Form, Wide)) -> GateId {
        let circuit = &mut self.density.circuit;
        let slopes = form.slopes.iter().map(|&(real, by)| (VarId(real as u32), by.rational()));
        let form = circuit.add(Gate::Linear(Box::new(Linear::new(form.constant.rational(), slopes))));
        let curvature = (Wide::new(-0.5) / *variance).rational();
        let factors = [circuit.add(Gate::Power(form, 2)), circuit.number(curvature)];
        let exponent = circuit.add(Gate::Product(factors.into_iter().collect()));
        circuit.add(Gate::Exp(exponent))
    }
}

/// Z given the evidence.
pub fn partition(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<Answer<Mass>> {
    let (gaussian, _) = Gaussian::new(model, evidence, &[], budget)?;
    Ok(gaussian.answer(gaussian.mass()))
}

/// The posterior of each target.
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    targets.iter().try_for_each(|&target| model.variables.check(target))?;
    let (gaussian, _) = Gaussian::new(model, evidence, &[], budget)?;
    let free = |real: VarId| {
        let normal = gaussian.normal(real);
        Marginal::Real {
            mean: normal.mean,
            variance: gaussian.factor.variances[real.index()].high,
            quantiles: Some(QUANTILE_LEVELS.map(|level| normal.quantile(level))),
            distribution: Some(Arc::new(normal)),
        }
    };
    let marginal = |&target: &VarId| {
        budget.check()?;
        Ok((target, fixed_marginal(model, evidence, target).unwrap_or_else(|| free(target))))
    };
    let marginals = targets.iter().map(marginal).collect::<Result<_>>()?;
    Ok(gaussian.answer(Marginals::new(gaussian.mass(), marginals, None)))
}

/// Z, and the probability of each query that is a formula or the expectation of each that is a term.
pub fn moments(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    budget: &Budget,
) -> Result<Answer<Moments>> {
    let expressions: Vec<_> = queries.iter().map(|query| query.expression).collect();
    let (mut gaussian, terms) = Gaussian::new(model, evidence, &expressions, budget)?;
    budget.begin("integrating", queries.len() as f64);
    let mut results = Vec::new();
    for (Query { label, .. }, term) in queries.iter().zip(terms) {
        let value = gaussian.mean(term, label, budget)?;
        results.push(QueryResult { query: label.clone(), value, rational: None, std_error: None });
        budget.advance(1.0)?;
    }
    finish_expectations(model, queries, gaussian.answer((gaussian.mass(), results)), || Ok(false))
}

/// Draws `count` independent samples, and hands them to `sink` in batches.
pub fn sample(
    model: &Model,
    evidence: &Evidence,
    count: u64,
    budget: &Budget,
    sink: &mut (dyn FnMut(&Samples) -> Result<()> + Send),
) -> Result<Answer<()>> {
    let (gaussian, _) = Gaussian::new(model, evidence, &[], budget)?;
    let (mut random, variables) = (Xoshiro256PlusPlus::seed_from_u64(budget.seed), &model.variables);
    let batch = (BATCH / variables.len().max(1)).clamp(1, 1 << 16);
    budget.begin("sampling", count as f64);
    for start in (0..count).step_by(batch) {
        let rows = (count - start).min(batch as u64) as usize;
        // Distances from the means, which may be far larger.
        let mut offsets = vec![Vec::new(); variables.len()];
        for step in gaussian.factor.steps.iter().rev() {
            budget.check()?;
            let mut own = noise(rows, step.variance.high, &mut random);
            for &(other, by) in &step.mean.slopes {
                own.iter_mut().zip(&offsets[other]).for_each(|(own, offset)| *own += by.high * offset);
            }
            offsets[step.real] = own;
        }
        let column = |(id, offsets): (VarId, Vec<f64>)| match gaussian.density.is_free(id) {
            true => Column::Values(
                offsets.into_iter().map(|by| gaussian.factor.means[id.index()].high + by).collect(),
            ),
            false => fixed_column(evidence, id, rows),
        };
        sink(&Samples { rows, columns: variables.ids().zip(offsets).map(column).collect() })?;
        budget.advance(rows as f64)?;
    }
    Ok(gaussian.answer(()))
}

/// Normal draws about zero, by the method of Box and Muller.
fn noise(count: usize, variance: f64, random: &mut Xoshiro256PlusPlus) -> Vec<f64> {
    let pair = || {
        let radius = (-2.0 * variance * random.sample::<f64, _>(Open01).ln()).sqrt();
        let (sine, cosine) = (TAU * random.random::<f64>()).sin_cos();
        [radius * sine, radius * cosine]
    };
    std::iter::repeat_with(pair).flatten().take(count).collect()
}

/// The structure of the model, and the cost of its factor.
pub fn explain(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<Answer<Explanation>> {
    let (gaussian, _) = Gaussian::new(model, evidence, &[], budget)?;
    let widths = gaussian.factor.steps.iter().map(|step| step.mean.slopes.len());
    let memory = Bytes(gaussian.factor.bytes());
    Ok(gaussian.answer(Explanation {
        width: widths.clone().max().unwrap_or(0),
        operations: widths.map(|width| 2.0 * ((width + 1) as f64).powi(2)).sum(),
        partition_memory: memory,
        marginals_memory: memory,
        notes: vec!["easy: the model is one Gaussian".to_owned()],
        ..sumout_hybrid::outline(&gaussian.density)
    }))
}

//! The mean of a term that has its mass where the posterior has almost none, as `exp(0.99 * x)` has under `exp(-x)`.
//!
//! No draw from the posterior gets there, and nothing in the draws shows it. Such a *steep* summand is multiplied
//! into the model instead, so that the estimators adapt to it, and its mean is a ratio of two values of Z.

use std::collections::{BTreeMap, BTreeSet};

use sumout_compile::{Evaluator, Ranges};
use sumout_model::{
    Answer, Budget, Error, Evidence, ExprId, Expressions, Mass, Model, Node, Query, QueryResult, Result, Sort,
};

use crate::questions::{PRECISION, Settings, expect_on_draws, partition};
use crate::refinement::{ROUGH, refine};
use crate::switches::Case;

/// An exponential may be steep if its exponent can pass this, and can vary by as much.
const HIGH_EXPONENT: f64 = 10.0;
/// It is if its variance may be infinite, or if the posterior variance of its exponent is over this.
const WIDE_EXPONENT: f64 = 0.25;
/// A power of an unbounded term is steep from this degree.
const HIGH_DEGREE: i32 = 8;
/// No higher power of an exponential is told apart from this one.
const MAX_POWER: i32 = 1_000;
/// A product is left whole rather than multiplied out to more summands than this.
const MAX_SUMMANDS: usize = 16;

/// An estimate of the expectation of each term, or the probability of each formula. All but steep terms share their
/// draws.
pub fn expect(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    settings: Settings,
    budget: &Budget,
) -> Result<Answer<Vec<QueryResult>>> {
    let suspects = suspects(model, evidence, queries, budget)?;
    if suspects.is_empty() || settings.exact {
        return expect_on_draws(model, evidence, queries, settings, budget);
    }
    let mut tilting = Tilting { model: model.clone(), evidence, settings, steep: BTreeSet::new() };
    tilting.find_steep(&suspects, &budget.share(0.2))?;
    if tilting.steep.is_empty() {
        return expect_on_draws(model, evidence, queries, settings, budget);
    }
    let (mut mild, mut tilts) = (Vec::new(), Vec::new());
    for (at, query) in queries.iter().enumerate() {
        let mut rest = Vec::new();
        for (summand, is_steep) in tilting.summands(query.expression, budget)? {
            if is_steep { tilts.push((at, summand)) } else { rest.push(summand) }
        }
        mild.push(Query { expression: sum(&mut tilting.model.expressions, rest)?, ..query.clone() });
    }
    tilting.estimate(&mild, &tilts, budget)
}

/// Whether a node is large where one of its operands is.
fn passes_on(store: &Expressions, id: ExprId) -> bool {
    store.sort(id) == Sort::Term
        && matches!(store.node(id), Node::Sum(_) | Node::Product(_) | Node::Power(_, 1..) | Node::Ite(..))
}

/// A term, and the highest power that it may be raised to within a query.
type Suspect = (ExprId, i32);

/// The exponentials and the powers in some queries that can be large. If there are any, it fails unless the means
/// of the queries are proved finite.
fn suspects(model: &Model, evidence: &Evidence, queries: &[Query], budget: &Budget) -> Result<Vec<Suspect>> {
    let (store, tops): (_, Vec<_>) = (&model.expressions, queries.iter().map(|own| own.expression).collect());
    let (mut pending, mut found) = (BTreeMap::from_iter(tops.iter().map(|&top| (top, 1i32))), Vec::new());
    while let Some((id, power)) = pending.pop_last() {
        found.extend(
            matches!(store.node(id), Node::Exp(_) | Node::Power(_, HIGH_DEGREE..)).then_some((id, power)),
        );
        let times = match store.node(id) {
            Node::Power(_, times) => times,
            Node::Product(factors) => {
                factors.iter().filter(|&&own| !store.operands(own).is_empty()).count() as i32
            }
            _ => 1,
        };
        for &operand in store.operands(id).iter().filter(|_| passes_on(store, id)) {
            let known = pending.entry(operand).or_insert(1);
            *known = power.saturating_mul(times).clamp(*known, MAX_POWER);
        }
    }
    if found.is_empty() {
        return Ok(found);
    }
    let Some(whole) = Case::new(model, evidence, &tops, budget)? else { return Ok(Vec::new()) };
    let arguments: Vec<_> = found.iter().map(|own| store.operands(own.0)[0]).collect();
    let (evaluator, mut scratch) = (Evaluator::new(model, evidence, &arguments, budget)?, Vec::new());
    let ranges = evaluator.evaluate(&mut Ranges(&whole.density.ranges), &mut scratch);
    let is_large = |&((id, power), &[low, high]): &(Suspect, &[f64; 2])| match store.node(id) {
        Node::Exp(_) => high.min(high - low) * f64::from(power) > HIGH_EXPONENT,
        _ => (high - low).is_infinite(),
    };
    Ok(found.into_iter().zip(ranges).filter(is_large).map(|own| own.0).collect())
}

fn sum(store: &mut Expressions, terms: Vec<ExprId>) -> Result<ExprId> {
    match terms[..] {
        [] => Ok(store.number(0)),
        [only] => Ok(only),
        _ => store.add(Node::Sum(&terms)),
    }
}

struct Tilting<'a> {
    model: Model,
    evidence: &'a Evidence,
    settings: Settings,
    /// The terms that are steep, or are large where a steep one is.
    steep: BTreeSet<ExprId>,
}

impl Tilting<'_> {
    fn at(&self, precision: f64) -> Settings {
        Settings { precision: Some(precision), ..self.settings }
    }

    fn find_steep(&mut self, suspects: &[Suspect], budget: &Budget) -> Result<()> {
        let (mut doubtful, mut moments) = (Vec::new(), Vec::new());
        for &(id, power) in suspects {
            let Node::Exp(exponent) = self.model.expressions.node(id) else {
                self.steep.insert(id);
                continue;
            };
            let [square, spread] = [Node::Power(id, 2 * power), Node::Power(exponent, 2)]
                .map(|own| self.model.expressions.add(own));
            match Case::new(&self.model, self.evidence, &[square?], budget) {
                Err(Error::Unsupported(_)) => _ = self.steep.insert(id),
                Err(error) => return Err(error),
                Ok(_) => {
                    doubtful.push((id, power));
                    moments.extend(
                        [exponent, spread?].map(|expression| Query { label: String::new(), expression }),
                    );
                }
            }
        }
        if !doubtful.is_empty() {
            let found = expect_on_draws(&self.model, self.evidence, &moments, self.at(ROUGH), budget)?.value;
            let is_wide = |((_, power), own): &(Suspect, &[QueryResult])| {
                (own[1].value - own[0].value.powi(2)) * f64::from(power * power) > WIDE_EXPONENT
            };
            self.steep.extend(doubtful.into_iter().zip(found.chunks(2)).filter(is_wide).map(|own| own.0.0));
        }
        let store = &self.model.expressions;
        for id in store.ids().filter(|&id| passes_on(store, id)) {
            if store.operands(id).iter().any(|operand| self.steep.contains(operand)) {
                self.steep.insert(id);
            }
        }
        Ok(())
    }

    /// Terms that add up to this one, each with whether it is steep. A weight that is a sum may overflow, where one
    /// that is a product is held as a log.
    fn summands(&mut self, term: ExprId, budget: &Budget) -> Result<Vec<(ExprId, bool)>> {
        budget.check()?;
        let whole = vec![(term, self.steep.contains(&term))];
        let store = &self.model.expressions;
        let (operands, is_sum) = match store.node(term) {
            Node::Sum(operands) if whole[0].1 => (operands.to_vec(), true),
            Node::Product(operands) if whole[0].1 => (operands.to_vec(), false),
            Node::Power(base, times @ 1..=4) if whole[0].1 => (vec![base; times as usize], false),
            _ => return Ok(whole),
        };
        let mut all = Vec::new();
        for operand in operands {
            let parts = self.summands(operand, budget)?;
            if is_sum || all.is_empty() {
                all.extend(parts);
                continue;
            }
            if all.len() * parts.len() > MAX_SUMMANDS {
                return Ok(whole);
            }
            let pairs = all.iter().flat_map(|left| parts.iter().map(move |right| (left, right)));
            let store = &mut self.model.expressions;
            all = pairs
                .map(|(a, b)| Ok((store.add(Node::Product(&[a.0, b.0]))?, a.1 || b.1)))
                .collect::<Result<_>>()?;
        }
        Ok(all)
    }

    /// Z, with the model times a term if there is one. Each `run` has its own draws.
    fn mass(
        &mut self,
        tilt: Option<ExprId>,
        run: usize,
        precision: f64,
        budget: &Budget,
    ) -> Result<Answer<Mass>> {
        let (count, mut budget) = (self.model.weights.len(), budget.clone());
        budget.seed = budget.seed.wrapping_add((run as u64 + 1) << 32);
        self.model.weights.extend(tilt);
        let mass = partition(&self.model, self.evidence, self.at(precision), &budget);
        self.model.weights.truncate(count);
        mass
    }

    /// The means of the `mild` terms, and those of the `tilts`, each added to the result at its position.
    fn estimate(
        &mut self,
        mild: &[Query],
        tilts: &[(usize, ExprId)],
        budget: &Budget,
    ) -> Result<Answer<Vec<QueryResult>>> {
        // Each mean has the errors of two values of Z, and those of the other terms.
        let fine = self.settings.precision_or(PRECISION)? / 2.0;
        let runs: Vec<_> = [None].into_iter().chain(tilts.iter().map(|tilt| Some(tilt.1))).collect();
        let share = |run: usize| budget.share(1.0 / (runs.len() + 1 - run) as f64);
        let (rough, mut masses) = (ROUGH.max(fine), Vec::new());
        for (run, &tilt) in runs.iter().enumerate() {
            masses.push(self.mass(tilt, run, rough, &share(run))?);
        }
        let mut answer = expect_on_draws(&self.model, self.evidence, mild, self.at(rough), budget)?;
        if fine < rough {
            for (run, mass) in masses.iter_mut().enumerate() {
                refine(mass, log_error, &share(run), |budget| self.mass(runs[run], run, fine, budget))?;
            }
            // A constant is its own mean.
            if mild.iter().any(|own| self.model.expressions.as_number(own.expression).is_none()) {
                let finer = |budget: &Budget| {
                    expect_on_draws(&self.model, self.evidence, mild, self.at(fine), budget)
                };
                refine(&mut answer, |results| summed_error(results), budget, finer)?;
            }
        }
        for (result, query) in answer.value.iter_mut().zip(mild) {
            result.std_error.take_if(|_| self.model.expressions.as_number(query.expression).is_some());
        }
        masses.iter().for_each(|mass| answer.inherit(mass));
        let (whole, mut steep) = (&masses[0].value, vec![0.0; mild.len()]);
        for (&(at, _), Answer { value: part, .. }) in tilts.iter().zip(&masses[1..]) {
            let (result, mean) =
                (&mut answer.value[at], f64::from(part.sign * whole.sign) * (part.log - whole.log).exp());
            result.value += mean;
            result.std_error = Some(result.std_error.unwrap_or(0.0).hypot(mean * log_error(part).exp_m1()));
            steep[at] += mean;
        }
        for (result, steep) in answer.value.iter_mut().zip(steep) {
            let error = result.std_error.unwrap_or(0.0).hypot(steep * log_error(whole).exp_m1());
            if !(result.value + error).is_finite() {
                return Err(Error::NoAnswer(format!(
                    "the value of `{}` is beyond the range of a double",
                    result.query
                )));
            }
            result.std_error = Some(error);
        }
        Ok(answer)
    }
}

fn log_error(mass: &Mass) -> f64 {
    mass.std_error.unwrap_or(0.0)
}

/// The standard errors of some results, added up.
pub fn summed_error(results: &[QueryResult]) -> f64 {
    results.iter().filter_map(|result| result.std_error).sum()
}

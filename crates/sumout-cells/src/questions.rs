//! Z, expectations and marginals of a model with reals on any graph.

use std::collections::BTreeMap;
use std::time::Instant;

use sumout_compile::{Factorisation, GateId};
use sumout_convex::{Halt, Step};
use sumout_hybrid::{Moments, check_weights, finish_expectations, fixed_marginal, is_improper, zero_mass};
use sumout_model::{
    Answer, Budget, Error, Evidence, ExprId, Marginal, Marginals, Mass, Method, Model, Query, QueryResult,
    Result, SIGNED, Seconds, VarId,
};

use crate::integrator::Integrator;
use crate::value::Value;
use crate::{Settings, sign};

const LEFT_OUT: &str = "some quantiles are left out: each takes several integrals, and the work was stopped";

/// One question in progress.
pub(crate) struct Session<'a> {
    /// `None` if the mass is plainly zero.
    pub integrator: Option<Integrator<'a>>,
    /// The queries, as terms.
    terms: Vec<GateId>,
    /// Whether all weights and terms are piecewise polynomial. Otherwise a fraction may hold a rounded constant.
    is_rational: bool,
    settings: &'a Settings,
    started: Instant,
    plan: f64,
}

impl<'a> Session<'a> {
    pub fn new(
        model: &'a Model,
        evidence: &Evidence,
        queries: &[ExprId],
        settings: &'a Settings,
        budget: &Budget,
    ) -> Result<Self> {
        let started = Instant::now();
        budget.begin("planning", 0.0);
        let (density, terms) = Factorisation::new(model, evidence, queries, budget)?;
        terms.iter().try_for_each(|&term| density.circuit.check_comparisons(term, &model.variables))?;
        let is_rational = match check_weights(&density, &terms) {
            Err(error) if settings.rational => return Err(error),
            checked => checked.is_ok(),
        };
        let integrator =
            Integrator::new(density, settings, budget).map_err(|halt| refusal(halt, settings))?;
        budget.begin("integrating", 0.0);
        Ok(Self { integrator, terms, is_rational, settings, started, plan: started.elapsed().as_secs_f64() })
    }

    fn mass(&mut self) -> Result<Mass> {
        let mass = self.integrator.as_mut().map_or(Ok(Value::ZERO), Integrator::mass);
        let mass = mass.map_err(|halt| refusal(halt, self.settings))?.mass();
        Ok(Mass { rational: mass.rational.filter(|value| self.is_rational || value.is_zero()), ..mass })
    }

    pub fn answer<T>(&self, value: T) -> Answer<T> {
        let method = self.integrator.as_ref().map(|integrator| integrator.portfolio.leader.0);
        let seconds = Seconds { plan: self.plan, solve: self.started.elapsed().as_secs_f64() - self.plan };
        Answer::exact(value, method.or(self.settings.method).unwrap_or(Method::Cells), seconds)
    }
}

pub(crate) fn refusal(halt: Halt, settings: &Settings) -> Error {
    match (halt, settings.method) {
        (Halt::Fault(error), _) => *error,
        (Halt::OutOfReach(reason), Some(method)) => {
            Error::Unsupported(format!("the method `{}` does not apply: {reason}", method.name()))
        }
        (Halt::OutOfReach(reason), None) => {
            Error::OutOfBudget(format!("no exact method can finish ({reason})"))
        }
        (Halt::Spent, _) => Error::OutOfBudget("no exact method can finish in time".to_owned()),
    }
}

fn finds_negative(integrator: &mut Integrator<'_>) -> Step<bool> {
    let Integrator { space, parts, portfolio, .. } = integrator;
    parts.iter().try_fold(false, |found, part| Ok(found || sign::finds_negative(space, portfolio, part)?))
}

/// The weighted model integral given the evidence. It may be zero or negative.
pub fn partition(
    model: &Model,
    evidence: &Evidence,
    settings: &Settings,
    budget: &Budget,
) -> Result<Answer<Mass>> {
    let mut session = Session::new(model, evidence, &[], settings, budget)?;
    session.mass().map(|mass| session.answer(mass))
}

/// The probability of each query that is a formula, and the expectation of each that is a term.
pub fn expect(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    settings: &Settings,
    budget: &Budget,
) -> Result<Answer<Vec<QueryResult>>> {
    Ok(moments(model, evidence, queries, settings, budget)?.map(|(_, results)| results))
}

/// The same as [`expect`], with the Z that it divided by.
pub fn moments(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    settings: &Settings,
    budget: &Budget,
) -> Result<Answer<Moments>> {
    let expressions: Vec<_> = queries.iter().map(|query| query.expression).collect();
    let mut session = Session::new(model, evidence, &expressions, settings, budget)?;
    let mass = session.mass()?;
    let sign = mass.sign;
    let integrator =
        session.integrator.as_mut().filter(|_| sign != 0).ok_or_else(|| zero_mass(model, evidence))?;
    budget.begin("integrating", queries.len() as f64);
    let mut results = Vec::new();
    for (Query { label, .. }, &term) in queries.iter().zip(&session.terms) {
        let mean = integrator.mean(term).map_err(|halt| refusal(halt, settings).with_query(label))?;
        let rational = mean.rational().filter(|_| session.is_rational);
        results.push(QueryResult { query: label.clone(), value: mean.to_f64(), rational, std_error: None });
        budget.advance(1.0)?;
    }
    let is_signed = sign < 0 || finds_negative(integrator).map_err(|halt| refusal(halt, settings))?;
    finish_expectations(model, queries, session.answer((mass, results)), || Ok(is_signed))
}

/// The posterior of each target.
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    settings: &Settings,
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    let mut session = Session::new(model, evidence, &[], settings, budget)?;
    let mass = session.mass()?;
    let integrator =
        session.integrator.as_mut().filter(|_| mass.sign != 0).ok_or_else(|| zero_mass(model, evidence))?;
    let (found, warning) =
        posteriors(integrator, targets, mass.sign < 0, settings).map_err(|halt| refusal(halt, settings))?;
    let marginal = |&target: &VarId| {
        Some((target, found.get(&target).cloned().or_else(|| fixed_marginal(model, evidence, target))?))
    };
    let marginals = targets
        .iter()
        .map(marginal)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::invalid("a target is not a variable of the model"))?;
    Ok(Answer {
        warnings: warning.into_iter().collect(),
        ..session.answer(Marginals::new(mass, marginals, None))
    })
}

/// The posteriors of the free targets, and a warning.
fn posteriors(
    integrator: &mut Integrator<'_>,
    targets: &[VarId],
    is_negative: bool,
    settings: &Settings,
) -> Step<(BTreeMap<VarId, Marginal>, Option<String>)> {
    integrator.portfolio.search.leaves.fraction_work = 0.0;
    let budget = integrator.space.meter.budget.clone();
    let mut by_part = BTreeMap::<usize, Vec<VarId>>::new();
    targets
        .iter()
        .filter_map(|target| Some((*integrator.part_of.get(target)?, target)))
        .for_each(|(part, &target)| by_part.entry(part).or_default().push(target));
    let (mut found, mut unfinished) = (BTreeMap::new(), Vec::new());
    budget.begin("integrating", targets.len() as f64);
    for (part, targets) in by_part {
        if let Some(marginals) = integrator.marginals_on_forest(part, &targets)? {
            found.extend(targets.into_iter().zip(marginals));
            continue;
        }
        let summary = |&target: &VarId| {
            budget.advance(1.0).map_err(Halt::from).and_then(|()| integrator.summary(target))
        };
        let summaries = targets.iter().map(summary).collect::<Step<Vec<_>>>()?;
        unfinished.push((part, targets.into_iter().zip(summaries).collect::<Vec<_>>()));
    }
    let summaries = found.values().chain(unfinished.iter().flat_map(|(_, own)| own).map(|own| &own.1));
    let mut warning = (is_negative || summaries.into_iter().any(is_improper) || finds_negative(integrator)?)
        .then(|| SIGNED.to_owned());
    budget.begin("finding quantiles", 0.0);
    for (part, mut own) in unfinished {
        if warning.is_none() {
            match integrator.complete(
                part,
                own.iter_mut().map(|(target, marginal)| (*target, marginal)),
                settings,
            ) {
                Err(Halt::Fault(error)) if !error.is_out_of_budget() => return Err(Halt::Fault(error)),
                Err(_) => warning = Some(LEFT_OUT.to_owned()),
                Ok(()) => {}
            }
        }
        found.extend(own);
    }
    Ok((found, warning))
}

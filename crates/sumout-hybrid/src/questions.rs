//! Z, marginals, samples and the explanation of a model with reals.

use sumout_compile::{Factorisation, Gate, list_names};
use sumout_model::{
    Answer, Budget, Bytes, Column, Error, Evidence, Explanation, Marginal, Marginals, Mass, Method, Model,
    Observation, QueryResult, Result, SIGNED, Samples, VarId, to_f64,
};

use crate::arithmetic::{Arithmetic, Attempt, Fitting, allowance, imprecise};
use crate::exact::{self, Cost, Exact};
use crate::expectation::Expectations;
use crate::fitted::{self, AGREEMENT, Focus, Runs};
use crate::placement::Placement;
use crate::structure::Structure;
use crate::{real_graph, sign};

/// The weighted model integral given the evidence. It may be zero or negative.
pub fn partition(
    model: &Model,
    evidence: &Evidence,
    arithmetic: Arithmetic,
    budget: &Budget,
) -> Result<Answer<Mass>> {
    let mut attempt = Attempt::start(arithmetic, budget);
    let (density, _) = Factorisation::new(model, evidence, &[], budget)?;
    let structure = Structure::new(&density, budget)?;
    attempt.planned();
    let exact = |allowance| Ok(Exact::new(&structure, allowance, budget)?.integral()?.reduced().into());
    attempt.solve(&structure, true, exact, |on_peaks| {
        let value = match Runs::new(&structure, Focus::bulk(on_peaks), budget)? {
            Some(mut runs) => runs.integral()?.mass(),
            None => Mass::from_log(f64::NEG_INFINITY),
        };
        Ok(Fitting { discrepancy: value.std_error, value })
    })
}

/// The posterior of each target. A real gets quantiles and a distribution from a fit, so rationals come first
/// only if there is no real among the targets.
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    arithmetic: Arithmetic,
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    targets.iter().try_for_each(|&target| model.variables.check(target))?;
    let mut attempt = Attempt::start(arithmetic, budget);
    let (mut density, _) = Factorisation::new(model, evidence, &[], budget)?;
    // A discrete variable that crowds an edge is in no leaf, so each of its states is a question of its own.
    let thinned = density.thinned(budget)?;
    let is_summed =
        |target: &&VarId| thinned.as_ref().is_some_and(|t| density.is_free(**target) && !t.is_free(**target));
    let summed: Vec<VarId> = targets.iter().filter(is_summed).copied().collect();
    let states = |target: VarId| 0..model.variables.states(target).unwrap_or(0);
    let indicators =
        summed.iter().flat_map(|&target| states(target).map(move |state| Gate::Is(target, state)));
    let indicators: Vec<_> = indicators.map(|formula| vec![density.circuit.add_indicator(formula)]).collect();
    let structure = Structure::new(&density, budget)?;
    let shares = Expectations::new(
        &density,
        &structure,
        vec!["a marginal".to_owned(); indicators.len()],
        indicators.concat(),
        indicators,
        budget,
    );
    let placement = Placement::new(&structure);
    let sites: Vec<_> = targets.iter().map(|&target| placement.site(&[target])).collect();
    let warning = sign::finds_negative(&structure, budget)?.then(|| SIGNED.to_owned());
    attempt.planned();
    let assemble = |mass: Mass, local: Vec<Option<Marginal>>, shares: Vec<QueryResult>, std_error| {
        let mut shares = shares.into_iter().map(|share| share.value);
        let marginal = |(&target, local): (&VarId, Option<Marginal>)| {
            let known = local.or_else(|| fixed_marginal(model, evidence, target));
            (
                target,
                known.unwrap_or_else(|| {
                    Marginal::Discrete(shares.by_ref().take(states(target).len()).collect())
                }),
            )
        };
        Marginals::new(mass, targets.iter().zip(local).map(marginal).collect(), std_error)
    };
    let no_mass = || zero_mass(model, evidence);
    let exact = |allowance| {
        let (mass, local) = Exact::new(&structure, allowance, budget)?.marginals(&sites)?;
        let shares =
            if summed.is_empty() { Some(Vec::new()) } else { shares.exact(allowance)?.map(|own| own.1) };
        let shares = shares.filter(|_| !mass.is_zero()).ok_or_else(no_mass)?;
        Ok(assemble(mass.reduced().into(), local, shares, None))
    };
    let fit = |on_peaks| {
        let mut runs = Runs::new(&structure, Focus::tails(on_peaks, 2), budget)?.ok_or_else(no_mass)?;
        let (mass, local) = runs.marginals(&sites, warning.is_none())?;
        let shares = if summed.is_empty() { None } else { shares.fitted(on_peaks)? };
        let shares = shares.map(|Fitting { value, discrepancy }| Fitting { value: value.1, discrepancy });
        let (mass, shares) =
            (mass.mass(), shares.unwrap_or(Fitting { value: Vec::new(), discrepancy: None }));
        let differences =
            local.iter().flatten().map(|found| found.1).filter(|&difference| difference > AGREEMENT);
        let discrepancy = differences.chain(mass.std_error).chain(shares.discrepancy).reduce(f64::max);
        let std_error = discrepancy.map(|relative| {
            relative * local.iter().flatten().map(|found| unit(&found.0)).fold(1.0, f64::max)
        });
        let local = local.into_iter().map(|found| found.map(|found| found.0)).collect();
        Ok(Fitting { value: assemble(mass, local, shares.value, std_error), discrepancy })
    };
    let has_density =
        targets.iter().zip(&sites).any(|(&target, site)| site.is_some() && model.variables.is_real(target));
    let mut answer = attempt.solve(&structure, !has_density, exact, fit)?;
    let improper =
        answer.value.mass.sign < 0 || answer.value.marginals.iter().any(|found| is_improper(&found.1));
    answer.warnings.extend(warning.or_else(|| improper.then(|| SIGNED.to_owned())));
    Ok(answer)
}

/// Whether a marginal shows that a weight is negative.
pub fn is_improper(marginal: &Marginal) -> bool {
    match marginal {
        Marginal::Discrete(shares) => shares.iter().any(|&share| share < 0.0),
        Marginal::Real { variance, .. } => *variance < 0.0,
    }
}

/// What the relative error of a marginal is relative to.
fn unit(marginal: &Marginal) -> f64 {
    match marginal {
        Marginal::Discrete(_) => 1.0,
        Marginal::Real { mean, variance, .. } => mean.abs().max(variance.abs().sqrt()),
    }
}

/// Draws `count` independent samples from the posterior, and hands them to `sink` in batches.
pub fn sample(
    model: &Model,
    evidence: &Evidence,
    count: u64,
    budget: &Budget,
    sink: &mut (dyn FnMut(&Samples) -> Result<()> + Send),
) -> Result<Answer<()>> {
    let mut attempt = Attempt::start(Arithmetic::Fitted, budget);
    let (density, _) = Factorisation::new(model, evidence, &[], budget)?;
    let structure = Structure::with_every_variable(&density, budget)?;
    if sign::finds_negative(&structure, budget)? {
        return Err(Error::no_distribution());
    }
    attempt.planned();
    let mut deliver = |rows: usize, mut columns: Vec<Column>| {
        for variable in model.variables.ids().filter(|&variable| !density.is_free(variable)) {
            columns[variable.index()] = fixed_column(evidence, variable, rows);
        }
        sink(&Samples { rows, columns })
    };
    for on_peaks in [false, true] {
        let mut runs = Runs::new(&structure, Focus::bulk(on_peaks), budget)?
            .ok_or_else(|| zero_mass(model, evidence))?;
        if runs.sample(count, &mut deliver)? {
            return Ok(attempt.answer((), Method::FittedMessages));
        }
    }
    Err(imprecise())
}

/// The model's structure and the least that integrating it would cost, or what stands in the way.
pub fn explain(
    model: &Model,
    evidence: &Evidence,
    arithmetic: Arithmetic,
    budget: &Budget,
) -> Result<Answer<Explanation>> {
    let mut attempt = Attempt::start(arithmetic, budget);
    let (density, _) = Factorisation::new(model, evidence, &[], budget)?;
    let mut facts = outline(&density);
    let mut fits = arithmetic == Arithmetic::Fitted;
    let obstacle = match Structure::new(&density, budget) {
        Ok(structure) => {
            let (mut cost, polynomial) =
                (Cost::new(&structure), exact::check_weights(structure.density(), &[]));
            let is_cheap = polynomial.is_ok() && cost.work.iter().sum::<f64>() <= allowance(&structure);
            fits |= arithmetic == Arithmetic::Cheapest && !is_cheap;
            if fits {
                let (operations, steps) =
                    (2.0 * fitted::work(&structure).iter().sum::<f64>(), structure.tree.len() as f64);
                let (one_pass, two_passes) = (Bytes(steps * 1e3), Bytes(steps * 1e3 + operations / 20.0));
                cost = Cost { operations, one_pass, two_passes, ..cost };
            }
            (facts.width, facts.operations) = (structure.tree.width(), cost.operations);
            (facts.partition_memory, facts.marginals_memory) = (cost.one_pass, cost.two_passes);
            if fits { fitted::check_weights(&structure, budget).err() } else { polynomial.err() }
        }
        Err(error @ Error::TooWide { width, needed, .. }) => {
            (facts.width, facts.partition_memory, facts.marginals_memory) = (width, needed, needed);
            Some(error)
        }
        Err(error @ Error::Unsupported(_)) => Some(error),
        Err(error) => return Err(error),
    };
    facts.obstacle = obstacle.map(|error| error.to_string());
    attempt.planned();
    Ok(attempt.answer(facts, if fits { Method::FittedMessages } else { Method::ExactMessages }))
}

/// The facts of an explanation that hold whatever the method.
pub fn outline(density: &Factorisation<'_>) -> Explanation {
    let variables = density.variables;
    let real_variables = variables.ids().filter(|&variable| variables.is_real(variable)).count();
    Explanation {
        discrete_variables: variables.len() - real_variables,
        real_variables,
        factors: density.factors.len(),
        free_variables: density.free_variables().count(),
        components: density.components(),
        reals: (real_variables > 0).then(|| real_graph::describe(density)),
        ..Explanation::default()
    }
}

/// The posterior of a variable that is observed, or has only one state.
pub fn fixed_marginal(model: &Model, evidence: &Evidence, variable: VarId) -> Option<Marginal> {
    match (evidence.get(variable), model.variables.states(variable)) {
        (Some(Observation::Value(value)), _) => {
            let mean = to_f64(value);
            Some(Marginal::Real { mean, variance: 0.0, quantiles: Some([mean; 5]), distribution: None })
        }
        (Some(Observation::State(seen)), Some(states)) => {
            Some(Marginal::Discrete((0..states).map(|state| f64::from(state == *seen)).collect()))
        }
        (_, Some(1)) => Some(Marginal::Discrete(vec![1.0])),
        _ => None,
    }
}

/// The draws of such a variable.
pub fn fixed_column(evidence: &Evidence, variable: VarId, rows: usize) -> Column {
    match evidence.get(variable) {
        Some(Observation::Value(value)) => Column::Values(vec![to_f64(value); rows]),
        Some(Observation::State(state)) => Column::States(vec![*state; rows]),
        _ => Column::States(vec![0; rows]),
    }
}

/// The error for a question that would divide by a mass of zero.
pub fn zero_mass(model: &Model, evidence: &Evidence) -> Error {
    let observed: Vec<_> = evidence.iter().map(|(variable, _)| variable).collect();
    Error::NoAnswer(if observed.is_empty() {
        "the model has zero mass: its support has no volume, or its weights cancel".to_owned()
    } else {
        let names = list_names(&model.variables, &observed);
        format!("the evidence on {names} is impossible: with it, the model has zero mass")
    })
}

//! Probabilities and expectations by the table engine.
//!
//! A term whose variables share a table is *local*. It is read off the marginal of one variable, auxiliary
//! if need be, and all local terms share one pair of passes. Any other term is split into addends. An addend
//! that is still not local multiplies the model, and its expectation is a ratio of two values of Z; in that
//! way a conjunction costs what evidence does.

use std::collections::BTreeMap;

use sumout_compile::{GateId, Tabulator};
use sumout_discrete::Cluster;
use sumout_hybrid::Moments;
use sumout_model::{
    Answer, Budget, Error, Evidence, Marginal, Marginals, Model, Query, QueryResult, Ragged, Result, VarId,
};

use crate::solver::on_tabulation;

/// Z and the expectation of each query, on a model with no unobserved reals.
pub(crate) fn on_tables(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    cluster: Option<&dyn Cluster>,
    budget: &Budget,
) -> Result<Answer<Moments>> {
    let expressions: Vec<_> = queries.iter().map(|query| query.expression).collect();
    let (mut tabulator, terms) = Tabulator::new(model, evidence, &expressions, budget)?;
    let families = Families::of(&tabulator, model.variables.len());
    let split = |term| {
        if families.contain(&tabulator.scope(term)) { vec![(1.0, term)] } else { tabulator.addends(term) }
    };
    let sums: Vec<_> = terms.into_iter().map(split).collect();
    let mut values: BTreeMap<_, _> = sums.iter().flatten().map(|&(_, addend)| (addend, 0.0)).collect();
    let (local, spread): (Vec<_>, Vec<_>) =
        values.keys().partition(|&&term| families.contain(&tabulator.scope(term)));

    let (shared, means) = by_marginals(tabulator.clone(), &local, cluster, budget)?;
    values.extend(local.into_iter().zip(means));
    for term in spread {
        values.insert(term, by_own_pass(&mut tabulator, term, shared.value.mass.log, cluster, budget)?);
    }
    let result = |(query, sum): (&Query, Vec<(f64, GateId)>)| {
        let value = sum.iter().fold(0.0, |total, (scale, addend)| total + scale * values[addend]);
        if !value.is_finite() {
            let fault = "is undefined in some possible state, or too large for a double";
            return Err(Error::NoAnswer(format!("`{}` {fault}", query.label)));
        }
        Ok(QueryResult { query: query.label.clone(), value, rational: None, std_error: None })
    };
    let results = queries.iter().zip(sums).map(result).collect::<Result<_>>()?;
    Ok(shared.map(|found| (found.mass, results)))
}

/// The expectations of some terms from one pair of passes.
fn by_marginals(
    mut tabulator: Tabulator<'_>,
    terms: &[GateId],
    cluster: Option<&dyn Cluster>,
    budget: &Budget,
) -> Result<(Answer<Marginals>, Vec<f64>)> {
    let readings = terms.iter().map(|&term| tabulator.variable_for(term)).collect::<Result<Vec<_>>>()?;
    let targets: Vec<_> = readings.iter().map(|(variable, _)| *variable).collect();
    let answer = on_tabulation(tabulator, |model, evidence| {
        sumout_discrete::marginals_on(cluster, model, evidence, &targets, budget)
    })?;
    let mean = |((_, values), (_, marginal)): (&(VarId, Vec<f64>), &(VarId, Marginal))| match marginal {
        Marginal::Discrete(shares) => shares
            .iter()
            .zip(values)
            .filter(|(share, _)| **share > 0.0)
            .map(|(share, value)| share * value)
            .sum(),
        Marginal::Real { mean, .. } => *mean,
    };
    let means = readings.iter().zip(&answer.value.marginals).map(mean).collect();
    Ok((answer, means))
}

fn by_own_pass(
    tabulator: &mut Tabulator<'_>,
    term: GateId,
    log_z: f64,
    cluster: Option<&dyn Cluster>,
    budget: &Budget,
) -> Result<f64> {
    let complement = tabulator.complement_of_disjunction(term);
    let ratio = |term| {
        let mut weighted = tabulator.clone();
        weighted.multiply(&[term])?;
        let mass = on_tabulation(weighted, |model, evidence| {
            sumout_discrete::partition_on(cluster, model, evidence, budget)
        })?;
        Ok((mass.value.log - log_z).exp())
    };
    // Subtracting from 1 is good only while it leaves ten digits above the rounding of the two logs.
    if let Some(Ok(rest)) = complement.map(ratio)
        && 1.0 - rest > 1e10 * f64::EPSILON * (log_z.abs() + 64.0)
    {
        return Ok(1.0 - rest);
    }
    match ratio(term) {
        // The term is negative somewhere, so it cannot be a weight.
        Err(Error::Unsupported(_)) => Ok(by_marginals(tabulator.clone(), &[term], cluster, budget)?.1[0]),
        settled => settled,
    }
}

/// The scopes of the tables, by variable.
struct Families {
    scopes: Ragged<VarId>,
    of_variable: Ragged<usize>,
}

impl Families {
    fn of(tabulator: &Tabulator<'_>, variables: usize) -> Self {
        let declared = |variable: &VarId| variable.index() < variables;
        let scopes: Ragged<_> =
            tabulator.table_scopes().map(|scope| scope.iter().copied().filter(declared)).collect();
        let uses = scopes.iter().zip(0..).flat_map(|(scope, at)| scope.iter().map(move |v| (v.index(), at)));
        Self { of_variable: Ragged::grouped(variables, uses), scopes }
    }

    /// Whether some variables are at most one, or are all in one table.
    fn contain(&self, variables: &[VarId]) -> bool {
        let rarest = variables
            .iter()
            .map(|variable| &self.of_variable[variable.index()])
            .min_by_key(|tables| tables.len());
        let has_all = |&table: &usize| variables.iter().all(|variable| self.scopes[table].contains(variable));
        variables.len() <= 1 || rarest.is_some_and(|tables| tables.iter().any(has_all))
    }
}

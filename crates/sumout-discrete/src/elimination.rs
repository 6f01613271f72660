//! The questions that elimination answers on tables.

use sumout_model::{
    Answer, Assignment, Budget, Error, Evidence, Explanation, Marginal, Marginals, Mass, Model, Result, VarId,
};
use sumout_tree::{Family, NodeId, Schedule, Upward};

use crate::ceilings::Ceilings;
use crate::clock::Clock;
use crate::cluster::{self, Cluster};
use crate::logs;
use crate::max_sum::{MaxSum, Scores};
use crate::network::Network;
use crate::plan::{Passes, Plan};
use crate::slicing::Slices;
use crate::sum_product::Weights;
use crate::summation::{Sum, Summation};
use crate::wide::Wide;

/// Z given the evidence.
pub fn partition(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<Answer<Mass>> {
    partition_on(None, model, evidence, budget)
}

/// The same, with any slices on a cluster.
pub fn partition_on(
    cluster: Option<&dyn Cluster>,
    model: &Model,
    evidence: &Evidence,
    budget: &Budget,
) -> Result<Answer<Mass>> {
    let mut clock = Clock::start();
    let Some(mut network) = Network::for_sums(model, evidence, budget)? else {
        return Ok(clock.planned().answer(Mass::from_log(f64::NEG_INFINITY)));
    };
    let sum = sum(model, &mut network, None, cluster, &mut clock, budget)?;
    Ok(clock.answer(scaled(&network, sum.mass)))
}

/// The posterior of each target.
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    marginals_on(None, model, evidence, targets, budget)
}

/// The same, with any slices on a cluster.
pub fn marginals_on(
    cluster: Option<&dyn Cluster>,
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    let mut clock = Clock::start();
    let mut network = Network::for_sums(model, evidence, budget)?.ok_or_else(zero_mass)?;
    let Sum { mass, beliefs } = sum(model, &mut network, Some(targets), cluster, &mut clock, budget)?;
    if mass == Wide::ZERO {
        return Err(zero_mass());
    }
    let marginals = over_all_states(&network, targets, &beliefs);
    Ok(clock.answer(Marginals::new(scaled(&network, mass), marginals, None)))
}

/// Prunes, plans and adds up the slices.
fn sum(
    model: &Model,
    network: &mut Network<'_>,
    targets: Option<&[VarId]>,
    cluster: Option<&dyn Cluster>,
    clock: &mut Clock,
    budget: &Budget,
) -> Result<Sum> {
    network.prune_barren(targets.unwrap_or_default());
    let passes = Summation::passes(targets);
    let plan = Plan::fastest(network.hypergraph(), network.entries(), passes, budget)?;
    let slices = &Slices::of(plan, passes, cluster, budget)?;
    clock.planned();
    let table = &|factor| network.table(factor);
    let summation = Summation { slices, table, encoding: model.tables.encoding(), targets };
    match cluster.filter(|_| slices.count() > 1) {
        Some(cluster) => cluster::total(&summation, cluster, budget),
        None => summation.total(budget),
    }
}

/// For each state of each target, the weight of the best assignment that has it, relative to the best of all.
pub fn max_marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    Ok(max_marginal_logs(model, evidence, targets, budget)?.map(|Ceilings { log, mut relative }| {
        relative.iter_mut().flatten().for_each(|log| *log = log.exp());
        let marginals = targets.iter().copied().zip(relative.into_iter().map(Marginal::Discrete));
        Marginals::new(Mass::from_log(log), marginals.collect(), None)
    }))
}

/// The same in logs, which tell a very poor state from an impossible one.
pub fn max_marginal_logs(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    budget: &Budget,
) -> Result<Answer<Ceilings>> {
    let mut clock = Clock::start();
    let network = Network::new(model, evidence, budget)?.ok_or_else(zero_mass)?;
    let plan = Plan::fitting(network.hypergraph(), network.entries(), Passes::Both, budget)?;
    clock.planned();
    let family = MaxSum { budget };
    let (upward, best) = maximise(model, evidence, &network, &plan, &family)?;
    let widest_gap = best.log_score - logs::least_score(model, evidence)?;
    let leaf = |factor| Ok(Scores::new(network.logs(factor)));
    let beliefs = beliefs(&plan, &family, leaf, upward, targets, budget, |belief| {
        let best = belief.table.values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let relative = |score: &f64| if best - score < widest_gap { score - best } else { f64::NEG_INFINITY };
        belief.table.values.iter().map(relative).collect()
    })?;
    Ok(clock.answer(Ceilings::new(best.log_score, &network, targets, &beliefs)))
}

/// An assignment of the greatest weight.
pub fn map(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<Answer<Assignment>> {
    let mut clock = Clock::start();
    let network = Network::new(model, evidence, budget)?.ok_or_else(zero_mass)?;
    let plan = Plan::fitting(network.hypergraph(), network.entries(), Passes::Traceback, budget)?;
    clock.planned();
    let (_, best) = maximise(model, evidence, &network, &plan, &MaxSum { budget })?;
    Ok(clock.answer(best))
}

/// The plans that Z and all marginals would run, without running them.
pub fn explain(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<Answer<Explanation>> {
    let mut clock = Clock::start();
    let mut facts = Explanation {
        discrete_variables: model.variables.len(),
        factors: model.tables.len(),
        ..Explanation::default()
    };
    let Some(mut network) = Network::new(model, evidence, budget)? else {
        return Ok(clock.planned().answer(facts));
    };
    facts.free_variables = model.variables.ids().filter(|&variable| network.states(variable) > 1).count();
    let plan = Plan::fastest(network.hypergraph(), network.entries(), Passes::Both, budget)?;
    (facts.components, facts.width, facts.marginals_memory) = match &plan {
        Ok(plan) => (plan.tree.roots().len(), plan.tree.width(), plan.memory(Passes::Both)),
        Err(hopeless) => (network.hypergraph().components(), hopeless.width, hopeless.memory),
    };
    match Slices::of(plan, Passes::Both, None, budget) {
        Ok(slices) if slices.count() > 1 => {
            let (count, memory) = (slices.count(), slices.plan.memory(Passes::Both));
            facts
                .notes
                .push(format!("to fit the memory limit, marginals are summed in {count} slices of {memory}"));
        }
        Ok(Slices { plan, .. }) if plan.stages.is_some() => {
            let memory = plan.memory(Passes::Both);
            facts.notes.push(format!(
                "to fit the memory limit, marginals compute their messages twice, in {memory}"
            ));
        }
        Err(error) if error.is_out_of_budget() => {
            facts.obstacle = budget.check().map(|()| Some(error.to_string()))?
        }
        settled => drop(settled?),
    }
    network.prune_barren(&[]);
    (facts.operations, facts.partition_memory) =
        match Plan::fastest(network.hypergraph(), network.entries(), Passes::Totals, budget)? {
            Ok(plan) => (plan.footprint.operations, plan.memory(Passes::Totals)),
            Err(hopeless) => (hopeless.operations, hopeless.memory),
        };
    Ok(clock.planned().answer(facts))
}

/// The error for a question that would divide by a mass of zero.
pub fn zero_mass() -> Error {
    Error::NoAnswer("the model has zero mass under the evidence".to_owned())
}

pub(crate) fn schedule<'a, F: Family>(plan: &'a Plan, family: &'a F, budget: &'a Budget) -> Schedule<'a, F> {
    Schedule::new(&plan.tree, family, &plan.work, budget)
}

pub(crate) fn mass<'a>(network: &Network<'_>, totals: impl IntoIterator<Item = &'a Weights>) -> Mass {
    scaled(network, product(totals))
}

pub(crate) fn product<'a>(totals: impl IntoIterator<Item = &'a Weights>) -> Wide {
    totals.into_iter().fold(Wide::ONE, |product, total| product * total.wide().values[0])
}

/// The mass of a network whose tables have this sum.
fn scaled(network: &Network<'_>, sum: Wide) -> Mass {
    Mass::from_log((network.constant * sum).ln() + network.log_constant)
}

/// The upward pass in max-sum and its traceback. The assignment is scored afresh from the model.
fn maximise(
    model: &Model,
    evidence: &Evidence,
    network: &Network<'_>,
    plan: &Plan,
    family: &MaxSum<'_>,
) -> Result<(Upward<Scores>, Assignment)> {
    let schedule = schedule(plan, family, family.budget);
    let upward = schedule.upward(|factor| Ok(Scores::new(network.logs(factor))))?;
    let mut states = vec![0; model.variables.len()];
    schedule.traceback(&upward, &mut states)?;
    for (state, variable) in states.iter_mut().zip(model.variables.ids()) {
        *state = network.supports.of(variable)[*state as usize];
    }
    let log_score = logs::log_score(model, evidence, &states);
    if log_score <= logs::least_score(model, evidence)? {
        return Err(zero_mass());
    }
    Ok((upward, Assignment::best(model.variables.ids().zip(states).collect(), log_score)))
}

/// The downward pass. For each variable, `normalise` of its belief; empty unless it is a target in the tree.
pub(crate) fn beliefs<F: Family>(
    plan: &Plan,
    family: &F,
    leaf: impl Fn(u32) -> Result<F::Factor>,
    upward: Upward<F::Factor>,
    targets: &[VarId],
    budget: &Budget,
    normalise: impl Fn(&F::Factor) -> Vec<f64> + Sync,
) -> Result<Vec<Vec<f64>>> {
    let (readouts, unit) = (plan.readouts(targets), family.unit());
    let wanted = plan.tree.ids().filter(|node| !readouts[node.index()].is_empty());
    let visit = |node: NodeId, up: &F::Factor, down: &F::Factor| {
        let joint = family.contract(up, down, &readouts[node.index()])?;
        match &readouts[node.index()] {
            [_] => Ok(vec![normalise(&joint)]),
            several => {
                several.iter().map(|&one| Ok(normalise(&family.contract(&joint, &unit, &[one])?))).collect()
            }
        }
    };
    let found = match &plan.stages {
        Some(stages) => {
            schedule(plan, family, budget).downward_in_stages(stages, leaf, upward, wanted, visit)?
        }
        None => schedule(plan, family, budget).downward(&upward, wanted, visit)?,
    };
    let mut beliefs = vec![Vec::new(); plan.graph.variables()];
    for (node, found) in found {
        readouts[node.index()]
            .iter()
            .zip(found)
            .for_each(|(variable, belief)| beliefs[variable.index()] = belief);
    }
    Ok(beliefs)
}

/// Puts back the states that simplification ruled out.
pub(crate) fn over_all_states(
    network: &Network<'_>,
    targets: &[VarId],
    beliefs: &[Vec<f64>],
) -> Vec<(VarId, Marginal)> {
    let expand = |&target: &VarId| {
        (target, Marginal::Discrete(network.supports.spread(target, &beliefs[target.index()], [0.0, 1.0])))
    };
    targets.iter().map(expand).collect()
}

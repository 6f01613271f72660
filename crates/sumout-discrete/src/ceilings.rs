//! Bounds for marginal MAP where the order that puts all sums first is too wide.
//!
//! A maximum that is moved inside a sum can only raise it. So any contraction tree gives an upper bound, if each step
//! sums before it maximises, and the downward pass gives one for every state (Park and Darwiche, "Solving MAP exactly
//! using systematic search", 2003). This costs about what marginals do, and is never above them.

use smallvec::SmallVec;
use sumout_model::{Answer, Budget, Evidence, Model, Result, VarId};
use sumout_tree::{Family, NodeId};

use crate::clock::Clock;
use crate::elimination::{beliefs, mass, schedule, zero_mass};
use crate::network::Network;
use crate::plan::{Passes, Plan};
use crate::sum_product::{SumProduct, Weights};

/// Upper bounds on the log scores of assignments.
#[derive(Clone, Debug)]
pub struct Ceilings {
    /// On all of them.
    pub log: f64,
    /// For each state of each target, on those that have it, less [`Self::log`].
    pub relative: Vec<Vec<f64>>,
}

impl Ceilings {
    /// `relative` has the remaining states of each variable.
    pub(crate) fn new(log: f64, network: &Network<'_>, targets: &[VarId], relative: &[Vec<f64>]) -> Self {
        let spread =
            |&own: &VarId| network.supports.spread(own, &relative[own.index()], [f64::NEG_INFINITY, 0.0]);
        Self { log, relative: targets.iter().map(spread).collect() }
    }
}

/// Bounds on the assignments of `over`, with the other variables summed out. If `over` is empty, that is Z.
pub fn ceilings(
    model: &Model,
    evidence: &Evidence,
    over: &[VarId],
    budget: &Budget,
) -> Result<Answer<Ceilings>> {
    let mut clock = Clock::start();
    let mut network = Network::for_sums(model, evidence, budget)?.ok_or_else(zero_mass)?;
    network.prune_barren(over);
    let found = Plan::fastest(network.hypergraph(), network.entries(), Passes::Both, budget)?;
    let plan = Plan::admit(found.map(Plan::with_whole_products), Passes::Both, budget)?;
    let tree = &plan.tree;
    clock.planned();
    let mut is_maximised = vec![false; model.variables.len()];
    over.iter().for_each(|variable| is_maximised[variable.index()] = true);
    let family = SumThenMax { sums: SumProduct::new(&plan, Passes::Both, budget), is_maximised };
    let leaf = |factor| Ok(network.weights(factor));
    let upward = schedule(&plan, &family, budget).upward(leaf)?;
    let whole = mass(&network, tree.roots().iter().map(|&root| upward.message(root)));
    if whole.sign == 0 {
        return Err(zero_mass());
    }
    // A belief leaves out the other components, so it is relative to the bound of its own.
    let mut of_component = vec![0.0; model.variables.len()];
    for &root in tree.roots() {
        let log = upward.message(root).logs().values[0];
        let variables = tree.subtree(root).flat_map(|node| tree.scope(NodeId(node as u32)));
        variables.for_each(|variable| of_component[variable.index()] = log);
    }
    let mut relative = beliefs(&plan, &family, leaf, upward, over, budget, |own| own.logs().values.to_vec())?;
    for (logs, component) in relative.iter_mut().zip(of_component) {
        logs.iter_mut().for_each(|log| *log -= component);
    }
    Ok(clock.answer(Ceilings::new(whole.log, &network, over, &relative)))
}

struct SumThenMax<'a> {
    sums: SumProduct<'a>,
    is_maximised: Vec<bool>,
}

impl Family for SumThenMax<'_> {
    type Factor = Weights;

    fn unit(&self) -> Weights {
        self.sums.unit()
    }

    fn contract(&self, a: &Weights, b: &Weights, keep: &[VarId]) -> Result<Weights> {
        let eliminated = a.loops_with(b, keep).into_iter().filter(|step| !step.kept);
        let mut open: SmallVec<[VarId; 16]> =
            eliminated.map(|step| step.axis.variable).filter(|own| self.is_maximised[own.index()]).collect();
        if open.is_empty() {
            return self.sums.contract(a, b, keep);
        }
        open.extend_from_slice(keep);
        open.sort_unstable();
        self.sums.contract(a, b, &open)?.maximised(keep, self.sums.budget)
    }
}

//! Switches: the discrete variables whose state can move the others to where draws would not follow.

use std::collections::BTreeMap;

use sumout_compile::{GateId, Scope};
use sumout_model::{Budget, Evidence, ExprId, Model, Observation, Result, VarId};

use crate::density::{Density, Factor, Form, Table};
use crate::grid;

/// A variable that meets no real is a switch if it has so many neighbours, and so many times the mean.
const HUB: f64 = 6.0;
const PROMINENCE: f64 = 2.0;
/// The most joint states of the switches of one factor that are watched.
const MAX_JOINT_STATES: f64 = 1024.0;

/// The switches of a density, those with the most neighbours first. A neighbour counts once for each factor.
pub(crate) fn switches(density: &Density<'_>) -> Vec<VarId> {
    let scopes = |id: VarId| density.factors_of[id.index()].iter().map(|&at| &density.factors[at].scope);
    let neighbours = |id: VarId| scopes(id).map(|scope| scope.len() - 1).sum::<usize>();
    let mean = density.free.iter().map(|&id| neighbours(id) as f64).sum::<f64>() / density.free.len() as f64;
    let is_switch = |&id: &VarId| {
        density.variables.states(id).is_some_and(|states| states > 1)
            && (neighbours(id) as f64 >= HUB.max(PROMINENCE * mean)
                || scopes(id).flatten().any(|&other| density.variables.is_real(other)))
    };
    let mut switches: Vec<_> = density.free.iter().copied().filter(is_switch).collect();
    switches.sort_by_cached_key(|&id| std::cmp::Reverse(neighbours(id)));
    switches
}

/// Several switches that share a factor with a real. In their joint states, the first changes fastest.
#[derive(Clone)]
pub(crate) struct Joint {
    pub switches: Scope,
    /// The position of such a factor.
    pub factor: usize,
}

/// A model under its evidence and under the states of some switches.
pub(crate) struct Case<'a> {
    model: &'a Model,
    queries: &'a [ExprId],
    evidence: Evidence,
    /// The log of the likelihoods that the states have replaced in the evidence.
    log_likelihood: f64,
    pub density: Density<'a>,
    /// Each query as a sum.
    pub addends: Vec<Vec<GateId>>,
}

impl<'a> Case<'a> {
    /// `None` if the mass is plainly zero.
    pub fn new(
        model: &'a Model,
        evidence: &Evidence,
        queries: &'a [ExprId],
        budget: &Budget,
    ) -> Result<Option<Self>> {
        Ok(Density::new(model, evidence, queries, budget)?.map(|mut density| {
            let addends = grid::addends(&mut density);
            Self { model, queries, evidence: evidence.clone(), log_likelihood: 0.0, density, addends }
        }))
    }

    /// The part of this case in which some free variables are in one joint state. `None` if it plainly has no mass.
    pub fn given(&self, switches: &[VarId], mut joint: u32, budget: &Budget) -> Result<Option<Self>> {
        let mut evidence = self.evidence.filtered(|id| !switches.contains(&id));
        let mut log_likelihood = self.log_likelihood;
        for &switch in switches {
            let state = joint % self.states(switch);
            joint /= self.states(switch);
            if let Some(Observation::Likelihood(weights)) = self.evidence.get(switch) {
                log_likelihood += weights[state as usize].ln();
            }
            evidence.observe(&self.model.variables, switch, Observation::State(state))?;
        }
        let Some(mut case) = Self::new(self.model, &evidence, self.queries, budget)? else { return Ok(None) };
        if log_likelihood != 0.0 {
            let form = Form::Table(Table { axes: Vec::new(), logs: vec![log_likelihood] });
            case.density.factors.push(Factor { scope: Scope::new(), form });
        }
        Ok((!case.density.has_empty_table()).then_some(Self { log_likelihood, ..case }))
    }

    pub fn states(&self, switch: VarId) -> u32 {
        self.model.variables.states(switch).unwrap_or(1)
    }

    pub fn joint_states(&self, switches: &[VarId]) -> f64 {
        switches.iter().map(|&switch| f64::from(self.states(switch))).product()
    }

    /// Its sets of several switches that meet in a factor, unless they have too many states.
    pub fn joints(&self) -> Vec<Joint> {
        let mut found = BTreeMap::new();
        for (at, Factor { scope, .. }) in self.density.factors.iter().enumerate() {
            let switches: Scope =
                scope.iter().copied().filter(|&id| !self.model.variables.is_real(id)).collect();
            if (2..scope.len()).contains(&switches.len()) && self.joint_states(&switches) <= MAX_JOINT_STATES
            {
                found.entry(switches).or_insert(at);
            }
        }
        found.into_iter().map(|(switches, factor)| Joint { switches, factor }).collect()
    }

    /// The part for each joint state of some switches, unless it plainly has no mass.
    pub fn split(&self, switches: &[VarId], budget: &Budget) -> Result<Vec<Self>> {
        let part = |joint| self.given(switches, joint, budget).transpose();
        (0..self.joint_states(switches) as u32).filter_map(part).collect()
    }
}

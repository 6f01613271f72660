//! Exact sums in less memory: a few variables are fixed, and the sums for their states are added up.
//!
//! Every slice runs on the tree of the whole network. The variables are chosen greedily, each for the most memory saved
//! per unit of added work (Gray and Kourtis, 2021). Marginals first try [stages](sumout_tree::Stages), which
//! cost far less where the memory goes to many messages rather than to one.

use sumout_model::{Budget, Bytes, Error, Result, VarId};
use sumout_tree::Hypergraph;

use crate::cluster::Cluster;
use crate::dense::{Axis, Dense};
use crate::plan::{Hopeless, Passes, Plan};

/// The share of the memory limit that a plan may fill. The rest is for the kernel's buffers and the allocator's slack.
const USABLE: f64 = 0.75;
/// How many variables of the largest messages are tried at each step.
const CANDIDATES: usize = 12;
/// The share of its memory that a variable must save: of a plan over the limit, and of one that lacks only slack.
const LEAST_SAVING: (f64, f64) = (0.005, 0.1);
/// More slices than this would never finish.
const MAX_SLICES: f64 = 1e12;

/// A plan for one slice of a network.
pub(crate) struct Slices {
    /// In its graph, a fixed variable has one state.
    pub plan: Plan,
    /// The fixed variables. The first changes fastest.
    pub fixed: Vec<Axis>,
}

impl Slices {
    /// Slices a plan for the whole network. Fails if no slices fit in memory, or if together they would take longer
    /// than is left, here or on the cluster.
    pub fn of(
        plan: Result<Plan, Hopeless>,
        passes: Passes,
        cluster: Option<&dyn Cluster>,
        budget: &Budget,
    ) -> Result<Self> {
        let mut plan = plan.map_err(|hopeless| hopeless.refusal(budget))?;
        let (too_wide, room) = (plan.refusal(passes, budget), Bytes(USABLE * budget.memory.0));
        if passes == Passes::Both && plan.memory(passes) > room {
            plan.stage();
        }
        let mut slices = Self { plan, fixed: Vec::new() };
        let allowed = |threads: usize| budget.time_left().as_secs_f64() * 1e9 * threads as f64;
        let own_threads = rayon::current_num_threads();
        let mut time = allowed(own_threads);
        while slices.plan.memory(passes) > room {
            budget.check()?;
            time = allowed(cluster.map_or(own_threads, Cluster::threads));
            match slices.best_variable(passes, budget.memory) {
                Some(_) if slices.nanoseconds(passes) > time || slices.count() as f64 > MAX_SLICES => {
                    return Err(too_wide);
                }
                Some((axis, graph)) => {
                    slices.plan.resize(graph);
                    slices.fixed.push(axis);
                }
                None if slices.plan.memory(passes) <= budget.memory => break,
                None => return Err(too_wide),
            }
        }
        let work = slices.nanoseconds(passes);
        if work > time {
            let seconds = work / 1e9;
            return Err(Error::OutOfBudget(format!(
                "exact elimination would take {seconds:.1e} s of one core, past the time limit"
            )));
        }
        budget.begin("eliminating", work);
        Ok(slices)
    }

    pub fn count(&self) -> u64 {
        self.fixed.iter().fold(1, |count: u64, axis| count.saturating_mul(axis.states.into()))
    }

    fn nanoseconds(&self, passes: Passes) -> f64 {
        self.count() as f64 * self.plan.nanoseconds(passes)
    }

    /// The 4-norm of the sizes of the messages: a little over the largest.
    fn norm(&self) -> f64 {
        let Plan { graph, tree, .. } = &self.plan;
        tree.ids().map(|node| graph.entries(tree.scope(node)).powi(4)).sum::<f64>().powf(0.25)
    }

    /// The next variable to fix, with the graph that leaves; `None` if none saves anything worth having.
    fn best_variable(&mut self, passes: Passes, limit: Bytes) -> Option<(Axis, Hypergraph)> {
        let (graph, tree) = (self.plan.graph.clone(), &self.plan.tree);
        let (memory, work) = (self.plan.memory(passes).0, self.plan.work.iter().sum::<f64>());
        let mut shares: Vec<_> =
            (0..graph.variables() as u32).map(|variable| (0.0, VarId(variable))).collect();
        for scope in tree.ids().map(|node| tree.scope(node)) {
            let entries = graph.entries(scope).powf(1.5);
            scope
                .iter()
                .filter(|&&own| graph.size(own) > 1.0)
                .for_each(|own| shares[own.index()].0 += entries);
        }
        shares.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = if memory > limit.0 { LEAST_SAVING.0 } else { LEAST_SAVING.1 };
        let (norm, mut best) = (self.norm(), None::<(f64, Axis, Hypergraph)>);
        for &(_, variable) in shares.iter().take(CANDIDATES).filter(|share| share.0 > 0.0) {
            self.plan.resize(graph.with_size(variable, 1.0));
            // Where several messages are the largest, no one variable lowers the peak, but it does lower their norm.
            let left =
                self.plan.memory(passes).0.min((memory - 4.0 * (norm - self.norm())).max(memory / 2.0));
            let saved = (memory / left).ln();
            let added = (graph.size(variable) * self.plan.work.iter().sum::<f64>() / work).ln();
            let worth = saved / (added + 0.02);
            if saved > least && best.as_ref().is_none_or(|best| worth > best.0) {
                best = Some((
                    worth,
                    Axis { variable, states: graph.size(variable) as u32 },
                    self.plan.graph.clone(),
                ));
            }
        }
        self.plan.resize(graph);
        best.map(|(_, axis, graph)| (axis, graph))
    }

    /// The position of a fixed variable's state in a slice, among its remaining states.
    pub fn state(&self, mut slice: u64, variable: VarId) -> Option<usize> {
        self.fixed.iter().find_map(|axis| {
            let state = slice % u64::from(axis.states);
            slice /= u64::from(axis.states);
            (axis.variable == variable).then_some(state as usize)
        })
    }

    /// One slice of a table, without the axes of the fixed variables.
    pub fn cut(&self, table: Dense<f64>, slice: u64) -> Dense<f64> {
        if table.axes.iter().all(|axis| self.state(slice, axis.variable).is_none()) {
            return table;
        }
        let (mut axes, mut positions) = (table.axes.clone(), vec![0]);
        axes.retain(|axis| self.state(slice, axis.variable).is_none());
        for (axis, stride) in table.strides() {
            let states =
                self.state(slice, axis.variable).map_or(0..axis.states as usize, |state| state..state + 1);
            positions =
                states.flat_map(|state| positions.iter().map(move |start| start + state * stride)).collect();
        }
        Dense { axes, values: positions.into_iter().map(|at| table.values[at]).collect() }
    }
}

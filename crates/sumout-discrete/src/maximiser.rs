//! Max-sum elimination on tables that the caller supplies: a building block for other optimisers.

use sumout_model::{Budget, Bytes, Result};
use sumout_tree::{Effort, Hypergraph};

use crate::dense::{Axis, Dense};
use crate::elimination::schedule;
use crate::max_sum::{MaxSum, Scores};
use crate::plan::{COSTS, MESSAGE, Passes, Plan};

/// By how much annealing can be hoped to improve on a greedy order, at best.
const ANNEALING_GAIN: f64 = 300.0;

/// A plan to maximise a sum of tables, which fits in memory.
pub struct Maximiser(Plan);

impl Maximiser {
    /// What any plan for so many tables needs: two messages for each. Finding one takes about as much.
    pub fn least_memory(tables: usize) -> Bytes {
        Bytes(2.0 * MESSAGE * tables as f64)
    }

    /// Searches for a plan, with effort in proportion to the predicted nanoseconds that are `affordable`. The
    /// plan may cost more than that; there is none if it would cost far more, or would not fit.
    pub fn plan(graph: Hypergraph, affordable: f64, budget: &Budget) -> Result<Option<Self>> {
        let gain = (affordable / 1e5).clamp(4.0, ANNEALING_GAIN);
        let effort =
            Effort { passes: 1.0, limit: affordable / 4.0, hopeless: gain * affordable / COSTS.operation };
        let plan = Plan::with_costs(graph, 0, &COSTS, effort, budget)?.ok();
        Ok(plan.filter(|plan| plan.memory(Passes::Traceback) <= budget.memory).map(Self))
    }

    /// The predicted nanoseconds of [`Self::run`].
    pub fn nanoseconds(&self) -> f64 {
        self.0.nanoseconds(Passes::Traceback)
    }

    /// The state of each variable in a best assignment. `entries` gives the table of a factor, over its sorted
    /// scope with the last variable changing fastest.
    pub fn run<I: Iterator<Item = f64>>(
        &self,
        entries: impl Fn(u32) -> I + Sync,
        budget: &Budget,
    ) -> Result<Vec<u32>> {
        let (graph, family) = (&self.0.graph, MaxSum { budget });
        let schedule = schedule(&self.0, &family, budget);
        let upward = schedule.upward(|factor| {
            let axes = graph.scopes()[factor as usize]
                .iter()
                .map(|&variable| Axis { variable, states: graph.size(variable) as u32 });
            Ok(Scores::new(Dense { axes: axes.collect(), values: entries(factor).collect() }))
        })?;
        let mut states = vec![0; graph.variables()];
        schedule.traceback(&upward, &mut states).map(|()| states)
    }
}

//! Elimination orders.
//!
//! Trees that hang off the primal graph are peeled first, in linear time and at no loss. What is left, the
//! core, is ordered greedily (see [`crate::greedy`]) or by a breadth-first sweep, which suits grids.

use sumout_model::{Budget, Ragged, Result, VarId};

use crate::Hypergraph;
use crate::greedy::{self, Rule};

/// Min-fill, unless a sweep is better or the width is so great that min-fill would be slow.
pub fn quick(graph: &Hypergraph, budget: &Budget) -> Result<Vec<VarId>> {
    let core = Core::of(graph);
    let sweep = core.sweep(0);
    let (better, _) = greedy::eliminate(&core, Rule::Fill, None, sweep.work.min(1e30), budget)?;
    Ok(core.complete(&better.unwrap_or(sweep)))
}

/// Sizes are kept as integers, in this many steps to a bit, so that sums of them are exact.
pub(crate) const STEPS_PER_BIT: f64 = 64.0;

/// The log of a size, in steps.
pub(crate) fn log_weight(size: f64) -> i64 {
    ((size.log2() * STEPS_PER_BIT).round() as i64).max(1)
}

/// An order on the vertices of a [`Core`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Order {
    pub vertices: Vec<u32>,
    /// The entries of all cliques together.
    pub work: f64,
    /// The entries of the largest message.
    pub largest: f64,
    /// The most neighbours that a vertex has when it is eliminated.
    pub width: usize,
}

impl Order {
    /// Appends a vertex of the given weight, whose `degree` neighbours have weight `around` together.
    pub fn push(&mut self, vertex: u32, weight: i64, around: i64, degree: usize) {
        let entries = |weight: i64| (weight as f64 / STEPS_PER_BIT).min(1000.0).exp2();
        self.vertices.push(vertex);
        self.work += entries(weight + around);
        self.largest = self.largest.max(entries(around));
        self.width = self.width.max(degree);
    }
}

/// The primal graph without its pendant trees, renumbered from 0.
pub(crate) struct Core {
    peeled: Vec<VarId>,
    variables: Vec<VarId>,
    pub weights: Vec<i64>,
    pub neighbours: Ragged<u32>,
}

impl Core {
    pub fn of(graph: &Hypergraph) -> Self {
        let primal = graph.primal_graph();
        let mut degrees: Vec<usize> = primal.iter().map(<[_]>::len).collect();
        // Peeling in rounds ends at the centre of a tree, which keeps messages short-lived.
        let mut peeled: Vec<_> = graph.used_variables().filter(|v| degrees[v.index()] <= 1).collect();
        let mut next = 0;
        while let Some(&variable) = peeled.get(next) {
            for &neighbour in &primal[variable.index()] {
                degrees[neighbour.index()] -= 1;
                if degrees[neighbour.index()] == 1 {
                    peeled.push(neighbour);
                }
            }
            next += 1;
        }
        let variables: Vec<_> = graph.used_variables().filter(|v| degrees[v.index()] > 1).collect();
        let mut vertex_of = vec![None; graph.variables()];
        variables.iter().zip(0..).for_each(|(variable, vertex)| vertex_of[variable.index()] = Some(vertex));
        let inside = |variable: &VarId| primal[variable.index()].iter().filter_map(|v| vertex_of[v.index()]);
        let neighbours = variables.iter().map(inside).collect();
        let weights = variables.iter().map(|&variable| log_weight(graph.size(variable))).collect();
        Self { peeled, variables, weights, neighbours }
    }

    pub fn len(&self) -> usize {
        self.variables.len()
    }

    /// The order on all variables: the peeled ones, then the core.
    pub fn complete(&self, order: &Order) -> Vec<VarId> {
        let core = order.vertices.iter().map(|&vertex| self.variables[vertex as usize]);
        self.peeled.iter().copied().chain(core).collect()
    }

    /// Eliminates each component in breadth-first order, from a vertex as far as can be from `start`.
    /// The eliminated part stays connected, so each message is over the whole frontier. Linear time.
    pub fn sweep(&self, start: u32) -> Order {
        let (mut scouted, mut queued) = (vec![false; self.len()], vec![false; self.len()]);
        let mut order = Order::default();
        for origin in (start..self.len() as u32).chain(0..start) {
            if scouted[origin as usize] {
                continue;
            }
            let mut farthest = origin;
            self.breadth_first(origin, &mut scouted, |vertex, _, _| farthest = vertex);
            self.breadth_first(farthest, &mut queued, |vertex, around, frontier| {
                order.push(vertex, self.weights[vertex as usize], around, frontier);
            });
        }
        order
    }

    /// Visits each vertex with the weight and the length of the frontier that it leaves.
    fn breadth_first(&self, origin: u32, seen: &mut [bool], mut visit: impl FnMut(u32, i64, usize)) {
        let mut queue = std::collections::VecDeque::from([origin]);
        let mut around = self.weights[origin as usize];
        seen[origin as usize] = true;
        while let Some(vertex) = queue.pop_front() {
            around -= self.weights[vertex as usize];
            for &neighbour in &self.neighbours[vertex as usize] {
                if !std::mem::replace(&mut seen[neighbour as usize], true) {
                    around += self.weights[neighbour as usize];
                    queue.push_back(neighbour);
                }
            }
            visit(vertex, around, queue.len());
        }
    }
}

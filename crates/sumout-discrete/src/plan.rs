//! The plan for a network: a contraction tree, and the memory that running it takes.

use sumout_model::{Budget, Bytes, Error, Ragged, Result, VarId};
use sumout_tree::{ContractionTree, CostModel, Effort, Footprint, Found, Hypergraph, NodeId, Stages};

/// Measured on the kernels of this crate. Only the ratios to the costs of the search matter.
pub(crate) const COSTS: CostModel = CostModel { step: 150.0, operation: 0.03, entry: 0.6 };
/// The most nanoseconds that the search is asked to spend.
const LONGEST_SEARCH: f64 = 2e10;
/// No machine could fill cliques with so many entries, and no search would shrink them enough.
const HOPELESS: f64 = 1e24;
/// The bytes of a message apart from its entries.
pub(crate) const MESSAGE: f64 = 200.0;

/// How much of the two passes a question needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passes {
    Totals,
    Traceback,
    Both,
}

impl Passes {
    /// In upward passes.
    pub fn cost(self) -> f64 {
        if self == Self::Both { 3.0 } else { 1.0 }
    }
}

pub(crate) struct Plan {
    pub graph: Hypergraph,
    pub tree: ContractionTree,
    /// The predicted nanoseconds of each node.
    pub work: Vec<f64>,
    pub footprint: Footprint,
    /// If the downward pass computes upward messages again, to save memory.
    pub stages: Option<Stages>,
    stored: f64,
}

/// The figures of a network for which no tree is worth building.
pub(crate) struct Hopeless {
    pub width: usize,
    pub operations: f64,
    pub memory: Bytes,
}

impl Hopeless {
    pub fn refusal(&self, budget: &Budget) -> Error {
        Error::TooWide { width: self.width, needed: self.memory, limit: budget.memory }
    }
}

impl Plan {
    /// Searches for a tree, whether or not it will fit. `stored` entries stay in memory beside the messages.
    fn search(
        graph: Hypergraph,
        stored: usize,
        passes: Passes,
        budget: &Budget,
    ) -> Result<Result<Self, Hopeless>> {
        let fastest = match Self::fastest(graph, stored, passes, budget)? {
            Ok(plan)
                if plan.memory(passes) > budget.memory && plan.memory(passes).0 < 1e4 * budget.memory.0 =>
            {
                plan
            }
            found => return Ok(found),
        };
        // Before refusing, look much harder, and for small tables rather than for few operations.
        let costs = CostModel { operation: COSTS.operation / 10.0, ..COSTS };
        let effort =
            Effort { passes: 100.0 * passes.cost(), limit: LONGEST_SEARCH / 8.0, hopeless: HOPELESS };
        let smallest = Self::with_costs(fastest.graph.clone(), stored, &costs, effort, budget)?;
        Ok(Ok(smallest.ok().filter(|plan| plan.memory(passes) < fastest.memory(passes)).unwrap_or(fastest)))
    }

    /// Searches for the quickest tree, for at most a sixth or so of the time limit.
    pub fn fastest(
        graph: Hypergraph,
        stored: usize,
        passes: Passes,
        budget: &Budget,
    ) -> Result<Result<Self, Hopeless>> {
        let limit = LONGEST_SEARCH.min(5e8 * budget.time().as_secs_f64());
        Self::with_costs(
            graph,
            stored,
            &COSTS,
            Effort { passes: passes.cost(), limit, hopeless: HOPELESS },
            budget,
        )
    }

    /// The plan that runs a given tree, with no entries counted beside the messages.
    pub fn of_tree(graph: Hypergraph, tree: ContractionTree) -> Self {
        let work = COSTS.work(&graph, &tree);
        Self { footprint: Footprint::of(&graph, &tree, &work), graph, tree, work, stages: None, stored: 0.0 }
    }

    /// Keeps the tree, for a graph whose variables have other sizes.
    pub fn resize(&mut self, graph: Hypergraph) {
        self.work = COSTS.work(&graph, &self.tree);
        self.stages = self.stages.as_ref().map(|_| Stages::of(&graph, &self.tree));
        (self.footprint, self.graph) = (Footprint::of(&graph, &self.tree, &self.work), graph);
    }

    /// Counts the memory of a step that builds the product of its operands before it eliminates.
    #[must_use]
    pub fn with_whole_products(self) -> Self {
        let products = self.tree.joins().map(|(id, ..)| self.graph.entries(&self.tree.clique(id)));
        Self { stored: self.stored + products.fold(0.0, f64::max), ..self }
    }

    /// Has both passes run in stages, if that saves more memory than it adds work.
    pub fn stage(&mut self) {
        let stages = Stages::of(&self.graph, &self.tree);
        self.stages =
            (stages.kept + self.footprint.totals < 0.75 * self.footprint.downward).then_some(stages);
    }

    /// One search, guided by the given costs.
    pub fn with_costs(
        graph: Hypergraph,
        stored: usize,
        costs: &CostModel,
        effort: Effort,
        budget: &Budget,
    ) -> Result<Result<Self, Hopeless>> {
        Ok(match sumout_tree::search(&graph, costs, effort, budget)? {
            Found::Tree(tree, work) => {
                let work = if *costs == COSTS { work } else { COSTS.work(&graph, &tree) };
                let (footprint, stored) = (Footprint::of(&graph, &tree, &work), stored as f64);
                Ok(Self { graph, tree, work, footprint, stages: None, stored })
            }
            Found::Hopeless { width, operations, entries } => {
                Err(Hopeless { width, operations, memory: Bytes(8.0 * entries) })
            }
        })
    }

    /// Searches for a tree, and refuses one that does not fit in memory.
    pub fn fitting(graph: Hypergraph, stored: usize, passes: Passes, budget: &Budget) -> Result<Self> {
        let plan = Self::admit(Self::search(graph, stored, passes, budget)?, passes, budget)?;
        budget.begin("eliminating", plan.nanoseconds(passes));
        Ok(plan)
    }

    /// What a search found, if it fits in memory.
    pub fn admit(found: Result<Self, Hopeless>, passes: Passes, budget: &Budget) -> Result<Self> {
        match found.map_err(|hopeless| hopeless.refusal(budget))? {
            plan if plan.memory(passes) <= budget.memory => Ok(plan),
            plan => Err(plan.refusal(passes, budget)),
        }
    }

    /// The error that says it does not fit.
    pub fn refusal(&self, passes: Passes, budget: &Budget) -> Error {
        Error::TooWide { width: self.tree.width(), needed: self.memory(passes), limit: budget.memory }
    }

    /// The predicted time.
    pub fn nanoseconds(&self, passes: Passes) -> f64 {
        (passes.cost() + f64::from(self.stages.is_some())) * self.work.iter().sum::<f64>()
    }

    /// The predicted peak memory.
    pub fn memory(&self, passes: Passes) -> Bytes {
        let entries = match passes {
            Passes::Totals => self.footprint.totals,
            Passes::Traceback => self.footprint.upward,
            Passes::Both => self
                .stages
                .as_ref()
                .map_or(self.footprint.downward, |stages| stages.kept + self.footprint.totals),
        };
        Bytes(8.0 * (entries + self.stored) + MESSAGE * self.tree.len() as f64)
    }

    /// For each node, the targets whose marginals are read off there: where that is cheapest. Sorted.
    pub fn readouts(&self, targets: &[VarId]) -> Ragged<VarId> {
        let mut cheapest = vec![(f64::NEG_INFINITY, None); self.graph.variables()];
        targets.iter().for_each(|target| cheapest[target.index()].0 = f64::INFINITY);
        for (parent, left, right) in self.tree.joins() {
            for child in [left, right] {
                let scope = self.tree.scope(child);
                // The downward message of a join is needed anyway, as a rule; that of a leaf is not.
                let reach = if self.tree.children(child).is_none() { self.work[parent.index()] } else { 0.0 };
                let cost = reach + 3.0 * COSTS.entry * self.graph.entries(scope);
                for variable in scope {
                    if cost < cheapest[variable.index()].0 {
                        cheapest[variable.index()] = (cost, Some(child));
                    }
                }
            }
        }
        let placed =
            |(place, variable): (&(f64, Option<NodeId>), u32)| Some((place.1?.index(), VarId(variable)));
        Ragged::grouped(self.tree.len(), cheapest.iter().zip(0..).filter_map(placed))
    }
}

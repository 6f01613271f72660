//! Groups local factors into leaves, and builds a contraction tree on which no message has two reals.
//!
//! All the factors on one pair of reals make one leaf, an *edge*. Other factors are grouped by scope, and
//! every free variable has a leaf of its own, its *home*. An edge is joined last in its bucket, with the
//! product of everything else on the real that the join integrates out. So a family meets just two kinds of
//! contraction: a message with a message, and an edge with a message.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use sumout_compile::{Circuit, Factorisation, Gate, GateId, Scope};
use sumout_model::{Budget, Bytes, Error, Result, VarId, Variables};
use sumout_tree::{ContractionTree, Hypergraph};

use crate::states::count_states;
use crate::{peeling, real_graph};

/// The least memory that a message takes for each discrete state.
pub(crate) const BYTES_PER_STATE: f64 = 256.0;
/// The most discrete states in one step, whatever the memory.
const MAX_STATES: f64 = (1u64 << 32) as f64;
/// The size of a real in the hypergraph. It outweighs any discrete states, so edges are joined last.
const REAL_SIZE: f64 = 2.0 * MAX_STATES;
/// The most factors in a leaf that is not an edge. The tree multiplies the leaves in balanced order.
const LEAF_FACTORS: usize = 32;

/// The product of some local factors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Group {
    /// At most two reals.
    pub reals: Scope,
    pub discrete: Scope,
    /// The factors, constraints first.
    pub terms: Vec<GateId>,
}

impl Group {
    pub fn is_edge(&self) -> bool {
        self.reals.len() == 2
    }

    /// The same group with one more factor, over no other variables.
    pub fn times(&self, term: GateId) -> Self {
        let mut product = self.clone();
        product.terms.insert(0, term);
        product
    }
}

/// How a density is to be integrated.
pub(crate) struct Structure<'a> {
    original: &'a Factorisation<'a>,
    thinned: Option<Factorisation<'a>>,
    /// The leaves, by their index in the hypergraph.
    pub groups: Vec<Group>,
    pub graph: Hypergraph,
    pub tree: ContractionTree,
}

impl<'a> Structure<'a> {
    /// Fails unless all comparisons are linear inequalities, the reals form a forest, and no step has more
    /// discrete states than the memory can hold.
    pub fn new(density: &'a Factorisation<'a>, budget: &Budget) -> Result<Self> {
        Self::build(density, true, budget)
    }

    /// The same, but no variable is summed out beforehand.
    pub fn with_every_variable(density: &'a Factorisation<'a>, budget: &Budget) -> Result<Self> {
        Self::build(density, false, budget)
    }

    /// The error for a divergent integral.
    pub fn diverges(&self, real: VarId) -> Error {
        diverges(self.original.variables, real)
    }

    /// The error for an integral whose tail is too heavy for a window, and may or may not be finite.
    pub fn may_diverge(&self, real: VarId) -> Error {
        Error::NoAnswer(format!(
            "cannot tell whether the integral over `{}` is finite or diverges: it is unbounded, and the weight \
             falls along it no faster than a power, so bound it or give it a decaying weight",
            self.original.variables.name(real)
        ))
    }

    fn build(density: &'a Factorisation<'a>, thins: bool, budget: &Budget) -> Result<Self> {
        let variables = density.variables;
        density
            .factors
            .iter()
            .try_for_each(|factor| density.circuit.check_comparisons(factor.term, variables))?;
        real_graph::forest_diameter(density)?;
        let thinned = if thins { density.thinned(budget)? } else { None };
        let groups = group(thinned.as_ref().unwrap_or(density));
        let sizes = variables.ids().map(|id| variables.states(id).map_or(REAL_SIZE, f64::from)).collect();
        let scopes = groups.iter().map(|group| group.reals.iter().chain(&group.discrete).copied()).collect();
        let graph = Hypergraph::new(sizes, scopes);
        graph.scopes().iter().try_for_each(|scope| check_width(variables, scope, budget))?;
        let tree = ContractionTree::from_order(&graph, &peeling::order(&graph, variables, budget)?);
        Ok(Self { original: density, thinned, groups, graph, tree })
    }

    /// The density that the groups refer to. A discrete variable that crowded an edge is summed out of it,
    /// and is in no leaf.
    pub fn density(&self) -> &Factorisation<'a> {
        self.thinned.as_ref().unwrap_or(self.original)
    }
}

/// The error for a divergent integral.
pub fn diverges(variables: &Variables, real: VarId) -> Error {
    Error::NoAnswer(format!(
        "the integral over `{}` diverges: it is unbounded, so bound it or give it a decaying weight",
        variables.name(real)
    ))
}

fn group(density: &Factorisation<'_>) -> Vec<Group> {
    let mut by_key = IndexMap::<Scope, Group, FxBuildHasher>::default();
    let homes = density.free_variables().map(|variable| (Scope::from_elem(variable, 1), None));
    let factors = density.factors.iter().map(|factor| (factor.scope.clone(), Some(factor.term)));
    let mut full = Vec::new();
    for (scope, term) in homes.chain(factors) {
        let (reals, discrete) = density.by_kind(&scope);
        let key = if reals.len() == 2 { reals.clone() } else { scope };
        let group = by_key.entry(key).or_insert_with(|| Group { reals, ..Group::default() });
        if group.is_edge() || group.discrete.is_empty() {
            group.discrete.extend(discrete);
        }
        if !group.is_edge() && term.is_some_and(|term| is_mixture(&density.circuit, term)) {
            // Fitted one by one, mixtures multiply pointwise instead of term by term.
            full.push(Group {
                reals: group.reals.clone(),
                discrete: group.discrete.clone(),
                terms: term.into_iter().collect(),
            });
            continue;
        }
        if !group.is_edge() && group.terms.len() == LEAF_FACTORS {
            full.push(Group { terms: std::mem::take(&mut group.terms), ..group.clone() });
        }
        group.terms.extend(term);
    }
    for group in by_key.values_mut() {
        group.discrete.sort_unstable();
        group.discrete.dedup();
    }
    by_key.into_values().chain(full).collect()
}

/// Whether a term has a sum of exponentials in it.
fn is_mixture(circuit: &Circuit, term: GateId) -> bool {
    let (mut pending, mut seen) = (vec![term], FxHashSet::default());
    while let Some(id) = pending.pop() {
        match circuit.gate(id) {
            _ if circuit.transcendental_part(id).is_none() || !seen.insert(id) => {}
            Gate::Sum(_) => return true,
            gate => pending.extend(gate.operands()),
        }
    }
    false
}

/// Fails if a step over these variables cannot fit in memory, or if the time is up.
pub(crate) fn check_width(variables: &Variables, clique: &[VarId], budget: &Budget) -> Result<()> {
    let needed = Bytes((count_states(variables, clique) * BYTES_PER_STATE).min(f64::MAX));
    let limit = Bytes(budget.memory.0.min(MAX_STATES * BYTES_PER_STATE));
    if needed > limit {
        return Err(Error::TooWide { width: clique.len().saturating_sub(1), needed, limit });
    }
    budget.check()
}

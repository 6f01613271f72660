//! A sum of costs to minimise, in the normal form that every method takes.

use smallvec::SmallVec;
use sumout_model::{Budget, Encoding, Evidence, Model, Observation, Ragged, Result, VarId};

use crate::memory::reserve;

/// The cost of a forbidden entry.
pub(crate) const FORBIDDEN: f64 = f64::INFINITY;

/// Minimise `constant` plus the unary costs plus the factors. Costs are finite or [`f64::INFINITY`].
///
/// Every variable has two labels or more. Every factor has two variables or more, in increasing order, and no
/// two have the same scope. The last variable of a scope changes fastest.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// What every assignment costs besides.
    pub constant: f64,
    /// For each variable, the cost of each label.
    pub unary: Ragged<f64>,
    /// The variables of each factor.
    pub scopes: Ragged<VarId>,
    /// The entries of each factor.
    pub costs: Ragged<f64>,
}

/// What a method found out.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The label of each variable in the best assignment found, if one of finite cost was.
    pub labels: Option<Vec<u32>>,
    /// No assignment costs less. It is infinite if the problem is proven infeasible.
    pub lower_bound: f64,
    /// Whether `labels` is proven to be the best there is.
    pub proven: bool,
}

/// How a problem sits in the larger one that it was restricted from.
#[derive(Clone, Debug)]
pub struct Embedding {
    /// For each variable of the larger problem, the labels that it keeps. One that keeps several is a
    /// variable of the smaller problem, in the same order.
    pub kept: Ragged<u32>,
}

impl Embedding {
    /// The variables of the larger problem that the smaller one has.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.kept.iter().enumerate().filter(|(_, labels)| labels.len() > 1).map(|(variable, _)| variable)
    }

    /// An assignment of the smaller problem, as one of the larger.
    pub fn lift(&self, labels: &[u32]) -> Vec<u32> {
        let mut labels = labels.iter();
        let lifted = |kept: &[u32]| {
            kept[if kept.len() > 1 { labels.next().map_or(0, |&label| label as usize) } else { 0 }]
        };
        self.kept.iter().map(lifted).collect()
    }
}

impl Problem {
    /// The problem whose costs are minus the logs of a tabular model's weights, with the evidence applied.
    /// Fails if it would not fit in memory.
    pub fn new(model: &Model, evidence: &Evidence, budget: &Budget) -> Result<(Self, Embedding)> {
        sumout_discrete::check_states(model, budget)?;
        reserve(budget, 8 * model.tables.total_entries() + 24 * model.tables.len(), "a copy of the tables")?;
        let size = |variable: VarId| model.variables.states(variable).unwrap_or(1);
        let labels = |variable: VarId| match evidence.get(variable) {
            Some(&Observation::State(state)) => state..state + 1,
            _ => 0..size(variable),
        };
        let embedding = Embedding { kept: model.variables.ids().map(labels).collect() };
        let mut builder = Builder::new(&embedding, model.variables.ids().map(size).collect());
        builder.problem.costs.reserve(model.tables.len(), model.tables.total_entries());
        builder.problem.scopes.reserve(model.tables.len(), 2 * model.tables.len());
        let encoding = model.tables.encoding();
        // Tables often repeat a value or two, and comparisons are cheaper than a logarithm.
        let mut recent = [(f64::NAN, 0.0); 2];
        for table in model.tables.iter() {
            builder.add(table.scope, table.values, |entry| {
                if entry != recent[0].0 {
                    let cost = if entry == recent[1].0 { recent[1].1 } else { 0.0 - encoding.log(entry) };
                    recent = [(entry, cost), recent[0]];
                }
                recent[0].1
            });
        }
        for (variable, observation) in evidence.iter() {
            if let Observation::Likelihood(weights) = observation {
                builder.add(&[variable], weights, |weight| 0.0 - Encoding::Weights.log(weight));
            }
        }
        Ok((builder.finish(), embedding))
    }

    /// The number of variables.
    pub fn variables(&self) -> usize {
        self.unary.len()
    }

    /// The number of labels of a variable.
    #[inline]
    pub fn size(&self, variable: VarId) -> usize {
        self.unary[variable.index()].len()
    }

    /// The entries of all unary costs and factors.
    pub fn entries(&self) -> usize {
        self.unary.items().len() + self.costs.items().len()
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        8 * (self.entries() + self.variables() + 2 * self.scopes.len()) + 4 * self.scopes.items().len()
    }

    /// The constant and the least cost of each table together: the plainest lower bound.
    pub(crate) fn floor(&self) -> f64 {
        let least = |costs: &[f64]| costs.iter().fold(FORBIDDEN, |least, &cost| least.min(cost));
        self.constant + self.unary.iter().chain(self.costs.iter()).map(least).sum::<f64>()
    }

    /// The scope and the entries of each factor.
    pub fn factors(&self) -> impl ExactSizeIterator<Item = (&[VarId], &[f64])> + Clone {
        self.scopes.iter().zip(self.costs.iter())
    }

    /// For each variable, the factors that have it, in order.
    pub fn incidence(&self) -> Ragged<u32> {
        let uses = self
            .scopes
            .iter()
            .zip(0..)
            .flat_map(|(scope, factor)| scope.iter().map(move |v| (v.index(), factor)));
        Ragged::grouped(self.variables(), uses)
    }

    /// The position of an assignment among the entries of a factor over `scope`.
    #[inline]
    pub fn cell(&self, scope: &[VarId], labels: &[u32]) -> usize {
        scope.iter().fold(0, |cell, &variable| cell * self.size(variable) + labels[variable.index()] as usize)
    }

    /// The cost of an assignment.
    pub fn cost(&self, labels: &[u32]) -> f64 {
        let unary = self.unary.iter().zip(labels).map(|(costs, &label)| costs[label as usize]);
        let factors = self.factors().map(|(scope, costs)| costs[self.cell(scope, labels)]);
        // Compensated, so that a million terms are as accurate as a few.
        let (sum, lost) = unary.chain(factors).fold((self.constant, 0.0), |(sum, lost), cost| {
            let next = sum + cost;
            (next, lost + if sum.abs() >= cost.abs() { (sum - next) + cost } else { (cost - next) + sum })
        });
        if sum.is_finite() { sum + lost } else { FORBIDDEN }
    }

    /// The same problem with only some labels of each variable. Every variable must keep one.
    pub fn restricted(&self, embedding: &Embedding) -> Self {
        let mut builder =
            Builder::new(embedding, self.unary.iter().map(|costs| costs.len() as u32).collect());
        builder.problem.constant = self.constant;
        self.unary
            .iter()
            .zip(0..)
            .for_each(|(costs, variable)| builder.add(&[VarId(variable)], costs, |cost| cost));
        self.factors().for_each(|(scope, costs)| builder.add(scope, costs, |cost| cost));
        builder.finish()
    }

    /// Adds a table whose scope is in increasing order.
    #[inline]
    fn push(&mut self, scope: impl ExactSizeIterator<Item = VarId>, costs: impl Iterator<Item = f64>) {
        if scope.len() > 1 {
            self.scopes.push(scope);
            self.costs.push(costs);
        } else if let Some(only) = scope.last() {
            self.unary[only.index()].iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
        } else {
            self.constant += costs.sum::<f64>();
        }
    }

    /// A quick proof that no two scopes are the same, which succeeds on most grids and chains: those with the
    /// same first variable differ in a hash of the distance to the second.
    fn has_plainly_distinct_scopes(&self) -> bool {
        let mut seen = vec![0_u32; self.variables()];
        self.scopes.iter().all(|scope| {
            let bit = 1 << ((scope[1].0 - scope[0].0).wrapping_mul(0x9E37_79B9) >> 27);
            let seen = &mut seen[scope[0].index()];
            *seen ^= bit;
            *seen & bit != 0
        })
    }
}

impl Outcome {
    /// A proven optimum, or a proof of infeasibility if the assignment is forbidden.
    pub fn optimal(problem: &Problem, labels: Vec<u32>) -> Self {
        let cost = problem.cost(&labels);
        Self { labels: cost.is_finite().then_some(labels), lower_bound: cost, proven: true }
    }

    /// No assignment has a finite cost.
    pub fn infeasible() -> Self {
        Self { labels: None, lower_bound: FORBIDDEN, proven: true }
    }
}

/// Brings tables over the variables of a larger problem to the normal form of an embedded one.
pub(crate) struct Builder<'a> {
    embedding: &'a Embedding,
    /// For each variable of the larger problem: its labels there, and its number here if it has one.
    sizes: Vec<u32>,
    numbers: Vec<VarId>,
    /// Whether every variable is here, with all its labels.
    keeps_all: bool,
    pub problem: Problem,
    offsets: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub fn new(embedding: &'a Embedding, sizes: Vec<u32>) -> Self {
        let mut numbers = vec![VarId(u32::MAX); sizes.len()];
        embedding.variables().zip(0..).for_each(|(variable, number)| numbers[variable] = VarId(number));
        let mut unary = Ragged::default();
        unary.reserve(sizes.len(), embedding.kept.items().len());
        for kept in embedding.kept.iter().filter(|kept| kept.len() > 1) {
            unary.push(std::iter::repeat_n(0.0, kept.len()));
        }
        let keeps_all = unary.items().len() == sizes.iter().map(|&size| size as usize).sum::<usize>();
        Self {
            embedding,
            sizes,
            numbers,
            keeps_all,
            problem: Problem { unary, ..Problem::default() },
            offsets: Vec::new(),
        }
    }

    /// Adds a table whose scope may be in any order. `cost` turns an entry into a cost.
    #[inline]
    pub fn add(&mut self, scope: &[VarId], entries: &[f64], mut cost: impl FnMut(f64) -> f64) {
        if self.keeps_all && scope.is_sorted() {
            self.problem.push(scope.iter().copied(), entries.iter().map(|&entry| cost(entry)));
        } else {
            self.add_rearranged(scope, entries, cost);
        }
    }

    fn add_rearranged(&mut self, scope: &[VarId], entries: &[f64], mut cost: impl FnMut(f64) -> f64) {
        let (mut free, mut base, mut stride) = (SmallVec::<[(VarId, usize); 8]>::new(), 0, 1);
        let mut is_whole = true;
        for &variable in scope.iter().rev() {
            let (kept, size) =
                (&self.embedding.kept[variable.index()], self.sizes[variable.index()] as usize);
            is_whole &= kept.len() == size && free.last().is_none_or(|later| variable < later.0);
            if kept.len() > 1 {
                free.push((variable, stride));
            } else {
                base += stride * kept[0] as usize;
            }
            stride *= size;
        }
        free.sort_unstable();
        let renumbered = free.iter().map(|(variable, _)| self.numbers[variable.index()]);
        if is_whole {
            return self.problem.push(renumbered, entries.iter().map(|&entry| cost(entry)));
        }
        let mut offsets = std::mem::take(&mut self.offsets);
        offsets.clear();
        offsets.push(base);
        for &(variable, stride) in free.iter().rev() {
            let (kept, inner) = (&self.embedding.kept[variable.index()], offsets.len());
            for &label in &kept[1..] {
                offsets.extend_from_within(..inner);
                let start = offsets.len() - inner;
                offsets[start..].iter_mut().for_each(|offset| *offset += stride * label as usize);
            }
            offsets[..inner].iter_mut().for_each(|offset| *offset += stride * kept[0] as usize);
        }
        self.problem.push(renumbered, offsets.iter().map(|&offset| cost(entries[offset])));
        self.offsets = offsets;
    }

    /// Adds up the factors that have the same scope.
    pub fn finish(self) -> Problem {
        let mut problem = self.problem;
        if problem.has_plainly_distinct_scopes() {
            return problem;
        }
        let firsts = problem.scopes.iter().zip(0u32..).map(|(scope, factor)| (scope[0].index(), factor));
        let mut by_first = Ragged::grouped(problem.variables(), firsts);
        let scope = |factor: &u32| &problem.scopes[*factor as usize];
        (0..by_first.len())
            .for_each(|first| by_first[first].sort_unstable_by_key(|factor| (scope(factor), *factor)));
        let alike = || by_first.items().chunk_by(|a, b| scope(a) == scope(b));
        if alike().count() < problem.scopes.len() {
            let (mut scopes, mut costs) = (Ragged::default(), Ragged::default());
            for factors in alike() {
                scopes.push(scope(&factors[0]).iter().copied());
                let merged = costs.push(problem.costs[factors[0] as usize].iter().copied());
                for &other in &factors[1..] {
                    costs[merged]
                        .iter_mut()
                        .zip(&problem.costs[other as usize])
                        .for_each(|(sum, cost)| *sum += cost);
                }
            }
            (problem.scopes, problem.costs) = (scopes, costs);
        }
        problem
    }
}

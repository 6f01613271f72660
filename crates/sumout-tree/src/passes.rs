//! The two passes over a contraction tree, written once for every family of factors.
//!
//! Upward, each join contracts its children, and each root ends with the total of its component.
//! Downward, each child receives the contraction of its parent's downward message with its sibling's upward
//! one. At any node the product of the two messages is then the unnormalised marginal of its scope. Nothing
//! is ever divided, so zeros need no care.
//!
//! Small subtrees run in parallel and the rest in sequence, where the family may use threads inside one
//! contraction. The tree alone fixes every operation, so no result depends on the number of threads.

use std::ops::Range;

use rayon::prelude::*;
use smallvec::SmallVec;
use sumout_model::{Budget, Result, VarId};

use crate::waves::{Wave, waves};
use crate::{ContractionTree, Node, NodeId, Stages};

/// A semiring with its representation: sum-product tables, max-sum tables, piecewise polynomials.
pub trait Family: Sync {
    /// A function of some variables.
    type Factor: Send + Sync;

    /// The constant 1.
    fn unit(&self) -> Self::Factor;

    /// Multiplies `a` by `b` and eliminates every variable outside `keep`. `keep` is sorted, and each of
    /// its variables is in the scope that the tree gives to `a` or to `b`.
    fn contract(&self, a: &Self::Factor, b: &Self::Factor, keep: &[VarId]) -> Result<Self::Factor>;
}

/// A family that can undo an elimination, by picking the best values or by drawing them.
pub trait Choose: Family {
    /// Values for the variables, and whatever else a choice needs.
    type Point;

    /// Gives values to the variables that `contract(a, b, keep)` eliminated. `point` has those of `keep`.
    fn choose(
        &self,
        a: &Self::Factor,
        b: &Self::Factor,
        keep: &[VarId],
        point: &mut Self::Point,
    ) -> Result<()>;
}

/// Predicted nanoseconds below which work is not worth a look at the clock.
const GRAIN: f64 = 50_000.0;

/// As the first node whose message is freed once it is used: none is.
const KEEP_ALL: usize = usize::MAX;

/// A tree with a family to run on it.
pub struct Schedule<'a, F> {
    tree: &'a ContractionTree,
    family: &'a F,
    budget: &'a Budget,
    /// The predicted nanoseconds of each node.
    work: &'a [f64],
    waves: Vec<Wave>,
}

/// The upward messages of every node or, from [`Schedule::upward_in_stages`], of the roots and a few more.
pub struct Upward<T>(Vec<Option<T>>);

impl<T> Upward<T> {
    /// The product of the factors under a node, over the node's scope.
    pub fn message(&self, node: NodeId) -> &T {
        self.0[node.index()].as_ref().expect("the upward pass keeps every message")
    }
}

impl<'a, F: Family> Schedule<'a, F> {
    /// `work` holds the predicted nanoseconds of each node. It shapes the parallel tasks, and each pass
    /// reports it to the budget: once upward, and once for each child that a downward message goes to.
    pub fn new(tree: &'a ContractionTree, family: &'a F, work: &'a [f64], budget: &'a Budget) -> Self {
        Self { tree, family, budget, work, waves: waves(tree, work) }
    }

    /// The total of each component, in the order of the roots. Messages are freed as soon as they are used.
    pub fn totals(&self, leaf: impl Fn(u32) -> Result<F::Factor> + Sync) -> Result<Vec<F::Factor>> {
        let mut messages = self.up(&leaf, 0)?;
        Ok(self.tree.roots().iter().filter_map(|root| messages[root.index()].take()).collect())
    }

    /// The upward pass, keeping every message. `leaf` makes the factor with a given index.
    pub fn upward(&self, leaf: impl Fn(u32) -> Result<F::Factor> + Sync) -> Result<Upward<F::Factor>> {
        self.up(&leaf, KEEP_ALL).map(Upward)
    }

    /// The downward pass, along the paths to the `wanted` nodes. At each of those, `visit` gets the node,
    /// its upward message and its downward one: the product of all other factors of its component. The
    /// downward message of a leaf lacks the variables that only that leaf has. Results are in node order.
    pub fn downward<R: Send>(
        &self,
        upward: &Upward<F::Factor>,
        wanted: impl IntoIterator<Item = NodeId>,
        visit: impl Fn(NodeId, &F::Factor, &F::Factor) -> Result<R> + Sync,
    ) -> Result<Vec<(NodeId, R)>> {
        let (demand, mut messages) = self.start_down(wanted);
        let mut results = Vec::new();
        for Wave { tasks, others } in self.waves.iter().rev() {
            let mut all = Slots { first: 0, messages: &mut messages };
            results.extend(self.descend(
                &mut all,
                &mut others.iter().rev().copied(),
                upward,
                &demand,
                &visit,
            )?);
            let parts = run_tasks(tasks, &mut messages, |mut slots| {
                let mut nodes = slots.ids().rev();
                self.descend(&mut slots, &mut nodes, upward, &demand, &visit)
            })?;
            results.extend(parts.into_iter().rev().flatten());
        }
        results.sort_by_key(|(node, _)| *node);
        Ok(results)
    }

    /// The upward pass, keeping only what [`Self::downward_in_stages`] starts from. Nodes run in sequence.
    pub fn upward_in_stages(
        &self,
        stages: &Stages,
        leaf: impl Fn(u32) -> Result<F::Factor>,
    ) -> Result<Upward<F::Factor>> {
        let mut messages = self.empty_slots();
        for run in &stages.runs {
            self.ascend(&mut Slots { first: 0, messages: &mut messages }, &mut ids(run), &leaf, run.start)?;
        }
        Ok(Upward(messages))
    }

    /// What [`Self::downward`] gives, to the last bit. The upward messages of each stage are computed again.
    pub fn downward_in_stages<R>(
        &self,
        stages: &Stages,
        leaf: impl Fn(u32) -> Result<F::Factor>,
        mut upward: Upward<F::Factor>,
        wanted: impl IntoIterator<Item = NodeId>,
        visit: impl Fn(NodeId, &F::Factor, &F::Factor) -> Result<R>,
    ) -> Result<Vec<(NodeId, R)>> {
        let ((demand, mut messages), mut results) = (self.start_down(wanted), Vec::new());
        for run in stages.runs.iter().rev() {
            if demand[run.clone()].iter().any(|&demand| demand > Demand::None) {
                let missing: Vec<_> = ids(run).filter(|id| upward.0[id.index()].is_none()).collect();
                let mut kept = Slots { first: 0, messages: &mut upward.0 };
                self.ascend(&mut kept, &mut missing.into_iter(), &leaf, KEEP_ALL)?;
                let mut all = Slots { first: 0, messages: &mut messages };
                results.extend(self.descend(&mut all, &mut ids(run).rev(), &upward, &demand, &visit)?);
            }
            upward.0[run.clone()].fill_with(|| None);
        }
        results.reverse();
        Ok(results)
    }

    /// Gives every variable of the tree a value, from the roots down.
    pub fn traceback(&self, upward: &Upward<F::Factor>, point: &mut F::Point) -> Result<()>
    where
        F: Choose,
    {
        self.tree.joins().rev().try_for_each(|(id, left, right)| {
            self.family.choose(upward.message(left), upward.message(right), self.tree.scope(id), point)
        })
    }

    fn up(
        &self,
        leaf: &(impl Fn(u32) -> Result<F::Factor> + Sync),
        first_freed: usize,
    ) -> Result<Vec<Option<F::Factor>>> {
        let mut messages = self.empty_slots();
        for Wave { tasks, others } in &self.waves {
            run_tasks(tasks, &mut messages, |mut slots| {
                let mut nodes = slots.ids();
                self.ascend(&mut slots, &mut nodes, leaf, first_freed)
            })?;
            let mut all = Slots { first: 0, messages: &mut messages };
            self.ascend(&mut all, &mut others.iter().copied(), leaf, first_freed)?;
        }
        Ok(messages)
    }

    /// Computes the upward messages of some nodes. Those from the node `first_freed` on go once they are used.
    fn ascend(
        &self,
        slots: &mut Slots<'_, F::Factor>,
        nodes: &mut dyn Iterator<Item = NodeId>,
        leaf: &impl Fn(u32) -> Result<F::Factor>,
        first_freed: usize,
    ) -> Result<()> {
        let mut meter = Meter::new(self.budget);
        for id in nodes {
            *slots.at(id) = Some(match self.tree.node(id) {
                Node::Leaf(factor) => leaf(factor)?,
                Node::Unit => self.family.unit(),
                Node::Join(left, right) => {
                    let joined =
                        self.family.contract(slots.get(left), slots.get(right), self.tree.scope(id))?;
                    for child in [left, right].into_iter().filter(|child| child.index() >= first_freed) {
                        *slots.at(child) = None;
                    }
                    joined
                }
            });
            meter.record(self.work[id.index()])?;
        }
        meter.flush()
    }

    /// What each node is needed for, and the downward messages of the roots.
    fn start_down(&self, wanted: impl IntoIterator<Item = NodeId>) -> (Vec<Demand>, Vec<Option<F::Factor>>) {
        let mut demand = vec![Demand::None; self.tree.len()];
        wanted.into_iter().for_each(|node| demand[node.index()] = Demand::Wanted);
        for (id, left, right) in self.tree.joins() {
            if demand[left.index()].max(demand[right.index()]) > Demand::None {
                demand[id.index()] = demand[id.index()].max(Demand::OnTheWay);
            }
        }
        let mut messages = self.empty_slots();
        for root in self.tree.roots().iter().filter(|root| demand[root.index()] > Demand::None) {
            messages[root.index()] = Some(self.family.unit());
        }
        (demand, messages)
    }

    /// Visits those of some nodes that are wanted, and passes their downward messages on to their children.
    fn descend<R>(
        &self,
        slots: &mut Slots<'_, F::Factor>,
        nodes: &mut dyn Iterator<Item = NodeId>,
        upward: &Upward<F::Factor>,
        demand: &[Demand],
        visit: &impl Fn(NodeId, &F::Factor, &F::Factor) -> Result<R>,
    ) -> Result<Vec<(NodeId, R)>> {
        let (mut results, mut meter) = (Vec::new(), Meter::new(self.budget));
        for id in nodes {
            let Some(down) = slots.at(id).take() else { continue };
            if demand[id.index()] == Demand::Wanted {
                results.push((id, visit(id, upward.message(id), &down)?));
            }
            let Some((left, right)) = self.tree.children(id) else { continue };
            for (child, sibling) in [(left, right), (right, left)] {
                if demand[child.index()] > Demand::None {
                    let keep = self.downward_scope(id, child, sibling);
                    *slots.at(child) = Some(self.family.contract(&down, upward.message(sibling), &keep)?);
                    meter.record(self.work[id.index()])?;
                }
            }
        }
        meter.flush().map(|()| results)
    }

    fn downward_scope(&self, parent: NodeId, child: NodeId, sibling: NodeId) -> SmallVec<[VarId; 32]> {
        let mut scope: SmallVec<_> = self.tree.scope(child).into();
        if self.tree.children(child).is_none() {
            let has = |node: NodeId, variable: &VarId| self.tree.scope(node).binary_search(variable).is_ok();
            scope.retain(|variable| has(parent, variable) || has(sibling, variable));
        }
        scope
    }

    fn empty_slots(&self) -> Vec<Option<F::Factor>> {
        std::iter::repeat_with(|| None).take(self.tree.len()).collect()
    }
}

fn ids(run: &Range<usize>) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
    (run.start as u32..run.end as u32).map(NodeId)
}

/// Runs every task on its own part of `messages`. Of several errors, the first in tree order wins.
fn run_tasks<T: Send, R: Send>(
    tasks: &[Range<usize>],
    mut messages: &mut [Option<T>],
    run: impl Fn(Slots<'_, T>) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    let mut parts = Vec::with_capacity(tasks.len());
    for task in tasks.iter().rev() {
        let (before, own) = messages[..task.end].split_at_mut(task.start);
        parts.push(Slots { first: task.start, messages: own });
        messages = before;
    }
    parts.reverse();
    if parts.len() == 1 {
        return parts.into_iter().map(run).collect();
    }
    parts.into_par_iter().map(run).collect::<Vec<_>>().into_iter().collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    None,
    OnTheWay,
    Wanted,
}

/// The messages of a range of nodes.
struct Slots<'a, T> {
    first: usize,
    messages: &'a mut [Option<T>],
}

impl<T> Slots<'_, T> {
    fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<T> {
        ids(&(self.first..self.first + self.messages.len()))
    }

    fn at(&mut self, node: NodeId) -> &mut Option<T> {
        &mut self.messages[node.index() - self.first]
    }

    fn get(&self, node: NodeId) -> &T {
        self.messages[node.index() - self.first].as_ref().expect("children come before their parent")
    }
}

/// Reports work to the budget in batches.
struct Meter<'a> {
    budget: &'a Budget,
    unreported: f64,
}

impl<'a> Meter<'a> {
    fn new(budget: &'a Budget) -> Self {
        Self { budget, unreported: 0.0 }
    }

    fn record(&mut self, work: f64) -> Result<()> {
        self.unreported += work;
        if self.unreported < GRAIN { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        self.budget.advance(std::mem::take(&mut self.unreported))
    }
}

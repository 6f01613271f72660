//! The contraction tree: in what order factors are multiplied, and where each variable is eliminated.
//!
//! Leaves are factors. A join multiplies its two children and eliminates every variable that occurs in no
//! leaf outside it. There is one root for each connected component.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;
use sumout_model::{Ragged, VarId};

use crate::Hypergraph;

/// A node of a [`ContractionTree`]. Nodes are numbered in post-order, so a subtree is a range of ids
/// that ends at its root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The position, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// The factor with this index in the hypergraph.
    Leaf(u32),
    /// The constant 1: the right-hand partner of a factor from which variables are eliminated on its own.
    Unit,
    /// The contraction of two subtrees.
    Join(NodeId, NodeId),
}

/// A forest of binary trees over the factors of a hypergraph. Every root has an empty scope.
#[derive(Clone, Debug)]
pub struct ContractionTree {
    nodes: Vec<Node>,
    scopes: Ragged<VarId>,
    roots: Vec<NodeId>,
}

impl ContractionTree {
    /// The tree of bucket elimination along `order`, which must list every variable that is in a factor.
    /// Within a bucket the smallest factors are joined first, and equal ones in a balanced tree.
    pub fn from_order(graph: &Hypergraph, order: &[VarId]) -> Self {
        let mut position = vec![u32::MAX; graph.variables()];
        order.iter().zip(0..).for_each(|(variable, at)| position[variable.index()] = at);
        let mut builder = Builder::new(graph);
        let mut buckets = Buckets { heads: vec![NONE; order.len()], next: Vec::new(), position };
        (0..graph.scopes().len() as u32).for_each(|leaf| buckets.file(&builder, leaf));
        let mut queue = BinaryHeap::new();
        let mut members = Vec::new();
        for at in 0..order.len() {
            members.clear();
            members.extend(buckets.members(at));
            let joined = match members[..] {
                [] => continue,
                [only] => only,
                [a, b] => builder.join(a, b),
                _ => builder.join_all(&mut members, &mut queue),
            };
            buckets.file(&builder, joined);
        }
        builder.finish()
    }

    /// A tree once more, from the [`Self::node`] of each of its ids and from a graph with the same scopes.
    pub fn from_nodes(graph: &Hypergraph, nodes: impl Iterator<Item = Node>) -> Self {
        let (mut builder, mut subtrees) = (Builder::new(graph), Vec::new());
        for node in nodes {
            subtrees.push(match node {
                Node::Leaf(factor) => factor,
                Node::Unit => UNIT,
                Node::Join(left, right) => builder.push(subtrees[left.index()], subtrees[right.index()]),
            });
        }
        builder.finish()
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no factors.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Every node, children before parents.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = NodeId> + DoubleEndedIterator + Clone + use<> {
        (0..self.len() as u32).map(NodeId)
    }

    /// Every join with its two children, children before parents.
    pub fn joins(&self) -> impl DoubleEndedIterator<Item = (NodeId, NodeId, NodeId)> + Clone {
        self.ids().filter_map(|id| self.children(id).map(|(left, right)| (id, left, right)))
    }

    /// What a node stands for.
    #[inline]
    pub fn node(&self, id: NodeId) -> Node {
        self.nodes[id.index()]
    }

    /// The children of a join.
    #[inline]
    pub fn children(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        match self.node(id) {
            Node::Join(left, right) => Some((left, right)),
            Node::Leaf(_) | Node::Unit => None,
        }
    }

    /// The variables of a node's upward message, sorted. For a leaf, that is its whole factor.
    #[inline]
    pub fn scope(&self, id: NodeId) -> &[VarId] {
        &self.scopes[id.index()]
    }

    /// The variables that meet at a node, sorted: those of both children, or of a leaf's factor.
    pub fn clique(&self, id: NodeId) -> SmallVec<[VarId; 32]> {
        let Some((left, right)) = self.children(id) else { return self.scope(id).into() };
        let mut clique = SmallVec::new();
        merge(self.scope(left), self.scope(right), |variable, _, _| clique.push(variable));
        clique
    }

    /// The root of each component.
    pub fn roots(&self) -> &[NodeId] {
        &self.roots
    }

    /// The indices of the nodes under `id`, itself included.
    pub fn subtree(&self, id: NodeId) -> Range<usize> {
        let mut first = id;
        while let Some((left, _)) = self.children(first) {
            first = left;
        }
        first.index()..id.index() + 1
    }

    /// One less than the most variables that meet at a node.
    pub fn width(&self) -> usize {
        self.ids().map(|id| self.clique(id).len()).max().unwrap_or(0).saturating_sub(1)
    }
}

/// Calls `visit` for each variable of two sorted scopes, with its position in each.
#[inline]
pub(crate) fn merge(a: &[VarId], b: &[VarId], mut visit: impl FnMut(VarId, Option<usize>, Option<usize>)) {
    let (mut i, mut j) = (0, 0);
    while i < a.len() && j < b.len() {
        let (in_a, in_b) = (a[i] <= b[j], b[j] <= a[i]);
        visit(a[i].min(b[j]), in_a.then_some(i), in_b.then_some(j));
        i += usize::from(in_a);
        j += usize::from(in_b);
    }
    (i..a.len()).for_each(|i| visit(a[i], Some(i), None));
    (j..b.len()).for_each(|j| visit(b[j], None, Some(j)));
}

const NONE: u32 = u32::MAX;
/// The subtree that stands for [`Node::Unit`].
const UNIT: u32 = u32::MAX;

/// For each step of an order, a linked list of the subtrees that wait for it.
struct Buckets {
    heads: Vec<u32>,
    next: Vec<u32>,
    position: Vec<u32>,
}

impl Buckets {
    /// Files a subtree under the first of its variables that another subtree has too.
    fn file(&mut self, builder: &Builder<'_>, node: u32) {
        if let Some(at) = builder.open_variables(node).map(|variable| self.position[variable.index()]).min() {
            self.next.resize(self.next.len().max(node as usize + 1), NONE);
            self.next[node as usize] = std::mem::replace(&mut self.heads[at as usize], node);
        }
    }

    fn members(&self, at: usize) -> impl Iterator<Item = u32> {
        let some = |node: u32| (node != NONE).then_some(node);
        std::iter::successors(some(self.heads[at]), move |&node| some(self.next[node as usize]))
    }
}

/// Makes a tree from joins in any order. Subtree `i` starts as factor `i`.
pub(crate) struct Builder<'a> {
    graph: &'a Hypergraph,
    children: Vec<(u32, u32)>,
    /// The scope of each join.
    scopes: Ragged<VarId>,
    /// For each variable, the number of unjoined subtrees that have it.
    holders: Vec<u32>,
    joined: Vec<bool>,
    scratch: Vec<VarId>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(graph: &'a Hypergraph) -> Self {
        let holders =
            (0..graph.variables() as u32).map(|v| graph.factors_of(VarId(v)).len() as u32).collect();
        let joined = vec![false; graph.scopes().len()];
        Self { graph, children: Vec::new(), scopes: Ragged::default(), holders, joined, scratch: Vec::new() }
    }

    #[inline]
    fn scope(&self, node: u32) -> &[VarId] {
        match (node as usize).checked_sub(self.graph.scopes().len()) {
            _ if node == UNIT => &[],
            Some(join) => &self.scopes[join],
            None => &self.graph.scopes()[node as usize],
        }
    }

    fn children_of(&self, node: u32) -> Option<(u32, u32)> {
        (node as usize).checked_sub(self.graph.scopes().len()).map(|join| self.children[join])
    }

    fn open_variables(&self, node: u32) -> impl Iterator<Item = VarId> {
        self.scope(node).iter().copied().filter(|variable| self.holders[variable.index()] > 1)
    }

    /// Joins two subtrees that have no parent yet.
    pub(crate) fn join(&mut self, a: u32, b: u32) -> u32 {
        let (a, b) = (self.reduced(a, b), self.reduced(b, a));
        self.push(a, b)
    }

    /// Eliminates the variables that only this leaf has, if they would enlarge the join with `partner`.
    fn reduced(&mut self, node: u32, partner: u32) -> u32 {
        let scope = self.scope(node);
        let has_own = self.children_of(node).is_none() && self.open_variables(node).count() < scope.len();
        if has_own && self.scope(partner).iter().any(|variable| scope.binary_search(variable).is_err()) {
            return self.push(node, UNIT);
        }
        node
    }

    fn push(&mut self, a: u32, b: u32) -> u32 {
        let (mut kept, mut holders) = (std::mem::take(&mut self.scratch), std::mem::take(&mut self.holders));
        merge(self.scope(a), self.scope(b), |variable, in_a, in_b| {
            let count = &mut holders[variable.index()];
            *count -= u32::from(in_a.is_some() && in_b.is_some());
            if *count > 1 {
                kept.push(variable);
            }
        });
        self.scopes.push(kept.drain(..));
        (self.scratch, self.holders) = (kept, holders);
        self.children.push((a, b));
        self.joined[a as usize] = true;
        if b != UNIT {
            self.joined[b as usize] = true;
        }
        self.joined.push(false);
        self.joined.len() as u32 - 1
    }

    /// Joins factors of equal scope, and then the two smallest until one is left.
    fn join_all(&mut self, members: &mut [u32], queue: &mut BinaryHeap<Reverse<(u64, u32)>>) -> u32 {
        members.sort_unstable_by(|&a, &b| self.scope(a).cmp(self.scope(b)).then(a.cmp(&b)));
        let mut start = 0;
        while start < members.len() {
            let alike =
                members[start..].iter().take_while(|&&m| self.scope(m) == self.scope(members[start])).count();
            let joined = self.join_balanced(&members[start..start + alike]);
            queue.push(self.by_size(joined));
            start += alike;
        }
        loop {
            let Reverse((_, smallest)) = queue.pop().expect("a bucket has members");
            let Some(Reverse((_, second))) = queue.pop() else { return smallest };
            let joined = self.join(smallest, second);
            queue.push(self.by_size(joined));
        }
    }

    fn join_balanced(&mut self, members: &[u32]) -> u32 {
        if let [only] = members {
            return *only;
        }
        let (left, right) = members.split_at(members.len() / 2);
        let (left, right) = (self.join_balanced(left), self.join_balanced(right));
        self.join(left, right)
    }

    fn by_size(&self, node: u32) -> Reverse<(u64, u32)> {
        // Positive floats order as their bits do.
        let entries: f64 = self.open_variables(node).map(|variable| self.graph.size(variable)).product();
        Reverse((entries.to_bits(), node))
    }

    /// Numbers the nodes in post-order. Subtrees without a parent become the roots.
    pub(crate) fn finish(mut self) -> ContractionTree {
        for leaf in 0..self.graph.scopes().len() as u32 {
            if !self.joined[leaf as usize] && !self.scope(leaf).is_empty() {
                self.push(leaf, UNIT);
            }
        }
        let mut tree = ContractionTree {
            nodes: Vec::with_capacity(self.joined.len()),
            scopes: Ragged::default(),
            roots: Vec::new(),
        };
        let mut emit = |node: Node, scope: &[VarId]| {
            tree.nodes.push(node);
            NodeId(tree.scopes.push(scope.iter().copied()) as u32)
        };
        let (mut pending, mut done) = (Vec::new(), Vec::new());
        for root in (0..self.joined.len() as u32).filter(|&node| !self.joined[node as usize]) {
            pending.push((root, false));
            while let Some((node, children_done)) = pending.pop() {
                if node == UNIT {
                    done.push(emit(Node::Unit, &[]));
                    continue;
                }
                match self.children_of(node) {
                    None => done.push(emit(Node::Leaf(node), self.scope(node))),
                    Some((left, right)) if !children_done => {
                        pending.extend([(node, true), (right, false), (left, false)]);
                    }
                    Some(_) => {
                        let pair = done.len() - 2;
                        done[pair] = emit(Node::Join(done[pair], done[pair + 1]), self.scope(node));
                        done.pop();
                    }
                }
            }
        }
        tree.roots = done;
        tree
    }
}

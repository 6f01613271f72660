//! Which messages answer a question.
//!
//! A question is local if one leaf has all its variables. At a leaf with at most one real, the product of
//! the two messages is the marginal of its scope. An edge has no downward message, which would have two
//! reals. It lies between the upward message of its sibling and the downward message of its parent.

use sumout_model::VarId;
use sumout_tree::{Node, NodeId};

use crate::structure::Structure;

/// Where a local question is answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Site {
    /// The node whose downward message is needed: the leaf, or the parent of an edge.
    pub node: NodeId,
    /// The index of the group at the leaf.
    pub group: usize,
    /// For an edge, its sibling.
    pub sibling: Option<NodeId>,
    /// The position of its component among the roots.
    pub component: usize,
}

/// The site of each group.
pub(crate) struct Placement<'a> {
    structure: &'a Structure<'a>,
    sites: Vec<Site>,
}

impl<'a> Placement<'a> {
    pub fn new(structure: &'a Structure<'a>) -> Self {
        let Structure { tree, groups, .. } = structure;
        let mut sites = vec![Site::default(); groups.len()];
        for (parent, left, right) in tree.joins() {
            for (child, sibling) in [(left, right), (right, left)] {
                let Node::Leaf(group) = tree.node(child) else { continue };
                let group = group as usize;
                let sibling = groups[group].is_edge().then_some(sibling);
                let node = if sibling.is_some() { parent } else { child };
                let component = tree.roots().partition_point(|&root| root < node);
                sites[group] = Site { node, group, sibling, component };
            }
        }
        Self { structure, sites }
    }

    /// The site of a group that has a variable.
    pub fn of_group(&self, group: usize) -> Site {
        self.sites[group]
    }

    /// The cheapest site that has all of a scope, if the scope is local and not empty.
    pub fn site(&self, scope: &[VarId]) -> Option<Site> {
        let graph = &self.structure.graph;
        let candidates =
            scope.iter().map(|&variable| graph.factors_of(variable)).min_by_key(|all| all.len())?;
        let leaves = candidates.iter().map(|&group| (group as usize, &graph.scopes()[group as usize]));
        let covering = leaves.filter(|(_, leaf)| scope.iter().all(|variable| leaf.contains(variable)));
        let (group, _) = covering.min_by(|a, b| graph.entries(a.1).total_cmp(&graph.entries(b.1)))?;
        Some(self.sites[group])
    }
}

//! Both passes in less memory, for the price of a second upward pass.
//!
//! The nodes are cut into runs of consecutive ones. The upward pass keeps only the messages that go from one run to a
//! later one, and the downward pass computes those within a run again when it gets there. Along a chain of n messages,
//! about 2 sqrt(n) are then alive at once (Binder, Murphy and Russell, 1997).

use std::ops::Range;

use crate::{ContractionTree, Hypergraph};

/// The runs are tried at a half of all entries, a quarter, and so on, this many times.
const TRIES: i32 = 12;

/// A division of a tree's nodes into runs.
#[derive(Clone, Debug)]
pub struct Stages {
    pub(crate) runs: Vec<Range<usize>>,
    /// The most entries of upward messages that are kept at once.
    pub kept: f64,
}

impl Stages {
    /// The division that keeps the fewest entries, of those that are tried.
    pub fn of(graph: &Hypergraph, tree: &ContractionTree) -> Self {
        let entries: Vec<f64> = tree.ids().map(|id| graph.entries(tree.scope(id))).collect();
        let all: f64 = entries.iter().sum();
        let tries = (1..=TRIES).map(|halvings| Self::within(tree, &entries, all / 2f64.powi(halvings)));
        tries.fold(
            Self::within(tree, &entries, all),
            |best, next| if next.kept < best.kept { next } else { best },
        )
    }

    /// A run has at most so many entries, or is one node.
    fn within(tree: &ContractionTree, entries: &[f64], most: f64) -> Self {
        let (mut runs, mut start) = (Vec::new(), 0);
        let (mut in_run, mut largest, mut crossing) = (0.0, 0f64, 0.0);
        for id in tree.ids() {
            if in_run + entries[id.index()] > most && id.index() > start {
                runs.push(start..id.index());
                (start, in_run) = (id.index(), 0.0);
            }
            in_run += entries[id.index()];
            largest = largest.max(in_run);
            let children = tree.children(id).into_iter().flat_map(<[_; 2]>::from).map(|child| child.index());
            crossing += children.filter(|&child| child < start).map(|child| entries[child]).sum::<f64>();
        }
        runs.push(start..tree.len());
        Self { runs, kept: crossing + largest }
    }
}

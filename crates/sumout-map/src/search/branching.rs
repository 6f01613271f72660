//! Depth-first branch and bound, with dual ascent as the bound at each node.
//!
//! The variable to branch on is the last one that failed, or else the one with the fewest labels for the
//! conflicts that its factors have been in (Boussemart et al., 2004; Lecoutre et al., 2009). As branching thins
//! the graph, what is left is handed back to the solver whenever it falls apart or has a cheap tree
//! decomposition. The search can be paused and resumed.

use super::dual::{Dual, State};
use super::{Incumbent, Solver, components};

/// A domain larger than this is halved rather than tried label by label.
const HALVED_FROM: usize = 10;
/// A node gets another pair of passes while the last closed this share of its gap.
const WORTHWHILE: f64 = 0.1;
/// The share of the work that may go to attempts at decomposing that fail.
const DECOMPOSING_SHARE: f64 = 0.15;

/// A node still to be explored: its parent, restricted to a range of one variable's labels or to the rest.
struct Open {
    parent: State,
    variable: usize,
    labels: (u32, u32),
    inside: bool,
    /// The free variables when decomposition was last tried on the way here.
    tried_at: usize,
}

pub(super) struct Tree<'a> {
    /// The bound at which the search began.
    pub root: f64,
    dual: Dual<'a>,
    open: Vec<Open>,
    spare: Vec<State>,
    /// For each factor, one plus the conflicts that it has been in.
    weights: Vec<f64>,
    last_conflict: Option<usize>,
    /// The predicted nanoseconds that decomposing may still take.
    credit: f64,
}

impl<'a> Tree<'a> {
    pub fn new(dual: Dual<'a>) -> Self {
        let problem = dual.problem;
        let root = Open {
            parent: dual.state.clone(),
            variable: 0,
            labels: (0, u32::MAX),
            inside: true,
            tried_at: problem.variables(),
        };
        let spread = |costs: &[f64]| {
            let finite = costs.iter().filter(|cost| cost.is_finite());
            let least = finite.clone().fold(f64::INFINITY, |least, &cost| least.min(cost));
            finite.map(|cost| cost - least).sum::<f64>() / costs.len() as f64
        };
        let spreads: Vec<f64> = problem.costs.iter().map(spread).collect();
        let mean = (spreads.iter().sum::<f64>() / spreads.len() as f64).max(f64::MIN_POSITIVE);
        let weights = spreads.iter().map(|spread| 0.1 + spread / mean).collect();
        Self {
            root: dual.state.bound,
            dual,
            open: vec![root],
            spare: Vec::new(),
            weights,
            last_conflict: None,
            credit: 0.0,
        }
    }

    /// The least bound of a node still to be explored; infinite when the search is complete.
    pub fn bound(&self) -> f64 {
        self.open.iter().map(|node| node.parent.bound).fold(f64::INFINITY, f64::min)
    }

    /// Returns whether the node survives.
    fn ascend(&mut self, cutoff: f64) -> bool {
        for _ in 0..20 {
            let before = self.dual.state.bound;
            if !self.dual.passes(cutoff) {
                return false;
            }
            if self.dual.state.bound - before <= WORTHWHILE * (cutoff - before) {
                break;
            }
        }
        true
    }

    fn choose(&self) -> Option<usize> {
        let dual = &self.dual;
        let urgency = |variable: usize| {
            let active = dual.slots[variable].iter().filter(|slot| dual.is_active(slot.factor));
            active.map(|slot| self.weights[slot.factor as usize]).sum::<f64>()
                / dual.labels(variable).len() as f64
        };
        let most_urgent = || {
            let free = (0..dual.problem.variables()).filter(|&variable| dual.is_free(variable));
            free.map(|variable| (urgency(variable), variable))
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, variable)| variable)
        };
        self.last_conflict
            .filter(|&variable| dual.is_free(variable) && urgency(variable) > 0.0)
            .or_else(most_urgent)
    }

    fn branch(&mut self, variable: usize, incumbent: Option<&Vec<u32>>, tried_at: usize) {
        let favourite = self.dual.favourite(variable);
        let remaining = self.dual.labels(variable);
        let known = incumbent.map(|labels| labels[variable]).filter(|label| remaining.contains(label));
        let first = known.unwrap_or(favourite);
        let middle = remaining[remaining.len() / 2];
        let labels = match remaining.len() {
            count if count < HALVED_FROM => (first, first + 1),
            _ if first < middle => (0, middle),
            _ => (middle, u32::MAX),
        };
        for inside in [false, true] {
            let mut parent = self.spare.pop().unwrap_or_default();
            parent.clone_from(&self.dual.state);
            self.dual.work += parent.bytes() as f64 / 30.0;
            self.open.push(Open { parent, variable, labels, inside, tried_at });
        }
    }
}

impl Solver<'_> {
    /// Explores the tree until it is complete, or the work reaches `until`.
    pub(super) fn explore(&mut self, tree: &mut Tree<'_>, best: &mut Incumbent, until: f64) {
        let problem = tree.dual.problem;
        while self.work < until && ((tree.open.len() + 4) * tree.dual.state.bytes()) as f64 <= self.room / 2.0
        {
            let Some(mut node) = tree.open.pop() else { return };
            std::mem::swap(&mut tree.dual.state, &mut node.parent);
            tree.spare.push(node.parent);
            if tree.dual.state.bound >= best.cutoff {
                continue;
            }
            tree.dual.retain(node.variable, |_, label| {
                (node.labels.0..node.labels.1).contains(&label) == node.inside
            });
            if !tree.ascend(best.cutoff) {
                tree.last_conflict = Some(node.variable);
                for slot in
                    tree.dual.slots[node.variable].iter().filter(|slot| tree.dual.is_active(slot.factor))
                {
                    tree.weights[slot.factor as usize] += 0.1;
                }
            } else if !self.decompose(tree, &mut node.tried_at, best, until) {
                tree.last_conflict = tree
                    .last_conflict
                    .filter(|&variable| variable != node.variable || tree.dual.is_free(variable));
                match tree.choose() {
                    Some(variable) => tree.branch(variable, best.labels.as_ref(), node.tried_at),
                    None => self.offer(
                        problem,
                        best,
                        &Vec::from_iter((0..problem.variables()).map(|v| tree.dual.labels(v)[0])),
                    ),
                }
            }
            tree.credit += DECOMPOSING_SHARE * tree.dual.work;
            if !self.spend(std::mem::take(&mut tree.dual.work)) {
                return;
            }
        }
        // A tree too deep for the memory makes no progress, but its turn is over.
        self.work = self.work.max(until);
    }

    /// Solves the current node in one go, if it falls apart or is narrow. Returns whether it did.
    fn decompose(
        &mut self,
        tree: &mut Tree<'_>,
        tried_at: &mut usize,
        best: &mut Incumbent,
        until: f64,
    ) -> bool {
        let problem = tree.dual.problem;
        let free = (0..problem.variables()).filter(|&variable| tree.dual.is_free(variable)).count();
        if tree.credit < 0.0 || 4 * free > 3 * *tried_at {
            return false;
        }
        *tried_at = free;
        let (started, (inner, embedding)) = (self.work, tree.dual.extract());
        let labels = tree.dual.round();
        self.offer(problem, best, &labels);
        let parts = components::components(&inner);
        let falls_apart = parts.last().is_none_or(|largest| 4 * largest.len() <= 3 * free);
        let is_solved = self.aside(until, |solver| {
            solver.within(problem, &inner, &embedding, best, |solver, found| match falls_apart {
                true => solver.solve(&inner, found),
                false => solver.eliminate(&inner, found, 30.0 * inner.entries() as f64 + 1e4 * free as f64),
            })
        });
        self.work += std::mem::take(&mut tree.dual.work);
        if is_solved.is_finite() || inner.variables() < 12 {
            tree.credit -= self.work - started;
        }
        is_solved.is_infinite()
    }
}

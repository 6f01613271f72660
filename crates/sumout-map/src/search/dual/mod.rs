//! Block-coordinate ascent on the dual of the local-polytope relaxation.
//!
//! The state is a rewriting of the problem with the same cost for every assignment: a constant, plus unary
//! costs and factors that are never negative. The constant is therefore a lower bound at every moment, and a
//! label whose unary cost takes it past the cutoff can be removed. A pass visits the variables in order. Each
//! collects the minima of its factors with earlier variables, and hands shares on to those with later ones.
//! This is Kolmogorov's sequential reweighted message passing (SRMP, 2015), which is TRW-S on pairs.
//!
//! Rows are padded to whole vectors, and a removed label or a pad is infinite.

mod sweeps;

use sumout_model::{Ragged, VarId};

use crate::Problem;
use crate::problem::FORBIDDEN;

const LANES: usize = 8;
type Block = [f64; LANES];

/// One variable of one factor.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub factor: u32,
    /// Its place in the factor's scope.
    pub position: u32,
}

/// What branching saves and restores.
#[derive(Default)]
pub(super) struct State {
    pub bound: f64,
    /// The unary costs, and then what has been moved from each variable into each of its factors.
    costs: Vec<Block>,
    /// For each variable, its remaining labels and then the others; and how many remain.
    labels: Vec<u32>,
    remaining: Vec<u32>,
    /// A factor is done once it has been emptied into its last variable with a choice.
    done: Vec<bool>,
}

impl Clone for State {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, other: &Self) {
        self.bound = other.bound;
        self.costs.clone_from(&other.costs);
        self.labels.clone_from(&other.labels);
        self.remaining.clone_from(&other.remaining);
        self.done.clone_from(&other.done);
    }
}

impl State {
    /// Moves on by a share of the step from an earlier state, which then becomes this one as it was. Costs may
    /// be negative afterwards, until a pass with no cutoff.
    pub fn overshoot(&mut self, earlier: &mut Self, share: f64) {
        if self.done != earlier.done || self.remaining != earlier.remaining {
            return earlier.clone_from(self);
        }
        let costs = self.costs.as_flattened_mut().iter_mut().zip(earlier.costs.as_flattened_mut());
        for (now, before) in costs {
            let step = *now - std::mem::replace(before, *now);
            *now += if step.abs() < FORBIDDEN { share * step } else { 0.0 };
        }
        self.bound += share * (self.bound - std::mem::replace(&mut earlier.bound, self.bound));
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.costs[..]) + 4 * (self.labels.len() + self.remaining.len()) + self.done.len()
    }
}

#[derive(Clone)]
pub(super) struct Dual<'a> {
    pub problem: &'a Problem,
    pub slots: Ragged<Slot>,
    /// Where the unary costs of each variable start in the state, and then where its messages do: one for each
    /// item of the problem's scopes.
    unary_at: Vec<u32>,
    message_at: Vec<u32>,
    /// The rows of each factor: one for each joint label of all its variables but the last.
    tables: Ragged<Block>,
    pub state: State,
    /// Above zero, passes collect soft minima. They are lower, so the bound holds, and they have no poor fixed point.
    pub temperature: f64,
    /// Whether [`Self::passes`] goes over the factors rather than the variables.
    pub by_factors: bool,
    /// Predicted nanoseconds since this was last taken.
    pub work: f64,
    scratch: Vec<Block>,
}

fn padded(costs: &[f64]) -> impl Iterator<Item = Block> {
    costs.chunks(LANES).map(|chunk| std::array::from_fn(|lane| chunk.get(lane).copied().unwrap_or(FORBIDDEN)))
}

impl<'a> Dual<'a> {
    /// The memory that a dual of the problem takes.
    pub fn bytes(problem: &Problem) -> f64 {
        let rows = |(scope, costs): (&[VarId], &[f64])| {
            let columns = problem.size(scope[scope.len() - 1]);
            (costs.len() / columns + scope.len()) * columns.div_ceil(LANES)
        };
        (problem.factors().map(rows).sum::<usize>() * size_of::<Block>()) as f64
    }

    pub fn new(problem: &'a Problem) -> Self {
        let (mut costs, mut tables) = (Vec::new(), Ragged::default());
        let mut place = |row: &mut dyn Iterator<Item = Block>| {
            let start = costs.len() as u32;
            costs.extend(row);
            start
        };
        let unary_at: Vec<_> = problem.unary.iter().map(|unary| place(&mut padded(unary))).collect();
        let nothing = |&variable: &VarId| {
            let size = problem.size(variable);
            let block =
                |block| std::array::from_fn(|lane| if block * LANES + lane < size { 0.0 } else { FORBIDDEN });
            place(&mut (0..size.div_ceil(LANES)).map(block))
        };
        let message_at = problem.scopes.items().iter().map(nothing).collect();
        tables.reserve(problem.scopes.len(), (Self::bytes(problem) as usize) / size_of::<Block>());
        for (scope, entries) in problem.factors() {
            tables.push(entries.chunks_exact(problem.size(scope[scope.len() - 1])).flat_map(padded));
        }
        let slots = problem.scopes.iter().zip(0..).flat_map(|(scope, factor)| {
            scope
                .iter()
                .zip(0..)
                .map(move |(variable, position)| (variable.index(), Slot { factor, position }))
        });
        let state = State {
            bound: problem.constant,
            costs,
            labels: problem.unary.iter().flat_map(|unary| 0..unary.len() as u32).collect(),
            remaining: problem.unary.iter().map(|unary| unary.len() as u32).collect(),
            done: vec![false; problem.scopes.len()],
        };
        let slots = Ragged::grouped(problem.variables(), slots);
        let work = 8.0 * tables.items().len() as f64;
        let mut dual = Self {
            problem,
            slots,
            unary_at,
            message_at,
            tables,
            state,
            temperature: 0.0,
            by_factors: false,
            work,
            scratch: Vec::new(),
        };
        // The first pass makes every cost zero or more. Until it ends the bound means nothing.
        dual.pass(true, FORBIDDEN);
        dual
    }

    /// The remaining labels of a variable, in order.
    #[inline]
    pub fn labels(&self, variable: usize) -> &[u32] {
        &self.state.labels[self.problem.unary.start(variable)..][..self.state.remaining[variable] as usize]
    }

    #[inline]
    pub fn is_free(&self, variable: usize) -> bool {
        self.state.remaining[variable] > 1
    }

    /// Whether a factor may still cost something.
    #[inline]
    pub fn is_active(&self, factor: u32) -> bool {
        !self.state.done[factor as usize]
    }

    #[inline]
    pub fn unary(&self, variable: usize, label: u32) -> f64 {
        self.state.costs.as_flattened()[LANES * self.unary_at[variable] as usize + label as usize]
    }

    /// The rewritten cost of a factor, given the label at each position of its scope.
    #[inline]
    pub fn entry(&self, factor: u32, label_at: impl Fn(usize, VarId) -> u32) -> f64 {
        let (cell, moved) = self.locate(factor as usize, label_at);
        self.tables[factor as usize].as_flattened()[cell] + moved
    }

    /// Overwrites the rewritten cost of a factor at some remaining labels.
    pub fn set_entry(&mut self, factor: u32, label_at: impl Fn(usize, VarId) -> u32, cost: f64) {
        let (cell, moved) = self.locate(factor as usize, label_at);
        self.tables[factor as usize].as_flattened_mut()[cell] = cost - moved;
    }

    #[inline]
    fn locate(&self, factor: usize, label_at: impl Fn(usize, VarId) -> u32) -> (usize, f64) {
        let (scope, messages) =
            (&self.problem.scopes[factor], &self.message_at[self.problem.scopes.start(factor)..]);
        let (mut cell, mut moved) = (0, 0.0);
        for (position, &variable) in scope.iter().enumerate() {
            let (label, size) = (label_at(position, variable) as usize, self.problem.size(variable));
            cell =
                cell * if position + 1 == scope.len() { size.next_multiple_of(LANES) } else { size } + label;
            moved += self.state.costs.as_flattened()[LANES * messages[position] as usize + label];
        }
        (cell, moved)
    }

    /// The variables that share an active factor with one, and itself, with repeats.
    pub fn neighbours(&self, variable: usize) -> impl Iterator<Item = usize> {
        let active = self.slots[variable].iter().filter(|slot| self.is_active(slot.factor));
        active.flat_map(|slot| self.problem.scopes[slot.factor as usize].iter().map(|other| other.index()))
    }

    /// Removes the labels that another dual of the problem has removed. Returns whether every variable has one left.
    pub fn keep_labels_of(&mut self, other: &Self) -> bool {
        (0..self.problem.variables()).all(|variable| {
            let is_kept = |label: u32| other.labels(variable).binary_search(&label).is_ok();
            let has_one = self.labels(variable).iter().copied().any(is_kept);
            if has_one {
                self.retain(variable, |_, label| is_kept(label));
            }
            has_one
        })
    }

    /// Appends the rewritten entries of a factor at all remaining labels.
    pub fn entries(&self, factor: usize, costs: &mut Vec<f64>) {
        self.entries_from(factor, 0, 0, 0.0, costs);
    }

    fn entries_from(&self, factor: usize, position: usize, row: usize, moved: f64, costs: &mut Vec<f64>) {
        let scope = &self.problem.scopes[factor];
        let (labels, size) = (
            self.labels(scope[position].index()).iter().map(|&label| label as usize),
            self.problem.size(scope[position]),
        );
        let message = self.state.costs
            [self.message_at[self.problem.scopes.start(factor) + position] as usize..]
            .as_flattened();
        if position + 1 == scope.len() {
            let entries = self.tables[factor][row * size.div_ceil(LANES)..].as_flattened();
            return costs.extend(labels.map(|label| entries[label] + moved + message[label]));
        }
        labels.for_each(|label| {
            self.entries_from(factor, position + 1, row * size + label, moved + message[label], costs)
        });
    }

    /// The entries that are left: of the remaining labels, in the active factors.
    pub fn remaining_entries(&self) -> f64 {
        let entries = |scope: &[VarId]| {
            scope.iter().map(|v| f64::from(self.state.remaining[v.index()])).product::<f64>()
        };
        let factors = self.problem.scopes.iter().zip(&self.state.done).filter(|(_, done)| !**done);
        let labels = self.state.remaining.iter().filter(|&&count| count > 1).map(|&count| f64::from(count));
        factors.map(|(scope, _)| entries(scope)).chain(labels).sum()
    }

    /// Removes the labels of a variable that fail a test. At least one must pass.
    pub fn retain(&mut self, variable: usize, keep: impl Fn(&Self, u32) -> bool) {
        let (start, mut kept) = (self.problem.unary.start(variable), 0);
        for index in 0..self.state.remaining[variable] as usize {
            let label = self.state.labels[start + index];
            if keep(self, label) {
                self.state.labels[start + kept] = label;
                kept += 1;
                continue;
            }
            let message = |slot: &Slot| {
                self.message_at[self.problem.scopes.start(slot.factor as usize) + slot.position as usize]
            };
            for at in self.slots[variable].iter().map(message).chain([self.unary_at[variable]]) {
                self.state.costs.as_flattened_mut()[LANES * at as usize + label as usize] = FORBIDDEN;
            }
            self.work += 2.0 * self.slots[variable].len() as f64;
        }
        self.state.remaining[variable] = kept as u32;
    }
}

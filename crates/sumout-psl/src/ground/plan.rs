//! A join as a nest of loops.
//!
//! Each loop runs over the rows of one table that agree with the slots filled so far, found by an index. An atom or a
//! comparison is tested as soon as all its slots are filled. Where several tables could fill the same slots, as the
//! last two edges of a triangle can, the one with the fewest rows is chosen each time, so that hubs cost little.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::order::order;
use super::slots::Guard;
use crate::tuples::{Index, Symbol, Tuples};

/// The most tables among which one loop chooses.
const MOST_CHOICES: usize = 4;

/// The indexes built so far, by the address of their table and their columns.
#[derive(Default)]
pub(super) struct Indexes(FxHashMap<(usize, Vec<usize>), Arc<Index>>);

impl Indexes {
    /// `tuples` is a relation's, or the keys of another of these indexes, so that its address is not used again.
    pub(super) fn on(&mut self, tuples: &Arc<Tuples>, columns: &[usize]) -> Arc<Index> {
        let entry = self.0.entry((Arc::as_ptr(tuples).addr(), columns.to_vec()));
        entry.or_insert_with(|| Arc::new(Index::new(tuples, columns))).clone()
    }
}

/// How an atom takes part in a join.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// It must be listed.
    Listed,
    /// It must be listed, and not observed to be 0. These are the values of the observed rows.
    Negated(&'a [f64]),
    /// It may be unlisted, but not observed to be 1.
    Plain(&'a [f64]),
}

pub(super) struct Table<'a> {
    pub(super) tuples: Arc<Tuples>,
    pub(super) slots: Vec<usize>,
    pub(super) role: Role<'a>,
}

impl Table<'_> {
    pub(super) fn must_be_listed(&self) -> bool {
        !matches!(self.role, Role::Plain(_))
    }
}

/// A test of filled slots.
#[derive(Clone, Copy)]
pub(super) enum Check {
    Guard(Guard),
    /// Looks up the row of this table.
    Table(usize),
}

/// One way to run a loop of the nest.
pub(super) struct Scan {
    pub(super) table: usize,
    pub(super) index: Arc<Index>,
    /// The slots of the index's key.
    pub(super) key: Vec<usize>,
    /// The columns that fill a slot, each with its slot.
    pub(super) fills: Vec<(usize, usize)>,
    /// The columns that must repeat a slot that this level fills.
    pub(super) repeats: Vec<(usize, usize)>,
    pub(super) checks: Vec<Check>,
}

pub(super) struct Plan<'a> {
    pub(super) tables: Vec<Table<'a>>,
    /// The slots that are filled from the start.
    pub(super) constants: Vec<Option<Symbol>>,
    /// The tests that need only those.
    pub(super) checks: Vec<Check>,
    /// The choices for each loop, outermost first.
    pub(super) levels: Vec<Vec<Scan>>,
    /// The rows that it is expected to visit.
    pub(super) cost: f64,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        mut tables: Vec<Table<'a>>,
        guards: &[Guard],
        constants: &[Option<Symbol>],
        indexes: &mut Indexes,
    ) -> Self {
        let leaders = leaders(guards, constants);
        let constants: Vec<_> =
            constants.iter().zip(&leaders).map(|(own, &leader)| own.or(constants[leader])).collect();
        tables.iter_mut().flat_map(|table| &mut table.slots).for_each(|slot| *slot = leaders[*slot]);
        let (order, cost) = order(&tables, &constants, indexes);

        let mut filled: Vec<_> = constants.iter().map(Option::is_some).collect();
        let guards = guards.iter().map(|&guard| Check::Guard(guard));
        let mut waiting: Vec<_> = guards.chain((0..tables.len()).map(Check::Table)).collect();
        let mut due = |filled: &[bool]| -> Vec<_> {
            let is_due = |check: &mut Check| match check {
                Check::Guard(guard) => guard.slots.iter().all(|&slot| filled[leaders[slot]]),
                Check::Table(table) => tables[*table].slots.iter().all(|&slot| filled[slot]),
            };
            waiting.extract_if(.., is_due).collect()
        };
        let (checks, mut levels) = (due(&filled), Vec::new());
        for first in order {
            let before = filled.clone();
            let free: Vec<_> = tables[first].slots.iter().copied().filter(|&slot| !before[slot]).collect();
            free.iter().for_each(|&slot| filled[slot] = true);
            let checks = due(&filled);
            let is_choice = |&at: &usize| {
                let (table, slots) = (&tables[at], &tables[at].slots);
                at != first
                    && table.must_be_listed()
                    && free.iter().all(|slot| slots.contains(slot))
                    && slots.iter().any(|&slot| before[slot])
            };
            let others =
                checks.iter().filter_map(|check| if let Check::Table(at) = *check { Some(at) } else { None });
            let choices = [first].into_iter().chain(others.filter(is_choice)).take(MOST_CHOICES);
            levels.push(
                choices.map(|at| Scan::new(at, &tables[at], &before, &leaders, &checks, indexes)).collect(),
            );
        }
        Self { tables, constants, checks, levels, cost }
    }
}

impl Scan {
    fn new(
        at: usize,
        table: &Table,
        filled: &[bool],
        leaders: &[usize],
        checks: &[Check],
        indexes: &mut Indexes,
    ) -> Self {
        let (known, free): (Vec<_>, Vec<_>) =
            table.slots.iter().copied().enumerate().partition(|&(_, slot)| filled[slot]);
        let (repeats, firsts): (_, Vec<_>) =
            free.into_iter().partition(|&(column, slot)| table.slots[..column].contains(&slot));
        let with_equals = |(column, leader)| {
            (0..leaders.len()).filter(move |&slot| leaders[slot] == leader).map(move |slot| (column, slot))
        };
        let (columns, key): (Vec<_>, _) = known.into_iter().unzip();
        let checks = checks
            .iter()
            .copied()
            .filter(|check| !matches!(*check, Check::Table(other) if other == at))
            .collect();
        let fills = firsts.into_iter().flat_map(with_equals).collect();
        Self { table: at, index: indexes.on(&table.tuples, &columns), key, fills, repeats, checks }
    }
}

/// For each slot, the one that leads all that must equal it: a constant's, if one is among them.
fn leaders(guards: &[Guard], constants: &[Option<Symbol>]) -> Vec<usize> {
    let mut leaders: Vec<_> = (0..constants.len()).collect();
    for guard in guards.iter().filter(|guard| guard.equates()) {
        let [one, other] = guard.slots.map(|slot| leaders[slot]);
        let (old, new) = if constants[one].is_some() { (other, one) } else { (one, other) };
        leaders.iter_mut().filter(|leader| **leader == old).for_each(|leader| *leader = new);
    }
    leaders
}

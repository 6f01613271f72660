//! The order of a join.
//!
//! A join is a nest of loops. Each runs over the rows of one table that agree with the slots filled so far, found by
//! an index. An atom or a comparison is tested as soon as all its slots are filled. The order is greedy, by the
//! fewest rows expected if columns were independent, and is tried from several first tables.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::slots::Guard;
use crate::tuples::{Index, Symbol, Tuples};

/// The most tables that are tried as the first.
const MOST_STARTS: usize = 12;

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

/// A test of filled slots.
#[derive(Clone, Copy)]
pub(super) enum Check {
    Guard(Guard),
    /// Looks up the row of this table.
    Table(usize),
}

/// One loop of the nest.
pub(super) struct Level {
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
    /// The tests that need only constants.
    pub(super) checks: Vec<Check>,
    pub(super) levels: Vec<Level>,
    /// The rows that it is expected to visit.
    pub(super) cost: f64,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        tables: Vec<Table<'a>>,
        guards: &[Guard],
        constants: &[Option<Symbol>],
        indexes: &mut Indexes,
    ) -> Self {
        let joined: Vec<_> =
            (0..tables.len()).filter(|&at| !matches!(tables[at].role, Role::Plain(_))).collect();
        let mut distinct = vec![Vec::new(); tables.len()];
        for &at in &joined {
            let count = |column| indexes.on(&tables[at].tuples, &[column]).keys.len().max(1) as f64;
            distinct[at] = (0..tables[at].slots.len()).map(count).collect();
        }
        let domains = constants.iter().map(|constant| constant.map(|_| 1.0)).collect();
        let start = Estimate {
            tables: &tables,
            distinct: &distinct,
            domains,
            left: joined,
            order: Vec::new(),
            rows: 1.0,
            cost: 0.0,
        };
        let Estimate { order, cost, .. } = start.best();

        let mut filled: Vec<_> = constants.iter().map(Option::is_some).collect();
        let mut waiting: Vec<_> = guards.iter().map(|&guard| Check::Guard(guard)).collect();
        // The atoms that must be listed rule out more than the others, so they come first.
        waiting.extend((0..tables.len()).map(Check::Table));
        let due = |filled: &[bool], waiting: &mut Vec<Check>| -> Vec<_> {
            let is_due = |check: &mut Check| match check {
                Check::Guard(guard) => guard.slots.iter().all(|&slot| filled[slot]),
                Check::Table(table) => tables[*table].slots.iter().all(|&slot| filled[slot]),
            };
            waiting.extract_if(.., is_due).collect()
        };
        let (checks, mut levels) = (due(&filled, &mut waiting), Vec::new());
        for table in order {
            let columns = tables[table].slots.iter().copied().enumerate();
            let (known, free): (Vec<_>, Vec<_>) = columns.partition(|&(_, slot)| filled[slot]);
            let (repeats, fills) =
                free.into_iter().partition(|&(_, slot)| std::mem::replace(&mut filled[slot], true));
            let (columns, key): (Vec<_>, _) = known.into_iter().unzip();
            waiting.retain(|check| !matches!(check, Check::Table(other) if *other == table));
            let index = indexes.on(&tables[table].tuples, &columns);
            levels.push(Level { table, index, key, fills, repeats, checks: due(&filled, &mut waiting) });
        }
        Self { tables, checks, levels, cost }
    }
}

/// A join that is partly ordered.
#[derive(Clone)]
struct Estimate<'a> {
    tables: &'a [Table<'a>],
    /// How many constants each column of each table holds.
    distinct: &'a [Vec<f64>],
    /// How many constants each filled slot may hold.
    domains: Vec<Option<f64>>,
    left: Vec<usize>,
    order: Vec<usize>,
    rows: f64,
    cost: f64,
}

impl Estimate<'_> {
    fn best(mut self) -> Self {
        self.test_filled();
        let mut starts = self.left.clone();
        starts.sort_by(|&one, &other| self.matches(one).total_cmp(&self.matches(other)));
        let finished = starts.into_iter().take(MOST_STARTS).map(|start| {
            let (mut join, mut next) = (self.clone(), Some(start));
            while let Some(table) = next {
                join.scan(table);
                next = join
                    .left
                    .iter()
                    .copied()
                    .min_by(|&one, &other| join.matches(one).total_cmp(&join.matches(other)));
            }
            join
        });
        finished.min_by(|one, other| one.cost.total_cmp(&other.cost)).unwrap_or(self)
    }

    /// The rows of a table that are expected to agree with the filled slots.
    fn matches(&self, table: usize) -> f64 {
        let columns = self.tables[table].slots.iter().zip(&self.distinct[table]);
        let choices = columns.filter_map(|(&slot, &distinct)| Some(self.domains[slot]?.max(distinct)));
        self.tables[table].tuples.len() as f64 / choices.product::<f64>()
    }

    fn join(&mut self, table: usize) {
        self.cost += self.rows;
        self.rows *= self.matches(table);
        for (&slot, &distinct) in self.tables[table].slots.iter().zip(&self.distinct[table]) {
            self.domains[slot] = Some(self.domains[slot].map_or(distinct, |domain| domain.min(distinct)));
        }
    }

    fn scan(&mut self, table: usize) {
        self.join(table);
        self.cost += self.rows;
        self.order.push(table);
        self.left.retain(|&other| other != table);
        self.test_filled();
    }

    fn test_filled(&mut self) {
        let is_filled =
            |table: &mut usize| self.tables[*table].slots.iter().all(|&slot| self.domains[slot].is_some());
        for table in self.left.extract_if(.., is_filled).collect::<Vec<_>>() {
            // Real data are far from independent: they are full of triangles and of mirrored pairs.
            let before = self.rows;
            self.join(table);
            self.rows = (self.rows * before).sqrt();
        }
    }
}

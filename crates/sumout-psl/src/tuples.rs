//! Sets of tuples of constants, and indexes on some of their columns.

use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use smallvec::SmallVec;
use sumout_model::Ragged;

/// A constant, by its position among all of a database's.
pub(crate) type Symbol = u32;

/// A tuple that is being put together.
pub(crate) type Key = SmallVec<[Symbol; 8]>;

/// Distinct tuples of one width, numbered in the order of their arrival.
#[derive(Clone, Debug)]
pub(crate) struct Tuples {
    width: usize,
    cells: Vec<Symbol>,
    rows: HashTable<u32>,
}

#[inline]
fn hash<'a>(tuple: impl IntoIterator<Item = &'a Symbol>) -> u64 {
    let mix = |hash: u64, &symbol: &Symbol| {
        (hash ^ u64::from(symbol)).wrapping_mul(0xf135_7aea_2e62_a9c5).rotate_left(26)
    };
    tuple.into_iter().fold(0, mix)
}

#[inline]
fn is_at(cells: &[Symbol], row: u32, tuple: &[Symbol]) -> bool {
    // Tuples are short, so a loop beats a call of `memcmp`.
    cells[row as usize * tuple.len()..].iter().zip(tuple).all(|(own, other)| own == other)
}

impl Tuples {
    pub(crate) fn new(width: usize) -> Self {
        Self { width, cells: Vec::new(), rows: HashTable::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub(crate) fn get(&self, row: u32) -> &[Symbol] {
        &self.cells[row as usize * self.width..][..self.width]
    }

    #[inline]
    pub(crate) fn find(&self, tuple: &[Symbol]) -> Option<u32> {
        self.rows.find(hash(tuple), |&row| is_at(&self.cells, row, tuple)).copied()
    }

    /// The row of the tuple that some slots of a binding hold.
    #[inline]
    pub(crate) fn find_in(&self, slots: &[usize], binding: &[Symbol]) -> Option<u32> {
        let tuple = slots.iter().map(|&slot| &binding[slot]);
        let is_at = |&row: &u32| self.get(row).iter().zip(tuple.clone()).all(|(own, other)| own == other);
        self.rows.find(hash(tuple.clone()), is_at).copied()
    }

    /// The row of a tuple, and whether it is new.
    pub(crate) fn insert(&mut self, tuple: &[Symbol]) -> (u32, bool) {
        let (next, Self { width, cells, rows }) = (self.len() as u32, self);
        let rehash = |&row: &u32| hash(&cells[row as usize * *width..][..*width]);
        match rows.entry(hash(tuple), |&row| is_at(cells, row, tuple), rehash) {
            Entry::Occupied(known) => (*known.get(), false),
            Entry::Vacant(free) => {
                free.insert(next);
                cells.extend_from_slice(tuple);
                (next, true)
            }
        }
    }
}

/// The rows of some [`Tuples`], grouped by what they hold in some columns.
#[derive(Debug)]
pub(crate) struct Index {
    /// The projection on those columns.
    pub(crate) keys: Arc<Tuples>,
    /// The rows of each key, in order.
    pub(crate) groups: Ragged<u32>,
}

impl Index {
    pub(crate) fn new(tuples: &Tuples, columns: &[usize]) -> Self {
        let mut keys = Tuples::new(columns.len());
        let key = |row: u32| columns.iter().map(|&column| tuples.get(row)[column]).collect::<Key>();
        let groups: Vec<u32> = (0..tuples.len() as u32).map(|row| keys.insert(&key(row)).0).collect();
        let groups = Ragged::grouped(keys.len(), groups.iter().map(|&group| group as usize).zip(0..));
        Self { keys: Arc::new(keys), groups }
    }

    /// The rows whose key is what some slots of a binding hold.
    #[inline]
    pub(crate) fn rows(&self, slots: &[usize], binding: &[Symbol]) -> &[u32] {
        self.keys.find_in(slots, binding).map_or(&[], |group| &self.groups[group as usize])
    }
}

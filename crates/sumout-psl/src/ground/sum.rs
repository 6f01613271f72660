//! The atoms that a summed atom stands for, and how many they are.
//!
//! A filter that requires an atom, as `{B: Mentor(A, B)}` does, lists the few constants that can pass it. The sum runs
//! over those where they are fewer than its own atoms.

use std::sync::Arc;

use super::plan::Indexes;
use super::slots::{Filter, Pattern, Summand, Summed};
use crate::database::{Database, Relation};
use crate::syntax::Condition;
use crate::tuples::{Index, Key, Symbol, Tuples};

pub(super) struct Sum<'a> {
    database: &'a Database,
    pattern: &'a Pattern,
    /// The listed atoms, grouped by the arguments that are not summed.
    pub(super) groups: Arc<Index>,
    /// The slots of those arguments.
    pub(super) fixed: Vec<usize>,
    ranges: Vec<Range<'a>>,
}

/// What one summation variable runs over.
struct Range<'a> {
    summed: &'a Summed,
    /// For a closed predicate, the constants in its column among the atoms that match the constant arguments.
    candidates: Tuples,
    required: Option<Required<'a>>,
}

/// Atoms of which a filter requires one.
struct Required<'a>(Vec<Listing<'a>>);

/// An atom of a filter, indexed by all its arguments but the summation variable.
struct Listing<'a> {
    tuples: &'a Tuples,
    column: usize,
    index: Arc<Index>,
    key: Vec<usize>,
}

impl<'a> Required<'a> {
    fn of(filter: &Filter, slot: usize, database: &'a Database, indexes: &mut Indexes) -> Option<Self> {
        let of_part = |part| Self::of(part, slot, database, indexes);
        match filter {
            Condition::And(parts) => parts.iter().filter_map(of_part).min_by_key(Self::typical_length),
            Condition::Or(parts) => {
                let each: Vec<_> = parts.iter().map(of_part).collect::<Option<_>>()?;
                Some(Self(each.into_iter().flat_map(|required| required.0).collect()))
            }
            Condition::Atom(atom) => {
                let (own, others): (Vec<_>, Vec<_>) =
                    atom.slots.iter().copied().enumerate().partition(|cell| cell.1 == slot);
                let (&[(column, _)], tuples) = (&own[..], &database.relations[atom.relation].tuples) else {
                    return None;
                };
                let (columns, key): (Vec<_>, _) = others.into_iter().unzip();
                Some(Self(vec![Listing { tuples, column, index: indexes.on(tuples, &columns), key }]))
            }
            _ => None,
        }
    }

    fn typical_length(&self) -> usize {
        self.0.iter().map(|atom| atom.tuples.len() / atom.index.keys.len().max(1)).sum()
    }

    /// The constants that can pass the filter, if they are fewer than `most`.
    fn constants(&self, binding: &[Symbol], most: usize) -> Option<Key> {
        let mut constants = Key::new();
        for Listing { tuples, column, index, key } in &self.0 {
            let rows = Some(index.rows(key, binding)).filter(|rows| constants.len() + rows.len() < most)?;
            constants.extend(rows.iter().map(|&row| tuples.get(row)[*column]));
        }
        if self.0.len() > 1 {
            constants.sort_unstable();
            constants.dedup();
        }
        Some(constants)
    }
}

impl<'a> Sum<'a> {
    pub(super) fn new(
        summand: &'a Summand,
        constants: &[Option<Symbol>],
        database: &'a Database,
        indexes: &mut Indexes,
    ) -> Self {
        let (pattern, relation) = (&summand.pattern, &database.relations[summand.pattern.relation]);
        let is_fixed = |cell: &(usize, usize)| summand.summed.iter().all(|summed| summed.column != cell.0);
        let (columns, fixed): (Vec<_>, _) =
            pattern.slots.iter().copied().enumerate().filter(is_fixed).unzip();
        let matches = |tuple: &&[Symbol]| {
            pattern
                .slots
                .iter()
                .zip(*tuple)
                .all(|(&slot, &own)| constants[slot].is_none_or(|constant| constant == own))
        };
        let range = |summed: &'a Summed| {
            let mut candidates = Tuples::new(1);
            if !relation.is_open {
                let listed = (0..relation.tuples.len() as u32).map(|row| relation.tuples.get(row));
                listed.filter(matches).for_each(|tuple| _ = candidates.insert(&[tuple[summed.column]]));
            }
            let required = summed
                .filter
                .as_ref()
                .and_then(|filter| Required::of(filter, summed.slot, database, indexes));
            Range { summed, candidates, required }
        };
        let ranges = summand.summed.iter().map(range).collect();
        Self { database, pattern, groups: indexes.on(&relation.tuples, &columns), fixed, ranges }
    }

    fn relation(&self) -> &Relation {
        &self.database.relations[self.pattern.relation]
    }

    /// Visits the rows of a group that pass the filters. Gives the number of rows that it looked at.
    pub(super) fn visit(&self, group: u32, binding: &mut [Symbol], mut visit: impl FnMut(u32)) -> usize {
        let (rows, tuples) = (&self.groups.groups[group as usize], &self.relation().tuples);
        if let [only] = &self.ranges[..]
            && let Some(few) =
                only.required.as_ref().and_then(|required| required.constants(binding, rows.len()))
        {
            let looked_at = few.len();
            for constant in few {
                if only.admits(constant, binding, self.database) {
                    tuples.find_in(&self.pattern.slots, binding).map(&mut visit);
                }
            }
            return looked_at;
        }
        for &row in rows {
            let tuple = tuples.get(row);
            if self
                .ranges
                .iter()
                .all(|range| range.admits(tuple[range.summed.column], binding, self.database))
            {
                visit(row);
            }
        }
        rows.len()
    }

    /// The number of summands, of which `listed` are listed. Those of a closed predicate count even if unlisted.
    pub(super) fn size(&self, listed: usize, binding: &mut [Symbol], work: &mut usize) -> f64 {
        if self.relation().is_open {
            return listed as f64;
        }
        self.ranges.iter().map(|range| range.size(binding, self.database, work) as f64).product()
    }
}

impl Range<'_> {
    /// Puts a constant in the variable's slot, and tests the filter.
    #[inline]
    fn admits(&self, constant: Symbol, binding: &mut [Symbol], database: &Database) -> bool {
        binding[self.summed.slot] = constant;
        self.summed.filter.as_ref().is_none_or(|filter| holds(filter, binding, database))
    }

    fn size(&self, binding: &mut [Symbol], database: &Database, work: &mut usize) -> usize {
        let few =
            self.required.as_ref().and_then(|required| required.constants(binding, self.candidates.len()));
        let is_kept = |&constant: &Symbol| {
            *work += 1;
            self.candidates.find(&[constant]).is_some() && self.admits(constant, binding, database)
        };
        match few {
            Some(few) => few.into_iter().filter(is_kept).count(),
            None if self.summed.filter.is_none() => self.candidates.len(),
            None => (0..self.candidates.len() as u32)
                .map(|row| self.candidates.get(row)[0])
                .filter(is_kept)
                .count(),
        }
    }
}

fn holds(filter: &Filter, binding: &[Symbol], database: &Database) -> bool {
    match filter {
        Condition::Atom(atom) => {
            let relation = &database.relations[atom.relation];
            relation
                .tuples
                .find_in(&atom.slots, binding)
                .is_some_and(|row| relation.observed[row as usize] > 0.0)
        }
        Condition::Comparison(guard) => guard.holds(binding, &database.symbols),
        Condition::Not(inner) => !holds(inner, binding, database),
        Condition::And(parts) => parts.iter().all(|part| holds(part, binding, database)),
        Condition::Or(parts) => parts.iter().any(|part| holds(part, binding, database)),
    }
}

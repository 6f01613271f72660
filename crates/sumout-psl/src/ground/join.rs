//! Runs a planned join, or one share of it.

use sumout_model::{Budget, Result};

use super::plan::{Check, Plan, Role, Scan};
use crate::database::Symbols;
use crate::tuples::Symbol;

/// The row of an atom that is not listed.
pub(super) const UNLISTED: u32 = u32::MAX;

/// An observation so near to 0 or 1 satisfies a clause, as it does in PSL.
const SATISFIED: f64 = 1e-4;

/// The rows that are visited between looks at the clock.
const ROWS_PER_CHECK: usize = 1 << 14;

/// One solution of a join.
pub(super) struct Substitution {
    /// The constant in each slot.
    pub(super) binding: Vec<Symbol>,
    /// The row of each table.
    pub(super) rows: Vec<u32>,
    /// The rows visited since the last look at the clock.
    pub(super) work: usize,
}

pub(super) struct Join<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) symbols: &'a Symbols,
    pub(super) budget: &'a Budget,
}

impl Role<'_> {
    #[inline]
    fn admits(self, row: u32) -> bool {
        match self {
            Self::Listed => row != UNLISTED,
            Self::Negated(observed) => {
                row != UNLISTED && observed.get(row as usize).is_none_or(|&value| value > SATISFIED)
            }
            Self::Plain(observed) => observed.get(row as usize).is_none_or(|&value| value < 1.0 - SATISFIED),
        }
    }
}

/// The way to run a loop that has the fewest rows, with those rows.
#[inline]
fn shortest<'a>(choices: &'a [Scan], binding: &[Symbol]) -> (&'a Scan, &'a [u32]) {
    let with_rows = |scan: &'a Scan| (scan, scan.index.rows(&scan.key, binding));
    let mut best = with_rows(&choices[0]);
    for scan in &choices[1..] {
        if best.1.len() > 1 {
            best = std::cmp::min_by_key(best, with_rows(scan), |choice| choice.1.len());
        }
    }
    best
}

impl Join<'_> {
    /// Visits the solutions in one of `shares` shares of the outermost loop. All shares, in order, are the whole.
    pub(super) fn run(
        &self,
        share: usize,
        shares: usize,
        visit: &mut impl FnMut(&mut Substitution) -> Result<()>,
    ) -> Result<()> {
        let binding = self.plan.constants.iter().map(|constant| constant.unwrap_or_default()).collect();
        let mut state = Substitution { binding, rows: vec![UNLISTED; self.plan.tables.len()], work: 0 };
        if !self.passes(&self.plan.checks, &mut state) {
            return Ok(());
        }
        let Some((first, rest)) = self.plan.levels.split_first() else {
            return if share == 0 { visit(&mut state) } else { Ok(()) };
        };
        let (first, rows) = shortest(first, &state.binding);
        let own = &rows[rows.len() * share / shares..rows.len() * (share + 1) / shares];
        self.scan(first, own, rest, &mut state, visit)
    }

    fn scan(
        &self,
        level: &Scan,
        rows: &[u32],
        inner: &[Vec<Scan>],
        state: &mut Substitution,
        visit: &mut impl FnMut(&mut Substitution) -> Result<()>,
    ) -> Result<()> {
        let table = &self.plan.tables[level.table];
        for &row in rows {
            state.work += 1;
            if state.work > ROWS_PER_CHECK {
                state.work = 0;
                self.budget.check()?;
            }
            if !table.role.admits(row) {
                continue;
            }
            let tuple = table.tuples.get(row);
            level.fills.iter().for_each(|&(column, slot)| state.binding[slot] = tuple[column]);
            state.rows[level.table] = row;
            let repeats = level.repeats.iter().all(|&(column, slot)| state.binding[slot] == tuple[column]);
            if !repeats || !self.passes(&level.checks, state) {
                continue;
            }
            match inner.split_first() {
                Some((next, rest)) => {
                    let (next, rows) = shortest(next, &state.binding);
                    self.scan(next, rows, rest, state, visit)?;
                }
                None => visit(state)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn passes(&self, checks: &[Check], state: &mut Substitution) -> bool {
        checks.iter().all(|check| match *check {
            Check::Guard(ref guard) => guard.holds(&state.binding, self.symbols),
            Check::Table(at) => {
                let table = &self.plan.tables[at];
                state.rows[at] = table.tuples.find_in(&table.slots, &state.binding).unwrap_or(UNLISTED);
                table.role.admits(state.rows[at])
            }
        })
    }
}

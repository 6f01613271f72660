//! What a two-by-two table asks of its variables, and the swaps of labels that make every table attract.

use sumout_model::VarId;

use super::network::{Edge, least};
use crate::parities::Parities;
use crate::problem::FORBIDDEN;
use crate::rounding::slack;

/// A table as the sum of a cost for each row, a cost for each column, and a remainder.
pub(super) struct Coupling {
    rows: [f64; 2],
    columns: [f64; 2],
    /// No entry is negative, and one of the two diagonals is zero.
    remainder: [f64; 4],
}

impl Coupling {
    /// Takes out the least of each row and then of each column. Unlike other splits, this one never adds a
    /// huge cost in one place to take it off in another.
    #[inline]
    pub fn new([a, b, c, d]: [f64; 4]) -> Self {
        let rows = [least(a, b), least(c, d)];
        // With a row forbidden, the other is a cost of the columns.
        match rows {
            [FORBIDDEN, _] => return Self { rows: [FORBIDDEN, 0.0], columns: [c, d], remainder: [0.0; 4] },
            [_, FORBIDDEN] => return Self { rows: [0.0, FORBIDDEN], columns: [a, b], remainder: [0.0; 4] },
            _ => {}
        }
        let [a, b, c, d] = [a - rows[0], b - rows[0], c - rows[1], d - rows[1]];
        let columns = [least(a, c), least(b, d)];
        let above = |cost: f64, floor: f64| if cost > floor { cost - floor } else { 0.0 };
        let remainder =
            [above(a, columns[0]), above(b, columns[1]), above(c, columns[0]), above(d, columns[1])];
        Self { rows, columns, remainder }
    }

    /// The table as an edge. What it then charges for agreeing must be mere rounding, and is dropped.
    #[inline]
    pub fn edge(&self, first_swapped: bool, second_swapped: bool) -> Edge {
        let [a, b, c, d] = self.remainder;
        Edge {
            capacities: by_side(if first_swapped == second_swapped { [b, c] } else { [a, d] }, first_swapped),
            sides: [by_side(self.rows, first_swapped), by_side(self.columns, second_swapped)],
        }
    }
}

/// Orders the costs of a variable's two labels as those of the source's side and the sink's.
#[inline]
pub(super) fn by_side([zero, one]: [f64; 2], swapped: bool) -> [f64; 2] {
    if swapped { [one, zero] } else { [zero, one] }
}

/// Whether a table charges for agreeing rather than for disagreeing; `None` if neither, beyond rounding.
#[inline]
fn repels(table: [f64; 4]) -> Option<bool> {
    let [a, b, c, d] = Coupling::new(table).remainder;
    (a + b + c + d > slack(table.iter().map(|cost| cost.abs()).sum())).then_some(a + d > 0.0)
}

/// For each variable, whether to swap its labels so that no table repels; `None` if a cycle is frustrated.
pub(super) fn swaps(variables: usize, ends: &[[VarId; 2]], tables: &[[f64; 4]]) -> Option<Vec<bool>> {
    let plainly_attracts = |&[a, b, c, d]: &[f64; 4]| a <= b && d <= c;
    if tables.iter().all(|table| plainly_attracts(table) || repels(*table) != Some(true)) {
        return Some(vec![false; variables]);
    }
    let mut sets = Parities::new(variables);
    for ([first, second], &table) in ends.iter().zip(tables) {
        if repels(table).is_some_and(|repels| !sets.tie(first.0, second.0, repels)) {
            return None;
        }
    }
    Some((0..variables as u32).map(|variable| sets.root(variable).1).collect())
}

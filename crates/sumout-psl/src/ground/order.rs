//! The order of a join's loops: greedy, by the fewest rows expected if columns were independent, and tried from several
//! first tables.

use super::plan::{Indexes, Table};
use crate::tuples::Symbol;

/// The most tables that are tried as the first.
const MOST_STARTS: usize = 12;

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

/// The tables to loop over, outermost first, and the rows that the loops are expected to visit.
pub(super) fn order(
    tables: &[Table],
    constants: &[Option<Symbol>],
    indexes: &mut Indexes,
) -> (Vec<usize>, f64) {
    let left: Vec<_> = (0..tables.len()).filter(|&at| tables[at].must_be_listed()).collect();
    let mut distinct = vec![Vec::new(); tables.len()];
    for &at in &left {
        let count = |column| indexes.on(&tables[at].tuples, &[column]).keys.len().max(1) as f64;
        distinct[at] = (0..tables[at].slots.len()).map(count).collect();
    }
    let domains = constants.iter().map(|constant| constant.map(|_| 1.0)).collect();
    let best =
        Estimate { tables, distinct: &distinct, domains, left, order: Vec::new(), rows: 1.0, cost: 0.0 }
            .best();
    (best.order, best.cost)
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

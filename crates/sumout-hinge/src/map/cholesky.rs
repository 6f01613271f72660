//! The Newton system `(D + Σ w · a aᵀ) x = b` of a block, by a sparse LDLᵀ in approximate minimum degree order.
//!
//! A short row is multiplied out. A long one would make the matrix dense, so it gets an unknown of its own, with the
//! diagonal entry `-1/w`. The matrix is then quasi-definite, and any order factors it (Vanderbei, 1995).

use sumout_model::{Budget, Bytes, Form, Ragged, Result};

use crate::block::Block;
use crate::field::terms;

/// A row with more reals than this is long.
const LONG: usize = 24;

/// A pivot keeps this share of its diagonal entry, below which it would be rounding.
const LEAST_PIVOT: f64 = 1e-14;

/// An order of the unknowns, with what it will cost.
#[derive(Clone)]
pub(crate) struct Ordering {
    /// The entries below the diagonal, by column, in that order.
    pattern: Ragged<u32>,
    /// The place of each real, and then of each long row.
    places: Vec<u32>,
    pub operations: f64,
    pub memory: Bytes,
}

fn is_long(row: Form<'_>) -> bool {
    row.reals.len() > LONG
}

/// Calls `entry` with two unknowns and a value for each entry off the diagonal that a row makes at unit weight.
#[inline]
fn entries(row: Form<'_>, next_long: &mut usize, mut entry: impl FnMut(usize, usize, f64)) {
    if is_long(row) {
        terms(row).for_each(|(real, coefficient)| entry(real.index(), *next_long, coefficient));
        *next_long += 1;
        return;
    }
    for (at, (first, a)) in terms(row).enumerate() {
        terms(row).skip(at + 1).for_each(|(second, b)| entry(first.index(), second.index(), a * b));
    }
}

impl Ordering {
    /// Whether the factor fits beside that of another thread, and its positions in 32 bits.
    pub fn fits(&self, budget: &Budget) -> bool {
        self.memory.0 < budget.memory.0.min(5e10) / 2.0
    }

    pub fn new(block: &Block) -> Self {
        let (mut pairs, mut size) = (Vec::new(), block.len());
        block.rows.iter().for_each(|row| entries(row, &mut size, |a, b, _| pairs.push((a as u32, b as u32))));
        let products = pairs.len() as f64;
        pairs.extend((0..size as u32).map(|own| (own, own)));
        pairs.sort_unstable();
        pairs.dedup();
        let (places, fill, operations) = if size <= 12 {
            ((0..size).collect(), size * size / 2, size.pow(3) / 6)
        } else {
            let lower = Ragged::grouped(size, pairs.iter().map(|&(a, b)| (a as usize, b as usize)));
            let starts: Vec<_> = (0..=size).map(|column| lower.start(column)).collect();
            let (_, places, facts) = amd::order(size, &starts, lower.items(), &amd::Control::default())
                .expect("the pattern is sorted and in range");
            (places, facts.lnz, facts.n_mult_subs_ldl)
        };
        let places: Vec<_> = places.into_iter().map(|place: usize| place as u32).collect();
        let placed = pairs.iter().filter(|(a, b)| a != b).map(|&(a, b)| {
            let (a, b) = (places[a as usize], places[b as usize]);
            (a.min(b) as usize, a.max(b))
        });
        Self {
            pattern: Ragged::grouped(size, placed),
            places,
            operations: operations as f64 + 4.0 * products + 16.0 * fill as f64,
            memory: Bytes(24.0 * fill as f64 + 4.0 * products + 200.0 * block.losses.len() as f64),
        }
    }
}

pub(crate) struct Cholesky<'a> {
    block: &'a Block,
    places: Vec<u32>,
    /// The rows of each column of L.
    columns: Ragged<u32>,
    /// For each row of L, its columns, and where in `values` it meets them.
    rows: Ragged<(u32, u32)>,
    /// Where in `values` each call of [`entries`] goes.
    targets: Vec<u32>,
    values: Vec<f64>,
    pivots: Vec<f64>,
    work: Vec<f64>,
}

impl<'a> Cholesky<'a> {
    pub fn new(block: &'a Block, Ordering { pattern, places, .. }: Ordering) -> Self {
        let size = places.len();
        // A column has its own entries, and those of its children in the elimination tree.
        let (mut columns, mut children) = (Ragged::<u32>::default(), vec![Vec::new(); size]);
        let (mut seen, mut found) = (vec![usize::MAX; size], Vec::new());
        for column in 0..size {
            let inherited = std::mem::take(&mut children[column]);
            let inherited = inherited.iter().flat_map(|&child: &usize| &columns[child][1..]);
            let is_new = |row: &&u32| std::mem::replace(&mut seen[**row as usize], column) != column;
            found.extend(inherited.chain(&pattern[column]).filter(is_new));
            found.sort();
            found.first().inspect(|&&parent: &&u32| children[parent as usize].push(column));
            columns.push(found.drain(..));
        }
        let meetings = (0..size).flat_map(|column| {
            let own = columns[column].iter().zip(columns.start(column) as u32..);
            own.map(move |(&row, at)| (row as usize, (column as u32, at)))
        });
        let (rows, mut targets, mut next_long) = (Ragged::grouped(size, meetings), Vec::new(), block.len());
        for row in block.rows.iter() {
            entries(row, &mut next_long, |a, b, _| {
                let (column, row) = (places[a].min(places[b]) as usize, places[a].max(places[b]));
                targets
                    .push((columns.start(column) + columns[column].partition_point(|&own| own < row)) as u32);
            });
        }
        let (values, zeros) = (vec![0.0; columns.items().len()], vec![0.0; size]);
        Self { block, places, columns, rows, targets, values, pivots: zeros.clone(), work: zeros }
    }

    /// Factors the matrix with a positive entry of D for each real, and a weight for each row.
    pub fn factor(&mut self, diagonal: &[f64], weights: &[f64], budget: &Budget) -> Result<()> {
        let Self { block, places, columns, rows, targets, values, pivots, work } = self;
        values.fill(0.0);
        diagonal.iter().zip(&*places).for_each(|(&own, &place)| pivots[place as usize] = own);
        let (mut target, mut next_long) = (0, block.len());
        for (row, &weight) in block.rows.iter().zip(weights) {
            if is_long(row) {
                pivots[places[next_long] as usize] = -1.0 / weight.max(1e-100);
            } else {
                terms(row).for_each(|(real, a)| pivots[places[real.index()] as usize] += weight * a * a);
            }
            let times = if is_long(row) { 1.0 } else { weight };
            entries(row, &mut next_long, |_, _, value| {
                values[targets[target] as usize] += times * value;
                target += 1;
            });
        }
        for column in 0..pivots.len() {
            if column % 64 == 63 {
                budget.check()?;
            }
            let (mut pivot, mut size) = (pivots[column], pivots[column].abs());
            for &(earlier, at) in &rows[column] {
                let (at, end) = (at as usize, columns.start(earlier as usize + 1));
                let times = values[at] * pivots[earlier as usize];
                pivot -= times * values[at];
                size += (times * values[at]).abs();
                scatter(work, &columns.items()[at + 1..end], times, &values[at + 1..end]);
            }
            let sign = pivots[column].signum();
            pivots[column] = sign * (sign * pivot).max(LEAST_PIVOT * size);
            for (&row, value) in columns[column].iter().zip(&mut values[columns.start(column)..]) {
                *value = (*value - std::mem::take(&mut work[row as usize])) / pivots[column];
            }
        }
        Ok(())
    }

    /// Solves `D x + Σ y · a = b` with `y = w · (a · x + r)` for each row. Replaces `b` by `x`, and each `r` by its `y`.
    ///
    /// The `y` of a long row is its own unknown. From `x` it would have the rounding of `a · x`, times a huge weight.
    pub fn solve(&mut self, vector: &mut [f64], offsets: &mut [f64], weights: &[f64]) {
        let Self { block, places, columns, values, pivots, work, .. } = self;
        let long_places = || places[block.len()..].iter().map(|&place| place as usize);
        let mut next_long = long_places();
        for ((row, offset), weight) in block.rows.iter().zip(&*offsets).zip(weights) {
            match is_long(row).then(|| next_long.next()).flatten() {
                Some(place) => work[place] = -offset,
                None => terms(row).for_each(|(real, by)| vector[real.index()] -= weight * offset * by),
            }
        }
        vector.iter().zip(&*places).for_each(|(&own, &place)| work[place as usize] = own);
        let column = |at: usize| (&columns[at], &values[columns.start(at)..columns.start(at + 1)]);
        for at in 0..pivots.len() {
            let ((rows, values), times) = (column(at), -work[at]);
            scatter(work, rows, times, values);
        }
        for at in (0..pivots.len()).rev() {
            let (rows, values) = column(at);
            let known: f64 = rows.iter().zip(values).map(|(&row, value)| value * work[row as usize]).sum();
            work[at] = work[at] / pivots[at] - known;
        }
        vector.iter_mut().zip(&*places).for_each(|(own, &place)| *own = work[place as usize]);
        let mut next_long = long_places();
        for ((row, offset), weight) in block.rows.iter().zip(offsets).zip(weights) {
            *offset = match is_long(row).then(|| next_long.next()).flatten() {
                Some(place) if *weight > 0.0 => work[place],
                _ => weight * terms(row).fold(*offset, |sum, (real, by)| sum + by * vector[real.index()]),
            };
        }
        work.fill(0.0);
    }
}

/// Adds a multiple of a sparse column. The last columns of a factor are dense, and their loop is vectorised.
#[inline]
fn scatter(sums: &mut [f64], rows: &[u32], times: f64, values: &[f64]) {
    match *rows {
        [first, .., last] if (last - first) as usize + 1 == rows.len() => {
            sums[first as usize..].iter_mut().zip(values).for_each(|(sum, value)| *sum += times * value);
        }
        _ => rows.iter().zip(values).for_each(|(&row, value)| sums[row as usize] += times * value),
    }
}

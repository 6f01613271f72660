//! Coordinates in which a symmetric matrix is the identity, by Cholesky's method with pivoting.
//!
//! The factorisation stops where what is left of the diagonal is negligible. The remaining axes are then directions
//! along which the matrix is flat, or curves the wrong way, and they keep the scale that they were given.

use super::matrix::{Matrix, add_multiple, dot};

pub(crate) struct Whitening {
    /// The row of the matrix at each position.
    order: Vec<usize>,
    /// The factor's row at each position, left of its diagonal. Those of a diagonal matrix are empty.
    rows: Vec<Vec<f64>>,
    diagonal: Vec<f64>,
    /// The axes before this one have a curvature of 1.
    pub rank: usize,
}

impl Whitening {
    /// What is left of a diagonal entry is negligible below `floor` times its positive `scale`.
    pub fn new(matrix: &Matrix, scales: &[f64], floor: f64) -> Self {
        let size = matrix.size();
        let mut left: Vec<f64> = (0..size).map(|at| matrix.get(at, at)).collect();
        let mut own =
            Self { order: (0..size).collect(), rows: vec![Vec::new(); size], diagonal: Vec::new(), rank: 0 };
        if !matrix.is_dense() {
            own.order.sort_by_key(|&row| left[row] <= floor * scales[row]);
        }
        for at in 0..size {
            let share = |position: usize| left[own.order[position]] / scales[own.order[position]];
            let candidates = at..if matrix.is_dense() { size } else { at + 1 };
            let best = candidates.rev().max_by(|&a, &b| share(a).total_cmp(&share(b))).unwrap_or(at);
            if share(best) <= floor || share(best).is_nan() {
                break;
            }
            own.order.swap(at, best);
            own.rows.swap(at, best);
            let (pivot, (done, later)) = (own.order[at], own.rows.split_at_mut(at + 1));
            let root = left[pivot].sqrt();
            for (row, &other) in later.iter_mut().zip(&own.order[at + 1..]).take_while(|_| matrix.is_dense())
            {
                let entry = (matrix.get(other, pivot) - dot(row, &done[at])) / root;
                row.push(entry);
                left[other] -= entry * entry;
            }
            own.diagonal.push(root);
        }
        own.rank = own.diagonal.len();
        own.diagonal.extend(own.order[own.rank..].iter().map(|&row| scales[row].sqrt()));
        own
    }

    /// Relative to the matrix's own diagonal.
    pub fn of(matrix: &Matrix, floor: f64) -> Self {
        let scale = |at| Some(matrix.get(at, at)).filter(|&own| own > 0.0).unwrap_or(1.0);
        Self::new(matrix, &(0..matrix.size()).map(scale).collect::<Vec<_>>(), floor)
    }

    pub fn size(&self) -> usize {
        self.order.len()
    }

    /// The least curvature that the factorisation met, or 1.
    pub fn least_pivot(&self) -> f64 {
        self.diagonal[..self.rank].iter().fold(1.0, |least, own| least.min(own * own))
    }

    /// Of a matrix of full rank.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.diagonal.iter().map(|own| own.ln()).sum::<f64>()
    }

    /// The rows of the matrix that are past the rank.
    pub fn left_over(&self) -> impl Iterator<Item = usize> {
        self.order[self.rank..].iter().copied()
    }

    /// A gradient, in these coordinates.
    pub fn reduce(&self, gradient: &[f64]) -> Vec<f64> {
        let mut reduced = Vec::with_capacity(self.size());
        for ((&own, row), diagonal) in self.order.iter().zip(&self.rows).zip(&self.diagonal) {
            reduced.push((gradient[own] - dot(row, &reduced)) / diagonal);
        }
        reduced
    }

    /// A step in these coordinates, in the original ones.
    pub fn expand(&self, step: &[f64]) -> Vec<f64> {
        let (mut rest, mut expanded) = (step.to_vec(), vec![0.0; self.size()]);
        for at in (0..self.size()).rev() {
            if rest[at] != 0.0 {
                let own = rest[at] / self.diagonal[at];
                expanded[self.order[at]] = own;
                add_multiple(&mut rest, -own, &self.rows[at]);
            }
        }
        expanded
    }

    /// One axis, in the original coordinates.
    pub fn axis(&self, axis: usize) -> Vec<f64> {
        self.expand(&(0..self.size()).map(|at| f64::from(at == axis)).collect::<Vec<_>>())
    }

    /// The inverse of the matrix times a vector, with nothing along the flat axes.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut reduced = self.reduce(vector);
        reduced[self.rank..].fill(0.0);
        self.expand(&reduced)
    }

    /// A direction along which the matrix is below `-floor`, among the axes past the rank and their pairs.
    pub fn negative_direction(&self, matrix: &Matrix, floor: f64) -> Option<Vec<f64>> {
        let rest = |a: usize, b: usize| {
            (matrix.get(self.order[a], self.order[b]) - dot(&self.rows[a], &self.rows[b]))
                / (self.diagonal[a] * self.diagonal[b])
        };
        let pairs = (self.rank..self.size()).flat_map(|a| (self.rank..=a).map(move |b| (a, b)));
        let curvature = |(a, b)| {
            let cross = if a == b { 0.0 } else { rest(a, b).abs() };
            ((rest(a, a) + rest(b, b)) / 2.0 - cross, a, b)
        };
        let (_, a, b) =
            pairs.map(curvature).filter(|own| own.0 < -floor).min_by(|x, y| x.0.total_cmp(&y.0))?;
        let mut step = vec![0.0; self.size()];
        (step[b], step[a]) = (-rest(a, b).signum(), 1.0);
        Some(self.expand(&step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_singular_matrix_is_solved_and_its_flat_axis_found() {
        let mut matrix = Matrix::zeros(3);
        matrix.add_outer(1.0, &[1.0, 2e3, 0.0]);
        matrix.add_outer(3.0, &[0.0, 1e3, 1.0]);
        let whitening = Whitening::of(&matrix, 1e-12);
        assert_eq!(whitening.rank, 2);
        assert!(matrix.times(&whitening.axis(2)).iter().all(|own| own.abs() < 1e-9));
        let wanted = matrix.times(&[1.0, -1.0, 2.0]);
        let found = matrix.times(&whitening.solve(&wanted));
        assert!(found.iter().zip(&wanted).all(|(a, b)| (a / b - 1.0).abs() < 1e-12));
    }

    #[test]
    fn a_saddle_with_a_zero_diagonal_has_a_way_down() {
        let matrix = Matrix::from_fn(2, |row, column| f64::from(row != column));
        let direction = Whitening::of(&matrix, 1e-9).negative_direction(&matrix, 1e-9).unwrap();
        assert!(dot(&direction, &matrix.times(&direction)) < -1.0);
    }
}

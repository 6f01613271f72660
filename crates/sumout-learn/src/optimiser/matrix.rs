//! Symmetric matrices with a row for each parameter, and the covariance of many vectors.

use std::borrow::Cow;

/// The most parameters whose matrices are held whole. Past that, only diagonals are.
pub(crate) const MAX_DENSE: usize = 2000;

/// A symmetric matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    size: usize,
    /// Row by row, or just the diagonal.
    entries: Vec<f64>,
}

impl Matrix {
    /// Zeros, with room for only the diagonal if there are more than 2,000 rows.
    pub fn zeros(size: usize) -> Self {
        Self { size, entries: vec![0.0; if size > MAX_DENSE { size } else { size * size }] }
    }

    /// The matrix with these entries, as far as it has room for them.
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let entries = match size {
            ..=MAX_DENSE => (0..size * size).map(|at| entry(at / size, at % size)).collect(),
            _ => (0..size).map(|at| entry(at, at)).collect(),
        };
        Self { size, entries }
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it holds more than its diagonal.
    pub fn is_dense(&self) -> bool {
        self.size <= MAX_DENSE
    }

    /// One entry.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        match self.is_dense() {
            true => self.entries[row * self.size + column],
            false if row == column => self.entries[row],
            false => 0.0,
        }
    }

    /// An entry of the diagonal, to be changed.
    pub fn diagonal_mut(&mut self, at: usize) -> &mut f64 {
        let stride = if self.is_dense() { self.size + 1 } else { 1 };
        &mut self.entries[at * stride]
    }

    /// Adds a multiple of another of the same size.
    pub fn add(&mut self, scale: f64, other: &Self) {
        add_multiple(&mut self.entries, scale, &other.entries);
    }

    /// Multiplies every entry.
    #[must_use]
    pub fn scaled(mut self, by: f64) -> Self {
        self.entries.iter_mut().for_each(|entry| *entry *= by);
        self
    }

    /// Adds a multiple of the product of a vector with itself. Zeros in the vector cost little.
    pub fn add_outer(&mut self, scale: f64, vector: &[f64]) {
        let (size, is_dense) = (self.size, self.is_dense());
        for (row, &own) in vector.iter().enumerate().filter(|(_, own)| **own != 0.0) {
            match is_dense {
                true => add_multiple(&mut self.entries[row * size..][..size], scale * own, vector),
                false => self.entries[row] += scale * own * own,
            }
        }
    }

    /// Adds a multiple of one row to a vector.
    pub(crate) fn add_row(&self, row: usize, scale: f64, sum: &mut [f64]) {
        match self.is_dense() {
            true => add_multiple(sum, scale, &self.entries[row * self.size..]),
            false => sum[row] += scale * self.entries[row],
        }
    }

    /// Its product with a vector.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        match self.is_dense() {
            true => self.entries.chunks(self.size.max(1)).map(|row| dot(row, vector)).collect(),
            false => self.entries.iter().zip(vector).map(|(entry, own)| entry * own).collect(),
        }
    }

    /// The rows and columns at some positions, which are sorted.
    pub(crate) fn restricted(&self, to: &[usize]) -> Cow<'_, Self> {
        if to.len() == self.size {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self::from_fn(to.len(), |row, column| self.get(to[row], to[column])))
    }
}

/// The covariance of some vectors. They are taken about the first, so that a large mean cancels nothing.
#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    count: f64,
    origin: Vec<f64>,
    sums: Vec<f64>,
    /// Up to the diagonal.
    products: Matrix,
    /// Vectors whose products are still to be added. A few at a time keep each row in the cache.
    pending: Vec<f64>,
}

impl Scatter {
    /// Of no vectors yet.
    pub fn new(size: usize) -> Self {
        let zeros = vec![0.0; size];
        Self {
            count: 0.0,
            origin: zeros.clone(),
            sums: zeros,
            products: Matrix::zeros(size),
            pending: Vec::new(),
        }
    }

    /// Adds a vector, and overwrites it.
    pub fn add(&mut self, vector: &mut [f64]) {
        if self.count == 0.0 {
            self.origin.copy_from_slice(vector);
        }
        self.count += 1.0;
        add_multiple(vector, -1.0, &self.origin);
        add_multiple(&mut self.sums, 1.0, vector);
        if !self.products.is_dense() {
            return self.products.add_outer(1.0, vector);
        }
        self.pending.extend_from_slice(vector);
        if self.pending.len() >= 16 * vector.len() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let size = self.products.size;
        for row in (0..size).take_while(|_| !self.pending.is_empty()) {
            for vector in self.pending.chunks(size).filter(|own| own[row] != 0.0) {
                add_multiple(&mut self.products.entries[row * size..][..=row], vector[row], vector);
            }
        }
        self.pending.clear();
    }

    /// The covariance, with the number of vectors as its divisor.
    pub fn covariance(mut self) -> Matrix {
        self.flush();
        let (share, sums) = (self.count.max(1.0).recip(), &self.sums);
        Matrix::from_fn(sums.len(), |a, b| {
            let (row, column) = (a.max(b), a.min(b));
            share * (self.products.get(row, column) - share * sums[row] * sums[column])
        })
    }
}

/// The inner product, in partial sums that the compiler vectorises.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, rest_a), (b, rest_b)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    rest_a.iter().zip(rest_b).map(|(a, b)| a * b).chain(sums).sum()
}

pub(crate) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

pub(crate) fn add_multiple(sum: &mut [f64], scale: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(sum, own)| *sum += scale * own);
}

/// `point + length * direction`.
pub(crate) fn moved(point: &[f64], length: f64, direction: &[f64]) -> Vec<f64> {
    point.iter().zip(direction).map(|(own, by)| own + length * by).collect()
}

//! One conditional table, in any format: each row given once, and rescaled to sum to 1.

use sumout_model::{Error, Model, Result, Tables, VarId, Variables};

/// The most entries that one file may imply without listing them, as by `default` rows or noisy-MAX nodes.
pub(crate) const MAX_IMPLIED_ENTRIES: usize = 1 << 26;

/// How far from 1 the sum of a row may be: 1%, and room for rounding so that 0.33 three times passes.
pub(crate) const SUM_TOLERANCE: f64 = 0.01 + 1e-12;

/// What the rows of a format may sum to.
#[derive(Clone, Copy, Default)]
pub(crate) enum Sums {
    /// They are probabilities.
    #[default]
    NearOne,
    /// They are proportions.
    Any,
}

impl Sums {
    /// What is wrong with a row of this sum.
    #[inline]
    pub(crate) fn fault(self, sum: f64) -> Option<String> {
        match self {
            Self::NearOne if (sum - 1.0).abs() > SUM_TOLERANCE => {
                Some(format!("sums to {}, which is not within 1% of 1", sum as f32))
            }
            Self::Any if !sum.is_normal() => Some(format!("sums to {sum}, so it gives no proportions")),
            _ => None,
        }
    }
}

/// Gathers the rows of one conditional table, in any order. Its buffers serve one table after another,
/// and grow only with what has been read.
#[derive(Default)]
pub(crate) struct Rows {
    sums: Sums,
    /// The parents, then the child.
    scope: Vec<VarId>,
    /// The states of the child.
    width: usize,
    /// The joint states of the parents.
    height: usize,
    /// The index of each row given, and its entries end to end.
    given: Vec<usize>,
    values: Vec<f64>,
    /// The entries of the rows that are not given; empty if there is no default.
    default: Vec<f64>,
    /// The entries of all tables so far that the file did not list.
    implied: usize,
    table: Vec<f64>,
}

impl Rows {
    pub(crate) fn new(sums: Sums) -> Self {
        Self { sums, ..Self::default() }
    }

    /// Starts a table whose scope is the parents, then the child.
    pub(crate) fn begin(&mut self, variables: &Variables, scope: &[VarId]) -> Result<()> {
        let entries = Tables::entries(variables, scope)?;
        self.width = Tables::entries(variables, &scope[scope.len() - 1..])?;
        self.height = entries / self.width;
        scope.clone_into(&mut self.scope);
        self.given.clear();
        self.values.clear();
        self.default.clear();
        Ok(())
    }

    /// Adds the row with this index, in which the last parent changes fastest.
    #[inline]
    pub(crate) fn add(&mut self, variables: &Variables, row: usize, values: &[f64]) -> Result<()> {
        let sum = self.sum(variables, Some(row), values)?;
        self.given.push(row);
        self.values.extend(values.iter().map(|value| value / sum));
        Ok(())
    }

    /// The number of rows of the table, and of entries in each.
    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.height, self.width)
    }

    /// The whole table, from entries in which the child changes fastest.
    pub(crate) fn rescaled(&self, variables: &Variables, mut values: Vec<f64>) -> Result<Vec<f64>> {
        self.check_count(variables, values.len())?;
        for (row, entries) in values.chunks_mut(self.width).enumerate() {
            let sum = self.sum(variables, Some(row), entries)?;
            entries.iter_mut().for_each(|entry| *entry /= sum);
        }
        Ok(values)
    }

    /// Adds the table to the model from such entries, in place of [`Self::finish`].
    pub(crate) fn finish_with(&self, model: &mut Model, values: Vec<f64>) -> Result<()> {
        model.add_table(&self.scope, &self.rescaled(&model.variables, values)?).map(drop)
    }

    /// Adds all rows, from entries in which the child changes slowest.
    pub(crate) fn add_columns(&mut self, variables: &Variables, values: &[f64]) -> Result<()> {
        self.check_count(variables, values.len())?;
        let mut entries = Vec::new();
        for row in 0..self.height {
            entries.clear();
            entries.extend(values[row..].iter().step_by(self.height));
            self.add(variables, row, &entries)?;
        }
        Ok(())
    }

    fn check_count(&self, variables: &Variables, found: usize) -> Result<()> {
        let needed = self.width * self.height;
        if found != needed {
            let table = self.name_table(variables);
            return Err(Error::invalid(format!("{table} needs {needed} entries, but has {found}")));
        }
        Ok(())
    }

    /// Counts the whole table against the limit on entries that are not listed. Call it before making them.
    pub(crate) fn imply_all(&mut self, variables: &Variables) -> Result<()> {
        self.imply(variables, self.height)
    }

    fn imply(&mut self, variables: &Variables, rows: usize) -> Result<()> {
        self.implied = self.implied.saturating_add(rows * self.width);
        if self.implied > MAX_IMPLIED_ENTRIES {
            return Err(Error::invalid(format!(
                "with {}, the file implies more than the limit of {MAX_IMPLIED_ENTRIES} entries that it does not list",
                self.name_table(variables)
            )));
        }
        Ok(())
    }

    /// Sets the entries of every row that is not given.
    pub(crate) fn set_default(&mut self, variables: &Variables, values: &[f64]) -> Result<()> {
        if !self.default.is_empty() {
            return Err(Error::invalid(format!("{} is given twice", self.name_row(variables, None))));
        }
        let sum = self.sum(variables, None, values)?;
        self.default.extend(values.iter().map(|value| value / sum));
        Ok(())
    }

    /// Adds the table to the model. `locate` ties an error to the row that was given so many rows in.
    pub(crate) fn finish(&mut self, model: &mut Model, locate: impl Fn(usize, Error) -> Error) -> Result<()> {
        let variables = &model.variables;
        let missing = self.height.saturating_sub(self.given.len());
        if missing > 0 && self.default.is_empty() {
            self.given.sort_unstable();
            let absent = (0..).find(|row| self.given.binary_search(row).is_err());
            let (row, found, needed) = (self.name_row(variables, absent), self.given.len(), self.height);
            return Err(Error::invalid(format!("{row} is missing: found {found} of {needed} rows")));
        }
        self.imply(variables, missing)?;
        // A row that is not yet placed starts with NaN, which no entry is.
        self.table.clear();
        self.table.resize(self.width * self.height, f64::NAN);
        for (position, (&row, values)) in
            self.given.iter().zip(self.values.chunks_exact(self.width)).enumerate()
        {
            if !self.table[row * self.width].is_nan() {
                let twice = format!("{} is given twice", self.name_row(variables, Some(row)));
                return Err(locate(position, Error::invalid(twice)));
            }
            self.table[row * self.width..][..self.width].copy_from_slice(values);
        }
        if missing > 0 {
            let unplaced = self.table.chunks_exact_mut(self.width).filter(|row| row[0].is_nan());
            unplaced.for_each(|row| row.copy_from_slice(&self.default));
        }
        model.add_table(&self.scope, &self.table).map(drop)
    }

    /// The rows given so far.
    pub(crate) fn len(&self) -> usize {
        self.given.len()
    }

    /// The sum of a row, after checking that and its length.
    #[inline]
    fn sum(&self, variables: &Variables, row: Option<usize>, values: &[f64]) -> Result<f64> {
        let sum: f64 = values.iter().sum();
        let fault = if values.len() != self.width {
            format!("needs {} entries, but has {}", self.width, values.len())
        } else if let Some(fault) = self.sums.fault(sum) {
            fault
        } else {
            return Ok(sum);
        };
        Err(Error::invalid(format!("{} {fault}", self.name_row(variables, row))))
    }

    fn name_table(&self, variables: &Variables) -> String {
        format!("the table of `{}`", variables.name(self.scope[self.scope.len() - 1]))
    }

    /// Names a row by its parents' states; `None` is the default row.
    #[cold]
    fn name_row(&self, variables: &Variables, row: Option<usize>) -> String {
        let table = self.name_table(variables);
        let Some(mut row) = row else { return format!("the default row of {table}") };
        let mut states = Vec::new();
        for &parent in self.scope.iter().rev().skip(1) {
            let (name, domain) = (variables.name(parent), variables.domain(parent));
            let count = domain.states().unwrap_or(1) as usize;
            states.push(format!("{name} = {}", domain.label((row % count) as u32)));
            row /= count;
        }
        states.reverse();
        if states.is_empty() { table } else { format!("the row ({}) of {table}", states.join(", ")) }
    }
}

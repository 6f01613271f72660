//! Rows of observations, such as a part of a table of data.

use std::ops::Range;

use crate::{Error, Evidence, Observation, Rational, Result, VarId, Variables, parse_rational, to_f64};

const MISSING: u32 = u32::MAX;

/// The value of a real.
#[derive(Clone, Debug)]
enum Value {
    Exact(Rational),
    /// The nearest double, and where the text is. Most work needs no fraction, which is slow to make.
    Decimal(f64, Range<usize>),
}

/// Rows of observations of the same variables. Any cell may be missing.
#[derive(Clone, Debug, Default)]
pub struct Cases {
    columns: Vec<VarId>,
    /// The number of states in each column; `None` for a real.
    states: Vec<Option<u32>>,
    rows: usize,
    /// Row by row: a state, a position in `values`, or `MISSING`.
    cells: Vec<u32>,
    values: Vec<Value>,
    /// The text of the decimals, end to end.
    decimals: String,
}

impl Cases {
    /// No rows yet. The columns must be distinct variables.
    pub fn new(variables: &Variables, columns: &[VarId]) -> Result<Self> {
        let mut is_column = vec![false; variables.len()];
        for column in columns {
            variables.check(*column)?;
            if std::mem::replace(&mut is_column[column.index()], true) {
                return Err(Error::invalid(format!("`{}` has two columns", variables.name(*column))));
            }
        }
        let states = columns.iter().map(|&column| variables.states(column)).collect();
        Ok(Self { columns: columns.to_vec(), states, ..Self::default() })
    }

    /// The variable of each column.
    pub fn columns(&self) -> &[VarId] {
        &self.columns
    }

    /// Whether both have the same columns, with as many states in each.
    pub fn is_like(&self, other: &Self) -> bool {
        self.columns == other.columns && self.states == other.states
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Removes all rows.
    pub fn clear(&mut self) {
        self.rows = 0;
        self.cells.clear();
        self.values.clear();
        self.decimals.clear();
    }

    /// Adds a row in which every cell is missing.
    pub fn add_row(&mut self) {
        self.rows += 1;
        self.cells.resize(self.rows * self.columns.len(), MISSING);
    }

    /// Fills a cell of the last row with a state, or with the value of a real.
    #[inline]
    pub fn observe(&mut self, column: usize, observation: Observation) -> Result<()> {
        let cell = match (observation, self.states.get(column).filter(|_| self.rows > 0)) {
            (Observation::State(state), Some(&Some(count))) if state < count => state,
            (Observation::Value(value), Some(None)) => {
                self.values.push(Value::Exact(value));
                self.values.len() as u32 - 1
            }
            (other, _) => {
                return Err(Error::invalid(format!("no cell in column {column} can hold {other:?}")));
            }
        };
        self.cells[(self.rows - 1) * self.columns.len() + column] = cell;
        Ok(())
    }

    /// Fills a real's cell of the last row with the exact value of a short decimal, such as `-1.25e-3`. It is several
    /// times as fast as [`Self::observe`]. For any other cell or text it does nothing, and gives `false`.
    #[inline]
    pub fn observe_decimal(&mut self, column: usize, text: &str) -> bool {
        const LONGEST: usize = 40;
        if self.rows == 0 || self.states.get(column) != Some(&None) || text.len() > LONGEST {
            return false;
        }
        // Such a text is within every limit of `parse_rational`.
        let Some(nearest) = text.parse().ok().filter(|nearest: &f64| nearest.is_normal()) else {
            return false;
        };
        self.cells[(self.rows - 1) * self.columns.len() + column] = self.values.len() as u32;
        self.values.push(Value::Decimal(nearest, self.decimals.len()..self.decimals.len() + text.len()));
        self.decimals.push_str(text);
        true
    }

    /// The state in each column of a row; `None` where it is missing, and for a real.
    #[inline]
    pub fn states(&self, row: usize) -> impl Iterator<Item = Option<u32>> {
        let cells = self.row(row).iter().zip(&self.states);
        cells.map(|(&cell, states)| (cell < states.unwrap_or(0)).then_some(cell))
    }

    /// The cells of a row as doubles: the index of a state, the value of a real, or NaN where it is missing.
    #[inline]
    pub fn numbers(&self, row: usize) -> impl Iterator<Item = f64> {
        self.row(row).iter().zip(&self.states).map(|(&cell, states)| match states {
            _ if cell == MISSING => f64::NAN,
            Some(_) => f64::from(cell),
            None => match &self.values[cell as usize] {
                Value::Exact(value) => to_f64(value),
                Value::Decimal(nearest, _) => *nearest,
            },
        })
    }

    /// The observations of a row.
    pub fn evidence(&self, variables: &Variables, row: usize) -> Result<Evidence> {
        let mut evidence = Evidence::default();
        for ((&variable, states), &cell) in self.columns.iter().zip(&self.states).zip(self.row(row)) {
            let observation = match states {
                _ if cell == MISSING => continue,
                Some(_) => Observation::State(cell),
                None => Observation::Value(match &self.values[cell as usize] {
                    Value::Exact(value) => value.clone(),
                    Value::Decimal(_, text) => parse_rational(&self.decimals[text.clone()])?,
                }),
            };
            evidence.observe(variables, variable, observation)?;
        }
        Ok(evidence)
    }

    #[inline]
    fn row(&self, row: usize) -> &[u32] {
        &self.cells[row * self.columns.len()..][..self.columns.len()]
    }
}

//! Tables of data, a column at a time: scored rows in, and samples out.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyFloat, PyList};
use rustc_hash::FxHashMap;
use sumout::{
    Answer, Budget, Cases, Column, Error, Marginal, Observation, Prediction, Rational, VarId, Variables,
    building,
};
use sumout_cli::Finding;

use crate::errors::{Outcome, invalid, respelt, warn};
use crate::model::Model;
use crate::questions::{Context, Setup};
use crate::report::Report;
use crate::{arrays, values};

const MISSING: u32 = u32::MAX;

/// What Python says of a table: each column's variable and cells, its rows, and the position of the first.
pub type Columns<'py> = (Vec<(u32, Bound<'py, PyList>)>, usize, usize);

/// The cells of a table, matched to their variables.
pub struct Table {
    pub columns: Vec<VarId>,
    cells: Vec<Cells>,
    pub rows: usize,
    first_row: usize,
}

enum Cells {
    States(Vec<u32>),
    Values(Vec<Option<Rational>>),
}

impl Table {
    pub fn read(
        variables: &Variables,
        (columns, rows, first_row): Columns<'_>,
        budget: &Budget,
    ) -> Outcome<Self> {
        let mut table = Self {
            columns: columns.iter().map(|own| VarId(own.0)).collect(),
            cells: Vec::new(),
            rows,
            first_row,
        };
        Cases::new(variables, &table.columns)?;
        for (variable, cells) in columns {
            if cells.len() != rows {
                let (name, found) = (variables.name(VarId(variable)), cells.len());
                return Err(invalid(format!(
                    "the table has {rows} rows, but the column of `{name}` has {found}"
                )));
            }
            table.cells.push(table.column(variables, VarId(variable), &cells, budget)?);
        }
        Ok(table)
    }

    fn column(
        &self,
        variables: &Variables,
        variable: VarId,
        cells: &Bound<'_, PyList>,
        budget: &Budget,
    ) -> Outcome<Cells> {
        /// A column holds few distinct objects as a rule, and each of so many is read once.
        const REMEMBERED: usize = 1 << 12;
        let check = |row: usize| -> Outcome<()> {
            if row.is_multiple_of(1 << 14) {
                cells.py().check_signals()?;
                budget.check()?;
            }
            Ok(())
        };
        let read = |row: usize, cell: &Bound<'_, PyAny>| -> Outcome<_> {
            Ok(values::cell(variables, variable, cell)?.map_err(|error| self.at_row(error, row))?)
        };
        if variables.is_real(variable) {
            let value = |(row, cell)| match check(row).and_then(|()| read(row, &cell))? {
                Some(Observation::Value(value)) => Ok(Some(value)),
                _ => Ok(None),
            };
            return cells.iter().enumerate().map(value).collect::<Outcome<_>>().map(Cells::Values);
        }
        let (mut states, mut known) = (Vec::with_capacity(cells.len()), FxHashMap::default());
        for (row, cell) in cells.iter().enumerate() {
            check(row)?;
            let key = match cell.cast_exact::<PyFloat>() {
                Ok(number) => (true, number.value().to_bits()),
                Err(_) => (false, cell.as_ptr().addr() as u64),
            };
            if let Some(&state) = known.get(&key) {
                states.push(state);
                continue;
            }
            let state = if let Some(Observation::State(state)) = read(row, &cell)? { state } else { MISSING };
            known.extend((known.len() < REMEMBERED).then_some((key, state)));
            states.push(state);
        }
        Ok(Cells::States(states))
    }

    /// Says which row is at fault, and keeps the kind of error.
    fn at_row(&self, error: Error, row: usize) -> Error {
        let message = format!("in the row at position {}, {error}", self.first_row + row);
        match error {
            Error::Invalid { .. } => Error::invalid(message),
            Error::NoAnswer(_) => Error::NoAnswer(message),
            Error::Unsupported(_) => Error::Unsupported(message),
            Error::Interrupted => error,
            _ => Error::OutOfBudget(message),
        }
    }

    pub fn cases(&self, variables: &Variables, rows: Range<usize>) -> sumout::Result<Cases> {
        let mut cases = Cases::new(variables, &self.columns)?;
        for row in rows {
            cases.add_row();
            for (column, cells) in self.cells.iter().enumerate() {
                match cells {
                    Cells::States(states) if states[row] == MISSING => {}
                    Cells::States(states) => cases.observe(column, Observation::State(states[row]))?,
                    Cells::Values(values) => values[row]
                        .clone()
                        .map_or(Ok(()), |own| cases.observe(column, Observation::Value(own)))?,
                }
            }
        }
        Ok(cases)
    }
}

/// The variable that each column observes, as in the header of a file.
#[pyfunction]
pub fn match_columns(
    model: &Bound<'_, Model>,
    names: Vec<String>,
    ignored: Vec<String>,
) -> Outcome<Vec<Option<u32>>> {
    let (shared, names) = (model.borrow().shared(), names.iter().map(String::as_str).collect::<Vec<_>>());
    let (roles, warning) = building::columns(&shared.variables, &names, &ignored)?;
    if roles.iter().all(Option::is_none) && names.len() > ignored.len() {
        return Err(invalid(format!("no column names a variable of the model: {}", names.join(", "))));
    }
    warn(model.py(), warning)?;
    Ok(roles.into_iter().map(|role| role.map(|variable| variable.0)).collect())
}

/// Row by row. An impossible row has NaN for its posteriors, and no best state.
#[derive(Default)]
struct Scores {
    /// Each target's probabilities, or its mean and its variance.
    posteriors: Vec<f64>,
    /// Each target's best state.
    best: Vec<u32>,
    /// The log-likelihood, the largest standard error, and the guarantee by its rank.
    notes: Vec<f64>,
}

impl Scores {
    fn add(&mut self, prediction: &Prediction, targets: usize, width: usize) {
        let (found, ends) =
            (&prediction.posteriors, (self.posteriors.len() + width, self.best.len() + targets));
        for (_, marginal) in &found.marginals {
            let (numbers, best) = match marginal {
                Marginal::Discrete(shares) => (&shares[..], sumout_cli::best_state(shares)),
                Marginal::Real { mean, variance, .. } => (&[*mean, *variance][..], MISSING),
            };
            self.posteriors.extend_from_slice(numbers);
            self.best.push(best);
        }
        self.posteriors.resize(ends.0, f64::NAN);
        self.best.resize(ends.1, MISSING);
        let error = found.std_error.into_iter().chain(found.mass.std_error).fold(0.0, f64::max);
        let rank = f64::from(prediction.guarantee as u8);
        self.notes.extend([prediction.log_likelihood.unwrap_or(f64::NAN), error, rank]);
    }
}

type Scored<'py> = (Vec<Vec<String>>, [Bound<'py, PyByteArray>; 3], &'static str, Vec<String>);

/// The names of each target's columns, the [`Scores`], the method and the warnings.
#[pyfunction]
pub fn predict<'py>(
    model: &Bound<'py, Model>,
    table: Columns<'py>,
    targets: Vec<u32>,
    context: Context<'py>,
) -> Outcome<Scored<'py>> {
    let (py, (mut setup, mut watch)) = (model.py(), Setup::new(model, &context)?);
    let targets = targets.into_iter().map(|own| model.borrow().variable(own)).collect::<Outcome<Vec<_>>>()?;
    let table = setup.table(table)?;
    let variables = &setup.model.variables;
    let names = targets.iter().map(|&target| sumout_cli::columns_of(variables, target)).collect();
    let width = targets.iter().map(|&target| variables.states(target).unwrap_or(2) as usize).sum();
    let observed =
        sumout_cli::observed_targets(variables, &targets, &table.columns.iter().copied().collect());
    let done = watch.count("scoring", table.rows as u64);
    let (scores, summary) = watch.run(py, move || {
        let (mut predictor, mut scores) =
            (setup.inference().predictor(&table.columns, &targets)?, Scores::default());
        for first in (0..table.rows).step_by(predictor.batch_rows()) {
            let rows = first..table.rows.min(first + predictor.batch_rows());
            let scored = predictor.score(&table.cases(&setup.model.variables, rows)?);
            let rows = predictor.summary().value.rows;
            let scored = scored.map_err(|error| table.at_row(error, rows as usize))?;
            scored.iter().for_each(|prediction| scores.add(prediction, targets.len(), width));
            done.store(rows, Relaxed);
        }
        Ok((scores, predictor.summary()))
    })?;
    let Scores { posteriors, best, notes } = scores;
    let arrays = [arrays::doubles(py, &posteriors)?, arrays::codes(py, &best)?, arrays::doubles(py, &notes)?];
    let warnings = observed.iter().chain(&summary.warnings).map(|warning| respelt(warning));
    Ok((names, arrays, summary.method.name(), warnings.collect()))
}

/// The report, and the draws of each variable: states as 32 bits, or doubles.
#[pyfunction]
pub fn sample<'py>(
    model: &Bound<'py, Model>,
    count: usize,
    context: Context<'py>,
) -> Outcome<(Report, Vec<Bound<'py, PyByteArray>>)> {
    let (py, (setup, mut watch)) = (model.py(), Setup::new(model, &context)?);
    let (variables, encoding) = (model.borrow().variables(), setup.model.tables.encoding());
    let bytes = |own| if setup.model.variables.is_real(own) { 8.0 } else { 4.0 };
    let needed = sumout::Bytes(count as f64 * setup.model.variables.ids().map(bytes).sum::<f64>());
    let limit = setup.options.memory();
    if needed > limit {
        let fault = format!("{count} draws need {needed} of memory, but the limit is {limit}");
        return Err(Error::OutOfBudget(fault).into());
    }
    let done = watch.count("sampling", count as u64);
    let answer: Answer<Vec<Column>> = watch.run(py, move || {
        let empty = |own| match setup.model.variables.is_real(own) {
            true => Column::Values(Vec::with_capacity(count)),
            false => Column::States(Vec::with_capacity(count)),
        };
        let mut columns: Vec<_> = setup.model.variables.ids().map(empty).collect();
        let answer = setup.inference().sample(count as u64, |batch| {
            for pair in columns.iter_mut().zip(&batch.columns) {
                match pair {
                    (Column::States(all), Column::States(own)) => all.extend_from_slice(own),
                    (Column::Values(all), Column::Values(own)) => all.extend_from_slice(own),
                    _ => unreachable!("a column is of its variable's kind"),
                }
            }
            done.fetch_add(batch.rows as u64, Relaxed);
            Ok(())
        })?;
        Ok(answer.map(|()| columns))
    })?;
    warn(py, &answer.warnings)?;
    let mut columns = Vec::new();
    let answer = answer.map(|drawn| {
        columns = drawn;
        Finding::Samples(count as u64)
    });
    let array = |column| match column {
        Column::States(states) => arrays::codes(py, &states),
        Column::Values(values) => arrays::doubles(py, &values),
    };
    let report = sumout_cli::Report { variables, encoding, answer, read_seconds: 0.0 };
    Ok((Report { report, rational: false }, columns.into_iter().map(array).collect::<PyResult<_>>()?))
}

//! Scored rows as CSV, with every digit.

use std::io::{self, Write};

use sumout::{Batch, Domain, Marginal, Prediction, VarId, Variables};

use super::Rows;
use crate::output::BLOCK;

pub struct CsvRows<'a, W: Write> {
    csv: csv::Writer<W>,
    variables: &'a Variables,
    /// It waits for the first rows, so that a fault among them leaves no output.
    header: Option<Vec<String>>,
    /// The columns of all targets together.
    width: usize,
}

impl<'a, W: Write> CsvRows<'a, W> {
    pub fn new(out: W, variables: &'a Variables, kept: &[String], targets: &[VarId]) -> Self {
        let mut header = kept.to_vec();
        header.extend(targets.iter().flat_map(|&target| super::columns_of(variables, target)));
        let width = header.len() - kept.len();
        header.extend(["log_likelihood", "impossible"].map(str::to_owned));
        // A file that was scored before has such columns already.
        for at in 0..kept.len() {
            if header[kept.len()..].contains(&header[at]) {
                let mut renamed = header[at].clone();
                while header.contains(&renamed) {
                    renamed.insert_str(0, "input ");
                }
                header[at] = renamed;
            }
        }
        let csv = csv::WriterBuilder::new().buffer_capacity(BLOCK).from_writer(out);
        Self { csv, variables, header: Some(header), width }
    }

    /// Writes what is waiting: the header too, if there were no rows.
    pub fn flush(&mut self) -> io::Result<()> {
        self.append(&Batch::default(), &[])
    }

    fn row(&mut self, prediction: &Prediction) -> csv::Result<()> {
        for (target, marginal) in &prediction.posteriors.marginals {
            self.posterior(self.variables.domain(*target), marginal)?;
        }
        if prediction.is_impossible() {
            (0..self.width).try_for_each(|_| self.csv.write_field(""))?;
        }
        match prediction.log_likelihood {
            Some(log) => self.number(log)?,
            None => self.csv.write_field("")?,
        }
        self.csv.write_record([if prediction.is_impossible() { "true" } else { "false" }])
    }

    fn posterior(&mut self, domain: &Domain, marginal: &Marginal) -> csv::Result<()> {
        match marginal {
            Marginal::Discrete(probabilities) => {
                self.csv.write_field(&*domain.label(super::best_state(probabilities)))?;
                probabilities.iter().try_for_each(|&probability| self.number(probability))
            }
            Marginal::Real { mean, variance, .. } => self.number(*mean).and_then(|()| self.number(*variance)),
        }
    }

    fn number(&mut self, number: f64) -> csv::Result<()> {
        // Observed targets make most numbers one of these.
        match number {
            0.0 => self.csv.write_field("0"),
            1.0 => self.csv.write_field("1"),
            _ => self.csv.write_field(zmij::Buffer::new().format(number)),
        }
    }
}

impl<W: Write> Rows for CsvRows<'_, W> {
    fn append(&mut self, batch: &Batch, predictions: &[Prediction]) -> io::Result<()> {
        self.header.take().map_or(Ok(()), |header| self.csv.write_record(header))?;
        for (row, prediction) in predictions.iter().enumerate() {
            batch.kept(row).try_for_each(|cell| self.csv.write_field(cell))?;
            self.row(prediction)?;
        }
        self.csv.flush()
    }
}

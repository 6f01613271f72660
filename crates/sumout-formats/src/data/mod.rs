//! Tables of data, as CSV or TSV: a header that names variables, then a case in each row. They are streamed.

pub(crate) mod header;
mod records;

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use sumout_model::{Cases, Error, Ragged, Result, VarId, Variables};

use self::header::{Header, Names};
pub use self::records::MAX_ROW_BYTES;
use self::records::Records;
use crate::file::{stream, unreadable};
use crate::observation::Observer;
use crate::text::{legible, quoted};

/// How much is read at a time. Nearly every header is within the first piece.
const BUFFER_BYTES: usize = 1 << 16;

/// A batch ends once the text that it keeps is so long.
const BATCH_BYTES: usize = 1 << 20;

/// A table of data that is being read. `docs/formats.md` describes what it may hold.
pub struct DataFile<'a> {
    path: PathBuf,
    /// For each column that observes a variable.
    observers: Vec<Observer<'a>>,
    records: Records<BufReader<Box<dyn Read + Send>>>,
    header: Header,
    warnings: Vec<String>,
    /// How many rows have nothing in any cell, and the line of the first.
    blank_rows: Option<(u64, usize)>,
    /// The line of the last row, if a spreadsheet may have added it up from the others.
    total_row: Option<usize>,
    /// How many rows are labelled as such a one is.
    totals: u64,
    batch: Batch,
}

/// Consecutive rows of a [`DataFile`].
#[derive(Debug, Default)]
pub struct Batch {
    /// What they observe.
    pub cases: Cases,
    /// The line on which each starts.
    pub lines: Vec<usize>,
    /// The cells of the kept columns, row by row.
    kept: Ragged<u8>,
}

impl Batch {
    /// The UTF-8 text of each kept column in a row.
    pub fn kept(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        let width = self.kept.len() / self.lines.len().max(1);
        (row * width..(row + 1) * width).map(|cell| &self.kept[cell])
    }
}

impl<'a> DataFile<'a> {
    /// Reads as far as the header. The columns named in `keep`, and those that name no variable, observe nothing,
    /// and their text is kept.
    pub fn open(path: &Path, variables: &'a Variables, keep: &[String]) -> Result<Self> {
        Self::start(path, variables, keep).map_err(|error| error.in_file(path))
    }

    fn start(path: &Path, variables: &'a Variables, keep: &[String]) -> Result<Self> {
        let (mut rest, mut head) = (stream(path)?, Vec::new());
        let names = Names::new(variables);
        let mut look_further = |bytes: usize| {
            let read = rest.by_ref().take(bytes as u64).read_to_end(&mut head);
            read.map(|_| header::locate(&head, &names)).map_err(|error| unreadable(&error))
        };
        let (delimiter, line) = look_further(BUFFER_BYTES)?.or_else(|_| look_further(MAX_ROW_BYTES)?)?;
        let text: Box<dyn Read + Send> = Box::new(io::Cursor::new(head).chain(rest));
        let mut records = Records::new(BufReader::with_capacity(BUFFER_BYTES, text), delimiter);
        let mut warnings = Vec::new();
        while records.advance()? && records.line < line {
            if let Some(title) = records.cells()?.find(|cell| !cell.trim().is_empty()) {
                let (path, line, title) = (path.display(), records.line, quoted(title));
                warnings
                    .push(format!("{path}, line {line}: {title} is above the header, and is passed over"));
            }
        }
        let header =
            Header::new(records.cells()?.collect(), &names, keep).map_err(|error| error.at_line(line))?;
        warnings.extend(header.warning().map(|warning| format!("{}: {warning}", path.display())));
        let columns: Vec<_> = header.roles.iter().flatten().copied().collect();
        let cases = Cases::new(variables, &columns).map_err(|error| error.at_line(line))?;
        records.keeps_empty_lines = header.roles.len() == 1;
        Ok(Self {
            path: path.to_owned(),
            observers: columns.iter().map(|&column| Observer::new(variables, column)).collect(),
            records,
            header,
            warnings,
            blank_rows: None,
            total_row: None,
            totals: 0,
            batch: Batch { cases, ..Batch::default() },
        })
    }

    /// The variables that have a column, in the order of the file.
    pub fn columns(&self) -> &[VarId] {
        self.batch.cases.columns()
    }

    /// The names of the columns whose text is kept.
    pub fn kept(&self) -> &[String] {
        &self.header.kept
    }

    /// What the user should know of the header.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What the user should know of the rows, once all are read: those that may not be meant as cases.
    pub fn closing_warnings(&self) -> impl Iterator<Item = String> + use<> {
        let path = self.path.display();
        let blank = self.blank_rows.map(|(count, line)| {
            format!(
                "{path}: rows with every cell empty: {count}, the first on line {line}; each counts as a case"
            )
        });
        blank.into_iter().chain(self.total_warning())
    }

    /// The one of those that is about a last row that a spreadsheet may have added up.
    pub fn total_warning(&self) -> Option<String> {
        let path = self.path.display();
        self.total_row
            .map(|line| format!("{path}, line {line}: this row looks like a total, but counts as a case"))
    }

    /// Fails if that row alone has such a label, for work that one false case would spoil.
    pub fn refuse_total(&self) -> Result<()> {
        const CAUSE: &str =
            "this last row looks like a total of the others; delete it, or change its label if it is a case";
        let line = self.total_row.filter(|_| self.totals == 1);
        line.map_or(Ok(()), |line| Err(Error::invalid(CAUSE).at_line(line).in_file(&self.path)))
    }

    /// The next rows, at most `rows` of them; `None` at the end of file.
    pub fn next_batch(&mut self, rows: usize) -> Result<Option<&Batch>> {
        self.batch.cases.clear();
        self.batch.lines.clear();
        self.batch.kept = Ragged::default();
        while self.batch.lines.len() < rows.max(1)
            && self.batch.kept.items().len() < BATCH_BYTES
            && self.records.advance().map_err(|error| error.in_file(&self.path))?
        {
            self.add_row().map_err(|error| error.at_line(self.records.line).in_file(&self.path))?;
        }
        Ok(Some(&self.batch).filter(|batch| !batch.lines.is_empty()))
    }

    fn add_row(&mut self) -> Result<()> {
        let (cells, roles) = (self.records.cells()?, &self.header.roles);
        let is_blank = |from: usize| cells.clone().skip(from).all(|cell| cell.trim().is_empty());
        if cells.len() != roles.len() {
            if cells.len() == 1 && is_blank(0) {
                return Ok(());
            }
            if cells.len() < roles.len() || !is_blank(roles.len()) {
                let (needed, found) = (roles.len(), cells.len());
                return Err(Error::invalid(format!(
                    "the header has {needed} columns, but this row has {found}"
                )));
            }
        }
        if is_blank(0) {
            self.blank_rows.get_or_insert((0, self.records.line)).0 += 1;
        }
        self.total_row = None;
        let Batch { cases, lines, kept } = &mut self.batch;
        cases.add_row();
        lines.push(self.records.line);
        let mut observed = 0;
        for (position, (cell, role)) in cells.zip(roles).enumerate() {
            let in_column = |error: Error| Error::invalid(format!("in column {}, {error}", position + 1));
            if role.is_none() {
                kept.push(legible(cell).map_err(in_column)?.bytes());
                if ["total", "sum", "grand total"].iter().any(|word| word.eq_ignore_ascii_case(cell)) {
                    self.total_row = Some(self.records.line);
                }
                continue;
            }
            if !cases.observe_decimal(observed, cell)
                && let Some(observation) = self.observers[observed].cell(cell).map_err(in_column)?
            {
                cases.observe(observed, observation)?;
            }
            observed += 1;
        }
        self.totals += u64::from(self.total_row.is_some());
        Ok(())
    }
}

//! Rows of atoms: in memory, and in data files.
//!
//! A file that PSL reads is read as PSL does, but for spaces around its fields. Where PSL would stop, the file may
//! have been saved by a spreadsheet: with another separator, quotes, a header, or decimal commas.

use std::borrow::Cow;
use std::cell::RefCell;

use smallvec::SmallVec;
use sumout_formats::reading::{legible, quoted};
use sumout_model::{Error, Ragged, Result};

use crate::ArgumentType;
use crate::settings::parse_flag;

/// What takes each row: its arguments and its value.
pub(crate) type Sink<'a> = dyn FnMut(&[&str], f64) -> Result<()> + 'a;

/// Atoms of one predicate, with their values.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    text: String,
    /// Where each argument of each row ends in the text.
    ends: Ragged<usize>,
    values: Vec<f64>,
    /// The line of each row, if they are from a config.
    lines: Vec<usize>,
}

impl Rows {
    /// Appends an atom. Without a value it is worth 1. The value of a target is not used.
    pub fn push(&mut self, arguments: impl IntoIterator<Item = impl AsRef<str>>, value: Option<f64>) {
        self.ends.push(arguments.into_iter().map(|argument| {
            self.text.push_str(argument.as_ref());
            self.text.len()
        }));
        self.values.push(value.unwrap_or(1.0));
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Appends the cells of a row in a config, of which the last may be a value.
    pub(crate) fn push_written(&mut self, cells: &[&str], arity: usize, line: usize) -> Result<()> {
        check_width(cells.len(), arity)?;
        self.push(&cells[..arity], cells.get(arity).map(|cell| parse_value(cell)).transpose()?);
        self.lines.push(line);
        Ok(())
    }

    pub(crate) fn read(&self, predicate: &str, arity: usize, sink: &mut Sink) -> Result<()> {
        let (mut start, mut arguments) = (0, Vec::new());
        for (row, (ends, &value)) in self.ends.iter().zip(&self.values).enumerate() {
            arguments.clear();
            arguments.extend(ends.iter().map(|&end| &self.text[std::mem::replace(&mut start, end)..end]));
            let taken = if arguments.len() != arity {
                Err(Error::invalid(format!("expected {arity} arguments, found {}", arguments.len())))
            } else if !(0.0..=1.0).contains(&value) {
                Err(Error::invalid(format!("expected a value from 0 to 1, found {value}")))
            } else {
                sink(&arguments, value)
            };
            taken.map_err(|error| match (self.lines.get(row), &error) {
                (Some(&line), _) => error.at_line(line),
                (_, Error::Invalid { .. }) => {
                    Error::invalid(format!("in row {} of `{predicate}`: {error}", row + 1))
                }
                _ => error,
            })?;
        }
        Ok(())
    }
}

fn check_width(found: usize, arity: usize) -> Result<()> {
    if found == arity || found == arity + 1 {
        return Ok(());
    }
    Err(Error::invalid(format!("expected {arity} columns, or {} with a value, found {found}", arity + 1)))
}

#[inline]
fn parse_value(cell: &str) -> Result<f64> {
    let number = cell.parse().ok().or_else(|| cell.replacen(',', ".", 1).parse().ok());
    let value =
        number.or_else(|| parse_flag(cell).map(f64::from)).filter(|value| (0.0..=1.0).contains(value));
    value.ok_or_else(|| Error::invalid(format!("expected a value from 0 to 1, found {}", quoted(cell))))
}

/// The lines that hold anything, trimmed, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let end = if memchr::memchr(b'\n', text.as_bytes()).is_some() { '\n' } else { '\r' };
    (1..).zip(text.split(end).map(str::trim)).filter(|(_, line)| !line.is_empty())
}

type Cells<'a> = SmallVec<[Cow<'a, str>; 4]>;

/// How a file's lines are split.
struct Dialect {
    separator: u8,
    /// The parser of lines with quotes, if they are marks. It is slow to make.
    quoted: Option<RefCell<csv_core::Reader>>,
}

impl Dialect {
    fn new(separator: u8, has_quotes: bool) -> Self {
        let parser = || csv_core::ReaderBuilder::new().delimiter(separator).build().into();
        Self { separator, quoted: has_quotes.then(parser) }
    }

    /// Tabs, unless the first line has none and needs a separator.
    fn of(text: &str, arity: usize, is_csv: bool) -> Result<Self> {
        let (number, first) = lines(text).next().unwrap_or_default();
        let mut others = b";,| ".iter().map(|&separator| Self::new(separator, true));
        if !first.contains('\t') && (arity > 1 || is_csv) {
            let fits = |dialect: &Self| {
                let width = dialect.split(first).len();
                width > 1 && check_width(width, arity).is_ok() && (arity > 1 || dialect.separator != b' ')
            };
            if let Some(dialect) = others.find(fits) {
                return Ok(dialect);
            }
        } else if !first.contains('\t') {
            let hides_values = |dialect: &Self| {
                let is_value = |cell: &str| {
                    parse_value(cell).is_ok() && (dialect.separator != b' ' || cell.contains('.'))
                };
                let has_value = |line| matches!(&dialect.split(line)[..], [_, last] if is_value(last));
                let mut valued = lines(text).map(|(_, line)| has_value(line));
                valued.clone().take(2).any(|has| has) && valued.by_ref().skip(1).all(|has| has)
            };
            if let Some(dialect) = others.find(hides_values) {
                let (first, separator) = (quoted(first), char::from(dialect.separator));
                return Err(Error::invalid(format!(
                    "{first} could be one constant, or a constant and its value; put a tab in place of {separator:?}, \
                     or add a tab and the value 1"
                ))
                .at_line(number));
            }
        }
        // A constant may stand in quotes, so they are marks only in a column that has them throughout.
        let is_quoted = |cell: &str| cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"');
        let is_all_quoted =
            |column| lines(text).all(|(_, line)| line.split('\t').nth(column).is_some_and(is_quoted));
        Ok(Self::new(b'\t', is_csv || (0..=arity).any(is_all_quoted)))
    }

    #[inline]
    fn split<'a>(&self, line: &'a str) -> Cells<'a> {
        let mut cells: Cells = if let Some(parser) = self.quoted.as_ref().filter(|_| line.contains('"')) {
            Self::split_quoted(&mut parser.borrow_mut(), line)
        } else {
            let separator = char::from(self.separator);
            line.split([separator]).map(|cell| Cow::Borrowed(cell.trim())).collect()
        };
        if self.separator == b' ' {
            cells.retain(|cell| !cell.is_empty());
        }
        while cells.last().is_some_and(|last| last.is_empty()) {
            cells.pop();
        }
        cells
    }

    fn split_quoted<'a>(reader: &mut csv_core::Reader, line: &'a str) -> Cells<'a> {
        reader.reset();
        let (mut rest, mut buffer, mut length) = (line.as_bytes(), vec![0; line.len()], 0);
        let mut cells = Cells::new();
        loop {
            let (result, read, written) = reader.read_field(rest, &mut buffer[length..]);
            (rest, length) = (&rest[read..], length + written);
            match result {
                csv_core::ReadFieldResult::InputEmpty => {}
                csv_core::ReadFieldResult::Field { .. } => {
                    let cell = String::from_utf8_lossy(&buffer[..std::mem::take(&mut length)]);
                    cells.push(Cow::Owned(cell.trim().to_owned()));
                }
                _ => return cells,
            }
        }
    }
}

/// Reads the text of a data file. Gives a remark if it has a header, or no atoms.
pub(crate) fn read_text(
    text: &str,
    types: &[ArgumentType],
    is_csv: bool,
    sink: &mut Sink,
) -> Result<Option<String>> {
    let arity = types.len();
    let (dialect, is_legible) = (Dialect::of(text, arity, is_csv)?, legible(text).is_ok());
    let mut rows =
        lines(text).map(|(number, line)| (number, dialect.split(line))).filter(|row| !row.1.is_empty());
    let start = rows.clone().next().zip(rows.clone().nth(1));
    let header =
        start.filter(|(first, second)| is_header(&first.1, &second.1, types)).map(|(first, _)| first.0);
    let mut width = None;
    rows.by_ref().skip(usize::from(header.is_some())).try_for_each(|(number, cells)| {
        let cells: SmallVec<[&str; 4]> = cells.iter().map(|cell| &**cell).collect();
        let (first, expected) = *width.get_or_insert((number, cells.len()));
        let mut take = || {
            if cells.len() != expected {
                let found = cells.len();
                return Err(Error::invalid(format!(
                    "line {first} has {expected} columns, but this line has {found}"
                )));
            }
            check_width(expected, arity)?;
            if !is_legible {
                cells.iter().try_for_each(|cell| legible(cell).map(drop))?;
            }
            sink(&cells[..arity], cells.get(arity).map_or(Ok(1.0), |cell| parse_value(cell))?)
        };
        take().map_err(|error| error.at_line(number))
    })?;
    Ok(match (header, width) {
        (Some(line), _) => Some(format!("line {line} is taken for a header")),
        (_, None) => Some("the file lists no atoms".to_owned()),
        _ => None,
    })
}

/// Whether a first row has names wherever numbers belong, and the second has numbers there.
fn is_header(first: &Cells, second: &Cells, types: &[ArgumentType]) -> bool {
    const MISSING: [&str; 7] = ["na", "null", "none", "nil", "missing", "unknown", "error"];
    let is_number = |cell: &str| parse_value(cell).is_ok() || cell.parse::<f64>().is_ok();
    let is_name = |cell: &str| {
        cell.starts_with(char::is_alphabetic)
            && cell.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
            && !is_number(cell)
            && !MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
    };
    let mut numeric =
        (0..first.len()).filter(|&column| types.get(column) != Some(&ArgumentType::Text)).peekable();
    first.len() == second.len()
        && numeric.peek().is_some()
        && numeric.all(|column| is_name(&first[column]) && is_number(&second[column]))
}

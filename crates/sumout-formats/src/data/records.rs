//! Delimited text as one record after another, each with its line.

use std::io::BufRead;

use csv_core::ReadRecordResult;
use sumout_model::{Bytes, Error, Result};

use crate::file::unreadable;

/// The most bytes in one row of a table of data.
pub const MAX_ROW_BYTES: usize = 16_000_000;

/// Reads UTF-8.
pub(super) struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    lines: Lines,
    /// Whether an empty line is a record of one empty cell, rather than nothing.
    pub(super) keeps_empty_lines: bool,
    /// The line on which the current record starts.
    pub(super) line: usize,
    /// Its cells end to end, and where each ends. Only the first `count` ends are in use.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

/// Counts the line ends of any system.
#[derive(Default)]
struct Lines {
    ended: usize,
    after_return: bool,
}

impl Lines {
    fn pass(&mut self, bytes: &[u8]) {
        for at in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let after_return = at.checked_sub(1).map_or(self.after_return, |before| bytes[before] == b'\r');
            self.ended += usize::from(bytes[at] == b'\r' || !after_return);
        }
        self.after_return = bytes.last().map_or(self.after_return, |&last| last == b'\r');
    }
}

impl<R: BufRead> Records<R> {
    pub(super) fn new(input: R, delimiter: u8) -> Self {
        Self {
            input,
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            lines: Lines::default(),
            keeps_empty_lines: false,
            line: 0,
            bytes: vec![0; 256],
            ends: vec![0; 16],
            count: 0,
        }
    }

    /// Moves to the next record; `false` at the end of file.
    pub(super) fn advance(&mut self) -> Result<bool> {
        // The parser would pass over empty lines without telling how many.
        loop {
            self.line = self.lines.ended + 1;
            match self.input.fill_buf().map_err(|error| unreadable(&error))? {
                [] => return Ok(false),
                &[end @ (b'\n' | b'\r'), ..] => self.lines.pass(&[end]),
                _ => return self.parse().map(|()| true).map_err(|error| error.at_line(self.line)),
            }
            self.input.consume(1);
            if self.keeps_empty_lines && self.lines.ended == self.line {
                (self.ends[0], self.count) = (0, 1);
                return Ok(true);
            }
        }
    }

    fn parse(&mut self) -> Result<()> {
        let (mut taken, mut length) = (0, 0);
        self.count = 0;
        loop {
            let input = self.input.fill_buf().map_err(|error| unreadable(&error))?;
            let at_end = input.is_empty();
            let input = if at_end { b"\n" } else { input };
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.bytes[length..], &mut self.ends[self.count..]);
            self.lines.pass(&input[..read]);
            self.input.consume(if at_end { 0 } else { read });
            (taken, length, self.count) = (taken + read, length + written, self.count + ended);
            match result {
                _ if taken > MAX_ROW_BYTES => {
                    return Err(Error::invalid(format!(
                        "this row is longer than the limit of {}; is a quote not closed?",
                        Bytes(MAX_ROW_BYTES as f64)
                    )));
                }
                ReadRecordResult::InputEmpty if at_end => {
                    return Err(Error::invalid("a quote in this row is still open at the end of file"));
                }
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record | ReadRecordResult::End => return Ok(()),
            }
        }
    }

    /// The cells of the current record, without their quotes.
    pub(super) fn cells(&self) -> Result<impl ExactSizeIterator<Item = &str> + Clone> {
        let ends = &self.ends[..self.count];
        let text =
            str::from_utf8(&self.bytes[..ends.last().copied().unwrap_or(0)]).map_err(Error::invalid)?;
        Ok((0..ends.len()).map(move |cell| {
            text.get(cell.checked_sub(1).map_or(0, |before| ends[before])..ends[cell]).unwrap_or("\u{fffd}")
        }))
    }
}

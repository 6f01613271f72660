//! A position in a file's text, and errors that point there. Lines are counted only when one is needed.

use std::fmt::Display;

use sumout_model::{Error, Result};

/// Reads forward through a text. It stops only next to ASCII bytes, so always between characters.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub(crate) text: &'a str,
    pub(crate) at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    pub(crate) fn skip_while(&mut self, accept: impl Fn(u8) -> bool) {
        let mut at = self.at;
        while self.text.as_bytes().get(at).is_some_and(|&byte| accept(byte)) {
            at += 1;
        }
        self.at = at;
    }

    #[inline]
    pub(crate) fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.skip_while(accept);
        &self.text[start..self.at]
    }

    /// Moves to the end of the line.
    pub(crate) fn skip_line(&mut self) {
        self.at += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
    }

    /// The line of this position, from 1. The end of the file is on the last line that holds anything.
    #[cold]
    pub(crate) fn line(&self) -> usize {
        let bytes = self.text.as_bytes();
        let before = if self.at < bytes.len() { &bytes[..self.at] } else { bytes.trim_ascii_end() };
        let line_ends = |end| memchr::memchr_iter(end, before).count();
        1 + line_ends(b'\n').max(line_ends(b'\r'))
    }

    /// Ties an error to the line of this position.
    #[cold]
    pub(crate) fn locate(&self, error: Error) -> Error {
        error.at_line(self.line())
    }

    /// An error at this position.
    #[cold]
    pub(crate) fn error(&self, message: impl Display) -> Error {
        self.locate(Error::invalid(message))
    }

    /// The error that something else should be at this position.
    #[cold]
    pub(crate) fn expected(&self, wanted: impl Display) -> Error {
        self.error(format!("expected {wanted}, found {}", self.found()))
    }

    /// What is at this position, for a message.
    pub(crate) fn found(&self) -> String {
        match { *self }.take_while(|byte| !byte.is_ascii_whitespace()) {
            "" => "the end of file".to_owned(),
            word => quoted(word),
        }
    }
}

/// The start of a piece of input, made safe to print.
pub fn quoted(input: &str) -> String {
    const SHOWN: usize = 60;
    let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
    let start: String = input.chars().take(SHOWN).map(printable).collect();
    format!("`{start}{}`", if input.chars().nth(SHOWN).is_some() { "..." } else { "" })
}

/// Fails if a name came from bytes that were not text.
pub fn legible(name: &str) -> Result<&str> {
    if name.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Error::invalid(format!(
            "the name {} is not UTF-8; save the file as UTF-8",
            quoted(name)
        )));
    }
    Ok(name)
}

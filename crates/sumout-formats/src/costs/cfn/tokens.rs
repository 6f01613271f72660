//! The tokens of a cfn file. Quotes, commas and colons are optional, and all brackets are alike.

use std::borrow::Cow;
use std::fmt::Display;

use sumout_model::Result;

use crate::text::{Cursor, legible};

/// A cursor that rests at the start of a token, or at the end of the text.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub cursor: Cursor<'a>,
}

#[inline]
fn separates(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b':')
}

#[inline]
fn in_word(byte: u8) -> bool {
    !separates(byte) && !matches!(byte, b'{' | b'}' | b'[' | b']' | b'"' | b'#')
}

/// Whether a word is a number, as told by its start. No name may start so.
pub(super) fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit() || "-+.".contains(first))
}

/// The name that a word stands for, with the escapes of JSON undone.
pub(super) fn unescaped(word: &str) -> Result<Cow<'_, str>> {
    let decoded = legible(word)?.contains('\\').then(|| serde_json::from_str(&format!("\"{word}\"")).ok());
    Ok(decoded.flatten().map_or(Cow::Borrowed(word), Cow::Owned))
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { cursor: Cursor::new(text) };
        tokens.advance(0);
        tokens
    }

    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.cursor.at += bytes;
        self.cursor.skip_while(separates);
        while self.cursor.peek() == Some(b'#') {
            self.cursor.skip_line();
            self.cursor.skip_while(separates);
        }
    }

    pub fn at_list(&self) -> bool {
        matches!(self.cursor.peek(), Some(b'{' | b'['))
    }

    /// Moves into a list or an object.
    pub fn open(&mut self, meaning: impl Display) -> Result<()> {
        if !self.at_list() {
            return Err(self.cursor.expected(meaning));
        }
        self.advance(1);
        Ok(())
    }

    /// Moves out of a list or an object, if it ends here.
    #[inline]
    pub fn closes(&mut self) -> bool {
        let found = matches!(self.cursor.peek(), Some(b'}' | b']'));
        if found {
            self.advance(1);
        }
        found
    }

    /// Moves out of a list or an object, which must end here.
    pub fn close(&mut self, meaning: impl Display) -> Result<()> {
        if self.closes() { Ok(()) } else { Err(self.cursor.expected(format!("the end of {meaning}"))) }
    }

    /// Moves past the name of a field, if it is here.
    pub fn tag(&mut self, tag: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.next_word() == Some(tag);
        if found {
            *self = ahead;
        }
        found
    }

    /// A word or a number, without its quotes.
    #[inline]
    pub fn word(&mut self, meaning: impl Display) -> Result<&'a str> {
        self.next_word().ok_or_else(|| self.cursor.expected(meaning))
    }

    /// Whether a colon follows the next word.
    pub fn at_key(&self) -> bool {
        let mut ahead = *self;
        ahead.bare_word().is_some() && ahead.cursor.rest().trim_ascii_start().starts_with(b":")
    }

    /// The same, without the error, whose line takes a pass over the text to find.
    #[inline]
    pub fn next_word(&mut self) -> Option<&'a str> {
        self.bare_word().inspect(|_| self.advance(0))
    }

    #[inline]
    fn bare_word(&mut self) -> Option<&'a str> {
        let Some(inside) = self.cursor.rest().strip_prefix(b"\"") else {
            return Some(self.cursor.take_while(in_word)).filter(|word| !word.is_empty());
        };
        let mut length = 0;
        loop {
            match inside.get(length)? {
                b'"' => break,
                b'\n' | b'\r' => return None,
                byte => length += 1 + usize::from(*byte == b'\\'),
            }
        }
        let start = self.cursor.at + 1;
        self.cursor.at = start + length + 1;
        Some(&self.cursor.text[start..start + length])
    }
}

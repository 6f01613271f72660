//! Words and numbers between white space, with `#` comments: the tokens of UAI and wcsp files.

use std::fmt::Display;

use sumout_model::{Result, Variables};

use crate::text::Cursor;

/// The most states that a variable may be given by their number.
pub const MAX_STATES: u32 = 1 << 24;

/// The most that all variables of a file may have together, besides one for each of its bytes.
const MAX_TOTAL_STATES: u64 = 1 << 26;

/// Fails if a short text declares a vast number of states, since a marginal or a likelihood lists them all.
pub(crate) fn check_total_states(variables: Variables, place: Cursor) -> Result<Variables> {
    let total: u64 = variables.ids().filter_map(|variable| variables.states(variable)).map(u64::from).sum();
    let limit = MAX_TOTAL_STATES + place.text.len() as u64;
    if total > limit {
        return Err(place.error(format!("the variables have {total} states in all; the limit is {limit}")));
    }
    Ok(variables)
}

/// A cursor that rests at the start of a token, or at the end of the text.
pub(crate) struct Tokens<'a> {
    pub(crate) cursor: Cursor<'a>,
}

#[inline]
fn in_token(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && byte != b'#'
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mut tokens = Self { cursor: Cursor::new(text) };
        tokens.skip_blanks();
        tokens
    }

    #[inline(always)]
    fn skip_blanks(&mut self) {
        loop {
            self.cursor.skip_while(|byte| byte.is_ascii_whitespace());
            if self.cursor.peek() != Some(b'#') {
                return;
            }
            self.cursor.skip_line();
        }
    }

    /// Moves to the next token, if this one is `length` bytes long.
    #[inline(always)]
    pub(crate) fn accept(&mut self, length: usize) -> bool {
        let whole = !self.cursor.rest().get(length).is_some_and(|&byte| in_token(byte));
        if whole {
            self.cursor.at += length;
            self.skip_blanks();
        }
        whole
    }

    pub(crate) fn word(&mut self) -> &'a str {
        let word = self.cursor.take_while(in_token);
        self.skip_blanks();
        word
    }

    #[inline(always)]
    pub(crate) fn integer(&mut self, meaning: impl Display) -> Result<u32> {
        // Eleven digits are past any `u32`, and within a `u64`.
        let digits = self.cursor.rest().iter().take(11).take_while(|byte| byte.is_ascii_digit());
        let (value, length) =
            digits.fold((0, 0), |(value, length), digit| (value * 10 + u64::from(digit - b'0'), length + 1));
        match u32::try_from(value) {
            Ok(value) if length > 0 && self.accept(length) => Ok(value),
            _ => Err(self.cursor.expected(meaning)),
        }
    }

    /// Moves past a minus sign, if the token starts with one.
    pub(crate) fn minus(&mut self) -> bool {
        let found = self.cursor.peek() == Some(b'-');
        self.cursor.at += usize::from(found);
        found
    }

    /// The number of states of each of `count` variables, which are named by index.
    pub(crate) fn variables(&mut self, count: u32) -> Result<Variables> {
        let (first, mut states) = (self.cursor, Vec::new());
        for variable in 0..count {
            let start = self.cursor;
            match self.integer(format_args!("the number of states of variable {variable} (of {count})"))? {
                size @ 1..=MAX_STATES => states.push(size),
                _ => {
                    return Err(
                        start.expected(format!("from 1 to {MAX_STATES} states for variable {variable}"))
                    );
                }
            }
        }
        check_total_states(Variables::numbered(states)?, first)
    }
}

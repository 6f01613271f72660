//! The limit on what a short text may stand for, which keeps the time and memory of reading linear in its length.
//!
//! Calls of functions, `distinct`, comparisons of two variables with states, and powers of numbers are all far larger
//! than they are written. Each is counted as the bytes that it would take written out.

use sumout_model::{Bytes, Error, ExprId, Expressions, Result};

use crate::terms::bits;

/// What any text may stand for, and how much more for each of its bytes.
const ALLOWED_BYTES: (usize, usize) = (50_000_000, 20);

/// About the text of `(not (= a b))`.
const COMPARISON_BYTES: usize = 16;

pub(crate) struct Expansion {
    limit: usize,
    bytes: usize,
}

impl Expansion {
    pub(crate) fn of(text: &str) -> Self {
        Self { limit: text.len().saturating_mul(ALLOWED_BYTES.1).saturating_add(ALLOWED_BYTES.0), bytes: 0 }
    }

    /// Counts text that is read again.
    pub(crate) fn text(&mut self, bytes: usize) -> Result<()> {
        self.count(bytes, "calls of functions")
    }

    /// Counts comparisons: of terms, or of one state of two variables.
    pub(crate) fn comparisons(&mut self, count: usize) -> Result<()> {
        self.count(count.saturating_mul(COMPARISON_BYTES), "comparisons")
    }

    /// Counts one use of an expression, if it is a number.
    #[inline]
    pub(crate) fn operand(&mut self, store: &Expressions, id: ExprId) -> Result<()> {
        store.as_number(id).map_or(Ok(()), |number| self.count(bits(number) / 8, "large numbers"))
    }

    fn count(&mut self, bytes: usize, cause: &str) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.limit {
            let limit = Bytes(self.limit as f64);
            return Err(Error::invalid(format!("written out, {cause} expand past the limit of {limit}")));
        }
        Ok(())
    }
}

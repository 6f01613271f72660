//! Formulas and terms, by operator precedence.
//!
//! The parser keeps its own stack, so nesting costs no call stack. A run of operators of one level is one
//! frame and makes one node, however long it is.

use sumout_model::{MAX_DEPTH, Result};

use super::meaning::{Meaning, Operand, Value};
use super::tokens::{Kind, Token, Tokens};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    /// `else`, which extends as far as it can.
    Else,
    Iff,
    Implies,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
}

impl Level {
    fn of_infix(operator: &str) -> Option<Self> {
        Some(match operator {
            "<->" => Self::Iff,
            "->" => Self::Implies,
            "or" | "|" => Self::Or,
            "and" | "&" => Self::And,
            "<" | "<=" | ">" | ">=" | "==" | "!=" => Self::Comparison,
            "+" | "-" => Self::Sum,
            "*" | "/" => Self::Product,
            "^" => Self::Power,
            _ => return None,
        })
    }
}

/// What has been begun and not yet finished.
#[derive(Clone, Copy, PartialEq)]
enum Begun {
    Operator(Level),
    Bracket,
    Call,
    If,
    Then,
}

struct Frame<'a> {
    begun: Begun,
    /// The token that began it.
    token: Token<'a>,
    /// Where its operands start on the stack.
    first: usize,
}

pub(super) struct Parser<'a, 'm> {
    pub(super) tokens: Tokens<'a>,
    pub(super) meaning: Meaning<'a, 'm>,
    frames: Vec<Frame<'a>>,
    operands: Vec<Operand<'a>>,
}

impl<'a, 'm> Parser<'a, 'm> {
    pub(super) fn new(meaning: Meaning<'a, 'm>) -> Result<Self> {
        Ok(Self { tokens: Tokens::new(meaning.source)?, meaning, frames: Vec::new(), operands: Vec::new() })
    }

    /// Reads a formula or a term, up to the first token that cannot continue it.
    pub(super) fn expression(&mut self) -> Result<Operand<'a>> {
        self.operands.clear();
        loop {
            self.operand()?;
            if !self.operator()? {
                return Ok(self.operands[0]);
            }
        }
    }

    /// Reads any prefixes and opening brackets, then a name or a number.
    fn operand(&mut self) -> Result<()> {
        loop {
            let token = self.tokens.next;
            let begun = match token.text {
                "(" => Some(Begun::Bracket),
                "if" => Some(Begun::If),
                "not" | "!" => Some(Begun::Operator(Level::Not)),
                "-" | "+" => Some(Begun::Operator(Level::Sign)),
                "true" | "false" => None,
                _ if token.is_name() || token.kind == Kind::Number => None,
                _ => return Err(self.tokens.expected("a term or a formula")),
            };
            self.tokens.take()?;
            if let Some(begun) = begun {
                self.begin(begun, token, self.operands.len())?;
            } else if token.kind == Kind::Word && self.tokens.next.text == "(" {
                if let Some((atom, span)) = self.meaning.atom(token)? {
                    self.operands.push(Operand::new(Value::Expression(atom), span));
                    return self.tokens.take_through(span);
                }
                self.tokens.take()?;
                self.meaning.check_function(token)?;
                self.begin(Begun::Call, token, self.operands.len())?;
            } else {
                let value =
                    if token.kind == Kind::Number { self.meaning.number(token)? } else { Value::Name };
                self.operands.push(Operand::new(value, token.span));
                return Ok(());
            }
        }
    }

    /// Reads any closing brackets, then what joins another operand. False if the expression ends instead.
    fn operator(&mut self) -> Result<bool> {
        loop {
            let token = self.tokens.next;
            let level = Level::of_infix(token.text);
            self.finish_tighter_than(level)?;
            let last = self.operands.len() - 1;
            if let Some(level) = level {
                self.operands[last].then = token.text;
                if self.frames.last().is_none_or(|frame| frame.begun != Begun::Operator(level)) {
                    self.begin(Begun::Operator(level), token, last)?;
                }
                return self.tokens.take().map(|_| true);
            }
            let Some(frame) = self.frames.last_mut() else { return Ok(false) };
            match (frame.begun, token.text) {
                (Begun::Bracket | Begun::Call, ")") => {
                    self.finish(Some(token))?;
                    self.tokens.take()?;
                    continue;
                }
                (Begun::Call, ",") => {}
                (Begun::If, "then") => frame.begun = Begun::Then,
                (Begun::Then, "else") => frame.begun = Begun::Operator(Level::Else),
                (Begun::If, _) => return Err(self.tokens.expected("an operator or `then`")),
                (Begun::Then, _) => return Err(self.tokens.expected("an operator or `else`")),
                (Begun::Call, _) => return Err(self.tokens.expected("an operator, `,` or `)`")),
                _ => return Err(self.tokens.expected("an operator or `)`")),
            }
            return self.tokens.take().map(|_| true);
        }
    }

    fn begin(&mut self, begun: Begun, token: Token<'a>, first: usize) -> Result<()> {
        if self.frames.len() >= MAX_DEPTH as usize {
            let cause = format!("an expression is nested past the limit of {MAX_DEPTH} levels");
            return Err(self.tokens.source.error(token.span, cause));
        }
        self.frames.push(Frame { begun, token, first });
        Ok(())
    }

    /// Applies the pending operators that bind tighter than `level`: all of them, for `None`.
    fn finish_tighter_than(&mut self, level: Option<Level>) -> Result<()> {
        while let Some(&Frame { begun: Begun::Operator(pending), .. }) = self.frames.last()
            && Some(pending) > level
        {
            self.finish(None)?;
        }
        Ok(())
    }

    /// Replaces the innermost frame and its operands with their value.
    fn finish(&mut self, closer: Option<Token>) -> Result<()> {
        let Frame { begun, token, first } = self.frames.pop().expect("only a pending frame is finished");
        let operands = &self.operands[first..];
        let end = closer.map_or(operands[operands.len() - 1].span, |closer| closer.span);
        let span =
            if token.span.start < operands[0].span.start { token.span } else { operands[0].span }.to(end);
        let value = match begun {
            Begun::Operator(level) => {
                Value::Expression(self.meaning.apply(level, token.text, operands, span)?)
            }
            Begun::Call => Value::Expression(self.meaning.call(token.text, operands, span)?),
            _ => self.meaning.resolve(operands[0])?,
        };
        self.operands.truncate(first);
        self.operands.push(Operand::new(value, span));
        Ok(())
    }
}

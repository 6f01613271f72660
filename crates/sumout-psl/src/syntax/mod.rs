//! The rule language: what a parsed rule holds, and the splitting of a text into rules.

mod arithmetic;
mod coefficient;
mod logical;
mod parser;
mod tokens;

use std::path::PathBuf;

use sumout_formats::reading::{Source, Span, quoted};
use sumout_model::{Error, Rational, Result};

pub(crate) use self::coefficient::Coefficient;
use self::parser::Parser;

/// The deepest nesting of brackets in a rule, and of lists and objects in a config.
pub const MAX_NESTING: usize = 100;

/// The most atoms and comparisons in one rule.
pub const MAX_ATOMS: usize = 1000;

/// An argument of an atom, or a side of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Argument {
    Variable(String),
    /// `+V`
    Summed(String),
    Constant(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Atom {
    pub(crate) predicate: String,
    pub(crate) arguments: Vec<Argument>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Test {
    Same,
    Different,
    Before,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    pub(crate) test: Test,
    pub(crate) sides: [Argument; 2],
}

/// A formula over atoms of type `A` and comparisons of type `C`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition<A = Atom, C = Comparison> {
    Atom(A),
    Comparison(C),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
}

/// A logical rule, as a disjunction.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Clause {
    /// The atoms that are plain in the body or negated in the head.
    pub(crate) negated: Vec<Atom>,
    pub(crate) plain: Vec<Atom>,
    /// Each comparison, with the outcome that leaves the clause unsatisfied.
    pub(crate) guards: Vec<(Comparison, bool)>,
}

/// An arithmetic rule, as `Σ summands <= 0` or `Σ summands = 0`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Linear {
    pub(crate) summands: Vec<(Coefficient, Option<Atom>)>,
    pub(crate) is_equality: bool,
    pub(crate) guards: Vec<Comparison>,
    /// Each summation variable that has a filter, with its condition.
    pub(crate) filters: Vec<(String, Condition)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Logical(Clause),
    Arithmetic(Linear),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// `None` for a hard rule.
    pub(crate) weight: Option<Rational>,
    pub(crate) squared: bool,
    pub(crate) body: Body,
    /// As written, on one line, without the weight and comments.
    pub(crate) text: String,
    pub(crate) file: Option<PathBuf>,
    pub(crate) line: Option<usize>,
}

impl Rule {
    /// Ties an error to this rule.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let Error::Invalid { file: None, message, .. } = error else { return error };
        let message = format!("{message}, in the rule {}", self.shown());
        Error::Invalid { file: self.file.clone(), line: self.line, message }
    }

    /// The rule for a message.
    pub(crate) fn shown(&self) -> String {
        if self.text.len() <= 300 { format!("`{}`", self.text) } else { quoted(&self.text) }
    }
}

/// What is wrong, and where. It costs little to make, as the parser tries readings that fail.
struct Fault {
    span: Span,
    cause: Cause,
}

enum Cause {
    Expected(&'static str),
    Said(String),
}

impl Fault {
    fn new(span: Span, cause: impl ToString) -> Self {
        Self { span, cause: Cause::Said(cause.to_string()) }
    }
}

/// The rules of a text. Those of a file know their lines.
pub(crate) fn parse(text: &str, is_file: bool) -> Result<Vec<Rule>> {
    let source = Source { text, is_file };
    let rules = tokens::scan(text).and_then(|tokens| Parser::new(text, &tokens).rules(is_file));
    rules.map_err(|Fault { span, cause }| match cause {
        Cause::Expected(wanted) => source.expected(span, wanted),
        Cause::Said(cause) => source.error(span, cause),
    })
}

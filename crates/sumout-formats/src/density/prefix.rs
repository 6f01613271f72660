//! The prefix expressions of density JSON, such as `(<= (var real x) (const real 1.0))`.
//!
//! Generators build long conjunctions two operands at a time, so the parser keeps its own stack, and an
//! `&`, `|`, `+` or `*` directly inside another of its kind leaves its operands to the outer one. A chain
//! of any length becomes one node, in linear time.

use sumout_model::{
    Domain, Error, ExprId, Expressions, Node, Relation, Result, Sort, Variables, parse_rational,
};

use crate::expansion::Expansion;
use crate::names::find_variable;
use crate::terms;
use crate::text::{Cursor, quoted};

/// Each operator, with the number of its operands in words.
const OPERATORS: &[(&str, &str)] = &[
    ("&", "any number of operands"),
    ("|", "any number of operands"),
    ("+", "1 operand or more"),
    ("*", "1 operand or more"),
    ("~", "1 operand"),
    ("<=", "2 operands"),
    ("<", "2 operands"),
    (">=", "2 operands"),
    (">", "2 operands"),
    ("=", "2 operands"),
    ("-", "2 operands"),
    ("^", "2 operands"),
    ("->", "2 operands"),
    ("exp", "1 operand"),
    ("ite", "3 operands"),
];

/// Stores an expression of the given sort. An error comes with the character at fault, from 1.
pub(crate) fn parse(
    text: &str,
    sort: Sort,
    variables: &Variables,
    store: &mut Expressions,
    expansion: &mut Expansion,
) -> Result<ExprId, (usize, Error)> {
    let mut parser = Parser { cursor: Cursor::new(text), blame: 0, variables, store, expansion };
    parser.expression(sort).map_err(|error| (text[..parser.blame].chars().count() + 1, error))
}

/// An operator whose closing parenthesis is still to come.
struct Open {
    operator: &'static (&'static str, &'static str),
    /// Where it is in the text.
    at: usize,
    /// Where its operands start on the stack.
    first: usize,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    /// Where an error would be.
    blame: usize,
    variables: &'a Variables,
    store: &'a mut Expressions,
    expansion: &'a mut Expansion,
}

impl<'a> Parser<'a> {
    /// The next token; empty at the end.
    fn token(&mut self) -> &'a str {
        self.cursor.skip_while(|byte| byte.is_ascii_whitespace());
        self.blame = self.cursor.at;
        if matches!(self.cursor.peek(), Some(b'(' | b')')) {
            self.cursor.at += 1;
            return &self.cursor.text[self.blame..self.cursor.at];
        }
        self.cursor.take_while(|byte| !byte.is_ascii_whitespace() && !matches!(byte, b'(' | b')'))
    }

    fn expression(&mut self, sort: Sort) -> Result<ExprId> {
        let (mut open, mut operands) = (Vec::<Open>::new(), Vec::new());
        while operands.is_empty() || !open.is_empty() {
            let token = self.token();
            if token == "(" {
                match self.token() {
                    head @ ("var" | "const") => operands.push(self.leaf(head)?),
                    head => {
                        open.push(Open { operator: operator(head)?, at: self.blame, first: operands.len() })
                    }
                }
                continue;
            }
            let wanted = if open.is_empty() { "`(`" } else { "`(` or `)`" };
            let Some(closed) = open.pop().filter(|_| token == ")") else {
                return Err(expected(wanted, token));
            };
            let merges = matches!(closed.operator.0, "&" | "|" | "+" | "*")
                && operands.len() > closed.first
                && open.last().is_some_and(|outer| outer.operator.0 == closed.operator.0);
            if !merges {
                self.blame = closed.at;
                let node = self.apply(closed.operator, &operands[closed.first..])?;
                operands.truncate(closed.first);
                operands.push(node);
            }
        }
        match self.token() {
            "" => self.blame = 0,
            token => return Err(expected("the end of the expression", token)),
        }
        self.store.expect(operands[0], sort).map(|()| operands[0])
    }

    /// Reads the rest of `(var TYPE NAME)` or `(const TYPE VALUE)`.
    fn leaf(&mut self, head: &str) -> Result<ExprId> {
        let kind = self.token();
        if !matches!(kind, "real" | "bool") {
            return Err(expected("`real` or `bool`", kind));
        }
        let leaf = match (head, kind, self.token()) {
            (_, _, token @ ("" | "(" | ")")) => return Err(expected("a name or a value", token)),
            ("const", "real", number) => self.store.number(parse_rational(number)?),
            ("const", _, word) if word.eq_ignore_ascii_case("true") => self.store.truth(true),
            ("const", _, word) if word.eq_ignore_ascii_case("false") => self.store.truth(false),
            ("const", _, word) => return Err(expected("`True` or `False`", word)),
            (_, _, name) => {
                let variable = find_variable(self.variables, name)?;
                match (kind, self.variables.domain(variable)) {
                    ("real", Domain::Real(_)) => self.store.real(variable),
                    ("bool", Domain::Bool) => self.store.is(variable, 1),
                    _ => return Err(Error::invalid(format!("`{name}` is not declared as `{kind}`"))),
                }
            }
        };
        self.expansion.operand(self.store, leaf)?;
        match self.token() {
            ")" => Ok(leaf),
            token => Err(expected("`)`", token)),
        }
    }

    fn apply(&mut self, &(operator, takes): &(&str, &str), operands: &[ExprId]) -> Result<ExprId> {
        let node = match (operator, operands) {
            ("&", _) => Node::And(operands),
            ("|", _) => Node::Or(operands),
            ("+", [_, ..]) => Node::Sum(operands),
            ("*", [_, ..]) => Node::Product(operands),
            ("~", &[formula]) => Node::Not(formula),
            ("<=", &[low, high]) | (">=", &[high, low]) => Node::Compare(Relation::AtMost, low, high),
            ("<", &[low, high]) | (">", &[high, low]) => Node::Compare(Relation::Less, low, high),
            ("=", &[left, right]) => return terms::equal(self.store, left, right),
            ("-", &[left, right]) => return self.store.difference(left, right),
            ("^", &[base, exponent]) => Node::Power(base, terms::exponent(self.store, exponent)?),
            ("->", &[premise, conclusion]) => return self.store.implies(premise, conclusion),
            ("exp", &[term]) => Node::Exp(term),
            ("ite", &[condition, then, otherwise]) => Node::Ite(condition, then, otherwise),
            _ => {
                return Err(Error::invalid(format!(
                    "`{operator}` takes {takes}, but has {}",
                    operands.len()
                )));
            }
        };
        self.store.add(node)
    }
}

fn operator(head: &str) -> Result<&'static (&'static str, &'static str)> {
    OPERATORS.iter().find(|(known, _)| *known == head).ok_or_else(|| {
        let listed: Vec<_> = OPERATORS.iter().map(|(known, _)| *known).collect();
        expected(&format!("`var`, `const` or an operator ({})", listed.join(" ")), head)
    })
}

fn expected(wanted: &str, token: &str) -> Error {
    let found = if token.is_empty() { "the end of the expression".to_owned() } else { quoted(token) };
    Error::invalid(format!("expected {wanted}, found {found}"))
}

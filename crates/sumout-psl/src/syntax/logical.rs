//! Logical rules, and the conditions of filters. Both are read as formulas, and a rule is then made one clause.

use super::parser::{Parsed, Parser};
use super::{Clause, Condition};

impl Parser<'_> {
    pub(super) fn clause(&mut self) -> Parsed<Clause> {
        let start = self.peek().span;
        let first = self.condition()?;
        let (body, head) = if self.accept(&["->", ">>"]) {
            (Some(first), self.condition()?)
        } else if self.accept(&["<-", "<<"]) {
            (Some(self.condition()?), first)
        } else {
            (None, first)
        };
        let mut clause = Clause::default();
        let added = body.map_or(Ok(()), |body| clause.add(body, true)).and_then(|()| clause.add(head, false));
        added.map(|()| clause).map_err(|cause| self.fault_since(start, cause))
    }

    pub(super) fn condition(&mut self) -> Parsed<Condition> {
        let conjunction = |parser: &mut Self| parser.joined(&["&", "&&"], Self::literal, Condition::And);
        self.joined(&["|", "||"], conjunction, Condition::Or)
    }

    fn joined(
        &mut self,
        operators: &[&str],
        operand: impl Fn(&mut Self) -> Parsed<Condition>,
        join: fn(Vec<Condition>) -> Condition,
    ) -> Parsed<Condition> {
        let mut operands = vec![operand(self)?];
        while self.accept(operators) {
            operands.push(operand(self)?);
        }
        Ok(if operands.len() == 1 { operands.remove(0) } else { join(operands) })
    }

    fn literal(&mut self) -> Parsed<Condition> {
        let mut is_negated = false;
        while self.accept(&["!", "~"]) {
            is_negated = !is_negated;
        }
        let inner = if self.accept(&["("]) {
            let inner = self.nested(Self::condition)?;
            self.expect(")", "`&`, `|` or `)`").map(|()| inner)?
        } else if self.is_at_atom() {
            Condition::Atom(self.atom()?)
        } else if self.is_at_comparison() {
            Condition::Comparison(self.comparison()?)
        } else {
            return Err(self.expected("an atom, such as `Friend(A, B)`"));
        };
        Ok(match (is_negated, inner) {
            (false, inner) => inner,
            (true, Condition::Not(twice)) => *twice,
            (true, inner) => Condition::Not(Box::new(inner)),
        })
    }
}

impl Clause {
    /// Adds the literals of a body, which stand negated in the clause, or those of a head.
    fn add(&mut self, condition: Condition, is_negated: bool) -> Result<(), &'static str> {
        match (condition, is_negated) {
            (Condition::Atom(atom), true) => self.negated.push(atom),
            (Condition::Atom(atom), false) => self.plain.push(atom),
            (Condition::Comparison(comparison), _) => self.guards.push((comparison, is_negated)),
            (Condition::Not(inner), _) if matches!(*inner, Condition::And(_) | Condition::Or(_)) => {
                return Err("only a single atom can be negated");
            }
            (Condition::Not(inner), _) => self.add(*inner, !is_negated)?,
            (Condition::And(parts), true) | (Condition::Or(parts), false) => {
                parts.into_iter().try_for_each(|part| self.add(part, is_negated))?;
            }
            (Condition::Or(_), true) => {
                return Err("the body of a rule has no `|`; write one rule for each side");
            }
            (Condition::And(_), false) => return Err("`&` belongs in the body of an implication only"),
        }
        Ok(())
    }
}

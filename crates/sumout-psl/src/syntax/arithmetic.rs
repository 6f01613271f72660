//! Arithmetic rules, read with the usual precedence: `0.25 + 0.5 * X(A)` has two summands.

use sumout_model::to_f64;

use super::coefficient::{Coefficient, Operator};
use super::parser::{Parsed, Parser};
use super::tokens::Kind;
use super::{Atom, Comparison, Linear};

/// Part of one side of a rule.
#[derive(Default)]
struct Sum {
    constant: Option<Coefficient>,
    atoms: Vec<(Coefficient, Atom)>,
    guards: Vec<Comparison>,
}

impl Sum {
    fn of(constant: Coefficient) -> Self {
        Self { constant: Some(constant), ..Self::default() }
    }

    fn is_coefficient(&self) -> bool {
        self.atoms.is_empty() && self.guards.is_empty()
    }

    fn coefficients(&mut self) -> impl Iterator<Item = &mut Coefficient> {
        self.constant.iter_mut().chain(self.atoms.iter_mut().map(|summand| &mut summand.0))
    }

    fn add(&mut self, mut other: Self, is_subtracted: bool) {
        if is_subtracted {
            other.coefficients().for_each(Coefficient::negate);
        }
        match (&mut self.constant, other.constant) {
            (Some(own), Some(more)) => own.apply(Operator::Add, more),
            (own, more) => *own = own.take().or(more),
        }
        self.atoms.append(&mut other.atoms);
        self.guards.append(&mut other.guards);
    }

    fn scale(&mut self, operator: Operator, mut by: Self) -> Result<(), &'static str> {
        if operator == Operator::Multiply && !by.is_coefficient() {
            std::mem::swap(self, &mut by);
        }
        let factor = by.constant.take().filter(|_| by.is_coefficient());
        let factor =
            factor.ok_or("a rule is linear: atoms are multiplied and divided by coefficients only")?;
        if self.coefficients().count() > 1 {
            return Err("a group in brackets cannot be multiplied; give each summand its coefficient");
        }
        if let Some(coefficient) = self.coefficients().next() {
            coefficient.apply(operator, factor);
        }
        Ok(())
    }
}

impl Parser<'_> {
    pub(super) fn linear(&mut self) -> Parsed<Linear> {
        let start = self.peek().span;
        let mut sum = self.sum()?;
        let relation = self.peek().text;
        if !self.accept(&["<=", ">=", "="]) {
            return Err(self.expected("an operator, or the relation `<=`, `>=` or `=`"));
        }
        sum.add(self.sum()?, true);
        if relation == ">=" {
            sum.coefficients().for_each(Coefficient::negate);
        }
        if sum.atoms.is_empty() {
            return Err(self.fault_since(start, "a rule needs an atom"));
        }
        if sum.coefficients().any(|own| own.sizes().next().is_none() && own.value(|_| 0.0).is_nan()) {
            return Err(self.fault_since(start, "a coefficient divides by zero, or is too large"));
        }
        let atoms = sum.atoms.into_iter().map(|(coefficient, atom)| (coefficient, Some(atom)));
        let summands = atoms.chain(sum.constant.map(|constant| (constant, None))).collect();
        Ok(Linear { summands, is_equality: relation == "=", guards: sum.guards, filters: Vec::new() })
    }

    fn sum(&mut self) -> Parsed<Sum> {
        let mut sum = self.product()?;
        loop {
            let is_subtracted = self.peek().text == "-";
            if !self.accept(&["+", "-"]) {
                return Ok(sum);
            }
            sum.add(self.product()?, is_subtracted);
        }
    }

    fn product(&mut self) -> Parsed<Sum> {
        let start = self.peek().span;
        let mut product = self.factor()?;
        loop {
            let operator = if self.accept(&["*"]) || (product.is_coefficient() && self.is_at_atom()) {
                Operator::Multiply
            } else if self.accept(&["/"]) {
                Operator::Divide
            } else {
                return Ok(product);
            };
            let by = self.factor()?;
            product.scale(operator, by).map_err(|cause| self.fault_since(start, cause))?;
        }
    }

    fn factor(&mut self) -> Parsed<Sum> {
        if self.accept(&["-"]) {
            if self.peek().kind != Kind::Number {
                return Err(self.expected("a number after the sign, as in `-1 * X(A)`"));
            }
            Ok(Sum::of(Coefficient::number(-to_f64(&self.number()?))))
        } else if self.peek().kind == Kind::Number {
            Ok(Sum::of(Coefficient::number(to_f64(&self.number()?))))
        } else if self.accept(&["|"]) {
            let variable = self.name("a summation variable")?;
            self.expect("|", "`|`").map(|()| Sum::of(Coefficient::size(variable)))
        } else if self.accept(&["@"]) {
            self.nested(Self::extreme).map(Sum::of)
        } else if self.accept(&["("]) {
            let inner = self.nested(Self::sum)?;
            self.expect(")", "an operator or `)`").map(|()| inner)
        } else if self.is_at_atom() {
            Ok(Sum { atoms: vec![(Coefficient::number(1.0), self.atom()?)], ..Sum::default() })
        } else if self.is_at_comparison() {
            Ok(Sum { guards: vec![self.comparison()?], ..Sum::default() })
        } else {
            Err(self.expected("an atom or a coefficient"))
        }
    }

    /// `Min[a, b]` or `Max(a, b)`, after the `@`.
    fn extreme(&mut self) -> Parsed<Coefficient> {
        let operator = if self.peek().text == "Min" { Operator::Min } else { Operator::Max };
        if !self.accept(&["Min", "Max"]) {
            return Err(self.expected("`Min` or `Max`"));
        }
        let closer = if self.accept(&["["]) { "]" } else { self.expect("(", "`[` or `(`").map(|()| ")")? };
        let mut first = self.coefficient()?;
        self.expect(",", "`,` and a second argument")?;
        first.apply(operator, self.coefficient()?);
        self.expect(closer, "the closing bracket").map(|()| first)
    }

    fn coefficient(&mut self) -> Parsed<Coefficient> {
        let start = self.peek().span;
        let mut sum = self.sum()?;
        let constant = sum.constant.take().filter(|_| sum.is_coefficient());
        constant.ok_or_else(|| self.fault_since(start, "`@Min` and `@Max` take coefficients, not atoms"))
    }
}

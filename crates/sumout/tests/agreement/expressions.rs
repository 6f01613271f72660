//! Random formulas and terms, each as text for sumout and as a function for brute force.

use std::rc::Rc;

use rand::RngExt;

use crate::{Random, pick};

/// The states of the discrete variables, and the values of the free reals.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub states: [u32; 12],
    pub reals: [f64; 3],
}

pub type Function = Rc<dyn Fn(&Point) -> f64>;

/// A coefficient for each free real, and a constant.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Affine(pub [f64; 4]);

impl Affine {
    pub fn constant(value: f64) -> Self {
        Self([0.0, 0.0, 0.0, value])
    }

    pub fn axis(axis: usize) -> Self {
        Self(std::array::from_fn(|at| f64::from(at == axis)))
    }

    pub fn plus(self, factor: f64, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + factor * other.0[at]))
    }

    pub fn at(self, reals: &[f64; 3]) -> f64 {
        self.0[0] * reals[0] + self.0[1] * reals[1] + self.0[2] * reals[2] + self.0[3]
    }

    pub fn is_constant(self) -> bool {
        self.0[..3] == [0.0; 3]
    }

    pub fn function(self) -> Function {
        Rc::new(move |point| self.at(&point.reals))
    }
}

/// A formula is 1 where it holds, and 0 elsewhere.
#[derive(Clone)]
pub struct Drawn {
    pub text: String,
    pub value: Function,
}

impl Drawn {
    pub fn number(value: f64) -> Self {
        Self { text: value.to_string(), value: Rc::new(move |_| value) }
    }

    /// `#` in the pattern stands for the operand.
    pub fn wrap(self, pattern: &str, apply: impl Fn(f64) -> f64 + 'static) -> Self {
        let text = pattern.replace('#', &format!("({})", self.text));
        Self { text, value: Rc::new(move |point| apply((self.value)(point))) }
    }

    pub fn join(self, operator: &str, other: Self, apply: fn(f64, f64) -> f64) -> Self {
        let text = format!("({}) {operator} ({})", self.text, other.text);
        Self { text, value: Rc::new(move |point| apply((self.value)(point), (other.value)(point))) }
    }

    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        let text = format!("if {} then {} else {}", self.text, then.text, otherwise.text);
        let value =
            move |point: &Point| (if (self.value)(point) > 0.0 { &then } else { &otherwise }.value)(point);
        Self { text, value: Rc::new(value) }
    }
}

/// What expressions are made of. Numbers are multiples of a quarter, so doubles decide ties rightly, and planes often
/// coincide or meet in a corner.
pub struct Vocabulary<'a> {
    pub random: &'a mut Random,
    /// The states of each discrete variable, whose name is its position.
    pub states: Vec<u32>,
    /// Each real, by its name and in the free ones.
    pub reals: Vec<(String, Affine)>,
    /// Everything drawn so far is smooth between these.
    pub planes: Vec<Affine>,
}

impl Vocabulary<'_> {
    pub fn linear(&mut self) -> (Drawn, Affine) {
        let mut form = Affine::constant(f64::from(self.random.random_range(-6..=4)) / 4.0);
        let mut text = form.0[3].to_string();
        let count = pick(self.random, &[1, 2, 2, 2, 3]).min(self.reals.len());
        for at in rand::seq::index::sample(self.random, self.reals.len(), count) {
            let factor = pick(self.random, &[1.0, -1.0, 1.0, -1.0, 0.5, 2.0]);
            text += &format!(" + {factor} * {}", self.reals[at].0);
            form = form.plus(factor, self.reals[at].1);
        }
        (Drawn { text, value: form.function() }, form)
    }

    /// A term with a kink, and its two pieces.
    fn kinked(&mut self) -> (Drawn, [Affine; 2]) {
        let ((term, form), zero) = (self.linear(), Affine::default());
        self.planes.push(form);
        match self.random.random_range(0..3) {
            0 => (term.wrap("abs#", f64::abs), [form, zero.plus(-1.0, form)]),
            1 => (term.wrap("max(0, #)", |value| value.max(0.0)), [form, zero]),
            _ => (term.wrap("min(#, 0)", |value| value.min(0.0)), [form, zero]),
        }
    }

    fn comparison(&mut self) -> Drawn {
        let (right, form) = self.linear();
        let (left, pieces) = match self.random.random_range(0..6) {
            0 => self.kinked(),
            _ => (Drawn::number(0.0), Default::default()),
        };
        self.planes.extend(pieces.map(|piece| piece.plus(-1.0, form)));
        match self.random.random_range(0..4) {
            0 => left.join("<", right, |a, b| f64::from(a < b)),
            1 => left.join("<=", right, |a, b| f64::from(a <= b)),
            2 => left.join(">", right, |a, b| f64::from(a > b)),
            _ => left.join(">=", right, |a, b| f64::from(a >= b)),
        }
    }

    pub fn formula(&mut self, depth: u32) -> Drawn {
        if depth > 0 && self.random.random_bool(0.8) {
            let (one, other) = (self.formula(depth - 1), self.formula(depth - 1));
            return match self.random.random_range(0..5) {
                0 => one.join("and", other, f64::min),
                1 => one.join("->", other, |a, b| f64::from(a <= b)),
                2 => one.join("<->", other, |a, b| f64::from(a == b)).wrap("not #", |a| 1.0 - a),
                _ => one.join("or", other, f64::max),
            };
        }
        if self.states.is_empty() || !self.reals.is_empty() && self.random.random_bool(0.6) {
            return self.comparison();
        }
        let variable = self.random.random_range(0..self.states.len());
        let (state, equal) =
            (self.random.random_range(0..self.states[variable]), self.random.random_bool(0.5));
        Drawn {
            text: format!("\"{variable}\" {} {state}", if equal { "==" } else { "!=" }),
            value: Rc::new(move |point| f64::from((point.states[variable] == state) == equal)),
        }
    }

    /// A piecewise polynomial of either sign, of degree 2 at most.
    pub fn term(&mut self) -> Drawn {
        if self.reals.is_empty() {
            let [one, other] =
                [3.0, -0.5].map(|by| self.formula(1).choose(Drawn::number(by), Drawn::number(1.0)));
            return match self.random.random_bool(0.5) {
                true => one.join("+", other, |a, b| a + b),
                false => one.join("*", other, |a, b| a * b),
            };
        }
        match self.random.random_range(0..4) {
            0 => self.linear().0,
            1 => self.kinked().0,
            2 => self.linear().0.join("*", self.linear().0, |a, b| a * b),
            _ => self.formula(0).choose(self.linear().0, Drawn::number(2.0)),
        }
    }
}

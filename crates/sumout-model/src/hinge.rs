//! Hinge losses and linear constraints on reals, in flat stores: the ground rules of Probabilistic Soft Logic.
//!
//! They could all be written as [`Expressions`](crate::Expressions), at about ten times the memory.

use crate::{Ragged, VarId};

/// `constant + Σ coefficient · real`, in doubles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Form<'a> {
    /// Distinct reals, in increasing order.
    pub reals: &'a [VarId],
    /// A finite coefficient for each real.
    pub coefficients: &'a [f64],
    /// The finite constant term.
    pub constant: f64,
}

impl Form<'_> {
    /// The value at a point that is indexed by variable.
    #[inline]
    pub fn at(&self, point: &[f64]) -> f64 {
        let terms = self.reals.iter().zip(self.coefficients);
        terms.fold(self.constant, |sum, (real, coefficient)| sum + coefficient * point[real.index()])
    }
}

/// A list of affine forms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forms {
    reals: Ragged<VarId>,
    coefficients: Vec<f64>,
    constants: Vec<f64>,
}

impl Forms {
    /// Appends a form. Its reals must be distinct and in increasing order.
    pub fn push(&mut self, terms: &[(VarId, f64)], constant: f64) {
        debug_assert!(terms.is_sorted_by(|a, b| a.0 < b.0));
        self.reals.push(terms.iter().map(|term| term.0));
        self.coefficients.extend(terms.iter().map(|term| term.1));
        self.constants.push(constant);
    }

    /// Appends all forms of another list.
    pub fn append(&mut self, other: &Self) {
        self.reals.reserve(other.len(), other.coefficients.len());
        other.reals.iter().for_each(|reals| _ = self.reals.push(reals.iter().copied()));
        self.coefficients.extend_from_slice(&other.coefficients);
        self.constants.extend_from_slice(&other.constants);
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.constants.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.constants.is_empty()
    }

    /// One form.
    #[inline]
    pub fn get(&self, index: usize) -> Form<'_> {
        let (reals, start) = (&self.reals[index], self.reals.start(index));
        let coefficients = &self.coefficients[start..start + reals.len()];
        Form { reals, coefficients, constant: self.constants[index] }
    }

    /// All forms, in the order they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Form<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// What a rule asks of each of its forms `l`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    /// The weight `exp(-w · max(0, l))`, or `exp(-w · max(0, l)²)`.
    Soft {
        /// The position of `w` among the model's parameters.
        parameter: u32,
        /// Whether the hinge is squared.
        squared: bool,
    },
    /// The constraint `l <= 0`.
    AtMost,
    /// The constraint `l == 0`. The density lives on the set where it holds, and one real is eliminated for it.
    Equal,
}

/// Hinges that share a weight, or constraints of one kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// How messages name the rule: its text, without the weight.
    pub label: String,
    /// What it asks.
    pub kind: RuleKind,
    /// Its ground instances. Equal ones all count.
    pub forms: Forms,
}

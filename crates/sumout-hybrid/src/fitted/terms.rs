//! A smooth weight as a sum of terms, each polynomials times the exponential of a quadratic.
//!
//! The log of one term is smooth, so nothing can hide between the nodes of a quadrature. That is not so for a
//! sum of exponentials, which is why those are multiplied out and polynomials are not. All of it is exact,
//! and in the coordinates of the frames.
//!
//! On bounded reals an exponent may also be a polynomial of a higher degree, or have exponentials of linear terms
//! in it. The limits on both keep the log smooth on the scale of the nodes.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use sumout_compile::{Gate, GateId};
use sumout_model::{Error, Rational, Result, to_f64};

use super::frame::Frame;
use crate::cells::Decomposition;
use crate::exact::{Expansion, MAX_DEGREE, unsupported_weight};
use crate::ledger::Ledger;

/// The most terms that the weight of one cell may multiply out to.
pub const MAX_TERMS: usize = 4096;

/// The highest degree of an exponent, and the most that an exponent within one may vary over a window.
const MAX_BEND_DEGREE: u32 = 16;
const MAX_BEND_RANGE: f64 = 200.0;

/// The coefficient of y^j x^i at `[j][i]`.
pub(super) type Coefficients = Vec<Vec<Rational>>;

#[derive(Clone, Debug, Default)]
pub(super) struct Term {
    /// The coefficient of y^j x^i in the exponent at `[j][i]`.
    pub exponent: [[Rational; 3]; 3],
    /// Polynomials that are not zero, with their powers. Only a constant has a negative one.
    pub factors: Vec<(Coefficients, f64)>,
    /// More addends of the exponent, which have none of their own.
    pub bends: Vec<Term>,
}

impl Term {
    fn times(&self, other: &Self) -> Self {
        let mut product = self.clone();
        let pairs = product.exponent.as_flattened_mut().iter_mut().zip(other.exponent.as_flattened());
        pairs.filter(|(_, more)| !more.is_zero()).for_each(|(sum, more)| *sum += more);
        product.factors.extend_from_slice(&other.factors);
        product.bends.extend_from_slice(&other.bends);
        product
    }
}

/// Multiplies out the weights of one decomposition.
pub(super) struct Terms<'a> {
    expansion: Expansion<'a>,
    ledger: &'a Ledger<'a>,
    /// Those of the windows, unless exponents must be quadratic.
    widths: Option<[f64; 2]>,
}

impl<'a> Terms<'a> {
    pub fn new(frames: [&'a Frame; 2], ledger: &'a Ledger<'a>, may_bend: bool) -> Self {
        Self {
            expansion: Expansion::in_coordinates(ledger, frames.map(|frame| (&frame.origin, &frame.unit))),
            ledger,
            widths: may_bend.then(|| frames.map(|frame| frame.window.1 - frame.window.0)),
        }
    }

    pub fn of(&mut self, cells: &Decomposition<'_>, id: GateId) -> Result<Vec<Term>> {
        self.ledger.budget.check()?;
        let circuit = cells.weights();
        match *circuit.gate(id) {
            _ if id == GateId::ONE => Ok(vec![Term::default()]),
            Gate::Product(ref operands) => operands
                .iter()
                .try_fold(vec![Term::default()], |all, &next| product(cells, &all, &self.of(cells, next)?)),
            Gate::Power(base, exponent) => power(cells, self.of(cells, base)?, exponent),
            Gate::Exp(argument) => {
                if circuit.transcendental_part(argument).is_some() || circuit.degree(argument) > 2 {
                    return self.bent(cells, argument).map(|term| vec![term]);
                }
                let mut term = Term::default();
                for (row, coefficients) in term.exponent.iter_mut().zip(self.polynomial(cells, argument)?) {
                    row.iter_mut().zip(coefficients).for_each(|(place, coefficient)| *place = coefficient);
                }
                Ok(vec![term])
            }
            Gate::Sum(ref operands) if circuit.transcendental_part(id).is_some() => {
                let all = operands.iter().try_fold(Vec::new(), |mut all, &next| {
                    all.extend(self.of(cells, next)?);
                    within_limit(cells, all.len()).map(|()| all)
                });
                all.map(collected)
            }
            _ if circuit.degree(id) > MAX_DEGREE => {
                Err(unsupported(cells, &format!("has a sum of a degree past the limit of {MAX_DEGREE}")))
            }
            _ => Ok(factored(self.polynomial(cells, id)?).into_iter().collect()),
        }
    }

    /// The exponential of something other than a quadratic.
    fn bent(&mut self, cells: &Decomposition<'_>, exponent: GateId) -> Result<Term> {
        let Some(widths) = self.widths else {
            return Err(unsupported(
                cells,
                "has exp of something other than a quadratic, and a real is unbounded",
            ));
        };
        let is_mild = |bend: &Term| {
            let [[_, x, xx], [y, xy, _], [yy, ..]] = &bend.exponent;
            let range = |(slope, width): (&Rational, f64)| {
                if width.is_finite() { to_f64(slope).abs() * width } else { 0.0 }
            };
            bend.bends.is_empty()
                && [xx, xy, yy].iter().all(|own| own.is_zero())
                && [x, y].into_iter().zip(widths).map(range).sum::<f64>() <= MAX_BEND_RANGE
        };
        let bends = (cells.weights().degree(exponent) <= MAX_BEND_DEGREE)
            .then(|| self.of(cells, exponent))
            .transpose()?;
        let fault = "has exp of something other than polynomials of a low degree and mild exponentials";
        let bends =
            bends.filter(|bends| bends.iter().all(is_mild)).ok_or_else(|| unsupported(cells, fault))?;
        Ok(Term { bends, ..Term::default() })
    }

    fn polynomial(&mut self, cells: &Decomposition<'_>, id: GateId) -> Result<Coefficients> {
        Ok(self.expansion.of(cells, id)?.rows.iter().map(|row| row.coefficients().collect()).collect())
    }
}

/// A polynomial as powers of x and y times the rest, which often leaves them apart. `None` if it is zero.
fn factored(mut rows: Coefficients) -> Option<Term> {
    let of_y = rows.iter().position(|row| !row.is_empty())?;
    let of_x =
        rows.iter().filter_map(|row| row.iter().position(|coefficient| !coefficient.is_zero())).min()?;
    rows.drain(..of_y);
    rows.iter_mut().for_each(|row| drop(row.drain(..of_x.min(row.len()))));
    let (x, y) = (vec![vec![Rational::ZERO, Rational::ONE]], vec![vec![], vec![Rational::ONE]]);
    let factors = [(rows, 1), (x, of_x), (y, of_y)].into_iter().filter(|factor| factor.1 > 0);
    Some(Term { factors: factors.map(|(rows, power)| (rows, power as f64)).collect(), ..Term::default() })
}

fn product(cells: &Decomposition<'_>, a: &[Term], b: &[Term]) -> Result<Vec<Term>> {
    within_limit(cells, a.len() * b.len())?;
    cells.budget.check()?;
    let all = a.iter().flat_map(|a| b.iter().map(|b| a.times(b))).collect();
    Ok(if a.len().min(b.len()) > 1 { collected(all) } else { all })
}

/// Adds up the terms that differ only in a constant factor, and drops those that cancel.
fn collected(terms: Vec<Term>) -> Vec<Term> {
    let mut sums = IndexMap::<_, Rational, FxBuildHasher>::default();
    let (straight, bent): (Vec<_>, Vec<_>) = terms.into_iter().partition(|term| term.bends.is_empty());
    for Term { exponent, factors, .. } in straight {
        let (constants, others): (Vec<_>, Vec<_>) =
            factors.into_iter().partition(|factor| is_constant(factor) && factor.1 == 1.0);
        let others: Vec<_> = others.into_iter().map(|(rows, power)| (rows, power.to_bits())).collect();
        *sums.entry((exponent, others)).or_default() +=
            constants.iter().fold(Rational::ONE, |product, (rows, _)| product * &rows[0][0]);
    }
    let term = |((exponent, others), sum): ((_, Vec<(Coefficients, u64)>), Rational)| {
        let others = others.into_iter().map(|(rows, power)| (rows, f64::from_bits(power)));
        Term { exponent, factors: others.chain([(vec![vec![sum]], 1.0)]).collect(), bends: Vec::new() }
    };
    sums.into_iter().filter(|(_, sum)| !sum.is_zero()).map(term).chain(bent).collect()
}

fn is_constant((rows, _): &(Coefficients, f64)) -> bool {
    rows.len() == 1 && rows[0].len() == 1
}

fn power(cells: &Decomposition<'_>, mut base: Vec<Term>, exponent: i32) -> Result<Vec<Term>> {
    match &mut base[..] {
        [] if exponent < 0 => Err(Error::invalid("a weight divides by zero")),
        [] => Ok(base),
        [term] if exponent > 0 || term.factors.iter().all(is_constant) => {
            term.exponent
                .as_flattened_mut()
                .iter_mut()
                .for_each(|coefficient| *coefficient *= Rational::from(exponent));
            term.factors.iter_mut().for_each(|factor| factor.1 *= f64::from(exponent));
            term.bends.iter_mut().for_each(|bend| bend.factors.push((vec![vec![exponent.into()]], 1.0)));
            Ok(base)
        }
        _ if exponent < 0 => Err(unsupported(cells, "divides by a real, or by a sum with exp in it")),
        _ => {
            // A power of a sum has more terms than its exponent.
            within_limit(cells, exponent as usize)?;
            (1..exponent).try_fold(base.clone(), |raised, _| product(cells, &raised, &base))
        }
    }
}

fn within_limit(cells: &Decomposition<'_>, terms: usize) -> Result<()> {
    if terms > MAX_TERMS {
        return Err(unsupported(cells, &format!("multiplies out to more than {MAX_TERMS} exponentials")));
    }
    Ok(())
}

fn unsupported(cells: &Decomposition<'_>, fault: &str) -> Error {
    let reals: Vec<_> = cells.kept.into_iter().chain(cells.eliminated).collect();
    unsupported_weight(cells.variables, &reals, fault)
}

//! Terms with no parameters, multiplied out exactly into polynomials in the reals.

use std::collections::BTreeMap;

use sumout_model::{ExprId, Expressions, Node, Rational, VarId};

/// The most products that one term may take. Multiplying out can take exponentially many.
const MAX_STEPS: usize = 1 << 14;
const MAX_DEGREE: usize = 16;

/// A formula, and whether it is to hold.
pub(crate) type Condition = (ExprId, bool);

/// A product of reals and of other terms, where some conditions hold. Each list is sorted. Monomials sort by degree.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Monomial {
    degree: usize,
    /// Each as often as its power.
    pub reals: Vec<VarId>,
    /// Terms that are no polynomials.
    pub factors: Vec<ExprId>,
    pub conditions: Vec<Condition>,
    /// Which of several terms it belongs to, where one polynomial stands for them all.
    pub form: usize,
}

impl Monomial {
    fn times(&self, other: &Self) -> Self {
        fn merged<T: Ord + Copy>(a: &[T], b: &[T]) -> Vec<T> {
            let mut all = [a, b].concat();
            all.sort_unstable();
            all
        }
        let mut conditions = merged(&self.conditions, &other.conditions);
        conditions.dedup();
        let (reals, factors) = (merged(&self.reals, &other.reals), merged(&self.factors, &other.factors));
        Self { degree: reals.len(), reals, factors, conditions, form: self.form }
    }
}

/// No coefficient is zero.
#[derive(Clone, Default)]
pub(crate) struct Polynomial(pub BTreeMap<Monomial, Rational>);

impl Polynomial {
    pub fn constant(value: Rational) -> Self {
        let mut own = Self::default();
        own.add_term(Monomial::default(), value);
        own
    }

    fn single(monomial: Monomial) -> Self {
        Self(BTreeMap::from([(monomial, Rational::ONE)]))
    }

    fn real(real: VarId) -> Self {
        Self::single(Monomial { degree: 1, reals: vec![real], ..Monomial::default() })
    }

    /// 1 where a condition holds, and 0 elsewhere. A conjunction is taken apart.
    pub fn indicator(store: &Expressions, (formula, holds): Condition) -> Self {
        match store.node(formula) {
            Node::Not(denied) => Self::indicator(store, (denied, !holds)),
            Node::And(all) if all.len() == 1 || (holds && all.len() <= 8) => {
                let parts = all.iter().map(|&own| Self::indicator(store, (own, holds)));
                parts.fold(Self::constant(Rational::ONE), |product, own| product.times(&own))
            }
            _ => Self::single(Monomial { conditions: vec![(formula, holds)], ..Monomial::default() }),
        }
    }

    /// The sum of some terms. `None` if one is too large.
    pub fn of(store: &Expressions, terms: &[ExprId]) -> Option<Self> {
        let mut sum = Self::default();
        for &term in terms {
            sum.add(&Rational::ONE, &Self::expand(store, term, &mut { MAX_STEPS })?);
        }
        Some(sum)
    }

    fn expand(store: &Expressions, term: ExprId, steps: &mut usize) -> Option<Self> {
        let product = |a: Self, b: &Self, steps: &mut usize| {
            *steps = steps.checked_sub(1 + a.0.len() * b.0.len())?;
            (a.degree() + b.degree() <= MAX_DEGREE).then(|| a.times(b))
        };
        *steps = steps.checked_sub(1)?;
        let (mut sum, one) = (Self::default(), Self::constant(Rational::ONE));
        match store.node(term) {
            Node::Number(value) => return Some(Self::constant(value.clone())),
            Node::Real(real) => return Some(Self::real(real)),
            Node::Product(factors) => {
                return factors
                    .iter()
                    .try_fold(one, |all, &own| product(all, &Self::expand(store, own, steps)?, steps));
            }
            Node::Power(base, exponent) if (0..=MAX_DEGREE as i32).contains(&exponent) => {
                let base = Self::expand(store, base, steps)?;
                return (0..exponent).try_fold(one, |all, _| product(all, &base, steps));
            }
            Node::Sum(addends) => {
                for &addend in addends {
                    sum.add(&Rational::ONE, &Self::expand(store, addend, steps)?);
                }
            }
            Node::Ite(condition, then, otherwise) => {
                for (holds, branch) in [(true, then), (false, otherwise)] {
                    let (guard, branch) =
                        (Self::indicator(store, (condition, holds)), Self::expand(store, branch, steps)?);
                    sum.add(&Rational::ONE, &product(guard, &branch, steps)?);
                }
            }
            _ => return Some(Self::single(Monomial { factors: vec![term], ..Monomial::default() })),
        }
        Some(sum)
    }

    pub fn degree(&self) -> usize {
        self.0.last_key_value().map_or(0, |own| own.0.degree)
    }

    pub fn add_term(&mut self, monomial: Monomial, coefficient: Rational) {
        let sum = self.0.remove(&monomial).unwrap_or(Rational::ZERO) + coefficient;
        if !sum.is_zero() {
            self.0.insert(monomial, sum);
        }
    }

    pub fn add(&mut self, times: &Rational, other: &Self) {
        other.0.iter().for_each(|(monomial, own)| self.add_term(monomial.clone(), times * own));
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (a, by) in &self.0 {
            other.0.iter().for_each(|(b, own)| product.add_term(a.times(b), by * own));
        }
        product
    }

    /// The same function of the reals' distances from their centres, which may depend on a monomial's conditions.
    pub fn centred(&self, centre: impl Fn(&[Condition], VarId) -> Rational) -> Self {
        let mut sum = Self::default();
        for (monomial, coefficient) in &self.0 {
            let rest = Self::single(Monomial { degree: 0, reals: Vec::new(), ..monomial.clone() });
            let whole = monomial.reals.iter().fold(rest, |product, &real| {
                let mut moved = Self::real(real);
                moved.add_term(Monomial::default(), centre(&monomial.conditions, real));
                product.times(&moved)
            });
            sum.add(coefficient, &whole);
        }
        sum
    }
}

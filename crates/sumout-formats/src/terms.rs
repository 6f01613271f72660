//! What the operators of the model language and of SMT-LIB mean, as nodes of a store.
//!
//! Arithmetic on plain numbers is done at once, so that `-1/3` is a number wherever one is needed.

use std::sync::LazyLock;

use dashu_base::BitTest;
use rustc_hash::FxHashSet;
use sumout_model::{
    Error, ExprId, Expressions, Model, Node, Rational, Relation, Result, VarId, parse_rational,
};

use crate::text::quoted;

/// The largest exponent, either way, of a power.
const MAX_POWER: u32 = 10_000;

/// The most states of two variables that are compared with each other.
const MAX_COMPARED_STATES: u32 = 10_000;

/// Arithmetic on numbers larger than this is left to the solver, which has a budget. Any fraction that
/// `parse_rational` reads from digits alone is smaller.
const MAX_FOLDED_BITS: usize = 40_000;

/// Minus the natural log of the square root of 2 pi, to 40 digits.
static NORMAL_SHIFT: LazyLock<Rational> = LazyLock::new(|| {
    parse_rational("-0.9189385332046727417803297364056176398614").expect("the literal is a decimal")
});

/// The size of a number.
pub(crate) fn bits(value: &Rational) -> usize {
    value.numerator().bit_len() + value.denominator().bit_len()
}

/// Combines operands that are all numbers, unless the result grows too large.
fn fold(
    store: &Expressions,
    operands: &[ExprId],
    step: fn(Rational, &Rational) -> Rational,
) -> Option<Rational> {
    let (&first, rest) = operands.split_first()?;
    rest.iter().try_fold(store.as_number(first)?.clone(), |total, &operand| {
        Some(step(total, store.as_number(operand)?)).filter(|total| bits(total) <= MAX_FOLDED_BITS)
    })
}

pub(crate) fn sum(store: &mut Expressions, terms: &[ExprId]) -> Result<ExprId> {
    match fold(store, terms, |total, term| total + term) {
        Some(total) => Ok(store.number(total)),
        None => store.add(Node::Sum(terms)),
    }
}

pub(crate) fn product(store: &mut Expressions, terms: &[ExprId]) -> Result<ExprId> {
    match fold(store, terms, |total, term| total * term) {
        Some(total) => Ok(store.number(total)),
        None => store.add(Node::Product(terms)),
    }
}

pub(crate) fn negative(store: &mut Expressions, term: ExprId) -> Result<ExprId> {
    if let Some(value) = store.as_number(term) {
        return Ok(store.number(-value));
    }
    let minus_one = store.number(-1);
    store.add(Node::Product(&[minus_one, term]))
}

/// The term that [`negative`] or [`Expressions::difference`] negated.
pub(crate) fn as_negative(store: &Expressions, term: ExprId) -> Option<ExprId> {
    let Node::Product(&[sign, negated]) = store.node(term) else { return None };
    (store.as_number(sign) == Some(&Rational::NEG_ONE)).then_some(negated)
}

pub(crate) fn power(store: &mut Expressions, base: ExprId, exponent: i32) -> Result<ExprId> {
    match store.as_number(base) {
        Some(value) if value.is_zero() && exponent < 0 => Err(Error::invalid("this divides by zero")),
        Some(value) if bits(value) * exponent.unsigned_abs() as usize <= MAX_FOLDED_BITS => {
            let base = if exponent < 0 { Rational::ONE / value } else { value.clone() };
            Ok(store.number(base.pow(exponent.unsigned_abs() as _)))
        }
        _ => store.add(Node::Power(base, exponent)),
    }
}

/// The value of a term that stands as an exponent.
pub(crate) fn exponent(store: &Expressions, term: ExprId) -> Result<i32> {
    let Some(number) = store.as_number(term) else {
        return Err(Error::invalid("the exponent of a power must be a constant whole number"));
    };
    let text = number.to_string();
    text.parse().ok().filter(|whole: &i32| whole.unsigned_abs() <= MAX_POWER).ok_or_else(|| {
        let found = quoted(&text);
        Error::invalid(format!("expected a whole exponent from -{MAX_POWER} to {MAX_POWER}, found {found}"))
    })
}

/// Fails if a comparison is plainly non-linear. `y == term` defines `y`, so its term may be anything.
pub(crate) fn check_linear(
    store: &Expressions,
    relation: Relation,
    left: ExprId,
    right: ExprId,
) -> Result<()> {
    let defines = relation == Relation::Equal && matches!(store.node(left), Node::Real(_));
    if !defines && (store.is_plainly_non_linear(left) || store.is_plainly_non_linear(right)) {
        return Err(Error::invalid(
            "a comparison is non-linear: the reals in it may only be added, and multiplied by constants",
        ));
    }
    Ok(())
}

/// Compares two terms by `<`, `<=`, `>` or `>=`; any other operator is equality.
pub(crate) fn compare(
    store: &mut Expressions,
    operator: &str,
    left: ExprId,
    right: ExprId,
) -> Result<ExprId> {
    let (relation, left, right) = match operator {
        "<" => (Relation::Less, left, right),
        "<=" => (Relation::AtMost, left, right),
        ">" => (Relation::Less, right, left),
        ">=" => (Relation::AtMost, right, left),
        _ => {
            return check_linear(store, Relation::Equal, left, right)
                .and_then(|()| equal(store, left, right));
        }
    };
    check_linear(store, relation, left, right)?;
    store.add(Node::Compare(relation, left, right))
}

/// An equality of terms. A lone real goes on the left, where it is the one that is defined.
pub(crate) fn equal(store: &mut Expressions, left: ExprId, right: ExprId) -> Result<ExprId> {
    let is_real = |term| matches!(store.node(term), Node::Real(_));
    let (left, right) = if is_real(right) && !is_real(left) { (right, left) } else { (left, right) };
    store.add(Node::Compare(Relation::Equal, left, right))
}

/// The conjunction of the formulas; a single one is itself.
pub(crate) fn all(store: &mut Expressions, formulas: &[ExprId]) -> Result<ExprId> {
    if let [only] = *formulas { Ok(only) } else { store.add(Node::And(formulas)) }
}

/// `a -> b -> c`, which associates to the right and so is one clause.
pub(crate) fn implication(store: &mut Expressions, formulas: &[ExprId]) -> Result<ExprId> {
    let mut clause = formulas.to_vec();
    for premise in &mut clause[..formulas.len().saturating_sub(1)] {
        *premise = store.add(Node::Not(*premise))?;
    }
    store.add(Node::Or(&clause))
}

/// That two discrete variables are in states of the same name.
pub(crate) fn same_state(model: &mut Model, left: VarId, right: VarId) -> Result<ExprId> {
    let Model { variables, expressions: store, .. } = model;
    let (own, other) = (variables.domain(left), variables.domain(right));
    let refusal = |reason: String| {
        let (left, right) = (variables.name(left), variables.name(right));
        Error::invalid(format!("`{left}` and `{right}` cannot be compared: {reason}"))
    };
    let states = own.states().unwrap_or(0);
    if states > MAX_COMPARED_STATES {
        return Err(refusal(format!("the limit is {MAX_COMPARED_STATES} states")));
    }
    let mut cases = Vec::new();
    for state in 0..states {
        if let Some(twin) = other.state_named(&own.label(state)) {
            let both = [store.is(left, state), store.is(right, twin)];
            cases.push(store.add(Node::And(&both))?);
        }
    }
    if cases.is_empty() {
        return Err(refusal(format!("none of {} is among {}", own.list_states(), other.list_states())));
    }
    store.add(Node::Or(&cases))
}

pub(crate) fn abs(store: &mut Expressions, term: ExprId) -> Result<ExprId> {
    let (zero, negated) = (store.number(0), negative(store, term)?);
    choose(store, [zero, term], [term, negated])
}

/// The least of one term or more, or the greatest. Halving keeps a long list shallow.
pub(crate) fn extreme(store: &mut Expressions, terms: &[ExprId], greatest: bool) -> Result<ExprId> {
    if let [only] = *terms {
        return Ok(only);
    }
    let (front, back) = terms.split_at(terms.len() / 2);
    let (first, second) = (extreme(store, front, greatest)?, extreme(store, back, greatest)?);
    choose(store, [first, second], if greatest { [second, first] } else { [first, second] })
}

/// `if low <= high then then else otherwise`.
fn choose(
    store: &mut Expressions,
    [low, high]: [ExprId; 2],
    [then, otherwise]: [ExprId; 2],
) -> Result<ExprId> {
    if let (Some(low), Some(high)) = (store.as_number(low), store.as_number(high)) {
        return Ok(if low <= high { then } else { otherwise });
    }
    let condition = compare(store, "<=", low, high)?;
    store.add(Node::Ite(condition, then, otherwise))
}

/// Whether a term, or a branch of its conditions, is a number that is not positive. The conditions in `seen` are
/// known to have none, and those that are looked at join them.
pub(crate) fn has_branch_at_most_zero(model: &Model, term: ExprId, seen: &mut FxHashSet<ExprId>) -> bool {
    let (store, mut pending) = (&model.expressions, vec![term]);
    while let Some(branch) = pending.pop() {
        let value = match store.node(branch) {
            Node::Ite(_, then, otherwise) if seen.insert(branch) => {
                pending.extend([then, otherwise]);
                None
            }
            Node::Parameter(index) => Some(&model.parameters[index as usize]),
            _ => store.as_number(branch),
        };
        if value.is_some_and(|value| *value <= Rational::ZERO) {
            return true;
        }
    }
    false
}

/// The normal density. Its constant is inside the exponent, so that it is never taken for a rational.
pub(crate) fn normal(store: &mut Expressions, [value, mean, deviation]: [ExprId; 3]) -> Result<ExprId> {
    let distance = store.difference(value, mean)?;
    let factors = [
        store.number(minus_half()),
        store.add(Node::Power(distance, 2))?,
        store.add(Node::Power(deviation, -2))?,
    ];
    let exponent = [store.add(Node::Product(&factors))?, store.number(NORMAL_SHIFT.clone())];
    let exponent = store.add(Node::Sum(&exponent))?;
    let density = [store.add(Node::Power(deviation, -1))?, store.add(Node::Exp(exponent))?];
    store.add(Node::Product(&density))
}

fn minus_half() -> Rational {
    Rational::from_parts((-1).into(), 2u8.into())
}

/// The function and the arguments from which [`abs`], [`extreme`] or [`normal`] would make this term.
pub(crate) fn as_call(store: &Expressions, term: ExprId) -> Option<(&'static str, Vec<ExprId>)> {
    let Node::Ite(condition, then, otherwise) = store.node(term) else {
        return Some(("normal", as_normal(store, term)?.to_vec()));
    };
    let Node::Compare(Relation::AtMost, low, high) = store.node(condition) else { return None };
    if (then, otherwise) == (low, high) {
        return Some(("min", vec![low, high]));
    }
    if (then, otherwise) == (high, low) {
        return Some(("max", vec![low, high]));
    }
    (store.as_number(low)?.is_zero() && then == high && as_negative(store, otherwise) == Some(high))
        .then(|| ("abs", vec![high]))
}

/// The value, the mean and the deviation, if a term is what `normal` makes.
pub fn as_normal(store: &Expressions, term: ExprId) -> Option<[ExprId; 3]> {
    let Node::Product(&[scale, exponential]) = store.node(term) else { return None };
    let (Node::Power(deviation, -1), Node::Exp(exponent)) = (store.node(scale), store.node(exponential))
    else {
        return None;
    };
    let Node::Sum(&[quadratic, shift]) = store.node(exponent) else { return None };
    let Node::Product(&[half, square, precision]) = store.node(quadratic) else { return None };
    let Node::Power(distance, 2) = store.node(square) else { return None };
    let Node::Sum(&[value, minus_mean]) = store.node(distance) else { return None };
    let matches = *store.as_number(shift)? == *NORMAL_SHIFT
        && *store.as_number(half)? == minus_half()
        && store.node(precision) == Node::Power(deviation, -2);
    matches.then_some([value, as_negative(store, minus_mean)?, deviation])
}

//! The operators of the theories of Booleans and reals, and the powers and `exp` that WMI tools add.

use sumout_model::{Error, ExprId, Model, Node, Result, Sort, VarId, Variables};

use crate::names::no_such_state;
use crate::terms;
use crate::text::quoted;

/// What a term of a script stands for.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Expression(ExprId),
    /// A variable of an enumerated sort.
    Enum(VarId),
    /// A constructor of an enumerated sort.
    State(&'a str),
}

impl Value<'_> {
    pub(super) fn expression(self) -> Result<ExprId> {
        match self {
            Self::Expression(id) => Ok(id),
            _ => Err(Error::invalid(
                "a term of an enumerated sort is supported only in `=`, `distinct` and `is`",
            )),
        }
    }
}

/// Each operator, with its least and greatest number of operands.
pub(super) const OPERATORS: &[(&str, usize, usize)] = &[
    ("and", 0, usize::MAX),
    ("or", 0, usize::MAX),
    ("not", 1, 1),
    ("=>", 2, usize::MAX),
    ("xor", 2, usize::MAX),
    ("=", 2, usize::MAX),
    ("distinct", 2, usize::MAX),
    ("ite", 3, 3),
    ("<", 2, usize::MAX),
    ("<=", 2, usize::MAX),
    (">", 2, usize::MAX),
    (">=", 2, usize::MAX),
    ("+", 1, usize::MAX),
    ("-", 1, usize::MAX),
    ("*", 1, usize::MAX),
    ("/", 2, usize::MAX),
    ("^", 2, 2),
    ("pow", 2, 2),
    ("exp", 1, 1),
    ("abs", 1, 1),
    ("to_real", 1, 1),
];

/// The most comparisons that an operator stands for. Two variables of an enumerated sort are compared state by state.
pub(super) fn comparisons(variables: &Variables, operator: &str, operands: &[Value]) -> usize {
    let pairs = match operator {
        "=" => operands.len() - 1,
        "distinct" => operands.len().saturating_mul(operands.len() - 1) / 2,
        _ => return 0,
    };
    let states = operands.iter().filter_map(|operand| match operand {
        Value::Enum(variable) => variables.states(*variable),
        _ => None,
    });
    let each = states.clone().max().filter(|_| states.count() > 1).unwrap_or(1);
    pairs.saturating_mul(each as usize)
}

/// Applies one of the [`OPERATORS`] to a number of operands that it takes.
pub(super) fn apply(model: &mut Model, operator: &str, operands: &[Value]) -> Result<ExprId> {
    if let "=" | "distinct" = operator {
        let mut links = Vec::new();
        for (at, &right) in operands.iter().enumerate().skip(1) {
            if operator == "=" {
                links.push(equal(model, operands[at - 1], right)?);
                continue;
            }
            for &left in &operands[..at] {
                let same = equal(model, left, right)?;
                links.push(model.expressions.add(Node::Not(same))?);
            }
        }
        return terms::all(&mut model.expressions, &links);
    }
    let store = &mut model.expressions;
    let mut ids = operands.iter().map(|operand| operand.expression()).collect::<Result<Vec<_>>>()?;
    match operator {
        "and" => store.add(Node::And(&ids)),
        "or" => store.add(Node::Or(&ids)),
        "not" => store.add(Node::Not(ids[0])),
        "=>" => terms::implication(store, &ids),
        "xor" => ids[1..].iter().try_fold(ids[0], |left, &right| {
            let same = store.add(Node::Iff(left, right))?;
            store.add(Node::Not(same))
        }),
        "ite" => store.add(Node::Ite(ids[0], ids[1], ids[2])),
        "+" => terms::sum(store, &ids),
        "*" => terms::product(store, &ids),
        "-" if ids.len() == 1 => terms::negative(store, ids[0]),
        "-" => {
            ids[1..]
                .iter_mut()
                .try_for_each(|id| terms::negative(store, *id).map(|negated| *id = negated))?;
            terms::sum(store, &ids)
        }
        "/" => {
            ids[1..]
                .iter_mut()
                .try_for_each(|id| terms::power(store, *id, -1).map(|inverse| *id = inverse))?;
            terms::product(store, &ids)
        }
        "^" | "pow" => {
            terms::exponent(store, ids[1]).and_then(|exponent| terms::power(store, ids[0], exponent))
        }
        "exp" => store.add(Node::Exp(ids[0])),
        "abs" => terms::abs(store, ids[0]),
        "to_real" => store.expect(ids[0], Sort::Term).map(|()| ids[0]),
        _ => {
            let links = ids.windows(2).map(|pair| terms::compare(store, operator, pair[0], pair[1]));
            links.collect::<Result<Vec<_>>>().and_then(|links| terms::all(store, &links))
        }
    }
}

fn equal(model: &mut Model, left: Value, right: Value) -> Result<ExprId> {
    let store = &mut model.expressions;
    match (left, right) {
        (Value::Expression(left), Value::Expression(right)) => match store.sort(left) {
            Sort::Formula => store.add(Node::Iff(left, right)),
            Sort::Term => terms::compare(store, "=", left, right),
        },
        (Value::Enum(left), Value::Enum(right)) => terms::same_state(model, left, right),
        (Value::State(left), Value::State(right)) => Ok(store.truth(left == right)),
        (Value::Enum(variable), Value::State(label)) | (Value::State(label), Value::Enum(variable)) => {
            let state = model.variables.domain(variable).state_named(label);
            Ok(store.is(variable, state.ok_or_else(|| no_such_state(&model.variables, variable, label))?))
        }
        _ => Err(Error::invalid("a term of an enumerated sort is compared with one of another sort")),
    }
}

/// The error for an operator that is neither built in nor defined.
#[cold]
pub(super) fn unsupported(name: &str) -> Error {
    let listed: Vec<_> = OPERATORS.iter().map(|operator| operator.0).collect();
    Error::invalid(format!(
        "{} is not supported; expected a defined function, `let` or one of: {}",
        quoted(name),
        listed.join(" ")
    ))
}

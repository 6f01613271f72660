//! For front ends that build a model in code: operators, conditional tables and columns of data, each with the
//! meaning and the checks that it has in a file.

use rustc_hash::FxHashSet;
use sumout_model::{Error, ExprId, Model, Node, Observation, Result, VarId, Variables};

use crate::conditional::Rows;
use crate::data::header;
use crate::names::no_such_state;
use crate::observation::Observer;
use crate::terms;

/// Stores an operator or a function of the model language, by its spelling there. `-` and `/` take one operand,
/// and give its negative and its reciprocal. `if` takes a condition and two branches.
///
/// ```
/// use sumout_formats::{Format, building, parse_model, parse_term};
///
/// let mut model = parse_model("real x, y", Format::Language)?;
/// let operands = [parse_term(&mut model, "x")?, parse_term(&mut model, "y")?];
/// assert_eq!(building::apply(&mut model, "max", &operands)?, parse_term(&mut model, "max(x, y)")?);
/// # Ok::<(), sumout_model::Error>(())
/// ```
pub fn apply(model: &mut Model, operator: &str, operands: &[ExprId]) -> Result<ExprId> {
    if let ("normal", &[_, _, deviation]) = (operator, operands)
        && terms::has_branch_at_most_zero(model, deviation, &mut FxHashSet::default())
    {
        return Err(Error::invalid("expected a positive standard deviation"));
    }
    let store = &mut model.expressions;
    match (operator, operands) {
        ("not", &[formula]) => store.add(Node::Not(formula)),
        ("and", _) => terms::all(store, operands),
        ("or", _) => store.add(Node::Or(operands)),
        ("->", [_, _, ..]) => terms::implication(store, operands),
        ("<->", &[left, right]) => store.add(Node::Iff(left, right)),
        ("<" | "<=" | ">" | ">=" | "==", &[left, right]) => terms::compare(store, operator, left, right),
        ("+", _) => terms::sum(store, operands),
        ("*", _) => terms::product(store, operands),
        ("-", &[term]) => terms::negative(store, term),
        ("/", &[term]) => terms::power(store, term, -1),
        ("^", &[base, exponent]) => {
            terms::exponent(store, exponent).and_then(|n| terms::power(store, base, n))
        }
        ("if", &[condition, then, otherwise]) => store.add(Node::Ite(condition, then, otherwise)),
        ("exp", &[term]) => store.add(Node::Exp(term)),
        ("abs", &[term]) => terms::abs(store, term),
        ("min" | "max", [_, ..]) => terms::extreme(store, operands, operator == "max"),
        ("normal", &[value, mean, deviation]) => terms::normal(store, [value, mean, deviation]),
        _ => Err(Error::invalid(format!("there is no `{operator}` of {} operands", operands.len()))),
    }
}

/// The formula that two discrete variables are in states of the same name.
pub fn same_state(model: &mut Model, left: VarId, right: VarId) -> Result<ExprId> {
    terms::same_state(model, left, right)
}

/// The entries of a conditional table, whose scope is the parents and then the child, with each row rescaled to sum
/// to 1. Fails, and names the row, if a sum is not within 1% of that.
pub fn conditional(variables: &Variables, scope: &[VarId], values: &[f64]) -> Result<Vec<f64>> {
    if scope.is_empty() {
        return Err(Error::invalid("a conditional table needs a child"));
    }
    let mut rows = Rows::default();
    rows.begin(variables, scope)?;
    rows.rescaled(variables, values.to_vec())
}

/// What a cell of a table of data says of its variable; `None` if it is missing.
pub fn cell(variables: &Variables, variable: VarId, text: &str) -> Result<Option<Observation>> {
    Observer::new(variables, variable).cell(text)
}

/// The state that a text names, as in a cell.
pub fn state(variables: &Variables, variable: VarId, text: &str) -> Result<u32> {
    match cell(variables, variable, text)? {
        Some(Observation::State(state)) => Ok(state),
        _ => Err(no_such_state(variables, variable, text)),
    }
}

/// The variable that each column of a table observes, as the header of a file would, and a warning of those that
/// name none. The columns in `keep` observe nothing.
pub fn columns(
    variables: &Variables,
    names: &[&str],
    keep: &[String],
) -> Result<(Vec<Option<VarId>>, Option<String>)> {
    let mut header = header::Header::new(names.to_vec(), &header::Names::new(variables), keep)?;
    header.roles.resize(names.len(), None);
    let warning = header.warning();
    Ok((header.roles, warning))
}

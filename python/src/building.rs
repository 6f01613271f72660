//! Building a model in code: variables, expressions and tables. Python knows an expression by its number.

use pyo3::prelude::*;
use sumout::{Domain, Encoding, Tables, VarId, building};

use crate::errors::{Outcome, invalid};
use crate::model::Model;
use crate::{arrays, values};

/// `"bool"`, a number of states, a list of their names, or a pair of bounds, of which None is infinite.
fn domain(written: &Bound<'_, PyAny>) -> Outcome<Domain> {
    if let Ok(pair) = written.cast::<pyo3::types::PyTuple>() {
        let bound = |at| -> Outcome<_> {
            Some(pair.get_item(at)?).filter(|end| !end.is_none()).map(|end| values::number(&end)).transpose()
        };
        return Ok(Domain::real(bound(0)?, bound(1)?));
    }
    if let Ok(labels) = written.extract::<Vec<String>>() {
        return Ok(Domain::labelled(labels.iter().map(String::as_str))?);
    }
    if written.eq("bool")? {
        return Ok(Domain::Bool);
    }
    let count = written.extract().ok().filter(|&count: &u32| (1..=sumout::MAX_STATES).contains(&count));
    let fault = || invalid(format!("expected from 1 to {} states, found {written}", sumout::MAX_STATES));
    count.map(Domain::Indexed).ok_or_else(fault)
}

/// Returns the position of the new variable.
#[pyfunction]
pub fn declare(model: &Bound<'_, Model>, name: &str, values: &Bound<'_, PyAny>) -> Outcome<u32> {
    let domain = domain(values)?;
    Ok(model.borrow_mut().add_variable(name, domain)?.0)
}

/// Declares `name[0,0]`, `name[0,1]` and so on, all or none. Returns the position of the first.
#[pyfunction]
pub fn declare_array(
    model: &Bound<'_, Model>,
    name: &str,
    shape: Vec<usize>,
    values: &Bound<'_, PyAny>,
) -> Outcome<usize> {
    const MOST: usize = 1 << 27;
    let (domain, mut model) = (domain(values)?, model.borrow_mut());
    let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
    let count = count.filter(|&count| count <= MOST);
    let count = count.ok_or_else(|| invalid(format!("an array may have {MOST} variables")))?;
    let element = |at: usize| {
        let (mut text, mut stride) = (format!("{name}["), count);
        for &length in &shape {
            stride /= length;
            text += &(at / stride % length).to_string();
            text.push(',');
        }
        text.pop();
        text + "]"
    };
    let (names, first) = ((0..count).map(element).collect::<Vec<_>>(), model.get().variables.len());
    if let Some(taken) = names.iter().find(|name| model.get().has_name(name)) {
        return Err(invalid(format!("`{taken}` is declared twice")));
    }
    names.iter().try_for_each(|name| model.add_variable(name, domain.clone()).map(drop))?;
    Ok(first)
}

/// A number, a truth value, or the parameter or the real variable at a position.
#[pyfunction]
pub fn leaf(model: &Bound<'_, Model>, kind: &str, value: &Bound<'_, PyAny>) -> Outcome<usize> {
    let id = match kind {
        "truth" => value.is_truthy().map(|truth| model.borrow_mut().edit().expressions.truth(truth))?,
        "number" => {
            values::number(value).map(|number| model.borrow_mut().edit().expressions.number(number))?
        }
        "parameter" => {
            let parameter = sumout::Node::Parameter(value.extract()?);
            model.borrow_mut().edit().expressions.add(parameter)?
        }
        _ => {
            let (position, mut model) = (value.extract()?, model.borrow_mut());
            let real = model.variable(position)?;
            model.edit().expressions.real(real)
        }
    };
    Ok(id.index())
}

/// The formula that a variable is in a state.
#[pyfunction]
pub fn state(model: &Bound<'_, Model>, variable: u32, label: &Bound<'_, PyAny>) -> Outcome<usize> {
    let (variable, shared) = (model.borrow().variable(variable)?, model.borrow().shared());
    let state = values::state(&shared.variables, variable, label)?;
    drop(shared);
    Ok(model.borrow_mut().edit().expressions.is(variable, state).index())
}

#[pyfunction]
pub fn same_state(model: &mut Model, left: u32, right: u32) -> Outcome<usize> {
    let (left, right) = (model.variable(left)?, model.variable(right)?);
    Ok(building::same_state(model.edit(), left, right)?.index())
}

/// An operator or a function, by its spelling in the model language.
#[pyfunction]
pub fn apply(model: &mut Model, operator: &str, operands: Vec<usize>) -> Outcome<usize> {
    let operands =
        operands.into_iter().map(|number| model.expression(number)).collect::<Outcome<Vec<_>>>()?;
    Ok(building::apply(model.edit(), operator, &operands)?.index())
}

#[pyfunction]
pub fn parse(model: &mut Model, text: &str, is_formula: bool) -> Outcome<usize> {
    let parser = if is_formula { sumout::parse_formula } else { sumout::parse_term };
    Ok(parser(model.edit(), text)?.index())
}

/// Adds a table of one shape on each row of `scopes`, all or none. `values` has the entries of each, or of one
/// that they all share.
#[pyfunction]
pub fn add_tables(
    model: &Bound<'_, Model>,
    scopes: &Bound<'_, PyAny>,
    shape: Vec<usize>,
    values: &Bound<'_, PyAny>,
    are_logs: bool,
) -> Outcome<()> {
    let scopes: Vec<_> = arrays::entries(scopes)?.into_iter().map(VarId).collect();
    let values = arrays::entries(values)?;
    push(&mut model.borrow_mut(), &scopes, &shape, values, are_logs)
}

fn check_shape(model: &sumout::Model, scope: &[VarId], shape: &[usize]) -> Outcome<()> {
    Tables::entries(&model.variables, scope)?;
    let states = scope.iter().map(|&variable| model.variables.states(variable).unwrap_or(0) as usize);
    if states.clone().eq(shape.iter().copied()) {
        return Ok(());
    }
    let names: Vec<_> = scope.iter().map(|&variable| model.variables.name(variable)).collect();
    let (names, states) = (names.join(", "), states.collect::<Vec<_>>());
    Err(invalid(format!("a table over {names} needs the shape {states:?}, but has {shape:?}")))
}

fn push(
    model: &mut Model,
    scopes: &[VarId],
    shape: &[usize],
    mut values: Vec<f64>,
    are_logs: bool,
) -> Outcome<()> {
    if shape.is_empty() {
        return Err(invalid("a table needs a variable; a constant is a weight"));
    }
    let scopes = scopes.chunks(shape.len());
    scopes.clone().try_for_each(|scope| check_shape(model.get(), scope, shape))?;
    let (least, rule) = if are_logs {
        (f64::NEG_INFINITY, "finite or minus infinity")
    } else {
        (0.0, "finite and not negative")
    };
    if let Some(bad) = values.iter().find(|value| !(least..f64::INFINITY).contains(*value)) {
        return Err(invalid(format!("a table entry must be {rule}, found {bad}")));
    }
    let sumout::Model { variables, tables, .. } = model.edit();
    // One model holds weights or logs, and logs can hold both.
    match (tables.encoding(), are_logs) {
        (Encoding::Costs(_), _) => return Err(invalid("tables cannot be added to a network of costs")),
        (Encoding::Logs, false) => values.iter_mut().for_each(|value| *value = value.ln()),
        (Encoding::Weights, true) => {
            let mut logs = Tables::with_encoding(Encoding::Logs);
            for table in tables.iter() {
                logs.push(
                    variables,
                    table.scope,
                    &table.values.iter().map(|own| own.ln()).collect::<Vec<_>>(),
                )?;
            }
            *tables = logs;
        }
        _ => {}
    }
    let entries = shape.iter().product::<usize>().max(1);
    for (scope, values) in scopes.zip(values.chunks(entries).cycle()) {
        tables.push(variables, scope, values)?;
    }
    Ok(())
}

/// Adds the table of the last variable given the others, with its rows rescaled.
#[pyfunction]
pub fn add_conditional(
    model: &Bound<'_, Model>,
    scope: Vec<u32>,
    shape: Vec<usize>,
    values: &Bound<'_, PyAny>,
) -> Outcome<()> {
    let (scope, values) = (scope.into_iter().map(VarId).collect::<Vec<_>>(), arrays::entries(values)?);
    let mut model = model.borrow_mut();
    check_shape(model.get(), &scope, &shape)?;
    let values = building::conditional(&model.get().variables, &scope, &values)?;
    let (child, parents) = (scope[scope.len() - 1], &scope[..scope.len() - 1]);
    let shared = model.shared();
    model.families.check(&shared, child, parents)?;
    drop(shared);
    push(&mut model, &scope, &shape, values, false)?;
    model.families.add(child, parents);
    Ok(())
}

//! Matching what a user wrote to a model's variables and states.

use std::borrow::Cow;

use sumout_model::{Domain, Error, ExprId, Model, Query, Result, VarId, Variables};

use crate::text::{legible, quoted};

/// The variable with this name. The error suggests the nearest name.
pub fn find_variable(variables: &Variables, name: &str) -> Result<VarId> {
    if let Some(variable) = variables.find(name).or_else(|| variables.find(&atom_name(name)?)) {
        return Ok(variable);
    }
    let hint = suggestion(legible(name)?, variables.ids().map(|variable| variables.name(variable)));
    Err(Error::invalid(format!("there is no variable {}{hint}", quoted(name))))
}

/// The name of the PSL atom that is written so: `Friend('a', b)` is `FRIEND(a,b)`.
pub(crate) fn atom_name(written: &str) -> Option<String> {
    let (predicate, arguments) = written.strip_suffix(')')?.split_once('(')?;
    let arguments: Vec<_> = arguments.split(',').map(|text| text.trim().trim_matches(['\'', '"'])).collect();
    Some(format!("{}({})", predicate.trim().to_ascii_uppercase(), arguments.join(",")))
}

/// The error for a name that is no variable, parameter or definition of the model.
#[cold]
pub(crate) fn unknown_name(model: &Model, name: &str) -> Error {
    let others = model.parameters.keys().chain(model.definitions.keys()).map(|name| Cow::Borrowed(&**name));
    let hint = suggestion(name, others.chain(model.variables.ids().map(|id| model.variables.name(id))));
    Error::invalid(format!("there is no variable or definition {}{hint}", quoted(name)))
}

/// Adds a query, labelled by its text if that is one short line, and otherwise by position: `q0`, `q1`.
pub(crate) fn add_query(model: &mut Model, text: &str, expression: ExprId) {
    const LONGEST_LABEL: usize = 60;
    let is_short = text.len() <= LONGEST_LABEL && !text.contains(['\n', '\r']);
    let label = if is_short { text.to_owned() } else { format!("q{}", model.queries.len()) };
    model.queries.push(Query { label, expression });
}

/// The one state that is `true` or `false`, as `word` says, in any letter case. Networks have `True` and
/// `TRUE` as well.
pub(crate) fn truth_state(domain: &Domain, word: &str) -> Option<u32> {
    let (Domain::Labelled(labels), "true" | "false") = (domain, word) else { return None };
    let mut states = (0..labels.len() as u32).filter(|&state| domain.label(state).eq_ignore_ascii_case(word));
    states.next().filter(|_| states.next().is_none())
}

#[cold]
pub(crate) fn no_such_state(variables: &Variables, variable: VarId, label: &str) -> Error {
    let (name, domain) = (variables.name(variable), variables.domain(variable));
    let hint = suggestion(label, (0..domain.states().unwrap_or(0)).map(|state| domain.label(state)));
    let (label, states) = (quoted(label), domain.list_states());
    Error::invalid(format!("the variable `{name}` has no state {label}; its states are {states}{hint}"))
}

/// The end of a message that offers the nearest of `known`, or nothing if none is near.
pub fn suggestion<'a>(written: &str, known: impl Iterator<Item = Cow<'a, str>>) -> String {
    const LONGEST: usize = 100;
    const MOST_COMPARED: usize = 100_000;
    // A number that is one digit off is no misspelling.
    if written.len() > LONGEST || written.parse::<f64>().is_ok() {
        return String::new();
    }
    let (written, most_edits) = (written.to_lowercase(), written.len().div_ceil(3).min(written.len() / 2));
    let similar = known.take(MOST_COMPARED).filter(|name| name.len().abs_diff(written.len()) <= most_edits);
    let nearest = similar.map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), name)).min();
    match nearest {
        Some((edits, name)) if edits <= most_edits => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

//! Which variables the names stand for, and which picture suits them.

use std::collections::HashSet;

use sumout::{Error, Result, VarId, Variables};

use crate::subject::Subject;
use crate::{Kind, Plot, densities};

/// The variables named, each once. `FRIEND` stands for every `FRIEND(...)`, unless it is a variable itself.
pub fn variables(variables: &Variables, names: &[String]) -> Result<Vec<VarId>> {
    let mut named = Vec::new();
    for name in names {
        let is_atom = |atom: &VarId| {
            variables.name(*atom).split_once('(').is_some_and(|(head, _)| head.eq_ignore_ascii_case(name))
        };
        match sumout::find_variable(variables, name) {
            Ok(variable) => named.push(variable),
            Err(_) if variables.ids().any(|atom| is_atom(&atom)) => {
                named.extend(variables.ids().filter(is_atom));
            }
            Err(error) => return Err(error),
        }
    }
    let mut seen = HashSet::new();
    named.retain(|&variable| seen.insert(variable));
    Ok(named)
}

/// The kind that was asked for, or else the one that suits.
pub fn kind(plot: &Plot, subject: &Subject, named: &[VarId]) -> Result<Kind> {
    let variables = &subject.model.variables;
    if variables.is_empty() {
        return Err(Error::invalid("the model has no variables to draw"));
    }
    let reals = subject.free_reals(named).len();
    let shown = if named.is_empty() { variables.len() } else { named.len() };
    let is_hybrid = named.is_empty() && variables.ids().any(|variable| !variables.is_real(variable));
    Ok(match plot.kind {
        Some(kind) if kind != Kind::Densities && !plot.data.is_empty() => {
            let name = kind.name();
            return Err(Error::invalid(format!("data are drawn under `densities`, and not in `{name}`")));
        }
        Some(kind) => kind,
        None if !plot.data.is_empty() => Kind::Densities,
        None if reals == 0 => Kind::Network,
        None if !subject.model.rules.is_empty() => Kind::Intervals,
        None if reals == 2 && (named.is_empty() || shown == 2) => Kind::Region,
        None if is_hybrid && shown <= crate::network::MAX_CARDS => Kind::Network,
        None if shown <= densities::USUAL_PANELS || (!named.is_empty() && reals < shown) => Kind::Densities,
        None => Kind::Intervals,
    })
}

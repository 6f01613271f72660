//! One cell of a table of data, as people and spreadsheets write it.

use sumout_model::{Domain, Error, Observation, Result, VarId, Variables};

use crate::names::{parse_observation, truth_state};
use crate::text::quoted;

/// What a cell says of its variable; `None` if it is missing.
#[inline]
pub(crate) fn observation(variables: &Variables, variable: VarId, cell: &str) -> Result<Option<Observation>> {
    match variables.domain(variable).state_named(cell) {
        Some(state) => Ok(Some(Observation::State(state))),
        None if cell.is_empty() => Ok(None),
        None => respelt(variables, variable, cell.trim()),
    }
}

/// A cell that is not the very name of a state.
fn respelt(variables: &Variables, variable: VarId, cell: &str) -> Result<Option<Observation>> {
    let domain = variables.domain(variable);
    // Spreadsheets write `TRUE`, and Python `True`.
    let truth = ["false", "true"].into_iter().zip(0..).find(|(word, _)| word.eq_ignore_ascii_case(cell));
    let truth = truth.and_then(|(word, state)| match domain {
        Domain::Bool => Some(state),
        _ => truth_state(domain, word),
    });
    if let Some(state) = domain.state_named(cell).or(truth) {
        return Ok(Some(Observation::State(state)));
    }
    parse_observation(variables, variable, cell).or_else(|error| {
        let folded = cell.to_lowercase();
        let mut alike =
            (0..domain.states().unwrap_or(0)).filter(|&state| domain.label(state).to_lowercase() == folded);
        match (alike.next(), alike.next()) {
            (Some(state), None) => return Ok(Some(Observation::State(state))),
            (None, _) if ["n/a", "#n/a"].contains(&&*folded) => return Ok(None),
            _ => {}
        }
        let Some((whole, fraction)) = cell.split_once(',') else { return Err(error) };
        let observation =
            parse_observation(variables, variable, &format!("{whole}.{fraction}")).or(Err(error))?;
        let digits = whole.trim_start_matches(['-', '+']);
        let may_group = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
        if may_group && fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::invalid(format!(
                "{} could be {whole}.{fraction} or {whole}{fraction}; write one of them",
                quoted(cell)
            )));
        }
        Ok(observation)
    })
}

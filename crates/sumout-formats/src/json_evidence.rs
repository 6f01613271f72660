//! Evidence as a JSON object: `{"A": "state", "B": [0.2, 0.8], "C": ["this", "or this"], "x": 0.3}`.

use sumout_model::{Error, Evidence, Observation, Result, VarId, Variables};

use crate::json::Json;
use crate::names::{find_variable, no_such_state, truth_state};
use crate::observation::parse_observation;
use crate::weight::whole_weight;

pub(crate) fn evidence(text: &str, variables: &Variables) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    for (name, value) in Json::parse(text)?.members("an object from variables to their values")? {
        let observed = find_variable(variables, &name).and_then(|variable| {
            let observation = observation(variables, variable, value)?;
            observation.map_or(Ok(()), |observation| evidence.observe(variables, variable, observation))
        });
        observed.map_err(|error| value.locate(error))?;
    }
    Ok(evidence)
}

fn observation(variables: &Variables, variable: VarId, value: Json) -> Result<Option<Observation>> {
    if value.is_null() {
        return Ok(None);
    }
    if !value.is_list() {
        return single(variables, variable, value);
    }
    let entries = value.list("a list")?;
    let is_label = |entry: &&Json| entry.raw.starts_with(['"', 't', 'f']);
    match entries.iter().filter(is_label).count() {
        0 => {
            let weights =
                entries.iter().map(|entry| whole_weight(entry.raw).map_err(|error| entry.locate(error)));
            Ok(Some(Observation::Likelihood(weights.collect::<Result<_>>()?)))
        }
        labels if labels == entries.len() => one_of(variables, variable, &entries).map(Some),
        _ => Err(value.expected("a list of states, all in quotes, or a list of weights, none in quotes")),
    }
}

fn single(variables: &Variables, variable: VarId, value: Json) -> Result<Option<Observation>> {
    if let Some(state) = truth_state(variables.domain(variable), value.raw) {
        return Ok(Some(Observation::State(state)));
    }
    parse_observation(variables, variable, &value.scalar("a state, a number or a list")?)
}

/// The observation that a variable is in one of some states.
fn one_of(variables: &Variables, variable: VarId, labels: &[Json]) -> Result<Observation> {
    let Some(count) = variables.states(variable) else {
        return Err(Error::invalid(format!(
            "`{}` is a real, so it needs a number",
            variables.name(variable)
        )));
    };
    let mut weights = vec![0.0; count as usize];
    for &label in labels {
        match single(variables, variable, label).map_err(|error| label.locate(error))? {
            Some(Observation::State(state)) if labels.len() == 1 => return Ok(Observation::State(state)),
            Some(Observation::State(state)) => weights[state as usize] = 1.0,
            _ => return Err(label.locate(no_such_state(variables, variable, &label.scalar("a state")?))),
        }
    }
    Ok(Observation::Likelihood(weights))
}

//! What has been observed.

use std::collections::BTreeMap;

use crate::{Error, Rational, Result, VarId, Variables};

/// What is known of one variable.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// A discrete variable is in this state.
    State(u32),
    /// A weight for each state of a discrete variable, which multiplies the model.
    Likelihood(Vec<f64>),
    /// A real has this value.
    Value(Rational),
}

/// At most one observation for each variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    observations: BTreeMap<VarId, Observation>,
}

impl Evidence {
    /// Adds an observation, after checking it against the variable and against earlier ones.
    pub fn observe(
        &mut self,
        variables: &Variables,
        variable: VarId,
        observation: Observation,
    ) -> Result<()> {
        variables.check(variable)?;
        let fault = match (&observation, variables.states(variable)) {
            _ if self.get(variable).is_some_and(|earlier| *earlier != observation) => {
                "is observed twice, with different values".to_owned()
            }
            (Observation::State(state), Some(count)) if *state >= count => {
                format!("has no state {state}; its states are {}", variables.domain(variable).list_states())
            }
            (Observation::Likelihood(weights), Some(count)) if weights.len() != count as usize => {
                format!("has {count} states, but its likelihood has {} entries", weights.len())
            }
            (Observation::Likelihood(weights), Some(_))
                if !weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)) =>
            {
                "has a likelihood with an entry that is negative or not finite".to_owned()
            }
            (Observation::Value(_), Some(_)) => "is discrete, so it needs a state".to_owned(),
            (Observation::State(_) | Observation::Likelihood(_), None) => {
                "is a real, so it needs a number".to_owned()
            }
            _ => {
                self.observations.insert(variable, observation);
                return Ok(());
            }
        };
        Err(Error::invalid(format!("the variable `{}` {fault}", variables.name(variable))))
    }

    /// What is known of a variable.
    pub fn get(&self, variable: VarId) -> Option<&Observation> {
        self.observations.get(&variable)
    }

    /// The observations, in the order in which their variables were declared.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (VarId, &Observation)> + Clone {
        self.observations.iter().map(|(variable, observation)| (*variable, observation))
    }

    /// The observations of the variables that `keep` accepts.
    #[must_use]
    pub fn filtered(&self, mut keep: impl FnMut(VarId) -> bool) -> Self {
        let kept = self.iter().filter(|(variable, _)| keep(*variable));
        Self { observations: kept.map(|(variable, observation)| (variable, observation.clone())).collect() }
    }

    /// Whether nothing is observed.
    pub fn is_empty(&self) -> bool {
        self.observations.is_empty()
    }
}

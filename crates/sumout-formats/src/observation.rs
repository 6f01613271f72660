//! What a written value says of a variable: strictly in evidence and formulas, and in a cell of a table of data as
//! people and spreadsheets write it.

use std::hash::Hash;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use sumout_model::{Domain, Error, Observation, Rational, Result, VarId, Variables, parse_rational};

use crate::names::no_such_state;
use crate::text::{legible, quoted};

/// What stands for a missing value, unless the variable has a state of that name.
const MISSING: &[&str] = &["", "NA", "NaN", "nan", "?"];

/// What does so in a cell, in any letter case.
const MISSING_CELLS: &[&str] = &["n/a", "#n/a"];

/// What `value` says of a variable; `None` if it stands for a missing value.
///
/// A value matches a state by name, never by index. Failing that, a number matches the state of equal
/// numeric value, and a Boolean may be 0 or 1. The value of a real is read exactly.
pub fn parse_observation(variables: &Variables, variable: VarId, value: &str) -> Result<Option<Observation>> {
    let observer = Observer::new(variables, variable);
    match observer.named(value) {
        None if MISSING.contains(&value) => Ok(None),
        None => observer.number(value)?.ok_or_else(|| observer.refusal(value)).map(Some),
        state => Ok(state),
    }
}

/// The first state that has each key, and the second if there is one. It is made when it is first needed.
type Lookup<Key> = OnceLock<FxHashMap<Key, (u32, Option<u32>)>>;

/// Reads the values of one variable, each in a time that does not depend on the number of states.
pub(crate) struct Observer<'a> {
    variables: &'a Variables,
    variable: VarId,
    domain: &'a Domain,
    by_number: Lookup<Rational>,
    by_lower_case: Lookup<String>,
}

impl<'a> Observer<'a> {
    pub(crate) fn new(variables: &'a Variables, variable: VarId) -> Self {
        let domain = variables.domain(variable);
        Self { variables, variable, domain, by_number: OnceLock::new(), by_lower_case: OnceLock::new() }
    }

    /// What a cell says; `None` if it is missing.
    #[inline]
    pub(crate) fn cell(&self, cell: &str) -> Result<Option<Observation>> {
        match self.named(cell) {
            None if !cell.is_empty() => self.respelt(cell.trim()),
            found => Ok(found),
        }
    }

    /// A cell that is not the very name of a state.
    fn respelt(&self, cell: &str) -> Result<Option<Observation>> {
        let named = self.named(cell);
        if named.is_some() || MISSING.contains(&cell) {
            return Ok(named);
        }
        let alike = match self.domain {
            Domain::Bool | Domain::Labelled(_) => {
                self.find(&self.by_lower_case, &cell.to_lowercase(), |label| Some(label.to_lowercase()))
            }
            Domain::Indexed(_) | Domain::Real(_) => None,
        };
        match alike {
            Some((state, None)) => return Ok(Some(Observation::State(state))),
            None if MISSING_CELLS.iter().any(|word| word.eq_ignore_ascii_case(cell)) => return Ok(None),
            _ => {}
        }
        let found = match cell.split_once(',') {
            Some((whole, fraction)) => self.with_decimal_comma(whole, fraction)?,
            None => self.number(cell)?,
        };
        found.ok_or_else(|| self.refusal(cell)).map(Some)
    }

    fn with_decimal_comma(&self, whole: &str, fraction: &str) -> Result<Option<Observation>> {
        let pointed = [whole, ".", fraction].concat();
        let found = self.named(&pointed).map_or_else(|| self.number(&pointed), |state| Ok(Some(state)))?;
        let digits = whole.trim_start_matches(['-', '+']);
        let may_group = (1..=3).contains(&digits.len())
            && !digits.starts_with('0')
            && fraction.len() == 3
            && fraction.bytes().all(|byte| byte.is_ascii_digit());
        if found.is_some() && may_group {
            let cell = quoted(&format!("{whole},{fraction}"));
            return Err(Error::invalid(format!(
                "{cell} could be {pointed} or {whole}{fraction}; write one of them"
            )));
        }
        Ok(found)
    }

    #[inline]
    fn named(&self, label: &str) -> Option<Observation> {
        self.domain.state_named(label).map(Observation::State)
    }

    /// The value of a real, or the state of equal value. `None` if the text is no number, or no state equals it.
    fn number(&self, text: &str) -> Result<Option<Observation>> {
        let Ok(number) = parse_rational(text) else { return Ok(None) };
        let equal = match self.domain {
            Domain::Real(_) => return Ok(Some(Observation::Value(number))),
            Domain::Labelled(_) => self.find(&self.by_number, &number, |label| parse_rational(label).ok()),
            Domain::Bool | Domain::Indexed(_) => u32::try_from(number.numerator())
                .ok()
                .filter(|&state| number.denominator().is_one() && Some(state) < self.domain.states())
                .map(|state| (state, None)),
        };
        let Some((first, Some(second))) = equal else {
            return Ok(equal.map(|(state, _)| Observation::State(state)));
        };
        Err(Error::invalid(format!(
            "{} could be the state `{}` or `{}` of `{}`; write one of them",
            quoted(text),
            self.domain.label(first),
            self.domain.label(second),
            self.variables.name(self.variable)
        )))
    }

    fn find<Key: Eq + Hash>(
        &self,
        lookup: &Lookup<Key>,
        key: &Key,
        key_of: fn(&str) -> Option<Key>,
    ) -> Option<(u32, Option<u32>)> {
        let make = || {
            let mut states = FxHashMap::<Key, (u32, Option<u32>)>::default();
            for state in 0..self.domain.states().unwrap_or(0) {
                let Some(key) = key_of(&self.domain.label(state)) else { continue };
                states.entry(key).and_modify(|both| _ = both.1.get_or_insert(state)).or_insert((state, None));
            }
            states
        };
        lookup.get_or_init(make).get(key).copied()
    }

    /// Why a text is no value of the variable.
    #[cold]
    fn refusal(&self, text: &str) -> Error {
        match (legible(text).map(parse_rational), self.domain) {
            (Err(illegible), _) => illegible,
            (Ok(Err(cause)), Domain::Real(_)) => {
                Error::invalid(format!("`{}` is a real: {cause}", self.variables.name(self.variable)))
            }
            _ => no_such_state(self.variables, self.variable, text),
        }
    }
}

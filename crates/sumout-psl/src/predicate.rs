//! Predicates, and the types of their arguments.

use std::borrow::Cow;
use std::path::PathBuf;
use std::str::FromStr;

use sumout_formats::reading::quoted;
use sumout_model::{Error, Result};

use crate::{Evaluation, Phase, Rows};

/// The most arguments of a predicate.
const MAX_ARITY: usize = 64;

/// What an argument's text is taken for. It decides which constants are equal, and how they sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentType {
    /// `UniqueStringID` or `String`.
    Text,
    /// `UniqueIntID`, `Integer` or `Long`.
    Integer,
    /// `Double`.
    Double,
}

impl FromStr for ArgumentType {
    type Err = Error;

    /// The type with one of PSL's names.
    fn from_str(name: &str) -> Result<Self> {
        match &*name.to_ascii_lowercase() {
            "uniquestringid" | "string" => Ok(Self::Text),
            "uniqueintid" | "integer" | "long" => Ok(Self::Integer),
            "double" => Ok(Self::Double),
            _ => Err(Error::invalid(format!(
                "expected the type UniqueStringID, UniqueIntID, String, Integer, Long or Double, found {}",
                quoted(name)
            ))),
        }
    }
}

impl ArgumentType {
    /// The one spelling of a constant: as an integer, `010` and `10.0` are `10`.
    #[inline]
    pub(crate) fn canonical(self, text: &str) -> Result<Cow<'_, str>> {
        let is_plain = || {
            (1..19).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_digit())
                && (text == "0" || !text.starts_with('0'))
        };
        let respelt = match self {
            Self::Text => return Ok(Cow::Borrowed(text)),
            Self::Integer if is_plain() => return Ok(Cow::Borrowed(text)),
            Self::Integer => {
                let padded =
                    text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|byte| byte == b'0'));
                padded.map_or(text, |(whole, _)| whole).parse::<i64>().ok().map(|number| number.to_string())
            }
            Self::Double => text
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())
                .map(|number| format!("{:?}", number + 0.0)),
        };
        let refusal = || Error::invalid(format!("expected {}, found {}", self.described(), quoted(text)));
        respelt.map(Cow::Owned).ok_or_else(refusal)
    }

    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Text => "a text",
            Self::Integer => "a whole number",
            Self::Double => "a number",
        }
    }
}

/// What a list of atoms is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    /// Atoms with fixed values.
    Observations,
    /// Atoms to infer.
    Targets,
    /// The true values of targets, for learning and evaluation.
    Truth,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    File(PathBuf),
    Rows(Rows),
}

#[derive(Clone, Debug)]
pub(crate) struct Data {
    pub(crate) partition: Partition,
    /// `None` for every phase.
    pub(crate) phase: Option<Phase>,
    pub(crate) origin: Origin,
}

/// A predicate, with its data.
#[derive(Clone, Debug)]
pub struct Predicate {
    /// Its name, whose letter case does not matter.
    pub name: String,
    /// The number of its arguments.
    pub arity: usize,
    /// The type of each argument. If there are none, all are texts, or integers under `runtime.db.intids`.
    pub types: Vec<ArgumentType>,
    /// Whether it is open even without targets, so that its unlisted atoms are not taken for 0.
    pub force_open: bool,
    /// How its targets are scored.
    pub evaluations: Vec<Evaluation>,
    pub(crate) data: Vec<Data>,
}

impl Predicate {
    /// A predicate with the default types and no data.
    pub fn new(name: &str, arity: usize) -> Self {
        let (types, evaluations, data) = Default::default();
        Self { name: name.to_owned(), arity, types, force_open: false, evaluations, data }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_name = self.name.starts_with(|first: char| !first.is_ascii_digit())
            && self.name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$'));
        let (name, arity, types) = (quoted(&self.name), self.arity, self.types.len());
        Err(Error::invalid(if !is_name {
            format!(
                "{name} is no name for a predicate: use ASCII letters, `_`, `$` and, after the first, digits"
            )
        } else if !(1..=MAX_ARITY).contains(&arity) {
            format!("{name} has {arity} arguments; expected from 1 to {MAX_ARITY}")
        } else if types != 0 && types != arity {
            format!("{name} has {arity} arguments, but {types} types")
        } else {
            return Ok(());
        }))
    }

    pub(crate) fn origins(&self, partition: Partition, phase: Phase) -> impl Iterator<Item = &Origin> {
        let is_seen = move |data: &&Data| data.partition == partition && phase.sees(data.phase);
        self.data.iter().filter(is_seen).map(|data| &data.origin)
    }
}

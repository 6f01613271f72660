//! A JSON or YAML document as a tree whose values know their lines.

use std::borrow::Cow;
use std::fmt::Display;

use rustc_hash::FxHashSet;
use sumout_formats::reading::{legible, quoted, suggestion};
use sumout_model::{Error, Result};

use crate::MAX_NESTING;

#[derive(Clone, Debug)]
pub(super) struct Value {
    pub(super) line: usize,
    pub(super) content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Null,
    /// A string, or a number or a truth value as it is written.
    Scalar(String),
    List(Vec<Value>),
    /// Each key is a scalar.
    Object(Vec<(Value, Value)>),
}

impl Value {
    pub(super) fn locate(&self, error: Error) -> Error {
        match error {
            Error::Invalid { file: None, .. } => error.at_line(self.line),
            other => other,
        }
    }

    pub(super) fn error(&self, message: impl Display) -> Error {
        Error::invalid(message).at_line(self.line)
    }

    pub(super) fn expected(&self, wanted: &str) -> Error {
        let found = match &self.content {
            Content::Null => "nothing".to_owned(),
            Content::Scalar(text) => quoted(text),
            Content::List(_) => "a list".to_owned(),
            Content::Object(_) => "an object".to_owned(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub(super) fn text(&self, wanted: &str) -> Result<&str> {
        let Content::Scalar(text) = &self.content else { return Err(self.expected(wanted)) };
        legible(text).map_err(|error| self.locate(error))
    }

    /// The items of a list. Any other value is a list of itself, and nothing is an empty one.
    pub(super) fn items(&self) -> &[Self] {
        match &self.content {
            Content::Null => &[],
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The members of an object, each as the text of its key, its key and its value. No key may repeat.
    pub(super) fn members(&self, wanted: &str) -> Result<Vec<(&str, &Self, &Self)>> {
        let members = match &self.content {
            Content::Null => &[][..],
            Content::Object(members) => members,
            _ => return Err(self.expected(wanted)),
        };
        let (mut seen, mut named) = (FxHashSet::default(), Vec::new());
        for (key, value) in members {
            let name = key.text("a key")?;
            if !seen.insert(name) {
                return Err(key.error(format!("the key {} is given twice", quoted(name))));
            }
            named.push((name, key, value));
        }
        Ok(named)
    }

    /// The values under these keys, where they are not null. Any other key is an error.
    pub(super) fn fields<const N: usize>(&self, keys: [&str; N]) -> Result<[Option<&Self>; N]> {
        let (mut fields, listed) = ([None; N], keys.join("`, `"));
        for (name, key, value) in self.members(&format!("an object with keys among `{listed}`"))? {
            let Some(position) = keys.iter().position(|known| *known == name) else {
                let (found, hint) = (quoted(name), suggestion(name, keys.into_iter().map(Cow::Borrowed)));
                return Err(key.error(format!("expected one of the keys `{listed}`, found {found}{hint}")));
            };
            fields[position] = Some(value).filter(|value| !matches!(value.content, Content::Null));
        }
        Ok(fields)
    }
}

pub(super) fn too_deep(line: usize) -> Error {
    Error::invalid(format!("lists and objects are nested past the limit of {MAX_NESTING} levels"))
        .at_line(line)
}

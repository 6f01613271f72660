//! PSL's options, by name. Those that tune its own solvers mean nothing here, and are passed over.

use std::collections::BTreeMap;
use std::str::FromStr;

use sumout_formats::reading::quoted;
use sumout_model::{Error, Result};

/// Named options, as text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Sets an option, in place of any earlier value.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// The value of an option.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value of an option that is `true` or `false`.
    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.read(name, "true or false", parse_flag)
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, "a number", |text| text.parse().ok())
    }

    pub(crate) fn read<T>(
        &self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let refusal = |text| Error::invalid(format!("the option `{name}` is {wanted}, not {}", quoted(text)));
        self.text(name).map(|text| parse(text.trim()).ok_or_else(|| refusal(text))).transpose()
    }

    /// These options, overridden by `later`.
    pub(crate) fn with(&self, later: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(later.0.clone()).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(text))
        .map(|flag| flag.1)
}

/// The name of a Java class without its package.
pub(crate) fn class_name(class: &str) -> &str {
    class.trim().rsplit('.').next().unwrap_or_default()
}

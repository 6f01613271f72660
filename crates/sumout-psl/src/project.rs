//! A PSL project: rules, predicates with their data, and options, each for one phase or for all.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use sumout_formats::reading::{parse_file, quoted, suggestion};
use sumout_model::{Error, Result};

use crate::predicate::{Data, Origin};
use crate::syntax::{self, Rule};
use crate::{Partition, Predicate, Rows, Settings};

/// A stage of a run, with its own split of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Learning the weights.
    Learn,
    /// Inferring the targets.
    Infer,
    /// PSL's choice among the steps of its learners. It can be grounded, but a run does not use it.
    Validation,
}

impl Phase {
    pub(crate) const NAMED: [(&str, Self); 3] =
        [("learn", Self::Learn), ("infer", Self::Infer), ("validation", Self::Validation)];

    /// Whether this phase has what is given for `phase`, where `None` is all.
    pub(crate) fn sees(self, phase: Option<Self>) -> bool {
        phase.is_none_or(|phase| phase == self)
    }
}

/// A program with its data. Data files are read when it is grounded.
///
/// Wherever a method takes an `Option<Phase>`, `None` stands for every phase.
#[derive(Clone, Debug, Default)]
pub struct Project {
    pub(crate) rules: Vec<(Option<Phase>, Rule)>,
    /// By the name in upper case.
    pub(crate) predicates: IndexMap<String, Predicate>,
    pub(crate) common: Settings,
    pub(crate) by_phase: [Settings; 3],
    overrides: Settings,
    /// The config, for errors.
    pub(crate) file: Option<PathBuf>,
    /// Where an older project's learned rules go.
    pub(crate) learned_rules: Option<PathBuf>,
}

impl Project {
    /// Adds the rules of a text.
    pub fn add_rules(&mut self, text: &str, phase: Option<Phase>) -> Result<()> {
        let rules = syntax::parse(text, text.trim().contains('\n'))?;
        self.rules.extend(rules.into_iter().map(|rule| (phase, rule)));
        Ok(())
    }

    /// Adds the rules of a file.
    pub fn add_rule_file(&mut self, path: &Path, phase: Option<Phase>) -> Result<()> {
        let rules = parse_file(path, |text| syntax::parse(text, true))?;
        self.rules
            .extend(rules.into_iter().map(|rule| (phase, Rule { file: Some(path.to_owned()), ..rule })));
        Ok(())
    }

    /// Declares a predicate.
    pub fn add_predicate(&mut self, predicate: Predicate) -> Result<()> {
        predicate.check()?;
        let key = predicate.name.to_ascii_uppercase();
        if self.predicates.contains_key(&key) {
            return Err(Error::invalid(format!("the predicate `{}` is declared twice", predicate.name)));
        }
        self.predicates.insert(key, predicate);
        Ok(())
    }

    /// Lists atoms of a declared predicate.
    pub fn add_rows(
        &mut self,
        predicate: &str,
        partition: Partition,
        phase: Option<Phase>,
        rows: Rows,
    ) -> Result<()> {
        self.add_data(predicate, Data { partition, phase, origin: Origin::Rows(rows) })
    }

    /// Lists the atoms of a data file.
    pub fn add_file(
        &mut self,
        predicate: &str,
        partition: Partition,
        phase: Option<Phase>,
        path: &Path,
    ) -> Result<()> {
        self.add_data(predicate, Data { partition, phase, origin: Origin::File(path.to_owned()) })
    }

    fn add_data(&mut self, predicate: &str, data: Data) -> Result<()> {
        let position = self.position(predicate)?;
        self.predicates[position].data.push(data);
        Ok(())
    }

    /// Scores a predicate's targets with one of PSL's evaluators, such as `AUCEvaluator`.
    pub fn add_evaluation(&mut self, predicate: &str, evaluator: &str) -> Result<()> {
        let position = self.position(predicate)?;
        self.predicates[position].evaluations.push(evaluator.parse()?);
        Ok(())
    }

    /// Scores every predicate that has truth data with an evaluator.
    pub fn evaluate_all(&mut self, evaluator: &str) -> Result<()> {
        let evaluation: crate::Evaluation = evaluator.parse()?;
        for predicate in self.predicates.values_mut() {
            if predicate.data.iter().any(|data| data.partition == Partition::Truth)
                && predicate.evaluations.iter().all(|own| own.evaluator != evaluation.evaluator)
            {
                predicate.evaluations.push(evaluation.clone());
            }
        }
        Ok(())
    }

    /// Sets one of PSL's options for every phase, over what the config says.
    pub fn set_option(&mut self, name: &str, value: &str) {
        self.overrides.set(name, value);
    }

    /// The options of a phase.
    pub fn settings(&self, phase: Phase) -> Settings {
        self.common.with(&self.by_phase[phase as usize]).with(&self.overrides)
    }

    /// Whether a run has this phase: as the options say, or else if the project mentions it. A project that
    /// mentions neither learning nor inference infers.
    pub fn runs(&self, phase: Phase) -> Result<bool> {
        let settings = self.settings(phase);
        Ok(match phase {
            Phase::Learn => settings.flag("runtime.learn")?.unwrap_or(self.mentions(phase)),
            Phase::Infer => settings
                .flag("runtime.inference")?
                .unwrap_or(self.mentions(phase) || !self.runs(Phase::Learn)?),
            Phase::Validation => false,
        })
    }

    fn mentions(&self, phase: Phase) -> bool {
        !self.by_phase[phase as usize].is_empty()
            || self.rules.iter().any(|rule| rule.0 == Some(phase))
            || self.predicates.values().flat_map(|own| &own.data).any(|data| data.phase == Some(phase))
    }

    /// Where a predicate stands among the declared ones.
    pub(crate) fn position(&self, predicate: &str) -> Result<usize> {
        self.predicates.get_index_of(&predicate.to_ascii_uppercase()).ok_or_else(|| {
            let hint = suggestion(predicate, self.predicates.values().map(|own| Cow::Borrowed(&*own.name)));
            let hint = hint.strip_prefix("; ").map(|hint| format!(" ({hint})")).unwrap_or_default();
            Error::invalid(format!("the predicate {} is not declared{hint}", quoted(predicate)))
        })
    }

    /// Ties an error to the config, unless it names another file.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match &self.file {
            Some(file) => error.in_file(file),
            None => error,
        }
    }
}

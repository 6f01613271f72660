//! The listed atoms of one phase, as a table of numbered constants for each predicate.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sumout_formats::content_extension;
use sumout_formats::reading::parse_file;
use sumout_model::{Budget, Domain, Error, Rational, Result, VarId, Variables};

use crate::predicate::Origin;
use crate::rows::{Sink, read_text};
use crate::tuples::{Key, Symbol, Tuples};
use crate::{ArgumentType, Partition, Phase, Predicate, Project};

/// The rows that are read between looks at the clock.
const ROWS_PER_CHECK: usize = 1 << 14;

/// The text of every constant.
#[derive(Clone, Debug, Default)]
pub(crate) struct Symbols(IndexSet<Box<str>, FxBuildHasher>);

impl Symbols {
    #[inline]
    pub(crate) fn intern(&mut self, text: &str) -> Symbol {
        self.find(text).unwrap_or_else(|| self.0.insert_full(text.into()).0 as Symbol)
    }

    #[inline]
    pub(crate) fn find(&self, text: &str) -> Option<Symbol> {
        self.0.get_index_of(text).map(|position| position as Symbol)
    }

    pub(crate) fn text(&self, symbol: Symbol) -> &str {
        &self.0[symbol as usize]
    }
}

/// What a listed atom is.
#[derive(Clone, Copy)]
pub(crate) enum Listed {
    Observed(f64),
    Target(VarId),
}

/// The listed atoms of a predicate: the observed ones, then the targets.
#[derive(Clone, Debug)]
pub(crate) struct Relation {
    /// In upper case.
    pub(crate) name: String,
    pub(crate) types: Vec<ArgumentType>,
    pub(crate) is_open: bool,
    pub(crate) tuples: Arc<Tuples>,
    /// The value of each observed atom.
    pub(crate) observed: Vec<f64>,
    /// The variable of the first target. Those of the others follow it.
    pub(crate) first: u32,
}

impl Relation {
    #[inline]
    pub(crate) fn listed(&self, row: u32) -> Listed {
        match self.observed.get(row as usize) {
            Some(&value) => Listed::Observed(value),
            None => Listed::Target(VarId(self.first + row - self.observed.len() as u32)),
        }
    }

    pub(crate) fn target_rows(&self) -> std::ops::Range<u32> {
        self.observed.len() as u32..self.tuples.len() as u32
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Database {
    pub(crate) symbols: Symbols,
    /// In the order of the project's predicates.
    pub(crate) relations: Vec<Relation>,
}

/// Reads data, and minds the budget.
pub(crate) struct Loader<'a> {
    pub(crate) phase: Phase,
    pub(crate) budget: &'a Budget,
    pub(crate) warnings: &'a mut Vec<String>,
}

impl Loader<'_> {
    /// Hands each row of a partition to `sink`.
    pub(crate) fn read(
        &mut self,
        predicate: &Predicate,
        types: &[ArgumentType],
        partition: Partition,
        sink: &mut Sink,
    ) -> Result<()> {
        let mut rows = 0;
        let mut sink = |arguments: &[&str], value| {
            rows += 1;
            if rows % ROWS_PER_CHECK == 0 { self.budget.check() } else { Ok(()) }
                .and_then(|()| sink(arguments, value))
        };
        for origin in predicate.origins(partition, self.phase) {
            match origin {
                Origin::Rows(rows) => rows.read(&predicate.name, types.len(), &mut sink)?,
                Origin::File(path) => {
                    let is_csv = content_extension(path) == "csv";
                    let remark = parse_file(path, |text| read_text(text, types, is_csv, &mut sink))?;
                    self.warnings.extend(remark.map(|remark| format!("{}: {remark}", path.display())));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn database(&mut self, project: &Project) -> Result<Database> {
        let has_integers = project.settings(self.phase).flag("runtime.db.intids")?.unwrap_or(false);
        let default = if has_integers { ArgumentType::Integer } else { ArgumentType::Text };
        let (mut database, mut first) = (Database::default(), 0);
        for (name, predicate) in &project.predicates {
            let types = if predicate.types.is_empty() {
                vec![default; predicate.arity]
            } else {
                predicate.types.clone()
            };
            let (mut tuples, mut observed) = (Tuples::new(types.len()), Vec::new());
            for partition in [Partition::Observations, Partition::Targets] {
                self.read(predicate, &types, partition, &mut |arguments, value| {
                    let mut key = Key::new();
                    for (argument, kind) in arguments.iter().zip(&types) {
                        key.push(database.symbols.intern(&kind.canonical(argument)?));
                    }
                    if let (row, false) = tuples.insert(&key) {
                        let is_both = partition == Partition::Targets && (row as usize) < observed.len();
                        let fault = if is_both { "both observed and a target" } else { "listed twice" };
                        return Err(Error::invalid(format!(
                            "{} is {fault}",
                            written(name, arguments.iter().copied())
                        )));
                    }
                    observed.extend((partition == Partition::Observations).then_some(value));
                    Ok(())
                })?;
            }
            let targets = (tuples.len() - observed.len()) as u32;
            let is_open = predicate.force_open || targets > 0;
            database.relations.push(Relation {
                name: name.clone(),
                types,
                is_open,
                tuples: Arc::new(tuples),
                observed,
                first,
            });
            first += targets;
        }
        Ok(database)
    }
}

impl Database {
    pub(crate) fn texts<'a>(&'a self, tuple: &'a [Symbol]) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        tuple.iter().map(|&symbol| self.symbols.text(symbol))
    }

    /// A real in [0, 1] for each target, named like `FRIEND(a,b)`. Where commas in constants would make two names
    /// equal, the later is spelt as in a rule.
    pub(crate) fn variables(&self) -> Result<Variables> {
        let unit = Domain::real(Some(Rational::ZERO), Some(Rational::ONE));
        let (mut variables, mut name) = (Variables::default(), String::new());
        for relation in &self.relations {
            for row in relation.target_rows() {
                let arguments = self.texts(relation.tuples.get(row));
                name.clone_from(&relation.name);
                for (position, argument) in arguments.clone().enumerate() {
                    name.extend([if position == 0 { "(" } else { "," }, argument]);
                }
                name.push(')');
                let added = variables.add(&name, unit.clone());
                added.or_else(|_| variables.add(&written(&relation.name, arguments), unit.clone()))?;
            }
        }
        Ok(variables)
    }
}

/// An atom as a rule spells it: `KNOWS('a', 'b')`.
pub(crate) fn written<'a>(predicate: &str, arguments: impl Iterator<Item = &'a str>) -> String {
    let mut text = predicate.to_owned();
    for (position, argument) in arguments.enumerate() {
        text += if position == 0 { "('" } else { "', '" };
        for letter in argument.chars() {
            if letter.is_control() || matches!(letter, '\\' | '\'') {
                text.extend(letter.escape_default());
            } else {
                text.push(letter);
            }
        }
    }
    text + "')"
}

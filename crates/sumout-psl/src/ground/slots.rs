//! Ties a parsed rule to the predicates, and checks its variables.
//!
//! A substitution is a list of slots. Each variable has one, and so has each constant, filled from the start.

use indexmap::IndexMap;
use smallvec::SmallVec;
use sumout_model::{Error, Result};

use crate::database::{Database, Symbols, written};
use crate::syntax::{Argument, Atom, Body, Clause, Coefficient, Comparison, Condition, Linear, Test};
use crate::tuples::Symbol;
use crate::{ArgumentType, Project};

/// An atom, with the slot of each argument.
#[derive(Clone)]
pub(super) struct Pattern {
    pub(super) relation: usize,
    pub(super) slots: SmallVec<[usize; 4]>,
}

impl Pattern {
    pub(super) fn written(&self, database: &Database, binding: &[Symbol]) -> String {
        written(
            &database.relations[self.relation].name,
            self.slots.iter().map(|&slot| database.symbols.text(binding[slot])),
        )
    }
}

/// A comparison, with the outcome that is wanted.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    test: Test,
    pub(super) slots: [usize; 2],
    kind: ArgumentType,
    wanted: bool,
}

impl Guard {
    /// Whether it wants its two slots equal.
    pub(super) fn equates(&self) -> bool {
        matches!((self.test, self.wanted), (Test::Same, true) | (Test::Different, false))
    }

    #[inline]
    pub(super) fn holds(&self, binding: &[Symbol], symbols: &Symbols) -> bool {
        let [left, right] = self.slots.map(|slot| binding[slot]);
        let outcome = match self.test {
            Test::Same => left == right,
            Test::Different => left != right,
            Test::Before => {
                let (left, right) = (symbols.text(left), symbols.text(right));
                match self.kind {
                    ArgumentType::Text => left < right,
                    ArgumentType::Integer => left.parse::<i64>().ok() < right.parse().ok(),
                    ArgumentType::Double => left.parse::<f64>().ok() < right.parse().ok(),
                }
            }
        };
        outcome == self.wanted
    }
}

pub(super) type Filter = Condition<Pattern, Guard>;

/// A summation variable.
pub(super) struct Summed {
    pub(super) name: String,
    pub(super) column: usize,
    pub(super) slot: usize,
    pub(super) filter: Option<Filter>,
}

pub(super) struct Summand {
    pub(super) coefficient: Coefficient,
    pub(super) pattern: Pattern,
    pub(super) summed: Vec<Summed>,
}

pub(super) enum Shape {
    Logical { negated: Vec<Pattern>, plain: Vec<Pattern> },
    Arithmetic { summands: Vec<Summand>, constant: Option<Coefficient>, is_equality: bool },
}

/// A rule that is ready to be joined.
pub(super) struct Slotted {
    /// The constant in each slot that has one.
    pub(super) constants: Vec<Option<Symbol>>,
    /// The ordinary variables, with their slots.
    pub(super) variables: Vec<(String, usize)>,
    pub(super) guards: Vec<Guard>,
    pub(super) shape: Shape,
}

impl Slotted {
    pub(super) fn new(body: &Body, project: &Project, database: &mut Database) -> Result<Self> {
        let mut slots = Slots { project, database, constants: Vec::new(), variables: IndexMap::new() };
        let (shape, guards) = match body {
            Body::Logical(clause) => slots.logical(clause)?,
            Body::Arithmetic(linear) => slots.arithmetic(linear)?,
        };
        let ordinary = slots.variables.into_iter().filter(|(_, variable)| !variable.is_summed);
        let variables = ordinary.map(|(name, variable)| (name.to_owned(), variable.slot)).collect();
        Ok(Self { constants: slots.constants, variables, guards, shape })
    }
}

#[derive(Clone, Copy)]
struct Variable {
    slot: usize,
    kind: ArgumentType,
    is_summed: bool,
}

/// Where an atom or a comparison stands, which decides the variables that it may use.
#[derive(Clone, Copy, PartialEq)]
enum Place<'a> {
    /// Among the negated atoms of a clause, which bring in its variables.
    Body,
    /// Anywhere else in a clause.
    Head,
    /// An atom of an arithmetic rule, which brings in variables of both kinds.
    Summand,
    /// A comparison in an arithmetic rule.
    Beside,
    /// In the filter of this summation variable.
    Filter(&'a str),
}

struct Slots<'a> {
    project: &'a Project,
    database: &'a mut Database,
    constants: Vec<Option<Symbol>>,
    variables: IndexMap<&'a str, Variable>,
}

impl<'a> Slots<'a> {
    fn logical(&mut self, clause: &'a Clause) -> Result<(Shape, Vec<Guard>)> {
        let negated =
            clause.negated.iter().map(|atom| self.pattern(atom, Place::Body)).collect::<Result<_>>()?;
        let plain = clause.plain.iter().map(|atom| self.pattern(atom, Place::Head)).collect::<Result<_>>()?;
        if self.variables.is_empty() {
            return Err(Error::invalid(
                "a logical rule needs a variable (an arithmetic one, as `X('a') <= 0`, does not)",
            ));
        }
        let guards =
            clause.guards.iter().map(|(comparison, wanted)| self.guard(comparison, *wanted, Place::Head));
        Ok((Shape::Logical { negated, plain }, guards.collect::<Result<_>>()?))
    }

    fn arithmetic(&mut self, linear: &'a Linear) -> Result<(Shape, Vec<Guard>)> {
        let (mut summands, mut constant) = (Vec::new(), None);
        for (coefficient, atom) in &linear.summands {
            let Some(atom) = atom else {
                constant = Some(coefficient.clone());
                continue;
            };
            let pattern = self.pattern(atom, Place::Summand)?;
            let summed = atom.arguments.iter().enumerate().filter_map(|(column, argument)| {
                let Argument::Summed(name) = argument else { return None };
                Some(Summed { name: name.clone(), column, slot: pattern.slots[column], filter: None })
            });
            summands.push(Summand { coefficient: coefficient.clone(), summed: summed.collect(), pattern });
        }
        let not_summed = |name: &str| Error::invalid(format!("`{name}` is in no sum, as `+{name}` would be"));
        let mut sizes = linear.summands.iter().flat_map(|summand| summand.0.sizes());
        if let Some(name) =
            sizes.find(|name| self.variables.get(name).is_none_or(|variable| !variable.is_summed))
        {
            return Err(not_summed(name));
        }
        for (name, condition) in &linear.filters {
            let summed =
                summands.iter_mut().flat_map(|summand| &mut summand.summed).find(|own| own.name == *name);
            let summed = summed.ok_or_else(|| not_summed(name))?;
            if summed.filter.replace(self.filter(condition, Place::Filter(name))?).is_some() {
                return Err(Error::invalid(format!("`{name}` has two filters; join them with `&`")));
            }
        }
        let guards = linear.guards.iter().map(|comparison| self.guard(comparison, true, Place::Beside));
        Ok((
            Shape::Arithmetic { summands, constant, is_equality: linear.is_equality },
            guards.collect::<Result<_>>()?,
        ))
    }

    fn filter(&mut self, condition: &'a Condition, place: Place) -> Result<Filter> {
        let mut all =
            |parts: &'a [Condition]| parts.iter().map(|part| self.filter(part, place)).collect::<Result<_>>();
        Ok(match condition {
            Condition::And(parts) => Condition::And(all(parts)?),
            Condition::Or(parts) => Condition::Or(all(parts)?),
            Condition::Not(inner) => Condition::Not(Box::new(self.filter(inner, place)?)),
            Condition::Comparison(comparison) => Condition::Comparison(self.guard(comparison, true, place)?),
            Condition::Atom(atom) => {
                let pattern = self.pattern(atom, place)?;
                if self.database.relations[pattern.relation].is_open {
                    return Err(Error::invalid(format!(
                        "a filter takes closed predicates, but `{}` is open",
                        atom.predicate
                    )));
                }
                Condition::Atom(pattern)
            }
        })
    }

    fn pattern(&mut self, atom: &'a Atom, place: Place) -> Result<Pattern> {
        let relation = self.project.position(&atom.predicate)?;
        let types = self.database.relations[relation].types.clone();
        if types.len() != atom.arguments.len() {
            let (name, declared, found) = (&atom.predicate, types.len(), atom.arguments.len());
            return Err(Error::invalid(format!(
                "`{name}` is declared with {declared} arguments, but has {found}"
            )));
        }
        let slots = atom.arguments.iter().zip(types).map(|(argument, kind)| self.slot(argument, kind, place));
        Ok(Pattern { relation, slots: slots.collect::<Result<_>>()? })
    }

    fn guard(&mut self, comparison: &'a Comparison, wanted: bool, place: Place) -> Result<Guard> {
        let kind = comparison.sides.iter().find_map(|side| match side {
            Argument::Variable(name) => self.variables.get(&**name).map(|variable| variable.kind),
            _ => None,
        });
        let (kind, [left, right]) = (kind.unwrap_or(ArgumentType::Text), &comparison.sides);
        let slots = [self.slot(left, kind, place)?, self.slot(right, kind, place)?];
        Ok(Guard { test: comparison.test, slots, kind, wanted })
    }

    fn slot(&mut self, argument: &'a Argument, kind: ArgumentType, place: Place) -> Result<usize> {
        let (name, is_summed) = match argument {
            Argument::Variable(name) => (name, false),
            Argument::Summed(name) => (name, true),
            Argument::Constant(text) => {
                self.constants.push(Some(self.database.symbols.intern(&kind.canonical(text)?)));
                return Ok(self.constants.len() - 1);
            }
        };
        Err(Error::invalid(match (self.variables.get(&**name), place) {
            _ if is_summed && place != Place::Summand => {
                format!("only the atoms of an arithmetic rule take sums, as `+{name}`")
            }
            (None, Place::Body | Place::Summand) => {
                let slot = self.constants.len();
                self.constants.push(None);
                self.variables.insert(name, Variable { slot, kind, is_summed });
                return Ok(slot);
            }
            (None, Place::Head) => format!(
                "the variable `{name}` must also be in an atom that is plain in the body or negated in the head \
                 (a constant needs quotes)"
            ),
            (None, _) => format!("the variable `{name}` is in no atom of the sums (a constant needs quotes)"),
            (Some(known), _) if is_summed || (known.is_summed && place != Place::Filter(name)) => {
                format!("the summation variable `{name}` may stand only once, and in its own filter")
            }
            (Some(known), _) if known.kind != kind => {
                format!(
                    "the variable `{name}` stands for both {} and {}",
                    known.kind.described(),
                    kind.described()
                )
            }
            (Some(known), _) => return Ok(known.slot),
        }))
    }
}

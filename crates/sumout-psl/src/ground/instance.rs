//! From one substitution to its ground rule: an affine form in the targets.
//!
//! Ground rules are counted as PSL counts them. One that no values in [0, 1] can violate is counted, but not stored.

use sumout_formats::reading::quoted;
use sumout_model::{Error, Forms, Result, RuleKind, VarId};

use super::join::{Substitution, UNLISTED};
use super::slots::{Pattern, Shape, Slotted, Summand};
use super::sum::Sum;
use crate::database::{Database, Listed};
use crate::syntax::Coefficient;

/// A sum so small, relative to its summands, is 0 but for rounding.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// Observations that break a hard rule by more than this are reported. PSL holds them as 32-bit floats.
const BROKEN: f64 = 1e-4;

/// Observations that leave a hard rule no values, but would if one of them moved by so much, are taken to be rounded.
/// PSL accepts the same violation.
pub(super) const ROUNDED_DATA: f64 = 0.005;

/// How often something happened, and the first case.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) count: u64,
    pub(super) first: Option<String>,
}

impl Tally {
    fn add(&mut self, case: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(case);
    }

    fn append(&mut self, later: Self) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
    }
}

/// What a rule, or a share of it, grounds to.
#[derive(Default)]
pub(super) struct Instances {
    pub(super) forms: Forms,
    pub(super) count: u64,
    /// The hard ground rules that observations alone break.
    pub(super) broken: Tally,
    /// The hard ground rules that were eased, for observations that just miss them.
    pub(super) eased: Tally,
    /// The ground rules that were dropped for an unlisted atom of an open predicate.
    pub(super) dropped: Tally,
}

impl Instances {
    pub(super) fn append(&mut self, later: Self) {
        if self.forms.is_empty() {
            self.forms = later.forms
        } else {
            self.forms.append(&later.forms)
        }
        self.count += later.count;
        self.broken.append(later.broken);
        self.eased.append(later.eased);
        self.dropped.append(later.dropped);
    }
}

/// What the shares of a rule have in common.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) database: &'a Database,
    pub(super) rule: &'a Slotted,
    pub(super) kind: RuleKind,
    /// For each summand, its sum if it is one.
    pub(super) sums: &'a [Option<Sum<'a>>],
    /// Whether an unlisted atom of an open predicate is an error.
    pub(super) is_strict: bool,
}

/// What one summand holds, before its coefficient.
struct Gathered {
    /// Where its targets end among the terms.
    end: usize,
    observed: f64,
    listed: usize,
}

pub(super) struct Builder<'a> {
    context: Context<'a>,
    pub(super) instances: Instances,
    /// The memory of the forms that were stored since this was last reset.
    pub(super) bytes: u64,
    terms: Vec<(VarId, f64)>,
    gathered: Vec<Gathered>,
    /// Each `|V|` that is used, with the summand of its variable and its current value.
    sizes: Vec<(&'a str, usize, f64)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(context: Context<'a>) -> Self {
        let mut sizes = Vec::new();
        if let Shape::Arithmetic { summands, constant, .. } = &context.rule.shape {
            let coefficients = summands.iter().map(|summand| &summand.coefficient).chain(constant);
            let mut used: Vec<_> = coefficients.flat_map(Coefficient::sizes).collect();
            used.sort_unstable();
            for (at, summand) in summands.iter().enumerate() {
                let names = summand.summed.iter().map(|summed| &*summed.name);
                sizes.extend(
                    names.filter(|name| used.binary_search(name).is_ok()).map(|name| (name, at, 0.0)),
                );
            }
        }
        Self {
            context,
            instances: Instances::default(),
            bytes: 0,
            terms: Vec::new(),
            gathered: Vec::new(),
            sizes,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, found: &mut Substitution) -> Result<()> {
        self.terms.clear();
        match &self.context.rule.shape {
            Shape::Logical { negated, plain } => self.logical(negated, plain, found),
            Shape::Arithmetic { summands, constant, is_equality } => {
                self.arithmetic(summands, constant.as_ref(), *is_equality, found)
            }
        }
    }

    fn logical(&mut self, negated: &[Pattern], plain: &[Pattern], found: &Substitution) -> Result<()> {
        let (database, mut constant) = (self.context.database, 1.0);
        for (atom, &row) in negated.iter().zip(&found.rows) {
            match database.relations[atom.relation].listed(row) {
                Listed::Observed(value) => constant = constant - 1.0 + value,
                Listed::Target(real) => {
                    constant -= 1.0;
                    self.terms.push((real, 1.0));
                }
            }
        }
        let (rising, mut is_tautology) = (self.terms.len(), false);
        for (atom, &row) in plain.iter().zip(&found.rows[negated.len()..]) {
            let relation = &database.relations[atom.relation];
            match (row != UNLISTED).then(|| relation.listed(row)) {
                Some(Listed::Observed(value)) => constant -= value,
                Some(Listed::Target(real)) => {
                    is_tautology |= self.terms[..rising].iter().any(|term| term.0 == real);
                    self.terms.push((real, -1.0));
                }
                None if relation.is_open => return self.unlisted(atom, found),
                None => {}
            }
        }
        if self.terms.is_empty() {
            self.note_if_broken(constant, found);
        } else if !is_tautology {
            self.merge();
            self.instances.count += 1;
            self.store(rounded(constant, found.rows.len() as f64));
        }
        Ok(())
    }

    #[cold]
    fn unlisted(&mut self, atom: &Pattern, found: &Substitution) -> Result<()> {
        let written = || atom.written(self.context.database, &found.binding);
        if self.context.is_strict {
            return Err(Error::invalid(format!(
                "{} is neither observed nor a target, though its predicate is open (list it, or set \
                 `pam.throw` to false to drop such ground rules)",
                written()
            )));
        }
        self.instances.dropped.add(written);
        Ok(())
    }

    fn arithmetic(
        &mut self,
        summands: &[Summand],
        free: Option<&Coefficient>,
        is_equality: bool,
        found: &mut Substitution,
    ) -> Result<()> {
        self.gather(summands, found);
        let (sums, gathered) = (self.context.sums, &self.gathered);
        let mut size_of = |at: usize| {
            sums[at]
                .as_ref()
                .map_or(1.0, |sum| sum.size(gathered[at].listed, &mut found.binding, &mut found.work))
        };
        self.sizes.iter_mut().for_each(|size| size.2 = size_of(size.1));
        let is_lone = gathered.iter().map(|own| own.listed).sum::<usize>() == 1
            && (0..summands.len()).map(size_of).sum::<f64>() == 1.0;
        let size = |name: &str| self.sizes.iter().find(|size| size.0 == name).map_or(0.0, |size| size.2);
        let mut constant = free.map_or(0.0, |free| free.value(size));
        let (mut scale, mut leverage, mut start) = (constant.abs(), 0.0, 0);
        for (summand, own) in summands.iter().zip(gathered) {
            let coefficient = summand.coefficient.value(size);
            self.terms[std::mem::replace(&mut start, own.end)..own.end]
                .iter_mut()
                .for_each(|term| term.1 = coefficient);
            constant += coefficient * own.observed;
            scale += (coefficient * own.observed).abs();
            leverage = if own.observed > 0.0 { coefficient.abs().max(leverage) } else { leverage };
        }
        let has_target = !self.terms.is_empty();
        self.merge();
        if !scale.is_finite() || self.terms.iter().any(|term| !term.1.is_finite()) {
            let place = self.context.place(found);
            return Err(Error::invalid(format!(
                "a coefficient divides by zero or overflows {place} (`@Max[1, |V|]` is never zero)"
            )));
        }
        let (mut constant, is_soft) =
            (rounded(constant, scale), matches!(self.context.kind, RuleKind::Soft { .. }));
        if has_target && !is_soft {
            constant = self.eased(constant, ROUNDED_DATA * leverage, found);
        }
        if !has_target {
            self.note_if_broken(if is_equality { constant.abs() } else { constant }, found);
        } else if self.context.kind == RuleKind::Equal {
            self.instances.count += 1;
            if constant != 0.0 || !self.terms.is_empty() {
                self.push(constant);
            }
        } else {
            for sign in [1.0, -1.0].into_iter().take(1 + usize::from(is_equality)) {
                self.terms.iter_mut().for_each(|term| term.1 *= sign);
                let is_stored = self.store(sign * constant + 0.0);
                let is_trivial = is_lone || (is_soft && self.terms.is_empty());
                self.instances.count += u64::from(is_stored || !is_trivial);
            }
        }
        Ok(())
    }

    /// The nearest constant with which some values of the terms meet a hard rule, if that is within `tolerance`.
    fn eased(&mut self, constant: f64, tolerance: f64, found: &Substitution) -> f64 {
        let reach = |side: fn(f64, f64) -> f64| self.terms.iter().map(|term| side(term.1, 0.0)).sum::<f64>();
        let least = if self.context.kind == RuleKind::Equal { -reach(f64::max) } else { f64::NEG_INFINITY };
        let nearest = constant.clamp(least, -reach(f64::min)) + 0.0;
        if rounded(constant - nearest, nearest.abs()) == 0.0 || (constant - nearest).abs() > tolerance {
            return constant;
        }
        self.instances.eased.add(|| self.context.place(found));
        nearest
    }

    /// Lists the targets of each summand among the terms, and adds up its observed atoms.
    fn gather(&mut self, summands: &[Summand], found: &mut Substitution) {
        self.gathered.clear();
        for ((summand, sum), &row) in summands.iter().zip(self.context.sums).zip(&found.rows) {
            let (relation, mut observed, mut listed) =
                (&self.context.database.relations[summand.pattern.relation], 0.0, 0);
            let mut visit = |row| {
                listed += 1;
                match relation.listed(row) {
                    Listed::Observed(value) => observed += value,
                    Listed::Target(real) => self.terms.push((real, 1.0)),
                }
            };
            match sum {
                Some(sum) => found.work += sum.visit(row, &mut found.binding, visit),
                None => visit(row),
            }
            self.gathered.push(Gathered { end: self.terms.len(), observed, listed });
        }
    }

    /// Sorts the terms, adds up those of one target, and drops those that vanish.
    fn merge(&mut self) {
        self.terms.sort_by_key(|term| term.0);
        self.terms.dedup_by(|later, kept| {
            if later.0 == kept.0 {
                kept.1 = rounded(kept.1 + later.1, later.1.abs());
            }
            later.0 == kept.0
        });
        self.terms.retain(|term| term.1 != 0.0);
    }

    /// Stores the hinge or the inequality of the terms, if it can be violated.
    fn store(&mut self, constant: f64) -> bool {
        let greatest = self.terms.iter().fold(constant, |sum, term| sum + term.1.max(0.0));
        let can_be_violated = rounded(greatest, constant.abs()) > 0.0;
        if can_be_violated {
            self.push(constant);
        }
        can_be_violated
    }

    fn push(&mut self, constant: f64) {
        self.instances.forms.push(&self.terms, constant);
        self.bytes += 16 + 12 * self.terms.len() as u64;
    }

    fn note_if_broken(&mut self, violation: f64, found: &Substitution) {
        if violation > BROKEN && !matches!(self.context.kind, RuleKind::Soft { .. }) {
            self.instances.broken.add(|| self.context.place(found));
        }
    }
}

impl Context<'_> {
    /// A substitution, for a message.
    fn place(&self, found: &Substitution) -> String {
        let text = |slot: usize| quoted(self.database.symbols.text(found.binding[slot]));
        let parts: Vec<_> =
            self.rule.variables.iter().map(|(name, slot)| format!("{name} is {}", text(*slot))).collect();
        if parts.is_empty() { "as it stands".to_owned() } else { format!("where {}", parts.join(" and ")) }
    }
}

#[inline]
fn rounded(sum: f64, scale: f64) -> f64 {
    if sum.abs() <= ROUNDING * scale { 0.0 } else { sum }
}

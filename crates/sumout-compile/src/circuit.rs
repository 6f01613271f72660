//! Simplified formulas and terms, each stored once, with a summary of what is below each gate.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;
use sumout_model::{Error, Rational, Relation, Result, VarId, Variables};

use crate::{Linear, Scope};

/// A gate of a [`Circuit`]. Its operands have smaller ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GateId(u32);

impl GateId {
    /// `false`, in every circuit.
    pub const FALSE: Self = Self(0);
    /// `true`, in every circuit.
    pub const TRUE: Self = Self(1);
    /// The number 0, in every circuit.
    pub const ZERO: Self = Self(2);
    /// The number 1, in every circuit.
    pub const ONE: Self = Self(3);

    /// Its position in the circuit.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// `true` or `false`.
    pub fn truth(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

/// The operands of a gate that has any number.
pub type Operands = SmallVec<[GateId; 4]>;

/// A formula or a term, with its operands by id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    /// `true` or `false`.
    Truth(bool),
    /// A discrete variable is in a state.
    Is(VarId, u32),
    /// Negation.
    Not(GateId),
    /// Conjunction.
    And(Operands),
    /// Disjunction.
    Or(Operands),
    /// Equivalence.
    Iff([GateId; 2]),
    /// A term compared with zero.
    Compare(Relation, GateId),
    /// A linear form, which may be a constant.
    Linear(Box<Linear>),
    /// A sum.
    Sum(Operands),
    /// A product.
    Product(Operands),
    /// A term to a whole power.
    Power(GateId, i32),
    /// e to the power of a term.
    Exp(GateId),
    /// If, then, else. The branches are both formulas or both terms.
    Ite([GateId; 3]),
    /// A term for each state of a discrete variable.
    Select(VarId, Operands),
}

macro_rules! operands {
    ($gate:expr, $one:path, $none:expr) => {
        match $gate {
            Gate::Truth(_) | Gate::Is(..) | Gate::Linear(_) => $none,
            Gate::Not(one) | Gate::Compare(_, one) | Gate::Power(one, _) | Gate::Exp(one) => $one(one),
            Gate::And(all) | Gate::Or(all) | Gate::Sum(all) | Gate::Product(all) | Gate::Select(_, all) => {
                all
            }
            Gate::Iff(two) => two,
            Gate::Ite(three) => three,
        }
    };
}

impl Gate {
    /// The operands, in order.
    pub fn operands(&self) -> &[GateId] {
        operands!(self, std::slice::from_ref, &[])
    }

    /// The same, to be replaced.
    pub fn operands_mut(&mut self) -> &mut [GateId] {
        operands!(self, std::slice::from_mut, &mut [])
    }

    /// The variables that the gate itself names.
    fn variables(&self) -> impl Iterator<Item = VarId> {
        let (discrete, reals) = match self {
            Self::Is(variable, _) | Self::Select(variable, _) => (Some(*variable), &[][..]),
            Self::Linear(form) => (None, form.terms()),
            _ => (None, &[][..]),
        };
        discrete.into_iter().chain(reals.iter().map(|term| term.0))
    }
}

/// The most variables that a summary lists.
const SMALL_SCOPE: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// The variables below the gate, unless there are too many.
    pub scope: Option<Scope>,
    pub depth: u32,
    /// Whether there is no condition below the gate.
    pub smooth: bool,
    /// An upper bound on the total degree, where the gate is a polynomial.
    degree: u32,
    /// Whether the gate's form shows that it is never negative.
    non_negative: bool,
    /// A comparison below the gate that is not a linear inequality, whatever the conditions.
    irregular: Option<GateId>,
    /// An exponential below the gate, or a division by a real.
    transcendental: Option<GateId>,
}

/// A store of gates. [`Circuit::add`] simplifies them on the way in.
#[derive(Clone, Debug)]
pub struct Circuit {
    gates: IndexSet<Gate, FxBuildHasher>,
    summaries: Vec<Summary>,
    bytes: usize,
}

impl Default for Circuit {
    fn default() -> Self {
        let mut circuit = Self { gates: IndexSet::default(), summaries: Vec::new(), bytes: 0 };
        circuit.intern(Gate::Truth(false));
        circuit.intern(Gate::Truth(true));
        circuit.number(Rational::ZERO);
        circuit.number(Rational::ONE);
        circuit
    }
}

impl Circuit {
    /// One gate.
    #[inline]
    pub fn gate(&self, id: GateId) -> &Gate {
        &self.gates[id.0 as usize]
    }

    /// The linear form that a gate is, if it is one.
    pub fn linear(&self, id: GateId) -> Option<&Linear> {
        if let Gate::Linear(form) = self.gate(id) { Some(form) } else { None }
    }

    /// The number that a gate is, if it is one.
    pub fn constant(&self, id: GateId) -> Option<&Rational> {
        self.linear(id).filter(|form| form.terms().is_empty()).map(Linear::constant)
    }

    /// Roughly the memory in use.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// An upper bound on the total degree of a term, in which an exponential counts as a constant.
    pub fn degree(&self, id: GateId) -> u32 {
        self.summary(id).degree
    }

    /// Whether a term has no condition in it.
    pub fn is_smooth(&self, id: GateId) -> bool {
        self.summary(id).smooth
    }

    /// Whether a term is plainly never negative, as a sum of squares is.
    pub fn is_plainly_non_negative(&self, id: GateId) -> bool {
        self.summary(id).non_negative
    }

    /// A part of a term that is not piecewise polynomial: an exponential, or a division by a real.
    pub fn transcendental_part(&self, id: GateId) -> Option<GateId> {
        self.summary(id).transcendental
    }

    /// The variables below a gate, sorted.
    pub fn scope(&self, id: GateId) -> Scope {
        let (mut scope, mut seen, mut pending) =
            (Scope::new(), FxHashSet::default(), Operands::from_elem(id, 1));
        while let Some(id) = pending.pop() {
            if let Some(listed) = &self.summary(id).scope {
                scope.extend_from_slice(listed);
            } else if seen.insert(id) {
                scope.extend(self.gate(id).variables());
                pending.extend_from_slice(self.gate(id).operands());
            }
        }
        scope.sort_unstable();
        scope.dedup();
        scope
    }

    /// Fails if a comparison below a gate is an equality between reals or is not linear. One that has
    /// conditions inside it is judged later, when they are decided.
    pub fn check_comparisons(&self, id: GateId, variables: &Variables) -> Result<()> {
        let Some(comparison) = self.summary(id).irregular else { return Ok(()) };
        Err(self.irregular_comparison(self.gate(comparison).operands()[0], variables))
    }

    /// Why the comparison of this smooth term with zero cannot be used.
    pub(crate) fn irregular_comparison(&self, term: GateId, variables: &Variables) -> Error {
        let names = list_names(variables, &self.scope(term));
        Error::Unsupported(if self.linear(term).is_some() {
            format!(
                "an equality on {names} has no volume, and is not supported: observe the real, define it as in \
                 `y == term`, or ask for its density with `marginals --points`"
            )
        } else if names.is_empty() {
            "a comparison has a constant that is undefined, irrational or too large".to_owned()
        } else {
            format!("a comparison on {names} is non-linear; only linear comparisons are supported")
        })
    }

    pub(crate) fn summary(&self, id: GateId) -> &Summary {
        &self.summaries[id.0 as usize]
    }

    /// Adds a constant.
    pub fn number(&mut self, value: Rational) -> GateId {
        self.intern(Gate::Linear(Box::new(value.into())))
    }

    /// Stores a gate as it is, or finds its equal.
    pub(crate) fn intern(&mut self, gate: Gate) -> GateId {
        let (index, is_new) = self.gates.insert_full(gate);
        let id = GateId(index as u32);
        if is_new {
            self.summaries.push(self.summarise(id));
            let numbers = self.linear(id).map_or(0, |form| (form.terms().len() + 1) * (64 + form.bits() / 4));
            self.bytes += 128 + numbers + size_of_val(self.gate(id).operands());
        }
        id
    }

    fn summarise(&self, id: GateId) -> Summary {
        let gate = self.gate(id);
        let below = || gate.operands().iter().map(|&operand| self.summary(operand));
        let degrees = below().map(|operand| operand.degree);
        let degree = match gate {
            Gate::Linear(form) => u32::from(!form.terms().is_empty()),
            Gate::Product(_) => degrees.fold(0, u32::saturating_add),
            Gate::Power(_, exponent) => degrees.fold(exponent.unsigned_abs(), u32::saturating_mul),
            Gate::Compare(..) | Gate::Exp(_) => 0,
            _ => degrees.max().unwrap_or(0),
        };
        let irregular = matches!(*gate, Gate::Compare(relation, term)
            if self.summary(term).smooth && (relation == Relation::Equal || self.linear(term).is_none()));
        let transcendental =
            matches!(gate, Gate::Exp(_)) || matches!(gate, Gate::Power(_, ..0) if degree > 0);
        let arithmetic = matches!(
            gate,
            Gate::Linear(_) | Gate::Sum(_) | Gate::Product(_) | Gate::Power(..) | Gate::Exp(_)
        );
        Summary {
            scope: self.small_scope(gate),
            depth: below().map(|operand| operand.depth + 1).max().unwrap_or(0),
            smooth: arithmetic && below().all(|operand| operand.smooth),
            degree,
            non_negative: self.shows_non_negative(gate),
            irregular: below().find_map(|operand| operand.irregular).or(irregular.then_some(id)),
            transcendental: below()
                .find_map(|operand| operand.transcendental)
                .or(transcendental.then_some(id)),
        }
    }

    fn shows_non_negative(&self, gate: &Gate) -> bool {
        let plain = |&id: &GateId| self.is_plainly_non_negative(id);
        match gate {
            Gate::Linear(form) => form.terms().is_empty() && *form.constant() >= Rational::ZERO,
            Gate::Product(terms) => {
                terms.chunk_by(|a, b| a == b).all(|run| run.len() % 2 == 0 || plain(&run[0]))
            }
            Gate::Power(base, exponent) => exponent % 2 == 0 || plain(base),
            Gate::Sum(_) | Gate::Ite(_) | Gate::Select(..) => gate.operands().iter().all(plain),
            _ => true,
        }
    }

    /// The variables that a gate would have below it, unless there are too many.
    pub(crate) fn small_scope(&self, gate: &Gate) -> Option<Scope> {
        let mut scope = Scope::new();
        let mut include = |variable| {
            if let Err(at) = scope.binary_search(&variable) {
                scope.insert(at, variable);
            }
            (scope.len() <= SMALL_SCOPE).then_some(())
        };
        gate.variables().try_for_each(&mut include)?;
        for &operand in gate.operands() {
            self.summary(operand).scope.as_ref()?.iter().copied().try_for_each(&mut include)?;
        }
        Some(scope)
    }
}

/// Names for a message: all of a few variables, or the first of many.
pub fn list_names(variables: &Variables, listed: &[VarId]) -> String {
    list_quoted(listed.iter().map(|&id| variables.name(id)))
}

/// Any names for a message: all of a few, or the first of many.
pub fn list_quoted(names: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    const SHOWN: usize = 12;
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

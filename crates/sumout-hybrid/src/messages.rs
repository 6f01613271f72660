//! The local step of elimination, for any representation of a function of one real.
//!
//! A message holds such a function for each joint state of some discrete variables. This module does the
//! bookkeeping of states and reals; an [`Algebra`] does the arithmetic.

use std::borrow::Cow;

use sumout_compile::{Factorisation, Scope};
use sumout_model::{Budget, Result, VarId};
use sumout_tree::Family;

use crate::cells::Decomposition;
use crate::states::{JointState, count_states};
use crate::structure::Group;

/// Functions of one real, closed under products, sums and integration through an edge. A number is a
/// constant function.
pub(crate) trait Algebra: Sync {
    type Function: Clone + Send + Sync;
    /// An edge in one discrete state and one orientation.
    type Kernel;

    fn one(&self) -> Self::Function;

    /// The weight of a group with at most one real, in each of the given states.
    fn functions(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Self::Function>>;

    /// The weight of an edge, in each of the given states.
    fn kernels(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Self::Kernel>>;

    /// The integral, over the eliminated real, of a kernel times a function of that real.
    fn apply(&self, kernel: &Self::Kernel, function: &Self::Function) -> Result<Self::Function>;

    fn times(&self, a: &Self::Function, b: &Self::Function) -> Result<Self::Function>;

    fn sum(&self, terms: impl Iterator<Item = Result<Self::Function>>) -> Result<Self::Function>;

    /// The integral of a function of `real`.
    fn integral(&self, function: &Self::Function, real: VarId) -> Result<Self::Function>;

    /// The integral of a product of two functions of `real`. An algebra may skip forming the product.
    fn inner(&self, a: &Self::Function, b: &Self::Function, real: VarId) -> Result<Self::Function> {
        self.integral(&self.times(a, b)?, real)
    }

    /// The integral of a kernel times a function of the real that it eliminates, and one of the `real` that it keeps.
    fn between(
        &self,
        kernel: &Self::Kernel,
        [eliminated, kept]: [&Self::Function; 2],
        real: VarId,
    ) -> Result<Self::Function> {
        self.inner(&self.apply(kernel, eliminated)?, kept, real)
    }
}

pub(crate) type States<'a> = &'a mut dyn Iterator<Item = JointState>;

/// A function of at most one real, for each joint state of some discrete variables.
#[derive(Clone)]
pub(crate) struct Message<F> {
    pub real: Option<VarId>,
    pub discrete: Scope,
    pub entries: Vec<F>,
}

impl<F> Message<F> {
    pub fn entry(&self, state: &JointState) -> &F {
        &self.entries[state.index_in(&self.discrete)]
    }

    /// The value of a message over no variables.
    pub fn into_scalar(mut self) -> F {
        self.entries.swap_remove(0)
    }
}

pub(crate) enum Factor<'a, F> {
    Message(Message<F>),
    /// An edge is cut into cells only when it is known which way a message passes through it.
    Edge(&'a Group),
}

impl<F> Factor<'_, F> {
    pub fn message(&self) -> &Message<F> {
        match self {
            Self::Message(message) => message,
            Self::Edge(_) => unreachable!("an edge is only ever joined with a message"),
        }
    }
}

/// The factor family of an algebra.
pub(crate) struct Messages<'a, A> {
    pub algebra: A,
    pub density: &'a Factorisation<'a>,
    pub budget: &'a Budget,
}

impl<'a, A: Algebra> Messages<'a, A> {
    pub fn leaf(&self, group: &'a Group) -> Result<Factor<'a, A::Function>> {
        if group.is_edge() { Ok(Factor::Edge(group)) } else { self.tabulate(group).map(Factor::Message) }
    }

    /// A group with at most one real, as a message.
    pub fn tabulate(&self, group: &Group) -> Result<Message<A::Function>> {
        let mut cells = Decomposition::new(self.density, group, &[], self.budget);
        let entries = self.algebra.functions(&mut cells, &mut self.states(&group.discrete))?;
        Ok(Message { real: cells.kept, discrete: group.discrete.clone(), entries })
    }

    /// The kernels of an edge towards the real in `keep`, and that real.
    pub fn kernels(&self, edge: &Group, keep: &[VarId]) -> Result<(Vec<A::Kernel>, Option<VarId>)> {
        let mut cells = Decomposition::new(self.density, edge, keep, self.budget);
        Ok((self.algebra.kernels(&mut cells, &mut self.states(&edge.discrete))?, cells.kept))
    }

    /// Multiplies two messages and eliminates every variable outside `keep`.
    pub fn multiply(
        &self,
        a: &Message<A::Function>,
        b: &Message<A::Function>,
        keep: &[VarId],
    ) -> Result<Message<A::Function>> {
        let (a, b) = (self.settle(a, b.real, keep)?, self.settle(b, a.real, keep)?);
        let product = |state: &JointState| self.algebra.times(a.entry(state), b.entry(state));
        let Some(real) = a.real.or(b.real).filter(|real| !keep.contains(real)) else {
            return self.sum_states([&a.discrete, &b.discrete], a.real.or(b.real), keep, product);
        };
        self.sum_states([&a.discrete, &b.discrete], None, keep, |state| {
            self.algebra.inner(a.entry(state), b.entry(state), real)
        })
    }

    /// Multiplies a message by an edge, and eliminates every variable outside `keep`. That has one real of
    /// the edge, and the message has the other.
    pub fn pass(
        &self,
        edge: &Group,
        message: &Message<A::Function>,
        keep: &[VarId],
    ) -> Result<Message<A::Function>> {
        let (kernels, kept) = self.kernels(edge, keep)?;
        let integral = |state: &JointState| {
            self.algebra.apply(&kernels[state.index_in(&edge.discrete)], message.entry(state))
        };
        self.sum_states([&edge.discrete, &message.discrete], kept, keep, integral)
    }

    /// The total of an edge between a message on each of its reals. `scope` has the real of the second.
    pub fn between(
        &self,
        edge: &Group,
        [up, down]: [&Message<A::Function>; 2],
        scope: &[VarId],
    ) -> Result<A::Function> {
        let Some(real) = down.real else {
            return Ok(self.multiply(&self.pass(edge, up, scope)?, down, &[])?.into_scalar());
        };
        let kernels = self.kernels(edge, scope)?.0;
        let integral = |state: &JointState| {
            self.algebra.between(
                &kernels[state.index_in(&edge.discrete)],
                [up.entry(state), down.entry(state)],
                real,
            )
        };
        Ok(self.sum_states([&edge.discrete, &up.discrete], None, &[], integral)?.into_scalar())
    }

    fn states(&self, scope: &[VarId]) -> impl Iterator<Item = JointState> + use<A> {
        JointState::all(self.density.variables, scope)
    }

    /// Integrates out the real of a message, unless it is kept or is `shared` with another.
    fn settle<'m>(
        &self,
        message: &'m Message<A::Function>,
        shared: Option<VarId>,
        keep: &[VarId],
    ) -> Result<Cow<'m, Message<A::Function>>> {
        let Some(real) = message.real.filter(|real| Some(*real) != shared && !keep.contains(real)) else {
            return Ok(Cow::Borrowed(message));
        };
        let entries =
            message.entries.iter().map(|entry| self.algebra.integral(entry, real)).collect::<Result<_>>()?;
        Ok(Cow::Owned(Message { real: None, discrete: message.discrete.clone(), entries }))
    }

    /// Sums a function of the joint state of two scopes over the variables that are not kept.
    fn sum_states(
        &self,
        scopes: [&Scope; 2],
        real: Option<VarId>,
        keep: &[VarId],
        term: impl Fn(&JointState) -> Result<A::Function>,
    ) -> Result<Message<A::Function>> {
        let (kept, summed) = kept_and_summed(scopes, keep);
        let [outer, inner] =
            [&kept, &summed].map(|scope| count_states(self.density.variables, scope) as usize);
        let all: Scope = kept.iter().chain(&summed).copied().collect();
        let mut terms = self.states(&all).map(|state| self.budget.check().and_then(|()| term(&state)));
        let entries =
            (0..outer).map(|_| self.algebra.sum(terms.by_ref().take(inner))).collect::<Result<_>>()?;
        Ok(Message { real, discrete: kept, entries })
    }
}

/// The variables of two scopes that are in `keep`, and the others. Both are sorted.
pub(crate) fn kept_and_summed(scopes: [&Scope; 2], keep: &[VarId]) -> (Scope, Scope) {
    let mut all: Scope = scopes.into_iter().flatten().copied().collect();
    all.sort_unstable();
    all.dedup();
    all.into_iter().partition(|variable| keep.contains(variable))
}

impl<'a, A: Algebra> Family for Messages<'a, A> {
    type Factor = Factor<'a, A::Function>;

    fn unit(&self) -> Self::Factor {
        Factor::Message(Message { real: None, discrete: Scope::new(), entries: vec![self.algebra.one()] })
    }

    fn contract(&self, a: &Self::Factor, b: &Self::Factor, keep: &[VarId]) -> Result<Self::Factor> {
        Ok(Factor::Message(match (a, b) {
            (Factor::Edge(edge), other) | (other, Factor::Edge(edge)) => {
                self.pass(edge, other.message(), keep)?
            }
            (Factor::Message(a), Factor::Message(b)) => self.multiply(a, b, keep)?,
        }))
    }
}

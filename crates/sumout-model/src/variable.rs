//! Variables: their names, states and bounds.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::{Error, Rational, Result};

/// A variable, by its position among the declared ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VarId(pub u32);

impl VarId {
    /// The position, for indexing.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The declared range of a real. A missing end is unbounded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interval {
    /// The least value.
    pub lower: Option<Rational>,
    /// The greatest value.
    pub upper: Option<Rational>,
}

/// The values that a variable takes. Cloning is cheap.
#[derive(Clone, Debug)]
pub enum Domain {
    /// State 0 is `false` and state 1 is `true`.
    Bool,
    /// So many states, named `0`, `1` and so on.
    Indexed(u32),
    /// States with names.
    Labelled(Arc<IndexSet<Box<str>, FxBuildHasher>>),
    /// The reals in an interval.
    Real(Arc<Interval>),
}

/// The order of states counts, since tables hold them by position. Sets of labels alone would compare without it.
impl PartialEq for Domain {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool, Self::Bool) => true,
            (Self::Indexed(own), Self::Indexed(other)) => own == other,
            (Self::Labelled(own), Self::Labelled(other)) => {
                Arc::ptr_eq(own, other) || own.as_slice() == other.as_slice()
            }
            (Self::Real(own), Self::Real(other)) => own == other,
            _ => false,
        }
    }
}

impl Domain {
    /// States with the given names, which must differ.
    pub fn labelled<'a>(labels: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut states = IndexSet::default();
        for label in labels {
            if !states.insert(Box::from(label)) {
                return Err(Error::invalid(format!("the state `{label}` is listed twice")));
            }
        }
        Ok(Self::Labelled(Arc::new(states)))
    }

    /// The reals between two bounds. A missing one is unbounded.
    pub fn real(lower: Option<Rational>, upper: Option<Rational>) -> Self {
        Self::Real(Arc::new(Interval { lower, upper }))
    }

    /// The number of states; `None` for a real.
    #[inline]
    pub fn states(&self) -> Option<u32> {
        match self {
            Self::Bool => Some(2),
            Self::Indexed(count) => Some(*count),
            Self::Labelled(labels) => Some(labels.len() as u32),
            Self::Real(_) => None,
        }
    }

    /// The name of a state.
    pub fn label(&self, state: u32) -> Cow<'_, str> {
        match self {
            Self::Bool => Cow::Borrowed(if state == 0 { "false" } else { "true" }),
            Self::Labelled(labels) => Cow::Borrowed(&labels[state as usize]),
            Self::Indexed(_) | Self::Real(_) => Cow::Owned(state.to_string()),
        }
    }

    /// The state with exactly this name.
    pub fn state_named(&self, label: &str) -> Option<u32> {
        match self {
            Self::Bool => (0..2).find(|&state| self.label(state) == label),
            Self::Indexed(count) => index_named(label).filter(|state| state < count),
            Self::Labelled(labels) => labels.get_index_of(label).map(|state| state as u32),
            Self::Real(_) => None,
        }
    }

    /// The states for a message: all of a few, or the first of many.
    pub fn list_states(&self) -> String {
        const SHOWN: u32 = 30;
        let count = self.states().unwrap_or(0);
        let listed = (0..count.min(SHOWN)).map(|state| self.label(state)).collect::<Vec<_>>().join(", ");
        if count > SHOWN { format!("{listed} and {} more", count - SHOWN) } else { listed }
    }
}

fn index_named(name: &str) -> Option<u32> {
    name.parse().ok().filter(|index: &u32| index.to_string() == name)
}

/// The variables of a model, in declared order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variables {
    domains: Vec<Domain>,
    /// The first so many variables are named by their index, and store no name.
    numbered: u32,
    names: IndexSet<Box<str>, FxBuildHasher>,
}

impl Variables {
    /// Discrete variables that are named by index, as are their states.
    pub fn numbered(states: impl IntoIterator<Item = u32>) -> Result<Self> {
        let domains: Vec<_> = states.into_iter().map(Domain::Indexed).collect();
        if let Some(empty) = domains.iter().position(|domain| domain.states() == Some(0)) {
            return Err(Error::invalid(format!("variable {empty} has no states")));
        }
        Ok(Self { numbered: domains.len() as u32, domains, names: IndexSet::default() })
    }

    /// Declares a variable.
    pub fn add(&mut self, name: &str, domain: Domain) -> Result<VarId> {
        if self.find(name).is_some() {
            return Err(Error::invalid(format!("the variable `{name}` is declared twice")));
        }
        if domain.states() == Some(0) {
            return Err(Error::invalid(format!("the variable `{name}` has no states")));
        }
        if let Domain::Real(interval) = &domain
            && let (Some(lower), Some(upper)) = (&interval.lower, &interval.upper)
            && lower > upper
        {
            return Err(Error::invalid(format!(
                "the lower bound of `{name}`, {lower}, is above its upper bound, {upper}"
            )));
        }
        self.names.insert(name.into());
        self.domains.push(domain);
        Ok(VarId(self.domains.len() as u32 - 1))
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.domains.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.domains.is_empty()
    }

    /// All of them, in declared order.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = VarId> + DoubleEndedIterator + Clone + use<> {
        (0..self.len() as u32).map(VarId)
    }

    /// Fails unless it is one of them.
    #[inline]
    pub fn check(&self, variable: VarId) -> Result<()> {
        let (index, count) = (variable.index(), self.len());
        if index < count {
            return Ok(());
        }
        Err(Error::invalid(format!("there is no variable {index}: the model has {count}, numbered from 0")))
    }

    /// The values that a variable takes.
    #[inline]
    pub fn domain(&self, variable: VarId) -> &Domain {
        &self.domains[variable.index()]
    }

    /// The number of states of a variable; `None` for a real.
    #[inline]
    pub fn states(&self, variable: VarId) -> Option<u32> {
        self.domain(variable).states()
    }

    /// Whether a variable is a real.
    pub fn is_real(&self, variable: VarId) -> bool {
        self.states(variable).is_none()
    }

    /// The name of a variable.
    pub fn name(&self, variable: VarId) -> Cow<'_, str> {
        match variable.0.checked_sub(self.numbered) {
            Some(position) => Cow::Borrowed(&self.names[position as usize]),
            None => Cow::Owned(variable.0.to_string()),
        }
    }

    /// The variable with exactly this name.
    pub fn find(&self, name: &str) -> Option<VarId> {
        let named = self.names.get_index_of(name).map(|position| position as u32 + self.numbered);
        named.or_else(|| index_named(name).filter(|&index| index < self.numbered)).map(VarId)
    }
}

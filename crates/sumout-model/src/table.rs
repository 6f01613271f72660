//! Dense factors over discrete variables, in flat stores.

use crate::{Error, Ragged, Result, VarId, Variables};

/// A table, by its position among a model's tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FactorId(pub u32);

/// One table. The last variable of the scope changes fastest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableRef<'a> {
    /// Distinct discrete variables, in any order. A conditional table has its child last.
    pub scope: &'a [VarId],
    /// An entry for each joint state, in the [`Encoding`] of the model's tables.
    pub values: &'a [f64],
}

/// What the entries of tables are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    /// Finite weights, zero or more.
    #[default]
    Weights,
    /// Natural logs of weights: finite, or minus infinity for zero.
    Logs,
    /// Logs too, which stand for the costs of a cost function network.
    Costs(CostScale),
}

/// How the log of an assignment's weight relates to its cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CostScale {
    /// Whether the file's costs are to be maximised. They are then the logs; otherwise they are minus the logs.
    pub maximise: bool,
    /// Every cost is a whole multiple of this.
    pub resolution: f64,
    /// An assignment is feasible only if the log of its weight is above this.
    pub least_log: f64,
}

impl Encoding {
    /// The log of the weight that an entry stands for.
    #[inline]
    pub fn log(self, entry: f64) -> f64 {
        if self == Self::Weights { entry.ln() } else { entry }
    }
}

/// The tables of a model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tables {
    scopes: Ragged<VarId>,
    values: Ragged<f64>,
    encoding: Encoding,
}

impl Tables {
    /// No tables yet, with entries in a given encoding.
    pub fn with_encoding(encoding: Encoding) -> Self {
        Self { encoding, ..Self::default() }
    }

    /// What the entries are.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The number of entries of a table over `scope`. Fails unless it lists distinct discrete variables.
    pub fn entries(variables: &Variables, scope: &[VarId]) -> Result<usize> {
        let mut entries = 1usize;
        for &variable in scope {
            variables.check(variable)?;
            let states = variables.states(variable).ok_or_else(|| {
                Error::invalid(format!("a table cannot range over the real `{}`", variables.name(variable)))
            })?;
            entries = entries.checked_mul(states as usize).ok_or_else(|| {
                Error::invalid(format!("a table over {} variables has too many entries", scope.len()))
            })?;
        }
        match repeated(scope) {
            Some(twice) => Err(Error::invalid(format!(
                "the variable `{}` is twice in the scope of one table",
                variables.name(twice)
            ))),
            None => Ok(entries),
        }
    }

    /// Adds a table, after checking its scope, its length and its weights.
    pub fn push(&mut self, variables: &Variables, scope: &[VarId], values: &[f64]) -> Result<FactorId> {
        let (entries, found) = (Self::entries(variables, scope)?, values.len());
        if found != entries {
            return Err(Error::invalid(format!("a table needs {entries} entries, but has {found}")));
        }
        let (least, rule) = match self.encoding {
            Encoding::Weights => (0.0, "finite and not negative"),
            Encoding::Logs | Encoding::Costs(_) => (f64::NEG_INFINITY, "finite or minus infinity"),
        };
        if let Some(bad) = values.iter().find(|value| !(least..f64::INFINITY).contains(*value)) {
            return Err(Error::invalid(format!("a table entry must be {rule}, found {bad}")));
        }
        self.scopes.push(scope.iter().copied());
        // Adding zero turns -0 into 0.
        Ok(FactorId(self.values.push(values.iter().map(|value| value + 0.0)) as u32))
    }

    /// Makes room for so many more tables, with so many scope variables and entries in all.
    pub fn reserve(&mut self, tables: usize, scope_variables: usize, entries: usize) {
        self.scopes.reserve(tables, scope_variables);
        self.values.reserve(tables, entries);
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.scopes.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// One table.
    #[inline]
    pub fn get(&self, id: FactorId) -> TableRef<'_> {
        TableRef { scope: &self.scopes[id.0 as usize], values: &self.values[id.0 as usize] }
    }

    /// All tables, in the order they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = TableRef<'_>> + Clone {
        self.scopes.iter().zip(self.values.iter()).map(|(scope, values)| TableRef { scope, values })
    }

    /// The entries of all tables together.
    pub fn total_entries(&self) -> usize {
        self.values.items().len()
    }
}

fn repeated(scope: &[VarId]) -> Option<VarId> {
    if scope.len() <= 16 {
        return (1..scope.len()).find(|&at| scope[..at].contains(&scope[at])).map(|at| scope[at]);
    }
    let mut sorted = scope.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

//! The parents of each variable that has a conditional table, which keep a network that is built in code acyclic.

use rustc_hash::{FxHashMap, FxHashSet};
use sumout::{Encoding, Error, Model, Result, VarId};

type Links = FxHashMap<VarId, Vec<VarId>>;

#[derive(Clone, Default)]
pub struct Families {
    parents: Links,
    children: Links,
    /// How many tables came from a file or a pickle, and have not been looked at yet.
    inherited: usize,
}

impl Families {
    pub fn of(model: &Model) -> Self {
        Self { inherited: model.tables.len(), ..Self::default() }
    }

    pub fn add(&mut self, child: VarId, parents: &[VarId]) {
        self.parents.insert(child, parents.to_vec());
        parents.iter().for_each(|&parent| self.children.entry(parent).or_default().push(child));
    }

    /// Fails if the child has a conditional table already, or is an ancestor of a parent.
    pub fn check(&mut self, model: &Model, child: VarId, parents: &[VarId]) -> Result<()> {
        self.inherit(model);
        let name = |variable| model.variables.name(variable);
        if self.parents.contains_key(&child) {
            return Err(Error::invalid(format!("`{}` has two conditional tables", name(child))));
        }
        // Either search alone settles it. In step, they cost no more than twice the shorter one.
        let start = [child];
        let below = || reached(&start, &self.children);
        let meets = |(above, below)| above == child || parents.contains(&below);
        let is_cycle = reached(parents, &self.parents).zip(below()).any(meets);
        match is_cycle.then(|| below().find(|own| parents.contains(own))).flatten() {
            Some(parent) => Err(Error::invalid(format!(
                "`{}` descends from `{}`, so this closes a directed cycle",
                name(parent),
                name(child)
            ))),
            None => Ok(()),
        }
    }

    /// Takes the tables that the model came with for conditional ones, if they all are.
    fn inherit(&mut self, model: &Model) {
        const SLACK: f64 = 0.01;
        let are_logs = model.tables.encoding() == Encoding::Logs;
        let mass = |row: &[f64]| row.iter().map(|&own| if are_logs { own.exp() } else { own }).sum::<f64>();
        let families = model.tables.iter().take(std::mem::take(&mut self.inherited)).map(|table| {
            let (&child, parents) = table.scope.split_last()?;
            let mut rows = table.values.chunks_exact(model.variables.states(child)? as usize);
            rows.all(|row| (mass(row) - 1.0).abs() <= SLACK).then_some((child, parents))
        });
        for (child, parents) in families.collect::<Option<Vec<_>>>().unwrap_or_default() {
            self.add(child, parents);
        }
    }
}

/// Some variables and all that links lead to from them, each once.
fn reached<'a>(start: &'a [VarId], links: &'a Links) -> impl Iterator<Item = VarId> + 'a {
    let (mut pending, mut seen) = (vec![start.iter()], FxHashSet::default());
    std::iter::from_fn(move || {
        loop {
            match pending.last_mut()?.next() {
                None => drop(pending.pop()),
                Some(&variable) if seen.insert(variable) => {
                    pending.extend(links.get(&variable).map(|next| next.iter()));
                    return Some(variable);
                }
                Some(_) => {}
            }
        }
    })
}

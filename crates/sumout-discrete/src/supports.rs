//! Which states remain possible: evidence, and the zeros that follow from it.
//!
//! A state goes when some table is zero wherever that state meets states that remain (generalised arc
//! consistency). This changes no answer, and in networks with deterministic tables it removes most states.

use std::collections::VecDeque;

use sumout_model::{Evidence, FactorId, Model, Observation, Ragged, TableRef, VarId};

use crate::logs;

/// Propagation stops after reading every table about this many times. Stopping early is always safe.
const PASSES: usize = 12;

/// The remaining states of each variable, in order.
pub(crate) struct Supports {
    states: Ragged<u32>,
    remaining: Vec<u32>,
    /// The entry that stands for a weight of zero.
    zero: f64,
}

impl Supports {
    /// `None` if some variable has no state left, so that the mass is zero.
    pub fn propagate(model: &Model, evidence: &Evidence) -> Option<Self> {
        let remaining: Vec<u32> =
            model.variables.ids().map(|v| model.variables.states(v).unwrap_or(1)).collect();
        let zero = logs::entry(model.tables.encoding(), 0.0);
        let mut supports =
            Self { states: remaining.iter().map(|&count| 0..count).collect(), remaining, zero };
        for (variable, observation) in evidence.iter() {
            supports.retain(variable, |_, state| match observation {
                Observation::State(observed) => state == *observed,
                Observation::Likelihood(weights) => weights[state as usize] > 0.0,
                Observation::Value(_) => true,
            });
        }
        let sparse = |(table, id): (TableRef<'_>, u32)| table.values.contains(&zero).then_some(FactorId(id));
        let mut queue: VecDeque<_> = model.tables.iter().zip(0..).filter_map(sparse).collect();
        let uses =
            queue.iter().flat_map(|&id| model.tables.get(id).scope.iter().map(move |v| (v.index(), id)));
        let tables_of = Ragged::grouped(model.variables.len(), uses);
        let mut queued = vec![true; model.tables.len()];
        let (mut allowance, mut seen) = (PASSES * model.tables.total_entries() + 100_000, Vec::new());
        if supports.remaining.contains(&0) {
            return None;
        }
        while let Some(id) = queue.pop_front() {
            let table = model.tables.get(id);
            let Some(left) = allowance.checked_sub(table.values.len()) else { break };
            allowance = left;
            seen.clear();
            seen.resize(table.scope.iter().map(|&variable| supports.of(variable).len()).sum(), false);
            if !supports.mark(table.scope, table.values, &mut seen) {
                return None;
            }
            let mut seen = &seen[..];
            for &variable in table.scope {
                let own;
                (own, seen) = seen.split_at(supports.of(variable).len());
                if own.contains(&false) {
                    supports.retain(variable, |position, _| own[position]);
                    let others = tables_of[variable.index()].iter();
                    queue.extend(
                        others.filter(|other| !std::mem::replace(&mut queued[other.0 as usize], true)),
                    );
                }
            }
            queued[id.0 as usize] = false;
        }
        Some(supports)
    }

    #[inline]
    pub fn of(&self, variable: VarId) -> &[u32] {
        &self.states[variable.index()][..self.remaining[variable.index()] as usize]
    }

    /// A value for each declared state, from those of the remaining ones. The others are `impossible`, and with no
    /// values, the one state that remains is `certain`.
    pub fn spread(&self, variable: VarId, values: &[f64], [impossible, certain]: [f64; 2]) -> Vec<f64> {
        let mut all = vec![impossible; self.declared(variable)];
        for (position, &state) in self.of(variable).iter().enumerate() {
            all[state as usize] = values.get(position).copied().unwrap_or(certain);
        }
        all
    }

    fn declared(&self, variable: VarId) -> usize {
        self.states[variable.index()].len()
    }

    /// Appends the entries of a table at which every variable has a remaining state.
    pub fn restrict(&self, scope: &[VarId], values: &[f64], out: &mut Vec<f64>) {
        if scope.iter().all(|&variable| self.of(variable).len() == self.declared(variable)) {
            return out.extend_from_slice(values);
        }
        let block = values.len() / self.declared(scope[0]);
        let states = self.of(scope[0]).iter().map(|&state| state as usize);
        if block == 1 {
            return out.extend(states.map(|state| values[state]));
        }
        states.for_each(|state| self.restrict(&scope[1..], &values[state * block..][..block], out));
    }

    /// Keeps the states that `keep` accepts, given their position among the remaining ones and themselves.
    fn retain(&mut self, variable: VarId, keep: impl Fn(usize, u32) -> bool) {
        let (states, mut kept) = (&mut self.states[variable.index()], 0);
        for position in 0..self.remaining[variable.index()] as usize {
            if keep(position, states[position]) {
                states[kept] = states[position];
                kept += 1;
            }
        }
        self.remaining[variable.index()] = kept as u32;
    }

    /// Marks in `seen`, axis after axis, the remaining states that have a positive entry. Is there any?
    fn mark(&self, scope: &[VarId], values: &[f64], seen: &mut [bool]) -> bool {
        let Some((&first, rest)) = scope.split_first() else { return values[0] > self.zero };
        let is_settled = !seen.contains(&false);
        let (own, deeper) = seen.split_at_mut(self.of(first).len());
        let block = values.len() / self.declared(first);
        let mut any = false;
        for (seen, &state) in own.iter_mut().zip(self.of(first)) {
            let values = &values[state as usize * block..][..block];
            let positive =
                if rest.is_empty() { values[0] > self.zero } else { self.mark(rest, values, deeper) };
            if positive && is_settled {
                return true;
            }
            *seen |= positive;
            any |= positive;
        }
        any
    }
}

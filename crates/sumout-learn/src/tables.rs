//! A discrete family as tables that are planned once, and filled anew for each pass.
//!
//! Constraints and fixed weights are tabulated as for any question. Each addend of a statistic is a table of its values,
//! so its mean is read off the posterior of that table's entries.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use sumout_compile::{Scope, Tabulation, Tabulator};
use sumout_discrete::{Counter, Counts, Template};
use sumout_model::{Budget, Error, Evidence, Model, Ragged, Result, Tables, VarId, Variables};

use crate::data::Partial;
use crate::entries;
use crate::family::{Family, Natural};
use crate::features::{Features, Role};
use crate::tally::Tally;

/// The most entries of the table of one addend.
const MAX_ENTRIES: usize = 1 << 14;

/// The passes that the search for a plan reckons with.
const PASSES: f64 = 50.0;

/// One table, over sorted variables.
#[derive(Default)]
struct Table {
    fixed: Vec<f64>,
    /// An entry, a statistic, and what the entry adds to it.
    addends: Vec<(usize, usize, f64)>,
}

pub(crate) struct Tabulated {
    /// With the auxiliary ones last.
    variables: Variables,
    tables: IndexMap<Scope, Table, FxBuildHasher>,
    /// What has no variables: the log of a fixed weight, and addends of statistics.
    constant: Tally,
}

impl Tabulated {
    /// `None` if there are reals, or if a weight or a statistic does not fit in tables.
    pub fn new(family: &Family, features: &Features, budget: &Budget) -> Result<Option<Self>> {
        let model = &family.model;
        if !family.entangled.is_empty() || model.variables.ids().any(|own| model.variables.is_real(own)) {
            return Ok(None);
        }
        let tables = if family.learns_tables() { Tables::default() } else { model.tables.clone() };
        let fixed = Model { weights: family.fixed.clone(), tables, ..model.clone() };
        let Tabulation { model: fixed, log_scale, .. } =
            match Tabulator::new(&fixed, &Evidence::default(), &[], budget).and_then(|own| own.0.finish()) {
                Err(Error::Unsupported(_)) => return Ok(None),
                tabulation => tabulation?,
            };
        let constant = Tally { log: log_scale, ..Tally::zero(family.statistics) };
        let mut own = Self { variables: fixed.variables.clone(), tables: IndexMap::default(), constant };
        let (mut point, mut scratch) = (vec![0.0; own.variables.len()], Vec::new());
        for table in fixed.tables.iter() {
            own.fill(table.scope, &mut point, |point, into, entry| {
                let position = entries::position(&fixed.variables, table.scope, point);
                into.fixed[entry] += fixed.tables.encoding().log(table.values[position]);
            });
        }
        for (table, start) in model.tables.iter().zip(family.table_starts.iter().flatten()) {
            own.fill(table.scope, &mut point, |point, into, entry| {
                into.addends.push((
                    entry,
                    start + entries::position(&model.variables, table.scope, point),
                    1.0,
                ));
            });
        }
        for (at, item) in
            features.items.iter().enumerate().filter(|own| matches!(own.1.role, Role::Summand(_)))
        {
            budget.check()?;
            if !Tables::entries(&model.variables, &item.scope).is_ok_and(|entries| entries <= MAX_ENTRIES) {
                return Ok(None);
            }
            let (reader, mut is_defined) = (features.reader(vec![at], Vec::new()), true);
            own.fill(&item.scope, &mut point, |point, into, entry| {
                let keep = |statistic, value| {
                    into.addends.extend((value != 0.0).then_some((entry, statistic, value)))
                };
                is_defined &= features.read(family, &reader, point, &mut scratch, keep).is_ok();
            });
            if !is_defined {
                return Ok(None);
            }
        }
        let mut is_used = vec![false; own.variables.len()];
        own.tables.keys().flatten().for_each(|variable| is_used[variable.index()] = true);
        for unused in own.variables.ids().filter(|variable| !is_used[variable.index()]) {
            own.fill(&[unused], &mut point, |_, _, _| {});
        }
        if let Some(Table { fixed, addends }) = own.tables.shift_remove(&Scope::new()) {
            own.constant.log += fixed[0];
            addends.iter().for_each(|&(_, statistic, value)| own.constant.statistics[statistic] += value);
        }
        Ok(Some(own))
    }

    /// Calls `add` with the point, the table and the position of each entry of the table over some variables.
    fn fill(&mut self, scope: &[VarId], point: &mut [f64], mut add: impl FnMut(&[f64], &mut Table, usize)) {
        let mut sorted = Scope::from_slice(scope);
        sorted.sort_unstable();
        let count = sorted.iter().map(|&own| self.variables.states(own).unwrap_or(1) as usize).product();
        let table = self.tables.entry(sorted.clone()).or_default();
        table.fixed.resize(count, 0.0);
        for entry in 0..count {
            entries::visit(&self.variables, &sorted, entry, point);
            add(point, table, entry);
        }
    }

    fn shape(&self) -> (Vec<f64>, Ragged<VarId>) {
        let states = self.variables.ids().map(|own| f64::from(self.variables.states(own).unwrap_or(1)));
        (states.collect(), self.tables.keys().map(|scope| scope.iter().copied()).collect())
    }

    /// The plan for the model with nothing observed. Fails if it does not fit in memory.
    pub fn template(&self, budget: &Budget) -> Result<Template> {
        let (states, scopes) = self.shape();
        Template::fitting(states, scopes, PASSES, budget)
    }

    /// The plan for some rows.
    pub fn counter(&self, rows: &Partial, budget: &Budget) -> Result<Counter> {
        let (states, scopes) = self.shape();
        let state = |cell: &f64| (!cell.is_nan()).then_some(*cell as u32);
        let cells = (0..rows.len()).map(|row| (rows.row(row).iter().map(state), rows.counts[row]));
        Counter::new(states, scopes, cells, budget)
    }

    /// With nothing observed.
    pub fn whole(&self, template: &Template, natural: &Natural, budget: &Budget) -> Result<Tally> {
        let summed = template.sum(&self.logs(natural)?, &self.asked(), budget)?;
        Ok(self.tally(summed.log, &summed.posteriors, 1.0, natural))
    }

    /// Over some rows, which count so many in all; or the first that is impossible.
    pub fn rows(
        &self,
        counter: &Counter,
        count: f64,
        natural: &Natural,
        budget: &Budget,
    ) -> Result<Result<Tally, usize>> {
        let Counts { log, entries, impossible } = counter.count(&self.logs(natural)?, budget)?;
        Ok(impossible.map_or_else(|| Ok(self.tally(log, &entries, count, natural)), Err))
    }

    fn asked(&self) -> Vec<bool> {
        self.tables.values().map(|table| !table.addends.is_empty()).collect()
    }

    fn logs(&self, natural: &Natural) -> Result<Vec<Vec<f64>>> {
        let logs = |table: &Table| {
            let mut logs = table.fixed.clone();
            table
                .addends
                .iter()
                .for_each(|&(entry, statistic, value)| logs[entry] += value * natural.values[statistic]);
            match logs.iter().all(|&log| log.abs() < 1e15 || log == f64::NEG_INFINITY) {
                true => Ok(logs),
                false => Err(Error::NoAnswer("a weight is too large".to_owned())),
            }
        };
        self.tables.values().map(logs).collect()
    }

    fn tally(&self, log: f64, posteriors: &[Vec<f64>], rows: f64, natural: &Natural) -> Tally {
        let mut tally = Tally::zero(self.constant.statistics.len());
        tally.add(rows, &self.constant);
        tally.log += log + natural.log(&tally.statistics);
        for (table, posterior) in self.tables.values().zip(posteriors).filter(|own| !own.1.is_empty()) {
            table.addends.iter().for_each(|&(entry, statistic, value)| {
                tally.statistics[statistic] += value * posterior[entry]
            });
        }
        tally
    }
}

//! Small questions on a Bayesian network, in microseconds.
//!
//! Simplifying a model and searching for a tree take longer than a small question's arithmetic does. So what makes the
//! tables a network is found once. A question then touches only the ancestors of its targets and its observations,
//! since the tables of all other variables sum to 1. They are eliminated greedily, on sets of bits and in plain
//! doubles, without packing. Whatever is large, or could underflow, is declined.

mod product;

use smallvec::SmallVec;
use sumout_model::{
    Answer, Evidence, FactorId, Marginal, Marginals, Mass, Model, Observation, TableRef, VarId, Variables,
};

use self::product::{Entries, Factor, LONG, Set, members, multiply};
use crate::clock::Clock;

/// The most work of one question, in multiplications outside vectors. Past that, a search for a tree and the vector kernels pay.
const MAX_WORK: f64 = 3e5;

/// No product of entries may be smaller than this, unless it is zero.
const LEAST_PRODUCT: f64 = 1e-290;

/// The conditional table of each variable of a Bayesian network.
#[derive(Clone, Debug)]
pub struct Ancestry {
    tables: Vec<Conditional>,
}

#[derive(Clone, Debug)]
struct Conditional {
    id: FactorId,
    /// Its least positive entry.
    least: f64,
    /// If a parent has a long axis: a copy of the scope and the entries, in which that one changes fastest.
    turned: Option<(Vec<VarId>, Vec<f64>)>,
}

impl Conditional {
    fn new(model: &Model, id: FactorId) -> Self {
        let TableRef { scope, values } = model.tables.get(id);
        let states = |variable: &VarId| model.variables.states(*variable).unwrap_or(1) as usize;
        let longest = (0..scope.len()).max_by_key(|&at| states(&scope[at])).unwrap_or(0);
        let (length, stride) = (states(&scope[longest]), scope[longest + 1..].iter().map(states).product());
        let turned = (length >= LONG && stride > 1 && values.len() as f64 <= MAX_WORK).then(|| {
            let blocks = values.chunks_exact(length * stride);
            let rows = blocks.flat_map(|block| (0..stride).map(move |start| &block[start..]));
            (
                [&scope[..longest], &scope[longest + 1..], &[scope[longest]]].concat(),
                rows.flat_map(|row| row.iter().step_by(stride)).copied().collect(),
            )
        });
        Self { id, least: values.iter().copied().filter(|&entry| entry > 0.0).fold(1.0, f64::min), turned }
    }

    fn table<'a>(&'a self, model: &'a Model) -> TableRef<'a> {
        match &self.turned {
            Some((scope, values)) => TableRef { scope, values },
            None => model.tables.get(self.id),
        }
    }
}

impl Ancestry {
    /// `None` unless the model is a Bayesian network: every variable is last in one table, whose rows sum to 1 up to
    /// rounding, and there is no directed cycle.
    pub fn of(model: &Model) -> Option<Self> {
        let tables = model.conditional_tables(|states| states as f64 * f64::EPSILON).ok()?;
        Some(Self { tables: tables.into_iter().map(|id| Conditional::new(model, id)).collect() })
    }

    fn parents<'a>(&self, model: &'a Model, child: VarId) -> &'a [VarId] {
        let scope = model.tables.get(self.tables[child.index()].id).scope;
        &scope[..scope.len() - 1]
    }

    /// The probability of the evidence and the posterior of each target, on the model that this was made of. It
    /// takes well under a millisecond, on the caller's thread. `None` if the question is not that small, or if the
    /// evidence is impossible or has a likelihood.
    pub fn marginals(
        &self,
        model: &Model,
        evidence: &Evidence,
        targets: &[VarId],
    ) -> Option<Answer<Marginals>> {
        let (clock, mut work) = (Clock::start(), MAX_WORK);
        let (mut mass, mut marginals) = (None, Vec::with_capacity(targets.len()));
        for &target in targets {
            let states = model.variables.states(target)?;
            let weights = match evidence.get(target) {
                Some(&Observation::State(seen)) => {
                    (0..states).map(|state| f64::from(state == seen)).collect()
                }
                _ => {
                    let mut weights = self.weights(model, evidence, Some(target), &mut work)?;
                    let total: f64 = weights.iter().sum();
                    weights.iter_mut().for_each(|weight| *weight /= total);
                    mass.get_or_insert(total);
                    weights
                }
            };
            marginals.push((target, Marginal::Discrete(weights)));
        }
        let mass = match mass {
            _ if evidence.is_empty() => 1.0,
            Some(mass) => mass,
            None => self.weights(model, evidence, None, &mut work)?[0],
        };
        (mass > 0.0).then(|| clock.answer(Marginals::new(Mass::from_log(mass.ln()), marginals, None)))
    }

    /// For a question that was declined: the model with no tables but those that matter, and with one state for each
    /// other variable. Ids stay and names go. `None` if that leaves half of the entries or more.
    pub fn ancestors(&self, model: &Model, evidence: &Evidence, targets: &[VarId]) -> Option<Model> {
        let mut matters = vec![false; self.tables.len()];
        let mut pending: Vec<_> = evidence.iter().map(|own| own.0).chain(targets.iter().copied()).collect();
        while let Some(child) = pending.pop() {
            if !std::mem::replace(&mut matters[child.index()], true) {
                pending.extend(self.parents(model, child));
            }
        }
        let tables =
            model.tables.iter().filter(|table| table.scope.last().is_some_and(|own| matters[own.index()]));
        if 2 * tables.clone().map(|table| table.values.len()).sum::<usize>() >= model.tables.total_entries() {
            return None;
        }
        let states = |own: VarId| model.variables.states(own).filter(|_| matters[own.index()]).unwrap_or(1);
        let mut part = Model::new(Variables::numbered(model.variables.ids().map(states)).ok()?);
        { tables }.try_for_each(|table| part.add_table(table.scope, table.values).map(drop)).ok()?;
        Some(part)
    }

    /// The probability of the evidence together with each state of an unobserved target, or by itself.
    fn weights(
        &self,
        model: &Model,
        evidence: &Evidence,
        target: Option<VarId>,
        work: &mut f64,
    ) -> Option<Vec<f64>> {
        let (mut factors, states) = self.factors(model, evidence, target)?;
        *work -= 100.0 * factors.len() as f64;
        let kept = Set::from(target.is_some());
        let mut buffer = Vec::with_capacity(256);
        for (variable, scope) in order(&factors, &states, kept, work)? {
            let mut others = 0;
            for at in 0..factors.len() {
                if factors[at].scope & 1 << variable == 0 {
                    factors.swap(others, at);
                    others += 1;
                }
            }
            let message = multiply(&factors[others..], scope, Some(variable), &states, &mut buffer);
            factors.truncate(others);
            factors.push(message);
        }
        let start = buffer.len();
        multiply(&factors, kept, None, &states, &mut buffer);
        Some(buffer[start..].to_vec())
    }

    /// The tables that matter, under the evidence, and the states of their variables. The target is the first.
    fn factors<'a>(
        &'a self,
        model: &'a Model,
        evidence: &Evidence,
        target: Option<VarId>,
    ) -> Option<(Vec<Factor<'a>>, Vec<u32>)> {
        let mut touched: SmallVec<[(VarId, Option<u32>); 32]> =
            target.map(|own| (own, None)).into_iter().collect();
        for (variable, observation) in evidence.iter() {
            let &Observation::State(state) = observation else { return None };
            touched.push((variable, Some(state)));
        }
        let (mut factors, mut states, mut least) = (Vec::with_capacity(32), Vec::with_capacity(32), 1.0);
        while let Some(&(child, _)) = touched.get(factors.len()) {
            let table = self.tables[child.index()].table(model);
            least *= self.tables[child.index()].least;
            if touched.len() + table.scope.len() > Set::BITS as usize || least < LEAST_PRODUCT {
                return None;
            }
            let (mut scope, mut axes, mut start, mut stride) = (0, SmallVec::new(), 0, 1u32);
            for &variable in table.scope.iter().rev() {
                let at = touched.iter().position(|own| own.0 == variable).unwrap_or_else(|| {
                    touched.push((variable, None));
                    touched.len() - 1
                });
                match touched[at].1 {
                    Some(state) => start += state as usize * stride as usize,
                    None => {
                        scope |= 1 << at;
                        axes.push((at as u8, stride));
                    }
                }
                stride = stride.checked_mul(model.variables.states(variable)?)?;
            }
            states.push(model.variables.states(child)?);
            factors.push(Factor { scope, axes, entries: Entries::Table(&table.values[start..]) });
        }
        Some((factors, states))
    }
}

/// Each variable that is not kept, with the scope of its message: always the one with the smallest message next.
/// `None` if that is more work than is left.
fn order(factors: &[Factor<'_>], states: &[u32], kept: Set, work: &mut f64) -> Option<Vec<(usize, Set)>> {
    let entries = |set: Set| members(set).map(|at| f64::from(states[at])).product::<f64>();
    let (mut cliques, mut left) = (vec![(0, 0.0); states.len()], 0);
    for factor in factors {
        members(factor.scope).for_each(|at| cliques[at].0 |= factor.scope);
        left |= factor.scope & !kept;
    }
    let long =
        members(left | kept).filter(|&at| states[at] as usize >= LONG).fold(0, |set: Set, at| set | 1 << at);
    let (mut order, mut changed) = (Vec::with_capacity(states.len()), left);
    loop {
        members(changed).for_each(|at| cliques[at].1 = entries(cliques[at].0 & !(1 << at)));
        let smallest =
            members(left).reduce(|best, at| if cliques[at].1 < cliques[best].1 { at } else { best });
        let Some(next) = smallest else { return (*work >= 0.0).then_some(order) };
        let has_long_axis = cliques[next].0 & long != 0;
        *work -= if has_long_axis { 0.5 } else { 3.0 } * cliques[next].1 * f64::from(states[next]);
        if *work < 0.0 {
            return None;
        }
        (changed, left) = (cliques[next].0 & !(1 << next), left & !(1 << next));
        members(changed).for_each(|at| cliques[at].0 = (cliques[at].0 | changed) & !(1 << next));
        order.push((next, changed));
    }
}

//! Loopy belief propagation on the factor graph, with sums or with maxima (Yedidia, Freeman and Weiss, 2005).
//!
//! A sweep updates each table's messages in turn, in breadth-first order and then back. The messages are damped, a fixed
//! point gives Bethe's approximation of Z, and nothing is promised. On a forest one sweep is exact, and is the two passes of
//! elimination, which run in its place.

use sumout_model::{
    Answer, Assignment, Budget, Convergence, Error, Evidence, Guarantee, Marginals, Mass, Method, Model,
    Ragged, Result, VarId,
};
use sumout_tree::Hypergraph;

use crate::clock::Clock;
use crate::dense::Dense;
use crate::elimination::{self, over_all_states, zero_mass};
use crate::logs;
use crate::network::Network;

/// The messages have converged once a sweep changes no share of one by more than this.
const TOLERANCE: f64 = 1e-9;
/// No share of a message has a lower log. Around a loop of zeros, one can otherwise fall without end.
const FLOOR: f64 = -1e5;
const MAX_SWEEPS: usize = 1_000;

/// The beliefs of some targets, with Bethe's Z. With `maximises`, they are max-marginals, with the score of [`map`].
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    maximises: bool,
    damping: f64,
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    let mut clock = Clock::start();
    let network = if maximises { Network::new } else { Network::for_sums }(model, evidence, budget)?
        .ok_or_else(zero_mass)?;
    if is_forest(&network, damping)? {
        return if maximises { elimination::max_marginals } else { elimination::marginals }(
            model, evidence, targets, budget,
        )
        .map(on_forest);
    }
    let messages = Messages::new(&network, maximises, damping, &mut clock, budget)?;
    let belief = |variable: VarId| {
        let (mut logs, mut shares) = (messages.beliefs[variable.index()].to_vec(), Vec::new());
        if messages.normalise(&mut logs).is_finite() {
            shares.extend(logs.into_iter().map(f64::exp));
        }
        shares
    };
    let marginals =
        over_all_states(&network, targets, &model.variables.ids().map(belief).collect::<Vec<_>>());
    let log = if maximises { messages.decode(model, evidence)?.log_score } else { messages.bethe() };
    Ok(messages.answer(&clock, Marginals::new(Mass::from_log(log), marginals, None)))
}

/// An assignment that the max-product messages favour, with its true score.
pub fn map(model: &Model, evidence: &Evidence, damping: f64, budget: &Budget) -> Result<Answer<Assignment>> {
    let mut clock = Clock::start();
    let network = Network::new(model, evidence, budget)?.ok_or_else(zero_mass)?;
    if is_forest(&network, damping)? {
        return elimination::map(model, evidence, budget).map(on_forest);
    }
    let messages = Messages::new(&network, true, damping, &mut clock, budget)?;
    messages.decode(model, evidence).map(|best| messages.answer(&clock, best))
}

/// Fails if the damping is out of range.
fn is_forest(network: &Network<'_>, damping: f64) -> Result<bool> {
    if !(0.0..1.0).contains(&damping) {
        return Err(Error::invalid(format!("the damping is {damping}; it must be at least 0 and under 1")));
    }
    let graph = network.hypergraph();
    Ok(graph.scopes().items().len() + graph.components()
        == graph.scopes().len() + graph.used_variables().count())
}

fn on_forest<T>(answer: Answer<T>) -> Answer<T> {
    Answer {
        method: Method::BeliefPropagation,
        convergence: Some(Convergence { sweeps: 1, change: 0.0, converged: true }),
        ..answer
    }
}

struct Messages<'a> {
    network: &'a Network<'a>,
    graph: Hypergraph,
    maximises: bool,
    tables: Vec<Dense<f64>>,
    /// The tables, in breadth-first order.
    order: Vec<u32>,
    /// For each table, the logs of its messages to its axes, end to end. All are finite.
    sent: Ragged<f64>,
    /// For each variable, the sum of the messages to it.
    beliefs: Ragged<f64>,
    convergence: Convergence,
}

impl<'a> Messages<'a> {
    /// Sweeps until the messages converge, or the sweeps or the time run out.
    fn new(
        network: &'a Network<'a>,
        maximises: bool,
        damping: f64,
        clock: &mut Clock,
        budget: &Budget,
    ) -> Result<Self> {
        let graph = network.hypergraph();
        let tables: Vec<_> = (0..graph.scopes().len() as u32).map(|table| network.logs(table)).collect();
        let zeros = |states: usize| std::iter::repeat_n(0.0, states);
        let sent = tables
            .iter()
            .map(|table| zeros(table.axes.iter().map(|axis| axis.states as usize).sum()))
            .collect();
        let beliefs =
            (0..graph.variables() as u32).map(|variable| zeros(network.states(VarId(variable)))).collect();
        let convergence = Convergence { sweeps: 0, change: 1.0, converged: false };
        let mut messages = Self {
            network,
            order: breadth_first(&graph),
            graph,
            maximises,
            tables,
            sent,
            beliefs,
            convergence,
        };
        clock.planned();
        budget.begin("propagating", MAX_SWEEPS as f64);
        while !messages.convergence.converged && messages.convergence.sweeps < MAX_SWEEPS {
            match messages.sweep(damping, budget) {
                Ok(change) => {
                    let sweeps = messages.convergence.sweeps + 1;
                    messages.convergence = Convergence { sweeps, change, converged: change <= TOLERANCE };
                }
                Err(error) if messages.convergence.sweeps == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(messages)
    }

    fn sweep(&mut self, damping: f64, budget: &Budget) -> Result<f64> {
        let (mut change, mut work, mut fresh, mut cavities) = (0.0, 0, Vec::new(), Vec::new());
        for at in (0..self.order.len()).rev().chain(0..self.order.len()) {
            let table = self.order[at] as usize;
            work += self.tables[table].values.len();
            if work > 2_000 {
                budget.check().map(|()| work = 0)?;
            }
            self.cavities(table, &mut cavities);
            self.marginalise(table, &cavities, &mut fresh);
            let mut first = 0;
            for axis in self.tables[table].axes.clone() {
                let own = first..first + axis.states as usize;
                first = own.end;
                let (fresh, old) = (&mut fresh[own.clone()], &self.sent[table][own.clone()]);
                fresh.iter_mut().zip(&cavities[own.clone()]).for_each(|(fresh, cavity)| *fresh -= cavity);
                self.normalise(fresh);
                fresh
                    .iter_mut()
                    .zip(old)
                    .for_each(|(fresh, old)| *fresh = (1.0 - damping) * fresh.max(FLOOR) + damping * old);
                self.normalise(fresh);
                let beliefs = &mut self.beliefs[axis.variable.index()];
                for ((old, fresh), belief) in self.sent[table][own].iter_mut().zip(&*fresh).zip(beliefs) {
                    change = f64::max(change, (fresh.exp() - old.exp()).abs() / (1.0 - damping));
                    *belief += fresh - std::mem::replace(old, *fresh);
                }
            }
        }
        budget.advance(1.0).map(|()| change)
    }

    /// What each axis of a table hears from its other tables.
    fn cavities(&self, table: usize, cavities: &mut Vec<f64>) {
        cavities.clear();
        let beliefs = self.tables[table].axes.iter().flat_map(|axis| &self.beliefs[axis.variable.index()]);
        cavities.extend(beliefs.zip(&self.sent[table]).map(|(belief, sent)| belief - sent));
    }

    /// The logs of the marginals of each axis of a table, weighted by the cavities, end to end.
    fn marginalise(&self, table: usize, cavities: &[f64], marginals: &mut Vec<f64>) {
        let table = &self.tables[table];
        let visit = |apply: &mut dyn FnMut(usize, f64)| {
            let mut places: smallvec::SmallVec<[[usize; 3]; 8]> = smallvec::SmallVec::new();
            for axis in &table.axes {
                let first = places.last().map_or(0, |last| last[2]);
                places.push([first, first, first + axis.states as usize]);
            }
            for entry in &table.values {
                let score = entry + places.iter().map(|place| cavities[place[1]]).sum::<f64>();
                places.iter().filter(|_| score > f64::NEG_INFINITY).for_each(|place| apply(place[1], score));
                for [first, at, end] in places.iter_mut().rev() {
                    *at = if *at + 1 == *end { *first } else { *at + 1 };
                    if at != first {
                        break;
                    }
                }
            }
        };
        marginals.clear();
        marginals.resize(cavities.len(), f64::NEG_INFINITY);
        visit(&mut |at, score| marginals[at] = marginals[at].max(score));
        if !self.maximises {
            let mut sums = smallvec::SmallVec::<[f64; 16]>::from_elem(0.0, cavities.len());
            visit(&mut |at, score| sums[at] += (score - marginals[at]).exp());
            marginals.iter_mut().zip(sums).for_each(|(top, sum)| *top += sum.ln());
        }
    }

    /// Takes out and returns the log of the sum, or of the maximum.
    fn normalise(&self, logs: &mut [f64]) -> f64 {
        let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total = if self.maximises {
            top
        } else {
            top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
        };
        logs.iter_mut().for_each(|log| *log -= total);
        total
    }

    fn bethe(&self) -> f64 {
        let (mut log, mut cavities, mut marginals) =
            (self.network.constant.ln() + self.network.log_constant, Vec::new(), Vec::new());
        for (at, table) in self.tables.iter().enumerate() {
            self.cavities(at, &mut cavities);
            self.marginalise(at, &cavities, &mut marginals);
            log += self.normalise(&mut marginals[..table.axes[0].states as usize]);
        }
        let shared = |variable: VarId| {
            (self.graph.factors_of(variable).len() - 1) as f64
                * self.normalise(&mut self.beliefs[variable.index()].to_vec())
        };
        log - self.graph.used_variables().map(shared).sum::<f64>()
    }

    /// Each table in turn chooses its open variables together, given those that are chosen, so ties cannot mix optima.
    fn decode(&self, model: &Model, evidence: &Evidence) -> Result<Assignment> {
        let (mut chosen, mut cavities) = (vec![None; self.graph.variables()], Vec::new());
        for table in self.order.iter().map(|&table| table as usize) {
            self.cavities(table, &mut cavities);
            let table = &self.tables[table];
            let states = |entry: usize| {
                table.strides().map(move |(axis, stride)| (axis, entry / stride % axis.states as usize))
            };
            let agrees = |&entry: &usize| {
                states(entry)
                    .all(|(axis, state)| chosen[axis.variable.index()].is_none_or(|own| own == state))
            };
            let score = |entry: usize| {
                let (score, _) = states(entry).fold(
                    (table.values[entry], cavities.len()),
                    |(score, end), (axis, state)| {
                        let first = end - axis.states as usize;
                        (score + cavities[first + state], first)
                    },
                );
                score
            };
            let best = (0..table.values.len())
                .filter(agrees)
                .max_by(|&a, &b| score(a).total_cmp(&score(b)))
                .unwrap_or(0);
            states(best).for_each(|(axis, state)| chosen[axis.variable.index()] = Some(state));
        }
        let state =
            |variable: VarId| self.network.supports.of(variable)[chosen[variable.index()].unwrap_or(0)];
        let states: Vec<_> = model.variables.ids().map(state).collect();
        let log_score = logs::log_score(model, evidence, &states);
        if log_score <= logs::least_score(model, evidence)? {
            return Err(Error::OutOfBudget("belief propagation found no feasible assignment".to_owned()));
        }
        Ok(Assignment {
            upper_bound: f64::INFINITY,
            ..Assignment::best(model.variables.ids().zip(states).collect(), log_score)
        })
    }

    fn answer<T>(&self, clock: &Clock, value: T) -> Answer<T> {
        let Convergence { sweeps, change, converged } = self.convergence;
        let warning = format!(
            "the messages have not converged: after {sweeps} sweeps they still change by {change:.1e}; try more `--damping`"
        );
        Answer {
            method: Method::BeliefPropagation,
            guarantee: Guarantee::Heuristic,
            convergence: Some(self.convergence),
            warnings: (!converged).then_some(warning).into_iter().collect(),
            ..clock.answer(value)
        }
    }
}

/// The tables, each after one that it shares a variable with, unless it starts a component.
fn breadth_first(graph: &Hypergraph) -> Vec<u32> {
    let (mut order, mut visited) = (Vec::with_capacity(graph.scopes().len()), 0);
    let (mut listed, mut reached) = (vec![false; graph.scopes().len()], vec![false; graph.variables()]);
    for start in 0..graph.scopes().len() {
        if !std::mem::replace(&mut listed[start], true) {
            order.push(start as u32);
        }
        while let Some(&table) = order.get(visited) {
            visited += 1;
            for &variable in graph.scopes()[table as usize]
                .iter()
                .filter(|own| !std::mem::replace(&mut reached[own.index()], true))
            {
                order.extend(
                    graph
                        .factors_of(variable)
                        .iter()
                        .filter(|&&next| !std::mem::replace(&mut listed[next as usize], true)),
                );
            }
        }
    }
    order
}

//! One model under many rows of evidence, as an arithmetic circuit (Darwiche, 2003).
//!
//! Each variable that a row may observe gets an indicator for each state: 0 if the row rules that state out, and
//! otherwise 1. Both passes over a contraction tree run once, on symbols, and record their arithmetic. That record
//! is then replayed with a row in each vector lane. It costs the same whichever cells are missing.

mod families;
mod gates;
mod program;
mod symbols;

use std::collections::BTreeMap;

use rayon::prelude::*;
use sumout_model::{Budget, Bytes, Cases, Evidence, Marginal, Marginals, Mass, Model, Result, VarId};
use sumout_tree::{CostModel, Effort, Family, Hypergraph, Schedule, Upward};

pub(crate) use self::families::Families;
use self::gates::{Entry, Gates};
use self::program::{LANES, Program, Registers};
use self::symbols::Symbols;
use crate::dense::{Axis, Dense};
use crate::network::Network;
use crate::plan::Plan;
use crate::wide::Wide;

/// The nanoseconds that one row spends on the parts of a contraction.
const COSTS: CostModel = CostModel { step: 0.1, operation: 0.1, entry: 0.1 };
const EFFORT: Effort = Effort { passes: 3e4, limit: 1e8, hopeless: 1e10 };

/// The most multiplications in the upward pass. Past that, a plan for each row's own evidence is as quick.
const MAX_OPERATIONS: f64 = 4e6;

/// The most memory that recording takes for each of those, with the downward pass.
const BYTES_PER_OPERATION: f64 = 300.0;

/// A cell that observes nothing.
pub(crate) const MISSING: u32 = u32::MAX;

/// Gives Z and some posteriors for any states of some variables.
pub struct Circuit {
    program: Program,
    /// For each column, the states that have an indicator. The others are impossible.
    columns: Vec<Vec<u32>>,
    targets: Vec<Target>,
    /// Z is the program's first output, times `constant * exp(log_constant)`.
    constant: Wide,
    log_constant: f64,
}

struct Target {
    variable: VarId,
    states: usize,
    /// The states that have an output, after those of the targets before.
    possible: Vec<u32>,
}

impl Circuit {
    /// Compiles a model of tables under some evidence, for rows that observe `columns`. `None` if it is too wide,
    /// if the entries of one table span more than 1e150, or if no row can be possible.
    pub fn new(
        model: &Model,
        evidence: &Evidence,
        columns: &[VarId],
        targets: &[VarId],
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let Some(mut network) = Network::for_sums(model, evidence, budget)? else { return Ok(None) };
        network.prune_barren(&[columns, targets].concat());
        let tables = network.hypergraph();
        let Some(plan) = plan(&tables, columns, budget)? else { return Ok(None) };
        let indicators = columns.iter().map(|&column| network.states(column)).sum();
        let symbols = Symbols::new(Gates::new(indicators), budget);
        let Some((mut leaves, exponent)) = constants(&network, tables.scopes().len()) else {
            return Ok(None);
        };
        // A column with one possible state is in no table, so its indicator multiplies the whole.
        let (mut total, mut inputs) = (symbols.unit(), (0..).map(Entry::input));
        for &variable in columns {
            let states = network.states(variable);
            let values = inputs.by_ref().take(states).collect();
            let indicator =
                Dense { axes: [Axis { variable, states: states as u32 }].into_iter().collect(), values };
            match states {
                1 => total = symbols.contract(&total, &indicator, &[])?,
                _ => leaves.push(indicator),
            }
        }
        let outputs = record(&plan, &symbols, &leaves, total, targets, budget)?;
        let program = Program::new(&symbols.into_gates(), &outputs);
        if Bytes(program.register_bytes() as f64 * rayon::current_num_threads() as f64) > budget.memory {
            return Ok(None);
        }
        let possible = |variable: VarId| network.supports.of(variable).to_vec();
        let target = |&variable: &VarId| {
            let states = model.variables.states(variable).unwrap_or(1) as usize;
            Target { variable, states, possible: possible(variable) }
        };
        Ok(Some(Self {
            program,
            columns: columns.iter().copied().map(possible).collect(),
            targets: targets.iter().map(target).collect(),
            constant: network.constant * Wide::new(1.0, exponent),
            log_constant: network.log_constant,
        }))
    }

    /// Multiplies every Z by `exp(log)`.
    pub fn scale(&mut self, log: f64) {
        self.log_constant += log;
    }

    /// The answer for each row, whose columns must be those that were compiled. An impossible row has a mass of
    /// zero and no marginals. A row gets `None` if a message of it spans more than 1e150, which doubles cannot be
    /// trusted with.
    pub fn evaluate(&self, cases: &Cases, budget: &Budget) -> Result<Vec<Option<Marginals>>> {
        let mut answers = vec![None; cases.len()];
        let groups = answers.par_chunks_mut(LANES).enumerate();
        groups.try_for_each_init(
            || (self.program.registers(), vec![[None; LANES]; self.columns.len()]),
            |(registers, cells), (group, answers)| {
                for lane in 0..LANES {
                    let row = group * LANES + lane.min(answers.len() - 1);
                    cells.iter_mut().zip(cases.states(row)).for_each(|(cells, state)| cells[lane] = state);
                }
                let mut inputs = self.program.inputs(registers);
                for (states, cells) in self.columns.iter().zip(&*cells) {
                    indicate(states.iter().copied(), &cells.map(|cell| cell.unwrap_or(MISSING)), &mut inputs);
                }
                drop(inputs);
                self.program.run(registers);
                answers
                    .iter_mut()
                    .enumerate()
                    .for_each(|(lane, answer)| *answer = self.read(registers, lane));
                budget.check()
            },
        )?;
        Ok(answers)
    }

    fn read(&self, registers: &Registers, lane: usize) -> Option<Marginals> {
        let exponent = registers.exponent(lane)?;
        let mut outputs = self.program.outputs(registers, lane);
        let total = Wide::new(outputs.next()?, exponent) * self.constant;
        let mass = Mass::from_log(total.ln() + self.log_constant);
        let posterior = |target: &Target| {
            let (mut weights, mut sum) = (vec![0.0; target.states], 0.0);
            for (&state, weight) in target.possible.iter().zip(&mut outputs) {
                weights[state as usize] = weight;
                sum += weight;
            }
            weights.iter_mut().for_each(|weight| *weight /= sum);
            (target.variable, Marginal::Discrete(weights))
        };
        let marginals =
            if mass.sign == 0 { Vec::new() } else { self.targets.iter().map(posterior).collect() };
        Some(Marginals::new(mass, marginals, None))
    }
}

/// Sets the next inputs to the indicators of some states, from the cells of one column.
#[inline]
fn indicate<'a>(
    states: impl Iterator<Item = u32>,
    cells: &[u32; LANES],
    inputs: &mut impl Iterator<Item = &'a mut [f64; LANES]>,
) {
    for (state, input) in states.zip(inputs) {
        *input = cells.map(|cell| f64::from((cell == state) | (cell == MISSING)));
    }
}

/// A tree over the tables and then the indicators, if one is narrow enough.
fn plan(tables: &Hypergraph, columns: &[VarId], budget: &Budget) -> Result<Option<Plan>> {
    let sizes = (0..tables.variables() as u32).map(|variable| tables.size(VarId(variable))).collect();
    let mut scopes = tables.scopes().clone();
    for &column in columns.iter().filter(|&&column| tables.size(column) > 1.0) {
        scopes.push([column]);
    }
    let found = Plan::with_costs(Hypergraph::new(sizes, scopes), 0, &COSTS, EFFORT, budget)?;
    let most = MAX_OPERATIONS.min(budget.memory.0 / BYTES_PER_OPERATION);
    Ok(found.ok().filter(|plan| plan.footprint.operations <= most))
}

/// The tables as constants, with the power of two that they were divided by in all.
fn constants(network: &Network<'_>, count: usize) -> Option<(Vec<Dense<Entry>>, i64)> {
    let (mut tables, mut exponent) = (Vec::with_capacity(count), 0);
    for table in 0..count {
        let (table, shift) = symbols::constants(&network.weights(table as u32).wide())?;
        tables.push(table);
        exponent += shift;
    }
    Some((tables, exponent))
}

type Recorded<'a, 's> = (Schedule<'a, Symbols<'s>>, Upward<Dense<Entry>>, Dense<Entry>);

/// Runs the upward pass, and multiplies `total` by Z. `no_work` has a zero for each node: with nothing to share out, the
/// passes run in sequence, so the gates are the same on any number of threads.
fn upward<'a, 's>(
    plan: &'a Plan,
    symbols: &'a Symbols<'s>,
    leaves: &[Dense<Entry>],
    mut total: Dense<Entry>,
    no_work: &'a [f64],
    budget: &'a Budget,
) -> Result<Recorded<'a, 's>> {
    let schedule = Schedule::new(&plan.tree, symbols, no_work, budget);
    let upward = schedule.upward(|leaf| Ok(symbols.in_range(leaves[leaf as usize].clone())))?;
    for &root in plan.tree.roots() {
        total = symbols.contract(&total, upward.message(root), &[])?;
    }
    symbols.forget_scales();
    Ok((schedule, upward, total))
}

/// Runs both passes. Returns `total` times Z, and then the weight of each possible state of each target.
fn record(
    plan: &Plan,
    symbols: &Symbols<'_>,
    leaves: &[Dense<Entry>],
    total: Dense<Entry>,
    targets: &[VarId],
    budget: &Budget,
) -> Result<Vec<Entry>> {
    let work = vec![0.0; plan.tree.len()];
    budget.begin("compiling", 0.0);
    let (schedule, upward, total) = upward(plan, symbols, leaves, total, &work, budget)?;
    let readouts = plan.readouts(targets);
    let wanted = plan.tree.ids().filter(|node| !readouts[node.index()].is_empty());
    let found = schedule.downward(&upward, wanted, |node, up, down| {
        let belief = |&target: &VarId| Ok((target, symbols.contract(up, down, &[target])?));
        readouts[node.index()].iter().map(belief).collect::<Result<Vec<_>>>()
    })?;
    let beliefs: BTreeMap<_, _> = found.into_iter().flat_map(|(_, beliefs)| beliefs).collect();
    // A target that is in no table has one possible state.
    let certain = symbols.unit();
    let beliefs = targets.iter().map(|target| beliefs.get(target).unwrap_or(&certain));
    Ok([&total].into_iter().chain(beliefs).flat_map(|table| table.values.iter().copied()).collect())
}

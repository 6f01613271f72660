//! The slices of one sum, on other machines.
//!
//! The plan is made once, here. A *job* is that plan with the simplified tables, as bytes. Whoever has the job can add
//! up any of its [parts](crate::summation), by [`sum_parts`]. Moving the bytes, and doing lost work again, is left to a
//! scheduler behind the trait [`Cluster`].

use std::fmt::Debug;
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use sumout_model::{Budget, Bytes, Encoding, Error, Result, VarId};
use sumout_tree::{ContractionTree, Hypergraph, Node, NodeId, Stages};

use crate::dense::{Axis, Dense};
use crate::plan::Plan;
use crate::slicing::Slices;
use crate::summation::{Sum, Summation};
use crate::wide::Wide;

/// Machines that add up the slices of a sum that is too wide for the memory limit.
pub trait Cluster: Debug + Send + Sync {
    /// How many threads it has in all. That decides whether a sum can finish within the time limit.
    fn threads(&self) -> usize;

    /// The memory that one of its tasks may count on. The default memory limit is at most half of it.
    fn memory(&self) -> Bytes;

    /// What [`sum_parts`] gives for each of the parts `0..parts` of a job, in order. While it waits, it reports the
    /// parts that are done to [`Budget::advance`], and stops when that fails.
    fn run(&self, job: &[u8], parts: u64, budget: &Budget) -> Result<Vec<Vec<u8>>>;
}

/// Jobs are not stored, so only the release that made one reads it.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The scope and the entries of each table, whether those are weights, and the states of each variable.
type Tables = (Vec<(Vec<u32>, Vec<f64>)>, bool, Vec<u32>);
/// The nodes of the tree by their operands, the fixed variables, the targets, and whether there are stages.
type Steps = (Vec<Vec<u32>>, Vec<u32>, Option<Vec<u32>>, bool);
/// A mantissa, an exponent and the posteriors.
type Part = (f64, i64, Vec<Vec<f64>>);

/// All parts, on a cluster.
pub(crate) fn total(summation: &Summation<'_>, cluster: &dyn Cluster, budget: &Budget) -> Result<Sum> {
    let parts = summation.parts();
    budget.begin("eliminating", parts as f64);
    let sums = cluster.run(&job(summation)?, parts, budget)?;
    if sums.len() as u64 != parts {
        return Err(Error::invalid(format!("the cluster gave {} of {parts} parts of a sum", sums.len())));
    }
    sums.iter().try_fold(Sum::ZERO, |sum, bytes| {
        let (mantissa, exponent, beliefs) = Part::try_from_slice(bytes).map_err(garbled)?;
        Ok(sum.and(Sum { mass: Wide { mantissa, exponent }, beliefs }))
    })
}

fn job(summation: &Summation<'_>) -> Result<Vec<u8>> {
    let Slices { plan: Plan { graph, tree, stages, .. }, fixed } = summation.slices;
    let numbers = |axes: &[Axis]| axes.iter().map(|axis| axis.variable.0).collect();
    let mut states: Vec<_> = (0..graph.variables() as u32).map(|own| graph.size(VarId(own)) as u32).collect();
    fixed.iter().for_each(|axis| states[axis.variable.index()] = axis.states);
    let tables = (0..graph.scopes().len() as u32).map(summation.table);
    let tables = tables.map(|table| (numbers(&table.axes), table.values.into_vec())).collect();
    let nodes = tree.ids().map(|id| match tree.node(id) {
        Node::Unit => vec![],
        Node::Leaf(factor) => vec![factor],
        Node::Join(left, right) => vec![left.0, right.0],
    });
    let targets = summation.targets.map(|targets| targets.iter().map(|target| target.0).collect());
    let tables: Tables = (tables, summation.encoding == Encoding::Weights, states);
    let steps: Steps = (nodes.collect(), numbers(fixed), targets, stages.is_some());
    bytes(&(RELEASE, tables, steps))
}

/// Adds up some parts of a job that a [`Cluster`] was given, each by itself.
pub fn sum_parts(mut job: &[u8], parts: Range<u64>, budget: &Budget) -> Result<Vec<Vec<u8>>> {
    let release = String::deserialize(&mut job).map_err(garbled)?;
    if release != RELEASE {
        return Err(Error::invalid(format!("a worker has sumout {RELEASE}, but its client has {release}")));
    }
    let ((tables, are_weights, states), (nodes, fixed, targets, has_stages)) =
        <(Tables, Steps)>::try_from_slice(job).map_err(garbled)?;
    let axis = |&variable: &u32| Axis { variable: VarId(variable), states: states[variable as usize] };
    let scopes = tables.iter().map(|(scope, _)| scope.iter().copied().map(VarId)).collect();
    let graph = Hypergraph::new(states.iter().copied().map(f64::from).collect(), scopes);
    let node = |operands: &Vec<u32>| match operands[..] {
        [factor] => Node::Leaf(factor),
        [left, right] => Node::Join(NodeId(left), NodeId(right)),
        _ => Node::Unit,
    };
    let tree = ContractionTree::from_nodes(&graph, nodes.iter().map(node));
    let sliced = fixed.iter().fold(graph, |graph, &variable| graph.with_size(VarId(variable), 1.0));
    let targets: Option<Vec<_>> = targets.map(|targets| targets.into_iter().map(VarId).collect());
    let mut plan = Plan::of_tree(sliced, tree);
    plan.stages = has_stages.then(|| Stages::of(&plan.graph, &plan.tree));
    let summation = Summation {
        slices: &Slices { plan, fixed: fixed.iter().map(axis).collect() },
        table: &|factor| {
            let (scope, values) = &tables[factor as usize];
            Dense { axes: scope.iter().map(axis).collect(), values: values[..].into() }
        },
        encoding: if are_weights { Encoding::Weights } else { Encoding::Logs },
        targets: targets.as_deref(),
    };
    if parts.end > summation.parts() {
        return Err(Error::invalid(format!("the job has only {} parts", summation.parts())));
    }
    let sum = |part| {
        let Sum { mass, beliefs } = summation.part(part, budget)?;
        bytes::<Part>(&(mass.mantissa, mass.exponent, beliefs))
    };
    parts.map(sum).collect()
}

fn bytes<T: BorshSerialize>(value: &T) -> Result<Vec<u8>> {
    borsh::to_vec(value).map_err(garbled)
}

fn garbled(error: std::io::Error) -> Error {
    Error::invalid(format!("cannot pass a part of a sum between machines: {error}"))
}

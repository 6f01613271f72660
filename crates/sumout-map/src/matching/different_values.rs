//! Recognises variables that must take different values.
//!
//! Each table must be a sum of costs of its rows and its columns, apart from forbidden entries. One that is
//! forbidden says that two labels name the same value, whatever their numbers. Naming the same value must be
//! transitive: all labels of a value forbid each other. Variables and values are then the two sides of a graph,
//! and labels its edges. It takes one pass over the entries.

use super::Recognised;
use super::graph::{Choice, Graph};
use crate::Problem;
use crate::parities::Parities;
use crate::problem::FORBIDDEN;
use crate::rounding::slack;

/// The graph of a problem whose factors are all pairwise.
pub(super) fn graph(problem: &Problem) -> Recognised {
    let mut graph = Graph::new(problem.constant, problem.variables());
    let mut costs = problem.unary.items().to_vec();
    // Pairs of labels, numbered through all variables.
    let mut clashes = Vec::new();
    let mut columns = Vec::new();
    for (scope, table) in problem.factors() {
        let [first, second] = [scope[0], scope[1]].map(|variable| problem.unary.start(variable.index()));
        let (before, after) = costs.split_at_mut(second);
        let (row_costs, column_costs) =
            (&mut before[first..][..problem.size(scope[0])], &mut after[..problem.size(scope[1])]);
        graph.shifted += separate(table, row_costs, column_costs, &mut columns, |row, column| {
            clashes.push([(first + row) as u32, (second + column) as u32]);
        })?;
    }
    clashes.retain(|labels| labels.iter().all(|&label| costs[label as usize] < FORBIDDEN));

    let (mut sets, mut rivals) = (Parities::new(costs.len()), vec![0_u32; costs.len()]);
    for &[first, second] in &clashes {
        sets.tie(first, second, false);
        rivals[first as usize] += 1;
        rivals[second as usize] += 1;
    }
    let values = Vec::from_iter((0..costs.len() as u32).map(|label| sets.root(label).0 as usize));
    let mut names = vec![0; costs.len()];
    values.iter().for_each(|&value| names[value] += 1);
    if values.iter().zip(&rivals).any(|(&value, &rivals)| rivals + 1 != names[value]) {
        return Err("two variables may share a value that others may not");
    }

    let vertex_of = |&names: &u32| (names > 1).then(|| graph.add_vertex(0.0));
    let vertices: Vec<Option<u32>> = names.iter().map(vertex_of).collect();
    for (labels, variable) in problem.unary.iter().zip(0..) {
        let (vertex, start) = (graph.add_vertex(FORBIDDEN), problem.unary.start(variable as usize));
        for label in 0..labels.len() {
            let choice = Choice { cost: costs[start + label], sets: Some((variable, label as u32)) };
            match vertices[values[start + label]] {
                Some(value) => graph.add_edge([vertex, value], choice),
                None => graph.add_loop(vertex, choice),
            }
        }
    }
    Ok(graph)
}

/// Adds a table to the costs of its rows and columns, and reports the forbidden entries that this leaves.
/// Rows and columns whose cost is forbidden do not count. `shares` is room for each column's share.
/// Returns the total size of the negative shares.
fn separate(
    table: &[f64],
    row_costs: &mut [f64],
    column_costs: &mut [f64],
    shares: &mut Vec<f64>,
    mut clash: impl FnMut(usize, usize),
) -> Result<f64, &'static str> {
    let width = column_costs.len();
    let rows = || table.chunks_exact(width);
    for (row, cost) in rows().zip(row_costs.iter_mut()) {
        if row.iter().zip(&*column_costs).all(|(entry, cost)| entry + cost == FORBIDDEN) {
            *cost = FORBIDDEN;
        }
    }
    for (column, cost) in column_costs.iter_mut().enumerate() {
        if rows().zip(&*row_costs).all(|(row, cost)| row[column] + cost == FORBIDDEN) {
            *cost = FORBIDDEN;
        }
    }
    let live = Vec::from_iter((0..width).filter(|&column| column_costs[column] < FORBIDDEN));
    let is_open = |row: usize, column: usize| table[row * width + column] < FORBIDDEN;
    let mut order = Vec::from_iter((0..row_costs.len()).filter(|&row| row_costs[row] < FORBIDDEN));
    // Two rows that forbid one column each need not overlap, unless a third column or a full row links them.
    if let [left, right] = live[..] {
        order.sort_by_key(|&row| !(is_open(row, left) && is_open(row, right)));
    }
    shares.clear();
    shares.resize(width, f64::NAN);
    // The columns whose shares are least, so that a huge share takes no digits from a row's.
    let mut anchors = [None, None];
    let mut negative = 0.0;
    for row in order {
        let entries = &table[row * width..][..width];
        let share = match anchors.into_iter().flatten().find(|&column| is_open(row, column)) {
            Some(column) => entries[column] - shares[column],
            None => live.iter().map(|&column| entries[column]).fold(FORBIDDEN, f64::min),
        };
        row_costs[row] += share;
        negative -= share.min(0.0);
        let mut clashes = 0;
        for &column in &live {
            let entry = entries[column];
            let error = entry - share - shares[column];
            if error == 0.0 {
                continue;
            } else if entry == FORBIDDEN {
                clash(row, column);
                clashes += 1;
            } else if shares[column].is_nan() {
                shares[column] = entry - share;
                let is_below = |anchor: &Option<usize>| anchor.is_none_or(|at| shares[column] < shares[at]);
                if let Some(place) = anchors.iter().position(is_below) {
                    anchors[1] = anchors[0];
                    anchors[place] = Some(column);
                }
            } else if error.abs() > slack(entry.abs() + share.abs() + shares[column].abs()) {
                return Err("a factor has costs of its own for pairs of states");
            }
        }
        if clashes > 1 {
            return Err("a state excludes two states of another variable");
        }
    }
    for column in live {
        column_costs[column] += shares[column];
        negative -= shares[column].min(0.0);
    }
    Ok(negative)
}

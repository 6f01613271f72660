//! The layers of a directed graph: each node below its parents, with short edges and no layer too wide.

use sumout::Ragged;
use sumout_compile::DisjointSets;

/// The nodes, each after its parents. Those on or after a cycle are left out.
pub fn parents_first(nodes: usize, edges: &[[usize; 2]]) -> Vec<usize> {
    let children = Ragged::grouped(nodes, edges.iter().map(|edge| (edge[0], edge[1])));
    let mut waiting = vec![0; nodes];
    edges.iter().for_each(|edge| waiting[edge[1]] += 1);
    let mut order: Vec<_> = (0..nodes).filter(|&node| waiting[node] == 0).collect();
    for at in 0..nodes {
        let Some(&node) = order.get(at) else { break };
        for &child in &children[node] {
            waiting[child] -= 1;
            order.extend((waiting[child] == 0).then_some(child));
        }
    }
    order
}

/// The layer of each node.
pub fn layers(nodes: usize, edges: &[[usize; 2]]) -> Vec<usize> {
    let [children, parents] =
        [0, 1].map(|end| Ragged::grouped(nodes, edges.iter().map(|edge| (edge[end], edge[1 - end]))));
    let (order, mut layer) = (parents_first(nodes, edges), vec![0; nodes]);
    let earliest = |layer: &[usize], node: usize| {
        parents[node].iter().map(|&parent| layer[parent] + 1).max().unwrap_or(0)
    };
    let latest = |layer: &[usize], node: usize| children[node].iter().map(|&child| layer[child] - 1).min();
    order.iter().for_each(|&node| layer[node] = earliest(&layer, node));
    for &node in order.iter().rev().filter(|&&node| children[node].len() >= parents[node].len()) {
        layer[node] = latest(&layer, node).unwrap_or(layer[node]);
    }
    while tighten(&mut layer, edges) {}
    // A layer that is too wide passes on the nodes that can best wait.
    let widest = ((1.7 * (nodes as f64).sqrt()) as usize).max(8);
    for current in 0.. {
        order.iter().for_each(|&node| layer[node] = layer[node].max(earliest(&layer, node)));
        if layer.iter().all(|&own| own < current) {
            break;
        }
        let mut row: Vec<_> = (0..nodes).filter(|&node| layer[node] == current).collect();
        row.sort_by_key(|&node| (latest(&layer, node).unwrap_or(usize::MAX), earliest(&layer, node)));
        row.iter().skip(widest).for_each(|&node| layer[node] += 1);
    }
    layer
}

/// Moves a group of nodes that short edges hold together, the way that most of its other edges go, until one of
/// those is short too. `false` if all are one group.
fn tighten(layer: &mut [usize], edges: &[[usize; 2]]) -> bool {
    let mut groups = DisjointSets::new(layer.len());
    edges.iter().filter(|&&[a, b]| layer[a] + 1 == layer[b]).for_each(|&edge| groups.join(edge));
    let (group_of, count) = groups.labels();
    let slack = |end: usize| -> Vec<_> {
        let loose = edges
            .iter()
            .filter(|edge| group_of[edge[end]] == count - 1 && group_of[edge[1 - end]] != count - 1);
        loose.map(|&[a, b]| layer[b] - layer[a] - 1).collect()
    };
    let (below, above) = (slack(0), slack(1));
    let sinks = below.len() >= above.len();
    let Some(&by) = if sinks { &below } else { &above }.iter().min() else { return false };
    // To raise a group is to lower all the others.
    layer
        .iter_mut()
        .zip(group_of)
        .filter(|(_, own)| (*own == count - 1) == sinks)
        .for_each(|(own, _)| *own += by);
    let top = layer.iter().copied().min().unwrap_or(0);
    layer.iter_mut().for_each(|own| *own -= top);
    true
}

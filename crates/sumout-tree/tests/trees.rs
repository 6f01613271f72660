//! Every way of making a tree gives a valid one, and finds the known widths of some graphs.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout_model::{Budget, VarId};
use sumout_tree::{ContractionTree, CostModel, Effort, Found, Hypergraph, Node, order, search};

fn graph(sizes: Vec<f64>, scopes: impl IntoIterator<Item = Vec<u32>>) -> Hypergraph {
    Hypergraph::new(sizes, scopes.into_iter().map(|scope| scope.into_iter().map(VarId)).collect())
}

fn quick(graph: &Hypergraph) -> ContractionTree {
    ContractionTree::from_order(graph, &order::quick(graph, &Budget::unlimited()).unwrap())
}

fn searched(graph: &Hypergraph, passes: f64) -> ContractionTree {
    let costs = CostModel { step: 100.0, operation: 0.1, entry: 1.0 };
    match search(graph, &costs, Effort { passes, limit: 3e6, hopeless: 1e24 }, &Budget::unlimited()).unwrap()
    {
        Found::Tree(tree, _) => tree,
        hopeless => panic!("{hopeless:?}"),
    }
}

/// Each factor is a leaf once, and a join keeps just the variables that occur both inside and outside it.
fn assert_valid(graph: &Hypergraph, tree: &ContractionTree) {
    let leaves: Vec<_> = tree
        .ids()
        .filter_map(|id| if let Node::Leaf(factor) = tree.node(id) { Some((id, factor)) } else { None })
        .collect();
    assert_eq!(leaves.len(), graph.scopes().len());
    assert_eq!(leaves.iter().map(|leaf| leaf.1).collect::<BTreeSet<_>>().len(), leaves.len());
    for (id, _, _) in tree.joins() {
        let variables = |inside: bool| -> BTreeSet<_> {
            let side = leaves.iter().filter(|leaf| tree.subtree(id).contains(&leaf.0.index()) == inside);
            side.flat_map(|leaf| graph.scopes()[leaf.1 as usize].to_vec()).collect()
        };
        assert_eq!(tree.scope(id), Vec::from_iter(&variables(true) & &variables(false)));
    }
    assert!(tree.roots().iter().all(|&root| tree.scope(root).is_empty()));
    let constants = graph.scopes().iter().filter(|scope| scope.is_empty()).count();
    assert_eq!(tree.roots().len(), graph.components() + constants);
}

#[test]
fn trees_of_random_hypergraphs_are_valid() {
    for seed in 0..100 {
        let random = &mut Random::seed_from_u64(seed);
        let mut variables: Vec<u32> = (0..random.random_range(4..30)).collect();
        let sizes = variables.iter().map(|_| f64::from(random.random_range(1..6))).collect();
        let scope = |_| {
            variables
                .partial_shuffle(&mut Random::seed_from_u64(random.random()), random.random_range(0..4))
                .0
                .to_vec()
        };
        let graph = graph(sizes, (0..seed / 2).map(scope));
        assert_valid(&graph, &quick(&graph));
        assert_valid(&graph, &searched(&graph, 1e4));
    }
}

#[test]
fn min_fill_is_optimal_on_a_chordal_graph() {
    // A random 5-tree, with more vertices than the bit matrix of edges takes.
    let mut random = Random::seed_from_u64(1);
    let mut cliques = vec![vec![0, 1, 2, 3, 4, 5]];
    for vertex in 6..3000 {
        let mut clique = cliques[random.random_range(0..cliques.len())].clone();
        clique[random.random_range(0..6)] = vertex;
        cliques.push(clique);
    }
    let graph = graph(vec![2.0; 3000], cliques);
    assert_eq!(quick(&graph).width(), 5);
}

#[test]
fn the_search_finds_the_width_of_a_grid() {
    let side = 20;
    let edges = (0..side * side).flat_map(|at| {
        [
            (at % side + 1 < side).then(|| vec![at, at + 1]),
            (at + side < side * side).then(|| vec![at, at + side]),
        ]
    });
    let graph = graph(vec![2.0; (side * side) as usize], edges.flatten());
    let largest = |tree: &ContractionTree| tree.ids().map(|id| tree.scope(id).len()).max().unwrap();
    assert!(largest(&searched(&graph, 1.0)) <= 21);
}

#[test]
fn a_large_star_and_a_long_chain_have_width_one() {
    for hub in [true, false] {
        let graph = graph(vec![3.0; 100_001], (1..=100_000).map(|at| vec![if hub { 0 } else { at - 1 }, at]));
        assert_eq!(searched(&graph, 3.0).width(), 1);
    }
}

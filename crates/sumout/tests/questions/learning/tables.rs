//! The tables of Bayesian and Markov networks.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout::{Bytes, Cases, Format, Guarantee, Model, Options, Training, VarId, Variables, parse_model};

use super::{assert_near, draws, fit, fit_with, log_likelihood, rows, values};

/// A network in which each variable has up to two earlier parents.
fn network(seed: u64, is_directed: bool) -> Model {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut model = Model::new(Variables::numbered([2, 3, 1, 2, 2]).unwrap());
    for child in 0..5 {
        let mut scope: Vec<_> =
            (0..child).rev().filter(|_| random.random_bool(0.6)).take(2).map(VarId).collect();
        scope.push(VarId(child));
        let sizes: Vec<_> = scope.iter().map(|&own| model.variables.states(own).unwrap() as usize).collect();
        let mut entries: Vec<f64> =
            (0..sizes.iter().product()).map(|_: usize| random.random_range(0.3..1.0)).collect();
        for row in entries.chunks_mut(sizes[sizes.len() - 1]).filter(|_| is_directed) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|entry| *entry /= total);
        }
        model.add_table(&scope, &entries).unwrap();
    }
    model
}

/// For each entry of each table, its posterior summed over the rows, by enumeration.
fn counts(model: &Model, cases: &Cases) -> Vec<Vec<f64>> {
    let sizes: Vec<_> =
        model.variables.ids().map(|own| model.variables.states(own).unwrap() as usize).collect();
    let mut counts: Vec<_> = model.tables.iter().map(|table| vec![0.0; table.values.len()]).collect();
    for row in 0..cases.len() {
        let mut worlds = vec![Vec::new()];
        for (cell, &size) in cases.states(row).zip(&sizes) {
            let states = cell.map_or(0..size, |state| state as usize..state as usize + 1);
            worlds = worlds
                .iter()
                .flat_map(|world| states.clone().map(move |own| [&world[..], &[own]].concat()))
                .collect();
        }
        let at = |world: &[usize], scope: &[VarId]| {
            scope.iter().fold(0, |at, own| at * sizes[own.index()] + world[own.index()])
        };
        let weight = |world: &Vec<usize>| {
            model.tables.iter().map(|table| table.values[at(world, table.scope)]).product::<f64>()
        };
        let total: f64 = worlds.iter().map(weight).sum();
        for world in &worlds {
            counts
                .iter_mut()
                .zip(model.tables.iter())
                .for_each(|(own, table)| own[at(world, table.scope)] += weight(world) / total);
        }
    }
    counts
}

#[test]
fn a_bayesian_network_ends_at_its_own_expected_counts() {
    // With so little memory there is no circuit, and each row is planned by itself.
    let planned = Options { memory_limit: Some(Bytes(2e4)), ..Options::default() };
    for (seed, missing, dirichlet, count) in
        [(0, 0.0, 0.0, 300), (1, 0.0, 2.0, 30), (2, 0.3, 0.0, 600), (3, 0.4, 0.5, 50), (4, 0.2, 1.0, 25)]
    {
        let (start, cases) = (network(seed, true), draws(&network(seed, true), count, seed, |_| missing));
        let options = if seed == 4 { planned.clone() } else { Options::default() };
        let found =
            fit_with(&start, &cases, Training { dirichlet, ..Training::default() }, &options).unwrap();
        let fitted = &found.value.model;
        assert_eq!(found.guarantee, Guarantee::Exact);
        assert_near(found.value.training.log_likelihood.unwrap(), log_likelihood(fitted, &cases), 1e-9);
        for (table, counts) in fitted.tables.iter().zip(counts(fitted, &cases)) {
            let width = fitted.variables.states(table.scope[table.scope.len() - 1]).unwrap() as usize;
            for (entries, counts) in table.values.chunks(width).zip(counts.chunks(width)) {
                let total: f64 = counts.iter().map(|count| count + dirichlet).sum();
                entries
                    .iter()
                    .zip(counts)
                    .for_each(|(&entry, count)| assert_near(entry, (count + dirichlet) / total, 1e-7));
            }
        }
    }
}

#[test]
fn a_markov_network_ends_with_the_marginals_of_its_data() {
    for (seed, missing, count) in [(0, 0.0, 400), (1, 0.25, 500), (2, 0.0, 6)] {
        let (start, cases) = (network(seed, false), draws(&network(seed, false), count, seed, |_| missing));
        let found = fit(&start, &cases).unwrap();
        let (fitted, mut nothing) =
            (&found.value.model, Cases::new(&start.variables, cases.columns()).unwrap());
        assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
        assert_near(found.value.training.log_likelihood.unwrap(), log_likelihood(fitted, &cases), 1e-9);
        nothing.add_row();
        for (own, seen) in counts(fitted, &nothing).concat().into_iter().zip(counts(fitted, &cases).concat())
        {
            assert_near(own, seen / count as f64, 1e-7);
        }
    }
}

const WEATHER: &str = "
    variable Rain { type discrete [2] { no, yes }; }
    variable Grass { type discrete [2] { dry, wet }; }
    probability (Rain) { table 0.5, 0.5; }
    probability (Grass | Rain) { (no) 1, 0; (yes) 0.25, 0.75; }";

#[test]
fn starting_tables_decide_only_the_rows_that_have_no_case() {
    let start = parse_model(WEATHER, Format::Bif).unwrap();
    let found = fit(&start, &rows(&start, "Rain,Grass; no,wet; no,dry; no,dry; no,dry")).unwrap();
    assert_eq!(values(&found), [1.0, 0.0, 0.75, 0.25, 0.25, 0.75]);
    assert_eq!(found.value.parameters[3].name, "P(Grass = wet | Rain = no)");
    assert_near(found.value.parameters[3].std_error.unwrap(), (0.75f64 * 0.25 / 4.0).sqrt(), 1e-12);
    assert!(found.warnings[0].contains("P(Grass | Rain = yes)"));

    let found = fit(&start, &rows(&start, "Rain,Grass; no,; no,dry; yes,dry; ,wet; ,wet; no,; no,")).unwrap();
    assert!(values(&found)[3] > 0.1);
}

#[test]
fn em_leaves_a_symmetric_start_although_a_few_rows_observe_the_class() {
    let mut start = Model::new(Variables::numbered([2; 4]).unwrap());
    start.add_table(&[VarId(0)], &[0.5; 2]).unwrap();
    (1..4).for_each(|child| _ = start.add_table(&[VarId(0), VarId(child)], &[0.5; 4]).unwrap());
    let data = "0,1,2,3; 0,1,0,1; 1,1,0,1".to_owned() + &";,0,0,0;,1,1,1".repeat(20);
    let found = fit(&start, &rows(&start, &data)).unwrap();
    // Two equal classes would give about -87.
    assert!(found.value.training.log_likelihood.unwrap() > -50.0);
}

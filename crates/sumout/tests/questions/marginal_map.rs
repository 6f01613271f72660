//! Marginal MAP on hybrid models and on tables, against the integral of every assignment.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{
    Assignment, Bytes, Evidence, Guarantee, Inference, Model, Observation, Options, VarId, Variables,
};

use crate::{Case, assert_close, declare};

/// A chain of Booleans that each weigh a real. With `linked`, the reals form a chain too.
fn switching(length: usize, linked: bool, random: &mut Random) -> (Case, Vec<VarId>) {
    let mut text = format!("bool {}\nreal {} in [0, 1]\n", declare("b", length), declare("x", length));
    for at in 0..length {
        let [limit, weight, stay] = [3..10, 1..6, 1..4].map(|range| random.random_range(range));
        text += &format!("require b{at} -> x{at} <= 0.{limit}\nweight {weight} * x{at} when b{at}\n");
        if let Some(last) = at.checked_sub(1) {
            text += &format!("weight {stay} when b{at} <-> b{last}\n");
            text += &if linked { format!("require b{at} -> x{last} < x{at}\n") } else { String::new() };
        }
    }
    (Case::new(&text), (0..length as u32).map(VarId).collect())
}

fn log_score(case: &Case, states: impl IntoIterator<Item = (VarId, u32)>) -> f64 {
    let mut evidence = Evidence::default();
    for (variable, state) in states {
        evidence.observe(&case.model.variables, variable, Observation::State(state)).unwrap();
    }
    Inference::new(&case.model, &evidence, &Options::default())
        .given(&case.given)
        .partition()
        .unwrap()
        .value
        .log
}

#[test]
fn tabulation_and_search_match_enumeration() {
    for seed in 0..8 {
        let (case, mut over) = switching(9, seed % 2 == 0, &mut Random::seed_from_u64(seed));
        let case = case.given(&[["b0 or b8", "b3", "not (b1 and b2)"][seed as usize % 3]]);
        over.remove(4);
        let scores = (0..256)
            .map(|bits: u32| log_score(&case, over.iter().zip(0..).map(|(&v, at)| (v, bits >> at & 1))));
        let answer = case.ask().map_over(&over).unwrap();
        assert_eq!((answer.guarantee, answer.value.states.len()), (Guarantee::Exact, 8));
        assert_close(answer.value.log_score.exp(), scores.fold(f64::NEG_INFINITY, f64::max).exp());
        assert_close(answer.value.log_score.exp(), log_score(&case, answer.value.states).exp());
    }
}

#[test]
fn a_long_chain_of_independent_reals_is_tabulated() {
    let (case, over) = switching(200, false, &mut Random::seed_from_u64(0));
    let answer = case.ask().map_over(&over).unwrap();
    assert_eq!(answer.guarantee, Guarantee::Exact);
    assert_close(answer.value.log_score, log_score(&case, answer.value.states));
}

#[test]
fn a_search_that_runs_out_of_time_is_bounded() {
    // Each Boolean says whether a chain rises. No pattern of 60 has a probability above 1e-11.
    let steps: String = (0..60).map(|at| format!("require b{at} <-> x{at} < x{}\n", at + 1)).collect();
    let case = Case::new(&format!("bool {}\nreal {} in [0, 1]\n{steps}", declare("b", 60), declare("x", 61)));
    let over: Vec<_> = (0..60).map(VarId).collect();
    let case = case.with(Options { time_limit: Duration::from_secs(2), ..Options::default() });
    let answer = case.ask().map_over(&over).unwrap();
    let Assignment { states, log_score: score, upper_bound, .. } = answer.value;
    assert_eq!(answer.guarantee, Guarantee::Bounded);
    assert_close(score.exp(), log_score(&case, states).exp());
    assert!(score < upper_bound && upper_bound <= log_score(&case, []));
}

/// Binary variables, each in a table with the one that `parent` gives.
fn tree(count: u32, seed: u64, parent: impl Fn(u32) -> u32) -> Case {
    let mut random = Random::seed_from_u64(seed);
    let mut model = Model::new(Variables::numbered((0..count).map(|_| 2)).unwrap());
    for child in 1..count {
        let entries = [(); 4].map(|()| f64::from(random.random_range(1..6)));
        model.add_table(&[VarId(parent(child)), VarId(child)], &entries).unwrap();
    }
    Case { model, ..Case::new("bool a") }
}

#[test]
fn a_search_on_tables_matches_elimination() {
    for seed in 0..10 {
        // The even variables are a chain, and each has an odd one that is maximised.
        let mut case = tree(26, seed, |child| (child - 1) / 2 * 2);
        case.evidence
            .observe(&case.model.variables, VarId(3), Observation::Likelihood(vec![0.3, 2.0]))
            .unwrap();
        let over: Vec<_> = (1..26).step_by(2).map(VarId).collect();
        let eliminated = case.ask().map_over(&over).unwrap().value;
        let case = case.with(Options { memory_limit: Some(Bytes(5e4)), ..Options::default() });
        let searched = case.ask().map_over(&over).unwrap();
        assert_eq!(searched.guarantee, Guarantee::Exact);
        assert_close(searched.value.log_score, eliminated.log_score);
        let likelihood = [0.3f64, 2.0][searched.value.states[1].1 as usize];
        assert_close(log_score(&case, searched.value.states) + likelihood.ln(), eliminated.log_score);
    }
}

#[test]
fn thousands_of_children_of_a_summed_variable_are_proven() {
    let case = tree(3000, 0, |_| 0);
    let found = case.ask().map_over(&(1..3000).map(VarId).collect::<Vec<_>>()).unwrap();
    // The state of the hub that wins leaves the other no weight that a double could show.
    let best_given = |hub: usize| {
        let rows = case.model.tables.iter().map(|table| &table.values[2 * hub..][..2]);
        rows.map(|row| row[0].max(row[1]).ln()).sum::<f64>()
    };
    assert_eq!(found.guarantee, Guarantee::Exact);
    assert_close(found.value.log_score, best_given(0).max(best_given(1)));
}

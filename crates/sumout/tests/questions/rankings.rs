//! The K best assignments and joint posteriors, against enumeration.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{
    Bytes, Format, Guarantee, Marginal, Method, Model, Observation, Options, VarId, Variables, parse_model,
};

use crate::{Case, assert_close};

const STATES: [u32; 5] = [2, 3, 1, 2, 3];

/// A model with zeros and ties under a likelihood, and the weight of each assignment.
fn random_case(seed: u64) -> (Case, Vec<(Vec<u32>, f64)>) {
    let mut random = Random::seed_from_u64(seed);
    let mut case = Case { model: Model::new(Variables::numbered(STATES).unwrap()), ..Case::new("bool a") };
    case.evidence
        .observe(&case.model.variables, VarId(1), Observation::Likelihood(vec![0.5, 1.0, 2.0]))
        .unwrap();
    let mut all = vec![(Vec::new(), 1.0)];
    for states in STATES {
        all = all
            .iter()
            .flat_map(|(start, _)| (0..states).map(move |state| ([&start[..], &[state]].concat(), 1.0)))
            .collect();
    }
    all.iter_mut().for_each(|(states, weight)| *weight = [0.5, 1.0, 2.0][states[1] as usize]);
    for [a, b] in [[0, 1], [1, 3], [3, 4], [4, 0], [2, 4], [1, 4]] {
        let entries = [0.0, 1.0, 1.0, 2.0, 3.0, 7.0, 0.5, 5.0];
        let values: Vec<_> = (0..STATES[a] * STATES[b]).map(|_| entries[random.random_range(0..8)]).collect();
        case.model.add_table(&[VarId(a as u32), VarId(b as u32)], &values).unwrap();
        all.iter_mut()
            .for_each(|(states, weight)| *weight *= values[(states[a] * STATES[b] + states[b]) as usize]);
    }
    (case, all)
}

fn total(all: &[(Vec<u32>, f64)], chosen: &[(VarId, u32)]) -> f64 {
    let agrees =
        |own: &&(Vec<u32>, f64)| chosen.iter().all(|(variable, state)| own.0[variable.index()] == *state);
    all.iter().filter(agrees).map(|own| own.1).sum()
}

#[test]
fn rankings_list_every_feasible_assignment_once_and_in_order() {
    for seed in 0..40 {
        let (case, all) = random_case(seed);
        if total(&all, &[]) == 0.0 {
            continue;
        }
        // Named, search also finds the runners-up.
        let case =
            case.with(Options { method: (seed % 4 == 0).then_some(Method::Search), ..Options::default() });
        let over = if seed % 4 == 1 { vec![VarId(4), VarId(1)] } else { Vec::new() };
        let found = case.ask().top(50, &over).unwrap();
        assert_eq!(found.guarantee, Guarantee::Exact);
        found.value.iter().for_each(|own| assert_close(own.log_score.exp(), total(&all, &own.states)));
        assert!(
            found.value.windows(2).all(|pair| pair[0].log_score >= pair[1].log_score - 1e-12),
            "seed {seed}"
        );
        assert!(
            found
                .value
                .iter()
                .enumerate()
                .all(|(at, own)| found.value[..at].iter().all(|other| other.states != own.states))
        );
        assert_close(found.value.iter().map(|own| own.log_score.exp()).sum(), total(&all, &[]));
    }
}

#[test]
fn a_ranking_tells_poor_from_impossible_and_keeps_to_the_memory_limit() {
    let model = parse_model("MARKOV 2 2 2 1 2 0 1 4 0 -inf -5000 -900", Format::UaiLogs).unwrap();
    let found = Case { model, ..Case::new("bool a") }.ask().top(4, &[]).unwrap().value;
    assert_eq!(found.iter().map(|own| own.log_score).collect::<Vec<_>>(), [0.0, -900.0, -5000.0]);

    let free = Case { model: Model::new(Variables::numbered([2; 12]).unwrap()), ..Case::new("bool a") };
    let small = Options { memory_limit: Some(Bytes(5e4)), ..Options::default() };
    let found = free.with(small).ask().top(4096, &[]).unwrap();
    assert!(found.guarantee == Guarantee::Bounded && found.warnings[0].contains("memory"), "{found:?}");
}

#[test]
fn a_joint_posterior_matches_enumeration() {
    for seed in 0..40 {
        let (case, all) = random_case(seed);
        let Ok(found) = case.ask().joint(&[VarId(4), VarId(2), VarId(0)]) else {
            assert_eq!(total(&all, &[]), 0.0);
            continue;
        };
        let Marginal::Discrete(shares) = &found.value.marginals[0].1 else { panic!() };
        assert_eq!(shares.len(), 6);
        for (at, &share) in (0..).zip(shares) {
            assert_close(share, total(&all, &[(VarId(4), at / 2), (VarId(0), at % 2)]) / total(&all, &[]));
        }
    }
}

#[test]
fn both_work_with_reals() {
    let case = Case::new("bool a, b\nreal x in [0, 1]\nrequire a <-> x < 0.7\nrequire b <-> x > 0.6");
    let Marginal::Discrete(shares) =
        case.ask().joint(&[VarId(0), VarId(1)]).unwrap().value.marginals.remove(0).1
    else {
        panic!()
    };
    shares.iter().zip([0.0, 0.3, 0.6, 0.1]).for_each(|(&share, want)| assert_close(share, want));
    let ranking = case.ask().top(4, &[VarId(0), VarId(1)]).unwrap().value;
    assert_eq!(ranking.len(), 3);
    ranking.iter().zip([0.6, 0.3, 0.1]).for_each(|(own, want)| assert_close(own.log_score.exp(), want));
    assert!(case.ask().joint(&[VarId(2)]).unwrap_err().to_string().contains("`x` is a real"));
}

//! Elimination against enumeration on random small models, and against closed forms on large ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout_discrete::mini_buckets::{self, Goal};
use sumout_discrete::{
    Ancestry, Cluster, belief_propagation, ceilings, explain, map, map_over, marginals, marginals_on,
    max_marginals, partition, sample, sum_parts,
};
use sumout_model::{
    Budget, Bytes, Column, Encoding, Error, Evidence, Guarantee, Marginal, Marginals, Model, Observation,
    Tables, VarId, Variables,
};

fn numbered(states: impl IntoIterator<Item = u32>) -> Model {
    Model::new(Variables::numbered(states).unwrap())
}

/// Has zeros, ties, one-state and unused variables, several components, conditional tables and, for some
/// seeds, weights from 1e-300 to 1e300. A third of the models hold logs, which reach further than doubles do.
fn random_problem(seed: u64) -> (Model, Evidence) {
    let random = &mut Random::seed_from_u64(seed);
    let count = random.random_range(0..9);
    let mut model = numbered((0..count).map(|_| random.random_range(1..=4)));
    let (zeros, style) = ([0.0, 0.1, 0.4][random.random_range(0..3)], random.random_range(0..4));
    let weight = |random: &mut Random| match style {
        _ if random.random_bool(zeros) => 0.0,
        0 => f64::from(random.random_range(1..=2)),
        1 => 10f64.powi(random.random_range(-300..=300)),
        _ => random.random(),
    };
    let has_logs = seed.is_multiple_of(3);
    if has_logs {
        model.tables = Tables::with_encoding(Encoding::Logs);
    }
    let mut ids: Vec<_> = model.variables.ids().collect();
    for _ in 0..random.random_range(0..12) {
        ids.shuffle(random);
        let scope = &ids[..random.random_range(0..=count.min(4))];
        let sizes: Vec<_> = scope.iter().map(|&v| model.variables.states(v).unwrap() as usize).collect();
        let mut values: Vec<_> = (0..sizes.iter().product()).map(|_| weight(random)).collect();
        for row in values.chunks_mut(sizes.last().copied().unwrap_or(1)).filter(|_| style == 2) {
            let sum = row.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            row.iter_mut().for_each(|value| *value /= sum);
        }
        if has_logs {
            values.iter_mut().for_each(|value| *value = value.ln() * if style == 1 { 2.0 } else { 1.0 });
        }
        model.add_table(scope, &values).unwrap();
    }
    let mut evidence = Evidence::default();
    for variable in model.variables.ids() {
        let states = model.variables.states(variable).unwrap();
        let observation = match random.random_range(0..10) {
            0 => Observation::State(random.random_range(0..states)),
            1 => Observation::Likelihood((0..states).map(|_| weight(random)).collect()),
            _ => continue,
        };
        evidence.observe(&model.variables, variable, observation).unwrap();
    }
    (model, evidence)
}

fn log_weight(model: &Model, evidence: &Evidence, states: &[u32]) -> f64 {
    let size = |v: &VarId| model.variables.states(*v).unwrap();
    let entries = model.tables.iter().map(|table| {
        table.values[table.scope.iter().fold(0, |cell, v| cell * size(v) + states[v.index()]) as usize]
    });
    let observed = evidence.iter().map(|(v, observation)| match observation {
        Observation::State(state) => f64::from(*state == states[v.index()]),
        Observation::Likelihood(weights) => weights[states[v.index()] as usize],
        Observation::Value(_) => unreachable!(),
    });
    entries.map(|entry| model.tables.encoding().log(entry)).chain(observed.map(f64::ln)).sum()
}

fn enumerate(model: &Model, evidence: &Evidence) -> Vec<(Vec<u32>, f64)> {
    let mut all = vec![vec![]];
    for variable in model.variables.ids() {
        let states = 0..model.variables.states(variable).unwrap();
        all =
            all.iter().flat_map(|prefix| states.clone().map(move |s| [prefix, &[s][..]].concat())).collect();
    }
    all.into_iter()
        .map(|states| (log_weight(model, evidence, &states), states))
        .map(|(w, s)| (s, w))
        .collect()
}

fn log_max(logs: &[f64]) -> f64 {
    logs.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn log_sum(logs: &[f64]) -> f64 {
    let top = log_max(logs);
    if top.is_finite() { top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln() } else { top }
}

/// The oracle adds logs of up to 1e4, so it is itself good to about 1e-11.
fn assert_logs_agree(got: f64, want: f64, seed: u64) {
    assert!(got == want || (got - want).abs() < 1e-10, "seed {seed}: {got}, not {want}");
}

fn assert_marginals(found: &Marginals, all: &[(Vec<u32>, f64)], reduce: fn(&[f64]) -> f64, seed: u64) {
    let total = reduce(&all.iter().map(|(_, log)| *log).collect::<Vec<_>>());
    assert_logs_agree(found.mass.log, total, seed);
    for (variable, marginal) in &found.marginals {
        for (&got, state) in discrete(marginal).iter().zip(0..) {
            let logs: Vec<_> =
                all.iter().filter(|(s, _)| s[variable.index()] == state).map(|(_, log)| *log).collect();
            let want = (reduce(&logs) - total).exp();
            assert!((got - want).abs() <= 1e-10 * want + 1e-310, "seed {seed}: {got}, not {want}");
        }
    }
}

fn discrete(marginal: &Marginal) -> &[f64] {
    match marginal {
        Marginal::Discrete(values) => values,
        _ => panic!("{marginal:?} is not discrete"),
    }
}

#[test]
fn every_question_matches_enumeration() {
    let (budget, mut possible) = (Budget::unlimited(), 0);
    for seed in 0..3000 {
        let (model, evidence) = random_problem(seed);
        let all = enumerate(&model, &evidence);
        let logs: Vec<_> = all.iter().map(|(_, log)| *log).collect();
        assert_logs_agree(partition(&model, &evidence, &budget).unwrap().value.log, log_sum(&logs), seed);
        let targets: Vec<_> =
            model.variables.ids().filter(|v| seed % 2 == 0 || (seed >> v.0) % 3 == 0).collect();
        let sums = marginals(&model, &evidence, &targets, &budget);
        let maxima = max_marginals(&model, &evidence, &targets, &budget);
        let best = map(&model, &evidence, &budget);
        if log_max(&logs) == f64::NEG_INFINITY {
            for error in [sums.unwrap_err(), maxima.unwrap_err(), best.unwrap_err()] {
                assert!(matches!(error, Error::NoAnswer(_)), "seed {seed}: {error}");
            }
            continue;
        }
        possible += 1;
        assert_marginals(&sums.unwrap().value, &all, log_sum, seed);
        assert_marginals(&maxima.unwrap().value, &all, log_max, seed);
        let best = best.unwrap().value;
        let states: Vec<_> = best.states.iter().map(|(_, state)| *state).collect();
        assert_logs_agree(log_weight(&model, &evidence, &states), log_max(&logs), seed);
        assert_logs_agree(best.log_score, log_max(&logs), seed);
    }
    assert!((1500..2900).contains(&possible), "{possible} of the models have mass");
}

fn grid(side: u32, seed: u64) -> Model {
    let (mut model, mut random) = (numbered((0..side * side).map(|_| 2)), Random::seed_from_u64(seed));
    for cell in 0..side * side {
        let neighbours =
            [(cell % side + 1 < side).then_some(cell + 1), Some(cell + side).filter(|&c| c < side * side)];
        for other in neighbours.into_iter().flatten() {
            model.add_table(&[VarId(cell), VarId(other)], &random.random::<[f64; 4]>()).unwrap();
        }
    }
    model
}

/// Z of a grid by the transfer of one row's states across each cell.
fn transfer(model: &Model, side: u32) -> f64 {
    let mut row = vec![1.0; 1 << side];
    let mut log = 0.0;
    let mut edges: Vec<_> = model.tables.iter().collect();
    edges.sort_by_key(|edge| (edge.scope[1], edge.scope[0]));
    for edge in edges {
        let [from, to] = [0, 1].map(|end| edge.scope[end].0 % side);
        let weight = |state: usize, old: usize| edge.values[2 * old + (state >> to & 1)];
        let next = |state: usize| match from == to {
            true => (0..2).map(|old| row[state & !(1 << to) | old << to] * weight(state, old)).sum(),
            false => row[state] * weight(state, state >> from & 1),
        };
        let next: Vec<f64> = (0..row.len()).map(next).collect();
        let total: f64 = next.iter().sum();
        row = next.iter().map(|value| value / total).collect();
        log += total.ln();
    }
    log
}

#[test]
fn an_annealed_grid_matches_its_transfer_matrix_on_any_number_of_threads() {
    let model = grid(16, 1);
    let targets: Vec<_> = model.variables.ids().collect();
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| marginals(&model, &Evidence::default(), &targets, &Budget::unlimited()))
            .unwrap()
            .value
    };
    let alone = run(1);
    assert_logs_agree(alone.mass.log, transfer(&model, 16), 1);
    assert_eq!(alone, run(3));
}

#[test]
fn a_long_chain_keeps_a_state_that_falls_far_behind() {
    // All variables are equal. State 1 loses a factor 1e-200 at each of the first half, and state 0 at the rest.
    let length = 20_000;
    let mut model = numbered((0..length).map(|_| 2));
    model.add_table(&[VarId(0)], &[1.0, 3.0]).unwrap();
    for at in 0..length {
        model.add_table(&[VarId(at)], if at < length / 2 { &[1.0, 1e-200] } else { &[1e-200, 1.0] }).unwrap();
        if at > 0 {
            model.add_table(&[VarId(at - 1), VarId(at)], &[1.0, 0.0, 0.0, 1.0]).unwrap();
        }
    }
    let targets = [VarId(0), VarId(length / 2), VarId(length - 1)];
    let found = marginals(&model, &Evidence::default(), &targets, &Budget::unlimited()).unwrap().value;
    let want = 4f64.ln() + f64::from(length / 2) * 1e-200f64.ln();
    assert!((found.mass.log / want - 1.0).abs() < 1e-14);
    for (_, marginal) in &found.marginals {
        assert!((discrete(marginal)[1] - 0.75).abs() < 1e-11);
    }
}

#[test]
fn a_target_may_be_repeated() {
    let mut model = numbered([2, 2]);
    model.add_table(&[VarId(0), VarId(1)], &[0.3, 0.7, 0.6, 0.4]).unwrap();
    let found = marginals(&model, &Evidence::default(), &[VarId(0); 2], &Budget::unlimited()).unwrap().value;
    assert_logs_agree(found.mass.log, 2f64.ln(), 0);
    assert!(found.marginals.iter().all(|(_, marginal)| discrete(marginal) == [0.5, 0.5]));
}

#[test]
fn a_wide_model_is_refused_with_what_it_needs() {
    let budget = Budget::new(Duration::MAX, Bytes(1.5e6), 0, Default::default());
    for (side, least_width) in [(70, 70), (150, 150)] {
        let model = grid(side, 2);
        let Err(Error::TooWide { width, needed, .. }) = partition(&model, &Evidence::default(), &budget)
        else {
            panic!("a grid of side {side} cannot fit");
        };
        assert!(width >= least_width && needed.0 >= 8.0 * 2f64.powi(least_width as i32 - 1));
        assert!(explain(&model, &Evidence::default(), &budget).unwrap().value.obstacle.is_some());
    }
    let huge = numbered([u32::MAX; 3]);
    assert!(partition(&huge, &Evidence::default(), &budget).unwrap_err().is_out_of_budget());
}

#[test]
fn slices_give_the_sums_of_the_whole() {
    let small = Budget::new(Duration::from_secs(60), Bytes(1.2e5), 0, Default::default());
    for seed in 0..4 {
        let (mut model, evidence) = (clique(17, 1.0, seed), Evidence::default());
        // Some slices are then zero.
        (0..16)
            .step_by(3)
            .for_each(|cell| _ = model.add_table(&[VarId(cell), VarId(cell + 1)], &[1.0, 0.0, 1.0, 1.0]));
        let facts = explain(&model, &evidence, &small).unwrap().value;
        assert!(facts.notes[0].contains("slices") && facts.partition_memory > small.memory, "{facts:?}");
        let targets: Vec<_> = model.variables.ids().collect();
        let [whole, sliced] = [&Budget::unlimited(), &small]
            .map(|budget| marginals(&model, &evidence, &targets, budget).unwrap().value);
        assert_logs_agree(partition(&model, &evidence, &small).unwrap().value.log, whole.mass.log, seed);
        assert_logs_agree(sliced.mass.log, whole.mass.log, seed);
        assert!(largest_gap(&whole, &sliced) < 1e-12, "seed {seed}");
    }
}

#[test]
fn a_long_strip_fits_in_stages_with_no_slices() {
    let (mut model, mut random) = (numbered([4; 400]), Random::seed_from_u64(0));
    for (first, step) in (0..394).flat_map(|first| [1, 5, 6].map(|step| (first, step))) {
        model.add_table(&[VarId(first), VarId(first + step)], &random.random::<[f64; 16]>()).unwrap();
    }
    let (evidence, targets) = (Evidence::default(), model.variables.ids().collect::<Vec<_>>());
    let small = Budget::new(Duration::MAX, Bytes(6e6), 0, Arc::default());
    let facts = explain(&model, &evidence, &small).unwrap().value;
    assert!(facts.notes[0].contains("twice") && facts.marginals_memory > small.memory, "{facts:?}");
    let [whole, staged] = [&Budget::unlimited(), &small]
        .map(|budget| marginals(&model, &evidence, &targets, budget).unwrap().value);
    assert_logs_agree(staged.mass.log, whole.mass.log, 0);
    assert!(largest_gap(&whole, &staged) < 1e-12);
}

/// Binary variables, each pair with a table of random logs from 0 to `strength`.
fn clique(size: u32, strength: f64, seed: u64) -> Model {
    let (mut model, mut random) = (numbered((0..size).map(|_| 2)), Random::seed_from_u64(seed));
    for (one, other) in (0..size).flat_map(|one| (0..one).map(move |other| (other, one))) {
        model
            .add_table(
                &[VarId(one), VarId(other)],
                &random.random::<[f64; 4]>().map(|log| (strength * log).exp()),
            )
            .unwrap();
    }
    model
}

fn largest_gap(a: &Marginals, b: &Marginals) -> f64 {
    let shares =
        |all: &Marginals| all.marginals.iter().flat_map(|own| discrete(&own.1).to_vec()).collect::<Vec<_>>();
    shares(a).iter().zip(shares(b)).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn mini_buckets_bound_every_model_and_their_errors_are_honest() {
    // Too little memory for any stage but the first.
    let budget = |seed| Budget::new(Duration::from_secs(60), Bytes(2e4), seed, Default::default());
    let goal = Goal { precision: 0.05, persists: false };
    let (mut relaxed, mut covered) = (0, 0);
    for seed in 0..300 {
        let (model, evidence) =
            if seed < 20 { (grid(9, seed), Evidence::default()) } else { random_problem(seed) };
        let want = partition(&model, &evidence, &Budget::unlimited()).unwrap().value.log;
        let found = mini_buckets::partition(&model, &evidence, goal, &budget(seed)).unwrap().value;
        let Some([lower, upper]) = found.bounds else {
            assert_logs_agree(found.log, want, seed);
            continue;
        };
        assert!(lower <= want && want <= upper, "seed {seed}: {want} outside {found:?}");
        let Some(error) = found.std_error else { continue };
        assert!((found.log - want).abs() <= 4.0 * error, "seed {seed}: {want}, not {found:?}");
        (relaxed, covered) = (relaxed + 1, covered + u32::from((found.log - want).abs() <= 1.96 * error));
        let targets: Vec<_> = model.variables.ids().collect();
        let estimate =
            mini_buckets::marginals(&model, &evidence, &targets, goal, &budget(seed)).unwrap().value;
        let exact = marginals(&model, &evidence, &targets, &Budget::unlimited()).unwrap().value;
        assert!(largest_gap(&estimate, &exact) <= 4.0 * estimate.std_error.unwrap(), "seed {seed}");
    }
    assert!(relaxed >= 20 && 10 * covered >= 9 * relaxed, "{covered} of {relaxed}");
}

#[test]
fn a_missed_mode_gives_no_small_error() {
    for seed in 0..30 {
        let model = clique(14, 12.0, seed);
        let budget = Budget::new(Duration::from_secs(2), Bytes(2e4), seed, Default::default());
        let goal = Goal { precision: 0.05, persists: false };
        let want = partition(&model, &Evidence::default(), &Budget::unlimited()).unwrap().value.log;
        let found = mini_buckets::partition(&model, &Evidence::default(), goal, &budget).unwrap().value;
        assert!(
            found.std_error.is_none_or(|error| (found.log - want).abs() <= 4.0 * error),
            "seed {seed}: {want}, not {found:?}"
        );
        assert!(found.bounds.is_some_and(|[lower, upper]| lower <= want && want <= upper), "seed {seed}");
    }
}

#[test]
fn bounds_hold_along_a_thousand_divided_buckets() {
    let mut model = numbered([2; 2000]);
    let mut random = Random::seed_from_u64(3);
    for (first, step) in (0..1990).flat_map(|first| [1, 4, 9].map(|step| (first, step))) {
        model.add_table(&[VarId(first), VarId(first + step)], &random.random::<[f64; 4]>()).unwrap();
    }
    let want = partition(&model, &Evidence::default(), &Budget::unlimited()).unwrap().value.log;
    let budget = Budget::new(Duration::from_secs(4), Bytes(2e5), 0, Default::default());
    let goal = Goal { precision: 1.0, persists: false };
    let found = mini_buckets::partition(&model, &Evidence::default(), goal, &budget).unwrap().value;
    assert!(
        found.bounds.is_some_and(|[lower, upper]| lower.is_finite() && lower <= want && want <= upper),
        "{found:?}"
    );
}

#[test]
fn belief_propagation_is_exact_on_a_chain_and_close_on_a_long_loop() {
    let (budget, evidence, mut random) = (Budget::unlimited(), Evidence::default(), Random::seed_from_u64(5));
    let mut model = numbered([3; 60]);
    let targets: Vec<_> = model.variables.ids().collect();
    for (link, guarantee) in [(0..58, Guarantee::Exact), (58..60, Guarantee::Heuristic)] {
        for first in link.step_by(2) {
            let scope = [first, first + 1, (first + 2) % 60].map(VarId);
            model
                .add_table(&scope, &random.random::<[f64; 27]>().map(|entry| (entry - 0.1).max(0.0)))
                .unwrap();
        }
        // The influence of a variable on itself fades to nothing around thirty tables.
        for (maximises, exact) in [(false, marginals as fn(_, _, _, _) -> _), (true, max_marginals)] {
            let found =
                belief_propagation::marginals(&model, &evidence, &targets, maximises, 0.5, &budget).unwrap();
            let want = exact(&model, &evidence, &targets[..], &budget).unwrap().value;
            assert!(found.guarantee == guarantee && found.convergence.unwrap().converged);
            assert!(
                largest_gap(&found.value, &want) < 1e-7
                    && (found.value.mass.log - want.mass.log).abs() < 1e-7
            );
        }
    }
    assert!(
        belief_propagation::map(&model, &evidence, 1.0, &budget).unwrap_err().to_string().contains("damping")
    );
}

#[test]
fn huge_logs_that_cancel_leave_full_precision() {
    let mut model = numbered([2]);
    model.tables = Tables::with_encoding(Encoding::Logs);
    for logs in [[-1e15, 1e15], [1e15 + 1.0, -1e15]] {
        model.add_table(&[VarId(0)], &logs).unwrap();
    }
    let (evidence, budget) = (Evidence::default(), Budget::unlimited());
    let found = marginals(&model, &evidence, &[VarId(0)], &budget).unwrap().value;
    assert_marginals(&found, &[(vec![0], 1.0), (vec![1], 0.0)], log_sum, 0);

    model.add_table(&[VarId(0)], &[-1e200, 0.0]).unwrap();
    assert!(partition(&model, &evidence, &budget).unwrap_err().to_string().contains("limit for sums"));
    assert_eq!(map(&model, &evidence, &budget).unwrap().value.states, [(VarId(0), 1)]);
}

#[test]
fn marginal_map_and_its_ceilings_match_enumeration() {
    for seed in 0..1500 {
        let (model, evidence) = random_problem(seed);
        let over: Vec<_> = model.variables.ids().filter(|v| (seed * 37) >> v.0 & 1 == 1).collect();
        let mut groups = BTreeMap::<Vec<_>, Vec<_>>::new();
        for (states, log) in enumerate(&model, &evidence) {
            groups.entry(over.iter().map(|&v| (v, states[v.index()])).collect()).or_default().push(log);
        }
        let best = log_max(&groups.values().map(|logs| log_sum(logs)).collect::<Vec<_>>());
        match ceilings(&model, &evidence, &over, &Budget::unlimited()) {
            Ok(found) => {
                let (bounds, sums) = (found.value, groups.values().flatten().copied().collect::<Vec<_>>());
                assert!(best - 1e-10 <= bounds.log && bounds.log <= log_sum(&sums) + 1e-10, "seed {seed}");
                for (states, logs) in &groups {
                    let mut own = states.iter().zip(&bounds.relative).map(|(own, logs)| logs[own.1 as usize]);
                    assert!(
                        own.all(|relative| log_sum(logs) <= bounds.log + relative + 1e-10),
                        "seed {seed}"
                    );
                }
            }
            Err(error) => assert!(matches!(error, Error::NoAnswer(_)) && best.is_infinite(), "seed {seed}"),
        }
        match map_over(&model, &evidence, &over, &Budget::unlimited()) {
            Ok(found) => {
                assert_logs_agree(found.value.log_score, best, seed);
                assert_logs_agree(log_sum(&groups[&found.value.states]), best, seed);
            }
            Err(error) => assert!(matches!(error, Error::NoAnswer(_)) && best.is_infinite(), "seed {seed}"),
        }
    }
}

#[test]
fn samples_have_the_frequencies_of_the_joint_distribution() {
    const DRAWS: u64 = 5000;
    for seed in 0..300 {
        let (model, evidence) = random_problem(seed);
        let mut counts = BTreeMap::<Vec<u32>, f64>::new();
        let drawn = sample(&model, &evidence, DRAWS, &Budget::unlimited(), &mut |batch| {
            for row in 0..batch.rows {
                let state = |column: &Column| match column {
                    Column::States(states) => states[row],
                    Column::Values(_) => unreachable!(),
                };
                *counts.entry(batch.columns.iter().map(state).collect()).or_default() += 1.0;
            }
            Ok(())
        });
        let all = enumerate(&model, &evidence);
        let total = log_sum(&all.iter().map(|(_, log)| *log).collect::<Vec<_>>());
        assert_eq!(drawn.is_ok(), total.is_finite(), "seed {seed}");
        for (states, log) in all.iter().filter(|_| total.is_finite()) {
            let (got, want) =
                (counts.get(states).copied().unwrap_or(0.0), DRAWS as f64 * (log - total).exp());
            // Six standard deviations, and room for the skew of small counts.
            let slack = if want < 1e-9 { 0.5 } else { 6.0 * want.sqrt() + 4.0 };
            assert!((got - want).abs() < slack, "seed {seed}: {got} of {states:?}, not {want}");
        }
    }
}

/// Sums each part by itself, from the bytes alone, and counts them.
#[derive(Debug, Default)]
struct OneByOne(AtomicU64);

impl Cluster for OneByOne {
    fn threads(&self) -> usize {
        1
    }

    fn memory(&self) -> Bytes {
        Bytes(f64::INFINITY)
    }

    fn run(&self, job: &[u8], parts: u64, _: &Budget) -> Result<Vec<Vec<u8>>, Error> {
        self.0.fetch_add(parts, Relaxed);
        assert!(sum_parts(job, 0..parts + 1, &Budget::unlimited()).is_err());
        (0..parts).map(|part| Ok(sum_parts(job, part..part + 1, &Budget::unlimited())?.remove(0))).collect()
    }
}

#[test]
fn a_cluster_gives_the_bits_of_one_machine() {
    let (model, evidence) = (clique(17, 1.0, 1), Evidence::default());
    let (cluster, small) = (OneByOne::default(), Budget::new(Duration::MAX, Bytes(1.2e5), 0, Arc::default()));
    let targets: Vec<_> = model.variables.ids().collect();
    let far = marginals_on(Some(&cluster), &model, &evidence, &targets, &small).unwrap().value;
    assert_eq!(far, marginals(&model, &evidence, &targets, &small).unwrap().value);
    assert_logs_agree(far.mass.log, partition(&model, &evidence, &Budget::unlimited()).unwrap().value.log, 1);
    assert!(cluster.0.load(Relaxed) > 1);
}

/// Each variable has up to three earlier ones as parents, in any order, and some entries are zero.
fn random_network(random: &mut Random) -> Model {
    let mut model = numbered((0..random.random_range(1..8)).map(|_| random.random_range(1..=3)));
    let mut ids: Vec<_> = model.variables.ids().collect();
    ids.shuffle(random);
    for (at, &child) in ids.iter().enumerate() {
        let mut scope = ids[..at].to_vec();
        scope.shuffle(random);
        scope.truncate(random.random_range(0..=3));
        scope.push(child);
        let mut values = vec![0.0; Tables::entries(&model.variables, &scope).unwrap()];
        for row in values.chunks_mut(model.variables.states(child).unwrap() as usize) {
            (0..8).for_each(|_| row[random.random_range(0..row.len()) % random.random_range(1..=3)] += 0.125);
        }
        model.add_table(&scope, &values).unwrap();
    }
    model
}

#[test]
fn small_questions_on_networks_match_enumeration() {
    let mut answered = 0;
    for seed in 0..1000 {
        let random = &mut Random::seed_from_u64(seed);
        let (model, mut evidence) = (random_network(random), Evidence::default());
        for variable in model.variables.ids() {
            let state = random.random_range(0..model.variables.states(variable).unwrap());
            if random.random_bool(0.3) {
                evidence.observe(&model.variables, variable, Observation::State(state)).unwrap();
            }
        }
        let targets: Vec<_> = model.variables.ids().filter(|_| random.random_bool(0.4)).collect();
        let all = enumerate(&model, &evidence);
        let ancestry = Ancestry::of(&model).unwrap();
        match ancestry.marginals(&model, &evidence, &targets) {
            Some(found) => {
                if let Some(part) = ancestry.ancestors(&model, &evidence, &targets) {
                    let planned = marginals(&part, &evidence, &targets, &Budget::unlimited()).unwrap();
                    assert_marginals(&planned.value, &all, log_sum, seed);
                }
                assert!(found.value.marginals.iter().map(|own| own.0).eq(targets));
                assert_marginals(&found.value, &all, log_sum, seed);
                answered += 1;
            }
            None => assert!(all.iter().all(|(_, log)| *log == f64::NEG_INFINITY), "seed {seed}"),
        }
    }
    assert!((700..1000).contains(&answered), "{answered}");
}

#[test]
fn small_questions_on_long_axes_match_enumeration() {
    for seed in 0..30 {
        let random = &mut Random::seed_from_u64(seed);
        let mut states = [13, 2, 14, 3];
        states.shuffle(random);
        let mut model = numbered(states);
        for child in 0..4 {
            let scope: Vec<_> =
                (0..=child).filter(|&own| own == child || random.random_bool(0.8)).map(VarId).collect();
            let entries = Tables::entries(&model.variables, &scope).unwrap();
            let mut values = vec![0.0; entries];
            for row in values.chunks_mut(states[child as usize] as usize) {
                (0..64).for_each(|_| row[random.random_range(0..row.len())] += 1.0 / 64.0);
            }
            model.add_table(&scope, &values).unwrap();
        }
        let mut evidence = Evidence::default();
        evidence.observe(&model.variables, VarId(seed as u32 % 4), Observation::State(1)).unwrap();
        let targets: Vec<_> = model.variables.ids().collect();
        let found = Ancestry::of(&model).unwrap().marginals(&model, &evidence, &targets).unwrap();
        assert_marginals(&found.value, &enumerate(&model, &evidence), log_sum, seed);
    }
}

#[test]
fn small_questions_decline_cycles_other_sums_and_underflow() {
    let pair = |first: (&[VarId], &[f64]), second: (&[VarId], &[f64])| {
        let mut model = numbered([2, 2]);
        model.add_table(first.0, first.1).and_then(|_| model.add_table(second.0, second.1)).unwrap();
        model
    };
    let (a, b, rare) = (VarId(0), VarId(1), [1e-200, 1.0]);
    assert!(Ancestry::of(&pair((&[b, a], &[0.5; 4]), (&[a, b], &[0.5; 4]))).is_none());
    assert!(Ancestry::of(&pair((&[a], &[0.5, 0.6]), (&[a, b], &[0.5; 4]))).is_none());
    assert!(Ancestry::of(&pair((&[a], &[0.5; 2]), (&[b, a], &[0.5; 4]))).is_none());
    let (model, mut evidence) = (pair((&[a], &rare), (&[a, b], &[rare, rare].concat())), Evidence::default());
    evidence.observe(&model.variables, b, Observation::State(0)).unwrap();
    assert!(Ancestry::of(&model).unwrap().marginals(&model, &evidence, &[a]).is_none());
}

//! The estimators against closed forms. A result must lie within five of its own standard errors, and those must
//! meet the precision, so that a wide error cannot pass.

use std::f64::consts::{E, PI, SQRT_2};
use std::sync::Arc;
use std::time::Duration;

use sumout_formats::{Format, parse_evidence, parse_formula, parse_model, parse_term};
use sumout_model::{
    Answer, Budget, Bytes, Column, Error, Evidence, Guarantee, Marginal, Mass, Method, Model, Monitor,
    Observation, Query, QueryResult, Result, VarId,
};
use sumout_sample::Settings;

const BOTH: [Method; 2] = [Method::Grid, Method::Sampling];

/// Z is 1/4. The slice at x has the area 1/2 - x^2 up to x = 1/2, and (1 - x)^2 beyond.
const TRIANGLE: &str = "real x, y, z in [0, 1]\nrequire x + y <= 1 and y + z <= 1 and x + z <= 1";

fn model(text: &str) -> Model {
    parse_model(text, Format::Language).unwrap()
}

fn settings(method: Method, precision: f64) -> Settings {
    Settings { method: Some(method), precision: Some(precision), exact: false }
}

fn budget(seed: u64) -> Budget {
    Budget::new(Duration::from_secs(600), Bytes(2e9), seed, Arc::default())
}

fn partition(text: &str, method: Method, precision: f64) -> Result<Answer<Mass>> {
    sumout_sample::partition(&model(text), &Evidence::default(), settings(method, precision), &budget(0))
}

fn expect(text: &str, asked: &[&str], settings: Settings, seed: u64) -> Result<Answer<Vec<QueryResult>>> {
    let mut model = model(text);
    let mut query = |text: &&str| {
        let expression = parse_formula(&mut model, text).or_else(|_| parse_term(&mut model, text)).unwrap();
        Query { label: (*text).to_owned(), expression }
    };
    let queries: Vec<_> = asked.iter().map(&mut query).collect();
    sumout_sample::expect(&model, &Evidence::default(), &queries, settings, &budget(seed))
}

#[track_caller]
fn assert_near(value: f64, error: Option<f64>, truth: f64) {
    let error = error.unwrap();
    assert!(error > 0.0 && (value - truth).abs() <= 5.0 * error, "{value} +/- {error}, not {truth}");
}

#[track_caller]
fn assert_mass(text: &str, method: Method, precision: f64, log: f64) -> Answer<Mass> {
    let answer = partition(text, method, precision).unwrap();
    assert_eq!((answer.method, answer.guarantee), (method, Guarantee::Estimate));
    assert_near(answer.value.log, answer.value.std_error, log);
    assert!(answer.value.std_error <= Some(precision));
    answer
}

/// Reals x1 to xn on a range, followed by a statement for each but the last.
fn chain(count: usize, range: &str, link: impl Fn(usize) -> String) -> String {
    let reals = (1..=count).map(|at| format!("real x{at} {range}"));
    reals.chain((1..count).map(link)).collect::<Vec<_>>().join("\n")
}

fn log_factorial(count: usize) -> f64 {
    (1..=count).map(|at| (at as f64).ln()).sum()
}

#[test]
fn integrals_match_closed_forms() {
    let gaussian_cycle = "real x, y, z\nweight exp(-x^2 - (x - y)^2 - (y - z)^2 - (z - x)^2)";
    let cases = [
        (TRIANGLE, 0.25f64.ln()),
        (
            "real x, y in [0, 1]\nbool a\nenum e in {p, q, r}\nrequire a -> x < y\nweight x when e == q",
            (11.0f64 / 3.0).ln(),
        ),
        ("real x, y in [0, 1]\nweight exp(900 * (x + y))", 1800.0 - 2.0 * 900f64.ln()),
        ("real x, y in [0, 1]\nweight exp(max(0, x - y))", (E - 1.5).ln()),
        ("real x, y in [0, inf]\nrequire x < y\nweight exp(-y)", 0.0),
        ("real x\nweight normal(x, 40000, 2) + 2 * normal(x, 40010, 1)\nrequire x > 39990", 3f64.ln()),
        ("real x, y\nweight exp(-abs(x))\nrequire abs(x - y) < 1", 4f64.ln()),
        (gaussian_cycle, 1.5 * PI.ln() - 0.5 * 3f64.ln()),
    ];
    for (text, log) in cases {
        for method in BOTH {
            assert_mass(text, method, 0.01, log);
        }
    }
}

#[test]
fn a_narrow_ridge_is_not_taken_for_a_peak() {
    let model = model("real x, y in [0, 1]\nweight normal(x - y, 0, 0.0003)");
    for seed in 0..5 {
        let found = sumout_sample::partition(
            &model,
            &Evidence::default(),
            settings(Method::Grid, 0.05),
            &budget(seed),
        );
        let found = found.unwrap().value;
        assert_near(found.log, found.std_error, (1.0 - 0.0003 * (2.0 / PI).sqrt()).ln());
    }
}

#[test]
fn annealing_finds_a_tiny_support() {
    let text = chain(12, "in [0, 1]", |at| format!("require x{at} < x{}", at + 1));
    let answer = assert_mass(&text, Method::Sampling, 0.05, -log_factorial(12));
    assert_eq!(answer.diagnostics.unwrap().estimator, "annealing");
}

#[test]
fn the_parts_of_a_disconnected_support_get_their_shares() {
    // Two simplices in opposite corners, of which one has three times the weight.
    let sum = (1..=8).map(|at| format!("x{at}")).collect::<Vec<_>>().join(" + ");
    let text = chain(8, "in [0, 1]", |_| String::new())
        + &format!("\nrequire {sum} < 0.5 or {sum} > 7.5\nweight 3 when x1 > 0.5");
    assert_mass(&text, Method::Sampling, 0.05, 4f64.ln() - 8.0 * 2f64.ln() - log_factorial(8));
    let answer = expect(&text, &["x2 > 0.5"], settings(Method::Sampling, 0.03), 0).unwrap();
    assert_near(answer.value[0].value, answer.value[0].std_error, 0.75);
}

#[test]
fn conditions_nest_inside_comparisons_and_polynomials_are_sliced() {
    // In the positive orthant of the cross-polytope this is a Dirichlet integral.
    let sum = (1..=9).map(|at| format!("abs(x{at})")).collect::<Vec<_>>().join(" + ");
    let text = chain(9, "in [-1, 1]", |at| format!("weight x{at}^2")) + &format!("\nrequire {sum} < 1");
    assert_mass(&text, Method::Sampling, 0.15, 17.0 * 2f64.ln() - log_factorial(25));
}

#[test]
fn queries_share_draws_and_an_unseen_event_has_an_error() {
    for method in BOTH {
        let asked = ["x > 0.5", "x + y + z", "x * y", "x + y > 1.5"];
        let answer = expect(TRIANGLE, &asked, settings(method, 0.003), 0).unwrap();
        for (result, truth) in answer.value.iter().zip([1.0 / 6.0, 7.0 / 8.0, 3.0 / 40.0, 0.0]) {
            assert_near(result.value, result.std_error, truth);
            assert!(result.std_error <= Some(0.0035));
        }
    }
}

#[test]
fn marginals_have_moments_quantiles_and_a_distribution() {
    let model = model("real x, y in [0, 1]\nbool a, b\nrequire x < y\nweight 3 when a");
    let evidence = parse_evidence(r#"{"b": "true"}"#, &model.variables).unwrap();
    for method in BOTH {
        let targets = [1, 3, 2].map(VarId);
        let found =
            sumout_sample::marginals(&model, &evidence, &targets, settings(method, 0.003), &budget(0));
        let found = found.unwrap().value;
        let [(_, y), (_, b), (_, Marginal::Discrete(a))] = &found.marginals[..] else { panic!("{found:?}") };
        let Marginal::Real { mean, variance, quantiles, distribution } = y else { panic!("{y:?}") };
        assert_near(*mean, found.std_error, 2.0 / 3.0);
        assert_near(a[1], found.std_error, 0.75);
        assert_near(found.mass.log, found.mass.std_error, 2f64.ln());
        assert_eq!(*b, Marginal::Discrete(vec![0.0, 1.0]));
        assert!((variance - 1.0 / 18.0).abs() < 0.002 && (quantiles.unwrap()[1] - 0.5).abs() < 0.01);
        let distribution = distribution.as_ref().unwrap();
        assert!((distribution.cdf(0.8) - 0.64).abs() < 0.015 && (distribution.pdf(0.8) - 1.6).abs() < 0.2);
    }
}

#[test]
fn tables_are_sampled_too() {
    // A ring of spins, whose Z is the trace of a power of the transfer matrix.
    let mut model = model(&(0..60).map(|at| format!("bool s{at}\n")).collect::<String>());
    for at in 0..60 {
        model.add_table(&[VarId(at), VarId((at + 1) % 60)], &[4.0, 1.0, 1.0, 4.0]).unwrap();
    }
    let evidence = parse_evidence(r#"{"s0": "true"}"#, &model.variables).unwrap();
    let settings = settings(Method::Sampling, 0.02);
    let found = sumout_sample::marginals(&model, &evidence, &[VarId(2)], settings, &budget(0)).unwrap();
    let Marginal::Discrete(spin) = &found.value.marginals[0].1 else { panic!("{found:?}") };
    assert_near(spin[1], found.value.std_error, (1.0 + 0.6 * 0.6) / 2.0);
    assert_near(found.value.mass.log, found.value.mass.std_error, 60.0 * 5f64.ln() - 2f64.ln());
    assert!(found.diagnostics.unwrap().r_hat.is_some_and(|r_hat| r_hat < 1.2));
}

#[test]
fn signed_weights_are_left_to_sampling() {
    let text = "real x, y in [0, 1]\nweight x - 2 * y";
    assert_eq!(assert_mass(text, Method::Sampling, 0.01, 0.5f64.ln()).value.sign, -1);
    assert!(partition(text, Method::Grid, 0.01).unwrap_err().to_string().contains("negative"));
    let unforced = Settings { precision: Some(0.01), ..Settings::default() };
    let answer = expect(text, &["x > 0.5"], unforced, 0).unwrap();
    assert_near(answer.value[0].value, answer.value[0].std_error, 0.25);
    assert!(answer.warnings[0].contains("negative"));
    assert!(matches!(sample(text, 10, false), Err(Error::NoAnswer(reason)) if reason.contains("negative")));
}

#[test]
fn an_integral_that_may_diverge_is_refused() {
    let improper = [
        "real x, y, z\nweight exp(-(x - y)^2) * exp(-(y - z)^2) * exp(-(z - x)^2)",
        "real x\nreal y in [0, 1]\nweight y",
        "real x in [0, inf]\nweight exp(x / 1000)",
        "real x\nbool a\nweight exp(-x^2) when a",
        "real x, y\nweight exp(-x^2 - y^2 + 2.001 * x * y)",
        "real x\nweight exp(-x^2) + 1e-30",
        "real x\nweight exp(-x^2) when x > 0",
        "real x in [0, inf]\nreal y in [0, 1]\nweight exp(-x * y)",
        "real x in [0, 1]\nweight 1 / x",
    ];
    for text in improper {
        for method in BOTH {
            let message = partition(text, method, 0.1).unwrap_err().to_string();
            assert!(message.contains("`x`") && message.contains("diverges"), "{text}: {message}");
        }
    }
    let heavy = expect("real x\nweight exp(-x^2)", &["exp(2 * x^2)"], settings(Method::Sampling, 0.1), 0);
    assert!(heavy.unwrap_err().to_string().contains("diverges"));
}

#[test]
fn a_support_that_is_never_reached_is_no_answer() {
    let model = model("real x, y in [0, 1]\nrequire x < y and y < x");
    for method in BOTH {
        let budget = Budget::new(Duration::from_secs(2), Bytes(2e9), 0, Arc::default());
        let found = sumout_sample::partition(&model, &Evidence::default(), settings(method, 0.1), &budget);
        let error = found.unwrap_err();
        assert!(error.is_out_of_budget() && error.to_string().contains("support"), "{error}");
    }
}

#[test]
fn an_interrupt_gives_the_best_so_far() {
    let monitor = Arc::<Monitor>::default();
    let budget = Budget::new(Duration::MAX, Bytes(2e9), 0, monitor.clone());
    let answer = std::thread::scope(|scope| {
        scope.spawn(|| {
            // By the second adaptation, a stage is complete.
            for phase in ["estimating", "adapting"] {
                while monitor.progress().phase != phase {
                    std::thread::yield_now();
                }
            }
            monitor.interrupt();
        });
        sumout_sample::partition(
            &model(TRIANGLE),
            &Evidence::default(),
            settings(Method::Grid, 1e-12),
            &budget,
        )
    });
    let answer = answer.unwrap();
    assert_near(answer.value.log, answer.value.std_error, 0.25f64.ln());
    assert!(answer.warnings[0].contains("interrupted"));
}

#[test]
fn the_seed_fixes_the_answer_on_any_number_of_threads() {
    let ordered = chain(9, "in [0, 1]", |at| format!("require x{at} < x{}", at + 1));
    for (text, method) in
        [(TRIANGLE, Method::Grid), (TRIANGLE, Method::Sampling), (&ordered, Method::Sampling)]
    {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| partition(text, method, 0.1).unwrap().value)
        };
        assert_eq!(on(1), on(3));
    }
}

#[test]
fn intervals_cover_the_truth() {
    let ordered = chain(9, "in [0, 1]", |at| format!("require x{at} < x{}", at + 1));
    let cases = [
        (TRIANGLE, Method::Grid, 0.01, 0.25f64.ln(), ["x > 0.5", "x"], [1.0 / 6.0, 7.0 / 24.0]),
        (TRIANGLE, Method::Sampling, 0.01, 0.25f64.ln(), ["x > 0.5", "x"], [1.0 / 6.0, 7.0 / 24.0]),
        (&ordered, Method::Sampling, 0.2, -log_factorial(9), ["x5 > 0.5", "x3"], [0.5, 0.3]),
    ];
    for (text, method, precision, log, asked, truths) in cases {
        let covers = |value: f64, error: Option<f64>, truth: f64| {
            u64::from((value - truth).abs() <= 1.96 * error.unwrap())
        };
        // At a true rate of 95%, fewer than 52 of 60 or 16 of 20 has a chance of 0.3%.
        let (seeds, least) = if text == TRIANGLE { (60, 52) } else { (20, 16) };
        let (settings, mut covered) = (settings(method, precision), [0; 3]);
        for seed in 0..seeds {
            let mass = sumout_sample::partition(&model(text), &Evidence::default(), settings, &budget(seed));
            let mass = mass.unwrap().value;
            covered[0] += covers(mass.log, mass.std_error, log);
            for (at, result) in expect(text, &asked, settings, seed).unwrap().value.iter().enumerate() {
                covered[at + 1] += covers(result.value, result.std_error, truths[at]);
            }
        }
        assert!(covered.iter().all(|&count| count >= least), "{method:?}: {covered:?} of {seeds}");
    }
}

/// The answer, and the values of each real.
fn sample(text: &str, count: u64, exact: bool) -> Result<(Answer<()>, Vec<Vec<f64>>)> {
    let model = model(text);
    let mut columns = vec![Vec::new(); model.variables.len()];
    let settings = Settings { exact, ..Settings::default() };
    let answer =
        sumout_sample::sample(&model, &Evidence::default(), count, settings, &budget(0), &mut |batch| {
            for (all, column) in columns.iter_mut().zip(&batch.columns) {
                match column {
                    Column::Values(values) => all.extend(values),
                    Column::States(states) => all.extend(states.iter().map(|&state| f64::from(state))),
                }
            }
            Ok(())
        });
    assert!(columns.iter().all(|column| column.len() as u64 == if answer.is_ok() { count } else { 0 }));
    answer.map(|answer| (answer, columns))
}

#[track_caller]
fn assert_mean(values: impl Iterator<Item = f64> + Clone, truth: f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    assert_near(mean, Some(values.map(|value| (value - mean).powi(2)).sum::<f64>().sqrt() / count), truth);
}

#[test]
fn bounded_models_get_independent_exact_draws() {
    let (answer, columns) = sample(&format!("{TRIANGLE}\nbool a\nweight x when a"), 40_000, true).unwrap();
    assert_eq!(answer.guarantee, Guarantee::Exact);
    let [x, y, z, a] = &columns[..] else { panic!() };
    assert!(
        (0..x.len()).all(|row| x[row] + y[row] <= 1.0 && y[row] + z[row] <= 1.0 && x[row] + z[row] <= 1.0)
    );
    let mean = (7.0 / 24.0 + 3.0 / 40.0) / (31.0 / 24.0);
    assert_mean(a.iter().copied(), 7.0 / 31.0);
    assert_mean(y.iter().copied(), mean);
    assert_mean(y.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)), 0.0);

    let ordered = chain(15, "in [0, 1]", |at| format!("require x{at} < x{}", at + 1));
    assert_mean(sample(&ordered, 5000, true).unwrap().1[3].iter().copied(), 0.25);
}

#[test]
fn other_models_get_gibbs_draws_that_say_so() {
    let text = "real x, y, z\nweight exp(-x^2 - (x - y)^2 - (y - z)^2 - (z - x)^2)\nrequire x > 0";
    let (answer, columns) = sample(text, 20_000, false).unwrap();
    assert_eq!(answer.guarantee, Guarantee::Estimate);
    assert!(answer.warnings[0].contains("Gibbs") && answer.diagnostics.unwrap().r_hat < Some(1.05));
    assert_mean(columns[0].iter().copied(), 1.0 / PI.sqrt());
    assert_mean(columns[1].iter().map(|y| y * y), 0.5 + 1.0 / 3.0);
    assert!(sample(text, 10, true).unwrap_err().is_out_of_budget());
}

/// Reals on [-1, 1], each normal about 0.2 with the deviation that `deviation` gives for its index. The
/// constraints make the model wide, and take almost no mass.
fn spikes(switches: &str, count: usize, deviation: impl Fn(usize) -> String) -> String {
    let reals = (0..count).map(|at| format!("real x{at} in [-1, 1]\n"));
    let factors = (0..count).map(|at| {
        let (next, far, deviation) = ((at + 1) % count, (at + 3) % count, deviation(at));
        format!("require x{at} + x{next} + x{far} <= 2.7\nweight normal(x{at}, 0.2, {deviation})\n")
    });
    reals.chain([format!("{switches}\n")]).chain(factors).collect()
}

/// The mass on [-1, 1] of one real with the deviation 0.4. With a narrow one it is 1.
fn slab() -> f64 {
    (libm::erf(2.0 / SQRT_2) + libm::erf(3.0 / SQRT_2)) / 2.0
}

#[test]
fn a_spike_behind_a_switch_keeps_its_mass_in_every_estimate() {
    let text = spikes("bool a", 8, |_| "if a then 0.02 else 0.4".to_owned());
    let (z, settings) = (1.0 + slab().powi(8), settings(Method::Sampling, 0.01));
    let shift = 0.4 * ((-4.5f64).exp() - (-2f64).exp()) / (2.0 * PI).sqrt() / slab();
    let mean = 0.2 + (1.0 - 1.0 / z) * shift;
    assert!(assert_mass(&text, Method::Sampling, 0.01, z.ln()).warnings.is_empty());

    let answer = expect(&text, &["a", "x0", "if a then 0.000001 else 0"], settings, 0).unwrap();
    for (result, truth) in answer.value.iter().zip([1.0 / z, mean, 1e-6 / z]) {
        assert_near(result.value, result.std_error, truth);
        assert!(result.std_error < Some(0.02 * truth));
    }

    let targets = [VarId(8), VarId(0)];
    let found = sumout_sample::marginals(&model(&text), &Evidence::default(), &targets, settings, &budget(0));
    let found = found.unwrap().value;
    let [(_, Marginal::Discrete(a)), (_, Marginal::Real { mean: x, distribution: Some(bins), .. })] =
        &found.marginals[..]
    else {
        panic!("{found:?}")
    };
    assert_near(a[1], found.std_error, 1.0 / z);
    assert_near(*x, found.std_error, mean);
    let middle = (1.0 + slab().powi(7) * libm::erf(0.25 / SQRT_2)) / z;
    assert!((bins.cdf(0.3) - bins.cdf(0.1) - middle).abs() < 0.02);
}

#[test]
fn a_spike_behind_a_switch_gets_its_share_of_gibbs_draws() {
    // With an unbounded real there is no envelope.
    let text = spikes("bool a\nreal y\nweight exp(-y^2)", 8, |_| "if a then 0.02 else 0.4".to_owned());
    let z = 1.0 + slab().powi(8);
    let (_, columns) = sample(&text, 1000, false).unwrap();
    assert_mean(columns[8].iter().copied(), 1.0 / z);
    assert!(columns[0].iter().zip(&columns[8]).all(|(x, &a)| a == 0.0 || (x - 0.2).abs() < 0.15));
}

#[test]
fn a_spike_may_need_a_joint_state_and_a_switch_may_have_a_likelihood() {
    let text = spikes("bool a\nenum e in {p, q, r}", 8, |_| "if a and e == r then 0.02 else 0.4".to_owned());
    let (model, mut evidence) = (model(&text), Evidence::default());
    evidence.observe(&model.variables, VarId(9), Observation::Likelihood(vec![0.0, 1.0, 3.0])).unwrap();
    let found = sumout_sample::partition(&model, &evidence, settings(Method::Sampling, 0.01), &budget(0));
    let found = found.unwrap().value;
    assert_near(found.log, found.std_error, (3.0 + 5.0 * slab().powi(8)).ln());
    assert!(found.std_error <= Some(0.01));
}

/// An enum of which one state has a spike, and as much weight as all the others. Also the log of Z.
fn regimes(count: usize) -> (String, f64) {
    let states = (0..count).map(|at| format!("s{at}")).collect::<Vec<_>>().join(", ");
    let switch = format!("enum e in {{{states}}}\nweight {} when e == s5", count - 1);
    let text = spikes(&switch, 8, |_| "if e == s5 then 0.01 else 0.4".to_owned());
    (text, ((count - 1) as f64 * (1.0 + slab().powi(8))).ln())
}

#[test]
fn a_switch_joins_the_strata_when_a_probe_finds_its_spike() {
    let (text, log) = regimes(17);
    let answer = assert_mass(&text, Method::Sampling, 0.01, log);
    assert!(answer.warnings.is_empty(), "{:?}", answer.warnings);
}

#[test]
fn a_spike_among_too_many_states_widens_the_error() {
    let (text, log) = regimes(257);
    let answer = partition(&text, Method::Sampling, 0.05).unwrap();
    assert!((answer.value.log - log).abs() < 1.2 * answer.value.std_error.unwrap(), "{answer:?}, not {log}");
    assert!(
        answer.value.std_error < Some(1.0) && answer.warnings[0].contains("miss mass in some states of `e`")
    );
}

#[test]
fn a_state_with_no_support_is_reported_and_adds_nothing() {
    let text = "real x, y, z in [0, 1]\nbool a\nrequire a -> x < y and y < z and z < x\nweight x + y";
    assert!(assert_mass(text, Method::Sampling, 0.01, 0.0).warnings[0].contains("1 of the 2 joint states"));
}

#[test]
fn a_term_with_a_heavy_tail_is_measured_against_its_mean_magnitude() {
    let text = "real x, y, z in [0, inf]\nweight exp(-x - y - z)\nrequire x + y > z";
    for method in BOTH {
        let found = &expect(text, &["exp(0.9 * x)"], settings(method, 0.02), 0).unwrap().value[0];
        assert_near(found.value, found.std_error, (10.0 - 0.5 / 1.1) / 0.75);
        assert!(found.std_error <= Some(0.02 * found.value));
    }
}

#[test]
fn a_term_whose_mass_no_draw_would_see_is_weighed_in() {
    let asked = ["exp(0.999 * x)", "(exp(0.49 * x) - 3)^2 + y", "x^12", "exp(0.01 * x)", "x > 1"];
    let truths = [1000.0, 50.0 - 6.0 / 0.51 + 9.0, log_factorial(12).exp(), 1.0 / 0.99, 1.0 / E];
    let text = "real x in [0, inf]\nreal y\nweight exp(-x - y^2)";
    let answer = expect(text, &asked, settings(Method::Sampling, 0.05), 0).unwrap();
    for (result, truth) in answer.value.iter().zip(truths) {
        assert_near(result.value, result.std_error, truth);
        assert!(result.std_error < Some(0.05 * truth), "{result:?}");
    }
    let lognormal = &expect(text, &["exp(12 * y)"], settings(Method::Sampling, 0.05), 0).unwrap().value[0];
    assert_near(lognormal.value, lognormal.std_error, 36f64.exp());
}

#[test]
fn a_spike_that_needs_two_switches_outside_the_strata_is_found() {
    let states = (0..17).map(|at| format!("s{at}")).collect::<Vec<_>>().join(", ");
    let both = "a == s5 and b == s9";
    let switches = format!("enum a in {{{states}}}\nenum b in {{{states}}}\nweight 288 when {both}");
    let text = spikes(&switches, 8, |_| format!("if {both} then 0.01 else 0.4"));
    let (answer, log) =
        (partition(&text, Method::Sampling, 0.05).unwrap(), (288.0 * (1.0 + slab().powi(8))).ln());
    assert!((answer.value.log - log).abs() < 1.2 * answer.value.std_error.unwrap(), "{answer:?}, not {log}");
    assert!(answer.warnings[0].contains("miss mass in some states of `a`, `b`"), "{answer:?}");
}

#[test]
fn many_switches_on_one_unbounded_real_do_not_hide_its_decay() {
    let switches = (0..14).map(|at| format!("\nbool a{at}\nweight exp(-x^2) when a{at}"));
    let text = format!("real x\nweight exp(-x^2){}", switches.collect::<String>());
    let term = |k: usize| {
        (log_factorial(14) - log_factorial(k) - log_factorial(14 - k)).exp() * (PI / (k + 1) as f64).sqrt()
    };
    assert_mass(&text, Method::Grid, 0.05, (0..=14).map(term).sum::<f64>().ln());
}

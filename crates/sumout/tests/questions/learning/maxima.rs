//! Fitted parameters and their standard errors.

use sumout::{Format, Guarantee, Learner, Method, Options, Training, format_model, to_f64};

use super::{SPINS, TRIANGLE, assert_near, at, draws, fit, fit_with, log_likelihood, model, rows, values};

#[test]
fn known_parameters_are_recovered_within_their_standard_errors() {
    for (text, missing) in [(TRIANGLE, 0.0), (SPINS, 0.0), (SPINS, 0.3)] {
        let (truth, mut scores) = (model(text), Vec::new());
        for seed in 0..16 {
            let found = fit(&at(&truth, &[0.0; 3]), &draws(&truth, 600, seed, |_| missing)).unwrap();
            assert_eq!((found.guarantee, found.value.concave), (Guarantee::Exact, missing == 0.0));
            let pairs = found.value.parameters.iter().zip(truth.parameters.values());
            scores.extend(pairs.map(|(own, truth)| (own.value - to_f64(truth)) / own.std_error.unwrap()));
        }
        // The mean of 48 squared normal scores is within this range all but once in a thousand times.
        let mean_square = scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64;
        assert!((0.4..1.9).contains(&mean_square) && scores.iter().all(|own| own.abs() < 4.0), "{scores:?}");
    }
}

#[test]
fn a_gaussian_has_its_closed_form_on_any_scale() {
    let unit = [-1.25, 0.5, 0.25, 2.0, -0.75, -0.75];
    let deviation = (unit.iter().map(|own| own * own).sum::<f64>() / 6.0).sqrt();
    for (mean, scale) in [(0.0, 1.0), (2000.0, 10.0), (3e-4, 1e-4), (5e6, 1e6)] {
        let data = unit.iter().fold("x".to_owned(), |text, own| format!("{text};{}", mean + scale * own));
        let sd = scale * deviation;
        let curved = model("param m = 0\nparam s = 1\nreal x\nweight normal(x, m, s)");
        let found = fit(&curved, &rows(&curved, &data)).unwrap();
        assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
        for (own, (value, error)) in
            found.value.parameters.iter().zip([(mean, sd / 6f64.sqrt()), (sd, sd / 12f64.sqrt())])
        {
            assert_near(own.value / scale, value / scale, 1e-6);
            assert_near(own.std_error.unwrap() / error, 1.0, 1e-2);
        }
        // The bounds are too far out to matter.
        let (from, to) = (mean - 20.0 * scale, mean + 30.0 * scale);
        let linear = model(&format!(
            "param a = 0\nparam b = 0\nreal x in [{from}, {to}]\nweight exp(a * x + b * x^2)"
        ));
        let found = fit(&linear, &rows(&linear, &data)).unwrap();
        assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
        assert_near(values(&found)[1] * sd * sd, -0.5, 1e-6);
        assert!(found.value.passes <= 100);
    }
}

#[test]
fn each_state_has_its_own_gaussian_in_powers_far_from_zero() {
    let (means, deviation) = ([1e6, 1e6 + 40.0], (2f64 / 3.0).sqrt());
    let model = model(
        "param a = 0\nparam b = 0\nparam c = 0\nparam d = 0\nparam e = 0\nreal x in [999980, 1000060]\nenum k in {l, r}\n\
         weight exp(a * x + b * x^2) when k == l\nweight exp(c * x + d * x^2 + e) when k == r",
    );
    let cases = rows(&model, "x,k; 999999,l; 1000000,l; 1000001,l; 1000039,r; 1000040,r; 1000041,r");
    let found = fit(&model, &cases).unwrap();
    assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
    for (own, mean) in found.value.parameters.chunks_exact(2).zip(means) {
        assert_near(own[0].value * deviation * deviation / mean, 1.0, 1e-6);
        assert_near(own[1].value * deviation * deviation, -0.5, 1e-6);
        // To first order the one is -2 times the mean times the other, whose relative error is that of a variance.
        assert_near(own[0].std_error.unwrap() / own[0].value, (2f64 / 3.0).sqrt(), 1e-2);
    }
}

#[test]
fn a_long_gaussian_chain_is_a_regression_on_each_link() {
    let link = |at: usize| {
        format!(
            "real x{at}\nparam b{at} = 0.9\nparam s{at} = 2\nweight normal(x{at}, b{at} * x{}, s{at})\n",
            at - 1
        )
    };
    let start = model(
        &(1..12).map(link).fold("real x0\nweight normal(x0, 3, 1)\n".to_owned(), |all, own| all + &own),
    );
    let cell = |row: usize, at: usize| ((row * row * 7 + at * (row + 3) * 5) % 23) as f64 / 4.0;
    let line = |cells: &dyn Fn(usize) -> String| (0..12).map(cells).collect::<Vec<_>>().join(",");
    let data = (0..20)
        .fold(line(&|at| format!("x{at}")), |all, row| all + ";" + &line(&|at| cell(row, at).to_string()));
    let found = fit(&start, &rows(&start, &data)).unwrap();
    assert_eq!((found.guarantee, found.method), (Guarantee::Exact, Method::Elimination));
    for (at, own) in (1..).zip(values(&found).chunks(2)) {
        let product = |a: usize, b: usize| (0..20).map(|row| cell(row, a) * cell(row, b)).sum::<f64>() / 20.0;
        let slope = product(at, at - 1) / product(at - 1, at - 1);
        assert_near(own[0], slope, 1e-6);
        assert_near(own[1], (product(at, at) - slope * product(at, at - 1)).sqrt(), 1e-6);
    }
}

#[test]
fn a_rare_feature_has_an_accurate_error() {
    let model = model("param p = -1\nbool a\nweight exp(10 * p) when a");
    let found = fit_with(
        &model,
        &rows(&model, "a; 0; 0; 0"),
        Training { l2: 0.01, ..Training::default() },
        &Options::default(),
    )
    .unwrap();
    let share = 1.0 / (1.0 + (-10.0 * values(&found)[0]).exp());
    assert_near(
        found.value.parameters[0].std_error.unwrap() * (300.0 * share * (1.0 - share) + 0.01).sqrt(),
        1.0,
        3e-3,
    );
}

#[test]
fn a_scale_may_be_learned_by_its_log() {
    let model = model("param m = 0\nparam l = 0\nreal x\nweight normal(x, m, exp(l))");
    let found = fit(&model, &rows(&model, "x; 1; 5")).unwrap();
    assert_eq!(found.guarantee, Guarantee::Exact);
    assert_near(values(&found)[1], 2f64.ln(), 1e-6);
}

#[test]
fn a_step_at_which_z_diverges_is_rejected() {
    let model = model("param rate = 5\nreal t in [0, inf]\nweight exp(-rate * t)");
    assert_near(values(&fit(&model, &rows(&model, "t; 100; 700; 400")).unwrap())[0] * 400.0, 1.0, 1e-6);
}

#[test]
fn the_written_model_gives_back_both_log_likelihoods_on_any_threads() {
    let truth = model(TRIANGLE);
    let [cases, others] = [1, 2].map(|seed| draws(&truth, 40, seed, |_| 0.1));
    let [one, three] = [1, 3].map(|threads| {
        let options = Options { threads: Some(threads), ..Options::default() };
        let mut learner = Learner::new(&truth, Training::default(), &options).unwrap();
        learner.add(&cases).and_then(|()| learner.hold_out(&others)).unwrap();
        learner.fit().unwrap().value
    });
    assert_eq!(one.parameters, three.parameters);
    let written = model(&format_model(&one.model, Format::Language).unwrap());
    assert_near(one.training.log_likelihood.unwrap(), log_likelihood(&written, &cases), 1e-9);
    assert_near(one.held_out.unwrap().log_likelihood.unwrap(), log_likelihood(&written, &others), 1e-9);
}

#[test]
fn penalised_maxima_balance_the_gradient() {
    let (options, mut zeros) = (Options::default(), 0);
    for text in [TRIANGLE, SPINS] {
        let (truth, cases) = (model(text), draws(&model(text), 200, 3, |_| 0.0));
        let mut plain = Learner::new(&truth, Training::default(), &options).unwrap();
        plain.add(&cases).unwrap();
        for (l1, l2, std_errors) in
            [(0.0, 3.0, true), (2.0, 0.0, true), (25.0, 1.0, true), (12.0, 0.0, false), (1e3, 0.0, true)]
        {
            let found =
                fit_with(&truth, &cases, Training { l1, l2, std_errors, ..Training::default() }, &options)
                    .unwrap();
            assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
            for (own, slope) in
                found.value.parameters.iter().zip(plain.gradient(&values(&found)).unwrap().gradient)
            {
                assert_eq!(own.std_error.is_some(), std_errors && own.value != 0.0);
                match own.value == 0.0 {
                    true => (zeros, _) = (zeros + 1, assert!(slope.abs() <= l1)),
                    false => assert_near(slope, l1 * own.value.signum() + l2 * own.value, 1e-4),
                }
            }
        }
    }
    assert!(zeros > 6);
}

#[test]
fn an_l1_penalty_holds_a_table_with_an_empty_cell() {
    let start = model(
        "param p = 0\nparam q = 0\nparam r = 0\nbool a, b\nweight exp(p) when a\nweight exp(q) when b\nweight exp(r) when a and b",
    );
    let (cases, options) =
        (rows(&start, &("a,b".to_owned() + &";1,0;0,1;1,1".repeat(5))), Options::default());
    let found = fit_with(&start, &cases, Training { l1: 0.5, ..Training::default() }, &options).unwrap();
    // The three conditions make the expected counts 1.5, 4, 4 and 5.5.
    let wanted = [(4.0f64 / 1.5).ln(), (4.0f64 / 1.5).ln(), (5.5f64 * 1.5 / 16.0).ln()];
    values(&found).into_iter().zip(wanted).for_each(|(found, wanted)| assert_near(found, wanted, 1e-6));
}

#[test]
fn a_narrow_part_of_a_mixture_has_the_errors_of_its_own_rows() {
    let truth = model(
        "param m = 0\nparam n = 60\nparam s = 0.01\nreal x\nbool h\nweight if h then normal(x, n, s) else normal(x, m, 5)",
    );
    let cases = draws(&truth, 200, 0, |name| f64::from(name == "h"));
    let count = (0..200).filter(|&row| cases.numbers(row).next() > Some(40.0)).count() as f64;
    let found = fit(&truth, &cases).unwrap();
    let scale = values(&found)[2];
    for (own, rows) in found.value.parameters[1..].iter().zip([count, 2.0 * count]) {
        assert_near(own.std_error.unwrap() / scale * rows.sqrt(), 1.0, 1e-2);
    }
}

#[test]
fn a_hidden_variable_leaves_its_symmetric_start() {
    let truth = model(
        "param a = -2\nparam b = 4\nparam c = -6\nbool h, p, q, r\nweight exp(c) when h\n\
         weight exp(a) when p\nweight exp(a) when q\nweight exp(a) when r\n\
         weight exp(b) when h and p\nweight exp(b) when h and q\nweight exp(b) when h and r",
    );
    let cases = draws(&truth, 500, 0, |name| f64::from(name == "h"));
    let found = fit(&at(&truth, &[0.0; 3]), &cases).unwrap();
    assert!(found.warnings.iter().any(|own| own.contains("no row observes `h`") && own.contains("concave")));
    assert!(found.value.training.log_likelihood.unwrap() >= log_likelihood(&truth, &cases));
}

#[test]
fn sampled_gradients_and_pseudo_likelihood_are_estimates_near_the_exact_fit() {
    let sampling = Options { method: Some(Method::Sampling), ..Options::default() };
    let pseudo = Training { pseudo_likelihood: true, ..Training::default() };
    for (text, missing) in [(TRIANGLE, 0.0), (SPINS, 0.0), (SPINS, 0.2)] {
        let (start, cases) = (at(&model(text), &[0.0; 3]), draws(&model(text), 400, 5, |_| missing));
        let exact = fit(&start, &cases).unwrap();
        let mut others = vec![(fit_with(&start, &cases, Training::default(), &sampling).unwrap(), 1.0)];
        others.extend(
            (missing == 0.0).then(|| (fit_with(&start, &cases, pseudo, &Options::default()).unwrap(), 2.5)),
        );
        for (other, errors) in others {
            assert!(other.guarantee == Guarantee::Estimate && other.value.converged, "{:?}", other.warnings);
            assert_near(
                other.value.training.log_likelihood.unwrap(),
                log_likelihood(&other.value.model, &cases),
                1e-9,
            );
            for (own, exact) in other.value.parameters.iter().zip(&exact.value.parameters) {
                let error = exact.std_error.unwrap();
                assert!((own.value - exact.value).abs() < errors * error, "{own:?} {exact:?}");
                assert!((0.85..1.6).contains(&(own.std_error.unwrap() / error)), "{own:?} {exact:?}");
            }
        }
    }
}

#[test]
fn a_limit_gives_the_best_so_far_as_an_estimate() {
    let (start, cases) = (at(&model(TRIANGLE), &[0.0; 3]), draws(&model(TRIANGLE), 100, 0, |_| 0.0));
    let short = Training { max_passes: 3, ..Training::default() };
    let found = fit_with(&start, &cases, short, &Options::default()).unwrap();
    assert_eq!((found.guarantee, found.value.converged, found.value.passes), (Guarantee::Estimate, false, 3));
    assert!(found.value.training.log_likelihood.unwrap() > log_likelihood(&start, &cases));
    assert!(fit_with(&start, &cases, short, &Options { exact: true, ..Options::default() }).is_err());
}

//! Data that has no fit, or does not fix every parameter.

use sumout::{Guarantee, Learner, Options, Rational, Training, to_f64};

use super::{TRIANGLE, assert_near, fit, fit_with, model, rows, values};

#[track_caller]
fn assert_refused(text: &str, data: &str, words: &[&str]) {
    let model = model(text);
    let message = fit(&model, &rows(&model, data)).map(|found| values(&found)).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_row_outside_the_support_is_named_with_its_constraint() {
    assert_refused(TRIANGLE, "x,y,low; 0.1,0.1,1; 0.9,0.8,1", &["row 2", "`low -> x + y <= 1`"]);
    assert_refused(TRIANGLE, "x,y,low; 1.5,,1", &["row 1", "`x` is 1.5", "[0, 1]"]);
    let ordered = "param a = 0\nreal x, y, z in [0, 1]\nrequire x < y\nrequire y < z\nweight exp(a * x)";
    assert_refused(ordered, "x,y,z; 0.1,,0.3; 0.5,0.4,", &["row 2", "`x < y`"]);
    assert_refused(ordered, "x,y,z; 0.5,,0.4", &["row 1", "no values of its missing cells"]);
    assert_refused(
        "param a = 0\nbool p, q, r\nrequire p -> q\nweight exp(a) when r",
        "p,q,r; 0,,1; 1,0,",
        &["row 2", "`p -> q`"],
    );
}

#[test]
fn a_parameter_that_runs_away_is_named() {
    let coins = "param a = 0\nparam b = 0\nbool p, q\nweight exp(a) when p\nweight exp(b) when q";
    assert_refused(coins, "p,q; 1,0; 0,0; 1,0", &["no maximum", "as `b` runs away to -infinity"]);
    let edge = "param a = 0\nparam b = 0\nreal x, y in [0, 1]\nweight exp(a * x + b * y)";
    assert_refused(edge, "x,y; 1,0.2; 1,0.5", &["as `a` runs away to +infinity"]);
    let separable = "param w = 0\nparam b = 0\nreal x in [0, 1]\nbool up\nweight exp(w * x + b) when up\nweight exp(-w * x / 2)";
    assert_refused(separable, "x,up; 0,0; 0,0; 1,1", &["no maximum", "`w`"]);
    assert_refused(
        "param a = 0\nparam b = -1\nreal x\nweight exp(a * x + b * x^2)",
        "x; 2; 2",
        &["no maximum", "`b`"],
    );
    assert_refused("param p = 0.5\nbool a\nweight if a then p else 1 - p", "a; 0; 0", &["no maximum", "`p`"]);
    assert_refused(
        "param m = 0\nparam s = 1\nreal x\nweight normal(x, m, s)",
        "x; 3; 3",
        &["no maximum", "`s`"],
    );
    // A far start must not hide it, and nor must missing cells.
    assert_refused(&coins.replace("b = 0", "b = -60"), "p,q; 1,0; 0,0; 1,0", &["`b` runs away to -infinity"]);
    let nested = "param p = 0\nparam q = 0\nbool a, b\nweight exp(p) when a\nweight exp(q) when a and b";
    assert_refused(nested, "a,b; 1,1; 1,1; 0,0; 0,1; 1,; ,0", &["`q` runs away to +infinity and `p` runs"]);

    let (model, options) = (model(coins), Options::default());
    let cases = rows(&model, "p,q; 1,0; 0,0; 1,0");
    assert!(
        fit_with(&model, &cases, Training { std_errors: false, ..Training::default() }, &options).is_err()
    );
    let held = fit_with(&model, &cases, Training { l2: 1e-3, ..Training::default() }, &options).unwrap();
    let b = values(&held)[1];
    assert_near(3.0 / (1.0 + (-b).exp()) / -b, 1e-3, 1e-8);
}

#[test]
fn a_real_far_from_zero_is_fitted_as_its_distance_from_the_centre_is() {
    let data = "x, up; 1700000001.5, 0; 1699999999, 1; 1700000000.5, 1; 1699999999, 0";
    let curved = model("param m = 0\nparam s = 1\nreal x\nbool up\nweight normal(x, m, s)");
    let found = fit(&curved, &rows(&curved, data)).unwrap();
    assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
    assert_near(values(&found)[0] - 1.7e9, 0.0, 1e-5);
    assert_near(values(&found)[1], 1.125f64.sqrt(), 1e-6);
    for weight in ["exp(a * x + b * x^2)", "exp(a + b * x) when up"] {
        let text =
            format!("param a = 0\nparam b = 0\nreal x in [1699999990, 1700000010]\nbool up\nweight {weight}");
        let [written, centred] =
            [text.clone(), text.replace("* x", "* (x - 1700000000)")].map(|own| model(&own));
        let cases = rows(&written, data);
        let [found, wanted] = [&written, &centred].map(|own| fit(own, &cases).unwrap());
        assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
        let [own, other] = [&found, &wanted].map(|own| &own.value.parameters[1]);
        assert_near(own.value, other.value, 1e-6);
        assert_near(own.std_error.unwrap(), other.std_error.unwrap(), 1e-3);
        // The fitted model keeps the digits that doubles would lose.
        let (exact, times) = (&found.value.model.parameters, if weight.contains('^') { 2 } else { 1 });
        let centred = &exact[0] + &exact[1] * Rational::from(times * 1_700_000_000i64);
        assert_near(to_f64(&centred), values(&wanted)[0], 1e-6);
        let penalised =
            fit_with(&written, &cases, Training { l2: 1.0, ..Training::default() }, &Options::default());
        assert!(penalised.unwrap_err().to_string().contains("`(x - 1700000000)`"));
    }
}

/// Six rows of `x`, a step apart, with `y` and `up`.
fn line(from: f64, step: f64) -> String {
    let row = |(at, y): (i32, f64)| format!(";{},{y},{}", from + step * f64::from(at), at % 2);
    (0..).zip([0.0, 3.5, 5.5, 9.5, 11.5, 15.0]).map(row).fold("x,y,up".to_owned(), |all, own| all + &own)
}

fn regression(mean: &str) -> sumout::Model {
    let extra = if mean.contains('c') { "param c = 0" } else { "" };
    model(&format!(
        "param m = 0\nparam s = 1\nparam t = 1\nparam a = 0\nparam b = 0\n{extra}\nreal x, y\nbool up\n\
         weight normal(x, m, s)\nweight normal(y, {mean}, t)"
    ))
}

#[test]
fn a_regression_on_a_real_far_from_zero_is_least_squares() {
    let (start, slope) = (regression("a + b * x"), 51.5 / 17.5);
    let deviation = ((152.5 - slope * 51.5) / 6f64).sqrt();
    for (from, step) in [(400.0, 1.0), (2e3, 1.0), (1e6, 1.0), (1e7, 1.0), (1.7e9, 1.0), (1.7e9, 86400.0)] {
        let found = fit(&start, &rows(&start, &line(from, step))).unwrap();
        assert_eq!(found.guarantee, Guarantee::Exact, "{from}: {:?}", found.warnings);
        let wanted = [deviation, 7.5 - slope * (from / step + 2.5), slope / step];
        values(&found)[2..].iter().zip(wanted).for_each(|(own, wanted)| assert_near(own / wanted, 1.0, 1e-6));
        assert_near(found.value.parameters[4].std_error.unwrap() * step * 17.5f64.sqrt(), deviation, 1e-3);
    }
    for mean in ["a + b * x + c * x^2", "(if up then a else c) + b * x"] {
        let start = regression(mean);
        let [near, far] = [0.0, 1.7e9].map(|from| fit(&start, &rows(&start, &line(from, 1.0))).unwrap());
        assert_eq!(far.guarantee, Guarantee::Exact, "{mean}: {:?}", far.warnings);
        assert_near(values(&far)[2], values(&near)[2], 1e-6);
    }
}

#[test]
fn a_regression_that_is_not_centred_is_never_exact_far_from_zero() {
    let start = regression("a + exp(b) * x");
    for from in [1e6, 1.7e9] {
        match fit(&start, &rows(&start, &line(from, 1.0))) {
            Ok(found) => assert!(!found.value.converged, "{:?}", values(&found)),
            Err(error) => assert!(error.to_string().contains("`(x - "), "{error}"),
        }
    }
    let advised = regression("a + exp(b) * (x - 1700000002)");
    let found = fit(&advised, &rows(&advised, &line(1.7e9, 1.0))).unwrap();
    assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
    assert_near(values(&found)[4].exp(), 51.5 / 17.5, 1e-6);
}

#[test]
fn a_start_that_is_far_from_the_centred_rows_is_moved_to_them() {
    let start = model("param a = 0\nparam b = -1\nreal x\nweight exp(a * x + b * x^2)");
    for (from, step) in [(1.7e9, 86400.0), (1e7, 1.0)] {
        let data = (0..6).fold("x".to_owned(), |all, at| format!("{all};{}", from + step * f64::from(at)));
        let (found, variance) = (fit(&start, &rows(&start, &data)).unwrap(), step * step * 17.5 / 6.0);
        assert_eq!(found.guarantee, Guarantee::Exact, "{:?}", found.warnings);
        assert_near(values(&found)[0] * variance / (from + 2.5 * step), 1.0, 1e-6);
        assert_near(values(&found)[1] * variance, -0.5, 1e-6);
    }
}

#[test]
fn a_mean_with_few_digits_to_spare_has_its_standard_error() {
    let start = model("param m = 0\nparam s = 1\nreal x\nweight normal(x, m, s)");
    let data = [-1.25, 0.5, 0.25, 2.0, -0.75, -0.75].map(|own| (1e12 + own).to_string()).join(";");
    let found = fit(&start, &rows(&start, &format!("x;{data}"))).unwrap();
    for (own, rows) in found.value.parameters.iter().zip([6f64, 12.0]) {
        assert_near(own.std_error.unwrap() * rows.sqrt(), (7f64 / 6.0).sqrt(), 1e-2);
    }
}

#[test]
fn a_mean_far_from_zero_is_no_scale_that_collapses() {
    let model = model("param m = 0\nparam s = 1\nreal x\nweight normal(x, m, s)");
    for seed in 1..12 {
        let offsets = (0..300).map(|row| f64::from((row * row + 7 * seed) * seed % 601) - 300.25);
        let data = offsets.clone().fold("x".to_owned(), |all, own| format!("{all};{}", 1.7e9 + own));
        let found = fit(&model, &rows(&model, &data)).unwrap();
        assert!((values(&found)[0] - 1.7e9 - offsets.sum::<f64>() / 300.0).abs() < 1e-3, "seed {seed}");
    }
}

#[test]
fn a_part_of_a_mixture_that_dies_out_is_no_maximum() {
    let parts = "param m = 0\nparam n = 1000\nparam s = 1\nreal x\n";
    let switched = "bool z\nweight if z then normal(x, m, s) else normal(x, n, 1)\n";
    for (rest, name) in [
        (format!("{switched}param p = 0.5\nweight if z then p else 1 - p"), "`p`"),
        (format!("{switched}param a = 0\nweight exp(a) when z"), "`a`"),
        ("param p = 0.5\nweight p * normal(x, m, s) + (1 - p) * normal(x, n, 1)".to_owned(), "`p`"),
    ] {
        assert_refused(&format!("{parts}{rest}"), "x; -1; 0.5; 2; 3; 0; 1", &["no maximum", name]);
    }
}

#[test]
fn a_maximum_close_to_the_edge_is_still_found() {
    let model = model("param a = 0\nreal x in [0, 1]\nweight exp(a * x)");
    assert_near(values(&fit(&model, &rows(&model, "x; 0.99999")).unwrap())[0], 1e5, 1e-5);
}

#[test]
fn a_plateau_is_no_flat_direction() {
    for (start, weight, wanted) in [(0, "p^3", 2f64.ln().cbrt()), (-50, "p", 2f64.ln()), (90, "p", 2f64.ln())]
    {
        let model = model(&format!("param p = {start}\nbool a\nweight exp({weight}) when a"));
        assert_near(values(&fit(&model, &rows(&model, "a; 1; 0; 1")).unwrap())[0], wanted, 1e-6);
    }
}

#[test]
fn directions_that_the_data_cannot_see_stay_at_their_start() {
    let model = model(
        "param a = 1\nparam b = 3\nparam c = 0\nparam idle = 7\nbool p, q\n\
         weight exp(a) when p\nweight exp(2 * b) when not p\nweight exp(c) when q",
    );
    for std_errors in [true, false] {
        let training = Training { std_errors, ..Training::default() };
        let found = fit_with(&model, &rows(&model, "p,q; 1,0; 0,0; 1,1; 1,0"), training, &Options::default())
            .unwrap();
        let [a, b, c, idle] = values(&found)[..] else { unreachable!() };
        assert_eq!(found.guarantee, Guarantee::Exact);
        for (found, wanted) in [(a - 2.0 * b, 3f64.ln()), (2.0 * a + b, 5.0), (c, -3f64.ln()), (idle, 7.0)] {
            assert_near(found, wanted, 1e-6);
        }
        let errors: Vec<_> = found.value.parameters.iter().map(|own| own.std_error).collect();
        assert_eq!(errors.iter().map(Option::is_some).collect::<Vec<_>>(), [false, false, std_errors, false]);
        errors[2].iter().for_each(|&error| assert_near(error, (4.0f64 / 3.0).sqrt(), 1e-3));
        assert!(found.warnings.iter().any(|own| own.contains("`a`, `b`, `idle`")), "{:?}", found.warnings);
    }
}

#[test]
fn models_that_cannot_be_learned_say_why() {
    assert_refused("real x in [0, 1]", "x; 0.5", &["nothing to learn"]);
    assert_refused("param t = 0.5\nreal x in [0, 1]\nweight 2 when x < t", "x; 0.5", &["`t`", "`x < t`"]);
    assert_refused("param a = 0\nreal x\nweight exp(a * x^2)", "x; 1; 2", &["starting values", "diverges"]);
    let steep = "param a = -1\nreal x\nweight exp(-x + a * exp(-x))";
    assert_refused(steep, "x; -1; 0; 3", &["unbounded", "`real x in [-5, 7]`"]);
    assert_refused(TRIANGLE, "x,y; ,", &["no row"]);
}

#[test]
fn going_back_along_flat_directions_leaves_no_gradient() {
    let parameters: String = (0..6).map(|at| format!("param p{at} = 0\n")).collect();
    let weights = "bool v0,v1\n\
         require v0 or v1\n\
         weight exp(10*p0) when not v1\n\
         weight exp(10*p1) when not v1\n\
         weight exp(1*p2) when not v0 or not v1\n\
         weight exp(10*p3) when not v0 or not v1\n\
         weight exp(-1*p3) when v0\n\
         weight exp(1*p4) when v0 or v1\n\
         weight exp(2*p4) when not v1 and v0\n\
         weight exp(-1*p5) when not v1\n\
         weight exp(1*p5) when not v0 or v1";
    let (model, options) = (model(&(parameters + weights)), Options::default());
    let counts = [(",1", 11), ("0,", 9), ("1,1", 4), ("0,1", 17), ("1,0", 2), ("1,", 2), (",0", 1)];
    let data =
        counts.iter().fold("v0,v1".to_owned(), |text, (row, count)| text + &format!(";{row}").repeat(*count));
    let (cases, mut learner) =
        (rows(&model, &data), Learner::new(&model, Training::default(), &options).unwrap());
    learner.add(&cases).unwrap();
    let gradient = learner.gradient(&values(&fit(&model, &cases).unwrap())).unwrap().gradient;
    assert!(gradient.iter().all(|slope| slope.abs() < 1e-4), "{gradient:?}");
}

#[test]
fn a_saddle_beside_a_far_real_does_not_pass_for_a_maximum() {
    let text = "param m = 0\nparam s = 1\nparam a = 0\nparam b = 0\nparam c = 0\nparam t = 1\nreal x, y\n\
                weight normal(x, m, s)\nweight normal(y, a + b * c * x, t)";
    let rows =
        [0.0, 3.5, 5.5, 9.5, 11.5, 15.0].iter().zip(1_700_000_000..).map(|(y, x)| format!("; {x},{y}"));
    assert_refused(text, &format!("x,y{}", String::from_iter(rows)), &["far from zero", "(x - 17000000"]);
}

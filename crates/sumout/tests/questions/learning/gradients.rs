//! The log-likelihood and its gradient at given parameters.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout::{Learner, Options, Training, to_f64};

use super::{SPINS, TRIANGLE, assert_near, at, draws, log_likelihood, model, rows};

const LOG_LINEAR: [&str; 5] = [
    TRIANGLE,
    SPINS,
    "param u = 1\nparam v = 2\nreal x, y, z in [0, 1]\nweight exp(-u * (x - y)) when x > y\n\
     weight exp(-v * (z - y)^2) when z > y\nweight exp(-u * z) * (1 + x)",
    "param u = 0.8\nparam v = -0.6\nparam w = 0.3\nreal x in [-1, 2]\nreal y in [0, 1]\n\
     weight exp(u * x^3 + v * exp(x))\nweight exp(w * x * y^2) when y < x",
    "param u = 0.5\nparam v = -1\nreal x, y, z in [0, 1]\nrequire x + y + z <= 2\nweight exp(u * x + v * (y - z))",
];

const OTHERS: [&str; 9] = [
    "param c = 0.5\nparam s = 2\nreal x in [0, 3]\nreal y\nbool a\nweight normal(y, if a then c * x else 1, s)",
    "param c = 0.5\nreal x, y\nweight normal(x, c * y, 1) * normal(y, 1 - x, 2)",
    "param c = 0.5\nreal x in [0, inf]\nweight normal(x, c, 1)",
    "param m = 1\nparam s = 2\nparam c = 0.3\nreal x, y\nbool a, b\nrequire a or b\nweight 3 when b\nweight normal(x, m, s) when a\n\
     weight normal(x, -1, 0.5) when not a\nweight normal(y, (if b then 2 else -1) * c * x + 1, 1)\nweight exp(c) when a",
    "param m = 1\nparam s = 2\nparam slope = 0.5\nreal x, y\nweight normal(x, m, s) * normal(y, slope * x, 1)",
    "param p = 0.3\nparam q = 1.5\nbool a, b\nweight if a then p else 1 - p\nweight (q^2 + p) when a and b\nweight exp(p * q) when b",
    "param t = 0.7\nparam u = 0.2\nreal x, y in [0, 1]\nweight 1 + t * x * y + u^2 * y\nweight exp(t * x)",
    "param p = 0.4\nparam m = -1\nreal x\nbool a\nweight p * normal(x, m, 1) + (1 - p) * normal(x, 2, 1)\nweight 2 when a",
    "param r = 1.2\nparam g = 0.4\nreal x in [0, 2]\nenum k in {l, m, n}\nweight exp(-exp(r) * x + (x - g)^2 / (1 + r)) when k != m",
];

#[test]
fn gradients_are_the_differences_of_what_inference_gives() {
    let options = Options::default();
    for (text, seed) in LOG_LINEAR.iter().chain(&OTHERS).zip(0..) {
        let model = model(text);
        let point: Vec<_> = model.parameters.values().map(to_f64).collect();
        for missing in [0.0, 0.3] {
            let cases = draws(&model, 5, seed, |_| missing);
            let mut learner = Learner::new(&model, Training::default(), &options).unwrap();
            learner.add(&cases).unwrap();
            let found = learner.gradient(&point).unwrap();
            assert_near(found.log, log_likelihood(&model, &cases), 1e-9);
            for (parameter, slope) in found.gradient.iter().enumerate() {
                let [above, below] = [1e-4, -1e-4].map(|step| {
                    let mut moved = point.clone();
                    moved[parameter] += step;
                    log_likelihood(&at(&model, &moved), &cases)
                });
                // Central differences leave the square of their step.
                assert_near(*slope, (above - below) / 2e-4, 2e-6);
            }
        }
    }
}

#[test]
fn a_gradient_is_in_the_parameters_as_written_when_features_are_centred() {
    let (model, options) = (
        model("param a = 0\nparam b = 0\nreal x in [999, 1001]\nweight exp(a * x + b * x^2)"),
        Options::default(),
    );
    let mut learner = Learner::new(&model, Training::default(), &options).unwrap();
    learner.add(&rows(&model, "x; 999.5; 1001")).unwrap();
    let found = learner.gradient(&[0.0, 0.0]).unwrap().gradient;
    assert_near(found[0], 0.5, 1e-8);
    assert_near(found[1], 999.5 * 999.5 + 1001.0 * 1001.0 - 2.0 * (1e6 + 1.0 / 3.0), 1e-8);
}

#[test]
fn log_linear_likelihoods_are_concave_along_random_lines() {
    let (options, mut random) = (Options::default(), Xoshiro256PlusPlus::seed_from_u64(1));
    for text in LOG_LINEAR {
        let model = model(text);
        let mut learner = Learner::new(&model, Training::default(), &options).unwrap();
        learner.add(&draws(&model, 20, 0, |_| 0.0)).unwrap();
        for _ in 0..3 {
            let line: Vec<[f64; 2]> =
                model.parameters.iter().map(|_| [(); 2].map(|()| random.random_range(-2.0..2.0))).collect();
            let along = |length: f64| {
                let found = learner
                    .gradient(&line.iter().map(|[from, by]| from + length * by).collect::<Vec<_>>())
                    .unwrap();
                (found.log, found.gradient.iter().zip(&line).map(|(slope, [_, by])| slope * by).sum::<f64>())
            };
            for pair in [-1.0, -0.5, 0.0, 0.5, 1.0].map(along).windows(2) {
                let chord = (pair[1].0 - pair[0].0) / 0.5;
                assert!(pair[0].1 > chord && chord > pair[1].1, "{text}: {pair:?}");
            }
        }
    }
}

#[test]
fn rows_on_a_boundary_and_defined_reals_count_as_in_decimals() {
    let options = Options::default();
    let defined =
        "param a = 0.5\nreal x, y in [0, 1]\nreal total\nrequire total == x + 2 * y\nweight exp(a * total^2)";
    for (text, data) in
        [(TRIANGLE, "x,y,low; 0.7,0.3,1; 0.1,0.9,1; 0.35,0.65,0"), (defined, "x,y; 0.1,0.2; 0.9,")]
    {
        let model = model(text);
        let (cases, mut learner) =
            (rows(&model, data), Learner::new(&model, Training::default(), &options).unwrap());
        learner.add(&cases).unwrap();
        let found = learner.gradient(&model.parameters.values().map(to_f64).collect::<Vec<_>>()).unwrap();
        assert_near(found.log, log_likelihood(&model, &cases), 1e-9);
    }
}

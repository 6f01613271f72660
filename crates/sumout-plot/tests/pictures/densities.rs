//! Curves against closed forms, and histograms against counts.

use sumout::{Cases, Model, Observation, Options, VarId};
use sumout_plot::{Kind, Plot};

use crate::drawing::{Drawing, Point};
use crate::{assert_near, attempt, draw, model, names};

/// The points of the curve of a panel, in the units of its axes.
fn curve(panel: &Drawing) -> Vec<Point> {
    let scales = [0, 1].map(|axis| panel.scale(axis));
    panel.parts("density")[0].lines()[0]
        .iter()
        .map(|point| [0, 1].map(|axis| scales[axis].value(point[axis])))
        .collect()
}

fn area(curve: &[Point]) -> f64 {
    curve.windows(2).map(|pair| (pair[1][0] - pair[0][0]) * (pair[0][1] + pair[1][1]) / 2.0).sum()
}

#[test]
fn a_normal_density_is_drawn_true() {
    let points = curve(&draw(&model("real x\nweight normal(x, 5, 2)"), &[], Plot::default()).of("x"));
    for [x, density] in &points {
        assert_near(*density, (-(x - 5.0).powi(2) / 8.0).exp() / (8.0 * std::f64::consts::PI).sqrt(), 5e-4);
    }
    assert_near(area(&points), 1.0, 0.003);
}

#[test]
fn jumps_are_upright_and_a_narrow_spike_is_found() {
    let spiked = model("real x in [0, 1]\nweight 6 when 0.612 < x < 0.616");
    let points = curve(&draw(&spiked, &[], Plot::default()).of("x"));
    let wanted = [
        [0.0, 0.0],
        [0.0, 1.0],
        [0.612, 1.0],
        [0.612, 6.0],
        [0.616, 6.0],
        [0.616, 1.0],
        [1.0, 1.0],
        [1.0, 0.0],
    ];
    assert_eq!(points.len(), wanted.len() + 2);
    for (found, [x, weight]) in points[1..].iter().zip(wanted) {
        assert_near(found[0], x, 5e-4);
        assert_near(found[1], weight / 1.02, 0.01);
    }
}

#[test]
fn a_sum_of_reals_is_estimated_and_says_so() {
    let sum = model("real x, y in [0, 1]\nreal s\nrequire s == x + y");
    let plot = Plot { variables: &names("s"), ..Plot::default() };
    let drawing = draw(&sum, &[], plot);
    assert!(drawing.says("Estimated") && drawing.says("draws stands for s"));
    curve(&drawing.of("s"))
        .iter()
        .for_each(|[s, density]| assert_near(*density, 1.0 - (s - 1.0).abs(), 0.08));
    assert!(
        attempt(&sum, &[], plot, &Options { exact: true, ..Options::default() })
            .unwrap_err()
            .is_out_of_budget()
    );
}

/// Rows of `x` and `a`.
fn rows(model: &Model, cells: &[(Option<&str>, Option<u32>)]) -> [Cases; 1] {
    let mut cases = Cases::new(&model.variables, &[VarId(0), VarId(1)]).unwrap();
    for (x, a) in cells {
        cases.add_row();
        x.iter()
            .for_each(|x| cases.observe(0, Observation::Value(sumout::parse_rational(x).unwrap())).unwrap());
        a.iter().for_each(|&a| cases.observe(1, Observation::State(a)).unwrap());
    }
    [cases]
}

#[test]
fn data_are_counted_where_they_agree_with_what_is_given() {
    let model = model("real x in [0, 1]\nbool a");
    let cells = [
        (Some("0"), Some(0)),
        (Some("0.6"), Some(1)),
        (Some("0.7"), None),
        (Some("1"), Some(1)),
        (None, Some(1)),
    ];
    let plot = Plot { data: &rows(&model, &cells), ..Plot::default() };
    let drawing = draw(&model, &[], plot);
    let (x, a) = (drawing.of("x"), drawing.of("a"));
    let bins = x.parts("data");
    assert_eq!(bins.len(), 3);
    for (bin, [start, density]) in bins.iter().zip([[0.0, 1.25], [0.6, 2.5], [0.8, 1.25]]) {
        assert_near(x.scale(0).value(bin.corner()[0]), start, 0.001);
        assert_near(x.scale(1).value(bin.corner()[1]), density, 0.01);
    }
    assert_near(a.parts("data")[1].size()[0] / a.parts("bar")[1].size()[0], 0.75 / 0.5, 0.01);
    assert!(drawing.says("data: 5 rows"));
    assert!(draw(&model, &["a"], plot).says("data: 4 of 5 rows"));
    assert!(draw(&model, &["not (x > 0.65)", "a"], plot).says("data: 2 of 5 rows"));
    crate::assert_refused(&model, Plot { kind: Some(Kind::Network), ..plot }, "under `densities`");
}

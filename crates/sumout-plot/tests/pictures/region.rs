//! Outlines against known corners, and colours against closed forms.

use sumout::{Forms, Method, Options, Rule, RuleKind, VarId};
use sumout_plot::{Kind, Plot};

use crate::drawing::{Drawing, Point};
use crate::{assert_refused, attempt, draw, model, names};

fn region(text: &str) -> Drawing {
    draw(&model(text), &[], Plot { variables: &names("x y"), ..Plot::default() })
}

fn place(drawing: &Drawing, point: Point) -> Point {
    [0, 1].map(|axis| drawing.scale(axis).pixel(point[axis]))
}

/// The outline turns at these points, to within a pixel, and nowhere else.
#[track_caller]
fn assert_corners(drawing: &Drawing, corners: &[Point]) {
    let wanted: Vec<_> = corners.iter().map(|&corner| place(drawing, corner)).collect();
    let rings = drawing.parts("support")[0].lines();
    let is_among = |a: &Point, all: &[Point]| all.iter().any(|b| (a[0] - b[0]).hypot(a[1] - b[1]) < 1.0);
    assert!(
        wanted.iter().all(|corner| is_among(corner, &rings.concat())),
        "{rings:?} lack one of {wanted:?}"
    );
    // A ring may start anywhere on a side.
    let mut turns = rings.iter().flat_map(|ring| &ring[1..ring.len() - 1]);
    assert!(turns.all(|turn| is_among(turn, &wanted)), "{rings:?} has more than {wanted:?}");
}

/// The densities between which the key puts the colour at a point; `None` where there is no colour.
fn reading(drawing: &Drawing, point: Point) -> Option<[f64; 2]> {
    let band = drawing.parts("band").into_iter().rfind(|band| band.covers(place(drawing, point)))?;
    let at = drawing.parts("scale").iter().position(|swatch| swatch.get("fill") == band.get("fill")).unwrap();
    let texts = drawing.elements.iter().filter(|own| own.tag == "text");
    let labels: Vec<f64> =
        texts.skip_while(|own| own.text != "density").filter_map(|own| own.text.parse().ok()).collect();
    Some([labels[at], labels[at + 1]])
}

/// Over the unit square.
#[track_caller]
fn assert_density(drawing: &Drawing, tolerance: f64, density: impl Fn(f64, f64) -> f64) {
    for at in 0..150 {
        let [x, y] = [0.754_877, 0.569_840].map(|step| 0.01 + 0.9 * (f64::from(at) * step).fract());
        let wanted = density(x, y);
        if [-0.003, 0.003].iter().all(|by| {
            (density(x + by, y) - wanted).abs() < 0.1 && (density(x + by, y) == 0.0) == (wanted == 0.0)
        }) {
            let found = reading(drawing, [x, y]);
            let is_right = found.map_or(wanted == 0.0, |[low, high]| {
                wanted > 0.0 && (low - tolerance..=high + tolerance).contains(&wanted)
            });
            assert!(is_right, "{found:?} at {x}, {y}, not {wanted}");
        }
    }
}

#[test]
fn a_discrete_variable_is_summed_out_and_a_jump_is_sharp() {
    let drawing =
        region("real x, y in [0, 1]\nbool a\nrequire a -> x + y <= 1\nweight x + y when x + y <= 1");
    assert_corners(&drawing, &[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]);
    assert_density(&drawing, 0.01, |x, y| if x + y <= 1.0 { 2.0 * (x + y) } else { 1.0 } * 6.0 / 7.0);
}

#[test]
fn a_real_is_integrated_out_and_the_support_is_projected() {
    let drawing = region("real x, y, z in [0, 1]\nrequire x + y + z < 1");
    assert_corners(&drawing, &[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]);
    assert_density(&drawing, 0.01, |x, y| 6.0 * (1.0 - x - y).max(0.0));
}

#[test]
fn holes_and_small_islands_are_outlined() {
    let drawing = region(
        "real x, y in [0, 1]\nrequire (x < 0.5 and max(abs(x - 0.25), abs(y - 0.5)) > 0.1) or (x > 0.9 and y < 0.5) \
         or (0.7 < x < 0.71 and 0.8 < y < 0.81)",
    );
    let boxes = [[0.0, 0.5, 0.0, 1.0], [0.15, 0.35, 0.4, 0.6], [0.9, 1.0, 0.0, 0.5], [0.7, 0.71, 0.8, 0.81]];
    assert_corners(&drawing, &boxes.map(|[a, b, c, d]| [[a, c], [a, d], [b, c], [b, d]]).concat());
    let is_filled = |point| drawing.parts("band")[0].covers(place(&drawing, point));
    assert_eq!(
        [[0.05, 0.5], [0.25, 0.5], [0.705, 0.805], [0.6, 0.5]].map(is_filled),
        [true, false, true, false]
    );
    assert!(drawing.says("uniform density 1.9604"));
}

#[test]
fn a_defined_real_has_a_region_unless_the_other_fixes_it() {
    let drawing = region("real x, z in [0, 1]\nreal y\nrequire y == x + 2 * z");
    assert_corners(&drawing, &[[0.0, 0.0], [0.0, 2.0], [1.0, 1.0], [1.0, 3.0]]);
    assert!(drawing.says("uniform density 0.5"));
    assert_refused(
        &model("real x in [0, 1]\nreal y\nrequire y == 2 * x"),
        Plot::default(),
        "no joint density",
    );
}

#[test]
fn a_density_too_small_for_doubles_is_still_in_the_support() {
    let drawing = region(
        "real x, y in [0, 1]\nweight exp(-2000 * abs(y - 0.5) ) when x < 0.5\nweight 0.001 when x >= 0.5",
    );
    assert_corners(&drawing, &[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]);
}

#[test]
fn an_estimate_keeps_the_edges_of_the_constraints() {
    let options = Options { method: Some(Method::Sampling), ..Options::default() };
    let mut ruled = model("real x, y in [0, 1]\nweight 2 + y");
    let mut forms = Forms::default();
    forms.push(&[(VarId(0), 1.0), (VarId(1), -1.0)], 0.0);
    ruled.rules.push(Rule { label: String::new(), kind: RuleKind::AtMost, forms });
    for model in [model("real x, y in [0, 1]\nrequire x < y\nweight 2 + y"), ruled] {
        let plot = Plot { kind: Some(Kind::Region), ..Plot::default() };
        let drawing = Drawing::parse(&attempt(&model, &[], plot, &options).unwrap().value.svg);
        assert!(drawing.parts("support").is_empty());
        assert_density(&drawing, 0.2, |x, y| if x < y { 0.75 * (2.0 + y) } else { 0.0 });
    }
}

#[test]
fn a_negative_density_has_a_colour_of_its_own() {
    let drawing = region("real x, y in [0, 1]\nweight x + y - 0.9");
    assert_corners(&drawing, &[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]);
    let is_negative = |point| drawing.parts("negative")[0].covers(place(&drawing, point));
    assert_eq!([[0.44, 0.45], [0.46, 0.45]].map(is_negative), [true, false]);
}

//! Pictures are parsed and read as a person would, by their labels, and held to known values.

mod densities;
mod drawing;
mod intervals;
mod network;
mod region;

use sumout::{Answer, Evidence, Format, Guarantee, Method, Model, Options, Query, Result};
use sumout_plot::{Kind, Picture, Plot};

use crate::drawing::Drawing;

fn model(text: &str) -> Model {
    sumout::parse_model(text, Format::Language).unwrap()
}

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

fn attempt(model: &Model, given: &[&str], plot: Plot, options: &Options) -> Result<Answer<Picture>> {
    let mut model = model.clone();
    let condition = |text: &&str| Query {
        label: text.to_string(),
        expression: sumout::parse_formula(&mut model, text).unwrap(),
    };
    let given: Vec<_> = given.iter().map(condition).collect();
    plot.draw(&model, &Evidence::default(), &given, options)
}

#[track_caller]
fn draw(model: &Model, given: &[&str], plot: Plot) -> Drawing {
    Drawing::parse(&attempt(model, given, plot, &Options::default()).unwrap().value.svg)
}

#[track_caller]
fn assert_refused(model: &Model, plot: Plot, wanted: &str) {
    let message = attempt(model, &[], plot, &Options::default()).unwrap_err().to_string();
    assert!(message.contains(wanted), "{message}");
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, tolerance: f64) {
    assert!((found - wanted).abs() <= tolerance, "{found}, not {wanted}");
}

#[test]
fn the_default_suits_the_model_and_the_variables() {
    let hybrid = "real x, y, z in [0, 1]\nbool a";
    for (text, named, kind) in [
        ("bool a, b", "", Kind::Network),
        ("real x in [0, 1]", "", Kind::Densities),
        ("real x, y in [0, 1]\nbool a", "", Kind::Region),
        (hybrid, "", Kind::Network),
        (hybrid, "a", Kind::Network),
        (hybrid, "z x", Kind::Region),
        (hybrid, "x y a", Kind::Densities),
        ("real a, b, c, d, e, f, g, h, i, j, k, l, m in [0, 1]", "", Kind::Intervals),
    ] {
        let plot = Plot { variables: &names(named), ..Plot::default() };
        assert_eq!(
            attempt(&model(text), &[], plot, &Options::default()).unwrap().value.kind,
            kind,
            "{text}: {named}"
        );
    }
}

#[test]
fn every_picture_says_whether_it_is_exact() {
    let model = model("real x, y in [0, 1]\nrequire x < y");
    let sampling = Options { method: Some(Method::Sampling), ..Options::default() };
    for &kind in Kind::ALL {
        let plot = Plot { kind: Some(kind), ..Plot::default() };
        assert!(draw(&model, &[], plot).says("Exact, by"));
        let answer = attempt(&model, &[], plot, &sampling).unwrap();
        let drawing = Drawing::parse(&answer.value.svg);
        assert!(
            answer.guarantee == Guarantee::Estimate
                && drawing.says("Estimated, by")
                && !drawing.says("Exact")
        );
    }
}

#[test]
fn the_text_of_users_stays_text_and_on_the_page() {
    let markup = "</text><script>&\"'\u{0}\u{1b}\u{202e}\u{ffff}";
    let (long, wide) = ("W".repeat(5000), "天気予報".repeat(40));
    let mut model = Model::default();
    let states = sumout::Domain::labelled([markup, &long, &wide]).unwrap();
    model.variables.add(&long, states).unwrap();
    for name in [markup, &wide] {
        model.variables.add(name, sumout::Domain::real(Some(0.into()), Some(1.into()))).unwrap();
    }
    for &kind in Kind::ALL {
        let drawing = draw(&model, &[], Plot { kind: Some(kind), title: Some(&wide), ..Plot::default() });
        assert!(drawing.says("</text><scr"), "{kind:?}");
        for text in drawing.elements.iter().filter(|element| element.tag == "text") {
            // A W is 0.94 of the font's size, and an ideograph all of it.
            let least = 0.94 * 11.0 * text.text.matches(|own| "W天気予報".contains(own)).count() as f64;
            assert!(
                least < drawing.size[0] - 40.0 && (least < 450.0 || text.text.starts_with('天')),
                "{}",
                text.text
            );
        }
    }
}

#[test]
fn the_picture_is_the_same_on_any_number_of_threads() {
    let model = model("real x, y, z in [0, 1]\nrequire x + y + z < 1");
    let plot = Plot { variables: &names("x y"), ..Plot::default() };
    let on = |threads| {
        attempt(&model, &[], plot, &Options { threads: Some(threads), ..Options::default() }).unwrap().value
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn the_predicted_cost_and_not_the_clock_chooses_draws() {
    let model = model("real w, x, y, z in [0, 1]\nrequire max(w, x, y, z) - min(w, x, y, z) < 0.6 + x / 4");
    let facts = sumout::Inference::new(&model, &Evidence::default(), &Options::default()).explain().unwrap();
    // Exact slices would end in a ninth of this, but they are allowed a tenth.
    let time_limit = std::time::Duration::from_secs_f64(9e-6 * facts.value.operations);
    let options = Options { time_limit, ..Options::default() };
    let answer =
        attempt(&model, &[], Plot { variables: &names("x y"), ..Plot::default() }, &options).unwrap();
    assert!(answer.guarantee == Guarantee::Estimate && !answer.value.svg.contains("cut the exact"));
}

#[test]
fn what_cannot_be_drawn_is_refused_with_the_reason() {
    let hybrid = model("real x, y, z in [0, 1]\nbool a");
    let of = |kind, variables| Plot { kind: Some(kind), variables, ..Plot::default() };
    let (discrete, unknown) = (names("x a"), names("w"));
    assert_refused(&hybrid, of(Kind::Region, &[]), "two reals");
    assert_refused(&hybrid, of(Kind::Region, &discrete), "two reals");
    assert_refused(&hybrid, of(Kind::Intervals, &discrete), "`a` is discrete");
    assert_refused(&hybrid, of(Kind::Network, &unknown), "no variable `w`");
    assert_refused(&Model::default(), Plot::default(), "no variables");
    assert_refused(&model("bool a\nrequire a and not a"), Plot::default(), "zero mass");

    let options = Options::default();
    options.monitor.interrupt();
    assert_eq!(attempt(&hybrid, &[], Plot::default(), &options), Err(sumout::Error::Interrupted));
}

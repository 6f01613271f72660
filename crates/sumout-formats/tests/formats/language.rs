use sumout_formats::{Format, parse_formula, parse_model, parse_term};
use sumout_model::{Domain, Model, Node, Relation, Result, VarId, parse_rational};

use crate::point::{assert_close, density, value};
use crate::{assert_edits_refused, assert_refused};

pub const SAMPLE: &str = r#"# A comment
real width, x2 in [0, 1]
real "far out" in [-inf, 1/3]
bool a, b
enum weather, forecast in {sun, rain, "<5"}
param theta = -0.5
let total = width + x2

require a -> (total <= 1 # goes on
    or not b)
weight total when total <= 1
weight exp(theta * width) when weather == rain
weight normal(x2, 0.5, 0.1)
query a
"#;

/// A value for each variable of the sample.
const POINT: [f64; 7] = [0.25, 0.5, -3.0, 1.0, 0.0, 1.0, 2.0];

fn read(text: &str) -> Result<Model> {
    parse_model(text, Format::Language)
}

#[test]
fn the_sample_means_what_it_says_however_it_is_typed() {
    let wanted = 0.75 * (-0.125f64).exp() / (0.1 * std::f64::consts::TAU.sqrt());
    let typed = ["\n", "\r\n", "\r", " \t\n\n\u{a0}"].map(|end| SAMPLE.replace('\n', end));
    for text in typed.iter().map(String::as_str).chain([SAMPLE.trim_end()]) {
        let model = read(text).unwrap();
        assert_close(density(&model, &POINT), wanted, text);
        assert_eq!(*model.variables.domain(VarId(2)), Domain::real(None, parse_rational("1/3").ok()));
        assert_eq!(model.queries[0].label, "a");
    }
    assert_eq!(read(crate::density::SAMPLE).unwrap().variables.len(), 2);
}

#[test]
fn operators_bind_as_documented() {
    let mut model = read(SAMPLE).unwrap();
    let terms = [
        ("-x2^2", -0.25),
        ("2^3^2", 512.0),
        ("x2^-1 * 3", 6.0),
        ("1 - x2 - width", 0.25),
        ("1 / x2 / 4 * 3", 1.5),
        ("2 * if b then 1 else 2 + 3", 10.0),
        ("if a then if b then 1 else 2 else 3", 2.0),
        (r#"abs("far out") + min(3, x2, width) * max(x2, 2)"#, 3.5),
        ("normal(1, x2, width)", (-2f64).exp() / (0.25 * std::f64::consts::TAU.sqrt())),
        ("theta * total + 1.5e-1 + +.5", 0.275),
    ];
    for (text, wanted) in terms {
        let term = parse_term(&mut model, text).unwrap();
        assert_close(value(&model, term, &POINT), wanted, text);
    }
    let formulas = [
        ("b -> a -> b", true),
        ("b -> a <-> b", false),
        ("a or a and b", true),
        ("a | b -> b", false),
        ("!a & b", false),
        ("not x2 < width", true),
        ("0 <= width < x2 < 0.5", false),
        ("x2 >= 0.5 > width != 1", true),
        ("a == (x2 > 0) and a != b", true),
        ("a == 1 and b == false and \"true\" == a", true),
        ("rain == weather and forecast == \"<5\" and weather != forecast", true),
    ];
    for (text, wanted) in formulas {
        let formula = parse_formula(&mut model, text).unwrap();
        assert_eq!(value(&model, formula, &POINT), f64::from(wanted), "{text}");
    }
}

#[test]
fn parameters_stay_symbolic_and_a_definition_keeps_its_sides() {
    let mut model = read("real x, y\nparam t = 2\nweight t\nrequire y == x^2").unwrap();
    assert_eq!(model.expressions.node(model.weights[0]), Node::Parameter(0));
    let (y, square) = (model.expressions.real(VarId(1)), parse_term(&mut model, "x^2").unwrap());
    assert_eq!(model.expressions.node(model.constraints[0]), Node::Compare(Relation::Equal, y, square));
    // Linear once `x > 0` is decided, so it is not for the reader to refuse.
    parse_formula(&mut model, "(if x > 0 then x else 1) * (if x > 0 then t else y) < 1").unwrap();
}

#[test]
fn states_match_by_name_then_by_value() {
    let mut model = read("enum n in {2, 1, -1.5}\nenum t in {TRUE, FALSE}\nenum g in {n, NA}").unwrap();
    let cases = [
        ("n == 1", 0, 1),
        ("n == 2.0", 0, 0),
        ("n == -3/2", 0, 2),
        ("t", 1, 0),
        ("t == false", 1, 1),
        ("g == n", 2, 0),
    ];
    for (text, variable, state) in cases {
        let formula = parse_formula(&mut model, text).unwrap();
        assert_eq!(model.expressions.node(formula), Node::Is(VarId(variable), state), "{text}");
    }
    assert_refused(parse_formula(&mut model, "n == 0"), "no state `0` & 2, 1, -1.5");
    assert_refused(parse_formula(&mut model, "n == NA"), "no state `NA`");
    assert_refused(parse_formula(&mut model, "n == t"), "cannot be compared");

    let mut numbered = parse_model("MARKOV 2 2 2 0", Format::Uai).unwrap();
    for (text, wanted) in [(r#""0" == 1"#, 0.0), (r#""0" == "1""#, 0.0), (r#""0" == ("1")"#, 1.0)] {
        let formula = parse_formula(&mut numbered, text).unwrap();
        assert_eq!(value(&numbered, formula, &[0.0, 0.0]), wanted, "{text}");
    }
    assert_refused(parse_formula(&mut numbered, "0 == 1"), "write `\"0\"`");
}

#[test]
fn an_error_shows_its_place() {
    let error = read(&SAMPLE.replace("* width", "* widht")).unwrap_err().to_string();
    let wanted = "\
line 12: there is no variable or definition `widht`; did you mean `width`?
   |
12 | weight exp(theta * widht) when weather == rain
   |                    ^^^^^";
    assert_eq!(error, wanted);
    let error = parse_formula(&mut read(SAMPLE).unwrap(), "a and x2 * width < 1").unwrap_err().to_string();
    let wanted = "\
a comparison is non-linear: the reals in it may only be added, and multiplied by constants
  |
1 | a and x2 * width < 1
  |       ^^^^^^^^^^^^^^";
    assert_eq!(error, wanted);
    let long = format!("real x\nweight {0}é{0}x", "x + ".repeat(10_000)).replace("éx", "é + x");
    let error = read(&long).unwrap_err().to_string();
    assert!(error.len() < 300 && error.contains("| ...") && error.contains("é + x"), "{error}");
}

#[test]
fn faults_are_named() {
    let edits = [
        ("require", "requier", "line 9 & did you mean `require`"),
        ("not b)", "not b", "line 9 & not closed & `weight` on line 11"),
        ("query a", "query (a", "line 14 & end of file"),
        ("== rain", "== rian", "line 12 & sun, rain & did you mean `rain`"),
        ("== rain", "= rain", "line 12 & `==`"),
        ("weather == rain", "weather", "line 12 & `weather == sun`"),
        ("0.5, 0.1", "0.5, -0.1", "line 13 & positive & `-0.1`"),
        ("0.5, 0.1", "0.5, if a then 1 else 0", "line 13 & positive"),
        ("0.5, 0.1", "0.5", "`normal` takes 3"),
        ("exp(", "exq(", "did you mean `exp`"),
        ("theta * width", "width^theta", "constant whole"),
        ("theta * width", "width^0.5", "whole exponent & `1/2`"),
        ("theta * width", "width / (1 - 1)", "divides by zero"),
        ("theta * width", "2width", "needs `*`"),
        ("theta * width", "a", "expected a numeric term & `a`"),
        ("total <= 1 #", "exp(total) <= 1 #", "line 9 & non-linear"),
        ("[0, 1]", "[1, 0]", "line 2 & above"),
        ("[0, 1]", "[inf, 1]", "line 2 & `-inf`"),
        ("1/3", "x2", "line 3 & constant"),
        ("-0.5", "-0,5", "line 6 & decimal mark"),
        ("let total", "let theta", "line 7 & twice"),
        ("bool a, b", "bool a, a", "line 4 & twice"),
        ("bool a, b", "bool a, if", "line 4 & double quotes"),
        ("sun, rain", "sun, sun", "line 5 & twice"),
        ("\"<5\"", "\"<5", "line 5 & not closed"),
        ("query a", "query if a then b", "line 14 & `else`"),
        (SAMPLE, "# nothing\n", "expected a statement"),
    ];
    assert_edits_refused(SAMPLE, Format::Language, &edits);
}

#[test]
fn length_is_free_and_depth_is_limited() {
    for (statement, operand, operator) in
        [("weight", "x", " - "), ("require", "a", " and "), ("require", "a", " -> ")]
    {
        let model =
            read(&format!("real x\nbool a\n{statement} {}", vec![operand; 100_000].join(operator))).unwrap();
        let root = model.weights.iter().chain(&model.constraints).next().unwrap();
        assert_eq!(model.expressions.operands(*root).len(), 100_000);
    }
    let nested = |opening: &str, closing: &str, depth| {
        read(&format!("real x\nweight {}x{}", opening.repeat(depth), closing.repeat(depth)))
    };
    for (opening, closing) in [("(", ")"), ("exp(", ")"), ("-", ""), ("if x < 0 then 1 else ", "")] {
        assert_eq!(nested(opening, closing, 9_000).unwrap().weights.len(), 1);
        assert_refused(nested(opening, closing, 1_000_000), "line 2 & limit");
    }
    let tower = read("weight ((9^9999)^9999)^9999").unwrap();
    assert!(matches!(tower.expressions.node(tower.weights[0]), Node::Power(_, 9999)));
}

#[test]
fn atoms_of_psl_need_no_quotes() {
    let mut model = read(r#"real "FRIEND(a,b)", "FRIEND(1st,New York)""#).unwrap();
    let quoted = parse_formula(&mut model, r#"("FRIEND(a,b)" + "FRIEND(1st,New York)") > 1"#).unwrap();
    assert_eq!(parse_formula(&mut model, "(Friend('a', b) + FRIEND(1st,New York)) > 1"), Ok(quoted));
    assert_refused(parse_term(&mut model, "FRIEND(a,c)"), "did you mean `FRIEND(a,b)`");
    assert_refused(parse_term(&mut model, "FOE(a,b)"), "no function");
}

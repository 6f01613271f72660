//! Formulas on discrete models, against enumeration and closed forms.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{Error, Evidence, Format, Inference, Marginal, Method, Node, Options, VarId, parse_model};

use crate::{Case, assert_close, declare, tables};

/// A random formula or term, as text and by its value in each world: a world is a bit for each variable.
struct Drawn {
    text: String,
    values: Vec<f64>,
}

const VARIABLES: usize = 9;
const WORLDS: usize = 1 << VARIABLES;

fn join(parts: &[Drawn], operator: &str, value: impl Fn(&mut dyn Iterator<Item = f64>) -> f64) -> Drawn {
    let text = parts.iter().map(|part| format!("({})", part.text)).collect::<Vec<_>>().join(operator);
    let values = (0..WORLDS).map(|world| value(&mut parts.iter().map(|part| part.values[world]))).collect();
    Drawn { text, values }
}

fn formula(random: &mut Random, depth: u32) -> Drawn {
    let (kind, count) = (random.random_range(0..5), random.random_range(2..7));
    if depth == 0 {
        let (variable, holds) = (random.random_range(0..VARIABLES), random.random_range(0..2));
        let values = (0..WORLDS).map(|world| f64::from(world >> variable & 1 == holds)).collect();
        return Drawn { text: format!("{}b{variable}", ["not ", ""][holds]), values };
    }
    let mut parts = |count| (0..count).map(|_| formula(random, depth - 1)).collect::<Vec<_>>();
    match kind {
        0 => join(&parts(2), " and ", |parts| parts.product()),
        1 => join(&parts(count), " or ", |parts| parts.fold(0.0, f64::max)),
        2 => join(&parts(2), " <-> ", |parts| f64::from(parts.next() == parts.next())),
        3 => join(&[term(random, depth - 1), term(random, 0)], " <= ", |sides| {
            f64::from(sides.next() <= sides.next())
        }),
        _ => join(&[term(random, depth - 1), term(random, 0)], " != ", |sides| {
            f64::from(sides.next() != sides.next())
        }),
    }
}

/// A sum of small whole numbers of either sign.
fn term(random: &mut Random, depth: u32) -> Drawn {
    let count = random.random_range(1..7);
    let addends: Vec<_> = (0..count).map(|_| choice(random, depth, -2)).collect();
    join(&addends, " + ", |addends| addends.sum())
}

fn choice(random: &mut Random, depth: u32, least: i32) -> Drawn {
    let (condition, [otherwise, then]) =
        (formula(random, depth), [0; 2].map(|_| random.random_range(least..4)));
    let values = condition.values.iter().map(|&holds| f64::from(if holds > 0.0 { then } else { otherwise }));
    Drawn { text: format!("if {} then {then} else {otherwise}", condition.text), values: values.collect() }
}

#[test]
fn every_question_matches_enumeration() {
    let mut possible = 0;
    for seed in 0..120 {
        let random = &mut Random::seed_from_u64(seed);
        let (support, given, asked) = (formula(random, 2), formula(random, 1), formula(random, 2));
        let (weight, exponent, guard) = (choice(random, 2, 1), term(random, 0), formula(random, 1));
        let (sum, product) =
            (term(random, 1), join(&[term(random, 0), term(random, 0)], " * ", |both| both.product()));
        // Without the exponential, the planner keeps fractions.
        let rate = f64::from(seed % 3 > 0) / 4.0;
        let (options, names) =
            (if seed % 2 == 0 { tables() } else { Options::default() }, declare("b", VARIABLES));
        let text = format!(
            "bool {names}\nrequire {}\nweight {}\nweight exp({rate} * ({})) when {}",
            support.text, weight.text, exponent.text, guard.text
        );
        let mut case = Case::new(&text).given(&[&given.text]).with(options);
        let weights: Vec<_> = (0..WORLDS)
            .map(|w| {
                support.values[w]
                    * given.values[w]
                    * weight.values[w]
                    * (rate * exponent.values[w] * guard.values[w]).exp()
            })
            .collect();
        let z: f64 = weights.iter().sum();
        assert_close(case.ask().partition().unwrap().value.log.exp(), z);
        if z == 0.0 {
            assert!(matches!(case.ask().map(), Err(Error::NoAnswer(_))), "seed {seed}");
            continue;
        }
        possible += 1;
        let mean =
            |values: &dyn Fn(usize) -> f64| (0..WORLDS).map(|w| weights[w] * values(w) / z).sum::<f64>();
        assert_close(case.prob(&asked.text).unwrap(), mean(&|world| asked.values[world]));
        for term in [sum, product] {
            assert_close(100.0 + case.expect(&term.text).unwrap(), 100.0 + mean(&|world| term.values[world]));
        }
        let Marginal::Discrete(shares) = case.marginal("b3") else { panic!("b3 is discrete") };
        assert_close(shares[1], mean(&|world| (world >> 3 & 1) as f64));

        let best = case.ask().map().unwrap().value;
        let world = |states: &[(VarId, u32)]| {
            states.iter().map(|&(id, state)| (state as usize) << id.0).sum::<usize>()
        };
        assert_eq!(best.states.len(), VARIABLES);
        assert_close(best.log_score.exp(), weights.iter().copied().fold(0.0, f64::max));
        assert_close(best.log_score.exp(), weights[world(&best.states)]);

        let best = case.ask().map_over(&[VarId(2), VarId(0), VarId(1)]).unwrap().value;
        let total = |low: usize| weights.iter().skip(low).step_by(8).sum::<f64>();
        assert_close(best.log_score.exp(), (0..8).map(total).fold(0.0, f64::max));
        assert_close(best.log_score.exp(), total(world(&best.states)));
    }
    assert!(possible > 80);
}

#[test]
fn formulas_over_hundreds_of_variables_have_their_binomial_probabilities() {
    let each = |pattern: &str, between: &str| {
        (0..300).map(|at| pattern.replace('#', &at.to_string())).collect::<Vec<_>>().join(between)
    };
    for (odds, options) in [(1e-2, tables()), (1e-30, tables()), (1e-2, Options::default())] {
        let text = format!("bool {}\n{}", declare("b", 300), each(&format!("weight {odds:e} when b#"), "\n"));
        let (mut case, count) = (Case::new(&text).with(options), each("(if b# then 1 else 0)", " + "));
        let exactly = |k: i32| {
            (0..k).map(|at| odds * f64::from(300 - at) / f64::from(at + 1)).product::<f64>()
                / (1.0 + odds).powi(300)
        };
        let at_least = |k| (k..60).map(exactly).sum::<f64>();
        assert_close(case.prob(&each("b#", " or ")).unwrap(), at_least(1));
        assert_close(case.prob(&format!("{count} >= 3")).unwrap(), at_least(3));
        assert_close(case.expect(&count).unwrap(), 300.0 * odds / (1.0 + odds));
        assert_close(case.given(&[&format!("{count} == 2")]).prob("b7").unwrap(), 2.0 / 300.0);
    }
}

#[test]
fn weights_keep_their_precision_outside_the_range_of_doubles() {
    let mut case =
        Case::new("bool a, b\nweight exp(5000) when a\nweight exp(5001) when not a\nweight 1e-900");
    let log_z = 5000.0 + (2.0 + 2.0 * 1f64.exp()).ln() - 900.0 * 10f64.ln();
    assert!((case.ask().partition().unwrap().value.log - log_z).abs() < 1e-10);
    assert_close(case.prob("a").unwrap(), 1.0 / (1.0 + 1f64.exp()));
}

#[test]
fn fractions_are_kept_while_cheap_and_signed_weights_avoid_tables() {
    let signed = Case::new("bool a, b\nweight -3 when a and b\nweight 7 when not a");
    let answer = signed.ask().partition().unwrap();
    assert_eq!((answer.method, answer.value.rational), (Method::ExactMessages, Some(12.into())));
    assert_eq!(signed.marginal("a"), Marginal::Discrete(vec![14.0 / 12.0, -2.0 / 12.0]));
    assert!(signed.ask().map().unwrap_err().to_string().contains("negative for some states of `a`, `b`"));

    let mut wide = Case::new(&format!("bool {}", declare("b", 80)));
    let literals: Vec<_> = (0..80).map(|at| wide.model.expressions.is(VarId(at), 1)).collect();
    let clause = wide.model.expressions.add(Node::Or(&literals)).unwrap();
    wide.model.require(clause).unwrap();
    let answer = wide.ask().partition().unwrap();
    assert_eq!(answer.method, Method::Elimination);
    assert_close(answer.value.log, 80.0 * 2f64.ln());
}

#[test]
fn impossible_conditions_are_named() {
    let case = Case::new("bool a, b\nreal x in [0, 1]\nrequire a -> x < 0.5").given(&["a", "b", "x > 0.7"]);
    assert_eq!(case.ask().partition().unwrap().value.sign, 0);
    let message = case.ask().marginals(&[]).unwrap_err().to_string();
    assert!(message.contains("impossible: `a`, `x > 0.7` cannot happen together"), "{message}");
}

/// The weight of 1e9 pulls every chain of the annealing to a state that the zeros forbid.
#[test]
fn chains_that_are_caught_outside_the_support_get_a_second_opinion() {
    let text = "
        MARKOV 7 2 2 2 2 2 2 2 21 1 0 1 1 1 2 1 3 1 4 1 5 1 6 2 2 0 2 2 1 2 3 0 2 3 2 2 4 1 2 4 3 2 5 0
        2 5 1 2 5 2 2 5 3 2 6 0 2 6 1 2 6 2 2 6 4 2 1 0 2 1.32 1 2 1 2.08 2 0.23 2.56 2 0 1 2 0.65 3.08
        2 1.08 1 4 2 1 1 2 4 3.06 1 0 2 4 2 1 0.5 2 4 3.82 1 0 2 4 1 1 1 2 4 4.09 1 0.5 2 4 2.83 1 1 2 4
        1.07 1 0.5 2 4 1 1 0 2 4 1 1 1 2 4 2 1 1 2 4 4.45 1 0 2 4 4.35 1 0 2 4 1e9 1 1 2";
    assert_sampling_finds_z(text, Format::Uai);
}

/// A third of the mass is in a second mode, against the one-variable factors.
#[test]
fn a_mode_that_the_first_proposal_hides_is_found() {
    let text = "
        {{net <1000} [2 2 2 2 2 2 2 2 2] [ {[0] [inf -1]} {[1] [2 -2]} {[2] [0 0]} {[3] [4 -3]} {[4] [-3
        -1]} {[5] [-2 -3]} {[6] [2 -1]} {[7] [-3 0]} {[8] [0 -2]} {[1 0] [0 0 0 -1]} {[3 0] [-3 0 1 -1]}
        {[3 2] [-1 0 0 -1]} {[4 0] [-3 0 0 -1]} {[4 2] [0 0 inf -1]} {[4 3] [-1 0 inf -1]} {[5 4] [-1 0
        inf -1]} {[6 0] [0 0 0 -1]} {[6 1] [-3 0 0 -1]} {[6 5] [-2 0 0 -1]} {[7 1] [-3 0 1 -1]} {[7 3]
        [-3 0 1 -1]} {[7 5] [-2 0 inf -1]} {[7 6] [-3 0 inf -1]} {[8 0] [-2 0 0 -1]} {[8 1] [-3 0 inf
        -1]} {[8 3] [-2 0 0 -1]} {[8 4] [-3 0 inf -1]} {[8 6] [-1 0 0 -1]} {[8 7] [-1 0 1 -1]} ]}";
    assert_sampling_finds_z(text, Format::Cfn);
}

#[track_caller]
fn assert_sampling_finds_z(text: &str, format: Format) {
    let model = parse_model(text, format).unwrap();
    let log_z = |options| {
        let targets = Vec::from_iter(model.variables.ids());
        Inference::new(&model, &Evidence::default(), &options).marginals(&targets).unwrap().value.mass
    };
    let wanted = log_z(tables()).log;
    for seed in [2, 3, 74002] {
        let found =
            log_z(Options { method: Some(Method::Sampling), precision: Some(0.05), seed, ..tables() });
        assert!((found.log - wanted).abs() < 5.0 * found.std_error.unwrap(), "{found:?}, not {wanted}");
    }
}

#[test]
fn expressions_that_misuse_a_variable_are_refused() {
    let misuses = [
        (Node::Real(VarId(0)), "`a` is discrete"),
        (Node::Is(VarId(0), 2), "`a` has no state 2"),
        (Node::Is(VarId(1), 0), "`x` is a real"),
        (Node::Real(VarId(2)), "no variable 2"),
    ];
    for (node, wanted) in misuses {
        let mut case = Case::new("bool a\nreal x in [0, 1]");
        case.model.expressions.add(node).unwrap();
        assert!(case.ask().partition().unwrap_err().to_string().contains(wanted), "{wanted}");
    }
}

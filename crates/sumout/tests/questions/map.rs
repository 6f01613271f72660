//! The best assignment by each method, and the other questions on cost networks.

use std::fmt::Write;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{
    Bytes, Cost, Error, Format, Guarantee, Marginal, Method, Observation, Options, VarId, parse_model,
};

use crate::{Case, assert_close};

/// The methods that take any model, and prove its optimum.
const GENERAL: [Option<Method>; 4] =
    [None, Some(Method::Elimination), Some(Method::Search), Some(Method::Ilp)];

fn read(text: &str, format: Format, method: Option<Method>) -> Case {
    let (model, options) = (parse_model(text, format).unwrap(), Options { method, ..Options::default() });
    Case { model, evidence: Default::default(), given: Vec::new(), options }
}

/// A file of logs over binary variables.
fn pairwise(variables: usize, tables: &[(usize, usize, [i32; 4])]) -> String {
    let mut text = format!("MARKOV {variables} {} {}\n", "2 ".repeat(variables), tables.len());
    tables.iter().for_each(|(one, other, _)| writeln!(text, "2 {one} {other}").unwrap());
    tables.iter().for_each(|(.., [a, b, c, d])| writeln!(text, "4 {a} {b} {c} {d}").unwrap());
    text
}

fn clique(size: usize, mut table: impl FnMut() -> [i32; 4]) -> String {
    let pairs = (0..size).flat_map(|one| (0..one).map(move |other| (other, one)));
    pairwise(size, &pairs.map(|(one, other)| (one, other, table())).collect::<Vec<_>>())
}

#[test]
fn each_special_case_is_recognised_and_refused_elsewhere() {
    let different = "9 -inf 0 0 0 -inf 0 0 0 -inf ".repeat(3);
    let assignment = format!("MARKOV 3 3 3 3 4 1 0 2 0 1 2 0 2 2 1 2 3 1 2 7 {different}");
    let cases = [
        (pairwise(3, &[(0, 1, [0, 2, 1, 0]), (2, 1, [0, 1, 0, 3])]), Method::Elimination, 5.0),
        (clique(6, || [1, 0, 0, 2]), Method::MinCut, 30.0),
        (clique(4, || [0, 1, 1, 0]), Method::Planar, 4.0),
        (assignment, Method::Matching, 7.0),
        (clique(6, || [0, 1, 1, 0]), Method::Search, 9.0),
    ];
    for (text, method, score) in &cases {
        for forced in [None, Some(*method)] {
            let answer = read(text, Format::UaiLogs, forced).ask().map().unwrap();
            assert_eq!(
                (answer.method, answer.guarantee, answer.value.log_score),
                (*method, Guarantee::Exact, *score)
            );
        }
        let explained = read(text, Format::UaiLogs, None).ask().explain().unwrap();
        assert_eq!(explained.value.map_case, Some(*method).filter(|&method| method != Method::Search));
    }
    for method in [Method::MinCut, Method::Planar, Method::Matching] {
        let case = read(&cases[4].0, Format::UaiLogs, Some(method));
        for error in [case.ask().map().unwrap_err(), case.ask().partition().unwrap_err()] {
            assert!(error.to_string().contains(&format!("`{}` does not apply", method.name())), "{error}");
        }
    }
}

#[test]
fn special_cases_keep_to_the_memory_limit() {
    let ring = |table| pairwise(999, &Vec::from_iter((0..999).map(|at| (at, (at + 1) % 999, table))));
    for (text, method) in [(ring([1, 0, 0, 1]), Method::MinCut), (ring([0, 1, 1, 0]), Method::Planar)] {
        let best = read(&text, Format::UaiLogs, Some(method)).ask().map().unwrap().value.log_score;
        let within = |bytes, method| {
            let options = Options { memory_limit: Some(Bytes(bytes)), method, ..Options::default() };
            read(&text, Format::UaiLogs, None).with(options).ask().map()
        };
        assert!(within(1e5, Some(method)).unwrap_err().to_string().contains("of memory"));
        assert!(within(5e4, None).unwrap_err().is_out_of_budget());
        let found = within(1e5, None).unwrap();
        assert_eq!(found.method, Method::Search);
        assert!(found.value.log_score <= best && best <= found.value.upper_bound + 1e-9);
    }
}

#[test]
fn cost_networks_match_enumeration_under_their_bound() {
    let mut infeasible = 0;
    for seed in 0..150 {
        let random = &mut Random::seed_from_u64(seed);
        let (sign, bound) = (if seed % 2 == 0 { 1 } else { -1 }, random.random_range(-10..40));
        let mut draw = |scope| (scope, [(); 9].map(|()| random.random_range(-6..20)));
        let tables = [[0, 1], [2, 1], [2, 3], [3, 0], [0, 2]].map(&mut draw);
        let written = |tenths: i64| format!("{:.1}", (sign * tenths) as f64 / 10.0);
        let functions =
            tables.map(|(scope, costs)| format!("{{{scope:?} [{}]}}", costs.map(written).join(" ")));
        let direction = if sign == 1 { '<' } else { '>' };
        let text = format!("{{{{net {direction}{}}} [3 3 3 3] [{}]}}", written(bound), functions.concat());
        let total = |all: usize| {
            let state = |variable: u32| all / 3usize.pow(variable) % 3;
            tables.iter().map(|([one, other], costs)| costs[3 * state(*one) + state(*other)]).sum::<i64>()
        };
        let least =
            (0..81).filter(|all| all % 3 != all / 3 % 3).map(total).filter(|&total| total < bound).min();
        infeasible += usize::from(least.is_none());
        for method in GENERAL {
            let differ = r#"not ("0" == 0 and "1" == 0 or "0" == 1 and "1" == 1 or "0" == 2 and "1" == 2)"#;
            match (read(&text, Format::Cfn, method).given(&[differ]).ask().map(), least) {
                (Ok(best), Some(least)) => {
                    assert_eq!(best.value.cost, Some(Cost { digits: sign * least, decimals: 1 }), "{text}");
                    assert_eq!(best.guarantee, Guarantee::Exact);
                }
                (Err(Error::NoAnswer(_)), None) => {}
                (found, _) => panic!("{text}: {found:?}, not {least:?}"),
            }
        }
    }
    assert!((10..140).contains(&infeasible), "{infeasible}");
}

#[test]
fn a_bound_on_the_total_is_honoured_or_refused() {
    // Each variable costs 0 or 3, and both at once reach a bound of 6.
    let network =
        |bound: u32| read(&format!("two 2 2 2 {bound} 2 2 1 0 0 1 1 3 1 1 0 1 1 3"), Format::Wcsp, None);
    let each = 1.0 + (-3f64).exp();
    assert_close(network(7).z(), each * each);
    assert_close(network(7).prob(r#""0" == 1 or "1" == 1"#).unwrap(), 1.0 - 1.0 / (each * each));
    let mut bounded = network(6);
    for error in [bounded.ask().partition().unwrap_err(), bounded.ask().map_over(&[VarId(0)]).unwrap_err()] {
        assert!(error.to_string().contains("bound on the total"), "{error}");
    }
    bounded.evidence.observe(&bounded.model.variables, VarId(0), Observation::State(1)).unwrap();
    let maxima = bounded.ask().max_marginals(&[VarId(1)]).unwrap().value;
    assert_eq!(maxima.marginals[0].1, Marginal::Discrete(vec![1.0, 0.0]));
    bounded.evidence.observe(&bounded.model.variables, VarId(1), Observation::State(1)).unwrap();
    assert!(bounded.ask().map().unwrap_err().to_string().contains("impossible: 0 = 1, 1 = 1 cannot"));
}

#[test]
fn tables_of_logs_are_integrated_beside_reals() {
    let mut case = Case::new("bool a\nreal x in [0, 1]\nweight x when a");
    case.model.tables = parse_model("MARKOV 1 2 1 1 0 2 -2000 -2001", Format::UaiLogs).unwrap().tables;
    let log_z = case.ask().partition().unwrap().value.log;
    assert_close((log_z + 2000.0).exp(), 1.0 + 0.5 * (-1f64).exp());
}

#[test]
fn a_search_that_is_stopped_is_bounded() {
    let random = &mut Random::seed_from_u64(1);
    let glass = clique(150, || [(); 4].map(|()| random.random_range(-99..100)));
    let hurried = Options { time_limit: Duration::from_millis(200), ..Options::default() };
    let case = read(&glass, Format::UaiLogs, None).with(hurried.clone());
    let best = case.ask().map().unwrap();
    assert!(
        best.guarantee == Guarantee::Bounded && best.value.log_score < best.value.upper_bound,
        "{best:?}"
    );
    assert!(case.with(Options { exact: true, ..hurried }).ask().map().unwrap_err().is_out_of_budget());
}

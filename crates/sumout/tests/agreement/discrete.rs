//! Random tables, in the shapes that the special methods look for and in none, with evidence and conditions.

use std::fmt::Write;
use std::rc::Rc;

use rand::RngExt;
use sumout::{Format, Observation, VarId, format_model, parse_model};

use crate::brute_force::Subject;
use crate::expressions::Vocabulary;
use crate::hybrid::add_questions;
use crate::{Random, pick};

/// A scope, and weights in which its last variable changes fastest.
type Table = (Vec<usize>, Vec<f64>);

type Shape = fn(&mut Random, &[u32]) -> Vec<Table>;

/// With zeros, ties, and some weights of very different sizes.
fn entry(random: &mut Random) -> f64 {
    match random.random_range(0..40) {
        0..4 => 0.0,
        4 => pick(random, &[1e-12, 1e9]),
        5..14 => 1.0,
        _ => f64::from(random.random_range(1..400)) / 100.0,
    }
}

fn filled(random: &mut Random, states: &[u32], scope: Vec<usize>) -> Table {
    let entries = (0..scope.iter().map(|&own| states[own]).product()).map(|_| entry(random)).collect();
    (scope, entries)
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|one| (0..one).map(move |other| (one, other)))
}

fn any_shape(random: &mut Random, states: &[u32]) -> Vec<Table> {
    let table = |_| {
        let arity = pick(random, &[0, 1, 2, 2, 2, 2, 3, 3, 4]).min(states.len());
        let scope = rand::seq::index::sample(random, states.len(), arity).into_vec();
        filled(random, states, scope)
    };
    (0..states.len() * 3 / 2).map(table).collect()
}

fn bayesian_network(random: &mut Random, states: &[u32]) -> Vec<Table> {
    let table = |child: usize| {
        let parents = (0..child).filter(|_| random.random_bool(0.4)).take(3);
        let scope = parents.chain([child]).collect();
        let (scope, mut entries) = filled(random, states, scope);
        for row in entries.chunks_mut(states[child] as usize) {
            row[0] += f64::from(row.iter().all(|&own| own == 0.0));
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|own| *own /= sum);
        }
        (scope, entries)
    };
    (0..states.len()).map(table).collect()
}

fn submodular(random: &mut Random, states: &[u32]) -> Vec<Table> {
    let mut tables: Vec<_> = (0..states.len()).map(|own| filled(random, states, vec![own])).collect();
    for (one, other) in pairs(states.len()) {
        if random.random_bool(0.5) {
            tables.push((
                vec![one, other],
                vec![1.0 + entry(random), 1.0, pick(random, &[0.0, 0.5, 1.0]), 2.0],
            ));
        }
    }
    tables
}

/// Each spin is tied to the three before it at most, which is planar.
fn planar_spins(random: &mut Random, states: &[u32]) -> Vec<Table> {
    let bond = |(one, other)| {
        let alike = 0.25 + entry(random);
        (vec![one, other], vec![alike, 1.0, 1.0, alike])
    };
    pairs(states.len()).filter(|(one, other)| one - other <= 3).map(bond).collect()
}

fn assignment(random: &mut Random, states: &[u32]) -> Vec<Table> {
    let differ = Vec::from_iter((0..states[0].pow(2)).map(|at| f64::from(at / states[0] != at % states[0])));
    let wishes = (0..states.len()).map(|own| filled(random, states, vec![own]));
    wishes.chain(pairs(states.len()).map(|(one, other)| (vec![one, other], differ.clone()))).collect()
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(" ")
}

fn uai(states: &[u32], tables: &[Table]) -> String {
    let mut text = format!("MARKOV {} {} {}\n", states.len(), listed(states), tables.len());
    tables.iter().for_each(|(scope, _)| writeln!(text, "{} {}", scope.len(), listed(scope)).unwrap());
    tables.iter().for_each(|(_, entries)| writeln!(text, "{} {}", entries.len(), listed(entries)).unwrap());
    text
}

/// Rounds the weights to those of whole costs.
fn cost_network(states: &[u32], tables: &mut [Table]) -> String {
    let mut text = format!("{{{{net <1000}} [{}] [\n", listed(states));
    for (scope, entries) in tables {
        let costs: Vec<_> =
            entries.iter().map(|weight| (-2.0 * weight.ln()).round().max(-9.0) + 0.0).collect();
        writeln!(text, "{{[{}] [{}]}}", listed(&*scope), listed(&costs)).unwrap();
        *entries = costs.iter().map(|cost| (-cost).exp()).collect();
    }
    text + "]}"
}

pub fn draw(random: &mut Random) -> Subject {
    let count = random.random_range(1..=7);
    let mixed: Vec<_> = (0..count).map(|_| pick(random, &[1, 2, 2, 2, 2, 3, 3, 4])).collect();
    let (shape, states): (Shape, _) = match random.random_range(0..8) {
        0 => (submodular, vec![2; count + 2]),
        1 => (planar_spins, vec![2; count + 2]),
        2 => (assignment, vec![random.random_range(3..=5); random.random_range(2..=4)]),
        3 | 4 => (bayesian_network, mixed),
        _ => (any_shape, mixed),
    };
    let mut tables = shape(random, &states);
    let (mut text, mut format) = (uai(&states, &tables), Format::Uai);
    match random.random_range(0..5) {
        0 => (text, format) = (cost_network(&states, &mut tables), Format::Cfn),
        // Only formulas reach the methods that work in fractions.
        1 => {
            let model = parse_model(&text, format).unwrap();
            (text, format) = (format_model(&model, Format::Language).unwrap(), Format::Language);
        }
        _ => {}
    }
    let model = parse_model(&text, format).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut subject = Subject { text, model, states: states.clone(), ..Subject::default() };
    for (variable, &count) in states.iter().enumerate() {
        let (state, (scope, likelihood)) =
            (random.random_range(0..count), filled(random, &states, vec![variable]));
        let (seen, entries) = match random.random_range(0..16) {
            0 => (Observation::State(state), (0..count).map(|own| f64::from(own == state)).collect()),
            1 if likelihood.iter().any(|&own| own > 0.0) => {
                (Observation::Likelihood(likelihood.clone()), likelihood)
            }
            _ => continue,
        };
        write!(subject.text, "\nevidence on {variable}: {seen:?}").unwrap();
        subject.evidence.observe(&subject.model.variables, VarId(variable as u32), seen).unwrap();
        tables.push((scope, entries));
    }
    for (scope, entries) in tables {
        let states = states.clone();
        subject.factors.push(Rc::new(move |point| {
            entries[scope.iter().fold(0, |at, &own| at * states[own] + point.states[own]) as usize]
        }));
    }
    add_questions(&mut subject, Vocabulary { random, states, reals: Vec::new(), planes: Vec::new() });
    subject
}

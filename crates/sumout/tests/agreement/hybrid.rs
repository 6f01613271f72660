//! Random models in the language: up to three free reals, perhaps one unbounded, with observed and defined ones.

use std::f64::consts::TAU;
use std::fmt::Write;
use std::rc::Rc;

use rand::RngExt;
use sumout::{Format, Query, parse_formula, parse_model, parse_term};

use crate::brute_force::Subject;
use crate::expressions::{Affine, Drawn, Vocabulary};
use crate::{Random, pick};

/// No plane is near this end of a standard Gaussian, so the mass beyond it is lost in rounding.
const GAUSSIAN_RANGE: i32 = 16;

/// A query of each sort, and perhaps a condition.
pub fn add_questions(subject: &mut Subject, mut words: Vocabulary<'_>) {
    let depth = if subject.axes.is_empty() { 2 } else { words.random.random_range(0..2) };
    if words.random.random_bool(0.25) {
        let condition = words.formula(depth);
        add_condition(subject, &condition.text);
        subject.factors.insert(0, condition.value);
    }
    let (formula, term) = (words.formula(depth), words.term());
    let expressions =
        [parse_formula(&mut subject.model, &formula.text), parse_term(&mut subject.model, &term.text)];
    for (Drawn { text, value }, expression) in [formula, term].into_iter().zip(expressions) {
        write!(subject.text, "\nasked: {text}").unwrap();
        subject.queries.push(Query { label: text, expression: expression.unwrap() });
        subject.answers.push(value);
    }
    subject.planes.extend(words.planes);
}

fn add_condition(subject: &mut Subject, text: &str) {
    write!(subject.text, "\ngiven: {text}").unwrap();
    subject
        .given
        .push(Query { label: text.into(), expression: parse_formula(&mut subject.model, text).unwrap() });
}

/// With the nodes that it adds to the Gauss rule.
fn weight(words: &mut Vocabulary<'_>, is_bounded: bool) -> (Drawn, usize) {
    match words.random.random_range(0..if is_bounded { 8 } else { 4 }) {
        0 => (Drawn::number(pick(words.random, &[0.0, 0.1, 3.0, 1000.0])), 0),
        1 | 2 => (words.linear().0.wrap("#^2", |value| value * value), 1),
        3 => (words.term(), 1),
        4 => (words.linear().0.wrap("# + 16", |value| value + 16.0), 1),
        5 | 6 => (words.linear().0.wrap("exp(# / 4)", |value| (value / 4.0).exp()), 3),
        _ => (words.linear().0.wrap("exp(-#^2 / 16)", |value| (-value * value / 16.0).exp()), 5),
    }
}

/// Adds a free real with a standard Gaussian weight, and gives its text.
fn add_gaussian(subject: &mut Subject) -> String {
    let axis = subject.axes.len();
    subject.axes.push([-1.0, 1.0].map(|sign| sign * f64::from(GAUSSIAN_RANGE)));
    subject.factors.push(Rc::new(move |point| (-point.reals[axis].powi(2) / 2.0).exp() / TAU.sqrt()));
    let panel = |at: i32| Affine::axis(axis).plus(1.0, Affine::constant(at.into()));
    subject.planes.extend((-GAUSSIAN_RANGE..GAUSSIAN_RANGE).map(panel));
    subject.nodes = 11;
    format!("real x{axis}\nweight normal(x{axis}, 0, 1)")
}

/// Two unbounded reals that are one Gaussian, unless a condition cuts it.
pub fn draw_gaussian(random: &mut Random) -> Subject {
    let mut subject = Subject { reals: vec![Affine::axis(0), Affine::axis(1)], ..Subject::default() };
    let reals = (0..2).map(|axis| (format!("x{axis}"), Affine::axis(axis))).collect();
    let mut words = Vocabulary { random, states: Vec::new(), reals, planes: Vec::new() };
    let link = words.linear().0.wrap("exp(-#^2)", |value| (-value * value).exp());
    subject.text =
        format!("{}\n{}\nweight {}", add_gaussian(&mut subject), add_gaussian(&mut subject), link.text);
    subject.model = parse_model(&subject.text, Format::Language).unwrap();
    subject.factors.push(link.value);
    subject.nodes = 14;
    add_questions(&mut subject, words);
    subject
}

pub fn draw(random: &mut Random) -> Subject {
    let free = pick(random, &[1, 1, 2, 2, 2, 3]);
    let states: Vec<_> = (0..random.random_range(0..=4 - free)).map(|_| pick(random, &[2, 2, 3])).collect();
    let mut subject = Subject { states: states.clone(), nodes: 4, ..Subject::default() };
    let mut words = Vocabulary { random, states, reals: Vec::new(), planes: Vec::new() };
    let mut lines = Vec::new();
    for (variable, &count) in words.states.iter().enumerate() {
        lines.push(format!("enum \"{variable}\" in {{0, 1{}}}", if count == 3 { ", 2" } else { "" }));
    }
    let is_bounded = free == 3 || words.random.random_bool(0.85);
    for axis in 0..free {
        let (name, form) = (format!("x{axis}"), Affine::axis(axis));
        if axis > 0 || is_bounded {
            subject.axes.push(pick(words.random, &[[0.0, 1.0], [0.0, 1.0], [-1.0, 1.0], [0.5, 2.0]]));
            lines.push(format!("real {name} in {:?}", subject.axes[axis]));
        } else {
            lines.push(add_gaussian(&mut subject));
        }
        words.reals.push((name, form));
    }
    let mut observation = None;
    match words.random.random_range(0..8) {
        0 => {
            let value = pick(words.random, &[0.0, 0.25, 0.5, 1.0]);
            lines.push("real seen in [0, 1]".to_owned());
            observation = Some(format!("seen == {value}"));
            words.reals.push(("seen".to_owned(), Affine::constant(value)));
        }
        1 if is_bounded => {
            let (term, form) = words.linear();
            lines.push(format!("real defined in [-1, 1]\nrequire defined == {}", term.text));
            subject.factors.push(term.wrap("#", |value| f64::from(value.abs() <= 1.0)).value);
            subject.planes.extend([-1.0, 1.0].map(|end| form.plus(end, Affine::constant(1.0))));
            words.reals.push(("defined".to_owned(), form));
        }
        _ => {}
    }
    let support = words.formula(if free == 3 { 1 } else { 2 });
    lines.push(format!("require {}", support.text));
    subject.factors.insert(0, support.value);
    for _ in 0..words.random.random_range(0..=2) {
        let (mut factor, nodes) = weight(&mut words, is_bounded);
        subject.has_signed_factors |= factor.text.contains(") * (");
        lines.push(format!("weight {}", factor.text));
        if words.random.random_bool(0.6) {
            let condition = words.formula(0);
            *lines.last_mut().unwrap() = format!("weight ({}) when {}", factor.text, condition.text);
            factor = condition.choose(factor, Drawn::number(1.0));
        }
        subject.factors.push(factor.value);
        subject.nodes += nodes;
    }
    subject.text = lines.join("\n");
    subject.model = parse_model(&subject.text, Format::Language).unwrap();
    subject.reals = words.reals.iter().map(|real| real.1).collect();
    observation.iter().for_each(|text| add_condition(&mut subject, text));
    add_questions(&mut subject, words);
    subject
}

//! Random rules on random data: the energy of the ground model against a loop over every substitution.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_model::VarId;

use crate::{ground, project};

const CONSTANTS: usize = 4;

/// The predicates with their arities. `X` and `Y` are open.
const PREDICATES: [(&str, usize); 5] = [("P", 1), ("Q", 2), ("R", 3), ("X", 1), ("Y", 2)];

/// An argument below `CONSTANTS` is that constant, and any other is a variable.
type Atom = (&'static str, Vec<usize>);

fn tuples(length: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..CONSTANTS.pow(length as u32))
        .map(move |code| (0..length as u32).map(|at| code / CONSTANTS.pow(at) % CONSTANTS).collect())
}

fn written((name, arguments): &Atom) -> String {
    let argument = |&at: &usize| if at < CONSTANTS { format!("'{at}'") } else { format!("V{at}") };
    format!("{name}({})", arguments.iter().map(argument).collect::<Vec<_>>().join(", "))
}

/// The value of each listed atom at a random point, and whether it is a target.
struct World(HashMap<Atom, (f64, bool)>);

impl World {
    fn new(random: &mut Xoshiro256PlusPlus) -> Self {
        let mut atoms = HashMap::new();
        for (name, arity) in PREDICATES {
            for (at, tuple) in tuples(arity).enumerate() {
                let is_target = name >= "X" && (at == 0 || random.random_bool(0.7));
                if name >= "X" || at == 0 || random.random_bool(0.5) {
                    atoms.insert((name, tuple), (f64::from(random.random_range(0..=4)) / 4.0, is_target));
                }
            }
        }
        Self(atoms)
    }

    fn get(&self, (name, arguments): &Atom, substitution: &[usize]) -> Option<(f64, bool)> {
        let constant = |&at: &usize| at.checked_sub(CONSTANTS).map_or(at, |variable| substitution[variable]);
        self.0.get(&(name, arguments.iter().map(constant).collect())).copied()
    }

    /// The sum of the ground model's squared hinges.
    fn energy(&self, rule: &str) -> f64 {
        let (mut atoms, mut values) = (Vec::new(), HashMap::new());
        for ((name, tuple), &(value, is_target)) in &self.0 {
            let tuple: Vec<_> = tuple.iter().map(usize::to_string).collect();
            atoms.push(format!(
                "{name} {}{}",
                tuple.join(" "),
                if is_target { "?".into() } else { format!("={value}") }
            ));
            values.insert(format!("{name}({})", tuple.join(",")), value);
        }
        atoms.sort();
        let model = ground(project(rule, &atoms.join(","))).unwrap().model;
        let point: Vec<_> =
            model.variables.ids().map(|real: VarId| values[&*model.variables.name(real)]).collect();
        model.rules[0].forms.iter().map(|form| form.at(&point).max(0.0).powi(2)).sum()
    }
}

/// Some atoms whose arguments are mostly among so many variables.
fn random_atoms(random: &mut Xoshiro256PlusPlus, count: usize, variables: usize) -> Vec<Atom> {
    let atom = |_| {
        let (name, arity) = PREDICATES[random.random_range(0..PREDICATES.len())];
        (name, (0..arity).map(|_| random.random_range(CONSTANTS - 1..CONSTANTS + variables)).collect())
    };
    (0..count).map(atom).collect()
}

#[test]
fn clauses_match_enumeration() {
    let (mut random, mut violated) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    for case in 0..600 {
        let world = World::new(&mut random);
        let mut body = random_atoms(&mut random, case % 5 % 3, 3);
        body.extend([("Y", vec![4, 5]), [("X", vec![6]), ("Q", vec![5, 6])][case % 2].clone()]);
        let head = random_atoms(&mut random, 1 + case % 2, 3);
        let (sign, other) = (["%", "==", "!="][case / 2 % 3], ["V6", "'1'"][case / 6 % 2]);
        let loss = |substitution: Vec<usize>| {
            let (left, right) = (substitution[0], if other == "V6" { substitution[2] } else { 1 });
            let compares = [left < right, left == right, left != right][case / 2 % 3];
            let negated: Vec<_> =
                body.iter().map(|atom| world.get(atom, &substitution)).collect::<Option<_>>()?;
            let plain: Vec<_> = head.iter().filter_map(|atom| world.get(atom, &substitution)).collect();
            let truth: f64 =
                negated.iter().map(|atom| 1.0 - atom.0).chain(plain.iter().map(|atom| atom.0)).sum();
            let counts = compares && negated.iter().chain(&plain).any(|atom| atom.1);
            counts.then(|| (1.0 - truth).max(0.0).powi(2))
        };
        let [body, head] = [&body, &head].map(|atoms| atoms.iter().map(written).collect::<Vec<_>>());
        let rule = format!("1: {} & (V4 {sign} {other}) -> {} ^2", body.join(" & "), head.join(" | "));
        let wanted: f64 = tuples(3).filter_map(loss).sum();
        assert!((world.energy(&rule) - wanted).abs() < 1e-9, "{rule}");
        violated += usize::from(wanted > 0.0);
    }
    assert!(violated > 50, "{violated}");
}

#[test]
fn filtered_sums_match_enumeration() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for case in 0..600 {
        let world = World::new(&mut random);
        let summed: Atom = (["Q", "Y"][case % 2], vec![4, 5]);
        let closed = random_atoms(&mut random, 40, 2).into_iter().filter(|atom| atom.0 < "X");
        let (filter, is_union): (Vec<_>, _) = (closed.take(2).collect(), case % 3 == 0);
        let is_denied = case % 5 < 2;
        let passes = |substitution: &[usize]| {
            let [one, other] =
                [0, 1].map(|at| world.get(&filter[at], substitution).is_some_and(|atom| atom.0 > 0.0));
            if is_union { one || other != is_denied } else { one && other != is_denied }
        };
        let loss = |own: usize| {
            let is_listed = |first, second| world.get(&summed, &[first, second]).is_some();
            (0..CONSTANTS).find(|&second| is_listed(own, second))?;
            let is_candidate = |&second: &usize| (0..CONSTANTS).any(|first| is_listed(first, second));
            let kept = (0..CONSTANTS).filter(is_candidate).filter(|&second| passes(&[own, second]));
            let atoms: Vec<_> =
                kept.map(|second| world.get(&summed, &[own, second]).unwrap_or_default()).collect();
            let (lone, sum) =
                (world.get(&("X", vec![4]), &[own])?, atoms.iter().map(|atom| atom.0).sum::<f64>());
            let difference = 3.0 * lone.0 - sum / (1.0 + atoms.len() as f64) - 0.5;
            (lone.1 || atoms.iter().any(|atom| atom.1)).then_some(difference * difference)
        };
        let condition = format!(
            "{} {} {}{}",
            written(&filter[0]),
            if is_union { '|' } else { '&' },
            if is_denied { "!" } else { "" },
            written(&filter[1])
        );
        let rule = format!("1: 3 X(V4) = {}(V4, +V5) / (1 + |V5|) + 0.5 ^2 {{V5: {condition}}}", summed.0);
        assert!((world.energy(&rule) - (0..CONSTANTS).filter_map(loss).sum::<f64>()).abs() < 1e-9, "{rule}");
    }
}

#[test]
fn the_model_is_the_same_on_any_number_of_threads() {
    let atoms: Vec<_> = (0..900).map(|at| format!("Y {} {}?", at / 30, at % 30)).collect();
    let rules = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| ground(project("1: Y(A, B) & Y(B, C) -> Y(A, C)  Y(A, +B) = 1 .", &atoms.join(","))))
            .unwrap()
            .model
            .rules
    };
    let alone = rules(1);
    assert_eq!(alone[0].forms.len(), 30 * 29 * 29);
    assert!(alone == rules(3));
}

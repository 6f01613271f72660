//! Hinge-loss models: against closed forms, grids, and the other engines on the same model written out.

mod best;
mod learning;
mod sums;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout::{Format, Forms, Method, Options, Rational, Rule, RuleKind, VarId, format_model, to_f64};

use crate::{Case, declare};

/// The terms of a form by the numbers of their reals, and its constant.
type Row = (Vec<(u32, f64)>, f64);

impl Case {
    /// Reals `x0`, `x1` and so on in [0, 1], with no rules yet.
    fn atoms(count: usize) -> Self {
        Self::new(&format!("real {} in [0, 1]", declare("x", count)))
    }

    fn rule(mut self, kind: RuleKind, rows: impl IntoIterator<Item = Row>) -> Self {
        let mut forms = Forms::default();
        for (mut terms, constant) in rows {
            terms.sort_by_key(|term| term.0);
            forms.push(&terms.iter().map(|&(real, by)| (VarId(real), by)).collect::<Vec<_>>(), constant);
        }
        self.model.rules.push(Rule { label: format!("rule {}", self.model.rules.len()), kind, forms });
        self
    }

    fn soft(mut self, weight: f64, squared: bool, rows: impl IntoIterator<Item = Row>) -> Self {
        let parameter = self.model.parameters.len() as u32;
        self.model
            .parameters
            .insert(format!("w{parameter}").into(), Rational::simplest_from_f64(weight).unwrap());
        self.rule(RuleKind::Soft { parameter, squared }, rows)
    }

    fn by(self, method: Method, precision: f64, seed: u64) -> Self {
        self.with(Options { method: Some(method), precision: Some(precision), seed, ..Options::default() })
    }

    /// The model as `convert` writes it, read again. It has no rules.
    fn converted(&self) -> Self {
        let explicit = sumout::with_implied_equalities(&self.model, &self.options).unwrap();
        Self::new(&format_model(&explicit, Format::Language).unwrap())
    }

    /// The energy at a point, and the most that it misses a hard rule by.
    fn score(&self, point: &[f64]) -> (f64, f64) {
        let (mut energy, mut miss) = (0.0, 0f64);
        for rule in &self.model.rules {
            for value in rule.forms.iter().map(|form| form.at(point)) {
                match rule.kind {
                    RuleKind::Soft { parameter, squared } => {
                        let weight = to_f64(&self.model.parameters[parameter as usize]);
                        energy += weight * value.max(0.0).powi(1 + i32::from(squared));
                    }
                    RuleKind::AtMost => miss = miss.max(value),
                    RuleKind::Equal => miss = miss.max(value.abs()),
                }
            }
        }
        (energy, miss)
    }
}

/// Hinges of both exponents over one to three reals, and so many hard rules, which hold at a point inside the box.
fn random_field(seed: u64, reals: usize, hinges: usize, [inequalities, equalities]: [usize; 2]) -> Case {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let inside: Vec<_> = (0..reals).map(|_| f64::from(random.random_range(1..10)) / 10.0).collect();
    let mut rows = |count: usize, fewest: usize, room: [i32; 2]| -> Vec<Row> {
        let row = |_| {
            let chosen = rand::seq::index::sample(&mut random, reals, reals.min(3));
            let terms = chosen.iter().take(random.random_range(fewest..=3));
            let terms: Vec<_> = terms
                .map(|real| (real as u32, [1.0, -1.0, 1.0, -1.0, 0.5, -2.0][random.random_range(0..6)]))
                .collect();
            let value: f64 = terms.iter().map(|&(real, by)| by * inside[real as usize]).sum();
            (terms, f64::from(random.random_range(room[0]..=room[1])) / 10.0 - value)
        };
        (0..count).map(row).collect()
    };
    let weight = |turn: u64| [0.3, 2.0, 7.0][((seed + turn) % 3) as usize];
    Case::atoms(reals)
        .soft(weight(0), false, rows(hinges / 2, 1, [-3, 5]))
        .soft(weight(seed / 3), true, rows(hinges - hinges / 2, 1, [-3, 5]))
        .rule(RuleKind::AtMost, rows(inequalities, 1, [-3, -1]))
        .rule(RuleKind::Equal, rows(equalities, 2, [0, 0]))
}

/// `Σ x = 1` over some reals.
fn sum_to_one(reals: std::ops::Range<u32>) -> Row {
    (reals.map(|real| (real, 1.0)).collect(), -1.0)
}

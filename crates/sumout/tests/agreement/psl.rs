//! Random PSL projects on three people, with up to three targets. They are grounded here too, by plain loops.

use std::rc::Rc;

use rand::RngExt;
use sumout::psl::{self, Phase, Project};
use sumout::{Guarantee, Options};

use crate::brute_force::Subject;
use crate::expressions::{Affine, Vocabulary};
use crate::hybrid::add_questions;
use crate::trial::{Question, Trial, demand, near};
use crate::{Random, pick};

const PEOPLE: [&str; 3] = ["a", "b", "c"];

/// The ground rules that have a target, each as a form that is to be at most zero.
#[derive(Clone, Default)]
pub struct Hinges {
    /// With a weight and a power.
    soft: Vec<(Affine, f64, i32)>,
    hard: Vec<Affine>,
}

impl Hinges {
    fn energy(&self, reals: &[f64; 3]) -> f64 {
        self.soft.iter().map(|(form, weight, power)| weight * form.at(reals).max(0.0).powi(*power)).sum()
    }

    fn allow(&self, reals: &[f64; 3], slack: f64) -> bool {
        self.hard.iter().all(|form| form.at(reals) <= slack)
    }

    /// The point is feasible and has its energy. No vertex is better, which settles linear hinges, and no step from
    /// it towards a vertex is, which settles a convex energy.
    pub fn check_map(&self, trial: &mut Trial<'_>) {
        let subject = trial.subject;
        let mut corners = subject.vertices(&subject.planes, 0, [0.0; 3]);
        corners.retain(|corner| self.allow(corner, 1e-9));
        // A condition need not be convex.
        if !subject.given.is_empty() {
            return;
        }
        let question = Question { name: "map", is_impossible: corners.is_empty(), estimates: false };
        trial.by_every_method(
            &question,
            |ask| ask.map(),
            |found| {
                let best = &found.value;
                let point = std::array::from_fn(|at| {
                    best.values.get(at).filter(|_| at < subject.axes.len()).map_or(0.0, |own| own.1)
                });
                demand(found.guarantee == Guarantee::Exact && self.allow(&point, 1e-6), || {
                    format!("{best:?} is not proven")
                })?;
                for (real, &(_, value)) in subject.reals.iter().zip(&best.values) {
                    near("an atom", value, real.at(&point), 1e3, None)?;
                }
                let energy = self.energy(&point);
                near("the energy", -best.log_score, energy, 1e4, None)?;
                let steps = corners.iter().flat_map(|corner| [1.0, 0.1, 0.01].map(|step| (corner, step)));
                let energies = steps.map(|(to, step)| {
                    self.energy(&[0, 1, 2].map(|at| point[at] + step * (to[at] - point[at])))
                });
                let least = energies.fold(energy, f64::min);
                near("the least energy", -best.upper_bound, least, 1e4, None)
            },
        );
    }
}

/// The text of a rule with no weight, and its forms.
fn clause(
    random: &mut Random,
    smokes: [Affine; 3],
    friends: &[(usize, usize, f64)],
) -> (String, Vec<Affine>) {
    let one = Affine::constant(1.0);
    let literal = |is_negated, atom| if is_negated { one.plus(-1.0, atom) } else { atom };
    let [body, head] = [(); 2].map(|()| random.random_bool(0.3));
    let sign = |is_negated| if is_negated { "!" } else { "" };
    match random.random_range(0..4) {
        0 => ("!S(A)".to_owned(), smokes.to_vec()),
        1 => {
            let distance = |&(from, to, truth): &(usize, usize, f64)| {
                literal(body, smokes[from]).plus(truth - 1.0, one).plus(-1.0, literal(head, smokes[to]))
            };
            (
                format!("F(A, B) & {}S(A) -> {}S(B)", sign(body), sign(head)),
                friends.iter().map(distance).collect(),
            )
        }
        kind => {
            let (factor, bound) = (pick(random, &[1.0, -1.0, 0.5]), pick(random, &[0.25, 0.5, 1.0, 1.5]));
            let (left, sum) = match kind {
                2 => ("S(+A)".to_owned(), smokes[0].plus(1.0, smokes[1]).plus(1.0, smokes[2])),
                _ => (format!("S('a') + {factor} * S('b')"), smokes[0].plus(factor, smokes[1])),
            };
            let (relation, sign) = pick(random, &[("<=", 1.0), (">=", -1.0)]);
            (format!("{left} {relation} {bound}"), vec![Affine::default().plus(sign, sum.plus(-bound, one))])
        }
    }
}

pub fn draw(random: &mut Random) -> (Subject, Hinges) {
    let targets = pick(random, &[1, 2, 2, 2, 3]);
    let mut truth = || f64::from(random.random_range(1..=4)) / 4.0;
    let mut smokes =
        [0, 1, 2].map(|at| if at < targets { Affine::axis(at) } else { Affine::constant(truth()) });
    let mut friends = [(0, 1), (1, 2), (2, 0), (1, 0)].map(|(from, to)| (from, to, truth())).to_vec();
    friends.truncate(random.random_range(1..=4));
    let (mut rules, mut hinges, mut free) = (Vec::new(), Hinges::default(), targets);
    if targets > 1 && random.random_bool(0.25) {
        // The sum takes the freedom of the last target.
        rules.push("S(+A) = 1.25 .".to_owned());
        free -= 1;
        let others = (0..3).filter(|&at| at != free);
        smokes[free] = others.fold(Affine::constant(1.25), |rest, at| rest.plus(-1.0, smokes[at]));
        hinges.hard.extend([
            Affine::default().plus(-1.0, smokes[free]),
            smokes[free].plus(-1.0, Affine::constant(1.0)),
        ]);
    }
    // Only forms with no target are dropped, not those that the sum has made constant.
    let unsummed = [0, 1, 2].map(|at| if at < targets { Affine::axis(at) } else { smokes[at] });
    for _ in 0..random.random_range(1..=3) {
        let (text, forms) = clause(random, unsummed, &friends);
        let summed = |form: Affine| {
            (0..targets).fold(Affine::constant(form.0[3]), |sum, at| sum.plus(form.0[at], smokes[at]))
        };
        let forms = forms.into_iter().filter(|form| !form.is_constant()).map(summed);
        let (weight, power) = (pick(random, &[0.1, 0.5, 1.0, 2.0]), random.random_range(1..=2));
        if text != "!S(A)" && random.random_bool(0.25) {
            rules.push(format!("{text} ."));
            hinges.hard.extend(forms);
        } else {
            rules.push(format!("{weight}: {text}{}", if power == 2 { " ^2" } else { "" }));
            hinges.soft.extend(forms.map(|form| (form, weight, power)));
        }
    }

    let rows = |rows: &mut dyn Iterator<Item = String>| {
        Vec::from_iter(rows.map(|row| format!("[{row}]"))).join(", ")
    };
    let text = format!(
        r#"{{"rules": {rules:?}, "predicates": {{"F/2": {{"observations": [{}]}}, "S/1": {{"targets": [{}], "observations": [{}]}}}}}}"#,
        rows(
            &mut friends
                .iter()
                .map(|&(from, to, truth)| format!("{:?}, {:?}, {truth}", PEOPLE[from], PEOPLE[to]))
        ),
        rows(&mut (0..targets).map(|at| format!("{:?}", PEOPLE[at]))),
        rows(&mut (targets..3).map(|at| format!("{:?}, {}", PEOPLE[at], smokes[at].0[3]))),
    );
    let project = Project::from_json(&text, "random.json".as_ref()).unwrap();
    let options = Options { threads: Some(1), ..Options::default() };
    let model = psl::ground(&project, Phase::Infer, &options).unwrap().model;
    let density = hinges.clone();
    let mut subject = Subject {
        text,
        model,
        axes: vec![[0.0, 1.0]; free],
        reals: smokes[..targets].to_vec(),
        factors: vec![Rc::new(move |at| {
            if density.allow(&at.reals, 0.0) { (-density.energy(&at.reals)).exp() } else { 0.0 }
        })],
        planes: hinges.soft.iter().map(|hinge| hinge.0).chain(hinges.hard.iter().copied()).collect(),
        nodes: if free == 3 { 8 } else { 14 },
        ..Subject::default()
    };
    let reals = (0..targets).map(|at| (format!("S({})", PEOPLE[at]), smokes[at])).collect();
    add_questions(&mut subject, Vocabulary { random, states: Vec::new(), reals, planes: Vec::new() });
    (subject, hinges)
}

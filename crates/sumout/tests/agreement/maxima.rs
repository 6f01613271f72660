//! The best assignments, max-marginals and marginal MAP, against a list of all assignments.

use std::collections::BTreeMap;

use rand::RngExt;
use sumout::{Assignment, Guarantee, Marginal, VarId};

use crate::Random;
use crate::trial::{Question, Trial, Verdict, demand, near};

/// The mass of each joint state of some variables, where it is not zero.
type Masses = BTreeMap<Vec<u32>, f64>;

/// `None` if a weight is negative.
fn masses(trial: &Trial<'_>, over: &[VarId]) -> Option<Masses> {
    let (mut masses, mut is_signed) = (Masses::new(), false);
    trial.subject.visit(None, &mut |point, mass| {
        is_signed |= mass < 0.0;
        *masses.entry(over.iter().map(|own| point.states[own.index()]).collect()).or_default() += mass;
    });
    (!is_signed).then_some(masses)
}

/// Each has the score that it claims and, if they are exact, no others are better.
fn ranking(found: &[Assignment], count: usize, guarantee: Guarantee, masses: &Masses) -> Verdict {
    let mut best: Vec<_> = masses.values().map(|mass| mass.ln()).collect();
    best.sort_by(|one, other| other.total_cmp(one));
    demand(found[0].upper_bound >= best[0] - 1e-8, || format!("{:?} does not bound {}", found[0], best[0]))?;
    let mut unused = masses.clone();
    for (own, wanted) in found.iter().zip(&best) {
        let mass = unused.remove(&Vec::from_iter(own.states.iter().map(|state| state.1)));
        near(
            "the score",
            own.log_score,
            mass.ok_or(format!("{own:?} is infeasible, or repeated"))?.ln(),
            1.0,
            None,
        )?;
        if guarantee == Guarantee::Exact {
            near("the best score", own.log_score, *wanted, 1.0, None)?;
        }
    }
    let is_whole = guarantee != Guarantee::Exact || found.len() == count.min(best.len());
    demand(is_whole, || format!("there are {} assignments", found.len()))
}

/// For a model with no reals.
pub fn check(trial: &mut Trial<'_>) {
    let all = Vec::from_iter(trial.subject.model.variables.ids());
    let Some(masses) = masses(trial, &all) else { return };
    let question = |name| Question { name, is_impossible: masses.is_empty(), estimates: false };
    trial.by_every_method(
        &question("map"),
        |ask| ask.map(),
        |found| ranking(std::slice::from_ref(&found.value), 1, found.guarantee, &masses),
    );
    trial.by_every_method(
        &question("top"),
        |ask| ask.top(3, &[]),
        |found| ranking(&found.value, 3, found.guarantee, &masses),
    );
    let greatest = |keep: &dyn Fn(&[u32]) -> bool| {
        masses.iter().filter(|own| keep(own.0)).fold(0f64, |most, own| most.max(*own.1))
    };
    trial.by_every_method(
        &question("max-marginals"),
        |ask| ask.max_marginals(&all),
        |found| {
            let (variable, Marginal::Discrete(shares)) = &found.value.marginals[all.len() / 2] else {
                panic!()
            };
            shares.iter().zip(0..).try_for_each(|(&own, state)| {
                let wanted = greatest(&|states| states[variable.index()] == state) / greatest(&|_| true);
                near("a max-marginal", own, wanted, wanted, None)
            })
        },
    );
}

/// The joint posterior of some discrete variables, and its best states.
pub fn check_over(trial: &mut Trial<'_>, random: &mut Random) {
    let states = &trial.subject.states;
    let over: Vec<_> =
        (0..states.len() as u32).filter(|_| random.random_bool(0.5)).take(3).map(VarId).collect();
    if over.is_empty() {
        return;
    }
    let Some(masses) = masses(trial, &over) else { return };
    let question = |name| Question { name, is_impossible: masses.is_empty(), estimates: false };
    trial.by_every_method(
        &question("map --over"),
        |ask| ask.top(2, &over),
        |found| ranking(&found.value, 2, found.guarantee, &masses),
    );
    let total: f64 = masses.values().sum();
    trial.by_every_method(
        &question("joint"),
        |ask| ask.joint(&over),
        |found| {
            let Marginal::Discrete(shares) = &found.value.marginals[0].1 else { panic!() };
            masses.iter().try_for_each(|(joint, mass)| {
                let at = over.iter().zip(joint).fold(0, |at, (own, state)| at * states[own.index()] + state);
                near("a joint state", shares[at as usize], mass / total, mass / total, found.value.std_error)
            })
        },
    );
}

//! Every method that applies, on random discrete, hybrid and PSL models, against brute force.
//!
//! A seed fixes a model. `SUMOUT_SEEDS=100000` or `SUMOUT_SEEDS=500..600` runs others than the first few hundred, and
//! `--nocapture` shows how many answers each method gave.

mod brute_force;
mod discrete;
mod expressions;
mod hybrid;
mod maxima;
mod psl;
mod sums;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{Method, Options};

use crate::trial::{Tally, Trial};

fn pick<T: Clone>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())].clone()
}

fn run(seed: u64, tally: &mut Tally) {
    let random = &mut Random::seed_from_u64(seed);
    let (subject, hinges) = match seed % 10 {
        0..6 => (discrete::draw(random), None),
        8 if seed % 250 == 8 => (hybrid::draw_gaussian(random), None),
        6..9 => (hybrid::draw(random), None),
        _ => {
            let (subject, hinges) = psl::draw(random);
            (subject, Some(hinges))
        }
    };
    let trial = &mut Trial { subject: &subject, seed, tally };
    let truth = subject.truth();
    // Hard rules that leave no volume define a density on the face that remains.
    if hinges.is_none() || truth.mass > 0.0 {
        sums::check(trial, &truth);
    }
    match hinges {
        Some(hinges) => hinges.check_map(trial),
        None if subject.axes.is_empty() && subject.model.variables.len() == subject.states.len() => {
            maxima::check(trial);
            maxima::check_over(trial, random);
        }
        None => maxima::check_over(trial, random),
    }
}

#[test]
fn every_method_agrees_with_brute_force() {
    let asked = std::env::var("SUMOUT_SEEDS").unwrap_or("300".into());
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    let (seeds, mut tally) = (first.parse().unwrap()..end.parse().unwrap(), Tally::default());
    let run_all = || {
        for seed in seeds.clone() {
            if catch_unwind(AssertUnwindSafe(|| run(seed, &mut tally))).is_err() {
                println!("seed {seed}: a panic\n");
                tally.faults.push(seed);
            }
        }
        Ok(())
    };
    // From the engine's own thread, a question costs no handover.
    Options { threads: Some(1), ..Options::default() }.install(run_all).unwrap();
    println!("{tally}");
    assert!(tally.faults.is_empty(), "these seeds disagree: {:?}", tally.faults);
    if seeds.count() >= 300 {
        let unheard = Method::ALL.iter().filter(|&&method| !tally.has_heard(method));
        assert_eq!(Vec::from_iter(unheard), [&Method::PseudoLikelihood]);
    }
}

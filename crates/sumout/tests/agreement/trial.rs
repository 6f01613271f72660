//! Puts one question by every method, and keeps count of the answers and the faults.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};
use std::time::{Duration, Instant};

use sumout::{Answer, Bytes, Error, Inference, Method, Options, Result};

use crate::brute_force::Subject;

/// What is wrong with an answer.
pub type Verdict = Result<(), String>;

/// Over so many comparisons, an honest estimate is within this many of its standard errors.
const STANDARD_ERRORS: f64 = 7.0;

/// Or this much further, a tenth of the precision: an event that few draws hit is not in their spread.
const RARE_EVENTS: f64 = PRECISION / 10.0;
const PRECISION: f64 = 0.05;

/// Within the promise of an exact answer, which is relative to `scale`, and within the error of an estimate.
pub fn near(name: &str, found: f64, wanted: f64, scale: f64, std_error: Option<f64>) -> Verdict {
    let allowed = 2e-9 * scale + std_error.map_or(0.0, |error| STANDARD_ERRORS * error + RARE_EVENTS * scale);
    demand((found - wanted).abs() <= allowed, || format!("{name} is {found:e}, not {wanted:e} ± {allowed:e}"))
}

pub fn demand(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

#[derive(Default)]
struct Count {
    answers: u64,
    /// It applied, but had no answer.
    given_up: u64,
    seconds: f64,
}

#[derive(Default)]
pub struct Tally {
    /// By question and method.
    counts: BTreeMap<(&'static str, &'static str), Count>,
    /// Their seeds.
    pub faults: Vec<u64>,
}

impl Tally {
    pub fn has_heard(&self, method: Method) -> bool {
        self.counts.iter().any(|(key, count)| key.1 == method.name() && count.answers > 0)
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:14}{:20}{:>9}{:>9}{:>9}", "question", "method", "answers", "given up", "seconds")?;
        for ((question, method), Count { answers, given_up, seconds }) in &self.counts {
            if answers + given_up > 0 {
                writeln!(f, "{question:14}{method:20}{answers:9}{given_up:9}{seconds:9.2}")?;
            }
        }
        Ok(())
    }
}

pub struct Trial<'a> {
    pub subject: &'a Subject,
    pub seed: u64,
    pub tally: &'a mut Tally,
}

/// A question, and what is known of it before it is asked.
pub struct Question {
    pub name: &'static str,
    /// Whether it must fail, for a mass of zero.
    pub is_impossible: bool,
    /// Whether estimators are asked too. They go on to the time limit where they find no mass.
    pub estimates: bool,
}

/// Every model is asked for Z and the best assignment, and the other questions take turns. A method that is far slower
/// than the others gets one round of ten models in twenty, in which all questions are asked.
fn is_due(round: u64, question: &str, method: Option<Method>) -> bool {
    match (question, method) {
        ("marginals", Some(Method::Conditioning)) => round.is_multiple_of(200),
        _ if round.is_multiple_of(20) => true,
        (_, Some(Method::Conditioning | Method::Grid | Method::Sampling))
        | (_, Some(Method::MiniBuckets | Method::BeliefPropagation))
        | ("top", Some(Method::Ilp | Method::Lp))
        | ("marginals", Some(Method::PartialSums))
        | ("sample", Some(_)) => false,
        ("marginals" | "top", _) => round % 3 == 1,
        ("expect" | "map --over", _) => round % 3 == 2,
        ("sample" | "joint" | "max-marginals", _) => round.is_multiple_of(3),
        _ => true,
    }
}

impl Trial<'_> {
    /// The planner's choice must answer, with the same bits on three threads. A method that is named may decline.
    pub fn by_every_method<T: Debug>(
        &mut self,
        question: &Question,
        ask: impl Fn(Inference<'_>) -> Result<Answer<T>>,
        mut judge: impl FnMut(&Answer<T>) -> Verdict,
    ) {
        let Subject { model, evidence, given, text, .. } = self.subject;
        let plain = Options {
            threads: Some(1),
            seed: self.seed,
            precision: Some(PRECISION),
            time_limit: Duration::from_secs(20),
            memory_limit: Some(Bytes(1e9)),
            ..Options::default()
        };
        let by = |method| Options { method: Some(method), ..plain.clone() };
        let mut ways = vec![("default", plain.clone())];
        ways.extend(Method::ALL.iter().map(|&method| (method.name(), by(method))));
        ways.retain(|way| {
            question.estimates || !matches!(way.1.method, Some(Method::Grid | Method::Sampling))
        });
        ways.retain(|way| is_due(self.seed / 10, question.name, way.1.method));
        let answer = |options: &Options| ask(Inference::new(model, evidence, options).given(given));
        for (way, options) in ways {
            let started = Instant::now();
            let (found, count) =
                (answer(&options), self.tally.counts.entry((question.name, way)).or_default());
            count.seconds += started.elapsed().as_secs_f64();
            let verdict = match &found {
                Err(Error::NoAnswer(_)) if question.is_impossible => Ok(()),
                Err(Error::Unsupported(_) | Error::Inexact(_)) if options.method.is_some() => continue,
                Err(error) if error.is_out_of_budget() && options.method.is_some() => {
                    count.given_up += 1;
                    continue;
                }
                Err(error)
                    if self.subject.has_signed_factors
                        && error.to_string().contains("negative in places") =>
                {
                    count.given_up += 1;
                    continue;
                }
                Err(error) => Err(error.to_string()),
                Ok(found) if found.guarantee == sumout::Guarantee::Heuristic => continue,
                Ok(_) if question.is_impossible => Err("there is an answer, but no mass".to_owned()),
                Ok(found) => judge(found),
            };
            count.answers += 1;
            let verdict = verdict.and_then(|()| {
                let bits =
                    |answer: &Result<Answer<T>>| format!("{:?}", answer.as_ref().map(|own| &own.value));
                let is_same = !self.seed.is_multiple_of(13)
                    || bits(&found) == bits(&answer(&Options { threads: Some(3), ..options }));
                demand(is_same, || "three threads give another answer".to_owned())
            });
            if let Err(fault) = verdict {
                let by = found
                    .map_or(String::new(), |own| format!(" ({}, {:?})", own.method.name(), own.guarantee));
                println!("seed {}: {} by {way}{by}: {fault}", self.seed, question.name);
                if self.tally.faults.last() != Some(&self.seed) {
                    println!("{text}\n");
                    self.tally.faults.push(self.seed);
                }
            }
        }
    }
}

//! Z, marginals, expectations and samples, against the truth.

use sumout::{Answer, Column, Guarantee, Marginal, Marginals, Mass, QUANTILE_LEVELS, VarId, to_f64};

use crate::brute_force::{Subject, Truth};
use crate::expressions::Affine;
use crate::trial::{Question, Trial, Verdict, demand, near};

const DRAWS: u64 = 500;

pub fn check(trial: &mut Trial<'_>, truth: &Truth) {
    let subject = trial.subject;
    // Signed weights lose this factor of accuracy in brute force, and in an estimate.
    let loss = if truth.magnitude > 0.0 { truth.magnitude / truth.mass.abs() } else { 1.0 };
    if loss > 100.0 {
        return;
    }
    let (is_impossible, is_signed) = (truth.magnitude == 0.0, truth.mass != truth.magnitude);
    let estimates = !is_impossible && loss < 3.0;
    let question = |name| Question { name, is_impossible, estimates };

    let partition = Question { is_impossible: false, ..question("partition") };
    trial.by_every_method(
        &partition,
        |ask| ask.partition(),
        |found| mass(&found.value, found.guarantee, truth),
    );

    let (targets, mut quantiles_seen) = (Vec::from_iter(subject.model.variables.ids()), Vec::new());
    trial.by_every_method(
        &question("marginals"),
        |ask| ask.marginals(&targets).map(without_distributions),
        |found| {
            marginals(found, truth, loss)?;
            let is_checked = found.guarantee == Guarantee::Exact && !is_signed;
            if is_checked { quantile(subject, &found.value, truth, &mut quantiles_seen) } else { Ok(()) }
        },
    );

    trial.by_every_method(
        &question("expect"),
        |ask| ask.expect(&subject.queries),
        |found| {
            found.value.iter().zip(&truth.answers).try_for_each(|(own, &[wanted, magnitude])| {
                let scale = magnitude.abs() * loss;
                near(
                    &own.query,
                    own.rational.as_ref().map_or(own.value, to_f64),
                    wanted,
                    scale,
                    own.std_error,
                )?;
                near(&own.query, own.value, wanted, scale, own.std_error)
            })
        },
    );

    if !is_signed {
        let draw = |ask: sumout::Inference<'_>| {
            let mut batches = Vec::new();
            let answer = ask.sample(DRAWS, |batch| {
                batches.push(batch.columns.clone());
                Ok(())
            });
            Ok(answer?.map(|()| batches))
        };
        trial.by_every_method(&Question { estimates: false, ..question("sample") }, draw, |found| {
            samples(found, truth)
        });
    }
}

/// They have no bits to compare.
fn without_distributions(mut answer: Answer<Marginals>) -> Answer<Marginals> {
    for (_, marginal) in &mut answer.value.marginals {
        if let Marginal::Real { distribution, .. } = marginal {
            *distribution = None;
        }
    }
    answer
}

fn mass(found: &Mass, guarantee: Guarantee, truth: &Truth) -> Verdict {
    if truth.mass == 0.0 {
        return demand(found.sign == 0 || guarantee == Guarantee::Bounded, || {
            format!("{found:?} is not zero")
        });
    }
    let (wanted, loss) = (truth.mass.abs().ln(), truth.magnitude / truth.mass.abs());
    demand(f64::from(found.sign) == truth.mass.signum(), || format!("{found:?} has the wrong sign"))?;
    if let Some([lower, upper]) = found.bounds {
        demand((lower - 1e-9..upper + 1e-9).contains(&wanted), || {
            format!("{found:?} does not hold {wanted}")
        })?;
    }
    if guarantee == Guarantee::Bounded {
        return demand(found.bounds.is_some(), || "there are no bounds".to_owned());
    }
    near("ln Z", found.log, wanted, loss, found.std_error)
}

fn marginals(found: &Answer<Marginals>, truth: &Truth, loss: f64) -> Verdict {
    let Marginals { mass: total, marginals, std_error, .. } = &found.value;
    if total.is_known() {
        mass(total, found.guarantee, truth)?;
    }
    for (VarId(at), marginal) in marginals {
        let (name, at) = (format!("variable {at}"), *at as usize);
        match marginal {
            Marginal::Discrete(shares) => {
                shares.iter().zip(&truth.shares[at]).try_for_each(|(&own, &wanted)| {
                    near(&name, own, wanted, if loss == 1.0 { wanted } else { loss }, *std_error)
                })?
            }
            Marginal::Real { mean, variance, .. } => {
                let [first, second] = truth.moments[at - truth.shares.len()];
                near(&name, *mean, first, loss * (1.0 + first.abs()), *std_error)?;
                if found.guarantee == Guarantee::Exact {
                    near(&name, variance + mean * mean, second, loss * (1.0 + second.abs()), None)?;
                }
            }
        }
    }
    Ok(())
}

/// The lower quartile of the last real. It need not be unique, so the mass below it is checked, once for each value.
fn quantile(subject: &Subject, found: &Marginals, truth: &Truth, seen: &mut Vec<f64>) -> Verdict {
    let Some((_, Marginal::Real { quantiles: Some([_, quartile, ..]), .. })) = found.marginals.last() else {
        return Ok(());
    };
    let real = subject.reals[subject.reals.len() - 1];
    if real.is_constant() || seen.iter().any(|other| (other - quartile).abs() < 1e-9) {
        return Ok(());
    }
    let below = subject.mass_below(real.plus(-1.0, Affine::constant(*quartile)));
    near("the mass below the quartile", below / truth.mass, QUANTILE_LEVELS[1], 10.0, None)?;
    seen.push(*quartile);
    Ok(())
}

/// By Bernstein's inequality at a level of e^-25, with 2 for the range of a real.
fn samples(found: &Answer<Vec<Vec<Column>>>, truth: &Truth) -> Verdict {
    let worth = DRAWS as f64 / if found.guarantee == Guarantee::Exact { 1.0 } else { 3.0 };
    let agrees = |sum: f64, [mean, square]: [f64; 2], range: f64| {
        let variance = (square - mean * mean).max(0.0);
        let allowed = (50.0 * variance / worth).sqrt() + 17.0 * range / worth;
        demand((sum / DRAWS as f64 - mean).abs() <= allowed, || {
            format!("{DRAWS} draws of mean {mean} add up to {sum}")
        })
    };
    let column = |at: usize| {
        found.value.iter().flat_map(move |batch| match &batch[at] {
            Column::States(states) => states.iter().map(|&state| f64::from(state)).collect(),
            Column::Values(values) => values.clone(),
        })
    };
    for (at, shares) in truth.shares.iter().enumerate() {
        for (state, &share) in shares.iter().enumerate() {
            let hits = column(at).filter(|&own| own == state as f64).count();
            agrees(hits as f64, [share; 2], f64::from(share > 0.0))?;
        }
    }
    let mut reals = truth.moments.iter().zip(truth.shares.len()..);
    reals.try_for_each(|(&moments, at)| agrees(column(at).sum(), moments, 2.0))
}

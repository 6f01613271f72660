//! What makes a model easy or hard: its structure, and the outcome of a short trial.

use sumout_convex::{Halt, Step};
use sumout_model::{Answer, Budget, Bytes, Error, Evidence, Explanation, Method, Model, Result};

use crate::Settings;
use crate::integrator::Integrator;
use crate::questions::{Session, refusal};
use crate::survey::Survey;

/// The predicted seconds of the trial.
const TRIAL: f64 = 0.3;

/// Adds to some `facts` the structure of the largest part of a model, and the method that finds Z if one does in a
/// short trial. The cost is that of the trial.
pub fn explain(
    model: &Model,
    evidence: &Evidence,
    mut facts: Explanation,
    settings: &Settings,
    budget: &Budget,
) -> Result<Answer<Explanation>> {
    let trial = Settings { allowance: settings.allowance.min(TRIAL), ..*settings };
    let mut session = match Session::new(model, evidence, &[], &trial, budget) {
        Err(Error::Unsupported(reason)) => {
            let facts = Explanation { obstacle: Some(reason), ..facts };
            return Ok(Answer::exact(facts, settings.method.unwrap_or(Method::Cells), Default::default()));
        }
        session => session?,
    };
    facts.obstacle = None;
    if let Some(integrator) = &mut session.integrator {
        match describe(integrator, &mut facts, settings).map_err(|halt| refusal(halt, settings)) {
            Err(Error::Unsupported(reason) | Error::NoAnswer(reason)) => facts.obstacle = Some(reason),
            Err(Error::Inexact(reason)) => facts.notes.push(format!("hard: {reason}")),
            described => described?,
        }
    }
    Ok(session.answer(facts))
}

fn describe(integrator: &mut Integrator<'_>, facts: &mut Explanation, settings: &Settings) -> Step<()> {
    let Some(largest) = integrator.parts.last() else { return Ok(()) };
    let survey = Survey::new(&mut integrator.space, largest)?;
    let Survey { reals, bounds, oblique, longest, width, .. } = survey;
    facts.width = width.unwrap_or(reals.saturating_sub(1));
    facts.notes = vec![
        format!(
            "the largest component has {reals} reals and {} discrete variables",
            largest.variables.len() - reals
        ),
        format!(
            "its comparisons: {bounds} on one real, and {oblique} on several, of which the longest has {longest}"
        ),
        format!("a message between its parts would have up to {} reals", facts.width),
    ];
    let (started, meter) = (integrator.space.meter.spent(), integrator.space.meter.clone());
    integrator.portfolio.leader.0 = settings.method.unwrap_or(survey.favourite());
    let outcome = integrator.mass();
    facts.operations = meter.spent() - started;
    (facts.partition_memory, facts.marginals_memory) = (Bytes(meter.held()), Bytes(meter.held()));
    facts.notes.push(match outcome {
        Ok(_) => format!("easy: {}", reason(integrator.portfolio.leader.0)),
        Err(Halt::OutOfReach(reason)) if settings.method.is_some() && !integrator.portfolio.ran_out => {
            return Err(Halt::OutOfReach(reason));
        }
        Err(Halt::OutOfReach(reason)) if !integrator.portfolio.ran_out => format!("hard: no exact method applies ({reason})"),
        Err(Halt::Fault(error)) => return Err(Halt::Fault(error)),
        Err(_) => "hard: no exact method finished a short trial, so the costs here are floors. Search grows with the \
                   comparisons and with the reals that they tie together, and messages with their reals"
            .to_owned(),
    });
    Ok(())
}

fn reason(method: Method) -> &'static str {
    match method {
        Method::Cells => "its conditions cut the box into few cells, or into independent parts",
        Method::PolytopeMessages => "its graph is narrow, and the messages have few pieces",
        Method::PartialSums => "its one long constraint is a chain of partial sums",
        Method::Conditioning => "one real breaks every cycle",
        _ => "its costliest component is a forest",
    }
}

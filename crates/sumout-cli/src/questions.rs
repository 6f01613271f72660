//! The commands that put one question to a model, from `partition` to `explain`.

use std::collections::HashSet;

use sumout::{Answer, Error, Inference, Options, Query, Result, VarId, Variables};

use crate::arguments::Question;
use crate::session::{self, Session};
use crate::supervisor::Work;
use crate::{Finding, Report, output, points, results, samples};

pub fn run(question: &Question, session: &mut Session) -> Result<()> {
    let (input, prints_samples) =
        (question.input(), matches!(question, Question::Sample { output: None, .. }));
    if prints_samples && session.as_json {
        return Err(Error::invalid("samples are CSV, so `--json` needs `-o FILE` for them"));
    }
    if let Question::Sample { output, .. } = question {
        output::keep_inputs(output.as_deref(), input.files())?;
    }
    let (mut model, evidence, given) = session.read(input)?;
    let queries = match question {
        Question::Prob { formulas, .. } if formulas.is_empty() => std::mem::take(&mut model.queries),
        Question::Prob { formulas, .. } => session::parse(&mut model, formulas, sumout::parse_formula)?,
        Question::Expect { terms, .. } => session::parse(&mut model, terms, sumout::parse_term)?,
        _ => Vec::new(),
    };
    let (destination, encoding) =
        (results::destination(question, &model.variables)?, model.tables.encoding());
    let options = session.begin(Work { is_anytime: matches!(question, Question::Map { .. }), encoding });
    let inference = Inference::new(&model, &evidence, &options).given(&given);
    let mut answer = ask(question, inference, &model.variables, &queries, &options)?;
    session.conclude(&mut answer.warnings);
    if let Some(path) = destination {
        session.save(path, &results::text(path, &answer.value)?)?;
    }
    let variables = std::mem::take(&mut model.variables).into();
    let report = Report { variables, encoding, answer, read_seconds: session.read_seconds };
    session.print(|out| match session.as_json {
        _ if prints_samples => Ok(()),
        true => report.write_json(out),
        false => report.write_table(out, options.rational),
    })
}

fn ask(
    question: &Question,
    inference: Inference<'_>,
    variables: &Variables,
    queries: &[Query],
    options: &Options,
) -> Result<Answer<Finding>> {
    let path = &question.input().model;
    let targets = |names: &[String]| targets(variables, names).map_err(|error| error.in_file(path));
    Ok(match question {
        Question::Partition { .. } => inference.partition()?.map(Finding::Mass),
        Question::Marginals { variables: names, max: true, .. } => {
            inference.max_marginals(&targets(names)?)?.map(Finding::MaxMarginals)
        }
        Question::Marginals { variables: names, joint: true, .. } => {
            let targets = targets(names)?;
            inference.joint(&targets)?.map(|joint| Finding::Joint(targets, joint))
        }
        Question::Marginals { variables: names, points, .. } => {
            let mut answer = inference.marginals(&targets(names)?)?;
            answer.warnings.extend(points.and_then(|_| points::shortfall(variables, &answer.value)));
            let points = points.map(|count| points::of(&answer.value, count, options.memory()));
            let points = points.transpose()?.unwrap_or_default();
            answer.map(|marginals| Finding::Marginals(marginals, points))
        }
        Question::Map { over, top, .. } => {
            let over = if over.is_empty() { Vec::new() } else { targets(&split_names(variables, over))? };
            match top {
                Some(count) => inference.top(*count, &over)?.map(Finding::Ranking),
                None if over.is_empty() => inference.map()?.map(Finding::Assignment),
                None => inference.map_over(&over)?.map(Finding::Assignment),
            }
        }
        Question::Prob { .. } if queries.is_empty() => {
            let message = "the file has no queries; give a formula, as in `sumout prob MODEL 'A == yes'`";
            return Err(Error::invalid(message).in_file(path));
        }
        Question::Prob { .. } => inference.prob(queries)?.map(Finding::Probabilities),
        Question::Expect { .. } => inference.expect(queries)?.map(Finding::Expectations),
        Question::Sample { count, output, .. } => {
            samples::write(&inference, variables, *count, output.as_deref())?
                .map(|()| Finding::Samples(*count))
        }
        Question::Explain(_) => inference.explain()?.map(Finding::Explanation),
    })
}

/// The names in some lists that are separated by commas. Pieces that together are a name, as in `x[0,1]`, stay whole.
fn split_names(variables: &Variables, lists: &[String]) -> Vec<String> {
    /// The most pieces of one name, unless it is a whole list.
    const MOST: usize = 16;
    let mut names = Vec::new();
    for list in lists {
        let pieces: Vec<_> =
            if variables.find(list).is_some() { vec![&**list] } else { list.split(',').collect() };
        let mut rest = &pieces[..];
        while !rest.is_empty() {
            let name = |count: usize| match rest[..count].join(",") {
                exact if variables.find(&exact).is_some() => exact,
                spaced => spaced.trim().to_owned(),
            };
            let count = (1..=rest.len().min(MOST)).find(|&count| variables.find(&name(count)).is_some());
            names.push(name(count.unwrap_or(1)));
            rest = &rest[count.unwrap_or(1)..];
        }
    }
    names
}

/// The variables named, each once; all of them if none is named.
pub fn targets(variables: &Variables, names: &[String]) -> Result<Vec<VarId>> {
    if names.is_empty() {
        return Ok(variables.ids().collect());
    }
    let mut targets =
        names.iter().map(|name| sumout::find_variable(variables, name)).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    targets.retain(|&target| seen.insert(target));
    Ok(targets)
}

//! Answers as short tables for a person.

use std::fmt::Display;
use std::io::{self, Write};

use sumout::{
    Assignment, Convergence, Diagnostics, Encoding, Explanation, Guarantee, Marginal, Marginals, Mass,
    Method, QUANTILE_LEVELS, QueryResult, Rational, RealStructure, VarId, Variables,
};

use crate::numbers::{Rounded, as_cost, magnitude};
use crate::{Finding, Report, joint, points};

/// A fraction longer than this is shown only on request.
const LONGEST_FRACTION: usize = 60;

/// One long name does not widen a column past this.
const WIDEST_COLUMN: usize = 60;

/// Writes the answer, and a last line on how it was found. `rational` asks for fractions of any length.
pub fn write(out: &mut impl Write, report: &Report, rational: bool) -> io::Result<()> {
    let (answer, variables) = (&report.answer, &*report.variables);
    match &answer.value {
        Finding::Mass(value) => mass(out, value, rational)?,
        Finding::Marginals(value, points) => {
            let are_reals = value.marginals.iter().all(|own| variables.is_real(own.0));
            if value.accuracy.is_empty() || !are_reals {
                marginals(out, variables, value, "probability")?;
            } else {
                atoms(out, variables, value)?;
            }
            densities(out, variables, value, points)?;
            mass(out, &value.mass, rational)?;
        }
        Finding::MaxMarginals(value) => {
            marginals(out, variables, value, "max-marginal")?;
            score(out, value.mass.log)?;
        }
        Finding::Assignment(value) => {
            assignment(out, variables, value)?;
            if answer.guarantee == Guarantee::Bounded && value.energy.is_none() {
                bound(out, value, report.encoding)?;
            }
            if let Some(is_integral) = value.integral {
                writeln!(
                    out,
                    "the relaxation's solution is {}",
                    if is_integral { "integral" } else { "fractional" }
                )?;
            }
        }
        Finding::Joint(targets, value) => {
            let rows = joint::rows(variables, targets, value)
                .map(|(states, share)| (states, Rounded(share).to_string()));
            assignments(out, variables, &rows.collect::<Vec<_>>(), "probability")?;
            largest_error(out, value)?;
            mass(out, &value.mass, rational)?;
        }
        Finding::Ranking(all) => {
            let score = |own: &Assignment| {
                own.cost.map_or(Rounded(own.log_score).to_string(), |cost| cost.to_string())
            };
            let rows: Vec<_> = all.iter().map(|own| (own.states.clone(), score(own))).collect();
            assignments(out, variables, &rows, if all[0].cost.is_some() { "cost" } else { "ln score" })?;
            writeln!(out)?;
        }
        Finding::Probabilities(results) => expectations(out, results, "probability", rational)?,
        Finding::Expectations(results) => expectations(out, results, "expectation", rational)?,
        Finding::Samples(rows) => writeln!(out, "samples written: {rows}")?,
        Finding::Explanation(value) => return explanation(out, value, answer.method.name()),
    }
    if let Some(Diagnostics { estimator, replicates, effective_sample_size, r_hat }) = answer.diagnostics {
        let r_hat = r_hat.map_or(String::new(), |r_hat| format!(", R-hat {r_hat:.3}"));
        writeln!(
            out,
            "{estimator}: {replicates} replicates, effective sample size {effective_sample_size:.0}{r_hat}"
        )?;
    }
    if let Some(Convergence { sweeps, change, converged }) = answer.convergence {
        let verdict = if converged { "converged" } else { "not converged" };
        writeln!(out, "messages: {verdict}, with a change of {change:.1e} in sweep {sweeps}")?;
    }
    provenance(out, answer, report.read_seconds)
}

/// The last line of every answer.
pub fn provenance<T>(out: &mut impl Write, answer: &sumout::Answer<T>, read_seconds: f64) -> io::Result<()> {
    let seconds = read_seconds + answer.seconds.plan + answer.seconds.solve;
    writeln!(out, "{}, by {}, in {seconds:.3} s", answer.guarantee.name(), answer.method.name())
}

fn mass(out: &mut impl Write, mass: &Mass, rational: bool) -> io::Result<()> {
    if !mass.is_known() {
        return Ok(());
    }
    let (value, fraction) = (magnitude(mass), fraction(mass.rational.as_ref(), rational));
    let (log, error) = (Rounded(mass.log), std_error(mass.std_error));
    match mass.sign {
        0 => writeln!(out, "Z = 0"),
        1 => writeln!(out, "Z = {value}{fraction}   ln Z = {log}{error}"),
        _ => writeln!(out, "Z = {value}{fraction}   ln |Z| = {log}{error}"),
    }?;
    mass.bounds.map_or(Ok(()), |[lower, upper]| {
        writeln!(out, "ln Z is between {} and {}", Rounded(lower), Rounded(upper))
    })
}

fn score(out: &mut impl Write, log: f64) -> io::Result<()> {
    writeln!(out, "best score = {}   ln score = {}", magnitude(&Mass::from_log(log)), Rounded(log))
}

/// What follows an estimate.
pub fn std_error(value: Option<f64>) -> String {
    value.map_or(String::new(), |error| format!(" +/- {error:.1e}"))
}

/// What follows a rounded value whose fraction is known.
fn fraction(value: Option<&Rational>, any_length: bool) -> String {
    match value.map(Rational::to_string) {
        Some(text) if any_length || text.len() <= LONGEST_FRACTION => format!(" = {text}"),
        Some(text) => format!(" (--rational prints the fraction, of {} characters)", text.len()),
        None => String::new(),
    }
}

fn marginals(
    out: &mut impl Write,
    variables: &Variables,
    value: &Marginals,
    heading: &str,
) -> io::Result<()> {
    let targets = value.marginals.iter().map(|(variable, _)| *variable);
    let labels = targets.clone().flat_map(|variable| {
        let domain = variables.domain(variable);
        (0..domain.states().unwrap_or(0)).map(|state| domain.label(state))
    });
    let any_real = targets.clone().any(|variable| variables.is_real(variable));
    let (second, third) = if any_real { ("quantity", "value") } else { ("state", heading) };
    let widths = [width("variable", targets.map(|variable| variables.name(variable))), width(second, labels)];
    row(out, widths, ["variable", second], third)?;
    for (variable, marginal) in &value.marginals {
        let name = variables.name(*variable);
        match marginal {
            Marginal::Discrete(values) => {
                for (state, &value) in (0..).zip(values) {
                    let label = variables.domain(*variable).label(state);
                    row(out, widths, [if state == 0 { &name } else { "" }, &label], Rounded(value))?;
                }
            }
            Marginal::Real { mean, variance, quantiles, .. } => {
                row(out, widths, [&name, "mean"], Rounded(*mean))?;
                row(out, widths, ["", "variance"], Rounded(*variance))?;
                for (level, &quantile) in QUANTILE_LEVELS.iter().zip(quantiles.iter().flatten()) {
                    row(out, widths, ["", &format!("{}%", 100.0 * level)], Rounded(quantile))?;
                }
            }
        }
    }
    largest_error(out, value)
}

/// A row for each real of a hinge-loss model, which may have many.
fn atoms(out: &mut impl Write, variables: &Variables, value: &Marginals) -> io::Result<()> {
    let names = width("variable", value.marginals.iter().map(|own| variables.name(own.0)));
    let widths = [names, 10, 10, 10, 10];
    row(out, widths, ["variable", "mean", "variance", "2.5%", "97.5%"], "guarantee")?;
    for ((variable, marginal), accuracy) in value.marginals.iter().zip(&value.accuracy) {
        let Marginal::Real { mean, variance, quantiles, .. } = *marginal else { continue };
        let [mean, variance, low, high] =
            [Some(mean), Some(variance), quantiles.map(|all| all[0]), quantiles.map(|all| all[4])]
                .map(|number| number.map_or(String::new(), |number| Rounded(number).to_string()));
        let (guarantee, error) = (accuracy.guarantee.name(), std_error(accuracy.std_error));
        let chains = accuracy.effective_sample_size.zip(accuracy.r_hat);
        let chains =
            chains.map_or(String::new(), |(size, r_hat)| format!(", ESS {size:.0}, R-hat {r_hat:.3}"));
        let cells = [&*variables.name(*variable), &mean, &variance, &low, &high];
        row(out, widths, cells, format_args!("{guarantee}{error}{chains}"))?;
    }
    largest_error(out, value)
}

/// A column for each variable and a last one for a value, with a row for each assignment.
fn assignments(
    out: &mut impl Write,
    variables: &Variables,
    rows: &[(Vec<(VarId, u32)>, String)],
    heading: &str,
) -> io::Result<()> {
    let label = |&(variable, state): &(VarId, u32)| variables.domain(variable).label(state).into_owned();
    let names =
        rows.first().into_iter().flat_map(|first| &first.0).map(|own| variables.name(own.0).into_owned());
    let lines = rows.iter().map(|(states, value)| (states.iter().map(label).collect(), &value[..]));
    let lines: Vec<(Vec<String>, &str)> = [(names.collect(), heading)].into_iter().chain(lines).collect();
    let widths: Vec<_> =
        (0..lines[0].0.len()).map(|at| width("", lines.iter().map(|line| &line.0[at]))).collect();
    for (cells, last) in &lines {
        cells.iter().zip(&widths).try_for_each(|(cell, width)| write!(out, "{cell:width$}  "))?;
        writeln!(out, "{last}")?;
    }
    Ok(())
}

fn largest_error(out: &mut impl Write, value: &Marginals) -> io::Result<()> {
    if let Some(error) = value.std_error {
        writeln!(out, "largest standard error of a probability or a mean: {error:.1e}")?;
    }
    writeln!(out)
}

/// A table of points for each real whose density is known.
fn densities(
    out: &mut impl Write,
    variables: &Variables,
    value: &Marginals,
    all: &points::Points,
) -> io::Result<()> {
    for ((variable, _), points) in value.marginals.iter().zip(all) {
        let Some(points) = points else { continue };
        let (name, [_, density, cdf]) = (variables.name(*variable), points::COLUMNS);
        let widths = [width(&name, ["-1.23456e-10"].iter()); 2];
        row(out, widths, [&name, density], cdf)?;
        for point in points {
            let [x, density, cdf] = point.map(|number| Rounded(number).to_string());
            row(out, widths, [&x, &density], cdf)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn assignment(out: &mut impl Write, variables: &Variables, value: &Assignment) -> io::Result<()> {
    let states =
        value.states.iter().map(|&(variable, state)| (variable, variables.domain(variable).label(state)));
    let values = value.values.iter().map(|&(real, value)| (real, Rounded(value).to_string().into()));
    let mut rows: Vec<_> = states.chain(values).collect();
    rows.sort_by_key(|own| own.0);
    let widths = [width("variable", rows.iter().map(|own| variables.name(own.0)))];
    row(out, widths, ["variable"], if value.values.is_empty() { "state" } else { "value" })?;
    rows.iter().try_for_each(|(variable, text)| row(out, widths, [&variables.name(*variable)], text))?;
    writeln!(out)?;
    if let Some(energy) = value.energy {
        return writeln!(out, "energy = {}   gap = {:.1e}", Rounded(energy), value.gap());
    }
    match value.cost {
        Some(cost) => writeln!(out, "cost = {cost}   ln score = {}", Rounded(value.log_score)),
        None => score(out, value.log_score),
    }
}

fn bound(out: &mut impl Write, value: &Assignment, encoding: Encoding) -> io::Result<()> {
    let gap = Rounded(value.upper_bound - value.log_score);
    write!(out, "no assignment has an ln score above {}", Rounded(value.upper_bound))?;
    match encoding {
        Encoding::Costs(scale) if value.cost.is_some() => {
            let (side, cost) =
                (if scale.maximise { "above" } else { "below" }, as_cost(value.upper_bound, scale));
            writeln!(out, " (as a cost, {side} {}): a gap of {gap}", Rounded(cost))
        }
        _ => writeln!(out, ": a gap of {gap}"),
    }
}

fn expectations(
    out: &mut impl Write,
    results: &[QueryResult],
    heading: &str,
    any_length: bool,
) -> io::Result<()> {
    let widths = [width("query", results.iter().map(|result| &result.query))];
    row(out, widths, ["query"], heading)?;
    for result in results {
        let (fraction, error) = (fraction(result.rational.as_ref(), any_length), std_error(result.std_error));
        row(out, widths, [&result.query], format_args!("{}{fraction}{error}", Rounded(result.value)))?;
    }
    writeln!(out)
}

fn explanation(out: &mut impl Write, value: &Explanation, method: &str) -> io::Result<()> {
    let Explanation { discrete_variables, real_variables, partition_memory, marginals_memory, .. } = value;
    let lines = [
        ("variables", Some(format!("{discrete_variables} discrete, {real_variables} real"))),
        ("factors", Some(value.factors.to_string())),
        ("left to eliminate", Some(value.free_variables.to_string())),
        ("components", Some(value.components.to_string())),
        ("graph of reals", value.reals.as_ref().map(shape)),
        ("method", Some(method.to_owned())),
        ("width", Some(value.width.to_string())),
        ("operations", Some(format!("{:.1e} for Z", value.operations))),
        ("memory", Some(format!("{partition_memory} for Z, {marginals_memory} for all marginals"))),
        ("best assignment", value.map_case.map(map_case)),
        ("obstacle", value.obstacle.clone()),
    ];
    let widths = [width("", lines.iter().map(|(label, _)| label))];
    let present = lines.iter().filter_map(|(label, text)| Some((*label, text.as_ref()?)));
    let notes = ["structure"].into_iter().chain(std::iter::repeat("")).zip(&value.notes);
    present.chain(notes).try_for_each(|(label, text)| row(out, widths, [label], text))
}

fn map_case(method: Method) -> String {
    let class = match method {
        Method::MinCut => "a binary submodular model",
        Method::Convex => "a convex energy",
        Method::Planar => "a planar Ising model",
        Method::Matching => "a matching problem",
        _ => "a forest",
    };
    format!("{class}, solved in polynomial time by `{}`", method.name())
}

fn shape(reals: &RealStructure) -> String {
    let class = if reals.tractable { "in" } else { "outside" };
    let graph =
        reals.diameter.map_or("has a cycle".to_owned(), |edges| format!("a forest of diameter {edges}"));
    format!("{graph}: {class} the tractable class (trees of logarithmic diameter)")
}

pub fn width(heading: &str, cells: impl Iterator<Item = impl AsRef<str>>) -> usize {
    cells.map(|cell| cell.as_ref().chars().count()).fold(heading.len(), usize::max).min(WIDEST_COLUMN)
}

/// Writes cells padded to their columns, and then a last one as it is.
pub fn row<const N: usize>(
    out: &mut impl Write,
    widths: [usize; N],
    cells: [&str; N],
    last: impl Display,
) -> io::Result<()> {
    for (width, cell) in widths.into_iter().zip(cells) {
        out.write_all(cell.as_bytes())?;
        out.write_all(&[b' '; WIDEST_COLUMN + 2][..width.saturating_sub(cell.chars().count()) + 2])?;
    }
    writeln!(out, "{last}")
}

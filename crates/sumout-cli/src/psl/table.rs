//! The outcome of a PSL run for a person. The targets come first, so that the summary stays on the screen.

use std::io::{self, Write};

use sumout::Answer;
use sumout::psl::{GroundedRule, Inferred, Outcome, SUMMARIES};

use crate::numbers::Rounded;
use crate::table::{row, std_error, width};

/// Writes the outcome of a PSL run as short tables, after a line for each target if `with_targets`.
pub fn write_psl_table(out: &mut impl Write, answer: &Answer<Outcome>, with_targets: bool) -> io::Result<()> {
    let Outcome { learned, inferred, written, read_seconds } = &answer.value;
    if let Some(inferred) = inferred {
        if with_targets {
            targets(out, inferred)?;
        }
        rules(out, &inferred.grounding.rules, learned.is_some())?;
        scores(out, inferred)?;
    } else if let Some(learned) = learned {
        rules(out, &learned.value.rules, true)?;
    }
    written.iter().try_for_each(|path| writeln!(out, "wrote {}", path.display()))?;
    learned.iter().try_for_each(|learned| stage(out, "weights", learned))?;
    if let Some(Inferred { grounding, map, posterior, likelihood_gain }) = inferred {
        if let Some(gain) = likelihood_gain {
            let (value, error) = (Rounded(gain.value.value), std_error(gain.value.std_error));
            stage(out, &format!("gain in log-likelihood {value}{error}"), gain)?;
        }
        let (targets, ground_rules) = (grounding.model.variables.len(), grounding.ground_rules());
        writeln!(out, "{targets} targets and {ground_rules} ground rules, read in {read_seconds:.3} s")?;
        let (energy, gap) = (Rounded(0.0 - map.answer.value.log_score), map.answer.value.gap());
        stage(out, &format!("energy {energy}, gap {gap:.1e}"), &map.answer)?;
        if let Some(posterior) = posterior {
            let error =
                posterior.answer.value.std_error.map(|error| format!(", largest standard error {error:.1e}"));
            stage(out, &format!("posteriors{}", error.unwrap_or_default()), &posterior.answer)?;
        }
    }
    Ok(())
}

fn stage<T>(out: &mut impl Write, what: &str, answer: &Answer<T>) -> io::Result<()> {
    let seconds = answer.seconds.plan + answer.seconds.solve;
    writeln!(out, "{what}: {}, by {}, in {seconds:.3} s", answer.guarantee.name(), answer.method.name())
}

/// Lines such as `KNOWS('a', 'b') = 0.730000`, as PSL prints them, and the posterior after each.
fn targets(out: &mut impl Write, inferred: &Inferred) -> io::Result<()> {
    let summaries = inferred.posterior.as_ref().map(|posterior| posterior.summaries());
    for (at, (atom, value)) in inferred.grounding.written_targets().zip(&inferred.map.values).enumerate() {
        write!(out, "{atom} = {value:.6}")?;
        for (name, column) in SUMMARIES.iter().zip(summaries.iter().flatten()).take(4) {
            write!(out, "  {name} {:.6}", column[at])?;
        }
        writeln!(out)?;
    }
    writeln!(out)
}

fn rules(out: &mut impl Write, rules: &[GroundedRule], is_learned: bool) -> io::Result<()> {
    let heading = [if is_learned { "learned weight" } else { "weight" }, "ground rules"];
    let cells = |rule: &GroundedRule| {
        [
            rule.weight.map_or("hard".to_owned(), |weight| Rounded(weight).to_string()),
            rule.ground_rules.to_string(),
        ]
    };
    let widths =
        [0, 1].map(|column| width(heading[column], rules.iter().map(|rule| cells(rule)[column].clone())));
    row(out, widths, heading, "rule")?;
    for rule in rules {
        row(out, widths, cells(rule).each_ref().map(String::as_str), &rule.text)?;
    }
    writeln!(out)
}

fn scores(out: &mut impl Write, Inferred { map, posterior, .. }: &Inferred) -> io::Result<()> {
    let shown = |figure: Option<f64>| figure.map_or("-".to_owned(), |figure| format!("{figure:.6}"));
    let heading = |text: String| if posterior.is_some() { text } else { String::new() };
    for (at, scores) in map.scores.iter().enumerate() {
        let title = format!("{} of {} atoms of {}", scores.evaluator.name(), scores.atoms, scores.predicate);
        let widths = [width(&title, scores.figures.iter().map(|figure| figure.0))];
        row(out, widths, [&title], format!("MAP{}", heading("       mean".to_owned())))?;
        for (position, &(name, figure)) in scores.figures.iter().enumerate() {
            let mean = posterior.as_ref().and_then(|posterior| posterior.scores[at].figures[position].1);
            row(
                out,
                widths,
                [name],
                format!("{:8}{}", shown(figure), heading(format!("  {}", shown(mean)))),
            )?;
        }
        writeln!(out)?;
    }
    Ok(())
}

//! A row for each real: its central 95% and 50%, its mean and, in a hinge-loss model, its value in the MAP state.

use sumout::{Answer, Error, Guarantee, Marginal, QUANTILE_LEVELS, Result, VarId};

use crate::axis::{self, Axis};
use crate::page::{Mark, Page};
use crate::subject::Subject;
use crate::svg::{BLUE, FAINT, Font, PALE_BLUE, Path};
use crate::text;

/// The rows that stand for too many variables, and the most that may be named.
const USUAL_ROWS: usize = 40;
const MAX_ROWS: usize = 200;
/// The share of the time that the MAP state may take.
const MAP_TIME: f64 = 0.4;
const PITCH: f64 = 18.0;
const LENGTH: f64 = 400.0;

struct Row {
    real: VarId,
    mean: f64,
    variance: f64,
    quantiles: [f64; 5],
    best: Option<f64>,
    is_exact: bool,
}

pub fn draw(subject: &Subject, named: &[VarId]) -> Result<Answer<Page>> {
    let (variables, has_rules) = (&subject.model.variables, !subject.model.rules.is_empty());
    let mut reals = if named.is_empty() { subject.free_reals(&[]) } else { named.to_vec() };
    if let Some(&discrete) = reals.iter().find(|&&variable| !variables.is_real(variable)) {
        let name = variables.name(discrete);
        return Err(Error::invalid(format!("intervals are of reals, and `{name}` is discrete")));
    }
    if reals.is_empty() {
        return Err(Error::invalid("intervals are of reals, and the model has none that is unobserved"));
    }
    let (map, obstacle) =
        match has_rules.then(|| subject.ask(MAP_TIME, |inference| inference.map())).transpose() {
            // A condition may have made the model one that is not convex.
            Err(Error::Unsupported(reason)) => (None, Some(format!("no MAP values are shown: {reason}"))),
            map => (map?, None),
        };
    let best = |real: VarId| {
        let values = &map.as_ref()?.value.values;
        values.binary_search_by_key(&real, |pair| pair.0).ok().map(|at| values[at].1)
    };
    let all = reals.len();
    if all > if named.is_empty() { USUAL_ROWS * 3 / 2 } else { MAX_ROWS } {
        reals.sort_by(|&a, &b| best(a).unwrap_or(0.0).total_cmp(&best(b).unwrap_or(0.0)));
        reals = (0..USUAL_ROWS).map(|row| reals[row * (all - 1) / (USUAL_ROWS - 1)]).collect();
    }

    let found = subject.marginals(&reals)?;
    let mut answer = found.clone().map(|found| Page { std_error: found.std_error, ..Page::default() });
    let mut rows = Vec::new();
    for (at, (real, marginal)) in found.value.marginals.iter().enumerate() {
        let Marginal::Real { mean, variance, quantiles, .. } = *marginal else { continue };
        let guarantee = found.value.accuracy.get(at).map_or(found.guarantee, |own| own.guarantee);
        let (quantiles, is_exact) = (quantiles.unwrap_or([f64::NAN; 5]), guarantee == Guarantee::Exact);
        rows.push(Row { real: *real, mean, variance, quantiles, best: best(*real), is_exact });
    }
    estimate_unknown(subject, &mut rows, &mut answer)?;
    answer.warnings.extend(obstacle);
    if has_rules {
        rows.sort_by(|a, b| b.mean.total_cmp(&a.mean));
    }
    if let Some(map) = &map {
        answer.inherit(map);
        let gap = text::figure(map.value.gap());
        let unproven = format!("The MAP state is the best found, with an energy within {gap} of the least.");
        answer.value.notes.extend((map.guarantee != Guarantee::Exact).then_some(unproven));
    }
    let page = &mut answer.value;
    if rows.len() < all {
        let order = if map.is_some() { "their MAP values" } else { "declaration" };
        let all = text::count(all);
        page.notes.push(format!("{} of {all} variables, evenly spaced in the order of {order}.", rows.len()));
    }
    paint(page, subject, &rows)?;
    Ok(answer)
}

/// Takes from draws the quantiles that are not known, as those of a sum of other reals.
fn estimate_unknown(subject: &Subject, rows: &mut [Row], answer: &mut Answer<Page>) -> Result<()> {
    let (reals, rows): (Vec<_>, Vec<_>) =
        rows.iter_mut().filter(|row| row.quantiles[0].is_nan()).map(|row| (row.real, row)).unzip();
    let Some(&first) = reals.first() else { return Ok(()) };
    if subject.options.exact {
        let name = subject.model.variables.name(first);
        return Err(Error::Inexact(format!("the quantiles of `{name}` can only be estimated")));
    }
    let draws = subject.draws(&reals)?;
    answer.inherit(&draws);
    for (row, mut values) in rows.into_iter().zip(draws.value) {
        values.sort_unstable_by(f64::total_cmp);
        row.quantiles = QUANTILE_LEVELS.map(|level| values[(level * values.len() as f64) as usize]);
        row.is_exact = false;
    }
    Ok(())
}

fn paint(page: &mut Page, subject: &Subject, rows: &[Row]) -> Result<()> {
    let variables = &subject.model.variables;
    let (mut used, mut declared) = ([rows[0].mean; 2], [rows[0].mean; 2]);
    for row in rows {
        let values = row.quantiles.into_iter().chain([row.mean]).chain(row.best);
        used = values.fold(used, |range, value| axis::union(range, [value; 2]));
        declared = axis::union(declared, axis::bounds(variables.domain(row.real)));
    }
    let has_map = rows.iter().any(|row| row.best.is_some());
    let fills = declared[1] - declared[0] <= if has_map { 1.0 } else { 2.0 * (used[1] - used[0]) };
    let across = Axis { range: axis::padded(if fills { declared } else { used })?, length: LENGTH };

    let is_mixed = rows.iter().any(|row| row.is_exact) && rows.iter().any(|row| !row.is_exact);
    let summary = |row: &Row| {
        let sign = if is_mixed && !row.is_exact { "≈ " } else { "" };
        format!("{sign}{}", text::spread(row.mean, row.variance))
    };
    let widest = |words: &dyn Fn(&Row) -> String| {
        rows.iter().map(|row| Font::PLAIN.width(&words(row))).fold(0.0, f64::max).min(280.0).ceil()
    };
    let names = widest(&|row| variables.name(row.real).into_owned());
    let (summaries, height) = (widest(&summary).max(56.0), PITCH * rows.len() as f64 + 6.0);
    let (left, right) = (names.max(8.0) + 10.0, LENGTH + 10.0 + summaries);

    let svg = &mut page.body;
    svg.open([left, 14.0], "");
    svg.text([right, -4.0], Font::SMALL.right(), summaries, "mean ± sd");
    let mut rules = Path::default();
    across.spaced_ticks().iter().for_each(|&(x, _)| rules.line(&[[x, 0.0], [x, height]]));
    svg.stroke("", &rules, FAINT, 1.0);
    across.draw_below(svg, height);
    for (at, row) in rows.iter().enumerate() {
        let (name, [least, low, _, high, most]) =
            (variables.name(row.real), row.quantiles.map(|x| across.at(x)));
        svg.open([0.0, PITCH * (at as f64 + 0.5) + 2.0], &name);
        svg.text([-10.0, 4.0], Font::PLAIN.right(), names, &name);
        svg.stroke("95%", &Path::through(&[[least, 0.0], [most, 0.0]]), BLUE, 1.8);
        svg.rect("50%", [low, -4.5], [high - low, 9.0], PALE_BLUE);
        row.best.iter().for_each(|&best| Mark::Diamond.draw(svg, "map", [across.at(best), 0.0]));
        Mark::Dot.draw(svg, "mean", [across.at(row.mean), 0.0]);
        svg.text([right, 4.0], Font::SMALL.right(), summaries, &summary(row));
        svg.close();
    }
    svg.close();

    page.size = [left + right, height + 34.0];
    page.title =
        if has_map { "Posterior intervals and MAP values" } else { "Posterior intervals" }.to_owned();
    let marks =
        [(Mark::Line(BLUE), "central 95%"), (Mark::Block(PALE_BLUE), "central 50%"), (Mark::Dot, "mean")];
    let marks = marks.into_iter().chain(has_map.then_some((Mark::Diamond, "MAP")));
    page.key = marks.map(|(mark, meaning)| (mark, meaning.to_owned())).collect();
    page.notes.extend(is_mixed.then(|| "Rows marked ≈ are estimates, and the others are exact.".to_owned()));
    Ok(())
}

//! A panel for each variable: the density of a real over a histogram of the data, or the probabilities of states
//! beside their frequencies.

use rayon::prelude::*;
use sumout::{Answer, Budget, Cases, Domain, Error, Marginal, Result, VarId};

use crate::axis::{self, Axis};
use crate::curve::Curve;
use crate::data::{Columns, Histogram};
use crate::network::leading_states;
use crate::page::{Mark, Page};
use crate::subject::Subject;
use crate::svg::{BLUE, FAINT, Font, INK, PALE_BLUE, PALE_ORANGE, Path, Point, Svg};
use crate::text;

/// The most panels for which this is the default picture, and the most in any.
pub const USUAL_PANELS: usize = 12;
const MAX_PANELS: usize = 60;

/// The values of a density, its cdf and its quantiles that a panel takes, roughly.
const INTEGRALS: f64 = 140.0;

/// The room above and below the frame of a panel, and between panels.
const HEAD: f64 = 26.0;
const FOOT: f64 = 22.0;
const GAP: f64 = 22.0;

struct Panel<'a> {
    name: String,
    domain: &'a Domain,
    marginal: &'a Marginal,
    data: &'a [f64],
    /// The density of a real that varies.
    curve: Option<Curve>,
}

pub fn draw(subject: &Subject, named: &[VarId], data: &[Cases]) -> Result<Answer<Page>> {
    let variables = &subject.model.variables;
    let shown = shown(subject, named, data)?;
    let columns = Columns::of(subject, data, &shown)?;
    let (found, budget) = subject.densities(&shown, INTEGRALS)?;
    let panels = found.value.marginals.par_iter().zip(&columns.values).map(|((variable, marginal), data)| {
        let (name, domain) = (variables.name(*variable).into_owned(), variables.domain(*variable));
        let curve = subject.if_in_reach(follow(marginal, data, budget))?.flatten();
        Ok(Panel { name, domain, marginal, data, curve })
    });
    let mut panels = panels.collect::<Result<Vec<_>>>()?;
    let mut answer = found.clone().map(|found| Page { std_error: found.std_error, ..Page::default() });
    draw_unknown(subject, &shown, &mut panels, &mut answer)?;

    let across = if panels.len() == 4 { 2 } else { panels.len().min(if panels.len() > 12 { 4 } else { 3 }) };
    let size = [[520.0, 260.0], [360.0, 200.0], [280.0, 170.0]][across.min(3) - 1];
    let drawn = panels.iter().map(|panel| panel.draw(size)).collect::<Result<Vec<_>>>()?;
    let page = &mut answer.value;
    let corner = |column: usize, row: usize| [column as f64 * (size[0] + GAP), row as f64 * (size[1] + GAP)];
    for (at, (svg, panel)) in drawn.iter().zip(&panels).enumerate() {
        page.body.open(corner(at % across, at / across), &panel.name);
        page.body.0.push_str(&svg.0);
        page.body.close();
    }
    page.size = corner(across, panels.len().div_ceil(across)).map(|far| far - GAP);
    page.title =
        if panels.len() == 1 { "Marginal distribution" } else { "Marginal distributions" }.to_owned();
    if !data.is_empty() {
        let Columns { rows, kept, .. } = columns;
        let share = if kept < rows { format!("{} of ", text::count(kept)) } else { String::new() };
        let meaning = format!("data: {share}{} rows", text::count(rows));
        page.key = vec![(Mark::Line(BLUE), "model".to_owned()), (Mark::Block(PALE_ORANGE), meaning)];
        page.notes
            .extend((kept < rows).then(|| "Rows that contradict what is given are left out.".to_owned()));
        if columns.values.iter().all(Vec::is_empty) {
            answer.warnings.push("the data have no values to draw for these variables".to_owned());
        }
    }
    Ok(answer)
}

/// Those named, or else the unobserved ones: with data those that have a column, and without, the reals if there are any.
fn shown(subject: &Subject, named: &[VarId], data: &[Cases]) -> Result<Vec<VarId>> {
    let mut shown = match data.first() {
        _ if !named.is_empty() => named.to_vec(),
        Some(cases) => cases.columns().to_vec(),
        None => subject.free_reals(&[]),
    };
    if shown.is_empty() {
        shown.extend(subject.model.variables.ids());
    }
    if named.is_empty() && shown.iter().any(|&variable| !subject.is_fixed(variable)) {
        shown.retain(|&variable| !subject.is_fixed(variable));
    }
    if shown.len() > MAX_PANELS {
        return Err(Error::Unsupported(format!(
            "a picture has at most {MAX_PANELS} panels, and this one needs {}: name the variables to draw",
            shown.len()
        )));
    }
    Ok(shown)
}

/// The density of a real, where it or the data are worth showing.
fn follow(marginal: &Marginal, data: &[f64], budget: Option<&Budget>) -> Result<Option<Curve>> {
    budget.map_or(Ok(()), Budget::check)?;
    let Some(view) = axis::view(marginal) else { return Ok(None) };
    let range = axis::padded(histogram(data)?.iter().map(Histogram::range).fold(view, axis::union))?;
    Curve::of(marginal, range, 40, budget)
}

/// Of values in increasing order, if there are any.
fn histogram(values: &[f64]) -> Result<Option<Histogram>> {
    if values.is_empty() {
        return Ok(None);
    }
    let view = axis::view_of_sorted(values);
    let is_wide = view[1] - view[0] > 1e-12 * view[1].abs();
    Ok(Some(Histogram::new(values, if is_wide { view } else { axis::padded(view)? })))
}

/// Takes a histogram of draws for each real whose density is too slow, or unknown as that of a sum of reals is.
fn draw_unknown(
    subject: &Subject,
    shown: &[VarId],
    panels: &mut [Panel],
    answer: &mut Answer<Page>,
) -> Result<()> {
    let is_unknown = |panel: &Panel| {
        panel.curve.is_none() && matches!(panel.marginal, Marginal::Real { variance, .. } if *variance != 0.0)
    };
    let (reals, panels): (Vec<VarId>, Vec<_>) =
        shown.iter().copied().zip(panels).filter(|(_, panel)| is_unknown(panel)).unzip();
    let Some(first) = panels.first() else { return Ok(()) };
    if subject.options.exact {
        return Err(Error::Inexact(format!("the density of `{}` can only be estimated", first.name)));
    }
    let draws = subject.draws(&reals)?;
    answer.inherit(&draws);
    let names: Vec<_> = panels.iter().map(|panel| &*panel.name).collect();
    let count = text::count(draws.value[0].len());
    answer.value.notes.push(format!("A histogram of {count} draws stands for {}.", names.join(", ")));
    for (panel, mut values) in panels.into_iter().zip(draws.value) {
        values.sort_unstable_by(f64::total_cmp);
        panel.curve = histogram(&values)?.map(|bins| bins.curve());
    }
    Ok(())
}

impl Panel<'_> {
    fn draw(&self, size: Point) -> Result<Svg> {
        let mut svg = Svg::default();
        let summary = match *self.marginal {
            Marginal::Discrete(ref probabilities) => {
                self.bars(&mut svg, size, probabilities);
                String::new()
            }
            Marginal::Real { mean, variance, .. } => {
                self.density(&mut svg, size, mean)?;
                text::spread(mean, variance)
            }
        };
        let taken = Font::SMALL.width(&summary).min(size[0] / 2.0);
        svg.text([0.0, 12.0], Font::new(13.0, INK).bold(), size[0] - taken - 10.0, &self.name);
        if !summary.is_empty() {
            svg.text([size[0], 12.0], Font::SMALL.right(), taken, &summary);
        }
        Ok(svg)
    }

    fn density(&self, svg: &mut Svg, size: Point, mean: f64) -> Result<()> {
        let (data, curve) = (histogram(self.data)?, self.curve.as_ref());
        let own =
            curve.map_or([mean; 2], |curve| [curve.points[0][0], curve.points[curve.points.len() - 1][0]]);
        let range = data.iter().map(Histogram::range).fold(own, axis::union);
        let range = if curve.is_some() && range[0] < range[1] { range } else { axis::padded(range)? };
        let outline = data.as_ref().map(Histogram::curve);
        let [low, high] = curve.into_iter().chain(&outline).map(Curve::extent).fold([0.0; 2], axis::union);

        let top = if high > low { high + 0.05 * (high - low) } else { 1.0 };
        let up = Axis { range: [low, top], length: size[1] - HEAD - FOOT };
        let left = up.label_width().max(28.0);
        let across = Axis { range, length: size[0] - left };
        svg.open([left, HEAD], "");
        if high > low {
            up.draw_left(svg, across.length);
        }
        if let Some(Histogram { start, width, densities }) = &data {
            for (bin, &density) in densities.iter().enumerate().filter(|(_, density)| **density > 0.0) {
                let [from, to] = [bin, bin + 1].map(|edge| across.at(start + width * edge as f64));
                let (corner, height) = ([from, up.length - up.at(density)], up.at(density) - up.at(0.0));
                let looks = format_args!("fill=\"{PALE_ORANGE}\" stroke=\"#fff\" stroke-width=\"0.6\"");
                svg.rect_with("data", corner, [to - from, height], looks);
            }
        }
        if let Some([line, area]) = curve.map(|curve| curve.paths(across, up)) {
            if data.is_none() {
                svg.path_with("", &area, format_args!("fill=\"{BLUE}\" fill-opacity=\"0.22\""));
            }
            svg.stroke("density", &line, BLUE, 1.8);
        } else {
            let x = across.at(mean);
            svg.stroke("point", &Path::through(&[[x, up.length], [x, 6.0]]), BLUE, 1.8);
            Mark::Dot.draw(svg, "", [x, 6.0]);
        }
        across.draw_below(svg, up.length);
        svg.close();
        Ok(())
    }

    fn bars(&self, svg: &mut Svg, size: Point, probabilities: &[f64]) {
        let rows = leading_states(self.domain, probabilities, ((size[1] - HEAD) / 17.0) as usize);
        let pitch = ((size[1] - HEAD) / rows.len() as f64).min(36.0);
        let labels =
            rows.iter().map(|row| Font::PLAIN.width(&row.label)).fold(0.0, f64::max).min(0.35 * size[0]);
        let (left, thickness) = (labels + 8.0, 0.7 * pitch);
        let length = size[0] - left - 46.0;
        let frequency = |state: u32| {
            let below = |state: u32| self.data.partition_point(|&value| value < f64::from(state));
            (below(state + 1) - below(state)) as f64 / self.data.len() as f64
        };
        let listed: f64 = rows.iter().filter_map(|row| row.state).map(frequency).sum();
        for (at, row) in rows.iter().enumerate() {
            let top = HEAD + pitch * at as f64;
            let baseline = top + thickness / 2.0 + 4.0;
            svg.text([labels, baseline], Font::PLAIN.right(), labels, &row.label);
            svg.text([size[0], baseline], Font::PLAIN.right(), 46.0, &text::percent(row.probability));
            svg.rect("", [left, top], [length, thickness], FAINT);
            let own = length * row.probability.clamp(0.0, 1.0);
            if self.data.is_empty() {
                svg.rect("bar", [left, top], [own, thickness], PALE_BLUE);
            } else {
                let (half, seen) = (thickness / 2.0, row.state.map_or(1.0 - listed, frequency));
                svg.rect("bar", [left, top], [own, half], BLUE);
                svg.rect("data", [left, top + half], [length * seen, half], PALE_ORANGE);
            }
        }
    }
}

//! One variable of the network: its name over bars for its states, or over the density of a real.

use std::borrow::Cow;

use sumout::{Budget, Domain, Marginal, Result, VarId};

use crate::axis::{self, Axis};
use crate::curve::Curve;
use crate::subject::Subject;
use crate::svg::{BLUE, Font, INK, LINE, ORANGE, PALE_BLUE, PALE_ORANGE, Point, Svg};
use crate::text;

const NAME: Font = Font::PLAIN.bold();
const HEAD: f64 = 19.0;
const ROW: f64 = 14.0;
const PAD: f64 = 6.0;
const MAX_ROWS: usize = 6;
const WIDTHS: [f64; 2] = [96.0, 190.0];
/// The room for a percentage.
const FIGURE: f64 = 42.0;
/// The states of a divided bar take these in turn.
pub const STATE_COLOURS: [&str; 6] = [PALE_BLUE, BLUE, "#7cc4a4", "#27775a", "#c3b1e1", "#6b4fa3"];

/// A state, or all those that are not listed.
pub struct StateRow {
    pub state: Option<u32>,
    pub label: String,
    pub probability: f64,
}

/// All states if they fit in `room` rows; otherwise the likeliest in their declared order, and a row for the rest.
pub fn leading_states(domain: &Domain, probabilities: &[f64], room: usize) -> Vec<StateRow> {
    let mut states: Vec<_> = (0..probabilities.len()).collect();
    let mut rest = None;
    if states.len() > room {
        states.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
        let others = states.split_off(room - 1);
        let probability = others.iter().map(|&state| probabilities[state]).sum();
        rest = Some(StateRow {
            state: None,
            label: format!("({} others)", text::count(others.len())),
            probability,
        });
        states.sort_unstable();
    }
    let row = |state: usize| {
        let label = domain.label(state as u32).into_owned();
        StateRow { state: Some(state as u32), label, probability: probabilities[state] }
    };
    states.into_iter().map(row).chain(rest).collect()
}

pub struct Card<'a> {
    name: Cow<'a, str>,
    domain: &'a Domain,
    marginal: &'a Marginal,
    is_fixed: bool,
    has_evidence: bool,
    is_named: bool,
}

impl<'a> Card<'a> {
    pub fn new(subject: &Subject<'a>, variable: VarId, marginal: &'a Marginal, is_named: bool) -> Self {
        let variables = &subject.model.variables;
        let (is_fixed, has_evidence) = (subject.is_fixed(variable), subject.observed.get(variable).is_some());
        let (name, domain) = (variables.name(variable), variables.domain(variable));
        Self { name, domain, marginal, is_fixed, has_evidence, is_named }
    }

    /// The card, and its size. A density that does not fit the `budget` is left out.
    pub fn full(&self, subject: &Subject, budget: Option<&Budget>) -> Result<(Svg, Point)> {
        let width =
            |inner: f64| (inner.max(NAME.width(&self.name)) + 2.0 * PAD).clamp(WIDTHS[0], WIDTHS[1]).ceil();
        let mut svg = Svg::default();
        let size = match *self.marginal {
            Marginal::Discrete(ref probabilities) => {
                let rows = leading_states(self.domain, probabilities, MAX_ROWS);
                let labels = rows.iter().map(|row| Font::PLAIN.width(&row.label)).fold(0.0, f64::max);
                let size = [width(labels + FIGURE + 4.0), HEAD + ROW * rows.len() as f64 + 6.0];
                self.frame(&mut svg, size);
                let colour = if self.is_fixed { PALE_ORANGE } else { PALE_BLUE };
                for (at, row) in rows.iter().enumerate() {
                    let top = HEAD + 3.0 + ROW * at as f64;
                    let length = (size[0] - 6.0) * row.probability.clamp(0.0, 1.0);
                    svg.rect("bar", [3.0, top + 0.5], [length, ROW - 1.0], colour);
                    let font = if row.probability == 0.0 { Font::SMALL } else { Font::PLAIN };
                    svg.text([PAD, top + 11.0], font, size[0] - 2.0 * PAD - FIGURE, &row.label);
                    svg.text(
                        [size[0] - PAD, top + 11.0],
                        font.right(),
                        FIGURE,
                        &text::percent(row.probability),
                    );
                }
                size
            }
            Marginal::Real { mean, variance, quantiles, .. } => {
                let summary = text::spread(mean, variance);
                // Further quantiles can cost as much as the answer did.
                let range = quantiles
                    .map(|[low, .., high]| {
                        let ([lower, upper], tail) = (axis::bounds(self.domain), 0.3 * (high - low));
                        axis::padded([lower.max(low - tail), upper.min(high + tail)])
                    })
                    .transpose()?;
                let curve = range.map(|range| Curve::of(self.marginal, range, 10, budget)).transpose();
                let curve = subject.if_in_reach(curve)?.flatten().flatten();
                let height = HEAD + ROW + if curve.is_some() { 40.0 } else { 6.0 };
                let size = [width(Font::PLAIN.width(&summary)), height];
                self.frame(&mut svg, size);
                if let Some((curve, range)) = curve.zip(range).filter(|(curve, _)| curve.extent() != [0.0; 2])
                {
                    let across = Axis { range, length: size[0] - 2.0 * PAD };
                    let [line, area] = curve.paths(across, Axis { range: curve.extent(), length: 28.0 });
                    svg.open([PAD, HEAD + 6.0], "");
                    svg.fill("", &area, PALE_BLUE);
                    svg.stroke("density", &line, BLUE, 1.0);
                    svg.close();
                }
                svg.text([size[0] / 2.0, height - 6.0], Font::PLAIN.centred(), size[0] - 2.0 * PAD, &summary);
                size
            }
        };
        Ok((svg, size))
    }

    /// A small card, and its size.
    pub fn compact(&self) -> (Svg, Point) {
        let mut svg = Svg::default();
        let summary = match *self.marginal {
            Marginal::Real { mean, variance, .. } => text::spread(mean, variance),
            Marginal::Discrete(_) => String::new(),
        };
        let inner = Font::PLAIN.width(&self.name).max(Font::SMALL.width(&summary)).clamp(28.0, 110.0).ceil();
        let size = [inner + 8.0, if summary.is_empty() { 28.0 } else { 32.0 }];
        self.outline(&mut svg, size, if self.is_fixed { PALE_ORANGE } else { "#fff" });
        svg.text([size[0] / 2.0, 13.0], Font::PLAIN.centred(), inner, &self.name);
        if let Marginal::Discrete(probabilities) = self.marginal {
            let mut x = 4.0;
            for (probability, colour) in probabilities.iter().zip(STATE_COLOURS.iter().cycle()) {
                let length = (inner * probability).min(inner + 4.0 - x).max(0.0);
                if length >= 0.1 {
                    svg.rect("bar", [x, 17.0], [length, 7.0], colour);
                }
                x += length;
            }
        } else {
            svg.text([size[0] / 2.0, 27.0], Font::SMALL.centred(), inner, &summary);
        }
        (svg, size)
    }

    fn frame(&self, svg: &mut Svg, size: Point) {
        self.outline(svg, size, "#fff");
        let fill = if self.is_fixed { PALE_ORANGE } else { "#e9eef4" };
        svg.rect_with("", [1.0, 1.0], [size[0] - 2.0, HEAD - 1.0], format_args!("rx=\"3\" fill=\"{fill}\""));
        svg.text([size[0] / 2.0, 14.0], NAME.centred(), size[0] - 2.0 * PAD, &self.name);
    }

    fn outline(&self, svg: &mut Svg, size: Point, fill: &str) {
        let part = if self.is_fixed { "observed" } else { "card" };
        let stroke = if self.has_evidence {
            ORANGE
        } else if self.is_named {
            INK
        } else {
            LINE
        };
        let weight = if self.is_named || self.has_evidence { " stroke-width=\"1.8\"" } else { "" };
        svg.rect_with(
            part,
            [0.0, 0.0],
            size,
            format_args!("rx=\"4\" fill=\"{fill}\" stroke=\"{stroke}\"{weight}"),
        );
    }
}

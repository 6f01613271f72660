//! The graph of a model, with each variable's posterior on a card.

mod cards;
mod graph;
mod layered;
mod layers;
mod layout;
mod stress;

use rayon::prelude::*;
use sumout::{Answer, Observation, Result, VarId};

pub use self::cards::leading_states;
use self::cards::{Card, STATE_COLOURS};
use self::graph::Graph;
use self::layout::{Layout, Route};
use crate::page::{Mark, Page};
use crate::subject::Subject;
use crate::svg::{LINE, MUTED, PALE_BLUE, PALE_ORANGE, Path, Point, Svg, between};
use crate::text;

/// With more variables than this, a card is only a name over one divided bar.
pub const MAX_CARDS: usize = 120;
/// The values of a density and its cdf that a card takes, roughly.
const INTEGRALS: f64 = 40.0;
/// The side of the square that stands for a factor.
const SQUARE: f64 = 9.0;
const ARROW: f64 = 7.0;

pub fn draw(subject: &Subject, named: &[VarId]) -> Result<Answer<Page>> {
    let graph = Graph::of(subject, named)?;
    let is_compact = graph.variables.len() > MAX_CARDS;
    let (found, budget) = subject.densities(&graph.variables, if is_compact { 0.0 } else { INTEGRALS })?;
    let cards = found.value.marginals.par_iter().map(|(variable, marginal)| {
        let card = Card::new(subject, *variable, marginal, named.contains(variable));
        if is_compact { Ok(card.compact()) } else { card.full(subject, budget) }
    });
    let cards = cards.collect::<Result<Vec<_>>>()?;
    let sizes: Vec<_> = cards.iter().map(|card| card.1).chain(vec![[SQUARE; 2]; graph.factors]).collect();
    let layout = Layout::new(&sizes, &graph.edges, graph.is_directed);

    let mut page = Page { size: layout.size, std_error: found.value.std_error, ..Page::default() };
    links(&mut page.body, &layout, graph.is_directed);
    for (node, (centre, size)) in layout.centres.iter().zip(&sizes).enumerate() {
        let corner = [0, 1].map(|axis| (centre[axis] - size[axis] / 2.0).round());
        if let Some((svg, _)) = cards.get(node) {
            page.body.open(corner, &subject.model.variables.name(graph.variables[node]));
            page.body.0.push_str(&svg.0);
            page.body.close();
        } else {
            page.body.rect("factor", corner, *size, MUTED);
        }
    }
    describe(&mut page, subject, &graph, is_compact);
    Ok(found.map(|_| page))
}

fn describe(page: &mut Page, subject: &Subject, graph: &Graph, is_compact: bool) {
    page.title = if subject.conditions().is_empty() { "Marginals" } else { "Posterior marginals" }.to_owned();
    let variables = &subject.model.variables;
    let has = |test: &dyn Fn(VarId) -> bool| graph.variables.iter().any(|&variable| test(variable));
    let is_soft = |variable| matches!(subject.observed.get(variable), Some(Observation::Likelihood(_)));
    let marks = [
        (!is_compact && has(&|variable| !variables.is_real(variable)), Mark::Block(PALE_BLUE), "probability"),
        (has(&|variable| subject.is_fixed(variable)), Mark::Block(PALE_ORANGE), "observed"),
        (has(&is_soft), Mark::Line(crate::svg::ORANGE), "has a likelihood"),
    ];
    page.key =
        marks.into_iter().filter(|mark| mark.0).map(|(_, mark, meaning)| (mark, meaning.into())).collect();
    let domain = variables.domain(graph.variables[0]);
    if is_compact && !has(&|variable| variables.domain(variable) != domain) {
        let states = domain.states().filter(|&count| count as usize <= STATE_COLOURS.len()).unwrap_or(0);
        page.key.extend(
            (0..states)
                .zip(STATE_COLOURS)
                .map(|(state, colour)| (Mark::Block(colour), domain.label(state).into())),
        );
    }
    let (shown, all) = (graph.variables.len(), variables.len());
    let notes = [
        (
            is_compact && has(&|variable| !variables.is_real(variable)),
            "Each bar is divided among the states, in their declared order.".to_owned(),
        ),
        (
            has(&|variable| variables.is_real(variable)),
            "A real has its mean ± standard deviation.".to_owned(),
        ),
        (graph.factors > 0, "A square joins the variables of one factor.".to_owned()),
        (shown < all, format!("{} of {} variables are shown.", text::count(shown), text::count(all))),
    ];
    page.notes = notes.into_iter().filter(|note| note.0).map(|note| note.1).collect();
}

fn links(svg: &mut Svg, layout: &Layout, is_directed: bool) {
    let (mut lines, mut heads) = (Path::default(), Path::default());
    for route in &layout.routes {
        let (Route::Falling(points) | Route::Bent(points)) = route;
        let (mut points, last) = (points.clone(), points.len() - 1);
        let tip = points[last];
        if is_directed {
            let from = match route {
                Route::Falling(_) => approach(points[last - 1], tip),
                Route::Bent(_) => points[last - 1],
            };
            let base = between(tip, from, ARROW / (tip[0] - from[0]).hypot(tip[1] - from[1]).max(1e-9));
            let side = |by: f64| [base[0] + by * (tip[1] - base[1]), base[1] - by * (tip[0] - base[0])];
            heads.polygon(&[tip, side(0.42), side(-0.42)]);
            points[last] = base;
        }
        lines.line(&points[..1]);
        match route {
            Route::Bent(_) => lines.command(if last == 1 { 'L' } else { 'Q' }, &points[1..]),
            Route::Falling(_) => {
                for (at, pair) in points.windows(2).enumerate() {
                    let ([a, b], y) = ([pair[0], pair[1]], f64::midpoint(pair[0][1], pair[1][1]));
                    match at + 1 == last {
                        true => lines.command('C', &[[a[0], y], approach(a, tip), b]),
                        false if a[0] == b[0] => lines.command('L', &[b]),
                        false => lines.command('C', &[[a[0], y], [b[0], y], b]),
                    }
                }
            }
        }
    }
    svg.stroke("edges", &lines, LINE, 1.2);
    svg.fill("arrows", &heads, MUTED);
}

/// The point from which the last step of a falling edge comes in: at a slant, if it has far to go.
fn approach(from: Point, tip: Point) -> Point {
    let rise = 0.5 * (tip[1] - from[1]);
    [tip[0] + (0.25 * (from[0] - tip[0])).clamp(-1.5 * rise, 1.5 * rise), tip[1] - rise]
}

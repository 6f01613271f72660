//! Bars, marks, arrows and layouts.

use std::collections::BTreeSet;

use sumout::{Format, Model, VarId, Variables};
use sumout_plot::Plot;

use crate::drawing::{Drawing, Element, Point};
use crate::{assert_near, assert_refused, draw, model, names};

fn boxes(drawing: &Drawing) -> Vec<&Element> {
    ["card", "observed", "factor"].iter().flat_map(|part| drawing.parts(part)).collect()
}

/// From a point to a box.
fn distance(node: &Element, point: Point) -> f64 {
    let (corner, size) = (node.corner(), node.size());
    (0..2)
        .map(|axis| (corner[axis] - point[axis]).max(point[axis] - corner[axis] - size[axis]))
        .fold(0.0, f64::max)
}

/// The names at the two ends of each edge. No boxes overlap, and every edge ends at one.
fn links(drawing: &Drawing) -> BTreeSet<[String; 2]> {
    let nodes = boxes(drawing);
    for (at, a) in nodes.iter().enumerate() {
        let before = |a: &Element, b: &Element| {
            (0..2).any(|axis| a.corner()[axis] + a.size()[axis] < b.corner()[axis])
        };
        assert!(nodes[..at].iter().all(|b| before(a, b) || before(b, a)));
    }
    let name = |point: Point| {
        let node = nodes.iter().find(|node| distance(node, point) < 1.0).unwrap();
        if node.get("data-part") == "factor" { "factor".to_owned() } else { node.owner.clone() }
    };
    let tips = drawing.parts("arrows").first().map(|arrows| arrows.lines());
    let lines = drawing.parts("edges")[0].lines();
    let ends = |(at, line): (usize, &Vec<Point>)| {
        [line[0], tips.as_ref().map_or(line[line.len() - 1], |tips| tips[at][0])]
    };
    lines.iter().enumerate().map(ends).map(|ends| ends.map(name)).collect()
}

/// Binary variables, with a table of halves for each scope.
fn tables(count: usize, scopes: impl IntoIterator<Item = Vec<usize>>) -> Model {
    let mut model = Model::new(Variables::numbered(vec![2; count]).unwrap());
    for scope in scopes {
        let scope: Vec<_> = scope.iter().map(|&at| VarId(at as u32)).collect();
        model.add_table(&scope, &vec![0.5; 1 << scope.len()]).unwrap();
    }
    model
}

fn named(edges: impl IntoIterator<Item = [usize; 2]>) -> BTreeSet<[String; 2]> {
    edges.into_iter().map(|edge| edge.map(|node| node.to_string())).collect()
}

#[test]
fn bars_are_posteriors_and_observations_are_marked() {
    let network = "variable Rain { type discrete [2] { no, yes }; } variable Grass { type discrete [2] { dry, wet }; }
        probability (Rain) { table 0.9, 0.1; } probability (Grass | Rain) { (no) 0.75, 0.25; (yes) 0.25, 0.75; }";
    let drawing =
        draw(&sumout::parse_model(network, Format::Bif).unwrap(), &["Grass == wet"], Plot::default());
    let (rain, grass) = (drawing.of("Rain"), drawing.of("Grass"));
    let full = rain.parts("card")[0].size()[0] - 6.0;
    rain.parts("bar")
        .iter()
        .zip([0.75, 0.25])
        .for_each(|(bar, wanted)| assert_near(bar.size()[0] / full, wanted, 0.001));
    assert!(
        rain.says("75.0%") && rain.says("25.0%") && grass.says("100%") && drawing.says("given Grass == wet")
    );
    assert_eq!([rain, grass].map(|card| card.parts("observed").len()), [0, 1]);
    assert_eq!(links(&drawing), [["Rain", "Grass"].map(str::to_owned)].into());
}

#[test]
fn arrows_lead_down_from_parents_and_around_cards() {
    for count in [5, 40, 150] {
        let parents = |child: usize| {
            BTreeSet::from([child * 7 % 11 + 1, child % 3 + 1])
                .into_iter()
                .filter_map(move |back| child.checked_sub(back))
        };
        let model = tables(count, (0..count).map(|child| parents(child).chain([child]).collect()));
        let drawing = draw(&model, &[], Plot::default());
        assert_eq!(
            links(&drawing),
            named((0..count).flat_map(|child| parents(child).map(move |parent| [parent, child])))
        );
        let nodes = boxes(&drawing);
        for line in drawing.parts("edges")[0].lines() {
            assert!(line.is_sorted_by(|a, b| a[1] <= b[1]));
            assert!(
                line[1..].iter().all(|&point| point[1] - line[0][1] < 1.0
                    || nodes.iter().all(|node| distance(node, point) > 0.0))
            );
        }
    }
}

#[test]
fn markov_networks_have_lines_and_a_grid_has_rows() {
    let grid = (0..20)
        .flat_map(|at| [[at, at + 1], [at, at + 5]])
        .filter(|[a, b]| *b < 20 && (b - a == 5 || b % 5 > 0));
    let clique = (0..20).flat_map(|a| (a + 1..8).map(move |b| [a, b]));
    let path = (0..19).map(|at| [at, at + 1]);
    for (edges, rows) in
        [(Vec::from_iter(grid), Some(4)), (clique.collect(), None), (path.collect(), Some(4))]
    {
        let drawing = draw(&tables(20, edges.iter().map(|edge| edge.to_vec())), &[], Plot::default());
        assert!(drawing.parts("arrows").is_empty());
        assert_eq!(links(&drawing), named(edges));
        let heights: BTreeSet<_> = boxes(&drawing).iter().map(|node| node.corner()[1] as i64).collect();
        assert!(rows.is_none_or(|rows| rows == heights.len()));
    }
}

#[test]
fn a_wide_factor_is_a_square_and_a_real_has_its_moments() {
    let drawing = draw(&model("real x, y, z in [0, 1]\nbool a\nrequire x + y + z < 1"), &[], Plot::default());
    let found = links(&drawing);
    assert!(["x", "y", "z"].iter().all(|name| found.contains(&[name, "factor"].map(str::to_owned))));
    // A Beta(1, 3).
    assert!(drawing.of("x").says("0.250 ± 0.194"));
}

#[test]
fn of_many_states_the_likeliest_are_listed() {
    let mut model = Model::new(Variables::numbered([10]).unwrap());
    model.add_table(&[VarId(0)], &[1.0, 30.0, 1.0, 20.0, 1.0, 15.0, 1.0, 20.0, 1.0, 10.0]).unwrap();
    let card = draw(&model, &[], Plot::default()).of("0");
    let texts: Vec<_> = card.elements.iter().filter(|own| own.tag == "text").map(|own| &*own.text).collect();
    assert_eq!(texts.join(" "), "0 1 30.0% 3 20.0% 5 15.0% 7 20.0% 9 10.0% (5 others) 5.0%");
}

#[test]
fn a_huge_network_is_refused_but_a_neighbourhood_is_drawn() {
    let chain = tables(5000, (0..5000usize).map(|child| (child.saturating_sub(1)..=child).collect()));
    assert_refused(&chain, Plot::default(), "has 5,000: name a few variables");
    let drawing = draw(&chain, &[], Plot { variables: &names("70"), ..Plot::default() });
    assert_eq!(links(&drawing), named([[69, 70], [70, 71]]));
    assert!(drawing.says("3 of 5,000 variables"));
}

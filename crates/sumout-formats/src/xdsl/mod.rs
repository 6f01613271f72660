//! GeNIe's XDSL: chance nodes that are tables, deterministic or noisy-MAX. Nodes and states go by their `id`.

mod noisy_max;

use sumout_model::{Error, Model, Result, VarId};

use crate::conditional::Sums;
use crate::names::{find_variable, no_such_state};
use crate::network::Network;
use crate::text::quoted;
use crate::xml::Element;

/// Each kind of node, with what it may hold.
const KINDS: [(&str, &[&str]); 3] = [
    ("cpt", &["state", "parents", "probabilities", "property"]),
    ("deterministic", &["state", "parents", "resultingstates", "property"]),
    ("noisymax", &["state", "parents", "strengths", "parameters", "property"]),
];

pub(crate) fn model(text: &str) -> Result<Model> {
    let root = Element::parse(text)?;
    if !root.is("smile") {
        return Err(root.place.error(format!("expected XDSL's <smile>, found <{}>", root.name)));
    }
    root.allow(&["nodes", "properties", "observationcost", "cases", "extensions"])?;
    let nodes = root.one("nodes")?;
    let mut network = Network::new("table", Sums::NearOne);
    let declared = nodes.children.iter().map(|node| declare(&mut network, node));
    let declared = declared.collect::<Result<Vec<_>>>()?;
    nodes.allow(&KINDS.map(|(kind, _)| kind))?;
    if declared.is_empty() {
        return Err(nodes.place.error("the network has no nodes"));
    }
    for (node, child) in nodes.children.iter().zip(declared) {
        table(&mut network, node, child).map_err(|error| node.place.locate(error))?;
    }
    network.finish()
}

fn id<'a>(element: &'a Element) -> Result<&'a str> {
    let id = element.attribute("id").filter(|id| !id.is_empty());
    id.ok_or_else(|| element.place.error(format!("this <{}> has no `id`", element.name)))
}

fn declare<'a>(network: &mut Network<'a>, node: &Element<'a>) -> Result<VarId> {
    let name = id(node)?;
    let Some((_, parts)) = KINDS.iter().find(|(kind, _)| node.is(kind)) else {
        return Err(node.place.error(format!(
            "`{name}` is a node of the kind <{}>; only <cpt>, <deterministic> and <noisymax> are supported",
            node.name
        )));
    };
    if let Some(role) = node.attribute("dynamic") {
        let role = quoted(role);
        return Err(node
            .place
            .error(format!("`{name}` is a dynamic node ({role}); unroll the network first")));
    }
    node.allow(parts)?;
    network.declare(node.place, name, &node.all("state").map(id).collect::<Result<Vec<_>>>()?)
}

fn table<'a>(network: &mut Network<'a>, node: &Element<'a>, child: VarId) -> Result<()> {
    let mut scope = Vec::new();
    if let Some(parents) = node.optional("parents")? {
        for name in parents.text()?.split_ascii_whitespace() {
            scope.push(
                find_variable(&network.model.variables, name).map_err(|error| parents.place.locate(error))?,
            );
        }
    }
    scope.push(child);
    network.begin_table(node.place, &scope)?;
    if node.is("cpt") {
        let entries = node.one("probabilities")?;
        return network.fill_table(entries.place, entries.weights()?);
    }
    network.rows.imply_all(&network.model.variables)?;
    let values = if node.is("noisymax") {
        noisy_max::table(&network.model.variables, &scope, node)?
    } else {
        let results = node.one("resultingstates")?;
        deterministic(network, child, &results.text()?).map_err(|error| results.place.locate(error))?
    };
    network.fill_table(node.place, values)
}

/// The table that gives each row the state that is listed for it.
fn deterministic(network: &Network, child: VarId, results: &str) -> Result<Vec<f64>> {
    let (variables, (height, width)) = (&network.model.variables, network.rows.shape());
    let found = results.split_ascii_whitespace().count();
    if found != height {
        let name = variables.name(child);
        return Err(Error::invalid(format!("`{name}` needs {height} resulting states, but has {found}")));
    }
    let mut values = vec![0.0; height * width];
    for (row, label) in values.chunks_mut(width).zip(results.split_ascii_whitespace()) {
        let state = variables.domain(child).state_named(label);
        row[state.ok_or_else(|| no_such_state(variables, child, label))? as usize] = 1.0;
    }
    Ok(values)
}

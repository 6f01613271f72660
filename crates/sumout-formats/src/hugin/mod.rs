//! Hugin's NET language, for networks of discrete chance nodes.
//!
//! A file is a `net` block, then `node` and `potential` blocks. Any block may have attributes of its writer's
//! own, which mean nothing here.

mod tokens;

use sumout_model::{Model, Result};

use self::tokens::Tokens;
use crate::conditional::Sums;
use crate::names::find_variable;
use crate::network::Network;
use crate::text::Cursor;
use crate::weight::whole_weight;

/// A block that waits until every node is declared.
struct Potential<'a> {
    place: Cursor<'a>,
    /// The parents, then the child.
    names: Vec<&'a str>,
    data: Option<Tokens<'a>>,
}

pub(crate) fn model(text: &str) -> Result<Model> {
    const WANTED: &str = "`net`, `node` or `potential`";
    let mut tokens = Tokens::new(text);
    let (mut network, mut potentials) = (Network::new("`potential` block", Sums::Any), Vec::new());
    while tokens.cursor.peek().is_some() {
        let place = tokens.cursor;
        let keyword = match tokens.word(WANTED)? {
            "discrete" => tokens.word("`node`")?,
            keyword => keyword,
        };
        match keyword {
            "net" => drop(tokens.attributes([])?),
            "node" => node(&mut network, &mut tokens)?,
            "potential" => potentials.push(potential(&mut tokens)?),
            "continuous" | "decision" | "utility" | "function" | "instance" | "class" | "temporal" => {
                let name = tokens.word("a name")?;
                let name = if name == "node" { tokens.word("a name")? } else { name };
                return Err(place.error(format!(
                    "`{name}` is declared as `{keyword}`; only plain networks of discrete chance nodes are supported"
                )));
            }
            _ => return Err(place.expected(WANTED)),
        }
    }
    if network.model.variables.is_empty() {
        return Err(tokens.cursor.expected("a `node` block"));
    }
    for potential in potentials {
        table(&mut network, &potential).map_err(|error| potential.place.locate(error))?;
    }
    network.finish()
}

fn node<'a>(network: &mut Network<'a>, tokens: &mut Tokens<'a>) -> Result<()> {
    let (place, name) = (tokens.cursor, tokens.word("the name of a node")?);
    let [states, subtype, values] = tokens.attributes(["states", "subtype", "state_values"])?;
    let mut states = states.ok_or_else(|| place.error(format!("`{name}` has no `states`")))?;
    let mut labels = states.list(|tokens| tokens.string("a state in double quotes, or `)`"))?;
    states.expect(b';')?;
    if labels.iter().all(String::is_empty) {
        let subtype = subtype.map_or(Ok("label"), |mut tokens| tokens.word("a subtype"))?;
        let values = values.map(|mut tokens| tokens.list(|tokens| tokens.word("a number or `)`")));
        let count = labels.len();
        labels = implied_labels(subtype, &values.transpose()?.unwrap_or_default(), count);
        if labels.len() != count {
            let found = labels.len();
            return Err(
                place.error(format!("`{name}` lists {count} states, but as `{subtype}` it has {found}"))
            );
        }
    }
    network.declare(place, name, &labels.iter().map(String::as_str).collect::<Vec<_>>()).map(drop)
}

/// The names of states that have no labels.
fn implied_labels(subtype: &str, values: &[&str], count: usize) -> Vec<String> {
    match subtype {
        "boolean" => vec!["false".to_owned(), "true".to_owned()],
        "number" => values.iter().map(|&value| value.to_owned()).collect(),
        "interval" => values.windows(2).map(|ends| ends.join(" - ")).collect(),
        _ => (0..count).map(|state| state.to_string()).collect(),
    }
}

/// Reads `( child | parent ... ) { ... }`.
fn potential<'a>(tokens: &mut Tokens<'a>) -> Result<Potential<'a>> {
    let place = tokens.cursor;
    tokens.expect(b'(')?;
    let (child, mut names) = (tokens.word("a node")?, Vec::new());
    let has_parents = tokens.accept(b'|');
    while !tokens.accept(b')') {
        if !has_parents {
            return Err(tokens
                .cursor
                .expected(format!("`|` or `)`, since `{child}` must be the only child")));
        }
        names.push(tokens.word("a parent or `)`")?);
    }
    names.push(child);
    match tokens.attributes(["data", "model_data"])? {
        [None, Some(expressions)] => Err(expressions.cursor.error(format!(
            "the table of `{child}` is given only by expressions (`model_data`), which are not supported; save it \
             with its generated `data`"
        ))),
        [data, _] => Ok(Potential { place, names, data }),
    }
}

fn table<'a>(network: &mut Network<'a>, potential: &Potential<'a>) -> Result<()> {
    let scope = potential.names.iter().map(|name| find_variable(&network.model.variables, name));
    let scope = scope.collect::<Result<Vec<_>>>()?;
    network.begin_table(potential.place, &scope)?;
    let (height, width) = network.rows.shape();
    let Some(data) = potential.data else {
        network.rows.imply_all(&network.model.variables)?;
        return network.fill_table(potential.place, vec![1.0; height * width]);
    };
    let states = scope.iter().rev().filter_map(|&variable| network.model.variables.states(variable));
    let mut sizes: Vec<_> = states
        .scan(1, |size, states| {
            *size *= states as usize;
            Some(*size)
        })
        .collect();
    // Parents of one state may be any number.
    sizes.dedup();
    network.fill_table(data.cursor, entries(data, &sizes)?)
}

/// The numbers of a list, flat or nested. A list within it must have one of `sizes`, of which the first is a row's.
fn entries(mut tokens: Tokens, sizes: &[usize]) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    tokens.expect(b'(')?;
    let mut starts = vec![0];
    while let Some(&start) = starts.last() {
        let place = tokens.cursor;
        if tokens.accept(b'(') {
            starts.push(values.len());
        } else if tokens.accept(b')') {
            starts.pop();
            let found = values.len() - start;
            if !starts.is_empty() && !sizes.contains(&found) {
                let width = sizes[0];
                return Err(place.error(if found.is_multiple_of(width) {
                    format!(
                        "a list of {found} entries does not fit the states of the parents, in the order given"
                    )
                } else {
                    format!("a row needs {width} entries, but this list has {found}")
                }));
            }
        } else {
            let word = tokens.word("a number or `)`")?;
            values.push(whole_weight(word).map_err(|error| place.locate(error))?);
        }
    }
    tokens.expect(b';').map(|()| values)
}

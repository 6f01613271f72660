//! Density JSON, as written by pywmi, wmibench and wmpy: a domain, a support, a weight and queries.

mod prefix;
mod writer;

use std::collections::HashMap;

use sumout_model::{Domain, Model, Rational, Result, Sort, Variables, parse_rational};

pub(crate) use self::writer::write;
use crate::expansion::Expansion;
use crate::json::Json;
use crate::names::add_query;
use crate::text::{legible, quoted};

pub(crate) fn model(text: &str) -> Result<Model> {
    let root = Json::parse(text)?;
    let [domain, formula, weights, queries] = root.fields(["domain", "formula", "weights", "queries"])?;
    let mut model = Model::new(variables(required(root, domain, "domain")?)?);
    let mut expansion = Expansion::of(text);
    // Stores an expression, and returns it with its text.
    let mut expression = |model: &mut Model, value: Json, part: &str, sort| {
        let text = value.string("an expression in a string")?;
        match prefix::parse(&text, sort, &model.variables, &mut model.expressions, &mut expansion) {
            Ok(expression) => Ok((expression, text)),
            Err((character, cause)) => {
                Err(value.error(format!("in {part}, at character {character}: {cause}")))
            }
        }
    };
    let (support, _) =
        expression(&mut model, required(root, formula, "formula")?, "`formula`", Sort::Formula)?;
    model.require(support)?;
    let (weight, _) = expression(&mut model, required(root, weights, "weights")?, "`weights`", Sort::Term)?;
    model.add_weight(weight)?;
    let queries =
        queries.filter(|queries| !queries.is_null()).map(|queries| queries.list("a list of queries"));
    for (index, query) in queries.transpose()?.into_iter().flatten().enumerate() {
        let (expression, text) = expression(&mut model, query, &format!("query {index}"), Sort::Formula)?;
        add_query(&mut model, &text, expression);
    }
    Ok(model)
}

/// Reads a domain of either shape.
pub(crate) fn variables(domain: Json) -> Result<Variables> {
    if domain.is_list() { listed_domain(domain) } else { keyed_domain(domain) }
}

fn required<'a>(object: Json, field: Option<Json<'a>>, key: &str) -> Result<Json<'a>> {
    field.ok_or_else(|| object.error(format!("the key `{key}` of density JSON is missing")))
}

/// Reads `[[name, type, bounds], ...]`.
fn listed_domain(domain: Json) -> Result<Variables> {
    const ENTRY: &str = "`[name, type, bounds]`";
    let mut variables = Variables::default();
    for entry in domain.list("a list of variables")? {
        match entry.list(ENTRY)?[..] {
            [name, kind] => declare(&mut variables, name, kind, None)?,
            [name, kind, bounds] => declare(&mut variables, name, kind, Some(bounds))?,
            _ => return Err(entry.expected(ENTRY)),
        }
    }
    Ok(variables)
}

/// Reads `{"variables": [name, ...], "var_types": {name: type}, "var_domains": {name: bounds}}`.
fn keyed_domain(domain: Json) -> Result<Variables> {
    let [names, kinds, bounds] = domain.fields(["variables", "var_types", "var_domains"])?;
    let mut kinds = by_name(required(domain, kinds, "var_types")?)?;
    let mut bounds = by_name(required(domain, bounds, "var_domains")?)?;
    let mut variables = Variables::default();
    for name in required(domain, names, "variables")?.list("a list of names")? {
        let key = name.string("a name")?;
        let Some(kind) = kinds.remove(&key) else {
            let fault =
                if variables.find(&key).is_some() { "is listed twice" } else { "is not in `var_types`" };
            return Err(name.error(format!("the variable {} {fault}", quoted(&key))));
        };
        declare(&mut variables, name, kind, bounds.remove(&key))?;
    }
    match kinds.iter().chain(&bounds).min_by_key(|(name, _)| *name) {
        Some((name, value)) => Err(value.error(format!("{} is not listed in `variables`", quoted(name)))),
        None => Ok(variables),
    }
}

fn by_name(object: Json<'_>) -> Result<HashMap<String, Json<'_>>> {
    let mut values = HashMap::new();
    for (name, value) in object.members("an object keyed by variable")? {
        if values.contains_key(&name) {
            return Err(value.error(format!("the key {} is given twice", quoted(&name))));
        }
        values.insert(name, value);
    }
    Ok(values)
}

fn declare(variables: &mut Variables, name: Json, kind: Json, bounds: Option<Json>) -> Result<()> {
    const KIND: &str = "the type `real` or `bool`";
    const BOUNDS: &str = "bounds as `[lower, upper]`";
    let domain =
        match (kind.string(KIND)?.to_ascii_lowercase().as_str(), bounds.filter(|pair| !pair.is_null())) {
            ("bool", _) => Domain::Bool,
            ("real", None) => Domain::real(None, None),
            ("real", Some(pair)) => match pair.list(BOUNDS)?[..] {
                [lower, upper] => Domain::real(bound(lower)?, bound(upper)?),
                _ => return Err(pair.expected(BOUNDS)),
            },
            _ => return Err(kind.expected(KIND)),
        };
    let added = legible(&name.string("a name")?).and_then(|name| variables.add(name, domain));
    added.map(drop).map_err(|error| name.locate(error))
}

fn bound(value: Json) -> Result<Option<Rational>> {
    if value.is_null() {
        return Ok(None);
    }
    parse_rational(&value.scalar("a number or `null`")?).map(Some).map_err(|error| value.locate(error))
}

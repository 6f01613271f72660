//! XMLBIF 0.3, after Cozman's DTD. In a table the child changes fastest, and then the last parent.

mod writer;

use sumout_model::{Model, Result, VarId, Variables};

pub(crate) use self::writer::write;
use crate::conditional::Sums;
use crate::names::find_variable;
use crate::network::Network;
use crate::text::quoted;
use crate::xml::Element;

pub(crate) fn model(text: &str) -> Result<Model> {
    let root = Element::parse(text)?;
    if !root.is("BIF") {
        let hint = if root.is("smile") { "; the name of a GeNIe file must end in .xdsl" } else { "" };
        return Err(root.place.error(format!("expected XMLBIF's <BIF>, found <{}>{hint}", root.name)));
    }
    if let Some(version) = root.attribute("VERSION").filter(|version| version.parse() != Ok(0.3)) {
        let version = quoted(version);
        return Err(root.place.error(format!("version {version} of XMLBIF is not supported, only 0.3")));
    }
    root.allow(&["NETWORK"])?;
    let body = root.one("NETWORK")?;
    body.allow(&["NAME", "PROPERTY", "VARIABLE", "DEFINITION"])?;
    let mut network = Network::new("<DEFINITION> element", Sums::NearOne);
    body.all("VARIABLE").try_for_each(|element| variable(&mut network, element))?;
    if network.model.variables.is_empty() {
        return Err(body.place.error("the network has no <VARIABLE>"));
    }
    body.all("DEFINITION").try_for_each(|element| definition(&mut network, element))?;
    network.finish()
}

fn variable<'a>(network: &mut Network<'a>, element: &Element<'a>) -> Result<()> {
    let name = name_in(element.one("NAME")?)?;
    if let Some(kind) = element.attribute("TYPE").filter(|kind| !kind.eq_ignore_ascii_case("nature")) {
        let kind = quoted(kind);
        return Err(element.place.error(format!("`{name}` has the type {kind}; only `nature` is supported")));
    }
    element.allow(&["NAME", "OUTCOME", "PROPERTY"])?;
    let states = element.all("OUTCOME").map(name_in).collect::<Result<Vec<_>>>()?;
    network.declare(element.place, &name, &states.iter().map(String::as_str).collect::<Vec<_>>()).map(drop)
}

fn definition<'a>(network: &mut Network<'a>, element: &Element<'a>) -> Result<()> {
    element.allow(&["FOR", "GIVEN", "TABLE", "PROPERTY"])?;
    let names = element.all("GIVEN").chain([element.one("FOR")?]);
    let scope = names.map(|name| reference(&network.model.variables, name)).collect::<Result<Vec<_>>>()?;
    network.begin_table(element.place, &scope)?;
    let table = element.one("TABLE")?;
    network.fill_table(table.place, table.weights()?)
}

fn reference(variables: &Variables, element: &Element) -> Result<VarId> {
    find_variable(variables, &name_in(element)?).map_err(|error| element.place.locate(error))
}

fn name_in(element: &Element) -> Result<String> {
    let name = element.text()?.into_owned();
    if name.is_empty() {
        Err(element.place.error(format!("this <{}> is empty", element.name)))
    } else {
        Ok(name)
    }
}

//! The `.data` file of PSL up to 2.3, which declares the predicates and names their files.

use sumout_model::Result;

use super::document::{Content, Value};
use super::{Reader, declared, java_hook};
use crate::{Partition, Predicate, Project};

impl Reader<'_> {
    pub(super) fn data_file(mut self, root: &Value) -> Result<Project> {
        let [predicates, partitions @ ..] =
            root.fields(["predicates", "observations", "targets", "truth"])?;
        let predicates = predicates.ok_or_else(|| root.error("the file has no `predicates`"))?;
        for (_, key, properties) in predicates.members("an object with a key for each predicate")? {
            self.project.add_predicate(predicate(key, properties)?).map_err(|error| key.locate(error))?;
        }
        let kinds = [Partition::Observations, Partition::Targets, Partition::Truth];
        for (files, partition) in partitions.into_iter().zip(kinds) {
            let Some(files) = files else { continue };
            for (name, key, paths) in files.members("an object with the files of each predicate")? {
                let position = self.project.position(name).map_err(|error| key.locate(error))?;
                if partition == Partition::Targets && !self.project.predicates[position].force_open {
                    return Err(key.error(format!("`{name}` has targets, but is declared `closed`")));
                }
                for path in paths.items() {
                    self.project.add_file(name, partition, None, &self.beside(path)?)?;
                }
            }
        }
        Ok(self.project)
    }
}

fn predicate(key: &Value, properties: &Value) -> Result<Predicate> {
    const WANTED: &str = "`open`, `closed`, `block` or `types`";
    let (mut is_open, mut types) = (None, None);
    for property in properties.items() {
        if let Content::Object(_) = property.content {
            match property.fields(["types", "function"])? {
                [_, Some(hook)] => return Err(java_hook(key, hook)),
                [listed, None] => types = listed,
            }
            continue;
        }
        match property.text(WANTED)? {
            word @ ("open" | "closed") => is_open = Some(word == "open"),
            "block" => {}
            _ => return Err(property.expected(WANTED)),
        }
    }
    let force_open = is_open.ok_or_else(|| key.error("a predicate is declared `open` or `closed`"))?;
    Ok(Predicate { force_open, ..declared(key, None, types)? })
}

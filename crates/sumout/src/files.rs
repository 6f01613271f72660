//! Models in and out of files. A PSL project is grounded on the way in, and what its hard rules imply is spelt out on the
//! way out.

use std::path::Path;

use sumout_formats::reading::parse_file;
use sumout_formats::{Format, content_extension, parse_model};
use sumout_model::{Model, Result};

use crate::psl::{self, Phase, Project};
use crate::{Options, with_implied_equalities};

enum Content {
    Model(Box<Model>),
    Project(Box<Project>),
}

/// Reads a model, and gives it with what the user should know about it. The file's extensions tell its format and
/// its compression, and its keys tell a PSL config from density JSON.
///
/// A PSL project gives the model of its inference split, with the weights as written. It is grounded within the
/// limits of `options`.
pub fn load_model(path: &Path, options: &Options) -> Result<(Model, Vec<String>)> {
    let content = match &*content_extension(path) {
        _ if path.is_dir() => Content::Model(sumout_formats::read_model(path)?.into()),
        "yaml" | "yml" | "psl" | "data" => Content::Project(Project::read(path)?.into()),
        "json" => parse_file(path, |text| {
            Ok(if sumout_psl::is_config(text) {
                Content::Project(Project::from_json(text, path)?.into())
            } else {
                Content::Model(parse_model(text, Format::Density)?.into())
            })
        })?,
        _ => Content::Model(sumout_formats::read_model(path)?.into()),
    };
    match content {
        Content::Model(model) => Ok((*model, Vec::new())),
        Content::Project(project) => psl::ground(&project, Phase::Infer, options)
            .map(|grounding| (grounding.model, grounding.warnings)),
    }
}

/// Reads a model as [`load_model`] does, with the default limits and without the warnings.
pub fn read_model(path: &Path) -> Result<Model> {
    load_model(path, &Options::default()).map(|(model, _)| model)
}

/// Writes a model, in the format and with the compression that the file's extensions name. The file is replaced in one
/// step, or not at all.
pub fn write_model(model: &Model, path: &Path) -> Result<()> {
    sumout_formats::write_model(&*with_implied_equalities(model, &Options::default())?, path)
}

/// A model as text that gives the same answers. Fails with the reason if the format cannot hold the model.
pub fn format_model(model: &Model, format: Format) -> Result<String> {
    sumout_formats::format_model(&*with_implied_equalities(model, &Options::default())?, format)
}

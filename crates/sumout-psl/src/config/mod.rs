//! Project files: the runtime config of PSL 2.4, in JSON or YAML, and the older pair of `.psl` and `.data`.

mod document;
mod json;
mod pair;
mod yaml;

use std::path::{Path, PathBuf};

use sumout_formats::content_extension;
use sumout_formats::reading::{parse_file, quoted};
use sumout_model::{Error, Result};

use self::document::{Content, Value};
use crate::predicate::{Data, Origin};
use crate::settings::parse_flag;
use crate::{ArgumentType, Evaluation, Partition, Phase, Predicate, Project, Rows, Settings, syntax};

/// Whether a JSON text is a PSL config, rather than density JSON. The first key that only one of them has decides.
pub fn is_config(json: &str) -> bool {
    let judge = |key: &str| match key {
        "rules" | "predicates" => Some(true),
        "domain" | "formula" | "weights" | "queries" => Some(false),
        _ => None,
    };
    json::find_key(json, judge).unwrap_or(false)
}

impl Project {
    /// Reads a runtime config, `.json` or `.yaml`; or either file of a pair such as `model.psl` and `model.data`.
    pub fn read(path: &Path) -> Result<Self> {
        match &*content_extension(path) {
            "json" => parse_file(path, |text| Self::from_json(text, path)),
            "yaml" | "yml" => parse_file(path, |text| Reader::new(path).config(&yaml::parse(text)?)),
            "psl" => Self::read_pair(path, &path.with_extension("data")),
            "data" => Self::read_pair(&path.with_extension("psl"), path),
            _ => {
                Err(Error::invalid("expected a PSL project: .json, .yaml, or .psl with .data").in_file(path))
            }
        }
    }

    /// Reads the text of the JSON config at `path`.
    pub fn from_json(text: &str, path: &Path) -> Result<Self> {
        json::parse(text)
            .and_then(|root| Reader::new(path).config(&root))
            .map_err(|error| error.in_file(path))
    }

    /// Reads a rule file with its `.data` file.
    pub fn read_pair(rules: &Path, data: &Path) -> Result<Self> {
        let (mut reader, stem) = (Reader::new(data), rules.file_stem().unwrap_or_default().to_string_lossy());
        reader.project.learned_rules = Some(rules.with_file_name(format!("{stem}-learned.psl")));
        reader.project.add_rule_file(rules, None)?;
        parse_file(data, |text| reader.data_file(&yaml::parse(text)?))
    }
}

struct Reader<'a> {
    path: &'a Path,
    project: Project,
}

impl<'a> Reader<'a> {
    fn new(path: &'a Path) -> Self {
        let mut project = Project::default();
        project.file = Some(path.to_owned());
        Self { path, project }
    }

    /// A path that is relative to the file.
    fn beside(&self, path: &Value) -> Result<PathBuf> {
        Ok(self.path.parent().unwrap_or(Path::new("")).join(path.text("a path")?))
    }

    fn config(mut self, root: &Value) -> Result<Project> {
        let [rules, options, predicates, phases @ ..] =
            root.fields(["rules", "options", "predicates", "learn", "infer", "validation"])?;
        self.project.common = settings(options)?;
        self.rules(rules, None)?;
        for (section, (_, phase)) in phases.into_iter().zip(Phase::NAMED) {
            let Some(section) = section else { continue };
            let [rules, options] = section.fields(["rules", "options"])?;
            self.project.by_phase[phase as usize] = settings(options)?;
            self.rules(rules, Some(phase))?;
        }
        let predicates = predicates.ok_or_else(|| root.error("the config has no `predicates`"))?;
        for (_, key, value) in predicates.members("an object with a key for each predicate")? {
            let predicate = self.predicate(key, value)?;
            self.project.add_predicate(predicate).map_err(|error| key.locate(error))?;
        }
        Ok(self.project)
    }

    fn rules(&mut self, rules: Option<&Value>, phase: Option<Phase>) -> Result<()> {
        let Some(rules) = rules else { return Ok(()) };
        if let Content::Scalar(_) = rules.content {
            return self.project.add_rule_file(&self.beside(rules)?, phase);
        }
        for item in rules.items() {
            let text = match &item.content {
                // YAML takes an unquoted weighted rule for an object.
                Content::Object(members) if members.len() == 1 => {
                    format!("{}: {}", members[0].0.text("a weight")?, members[0].1.text("a rule in quotes")?)
                }
                _ => item.text("a rule in quotes")?.to_owned(),
            };
            for rule in syntax::parse(&text, false).map_err(|error| item.locate(error))? {
                let (file, line) = (Some(self.path.to_owned()), Some(item.line));
                self.project.rules.push((phase, syntax::Rule { file, line, ..rule }));
            }
        }
        Ok(())
    }

    fn predicate(&self, key: &Value, value: &Value) -> Result<Predicate> {
        let [observations, targets, truth, arity, types, evaluations, force_open, function, class, _, _] =
            value.fields([
                "observations",
                "targets",
                "truth",
                "arity",
                "types",
                "evaluations",
                "force-open",
                "function",
                "type",
                "options",
                "name",
            ])?;
        let is_hook = |class: &&Value| {
            class.text("").ok().map(crate::settings::class_name) != Some("StandardPredicate")
        };
        if let Some(hook) = function.or(class.filter(is_hook)) {
            return Err(java_hook(key, hook));
        }
        let mut predicate = declared(key, arity, types)?;
        if let Some(flag) = force_open {
            predicate.force_open =
                parse_flag(flag.text("true or false")?).ok_or_else(|| flag.expected("true or false"))?;
        }
        predicate.evaluations =
            evaluations.iter().flat_map(|list| list.items()).map(evaluation).collect::<Result<_>>()?;
        for (partition, data) in [
            (Partition::Observations, observations),
            (Partition::Targets, targets),
            (Partition::Truth, truth),
        ] {
            let lists = match data {
                Some(splits @ Value { content: Content::Object(_), .. }) => {
                    splits.fields(["all", "learn", "infer", "validation"])?
                }
                _ => [data, None, None, None],
            };
            for (list, phase) in
                lists.into_iter().zip([None].into_iter().chain(Phase::NAMED.map(|named| Some(named.1))))
            {
                let origins = self.origins(list.map_or(&[], Value::items), predicate.arity)?;
                predicate.data.extend(origins.into_iter().map(|origin| Data { partition, phase, origin }));
            }
        }
        Ok(predicate)
    }

    /// The paths and the inline rows of a list.
    fn origins(&self, items: &[Value], arity: usize) -> Result<Vec<Origin>> {
        let (mut origins, mut rows) = (Vec::new(), Rows::default());
        for item in items {
            let Content::List(cells) = &item.content else {
                origins.push(Origin::File(self.beside(item)?));
                continue;
            };
            let cells =
                cells.iter().map(|cell| cell.text("a constant or a value")).collect::<Result<Vec<_>>>()?;
            rows.push_written(&cells, arity, item.line).map_err(|error| item.locate(error))?;
        }
        origins.extend((!rows.is_empty()).then_some(Origin::Rows(rows)));
        Ok(origins)
    }
}

fn java_hook(key: &Value, hook: &Value) -> Error {
    let [name, class] = [key, hook].map(|value| value.text("").unwrap_or_default());
    hook.error(format!(
        "the predicate {} is computed by the Java class `{}`, which sumout cannot run; list its values as observations",
        quoted(name),
        class.escape_debug()
    ))
}

/// A predicate from its key, `Name` or `Name/arity`, and its types.
fn declared(key: &Value, arity: Option<&Value>, types: Option<&Value>) -> Result<Predicate> {
    let written = key.text("a predicate")?;
    let (name, in_key) = written.split_once('/').map_or((written, None), |(name, arity)| (name, Some(arity)));
    let parse_type = |name: &Value| name.text("a type")?.parse().map_err(|error| name.locate(error));
    let types: Vec<ArgumentType> =
        types.iter().flat_map(|list| list.items()).map(parse_type).collect::<Result<_>>()?;
    let mut arities = Vec::new();
    for text in [in_key, arity.map(|arity| arity.text("an arity")).transpose()?].into_iter().flatten() {
        let refusal =
            |_| key.error(format!("expected the arity of {}, found {}", quoted(name), quoted(text)));
        arities.push(text.trim().parse::<usize>().map_err(refusal)?);
    }
    arities.extend((!types.is_empty()).then_some(types.len()));
    arities.dedup();
    match arities[..] {
        [arity] => Ok(Predicate { types, ..Predicate::new(name.trim(), arity) }),
        [] => Err(key.error(format!("{} needs an arity, as in `Friend/2`, or `types`", quoted(name)))),
        [one, other, ..] => {
            Err(key.error(format!("{} is given both {one} and {other} arguments", quoted(name))))
        }
    }
}

fn settings(options: Option<&Value>) -> Result<Settings> {
    let mut settings = Settings::default();
    for (name, _, value) in
        options.map_or(Ok(Vec::new()), |options| options.members("an object of options"))?
    {
        if !matches!(value.content, Content::Null) {
            settings.set(name, value.text("the value of an option")?);
        }
    }
    Ok(settings)
}

fn evaluation(value: &Value) -> Result<Evaluation> {
    let [class, options, _] = match value.content {
        Content::Object(_) => value.fields(["evaluator", "options", "primary"])?,
        _ => [Some(value), None, None],
    };
    let class = class.ok_or_else(|| value.error("the key `evaluator` is missing"))?;
    let evaluation: Evaluation = class.text("an evaluator")?.parse().map_err(|error| class.locate(error))?;
    Ok(Evaluation { options: settings(options)?, ..evaluation })
}

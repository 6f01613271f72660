//! Projects from their text to their ground rules and scores, against values worked out by hand and by enumeration.

mod configs;
mod data;
mod enumeration;
mod evaluators;
mod faults;
mod rules;

use std::fmt::Debug;
use std::fs;

use sumout_model::{Budget, Result, RuleKind};
use sumout_psl::{Grounding, Partition, Phase, Predicate, Project, Rows};
use tempfile::TempDir;

/// A project from its rules and its atoms. `P a b=0.5` is observed, `X a?` is a target, and `X a?1` one with a truth.
fn project(rules: &str, atoms: &str) -> Result<Project> {
    let mut project = Project::default();
    project.add_rules(rules, None)?;
    for atom in atoms.split(',') {
        let (words, value) = atom.split_once(['=', '?']).unwrap_or((atom, ""));
        let (words, value): (Vec<_>, _) = (words.split_whitespace().collect(), value.trim().parse().ok());
        let _declared_before = project.add_predicate(Predicate::new(words[0], words.len() - 1));
        let partitions = match (atom.contains('?'), value) {
            (false, _) => &[Partition::Observations][..],
            (true, None) => &[Partition::Targets],
            (true, Some(_)) => &[Partition::Targets, Partition::Truth],
        };
        for &partition in partitions {
            let mut rows = Rows::default();
            rows.push(&words[1..], value);
            project.add_rows(words[0], partition, None, rows)?;
        }
    }
    Ok(project)
}

fn ground(project: Result<Project>) -> Result<Grounding> {
    project?.ground(Phase::Infer, &Budget::unlimited())
}

/// The stored forms, such as `0.3 -1 X(a) ^2`, each ending in its exponent or its relation.
fn forms(grounding: &Grounding) -> Vec<String> {
    let short = |number: f64| (number * 1e9).round() / 1e9 + 0.0;
    let mut all = Vec::new();
    for rule in &grounding.model.rules {
        let end = match rule.kind {
            RuleKind::Soft { squared, .. } => ["", " ^2"][usize::from(squared)],
            RuleKind::AtMost => " <= 0",
            RuleKind::Equal => " = 0",
        };
        for form in rule.forms.iter() {
            let term = |(&real, &by)| format!(" {:+} {}", short(by), grounding.model.variables.name(real));
            let terms: String = form.reals.iter().zip(form.coefficients).map(term).collect();
            all.push(format!("{}{terms}{end}", short(form.constant)));
        }
    }
    all
}

#[track_caller]
fn assert_forms(rules: &str, atoms: &str, wanted: &[&str]) -> Grounding {
    let grounding = ground(project(rules, atoms)).unwrap();
    assert_eq!(forms(&grounding), wanted, "{rules}");
    grounding
}

/// `wanted` holds pieces of the message, between ` & `.
#[track_caller]
fn assert_refused(result: Result<impl Debug>, wanted: &str) {
    let message = result.expect_err(wanted).to_string();
    assert!(wanted.split(" & ").all(|piece| message.contains(piece)), "wanted {wanted}, found {message}");
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Grounds the project in the first of some files.
fn ground_files(files: &[(&str, &str)]) -> Result<Grounding> {
    let folder = folder(files);
    ground(Project::read(&folder.path().join(files[0].0)))
}

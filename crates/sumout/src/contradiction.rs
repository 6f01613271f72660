//! Naming the hard rules of a hinge-loss model that contradict each other: first the rules, then their ground instances.

use sumout_compile::DisjointSets;
use sumout_hinge::{Field, Ground, Sums, is_contradiction};
use sumout_model::{Budget, Domain, Error, Evidence, Model, Query, Result};

use crate::Inference;
use crate::conflict::{self, shrink};

/// The most constraints, and the most terms of one, that a message shows.
const SHOWN: usize = 6;

/// The error that names the observations and conditions at fault, or else the constraints.
pub(crate) fn name(inference: &Inference<'_>, budget: &Budget) -> Option<Error> {
    let Inference { model, evidence, given, .. } = *inference;
    // The states of discrete variables choose the constraints, so they stay.
    let states = evidence.filtered(|variable| !model.variables.is_real(variable));
    let values = evidence.filtered(|variable| model.variables.is_real(variable));
    let is_impossible = |values: &Evidence, given: &[Query]| {
        let seen = evidence.filtered(|variable| states.get(variable).or(values.get(variable)).is_some());
        let field = Field::conditioned(model, &seen, given, budget)?;
        if !field.is_feasible(&field.constraints(), budget)? {
            return Ok(true);
        }
        // Conditions that are not linear may still leave nothing.
        match field.has_conditions() && field.is_integrable() {
            true => {
                Sums::new(&field, Default::default(), budget).and_then(|sums| sums.expect(&[])).map(|_| false)
            }
            false => Ok(false),
        }
        .or_else(|error| if is_contradiction(&error) { Ok(true) } else { Err(error) })
    };

    let field = Field::new(model, &states, &[], budget)
        .or_else(|_| Field::conditioned(model, &states, &[], budget))
        .ok()?;
    let all = field.constraints();
    let fails = |grounds: &[Ground]| field.is_feasible(grounds, budget).map(|holds| !holds);
    if fails(&all) != Ok(true) {
        return conflict::explain(&model.variables, &values, given, is_impossible);
    }
    let all = one_component(&field, all, fails);
    let rules: Vec<_> = all.chunk_by(|a, b| a.rule == b.rule).collect();
    let rules = shrink(&mut Vec::new(), &rules, &mut |rules| fails(&rules.concat()));
    let grounds = one_component(&field, rules.concat(), fails);
    // These trials are enough to find all that is shown. What is left of a longer list is not worth shrinking.
    let mut trials = 0..2 * (SHOWN + 1) * (1 + grounds.len().max(1).ilog2() as usize);
    let grounds = shrink(&mut Vec::new(), &grounds, &mut |grounds| match trials.next() {
        Some(_) => fails(grounds),
        None => Err(Error::OutOfBudget(String::new())),
    });
    let (others, shown) = grounds.split_at(grounds.len().saturating_sub(SHOWN));
    let mut listed: Vec<_> = shown.iter().map(|&ground| describe(model, &field, ground)).collect();
    listed.extend((!others.is_empty()).then(|| format!("{} more", others.len())));
    let labels = rules.iter().filter_map(|own| model.rules.get(own[0].rule as usize));
    let labels: Vec<_> = labels.map(|rule| format!("`{}`", rule.label)).collect();
    let (ground, within) = (listed.join(" and "), "within the bounds of the reals");
    let cause = match labels.len() {
        0 => format!("no point {within} has {ground}"),
        1 => format!("the hard rule {} is impossible, since no point {within} has {ground}", labels[0]),
        _ => format!(
            "the hard rules {} contradict each other, since no point {within} has {ground}",
            labels.join(" and ")
        ),
    };
    // Unbounded reals were looked for only in a large box.
    let is_open = |own| matches!(model.variables.domain(own), Domain::Real(range) if range.lower.is_none() || range.upper.is_none());
    let doubt = match model.variables.ids().any(is_open) {
        true => {
            ", unless it lies a billion times further out than its own numbers, in which case it needs bounds"
        }
        false => "",
    };
    Some(Error::NoAnswer(format!("the model has zero mass{doubt}: {cause}")))
}

/// Of constraints that contradict each other, a connected set that does so too, in their order. It is found by halving.
fn one_component(
    field: &Field<'_>,
    mut grounds: Vec<Ground>,
    fails: impl Fn(&[Ground]) -> Result<bool>,
) -> Vec<Ground> {
    let reals = |ground: Ground| field.form(ground).reals.iter().map(|real| real.index());
    let mut sets =
        DisjointSets::new(grounds.iter().flat_map(|&own| reals(own)).max().map_or(1, |last| last + 1));
    grounds.iter().for_each(|&own| sets.join(reals(own)));
    let labels = sets.labels().0;
    let label = |ground: Ground| labels[reals(ground).next().unwrap_or(0)];
    let mut left: Vec<_> = grounds.iter().map(|&own| label(own)).collect();
    left.sort_unstable();
    left.dedup();
    while left.len() > 1 {
        let later = left.split_off(left.len() / 2);
        let (first, second): (Vec<_>, Vec<_>) = grounds.iter().partition(|&&own| label(own) < later[0]);
        match fails(&first) {
            Ok(true) => grounds = first,
            Ok(false) => (grounds, left) = (second, later),
            Err(_) => break,
        }
    }
    grounds
}

fn describe(model: &Model, field: &Field<'_>, ground: Ground) -> String {
    let form = field.form(ground);
    let sign =
        if form.coefficients.iter().all(|&own| own < 0.0) && !form.reals.is_empty() { -1.0 } else { 1.0 };
    let number = |value: f64| format!("{value:.9e}").parse().unwrap_or(value) + 0.0;
    let mut text = String::new();
    for (&real, coefficient) in form.reals.iter().zip(form.coefficients).take(SHOWN) {
        let operator = ["", "-", " + ", " - "]
            [2 * usize::from(!text.is_empty()) + usize::from(sign * coefficient < 0.0)];
        let factor = if coefficient.abs() == 1.0 {
            String::new()
        } else {
            format!("{} * ", number(coefficient.abs()))
        };
        let name =
            if real.index() < model.variables.len() { model.variables.name(real) } else { "max(...)".into() };
        text += &format!("{operator}{factor}{name}");
    }
    let rest = if form.reals.len() > SHOWN {
        " + ..."
    } else if form.reals.is_empty() {
        "0"
    } else {
        ""
    };
    let relation = if field.is_equality(ground) {
        "="
    } else if sign < 0.0 {
        ">="
    } else {
        "<="
    };
    format!("{text}{rest} {relation} {}", number(-sign * form.constant))
}

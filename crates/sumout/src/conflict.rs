//! Naming the observations and conditions that make evidence impossible.
//!
//! The search is Junker's QuickXplain. It finds a conflict of k observations among n, none of which can be
//! left out, in O(k log(n / k)) evaluations of Z. Dropping observations can make a model too wide. A
//! subset that cannot be evaluated is treated as possible, so the set that is named is always a conflict,
//! and the message says when it may not be a minimal one.

use std::collections::BTreeSet;
use std::time::Duration;

use sumout_model::{Error, Evidence, Observation, Query, Result, VarId, Variables};

/// The most observations that a message lists.
const LISTED: usize = 30;

/// How long the search may delay the error, after `spent` on finding that there is no answer.
pub(crate) fn time_allowed(spent: Duration) -> Duration {
    Duration::from_secs(5) + 20 * spent
}

/// The error for evidence and conditions of zero mass; `None` if their mass is not known to be zero.
pub(crate) fn explain(
    variables: &Variables,
    evidence: &Evidence,
    given: &[Query],
    has_zero_mass: impl Fn(&Evidence, &[Query]) -> Result<bool>,
) -> Option<Error> {
    if has_zero_mass(evidence, given) != Ok(true) {
        return None;
    }
    let observed = evidence.iter().map(|(variable, _)| Fact::Observed(variable));
    let facts: Vec<_> = observed.chain((0..given.len()).map(Fact::Given)).collect();
    if facts.is_empty() || has_zero_mass(&Evidence::default(), &[]) == Ok(true) {
        let cause = if variables.ids().any(|variable| variables.is_real(variable)) {
            "its support is empty or has no volume, or its weights are zero or cancel"
        } else {
            "every assignment is infeasible, or weights cancel"
        };
        return Some(Error::NoAnswer(format!("the model has zero mass, whatever is observed: {cause}")));
    }
    let mut minimal = true;
    let mut impossible = |subset: &[Fact]| {
        let subset: BTreeSet<_> = subset.iter().copied().collect();
        let given = given.iter().enumerate().filter(|(at, _)| subset.contains(&Fact::Given(*at)));
        let given: Vec<_> = given.map(|(_, condition)| condition.clone()).collect();
        let verdict =
            has_zero_mass(&evidence.filtered(|variable| subset.contains(&Fact::Observed(variable))), &given);
        minimal &= verdict.is_ok();
        verdict
    };
    let mut conflict = shrink(&mut Vec::new(), &facts, &mut impossible);
    // Negative weights can cancel, and then a superset of a conflict need not be one.
    if impossible(&conflict) == Ok(false) {
        (conflict, minimal) = (facts, false);
    }
    let describe = |fact: &Fact| match *fact {
        Fact::Observed(variable) => describe_observation(variables, evidence, variable),
        Fact::Given(at) => Some(format!("`{}`", given[at].label)),
    };
    Some(Error::NoAnswer(message(&conflict, describe, minimal)))
}

/// An observation, or a condition by its position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Observed(VarId),
    Given(usize),
}

/// A minimal part of `candidates` that is impossible together with `kept`, given that all of them are and
/// that `kept` alone is not.
pub(crate) fn shrink<T: Copy>(
    kept: &mut Vec<T>,
    candidates: &[T],
    impossible: &mut impl FnMut(&[T]) -> Result<bool>,
) -> Vec<T> {
    if candidates.len() <= 1 {
        return candidates.to_vec();
    }
    let mut needed_beside = |extra: &[T], candidates: &[T]| {
        kept.extend_from_slice(extra);
        let needed = match if extra.is_empty() { Ok(false) } else { impossible(kept) } {
            Ok(true) => Vec::new(),
            Err(Error::OutOfBudget(_) | Error::Interrupted) => candidates.to_vec(),
            Ok(false) | Err(_) => shrink(kept, candidates, impossible),
        };
        kept.truncate(kept.len() - extra.len());
        needed
    };
    let (first, second) = candidates.split_at(candidates.len() / 2);
    let of_second = needed_beside(first, second);
    [needed_beside(&of_second, first), of_second].concat()
}

fn describe_observation(variables: &Variables, evidence: &Evidence, variable: VarId) -> Option<String> {
    let name = variables.name(variable);
    Some(match evidence.get(variable)? {
        Observation::State(state) => format!("{name} = {}", variables.domain(variable).label(*state)),
        Observation::Likelihood(weights) => format!("{name} with likelihood {weights:?}"),
        Observation::Value(value) => format!("{name} = {value}"),
    })
}

fn message(conflict: &[Fact], describe: impl Fn(&Fact) -> Option<String>, minimal: bool) -> String {
    let mut listed = conflict.iter().take(LISTED).filter_map(describe).collect::<Vec<_>>().join(", ");
    if conflict.len() > LISTED {
        listed += &format!(" and {} more", conflict.len() - LISTED);
    }
    let verdict = if conflict.len() == 1 { "cannot happen" } else { "cannot happen together" };
    let doubt = if minimal || conflict.len() == 1 { "" } else { " (fewer of them may conflict already)" };
    format!("the evidence is impossible: {listed} {verdict}{doubt}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_observed(count: u32) -> (Variables, Evidence) {
        let variables = Variables::numbered(vec![2; count as usize]).unwrap();
        let mut evidence = Evidence::default();
        for variable in variables.ids() {
            evidence.observe(&variables, variable, Observation::State(1)).unwrap();
        }
        (variables, evidence)
    }

    #[test]
    fn one_of_any_two_planted_conflicts_is_found() {
        let observed: Vec<_> = (0..6).map(VarId).collect();
        let bits = |subset: &[VarId]| subset.iter().map(|variable| 1 << variable.0).sum::<u32>();
        for (one, other) in (1..64u32).flat_map(|one| (1..64u32).map(move |other| (one, other))) {
            let conflicts = |set: u32| set & one == one || set & other == other;
            let found = shrink(&mut Vec::new(), &observed, &mut |subset| Ok(conflicts(bits(subset))));
            assert!(conflicts(bits(&found)));
            assert!(found.iter().all(|variable| !conflicts(bits(&found) ^ 1 << variable.0)));
        }
    }

    #[test]
    fn a_search_that_runs_out_says_so() {
        let (variables, evidence) = all_observed(3);
        let only_whole =
            |part: &Evidence, _: &[Query]| if *part == evidence { Ok(true) } else { Err(Error::Interrupted) };
        let message = explain(&variables, &evidence, &[], only_whole).unwrap().to_string();
        assert!(message.contains("0 = 1, 1 = 1, 2 = 1") && message.contains("fewer"), "{message}");
    }
}

//! Which variables are drawn, and what joins them.
//!
//! A Bayesian network has an arrow from each parent. In any other model a factor on two variables is a line, and a
//! factor on more is a node of its own.

use std::collections::BTreeSet;

use sumout::{Error, Evidence, Model, Ragged, Result, VarId};
use sumout_compile::Factorisation;

use crate::subject::Subject;
use crate::text::count;

const MAX_VARIABLES: usize = 1200;
const MAX_FACTORS: usize = 1200;
const MAX_EDGES: usize = 5000;
/// The neighbours of the variables named are shown if there are then no more than this.
const MAX_NEIGHBOURHOOD: usize = 60;

pub struct Graph {
    /// The first nodes.
    pub variables: Vec<VarId>,
    /// How many nodes follow them.
    pub factors: usize,
    pub edges: Vec<[usize; 2]>,
    pub is_directed: bool,
}

impl Graph {
    pub fn of(subject: &Subject, named: &[VarId]) -> Result<Self> {
        let model = subject.model;
        let within = |found: usize, limit: usize, what: &str| {
            let (found_text, limit_text) = (count(found), count(limit));
            (found <= limit).then_some(()).ok_or(Error::Unsupported(format!(
                "a picture of a network has at most {limit_text} {what}, and this one has {found_text}: \
                 name a few variables, to draw them with their neighbours"
            )))
        };
        within(
            if named.is_empty() { model.variables.len() } else { named.len() },
            MAX_VARIABLES,
            "variables",
        )?;
        let (scopes, is_directed) = (scopes(subject)?, sumout::is_bayesian_network(model));
        let variables =
            if named.is_empty() { model.variables.ids().collect() } else { around(named, &scopes) };
        let node = |variable: &VarId| variables.binary_search(variable).ok();

        let (mut edges, mut groups) = (BTreeSet::new(), BTreeSet::new());
        for scope in scopes.iter() {
            let mut nodes: Vec<_> = scope.iter().filter_map(node).collect();
            if !is_directed {
                nodes.sort_unstable();
                groups.extend((nodes.len() > 1).then_some(nodes));
            } else if let Some(child) = scope.last().and_then(node) {
                edges.extend(nodes[..nodes.len() - 1].iter().map(|&parent| [parent, child]));
            }
        }
        subject.budget.check()?;
        within(groups.len(), 4 * MAX_EDGES, "factors")?;
        let mut factors = 0;
        for group in widest(groups, variables.len()) {
            if let [a, b] = group[..] {
                edges.insert([a, b]);
            } else {
                edges.extend(group.iter().map(|&member| [member, variables.len() + factors]));
                factors += 1;
            }
        }
        within(factors, MAX_FACTORS, "factors on three variables or more")?;
        within(edges.len(), MAX_EDGES, "edges")?;
        Ok(Self { variables, factors, edges: edges.into_iter().collect(), is_directed })
    }
}

/// The variables of each table, ground rule and factor of a formula.
fn scopes(subject: &Subject) -> Result<Ragged<VarId>> {
    let (model, mut scopes) = (subject.model, Ragged::default());
    let forms = model.rules.iter().flat_map(|rule| rule.forms.iter().map(|form| form.reals));
    for scope in model.tables.iter().map(|table| table.scope).chain(forms) {
        scopes.push(scope.iter().copied());
    }
    if !(model.constraints.is_empty() && model.weights.is_empty()) {
        let formulas = Model { tables: Default::default(), rules: Vec::new(), ..model.clone() };
        for factor in Factorisation::new(&formulas, &Evidence::default(), &[], &subject.budget)?.0.factors {
            scopes.push(factor.scope);
        }
    }
    Ok(scopes)
}

/// The variables named, with those that share a factor with one unless they are too many. In declared order.
fn around(named: &[VarId], scopes: &Ragged<VarId>) -> Vec<VarId> {
    let named = BTreeSet::from_iter(named.iter().copied());
    let near = scopes.iter().filter(|scope| scope.iter().any(|variable| named.contains(variable)));
    let all: BTreeSet<_> = near.flatten().chain(&named).copied().collect();
    if all.len() <= MAX_NEIGHBOURHOOD { all } else { named }.into_iter().collect()
}

/// The sorted groups that are no part of another.
fn widest(groups: BTreeSet<Vec<usize>>, nodes: usize) -> Vec<Vec<usize>> {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let (mut kept, mut holding) = (Vec::<Vec<usize>>::new(), vec![Vec::new(); nodes]);
    for group in groups {
        let holds = |&other: &usize| group.iter().all(|member| kept[other].binary_search(member).is_ok());
        if !holding[group[0]].iter().any(holds) {
            group.iter().filter(|_| group.len() > 2).for_each(|&member| holding[member].push(kept.len()));
            kept.push(group);
        }
    }
    kept
}

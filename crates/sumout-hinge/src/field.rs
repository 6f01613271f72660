//! A model as an energy on a box: losses of affine forms, from its rules and from its expressions.

use std::borrow::Cow;

use sumout_compile::Literal;
use sumout_model::{
    Budget, Domain, Error, Evidence, Form, Forms, Model, Observation, Query, Result, RuleKind, VarId, to_f64,
};

use crate::loss::Loss;
use crate::recognition;

/// Forms with a common origin and weight.
#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub forms: Cow<'a, Forms>,
    /// At unit weight: one for all forms, or one for each.
    pub losses: Vec<Loss>,
    pub weight: f64,
}

impl Source<'_> {
    #[inline]
    pub fn loss(&self, form: usize) -> &Loss {
        &self.losses[form.min(self.losses.len() - 1)]
    }
}

/// One form of a [`Field`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ground {
    /// The position of its rule in the model. What the expressions gave comes after the rules.
    pub rule: u32,
    /// Its position among the forms of that rule.
    pub form: u32,
}

/// The density `exp(-energy)` of a model whose unobserved variables are all reals.
#[derive(Clone)]
pub struct Field<'a> {
    pub(crate) model: &'a Model,
    /// Of the model's variables, and then of the auxiliary ones. They meet where a variable is observed.
    pub(crate) bounds: Vec<[f64; 2]>,
    /// The model's rules, and then its expressions.
    pub(crate) sources: Vec<Source<'a>>,
    /// What the energy has besides.
    pub(crate) constant: f64,
    /// The forms of the last source that must be below zero, not at it.
    pub(crate) strict: Vec<u32>,
    /// The constraints that are not linear, if the field is to keep them. It is `None` if they are read as convex.
    pub(crate) conditions: Option<Vec<Literal>>,
}

impl<'a> Field<'a> {
    /// Fails with [`Error::Unsupported`] and the reason if the model or a condition is not of this form. Tables are
    /// left out: they can only be over observed variables.
    pub fn new(model: &'a Model, evidence: &Evidence, given: &[Query], budget: &Budget) -> Result<Self> {
        Self::of_rules(model, evidence)?.with_expressions(evidence, given, budget)
    }

    /// The same, but any constraint that has no equality is taken. Chains count only their draws that satisfy those
    /// that are not linear, so this gives marginals, expectations and samples, but neither Z nor the best values.
    pub fn conditioned(
        model: &'a Model,
        evidence: &Evidence,
        given: &[Query],
        budget: &Budget,
    ) -> Result<Self> {
        Self { conditions: Some(Vec::new()), ..Self::of_rules(model, evidence)? }
            .with_expressions(evidence, given, budget)
    }

    fn with_expressions(mut self, evidence: &Evidence, given: &[Query], budget: &Budget) -> Result<Self> {
        let (model, bounds) = (self.model, &self.bounds);
        let is_free =
            |own: &VarId| !model.variables.is_real(*own) && bounds[own.index()][0] < bounds[own.index()][1];
        if let Some(variable) = model.variables.ids().find(is_free) {
            let name = model.variables.name(variable);
            return Err(Error::Unsupported(format!("the discrete variable `{name}` is not observed")));
        }
        recognition::add_expressions(&mut self, evidence, given, budget)?;
        Ok(self)
    }

    /// Of the rules alone.
    pub(crate) fn of_rules(model: &'a Model, evidence: &Evidence) -> Result<Self> {
        let bounds = model.variables.ids().map(|variable| bounds_of(model, evidence, variable)).collect();
        let mut field =
            Self { model, bounds, sources: Vec::new(), constant: 0.0, strict: Vec::new(), conditions: None };
        for rule in &model.rules {
            let (loss, weight) = match rule.kind {
                RuleKind::Soft { parameter, squared } => {
                    let weight = model.parameters.get_index(parameter as usize).map(|own| to_f64(own.1));
                    let fault = || Error::invalid(format!("the rule `{}` has no finite weight", rule.label));
                    let weight = weight.filter(|weight| weight.is_finite()).ok_or_else(fault)?;
                    (if squared { Loss::SQUARED_HINGE } else { Loss::HINGE }, weight)
                }
                RuleKind::AtMost => (Loss::AT_MOST, 1.0),
                RuleKind::Equal => (Loss::EQUAL, 1.0),
            };
            field.sources.push(Source { forms: Cow::Borrowed(&rule.forms), losses: vec![loss], weight });
        }
        Ok(field)
    }

    /// Whether sums can be taken over it: every real is bounded, and none is auxiliary.
    pub fn is_integrable(&self) -> bool {
        self.bounds.len() == self.model.variables.len()
            && self.bounds.as_flattened().iter().all(|bound| bound.is_finite())
    }

    /// Whether it has kept a constraint that is not linear.
    pub fn has_conditions(&self) -> bool {
        self.conditions.iter().flatten().next().is_some()
    }

    /// The linear constraints.
    pub fn constraints(&self) -> Vec<Ground> {
        self.grounds().filter(|&ground| self.loss(ground).is_hard()).collect()
    }

    /// The affine form of a hinge or a constraint.
    #[inline]
    pub fn form(&self, ground: Ground) -> Form<'_> {
        self.sources[ground.rule as usize].forms.get(ground.form as usize)
    }

    /// Whether a constraint is an equality.
    pub fn is_equality(&self, ground: Ground) -> bool {
        self.loss(ground).wall == [true; 2]
    }

    /// At unit weight.
    #[inline]
    pub(crate) fn loss(&self, ground: Ground) -> &Loss {
        self.sources[ground.rule as usize].loss(ground.form as usize)
    }

    pub(crate) fn grounds(&self) -> impl Iterator<Item = Ground> + Clone {
        let forms = |(rule, source): (u32, &Source<'_>)| {
            (0..source.forms.len() as u32).map(move |form| Ground { rule, form })
        };
        (0..).zip(&self.sources).flat_map(forms)
    }

    /// The energy at a point, whether or not the constraints hold there.
    pub(crate) fn energy(&self, point: &[f64]) -> f64 {
        let total = |source: &Source<'_>| {
            let losses = source.forms.iter().enumerate().map(|(at, form)| source.loss(at).at(form.at(point)));
            source.weight * losses.sum::<f64>()
        };
        self.sources.iter().map(total).fold(self.constant, |sum, own| sum + own)
    }

    /// Some constraints by themselves, in which the strict ones must hold by a margin.
    pub(crate) fn only(&self, constraints: &[Ground], margin: f64) -> Self {
        let (mut forms, mut losses) = (Forms::default(), Vec::new());
        for &ground in constraints {
            let form = self.form(ground);
            let is_strict = ground.rule as usize == self.model.rules.len()
                && self.strict.binary_search(&ground.form).is_ok();
            let size = form.coefficients.iter().fold(form.constant.abs(), |size, own| own.abs().max(size));
            let shift = if is_strict { margin * if size > 0.0 { size } else { 1.0 } } else { 0.0 };
            forms.push(&terms(form).collect::<Vec<_>>(), form.constant + shift);
            losses.push(self.loss(ground).walls());
        }
        let sources = vec![Source { forms: Cow::Owned(forms), losses, weight: 1.0 }];
        Self {
            model: self.model,
            bounds: self.bounds.clone(),
            sources,
            constant: 0.0,
            strict: Vec::new(),
            conditions: None,
        }
    }
}

fn bounds_of(model: &Model, evidence: &Evidence, variable: VarId) -> [f64; 2] {
    match (model.variables.domain(variable), evidence.get(variable)) {
        (Domain::Real(range), seen) => {
            let lower = range.lower.as_ref().map_or(f64::NEG_INFINITY, to_f64);
            let upper = range.upper.as_ref().map_or(f64::INFINITY, to_f64);
            match seen {
                // Outside the declared range, the bounds cross.
                Some(Observation::Value(value)) => [to_f64(value).max(lower), to_f64(value).min(upper)],
                _ => [lower, upper],
            }
        }
        (_, Some(Observation::State(state))) => [f64::from(*state); 2],
        (domain, _) => [0.0, domain.states().map_or(0.0, |states| f64::from(states - 1))],
    }
}

/// The reals of a form, with their coefficients.
#[inline]
pub(crate) fn terms(form: Form<'_>) -> impl Iterator<Item = (VarId, f64)> + Clone {
    form.reals.iter().copied().zip(form.coefficients.iter().copied())
}

/// The least and the greatest value of a form on a box.
#[inline]
pub(crate) fn range(form: Form<'_>, bounds: &[[f64; 2]]) -> [f64; 2] {
    terms(form).fold([form.constant; 2], |[least, most], (real, coefficient)| {
        let [a, b] = bounds[real.index()].map(|bound| bound * coefficient);
        if a < b { [least + a, most + b] } else { [least + b, most + a] }
    })
}

/// The error for constraints that no point satisfies. The caller can name them with [`Field::is_feasible`].
pub(crate) fn contradiction() -> Error {
    Error::NoAnswer("the model has zero mass: its constraints contradict each other".to_owned())
}

/// Whether an error says that the constraints of a field contradict each other.
pub fn is_contradiction(error: &Error) -> bool {
    *error == contradiction()
}

/// Adds up the coefficients of each real, and drops those that cancel.
pub(crate) fn collect_terms(terms: &mut Vec<(VarId, f64)>) {
    /// The share of its parts below which a sum is their rounding.
    const CANCELLED: f64 = 1e-12;
    terms.sort_by_key(|term| term.0);
    let sum = |same: &[(VarId, f64)]| {
        let (sum, size) = same.iter().fold((0.0, 0.0), |(sum, size), own| (sum + own.1, size + own.1.abs()));
        (f64::abs(sum) > CANCELLED * size || !size.is_finite()).then_some((same[0].0, sum))
    };
    *terms = terms.chunk_by(|a, b| a.0 == b.0).filter_map(sum).collect();
}

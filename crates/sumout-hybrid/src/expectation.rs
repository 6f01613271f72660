//! Probabilities and expectations.
//!
//! A term is split into summands. Those on one variable or one edge share two passes. Any other is multiplied
//! into the model and integrated afresh, as is one that may have its mass outside the windows of a fit.

use rustc_hash::FxHashMap;
use sumout_compile::{Factorisation, Gate, GateId};
use sumout_model::{
    Answer, Budget, Error, Evidence, Mass, Model, Query, QueryResult, Rational, Result, SIGNED, to_f64,
};

use crate::arithmetic::{Arithmetic, Attempt, Fitting};
use crate::exact::{self, Exact};
use crate::fitted::{AGREEMENT, Checked, Focus, Runs, Scaled};
use crate::placement::{Placement, Site};
use crate::questions::zero_mass;
use crate::sign;
use crate::structure::Structure;

/// The probability of each query that is a formula, and the expectation of each that is a term.
pub fn expect(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    arithmetic: Arithmetic,
    budget: &Budget,
) -> Result<Answer<Vec<QueryResult>>> {
    Ok(moments(model, evidence, queries, arithmetic, budget)?.map(|(_, results)| results))
}

/// Z, and the results of some queries.
pub type Moments = (Mass, Vec<QueryResult>);

/// The same as [`expect`], with the Z that it divided by.
pub fn moments(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    arithmetic: Arithmetic,
    budget: &Budget,
) -> Result<Answer<Moments>> {
    let mut attempt = Attempt::start(arithmetic, budget);
    let expressions: Vec<_> = queries.iter().map(|query| query.expression).collect();
    let (mut density, terms) = Factorisation::new(model, evidence, &expressions, budget)?;
    terms.iter().try_for_each(|&term| density.circuit.check_comparisons(term, &model.variables))?;
    let summands = density.summands(&terms);
    let squares =
        summands.iter().flatten().filter_map(|&own| Some((own, square(&mut density, own)?))).collect();
    let structure = Structure::new(&density, budget)?;
    let labels = queries.iter().map(|query| query.label.clone()).collect();
    let questions =
        Expectations { squares, ..Expectations::new(&density, &structure, labels, terms, summands, budget) };
    attempt.planned();
    let no_mass = || zero_mass(model, evidence);
    let answer = attempt.solve(
        &structure,
        true,
        |allowance| questions.exact(allowance)?.ok_or_else(no_mass),
        |on_peaks| questions.fitted(on_peaks)?.ok_or_else(no_mass),
    )?;
    finish_expectations(model, queries, answer, || sign::finds_negative(&structure, budget))
}

/// The square of a polynomial that may be far smaller than its monomials.
fn square(density: &mut Factorisation<'_>, term: GateId) -> Option<GateId> {
    let circuit = &density.circuit;
    let may_cancel = !circuit.is_plainly_non_negative(term)
        && circuit.transcendental_part(term).is_none()
        && (circuit.degree(term) > 1 || density.by_kind(&circuit.scope(term)).0.len() > 1);
    may_cancel.then(|| density.circuit.add(Gate::Power(term, 2)))
}

/// Warns if a weight is negative, and otherwise keeps rounding from taking a probability outside [0, 1].
pub fn finish_expectations(
    model: &Model,
    queries: &[Query],
    mut answer: Answer<Moments>,
    finds_negative: impl FnOnce() -> Result<bool>,
) -> Result<Answer<Moments>> {
    let is_formula = |query: &Query| model.expressions.sort(query.expression) == sumout_model::Sort::Formula;
    let improper = |(query, result): (&Query, &QueryResult)| {
        is_formula(query) && !(-1e-9..=1.0 + 1e-9).contains(&result.value)
    };
    let is_signed = queries.iter().zip(&answer.value.1).any(improper) || finds_negative()?;
    let warning = is_signed.then(|| SIGNED.to_owned());
    for (_, result) in
        queries.iter().zip(&mut answer.value.1).filter(|(query, _)| is_formula(query) && warning.is_none())
    {
        result.value = result.value.clamp(0.0, 1.0);
    }
    if let Some(result) = answer.value.1.iter().find(|result| !result.value.is_finite()) {
        return Err(Error::NoAnswer(format!(
            "the value of `{}` is beyond the range of a double",
            result.query
        )));
    }
    answer.warnings.extend(warning);
    Ok(answer)
}

/// Terms whose expectations are wanted, as summands with their sites.
pub(crate) struct Expectations<'a> {
    density: &'a Factorisation<'a>,
    structure: &'a Structure<'a>,
    labels: Vec<String>,
    terms: Vec<GateId>,
    /// The summands of all terms, each with the index of its term and its site if it has one.
    summands: Vec<(usize, GateId, Option<Site>)>,
    /// Of some of the summands.
    squares: FxHashMap<GateId, GateId>,
    budget: &'a Budget,
}

impl<'a> Expectations<'a> {
    pub fn new(
        density: &'a Factorisation<'a>,
        structure: &'a Structure<'a>,
        labels: Vec<String>,
        terms: Vec<GateId>,
        summands: Vec<Vec<GateId>>,
        budget: &'a Budget,
    ) -> Self {
        let placement = Placement::new(structure);
        let numbered = summands
            .into_iter()
            .enumerate()
            .flat_map(|(index, all)| all.into_iter().map(move |term| (index, term)));
        let summands = numbered
            .map(|(index, term)| (index, term, placement.site(&density.circuit.scope(term))))
            .collect();
        Self { density, structure, labels, terms, summands, squares: FxHashMap::default(), budget }
    }

    /// `None` if the mass is zero.
    pub fn exact(&self, allowance: f64) -> Result<Option<Moments>> {
        for &(index, term, _) in &self.summands {
            self.of_query(index, exact::check_term(self.density, term))?;
        }
        let placed: Vec<_> = self.summands.iter().map(|&(_, term, site)| Some((site?, term))).collect();
        let (mass, local) = Exact::new(self.structure, allowance, self.budget)?.expectations(&placed)?;
        if mass.is_zero() {
            return Ok(None);
        }
        let mut sums = vec![Rational::ZERO; self.labels.len()];
        for (&(index, term, _), local) in self.summands.iter().zip(local) {
            let integral =
                |structure: &Structure<'_>| Exact::new(structure, allowance, self.budget)?.integral();
            sums[index] += match local.or_else(|| self.density.circuit.constant(term).cloned()) {
                Some(value) => value,
                None => self.afresh(index, term, integral)?.over(&mass).reduced(),
            };
        }
        let result = |(label, sum): (&String, Rational)| QueryResult {
            query: label.clone(),
            value: to_f64(&sum),
            rational: Some(sum),
            std_error: None,
        };
        Ok(Some((mass.reduced().into(), self.labels.iter().zip(sums).map(result).collect())))
    }

    /// `None` if the support has no volume.
    pub fn fitted(&self, on_peaks: bool) -> Result<Option<Fitting<Moments>>> {
        let circuit = &self.density.circuit;
        let degree = self.summands.iter().map(|summand| circuit.degree(summand.1)).max().unwrap_or(0);
        let Some(mut runs) = Runs::new(self.structure, Focus::tails(on_peaks, degree), self.budget)? else {
            return Ok(None);
        };
        let fits_windows = |term: GateId| !runs.is_truncated() || circuit.transcendental_part(term).is_none();
        let placed: Vec<_> = self
            .summands
            .iter()
            .map(|&(_, term, site)| site.filter(|_| fits_windows(term)).zip(Some(term)))
            .collect();
        let (mass, local) = runs.expectations(&placed)?;
        let mut sums = vec![Sum::default(); self.labels.len()];
        for (&(index, term, _), local) in self.summands.iter().zip(local) {
            let integral = |structure: &Structure<'_>| {
                Runs::new(structure, Focus::bulk(on_peaks), self.budget)?
                    .map(|mut runs| runs.integral())
                    .transpose()
            };
            let found = match (local.filter(|value| value.spread(1.0) <= AGREEMENT), circuit.constant(term)) {
                (_, Some(constant)) => (!constant.is_zero()).then(|| Checked::from(constant)),
                (None, None) => self.afresh(index, term, integral)?.map(|integral| integral.over(&mass)),
                (local, None) => local,
            };
            sums[index].add(found);
        }
        let mildness = self.mildness(&sums, &mut runs)?;
        let discrepancy = |((sum, &term), mildness): ((&Sum, &GateId), f64)| {
            sum.discrepancy(mildness * self.weight_of_size(term, sum, &runs))
        };
        let discrepancy = sums.iter().zip(&self.terms).zip(mildness).filter_map(discrepancy).reduce(f64::max);
        let result = |(label, sum): (&String, &Sum)| {
            let [value, other] = sum.total.0.map(|run| run.over(Scaled::ONE));
            let rounding =
                Scaled::new(sum.total.0[0].log, f64::EPSILON * sum.total.0[0].size).over(Scaled::ONE);
            QueryResult {
                query: label.clone(),
                value,
                rational: None,
                std_error: discrepancy.map(|_| (value - other).abs().max(1e-10 * value.abs()).max(rounding)),
            }
        };
        Ok(Some(Fitting {
            value: (mass.mass(), self.labels.iter().zip(&sums).map(result).collect()),
            discrepancy,
        }))
    }

    /// The error of an expectation is relative to the mean magnitude of its term. That is at least its value, and is
    /// taken to be at least this share of its size: of what it would be if nothing had cancelled.
    ///
    /// A term that is never negative is its own magnitude. Summands may be far larger than their sum, and the more so
    /// the further their reals are from zero, as when `(x - y)^3` is multiplied out.
    fn weight_of_size(&self, term: GateId, sum: &Sum, runs: &Runs<'_>) -> f64 {
        let circuit = &self.density.circuit;
        if circuit.is_plainly_non_negative(term) {
            return 0.0;
        }
        if sum.count < 2 {
            return 1.0;
        }
        let (reals, _) = self.density.by_kind(&circuit.scope(term));
        let remoteness = reals.iter().map(|&real| runs.remoteness(real)).fold(1.0, f64::max);
        remoteness.powf(-f64::from(circuit.degree(term))).min(0.04) / 4.0
    }

    /// For each term, the least ratio of a summand's root mean square to its size, which is small along a narrow link.
    /// It takes two more passes, so it is 1 for a term that is exact whatever its magnitude.
    fn mildness(&self, sums: &[Sum], runs: &mut Runs<'_>) -> Result<Vec<f64>> {
        let doubtful = self.summands.iter().filter(|summand| sums[summand.0].discrepancy(0.0).is_some());
        let (indices, placed): (Vec<_>, Vec<_>) = doubtful
            .filter_map(|&(index, term, site)| Some((index, Some((site?, *self.squares.get(&term)?)))))
            .unzip();
        let mut ratios = vec![1f64; sums.len()];
        if !placed.is_empty() {
            for (index, square) in indices.into_iter().zip(runs.expectations(&placed)?.1) {
                let ratio = square.map_or(1.0, |Checked([own, _])| (own.value / own.size).abs().sqrt());
                ratios[index] = ratios[index].min(ratio);
            }
        }
        Ok(ratios)
    }

    /// Integrates the density times a term.
    fn afresh<R>(
        &self,
        index: usize,
        term: GateId,
        integral: impl FnOnce(&Structure<'_>) -> Result<R>,
    ) -> Result<R> {
        let weighted = self.density.weighted(term, self.budget);
        self.of_query(index, weighted.and_then(|weighted| integral(&Structure::new(&weighted, self.budget)?)))
    }

    fn of_query<R>(&self, index: usize, result: Result<R>) -> Result<R> {
        result.map_err(|error| error.with_query(&self.labels[index]))
    }
}

/// The summands of one term that are not known to be zero.
#[derive(Clone)]
struct Sum {
    total: Checked,
    count: usize,
}

impl Default for Sum {
    fn default() -> Self {
        Self { total: Checked::ZERO, count: 0 }
    }
}

impl Sum {
    fn add(&mut self, summand: Option<Checked>) {
        if let Some(Checked(runs)) = summand {
            self.total = Checked([0, 1].map(|run| self.total.0[run] + runs[run]));
            self.count += 1;
        }
    }

    /// The relative error, unless it is within the promise. It is relative to the value, or to a share of its size if
    /// that is more, and is at least what cancellation leaves.
    fn discrepancy(&self, share: f64) -> Option<f64> {
        let Scaled { value, size, .. } = self.total.0[0];
        let rounding = f64::EPSILON * size / value.abs().max(share * size);
        Some(self.total.spread(share).max(rounding)).filter(|&error| self.count > 0 && error > AGREEMENT)
    }
}

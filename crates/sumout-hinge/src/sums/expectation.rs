//! Probabilities and expectations. The components that a query mentions are taken together.

use rustc_hash::FxHashSet;
use sumout_compile::{DisjointSets, Evaluator, Ranges, variables_in};
use sumout_model::{
    Answer, Error, Evidence, ExprId, Method, Query, QueryResult, Result, Seconds, Sort, VarId,
};
use sumout_sample::PRECISION;

use super::allowance::Need;
use super::exact::Written;
use super::{Sums, leading};
use crate::chains::Lanes;
use crate::chains::runs::{Start, Verdict, Watch, converge};
use crate::chains::tally::{Summary, Tally};

/// The most reals of a group that are watched beside its queries, to see that the chains mix.
const WITNESSES: usize = 16;

/// The reals in the focus of the chains: for each that the queries mention, and at most.
const FOCUS: usize = 16;
const MAX_FOCUS: usize = 1024;

/// Queries, and then witnesses.
struct Terms {
    evaluator: Evaluator,
    scratch: Vec<Lanes>,
    /// The sort of each query, and the width of its range.
    scales: Vec<(Sort, f64)>,
    precision: f64,
}

/// Each value with its standard error, and the method.
type Values = (Vec<(f64, Option<f64>)>, Method);

impl Watch for Terms {
    type Finding = Values;

    fn read(&mut self, point: &[Lanes], values: &mut Vec<Lanes>) {
        values.extend(self.evaluator.evaluate(&mut sumout_compile::Lanes(point), &mut self.scratch));
    }

    fn excess(&self, quantity: usize, summary: &Summary) -> f64 {
        let error = self.scales.get(quantity).map(|&scale| error(scale, summary));
        error.filter(|own| own.0 > 0.0).map_or(0.0, |(error, unit)| error / (self.precision * unit))
    }

    fn conclude(&self, _: &Tally, summaries: &[Summary]) -> Values {
        let value = |(&scale, own): (_, &Summary)| (own.mean, Some(error(scale, own).0));
        (self.scales.iter().zip(summaries).map(value).collect(), Method::Sampling)
    }
}

/// The standard error of a query, and what the precision is a share of. An event or a value that no draw has hit is not
/// known to be impossible.
fn error((sort, width): (Sort, f64), summary: &Summary) -> (f64, f64) {
    if sort == Sort::Formula || summary.error == 0.0 {
        (summary.error.hypot(3.0 * width / summary.effective_size), width)
    } else {
        (summary.error, summary.magnitude)
    }
}

impl Sums<'_> {
    /// The expectation of each term, and the probability of each formula.
    pub fn expect(&self, queries: &[Query]) -> Result<Answer<Vec<QueryResult>>> {
        let (split, precision) = (&self.split, self.settings.precision_or(PRECISION)?);
        // Queries and components are joined in one partition, with the queries first.
        let mentioned: Vec<_> = queries.iter().map(|query| self.reals_in(query.expression)).collect();
        let mut sets = DisjointSets::new(queries.len() + split.len());
        for (at, reals) in mentioned.iter().enumerate() {
            reals
                .iter()
                .filter_map(|&real| split.component(real))
                .for_each(|own| _ = sets.link(at, queries.len() + own));
        }
        let labels = sets.labels().0;
        let count = labels[..queries.len()].iter().max().map_or(0, |last| last + 1);
        let (mut members, mut groups) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (at, &label) in labels.iter().enumerate().filter(|own| *own.1 < count) {
            match at.checked_sub(queries.len()) {
                Some(component) => groups[label].push(component),
                None => members[label].push(at),
            }
        }
        self.check_feasible(&labels[queries.len()..].iter().map(|&label| label < count).collect::<Vec<_>>())?;
        let allowances = self.allowances(&groups, Need::Integral)?;
        let start = |group: usize| {
            let asked: Vec<_> = members[group].iter().map(|&at| &queries[at]).collect();
            let witnesses = members[group].iter().flat_map(|&at| &mentioned[at]).copied().take(WITNESSES);
            self.start_queries(
                &groups[group],
                (&asked, &witnesses.collect::<Vec<_>>()),
                allowances[group],
                precision,
            )
        };
        let outcomes = converge(count, start, false, self.budget)?;
        let result = |(at, query): (usize, &Query)| {
            let (label, place) = (labels[at], members[labels[at]].partition_point(|&own| own < at));
            let (value, std_error) = outcomes[label].finding.0[place];
            if !value.is_finite() {
                let fault = "is undefined in places, or too large for a double";
                return Err(Error::Unsupported(format!("`{}` {fault}", query.label)));
            }
            Ok(QueryResult { query: query.label.clone(), value, rational: None, std_error })
        };
        let results = queries.iter().enumerate().map(result).collect::<Result<_>>()?;
        let mut answer =
            Answer::exact(results, leading(outcomes.iter().map(|own| own.finding.1)), Seconds::default());
        Verdict::of(&outcomes).inspect(|verdict| verdict.label(&mut answer));
        Ok(answer)
    }

    /// The variables of an expression that have more than one value.
    fn reals_in(&self, expression: ExprId) -> Vec<VarId> {
        let mut reals = variables_in(&self.split.field.model.expressions, expression);
        let mut seen = FxHashSet::default();
        reals.retain(|&real| self.split.component(real).is_some() && seen.insert(real));
        reals
    }

    fn start_queries(
        &self,
        components: &[usize],
        (queries, witnesses): (&[&Query], &[VarId]),
        allowance: f64,
        precision: f64,
    ) -> Result<Start<Terms>> {
        let (part, nothing) = (self.part(components)?, Evidence::default());
        let expressions: Vec<_> = queries.iter().map(|query| query.expression).collect();
        let allowance = if self.is_direct(&part) { allowance.max(1.0) } else { allowance };
        if allowance > 0.0 {
            let chain = part.chain(0);
            let hull = chain.as_ref().unwrap_or(&part.hull);
            let Written { model, copies, .. } =
                self.write(&part, hull, &expressions)?.with_rows(&hull.block)?;
            let copies = queries
                .iter()
                .zip(copies)
                .map(|(query, expression)| Query { label: query.label.clone(), expression });
            let copies: Vec<_> = copies.collect();
            let answer = Written::ask(
                allowance,
                self.budget,
                |arithmetic, budget| sumout_hybrid::expect(&model, &nothing, &copies, arithmetic, budget),
                |settings, budget| sumout_cells::expect(&model, &nothing, &copies, settings, budget),
            )?;
            if let Some(Answer { value, method, .. }) = answer {
                return Ok(Start::Exact((value.iter().map(|own| (own.value, None)).collect(), method)));
            }
        }
        let mut written = self.write(&part, &part.hull, &expressions)?;
        for local in witnesses.iter().filter_map(|real| part.reals.binary_search(real).ok()) {
            let witness = written.term(part.hull.images.get(local))?;
            written.copies.push(witness);
        }
        let evaluator = Evaluator::new(&written.model, &nothing, &written.copies, self.budget)?;
        let (mut scratch, mut scales) = (Vec::new(), Vec::new());
        for (query, [least, most]) in
            queries.iter().zip(evaluator.evaluate(&mut Ranges(&part.hull.block.bounds), &mut scratch))
        {
            // Draws would not show that its mean diverges.
            if !(most - least).is_finite() {
                let fault =
                    "may be unbounded, or have a divisor that reaches zero, so it cannot be estimated";
                return Err(Error::Unsupported(format!("`{}` {fault}", query.label)));
            }
            scales.push((self.split.field.model.expressions.sort(query.expression), most - least));
        }
        let mentioned = written.copies.iter().flat_map(|&own| variables_in(&written.model.expressions, own));
        let mut mentioned: Vec<_> = mentioned.map(VarId::index).collect();
        mentioned.sort_unstable();
        mentioned.dedup();
        let count = FOCUS * mentioned.len();
        let has_focus =
            part.conditions.is_empty() && count <= MAX_FOCUS && 4 * count <= part.hull.dimension();
        let mut job = self.job(part, Terms { evaluator, scratch: Vec::new(), scales, precision })?;
        if has_focus {
            job.focus = job.chains.around(&mentioned, count);
        }
        Ok(Start::Sampled(job))
    }
}

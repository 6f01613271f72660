//! Probabilities and expectations. The components that a query mentions are taken together.

use rustc_hash::{FxHashMap, FxHashSet};
use sumout_compile::{DisjointSets, Evaluator};
use sumout_model::{
    Answer, Error, Evidence, ExprId, Form, Method, Node, Query, QueryResult, Result, Seconds, Sort, VarId,
};
use sumout_sample::PRECISION;

use super::allowance::Need;
use super::exact::Written;
use super::{Sums, leading};
use crate::chains::Lanes;
use crate::chains::runs::{Job, Start, Verdict, Watch, converge};
use crate::chains::tally::{Summary, Tally};
use crate::hull::Hull;

/// The most reals of a group that are watched beside its queries, to see that the chains mix.
const WITNESSES: usize = 16;

/// Queries, and then witnesses.
struct Terms {
    evaluator: Evaluator,
    scratch: Vec<Lanes>,
    are_formulas: Vec<bool>,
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
        match self.are_formulas.get(quantity) {
            Some(true) => error_of_share(summary) / self.precision,
            Some(false) if summary.error > 0.0 => summary.error / (self.precision * summary.magnitude),
            _ => 0.0,
        }
    }

    fn conclude(&self, _: &Tally, summaries: &[Summary]) -> Values {
        let value = |(&is_formula, own): (&bool, &Summary)| {
            (own.mean, Some(if is_formula { error_of_share(own) } else { own.error }))
        };
        (self.are_formulas.iter().zip(summaries).map(value).collect(), Method::Sampling)
    }
}

/// An event that no draw has hit is not known to be impossible.
fn error_of_share(summary: &Summary) -> f64 {
    summary.error.hypot(3.0 / summary.effective_size)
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
        let mut reals = sumout_compile::variables_in(&self.split.field.model.expressions, expression);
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
        let write = |hull: &Hull| {
            let (mut written, mut done) = (Written::bare(&hull.block)?, FxHashMap::default());
            let image = |real: VarId| match part.reals.binary_search(&real) {
                Ok(local) => hull.images.get(local),
                Err(_) => {
                    Form { reals: &[], coefficients: &[], constant: self.split.bounds[real.index()][0] }
                }
            };
            let mut copies = Vec::new();
            for query in queries {
                let expression =
                    written.copy((self.split.field.model, query.expression), &image, &mut done)?;
                copies.push(Query { label: query.label.clone(), expression });
            }
            let witnesses =
                witnesses.iter().map(|&real| written.term(image(real))).collect::<Result<Vec<_>>>()?;
            Ok::<_, Error>((written, copies, witnesses))
        };
        let allowance = if self.is_direct(&part.hull) { allowance.max(1.0) } else { allowance };
        if allowance > 0.0 {
            let chain = part.chain(0);
            let hull = chain.as_ref().unwrap_or(&part.hull);
            let (written, copies, _) = write(hull)?;
            let written = written.with_rows(&hull.block)?;
            let answer = Written::ask(
                allowance,
                self.budget,
                |arithmetic, budget| {
                    sumout_hybrid::expect(&written.model, &nothing, &copies, arithmetic, budget)
                },
                |settings, budget| sumout_cells::expect(&written.model, &nothing, &copies, settings, budget),
            )?;
            if let Some(Answer { value, method, .. }) = answer {
                return Ok(Start::Exact((value.iter().map(|own| (own.value, None)).collect(), method)));
            }
        }
        let (written, copies, witnesses) = write(&part.hull)?;
        let mut terms: Vec<_> = copies.iter().map(|query| query.expression).collect();
        self.check_bounded(&written, &copies, &part.hull.block.bounds)?;
        let are_formulas =
            terms.iter().map(|&term| written.model.expressions.sort(term) == Sort::Formula).collect();
        terms.extend(witnesses);
        let evaluator = Evaluator::new(&written.model, &nothing, &terms, self.budget)?;
        let watch = Terms { evaluator, scratch: Vec::new(), are_formulas, precision };
        let chains = self.chains(
            part.hull.block.clone(),
            &part.hull.start,
            [components.first().map_or(0, |own| *own), 0],
        )?;
        Ok(Start::Sampled(Box::new(Job { chains, watch })))
    }

    /// Draws would not show that the mean of a quotient diverges, so a divisor must stay away from zero.
    fn check_bounded(&self, written: &Written, queries: &[Query], bounds: &[[f64; 2]]) -> Result<()> {
        let store = &written.model.expressions;
        if !store.ids().any(|id| matches!(store.node(id), Node::Power(_, ..0))) {
            return Ok(());
        }
        for query in queries {
            let evaluator =
                Evaluator::new(&written.model, &Evidence::default(), &[query.expression], self.budget)?;
            let mut scratch = Vec::new();
            if !evaluator
                .evaluate(&mut sumout_compile::Ranges(bounds), &mut scratch)
                .flatten()
                .all(|end| end.is_finite())
            {
                return Err(Error::Unsupported(format!(
                    "`{}` has a divisor that may reach zero",
                    query.label
                )));
            }
        }
        Ok(())
    }
}

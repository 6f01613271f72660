//! The components of a field, and how each would be integrated.

use sumout_model::{Answer, Bytes, Explanation, Method, Result, Seconds};

use super::Sums;
use super::allowance::Need;
use crate::block::FORM_BYTES;
use crate::chains::tally::Tally;

impl Sums<'_> {
    /// The plan for all marginals. The width is one less than the most reals in a form.
    pub fn explain(&self) -> Result<Answer<Explanation>> {
        let (split, allowances) = (&self.split, self.allowances(&self.singletons(), Need::Marginals)?);
        self.check_feasible(&vec![false; split.len()])?;
        let (mut counts, mut largest) = ([[0; 2]; 3], [0; 2]);
        for ((reals, grounds), allowance) in split.reals.iter().zip(split.grounds.iter()).zip(allowances) {
            let way = if allowance == 0.0 && (reals.len() > 1 || self.settings.method.is_some()) {
                2
            } else {
                usize::from(reals.len() > 1)
            };
            counts[way] = [counts[way][0] + 1, counts[way][1] + reals.len()];
            largest = largest.max([reals.len(), grounds.len()]);
        }
        let ways =
            ["integrated by quadrature", "tried by exact methods, and sampled if those give up", "sampled"];
        let described = counts.iter().zip(ways).filter(|own| own.0[0] > 0);
        let mut notes = vec![format!("a hinge-loss model, whose largest component has {} reals", largest[0])];
        notes.extend(
            described.map(|([components, reals], way)| {
                format!("{way}: {reals} reals, in {components} components")
            }),
        );
        let lengths = split.grounds.items().iter().map(|&ground| split.field.form(ground).reals.len());
        let facts = Explanation {
            factors: split.field.sources.iter().map(|source| source.forms.len()).sum(),
            free_variables: split.reals.items().len(),
            components: split.len(),
            width: lengths.clone().max().unwrap_or(0).saturating_sub(1),
            operations: 1e4 * lengths.sum::<usize>() as f64,
            partition_memory: Bytes(FORM_BYTES * split.grounds.items().len() as f64),
            marginals_memory: Bytes(FORM_BYTES * largest[1] as f64 + (Tally::BYTES * largest[0]) as f64),
            map_case: split.field.check_convex().is_ok().then_some(Method::Convex),
            notes,
            ..Explanation::default()
        };
        let method = match counts.map(|own| own[0]) {
            [_, 0, 0] => Method::Quadrature,
            [_, _, 0] => Method::FittedMessages,
            _ => Method::Sampling,
        };
        Ok(Answer::exact(facts, method, Seconds::default()))
    }
}

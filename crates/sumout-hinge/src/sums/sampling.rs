//! Joint draws. They are exact along a line, and in a small forest. Elsewhere they come from thinned chains.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use sumout_model::{
    Answer, Column, Distribution, Error, Evidence, Forms, Method, Result, Samples, Seconds, VarId,
};

use super::allowance::Need;
use super::{Part, Sums};
use crate::chains::runs::{Filter, Start, Verdict, converge};
use crate::chains::{CHAINS, Chains, stream, value_of};
use crate::line::Line;

/// About so many values make a batch.
const BATCH: usize = 1 << 18;

/// Two rows of a chain are so many autocorrelation times apart.
const THINNING: f64 = 1.5;

/// Where the batches go.
type Sink<'a> = dyn FnMut(&Samples) -> Result<()> + Send + 'a;

/// Some reals, with the draws of each.
type Columns = Vec<(VarId, Vec<f64>)>;

/// What draws the reals of one component.
enum Drawer {
    Direct(Line, Xoshiro256PlusPlus),
    /// With the sweeps between two rows.
    Chains(Box<(Chains, Filter)>, usize),
}

impl Sums<'_> {
    /// Hands `count` draws to `sink` in batches.
    pub fn sample(&self, count: u64, sink: &mut Sink<'_>) -> Result<Answer<()>> {
        let (mut drawers, mut waiting) = (Vec::new(), Vec::new());
        for component in 0..self.split.len() {
            let is_lone = self.split.reals[component].len() == 1
                && self.conditions(&[component]).is_empty()
                && self.settings.method != Some(Method::Sampling);
            if !is_lone {
                waiting.push(component);
                continue;
            }
            let Part { reals, hull, .. } = self.part(&[component])?;
            let line = Line::new(&hull.block);
            drawers.push((
                reals,
                hull.images,
                Drawer::Direct(line, stream(self.budget.seed, [component, 1])),
            ));
        }
        let mut hand_over =
            |rows: usize, mut columns: Columns, drawers: &mut [(Vec<VarId>, Forms, Drawer)]| {
                let drawn = drawers.par_iter_mut().map(|(reals, images, drawer)| {
                    Ok(reals.iter().copied().zip(self.draw(drawer, images, rows)?).collect::<Vec<_>>())
                });
                columns.extend(drawn.collect::<Result<Vec<_>>>()?.into_iter().flatten());
                sink(&self.batch(rows, columns))
            };
        if !waiting.is_empty() && self.allowances(std::slice::from_ref(&waiting), Need::Integral)?[0] > 0.0 {
            let mut has_started = false;
            let drawn = self.draw_exactly(&waiting, count, &mut |rows, columns| {
                has_started = true;
                hand_over(rows, columns, &mut drawers)
            });
            match drawn {
                Err(Error::Unsupported(_) | Error::TooWide { .. })
                    if !has_started && !self.settings.exact => {}
                Err(Error::NoAnswer(_)) if !has_started => return Err(crate::field::contradiction()),
                settled => return settled,
            }
        }
        let start = |at: usize| {
            let part = self.part(&[waiting[at]])?;
            let locals: Vec<_> = (0..part.reals.len()).collect();
            self.watch_atoms(part, &locals, f64::INFINITY).map(Start::Sampled)
        };
        let outcomes = converge(waiting.len(), start, true, self.budget)?;
        let mut answer = Answer::exact((), Method::Quadrature, Seconds::default());
        if let Some(verdict) = Verdict::of(&outcomes) {
            verdict.label(&mut answer);
            answer
                .warnings
                .push("the draws come from Markov chains, so they are not exactly independent".to_owned());
        }
        for (component, outcome) in waiting.into_iter().zip(outcomes) {
            let Some((job, verdict)) = outcome.job.zip(outcome.verdict) else { continue };
            let drawer =
                Drawer::Chains(Box::new((job.chains, job.filter)), (THINNING * verdict.time).ceil() as usize);
            drawers.push((self.split.reals[component].to_vec(), job.watch.images, drawer));
        }
        let most = (BATCH / self.split.bounds.len().max(1)).next_multiple_of(CHAINS).max(CHAINS) as u64;
        self.budget.begin("drawing", count as f64);
        for done in (0..count).step_by(most as usize) {
            let rows = most.min(count - done);
            self.budget.advance(rows as f64)?;
            hand_over(rows as usize, Vec::new(), &mut drawers)?;
        }
        Ok(answer)
    }

    /// Draws some components together: by messages on a forest, or by rejection if only exact draws will do.
    fn draw_exactly(
        &self,
        components: &[usize],
        count: u64,
        sink: &mut (dyn FnMut(usize, Columns) -> Result<()> + Send),
    ) -> Result<Answer<()>> {
        let part = self.part(components)?;
        let (reals, chain) = (&part.reals, part.chain(0));
        let hull = chain.as_ref().unwrap_or(&part.hull);
        let (model, nothing) =
            (self.write(&part, hull, &[])?.with_rows(&hull.block)?.model, Evidence::default());
        let mut expand = |drawn: &Samples| {
            let value = |real: &VarId, row: usize| match &drawn.columns[real.index()] {
                Column::Values(values) => values[row],
                Column::States(_) => 0.0,
            };
            let column = |image: sumout_model::Form<'_>| {
                let terms = || image.reals.iter().zip(image.coefficients);
                (0..drawn.rows)
                    .map(|row| terms().fold(image.constant, |sum, own| sum + own.1 * value(own.0, row)))
                    .collect()
            };
            sink(drawn.rows, reals.iter().copied().zip(hull.images.iter().map(column)).collect())
        };
        match sumout_hybrid::sample(&model, &nothing, count, self.budget, &mut expand) {
            Err(Error::Unsupported(_) | Error::TooWide { .. }) if self.settings.exact => {
                sumout_sample::sample(&model, &nothing, count, self.settings, self.budget, &mut expand)
            }
            settled => settled,
        }
    }

    /// A column for each image.
    fn draw(&self, drawer: &mut Drawer, images: &Forms, rows: usize) -> Result<Vec<Vec<f64>>> {
        let mut columns = vec![Vec::with_capacity(rows.next_multiple_of(CHAINS)); images.len()];
        match drawer {
            Drawer::Direct(line, random) => {
                for _ in 0..rows {
                    let point = [line.quantile(random.random())];
                    columns
                        .iter_mut()
                        .zip(images.iter())
                        .for_each(|(column, image)| column.push(image.at(&point)));
                }
            }
            Drawer::Chains(job, sweeps) => {
                let (chains, filter) = &mut **job;
                while columns[0].len() < rows {
                    (0..*sweeps).try_for_each(|_| chains.sweep(self.budget))?;
                    let admitted = filter.admits(&chains.point);
                    for (column, image) in columns.iter_mut().zip(images.iter()) {
                        let values = value_of(image, &chains.point).into_iter().zip(admitted);
                        column.extend(values.filter(|own| own.1 != 0.0).map(|own| own.0));
                    }
                }
            }
        }
        Ok(columns)
    }

    /// Adds the columns of the variables that have one value.
    fn batch(&self, rows: usize, drawn: Columns) -> Samples {
        let (variables, bounds) = (&self.split.field.model.variables, &self.split.bounds);
        let fixed = |variable: VarId| match (self.split.component(variable), bounds[variable.index()][0]) {
            (Some(_), _) => Column::Values(Vec::new()),
            (None, value) if variables.is_real(variable) => Column::Values(vec![value; rows]),
            (None, state) => Column::States(vec![state as u32; rows]),
        };
        let mut columns: Vec<_> = variables.ids().map(fixed).collect();
        for (real, mut values) in drawn {
            let [lower, upper] = bounds[real.index()];
            values.truncate(rows);
            values.iter_mut().for_each(|value| *value = value.clamp(lower, upper));
            columns[real.index()] = Column::Values(values);
        }
        Samples { rows, columns }
    }
}

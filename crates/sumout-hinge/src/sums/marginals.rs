//! The posterior of each real. Z comes with them only if every component is exact.

use sumout_model::{
    Accuracy, Answer, Evidence, Forms, Marginal, Marginals, Mass, Method, Result, Seconds, VarId,
};
use sumout_sample::MARGINAL_PRECISION;

use super::allowance::Need;
use super::exact::Written;
use super::{Part, Sums, leading};
use crate::chains::runs::{Job, Start, Verdict, Watch, converge};
use crate::chains::tally::{Summary, Tally};
use crate::chains::{Lanes, value_of};
use crate::field::terms;
use crate::hull::Hull;
use crate::line::Line;

/// Some reals of a hull.
pub(super) struct Atoms {
    pub images: Forms,
    ranges: Vec<[f64; 2]>,
    /// The standard error that is wanted of each mean.
    errors: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Posteriors {
    found: Vec<(Marginal, Accuracy)>,
    /// If they are exact: the log mass, and the method.
    exact: Option<(f64, Method)>,
}

impl Watch for Atoms {
    type Finding = Posteriors;

    fn read(&mut self, point: &[Lanes], values: &mut Vec<Lanes>) {
        values.extend(self.images.iter().map(|image| value_of(image, point)));
    }

    fn excess(&self, quantity: usize, summary: &Summary) -> f64 {
        summary.error / self.errors[quantity]
    }

    fn conclude(&self, tally: &Tally, summaries: &[Summary]) -> Posteriors {
        let posterior = |(at, summary): (usize, &Summary)| match self.images.get(at) {
            image if image.reals.is_empty() => {
                point(image.constant.clamp(self.ranges[at][0], self.ranges[at][1]))
            }
            _ => (tally.marginal(at, summary, self.ranges[at]), summary.accuracy()),
        };
        Posteriors { found: summaries.iter().enumerate().map(posterior).collect(), exact: None }
    }
}

fn point(mean: f64) -> (Marginal, Accuracy) {
    (Marginal::Real { mean, variance: 0.0, quantiles: Some([mean; 5]), distribution: None }, Accuracy::EXACT)
}

impl Sums<'_> {
    /// The posterior of each target. Sampled means get a standard error of the precision times their real's range.
    pub fn marginals(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        let (split, precision) = (&self.split, self.settings.precision_or(MARGINAL_PRECISION)?);
        let mut asked = vec![Vec::new(); split.len()];
        for &target in targets {
            split.component(target).inspect(|&own| asked[own].push(target));
        }
        for own in &mut asked {
            own.sort_unstable();
            own.dedup();
        }
        // The other components are worth integrating only if that is cheap, and gives Z.
        let mut groups = self.singletons();
        let mut allowances = self.allowances(&groups, Need::Marginals)?;
        let is_extra = |own: usize| asked[own].is_empty() && split.reals[own].len() > 1;
        if (allowances.contains(&0.0) || allowances.contains(&f64::INFINITY))
            && (0..split.len()).any(is_extra)
        {
            groups.retain(|group| !asked[group[0]].is_empty());
            allowances = self.allowances(&groups, Need::Marginals)?;
        }
        let mut places = vec![None; split.len()];
        groups.iter().enumerate().for_each(|(at, group)| places[group[0]] = Some(at));
        self.check_feasible(&places.iter().map(Option::is_some).collect::<Vec<_>>())?;
        let start = |at: usize| {
            let (part, component) = (self.part(&groups[at])?, groups[at][0]);
            let locals: Vec<_> =
                asked[component].iter().map(|real| part.reals.partition_point(|own| own < real)).collect();
            Ok(match self.exact_posteriors(&part, &locals, allowances[at])? {
                Some(found) => Start::Exact(found),
                None if locals.is_empty() => Start::Exact(Posteriors::default()),
                None => Start::Sampled(self.watch_atoms(part, &locals, precision)?),
            })
        };
        let outcomes = converge(groups.len(), start, false, self.budget)?;
        let posterior = |target: VarId| match (split.component(target), split.bounds[target.index()][0]) {
            (Some(own), _) => {
                let at = asked[own].partition_point(|&other| other < target);
                outcomes[places[own].unwrap_or(0)].finding.found[at].clone()
            }
            (None, value) => match split.field.model.variables.states(target) {
                Some(states) => {
                    let shares = (0..states).map(|state| f64::from(f64::from(state) == value));
                    (Marginal::Discrete(shares.collect()), Accuracy::EXACT)
                }
                None => point(value),
            },
        };
        let (marginals, accuracy): (Vec<_>, Vec<_>) = targets.iter().map(|&target| posterior(target)).unzip();
        let exact = outcomes.iter().map(|own| own.finding.exact);
        let log = exact
            .clone()
            .map(|own| Some(own?.0))
            .sum::<Option<f64>>()
            .filter(|_| groups.len() == split.len());
        let found = Marginals {
            mass: log.map_or_else(Mass::unknown, |log| Mass::from_log(log - split.constant())),
            marginals: targets.iter().copied().zip(marginals).collect(),
            std_error: accuracy.iter().filter_map(|own| own.std_error).reduce(f64::max),
            accuracy,
        };
        let mut answer = Answer::exact(found, leading(exact.flatten().map(|own| own.1)), Seconds::default());
        Verdict::of(&outcomes).inspect(|verdict| verdict.label(&mut answer));
        Ok(answer)
    }

    /// Chains that watch some reals of a part, by their places in it.
    pub(super) fn watch_atoms(
        &self,
        part: Part,
        locals: &[usize],
        precision: f64,
    ) -> Result<Box<Job<Atoms>>> {
        let mut watch = Atoms { images: Forms::default(), ranges: Vec::new(), errors: Vec::new() };
        for &local in locals {
            let (image, [lower, upper]) =
                (part.hull.images.get(local), self.split.field.bounds[part.reals[local].index()]);
            watch.images.push(&terms(image).collect::<Vec<_>>(), image.constant);
            watch.ranges.push(part.block.bounds[local]);
            watch.errors.push(precision * (upper - lower));
        }
        self.job(part, watch)
    }

    /// An engine gives the reals that a hull keeps. Those that it eliminates take another hull.
    pub(super) fn exact_posteriors(
        &self,
        part: &Part,
        locals: &[usize],
        allowance: f64,
    ) -> Result<Option<Posteriors>> {
        let images = &part.hull.images;
        let fixed = |local: usize| {
            let (image, [lower, upper]) = (images.get(local), part.block.bounds[local]);
            image.reals.is_empty().then(|| point(image.constant.clamp(lower, upper)))
        };
        if self.is_direct(part) {
            let line = (part.hull.dimension() == 1).then(|| Line::new(&part.hull.block));
            let along = |local: usize| {
                let image = images.get(local);
                Some((
                    line.as_ref()?.image(*image.coefficients.first()?, image.constant).marginal(),
                    Accuracy::EXACT,
                ))
            };
            let found = locals.iter().filter_map(|&local| fixed(local).or_else(|| along(local))).collect();
            let log = line.map_or_else(|| part.hull.block.log_mass(), |line| line.log_mass);
            return Ok(Some(Posteriors { found, exact: Some((log, Method::Quadrature)) }));
        } else if allowance == 0.0 {
            return Ok(None);
        }
        let (mut found, mut exact) = (vec![None; part.reals.len()], None);
        locals.iter().for_each(|&local| found[local] = fixed(local));
        let mut hull = part.chain(locals.first().map_or(0, |own| *own)).unwrap_or_else(|| part.hull.clone());
        loop {
            let is_wanted = |local: &usize| locals.binary_search(local).is_ok() && found[*local].is_none();
            let targets: Vec<_> =
                (0..).map(VarId).zip(&hull.kept).filter(|own| is_wanted(own.1)).map(|own| own.0).collect();
            let Written { model, constant, .. } = self.write(part, &hull, &[])?.with_rows(&hull.block)?;
            let nothing = Evidence::default();
            let answer = Written::ask(
                allowance,
                self.budget,
                |arithmetic, budget| sumout_hybrid::marginals(&model, &nothing, &targets, arithmetic, budget),
                |settings, budget| sumout_cells::marginals(&model, &nothing, &targets, settings, budget),
            )?;
            let Some(answer) = answer.filter(|_| exact.is_none() || !targets.is_empty()) else {
                return Ok(None);
            };
            exact.get_or_insert((answer.value.mass.log - constant, answer.method));
            for (real, marginal) in answer.value.marginals {
                if matches!(marginal, Marginal::Real { quantiles: None, .. }) && allowance.is_finite() {
                    return Ok(None);
                }
                found[hull.kept[real.index()]] = Some((marginal, Accuracy::EXACT));
            }
            if let Some(found) = locals.iter().map(|&local| found[local].clone()).collect() {
                return Ok(Some(Posteriors { found, exact }));
            }
            let is_wanted = |local: usize| locals.binary_search(&local).is_ok() && found[local].is_none();
            hull = match (0..found.len()).find(|&local| is_wanted(local)).and_then(|first| part.chain(first))
            {
                Some(chain) => chain,
                None => Hull::new(&part.block, &part.face, is_wanted, self.budget)?,
            };
        }
    }
}

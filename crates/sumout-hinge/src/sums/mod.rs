//! Z, marginals, expectations and samples, component by component.
//!
//! A component with one degree of freedom is integrated along its line. A small one goes to the exact engines, as far as
//! an allowance of work reaches. The others are sampled by Gibbs chains.

mod allowance;
mod exact;
mod expectation;
mod explanation;
mod marginals;
mod partial_sums;
mod partition;
mod sampling;

use sumout_compile::{Evaluator, Literal};
use sumout_model::{Budget, Error, Method, Result, VarId};
use sumout_sample::Settings;

use crate::block::Block;
use crate::chains::runs::{Filter, Job};
use crate::chains::{Chains, stream};
use crate::face::Face;
use crate::field::Field;
use crate::hull::Hull;
use crate::split::Split;

/// The questions that integrate over a field.
pub struct Sums<'a> {
    split: Split<'a>,
    settings: Settings,
    budget: &'a Budget,
}

/// Some components together.
struct Part {
    reals: Vec<VarId>,
    block: Block,
    face: Face,
    hull: Hull,
    conditions: Vec<Literal>,
}

impl<'a> Sums<'a> {
    /// The field must be [integrable](Field::is_integrable). A forced method is [`Method::Sampling`] or
    /// [`Method::Quadrature`]. Here and in each question, [`Error::NoAnswer`] says that no point is feasible.
    pub fn new(field: &'a Field<'a>, settings: Settings, budget: &'a Budget) -> Result<Self> {
        if settings.exact && settings.method == Some(Method::Sampling) {
            return Err(Error::Inexact(
                "the method `sampling` gives an estimate, not an exact answer".to_owned(),
            ));
        }
        budget.begin("planning", 0.0);
        field.check_strict(budget)?;
        Ok(Self { split: Split::new(field, budget)?, settings, budget })
    }

    fn part(&self, components: &[usize]) -> Result<Part> {
        self.split.check_room(components.iter().copied(), self.budget)?;
        let block = self.split.block(components, drop);
        let face = Face::new(&block, self.budget)?;
        let hull = Hull::new(&block, &face, |_| false, self.budget)?;
        let (reals, freedom) = (self.split.reals_of(components), hull.dimension());
        if self.settings.method == Some(Method::Quadrature) && freedom > 1 {
            return Err(Error::Unsupported(format!(
                "the method `quadrature` does not apply: the component of `{}` has {freedom} degrees of freedom",
                self.split.field.model.variables.name(reals[0])
            )));
        }
        Ok(Part { reals, block, face, hull, conditions: self.conditions(components) })
    }

    /// Fails if the constraints of a component contradict each other, though no question touches it.
    fn check_feasible(&self, is_touched: &[bool]) -> Result<()> {
        let has_walls =
            |own: &usize| self.split.grounds[*own].iter().any(|&own| self.split.field.loss(own).is_hard());
        let mut others = (0..self.split.len()).filter(|&own| !is_touched[own]).filter(has_walls);
        others.try_for_each(|own| Face::new(&self.split.block(&[own], drop), self.budget).map(drop))?;
        let mut conditioned: Vec<_> =
            self.split.conditions.iter().filter(|own| !is_touched[own.0]).map(|own| vec![own.0]).collect();
        conditioned.sort_unstable();
        conditioned.dedup();
        for (group, allowance) in
            conditioned.iter().zip(self.allowances(&conditioned, allowance::Need::Integral)?)
        {
            let part = self.part(group)?;
            if self.exact_posteriors(&part, &[], allowance)?.is_none() {
                self.watch_atoms(part, &[], 1.0)?.run(1.0, false, self.budget)?;
            }
        }
        Ok(())
    }

    fn conditions(&self, components: &[usize]) -> Vec<Literal> {
        self.split.conditions.iter().filter(|own| components.contains(&own.0)).map(|own| own.1).collect()
    }

    /// Chains on a part, which count the draws that satisfy its conditions.
    fn job<W>(&self, part: Part, watch: W) -> Result<Box<Job<W>>> {
        let mut formulas = Evaluator::default();
        if !part.conditions.is_empty() {
            let model = self.write(&part, &part.hull, &[])?.model;
            formulas = Evaluator::new(&model, &Default::default(), &model.constraints, self.budget)?;
        }
        let key = [part.reals.first().map_or(0, |real| real.index()), 0];
        let chains = self.chains(part.hull.block, &part.hull.start, key)?;
        Ok(Box::new(Job {
            chains,
            watch,
            filter: Filter { formulas, scratch: Vec::new() },
            focus: Vec::new(),
        }))
    }

    /// Each component as a group by itself.
    fn singletons(&self) -> Vec<Vec<usize>> {
        (0..self.split.len()).map(|own| vec![own]).collect()
    }

    /// Whether a part is integrated along its line, or is a point.
    fn is_direct(&self, part: &Part) -> bool {
        part.conditions.is_empty()
            && part.hull.dimension() <= usize::from(self.settings.method != Some(Method::Sampling))
    }

    /// `key` tells their random stream from that of any other chains of the question.
    fn chains(&self, block: Block, start: &[f64], key: [usize; 2]) -> Result<Chains> {
        Chains::new(block, start, stream(self.budget.seed, key), self.budget)
    }
}

/// The method that an exact answer names: the last that an engine used.
fn leading(methods: impl Iterator<Item = Method>) -> Method {
    methods.filter(|&own| own != Method::Quadrature).last().unwrap_or(Method::Quadrature)
}

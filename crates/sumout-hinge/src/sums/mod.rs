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

use sumout_model::{Budget, Error, Method, Result, VarId};
use sumout_sample::Settings;

use crate::block::Block;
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
        Ok(Part { reals, block, face, hull })
    }

    /// Fails if the constraints of a component contradict each other, though no question touches it.
    fn check_feasible(&self, is_touched: &[bool]) -> Result<()> {
        let has_walls =
            |own: &usize| self.split.grounds[*own].iter().any(|&own| self.split.field.loss(own).is_hard());
        let mut others = (0..self.split.len()).filter(|&own| !is_touched[own]).filter(has_walls);
        others.try_for_each(|own| Face::new(&self.split.block(&[own], drop), self.budget).map(drop))
    }

    /// Each component as a group by itself.
    fn singletons(&self) -> Vec<Vec<usize>> {
        (0..self.split.len()).map(|own| vec![own]).collect()
    }

    /// Whether a hull is integrated along its line, or is a point.
    fn is_direct(&self, hull: &Hull) -> bool {
        hull.dimension() <= usize::from(self.settings.method != Some(Method::Sampling))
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

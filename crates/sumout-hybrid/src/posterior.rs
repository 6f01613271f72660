//! Runs the schedule in any algebra, and reads beliefs and local integrals off the messages.

use std::collections::BTreeMap;

use sumout_compile::GateId;
use sumout_model::{Budget, Result};
use sumout_tree::{NodeId, Schedule, Upward};

use crate::messages::{Algebra, Factor, Message, Messages};
use crate::placement::Site;
use crate::steps::balanced;
use crate::structure::{Group, Structure};

/// A structure with an algebra to integrate it in.
pub(crate) struct Integrator<'a, A> {
    pub structure: &'a Structure<'a>,
    pub family: Messages<'a, A>,
    /// The predicted nanoseconds of each node.
    work: &'a [f64],
}

impl<'a, A: Algebra> Integrator<'a, A> {
    pub fn new(structure: &'a Structure<'a>, algebra: A, work: &'a [f64], budget: &'a Budget) -> Self {
        Self { structure, family: Messages { algebra, density: structure.density(), budget }, work }
    }

    pub fn schedule(&self) -> Schedule<'_, Messages<'a, A>> {
        Schedule::new(&self.structure.tree, &self.family, self.work, self.family.budget)
    }

    /// The integral, by one pass that frees each message after use.
    pub fn integral(&self) -> Result<A::Function> {
        let totals =
            self.schedule().totals(|group| self.family.leaf(&self.structure.groups[group as usize]))?;
        self.product(totals.iter())
    }

    /// The upward pass, with its messages kept.
    pub fn posterior(self) -> Result<Posterior<'a, A>> {
        let upward =
            self.schedule().upward(|group| self.family.leaf(&self.structure.groups[group as usize]))?;
        let mass = self.product(self.structure.tree.roots().iter().map(|&root| upward.message(root)))?;
        Ok(Posterior { integrator: self, upward, mass })
    }

    fn product<'f>(&self, totals: impl Iterator<Item = &'f Factor<'a, A::Function>>) -> Result<A::Function>
    where
        'a: 'f,
        A: 'f,
    {
        let algebra = &self.family.algebra;
        let totals = totals.map(|total| Ok(total.message().entries[0].clone()));
        Ok(balanced(totals, |a, b| algebra.times(a, b))?.unwrap_or_else(|| algebra.one()))
    }
}

/// The upward messages of a density.
pub(crate) struct Posterior<'a, A: Algebra> {
    pub integrator: Integrator<'a, A>,
    pub upward: Upward<Factor<'a, A::Function>>,
    /// The integral.
    pub mass: A::Function,
}

impl<A: Algebra> Posterior<'_, A> {
    pub fn algebra(&self) -> &A {
        &self.integrator.family.algebra
    }

    /// The integral of the component of a site.
    pub fn total(&self, site: Site) -> &A::Function {
        &self.upward.message(self.integrator.structure.tree.roots()[site.component]).message().entries[0]
    }

    /// What `read` makes of the unnormalised marginal at each given site, which is the home of a variable.
    pub fn beliefs<R: Clone + Send>(
        &self,
        sites: &[Option<Site>],
        read: impl Fn(Site, Message<A::Function>) -> Result<R> + Sync,
    ) -> Result<Vec<Option<R>>> {
        let asked: Vec<_> = sites.iter().map(|site| site.map(|site| (site, ()))).collect();
        self.descend(&asked, |site, up, down, asked| {
            let scope = self.integrator.structure.tree.scope(site.node);
            Ok(vec![read(site, self.integrator.family.multiply(up, down, scope)?)?; asked.len()])
        })
    }

    /// What `read` makes of the integral of each term times its component, at a site with all its variables.
    pub fn integrals<R: Send>(
        &self,
        placed: &[Option<(Site, GateId)>],
        read: impl Fn(Site, A::Function) -> R + Sync,
    ) -> Result<Vec<Option<R>>> {
        self.descend(placed, |site, up, down, terms| {
            let Integrator { structure, family, .. } = &self.integrator;
            let (group, scope) = (&structure.groups[site.group], structure.tree.scope(site.node));
            let total =
                |a: &Message<_>, b: &Message<_>| Ok(read(site, family.multiply(a, b, &[])?.into_scalar()));
            if let Some(sibling) = site.sibling {
                let messages = [self.upward.message(sibling).message(), down];
                let between = |&term| Ok(read(site, family.between(&group.times(term), messages, scope)?));
                return terms.iter().map(between).collect();
            }
            let belief = family.multiply(up, down, scope)?;
            let alone = |&term| family.tabulate(&Group { terms: vec![term], ..group.clone() });
            terms.iter().map(|term| total(&alone(term)?, &belief)).collect()
        })
    }

    /// One downward pass. `answer` gets each site with its two messages and all the questions placed there.
    pub fn descend<Q: Copy + Sync, R: Send>(
        &self,
        questions: &[Option<(Site, Q)>],
        answer: impl Fn(Site, &Message<A::Function>, &Message<A::Function>, &[Q]) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<Option<R>>> {
        let mut by_node = BTreeMap::<NodeId, (Site, Vec<usize>, Vec<Q>)>::new();
        for (position, question) in questions.iter().enumerate() {
            let Some((site, question)) = *question else { continue };
            let (_, positions, asked) = by_node.entry(site.node).or_insert((site, Vec::new(), Vec::new()));
            positions.push(position);
            asked.push(question);
        }
        let found = self.integrator.schedule().downward(
            &self.upward,
            by_node.keys().copied(),
            |node, up, down| {
                let (site, _, asked) = &by_node[&node];
                answer(*site, up.message(), down.message(), asked)
            },
        )?;
        let mut answers: Vec<_> = questions.iter().map(|_| None).collect();
        for (node, found) in found {
            by_node[&node]
                .1
                .iter()
                .zip(found)
                .for_each(|(&position, answer)| answers[position] = Some(answer));
        }
        Ok(answers)
    }
}

//! A polyhedron that is not a product of smaller ones.

use std::rc::Rc;

use smallvec::SmallVec;
use sumout_model::VarId;

use crate::{HalfSpaces, Polyhedron, Side};

/// A block of a [`crate::Geometry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub(crate) u32);

pub(crate) type Reals = SmallVec<[VarId; 4]>;
pub(crate) type Sides = SmallVec<[Side; 8]>;

/// Some reals, and the half-spaces that connect them.
#[derive(Clone, Debug)]
pub struct Block {
    /// Sorted.
    pub reals: Reals,
    /// Sorted.
    pub sides: Sides,
    /// Those of the sides that are the lower and the upper bound of each real.
    pub bounds: SmallVec<[[Option<Side>; 2]; 2]>,
    pub(crate) polyhedron: Option<Rc<Polyhedron>>,
}

impl Block {
    pub(crate) fn new(reals: Reals, sides: Sides, store: &HalfSpaces) -> Self {
        let mut bounds = SmallVec::<[_; 2]>::from_elem([None; 2], reals.len());
        for &side in &sides {
            if let Some((real, end)) = store[side].as_bound() {
                bounds[reals.partition_point(|&other| other < real)][end] = Some(side);
            }
        }
        Self { reals, sides, bounds, polyhedron: None }
    }

    /// The sides that have several reals.
    pub fn oblique_sides<'a>(&'a self, store: &'a HalfSpaces) -> impl Iterator<Item = Side> + 'a {
        self.sides.iter().copied().filter(|&side| store[side].reals.len() > 1)
    }
}

/// Divides sorted reals, and the sides on them, into connected groups.
pub(crate) fn connected(reals: &[VarId], sides: &[Side], store: &HalfSpaces) -> Vec<(Reals, Sides)> {
    let position = |real: &VarId| reals.partition_point(|other| other < real);
    let mut sets = sumout_compile::DisjointSets::new(reals.len());
    sides.iter().for_each(|&side| sets.join(store[side].reals.iter().map(position)));
    let (labels, count) = sets.labels();
    let mut groups = vec![(Reals::new(), Sides::new()); count];
    reals.iter().zip(&labels).for_each(|(&real, &label)| groups[label].0.push(real));
    sides.iter().for_each(|&side| groups[labels[position(&store[side].reals[0])]].1.push(side));
    groups.iter_mut().for_each(|group| group.1.sort_unstable());
    groups
}

//! A block whose reals meet only in one long sum, such as a sum-to-one constraint, as a chain of its partial sums.
//!
//! A loss on one real then joins two neighbours, so messages integrate it. The chain starts with a real itself, whose
//! marginal they give.

use sumout_model::{Form, Forms, VarId};

use super::Part;
use crate::block::Block;
use crate::field::{range, terms};
use crate::hull::Hull;
use crate::loss::Loss;

impl Part {
    /// The form that every row over several reals has, but for its constant.
    pub(super) fn long_sum(&self) -> Option<Form<'_>> {
        let mut long = self.block.rows.iter().filter(|row| row.reals.len() > 1);
        let sum =
            long.next().filter(|sum| sum.reals.len() == self.block.len() && self.hull.dimension() > 2)?;
        let is_plain = self.conditions.is_empty()
            && self.face.pinned.is_empty()
            && self.face.zeros.iter().all(|&row| self.block.rows.get(row).reals.len() > 1);
        (is_plain && long.all(|row| terms(row).eq(terms(sum)))).then_some(sum)
    }

    /// The chain that starts with the real `first`, which is the only one that it keeps. It has the mass of the part.
    pub(super) fn chain(&self, first: usize) -> Option<Hull> {
        let (sum, count) = (self.long_sum()?, self.block.len());
        // An equality fixes the last partial sum.
        let total = self.face.zeros.first().map(|&row| -self.block.rows.get(row).constant);
        let (mut block, mut images) = (Block::default(), vec![(Vec::new(), 0.0); count]);
        let (mut reach, mut before, mut log_jacobian) = ([0.0; 2], (VarId(0), sum.coefficients[first]), 0.0);
        for (place, real) in (first..count).chain(0..first).enumerate() {
            let (by, own) = (sum.coefficients[real], VarId(place as u32));
            let alone = Form { reals: &sum.reals[real..=real], coefficients: &[by], constant: 0.0 };
            reach = [0, 1].map(|end| reach[end] + range(alone, &self.block.bounds)[end]);
            if place == 0 {
                block.bounds.push(self.block.bounds[real]);
                images[real].0.push((own, 1.0));
                continue;
            }
            let (image, constant) = &mut images[real];
            image.push((before.0, -before.1 / by));
            match total.filter(|_| place + 1 == count) {
                Some(total) => *constant = total / by,
                None => {
                    image.push((own, by.recip()));
                    block.bounds.push(reach);
                }
            }
            for (end, limit) in self.block.bounds[real].into_iter().enumerate() {
                block.push(image, *constant - limit, Loss { wall: [end == 1, end == 0], ..Loss::ZERO });
            }
            (before, log_jacobian) = ((own, 1.0), log_jacobian + by.abs().ln());
        }
        for (row, &loss) in self.block.rows.iter().zip(&self.block.losses) {
            match (row.reals, total) {
                // A row over one real has the coefficient 1.
                ([real], _) => {
                    block.push(&images[real.index()].0, images[real.index()].1 + row.constant, loss)
                }
                (_, Some(total)) => block.push(&[], total + row.constant, Loss { wall: [false; 2], ..loss }),
                (_, None) => block.push(&[before], row.constant, loss),
            }
        }
        block.push(&[], log_jacobian, Loss::LINEAR);
        let mut forms = Forms::default();
        images.iter().for_each(|(image, constant)| forms.push(image, *constant));
        Some(Hull { block, images: forms, kept: vec![first], start: Vec::new() })
    }
}

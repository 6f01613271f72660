//! The sum-product family: tables that neither underflow nor overflow.
//!
//! A table is doubles times one power of two, and knows its least and greatest positive entries. That tells,
//! before a contraction, whether every product and sum will stay a normal double. If so the fast kernel
//! runs. If not even rescaling helps, the step is done with an exponent for every entry, and the result goes
//! back to doubles when its range allows. No entry is ever flushed to zero.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sumout_model::{Budget, Bytes, Error, Result, VarId};
use sumout_tree::Family;

use crate::dense::Dense;
use crate::kernel::{self, Loops, Range};
use crate::plan::{Passes, Plan};
use crate::semiring::{Plus, Tropical};
use crate::wide::Wide;

/// A table of weights of any size.
#[derive(Clone, Debug)]
pub(crate) enum Weights {
    Scaled(Scaled),
    Wide(Box<Dense<Wide>>),
}

/// `table * 2^exponent`.
#[derive(Clone, Debug)]
pub(crate) struct Scaled {
    table: Dense<f64>,
    exponent: i64,
    range: Range,
}

/// The most binary orders of magnitude that a scaled table may span.
const SPAN: i64 = 2000;
/// A table is rescaled once the middle of its range is this many binary orders from 1.
const DRIFT: i64 = 256;

impl Scaled {
    /// The binary exponents of the least and the greatest positive entry.
    fn orders(&self) -> (i64, i64) {
        if self.range == Range::EMPTY {
            return (0, 0);
        }
        (Wide::new(self.range.least, 0).exponent, Wide::new(self.range.greatest, 0).exponent)
    }

    /// Centres the range on 1 if it has drifted by more than `drift`. This is exact.
    fn centred(mut self, drift: i64) -> Weights {
        let (low, high) = self.orders();
        if high - low > SPAN {
            return Weights::Wide(Box::new(self.widened()));
        }
        let shift = (low + high) / 2;
        if shift.abs() > drift {
            // Two factors, because 2^shift itself may be out of range.
            let [first, second] = [shift / 2, shift - shift / 2].map(|half| libm::scalbn(1.0, -half as i32));
            let ends = [&mut self.range.least, &mut self.range.greatest];
            ends.into_iter().for_each(|value| *value = *value * first * second);
            self.table.values.iter_mut().for_each(|value| *value = *value * first * second);
            self.exponent += shift;
        }
        Weights::Scaled(self)
    }

    fn widened(&self) -> Dense<Wide> {
        self.table.map(|value| Wide::new(value, self.exponent))
    }

    /// Whether all products with `other`, and any sum of them, are normal doubles.
    fn combines_with(&self, other: &Self) -> bool {
        let terms = self.table.values.len() as f64 * other.table.values.len() as f64;
        self.range.least * other.range.least > 1e-305
            && self.range.greatest * other.range.greatest * terms < 1e305
    }
}

impl Weights {
    pub fn new(table: Dense<f64>) -> Self {
        let range = Range::of(&table.values);
        Scaled { table, exponent: 0, range }.centred(DRIFT)
    }

    /// The weights that have these natural logs.
    pub fn from_logs(logs: &Dense<f64>) -> Self {
        if logs.values.iter().all(|log| log.abs() < 700.0 || log.is_infinite()) {
            return Self::new(logs.map(f64::exp));
        }
        Self::narrowed(logs.map(Wide::exp))
    }

    fn narrowed(table: Dense<Wide>) -> Self {
        let orders = table.values.iter().filter(|value| value.mantissa > 0.0).map(|value| value.exponent);
        let (low, high) = (orders.clone().min().unwrap_or(0), orders.max().unwrap_or(0));
        if high - low > SPAN {
            return Self::Wide(Box::new(table));
        }
        let exponent = (low + high) / 2;
        let table = table.map(|value| value.in_units_of(exponent));
        Self::Scaled(Scaled { range: Range::of(&table.values), table, exponent })
    }

    /// The axes of the product with `other`, as [`kernel::loops`] lists them.
    pub fn loops_with(&self, other: &Self, keep: &[VarId]) -> Loops {
        let shape = |weights: &Self| {
            let axes = match weights {
                Self::Scaled(scaled) => &scaled.table.axes,
                Self::Wide(table) => &table.axes,
            };
            Dense::<f64> { axes: axes.clone(), values: Default::default() }
        };
        kernel::loops(&shape(self), &shape(other), keep)
    }

    /// Appends the products with `other` at some pairs of positions, all divided by one positive number.
    pub fn proportions(
        &self,
        other: &Self,
        positions: impl Iterator<Item = [usize; 2]> + Clone,
        out: &mut Vec<f64>,
    ) {
        if let (Self::Scaled(a), Self::Scaled(b)) = (self, other)
            && a.combines_with(b)
        {
            return out.extend(positions.map(|[i, j]| a.table.values[i] * b.table.values[j]));
        }
        let products = positions.map(|[i, j]| self.entry(i) * other.entry(j));
        let top = products.clone().map(|product| product.exponent).max().unwrap_or(0);
        out.extend(products.map(|product| product.in_units_of(top)));
    }

    fn entry(&self, position: usize) -> Wide {
        match self {
            Self::Scaled(scaled) => Wide::new(scaled.table.values[position], scaled.exponent),
            Self::Wide(table) => table.values[position],
        }
    }

    /// The greatest entry for each joint state of the variables that are kept.
    pub fn maximised(&self, keep: &[VarId], budget: &Budget) -> Result<Self> {
        let greatest =
            |table: &Dense<f64>| kernel::contract::<Tropical>(table, &Dense::scalar(0.0), keep, budget);
        match self {
            Self::Scaled(Scaled { table, exponent, .. }) => {
                let (table, range) = greatest(table)?;
                Ok(Scaled { table, exponent: *exponent, range }.centred(DRIFT))
            }
            Self::Wide(_) => Ok(Self::from_logs(&greatest(&self.logs())?.0)),
        }
    }

    /// The natural logs of the entries.
    pub fn logs(&self) -> Dense<f64> {
        match self {
            Self::Scaled(scaled) => scaled.table.map(|value| Wide::new(value, scaled.exponent).ln()),
            Self::Wide(table) => table.map(Wide::ln),
        }
    }

    /// The entries, each with an exponent of its own.
    pub fn wide(&self) -> Cow<'_, Dense<Wide>> {
        match self {
            Self::Scaled(scaled) => Cow::Owned(scaled.widened()),
            Self::Wide(table) => Cow::Borrowed(table),
        }
    }
}

/// Sums of products of [`Weights`].
pub(crate) struct SumProduct<'a> {
    pub budget: &'a Budget,
    /// The planned peak memory, with every table in doubles.
    planned: Bytes,
    /// If messages are kept: the bytes that the wide ones among them take beyond the plan.
    widened: Option<AtomicUsize>,
}

impl<'a> SumProduct<'a> {
    pub fn new(plan: &Plan, passes: Passes, budget: &'a Budget) -> Self {
        Self {
            budget,
            planned: plan.memory(passes),
            widened: (passes != Passes::Totals).then(AtomicUsize::default),
        }
    }

    fn contract_scaled(&self, a: &Scaled, b: &Scaled, keep: &[VarId]) -> Result<Weights> {
        let (table, range) = kernel::contract::<Plus>(&a.table, &b.table, keep, self.budget)?;
        Ok(Scaled { table, exponent: a.exponent + b.exponent, range }.centred(DRIFT))
    }

    /// Wide tables take twice the room, and their operands are copied, which the plan did not count on. This
    /// admits so many bytes for a moment, and so many more for as long as messages are kept.
    fn make_room(&self, passing: usize, lasting: usize) -> Result<()> {
        let kept = self.widened.as_ref().map_or(0, |bytes| bytes.fetch_add(lasting, Relaxed) + lasting);
        let needed = Bytes(self.planned.0 + (passing + kept) as f64);
        if needed > self.budget.memory {
            return Err(Error::OutOfBudget(format!(
                "the weights span more than 600 orders of magnitude within one table, which needs at least \
                 {needed} of memory, but the limit is {}",
                self.budget.memory
            )));
        }
        Ok(())
    }
}

impl Family for SumProduct<'_> {
    type Factor = Weights;

    fn unit(&self) -> Weights {
        Weights::new(Dense::scalar(1.0))
    }

    fn contract(&self, a: &Weights, b: &Weights, keep: &[VarId]) -> Result<Weights> {
        if let (Weights::Scaled(a), Weights::Scaled(b)) = (a, b) {
            if a.combines_with(b) {
                return self.contract_scaled(a, b, keep);
            }
            self.make_room(16 * (a.table.values.len() + b.table.values.len()), 0)?;
            if let (Weights::Scaled(a), Weights::Scaled(b)) = (a.clone().centred(0), b.clone().centred(0))
                && a.combines_with(&b)
            {
                return self.contract_scaled(&a, &b, keep);
            }
        }
        let (a, b) = (a.wide(), b.wide());
        let loops = kernel::loops(&a, &b, keep);
        let entries = kernel::volume(loops.iter().filter(|step| step.kept));
        self.make_room(16 * (a.values.len() + b.values.len() + entries), 0)?;
        let product =
            Weights::narrowed(kernel::plain::contract::<Wide>([&a.values, &b.values], &loops, self.budget)?);
        self.make_room(0, if let Weights::Wide(_) = product { 8 * entries } else { 0 }).map(|()| product)
    }
}

//! A small hull as an ordinary model, for the engines that integrate exactly.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use sumout_compile::Literal;
use sumout_hybrid::Arithmetic;
use sumout_model::{
    Answer, Budget, Domain, Error, ExprId, Form, Guarantee, Model, Node, Rational, Relation, Result, VarId,
};

use super::{Part, Sums};
use crate::block::Block;
use crate::field::{contradiction, terms};
use crate::hull::Hull;
use crate::loss::SIGNS;

/// The relative rounding error that a double is taken to carry.
const ROUNDING: f64 = 1e-13;

/// A model, and the energy that it leaves out.
pub(super) struct Written {
    pub model: Model,
    pub constant: f64,
    /// Some expressions of the field's model, in this one.
    pub copies: Vec<ExprId>,
}

impl Sums<'_> {
    /// The reals of a hull of a part, under the part's conditions but with none of its rows.
    pub(super) fn write(&self, part: &Part, hull: &Hull, expressions: &[ExprId]) -> Result<Written> {
        let (source, mut done) = (self.split.field.model, FxHashMap::default());
        let names = hull.kept.iter().map(|&local| source.variables.name(part.reals[local]));
        let mut written = Written::bare(&hull.block, names)?;
        let image = |real: VarId| match part.reals.binary_search(&real) {
            Ok(local) => hull.images.get(local),
            Err(_) => Form { reals: &[], coefficients: &[], constant: self.split.bounds[real.index()][0] },
        };
        for condition in &part.conditions {
            let formula = written.copy((source, condition.formula), &image, &mut done)?;
            let formula = Literal { formula, ..*condition }.to_formula(&mut written.model.expressions)?;
            written.model.constraints.push(formula);
        }
        for &expression in expressions {
            let copy = written.copy((source, expression), &image, &mut done)?;
            written.copies.push(copy);
        }
        Ok(written)
    }
}

/// The simplest fraction that a double can stand for.
fn fraction(value: f64) -> Result<Rational> {
    let end = |side: f64| {
        Rational::try_from(value * (1.0 + side * ROUNDING))
            .map_err(|_| Error::Unsupported("a number is too large for a double".to_owned()))
    };
    Ok(if value == 0.0 { Rational::ZERO } else { Rational::simplest_in(end(-1.0)?, end(1.0)?) })
}

impl Written {
    /// The reals of a block, with no factors. The first have these names.
    pub fn bare<'n>(block: &Block, mut names: impl Iterator<Item = Cow<'n, str>>) -> Result<Self> {
        let mut model = Model::default();
        for (at, &[lower, upper]) in block.bounds.iter().enumerate() {
            model.variables.add(
                &names.next().unwrap_or_else(|| format!("partial sum {at}").into()),
                Domain::real(Some(fraction(lower)?), Some(fraction(upper)?)),
            )?;
        }
        Ok(Self { model, constant: 0.0, copies: Vec::new() })
    }

    /// Multiplies in the losses of the block, which has no equality.
    pub fn with_rows(mut self, block: &Block) -> Result<Self> {
        for (row, loss) in block.rows.iter().zip(&block.losses) {
            if row.reals.is_empty() {
                self.constant += loss.at(row.constant);
                continue;
            }
            let (value, store) = (self.term(row)?, &mut self.model.expressions);
            let (zero, square) = (store.number(0), store.add(Node::Power(value, 2))?);
            let mut weight = |side: usize| {
                let mut addends = Vec::new();
                for (times, term) in [(SIGNS[side] * loss.slope[side], value), (loss.curve[side], square)] {
                    if times != 0.0 {
                        let times = store.number(fraction(-times)?);
                        addends.push(store.add(Node::Product(&[times, term]))?);
                    }
                }
                let exponent = store.add(Node::Sum(&addends))?;
                if addends.is_empty() { Ok(store.number(1)) } else { store.add(Node::Exp(exponent)) }
            };
            let (above, below) = (weight(0)?, weight(1)?);
            let is_below = store.add(Node::Compare(Relation::AtMost, value, zero))?;
            let (weight, allowed) = match loss.wall {
                [true, _] => (below, Some(is_below)),
                [_, true] => (above, Some(store.add(Node::Not(is_below))?)),
                _ if loss.is_polynomial() => (above, None),
                _ => (store.add(Node::Ite(is_below, below, above))?, None),
            };
            self.model.weights.push(weight);
            self.model.constraints.extend(allowed);
        }
        Ok(self)
    }

    pub fn term(&mut self, form: Form<'_>) -> Result<ExprId> {
        let store = &mut self.model.expressions;
        let mut addends = vec![store.number(fraction(form.constant)?)];
        for (real, by) in terms(form) {
            let factors = [store.number(fraction(by)?), store.real(real)];
            addends.push(store.add(Node::Product(&factors))?);
        }
        store.add(Node::Sum(&addends))
    }

    /// Copies an expression of another model, in which `image` gives each variable. `done` keeps what is shared.
    fn copy<'f>(
        &mut self,
        (source, id): (&Model, ExprId),
        image: &impl Fn(VarId) -> Form<'f>,
        done: &mut FxHashMap<ExprId, ExprId>,
    ) -> Result<ExprId> {
        if let Some(&known) = done.get(&id) {
            return Ok(known);
        }
        let operands =
            source.expressions.operands(id).iter().map(|&own| self.copy((source, own), image, done));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let copied = match source.expressions.node(id) {
            Node::Real(real) => self.term(image(real))?,
            Node::Is(variable, state) => {
                self.model.expressions.truth(image(variable).constant == f64::from(state))
            }
            Node::Parameter(at) => self.model.expressions.number(source.parameters[at as usize].clone()),
            node => self
                .model
                .expressions
                .add(sumout_compile::with_new_operands(node, &operands).unwrap_or(node))?,
        };
        done.insert(id, copied);
        Ok(copied)
    }

    /// Asks by messages if the reals form a forest, and otherwise by the methods for any graph. `None` if that gives no
    /// exact answer within the allowance, and one is not `required`.
    pub fn ask<T>(
        allowance: f64,
        budget: &Budget,
        on_forest: impl FnOnce(Arithmetic, &Budget) -> Result<Answer<T>>,
        on_graph: impl FnOnce(&sumout_cells::Settings, &Budget) -> Result<Answer<T>>,
    ) -> Result<Option<Answer<T>>> {
        let is_required = allowance.is_infinite();
        let own = if is_required { budget.quiet() } else { budget.quiet().share(0.5) };
        let found = match on_forest(Arithmetic::Cheapest, &own) {
            Err(Error::Unsupported(_) | Error::TooWide { .. }) => {
                on_graph(&sumout_cells::Settings { allowance, ..Default::default() }, &own)
            }
            settled => settled,
        };
        match found {
            Ok(answer) if answer.guarantee == Guarantee::Exact => Ok(Some(answer)),
            Ok(_) if is_required => Err(Error::Inexact("exact integration lost its precision".to_owned())),
            Err(error) if error == sumout_hybrid::zero_mass(&Model::default(), &Default::default()) => {
                Err(contradiction())
            }
            Err(error) if is_required || matches!(error, Error::NoAnswer(_)) => Err(error),
            _ => budget.check().map(|()| None),
        }
    }
}

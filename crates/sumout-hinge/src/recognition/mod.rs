//! Weights and constraints that are written as expressions, as losses of affine forms.
//!
//! The log of a weight is multiplied out. A choice between two branches that meet where its condition changes is a
//! loss of the condition's form: that covers hinges, `abs`, and `max` of two affine terms. A nested `max` or `abs` gets
//! an auxiliary real that lies above each of its branches, which is right wherever the energy only rises with it.

mod affine;
mod squares;

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use sumout_compile::Literal;
use sumout_model::{Budget, Error, Evidence, ExprId, Forms, Node, Query, Relation, Result, VarId};

use self::affine::{Affine, Shapes};
use crate::field::{Field, Source, range};
use crate::loss::Loss;

/// Multiples of terms.
type Multiples = Vec<(ExprId, f64)>;

/// Adds the last source of a field.
pub(crate) fn add_expressions(
    field: &mut Field<'_>,
    evidence: &Evidence,
    given: &[Query],
    budget: &Budget,
) -> Result<()> {
    let model = field.model;
    let formulas: Vec<_> =
        model.constraints.iter().copied().chain(given.iter().map(|own| own.expression)).collect();
    let mut reader = Reader {
        shapes: Shapes::new(model, evidence),
        field,
        forms: Forms::default(),
        losses: Vec::new(),
        linear: Vec::new(),
        products: Vec::new(),
        ceilings: FxHashMap::default(),
        budget,
    };
    for conjunct in Literal::conjuncts(&model.expressions, &formulas) {
        reader.require(conjunct)?;
    }
    for &weight in &model.weights {
        reader.weigh(weight)?;
    }
    reader.finish()
}

struct Reader<'a, 'f> {
    shapes: Shapes<'a>,
    field: &'a mut Field<'f>,
    forms: Forms,
    losses: Vec<Loss>,
    /// The affine addends of the energy, and its products of two affine forms.
    linear: Vec<(f64, Affine)>,
    products: Vec<(f64, [Affine; 2])>,
    /// The auxiliary real that lies above a term, or above its negative.
    ceilings: FxHashMap<(ExprId, bool), VarId>,
    budget: &'a Budget,
}

fn refusal(reason: &str) -> Error {
    Error::Unsupported(reason.to_owned())
}

fn not_convex() -> Error {
    refusal("a term is not a convex sum of linear terms, squares, hinges, `abs` and `max`")
}

impl Reader<'_, '_> {
    fn push(&mut self, form: &Affine, loss: Loss) -> Result<()> {
        let numbers = form.terms.iter().map(|term| term.1).chain(loss.slope).chain(loss.curve);
        if !numbers.chain([form.constant]).all(f64::is_finite) {
            return Err(refusal("a number is undefined, or too large for a double"));
        }
        self.forms.push(&form.terms, form.constant);
        self.losses.push(loss);
        self.budget.check()
    }

    fn require(&mut self, Literal { formula, holds }: Literal) -> Result<()> {
        let store = self.shapes.store;
        if let Some(value) = self.shapes.constant(formula) {
            let missed = Affine { constant: 1.0, ..Affine::default() };
            return if (value != 0.0) == holds { Ok(()) } else { self.push(&missed, Loss::AT_MOST) };
        }
        if let Some(conditions) = &mut self.field.conditions
            && !self.shapes.is_linear(formula)
            && !self.shapes.has_equality(formula)
        {
            conditions.push(Literal { formula, holds });
            return Ok(());
        }
        match (store.node(formula), holds) {
            (Node::Not(denied), _) => self.require(Literal { formula: denied, holds: !holds }),
            (Node::And(_), true) | (Node::Or(_), false) => store
                .operands(formula)
                .iter()
                .try_for_each(|&formula| self.require(Literal { formula, holds })),
            (Node::And(options) | Node::Or(options), _) => match self.shapes.factors(options).1[..] {
                [formula] => self.require(Literal { formula, holds }),
                _ => Err(refusal("a constraint is a choice between regions, which need not be convex")),
            },
            (Node::Compare(Relation::Equal, left, right), true) => {
                let (form, rest) = self.shapes.expand(&[(left, 1.0), (right, -1.0)]);
                if rest.is_empty() {
                    self.push(&form, Loss::EQUAL)
                } else {
                    Err(refusal("an equality is not linear"))
                }
            }
            (Node::Compare(relation @ (Relation::Less | Relation::AtMost), left, right), _) => {
                let sign = if holds { 1.0 } else { -1.0 };
                let form = self.above(&[(left, sign), (right, -sign)])?;
                if (relation == Relation::Less) == holds {
                    self.field.strict.push(self.losses.len() as u32);
                }
                self.push(&form, Loss::AT_MOST)
            }
            _ => Err(refusal("a constraint is not a conjunction of linear comparisons")),
        }
    }

    /// Minus the log of a weight: a constant, multiples of terms, and powers of the choices between weights.
    fn energy_of(&self, weight: ExprId, power: f64) -> Result<(f64, Multiples, Multiples)> {
        let (mut constant, mut terms, mut choices) = (0.0, Vec::new(), Vec::new());
        let mut pending = std::collections::BTreeMap::from([(weight, power)]);
        while let Some((id, power)) = pending.pop_last() {
            let mut add = |id: ExprId, times: f64| *pending.entry(id).or_default() += power * times;
            match (self.shapes.store.node(id), self.shapes.constant(id)) {
                (Node::Exp(exponent), _) => terms.push((exponent, -power)),
                (_, Some(value)) if value.is_normal() && value > 0.0 => constant -= power * value.ln(),
                (Node::Product(factors), _) => factors.iter().for_each(|&factor| add(factor, 1.0)),
                (Node::Power(base, exponent), _) => add(base, exponent.into()),
                (Node::Ite(condition, then, otherwise), _) => match self.shapes.constant(condition) {
                    Some(holds) => add(if holds != 0.0 { then } else { otherwise }, 1.0),
                    None => choices.push((id, power)),
                },
                _ => return Err(refusal("a weight is not a product of positive constants and exponentials")),
            }
        }
        Ok((constant, terms, choices))
    }

    fn weigh(&mut self, weight: ExprId) -> Result<()> {
        let (constant, terms, choices) = self.energy_of(weight, 1.0)?;
        self.field.constant += constant;
        let (form, rest) = self.shapes.expand(&terms);
        self.linear.push((1.0, form));
        rest.into_iter().try_for_each(|(term, times)| self.add(term, times))?;
        for (choice, power) in choices {
            let &[condition, then, otherwise] = self.shapes.store.operands(choice) else { continue };
            let (then, otherwise) = (self.energy_of(then, power)?, self.energy_of(otherwise, power)?);
            let branches = [(then.0, &then.1[..]), (otherwise.0, &otherwise.1[..])];
            let found =
                self.as_loss(condition, branches).filter(|_| then.2.is_empty() && otherwise.2.is_empty());
            let (form, loss, rest) = found.ok_or_else(|| {
                refusal("a weight has a condition, and is not a hinge or a squared hinge of that condition")
            })?;
            self.push(&form, loss)?;
            self.linear.push((1.0, rest));
        }
        Ok(())
    }

    /// A choice between two branches, each a constant and multiples of terms, as a loss of the condition's form plus
    /// an affine form.
    fn as_loss(
        &self,
        condition: ExprId,
        branches: [(f64, &[(ExprId, f64)]); 2],
    ) -> Option<(Affine, Loss, Affine)> {
        let [less, more] = self.shapes.as_inequality(condition)?;
        let (form, rest) = self.shapes.expand(&[(more, 1.0), (less, -1.0)]);
        if !rest.is_empty() || form.terms.is_empty() {
            return None;
        }
        let (mut loss, mut lines) = (Loss::ZERO, Vec::new());
        for ((constant, terms), curve) in branches.into_iter().zip(&mut loss.curve) {
            let (line, rest) = self.shapes.expand(terms);
            lines.push(Affine { constant: line.constant + constant, ..line });
            for (term, times) in rest {
                let (factor, pair) = self.shapes.as_product(term)?;
                let [a, b] = pair.map(|own| self.shapes.affine(own)?.ratio(&form));
                *curve += times * factor * a? * b?;
            }
        }
        if let [Some(above), Some(below)] = [0, 1].map(|side| lines[side].ratio(&form)) {
            return Some((form, Loss { slope: [above, -below], ..loss }, Affine::default()));
        }
        loss.slope[0] = Affine::sum([(1.0, &lines[0]), (-1.0, &lines[1])]).ratio(&form)?;
        Some((form, loss, lines.pop()?))
    }

    fn as_hinge(&self, term: ExprId) -> Option<(Affine, Loss, Affine)> {
        let Node::Ite(condition, then, otherwise) = self.shapes.store.node(term) else { return None };
        self.as_loss(condition, [(0.0, &[(then, 1.0)]), (0.0, &[(otherwise, 1.0)])])
    }

    /// Adds a multiple of a term that is not a sum to the energy.
    fn add(&mut self, term: ExprId, times: f64) -> Result<()> {
        if let Some((form, loss, rest)) = self.as_hinge(term) {
            self.linear.push((times, rest));
            return self.push(&form, loss.times(times));
        }
        let Some((factor, [left, right])) = self.shapes.as_product(term) else {
            let ceiling = self.above(&[(term, times)])?;
            self.linear.push((1.0, ceiling));
            return Ok(());
        };
        let times = times * factor;
        if let (Some(left), Some(right)) = (self.shapes.affine(left), self.shapes.affine(right)) {
            self.products.push((times, [left, right]));
            return Ok(());
        }
        let (line, rest) = self.shapes.expand(&[(left, 1.0)]);
        let (&[(base, scale)], true) = (&rest[..], left == right && line == Affine::default()) else {
            return Err(not_convex());
        };
        let times = times * scale * scale;
        match self.as_hinge(base) {
            Some((form, Loss { slope, curve: [0.0, 0.0], .. }, rest)) if rest == Affine::default() => {
                self.push(&form, Loss { curve: slope.map(|own| times * own * own), ..Loss::ZERO })
            }
            _ if self.is_never_negative(base) => {
                let ceiling = self.above(&[(base, 1.0)])?;
                self.push(&ceiling, Loss::SQUARED_HINGE.times(times))
            }
            _ => Err(not_convex()),
        }
    }

    /// The branches of a term that is the greater of them, for a sign of 1, or the lesser, for -1.
    fn as_extreme(&self, term: ExprId, sign: f64) -> Option<[ExprId; 2]> {
        let Node::Ite(condition, then, otherwise) = self.shapes.store.node(term) else { return None };
        let [less, more] = self.shapes.as_inequality(condition)?;
        // The branches differ by the condition's own difference, or by twice that, as in `abs`.
        let differs = |times: f64| {
            let parts = [(then, sign), (otherwise, -sign), (more, -times), (less, times)];
            self.shapes.expand(&parts) == (Affine::default(), Vec::new())
        };
        let is_convex = || self.as_hinge(term).is_some_and(|(_, loss, _)| loss.times(sign).is_convex());
        let are_affine = self.shapes.is_affine(then) && self.shapes.is_affine(otherwise);
        (differs(1.0) || differs(2.0) || (are_affine && is_convex())).then_some([then, otherwise])
    }

    fn is_never_negative(&self, term: ExprId) -> bool {
        let mut pending = vec![term];
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(term) = pending.pop() {
            if self.shapes.constant(term).is_some_and(|value| value >= 0.0) {
                return true;
            }
            pending.extend(self.as_extreme(term, 1.0).into_iter().flatten().filter(|&own| seen.insert(own)));
        }
        false
    }

    /// An affine form that can come down to a convex sum of multiples of terms, and no further.
    fn above(&mut self, parts: &[(ExprId, f64)]) -> Result<Affine> {
        let (line, rest) = self.shapes.expand(parts);
        let mut addends = vec![(1.0, line)];
        for (term, times) in rest {
            addends.push((times.abs(), Affine::variable(self.ceiling(term, times.signum())?)));
        }
        Ok(Affine::sum(addends.iter().map(|(times, own)| (*times, own))))
    }

    fn ceiling(&mut self, term: ExprId, sign: f64) -> Result<VarId> {
        if let Some(&known) = self.ceilings.get(&(term, sign > 0.0)) {
            return Ok(known);
        }
        let [first, second] = self.as_extreme(term, sign).ok_or_else(not_convex)?;
        let branches = [self.above(&[(first, sign)])?, self.above(&[(second, sign)])?];
        let (real, mut ranges) = (VarId(self.field.bounds.len() as u32), Forms::default());
        for branch in &branches {
            ranges.push(&branch.terms, branch.constant);
            self.push(&Affine::sum([(1.0, branch), (-1.0, &Affine::variable(real))]), Loss::AT_MOST)?;
        }
        let [a, b] = [0, 1].map(|at| range(ranges.get(at), &self.field.bounds));
        self.field.bounds.push([a[0].max(b[0]), a[1].max(b[1])]);
        self.ceilings.insert((term, sign > 0.0), real);
        Ok(real)
    }

    fn finish(mut self) -> Result<()> {
        let products = std::mem::take(&mut self.products);
        let as_square = |(times, [left, right]): &(f64, [Affine; 2])| {
            let times = times * left.ratio(Some(right).filter(|own| !own.terms.is_empty())?)?;
            (times >= 0.0).then(|| (times, right.clone()))
        };
        let squares = match products.iter().map(as_square).collect() {
            Some(squares) => squares,
            None => {
                for (times, [left, right]) in &products {
                    self.linear.push((times * left.constant, right.clone()));
                    self.linear.push((times * right.constant, Affine { constant: 0.0, ..left.clone() }));
                }
                squares::complete(&products, self.budget)?
            }
        };
        squares.iter().try_for_each(|(times, form)| self.push(form, Loss::SQUARE.times(*times)))?;
        let linear = Affine::sum(self.linear.iter().map(|(times, own)| (*times, own)));
        for (real, slope) in linear.terms {
            self.push(&Affine::variable(real), Loss::LINEAR.times(slope))?;
        }
        self.field.constant += linear.constant;
        self.field.sources.push(Source { forms: Cow::Owned(self.forms), losses: self.losses, weight: 1.0 });
        Ok(())
    }
}

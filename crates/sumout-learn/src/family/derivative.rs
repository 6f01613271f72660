//! The derivative of a term in a parameter, as another term.

use rustc_hash::{FxHashMap, FxHashSet};
use sumout_model::{ExprId, Expressions, Node, Result};

use super::separation::Contents;

/// The derivative in each parameter that the value of a term depends on. Conditions count as constant.
pub(crate) fn derivatives(store: &mut Expressions, term: ExprId) -> Result<Vec<(usize, ExprId)>> {
    let mut found = Vec::new();
    for parameter in parameters_in(store, term) {
        let derivative = Differentiator { store, parameter, known: FxHashMap::default() }.of(term)?;
        found.extend(derivative.map(|derivative| (parameter as usize, derivative)));
    }
    Ok(found)
}

/// The same for the log of a term. `None` if it has a sum of both parameters and variables as a factor, which would
/// put variables in a divisor.
pub(crate) fn log_derivatives(
    store: &mut Expressions,
    contents: &[Contents],
    term: ExprId,
) -> Result<Option<Vec<(usize, ExprId)>>> {
    let mut found = Vec::new();
    for parameter in parameters_in(store, term) {
        let mut differentiator = Differentiator { store, parameter, known: FxHashMap::default() };
        let Some(derivative) = differentiator.of_log(term, contents, &mut FxHashMap::default())? else {
            return Ok(None);
        };
        found.push((parameter as usize, derivative));
    }
    Ok(Some(found))
}

/// Sorted.
pub(crate) fn parameters_in(store: &Expressions, expression: ExprId) -> Vec<u32> {
    let (mut pending, mut seen, mut parameters) = (vec![expression], FxHashSet::default(), Vec::new());
    while let Some(id) = pending.pop() {
        if let Node::Parameter(index) = store.node(id) {
            parameters.push(index);
        }
        pending.extend(store.operands(id).iter().filter(|&&operand| seen.insert(operand)));
    }
    parameters.sort_unstable();
    parameters
}

struct Differentiator<'a> {
    store: &'a mut Expressions,
    parameter: u32,
    known: FxHashMap<ExprId, Option<ExprId>>,
}

impl Differentiator<'_> {
    fn of_log(
        &mut self,
        term: ExprId,
        contents: &[Contents],
        known: &mut FxHashMap<ExprId, ExprId>,
    ) -> Result<Option<ExprId>> {
        let (zero, operands) = (self.store.number(0), self.store.operands(term).to_vec());
        let Some(slope) = self.of(term)? else { return Ok(Some(zero)) };
        if let Some(&done) = known.get(&term) {
            return Ok(Some(done));
        }
        let inner = match self.store.node(term) {
            Node::Exp(exponent) => return self.of(exponent),
            _ if !contents[term.index()].variables => {
                let inverse = self.store.add(Node::Power(term, -1))?;
                return self.store.add(Node::Product(&[slope, inverse])).map(Some);
            }
            Node::Product(_) | Node::Power(..) => &operands[..],
            Node::Ite(..) => &operands[1..],
            _ => return Ok(None),
        };
        let inner =
            inner.iter().map(|&own| self.of_log(own, contents, known)).collect::<Result<Option<Vec<_>>>>()?;
        let Some(inner) = inner else { return Ok(None) };
        let done = match self.store.node(term) {
            Node::Power(_, exponent) => {
                let times = self.store.number(exponent);
                self.store.add(Node::Product(&[times, inner[0]]))?
            }
            Node::Ite(condition, ..) => self.store.add(Node::Ite(condition, inner[0], inner[1]))?,
            _ => self.store.add(Node::Sum(&inner))?,
        };
        Ok(Some(*known.entry(term).or_insert(done)))
    }

    /// `None` for zero.
    fn of(&mut self, term: ExprId) -> Result<Option<ExprId>> {
        if let Some(&known) = self.known.get(&term) {
            return Ok(known);
        }
        let (operands, mut addends) = (self.store.operands(term).to_vec(), Vec::new());
        match self.store.node(term) {
            Node::Parameter(index) if index == self.parameter => addends.push(self.store.number(1)),
            Node::Sum(_) => {
                for addend in operands {
                    addends.extend(self.of(addend)?);
                }
            }
            Node::Product(_) => {
                for (at, &factor) in operands.iter().enumerate() {
                    let Some(inner) = self.of(factor)? else { continue };
                    let factors = [&operands[..at], &[inner], &operands[at + 1..]].concat();
                    addends.push(self.store.add(Node::Product(&factors))?);
                }
            }
            Node::Power(base, exponent) if exponent != 0 => {
                if let Some(inner) = self.of(base)? {
                    let lowered = self.store.add(Node::Power(base, exponent.saturating_sub(1)))?;
                    let factors = [self.store.number(exponent), lowered, inner];
                    addends.push(self.store.add(Node::Product(&factors))?);
                }
            }
            Node::Exp(exponent) => {
                if let Some(inner) = self.of(exponent)? {
                    addends.push(self.store.add(Node::Product(&[term, inner]))?);
                }
            }
            Node::Ite(condition, then, otherwise) => {
                let branches = [self.of(then)?, self.of(otherwise)?];
                if branches != [None; 2] {
                    let [then, otherwise] =
                        branches.map(|branch| branch.unwrap_or_else(|| self.store.number(0)));
                    addends.push(self.store.add(Node::Ite(condition, then, otherwise))?);
                }
            }
            _ => {}
        }
        let derivative = match addends[..] {
            [] | [_] => addends.pop(),
            _ => Some(self.store.add(Node::Sum(&addends))?),
        };
        self.known.insert(term, derivative);
        Ok(derivative)
    }
}

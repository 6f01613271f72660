//! Walks over formulas that keep track of negations.

use rustc_hash::FxHashSet;
use sumout_model::{ExprId, Expressions, Node, Relation, Result, VarId};

/// A formula, and the value that it must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    /// The formula.
    pub formula: ExprId,
    /// Its value.
    pub holds: bool,
}

impl Literal {
    /// The conjuncts of some formulas, in order and each once. None is a negation.
    pub fn conjuncts(store: &Expressions, formulas: &[ExprId]) -> Vec<Self> {
        let mut pending: Vec<_> =
            formulas.iter().rev().map(|&formula| Self { formula, holds: true }).collect();
        let (mut seen, mut conjuncts) = (FxHashSet::default(), Vec::new());
        while let Some(literal) = pending.pop() {
            match (store.node(literal.formula), literal.holds) {
                _ if !seen.insert(literal) => {}
                (Node::Not(_), _) | (Node::And(_), true) | (Node::Or(_), false) => {
                    pending.extend(literal.monotone_operands(store).rev());
                }
                _ => conjuncts.push(literal),
            }
        }
        conjuncts
    }

    /// A formula that holds where the literal does.
    pub fn to_formula(self, store: &mut Expressions) -> Result<ExprId> {
        if self.holds { Ok(self.formula) } else { store.add(Node::Not(self.formula)) }
    }

    /// The literals just below this one whose truth can only help it to hold.
    pub(super) fn monotone_operands(self, store: &Expressions) -> impl DoubleEndedIterator<Item = Self> {
        let operands = store.operands(self.formula);
        let (operands, holds) = match store.node(self.formula) {
            Node::Not(_) => (operands, !self.holds),
            Node::And(_) | Node::Or(_) => (operands, self.holds),
            Node::Ite(..) => (&operands[1..], self.holds),
            _ => (&[][..], self.holds),
        };
        operands.iter().map(move |&formula| Self { formula, holds })
    }

    /// The real and the term, if this says `real == term`.
    pub(super) fn as_definition(self, store: &Expressions) -> Option<(VarId, ExprId)> {
        let Node::Compare(Relation::Equal, left, term) = store.node(self.formula) else { return None };
        let Node::Real(real) = store.node(left) else { return None };
        self.holds.then_some((real, term))
    }
}

/// The variables in an expression, perhaps with repeats.
pub fn variables_in(store: &Expressions, expression: ExprId) -> Vec<VarId> {
    let (mut pending, mut seen, mut variables) = (vec![expression], FxHashSet::default(), Vec::new());
    while let Some(id) = pending.pop() {
        if let Node::Is(variable, _) | Node::Real(variable) = store.node(id) {
            variables.push(variable);
        }
        pending.extend(store.operands(id).iter().filter(|&&operand| seen.insert(operand)));
    }
    variables
}

/// The expression with the head of `id` and other operands.
pub(super) fn with_operands(store: &mut Expressions, id: ExprId, new: &[ExprId]) -> Result<ExprId> {
    with_new_operands(store.node(id), new).map_or(Ok(id), |node| store.add(node))
}

/// A node with other operands, as many as it has. `None` for a leaf.
pub fn with_new_operands<'a>(node: Node<'_>, new: &'a [ExprId]) -> Option<Node<'a>> {
    Some(match node {
        Node::Not(_) => Node::Not(new[0]),
        Node::And(_) => Node::And(new),
        Node::Or(_) => Node::Or(new),
        Node::Iff(..) => Node::Iff(new[0], new[1]),
        Node::Compare(relation, ..) => Node::Compare(relation, new[0], new[1]),
        Node::Sum(_) => Node::Sum(new),
        Node::Product(_) => Node::Product(new),
        Node::Power(_, exponent) => Node::Power(new[0], exponent),
        Node::Exp(_) => Node::Exp(new[0]),
        Node::Ite(..) => Node::Ite(new[0], new[1], new[2]),
        _ => return None,
    })
}

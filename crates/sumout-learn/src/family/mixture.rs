//! The shares of the parts of a mixture, as `p` and `1 - p` are in `p * normal(...) + (1 - p) * normal(...)`.
//!
//! They must stay positive. A part with a negative share could hide where there are no rows, in a dip too narrow for any
//! engine to see, and the others would then gain without limit.

use rustc_hash::FxHashSet;
use sumout_model::{ExprId, Expressions, Node, Result};

use super::separation::Contents;

/// The coefficient, if it has parameters, of each addend in a weight that is a bump: `exp` of a term that is not linear.
pub(super) fn shares(store: &mut Expressions, contents: &[Contents], weight: ExprId) -> Result<Vec<ExprId>> {
    let (mut pending, mut seen, mut shares) = (vec![weight], FxHashSet::default(), Vec::new());
    while let Some(term) = pending.pop() {
        let operands = store.operands(term).to_vec();
        match store.node(term) {
            Node::Sum(_) => {
                for &addend in &operands {
                    let (varying, constant): (Vec<_>, Vec<_>) =
                        factors(store, addend).into_iter().partition(|own| contents[own.index()].variables);
                    let is_bump = |&own: &ExprId| matches!(store.node(own), Node::Exp(exponent) if store.is_plainly_non_linear(exponent));
                    if !varying.is_empty()
                        && varying.iter().all(is_bump)
                        && constant.iter().any(|own| contents[own.index()].parameters)
                    {
                        shares.push(store.add(Node::Product(&constant))?);
                    }
                }
            }
            Node::Product(_) | Node::Ite(..) => {}
            _ => continue,
        }
        pending.extend(operands.into_iter().filter(|&own| seen.insert(own)));
    }
    Ok(shares)
}

/// With products in products taken apart, as long as they are few.
fn factors(store: &Expressions, term: ExprId) -> Vec<ExprId> {
    let (mut pending, mut found) = (vec![term], Vec::new());
    while let Some(term) = pending.pop() {
        match store.node(term) {
            Node::Product(inner) if found.len() < 64 && !inner.is_empty() => pending.extend(inner),
            _ => found.push(term),
        }
    }
    found
}

//! An answer that is made of several estimates.
//!
//! One estimate may use all the time that it is given. So each is first made roughly, and only then are they made
//! again to the precision, each in its share of the time. Whenever that is cut short, there is still a whole answer.

use sumout_model::{Answer, Budget, Guarantee, Result};

/// The precision of a first estimate.
pub const ROUGH: f64 = 0.1;

/// Replaces a rough estimate by a finer one, unless the budget ends before that has a smaller error.
pub fn refine<T>(
    rough: &mut Answer<T>,
    error: impl Fn(&T) -> f64,
    budget: &Budget,
    finer: impl FnOnce(&Budget) -> Result<Answer<T>>,
) -> Result<()> {
    if rough.guarantee == Guarantee::Exact {
        return Ok(());
    }
    match budget.check().and_then(|()| finer(budget)) {
        Ok(fine) if budget.check().is_ok() || error(&fine.value) <= error(&rough.value) => *rough = fine,
        Err(error) if !error.is_out_of_budget() => return Err(error),
        _ => rough
            .warnings
            .push("the work was stopped short of the precision: this is the best so far".to_owned()),
    }
    Ok(())
}

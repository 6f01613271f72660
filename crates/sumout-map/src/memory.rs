//! The memory limit, for work whose arrays are linear in the problem and known before they are made.

use sumout_model::{Budget, Bytes, Error, Result};

/// What is left of a budget once some `work` has so many bytes. Fails if there are not that many.
pub(crate) fn reserve(budget: &Budget, bytes: usize, work: &str) -> Result<Budget> {
    let (needed, room) = (Bytes(bytes as f64), budget.memory);
    if needed > room {
        return Err(Error::OutOfBudget(format!(
            "{work} needs about {needed} of memory, but the limit leaves {room}"
        )));
    }
    let mut rest = budget.clone();
    rest.memory = Bytes(room.0 - needed.0);
    Ok(rest)
}

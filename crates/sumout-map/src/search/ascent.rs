//! Driving the dual up: which kind of pass to make, and when to round.

use super::dual::Dual;
use super::local::Neighbourhoods;
use super::{Incumbent, Solver};

impl Solver<'_> {
    /// Passes and rounds until the bound stalls or the problem has shrunk. Returns whether some assignment may
    /// still beat the incumbent.
    pub(super) fn ascend(
        &mut self,
        dual: &mut Dual<'_>,
        near: &Neighbourhoods<'_>,
        best: &mut Incumbent,
        effort: f64,
    ) -> bool {
        let until = if effort > 0.0 { self.work + effort / 4.0 } else { f64::INFINITY };
        // The gain for the work of each kind of pass, when it was last tried.
        let (mut rates, mut stalls) = ([f64::INFINITY; 2], 0);
        let first = self.work;
        for round in 1..=40 {
            if (round == 1 || dual.by_factors) && !dual.pass(false, best.cutoff) {
                return false;
            }
            let mut labels = dual.round();
            self.work += near.descend(&mut labels) + std::mem::take(&mut dual.work);
            self.offer(dual.problem, best, &labels);
            if self.is_stopped() {
                return true;
            }
            if best.labels.is_some()
                && [3, 5, 8].contains(&round)
                && self.solve_core(dual, best, self.work + (self.work - first) / 3.0).is_infinite()
            {
                return false;
            }
            let (before, started) = (dual.state.bound, self.work);
            dual.by_factors = rates[1] >= rates[0];
            for _ in 0..round.min(8) {
                if !dual.passes(best.cutoff) {
                    return false;
                }
                if !self.spend(std::mem::take(&mut dual.work)) {
                    return true;
                }
            }
            self.show(best, dual.state.bound);
            rates[usize::from(dual.by_factors)] = (dual.state.bound - before) / (self.work - started);
            let gap = if best.cutoff.is_finite() { best.cutoff - before } else { 0.1 * (1.0 + before.abs()) };
            // Where passes over factors are far the better kind, nothing else here will do their work.
            let slow = if rates[1] > 3.0 * rates[0] { 0.01 } else { 0.1 };
            stalls = if dual.state.bound - before < slow * gap { stalls + 1 } else { 0 };
            if stalls == 2 || self.has_shrunk(dual) || self.work > until {
                break;
            }
        }
        !std::mem::take(&mut dual.by_factors) || dual.pass(false, best.cutoff)
    }
}

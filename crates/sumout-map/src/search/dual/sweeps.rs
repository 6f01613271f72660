//! The passes that move costs between the factors and the variables of a dual, in vector instructions.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use smallvec::SmallVec;
use sumout_model::VarId;

use super::{Block, Dual, LANES, Slot};
use crate::problem::FORBIDDEN;
use crate::search::small;
use crate::search::soft::{rough_exp, rough_ln};

impl Dual<'_> {
    /// A pass each way, of the kind that suits the problem. Returns whether some assignment may still cost less
    /// than `cutoff`.
    pub fn passes(&mut self, cutoff: f64) -> bool {
        if self.by_factors {
            self.factor_pass(true, cutoff)
        } else {
            self.pass(true, cutoff) && self.pass(false, cutoff)
        }
    }

    /// One pass. Returns whether some assignment may still cost less than `cutoff`.
    pub fn pass(&mut self, forward: bool, cutoff: f64) -> bool {
        let count = self.problem.variables();
        dispatch!(Level::new(), simd => {
            for step in 0..count {
                let variable = if forward { step } else { count - 1 - step };
                if !self.visit(simd, variable, forward, cutoff) {
                    return false;
                }
            }
            self.state.bound < cutoff
        })
    }

    /// One pass over the factors instead. Each takes all the unary costs of its variables, and hands them back
    /// in equal shares, keeping as little as it can (Tourani et al., MPLP++, 2018). No cost is spread thinly over
    /// many factors, so this is much faster where degrees are high.
    pub fn factor_pass(&mut self, forward: bool, cutoff: f64) -> bool {
        let count = self.problem.scopes.len();
        dispatch!(Level::new(), simd => {
            for step in 0..count {
                let factor = if forward { step } else { count - 1 - step };
                if !self.state.done[factor] && !self.handshake(simd, factor, cutoff) {
                    return false;
                }
            }
            self.state.bound < cutoff
        })
    }

    #[inline(always)]
    fn handshake<S: Simd>(&mut self, simd: S, factor: usize, cutoff: f64) -> bool {
        let scope = &self.problem.scopes[factor];
        let slot = |position: usize| {
            (scope[position].index(), Slot { factor: factor as u32, position: position as u32 })
        };
        let mut free: SmallVec<[_; 8]> =
            (0..scope.len()).map(slot).filter(|&(variable, _)| self.is_free(variable)).collect();
        if free.len() < 2 {
            free.push(slot(0));
            free.truncate(1);
            self.state.done[factor] = true;
        }
        for &(variable, slot) in &free {
            let (unary, messages) = self.state.costs.split_at_mut(
                self.message_at[self.problem.scopes.start(factor) + slot.position as usize] as usize,
            );
            let unary = &mut unary[self.unary_at[variable] as usize..]
                [..self.problem.unary[variable].len().div_ceil(LANES)];
            for (own, message) in unary.iter_mut().zip(messages) {
                let costs = f64x8::load_array_ref(simd, own);
                (f64x8::load_array_ref(simd, message) + costs).store_array(message);
                costs.simd_lt(FORBIDDEN).select(f64x8::splat(simd, 0.0), costs).store_array(own);
            }
        }
        // The first round takes shares, ending with all that is left; the way back empties the rest.
        for step in 0..2 * free.len() - 1 {
            let left = (free.len() - 1).abs_diff(step);
            let (variable, slot) = free[left];
            self.collect(simd, variable, slot, if step < free.len() { 1.0 / (left + 1) as f64 } else { 1.0 });
        }
        for &(variable, _) in &free {
            if !self.settle(simd, variable, cutoff) {
                return false;
            }
        }
        true
    }

    /// Moves the minima of one factor into one of its variables.
    pub fn project(&mut self, variable: usize, slot: Slot) {
        dispatch!(Level::new(), simd => self.collect(simd, variable, slot, 1.0));
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, variable: usize, forward: bool, cutoff: f64) -> bool {
        let (mut incoming, mut outgoing) = (0u32, 0u32);
        for index in 0..self.slots[variable].len() {
            let slot = self.slots[variable][index];
            if !self.is_active(slot.factor) {
                continue;
            }
            let scope = &self.problem.scopes[slot.factor as usize];
            let (earlier, later) = self.sides(scope, slot, forward);
            if earlier || !later {
                self.collect(simd, variable, slot, 1.0);
            }
            self.state.done[slot.factor as usize] = !(earlier || later);
            (incoming, outgoing) = (incoming + u32::from(earlier), outgoing + u32::from(later));
        }
        self.work += 10.0 + 3.0 * self.slots[variable].len() as f64;
        if !self.settle(simd, variable, cutoff) {
            return false;
        }
        let (at, blocks) =
            (self.unary_at[variable] as usize, self.problem.unary[variable].len().div_ceil(LANES));
        let share = if self.is_free(variable) && outgoing > 0 {
            1.0 / f64::from(incoming.max(outgoing))
        } else {
            0.0
        };
        let (unary, messages) = self.state.costs.split_at_mut(at + blocks);
        let unary = &mut unary[at..];
        if share == 0.0 {
            return true;
        }
        for slot in &self.slots[variable] {
            let (factor, position) = (slot.factor as usize, slot.position as usize);
            let scope = &self.problem.scopes[factor];
            let others = if forward { &scope[position + 1..] } else { &scope[..position] };
            if !self.state.done[factor] && others.iter().any(|other| self.state.remaining[other.index()] > 1)
            {
                let start =
                    self.message_at[self.problem.scopes.start(factor) + position] as usize - at - blocks;
                for (message, own) in messages[start..].iter_mut().zip(&*unary) {
                    f64x8::load_array_ref(simd, own)
                        .mul_add(share, f64x8::load_array_ref(simd, message))
                        .store_array(message);
                }
            }
        }
        let left = 1.0 - share * f64::from(outgoing);
        for block in unary {
            let own = f64x8::load_array_ref(simd, block);
            (if left > 1e-9 {
                own * left
            } else {
                own.simd_lt(FORBIDDEN).select(f64x8::splat(simd, 0.0), own)
            })
            .store_array(block);
        }
        true
    }

    /// Moves the least unary cost of a variable to the bound, and removes the labels that reach the cutoff.
    /// Returns whether the bound is still under it.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, variable: usize, cutoff: f64) -> bool {
        let (at, blocks) =
            (self.unary_at[variable] as usize, self.problem.unary[variable].len().div_ceil(LANES));
        let mut lowest = f64x8::splat(simd, FORBIDDEN);
        for block in &self.state.costs[at..at + blocks] {
            lowest = lowest.min(f64x8::load_array_ref(simd, block));
        }
        let least = lowest.reduce_min();
        self.state.bound += least;
        if self.state.bound >= cutoff {
            return false;
        }
        let (room, mut under) = (cutoff - self.state.bound, 0);
        for block in &mut self.state.costs[at..at + blocks] {
            let costs = f64x8::load_array_ref(simd, block) - least;
            costs.store_array(block);
            under += costs.simd_lt(room).to_bitmask().count_ones();
        }
        if under < self.state.remaining[variable] {
            self.retain(variable, |dual, label| dual.unary(variable, label) < room);
        }
        self.work += 10.0 + blocks as f64;
        true
    }

    /// The remaining label of least cost, once a variable has collected from all its factors.
    pub fn favourite(&mut self, variable: usize) -> u32 {
        for index in 0..self.slots[variable].len() {
            let slot = self.slots[variable][index];
            if self.is_active(slot.factor) {
                self.project(variable, slot);
            }
        }
        let cheapest = self
            .labels(variable)
            .iter()
            .min_by(|&&a, &&b| self.unary(variable, a).total_cmp(&self.unary(variable, b)));
        cheapest.copied().unwrap_or(0)
    }

    /// Whether a factor has a variable with a choice before this one in the pass, and whether it has one after.
    #[inline(always)]
    fn sides(&self, scope: &[VarId], slot: Slot, forward: bool) -> (bool, bool) {
        let any_free = |others: &[VarId]| others.iter().any(|other| self.is_free(other.index()));
        let (before, after) =
            (any_free(&scope[..slot.position as usize]), any_free(&scope[slot.position as usize + 1..]));
        if forward { (before, after) } else { (after, before) }
    }

    #[inline(always)]
    fn collect<S: Simd>(&mut self, simd: S, variable: usize, slot: Slot, share: f64) {
        let factor = slot.factor as usize;
        let (first, arity) = (self.problem.scopes.start(factor), self.problem.scopes[factor].len());
        if self.problem.costs[factor].len() == 1 << arity.min(3) {
            let message = |position: usize| self.state.costs[self.message_at[first + position] as usize];
            let pair = |from_last: usize| {
                arity
                    .checked_sub(from_last)
                    .map_or([0.0; 2], |position| [message(position)[0], message(position)[1]])
            };
            let minima = small::minima(
                simd,
                &self.tables[factor],
                [pair(3), pair(2), pair(1)],
                slot.position as usize + 3 - arity,
                self.temperature,
            );
            self.work += if self.temperature > 0.0 { 40.0 } else { 20.0 };
            return self.take(simd, variable, slot, share, &[minima]);
        }
        let blocks = self.problem.unary[variable].len().div_ceil(LANES);
        let mut minima = std::mem::take(&mut self.scratch);
        minima.clear();
        minima.resize(blocks, [FORBIDDEN; LANES]);
        let vectors = self.fold::<S, false>(simd, slot, &[], &mut minima) as f64;
        self.work += 25.0 + 1.2 * vectors;
        if self.temperature > 0.0 {
            minima.resize(2 * blocks, [0.0; LANES]);
            let (minima, weights) = minima.split_at_mut(blocks);
            self.fold::<S, true>(simd, slot, minima, weights);
            for (least, weight) in minima.iter_mut().zip(weights) {
                (f64x8::load_array_ref(simd, least)
                    - rough_ln(f64x8::load_array_ref(simd, weight).max(1.0)) * self.temperature)
                    .store_array(least);
            }
            self.work += 25.0 + 2.0 * vectors;
        }
        self.take(simd, variable, slot, share, &minima[..blocks]);
        self.scratch = minima;
    }

    /// Moves a share of a factor's least costs into a variable, given its `minima` without that one's message.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, variable: usize, slot: Slot, share: f64, minima: &[Block]) {
        let message = self.message_at
            [self.problem.scopes.start(slot.factor as usize) + slot.position as usize]
            as usize;
        let (unary, messages) = self.state.costs.split_at_mut(message);
        for ((own, moved), least) in
            unary[self.unary_at[variable] as usize..].iter_mut().zip(messages).zip(minima)
        {
            let (least, before) = (f64x8::load_array_ref(simd, least), f64x8::load_array_ref(simd, moved));
            let taken = (before + least) * share;
            let total = f64x8::load_array_ref(simd, own) + taken;
            total.store_array(own);
            total
                .simd_lt(FORBIDDEN)
                .select(if share == 1.0 { -least } else { before - taken }, total)
                .store_array(moved);
        }
    }

    /// For each label at a slot, over the entries of its factor without that slot's message: their least, or if
    /// `SOFT` the sum of their weights relative to the given `minima`. Returns the vectors read.
    #[inline(always)]
    fn fold<S: Simd, const SOFT: bool>(
        &self,
        simd: S,
        slot: Slot,
        minima: &[Block],
        results: &mut [Block],
    ) -> usize {
        let (factor, position) = (slot.factor as usize, slot.position as usize);
        let (scope, table) = (&self.problem.scopes[factor], &self.tables[factor]);
        let messages = &self.message_at[self.problem.scopes.start(factor)..][..scope.len()];
        let last = scope.len() - 1;
        let blocks = self.problem.size(scope[last]).div_ceil(LANES);
        let message = |position: usize| &self.state.costs[messages[position] as usize..];
        let (of_columns, inner) = (&message(last)[..blocks], last - 1);
        let (of_rows, rows) = (message(inner).as_flattened(), self.labels(scope[inner].index()));
        // An odometer over the remaining labels of all variables before the last two.
        let mut digits = SmallVec::<[usize; 6]>::from_elem(0, inner);
        let (mut vectors, coldness) = (0, 1.0 / self.temperature);
        loop {
            let (mut first, mut moved, mut target) = (0, 0.0, 0);
            for (outer, &digit) in digits.iter().enumerate() {
                let label = self.labels(scope[outer].index())[digit] as usize;
                first = (first + label) * self.problem.size(scope[outer + 1]);
                if outer == position { target = label } else { moved += message(outer).as_flattened()[label] }
            }
            let table = &table[first * blocks..];
            if position == last {
                for (block, result) in results.iter_mut().enumerate() {
                    let mut all = f64x8::load_array_ref(simd, result);
                    for &row in rows {
                        let costs = f64x8::load_array_ref(simd, &table[row as usize * blocks + block])
                            + (moved + of_rows[row as usize]);
                        all = if SOFT {
                            all + rough_exp((f64x8::load_array_ref(simd, &minima[block]) - costs) * coldness)
                        } else {
                            all.min(costs)
                        };
                    }
                    all.store_array(result);
                }
            } else {
                for &row in rows {
                    let (target, own) = if position == inner {
                        (row as usize, moved)
                    } else {
                        (target, moved + of_rows[row as usize])
                    };
                    let mut all = f64x8::splat(simd, if SOFT { 0.0 } else { FORBIDDEN });
                    for (costs, more) in table[row as usize * blocks..][..blocks].iter().zip(of_columns) {
                        let costs = f64x8::load_array_ref(simd, costs) + f64x8::load_array_ref(simd, more);
                        all = if SOFT {
                            all + rough_exp((-costs + (minima.as_flattened()[target] - own)) * coldness)
                        } else {
                            all.min(costs)
                        };
                    }
                    let result = &mut results.as_flattened_mut()[target];
                    *result =
                        if SOFT { *result + all.reduce_sum() } else { result.min(all.reduce_min() + own) };
                }
            }
            vectors += rows.len() * (blocks + 1);
            let Some(carry) =
                (0..inner).rfind(|&outer| digits[outer] + 1 < self.labels(scope[outer].index()).len())
            else {
                return vectors;
            };
            digits[carry] += 1;
            digits[carry + 1..].fill(0);
        }
    }
}

//! The general method: bound, shrink, decompose, and only then branch.
//!
//! Dual ascent gives a bound, an assignment, and labels that cannot beat it. What remains is solved afresh,
//! since it may now fall apart or be narrow enough to eliminate. Failing that, the methods take turns with
//! growing effort: the hard core, elimination, smoothing, local search, cycle tightening, and branch and bound.
//!
//! Effort is counted in predicted nanoseconds, so the result depends on the seed alone unless the time runs
//! out. Every `solve` improves an [`Incumbent`], and returns a lower bound on the assignments that would beat
//! it: infinity once there are none.

mod ascent;
mod branching;
mod components;
mod cycles;
mod dual;
mod extraction;
mod hard_core;
mod local;
mod rounding;
mod scale;
mod small;
mod smoothing;
mod soft;
mod substitution;
mod turns;

#[cfg(test)]
mod tests;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_discrete::Maximiser;
use sumout_model::{Budget, Bytes, Scores, VarId};
use sumout_tree::Hypergraph;

use self::dual::Dual;
use self::local::Neighbourhoods;
use self::scale::Margins;
pub use self::scale::Scale;
use self::substitution::Substitution;
use self::turns::Turns;
use crate::{Embedding, Outcome, Problem};

/// The bound that says nothing.
const UNKNOWN: f64 = f64::MIN;
/// A problem is solved afresh once its remaining entries are under this share.
const SHRUNK: f64 = 0.4;
/// How deep problems may nest. Deeper ones are only branched on.
const MAX_DEPTH: usize = 200;
/// The predicted nanoseconds of an elimination that settles what the rounding of bounds leaves open.
const LAST_RESORT: f64 = 1e10;

/// The predicted nanoseconds of work that may still begin once the search is stopped, for a better answer.
const GRACE: f64 = 4e7;
/// The memory of the methods, in duals: of ascent alone, and of all when they take turns.
const DUALS: (f64, f64) = (1.3, 5.0);

/// The best assignment that the budget allows, with a bound. It never fails: a limit ends the search.
pub fn solve(problem: &Problem, scale: Scale, budget: &Budget) -> Outcome {
    let margins = Margins::new(problem, scale);
    let lowered = margins.lowered(problem);
    let mut solver = Solver::new(margins, budget);
    let mut outcome = solver.run(lowered.as_ref().unwrap_or(problem));
    let Some(cost) = outcome.labels.as_ref().map(|labels| problem.cost(labels)) else { return outcome };
    if margins.can_prove(cost) {
        return Outcome {
            lower_bound: if outcome.proven { cost } else { outcome.lower_bound.min(cost) },
            ..outcome
        };
    }
    // The dual's rewritten costs are too coarse here. Elimination adds up only the problem's own.
    let mut best = Incumbent::new(f64::INFINITY, 0.0);
    solver.shown = None;
    if outcome.proven
        && solver.eliminate(problem, &mut best, LAST_RESORT).is_infinite()
        && let Some(labels) = best.labels
    {
        return Outcome::optimal(problem, labels);
    }
    outcome.lower_bound -= margins.error(cost) + margins.step;
    Outcome { proven: false, ..outcome }
}

/// The best assignment so far.
#[derive(Clone)]
struct Incumbent {
    labels: Option<Vec<u32>>,
    cost: f64,
    /// Only an assignment that costs less than this is of interest.
    cutoff: f64,
    /// The least improvement that counts.
    step: f64,
}

impl Incumbent {
    fn new(cutoff: f64, step: f64) -> Self {
        Self { labels: None, cost: f64::INFINITY, cutoff, step }
    }

    /// Takes an assignment if it is under the cutoff.
    fn consider(&mut self, problem: &Problem, labels: &[u32]) {
        let cost = problem.cost(labels);
        if cost < self.cutoff {
            (self.labels, self.cost, self.cutoff) = (Some(labels.to_vec()), cost, cost - self.step);
        }
    }
}

struct Solver<'a> {
    budget: &'a Budget,
    quiet: Budget,
    random: Xoshiro256PlusPlus,
    margins: Margins,
    /// Predicted nanoseconds: so far, when the clock was last read, and when to give up.
    work: f64,
    checked: f64,
    until: f64,
    grace: f64,
    /// The bytes that the enclosing problems and their duals leave of the memory limit.
    room: f64,
    /// What to add to the current problem's cost and bound to get those of the whole, if they are to be shown.
    shown: Option<(f64, f64)>,
    scores: Scores,
    depth: usize,
}

impl<'a> Solver<'a> {
    fn new(margins: Margins, budget: &'a Budget) -> Self {
        Self {
            budget,
            quiet: budget.quiet(),
            random: Xoshiro256PlusPlus::seed_from_u64(budget.seed),
            margins,
            work: 0.0,
            checked: 0.0,
            until: f64::INFINITY,
            grace: GRACE,
            room: budget.memory.0,
            shown: Some((margins.shift, margins.shift)),
            scores: Scores { best: f64::NEG_INFINITY, bound: f64::INFINITY },
            depth: 0,
        }
    }

    /// The bound includes the shift.
    fn run(&mut self, problem: &Problem) -> Outcome {
        self.budget.begin("searching", 0.0);
        let mut best = Incumbent::new(self.margins.cutoff(), self.margins.step);
        let bound = match Substitution::find(problem) {
            Some(smaller) => {
                let outcome = self.run(&smaller.problem);
                return Outcome { labels: outcome.labels.map(|labels| smaller.lift(&labels)), ..outcome };
            }
            None => self.solve(problem, &mut best),
        };
        Outcome {
            lower_bound: (bound.min(best.cost) + self.margins.shift)
                .max(-self.scores.bound)
                .min(best.cost + self.margins.shift),
            labels: best.labels,
            proven: bound.is_infinite(),
        }
    }

    /// Counts work, and says whether to go on.
    fn spend(&mut self, work: f64) -> bool {
        self.work += work;
        if self.work - self.checked > 2e4 {
            self.checked = self.work;
            return !self.is_stopped() && self.work < self.until;
        }
        self.work < self.until
    }

    /// Whether the time is up or the user has interrupted.
    fn is_stopped(&mut self) -> bool {
        if self.budget.check().is_err() {
            self.until = f64::NEG_INFINITY;
        }
        self.until == f64::NEG_INFINITY
    }

    /// Whether to begin work that does not look at the clock.
    fn may_begin(&mut self, work: f64) -> bool {
        if self.is_stopped() {
            self.grace -= work;
        }
        self.grace >= 0.0
    }

    /// Does work whose costs are not those of the whole problem, and which gives up at `until`.
    fn aside<R>(&mut self, until: f64, work: impl FnOnce(&mut Self) -> R) -> R {
        let (shown, outer) = (self.shown.take(), self.until);
        self.until = outer.min(until);
        let result = work(self);
        (self.shown, self.until) = (shown, if self.until == f64::NEG_INFINITY { self.until } else { outer });
        result
    }

    fn offer(&mut self, problem: &Problem, best: &mut Incumbent, labels: &[u32]) {
        self.work += 4.0 * (problem.variables() + problem.scopes.items().len()) as f64;
        best.consider(problem, labels);
        self.show(best, UNKNOWN);
    }

    fn show(&mut self, best: &Incumbent, lower: f64) {
        if let Some((above, below)) = self.shown {
            let best = self.scores.best.max(-(best.cost + above));
            self.scores = Scores { best, bound: self.scores.bound.min(-(lower + below)).max(best) };
            self.budget.report(self.scores);
        }
    }

    /// Solves a restriction of `outer` that has the same costs.
    fn solve_within(
        &mut self,
        outer: &Problem,
        inner: &Problem,
        embedding: &Embedding,
        best: &mut Incumbent,
    ) -> f64 {
        self.within(outer, inner, embedding, best, |solver, found| solver.solve(inner, found))
    }

    fn within(
        &mut self,
        outer: &Problem,
        inner: &Problem,
        embedding: &Embedding,
        best: &mut Incumbent,
        solve: impl FnOnce(&mut Self, &mut Incumbent) -> f64,
    ) -> f64 {
        // The incumbent, or the nearest thing to it that is left, guides the search even if it is no better.
        let near = |labels: &Vec<u32>| {
            let position = |variable: usize| {
                embedding.kept[variable].binary_search(&labels[variable]).unwrap_or(0) as u32
            };
            embedding.variables().map(position).collect::<Vec<_>>()
        };
        let labels = best.labels.as_ref().map(near);
        let cost = labels.as_ref().map_or(f64::INFINITY, |labels| inner.cost(labels));
        let mut found =
            Incumbent { labels, cost, cutoff: best.cutoff.min(cost - best.step), step: best.step };
        let bound = solve(self, &mut found);
        if let Some(labels) = &found.labels {
            self.offer(outer, best, &embedding.lift(labels));
        }
        bound
    }

    fn solve(&mut self, problem: &Problem, best: &mut Incumbent) -> f64 {
        let outer = (self.depth, self.room);
        (self.depth, self.room) = (self.depth + 1, self.room - problem.bytes() as f64);
        let bound = self.solve_here(problem, best);
        (self.depth, self.room) = outer;
        if bound >= best.cutoff { f64::INFINITY } else { bound }
    }

    fn solve_here(&mut self, problem: &Problem, best: &mut Incumbent) -> f64 {
        let cheap = 20.0 * problem.entries() as f64 + 1500.0 * problem.variables() as f64;
        if self.may_begin(cheap) && self.eliminate(problem, best, cheap) == f64::INFINITY {
            return f64::INFINITY;
        }
        if !self.may_begin(cheap) {
            self.guess(&Neighbourhoods::new(problem), best);
            return problem.floor();
        }
        let parts = components::components(problem);
        if parts.len() > 1 {
            return self.solve_components(problem, &parts, best);
        }
        let near = Neighbourhoods::new(problem);
        let (room, bytes) = (self.room, Dual::bytes(problem));
        if DUALS.0 * bytes > room {
            return self.search_locally(&near, best);
        }
        // Branching needs some room beyond that, for its states.
        let takes_turns = (DUALS.1 + 1.0) * bytes <= room;
        self.room -= bytes * if takes_turns { DUALS.1 } else { DUALS.0 };
        let (started, mut dual) = (self.work, Dual::new(problem));
        let mut turns = Turns::default();
        loop {
            if !self.ascend(&mut dual, &near, best, turns.effort) {
                return f64::INFINITY;
            }
            turns.lower = turns.lower.max(dual.state.bound);
            if self.has_shrunk(&dual) && self.spend(0.0) {
                let (inner, embedding) = dual.extract();
                let lower = turns.lower;
                drop((dual, near, turns));
                self.room = room;
                return self.solve_within(problem, &inner, &embedding, best).max(lower);
            }
            if self.is_stopped() {
                return turns.lower;
            } else if !takes_turns {
                drop(dual);
                self.room = room;
                return self.search_locally(&near, best).max(turns.lower);
            }
            turns.effort = (2.0 * turns.effort).max(self.work - started);
            self.take_turns(&mut dual, &near, &mut turns, best);
            self.show(best, turns.lower.min(best.cost));
            if turns.lower >= best.cutoff || !self.spend(0.0) {
                return turns.lower;
            }
        }
    }

    fn has_shrunk(&self, dual: &Dual<'_>) -> bool {
        self.depth < MAX_DEPTH && dual.remaining_entries() < SHRUNK * dual.problem.entries() as f64
    }

    /// Solves by elimination if that takes at most `affordable` predicted nanoseconds. Otherwise there is no
    /// bound.
    fn eliminate(&mut self, problem: &Problem, best: &mut Incumbent, affordable: f64) -> f64 {
        let mut quiet = self.quiet.clone();
        quiet.memory = Bytes(quiet.memory.0.min(self.room));
        if Maximiser::least_memory(problem.variables() + problem.scopes.len()) > quiet.memory {
            return UNKNOWN;
        }
        let singles: Vec<_> = (0..problem.variables() as u32).map(VarId).collect();
        let scopes =
            singles.chunks(1).chain(problem.scopes.iter()).map(|scope| scope.iter().copied()).collect();
        let graph = Hypergraph::new(problem.unary.iter().map(|costs| costs.len() as f64).collect(), scopes);
        let overhead = 400.0 * (problem.variables() + problem.scopes.len()) as f64;
        let plan = Maximiser::plan(graph, affordable, &quiet).ok().flatten();
        self.work += 2000.0
            + overhead
            + plan.as_ref().map_or(0.0, |plan| 0.3 * plan.nanoseconds().min(affordable / 4.0));
        let Some(plan) = plan.filter(|plan| plan.nanoseconds() <= affordable + overhead) else {
            return UNKNOWN;
        };
        let table = |factor: u32| match (factor as usize).checked_sub(problem.variables()) {
            Some(factor) => &problem.costs[factor],
            None => &problem.unary[factor as usize],
        };
        self.work += plan.nanoseconds();
        let Ok(labels) = plan.run(|factor| table(factor).iter().map(|cost| -cost), &quiet) else {
            return UNKNOWN;
        };
        self.offer(problem, best, &labels);
        f64::INFINITY
    }
}

//! The K best assignments, by dividing the assignments into sets whose best is known (Lawler, 1972; Yanover and Weiss,
//! 2003).
//!
//! The next best of all is the runner-up of some set. That set is then divided on a variable in which the two differ.
//! Max-marginals show a runner-up in two passes. Where they are too costly, each variable takes a search.

use sumout_model::{Answer, Assignment, Bytes, Error, Evidence, Guarantee, Observation, Result, VarId};

use crate::marginal_map;
use crate::solver::Solver;

/// Max-marginals are used while they need no more memory than this.
const NARROW: Bytes = Bytes(2e8);

/// The assignments that agree with some evidence.
struct Set {
    evidence: Evidence,
    best: Vec<(VarId, u32)>,
    runner_up: Assignment,
}

struct Ranking<'a> {
    solver: Solver<'a>,
    /// Sorted.
    ranked: &'a [VarId],
    /// Whether the other variables are summed out. Otherwise there are none, but for fixed reals.
    sums: bool,
    is_narrow: bool,
    /// The weakest answer that the ranking rests on.
    weakest: Answer<()>,
}

/// Fewer than `count` come back if there are no more, or if the work is stopped.
pub(crate) fn best(
    solver: Solver<'_>,
    ranked: &[VarId],
    sums: bool,
    count: usize,
) -> Result<Answer<Vec<Assignment>>> {
    let first = solve(solver, ranked, sums)?;
    let mut found = vec![first.value.clone()];
    let mut ranking = Ranking {
        solver,
        ranked,
        sums,
        is_narrow: !sums && solver.planner.allows_tables(solver.model, solver.evidence),
        weakest: first.map(drop),
    };
    match ranking.extend(&mut found, count) {
        Err(error) if error.is_out_of_budget() => {
            ranking.weakest.guarantee = ranking.weakest.guarantee.max(Guarantee::Bounded);
            ranking
                .weakest
                .warnings
                .push(format!("the search was stopped after {} of the {count} assignments", found.len()));
        }
        finished => finished?,
    }
    // A method that proves nothing may find a better one late.
    let bound = found[0].upper_bound;
    found.sort_by(|a, b| b.log_score.total_cmp(&a.log_score));
    found[0].upper_bound = bound.max(found[0].log_score);
    Ok(ranking.weakest.map(|()| found))
}

fn solve(solver: Solver<'_>, ranked: &[VarId], sums: bool) -> Result<Answer<Assignment>> {
    let mut best = if sums { marginal_map::solve(solver, ranked) } else { solver.map() }?;
    best.value.states.retain(|(variable, _)| ranked.binary_search(variable).is_ok());
    Ok(best)
}

impl Ranking<'_> {
    fn extend(&mut self, found: &mut Vec<Assignment>, count: usize) -> Result<()> {
        let mut fresh = vec![(self.solver.evidence.clone(), found[0].states.clone())];
        // By the score of the runner-up, rising. They are boxed so that inserting one moves little.
        let mut sets = Vec::<(f64, Box<Set>)>::new();
        while found.len() < count {
            self.check_memory(found.len(), sets.len() + fresh.len())?;
            for (evidence, best) in fresh.drain(..) {
                let Some(runner_up) = self.runner_up(&evidence, &best)? else { continue };
                let at = sets.partition_point(|other| other.0 <= runner_up.log_score);
                sets.insert(at, (runner_up.log_score, Box::new(Set { evidence, best, runner_up })));
            }
            let Some((_, next)) = sets.pop() else { break };
            let Set { evidence, best, runner_up } = *next;
            let Some((&(variable, state), _)) =
                runner_up.states.iter().zip(&best).find(|(own, other)| own != other)
            else {
                break;
            };
            fresh.push((self.narrowed(&evidence, variable, |own| own != state)?, best));
            fresh.push((self.narrowed(&evidence, variable, |own| own == state)?, runner_up.states.clone()));
            found.push(runner_up);
        }
        Ok(())
    }

    /// Fails unless so many assignments and sets fit.
    fn check_memory(&mut self, found: usize, sets: usize) -> Result<()> {
        let (assignment, limit) = (100 + 8 * self.ranked.len(), self.solver.budget.memory);
        let set = 2 * assignment + 1000 + 100 * self.solver.evidence.iter().len();
        if Bytes((found * assignment + sets * set) as f64) > limit {
            let reason = format!("more assignments do not fit in the memory limit of {limit}");
            self.weakest.warnings.push(reason.clone());
            return Err(Error::OutOfBudget(reason));
        }
        Ok(())
    }

    /// The best assignment of a set but for its best.
    fn runner_up(&mut self, evidence: &Evidence, best: &[(VarId, u32)]) -> Result<Option<Assignment>> {
        if self.is_narrow {
            match self.closest_state(evidence, best) {
                Ok(Some((variable, state))) => {
                    return self.best_of(&self.narrowed(evidence, variable, |own| own == state)?);
                }
                Ok(None) => return Ok(None),
                Err(Error::TooWide { .. }) => self.is_narrow = false,
                Err(error) => return Err(error),
            }
        }
        let (mut same, mut runner_up) = (evidence.clone(), None::<Assignment>);
        for &(variable, state) in best {
            let states = self.solver.model.variables.states(variable).unwrap_or(1);
            if (0..states).any(|other| other != state && likelihood(&same, variable, other) > 0.0) {
                let found = self.best_of(&self.narrowed(&same, variable, |own| own != state)?)?;
                runner_up =
                    found.into_iter().chain(runner_up).max_by(|a, b| a.log_score.total_cmp(&b.log_score));
                same = self.narrowed(&same, variable, |own| own == state)?;
            }
        }
        Ok(runner_up)
    }

    /// The state outside the best assignment that has the greatest max-marginal; `None` if all are impossible.
    fn closest_state(&self, evidence: &Evidence, best: &[(VarId, u32)]) -> Result<Option<(VarId, u32)>> {
        let mut small = self.solver.budget.quiet();
        small.memory = Bytes(small.memory.0.min(NARROW.0));
        let found = Solver { evidence, ..self.solver }.maximise(|model, evidence| {
            sumout_discrete::max_marginal_logs(model, evidence, self.ranked, &small)
        })?;
        let mut closest = (f64::NEG_INFINITY, None);
        for (logs, &(variable, taken)) in found.value.relative.iter().zip(best) {
            for (state, &log) in (0..).zip(logs).filter(|&(state, _)| state != taken) {
                closest = if log > closest.0 { (log, Some((variable, state))) } else { closest };
            }
        }
        Ok(closest.1)
    }

    /// `None` if no assignment is feasible.
    fn best_of(&mut self, evidence: &Evidence) -> Result<Option<Assignment>> {
        self.solver.budget.check()?;
        let answer = match solve(Solver { evidence, ..self.solver }, self.ranked, self.sums) {
            Err(Error::NoAnswer(_)) => return Ok(None),
            answer => answer?,
        };
        if answer.guarantee > self.weakest.guarantee {
            (self.weakest.guarantee, self.weakest.warnings) = (answer.guarantee, answer.warnings);
        }
        Ok(Some(answer.value))
    }

    /// The same evidence, with only some states of a variable left.
    fn narrowed(
        &self,
        evidence: &Evidence,
        variable: VarId,
        keeps: impl Fn(u32) -> bool,
    ) -> Result<Evidence> {
        let variables = &self.solver.model.variables;
        let weight = |state| if keeps(state) { likelihood(evidence, variable, state) } else { 0.0 };
        let weights: Vec<_> = (0..variables.states(variable).unwrap_or(1)).map(weight).collect();
        let only = weights
            .iter()
            .position(|&own| own == 1.0)
            .filter(|_| weights.iter().filter(|&&own| own > 0.0).count() == 1);
        let mut narrowed = evidence.filtered(|other| other != variable);
        narrowed.observe(
            variables,
            variable,
            only.map_or(Observation::Likelihood(weights), |state| Observation::State(state as u32)),
        )?;
        Ok(narrowed)
    }
}

fn likelihood(evidence: &Evidence, variable: VarId, state: u32) -> f64 {
    match evidence.get(variable) {
        Some(Observation::State(seen)) => f64::from(*seen == state),
        Some(Observation::Likelihood(weights)) => weights[state as usize],
        _ => 1.0,
    }
}

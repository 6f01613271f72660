//! The point of least energy, with a lower bound that proves it.
//!
//! Each component is solved by itself. A smooth energy on a box goes to `quasi_newton`.
//! What is left goes to `interior`, or first to `first_order` if the Newton system is dear. That may hand the rows
//! that matter back by `sifting`, and `repair` makes its points feasible. All report to a `standing`.

pub(crate) mod cholesky;
mod first_order;
pub(crate) mod interior;
mod quasi_newton;
mod repair;
mod sifting;
mod standing;

use std::cell::LazyCell;
use std::time::Instant;

use rayon::prelude::*;
use sumout_model::{Answer, Assignment, Budget, Error, Guarantee, Method, Result, Seconds, VarId};

use self::cholesky::Ordering;
use self::first_order::FirstOrder;
use self::interior::Interior;
pub(crate) use self::standing::{Standing, Tolerance};
use crate::block::Block;
use crate::field::{Field, Ground, contradiction};
use crate::split::Split;

/// An answer is exact if its gap is at most this, times the larger of 1 and the energy.
pub const GAP: f64 = 1e-6;

/// With no more forms than this, the gap is closed further, so that the values have all their printed digits.
const SMALL: usize = 2000;

/// The interior-point method goes first if it costs no more than so many first-order steps.
const FIRST_ORDER_STEPS: f64 = 1500.0;

/// After so many quasi-Newton steps, they go on only until they have cost what the interior-point method would.
const QUASI_NEWTON_STEPS: f64 = 250.0;

/// A quasi-Newton step costs about so many first-order ones.
const QUASI_NEWTON_COST: f64 = 4.0;

/// With more coefficients than this, even ordering the Newton system waits for those steps.
const LARGE: usize = 500_000;

/// The first-order steps that try to finish what rounding kept the interior-point method from finishing.
const LAST_STEPS: f64 = 1e6;

/// An unbounded real is confined to so many times the size of the model's numbers, for each in turn.
const CONFINEMENTS: [f64; 3] = [1e3, 1e6, 1e9];

/// A strict inequality must be able to hold by this share of its numbers.
const STRICT: f64 = 1e-6;

/// A point, with how far its energy may be from the least.
struct Solution {
    point: Vec<f64>,
    gap: f64,
}

impl Field<'_> {
    /// The values of least energy. If the work is stopped, they are the best so far, and [`Guarantee::Bounded`].
    /// Fails with [`Error::Unsupported`] if the energy is not convex, and [`Error::NoAnswer`] if no point is feasible.
    pub fn map(&self, budget: &Budget) -> Result<Answer<Assignment>> {
        let started = Instant::now();
        self.check_convex()?;
        self.check_strict(budget)?;
        let Solution { point, gap } = self.solve_confined(budget)?;
        let (energy, variables) = (self.energy(&point) + 0.0, &self.model.variables);
        if !energy.is_finite() {
            return Err(Error::Unsupported("the energy is too large for a double".to_owned()));
        }
        let (values, states): (Vec<_>, Vec<_>) =
            variables.ids().zip(point).partition(|&(variable, _)| variables.is_real(variable));
        let states = states.into_iter().map(|(variable, state)| (variable, state as u32)).collect();
        let (upper_bound, best) = (gap - energy, Assignment::best(states, 0.0 - energy));
        let best = Assignment { values, energy: Some(energy), upper_bound, ..best };
        let seconds = Seconds { plan: 0.0, solve: started.elapsed().as_secs_f64() };
        let mut answer = Answer::exact(best, Method::Convex, seconds);
        if gap > GAP * energy.max(1.0) {
            answer.guarantee = Guarantee::Bounded;
            answer.warnings.push(match budget.check() {
                Ok(()) => {
                    "rounding keeps the bound from meeting the energy, so this may not be the best".into()
                }
                Err(_) => "the solver was stopped: this is the best so far, and may not be the best".into(),
            });
        }
        Ok(answer)
    }

    /// Whether some of the constraints can hold together.
    pub fn is_feasible(&self, constraints: &[Ground], budget: &Budget) -> Result<bool> {
        let (mut field, mut is_used) = (self.only(constraints, STRICT), vec![false; self.bounds.len()]);
        constraints
            .iter()
            .flat_map(|&own| self.form(own).reals)
            .for_each(|real| is_used[real.index()] = true);
        // Each of the other reals would be a component to solve.
        for (ends, _) in
            field.bounds.iter_mut().zip(is_used).filter(|(ends, is_used)| !is_used && ends[0] < ends[1])
        {
            *ends = [0f64.clamp(ends[0], ends[1]); 2];
        }
        match field.solve_confined(&budget.quiet()) {
            Err(Error::NoAnswer(_)) => Ok(false),
            settled => settled.map(|_| true),
        }
    }

    /// Fails if a strict inequality can hold only as an equality.
    pub(crate) fn check_strict(&self, budget: &Budget) -> Result<()> {
        let holds = self.strict.is_empty() || self.is_feasible(&self.constraints(), budget)?;
        if holds { Ok(()) } else { Err(contradiction()) }
    }

    pub(crate) fn check_convex(&self) -> Result<()> {
        for (at, source) in self.sources.iter().enumerate().filter(|own| !own.1.forms.is_empty()) {
            if !source.losses.iter().all(|loss| loss.times(source.weight).is_convex()) {
                return Err(Error::Unsupported(match self.model.rules.get(at) {
                    Some(rule) => format!(
                        "the rule `{}` has the negative weight {}, so the energy is not convex",
                        rule.label, source.weight
                    ),
                    None => "a weight rewards a hinge or a distance, so the energy is not convex".to_owned(),
                }));
            }
        }
        Ok(())
    }

    /// A bound needs a box, so unbounded reals get a wide one. By convexity, a point that no far wider box improves on
    /// is the best of all.
    fn solve_confined(&self, budget: &Budget) -> Result<Solution> {
        let ends = self.bounds.as_flattened();
        if ends.iter().all(|end| end.is_finite()) {
            return self.solve(budget);
        }
        let roots = self
            .grounds()
            .map(|ground| self.form(ground))
            .flat_map(|form| form.coefficients.iter().map(move |coefficient| form.constant / coefficient));
        let size =
            roots.chain(ends.iter().copied()).filter(|own| own.is_finite()).fold(1.0, |a, b| b.abs().max(a));
        let (mut confined, mut last) = (self.clone(), Err(contradiction()));
        for radius in CONFINEMENTS.map(|times| times * size) {
            confined.bounds =
                self.bounds.iter().map(|own| own.map(|end| end.clamp(-radius, radius))).collect();
            let found = match confined.solve(budget) {
                Err(Error::NoAnswer(_)) => continue,
                settled => settled?,
            };
            let energy = self.energy(&found.point);
            let farthest = (0..found.point.len()).find(|&at| found.point[at].abs() > 0.9 * radius);
            match (farthest, last) {
                (None, _) => return Ok(found),
                (_, Ok((earlier, before, _))) if before - energy <= 0.1 * GAP * energy.max(1.0) => {
                    return Ok(earlier);
                }
                (Some(real), _) => last = Ok((found, energy, real)),
            }
        }
        budget.check()?;
        let (real, variables) = (last?.2, &self.model.variables);
        let name =
            (real < variables.len()).then(|| format!(" along `{}`", variables.name(VarId(real as u32))));
        Err(Error::Unsupported(format!("the weight keeps growing{}", name.unwrap_or_default())))
    }

    fn solve(&self, budget: &Budget) -> Result<Solution> {
        let split = Split::new(self, budget)?;
        let first = Tolerance { relative: 0.45 * GAP, absolute: 0.45 * GAP };
        let found = solve_components(&split, first, budget)?;
        let allowed = GAP * self.energy(&found.point).max(1.0);
        if found.gap <= allowed || budget.check().is_err() {
            return Ok(found);
        }
        // The energies of the components cancel.
        let second = Tolerance { relative: 0.0, absolute: 0.9 * allowed };
        Ok(solve_components(&split, second, budget).ok().filter(|own| own.gap < found.gap).unwrap_or(found))
    }
}

/// The error for constraints that were neither met nor proved to contradict each other.
pub(crate) fn no_point() -> Error {
    let reason = "no point was found that holds the constraints: their numbers may be too large";
    Error::OutOfBudget(reason.to_owned())
}

/// They share the absolute tolerance by their sizes.
fn solve_components(split: &Split<'_>, tolerance: Tolerance, budget: &Budget) -> Result<Solution> {
    let forms = split.grounds.items().len();

    budget.begin("minimising", forms as f64);
    let solve = |component: usize| {
        let share = (split.grounds[component].len() + 1) as f64 / (forms + split.len()) as f64;
        let tolerance = Tolerance { absolute: share * tolerance.absolute, ..tolerance };
        let aim = if forms <= SMALL { tolerance.times(1e-6) } else { tolerance };
        let block = split.block(&[component], drop);
        let standing = solve_block(&block, tolerance, aim, budget);
        let stopped = budget.advance(split.grounds[component].len() as f64).err();
        if standing.is_infeasible {
            return Err(contradiction());
        } else if standing.point.is_empty() {
            return Err(stopped.unwrap_or_else(no_point));
        }
        Ok(Solution { gap: (standing.energy - standing.bound).max(0.0), point: standing.point })
    };
    let parts: Vec<_> = (0..split.len()).into_par_iter().map(solve).collect::<Result<_>>()?;
    let mut whole = Solution { point: split.corner(), gap: 0.0 };
    for (reals, part) in split.reals.iter().zip(parts) {
        reals.iter().zip(part.point).for_each(|(real, value)| whole.point[real.index()] = value + 0.0);
        whole.gap += part.gap;
    }
    Ok(whole)
}

/// Tries for `aim`, and changes method only while it is short of `tolerance`.
fn solve_block<'a>(block: &'a Block, tolerance: Tolerance, aim: Tolerance, budget: &Budget) -> Standing<'a> {
    let mut standing = Standing::new(block);
    standing.offer(&block.centre(), &vec![0.0; block.losses.len()]);
    let ordering = LazyCell::new(|| Ordering::new(block));
    let worth = || interior::cost(block, &ordering) / first_order::cost(block);
    if block.losses.iter().all(|loss| loss.is_smooth()) {
        let is_stiff = LazyCell::new(|| first_order::stiff_rows(block).contains(&true));
        let is_worthwhile = |step: f64| {
            step < QUASI_NEWTON_STEPS
                || !*is_stiff && (!ordering.fits(budget) || QUASI_NEWTON_COST * step < worth())
        };
        quasi_newton::run(&mut standing, aim, is_worthwhile, budget);
    }
    if standing.meets(tolerance) || budget.check().is_err() {
        return standing;
    }
    let mut first_order = None;
    let mut descend = |standing: &mut Standing<'_>, steps: f64| {
        if !standing.meets(tolerance) {
            first_order.get_or_insert_with(|| FirstOrder::new(block)).run(standing, tolerance, steps, budget);
        }
    };
    if block.entries() > LARGE {
        descend(&mut standing, FIRST_ORDER_STEPS);
        if standing.meets(tolerance) || budget.check().is_err() {
            return standing;
        }
    }
    let (worth, fits) = (worth(), ordering.fits(budget));
    if !fits || worth > FIRST_ORDER_STEPS {
        descend(&mut standing, if fits { worth } else { f64::INFINITY });
    }
    if fits && !standing.meets(tolerance) && budget.check().is_ok() {
        follow_path(&mut standing, ordering.clone(), aim, budget);
        descend(&mut standing, worth + LAST_STEPS);
    }
    standing
}

fn follow_path(standing: &mut Standing<'_>, ordering: Ordering, aim: Tolerance, budget: &Budget) {
    let (block, mut method) = (standing.block, Interior::new(standing.block, ordering));
    for _ in 0..interior::STEPS {
        if standing.meets(aim) || method.step(budget) != Ok(true) {
            break;
        }
        standing.offer(&method.point, &method.multipliers);
        if method.complementarity() < 1e-4 * aim.at(standing.energy) && !standing.point.is_empty() {
            break;
        }
    }
    // The path only approaches a bound that the solution is on.
    let snap = |(&x, ends): (&f64, &[f64; 2])| {
        let near = 1e-6 * (ends[1] - ends[0]).min(1.0);
        ends.iter().copied().find(|end| (x - end).abs() < near).unwrap_or(x)
    };
    let snapped: Vec<_> = method.point.iter().zip(&block.bounds).map(snap).collect();
    let mut neater = Standing::new(block);
    neater.offer(&snapped, &method.multipliers);
    neater.bound = neater.bound.max(standing.bound);
    if !neater.point.is_empty() && (neater.energy < standing.energy || neater.meets(aim)) {
        *standing = neater;
    }
}

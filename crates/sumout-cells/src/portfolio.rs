//! Runs the methods in turn on one task, with growing allowances, until one finishes.
//!
//! What each will cost is hard to foresee, and they differ by many orders of magnitude. The structure picks a
//! favourite, which gets most of the work. Search and elimination keep what they have finished, so little is lost.

use sumout_convex::{Halt, Side, Step};
use sumout_hybrid::Arithmetic;
use sumout_model::{Method, VarId};

use crate::elimination::Elimination;
use crate::leaf::Leaves;
use crate::reductions::{Reductions, is_large_forest};
use crate::search::Search;
use crate::space::Space;
use crate::survey::Survey;
use crate::task::Task;
use crate::value::Value;
use crate::{METHODS, Settings};

/// The predicted nanoseconds of the favourite's first turn.
const FIRST_TURN: f64 = 8e6;
/// Each other method gets this share of the favourite's turn.
const OTHERS: f64 = 0.2;
/// Each turn is so many times the one before.
const GROWTH: f64 = 3.0;
/// The predicted nanoseconds that search spends on fractions, before it rounds.
const FRACTION_WORK: f64 = 2e6;
/// The predicted nanoseconds after which search and messages give up a hopeless task, unless there is no limit.
const MOMENT: f64 = 5e8;

pub(crate) struct Portfolio {
    forced: Option<Method>,
    /// The meter's reading at which all methods stop.
    limit: f64,
    pub search: Search,
    elimination: Elimination,
    pub reductions: Reductions,
    /// The method that finished the costliest task so far, and what that took.
    pub leader: (Method, f64),
    /// Whether some method was stopped for its work alone.
    pub ran_out: bool,
}

impl Portfolio {
    pub fn new(settings: &Settings) -> Self {
        let arithmetic = if settings.rational { Arithmetic::Rational } else { Arithmetic::Cheapest };
        Self {
            forced: settings.method,
            limit: settings.allowance * 1e9,
            search: Search::new(Leaves::new(settings.rational, FRACTION_WORK)),
            elimination: Elimination::new(),
            reductions: Reductions::new(arithmetic, settings.forests && settings.method.is_none()),
            leader: (settings.method.unwrap_or(Method::Cells), 0.0),
            ran_out: false,
        }
    }

    /// The integral of a connected task. Unless `strict`, its error may be large beside its value. `asked` is the
    /// plane or the real that a question adds to the model, if it is just one.
    pub fn solve(
        &mut self,
        space: &mut Space<'_>,
        task: &Task,
        asked: (Option<Side>, Option<VarId>),
        strict: bool,
    ) -> Step<Value> {
        self.search.late = asked.0.map(|side| side.min(!side));
        let started = space.meter.spent();
        space.meter.allow(self.limit - started);
        let (mut methods, mut reasons, mut turn) = (self.candidates(space, task)?, Vec::new(), FIRST_TURN);
        let mut may_be_hopeless = self.limit.is_finite();
        while !methods.is_empty() {
            let (mut going, alone) =
                (Vec::new(), methods.len() == 1 && (!may_be_hopeless || self.forced.is_some()));
            for (place, &method) in methods.iter().enumerate() {
                let left = self.limit - space.meter.spent();
                let share = match method {
                    _ if alone => left,
                    Method::FittedMessages => left,
                    // These know their cost. They start once it is within a turn, and are then left to finish.
                    Method::PartialSums | Method::Conditioning if methods.len() == 1 => left,
                    Method::PartialSums | Method::Conditioning => (2.0 * turn).min(left),
                    _ if left < FIRST_TURN => left,
                    _ => (turn * if place == 0 { 1.0 } else { OTHERS }).min(left / 2.0),
                };
                let is_reduction = matches!(method, Method::PartialSums | Method::Conditioning);
                self.reductions.affordable = if is_reduction { share } else { f64::INFINITY };
                space.meter.allow(if is_reduction { left } else { share });
                match self.attempt(method, space, task, asked.1, strict) {
                    Ok(value) => {
                        let exact = method == Method::FittedMessages && value.rational().is_some();
                        let work = space.meter.spent() - started;
                        if work > self.leader.1 && self.forced.is_none() {
                            self.leader = (if exact { Method::ExactMessages } else { method }, work);
                        }
                        return Ok(value);
                    }
                    Err(Halt::Spent) if share < left => going.push(method),
                    Err(Halt::Spent) => self.give_up(method, &mut reasons),
                    Err(Halt::OutOfReach(reason)) if self.forced.is_some() => {
                        return Err(Halt::OutOfReach(reason));
                    }
                    Err(Halt::OutOfReach(reason)) => reasons.push(format!("`{}`: {reason}", method.name())),
                    Err(fault) => return Err(fault),
                }
            }
            space.meter.allow(f64::INFINITY);
            if space.meter.spent() - started > MOMENT && std::mem::take(&mut may_be_hopeless) {
                let survey = Survey::new(space, task)?;
                let hopeless = going.extract_if(.., |method| survey.is_hopeless(*method));
                hopeless.for_each(|method| self.give_up(method, &mut reasons));
            }
            (methods, turn) = (going, turn * GROWTH);
        }
        Err(Halt::out_of_reach(reasons.join("; ")))
    }

    fn give_up(&mut self, method: Method, reasons: &mut Vec<String>) {
        self.ran_out = true;
        reasons.push(format!("`{}`: it takes too long", method.name()));
    }

    /// The methods to try, the favourite first.
    fn candidates(&mut self, space: &mut Space<'_>, task: &Task) -> Step<Vec<Method>> {
        let reals = space.reals(&task.variables).count();
        let mut methods = METHODS.to_vec();
        match self.forced {
            Some(Method::PartialSums | Method::Conditioning) if reals < 2 => return Ok(vec![Method::Cells]),
            Some(forced) => return Ok(vec![forced]),
            None if self.reductions.takes_forests && is_large_forest(space, task)? => {
                methods.insert(0, Method::FittedMessages)
            }
            None if self.leader.1 > FIRST_TURN / 20.0 && reals > 2 => {
                methods.sort_by_key(|&method| method != self.leader.0)
            }
            None if reals > 3 && Survey::new(space, task)?.favourite() != Method::Cells => methods.swap(0, 1),
            None => {}
        }
        Ok(methods)
    }

    fn attempt(
        &mut self,
        method: Method,
        space: &mut Space<'_>,
        task: &Task,
        last: Option<VarId>,
        strict: bool,
    ) -> Step<Value> {
        let value = match method {
            Method::Cells => self.search.solve(space, &mut self.reductions, task)?,
            Method::PolytopeMessages => self.elimination.solve(space, task, last)?,
            Method::PartialSums => self.reductions.partial_sums(space, task)?,
            Method::Conditioning => self.reductions.conditioning(space, task)?,
            _ => self.reductions.forest(space, task)?,
        };
        match method {
            _ if !strict || value.is_accurate() => Ok(value),
            Method::Cells if self.search.insist_on_fractions() => {
                self.attempt(method, space, task, last, strict)
            }
            _ => Err(Halt::out_of_reach("positive and negative weights cancel")),
        }
    }
}

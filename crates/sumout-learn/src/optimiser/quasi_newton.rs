//! L-BFGS, from the `argmin` crate, in whitened coordinates and with a line search of our own.
//!
//! The library's searches cannot reject a step at which Z diverges, and near the maximum they ask the cost for more
//! digits than it has. This one brackets a step by the weak Wolfe conditions, and where the cost has not changed beyond
//! rounding it goes by the slope alone (Hager and Zhang, 2005). As a rule it takes the first step that it tries.

use std::cell::RefCell;

use argmin::core::{
    CostFunction, Error as Failure, Executor, Gradient, IterState, KV, LineSearch, Problem, Solver,
    State as _, TerminationReason,
};
use argmin::solver::quasinewton::LBFGS;
use sumout_model::Error;

use super::halt::{Halt, Result};
use super::matrix::{dot, moved, norm};
use super::tracker::{Tracker, Trial};

/// The share of the promised fall in cost that a step must deliver, and of the slope that may be left.
const SUFFICIENT: f64 = 1e-4;
const FLATTER: f64 = 0.9;
const MAX_TRIALS: usize = 30;

/// The most numbers that L-BFGS remembers, and the range of its remembered steps.
const HISTORY: (usize, usize, usize) = (1 << 22, 8, 100);

/// Linear coordinates about the current point, on some of the parameters.
pub(crate) trait Coordinates {
    fn size(&self) -> usize;

    /// The gradient of the cost in them.
    fn gradient(&self, trial: &Trial) -> Vec<f64>;

    /// A step in them, as a change of all parameters.
    fn step(&self, step: &[f64]) -> Vec<f64>;
}

/// Moves the tracker until the gradient is shorter than `tolerance`, the iterations are spent, or no step helps.
pub(crate) fn descend(
    tracker: &mut Tracker<'_>,
    coordinates: &dyn Coordinates,
    tolerance: f64,
    iterations: usize,
) -> Result<()> {
    let size = coordinates.size();
    let state = RefCell::new(State { tracker, position: vec![0.0; size], error: None });
    let run = Run { state: &state, coordinates };
    let history = (HISTORY.0 / size.max(1)).clamp(HISTORY.1, HISTORY.2);
    let solver = LBFGS::new(Search { run, direction: Vec::new() }, history)
        .with_tolerance_grad(tolerance)
        .and_then(|solver| solver.with_tolerance_cost(0.0));
    let outcome = solver.and_then(|solver| {
        let configure = |start: Iterate| start.param(vec![0.0; size]).max_iters(iterations as u64);
        Executor::new(run, solver).configure(configure).ctrlc(false).run().map(drop)
    });
    outcome.map_err(|failure| Error::Unsupported(format!("the optimiser failed: {failure}")))?;
    state.into_inner().error.map_or(Ok(()), Err)
}

type Iterate = IterState<Vec<f64>, Vec<f64>, (), (), (), f64>;

struct State<'r, 'a> {
    tracker: &'r mut Tracker<'a>,
    /// The tracker's point, in the coordinates.
    position: Vec<f64>,
    /// What ended the run early.
    error: Option<Halt>,
}

/// The library asks for the cost and the gradient only where the search has just arrived.
#[derive(Clone, Copy)]
struct Run<'s, 'r, 'a> {
    state: &'s RefCell<State<'r, 'a>>,
    coordinates: &'s dyn Coordinates,
}

impl CostFunction for Run<'_, '_, '_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, position: &Vec<f64>) -> Result<f64, Failure> {
        let state = self.state.borrow();
        debug_assert_eq!(*position, state.position);
        Ok(state.tracker.current.cost)
    }
}

impl Gradient for Run<'_, '_, '_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, position: &Vec<f64>) -> Result<Vec<f64>, Failure> {
        let state = self.state.borrow();
        debug_assert_eq!(*position, state.position);
        Ok(self.coordinates.gradient(&state.tracker.current))
    }
}

#[derive(Clone)]
struct Search<'s, 'r, 'a> {
    run: Run<'s, 'r, 'a>,
    direction: Vec<f64>,
}

impl LineSearch<Vec<f64>, f64> for Search<'_, '_, '_> {
    fn search_direction(&mut self, direction: Vec<f64>) {
        self.direction = direction;
    }

    fn initial_step_length(&mut self, _: f64) -> Result<(), Failure> {
        Err(Failure::msg("the search chooses its own first step"))
    }
}

impl<O> Solver<O, Iterate> for Search<'_, '_, '_> {
    fn name(&self) -> &str {
        "weak Wolfe search"
    }

    fn next_iter(&mut self, _: &mut Problem<O>, iterate: Iterate) -> Result<(Iterate, Option<KV>), Failure> {
        let state = &mut *self.run.state.borrow_mut();
        // Until the first step, nothing is known of the curvature, so a long gradient may mean little.
        let is_first = state.position.iter().all(|&own| own == 0.0);
        let first = if is_first { norm(&self.direction).max(1.0).recip() } else { 1.0 };
        match search(state.tracker, &self.run.coordinates.step(&self.direction), first) {
            Ok(Some(length)) => {
                state.position = moved(&state.position, length, &self.direction);
                let arrived = iterate.param(state.position.clone()).cost(state.tracker.current.cost);
                Ok((arrived.terminate_with(TerminationReason::SolverConverged), None))
            }
            ended => {
                state.error = ended.err();
                Err(Failure::msg("no step was found"))
            }
        }
    }
}

/// Moves along a direction, by a length that is returned if it meets both conditions. Otherwise it goes as far as
/// the cost was seen to fall.
fn search(tracker: &mut Tracker<'_>, direction: &[f64], mut length: f64) -> Result<Option<f64>> {
    let start = tracker.current.clone();
    let slope = dot(&start.gradient, direction);
    let (mut short, mut long) = (0.0, f64::INFINITY);
    for _ in (0..MAX_TRIALS).take_while(|_| slope < 0.0) {
        let point = moved(&start.point, length, direction);
        if point == tracker.current.point {
            break;
        }
        let Some(trial) = tracker.evaluate(point)? else {
            (long, length) = (length, short + (length - short) / 4.0);
            continue;
        };
        let (rise, own_slope) = (trial.cost - start.cost, dot(&trial.gradient, direction));
        let has_fallen = match rise.abs() <= start.noise {
            true => own_slope <= -FLATTER * slope,
            false => rise <= SUFFICIENT * length * slope,
        };
        if !has_fallen {
            // The least of the parabola through both costs and the slope at the start.
            let least = -slope * length * length / (2.0 * (rise - slope * length));
            let span = length - short;
            (long, length) = (length, least.max(short + 0.05 * span).min(short + 0.5 * span));
            continue;
        }
        tracker.accept(trial);
        if own_slope >= FLATTER * slope {
            return Ok(Some(length));
        }
        short = length;
        length = if long.is_finite() { short.midpoint(long) } else { 6.0 * length };
    }
    Ok(None)
}

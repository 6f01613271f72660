//! Local search for good assignments: single changes, greedy or annealed, and exact moves on many variables.

use rand::RngExt;
use rand::seq::SliceRandom;
use sumout_model::{Ragged, VarId};

use super::{Incumbent, MAX_DEPTH, Solver, UNKNOWN};
use crate::{Embedding, Problem};

/// What a forbidden entry counts for, so that a search can leave an infeasible assignment.
const PENALTY: f64 = 1e18;
/// The most sweeps of a descent.
const MAX_SWEEPS: usize = 20;

/// A problem with the factors of each variable.
pub(super) struct Neighbourhoods<'a> {
    problem: &'a Problem,
    /// Each factor of each variable, with the variable's stride in it.
    uses: Ragged<(u32, usize)>,
    /// The predicted nanoseconds of visiting every variable.
    sweep: f64,
}

impl<'a> Neighbourhoods<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let uses = problem.scopes.iter().zip(0..).flat_map(|(scope, factor)| {
            let stride =
                |position: usize| scope[position + 1..].iter().map(|&later| problem.size(later)).product();
            scope
                .iter()
                .enumerate()
                .map(move |(position, variable)| (variable.index(), (factor, stride(position))))
        });
        let sweep = problem.scopes.items().iter().map(|&variable| 8.0 + problem.size(variable) as f64).sum();
        Self { problem, uses: Ragged::grouped(problem.variables(), uses), sweep }
    }

    /// The cost of each label of a variable, given the others.
    fn costs(&self, variable: usize, labels: &[u32], costs: &mut Vec<f64>) {
        costs.clear();
        costs.extend(self.problem.unary[variable].iter().map(|cost| cost.min(PENALTY)));
        for &(factor, stride) in &self.uses[variable] {
            let first = self.problem.cell(&self.problem.scopes[factor as usize], labels)
                - stride * labels[variable] as usize;
            let entries = self.problem.costs[factor as usize][first..].iter().step_by(stride);
            costs.iter_mut().zip(entries).for_each(|(cost, entry)| *cost += entry.min(PENALTY));
        }
    }

    fn neighbours(&self, variable: usize) -> impl Iterator<Item = usize> {
        self.uses[variable]
            .iter()
            .flat_map(|&(factor, _)| self.problem.scopes[factor as usize].iter().map(|other| other.index()))
    }

    /// Changes one variable at a time while that helps. Returns the predicted nanoseconds.
    pub fn descend(&self, labels: &mut [u32]) -> f64 {
        self.descend_for(MAX_SWEEPS, labels)
    }

    fn descend_for(&self, sweeps: usize, labels: &mut [u32]) -> f64 {
        let (mut stale, mut costs, mut visits) = (vec![true; labels.len()], Vec::new(), 0);
        for _ in 0..sweeps {
            let before = visits;
            for variable in 0..labels.len() {
                if !stale[variable] {
                    continue;
                }
                visits += 1;
                self.costs(variable, labels, &mut costs);
                let best = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
                if costs[best] < costs[labels[variable] as usize] {
                    labels[variable] = best as u32;
                    self.neighbours(variable).for_each(|other| stale[other] = true);
                }
                stale[variable] = false;
            }
            if visits == before {
                break;
            }
        }
        self.sweep * f64::from(visits) / labels.len() as f64
    }
}

impl Solver<'_> {
    /// Local search: exact moves on cells that grow while they are easy, and annealing.
    pub(super) fn improve(
        &mut self,
        near: &Neighbourhoods<'_>,
        best: &mut Incumbent,
        cell_size: &mut usize,
        effort: f64,
    ) {
        self.anneal(near, best, effort / 2.0);
        let (until, largest) =
            (self.work + effort / 2.0, best.labels.as_ref().map_or(0, |labels| labels.len() / 2));
        // The cells are a copy of the problem, and are copied again as they are taken apart.
        let has_room = self.depth < MAX_DEPTH && 4.0 * near.problem.bytes() as f64 <= self.room;
        while self.work < until && has_room && largest >= 4 && self.spend(0.0) {
            let (before, size) = (best.cost, largest.min(*cell_size));
            let is_solved = self.solve_cells(near, best, size, (until - self.work).max(effort / 4.0));
            *cell_size = if !is_solved {
                size * 3 / 4 + 1
            } else if best.cost < before {
                size
            } else {
                size * 5 / 4 + 1
            };
            self.show(best, UNKNOWN);
        }
    }

    /// All that can be done when there is no time: descent from the incumbent. Returns the predicted nanoseconds.
    pub(super) fn guess(&mut self, near: &Neighbourhoods<'_>, best: &mut Incumbent) -> f64 {
        let mut labels = best.labels.clone().unwrap_or_else(|| vec![0; near.problem.variables()]);
        let work = near.descend_for(if self.is_stopped() { 1 } else { MAX_SWEEPS }, &mut labels);
        self.offer(near.problem, best, &labels);
        work
    }

    /// All that can be done when there is no memory for the other methods. Returns a lower bound.
    pub(super) fn search_locally(&mut self, near: &Neighbourhoods<'_>, best: &mut Incumbent) -> f64 {
        let (effort, mut cell_size) = (10.0 * self.guess(near, best), 16);
        for round in 0..6 {
            if !self.is_stopped() {
                self.improve(near, best, &mut cell_size, effort * 3f64.powi(round));
            }
        }
        near.problem.floor()
    }

    /// Simulated annealing by Gibbs sweeps, for about so many predicted nanoseconds.
    fn anneal(&mut self, near: &Neighbourhoods<'_>, best: &mut Incumbent, effort: f64) {
        let (sweeps, mut costs) = ((effort / near.sweep.max(1.0) / 2.0) as usize, Vec::new());
        let Some(mut labels) = best.labels.clone().filter(|_| sweeps >= 20) else { return };
        // The scale of temperatures is the median cost of the cheapest change to a variable.
        let cheapest = |variable: usize| {
            near.costs(variable, &labels, &mut costs);
            let own = std::mem::replace(&mut costs[labels[variable] as usize], PENALTY);
            costs.iter().fold(PENALTY, |least, &cost| least.min(cost)) - own
        };
        let mut changes: Vec<f64> = (0..labels.len())
            .map(cheapest)
            .filter(|&change| change > 0.0 && change < PENALTY / 2.0)
            .collect();
        changes.sort_by(f64::total_cmp);
        let Some(&scale) = changes.get(changes.len() / 2) else { return };
        let runs = (sweeps as f64 / 200.0).sqrt().ceil() as usize;
        for _ in 0..runs {
            let hottest = scale * self.random.random_range(0.25..1.0);
            for sweep in 0..sweeps / runs {
                let temperature = hottest * 0.08_f64.powf((sweep * runs) as f64 / sweeps as f64);
                for variable in 0..labels.len() {
                    near.costs(variable, &labels, &mut costs);
                    let least = costs.iter().fold(f64::INFINITY, |least, &cost| least.min(cost));
                    let weight = |excess: f64| if excess > 12.0 { 0.0 } else { (-excess).exp() };
                    costs.iter_mut().for_each(|cost| *cost = weight((*cost - least) / temperature));
                    let mut left = self.random.random::<f64>() * costs.iter().sum::<f64>();
                    let drawn = costs.iter().position(|weight| {
                        left -= weight;
                        left < 0.0
                    });
                    labels[variable] = drawn.map_or(labels[variable], |label| label as u32);
                }
                if !self.spend(2.0 * near.sweep) {
                    return;
                }
            }
            self.work += near.descend(&mut labels);
            self.offer(near.problem, best, &labels);
        }
    }

    /// Cuts the graph into cells of about `size` variables, fixes the variables on their borders, and solves
    /// all the cells. Returns whether they were all solved within `effort` predicted nanoseconds.
    fn solve_cells(
        &mut self,
        near: &Neighbourhoods<'_>,
        best: &mut Incumbent,
        size: usize,
        effort: f64,
    ) -> bool {
        let (problem, Some(labels)) = (near.problem, &best.labels) else { return false };
        let mut seeds: Vec<usize> = (0..labels.len()).collect();
        seeds.shuffle(&mut self.random);
        let (mut is_free, mut is_taken, mut cell) =
            (vec![false; labels.len()], vec![false; labels.len()], Vec::new());
        for seed in seeds {
            cell.clear();
            cell.extend((!std::mem::replace(&mut is_taken[seed], true)).then_some(seed));
            // What is still queued when the cell is full is its border.
            for grown in 0..size {
                let Some(&variable) = cell.get(grown) else { break };
                is_free[variable] = true;
                let known = cell.len();
                cell.extend(
                    near.neighbours(variable).filter(|&other| !std::mem::replace(&mut is_taken[other], true)),
                );
                cell[known..].shuffle(&mut self.random);
            }
        }
        let kept = |variable: usize| match is_free[variable] {
            true => 0..problem.size(VarId(variable as u32)) as u32,
            false => labels[variable]..labels[variable] + 1,
        };
        let embedding = Embedding { kept: (0..labels.len()).map(kept).collect() };
        self.work += 4.0 * near.sweep;
        self.aside(self.work + effort, |solver| {
            solver.solve_within(problem, &problem.restricted(&embedding), &embedding, best)
        })
        .is_infinite()
    }
}

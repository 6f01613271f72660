//! Z. Where a component is not exact, it is the volume of its feasible set times a ratio that annealing estimates.
//!
//! That volume is a product over the sets of reals that constraints join. A small one is exact. A large one is annealed
//! in turn, into a Gaussian so narrow that the walls do not touch it.

use std::f64::consts::PI;

use rayon::prelude::*;
use sumout_model::{Answer, Evidence, Mass, Method, Result, Seconds, VarId};
use sumout_sample::PRECISION;

use super::allowance::Need;
use super::exact::Written;
use super::{Sums, leading};
use crate::block::Block;
use crate::chains::annealing::{Path, integrate};
use crate::loss::Loss;

/// The standard deviations between the Gaussian's centre and the nearest wall.
const CLEARANCE: f64 = 7.0;

/// The volume of so many reals and walls is tried exactly, for so many predicted seconds.
const SMALL: (usize, f64) = (40, 0.02);

impl Sums<'_> {
    /// The total weight. The field must not be [conditioned](crate::Field::conditioned).
    pub fn partition(&self) -> Result<Answer<Mass>> {
        let (groups, precision) = (self.singletons(), self.settings.precision_or(PRECISION)?);
        let allowances = self.allowances(&groups, Need::Integral)?;
        self.budget.begin("integrating", groups.len() as f64);
        let start = |component: usize| {
            self.budget.advance(1.0)?;
            let part = self.part(&groups[component])?;
            let (is_direct, chain, hull) = (self.is_direct(&part), part.chain(0), part.hull);
            let exact = if is_direct {
                Some((hull.block.log_mass(), Method::Quadrature))
            } else {
                self.exact_mass(&chain.as_ref().unwrap_or(&hull).block, allowances[component])?
            };
            match exact {
                Some((log, method)) => Ok((log, method, Vec::new())),
                None => self
                    .paths(hull.block, &hull.start, component)
                    .map(|(log, paths)| (log, Method::Sampling, paths)),
            }
        };
        let parts =
            (0..groups.len()).into_par_iter().with_max_len(1).map(start).collect::<Result<Vec<_>>>()?;
        let log = parts.iter().map(|own| own.0).sum::<f64>() - self.split.constant();
        let mut answer =
            Answer::exact(Mass::from_log(log), leading(parts.iter().map(|own| own.1)), Seconds::default());
        let mut paths: Vec<_> = parts.into_iter().flat_map(|own| own.2).collect();
        if !paths.is_empty() {
            let share = if self.settings.precision.is_none() { PRECISION } else { 0.0 };
            let ratio = integrate(&mut paths, precision, share, self.budget)?;
            (answer.value.log, answer.value.std_error) = (log + ratio.log, Some(ratio.error));
            ratio.label(&mut answer);
        }
        Ok(answer)
    }

    fn exact_mass(&self, block: &Block, allowance: f64) -> Result<Option<(f64, Method)>> {
        if allowance == 0.0 {
            return Ok(None);
        }
        let (Written { model, constant, .. }, nothing) =
            (Written::bare(block, std::iter::empty())?.with_rows(block)?, Evidence::default());
        let answer = Written::ask(
            allowance,
            self.budget,
            |arithmetic, budget| sumout_hybrid::partition(&model, &nothing, arithmetic, budget),
            |settings, budget| sumout_cells::partition(&model, &nothing, settings, budget),
        )?;
        Ok(answer.map(|own| (own.value.log - constant, own.method)))
    }

    /// The log mass of a hull is this number plus the log ratios of these paths.
    fn paths(&self, mut block: Block, start: &[f64], component: usize) -> Result<(f64, Vec<Path>)> {
        let (mut log, mut paths, polytopes) = (0.0, Vec::new(), block.polytopes());
        let mut last: Option<(&Block, f64)> = None;
        for (at, (reals, polytope)) in polytopes.iter().enumerate() {
            let is_small = polytope.len() + polytope.losses.len() <= SMALL.0;
            let volume = match last {
                _ if polytope.len() == 1 => Some(polytope.log_mass()),
                Some((same, volume)) if same == polytope => Some(volume),
                _ => self.exact_mass(polytope, if is_small { SMALL.1 } else { 0.0 })?.map(|own| own.0),
            };
            last = volume.map(|volume| (polytope, volume));
            log += match volume {
                Some(volume) => volume,
                None => {
                    let centre: Vec<_> = reals.iter().map(|real| start[real.index()]).collect();
                    let (flat, narrow, log) = with_gaussian(polytope, &centre);
                    paths.push(Path::new(self.chains(flat, &centre, [component, at + 1])?, &narrow, -1.0));
                    log
                }
            };
        }
        let losses = block.take_losses();
        paths.push(Path::new(self.chains(block, start, [component, 0])?, &losses, 1.0));
        Ok((log, paths))
    }
}

/// A polytope with a row for each real's distance from a point inside, the losses that make it a Gaussian about that
/// point, and the log of that Gaussian's mass.
fn with_gaussian(polytope: &Block, centre: &[f64]) -> (Block, Vec<Loss>, f64) {
    let mut rooms: Vec<_> =
        centre.iter().zip(&polytope.bounds).map(|(x, ends)| (x - ends[0]).min(ends[1] - x)).collect();
    for row in polytope.rows.iter() {
        let room = row.at(centre).abs() / row.coefficients.iter().map(|own| own * own).sum::<f64>().sqrt();
        row.reals.iter().for_each(|real| rooms[real.index()] = room.min(rooms[real.index()]));
    }
    let (mut flat, mut narrow, mut log) = (polytope.clone(), polytope.losses.clone(), 0.0);
    for ((real, room), centre) in (0..).map(VarId).zip(rooms).zip(centre) {
        let curve = 0.5 * (CLEARANCE / room).powi(2);
        flat.push(&[(real, 1.0)], -centre, Loss::ZERO);
        narrow.push(Loss::SQUARE.times(curve));
        log += 0.5 * (PI / curve).ln();
    }
    (flat, narrow, log)
}

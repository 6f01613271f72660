//! The features of a task that decide which methods suit it.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use sumout_convex::{Halt, Step};
use sumout_model::Method;

use crate::elimination::Order;
use crate::space::Space;
use crate::task::Task;

/// The predicted nanoseconds that finding the width may take.
const ORDER_WORK: f64 = 1e8;

#[derive(Clone, Copy)]
pub(crate) struct Survey {
    pub reals: usize,
    /// The distinct planes on one real, and those on several.
    pub bounds: usize,
    pub oblique: usize,
    /// The most reals of one plane.
    pub longest: usize,
    /// The most reals of a message, unless the graph is too dense to tell.
    pub width: Option<usize>,
    /// The log to base 2 of the joint states of the discrete variables that choose an exponential of reals.
    pub switches: f64,
}

impl Survey {
    pub fn new(space: &mut Space<'_>, task: &Task) -> Step<Self> {
        let (mut pending, mut seen, mut planes) =
            (task.factors.clone(), FxHashSet::default(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            planes.extend(space.side(id).map(|side| side.min(!side)));
            let operands = space.circuit.gate(id).operands().iter();
            pending.extend(operands.filter(|&&own| !space.circuit.is_smooth(own) && seen.insert(own)));
        }
        let lengths = planes.iter().map(|&side| space.geometry.store[side].reals.len());
        let (bounds, longest) =
            (lengths.clone().filter(|&length| length == 1).count(), lengths.max().unwrap_or(0));
        let width =
            match space.meter.clone().within(ORDER_WORK, || Order::new(space, task, &task.factors, None)) {
                Err(fault @ Halt::Fault(_)) => return Err(fault),
                order => order.ok().map(|order| order.width),
            };
        let mut switches = BTreeSet::new();
        for &factor in &task.factors {
            let scope = space.scope(factor);
            if space.circuit.transcendental_part(factor).is_some() && space.reals(&scope).next().is_some() {
                switches.extend(scope.iter().copied());
            }
        }
        let states = switches.into_iter().filter_map(|own| space.variables.states(own));
        Ok(Self {
            switches: states.map(|states| f64::from(states).log2()).sum(),
            reals: space.reals(&task.variables).count(),
            bounds,
            oblique: planes.len() - bounds,
            longest,
            width,
        })
    }

    /// Messages where they have fewer reals than the task, and its planes are short; otherwise search.
    pub fn favourite(&self) -> Method {
        let is_narrow =
            self.width.is_some_and(|width| width > 0 && (width + 3 <= self.reals || self.longest <= 2));
        if is_narrow && self.longest <= 3 && self.reals > 3 {
            Method::PolytopeMessages
        } else {
            Method::Cells
        }
    }

    /// Whether a method is very unlikely to finish, if it has not in a moment.
    pub fn is_hopeless(&self, method: Method) -> bool {
        let is_wide = self.width.is_none_or(|width| width > 16 || (width > 8 && self.reals > 60));
        match method {
            // Each joint state of the switches leaves another weight, so no two branches share their work.
            Method::Cells if self.switches > 30.0 => true,
            Method::Cells | Method::PolytopeMessages => self.oblique > 40 && is_wide,
            _ => false,
        }
    }
}

//! What a pass finds: logs of masses and means of statistics, added up over rows.

use crate::family::Natural;
use crate::optimiser::Value;

#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub log: f64,
    pub statistics: Vec<f64>,
    /// For each parameter, the derivative of the logs of the entangled weights. Empty if there are none.
    pub entangled: Vec<f64>,
}

impl Tally {
    pub fn zero(statistics: usize) -> Self {
        Self { log: 0.0, statistics: vec![0.0; statistics], entangled: Vec::new() }
    }

    pub fn add(&mut self, times: f64, other: &Self) {
        self.log += times * other.log;
        self.entangled.resize(self.entangled.len().max(other.entangled.len()), 0.0);
        for (sums, more) in
            [(&mut self.statistics, &other.statistics), (&mut self.entangled, &other.entangled)]
        {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += times * more);
        }
    }

    /// The log with its gradient in so many parameters.
    pub fn value(mut self, natural: &Natural, parameters: usize) -> Value {
        self.entangled.resize(parameters, 0.0);
        natural.add_gradient(&self.statistics, &mut self.entangled);
        Value { log: self.log, gradient: self.entangled }
    }
}

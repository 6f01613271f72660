//! The columns of a table that are drawn, and their histograms.

use sumout::{Cases, Error, Evidence, ExprId, Node, Observation, Result, VarId, to_f64};
use sumout_compile::{Evaluator, Lanes, Literal};

use crate::axis::round_step;
use crate::curve::Curve;
use crate::subject::Subject;

pub struct Columns {
    /// For each variable asked for, the values or states of the cells that are filled, in increasing order.
    pub values: Vec<Vec<f64>>,
    pub rows: usize,
    /// The rows that do not contradict the evidence or the conditions.
    pub kept: usize,
}

impl Columns {
    /// The posterior is conditional, so rows are too: one is left out if its filled cells contradict what is given.
    pub fn of(subject: &Subject, data: &[Cases], shown: &[VarId]) -> Result<Self> {
        let (model, variables) = (subject.model, &subject.model.variables);
        let formulas: Vec<_> = subject.given.iter().map(|condition| condition.expression).collect();
        let mut conditions = Vec::new();
        for Literal { formula, holds } in Literal::conjuncts(&model.expressions, &formulas) {
            let evaluator = Evaluator::new(model, &Evidence::default(), &[formula], &subject.budget)?;
            conditions.push((evaluator, f64::from(holds), variables_in(subject, formula)));
        }
        let mut columns = Self { values: vec![Vec::new(); shown.len()], rows: 0, kept: 0 };
        let (mut point, mut scratch) = (vec![[f64::NAN]; variables.len()], Vec::new());
        for cases in data {
            if !cases.is_like(&Cases::new(variables, cases.columns())?) {
                return Err(Error::invalid("the data are of another model's variables"));
            }
            for row in 0..cases.len() {
                subject.budget.check()?;
                cases.columns().iter().for_each(|column| point[column.index()] = [f64::NAN]);
                let mut agrees = true;
                for (variable, cell) in cases.evidence(variables, row)?.iter() {
                    let value = match cell {
                        Observation::State(state) => f64::from(*state),
                        Observation::Value(value) => to_f64(value),
                        Observation::Likelihood(_) => continue,
                    };
                    point[variable.index()] = [value];
                    agrees &= match subject.observed.get(variable) {
                        Some(Observation::Likelihood(weights)) => weights[value as usize] > 0.0,
                        seen => seen.is_none_or(|seen| seen == cell),
                    };
                }
                agrees &= conditions.iter().all(|(evaluator, wanted, scope)| {
                    scope.iter().any(|variable| point[variable.index()][0].is_nan())
                        || evaluator.evaluate(&mut Lanes(&point), &mut scratch).all(|[found]| found == wanted)
                });
                columns.rows += 1;
                columns.kept += usize::from(agrees);
                for (values, variable) in columns.values.iter_mut().zip(shown).filter(|_| agrees) {
                    values.extend(point[variable.index()].into_iter().filter(|value| value.is_finite()));
                }
            }
            cases.columns().iter().for_each(|column| point[column.index()] = [f64::NAN]);
        }
        columns.values.iter_mut().for_each(|values| values.sort_unstable_by(f64::total_cmp));
        Ok(columns)
    }
}

fn variables_in(subject: &Subject, formula: ExprId) -> Vec<VarId> {
    let store = &subject.model.expressions;
    let (mut pending, mut found) = (std::collections::BTreeSet::from([formula]), Vec::new());
    while let Some(id) = pending.pop_last() {
        pending.extend(store.operands(id));
        if let Node::Is(variable, _) | Node::Real(variable) = store.node(id) {
            found.push(variable);
        }
    }
    found
}

/// The densities of bins of one round width.
pub struct Histogram {
    pub start: f64,
    pub width: f64,
    pub densities: Vec<f64>,
}

impl Histogram {
    /// Of values in increasing order, over a range that is not empty. Those outside it count in the total.
    pub fn new(values: &[f64], [low, high]: [f64; 2]) -> Self {
        /// In bins. A decimal on an edge belongs to the bin above, however it was rounded.
        const NUDGE: f64 = 1e-7;
        let width = round_step((high - low) / (3.5 * (values.len() as f64).cbrt()).clamp(6.0, 90.0));
        let start = (low / width + NUDGE).floor() * width;
        let bins = ((high - start) / width - NUDGE).ceil().clamp(1.0, 200.0);
        let mut densities = vec![0.0; bins as usize];
        for place in values.iter().map(|value| (value - start) / width + NUDGE) {
            if (0.0..=bins + 2.0 * NUDGE).contains(&place) {
                densities[place.min(bins - 1.0) as usize] += 1.0 / (values.len() as f64 * width);
            }
        }
        Self { start, width, densities }
    }

    pub fn range(&self) -> [f64; 2] {
        [self.start, self.start + self.width * self.densities.len() as f64]
    }

    /// Its outline, from zero to zero.
    pub fn curve(&self) -> Curve {
        let height = |bin: usize| self.densities.get(bin).copied().unwrap_or(0.0);
        let points = (0..=self.densities.len()).flat_map(|bin| {
            [height(bin.wrapping_sub(1)), height(bin)].map(|y| [self.start + self.width * bin as f64, y])
        });
        Curve { points: points.collect(), breaks: Vec::new() }
    }
}

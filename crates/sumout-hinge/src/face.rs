//! The least face of a block's box and inequalities that holds every feasible point, and a point inside it.
//!
//! With no objective, the interior-point method ends in the relative interior of the feasible set. So an inequality whose
//! slack goes to zero is tight everywhere: it is an implied equality.

use sumout_model::{Budget, Error, Model, Result, Rule, RuleKind, VarId};

use crate::block::Block;
use crate::field::{Field, contradiction, terms};
use crate::loss::SIGNS;
use crate::map::cholesky::Ordering;
use crate::map::interior::{Interior, STEPS};
use crate::map::{Standing, no_point};
use crate::split::Split;

/// An inequality whose slack cannot pass this is an equality.
const TIGHT: f64 = 1e-9;

/// A point with such slack everywhere shows that there is none.
const ROOMY: f64 = 1e-6;

pub(crate) struct Face {
    /// Strictly inside every inequality that is not tight.
    pub point: Vec<f64>,
    /// The reals that are at a bound, with that bound.
    pub pinned: Vec<(VarId, f64)>,
    /// The rows that are zero: the equalities, and then the tight inequalities.
    pub zeros: Vec<usize>,
}

impl Face {
    pub fn new(block: &Block, budget: &Budget) -> Result<Self> {
        let mut face = Self { point: block.centre(), pinned: Vec::new(), zeros: Vec::new() };
        if !block.losses.iter().any(|loss| loss.is_hard()) {
            return Ok(face);
        }
        let polytopes = block.polytopes();
        let mut last: Option<(&Block, Vec<f64>)> = None;
        for (reals, polytope) in polytopes.iter().filter(|own| !own.1.losses.is_empty()) {
            let point = match last.filter(|own| own.0 == polytope) {
                Some((_, point)) => point,
                None => inner_point(polytope, budget)?,
            };
            for ((real, &value), ends) in reals.iter().zip(&point).zip(&polytope.bounds) {
                let near = TIGHT * (ends[1] - ends[0]).min(1.0);
                face.point[real.index()] = value;
                face.pinned
                    .extend(ends.iter().find(|&end| (value - end).abs() < near).map(|&end| (*real, end)));
            }
            last = Some((polytope, point));
        }
        let rows = || block.rows.iter().zip(&block.losses).enumerate().filter(|own| own.1.1.is_hard());
        let stated = rows().filter(|(_, (_, loss))| loss.wall == [true; 2]);
        let implied =
            rows().filter(|(_, (row, loss))| loss.wall != [true; 2] && row.at(&face.point).abs() < TIGHT);
        face.zeros = stated.chain(implied).map(|own| own.0).collect();
        Ok(face)
    }
}

/// The least slack of an inequality or a bound, and the most that an equality is missed by.
fn margins(polytope: &Block, point: &[f64]) -> [f64; 2] {
    let room = point.iter().zip(&polytope.bounds).map(|(x, ends)| (x - ends[0]).min(ends[1] - x));
    let (mut slack, mut miss) = (room.fold(f64::INFINITY, f64::min), 0f64);
    for (row, loss) in polytope.rows.iter().zip(&polytope.losses) {
        match loss.wall {
            [true, true] => miss = miss.max(row.at(point).abs()),
            [above, _] => slack = slack.min(SIGNS[usize::from(above)] * row.at(point)),
        }
    }
    [slack, miss]
}

fn inner_point(polytope: &Block, budget: &Budget) -> Result<Vec<f64>> {
    let is_inside = |[slack, miss]: [f64; 2]| slack > ROOMY && miss < 1e-11;
    if is_inside(margins(polytope, &polytope.centre())) {
        return Ok(polytope.centre());
    }
    let ordering = Ordering::new(polytope);
    if !ordering.fits(budget) {
        let (needed, limit) = (sumout_model::Bytes(2.0 * ordering.memory.0), budget.memory);
        return Err(Error::OutOfBudget(format!(
            "finding a point inside the hard rules needs {needed} of memory, but the limit is {limit}"
        )));
    }
    let (mut method, mut standing) = (Interior::new(polytope, ordering), Standing::new(polytope));
    let mut best = (f64::INFINITY, Vec::new());
    for _ in 0..STEPS {
        if !method.step(budget)? {
            break;
        }
        let [slack, miss] = margins(polytope, &method.point);
        if is_inside([slack, miss]) {
            return Ok(method.point);
        }
        standing.offer(&method.point, &method.multipliers);
        let error = miss.max(-slack).max(method.complementarity());
        if error < best.0 {
            best = (error, method.point.clone());
        }
        if standing.is_infeasible || error < 1e-14 {
            break;
        }
    }
    match standing {
        Standing { is_infeasible: true, .. } => Err(contradiction()),
        Standing { point, .. } if point.is_empty() => Err(no_point()),
        _ => Ok(best.1),
    }
}

/// The equalities that a model's hard rules imply without stating them, as one more rule. The other engines need it,
/// since to them a real that inequalities pin leaves no volume.
pub fn implied_equalities(model: &Model, budget: &Budget) -> Result<Rule> {
    let label = "the equalities that the hard rules imply".to_owned();
    let mut implied = Rule { label, kind: RuleKind::Equal, forms: Default::default() };
    let whole = Field::of_rules(model, &Default::default())?;
    let field = whole.only(&whole.constraints(), 0.0);
    let split = match Split::new(&field, budget) {
        Err(Error::NoAnswer(_)) => return Ok(implied),
        settled => settled?,
    };
    for (real, ends) in model.variables.ids().zip(&split.bounds) {
        if ends[0] == ends[1] && *ends != field.bounds[real.index()] {
            implied.forms.push(&[(real, 1.0)], -ends[0]);
        }
    }
    for (component, reals) in split.reals.iter().enumerate() {
        let block = split.block(&[component], drop);
        if !block.bounds.as_flattened().iter().all(|end| end.is_finite()) {
            continue;
        }
        let face = match Face::new(&block, budget) {
            Err(Error::NoAnswer(_)) => continue,
            settled => settled?,
        };
        face.pinned
            .iter()
            .for_each(|&(real, value)| implied.forms.push(&[(reals[real.index()], 1.0)], -value));
        // Two opposite inequalities share a row, so stated equalities are repeated too.
        for row in face.zeros.iter().map(|&row| block.rows.get(row)) {
            let global: Vec<_> = terms(row).map(|(real, by)| (reals[real.index()], by)).collect();
            implied.forms.push(&global, row.constant);
        }
    }
    Ok(implied)
}

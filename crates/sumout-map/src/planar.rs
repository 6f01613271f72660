//! The exact optimum of a planar Ising model, as a minimum T-join in the dual graph.
//!
//! The source is Hadlock, "Finding a maximum cut of a planar graph in polynomial time" (1975), and Bieche,
//! Maynard, Rammal and Uhry (1980). The edges whose ends differ are a cut, and a set of edges is a cut exactly
//! when every face has an even number of them. Let each edge take the state that it prefers. Then some faces
//! are *frustrated*, and the cheapest repair is a lightest set of dual edges with odd degree at just those.
//!
//! It applies when the graph of [`Ising`] is planar. All but the T-join takes close to linear time.

mod embedding;
mod ising;
#[cfg(test)]
mod tests;

use sumout_model::{Budget, Error, Result};

use crate::blossom::min_weight_join;
use crate::memory::reserve;
use crate::parities::Parities;
use crate::rounding::{cancellation, certified_within};
use crate::{Outcome, Problem};
use embedding::Faces;
use ising::Ising;

/// The subgraph on the first of this many parts of the vertices is tested before the whole.
const PROBED_PART: usize = 16;

/// The optimum of a binary pairwise problem whose graph is planar, with one more vertex that is joined to
/// every variable that has a field. Any other problem is [`Error::Unsupported`].
pub fn solve(problem: &Problem, budget: &Budget) -> Result<Outcome> {
    let Some(ising) = Ising::of(problem)? else {
        return Ok(Outcome::infeasible());
    };
    let budget =
        &reserve(budget, problem.bytes() + 42 * ising.ends.len() + 16 * ising.vertices, "the Ising model")?;
    budget.begin("embedding", 0.0);
    let faces = embed(&ising, budget)?;
    budget.begin("matching", 0.0);
    let is_cut = lightest_cut(&ising, &faces, budget)?;
    let mut sides = Parities::new(ising.vertices);
    let is_consistent = ising.ends.iter().zip(&is_cut).all(|(&[a, b], &differ)| sides.tie(a, b, differ));
    let cut = ising.weights.iter().zip(&is_cut).filter(|&(_, &is_cut)| is_cut);
    let value = ising.constant + cut.map(|(weight, _)| weight).sum::<f64>();
    if !is_consistent {
        return Err(failed_check());
    }
    // A huge entry becomes a huge coupling and huge fields, whose rounding is in the weight of every cut.
    certified_within(problem, ising.labels(&mut sides), value, cancellation(ising.magnitude))
}

fn unsupported(reason: &str) -> Error {
    Error::Unsupported(format!("this is not a planar Ising model: {reason}"))
}

fn failed_check() -> Error {
    Error::Unsupported("the cut found in the planar graph failed its check against the model".into())
}

fn embed(ising: &Ising, budget: &Budget) -> Result<Faces> {
    // An image with a field at every pixel has few enough edges, but its first three rows are not planar.
    let part = ising.vertices / PROBED_PART;
    let is_in_part = |ends: &[u32; 2]| ends.iter().all(|&end| (end as usize) < part);
    let probe: Vec<_> = ising.ends.iter().copied().filter(is_in_part).collect();
    let faces = match embedding::faces(part, &probe, budget)? {
        Some(_) => embedding::faces(ising.vertices, &ising.ends, budget)?,
        None => None,
    };
    faces.ok_or_else(|| {
        unsupported(if ising.has_field() {
            "its graph, with a vertex added for the field, is not planar"
        } else {
            "its graph is not planar"
        })
    })
}

/// Whether each edge is in a cut of least weight.
fn lightest_cut(ising: &Ising, faces: &Faces, budget: &Budget) -> Result<Vec<bool>> {
    let mut is_cut: Vec<bool> = ising.weights.iter().map(|&weight| weight < 0.0).collect();
    let mut is_frustrated = vec![false; faces.count];
    for (sides, &is_cut) in faces.beside.iter().zip(&is_cut) {
        sides.iter().for_each(|&face| is_frustrated[face as usize] ^= is_cut);
    }
    let dual: Vec<_> = faces.beside.iter().zip(&ising.weights).map(|(&[a, b], w)| (a, b, w.abs())).collect();
    let join = min_weight_join(&is_frustrated, &dual, budget)?.ok_or_else(failed_check)?;
    join.iter().for_each(|&edge| is_cut[edge as usize] ^= true);
    Ok(is_cut)
}

//! Messages as piecewise Chebyshev fits, to a relative error near rounding.
//!
//! Exact messages multiply their pieces along a path. But each integration smooths the old kinks by one order,
//! so they soon sink below rounding, and a fit that cuts only at those that still matter stays small. A fit
//! also takes any smooth weight, and never divides by a slope, as antiderivatives of exponentials do.
//!
//! `survey` settles exactly whether there is mass, and finds a window for each real. `runs` then integrates
//! twice, in different ways, and compares. In each run, `algebra` evaluates every product, sum and integral
//! (`kernel`, `section`, `quadrature`) and fits the result (`fitting`, `interpolation`) as a `curve`.

mod algebra;
mod cumulative;
mod curve;
mod density;
mod envelope;
mod fitting;
mod frame;
mod interpolation;
mod kernel;
mod lanes;
mod quadrature;
mod rule;
mod runs;
mod sampling;
mod scaled;
mod section;
mod support;
mod survey;
mod terms;
mod weight;

pub(crate) use algebra::check_weights;
pub use rule::gauss_legendre;
pub(crate) use runs::{AGREEMENT, Checked, Runs};
pub use scaled::Scaled;
pub(crate) use support::{Supports, overlap};
pub(crate) use survey::{Focus, work};
pub use terms::MAX_TERMS;

//! Maximum-likelihood learning. `docs/learning.md` describes the methods.
//!
//! `family` splits the log of a model's weight into coefficients and statistics, `features` reads those at a row, and
//! `data` adds them up. `passes` finds their means under the model: from `tables` that are planned once, from lists of
//! `choices`, from the closed forms of `gaussians` and of `directed` ones, or from an [`Engine`]. An exact `likelihood`, a
//! `pseudo`-likelihood or `sampled` gradients then go to the `optimiser`, except that a Bayesian `network` is counted. A
//! [`Study`] chooses among these. For reals far from zero, `centring` changes the parameters first, in features or in
//! affine `forms`, and `offsets` guards what that cannot mend.

mod centring;
mod choices;
mod data;
mod directed;
mod engine;
mod entangled;
mod entries;
mod family;
mod features;
mod fit;
mod forms;
mod gaussians;
mod likelihood;
mod network;
mod offsets;
mod optimiser;
mod passes;
mod point;
mod polynomial;
mod pseudo;
mod sampled;
mod study;
mod tables;
mod tally;

pub use data::Origin;
pub use engine::Engine;
pub use fit::{Fit, Parameter, Score, Training};
pub use optimiser::{Goal, Matrix, Maximum, Penalty, Sampled, Slope, Value, ascend};
pub use study::Study;

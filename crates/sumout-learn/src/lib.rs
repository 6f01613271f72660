//! Maximum-likelihood learning.

mod optimiser;

pub use optimiser::{
    Goal, Likelihood, MAX_DENSE, Matrix, Maximum, Penalty, Sampled, Scatter, Slope, Value, ascend, maximise,
};

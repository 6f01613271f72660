//! The methods that compute answers, and their names.

/// How an answer was computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Variable elimination on tables.
    Elimination,
    /// Variable elimination on piecewise polynomials, in exact rationals.
    ExactMessages,
    /// Variable elimination on piecewise Chebyshev fits, checked by a second run.
    FittedMessages,
    /// Sparse linear algebra, on a model that is one Gaussian.
    Gaussian,
    /// A change of variables that turns one long linear constraint into a chain, and then messages.
    PartialSums,
    /// Quadrature over one real that breaks every cycle, with messages at each node.
    Conditioning,
    /// Variable elimination with messages over several reals, which are polynomials on polytopes.
    PolytopeMessages,
    /// Search over states and comparisons, down to polytopes on which the weight is smooth.
    Cells,
    /// An estimate, by elimination on random stratified grids.
    Grid,
    /// An estimate, by importance sampling or by annealing; or draws, by rejection or by Gibbs sampling.
    Sampling,
    /// Bounds on Z by weighted mini-buckets, and estimates by importance sampling from them.
    MiniBuckets,
    /// Learning by the product of each variable's conditional, which needs no Z.
    PseudoLikelihood,
    /// Loopy belief propagation, which is exact only on a forest.
    BeliefPropagation,
    /// The best assignment of a binary submodular model, by a minimum cut.
    MinCut,
    /// The best assignment of a planar Ising model, by a perfect matching.
    Planar,
    /// The best assignment of a matching or assignment problem.
    Matching,
    /// The best assignment of any discrete model, by dual bounds and branching. It can be stopped at any time.
    Search,
    /// The best assignment, by the integer program over the local polytope.
    Ilp,
    /// A bound and a rounded assignment, from the linear relaxation of that program.
    Lp,
    /// The best values of reals under a convex energy, with a dual bound.
    Convex,
    /// Integrals of hinge losses over components that have one degree of freedom or none, piece by piece.
    Quadrature,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[
        Self::Elimination,
        Self::ExactMessages,
        Self::FittedMessages,
        Self::Gaussian,
        Self::PartialSums,
        Self::Conditioning,
        Self::PolytopeMessages,
        Self::Cells,
        Self::Grid,
        Self::Sampling,
        Self::MiniBuckets,
        Self::PseudoLikelihood,
        Self::BeliefPropagation,
        Self::MinCut,
        Self::Planar,
        Self::Matching,
        Self::Search,
        Self::Ilp,
        Self::Lp,
        Self::Convex,
        Self::Quadrature,
    ];

    /// The word for it in answers and options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Elimination => "elimination",
            Self::ExactMessages => "exact-messages",
            Self::FittedMessages => "fitted-messages",
            Self::Gaussian => "gaussian",
            Self::PartialSums => "partial-sums",
            Self::Conditioning => "conditioning",
            Self::PolytopeMessages => "polytope-messages",
            Self::Cells => "cells",
            Self::Grid => "grid",
            Self::Sampling => "sampling",
            Self::MiniBuckets => "mini-buckets",
            Self::PseudoLikelihood => "pseudo-likelihood",
            Self::BeliefPropagation => "bp",
            Self::MinCut => "min-cut",
            Self::Planar => "planar",
            Self::Matching => "matching",
            Self::Search => "search",
            Self::Ilp => "ilp",
            Self::Lp => "lp",
            Self::Convex => "convex",
            Self::Quadrature => "quadrature",
        }
    }
}

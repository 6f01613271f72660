//! Fitted functions as an algebra of messages. Every operation evaluates its result and fits it afresh.

use sumout_model::{Budget, Result, VarId, to_f64};

use super::curve::{Curve, Fit};
use super::fitting::{Fitter, Part};
use super::frame::Frame;
use super::kernel::Patch;
use super::lanes::Lanes;
use super::quadrature::Span;
use super::rule::RULES;
use super::scaled::{Scaled, Values};
use super::terms::Terms;
use crate::cells::Decomposition;
use crate::ledger::Ledger;
use crate::messages::{Algebra, States};
use crate::states::JointState;
use crate::structure::Structure;

/// One run of the fitted method.
pub(crate) struct Fitted<'a> {
    pub(super) fitter: Fitter<'a>,
    /// The frame of each variable.
    pub(super) frames: Vec<Frame>,
    /// Whether this is the second run.
    checking: bool,
}

impl<'a> Fitted<'a> {
    /// The tolerance is shared among the `steps`, down to what rounding allows.
    pub fn new(run: usize, frames: Vec<Frame>, steps: usize, budget: &'a Budget) -> Self {
        let tolerance = (2e-10 / steps as f64).clamp(2e-14, 2e-13);
        Self {
            fitter: Fitter { rule: &RULES[run], tolerance, ledger: Ledger::new(budget) },
            frames,
            checking: run > 0,
        }
    }

    /// The length of a unit of a real's frame.
    pub(super) fn jacobian(&self, real: VarId) -> Scaled {
        Scaled::new(0.0, to_f64(&self.frames[real.index()].unit))
    }

    /// The integral of a part times a curve. One number needs far fewer values than a fit of the product would.
    fn against(&self, part: Part<'_>, curve: &Curve) -> Scaled {
        let mut cuts: Vec<f64> = part.kinks.iter().map(|kink| kink.at).collect();
        cuts.sort_unstable_by(f64::total_cmp);
        let mut spans = Vec::new();
        for span in curve.spans(part.from, part.to.max(part.from)) {
            let inside =
                cuts[cuts.partition_point(|&at| at <= span.from)..].iter().take_while(|&&at| at < span.to);
            let mut from = span.from;
            spans.extend(inside.chain([&span.to]).map(|&to| Span {
                from: std::mem::replace(&mut from, to),
                to,
                ..span
            }));
        }
        let integrand = |piece: usize, x: &Lanes| {
            let mut values = (part.at)(x).0;
            values.multiply(&curve.pieces[piece].at(x));
            values
        };
        (self.fitter.rule.integrate(spans, &integrand).normalised() * part.scale).normalised()
    }
}

/// The patches of a group in each state.
pub(super) fn patches(
    cells: &mut Decomposition<'_>,
    states: States<'_>,
    frames: &[Frame],
    ledger: &Ledger<'_>,
    generous: bool,
    may_bend: bool,
) -> Result<Vec<Vec<Patch>>> {
    let none = Frame::default();
    let frames = [cells.kept, cells.eliminated].map(|real| real.map_or(&none, |real| &frames[real.index()]));
    let mut terms = Terms::new(frames, ledger, may_bend);
    states.map(|state| Patch::all(cells, &state, &mut terms, frames, generous)).collect()
}

/// Fails unless every weight is of a form that can be fitted.
pub(crate) fn check_weights(structure: &Structure<'_>, budget: &Budget) -> Result<()> {
    let (density, ledger) = (structure.density(), Ledger::new(budget));
    let frames = vec![Frame::default(); density.variables.len()];
    let mut ranges =
        density.free_variables().filter(|&own| density.variables.is_real(own)).map(|own| density.bounds(own));
    let is_bounded = ranges.all(|range| range.lower.is_some() && range.upper.is_some());
    structure.groups.iter().try_for_each(|group| {
        let mut states = JointState::all(density.variables, &group.discrete);
        patches(
            &mut Decomposition::new(density, group, &[], budget),
            &mut states,
            &frames,
            &ledger,
            false,
            is_bounded,
        )
        .map(drop)
    })
}

/// A curve as it is, to be added to others.
fn as_part(curve: &Curve, scale: Scaled) -> Part<'_> {
    let ((from, to), kinks) = (curve.span(), curve.kinks(0..curve.pieces.len()).collect());
    Part { from, to, kinks, scale, reach: 0.0, at: Box::new(|x| (curve.at(x), 0.0)) }
}

/// An edge in one state: its patches, and the Jacobian of the real that it eliminates.
pub(crate) struct Kernel {
    pub(super) patches: Vec<Patch>,
    jacobian: Scaled,
}

impl Algebra for Fitted<'_> {
    type Function = Fit;
    type Kernel = Kernel;

    fn one(&self) -> Fit {
        Fit::number(Scaled::ONE)
    }

    fn functions(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Fit>> {
        let has_real = cells.kept.is_some();
        let function = |patches: Vec<Patch>| {
            let terms = patches.iter().flat_map(|patch| patch.terms.iter().map(move |term| (patch, term)));
            if !has_real {
                return Ok(Fit::number(terms.fold(Scaled::ZERO, |sum, (_, term)| sum + term.constant)));
            }
            let mut parts = Vec::new();
            for (&Patch { from, to, .. }, term) in terms {
                let at = |x: &Lanes| {
                    let mut values = Values::splat(Scaled::ONE);
                    term.of_x.multiply(x, &mut values);
                    (values, 0.0)
                };
                let kinks = term.of_x.roots().collect();
                parts.push(Part { from, to, kinks, scale: term.constant, reach: 0.0, at: Box::new(at) });
            }
            self.fitter.fit(parts)
        };
        patches(cells, states, &self.frames, &self.fitter.ledger, self.checking, true)?
            .into_iter()
            .map(function)
            .collect()
    }

    fn kernels(&self, cells: &mut Decomposition<'_>, states: States<'_>) -> Result<Vec<Kernel>> {
        let jacobian = cells.eliminated.map_or(Scaled::ONE, |real| self.jacobian(real));
        let all = patches(cells, states, &self.frames, &self.fitter.ledger, self.checking, true)?;
        Ok(all.into_iter().map(|patches| Kernel { patches, jacobian }).collect())
    }

    fn apply(&self, kernel: &Kernel, function: &Fit) -> Result<Fit> {
        let Some(curve) = &function.curve else { return Ok(Fit::ZERO) };
        let parts = kernel
            .patches
            .iter()
            .flat_map(|patch| patch.terms.iter().map(|term| patch.part(term, curve, self.fitter.rule)));
        self.times(
            &self.fitter.fit(parts.collect())?,
            &Fit { scale: function.scale * kernel.jacobian, curve: None },
        )
    }

    fn times(&self, a: &Fit, b: &Fit) -> Result<Fit> {
        let scale = a.scale * b.scale;
        let (first, second) = match (&a.curve, &b.curve) {
            _ if scale.size == 0.0 => return Ok(Fit::ZERO),
            (Some(first), Some(second)) => (first, second),
            (Some(only), None) | (None, Some(only)) => {
                return Ok(Fit { scale: scale.normalised(), curve: Some(only.clone()) });
            }
            (None, None) => return Ok(Fit::number(scale)),
        };
        if let Some((flat, other)) = [(first, second), (second, first)]
            .into_iter()
            .find_map(|(flat, other)| Some((flat.level_over(other.span())?, other)))
        {
            return Ok(Fit { scale: (scale * flat).normalised(), curve: Some(other.clone()) });
        }
        let (from, to) = (first.span().0.max(second.span().0), first.span().1.min(second.span().1));
        let kinks = [first, second].into_iter().flat_map(|curve| curve.kinks(curve.over(from, to))).collect();
        let at = |x: &Lanes| {
            let mut values = first.at(x);
            let magnitude = values.least_log();
            values.multiply(&second.at(x));
            (values, magnitude)
        };
        let product = self.fitter.fit(vec![Part {
            from,
            to,
            kinks,
            scale: Scaled::ONE,
            reach: 0.0,
            at: Box::new(at),
        }])?;
        self.times(&product, &Fit { scale, curve: None })
    }

    fn sum(&self, terms: impl Iterator<Item = Result<Fit>>) -> Result<Fit> {
        let mut terms = terms.collect::<Result<Vec<_>>>()?;
        terms.retain(|term| !term.is_zero());
        let scale = terms.iter().fold(Scaled::ZERO, |sum, term| sum + term.scale).normalised();
        let address = |term: &Fit| term.curve.as_ref().map(std::sync::Arc::as_ptr);
        if terms.iter().all(|term| address(term) == address(&terms[0])) {
            return Ok(Fit { scale, curve: terms.pop().and_then(|term| term.curve) });
        }
        self.fitter
            .fit(terms.iter().filter_map(|term| Some(as_part(term.curve.as_ref()?, term.scale))).collect())
    }

    fn integral(&self, function: &Fit, real: VarId) -> Result<Fit> {
        let Some(curve) = &function.curve else { return Ok(Fit::ZERO) };
        let integral = self.fitter.rule.integrate(curve.whole(), &curve.integrand());
        Ok(Fit::number(integral.normalised() * function.scale * self.jacobian(real)))
    }

    fn inner(&self, a: &Fit, b: &Fit, real: VarId) -> Result<Fit> {
        let Some((first, second)) = a.curve.as_ref().zip(b.curve.as_ref()) else {
            return self.integral(&self.times(a, b)?, real);
        };
        let integral = self.against(as_part(first, a.scale), second);
        Ok(Fit::number(integral * b.scale * self.jacobian(real)))
    }

    fn between(&self, kernel: &Kernel, [eliminated, kept]: [&Fit; 2], real: VarId) -> Result<Fit> {
        let Some((inner, outer)) = eliminated.curve.as_ref().zip(kept.curve.as_ref()) else {
            return self.inner(&self.apply(kernel, eliminated)?, kept, real);
        };
        let mut total = Scaled::ZERO;
        for patch in &kernel.patches {
            for term in &patch.terms {
                self.fitter.ledger.budget.check()?;
                total = total + self.against(patch.part(term, inner, self.fitter.rule), outer);
            }
        }
        Ok(Fit::number(
            total.normalised() * eliminated.scale * kernel.jacobian * kept.scale * self.jacobian(real),
        ))
    }
}

//! How large a term can be far from the means, which bounds what it gets from a tail.

use rustc_hash::FxHashMap;
use sumout_compile::{Circuit, Gate, GateId};
use sumout_model::{VarId, ln_abs};

/// For any r of at least 1, the magnitude is at most `exp(log_size) r^degree` where each real is within r times its reach.
#[derive(Clone, Copy, Default)]
pub(super) struct Growth {
    pub log_size: f64,
    pub degree: f64,
}

impl Growth {
    /// `None` if the term has an exponential or a divisor.
    pub fn of(circuit: &Circuit, term: GateId, reach: impl Fn(VarId) -> f64) -> Option<Self> {
        let mut known = FxHashMap::<GateId, Self>::default();
        for id in circuit.gates_below(&[term]) {
            let parts = circuit.gate(id).operands().iter().map(|part| known[part]);
            let own = match *circuit.gate(id) {
                Gate::Exp(_) | Gate::Power(_, ..=0) => return None,
                Gate::Linear(ref form) => {
                    let slopes = form.terms().iter().map(|(real, by)| (ln_abs(by) + reach(*real).ln(), 1.0));
                    let all = slopes.chain([(ln_abs(form.constant()), 0.0)]);
                    Self::sum(all.map(|(log_size, degree)| Self { log_size, degree }))
                }
                Gate::Sum(_) | Gate::Select(..) => Self::sum(parts),
                Gate::Ite(_) => Self::sum(parts.skip(1)),
                Gate::Product(_) => parts.fold(Self::default(), |a, b| Self {
                    log_size: a.log_size + b.log_size,
                    degree: a.degree + b.degree,
                }),
                Gate::Power(base, power @ 1..) => {
                    let (Self { log_size, degree }, power) = (known[&base], f64::from(power));
                    Self { log_size: power * log_size, degree: power * degree }
                }
                // A formula.
                _ => Self::default(),
            };
            known.insert(id, own);
        }
        known.remove(&term)
    }

    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        let (top, degree, count) = parts
            .fold((f64::NEG_INFINITY, 0f64, 0f64), |(top, degree, count), part| {
                (top.max(part.log_size), degree.max(part.degree), count + 1.0)
            });
        Self { log_size: top + count.ln(), degree }
    }
}

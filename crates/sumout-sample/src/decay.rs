//! A proof that an integral over unbounded reals is finite. Draws alone could never tell.
//!
//! Factors are grouped by their unbounded reals, and each group is split into cases by deciding its conditions
//! and choosing one exponential of each sum. In a case the weight is a polynomial times the exponential of a
//! quadratic. Completing squares in rationals shows that the exponent is bounded above, and lists the linear
//! forms in which it decays. A real is *anchored* once, in every case of some group, it is a combination of
//! such forms, of forms that the case bounds on both sides, and of reals that are anchored already. If all are
//! anchored, the weight decays exponentially in every direction.
//!
//! At first, factors with different discrete variables are kept apart, since their cases would multiply. If that
//! fails they are joined, and at last all the groups are tried as one. The proof is sound, but not complete.

use std::collections::{BTreeMap, BTreeSet};

use sumout_compile::{Circuit, Gate, GateId, Linear, LocalFactor, Region, Resolver, Unresolved};
use sumout_model::{Budget, Error, Rational, Result, VarId, Variables};

/// The most cases of one group, and the most monomials of an exponent.
const MAX_CASES: usize = 4096;
const MAX_MONOMIALS: usize = 100_000;

/// The coefficients of a linear form that are not zero.
type Vector = BTreeMap<VarId, Rational>;

/// A coefficient for each monomial, which is a sorted list of reals.
type Polynomial = BTreeMap<Vec<VarId>, Rational>;

/// Terms, by their unbounded reals and by the discrete variables that keep them apart.
type Groups = BTreeMap<(Vec<VarId>, Vec<VarId>), Vec<GateId>>;

/// Fails, naming a real, unless the product of the factors is integrable, also when it is times any one query.
pub(crate) fn prove(
    circuit: &Circuit,
    factors: &[LocalFactor],
    queries: &[GateId],
    variables: &Variables,
    ranges: &[[f64; 2]],
    budget: &Budget,
) -> Result<()> {
    let prover = Prover { circuit, variables, ranges, budget };
    let mut groups = Groups::new();
    factors.iter().for_each(|factor| groups.entry(prover.key(&factor.scope)).or_default().push(factor.term));
    prover.prove(groups.clone())?;
    for &query in queries.iter().filter(|&&query| circuit.transcendental_part(query).is_some()) {
        let mut weighted = groups.clone();
        weighted.entry(prover.key(&circuit.scope(query))).or_default().push(query);
        prover.prove(weighted)?;
    }
    Ok(())
}

struct Prover<'a> {
    circuit: &'a Circuit,
    variables: &'a Variables,
    ranges: &'a [[f64; 2]],
    budget: &'a Budget,
}

/// What is known of the unbounded reals in one case.
struct Case {
    /// Forms that are bounded below.
    floors: Vec<Vector>,
    /// Forms in whose magnitude the weight decays.
    decaying: Vec<Vector>,
}

impl Prover<'_> {
    fn is_unbounded(&self, variable: VarId) -> bool {
        self.ranges[variable.index()].iter().any(|end| end.is_infinite())
    }

    fn unbounded(&self, scope: &[VarId]) -> Vec<VarId> {
        scope.iter().copied().filter(|&variable| self.is_unbounded(variable)).collect()
    }

    fn key(&self, scope: &[VarId]) -> (Vec<VarId>, Vec<VarId>) {
        (self.unbounded(scope), scope.iter().copied().filter(|&id| !self.variables.is_real(id)).collect())
    }

    fn prove(&self, mut apart: Groups) -> Result<()> {
        apart.retain(|(reals, _), _| !reals.is_empty());
        let mut groups = Groups::new();
        for ((reals, _), terms) in &apart {
            groups.entry((reals.clone(), Vec::new())).or_default().extend(terms);
        }
        if apart.len() > groups.len() && self.loose_real(&apart)?.is_none() {
            return Ok(());
        }
        let Some(loose) = self.loose_real(&groups)? else { return Ok(()) };
        let reals: BTreeSet<_> = groups.keys().flat_map(|key| &key.0).copied().collect();
        let whole = ((reals.into_iter().collect(), Vec::new()), groups.into_values().flatten().collect());
        if self.loose_real(&BTreeMap::from([whole]))?.is_none() {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "`{}` is unbounded and the weight is not seen to decay along it, so it cannot be ruled out that the \
             integral diverges: bound it or give it a decaying weight",
            self.variables.name(loose)
        )))
    }

    /// A real that these groups do not anchor, or one of a group that may grow.
    fn loose_real(&self, groups: &Groups) -> Result<Option<VarId>> {
        let (mut analysed, mut groups_of) = (Vec::new(), BTreeMap::<VarId, Vec<usize>>::new());
        for ((reals, _), terms) in groups {
            let Some(cases) = self.cases(reals, terms)? else { return Ok(reals.first().copied()) };
            reals.iter().for_each(|&real| groups_of.entry(real).or_default().push(analysed.len()));
            analysed.push((reals, cases));
        }
        let (mut anchored, mut pending) = (BTreeSet::new(), BTreeSet::from_iter(0..analysed.len()));
        while let Some(group) = pending.pop_first() {
            let (reals, cases) = &analysed[group];
            let mut held: Vec<_> = reals.iter().copied().filter(|real| !anchored.contains(real)).collect();
            for case in cases {
                self.budget.check()?;
                let basis = case.controlled(&anchored);
                held.retain(|&real| reduced(Vector::from([(real, Rational::ONE)]), &basis).is_empty());
            }
            for real in held {
                anchored.insert(real);
                pending.extend(&groups_of[&real]);
            }
        }
        Ok(self.variables.ids().find(|&real| self.is_unbounded(real) && !anchored.contains(&real)))
    }

    /// The cases in which a product is not zero. `None` if it may grow exponentially, or if they are too many.
    fn cases(&self, reals: &[VarId], terms: &[GateId]) -> Result<Option<Vec<Case>>> {
        let mut discrete: Vec<_> = terms.iter().flat_map(|&term| self.circuit.scope(term)).collect();
        discrete.sort_unstable();
        discrete.dedup();
        let mut pending = vec![Decisions::default()];
        for (variable, states) in discrete.into_iter().filter_map(|id| Some((id, self.variables.states(id)?)))
        {
            if pending.len() * states as usize > MAX_CASES {
                return Ok(None);
            }
            let with = |known: &Decisions, state| {
                let mut more = known.clone();
                more.states.insert(variable, state);
                more
            };
            pending =
                (0..states).flat_map(|state| pending.iter().map(move |known| with(known, state))).collect();
        }
        let (mut resolver, mut cases) = (Resolver::new(self.circuit, self.variables), Vec::new());
        for _ in 0..2 * MAX_CASES {
            self.budget.check()?;
            let Some(mut decisions) = pending.pop() else { return Ok(Some(cases)) };
            let smooth = terms.iter().map(|&term| resolver.resolve(&mut { term }, &mut decisions));
            match smooth.collect::<Result<_, _>>() {
                Ok(smooth) => {
                    let product = resolver.smooth.add(Gate::Product(smooth));
                    let floors = self.floors(reals, &decisions);
                    let found = self.exponents(&resolver.smooth, product).and_then(|exponents| {
                        exponents
                            .into_iter()
                            .map(|one| self.case(one, floors.clone()))
                            .collect::<Option<Vec<_>>>()
                    });
                    let Some(found) = found else { return Ok(None) };
                    cases.extend(found);
                }
                Err(Unresolved::Divide(form)) => pending.extend([true, false].map(|is_negative| {
                    let mut more = decisions.clone();
                    more.signs.push((form.clone(), is_negative));
                    more
                })),
                Err(Unresolved::Fault(error)) => return Err(*error),
            }
        }
        Ok(None)
    }

    fn floors(&self, reals: &[VarId], decisions: &Decisions) -> Vec<Vector> {
        let decided = decisions.signs.iter().map(|(form, is_negative)| {
            let own = form.terms().iter().filter(|(real, _)| self.is_unbounded(*real));
            own.map(|(real, by)| (*real, if *is_negative { -by } else { by.clone() })).collect()
        });
        let ends = reals.iter().flat_map(|&real| {
            let ends = self.ranges[real.index()].into_iter().zip([Rational::ONE, Rational::NEG_ONE]);
            ends.filter(|(end, _)| end.is_finite()).map(move |(_, sign)| Vector::from([(real, sign)]))
        });
        decided.chain(ends).collect()
    }

    /// Exponents such that a smooth term is at most a polynomial times the sum of their exponentials.
    fn exponents(&self, circuit: &Circuit, top: GateId) -> Option<Vec<Polynomial>> {
        let mut known = BTreeMap::<GateId, Vec<Polynomial>>::new();
        let below = |id: GateId| {
            if circuit.transcendental_part(id).is_some() { circuit.gate(id).operands() } else { &[] }
        };
        let (mut pending, mut order) = (BTreeSet::from([top]), Vec::new());
        while let Some(id) = pending.pop_last() {
            if !matches!(circuit.gate(id), Gate::Exp(_) | Gate::Power(_, ..0)) {
                pending.extend(below(id));
            }
            order.push(id);
        }
        for id in order.into_iter().rev() {
            let mut exponents = match *circuit.gate(id) {
                _ if id == GateId::ZERO => Vec::new(),
                _ if below(id).is_empty() || self.unbounded(&circuit.scope(id)).is_empty() => {
                    vec![Polynomial::new()]
                }
                Gate::Exp(exponent) => vec![expanded(circuit, exponent)?],
                Gate::Sum(ref addends) => addends.iter().flat_map(|addend| known[addend].clone()).collect(),
                Gate::Power(base, power @ 1..) => {
                    let power = Polynomial::from([(Vec::new(), Rational::from(power))]);
                    known[&base].iter().map(|exponent| product(exponent, &power)).collect::<Option<_>>()?
                }
                Gate::Product(ref factors) => {
                    factors.iter().try_fold(vec![Polynomial::new()], |sums, factor| {
                        if let [only] = &known[factor][..] {
                            return Some(sums.into_iter().map(|so_far| sum(so_far, only)).collect());
                        }
                        let pairs = sums.iter().flat_map(|a| known[factor].iter().map(|b| sum(a.clone(), b)));
                        (sums.len() * known[factor].len() <= MAX_CASES).then(|| pairs.collect())
                    })?
                }
                // A divisor is known to stay away from zero.
                _ => vec![Polynomial::new()],
            };
            exponents.sort();
            exponents.dedup();
            known.insert(id, exponents);
        }
        known.remove(&top)
    }

    /// `None` unless the exponent is seen to be bounded above.
    fn case(&self, mut exponent: Polynomial, floors: Vec<Vector>) -> Option<Case> {
        let mut decaying = Vec::new();
        loop {
            self.budget.check().ok()?;
            exponent.retain(|monomial, _| monomial.iter().any(|&real| self.is_unbounded(real)));
            let square = exponent.iter().find(|(monomial, _)| matches!(monomial[..], [a, b] if a == b));
            let Some((real, curvature)) = square.map(|(monomial, by)| (monomial[0], by.clone())) else {
                break;
            };
            if curvature > Rational::ZERO {
                return None;
            }
            // The terms with this real are those of slope^2 / (4 curvature), where slope is the derivative.
            let derivative = |(monomial, by): (&Vec<VarId>, &Rational)| {
                let mut rest = monomial.clone();
                rest.remove(monomial.iter().position(|&other| other == real)?);
                Some((rest.clone(), if rest == [real] { by + by } else { by.clone() }))
            };
            let slope: Polynomial = exponent.iter().filter_map(derivative).collect();
            let scale = Polynomial::from([(Vec::new(), Rational::NEG_ONE / (Rational::from(4) * curvature))]);
            exponent = sum(exponent, &product(&product(&slope, &scale)?, &slope)?);
            decaying.push(self.linear_part(&slope));
        }
        if exponent.keys().any(|monomial| monomial.len() > 1) {
            return None;
        }
        let slope = self.linear_part(&exponent);
        let falls = |form: &Vector| floors.iter().any(|floor| are_opposed(form, floor));
        if falls(&slope) {
            decaying.push(slope);
        } else {
            for multiple in slope.into_iter().map(|multiple| Vector::from([multiple])) {
                decaying.push(falls(&multiple).then_some(multiple)?);
            }
        }
        Some(Case { floors, decaying })
    }

    fn linear_part(&self, polynomial: &Polynomial) -> Vector {
        let multiples =
            polynomial.iter().filter(|(reals, _)| matches!(reals[..], [real] if self.is_unbounded(real)));
        multiples.map(|(reals, by)| (reals[0], by.clone())).collect()
    }
}

impl Case {
    /// An echelon basis, by leading real, of the forms that cannot run away while the `anchored` reals stay.
    fn controlled(&self, anchored: &BTreeSet<VarId>) -> BTreeMap<VarId, Vector> {
        let loose = |form: &Vector| -> Vector {
            form.iter()
                .filter(|(real, _)| !anchored.contains(real))
                .map(|(real, by)| (*real, by.clone()))
                .collect()
        };
        let floors: Vec<_> = self.floors.iter().map(loose).collect();
        let two_sided = floors.iter().filter(|&floor| floors.iter().any(|other| are_opposed(floor, other)));
        let mut basis = BTreeMap::new();
        for form in self.decaying.iter().map(loose).chain(two_sided.cloned()) {
            let form = reduced(form, &basis);
            if let Some(&leading) = form.keys().next() {
                basis.insert(leading, form);
            }
        }
        basis
    }
}

/// States, and the signs of some forms. They need not be consistent: an impossible case only costs work.
#[derive(Clone, Default)]
struct Decisions {
    states: BTreeMap<VarId, u32>,
    signs: Vec<(Linear, bool)>,
}

impl Region for Decisions {
    type Cut = Linear;

    fn state(&self, variable: VarId) -> u32 {
        self.states[&variable]
    }

    fn is_negative(&mut self, form: &Linear) -> Result<bool, Linear> {
        let implied = |(known, is_negative): &(Linear, bool)| {
            let ratio =
                ratio(form.terms().iter().map(|(a, b)| (a, b)), known.terms().iter().map(|(a, b)| (a, b)))?;
            // The form is a multiple of the known one, plus an offset.
            let offset = form.constant() - &ratio * known.constant();
            let is_negative = *is_negative == (ratio > Rational::ZERO);
            (offset.is_zero() || is_negative == (offset < Rational::ZERO)).then_some(is_negative)
        };
        self.signs.iter().find_map(implied).ok_or_else(|| form.clone())
    }
}

/// The number that `b` must be multiplied by to give `a`, if there is one.
fn ratio<'a>(
    a: impl ExactSizeIterator<Item = (&'a VarId, &'a Rational)>,
    b: impl ExactSizeIterator<Item = (&'a VarId, &'a Rational)>,
) -> Option<Rational> {
    let mut ratios = (a.len() == b.len()).then(|| a.zip(b).map(|(a, b)| (a.0 == b.0).then(|| a.1 / b.1)))?;
    let first = ratios.next()??;
    ratios.all(|ratio| ratio.as_ref() == Some(&first)).then_some(first)
}

fn are_opposed(a: &Vector, b: &Vector) -> bool {
    ratio(a.iter(), b.iter()).is_some_and(|ratio| ratio < Rational::ZERO)
}

/// A form less multiples of a basis. It is empty exactly if the form is in the span.
fn reduced(mut form: Vector, basis: &BTreeMap<VarId, Vector>) -> Vector {
    while let Some((leading, by)) = form.first_key_value()
        && let Some(row) = basis.get(leading)
    {
        let scale = -(by / &row[leading]);
        form = sum(form, &row.iter().map(|(real, by)| (*real, by * &scale)).collect());
    }
    form
}

/// A smooth term multiplied out. `None` unless it is a polynomial of degree at most 2.
fn expanded(circuit: &Circuit, top: GateId) -> Option<Polynomial> {
    if circuit.degree(top) > 2 {
        return None;
    }
    let mut known = BTreeMap::<GateId, Polynomial>::new();
    for id in circuit.gates_below(&[top]) {
        let one = Polynomial::from([(Vec::new(), Rational::ONE)]);
        let polynomial = match circuit.gate(id) {
            Gate::Linear(form) => {
                let multiples = form.terms().iter().map(|(real, by)| (vec![*real], by.clone()));
                sum(multiples.collect(), &Polynomial::from([(Vec::new(), form.constant().clone())]))
            }
            Gate::Sum(addends) => {
                addends.iter().fold(Polynomial::new(), |all, addend| sum(all, &known[addend]))
            }
            Gate::Product(factors) => {
                factors.iter().try_fold(one, |all, factor| product(&all, &known[factor]))?
            }
            Gate::Power(base, power @ 0..=2) => {
                (0..*power).try_fold(one, |all, _| product(&all, &known[base]))?
            }
            _ => return None,
        };
        known.insert(id, polynomial);
    }
    known.remove(&top)
}

fn sum<Key: Ord + Clone>(
    mut a: BTreeMap<Key, Rational>,
    b: &BTreeMap<Key, Rational>,
) -> BTreeMap<Key, Rational> {
    for (key, by) in b {
        let total = a.remove(key).unwrap_or_default() + by;
        if !total.is_zero() {
            a.insert(key.clone(), total);
        }
    }
    a
}

fn product(a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
    let row = |(reals, by): (&Vec<VarId>, &Rational)| -> Polynomial {
        let monomial = |(others, times): (&Vec<VarId>, &Rational)| {
            let mut all = [&reals[..], others].concat();
            all.sort_unstable();
            (all, by * times)
        };
        b.iter().map(monomial).collect()
    };
    (a.len() * b.len() <= MAX_MONOMIALS)
        .then(|| a.iter().fold(Polynomial::new(), |all, one| sum(all, &row(one))))
}
